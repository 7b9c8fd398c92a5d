//! A message, with the options that hold for it.

use clap::Parser;
use tc_config::{Options, options::Sources};
use tc_events::{Class, Failure, Inbound, OnConfirm, Result, Via};

pub struct Request {
    pub inbound: Inbound,
    pub options: Options,
}

#[derive(Parser)]
#[command(no_binary_name = true, args_override_self = true, disable_help_flag = true)]
struct Args {
    #[command(flatten)]
    options: Options,
}

impl Request {
    pub fn new(base: &Options, inbound: Inbound) -> Result<Self> {
        let options = match inbound.args.is_empty() {
            true => base.clone(),
            false => overlay(base.clone(), parse(&inbound.args)?),
        };
        Ok(Self { inbound, options })
    }

    /// Whether it carries on the session's last turn.
    pub fn resumes(&self) -> bool {
        self.options.resume || self.inbound.approval.is_some()
    }

    pub fn on_confirm(&self) -> OnConfirm {
        self.options.on_confirm.unwrap_or(match self.inbound.origin.via {
            Via::Terminal | Via::Repl => OnConfirm::Ask,
            _ => OnConfirm::Park,
        })
    }
}

/// The failure of a wrong option or argument.
pub fn misuse(message: impl Into<String>) -> Failure {
    Failure::new(Class::Usage, message)
}

fn parse(args: &[String]) -> Result<Options> {
    let Args { options } = Args::try_parse_from(args).map_err(|error| {
        let error = error.to_string();
        let cause = error.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        misuse(format!("the args of an inbound: {cause}"))
    })?;
    if options.sources != Sources::default() {
        return Err(misuse(
            "--api-url, --config, --set and --log-level cannot come in an inbound's args; \
             give them to the program that reads it",
        ));
    }
    Ok(options)
}

/// Values replace those below them, lists grow, and a switch that is on stays on.
fn overlay(base: Options, over: Options) -> Options {
    let picks_session = over.session.is_some() || over.no_session || over.continue_last;
    let picker = if picks_session { &over } else { &base };
    Options {
        session: picker.session.clone(),
        no_session: picker.no_session,
        continue_last: picker.continue_last,
        model: over.model.or(base.model),
        think: over.think.or(base.think),
        agent: over.agent.or(base.agent),
        project_dir: over.project_dir.or(base.project_dir),
        system: over.system.or(base.system),
        bare: over.bare || base.bare,
        attach: [base.attach, over.attach].concat(),
        schema: over.schema.or(base.schema),
        tools: over.tools.or(base.tools),
        allow: [base.allow, over.allow].concat(),
        deny: [base.deny, over.deny].concat(),
        safe_mode: over.safe_mode || base.safe_mode,
        on_confirm: over.on_confirm.or(base.on_confirm),
        max_rounds: over.max_rounds.or(base.max_rounds),
        max_cost: over.max_cost.or(base.max_cost),
        max_tokens: over.max_tokens.or(base.max_tokens),
        if_changed: over.if_changed.or(base.if_changed),
        quiet_ok: over.quiet_ok || base.quiet_ok,
        resume: over.resume || base.resume,
        approve: over.approve || base.approve && !over.deny_pending,
        deny_pending: over.deny_pending || base.deny_pending && !over.approve,
        run_id: over.run_id.or(base.run_id),
        // The rest are the driver's business.
        ..base
    }
}
