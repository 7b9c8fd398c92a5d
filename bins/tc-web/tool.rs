//! `tc-web tool`: the stage that runs `web_fetch`, `web_search` and `browser` calls.
//!
//! A result never repeats an argument: policy would take a URL in it for one that the web gave.

use tc_config::{Settings, rule::Rule};
use tc_events::{
    Attachment, Class, Event, Failure, Line, Output, Result, Stage, ToolCall, ToolResult, Turn,
};
use tc_extend::{args::Args, untrusted};

use crate::{browser::Browser, fetch, guard, search};

const NAMES: [&str; 3] = ["web_fetch", "web_search", "browser"];

/// The most of a page in one result.
const PAGE_BYTES: usize = 24_000;

#[derive(Default)]
pub struct Tools {
    session: String,
    turn: Turn,
    /// Started by the turn's first `open`.
    browser: Option<Browser>,
}

impl Stage for Tools {
    fn line(&mut self, line: Line<'_>, out: &mut Output) -> Result<()> {
        match line.event {
            Event::ToolCall(ref call)
                if NAMES.contains(&&*call.name)
                    && let Some(args) = Args::allowed(call) =>
            {
                out.emit(&Event::ToolResult(self.answer(call, args)));
                return Ok(());
            }
            Event::Session(session) if session.id != self.session => {
                *self = Self { session: session.id, ..Self::default() };
            }
            Event::Turn(turn) => {
                // A turn that waited for a person finds its page as it was.
                self.browser.take_if(|_| !turn.resumed);
                self.turn = *turn;
            }
            _ => {}
        }
        out.copy(line.raw);
        Ok(())
    }
}

impl Tools {
    fn answer(&mut self, call: &ToolCall, args: Args) -> ToolResult {
        let (id, name) = (call.id.clone(), call.name.clone());
        let mut attachments = Vec::new();
        let ran = self.settings().and_then(|settings| match name.as_str() {
            "web_search" => search(args, &settings),
            "web_fetch" => fetch(args, &settings, self.deny(&settings)?),
            _ => self.browse(args, &settings, &mut attachments),
        });
        // A failure's words are our own, and need no mark.
        let (ok, output) = match ran {
            Ok(text) => (true, untrusted::wrap(&text)),
            Err(failure) => (false, failure.message),
        };
        ToolResult { id, name, ok, output, untrusted: ok, attachments, ..ToolResult::default() }
    }

    fn settings(&self) -> Result<Settings> {
        let mut settings = Settings::load(&self.turn.workspace)?;
        // The owner's network is not a guest's to read.
        if self.turn.origin.guest {
            settings.web.private_hosts.clear();
        }
        Ok(settings)
    }

    fn deny(&self, settings: &Settings) -> Result<Vec<Rule>> {
        Ok([Rule::parse_all(&self.turn.deny)?, settings.security.deny.clone()].concat())
    }

    fn browse(
        &mut self,
        args: Args,
        settings: &Settings,
        images: &mut Vec<Attachment>,
    ) -> Result<String> {
        let action = args.string("action")?;
        if action == "open" && self.browser.is_none() {
            guard::check_scheme(&fetch::parse_url(args.string("url")?)?)?;
            self.browser = Some(Browser::start(settings, self.deny(settings)?)?);
        }
        let no_page = || Failure::new(Class::Usage, "no page is open; start with the action open");
        let browser = self.browser.as_mut().ok_or_else(no_page)?;
        browser.begin(settings);
        act(browser, action, args, images).map_err(|failure| match failure.class {
            Class::Input | Class::Usage => failure,
            // It hangs or has died, and the next `open` starts another.
            _ => {
                self.browser = None;
                Failure { message: format!("{failure}; no page is open now"), ..failure }
            }
        })
    }
}

fn search(args: Args, settings: &Settings) -> Result<String> {
    let hits = search::search(args.string("query")?, search::DEFAULT_COUNT, settings)?;
    let hits: Vec<String> =
        hits.iter().map(|it| format!("{}\n{}\n{}", it.title, it.url, it.snippet)).collect();
    Ok(if hits.is_empty() { "No results.".into() } else { hits.join("\n\n") })
}

fn fetch(args: Args, settings: &Settings, deny: Vec<Rule>) -> Result<String> {
    let offset = args.count("offset")?.unwrap_or(0);
    let page = fetch::fetch(fetch::parse_url(args.string("url")?)?, &settings.web, deny)?;
    let moved = page.moved_to.map(|url| format!("[Redirected to {url} ]\n"));
    Ok(moved.unwrap_or_default() + &part(&page.text, offset))
}

fn act(
    browser: &mut Browser,
    action: &str,
    args: Args,
    images: &mut Vec<Attachment>,
) -> Result<String> {
    let offset = args.count("offset")?.unwrap_or(0);
    match action {
        "open" => browser.open(&fetch::parse_url(args.string("url")?)?)?,
        "read" => {}
        "click" => browser.click(element(args)?)?,
        "type" => {
            // An option of a list may well be named `true`.
            let word = args.0["text"].as_bool().map(|word| Ok(word.to_string().into()));
            browser.fill(element(args)?, &word.unwrap_or_else(|| args.text("text"))?)?;
            if args.flag("submit").unwrap_or(false) {
                browser.press_enter()?;
            }
        }
        "screenshot" => {
            images.push(browser.screenshot()?);
            return Ok("The screenshot is attached.".into());
        }
        _ => {
            let message = "action must be open, read, click, type or screenshot";
            return Err(Failure::new(Class::Usage, message));
        }
    }
    let (text, notes) = browser.read()?;
    Ok(notes.iter().map(|note| format!("[{note}]\n")).collect::<String>() + &part(&text, offset))
}

fn element(args: Args) -> Result<u64> {
    Ok(args.count("ref")?.ok_or_else(|| Failure::usage("`ref` is missing"))? as u64)
}

/// One result's worth of `text`, cut at a line's end if one is near.
fn part(text: &str, offset: usize) -> String {
    let start = text.floor_char_boundary(offset);
    let rest = &text[start..];
    if rest.trim().is_empty() {
        return format!("[Nothing to read: the page's text has {} bytes.]", text.trim().len());
    }
    if rest.len() <= PAGE_BYTES {
        return rest.into();
    }
    let most = rest.floor_char_boundary(PAGE_BYTES);
    let end = rest[..most].rfind('\n').filter(|at| *at > most / 2).map_or(most, |at| at + 1);
    let (next, all) = (start + end, text.len());
    format!("{}\n[The page has {all} bytes. For more, pass offset {next}.]", &rest[..end])
}
