//! One exchange with a provider: over HTTP, or with a command.

use std::{
    io::{self, BufRead, BufReader, ErrorKind, Read},
    path::Path,
    time::Duration,
};

use tc_config::{Settings, models, models::Target, settings::models::Api};
use tc_events::{Class, OrFail, Output, Result};
use tc_extend::{
    child::{self, End, Job},
    executable::Launcher,
};
use tc_http::{Client, endpoint, retry, sse};
use ureq::{Body, http::Response};
use url::Url;

use crate::{
    chain::Route,
    fault::Fault,
    reply::{Reply, Sort},
    surrogates::Surrogates,
    wire::{self, Format},
};

/// Far more than any model writes at once.
const MAX_RESPONSE_BYTES: usize = 64 << 20;
const MAX_ERROR_BYTES: u64 = 64 << 10;

/// A request on its way, and what has come of it so far.
pub struct Exchange<'a> {
    target: &'a Target,
    key: &'a str,
    /// The sorts of block whose deltas are passed on.
    shown: &'a [Sort],
    surrogates: Surrogates,
    pub reply: Reply,
    pub status: Option<u16>,
    /// The provider may have done the work, and so may bill it, even if no answer came.
    pub may_be_billed: bool,
}

impl<'a> Exchange<'a> {
    pub fn new(route: &'a Route, shown: &'a [Sort]) -> Self {
        let (target, key) = (&*route.target, &*route.key);
        let (surrogates, reply) = Default::default();
        Self { target, key, shown, surrogates, reply, status: None, may_be_billed: false }
    }

    /// Sends `body`, and reads the response to its end.
    pub fn post(
        &mut self,
        client: &Client,
        url: &Url,
        body: &[u8],
        out: &mut Output,
    ) -> Result<(), Fault> {
        let mut request = client.agent(url)?.post(url.as_str());
        for (name, value) in endpoint::headers(self.target, self.key)? {
            request = request.header(name, value);
        }
        let response = request.content_type("application/json").send(body).map_err(|error| {
            self.may_be_billed = was_sent(&error);
            broken(url, error)
        })?;
        let status = response.status().as_u16();
        self.status = Some(status);
        // A gateway that gave up waiting may have left the model at work.
        self.may_be_billed = matches!(status, 200..300 | 408 | 502 | 504 | 524);
        if !response.status().is_success() || response.body().mime_type() == Some("text/html") {
            return Err(rejection(url, response));
        }
        let mut body = response.into_body().into_reader();
        let read = self.read(BufReader::with_capacity(16 << 10, &mut body), url, out);
        self.reply.show(self.shown, out);
        // What follows the reason for stopping is only the count of tokens.
        let has_stopped = self.reply.stop.is_some() && self.format_ends_loosely();
        match read {
            Ok(()) if self.reply.is_over => tc_http::finish(body),
            Ok(()) if has_stopped => {}
            Ok(()) => return Err(Fault::passing(Class::Timeout, "the response broke off")),
            Err(fault) if has_stopped && fault.class() == Class::Timeout => {}
            Err(fault) => return Err(fault),
        }
        Ok(())
    }

    /// Runs the provider's command on `body`. It gets no key but its own.
    pub fn run(&mut self, settings: &Settings, body: &[u8], out: &mut Output) -> Result<(), Fault> {
        let words = &self.target.provider.command;
        let (launcher, program) = (Launcher::apart(settings), Path::new(&words[0]));
        let mut command = launcher.command(program, &words[1..]);
        if !self.key.is_empty() {
            command.env(models::KEY_VAR, self.key);
        }
        let timeout = Some(Duration::from_secs(settings.models.silence_timeout_sec.get()));
        let job = Job { stdin: body, timeout, cap: MAX_RESPONSE_BYTES, ..Job::default() };
        let finished = child::run(command, job).map_err(|error| launcher.explain(program, &error));
        let finished = finished.or_fail(Class::Config, &words[0])?;
        self.may_be_billed = true;
        for line in finished.stdout.text().lines().map(str::trim).filter(|it| !it.is_empty()) {
            self.format().decode(line, &mut self.reply)?;
        }
        if !finished.ok() || self.reply.stop.is_none() {
            let class = if finished.end == End::TimedOut { Class::Timeout } else { Class::Stage };
            let stderr = finished.stderr.text();
            let cause = stderr.lines().last().unwrap_or("it printed no `usage` event");
            return Err(Fault::of_class(
                class,
                format!("{}: {}: {cause:.300}", words[0], finished.end),
            ));
        }
        self.reply.show(self.shown, out);
        Ok(())
    }

    fn read(
        &mut self,
        mut body: BufReader<impl Read>,
        url: &Url,
        out: &mut Output,
    ) -> Result<(), Fault> {
        // Some servers answer with one JSON value whatever was asked, under either content type.
        if matches!(first_byte(&mut body).map_err(|error| broken(url, error))?, Some(b'{' | b'[')) {
            return self.read_whole(body, url);
        }
        let mut events = sse::Events::buffered_by(body);
        loop {
            while let Some(event) = events.buffered().map_err(|error| broken(url, error))? {
                self.take(event.data.trim())?;
                if self.reply.is_over {
                    return Ok(());
                }
            }
            if self.reply.length() > MAX_RESPONSE_BYTES {
                let limit = MAX_RESPONSE_BYTES >> 20;
                return Err(Fault::lasting(
                    Class::Unknown,
                    format!("a response of over {limit} MiB"),
                ));
            }
            self.reply.show(self.shown, out);
            out.flush()?;
            if !events.fill().map_err(|error| broken(url, error))? {
                return Ok(());
            }
        }
    }

    fn read_whole(&mut self, body: impl Read, url: &Url) -> Result<(), Fault> {
        let mut bytes = Vec::new();
        let read = body.take(MAX_RESPONSE_BYTES as u64).read_to_end(&mut bytes);
        read.map_err(|error| broken(url, error))?;
        self.take(String::from_utf8_lossy(&bytes).trim())
    }

    /// Data that is not JSON is some server's keep-alive.
    fn take(&mut self, data: &str) -> Result<(), Fault> {
        match data.as_bytes().first() {
            Some(b'{') => self.format().decode(data, &mut self.reply).or_else(|fault| {
                let joined = self.surrogates.join(data).ok_or(fault)?;
                self.format().decode(&joined, &mut self.reply)
            }),
            Some(b'[') if data != "[DONE]" => Err(Fault::in_stream(data)),
            Some(b'[') if self.format_ends_loosely() => self.format().decode(data, &mut self.reply),
            _ => Ok(()),
        }
    }

    fn format(&self) -> &'static dyn Format {
        wire::format(self.target.provider.api)
    }

    /// Chat Completions ends with a reason, with `[DONE]`, or with both.
    fn format_ends_loosely(&self) -> bool {
        self.target.provider.api == Api::OpenaiCompletions
    }
}

/// Where a model is asked, without credentials.
pub fn place(target: &Target) -> String {
    target.url.as_ref().map_or_else(|| target.provider.command[0].clone(), tc_http::public)
}

/// Skips a byte order mark, and the blanks with which a proxy keeps a slow answer's connection open.
fn first_byte(body: &mut impl BufRead) -> io::Result<Option<u8>> {
    loop {
        match body.fill_buf()?.first().copied() {
            Some(byte) if "\u{feff} \r\n".as_bytes().contains(&byte) => body.consume(1),
            first => return Ok(first),
        }
    }
}

/// What an error status, or a web page, comes to.
fn rejection(url: &Url, response: Response<Body>) -> Fault {
    let (head, body) = response.into_parts();
    let mut bytes = Vec::new();
    // The status says enough without the body.
    let _ = body.into_reader().take(MAX_ERROR_BYTES).read_to_end(&mut bytes);
    let (status, text) = (head.status.as_u16(), tc_config::input::decode(bytes));
    let mut fault = match text.trim_start().starts_with('<') {
        true => Fault::from_page(status, url.host_str().unwrap_or_default()),
        false => Fault::from_response(status, &text),
    };
    if head.status.is_redirection() {
        fault.failure.message =
            format!("HTTP {status}: it redirects; set the URL that it has moved to");
    }
    fault.wait = retry::asked_for(&head.headers).or(fault.wait);
    match head.headers.get("x-should-retry").map(|value| value.as_bytes()) {
        Some(b"false") => fault.is_passing = false,
        Some(b"true") if fault.class() == Class::Unknown => fault.is_passing = true,
        _ => {}
    }
    fault
}

fn broken(url: &Url, error: impl Into<ureq::Error>) -> Fault {
    let failure = tc_http::failure(url, error);
    Fault::of_class(failure.class, failure.message)
}

/// Whether the request may have arrived before this error.
fn was_sent(error: &ureq::Error) -> bool {
    use ureq::{Error, Timeout};
    match error {
        Error::Timeout(stage) => !matches!(stage, Timeout::Connect | Timeout::Resolve),
        Error::Io(error) => matches!(
            error.kind(),
            ErrorKind::UnexpectedEof
                | ErrorKind::ConnectionReset
                | ErrorKind::ConnectionAborted
                | ErrorKind::TimedOut
        ),
        Error::Protocol(_) | Error::LargeResponseHeader(..) => true,
        _ => false,
    }
}
