//! Settings of chat platforms, and of a message's way to the agent.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Secret;

/// Chat platforms. `tinyclaw serve` runs each one that is given here.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Channels {
    /// A Telegram bot.
    pub telegram: Option<Telegram>,
    /// A Discord bot.
    pub discord: Option<Discord>,
    /// A Slack app in Socket Mode.
    pub slack: Option<Slack>,
    /// A number on the WhatsApp Cloud API.
    pub whatsapp: Option<WhatsApp>,
    /// A QQ bot.
    pub qq: Option<Qq>,
    /// Channels that are executables, by name.
    pub custom: BTreeMap<String, Custom>,
}

impl Channels {
    /// The name and the rules of each channel that is given and enabled.
    pub fn enabled(&self) -> impl Iterator<Item = (&str, Rules<'_>)> {
        let built_in = [
            ("telegram", self.telegram.as_ref().map(Telegram::rules)),
            ("discord", self.discord.as_ref().map(Discord::rules)),
            ("slack", self.slack.as_ref().map(Slack::rules)),
            ("whatsapp", self.whatsapp.as_ref().map(WhatsApp::rules)),
            ("qq", self.qq.as_ref().map(Qq::rules)),
        ];
        let custom = self.custom.iter().map(|(name, it)| (name.as_str(), Some(it.rules())));
        let all = built_in.into_iter().chain(custom);
        all.filter_map(|(name, rules)| Some((name, rules.filter(|rules| rules.enabled)?)))
    }
}

/// The settings that every channel has.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Rules<'a> {
    enabled: bool,
    pub allow_from: &'a [Sender],
    pub pairing: bool,
    pub group_policy: GroupPolicy,
    pub streaming: bool,
}

impl Default for Rules<'_> {
    fn default() -> Self {
        let group_policy = GroupPolicy::MentionOnly;
        Self { enabled: true, allow_from: &[], pairing: true, group_policy, streaming: true }
    }
}

/// Declares a channel's settings: its own, then the common ones. `flatten` would do this, but
/// lets unknown keys pass.
macro_rules! channel {
    ($(#[$about:meta])* $name:ident { $($(#[$doc:meta])* $field:ident: $type:ty = $default:expr,)* }) => {
        $(#[$about])*
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields, rename_all = "camelCase")]
        pub struct $name {
            $($(#[$doc])* pub $field: $type,)*
            /// Whether it is used.
            pub enabled: bool,
            /// The owners, by the platform's id for each. A pairing message shows its reader's.
            pub allow_from: Vec<Sender>,
            /// Whether a stranger gets a pairing code. If not, strangers get no answer.
            pub pairing: bool,
            /// When it answers in a group.
            pub group_policy: GroupPolicy,
            /// Whether a slow answer is shown as it grows, where messages can be edited.
            pub streaming: bool,
        }

        impl Default for $name {
            fn default() -> Self {
                let Rules { enabled, pairing, group_policy, streaming, .. } = Rules::default();
                Self { $($field: $default,)* enabled, allow_from: Vec::new(), pairing, group_policy, streaming }
            }
        }

        impl $name {
            fn rules(&self) -> Rules<'_> {
                let Self { enabled, pairing, group_policy, streaming, .. } = *self;
                Rules { enabled, allow_from: &self.allow_from, pairing, group_policy, streaming }
            }
        }
    };
}

channel! {
    /// A Telegram bot.
    Telegram {
        /// The token from BotFather.
        token: Option<Secret> = None,
        /// The public HTTPS address of the gateway's `/webhook/telegram`. Without it, the bot polls.
        webhook_url: Option<String> = None,
        /// The address of the Bot API.
        base_url: String = "https://api.telegram.org".into(),
    }
}

channel! {
    /// A Discord bot.
    Discord {
        /// The bot's token.
        token: Option<Secret> = None,
        /// Whether to ask for the Message Content intent, without which a server's messages have
        /// text only when they mention the bot. It must be switched on in the developer portal.
        message_content: bool = false,
        /// The address of the REST API.
        base_url: String = "https://discord.com/api/v10".into(),
    }
}

channel! {
    /// A Slack app in Socket Mode.
    Slack {
        /// The bot's token, which starts with `xoxb-`.
        token: Option<Secret> = None,
        /// The app-level token, which starts with `xapp-`.
        app_token: Option<Secret> = None,
        /// The address of the Web API.
        base_url: String = "https://slack.com/api".into(),
    }
}

channel! {
    /// A number on the WhatsApp Cloud API.
    WhatsApp {
        /// The access token.
        token: Option<Secret> = None,
        /// The id of the business's phone number.
        phone_number_id: String = String::new(),
        /// The app's secret, with which webhooks are signed.
        app_secret: Option<Secret> = None,
        /// The word of your choice that Meta repeats when the webhook is set up.
        verify_token: Option<Secret> = None,
        /// The address of the Graph API, with its version.
        base_url: String = "https://graph.facebook.com/v27.0".into(),
    }
}

channel! {
    /// A QQ bot.
    Qq {
        /// The app's id.
        app_id: String = String::new(),
        /// The app's secret.
        app_secret: Option<Secret> = None,
        /// The address of the API.
        base_url: String = "https://api.bot.qq.com".into(),
    }
}

channel! {
    /// A channel that is an executable.
    Custom {
        /// The program and its first arguments. It gets one more: `listen`, `deliver` or `fetch`.
        run: Vec<String> = Vec::new(),
        /// A secret that it gets as `CHANNEL_TOKEN`.
        token: Option<Secret> = None,
        /// The most characters in a message.
        max_length: usize = 4000,
        /// Whether it takes Markdown. If not, it gets plain text.
        markdown: bool = true,
    }
}

/// A platform's id for a person.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected an id, such as \"12345\"")]
#[allow(missing_docs)]
pub enum Sender {
    Text(String),
    Number(u64),
}

impl Sender {
    /// Whether it is this id. A phone number may be written with its `+`.
    pub fn is(&self, id: &str) -> bool {
        match self {
            Self::Text(text) => {
                [Some(text.trim()), text.trim().strip_prefix('+')].contains(&Some(id))
            }
            Self::Number(number) => number.to_string() == id,
        }
    }
}

/// When a channel answers in a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum GroupPolicy {
    /// When it is mentioned or replied to.
    MentionOnly,
    /// At every message of an owner or a guest.
    ReplyAll,
    /// Never.
    Off,
}

/// The way of a chat's message to the agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Pipeline {
    /// Messages that come less than this far apart make one turn.
    pub collect_window_ms: u32,
    /// The longest that the first of them waits for more.
    pub collect_max_ms: u32,
    /// A chat's session starts afresh each day at this hour, 0 to 23, in `agent.timezone`.
    #[serde(deserialize_with = "hour")]
    pub reset_at_hour: Option<u8>,
    /// A chat's session starts afresh after this long without a message.
    pub reset_idle_minutes: Option<u32>,
}

impl Default for Pipeline {
    fn default() -> Self {
        Self {
            collect_window_ms: 3000,
            collect_max_ms: 15_000,
            reset_at_hour: None,
            reset_idle_minutes: None,
        }
    }
}

fn hour<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<u8>, D::Error> {
    match Option::deserialize(from)? {
        Some(24..) => Err(serde::de::Error::custom("expected an hour from 0 to 23")),
        hour => Ok(hour),
    }
}
