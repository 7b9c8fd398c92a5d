//! The last good settings. Children read a copy of their files, so a broken edit reaches no turn.

use std::{
    collections::BTreeSet,
    fs,
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Duration,
};

use serde_json::{Value, json};
use tc_config::{Settings, models, paths, state};
use tc_events::{Class, Failure, Level, Result};
use tc_extend::hooks::Moment;
use tokio::{sync::watch, time::sleep};

use crate::{
    extensions,
    gateway::{Gateway, blocking, lock},
    scratch::Scratch,
    token,
};

/// How often the files are read. An edit counts once two readings agree.
const POLL: Duration = Duration::from_millis(400);
const NEED_RESTART: [&str; 2] = ["gateway.port", "gateway.bind"];

pub struct Config {
    settings: watch::Sender<Arc<Settings>>,
    token: Mutex<String>,
    /// Holds the copies.
    pub scratch: Scratch,
    /// Why the files are not in force, if they are not.
    problem: Mutex<Option<String>>,
    /// The files as they were last tried. Held for the whole of a reload.
    tried: tokio::sync::Mutex<Files>,
}

/// The bytes of the credentials, the user's settings and the workspace's.
#[derive(Clone, PartialEq)]
struct Files([Option<Vec<u8>>; 3]);

/// Settings that were checked, with the bytes that they came from.
pub struct Loaded {
    pub settings: Settings,
    token: String,
    files: Files,
}

impl Files {
    fn read() -> Self {
        let own = PathBuf::from_iter([paths::WORKSPACE_DIR, paths::CONFIG_FILE]);
        let files = [paths::credentials_file(), paths::config_file(), Ok(own)];
        Self(files.map(|path| fs::read(path.ok()?).ok()))
    }
}

impl Loaded {
    pub fn read() -> Result<Self> {
        let files = Files::read();
        let settings = Settings::here()?;
        if files != Files::read() {
            return Err(Failure::new(Class::Busy, "the settings changed while they were read"));
        }
        extensions::check(&settings)?;
        Ok(Self { token: token::find(&settings)?, settings, files })
    }
}

impl Config {
    pub fn new(Loaded { settings, token, files }: Loaded) -> Result<Self> {
        let config = Self {
            settings: watch::Sender::new(Arc::new(settings)),
            token: Mutex::new(token),
            scratch: Scratch::make()?,
            problem: Mutex::default(),
            tried: files.clone().into(),
        };
        config.pin(&files).map(|()| config)
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.settings.borrow().clone()
    }

    /// Changes at each good reload.
    pub fn watch(&self) -> watch::Receiver<Arc<Settings>> {
        self.settings.subscribe()
    }

    pub fn token(&self) -> String {
        lock(&self.token).clone()
    }

    pub fn problem(&self) -> Option<String> {
        lock(&self.problem).clone()
    }

    fn pin(&self, Files(files): &Files) -> Result<()> {
        ["credentials.json5", paths::CONFIG_FILE].iter().zip(files).try_for_each(|(name, bytes)| {
            state::replace(&self.scratch.path.join(name), bytes.as_deref().unwrap_or_default())
        })
    }

    /// Puts the files in force if they are good, and gives the keys that changed.
    fn adopt(&self) -> Result<Vec<String>> {
        let (old, Loaded { settings, token, files }) = (self.settings(), Loaded::read()?);
        // A misspelt provider, or a file that was emptied, meets the schema and fails every turn.
        if models::choose(&old, None).is_ok() {
            models::choose(&settings, None)?;
        }
        self.pin(&files)?;
        let mut changed = Vec::new();
        compare("", &json!(*old), &json!(settings), &mut changed);
        *lock(&self.token) = token;
        self.settings.send_replace(Arc::new(settings));
        Ok(changed)
    }
}

/// Reloads whenever the files change.
pub async fn follow(gateway: Arc<Gateway>) {
    let mut before = None;
    loop {
        sleep(POLL).await;
        let now = Files::read();
        let is_new = now != *gateway.config.tried.lock().await;
        if is_new && before.as_ref() == Some(&now) {
            reload(&gateway).await;
        }
        before = Some(now);
    }
}

/// Gives what it also broadcasts: whether the files are now in force, and what changed.
pub async fn reload(gateway: &Arc<Gateway>) -> Value {
    let mut tried = gateway.config.tried.lock().await;
    *tried = Files::read();
    let shared = gateway.clone();
    let adopted = blocking(move || shared.config.adopt()).await;
    *lock(&gateway.config.problem) = adopted.as_ref().err().map(Failure::to_string);
    let report = match adopted {
        Ok(changed) => announce(gateway, changed).await,
        Err(failure) => {
            gateway.log(Level::Error, format_args!("keeping the last good settings: {failure}"));
            json!({"success": false, "changed": [], "error": failure.message})
        }
    };
    gateway.hub.broadcast("config.reload", report.clone());
    report
}

async fn announce(gateway: &Gateway, changed: Vec<String>) -> Value {
    // A driver reads `stages` only when it starts.
    gateway.pool.renew();
    let waiting: Vec<_> =
        changed.iter().filter(|key| NEED_RESTART.contains(&key.as_str())).collect();
    for key in &waiting {
        gateway.log(Level::Warn, format_args!("{key} has changed, which needs a restart"));
    }
    if !changed.is_empty() {
        gateway.log(Level::Info, format_args!("settings reloaded: {}", changed.join(", ")));
        gateway.hook(Moment::ConfigReload, json!({"changed": changed})).await;
    }
    json!({"success": true, "changed": changed, "restartNeeded": waiting})
}

fn compare(key: &str, old: &Value, new: &Value, changed: &mut Vec<String>) {
    match (old.as_object(), new.as_object()) {
        (Some(before), Some(after)) => {
            for name in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
                let key = format!("{key}.{name}");
                compare(key.trim_start_matches('.'), &old[name], &new[name], changed);
            }
        }
        _ if old != new => changed.push(key.into()),
        _ => {}
    }
}
