//! The system prompt and the tools that are in force, found from the transcript's end.

use tc_events::{Event, Kind, Result, System, Tools};

use crate::file::TranscriptFile;

/// What holds for the conversation, however long ago it was stored.
#[derive(Clone, Default)]
pub struct Standing {
    pub system: System,
    pub tools: Tools,
    /// Where in the file the messages start that no compaction covers.
    pub context_start: u64,
}

impl Standing {
    /// Reads back no further than the last compaction reaches.
    pub fn read(file: &TranscriptFile) -> Result<Self> {
        let (mut system, mut tools, mut through, mut context_start) = (None, None, None, 0);
        let mut lines = file.backward()?;
        while let Some((offset, raw)) = file.checked("read", lines.previous())? {
            let matters = matches!(raw.kind(), Ok(Kind::System | Kind::Tools | Kind::Compaction));
            let Some(Ok(line)) = (matters || through.is_some()).then(|| raw.parse()) else {
                continue;
            };
            if line.stamp.seq.zip(through).is_some_and(|(seq, through)| seq <= through) {
                break;
            }
            match line.event {
                Event::System(found) => _ = system.get_or_insert(found),
                Event::Tools(found) => _ = tools.get_or_insert(found),
                Event::Compaction(found) => _ = through.get_or_insert(found.through),
                _ => {}
            }
            context_start = if through.is_some() { offset } else { 0 };
        }
        let (system, tools) = (system.unwrap_or_default(), tools.unwrap_or_default());
        Ok(Self { system, tools, context_start })
    }
}
