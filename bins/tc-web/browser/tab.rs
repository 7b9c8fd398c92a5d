//! The one tab that is in use: commands to it, and what its events say of its state.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use tc_events::{Class, Failure, Result};

use super::{
    devtools::{Devtools, Message},
    outline::Refs,
};

/// A page has settled once it has asked for nothing for this long.
const QUIET: Duration = Duration::from_millis(200);

/// Some requests never end, so those of a loaded page are waited for only so long.
const PATIENCE: Duration = Duration::from_secs(3);

const MAX_DIALOGS: usize = 5;

/// Stands among the awaited requests for a page or a tab that a script has asked for.
const NEW_PAGE: &str = "page";

pub struct Tab {
    devtools: Devtools,
    /// When the call that is running must end.
    pub deadline: Instant,
    pub refs: Refs,
    pub page: PageState,
    /// What dialogs said. Each is accepted, since it stops the page.
    pub dialogs: Vec<String>,
    /// The tab in use is the last; when it closes, the one before it is.
    targets: Vec<String>,
    /// The target that `session` is attached to. Its main frame has the same id.
    attached: String,
    session: Option<String>,
    is_loading: bool,
    awaited: HashSet<String>,
    last_activity: Instant,
}

#[derive(Default)]
pub struct PageState {
    pub status: Option<u64>,
    /// The tab shows Chromium's own error page.
    pub is_unreachable: bool,
}

impl Tab {
    /// A tab in a context of its own, which keeps nothing on disk and knows only `proxy`.
    pub fn open(devtools: Devtools, proxy: &str, deadline: Instant) -> Result<Self> {
        let mut tab = Self {
            devtools,
            deadline,
            refs: Refs::default(),
            page: PageState::default(),
            dialogs: Vec::new(),
            targets: Vec::new(),
            attached: String::new(),
            session: None,
            is_loading: false,
            awaited: HashSet::new(),
            last_activity: Instant::now(),
        };
        // Without this bypass list, loopback and link-local addresses would skip the proxy.
        let route = json!({ "proxyServer": proxy, "proxyBypassList": "<-loopback>" });
        let context = tab.call("Target.createBrowserContext", route)?["browserContextId"].take();
        let no_downloads = json!({ "behavior": "deny", "browserContextId": context });
        tab.call("Browser.setDownloadBehavior", no_downloads)?;
        tab.call("Target.setDiscoverTargets", json!({ "discover": true }))?;
        let blank = json!({ "url": "about:blank", "browserContextId": context });
        let target = tab.call("Target.createTarget", blank)?;
        tab.targets.push(text(&target["targetId"]).into());
        tab.attach().map(|()| tab)
    }

    /// Runs a command. One that the browser rejects is a failure of [`Class::Input`].
    pub fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        let session = self.session.as_deref().filter(|_| !method.starts_with("Target."));
        let is_for_tab = session.is_some();
        let id = self.devtools.send(session, method, params)?;
        while let Some(message) = self.devtools.receive(self.deadline)? {
            match message.error["message"].as_str() {
                _ if message.id != Some(id) => self.see(&message)?,
                Some(error) => return Err(Failure::new(Class::Input, error)),
                None => return Ok(message.result),
            }
            // A tab that closed itself answers nothing more.
            if is_for_tab && !self.targets.contains(&self.attached) {
                return Ok(Value::Null);
            }
        }
        Err(Failure::new(Class::Timeout, "the page did not answer within web.timeoutSec"))
    }

    /// Waits for what the last action set off, but leaves half of the call's time to read the page.
    pub fn settle(&mut self) -> Result<()> {
        let now = Instant::now();
        let latest = now + self.deadline.saturating_duration_since(now) / 2;
        // Once the page has answered, it has announced what the action made it ask for.
        self.call("Runtime.evaluate", json!({ "expression": "0" })).or_else(|failure| {
            if failure.class == Class::Input { Ok(Value::Null) } else { Err(failure) }
        })?;
        let mut loaded = Instant::now();
        self.last_activity = loaded;
        loop {
            if self.targets.last() != Some(&self.attached) {
                self.attach()?;
            }
            let until = match self.awaited.is_empty() {
                _ if self.is_loading => latest,
                true => (self.last_activity + QUIET).min(loaded + PATIENCE),
                false => loaded + PATIENCE,
            };
            let Some(message) = self.devtools.receive(until.min(latest))? else {
                self.awaited.clear();
                return Ok(());
            };
            if self.is_loading {
                loaded = Instant::now();
            }
            self.see(&message)?;
        }
    }

    fn attach(&mut self) -> Result<()> {
        let closed = || Failure::new(Class::Stage, "the page closed itself");
        self.attached = self.targets.last().ok_or_else(closed)?.clone();
        let target = json!({ "targetId": self.attached, "flatten": true });
        self.session = Some(text(&self.call("Target.attachToTarget", target)?["sessionId"]).into());
        self.page = PageState::default();
        self.refs.forget();
        self.awaited.clear();
        self.call("Page.enable", json!({}))?;
        self.call("Network.enable", json!({}))?;
        self.call("Page.bringToFront", json!({}))?;
        // A new tab began to load before its events could be heard.
        let is_loading =
            "document.readyState != 'complete' || !!opener && location == 'about:blank'";
        let answer = self.call("Runtime.evaluate", json!({ "expression": is_loading }))?;
        if answer["result"]["value"] == true {
            self.awaited.insert(NEW_PAGE.into());
        }
        self.last_activity = Instant::now();
        Ok(())
    }

    fn see(&mut self, event: &Message) -> Result<()> {
        let params = &event.params;
        let is_main = |frame: &Value| *frame == *self.attached;
        match event.method.as_str() {
            "Page.javascriptDialogOpening" => {
                self.dialogs.push(text(&params["message"]).into());
                self.dialogs.truncate(MAX_DIALOGS);
                let (session, yes) = (event.session_id.as_deref(), json!({ "accept": true }));
                self.devtools.send(session, "Page.handleJavaScriptDialog", yes)?;
            }
            "Target.targetCreated" if is_main(&params["targetInfo"]["openerId"]) => {
                self.targets.push(text(&params["targetInfo"]["targetId"]).into());
            }
            "Target.targetDestroyed" => self.targets.retain(|id| params["targetId"] != **id),
            _ if event.session_id != self.session => return Ok(()),
            "Inspector.targetCrashed" => {
                return Err(Failure::new(Class::Stage, "the page crashed"));
            }
            "Page.windowOpen" | "Page.frameRequestedNavigation" => {
                self.awaited.insert(NEW_PAGE.into());
            }
            "Page.frameStartedLoading" | "Page.frameStoppedLoading" => {
                self.awaited.remove(NEW_PAGE);
                if is_main(&params["frameId"]) {
                    self.is_loading = event.method == "Page.frameStartedLoading";
                }
            }
            "Page.frameNavigated" if is_main(&params["frame"]["id"]) => {
                self.page.is_unreachable = params["frame"]["unreachableUrl"].is_string();
                self.refs.forget();
                self.awaited.clear();
            }
            "Network.responseReceived"
                if params["type"] == "Document" && is_main(&params["frameId"]) =>
            {
                self.page.status = params["response"]["status"].as_u64();
            }
            "Network.requestWillBeSent" => {
                self.awaited.insert(text(&params["requestId"]).into());
            }
            "Network.loadingFinished" | "Network.loadingFailed" => {
                self.awaited.remove(text(&params["requestId"]));
            }
            _ => return Ok(()),
        }
        self.last_activity = Instant::now();
        Ok(())
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
