//! One attempt at a request: its parameters, its reservation, the exchange, and its `access` event.

use std::{
    collections::HashMap,
    num::NonZeroU64,
    time::{Duration, Instant},
};

use serde_json::json;
use tc_config::{
    Secrets, Settings,
    models::{self, Target, Think},
    settings::models::{Api, Model, ThinkingStyle},
};
use tc_events::{Access, Class, Empty, Event, Output, Result};
use tc_http::Client;

use crate::{
    chain::Route,
    compact::Job,
    conversation::Conversation,
    cost::{LEAST_TOKENS, Tab},
    fault::Fault,
    reply::{Reply, Sort},
    request::{Body, Params, Shape},
    schema, think,
    transport::{self, Exchange},
    verify,
    zone::Zone,
};

/// The cap on output where one must be given and the model's own is not known.
const USUAL_MAX_TOKENS: u64 = 8192;

/// The settings may give a model a smaller window than it has, but hardly any has one beyond this.
const USUAL_LARGEST_WINDOW: u64 = 1 << 20;

/// The longest message that is passed on from a provider.
const MAX_MESSAGE_CHARS: usize = 400;

/// What outlives an attempt.
#[derive(Default)]
pub struct Asker {
    pub settings: Settings,
    pub gives_deltas: bool,
    zone: Option<Zone>,
    /// With the timeouts that it was made for.
    client: Option<([NonZeroU64; 2], Client)>,
    /// Models as their failures have shown them to be.
    learnt: HashMap<String, Model>,
    /// The last request's cap on output.
    last_cap: Option<u64>,
}

impl Asker {
    pub fn use_settings(&mut self, settings: Settings) {
        if settings.merged != self.settings.merged {
            (self.zone, self.learnt) = Default::default();
        }
        // Another turn may ask for a level that the model does take.
        self.learnt.retain(|_, model| model.thinking.style != ThinkingStyle::None);
        self.settings = settings;
    }

    /// The model that the turn names.
    pub fn target(&self, conversation: &Conversation) -> Result<Target> {
        let wanted = Some(conversation.turn.model.as_str()).filter(|name| !name.is_empty());
        Ok(models::resolve(&self.settings, wanted)?.or_general_key())
    }

    /// What is known of a model by now.
    pub fn model(&mut self, target: &Target) -> &mut Model {
        self.learnt.entry(target.name.clone()).or_insert_with(|| target.model.clone())
    }

    /// Whether a failure shows something of the model that the next request can avoid.
    pub fn learn(&mut self, fault: &Fault, target: &Target, conversation: &Conversation) -> bool {
        if let Some(excess) = fault.excess {
            // The cap on output counts against a minute's allowance. Half of what would just fit
            // leaves room for the conversation to grow.
            let lower = self.last_cap.map(|cap| cap.saturating_sub(excess) / 2);
            let Some(lower) = lower.filter(|cap| *cap >= LEAST_TOKENS) else { return false };
            self.model(target).max_tokens = NonZeroU64::new(lower);
            return true;
        }
        if fault.class() != Class::Format {
            return false;
        }
        let was_structured = self.is_structured(target, conversation);
        let Model { quirks, thinking, .. } = self.model(target);
        let before = (*quirks, thinking.style);
        quirks.max_completion_tokens |= fault.mentions(&["max_completion_tokens"]);
        quirks.no_stream_options |= fault.mentions(&["stream_options"]);
        quirks.no_structured_output |=
            was_structured && fault.mentions(&["schema", "format", "grammar"]);
        if conversation.turn.think.is_some() && fault.mentions(&["thinking", "reasoning", "effort"])
        {
            thinking.style = ThinkingStyle::None;
        }
        (*quirks, thinking.style) != before
    }

    pub fn shape(&mut self, target: &Target) -> Result<Shape> {
        let (zone, quirks) = (self.zone()?, self.model(target).quirks);
        Ok(Shape { api: target.provider.api, model: target.name.clone(), zone, quirks })
    }

    /// Some servers refuse a request whose prompt and cap together are more than the window.
    pub fn output_cap(
        &mut self,
        target: &Target,
        conversation: &Conversation,
        prompt: u64,
    ) -> Option<u64> {
        let (model, api) = (self.model(target), target.provider.api);
        let needed = (api == Api::AnthropicMessages).then_some(USUAL_MAX_TOKENS);
        let caps = conversation.turn.max_tokens.into_iter().chain(model.max_tokens.map(u64::from));
        let room = model.context_window.map_or(u64::MAX, |window| {
            window.get().saturating_sub(prompt + prompt / 8).max(window.get() / 16)
        });
        let least = if api == Api::OpenaiResponses { 16 } else { 1 };
        Some(caps.min().or(needed)?.min(room).max(least))
    }

    pub fn params(
        &mut self,
        target: &Target,
        conversation: &Conversation,
        max_tokens: Option<u64>,
    ) -> Result<Params> {
        let wanted = conversation.turn.think.as_deref().map(str::parse::<Think>).transpose()?;
        let (shape, structured) = (self.shape(target)?, self.is_structured(target, conversation));
        let model = self.model(target);
        let think = wanted.and_then(|it| think::fit(it, &model.thinking, shape.api, max_tokens));
        Ok(Params { shape, id: model.id.clone(), max_tokens, think, structured, summary: None })
    }

    /// Asks once. A reply that is given has its `usage`, with the cost.
    pub fn attempt(
        &mut self,
        route: &Route,
        conversation: &mut Conversation,
        body: &mut Body,
        summary: Option<Job>,
        out: &mut Output,
    ) -> Result<Reply, Fault> {
        let target = &*route.target;
        body.update(conversation, &self.shape(target)?);
        let size = body.size();
        let wanted_cap = self.output_cap(target, conversation, size.likely);
        let mut tab = Tab::new(conversation, target, self.zone()?);
        // A prompt that is larger than the window is refused, and costs nothing.
        let window = target.model.context_window.map_or(u64::MAX, u64::from);
        let most = size.most.min(window.max(USUAL_LARGEST_WINDOW));
        let cap = tab.reserve(&self.settings.budget, most, wanted_cap, out)?;
        self.last_cap = cap;
        let params = Params { summary, ..self.params(target, conversation, cap)? };
        let shown: &[Sort] = match (&params.summary, conversation.schema()) {
            _ if !self.gives_deltas => &[],
            (Some(_), _) => &[],
            (None, Some(_)) => &[Sort::Thinking],
            (None, None) => &[Sort::Thinking, Sort::Text],
        };

        let (started, prefix) = (Instant::now(), body.prefix());
        let (bytes, hash) = body.seal(conversation, &params);
        let mut exchange = Exchange::new(route, shown);
        let sent = match &target.url {
            Some(url) => exchange.post(self.client(), url, bytes, out),
            None => exchange.run(&self.settings, bytes, out),
        };
        out.emit(&Event::Access(Box::new(Access {
            url: transport::place(target),
            status: exchange.status,
            ms: started.elapsed().as_millis() as u64,
            hash,
            model: target.name.clone(),
            prefix,
            key: if target.keys.secrets.len() > 1 {
                route.fingerprint.clone()
            } else {
                String::new()
            },
            params: json!(params),
        })));

        let Exchange { mut reply, status, may_be_billed, .. } = exchange;
        match sent {
            Ok(()) => verify::count(&mut reply, target, size, cap),
            Err(_) => reply.usage = None,
        }
        reply.is_rationed = cap != wanted_cap;
        if let Err(failure) = tab.settle(reply.usage.as_ref(), may_be_billed) {
            out.warn(format!("this request is missing from the ledger: {failure}"));
        }
        if let Err(fault) =
            sent.and_then(|()| verify::check_window(&reply, self.model(target), body))
        {
            if reply.was_shown {
                out.emit(&Event::StreamReset(Empty {}));
            }
            return Err(explain(Fault { status, ..fault }, route));
        }
        Ok(reply)
    }

    fn is_structured(&mut self, target: &Target, conversation: &Conversation) -> bool {
        let is_always_strict = target.provider.api == Api::AnthropicMessages;
        let fits =
            conversation.schema().is_some_and(|it| schema::can_be_sent(it, is_always_strict));
        // Other servers hold the whole response to the schema, which leaves no way to call a tool.
        let leaves_calls =
            conversation.tools.is_empty() || target.provider.api != Api::OpenaiCompletions;
        fits && leaves_calls
            && !conversation.turn.quiet_ok
            && !self.model(target).quirks.no_structured_output
    }

    fn zone(&mut self) -> Result<Zone> {
        let zone = self.zone.take().map_or_else(|| Zone::of(&self.settings), Ok)?;
        Ok(self.zone.insert(zone).clone())
    }

    fn client(&mut self) -> &Client {
        let limits =
            [self.settings.models.connect_timeout_sec, self.settings.models.silence_timeout_sec];
        self.client.take_if(|(made_for, _)| *made_for != limits);
        let [connect, silence] = limits.map(|seconds| Duration::from_secs(seconds.get()));
        &self.client.get_or_insert_with(|| (limits, Client::new(connect, silence))).1
    }
}

/// Names the model, hides the key, which providers like to quote, and adds the remedy.
fn explain(mut fault: Fault, route: &Route) -> Fault {
    let Target { name, keys, provider, .. } = &*route.target;
    let mut secrets = Secrets::default();
    secrets.add(&route.key);
    let remedy = match (fault.class(), fault.wait) {
        (Class::Auth, _) if route.key.is_empty() => {
            let variable = provider.key_variables.first().map_or(models::KEY_VAR, String::as_str);
            format!("; no key was sent: set {variable}")
        }
        (Class::Auth, _) => format!("; check the key in {}", keys.source),
        (Class::Unknown, _) if fault.status == Some(404) => {
            format!("; check the model's name, and the URL {}", transport::place(&route.target))
        }
        (Class::Timeout, _) if provider.local && fault.status.is_none() => {
            "; is its server running?".into()
        }
        (_, Some(wait)) => format!("; it asks for a pause of {:.1} s", wait.as_secs_f32()),
        _ => String::new(),
    };
    // Cut only now, or half a key could be left.
    let message = secrets.redact(&fault.failure.message);
    fault.failure.message = format!("{name}: {message:.MAX_MESSAGE_CHARS$}{remedy}");
    fault
}
