//! The `tts` tool.

use serde::Deserialize;
use tc_config::{Settings, blobs, paths, state};
use tc_events::Result;
use tc_extend::calls::Call;

use crate::speak;

#[derive(Deserialize)]
struct Arguments {
    text: String,
}

/// The file is kept with our own state, so that speaking needs no leave to write.
pub fn tts(call: Call) -> Result<String> {
    let Arguments { text } = call.arguments()?;
    let audio = speak::speak(&text, &Settings::load(&call.turn.workspace)?)?;
    let name = format!("{}.{}", &blobs::hash(&audio.bytes)[..16], audio.extension);
    let path = paths::state_dir()?.join("speech").join(name);
    state::replace(&path, &audio.bytes)?;
    Ok(format!("The audio is in {}", path.display()))
}
