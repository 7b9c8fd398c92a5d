//! One attempt at a request: its parameters, its reservation, the exchange, and its `access` event.

use std::{
    collections::HashMap,
    num::NonZeroU64,
    time::{Duration, Instant},
};

use jiff::tz::TimeZone;
use serde_json::json;
use tc_config::{
    Settings,
    models::{Target, Think},
    settings::models::{Api, Model},
};
use tc_events::{Access, Class, Empty, Event, Output, Result, Usage};
use tc_http::Client;

use crate::{
    chain::Route,
    conversation::{Conversation, Size},
    fault::Fault,
    reply::{Reply, Sort},
    request::{Body, Params, Shape},
    summary, think,
    transport::Exchange,
};

/// The cap on output where one must be given and the model's own is not known.
const USUAL_MAX_TOKENS: u64 = 8192;

/// What outlives an attempt.
#[derive(Default)]
pub struct Asker {
    pub settings: Settings,
    /// With the timeouts that it was made for.
    client: Option<([NonZeroU64; 2], Client)>,
    /// Models as this turn's failures have shown them to be.
    learnt: HashMap<String, Model>,
}

impl Asker {
    pub fn begin_turn(&mut self, settings: Settings) {
        self.settings = settings;
        self.learnt.clear();
    }

    /// What is known of a model by now.
    pub fn model(&mut self, target: &Target) -> &mut Model {
        self.learnt.entry(target.name.clone()).or_insert_with(|| target.model.clone())
    }

    pub fn shape(&mut self, target: &Target) -> Shape {
        let zone = self.settings.agent.timezone.clone();
        let zone = zone.unwrap_or_else(|| TimeZone::system().iana_name().unwrap_or("UTC").into());
        Shape {
            api: target.provider.api,
            model: target.name.clone(),
            zone,
            quirks: self.model(target).quirks,
        }
    }

    /// Asks once. A reply that is given has its `usage`, with the cost.
    pub fn attempt(
        &mut self,
        route: &Route,
        conversation: &mut Conversation,
        body: &mut Body,
        summary: Option<summary::Job>,
        out: &mut Output,
    ) -> Result<Reply, Fault> {
        let target = &*route.target;
        let shape = self.shape(target);
        body.update(conversation, &shape)?;
        let (size, model) = (body.size(), self.model(target).clone());
        let max_tokens = output_cap(conversation.turn.max_tokens, &model, shape.api, size);
        let wanted = conversation.turn.think.as_deref().map(str::parse::<Think>).transpose()?;
        let params = Params {
            id: model.id.clone(),
            max_tokens,
            think: wanted.and_then(|it| think::fit(it, &model.thinking, shape.api, max_tokens)),
            structured: conversation.schema().is_some() && !model.quirks.no_structured_output,
            summary,
            shape,
        };
        let shown: &[Sort] = match (&params.summary, conversation.schema()) {
            (Some(_), _) => &[],
            (None, Some(_)) => &[Sort::Thinking],
            (None, None) => &[Sort::Thinking, Sort::Text],
        };
        let (started, prefix) = (Instant::now(), body.prefix());
        let (bytes, hash) = body.seal(conversation, &params);
        let mut exchange = Exchange {
            target,
            key: &route.key,
            shown,
            reply: Reply::default(),
            status: None,
            may_be_billed: false,
        };
        let sent = match &target.url {
            Some(url) => exchange.post(self.client(), url, bytes, out),
            None => exchange.run(&self.settings, bytes, out),
        };
        out.emit(&Event::Access(Box::new(Access {
            url: target
                .url
                .as_ref()
                .map_or_else(|| target.provider.command[0].clone(), tc_http::public),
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
        let mut reply = exchange.reply;
        if let Err(fault) = sent {
            if reply.was_shown {
                out.emit(&Event::StreamReset(Empty {}));
            }
            return Err(explain(fault, route, exchange.status));
        }
        let estimate = || {
            let output = reply.blocks.iter().map(|block| Size::of(&block.text).likely).sum();
            Usage { input: size.likely, output, estimated: true, ..Usage::default() }
        };
        let mut usage = reply.usage.clone().filter(|it| it.prompt() > 0).unwrap_or_else(estimate);
        usage.model.clone_from(&target.name);
        usage.cost = usage.cost.or(model.price.map(|price| price.cost(&usage)));
        reply.usage = Some(usage);
        Ok(reply)
    }

    fn client(&mut self) -> &Client {
        let limits =
            [self.settings.models.connect_timeout_sec, self.settings.models.silence_timeout_sec];
        self.client.take_if(|(made_for, _)| *made_for != limits);
        let [connect, silence] = limits.map(|seconds| Duration::from_secs(seconds.get()));
        &self.client.get_or_insert_with(|| (limits, Client::new(connect, silence))).1
    }
}

/// Some servers refuse a request whose prompt and cap together are more than the window.
fn output_cap(wanted: Option<u64>, model: &Model, api: Api, prompt: Size) -> Option<u64> {
    let needed = (api == Api::AnthropicMessages).then_some(USUAL_MAX_TOKENS);
    let cap = wanted.into_iter().chain(model.max_tokens.map(u64::from)).min().or(needed)?;
    let room = model.context_window.map_or(u64::MAX, |window| {
        window.get().saturating_sub(prompt.likely + prompt.likely / 8).max(window.get() / 16)
    });
    Some(cap.min(room).max(if api == Api::OpenaiResponses { 16 } else { 1 }))
}

/// Names the model, hides the key, which providers like to quote, and says where a bad key came from.
fn explain(mut fault: Fault, route: &Route, status: Option<u16>) -> Fault {
    let Target { name, keys, .. } = &*route.target;
    let mut secrets = tc_config::Secrets::default();
    secrets.add(&route.key);
    let remedy = match fault.class() {
        Class::Auth if route.key.is_empty() => {
            format!("; no key was sent: set {}", tc_config::models::KEY_VAR)
        }
        Class::Auth => format!("; check the key in {}", keys.source),
        _ => String::new(),
    };
    fault.failure.message = format!("{name}: {}{remedy}", secrets.redact(&fault.failure.message));
    Fault { status, ..fault }
}
