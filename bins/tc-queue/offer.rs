//! What a worker offers to jobs, and how much of it one job gets: never more.

use std::time::Duration;

use clap::Args;
use tc_config::{options::seconds, rule::wildcard};
use tc_events::{Class, Failure, Result};

use crate::job::JobOptions;

#[derive(Args)]
pub struct Offer {
    /// The model for jobs that name none
    #[arg(short, long, value_name = "PROVIDER/MODEL")]
    model: Option<String>,
    /// Refuse a job that asks for any tool but these, or `none`
    #[arg(long, value_name = "LIST")]
    tools: Option<String>,
    /// Give jobs this leave; one that has an --allow of its own gets only the rules that both name
    #[arg(long, value_name = "RULE")]
    pub allow: Vec<String>,
    /// Refuse what matches, whatever a job says
    #[arg(long, value_name = "RULE")]
    pub deny: Vec<String>,
    /// The most responses for a record, whatever a job says
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_rounds: Option<u32>,
    /// The longest that a record may take, whatever a job says
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
}

impl Offer {
    /// The options of the job's turns. Each is one word, so that no value can become an option.
    pub fn args(&self, job: &JobOptions) -> Result<Vec<String>> {
        self.check_tools(job)?;
        let allowed =
            self.allow.iter().filter(|rule| job.allow.is_empty() || job.allow.contains(rule));
        let mut args = Vec::from_iter(allowed.map(|rule| format!("--allow={rule}")));
        args.extend(self.deny.iter().chain(&job.deny).map(|rule| format!("--deny={rule}")));
        let values = [
            ("model", self.model_for(job).map(String::from)),
            ("think", job.think.clone()),
            ("tools", job.tools.clone()),
            ("on-confirm", job.denies_confirms.then(|| "deny".into())),
            ("max-tokens", job.max_tokens.map(|most| most.to_string())),
            ("max-rounds", least(self.max_rounds, job.max_rounds).map(|most| most.to_string())),
            (
                "timeout",
                least(self.timeout, job.timeout).map(|most| most.as_secs_f64().to_string()),
            ),
        ];
        args.extend(
            values.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?))),
        );
        args.extend(job.safe_mode.then(|| "--safe-mode".into()));
        args.extend(job.quiet_ok.then(|| "--quiet-ok".into()));
        Ok(args)
    }

    pub fn model_for<'a>(&'a self, job: &'a JobOptions) -> Option<&'a str> {
        job.model.as_deref().or(self.model.as_deref())
    }

    /// The job's `--allow` rules that it does not get.
    pub fn withheld<'a>(&self, job: &'a JobOptions) -> impl Iterator<Item = &'a String> {
        job.allow.iter().filter(|rule| !self.allow.contains(rule))
    }

    fn check_tools(&self, job: &JobOptions) -> Result<()> {
        let (Some(offered), Some(wanted)) = (&self.tools, &job.tools) else { return Ok(()) };
        match names(wanted).find(|name| !names(offered).any(|pattern| wildcard(pattern, name))) {
            Some(name) => Err(Failure::new(
                Class::Usage,
                format!("--tools {name}: the worker offers only {offered}"),
            )),
            None => Ok(()),
        }
    }
}

fn names(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', ' ']).filter(|name| !["", "none"].contains(name))
}

fn least<T: Ord>(ours: Option<T>, theirs: Option<T>) -> Option<T> {
    ours.into_iter().chain(theirs).min()
}
