//! Git's index, as gitformat-index(5) describes it.

use std::{
    fs::Metadata,
    ops::Range,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::Path,
};

/// An entry starts with ten numbers from `stat`. Then come a hash, the flags and the name.
const STAT_BYTES: usize = 40;
const ASSUME_UNCHANGED: u16 = 0x8000;
const HAS_MORE_FLAGS: u16 = 0x4000;
const NAME_LENGTH: u16 = 0x0fff;

#[derive(Default)]
pub struct Index {
    bytes: Vec<u8>,
    hash_bytes: usize,
    /// Each name, in order, with the place of its entry.
    entries: Vec<(Vec<u8>, usize)>,
}

impl Index {
    /// `None` if it is damaged, or split over two files.
    pub fn parse(bytes: Vec<u8>) -> Option<Self> {
        // Only the repository's settings say whether it uses SHA-1 or SHA-256.
        let (hash_bytes, entries) =
            [20, 32].into_iter().find_map(|size| Some((size, entries(&bytes, size)?)))?;
        Some(Self { bytes, hash_bytes, entries })
    }

    pub fn names(&self) -> impl ExactSizeIterator<Item = &Path> {
        self.entries.iter().map(|(name, _)| Path::new(std::ffi::OsStr::from_bytes(name)))
    }

    /// The numbers of the entries for a file, or for all in a folder.
    pub fn find(&self, path: &Path) -> Range<usize> {
        let name = path.as_os_str().as_bytes();
        let first_from = |end: &[u8]| {
            let bound = [name, end].concat();
            self.entries.partition_point(|(known, _)| *known < bound)
        };
        match first_from(b"")..first_from(b"\0") {
            _ if name.is_empty() => 0..self.entries.len(),
            // `0` is the character after `/`.
            file if file.is_empty() => first_from(b"/")..first_from(b"0"),
            file => file,
        }
    }

    /// Whether a file has the size and the time that its entry holds.
    pub fn is_fresh(&self, number: usize, meta: &Metadata) -> bool {
        let stat = &self.bytes[self.entries[number].1..];
        let holds = |at: usize, value: u32| stat[at..].starts_with(&value.to_be_bytes());
        holds(8, meta.mtime() as u32)
            && (holds(12, meta.mtime_nsec() as u32) || holds(12, 0))
            && holds(36, meta.size() as u32)
    }

    /// A copy with which git does not look at the files of these entries.
    pub fn assuming_unchanged(&self, numbers: impl Iterator<Item = usize>) -> Vec<u8> {
        let mut bytes = self.bytes.clone();
        for number in numbers {
            bytes[self.entries[number].1 + STAT_BYTES + self.hash_bytes] |=
                ASSUME_UNCHANGED.to_be_bytes()[0];
        }
        // A checksum of zeroes is not checked.
        bytes[self.bytes.len() - self.hash_bytes..].fill(0);
        bytes
    }
}

fn entries(bytes: &[u8], hash_bytes: usize) -> Option<Vec<(Vec<u8>, usize)>> {
    let [b'D', b'I', b'R', b'C', 0, 0, 0, version @ 2..=4, count @ ..] =
        bytes.first_chunk::<12>()?
    else {
        return None;
    };
    let (mut entries, mut name, mut at) = (Vec::new(), Vec::new(), 12);
    for _ in 0..u32::from_be_bytes(*count) {
        let (flags, mut rest) = bytes.get(at + STAT_BYTES + hash_bytes..)?.split_first_chunk()?;
        let flags = u16::from_be_bytes(*flags);
        if flags & HAS_MORE_FLAGS != 0 {
            rest = rest.get(2..)?;
        }
        // Version 4 tells how much of the name before is dropped, and gives only the new end.
        let dropped = if *version == 4 { number(&mut rest)? } else { name.len() };
        name.truncate(name.len().checked_sub(dropped)?);
        let end = memchr::memchr(0, rest)?;
        name.extend(&rest[..end]);
        if name.is_empty() || name.len() != usize::from(flags & NAME_LENGTH) {
            return None;
        }
        entries.push((name.clone(), at));
        let length = bytes.len() - rest.len() + end + 1 - at;
        at += if *version == 4 { length } else { length.next_multiple_of(8) };
    }
    let rest = bytes.get(at..)?;
    (rest.len() >= hash_bytes && !rest.starts_with(b"link")).then_some(entries)
}

/// Takes a number of one or two bytes, which is enough for the length of a name.
fn number(bytes: &mut &[u8]) -> Option<usize> {
    let (number, rest) = match **bytes {
        [low @ 0..0x80, ..] => (usize::from(low), &bytes[1..]),
        [high, low @ 0..0x80, ..] => {
            ((usize::from(high & 0x7f) + 1) << 7 | usize::from(low), &bytes[2..])
        }
        _ => return None,
    };
    *bytes = rest;
    Some(number)
}
