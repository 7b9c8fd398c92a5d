//! `read_file` and `view_image`. A file is read no further than the result reaches.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Cursor, Read, Seek, SeekFrom},
};

use tc_config::blobs;
use tc_events::Attachment;
use tc_extend::{args::Args, child::is_token_byte};

use super::{
    CAP, Files, Use,
    spot::{self, Spot},
    text::{self, Encoding},
};
use crate::{call::Answer, redact::Redactor};

/// The most that every provider takes, once it is in base64.
const MAX_IMAGE_BYTES: usize = 3_750_000;

trait Text: BufRead + Seek {}

impl<T: BufRead + Seek> Text for T {}

/// The part of a file that is asked for. All count from 1, and `column` counts bytes.
struct Window {
    offset: usize,
    column: usize,
    limit: usize,
}

pub fn read_file(files: &mut Files, args: Args) -> Answer {
    let window = Window {
        offset: args.count("offset")?.unwrap_or(1).max(1),
        column: args.count("column")?.unwrap_or(1).max(1),
        limit: args.count("limit")?.filter(|limit| *limit > 0).unwrap_or(usize::MAX),
    };
    let path = files.locate(&*args.text("path")?, Use::Read)?;
    let read = || page(&mut *as_text(Spot::at(&path)?.open()?)?, &window, files.redactor);
    read().map_err(|error| files.explain(&path, &error))
}

pub fn view_image(files: &mut Files, args: Args) -> Answer {
    let path = files.locate(&*args.text("path")?, Use::Read)?;
    let mut bytes = Vec::new();
    let file = Spot::at(&path).and_then(|spot| spot.open());
    file.and_then(|file| file.take(MAX_IMAGE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| files.explain(&path, &error))?;
    let shown = files.shown(&path);
    let media_type = Attachment::media_type_of(&bytes).filter(|it| it.starts_with("image/"));
    let media_type = media_type.ok_or(format!("{shown} is not a PNG, JPEG, GIF or WebP image"))?;
    if bytes.len() > MAX_IMAGE_BYTES {
        return Err(format!("{shown} is over the limit of 3.75 MB; make a smaller copy"));
    }
    files.images.push(Attachment {
        name: path.file_name().unwrap_or_default().to_string_lossy().into(),
        media_type: media_type.into(),
        blob: blobs::put(&bytes).map_err(|failure| failure.message)?,
    });
    Ok(format!("{shown}: {media_type}, {} bytes", bytes.len()))
}

/// The file's text, from after its BOM.
fn as_text(file: File) -> io::Result<Box<dyn Text>> {
    let size = file.metadata()?.len();
    let mut reader = BufReader::with_capacity(size.clamp(4 << 10, 128 << 10) as usize, file);
    let start = reader.fill_buf()?;
    match Encoding::of(start) {
        encoding @ Encoding::Utf16 { .. } => {
            reader.rewind()?;
            let bytes = spot::read_whole(reader.into_inner())?;
            let text = encoding.decode(&bytes).map_err(io::Error::other)?;
            return Ok(Box::new(Cursor::new(text.into_owned())));
        }
        Encoding::Utf8WithBom => reader.consume(3),
        Encoding::Plain => match Attachment::media_type_of(start) {
            Some(kind) if text::is_binary(start) || kind.ends_with("pdf") => {
                return Err(io::Error::other(format!("it is {kind}, not text")));
            }
            _ if text::is_binary(start) => {
                return Err(io::Error::other(format!("it is binary, of {size} bytes")));
            }
            _ => {}
        },
    }
    Ok(Box::new(reader))
}

fn page(reader: &mut dyn Text, window: &Window, redactor: &Redactor) -> io::Result<String> {
    let passed = skip_lines(reader, window.offset - 1)?;
    if reader.fill_buf()?.is_empty() {
        return match passed {
            0 => Ok("[the file is empty]".into()),
            _ => Err(io::Error::other(format!("`offset` is past its end, at line {passed}"))),
        };
    }
    skip_columns(reader, window.column - 1)?;
    let (start, mut bytes) = (reader.stream_position()?, Vec::new());
    reader.take(CAP as u64 + 1).read_to_end(&mut bytes)?;

    let line_ends = memchr::memchr_iter(b'\n', &bytes[..bytes.len().min(CAP)]).take(window.limit);
    let (lines, last_end) = line_ends.fold((0, 0), |(lines, _), at| (lines + 1, at + 1));
    let (end, more) = if last_end == bytes.len() || lines < window.limit && bytes.len() <= CAP {
        (bytes.len(), String::new())
    } else if lines > 0 {
        (last_end, format!("[there is more: pass offset {}]", window.offset + lines))
    } else {
        let (end, line) = (cut_place(&bytes), window.offset);
        (
            end,
            format!("\n[the line goes on: pass offset {line} and column {}]", window.column + end),
        )
    };
    let mut text = String::from_utf8_lossy(&bytes[..end]).replace("\r\n", "\n");
    redactor.redact_rest_of_key(&mut text, start, |range| {
        let mut before = vec![0; (range.end - range.start) as usize];
        let _ =
            reader.seek(SeekFrom::Start(range.start)).and_then(|_| reader.read_exact(&mut before));
        before
    });
    Ok(text + &more)
}

/// Gives how many lines there were to pass.
fn skip_lines(reader: &mut dyn BufRead, count: usize) -> io::Result<usize> {
    let (mut passed, mut is_within_line) = (0, false);
    while passed < count {
        let bytes = reader.fill_buf()?;
        if bytes.is_empty() {
            return Ok(passed + usize::from(is_within_line));
        }
        let lines = text::count_lines(bytes).min(count - passed);
        passed += lines;
        let last = (passed == count).then(|| memchr::memchr_iter(b'\n', bytes).nth(lines - 1));
        let used = last.flatten().map_or(bytes.len(), |at| at + 1);
        is_within_line = !bytes.ends_with(b"\n");
        reader.consume(used);
    }
    Ok(passed)
}

fn skip_columns(reader: &mut dyn BufRead, mut count: usize) -> io::Result<()> {
    while count > 0 {
        let bytes = reader.fill_buf()?;
        let used = bytes.len().min(count);
        if used == 0 || bytes[..used].contains(&b'\n') {
            return Err(io::Error::other("`column` is past the end of the line"));
        }
        reader.consume(used);
        count -= used;
    }
    Ok(())
}

/// Where to cut a long line: between characters, and not inside a word that may need redacting.
fn cut_place(bytes: &[u8]) -> usize {
    let is_boundary = |at: &usize| bytes[*at] & 0xc0 != 0x80 && !is_token_byte(bytes[*at]);
    (CAP - 256..=CAP).rev().find(is_boundary).unwrap_or(CAP)
}
