//! A message, with the options that hold for it.

use clap::Parser;
use tc_config::{Options, Settings, models, options::Sources, settings::prompt::Profile};
use tc_events::{Directives, Failure, Inbound, OnConfirm, Origin, Result, Via};

use crate::agents;

pub struct Request {
    pub inbound: Inbound,
    pub options: Options,
    /// The settings of its workspace, which is `settings.workspace`.
    pub settings: Settings,
    /// The configured agent that answers it.
    pub agent: Option<Profile>,
    /// The options that came with this very message. They beat a session's directives, which a
    /// long-running front end's own options do not.
    own: Options,
    /// No model will be asked, so none needs a key.
    pub is_dry: bool,
}

#[derive(Parser)]
#[command(no_binary_name = true, args_override_self = true, disable_help_flag = true)]
struct Args {
    #[command(flatten)]
    options: Options,
}

impl Request {
    pub fn new(base: &Options, mut inbound: Inbound) -> Result<Self> {
        let args = if inbound.args.is_empty() { Options::default() } else { parse(&inbound.args)? };
        let options = overlay(base.clone(), args.clone());
        let is_one_shot = matches!(inbound.origin.via, Via::Script | Via::Terminal);
        let own = if is_one_shot { options.clone() } else { args };
        let (settings, agent) = agents::route(&options, &inbound.origin)?;
        inbound.origin.agent = agent.as_ref().map(|agent| agent.id.clone());
        Ok(Self { inbound, options, settings, agent, own, is_dry: false })
    }

    /// Whether it carries on the session's last turn.
    pub fn resumes(&self) -> bool {
        self.options.resume || self.inbound.approval.is_some()
    }

    pub fn on_confirm(&self) -> OnConfirm {
        if self.inbound.origin.guest && !self.settings.guests.approvals {
            return OnConfirm::Deny;
        }
        self.options.on_confirm.unwrap_or(match self.inbound.origin.via {
            Via::Terminal | Via::Repl => OnConfirm::Ask,
            _ => OnConfirm::Park,
        })
    }

    /// Whether its text is read for commands and directives. A model wrote a task's, and may have
    /// written a job's; a batch's holds data.
    pub fn may_command(&self) -> bool {
        let Origin { via, guest, .. } = self.inbound.origin;
        !matches!(via, Via::Task | Via::Cron | Via::Batch)
            && (!guest || self.settings.guests.directives)
    }

    /// Whether its text may call for a skill.
    pub fn may_use_skills(&self) -> bool {
        let Origin { via, guest, .. } = self.inbound.origin;
        !matches!(via, Via::Task | Via::Batch) && !guest && !self.options.bare
    }

    /// What is left of a session's directives beside this message's own options.
    pub fn inherit(&self, earlier: Directives) -> Directives {
        Directives {
            model: earlier.model.filter(|_| self.own.model.is_none()),
            think: earlier.think.filter(|_| self.own.think.is_none()),
            ..earlier
        }
    }

    /// The model to ask, given the session's directives and the wish of a skill.
    pub fn model(&self, directives: &Directives, of_skill: Option<&str>) -> Result<String> {
        let choose = |wanted| match (self.is_dry, wanted) {
            (false, _) => models::choose(&self.settings, wanted),
            (true, None) => Ok(models::choose(&self.settings, None).unwrap_or_default()),
            (true, _) => models::resolve(&self.settings, wanted).map(|target| target.name),
        };
        match directives.model.as_deref().or(self.options.model.as_deref()) {
            Some(chosen) => choose(Some(chosen)),
            // Skills travel between tools, and may name a model that is not to be had here.
            None => match of_skill.map(|wish| choose(Some(wish))) {
                Some(Ok(model)) => Ok(model),
                _ => choose(self.agent.as_ref().and_then(|agent| agent.model.as_deref())),
            },
        }
    }
}

/// Whether a person is talking with the assistant, and not running a job. The gateway names a
/// sender for its web chat, and none for a call to its API.
pub fn is_conversation(origin: &Origin) -> bool {
    matches!(origin.via, Via::Repl | Via::Chat)
        || origin.via == Via::Gateway && origin.sender.is_some()
}

fn parse(args: &[String]) -> Result<Options> {
    let Args { options } = Args::try_parse_from(args).map_err(|error| {
        let error = error.to_string();
        let cause = error.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        Failure::usage(format!("the args of an inbound: {cause}"))
    })?;
    if options.sources != Sources::default() {
        return Err(Failure::usage(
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
