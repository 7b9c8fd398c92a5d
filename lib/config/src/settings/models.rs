//! Settings of models and their cost. The built-in catalog has the same shape as `providers`.

use std::{collections::BTreeMap, num::NonZeroU64};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tc_events::is_default;

use crate::Secret;

/// Providers, and how their failures are met.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Models {
    /// Providers by name. One that the catalog has too is laid over the catalog's.
    pub providers: BTreeMap<String, Provider>,
    /// Short names, each for a `provider/model`.
    pub aliases: BTreeMap<String, String>,
    /// How long to wait for a connection.
    pub connect_timeout_sec: NonZeroU64,
    /// How long a provider may be silent. A response that keeps coming has no limit.
    pub silence_timeout_sec: NonZeroU64,
    /// How often a request is sent again after a passing failure.
    pub retries: u32,
    /// The pause before the first retry. It doubles with each.
    pub retry_delay_ms: u64,
    /// The longest pause. A provider that asks for a longer one is given up, with exit 75.
    pub max_wait_sec: u64,
    /// This many identical calls in a row get a correction, and one more ends the run. 0 is no limit.
    pub loop_limit: usize,
}

impl Default for Models {
    fn default() -> Self {
        Self {
            providers: BTreeMap::new(),
            aliases: BTreeMap::new(),
            connect_timeout_sec: const { NonZeroU64::new(10).unwrap() },
            silence_timeout_sec: const { NonZeroU64::new(300).unwrap() },
            retries: 3,
            retry_delay_ms: 500,
            max_wait_sec: 60,
            loop_limit: 3,
        }
    }
}

/// Somewhere that serves models.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Provider {
    /// Its wire format.
    pub api: Api,
    /// Its URL, to which the wire format's last part is appended.
    pub base_url: Option<String>,
    /// A URL with a `${VARIABLE}` in it, which replaces `baseUrl` when that variable is set.
    pub base_url_from_env: Option<String>,
    /// A program and its arguments to ask in place of a URL. It reads and prints `tc-model`'s events.
    pub command: Vec<String>,
    /// Its keys, which sessions take in turn.
    pub api_keys: Vec<Secret>,
    /// Variables that may hold its key. With an `S` added to the name, one holds several, with commas between.
    pub key_variables: Vec<String>,
    /// The one header that carries the key, if not those that are usual for the wire format.
    pub key_header: Option<String>,
    /// More headers to send, in which `${NAME}` is a variable.
    pub headers: BTreeMap<String, String>,
    /// It runs on the user's own machine, and works without a key.
    pub local: bool,
    /// The model to use when none is named. The default is the first that is listed.
    pub default_model: Option<String>,
    /// What holds for each of its models, listed or not, unless the model says otherwise.
    pub defaults: Model,
    /// Its models. One that is not listed works too.
    pub models: Vec<Model>,
}

/// A wire format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Api {
    /// Anthropic Messages.
    AnthropicMessages,
    /// OpenAI Chat Completions, which most other servers speak.
    #[default]
    OpenaiCompletions,
    /// OpenAI Responses.
    OpenaiResponses,
    /// TinyClaw's own events: what a provider with a `command` speaks.
    Events,
}

/// A model.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Model {
    /// The provider's name for it.
    pub id: String,
    /// The most tokens in a request and its response. If unset, it is learnt from the provider's refusal.
    pub context_window: Option<NonZeroU64>,
    /// The most tokens in a response.
    pub max_tokens: Option<NonZeroU64>,
    /// Its price. If unset, its cost is null and it cannot run under a cap.
    pub price: Option<Price>,
    /// How it is told how much to think.
    pub thinking: Thinking,
    /// Where it departs from its wire format.
    pub quirks: Quirks,
}

/// USD per million tokens.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Price {
    /// For the prompt.
    pub input: f64,
    /// For the response, thinking included.
    pub output: f64,
    /// For prompt tokens read from the cache. The default is `input`.
    pub cache_read: Option<f64>,
    /// For prompt tokens written to the cache. The default is `input`.
    pub cache_write: Option<f64>,
    /// What a long prompt adds.
    pub long_prompt: Option<LongPrompt>,
}

/// Higher prices for the whole of a request whose prompt is long.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct LongPrompt {
    /// A prompt of more tokens than this is long.
    pub above: u64,
    /// The factor on the prompt's prices.
    pub input_times: f64,
    /// The factor on the response's price.
    pub output_times: f64,
}

/// How a model is told how much to think.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Thinking {
    /// The kind of setting that it has.
    pub style: ThinkingStyle,
    /// The levels that it takes, lowest first; the nearest is sent. Empty means all.
    pub levels: Vec<Effort>,
    /// What `--think off` sends.
    pub off: ThinkingOff,
}

/// The kinds of setting for thinking.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ThinkingStyle {
    /// A level; or a budget, if one is asked for and the wire format has them.
    #[default]
    Any,
    /// Only a level.
    Level,
    /// Only a budget in tokens.
    Budget,
    /// A `thinking` switch, with a level if `levels` lists any.
    Switch,
    /// A level or a budget inside a `reasoning` object.
    Object,
    /// It has no such setting.
    None,
}

/// What turns thinking off.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ThinkingOff {
    /// Saying nothing.
    #[default]
    Omit,
    /// Saying so.
    Disabled,
    /// Nothing does, so the lowest level is sent.
    Lowest,
}

/// A level of thinking.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum Effort {
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

/// Where a model departs from its wire format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Quirks {
    /// The cap on output is named `max_completion_tokens`.
    #[serde(skip_serializing_if = "is_default")]
    pub max_completion_tokens: bool,
    /// It rejects `stream_options`.
    #[serde(skip_serializing_if = "is_default")]
    pub no_stream_options: bool,
    /// It has no structured output, so a schema is only described to it.
    #[serde(skip_serializing_if = "is_default")]
    pub no_structured_output: bool,
    /// A call's id must be nine letters or digits.
    #[serde(skip_serializing_if = "is_default")]
    pub short_ids: bool,
    /// A user's message may not come straight after a tool's result.
    #[serde(skip_serializing_if = "is_default")]
    pub answer_after_results: bool,
    /// It wants its thinking back with every response.
    #[serde(skip_serializing_if = "is_default")]
    pub replay_thinking: bool,
    /// It wants a thought signature on calls, even those that another model made.
    #[serde(skip_serializing_if = "is_default")]
    pub call_signatures: bool,
    /// It caches only when asked by `cache_control`.
    #[serde(skip_serializing_if = "is_default")]
    pub cache_control: bool,
    /// It takes a `prompt_cache_key`.
    #[serde(skip_serializing_if = "is_default")]
    pub cache_key: bool,
    /// It cuts a prompt that is too long without a word, which shows only in its count of tokens.
    #[serde(skip_serializing_if = "is_default")]
    pub cuts_silently: bool,
}

/// Caps on spending, in USD. Days and months are those of `agent.timezone`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Budget {
    /// The most in a day.
    pub daily: Option<f64>,
    /// The most in a calendar month.
    pub monthly: Option<f64>,
}

/// When and how a long conversation is shortened. Nothing leaves the transcript.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Compaction {
    /// Shorten it at this many tokens, or at 80% of the model's window if that is less.
    pub tokens: Option<NonZeroU64>,
    /// Summarise it at this many messages. A response and its calls' results count as one.
    pub messages: Option<usize>,
    /// How many recent messages a summary leaves whole, if they fit.
    pub keep: usize,
    /// The model that writes summaries. The default is the conversation's.
    pub model: Option<String>,
    /// Cut old tool results short once that saves this many tokens. Each time costs the prompt cache.
    pub prune_tokens: NonZeroU64,
}

impl Default for Compaction {
    fn default() -> Self {
        let prune_tokens = const { NonZeroU64::new(60_000).unwrap() };
        Self { tokens: None, messages: None, keep: 6, model: None, prune_tokens }
    }
}
