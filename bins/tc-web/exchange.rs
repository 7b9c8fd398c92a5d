//! The limits on time and size that fetching and searching share.

use std::{io::Read, sync::mpsc, thread, time::Duration};

use tc_config::settings::web::Web;
use tc_events::{Class, Failure, OrFail, Result};
use ureq::{Body, config::Config, http::Response};
use url::Url;

const DEFAULT_SECONDS: u32 = 30;
const DEFAULT_BYTES: u64 = 5 << 20;

/// Converting a page recurses. Stack that is not touched costs nothing.
const STACK_BYTES: usize = 64 << 20;

pub fn timeout(web: &Web) -> Duration {
    Duration::from_secs(web.timeout_sec.map_or(DEFAULT_SECONDS, Into::into).into())
}

pub fn max_bytes(web: &Web) -> u64 {
    web.max_bytes.map_or(DEFAULT_BYTES, Into::into)
}

/// Runs `work` against one deadline, which no slow resolver, server or parse can stretch.
pub fn in_time<T: Send + 'static>(
    web: &Web,
    work: impl FnOnce(&Web) -> Result<T> + Send + 'static,
) -> Result<T> {
    let ((sender, receiver), own) = (mpsc::channel(), web.clone());
    let worker = thread::Builder::new().stack_size(STACK_BYTES);
    worker.spawn(move || drop(sender.send(work(&own)))).or_fail(Class::Unknown, "cannot start")?;
    let limit = timeout(web);
    receiver.recv_timeout(limit).unwrap_or_else(|_| {
        let message = format!("gave up after {} s (web.timeoutSec)", limit.as_secs());
        Err(Failure::new(Class::Timeout, message))
    })
}

pub fn config(url: &Url, web: &Web) -> Result<Config> {
    // Later than the deadline: it only ends a worker that was given up.
    let limit = 2 * timeout(web);
    Ok(tc_http::config(url, limit, limit)?.timeout_global(Some(limit)).build())
}

pub fn header<'a>(response: &'a Response<Body>, name: &str) -> &'a str {
    response.headers().get(name).and_then(|it| str::from_utf8(it.as_bytes()).ok()).unwrap_or("")
}

pub fn body(response: Response<Body>, url: &Url, web: &Web) -> Result<Vec<u8>> {
    let (limit, mut bytes) = (max_bytes(web), Vec::new());
    let declared = response.body().content_length().unwrap_or_default();
    if declared <= limit {
        let mut reader = response.into_body().into_reader().take(limit.saturating_add(1));
        reader.read_to_end(&mut bytes).map_err(|error| tc_http::failure(url, error))?;
    }
    if declared.max(bytes.len() as u64) > limit {
        let message = format!("the response is over the limit of {limit} bytes (web.maxBytes)");
        return Err(Failure::new(Class::Limit, message));
    }
    Ok(bytes)
}

/// What a status that is no success means.
pub fn class_of(status: u16) -> Class {
    match status {
        429 => Class::RateLimit,
        408 | 500.. => Class::Overload,
        _ => Class::Unknown,
    }
}
