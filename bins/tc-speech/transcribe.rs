//! Audio to text.

use std::io::Write;

use serde::Deserialize;
use tc_config::{Settings, audio, blobs, input};
use tc_events::{Class, Failure, OrFail, Result};

use crate::service::{self, Model, Service};

pub fn transcribe(audio: &[u8], settings: &Settings) -> Result<String> {
    let Some(extension) = audio::extension(audio) else {
        return Err(Failure::new(
            Class::Input,
            "it is no WAV, MP3, Ogg, FLAC, M4A or WebM recording",
        ));
    };
    let wanted = &settings.speech.transcription;
    let model = wanted.model.as_deref();
    let words = match Service::choose("speech.transcription", model, &wanted.command, settings)? {
        Service::Command(command) => by_command(command, audio, extension, settings)?,
        Service::Model(model) => by_model(&model, audio, extension, wanted.language.as_deref())?,
    };
    Ok(words.trim().into())
}

fn by_command(
    command: &[String],
    audio: &[u8],
    extension: &str,
    settings: &Settings,
) -> Result<String> {
    let copy = tempfile::NamedTempFile::with_suffix(format!(".{extension}"));
    let copy = copy.and_then(|mut copy| copy.write_all(audio).map(|()| copy));
    let copy = copy.or_fail(Class::Storage, "cannot copy the recording")?;
    let words = [command, &[copy.path().display().to_string()]].concat();
    service::run(&words, &[], settings).map(input::decode)
}

fn by_model(
    model: &Model,
    audio: &[u8],
    extension: &str,
    language: Option<&str>,
) -> Result<String> {
    #[derive(Deserialize)]
    struct Answer {
        text: String,
    }
    // A recording cannot hold its own hash.
    let boundary = &blobs::hash(audio)[..32];
    let head =
        |name: &str| format!("--{boundary}\r\ncontent-disposition: form-data; name=\"{name}\"");
    let fields = [("model", model.id)].into_iter().chain(language.map(|code| ("language", code)));
    let mut form: String =
        fields.map(|(name, value)| format!("{}\r\n\r\n{value}\r\n", head(name))).collect();
    // Providers tell the format by the file's name.
    form += &format!("{}; filename=\"audio.{extension}\"\r\n", head("file"));
    form += "content-type: application/octet-stream\r\n\r\n";
    let body = [form.as_bytes(), audio, format!("\r\n--{boundary}--\r\n").as_bytes()].concat();
    let content_type = format!("multipart/form-data; boundary={boundary}");
    let answer =
        serde_json::from_slice(&model.post("/audio/transcriptions", &content_type, &body)?);
    answer.map(|Answer { text }| text).or_fail(Class::Format, "the answer is no transcription")
}
