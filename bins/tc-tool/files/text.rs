//! A text file as people save it. A model sees UTF-8 with LF and no BOM; the file keeps its own form.

use std::borrow::Cow;

use memchr::{memchr, memchr_iter, memmem};

use crate::call::Answer;

/// How a file's bytes stand for its text.
#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    /// UTF-8, or any bytes at all.
    Plain,
    Utf8WithBom,
    Utf16 {
        big_endian: bool,
    },
}

/// How far into a file a NUL makes it binary.
pub const SNIFFED_BYTES: usize = 8000;

pub const BOM: &[u8] = "\u{feff}".as_bytes();

impl Encoding {
    pub fn of(bytes: &[u8]) -> Self {
        match bytes {
            [0xff, 0xfe, ..] => Self::Utf16 { big_endian: false },
            [0xfe, 0xff, ..] => Self::Utf16 { big_endian: true },
            _ if bytes.starts_with(BOM) => Self::Utf8WithBom,
            _ => Self::Plain,
        }
    }

    /// The text, without its BOM. Bytes that are not UTF-8 stay as they are.
    pub fn decode(self, bytes: &[u8]) -> Answer<Cow<'_, [u8]>> {
        let big_endian = match self {
            Self::Plain => return Ok(bytes.into()),
            Self::Utf8WithBom => return Ok(bytes[BOM.len()..].into()),
            Self::Utf16 { big_endian } => big_endian,
        };
        let unit = if big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
        let (pairs, odd) = bytes[2..].as_chunks();
        let text =
            char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<String, _>>();
        let text = text.ok().filter(|_| odd.is_empty()).ok_or("it starts as UTF-16, but is not")?;
        Ok(text.into_bytes().into())
    }

    pub fn encode(self, mut text: Vec<u8>) -> Vec<u8> {
        if self != Self::Plain && !text.starts_with(BOM) {
            text.splice(..0, BOM.iter().copied());
        }
        let Self::Utf16 { big_endian } = self else { return text };
        let bytes = if big_endian { u16::to_be_bytes } else { u16::to_le_bytes };
        String::from_utf8_lossy(&text).encode_utf16().flat_map(bytes).collect()
    }
}

/// Text with LF for each CRLF, which can tell where its bytes were.
pub struct Unix<'a> {
    pub bytes: Cow<'a, [u8]>,
    /// The places in `bytes` of the line ends that lost a CR.
    shortened: Vec<usize>,
}

impl<'a> Unix<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        let (mut bytes, mut shortened, mut copied) = (Vec::new(), Vec::new(), 0);
        for at in memmem::find_iter(text, "\r\n") {
            bytes.extend_from_slice(&text[copied..at]);
            shortened.push(bytes.len());
            copied = at + 1;
        }
        if shortened.is_empty() {
            return Self { bytes: text.into(), shortened };
        }
        bytes.extend_from_slice(&text[copied..]);
        Self { bytes: bytes.into(), shortened }
    }

    pub fn original_place(&self, at: usize) -> usize {
        at + self.shortened.partition_point(|end| *end < at)
    }

    /// Whether the line that holds this place ended in CRLF. A last line goes by the one before.
    pub fn is_crlf_at(&self, at: usize) -> bool {
        if self.shortened.is_empty() {
            return false;
        }
        let end = memchr(b'\n', &self.bytes[at..]).map(|ahead| at + ahead);
        let end = end.or_else(|| memchr::memrchr(b'\n', &self.bytes));
        end.is_some_and(|end| self.shortened.binary_search(&end).is_ok())
    }

    pub fn is_mostly_crlf(&self) -> bool {
        !self.shortened.is_empty() && 2 * self.shortened.len() > count_lines(&self.bytes)
    }
}

/// `text` with CRLF at the end of every line.
pub fn with_crlf(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\n', "\r\n")
}

/// How many line ends `bytes` hold.
pub fn count_lines(bytes: &[u8]) -> usize {
    memchr_iter(b'\n', bytes).count()
}

/// As git and grep judge it: by a NUL near the start.
pub fn is_binary(text: &[u8]) -> bool {
    memchr(0, &text[..text.len().min(SNIFFED_BYTES)]).is_some()
}
