//! What a platform is given: its secrets, its notes, and somewhere to put messages.

use std::{
    fmt::Display,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use serde::Serialize;
use serde_json::json;
use tc_chats::{Message, Store};
use tc_config::{Secret, Secrets, Settings, logs};
use tc_events::{Class, Event, Failure, Level, Origin, Output, Result, Status, text};
use tc_extend::hooks::{self, Moment};

use crate::platform::Outcome;

pub struct Link {
    pub channel: String,
    pub settings: Settings,
    store: Mutex<Store>,
    secrets: Mutex<Secrets>,
    is_connected: AtomicBool,
}

impl Link {
    pub fn open(channel: &str, settings: Settings) -> Result<Arc<Self>> {
        tc_chats::rules(&settings, channel)?;
        Ok(Arc::new(Self {
            channel: channel.into(),
            store: Store::open(channel)?.into(),
            secrets: Secrets::gather(&settings).into(),
            is_connected: false.into(),
            settings,
        }))
    }

    /// The channel's store, whose notes are a platform's memory. Hold it for one call only.
    pub fn store(&self) -> MutexGuard<'_, Store> {
        self.store.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The value of a setting that must be given. From now on it is kept out of what is shown.
    pub fn reveal(&self, setting: &str, secret: Option<&Secret>) -> Result<String> {
        let value = secret.map(Secret::reveal).transpose()?.filter(|value| !value.is_empty());
        let missing = || {
            Failure::new(Class::Config, format!("channels.{}.{setting} is not set", self.channel))
        };
        value.inspect(|value| self.hide(value)).ok_or_else(missing)
    }

    /// Keeps a token out of what is shown.
    pub fn hide(&self, value: &str) {
        self.secrets.lock().unwrap_or_else(PoisonError::into_inner).add(value);
    }

    pub fn redact(&self, text: &str) -> String {
        self.secrets.lock().unwrap_or_else(PoisonError::into_inner).redact(text).into_owned()
    }

    /// A failure as it may be shown.
    pub fn public(&self, failure: Failure) -> Failure {
        Failure {
            message: format!("{}: {}", self.channel, self.redact(&failure.message)),
            ..failure
        }
    }

    pub fn warn(&self, message: impl Display) {
        let message = format!("{}: {}", self.channel, self.redact(&message.to_string()));
        logs::write(&self.settings, Level::Warn, format_args!("{message}"));
        text::complain(message);
    }

    /// Puts a message on disk, and prints it unless it has come before.
    pub fn receive(&self, message: &Message) -> Result<()> {
        #[derive(Serialize)]
        #[serde(tag = "type", rename = "inbound")]
        struct Inbound<'a> {
            #[serde(flatten)]
            message: &'a Message,
            origin: Origin,
        }
        if !self.store().receive(message)? {
            return Ok(());
        }
        // Only `tc-inbox` knows who the owners are.
        print(&Inbound { message, origin: Origin { guest: true, ..message.origin(&self.channel) } })
    }

    /// Says that the platform has let us in. Saying it again does nothing.
    pub fn connected(&self) -> Result<()> {
        self.change(true, Moment::ChannelConnect, "connected").map(drop)
    }

    /// Gives whether there was a connection to lose.
    pub fn disconnected(&self) -> Result<bool> {
        self.change(false, Moment::ChannelDisconnect, "disconnected")
    }

    /// The end of `listen` for a platform that calls us.
    pub fn await_webhooks(&self) -> Outcome<()> {
        self.connected()?;
        loop {
            thread::park();
        }
    }

    fn change(&self, is_connected: bool, moment: Moment, word: &str) -> Result<bool> {
        if self.is_connected.swap(is_connected, Ordering::SeqCst) == is_connected {
            return Ok(false);
        }
        logs::write(&self.settings, Level::Info, format_args!("{}: {word}", self.channel));
        let reply = hooks::fire(&self.settings, moment, || json!({"channel": self.channel}));
        reply.warnings.iter().for_each(|warning| self.warn(warning));
        print(&Event::Status(Status { text: word.into() })).map(|()| true)
    }
}

/// Prints a value as one line, at once.
pub fn print(value: &impl Serialize) -> Result<()> {
    let mut out = Output::default();
    out.bytes((tc_chats::to_json(value) + "\n").as_bytes());
    out.flush()
}
