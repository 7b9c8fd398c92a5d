//! `tc-channel NAME`: keeps a connection to the platform, and prints what comes.

use std::{
    io, process,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use tc_events::{Class, Reader, Result};
use tc_http::retry;

use crate::{
    link::{self, Link},
    platform::{Platform, Response},
};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(120);
/// A connection that lasted this long was sound, and its end is no reason to hold back.
const SOUND: Duration = Duration::from_secs(60);

pub fn run(link: &Arc<Link>, platform: &Arc<dyn Platform>, webhooks: bool) -> Result<u8> {
    let _role = link.store().take_role("listener")?;
    let leaving = link.clone();
    crate::before_ending(move || leaving.disconnected())?;
    if webhooks {
        let (link, platform) = (link.clone(), platform.clone());
        thread::spawn(move || {
            let ended = answer_webhooks(&link, &*platform).and_then(|()| link.disconnected());
            process::exit(ended.map_or_else(|failure| failure.code().into(), |_| 0))
        });
    }
    let mut failures = 0;
    loop {
        let began = Instant::now();
        let ended = platform.listen();
        let was_sound = link.disconnected()? && began.elapsed() >= SOUND;
        failures = if was_sound { 0 } else { failures + 1 };
        let mut pause = retry::backoff(failures, FIRST_PAUSE, LONGEST_PAUSE);
        match ended {
            Ok(()) if was_sound => continue,
            Ok(()) => {}
            Err(fault) if fault.failure.class == Class::Closed => return Ok(0),
            Err(fault) if fault.is_fatal() => return Err(fault.failure),
            Err(fault) => {
                pause = pause.max(fault.wait.unwrap_or_default());
                link.warn(format_args!("{}; connecting again in {pause:.1?}", fault.failure));
            }
        }
        thread::sleep(pause);
    }
}

/// Gives one response for each line of stdin, in order.
fn answer_webhooks(link: &Link, platform: &dyn Platform) -> Result<()> {
    let mut lines = Reader::new(io::stdin().lock());
    while let Some(line) = lines.read()? {
        link::print(&match serde_json::from_slice(line.bytes) {
            Ok(request) => platform.webhook(&request).unwrap_or_else(|fault| {
                link.warn(format_args!("a webhook: {}", fault.failure));
                Response::new(503, "try again later")
            }),
            Err(error) => Response::new(400, error.to_string()),
        })?;
    }
    Ok(())
}
