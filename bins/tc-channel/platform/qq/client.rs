//! Calls to QQ's API, with an access token that is renewed as needed.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use tc_config::settings::channels;
use tc_events::{Class, Result};

use crate::{
    link::Link,
    platform::{
        Fault, Outcome,
        api::{Answer, Api, Body, string, words},
        required,
    },
};

const TOKEN_EXPIRED: u64 = 11244;
const TOO_MANY_TOKENS: u64 = 100_001;
const TOO_MANY_MESSAGES: u64 = 40_034_100;
/// QQ gives the same token until its last minute.
const RENEW_EARLY: Duration = Duration::from_secs(45);

pub struct Client {
    pub app_id: String,
    link: Arc<Link>,
    pub api: Api,
    secret: String,
    /// With the time to renew it.
    token: Mutex<Option<(String, Instant)>>,
}

impl Client {
    pub fn new(link: Arc<Link>, settings: &channels::Qq) -> Result<Self> {
        Ok(Self {
            api: Api::new(&settings.base_url, &link.channel)?,
            app_id: required(&link, "appId", &settings.app_id)?,
            secret: link.reveal("appSecret", settings.app_secret.as_ref())?,
            token: Mutex::default(),
            link,
        })
    }

    /// As both a header and the Gateway take it.
    pub fn token(&self) -> Outcome<String> {
        let mut held = self.held();
        if let Some((token, _)) = held.as_ref().filter(|(_, until)| Instant::now() < *until) {
            return Ok(token.clone());
        }
        let app = json!({"appId": self.app_id, "clientSecret": self.secret});
        let url = self.api.at(&["app", "getAppAccessToken"]);
        let answer = self.api.call("POST", &url, &[], Body::Json(&app))?;
        let said = answer.json();
        let Some(token) = words(&said["access_token"]) else {
            // A wrong secret is refused with status 200.
            return Err(match code(&answer) {
                Some(TOO_MANY_TOKENS) => fault(&answer).of(Class::RateLimit),
                Some(_) if answer.status < 429 => Fault::new(
                    Class::Auth,
                    format!("{}; check channels.qq.appId and appSecret", cause(&answer)),
                ),
                _ => fault(&answer).of(Class::Overload),
            });
        };
        self.link.hide(&token);
        let seconds = string(&said["expires_in"]).and_then(|it| it.parse::<u32>().ok());
        let life = Duration::from_secs(seconds.unwrap_or(0).into()).saturating_sub(RENEW_EARLY);
        Ok(held.insert((format!("QQBot {token}"), Instant::now() + life)).0.clone())
    }

    pub fn forget_token(&self) {
        *self.held() = None;
    }

    pub fn ask(&self, method: &str, path: &[&str], body: Body<'_>) -> Outcome<Answer> {
        let url = self.api.at(path);
        let ask = || self.api.call(method, &url, &[("authorization", &self.token()?)], body);
        let answer = ask()?;
        if answer.status != 401 && code(&answer) != Some(TOKEN_EXPIRED) {
            return Ok(answer);
        }
        self.forget_token();
        ask()
    }

    fn held(&self) -> MutexGuard<'_, Option<(String, Instant)>> {
        self.token.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The code of an error, which has two names.
pub fn code(answer: &Answer) -> Option<u64> {
    let said = answer.json();
    ["code", "err_code"].iter().find_map(|name| said[name].as_u64().filter(|code| *code != 0))
}

pub fn accepted(answer: &Answer) -> Outcome<Value> {
    Err(match code(answer) {
        None if (200..300).contains(&answer.status) => return Ok(answer.json()),
        Some(TOO_MANY_MESSAGES) => fault(answer).of(Class::RateLimit),
        // These are refusals of the message, even with status 500.
        Some(304_000..305_000 | 40_000_000..50_000_000) if answer.status != 429 => {
            fault(answer).of(Class::Refusal)
        }
        _ => fault(answer),
    })
}

fn fault(answer: &Answer) -> Fault {
    answer.fault(&cause(answer))
}

fn cause(answer: &Answer) -> String {
    match (words(&answer.json()["message"]), code(answer)) {
        (Some(message), Some(code)) => format!("{message} (code {code})"),
        (message, _) => message.unwrap_or_else(|| "no answer of QQ's API".into()),
    }
}
