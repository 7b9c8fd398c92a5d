//! Requests that are printed and not sent.

use std::io;

use serde::Deserialize;
use serde_json::{Value, json};
use tc_config::Settings;
use tc_events::{Access, Class, Event, Failure, OrFail, Output, Reader, Result, Usage};

use crate::{
    attempt::Asker,
    conversation::Conversation,
    request::{Body, Params},
    transport,
};

/// `--print-request`. It reads no settings: all that it needs is in the transcript.
pub fn past_request(number: u64, out: &mut Output) -> Result<()> {
    let (mut input, mut conversation, mut count) =
        (Reader::new(io::stdin().lock()), Conversation::default(), 0);
    while let Some(raw) = input.read()? {
        let line = raw.parse()?;
        if let Event::Access(access) = &line.event {
            count += 1;
            if count == number {
                // Whatever writes the transcript to us should not meet a closed pipe.
                while input.read().is_ok_and(|line| line.is_some()) {}
                return rebuild(conversation, access, out);
            }
        }
        conversation.see(line.event, line.stamp);
    }
    Err(Failure::new(
        Class::Usage,
        format!("there is no request {number}: the transcript has {count}"),
    ))
}

fn rebuild(mut conversation: Conversation, access: &Access, out: &mut Output) -> Result<()> {
    let mut params =
        Params::deserialize(&access.params).or_fail(Class::Input, "the request's parameters")?;
    params.shape.model.clone_from(&access.model);
    if let Some(job) = &params.summary {
        conversation = job.conversation(&conversation, &job.history(&conversation));
    }
    let mut body = Body::default();
    body.update(&mut conversation, &params.shape);
    let (bytes, hash) = body.seal(&conversation, &params);
    out.copy(bytes.strip_suffix(b"\n").unwrap_or(bytes));
    out.flush()?;
    let differs = "this is not what was sent: its hash differs, so the transcript or an attached file has changed";
    if hash == access.hash { Ok(()) } else { Err(Failure::new(Class::Unknown, differs)) }
}

/// `--dry-run`
pub fn next_request(out: &mut Output) -> Result<()> {
    let (mut input, mut conversation) = (Reader::new(io::stdin().lock()), Conversation::default());
    while let Some(raw) = input.read()? {
        let line = raw.parse()?;
        conversation.see(line.event, line.stamp);
    }
    if conversation.asked().is_empty() {
        return Err(Failure::new(Class::Input, "there is no message on stdin to ask about"));
    }
    let (mut asker, mut body) = (Asker::default(), Body::default());
    asker.use_settings(Settings::load(&conversation.turn.workspace)?);
    let target = asker.target(&conversation)?;
    body.update(&mut conversation, &asker.shape(&target)?);
    let input = body.size().likely;
    let cap = asker.output_cap(&target, &conversation, input);
    let (bytes, _) = body.seal(&conversation, &asker.params(&target, &conversation, cap)?);
    let cost =
        |output| Some(target.model.price?.cost(&Usage { input, output, ..Usage::default() }));
    // A command's input is lines of JSON, and is shown as text.
    let body = serde_json::from_slice(bytes)
        .unwrap_or_else(|_| Value::from(String::from_utf8_lossy(bytes)));
    out.copy(
        json!({
            "type": "request", "url": transport::place(&target), "body": body,
            "input_tokens": input, "max_output_tokens": cap,
            "input_cost": cost(0), "max_cost": cap.and_then(cost),
        })
        .to_string(),
    );
    Ok(())
}
