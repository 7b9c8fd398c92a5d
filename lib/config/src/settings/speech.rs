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
    pub timeout_sec: Option<NonZeroU32>,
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
