//! Settings of speech.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Settings of speech.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Speech {
    /// Turning text into audio. With a model or a command, the `tts` tool is offered.
    pub tts: Tts,
    /// Turning audio attachments and voice notes into text.
    pub transcription: Transcription,
    /// The longest that either may take [default: 120].
    pub timeout_seconds: Option<NonZeroU32>,
}

/// Turning text into audio.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Tts {
    /// A model whose provider has an OpenAI-style `/audio/speech`, such as `openai/tts-1`.
    pub model: Option<String>,
    /// The model's voice [default: alloy].
    pub voice: Option<String>,
    /// In place of a model: a program that reads text and prints audio, such as `["espeak-ng", "--stdout"]`.
    pub command: Vec<String>,
}

/// Turning audio into text.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Transcription {
    /// A model whose provider has an OpenAI-style `/audio/transcriptions`, such as `openai/whisper-1`.
    pub model: Option<String>,
    /// The language spoken, as a two-letter code; by default the model finds it.
    pub language: Option<String>,
    /// In place of a model: a program that is given the audio's path as its last argument, and prints the words.
    pub command: Vec<String>,
}

/// The usual extension of a recording, by its first bytes. A file's name may lie.
pub fn audio_extension(bytes: &[u8]) -> Option<&'static str> {
    Some(match bytes {
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'A', b'V', b'E', ..] => "wav",
        [b'O', b'g', b'g', b'S', 0, ..] => "ogg",
        [b'f', b'L', b'a', b'C', 0 | 0x80, ..] => "flac",
        // The second byte of a frame names layer 3, which the UTF-16 byte order mark does not.
        [b'I', b'D', b'3', 2..=4, ..] | [0xff, 0xe2 | 0xe3 | 0xf2 | 0xf3 | 0xfa | 0xfb, ..] => {
            "mp3"
        }
        [0x1a, 0x45, 0xdf, 0xa3, ..] => "webm",
        // HEIC and AVIF images come in the same box, under other brands.
        [0, 0, _, _, b'f', b't', b'y', b'p', a, b, c, ..]
            if [b"M4A", b"mp4", b"iso", b"das", b"3gp"].contains(&&[*a, *b, *c]) =>
        {
            "m4a"
        }
        _ => return None,
    })
}
