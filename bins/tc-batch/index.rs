//! A hash table in a temporary file, so that resuming a job takes no memory for each record.

use std::{fs::File, io, os::unix::fs::FileExt, path::Path};

/// A key, then its value; all zeros when free.
type Slot = [[u8; 8]; 2];
const SLOT_BYTES: u64 = size_of::<Slot>() as u64;

/// From keys that are already hashes, to values above zero.
pub struct Index {
    file: File,
    slots: u64,
}

impl Index {
    /// A table for at most `most` keys. The file is sparse, so a loose bound costs nothing.
    pub fn new(dir: &Path, most: u64) -> io::Result<Self> {
        let (file, slots) = (tempfile::tempfile_in(dir)?, 2 * most + 1);
        file.set_len(slots * SLOT_BYTES)?;
        Ok(Self { file, slots })
    }

    pub fn insert(&mut self, key: u64, value: u64) -> io::Result<()> {
        let slot: Slot = [key.to_le_bytes(), value.to_le_bytes()];
        self.file.write_all_at(slot.as_flattened(), self.probe(key)?.0)
    }

    pub fn get(&self, key: u64) -> io::Result<Option<u64>> {
        Ok(Some(self.probe(key)?.1).filter(|value| *value > 0))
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
