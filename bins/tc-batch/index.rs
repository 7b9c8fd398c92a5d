//! A hash table in a temporary file, so that a job takes no memory for each record.

use std::{
    fs::File,
    io::{self, BufReader, Read},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use blake3::Hash;

/// The start of a hash, then its value; all zeros when free.
type Slot = [[u8; 8]; 2];
const SLOT_BYTES: u64 = size_of::<Slot>() as u64;
const FIRST_SLOTS: u64 = 16;
const GROWTH: u64 = 4;

/// From hashes to values above zero. Two hashes that start alike count as one.
pub struct Index {
    dir: PathBuf,
    file: File,
    slots: u64,
    used: u64,
}

impl Index {
    pub fn new(dir: &Path) -> io::Result<Self> {
        Self::with_slots(dir, FIRST_SLOTS)
    }

    /// The key's value, or 0.
    pub fn get(&self, key: &Hash) -> io::Result<u64> {
        Ok(self.probe(short(key))?.1)
    }

    /// Changes the key's value, and gives the one that it had.
    pub fn update(&mut self, key: &Hash, change: impl FnOnce(u64) -> u64) -> io::Result<u64> {
        if 2 * self.used >= self.slots {
            *self = self.grown()?;
        }
        self.put(short(key), change)
    }

    fn with_slots(dir: &Path, slots: u64) -> io::Result<Self> {
        let file = tempfile::tempfile_in(dir)?;
        file.set_len(slots * SLOT_BYTES)?;
        Ok(Self { dir: dir.into(), file, slots, used: 0 })
    }

    fn grown(&self) -> io::Result<Self> {
        let mut larger = Self::with_slots(&self.dir, GROWTH * self.slots)?;
        let (mut old, mut slot) = (BufReader::new(&self.file), Slot::default());
        for _ in 0..self.slots {
            old.read_exact(slot.as_flattened_mut())?;
            let [key, value] = slot.map(u64::from_le_bytes);
            if value > 0 {
                larger.put(key, |_| value)?;
            }
        }
        Ok(larger)
    }

    fn put(&mut self, key: u64, change: impl FnOnce(u64) -> u64) -> io::Result<u64> {
        let (at, old) = self.probe(key)?;
        let slot: Slot = [key, change(old)].map(u64::to_le_bytes);
        self.file.write_all_at(slot.as_flattened(), at)?;
        self.used += u64::from(old == 0);
        Ok(old)
    }

    /// Where the key is or belongs, and the value there.
    fn probe(&self, key: u64) -> io::Result<(u64, u64)> {
        let (mut at, mut slot) = (key % self.slots, Slot::default());
        loop {
            self.file.read_exact_at(slot.as_flattened_mut(), at * SLOT_BYTES)?;
            let [found, value] = slot.map(u64::from_le_bytes);
            if found == key || value == 0 {
                return Ok((at * SLOT_BYTES, value));
            }
            at = (at + 1) % self.slots;
        }
    }
}

fn short(key: &Hash) -> u64 {
    key.as_bytes().first_chunk().map_or(0, |start| u64::from_le_bytes(*start))
}
