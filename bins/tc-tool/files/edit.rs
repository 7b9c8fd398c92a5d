//! `write_file` and `edit_file`.

use memchr::memmem;
use tc_config::secrets::MARK;
use tc_extend::args::Args;

use super::{
    Files, Use,
    spot::MAX_FILE_BYTES,
    text::{self, Encoding, Unix},
};
use crate::call::Answer;

pub fn write_file(files: &mut Files, args: Args) -> Answer {
    let (asked, content) = (args.text("path")?, args.text("content")?);
    let overwrite = args.flag("overwrite")?;
    if asked.ends_with('/') {
        return Err(format!("{asked} names a folder, and a file's own name must follow it"));
    }
    let path = files.locate(&*asked, Use::Write)?;
    let shown = files.shown(&path);
    let Some(old) = files.regular_file(&path)? else {
        files.redactor.check_write(b"", content.as_bytes())?;
        files.replace(&path, None, content.as_bytes(), None)?;
        return Ok(format!("Created {shown}."));
    };
    if !overwrite {
        return Err(format!("{shown} exists: use edit_file, or pass overwrite to replace it"));
    }
    // The model was shown neither the BOM nor the CRs, so it cannot have meant to drop them.
    let encoding = Encoding::of(&old.bytes);
    let text = encoding.decode(&old.bytes).map_err(|why| format!("{shown}: {why}"))?;
    files.redactor.check_write(&text, content.as_bytes())?;
    if content.contains('\u{fffd}') && str::from_utf8(&text).is_err() {
        return Err(format!(
            "{shown} is not UTF-8, and \u{fffd} stands for bytes that would be lost; use edit_file"
        ));
    }
    let keeps_crlf = !content.contains('\r') && Unix::new(&text).is_mostly_crlf();
    let content = if keeps_crlf { text::with_crlf(&content) } else { content.into_owned() };
    let new = encoding.encode(content.into_bytes());
    let remark = files.replace(&path, Some(&old), &new, Some(old.mode))?;
    let how = if keeps_crlf { ", keeping its CRLF line ends" } else { "" };
    Ok(format!("Replaced {shown}{how}.{remark}"))
}

pub fn edit_file(files: &mut Files, args: Args) -> Answer {
    let (old, new, all) = (args.text("old")?, args.text("new")?, args.flag("all")?);
    if old.is_empty() {
        return Err("`old` is empty; write_file makes a file".into());
    }
    if old == new {
        return Err("`old` and `new` are the same".into());
    }
    let path = files.locate(&*args.text("path")?, Use::Write)?;
    let shown = files.shown(&path);
    let file = files.regular_file(&path)?.ok_or(format!("{shown}: there is no such file"))?;
    let encoding = Encoding::of(&file.bytes);
    let named = |why| format!("{shown}: {why}");
    let text = encoding.decode(&file.bytes).map_err(named)?;
    let (edited, count) = substitute(&text, &old, &new, all).map_err(named)?;
    files.redactor.check_write(&text, &edited)?;
    let remark = files.replace(&path, Some(&file), &encoding.encode(edited), Some(file.mode))?;
    Ok(match count {
        1 => format!("Edited {shown}.{remark}"),
        _ => format!("Edited {shown} in {count} places.{remark}"),
    })
}

/// The edited text, and in how many places. Either line end matches, and `new` gets the place's own.
fn substitute(text: &[u8], old: &str, new: &str, all: bool) -> Answer<(Vec<u8>, usize)> {
    let unix = Unix::new(text);
    let old = old.replace("\r\n", "\n");
    let finder = memmem::Finder::new(&old);
    let first = finder.find(&unix.bytes).ok_or_else(|| not_found(&unix.bytes, &old))?;
    if !all && let Some(ahead) = finder.find(&unix.bytes[first + 1..]) {
        let line = |at: usize| text::count_lines(&unix.bytes[..at]) + 1;
        return Err(format!(
            "`old` occurs more than once, first at lines {} and {}; give more of the text around \
             it, or pass all",
            line(first),
            line(first + 1 + ahead)
        ));
    }
    let (with_lf, with_crlf) = (new.replace("\r\n", "\n"), text::with_crlf(new));
    let has_lines = new.contains('\n');
    let (mut edited, mut copied, mut count) = (Vec::with_capacity(text.len() + new.len()), 0, 0);
    for at in finder.find_iter(&unix.bytes) {
        let new = if has_lines && unix.is_crlf_at(at) { &with_crlf } else { &with_lf };
        edited.extend_from_slice(&text[copied..unix.original_place(at)]);
        edited.extend_from_slice(new.as_bytes());
        (copied, count) = (unix.original_place(at + old.len()), count + 1);
        if edited.len() as u64 > MAX_FILE_BYTES {
            return Err(format!("it would grow past the limit of {} MiB", MAX_FILE_BYTES >> 20));
        }
    }
    edited.extend_from_slice(&text[copied..]);
    Ok((edited, count))
}

/// Says what the likely mistake was, which saves the model a round.
fn not_found(text: &[u8], old: &str) -> String {
    let first_line = old.lines().map(str::trim).find(|line| !line.is_empty());
    let hint = match first_line.and_then(|line| memmem::find(text, line.as_bytes())) {
        _ if old.contains(MARK) => format!("{MARK} stands for a secret, so leave it out"),
        _ if old.contains('\u{fffd}') => {
            "\u{fffd} stands for bytes that are not UTF-8, so leave it out".into()
        }
        Some(at) => format!(
            "its first line is at line {}, so check the rest and the white space",
            text::count_lines(&text[..at]) + 1
        ),
        None => "read the file again".into(),
    };
    format!("`old` was not found; {hint}")
}
