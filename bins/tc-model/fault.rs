//! A failed attempt, sorted by what will help: by its code first, then its text, then its status.

use std::time::Duration;

use jiff::SignedDuration;
use serde_json::Value;
use tc_events::{Class, Failure, exit};

/// The ends of codes that mean one thing. Vaguer ones come after the text.
const CODES: [(Class, &[&str]); 4] = [
    (
        Class::Billing,
        &[
            "insufficient_quota",
            "credit_balance_exhausted",
            "spend_limit_exceeded",
            "spend_limit_reached",
            "billing_not_active",
            "billing_error",
            "credits_required",
            "budget_exceeded",
        ],
    ),
    (
        Class::Overflow,
        &["context_length_exceeded", "exceed_context_size_error", "request_too_large"],
    ),
    (
        Class::Auth,
        &[
            "authentication_error",
            "permission_error",
            "invalid_api_key",
            "unauthenticated",
            "permission_denied",
        ],
    ),
    (Class::RateLimit, &["rate_limit_error", "rate_limit_exceeded", "resource_exhausted"]),
];

const TEXTS: [(Class, &[&str]); 4] = [
    (
        Class::Billing,
        &[
            "credit balance is too low",
            "reached your specified",
            "insufficient balance",
            "insufficient credits",
            "exceeded your current quota",
            "budget has been exceeded",
        ],
    ),
    (Class::RateLimit, &["rate limit", "tokens per min", "throttling"]),
    (
        Class::Overflow,
        &[
            "prompt is too long",
            "prompt too long",
            "input is too long",
            "exceed context limit",
            "exceeds the context window",
            "maximum context length",
            "exceed the configured limit",
            "maximum allowed input length",
            "contextwindowexceeded",
            "input token count",
            "reduce the length of the messages",
            "exceeds the available context size",
            "greater than the context length",
            "maximum prompt length is",
            "exceeded model token limit",
            "context window exceeds limit",
            "range of input length should be",
        ],
    ),
    (
        Class::Auth,
        &["api key not valid", "invalid api key", "incorrect api key", "api key expired"],
    ),
];

const VAGUE_CODES: [(Class, &[&str]); 2] = [
    (Class::Timeout, &["timeout_error", "deadline_exceeded"]),
    (Class::Overload, &["overloaded_error", "unavailable", "tool_use_failed"]),
];

/// What comes before the size of the window, in the messages that give it.
const WINDOW_MARKS: [&str; 9] = [
    "context length is ",
    "context length of ",
    "context size (",
    "prompt length is ",
    "input length of ",
    "configured limit of ",
    "tokens allowed (",
    "model with ",
    " > ",
];

#[derive(Clone, Debug)]
pub struct Fault {
    pub failure: Failure,
    /// The same request may succeed later.
    pub is_passing: bool,
    /// The pause that the provider asked for.
    pub wait: Option<Duration>,
    /// The model's window, if an overflow named it.
    pub window: Option<u64>,
    /// The prompt and the cap on output together, if an overflow named that.
    pub requested: Option<u64>,
    /// By how many tokens the request is larger than all that a minute allows.
    pub excess: Option<u64>,
    /// The HTTP status, if one came.
    pub status: Option<u16>,
}

impl Fault {
    pub fn passing(class: Class, message: impl Into<String>) -> Self {
        Self { is_passing: true, ..Self::lasting(class, message) }
    }

    pub fn lasting(class: Class, message: impl Into<String>) -> Self {
        Failure::new(class, message).into()
    }

    /// Passing or lasting, as its class usually is.
    pub fn of_class(class: Class, message: String) -> Self {
        let is_passing = matches!(class, Class::RateLimit | Class::Timeout | Class::Overload);
        Self { is_passing, ..Self::lasting(class, message) }
    }

    pub fn class(&self) -> Class {
        self.failure.class
    }

    /// Whether its message has any of these, which are in lower case.
    pub fn mentions(&self, words: &[&str]) -> bool {
        let message = self.failure.message.to_lowercase();
        words.iter().any(|word| message.contains(word))
    }

    /// An error that came after HTTP 200.
    pub fn in_stream(data: &str) -> Self {
        Self::from_response(200, data)
    }

    /// A web page is from a proxy or a firewall: it says nothing of the key or the request.
    pub fn from_page(status: u16, host: &str) -> Self {
        let class = match by_status(status) {
            Class::Auth | Class::Billing | Class::Format => Class::Unknown,
            _ if status < 300 => Class::Unknown,
            class => class,
        };
        Self::of_class(
            class,
            format!("HTTP {status} with a web page from {host}, not the API's answer"),
        )
    }

    pub fn from_response(status: u16, body: &str) -> Self {
        let body = body.trim().trim_start_matches("data:").trim_start();
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let outer = json.get(0).unwrap_or(&json);
        let error = outer.get("error").filter(|error| !error.is_null()).unwrap_or(outer);
        let text = describe(error).unwrap_or_else(|| body.into());
        let lower = text.to_lowercase();
        let codes =
            [&error["details"]["error_code"], &error["code"], &error["type"], &error["status"]];
        let codes: Vec<_> =
            codes.iter().filter_map(|it| Some(it.as_str()?.to_lowercase())).collect();
        let has_code = |end: &str| codes.iter().any(|code| code.ends_with(end));
        let status = if status == 200 { status_within(error, has_code) } else { status };
        let class = find(&CODES, has_code)
            .or_else(|| find(&TEXTS, |words| lower.contains(words)))
            .or_else(|| find(&VAGUE_CODES, has_code))
            .unwrap_or(by_status(status));

        let words = text.split_whitespace().flat_map(|word| " ".chars().chain(word.chars()));
        let shown: String = words.collect();
        let colon = if shown.is_empty() { "" } else { ":" };
        let mut fault = Self::of_class(class, format!("HTTP {status}{colon}{shown}"));
        if class == Class::Overflow {
            let named = WINDOW_MARKS.iter().find_map(|mark| number_after(&lower, mark));
            fault.window = error["n_ctx"].as_u64().or(named).filter(|window| *window >= 64);
            let marks = ["you requested ", "you requested about "];
            fault.requested = marks.iter().find_map(|mark| number_after(&lower, mark));
        }
        if class == Class::RateLimit {
            fault.wait = pause_in(&lower);
            let asked = number_after(&lower, "requested ").zip(number_after(&lower, "limit "));
            fault.excess =
                asked.map(|(asked, limit)| asked.saturating_sub(limit)).filter(|it| *it > 0);
        }
        if fault.excess.is_some() {
            // No wait makes room for it.
            (fault.is_passing, fault.failure.exit) = (false, Some(exit::FAILED));
        }
        fault
    }
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        Self {
            failure,
            is_passing: false,
            wait: None,
            window: None,
            requested: None,
            excess: None,
            status: None,
        }
    }
}

/// MiMo gives its reason in `param`, and OpenRouter the upstream's in `metadata.raw`.
fn describe(error: &Value) -> Option<String> {
    let message = error.as_str().or(error["message"].as_str()).or(error["detail"].as_str())?;
    let more = error["param"].as_str().or(error["metadata"]["raw"].as_str());
    Some(match more.filter(|more| !message.contains(more)) {
        Some(more) => format!("{message} ({more})"),
        None => message.into(),
    })
}

/// The status that an error inside a stream would have had.
fn status_within(error: &Value, has_code: impl Fn(&str) -> bool) -> u16 {
    let code = &error["code"];
    let given = code.as_u64().or_else(|| code.as_str()?.parse().ok());
    match given.filter(|code| (400..600).contains(code)) {
        Some(code) => code as u16,
        None if has_code("invalid_request_error") || has_code("invalid_prompt") => 400,
        None if has_code("not_found_error") || has_code("model_not_found") => 404,
        None => 500,
    }
}

fn by_status(status: u16) -> Class {
    match status {
        400 | 422 => Class::Format,
        401 | 403 => Class::Auth,
        402 => Class::Billing,
        408 | 504 | 524 => Class::Timeout,
        413 => Class::Overflow,
        429 => Class::RateLimit,
        409 | 500 | 502.. => Class::Overload,
        _ => Class::Unknown,
    }
}

fn find(table: &[(Class, &[&str])], matches: impl Fn(&str) -> bool) -> Option<Class> {
    table.iter().find(|(_, signs)| signs.iter().any(|sign| matches(sign))).map(|(class, _)| *class)
}

/// Gemini sends no `Retry-After`, and an error inside a stream cannot: they say it in words.
fn pause_in(text: &str) -> Option<Duration> {
    let (_, rest) = ["try again in ", "retry in "].iter().find_map(|mark| text.split_once(mark))?;
    let word = rest.split(' ').next()?.trim_end_matches(|c: char| !c.is_alphabetic());
    word.parse::<SignedDuration>().ok()?.try_into().ok()
}

fn number_after(text: &str, mark: &str) -> Option<u64> {
    text.split(mark).skip(1).find_map(|rest| {
        let digits = rest.chars().take_while(|c| c.is_ascii_digit() || *c == ',');
        digits.filter(char::is_ascii_digit).collect::<String>().parse().ok()
    })
}
