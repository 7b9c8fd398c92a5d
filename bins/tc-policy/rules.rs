//! The rules in force for a turn: those of the settings, the turn, the flags and "always".

use std::{cell::OnceCell, env};

use tc_config::{Settings, access::Access, confine, rule::Rule, settings::security::Security};
use tc_events::{Effect, OnConfirm, Result, Turn};
use tc_extend::tools::Catalog;

use crate::{
    Flags,
    always::{Grant, Store},
    context::Context,
};

pub struct Rules {
    pub settings: Settings,
    pub access: Access,
    pub allow: Vec<Rule>,
    pub deny: Vec<Rule>,
    pub safe_mode: bool,
    /// Empty unless a person is present.
    pub always: Vec<Grant>,
    catalog: OnceCell<Result<Catalog>>,
    no_sandbox: OnceCell<Option<String>>,
}

/// Whether a transcript is being checked, so that nothing may run.
pub fn is_replay() -> bool {
    env::var_os("TINYCLAW_REPLAY").is_some()
}

/// Whether two turns would load the same rules. A person's "always" may have come between them.
pub fn are_alike(a: &Turn, b: &Turn) -> bool {
    let options = |turn: &Turn| (turn.on_confirm, turn.safe_mode);
    (&a.workspace, &a.allow, &a.deny, options(a)) == (&b.workspace, &b.allow, &b.deny, options(b))
        && a.on_confirm != OnConfirm::Ask
}

impl Rules {
    pub fn load(context: &Context, flags: &Flags) -> Result<Self> {
        let turn = &context.turn;
        let settings =
            match flags.place.project_dir.is_some() || turn.workspace.as_os_str().is_empty() {
                true => Settings::load(&flags.place.workspace()?)?,
                false => Settings::load(&turn.workspace)?,
            };
        let mut always = match turn.on_confirm {
            OnConfirm::Ask => Store::load(&settings.workspace)?.grants(),
            _ => Vec::new(),
        };
        if let Some(then) = context.turn_stored_at.filter(|_| is_replay()) {
            // An "always" must not seem to change the very call that it answered.
            always.retain(|(_, since)| since.as_millisecond() <= then.as_millisecond());
        }
        let security = &settings.security;
        Ok(Self {
            access: Access::new(&settings)?,
            allow: [&security.allow[..], &flags.allow, &Rule::parse_all(&turn.allow)?].concat(),
            deny: [&security.deny[..], &flags.deny, &Rule::parse_all(&turn.deny)?].concat(),
            safe_mode: security.safe_mode || flags.safe_mode || turn.safe_mode,
            always: always.into_iter().map(|(grant, _)| grant).collect(),
            catalog: OnceCell::new(),
            no_sandbox: OnceCell::new(),
            settings,
        })
    }

    pub fn security(&self) -> &Security {
        &self.settings.security
    }

    /// The effects of an installed tool.
    pub fn effects_of(&self, name: &str) -> Result<Option<&[Effect]>> {
        let catalog = self.catalog.get_or_init(|| Catalog::load(&self.settings));
        Ok(catalog.as_ref().map_err(Clone::clone)?.find(name).map(|tool| &tool.spec.effects[..]))
    }

    /// Why a command cannot be confined here, if it cannot.
    pub fn no_sandbox(&self) -> Option<&str> {
        self.no_sandbox.get_or_init(|| confine::check(&self.settings).err()).as_deref()
    }
}
