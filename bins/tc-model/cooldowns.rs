//! Which keys and models are resting, and whose turn it is. All of a user's processes share this.

use std::{collections::BTreeMap, io::Read, os::unix::fs::FileExt, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tc_config::{paths, state};
use tc_events::{Class, OrFail, Result};

const VERSION: u32 = 1;

/// No provider's word benches anything for longer.
const LONGEST: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cooldowns {
    v: u32,
    /// By a key's fingerprint, a model's name, or both: when its rest ends, in Unix milliseconds.
    until: BTreeMap<String, i64>,
    /// By a provider's first key: how many sessions have taken one of its keys.
    taken: BTreeMap<String, usize>,
}

impl Cooldowns {
    /// Runs `change` on the shared state, under a lock.
    ///
    /// The file is not flushed, and is begun afresh if damaged: losing it costs one failed request.
    pub fn with<T>(change: impl FnOnce(&mut Self) -> T) -> Result<T> {
        let path = paths::state_dir()?.join("cooldowns.json");
        let (mut file, mut bytes) = (state::open(&path)?, Vec::new());
        let read = file.lock().and_then(|()| file.read_to_end(&mut bytes));
        read.or_fail(Class::Storage, path.display())?;
        state::check_version(path.display(), &bytes, VERSION)?;
        let before: Self = serde_json::from_slice(&bytes).unwrap_or_default();
        let mut latest = Self { v: VERSION, ..before.clone() };
        latest.until.retain(|_, until| *until > after(Duration::ZERO));
        let result = change(&mut latest);
        if latest != before {
            let bytes = serde_json::to_vec(&latest).or_fail(Class::Storage, path.display())?;
            let written =
                file.write_all_at(&bytes, 0).and_then(|()| file.set_len(bytes.len() as u64));
            written.or_fail(Class::Storage, path.display())?;
        }
        Ok(result)
    }

    /// When its rest ends, if it is resting.
    pub fn until(&self, name: &str) -> Option<i64> {
        self.until.get(name).copied()
    }

    pub fn rest(&mut self, name: &str, time: Duration) {
        self.until.insert(name.into(), after(time));
    }

    pub fn wake(&mut self, name: &str) {
        self.until.remove(name);
    }

    /// How many sessions have drawn from this pool of keys before.
    pub fn take_turn(&mut self, pool: &str) -> usize {
        let taken = self.taken.entry(pool.into()).or_default();
        std::mem::replace(taken, taken.wrapping_add(1))
    }
}

/// The end of a rest that starts now.
pub fn after(time: Duration) -> i64 {
    Timestamp::now().as_millisecond() + time.min(LONGEST).as_millis() as i64
}
