//! Calls to a platform's HTTP API.

use std::time::Duration;

use serde_json::Value;
use tc_events::{Class, OrFail, Result};
use ureq::http::{self, HeaderMap};
use url::Url;

use super::{Fault, Outcome};

pub const CONNECT: Duration = Duration::from_secs(10);
/// A connection that is silent for this long is dead. A long poll must ask for less.
pub const SILENCE: Duration = Duration::from_secs(35);
/// As much as a turn takes in one attachment.
pub const MAX_FILE_BYTES: u64 = 32 << 20;

pub struct Api {
    base: Url,
    client: tc_http::Client,
}

#[derive(Clone, Copy)]
pub enum Body<'a> {
    None,
    Json(&'a Value),
    /// A multipart form: text fields, then a file's field, name and bytes.
    Form(&'a [(&'a str, String)], (&'a str, &'a str, &'a [u8])),
}

/// A response of any status.
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub bytes: Vec<u8>,
}

impl Api {
    pub fn new(base_url: &str, channel: &str) -> Result<Self> {
        let base = tc_http::parse_url(base_url, format_args!("channels.{channel}.baseUrl"))?;
        Ok(Self { base, client: tc_http::Client::new(CONNECT, SILENCE) })
    }

    /// The address of `path`, which starts with a slash.
    pub fn url(&self, path: &str) -> Outcome<Url> {
        let base = self.base.as_str().trim_end_matches('/');
        Ok(Url::parse(&format!("{base}{path}")).or_fail(Class::Input, "an API's address")?)
    }

    /// The address of these segments, each of which stays one whatever it holds.
    pub fn at(&self, segments: &[&str]) -> Url {
        let mut url = self.base.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        url
    }

    /// Makes one request. No redirect is followed, and a failure names no more than the host.
    pub fn call(
        &self,
        method: &str,
        url: &Url,
        headers: &[(&str, &str)],
        body: Body<'_>,
    ) -> Outcome<Answer> {
        let mut request = http::Request::builder().method(method).uri(url.as_str());
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let agent = self.client.agent(url)?;
        let send = || match body.encode() {
            Some((kind, bytes)) => agent.run(request.header("content-type", kind).body(bytes)?),
            None => agent.run(request.body(())?),
        };
        let failed = |error| tc_http::failure(url, error);
        let (head, mut body) = send().map_err(failed)?.into_parts();
        let bytes = match body.with_config().limit(MAX_FILE_BYTES).read_to_vec() {
            Err(ureq::Error::BodyExceedsLimit(_)) => {
                return Err(Fault::new(
                    Class::Input,
                    format!("it is over {} MiB", MAX_FILE_BYTES >> 20),
                ));
            }
            read => read.map_err(failed)?,
        };
        Ok(Answer { status: head.status.as_u16(), headers: head.headers, bytes })
    }

    pub fn download(&self, url: &Url, headers: &[(&str, &str)]) -> Outcome<Vec<u8>> {
        let answer = self.call("GET", url, headers, Body::None)?;
        if answer.status == 200 { Ok(answer.bytes) } else { Err(answer.fault("no file")) }
    }
}

impl Answer {
    /// Null if the body is not JSON, as from a proxy in trouble.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.bytes).unwrap_or_default()
    }

    /// The fault that its status and its `Retry-After` mean.
    pub fn fault(&self, cause: &str) -> Fault {
        let class = match self.status {
            401 => Class::Auth,
            408 => Class::Timeout,
            429 => Class::RateLimit,
            500.. => Class::Overload,
            _ => Class::Format,
        };
        let wait = tc_http::retry::asked_for(&self.headers);
        Fault { wait, ..Fault::new(class, format!("{cause} (HTTP {})", self.status)) }
    }
}

impl Body<'_> {
    /// Its media type and its bytes.
    fn encode(&self) -> Option<(String, Vec<u8>)> {
        let (fields, (field, name, bytes)) = match self {
            Self::None => return None,
            Self::Json(value) => {
                return Some(("application/json; charset=utf-8".into(), value.to_string().into()));
            }
            Self::Form(fields, file) => (fields, file),
        };
        let boundary = format!("{:032x}", fastrand::u128(..));
        let part =
            |field| format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{field}\"");
        let text = |(field, value): &(&str, String)| {
            format!("{}\r\n\r\n{value}\r\n", part(field.to_string()))
        };
        let name = name.replace(|c: char| c.is_control() || "\"\\".contains(c), "_");
        let head = format!(
            "{}{}; filename=\"{name}\"\r\nContent-Type: {}\r\n\r\n",
            fields.iter().map(text).collect::<String>(),
            part(field.to_string()),
            media_type(&name, bytes),
        );
        let body = [head.as_bytes(), bytes, format!("\r\n--{boundary}--\r\n").as_bytes()].concat();
        Some((format!("multipart/form-data; boundary={boundary}"), body))
    }
}

/// A file's media type, by its first bytes. Office files are all ZIP files, and go by their names.
pub fn media_type(name: &str, bytes: &[u8]) -> &'static str {
    let is = |ending| bytes.starts_with(b"PK") && name.to_lowercase().ends_with(ending);
    tc_events::Attachment::media_type_of(bytes).unwrap_or(match bytes {
        [b'O', b'g', b'g', b'S', ..] => "audio/ogg",
        [b'I', b'D', b'3', ..] | [0xff, 0xf2 | 0xf3 | 0xfa | 0xfb, ..] => "audio/mpeg",
        _ if is(".docx") => {
            "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
        }
        _ if is(".xlsx") => "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        _ if is(".pptx") => {
            "application/vnd.openxmlformats-officedocument.presentationml.presentation"
        }
        _ if str::from_utf8(bytes).is_ok() => "text/plain",
        _ => "application/octet-stream",
    })
}

/// The address of a file, as a platform gave it.
pub fn file_url(text: &str) -> Outcome<Url> {
    Ok(Url::parse(text).or_fail(Class::Input, "the file's address")?)
}

/// The items of an array. Anything else has none.
pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// A string that is not blank.
pub fn words(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.trim().is_empty()).map(Into::into)
}

/// A string, or a number written as one.
pub fn string(value: &Value) -> Option<String> {
    value.as_str().map(Into::into).or_else(|| value.as_number().map(ToString::to_string))
}
