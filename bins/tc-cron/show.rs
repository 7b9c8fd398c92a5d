//! Jobs and runs, as lines for people and for programs.

use jiff::{Timestamp, tz::TimeZone};
use serde_json::json;
use tc_config::Settings;

use crate::{job::Job, run::Run, schedule::Kind};

pub fn as_json(job: &Job, settings: &Settings) -> String {
    let mut object = json!(job);
    if let Some(next) = job.next_run(settings) {
        object["nextRun"] = json!(next);
    }
    if let Some(to) = job.to() {
        object["to"] = to.into();
    }
    object.to_string()
}

pub fn summary(job: &Job, settings: &Settings) -> String {
    let zone = job.zone(settings).unwrap_or(TimeZone::UTC);
    let mut facts = vec![match job.kind {
        Kind::At => "once".into(),
        Kind::Every if job.schedule.starts_with(char::is_numeric) => {
            format!("every {}", job.schedule)
        }
        _ => job.schedule.clone(),
    }];
    facts.extend(job.next_run(settings).map(|next| format!("next {}", local(next, &zone))));
    facts.extend(job.times(settings).err().map(|failure| failure.message));
    facts.extend((!job.enabled).then(|| "disabled".into()));
    facts.extend(job.running.as_ref().map(|_| "running".into()));
    facts.extend(job.to().map(|to| format!("to {to}")));
    facts.extend(job.last_exit.map(|exit| format!("last exit {exit}")));
    format!("{}  {}  ({})", job.id, job.name, facts.join("; "))
}

pub fn log_line(run: &Run, zone: &TimeZone) -> String {
    let status = json!(run.status);
    let mut line = format!(
        "{}  {}  {}",
        local(run.started, zone),
        run.job,
        status.as_str().unwrap_or_default()
    );
    line.extend(run.exit.map(|exit| format!("  exit {exit}")));
    line.extend(run.session.as_ref().map(|session| format!("  {session}")));
    line.extend((run.delivered == Some(false)).then_some("  not delivered"));
    line.extend(run.text.iter().flat_map(|text| text.lines()).map(|text| format!("\n    {text}")));
    line
}

fn local(time: Timestamp, zone: &TimeZone) -> String {
    time.to_zoned_datetime(zone.clone()).strftime("%a %F %R %Z").to_string()
}
