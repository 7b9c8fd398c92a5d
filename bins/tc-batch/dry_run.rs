//! `--dry-run`: the first request, and what all of them would come to.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};
use tc_config::{Settings, program};
use tc_events::{Class, Inbound, OrFail, Output, Result, exit, text};

use crate::{
    job::{Job, Need},
    opening::{Opening, filter},
    records::Records,
};

/// Roughly, for English and for code.
const BYTES_PER_TOKEN: f64 = 4.0;

/// What is read of the line that `tc-model --dry-run` prints.
#[derive(Deserialize)]
struct Request {
    input_tokens: u64,
    max_output_tokens: Option<u64>,
    max_cost: Option<f64>,
    input_cost: Option<f64>,
}

#[derive(Default, Serialize)]
#[serde(tag = "type", rename = "estimate")]
struct Estimate {
    /// The records that would be sent.
    records: u64,
    /// Those that the job's journal has an answer for.
    answered: u64,
    /// Those that cannot be read or filled in.
    bad: u64,
    input_tokens: u64,
    /// In USD, with no answers counted; null if the price is not known.
    input_cost: Option<f64>,
    /// In USD, if each record takes one request and the longest answer that it may.
    max_cost: Option<f64>,
    max_output_tokens: Option<u64>,
}

pub fn run(settings: &Settings, args: &[OsString], job: &Job, mut records: Records) -> Result<u8> {
    let (mut estimate, mut first, mut bytes) = (Estimate::default(), None, 0);
    while let Some(record) = records.read()? {
        match job.need(&record) {
            Ok(Need::Nothing(_)) => estimate.answered += 1,
            Ok(Need::Turn(message, _)) => {
                estimate.records += 1;
                bytes += size(&message);
                first.get_or_insert(message);
            }
            Err(failure) => {
                if estimate.bad == 0 {
                    text::complain(format_args!("the first bad record: {failure}"));
                }
                estimate.bad += 1;
            }
        }
    }
    let mut out = Output::default();
    if let Some(message) = first {
        let beyond_first = bytes as f64 - (estimate.records * size(&message)) as f64;
        let opening = Opening::of(settings, args, *message)?;
        let printed =
            filter(program::stage_command(settings, "model").arg("--dry-run"), &opening.lines)?;
        let mut lines = printed.split(|byte| *byte == b'\n');
        let found = lines.find_map(|line| Some((line, serde_json::from_slice(line).ok()?)));
        let (line, request) =
            found.ok_or("it printed no request").or_fail(Class::Stage, "the model stage")?;
        out.copy(line);
        estimate.scale(&request, beyond_first / BYTES_PER_TOKEN);
    }
    out.copy(serde_json::to_vec(&estimate).or_fail(Class::Storage, "the estimate")?);
    out.flush().map(|()| if estimate.bad > 0 { exit::FAILED } else { 0 })
}

impl Estimate {
    /// Every request is the first, give or take `more_tokens` in all for their records' lengths.
    fn scale(&mut self, first: &Request, more_tokens: f64) {
        let (count, tokens) = (self.records as f64, first.input_tokens.max(1) as f64);
        self.input_tokens = (count * tokens + more_tokens) as u64;
        self.input_cost = first.input_cost.map(|cost| cost / tokens * self.input_tokens as f64);
        self.max_output_tokens =
            first.max_output_tokens.map(|most| most.saturating_mul(self.records));
        let answers =
            first.max_cost.zip(first.input_cost).map(|(most, input)| count * (most - input));
        self.max_cost = answers.zip(self.input_cost).map(|(answers, input)| answers + input);
    }
}

fn size(message: &Inbound) -> u64 {
    (message.text.len() + message.input.as_ref().map_or(0, String::len)) as u64
}
