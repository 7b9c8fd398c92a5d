//! Text to audio.

use serde_json::json;
use tc_config::{Secrets, Settings, audio};
use tc_events::{Class, Failure, Result};

use crate::service::{self, Service};

/// The most that OpenAI takes.
const MAX_CHARS: usize = 4096;

pub struct Audio {
    pub bytes: Vec<u8>,
    pub extension: &'static str,
}

pub fn speak(text: &str, settings: &Settings) -> Result<Audio> {
    let tts = &settings.speech.tts;
    let service = Service::choose("speech.tts", tts.model.as_deref(), &tts.command, settings)?;
    let text = Secrets::gather(settings).redact(text.trim()).replace("\r\n", "\n");
    if !(1..=MAX_CHARS).contains(&text.chars().count()) {
        let message = format!("a text to speak has from 1 to {MAX_CHARS} characters");
        return Err(Failure::new(Class::Input, message));
    }
    let bytes = match service {
        // On stdin, the text cannot pass for an option.
        Service::Command(words) => service::run(words, format!("{text}\n").as_bytes(), settings)?,
        Service::Model(model) => {
            let voice = tts.voice.as_deref().unwrap_or("alloy");
            let body = json!({ "model": model.id, "input": text, "voice": voice });
            model.post("/audio/speech", "application/json", body.to_string().as_bytes())?
        }
    };
    match audio::extension(&bytes) {
        Some(extension) => Ok(Audio { bytes, extension }),
        None => Err(Failure::new(
            Class::Format,
            "what speech.tts gave is no WAV, MP3, Ogg, FLAC, M4A or WebM",
        )),
    }
}
