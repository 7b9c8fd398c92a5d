//! `calculator` and `date_time`.

use std::{
    io::{self, Read},
    time::Duration,
};

use jiff::{Timestamp, civil, fmt::strtime, tz::TimeZone};
use nix::sys::resource::{Resource, setrlimit};
use tc_config::{Settings, program};
use tc_events::{Class, OrFail, Output, Result};
use tc_extend::{
    args::Args,
    child::{self, End, Job},
};

use crate::call::Answer;

const CALCULATOR_TIME: Duration = Duration::from_secs(5);
const CALCULATOR_BYTES: u64 = 1 << 30;

/// An expression can recurse or grow without end, so it gets a process of its own.
pub fn calculator(args: Args) -> Answer {
    let (expression, mut command) = (args.text("expression")?, program::command("tc-tool"));
    command.arg("calculate");
    let job =
        Job { stdin: expression.as_bytes(), timeout: Some(CALCULATOR_TIME), ..Job::default() };
    let finished =
        child::run(command, job).map_err(|error| format!("cannot calculate: {error}"))?;
    match finished.end {
        End::Exited(0) => Ok(finished.stdout.text()),
        End::Exited(1) => Err(finished.stdout.text()),
        _ => Err("the expression needs too much time or memory".into()),
    }
}

/// Prints the value of the expression on stdin, or with exit 1 why it has none.
pub fn calculate() -> Result<u8> {
    // A limit that is lower already will do as well.
    let _ = setrlimit(Resource::RLIMIT_AS, CALCULATOR_BYTES, CALCULATOR_BYTES);
    let _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
    let mut expression = String::new();
    io::stdin().read_to_string(&mut expression).or_fail(Class::Input, "cannot read stdin")?;
    let (text, code) = match fend_core::evaluate(&expression, &mut fend_core::Context::new()) {
        Ok(value) if value.output_is_empty() => ("the expression has no value".into(), 1),
        Ok(value) => (value.get_main_result().into(), 0),
        Err(why) => (why, 1),
    };
    let mut out = Output::default();
    out.bytes(text.as_bytes());
    out.flush().map(|()| code)
}

pub fn date_time(args: Args, settings: &Settings) -> Answer {
    let zone = match args.choice("timezone")? {
        Some(name) => TimeZone::get(name.trim()).map_err(|error| format!("`timezone`: {error}"))?,
        None => settings.agent.zone().map_err(|failure| failure.message)?,
    };
    let time = match args.choice("timestamp")?.as_deref().map(str::trim) {
        None | Some("now") => Timestamp::now(),
        Some(text) => {
            instant(text, &zone).ok_or("`timestamp` is neither ISO 8601 nor Unix seconds")?
        }
    };
    let format = args.choice("format")?.unwrap_or("%FT%T%:z (%A, %Q, Unix %s)".into());
    strtime::format(&*format, &time.to_zoned_datetime(zone)).map_err(|it| format!("`format`: {it}"))
}

/// A time with no offset is one in `zone`.
fn instant(text: &str, zone: &TimeZone) -> Option<Timestamp> {
    if let Ok(seconds) = text.parse::<f64>() {
        return Timestamp::from_second(seconds.is_finite().then_some(seconds as i64)?).ok();
    }
    let local = || text.parse::<civil::DateTime>().ok()?.to_zoned_datetime(zone.clone()).ok();
    let zoned = || text.parse::<jiff::ZonedDateTime>().ok().or_else(local);
    text.parse().ok().or_else(|| Some(zoned()?.timestamp()))
}
