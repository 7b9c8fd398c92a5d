//! How long to wait before asking again.

use std::time::Duration;

use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use ureq::http::HeaderMap;

/// The pause that a response asks for, by `retry-after-ms` or by `retry-after` in either form.
pub fn asked_for(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| Some(headers.get(name)?.to_str().ok()?.trim());
    let seconds = |text: &str| Duration::try_from_secs_f64(text.parse().ok()?).ok();
    if let Some(thousandfold) = header("retry-after-ms").and_then(seconds) {
        return Some(thousandfold / 1000);
    }
    let text = header("retry-after")?;
    seconds(text).or_else(|| {
        let date = DateTimeParser::new().relaxed_weekday(true).parse_timestamp(text).ok()?;
        Some(date.duration_since(Timestamp::now()).try_into().unwrap_or_default())
    })
}

/// The pause after `failures` failures in a row: `first`, doubling up to `longest`.
///
/// Up to a quarter is taken off at random, so that clients which failed together come back apart.
pub fn backoff(failures: u32, first: Duration, longest: Duration) -> Duration {
    let doubled = first.saturating_mul(2_u32.saturating_pow(failures.saturating_sub(1)));
    doubled.min(longest).mul_f64(1.0 - fastrand::f64() / 4.0)
}
