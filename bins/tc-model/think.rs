//! From `--think` to the setting that a model has.

use serde::{Deserialize, Serialize};
use tc_config::{
    models::Think,
    settings::models::{Api, Effort, Thinking, ThinkingOff, ThinkingStyle},
};

/// The least budget that Anthropic takes, and the least that is left for the answer.
const LEAST_BUDGET: u64 = 1024;

const BUDGETS: [(Effort, u64); 5] = [
    (Effort::Low, 2048),
    (Effort::Medium, 8192),
    (Effort::High, 16_384),
    (Effort::Xhigh, 32_000),
    (Effort::Max, 60_000),
];

/// What a request says of thinking.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Thought {
    pub style: ThinkingStyle,
    /// `None` turns a switch on without a level.
    pub amount: Option<Think>,
}

/// The nearest to `wanted` that the model takes; `None` if nothing is to be said.
pub fn fit(wanted: Think, model: &Thinking, api: Api, cap: Option<u64>) -> Option<Thought> {
    let style = model.style;
    let has_budgets = match style {
        ThinkingStyle::None => return None,
        ThinkingStyle::Any | ThinkingStyle::Budget => api == Api::AnthropicMessages,
        ThinkingStyle::Object => true,
        ThinkingStyle::Level | ThinkingStyle::Switch => false,
    };
    let amount = match (wanted, model.off) {
        (Think::Off, ThinkingOff::Omit) => return None,
        (Think::Off, ThinkingOff::Disabled) => Some(Think::Off),
        (Think::Off, ThinkingOff::Lowest) => level(Effort::Low, model),
        (Think::Budget(tokens), _) if has_budgets => Some(budget(tokens, cap)?),
        (Think::Budget(tokens), _) => {
            let enough = BUDGETS.into_iter().find(|(_, budget)| *budget >= tokens);
            level(enough.map_or(Effort::Max, |(effort, _)| effort), model)
        }
        (Think::Level(effort), _) if has_budgets && style == ThinkingStyle::Budget => {
            Some(budget(BUDGETS[effort as usize].1, cap)?)
        }
        (Think::Level(effort), _) => level(effort, model),
    };
    Some(Thought { style, amount })
}

/// The highest level that is not above `wanted`, or else the lowest.
fn level(wanted: Effort, model: &Thinking) -> Option<Think> {
    let levels = model.levels.iter().copied();
    let nearest = levels.clone().filter(|level| *level <= wanted).max().or(levels.min());
    nearest.or((model.style != ThinkingStyle::Switch).then_some(wanted)).map(Think::Level)
}

/// Thinking counts against the cap on output.
fn budget(tokens: u64, cap: Option<u64>) -> Option<Think> {
    let room = cap.unwrap_or(u64::MAX).saturating_sub(LEAST_BUDGET);
    (room >= LEAST_BUDGET).then(|| Think::Budget(tokens.clamp(LEAST_BUDGET, room)))
}
