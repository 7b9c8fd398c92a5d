//! The `browser` tool: the user's own Chromium, behind the address guard.

mod devtools;
mod gate;
mod outline;
mod process;
mod tab;
mod tunnel;

use std::time::Instant;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use tc_config::{Settings, blobs, rule::Rule};
use tc_events::{Attachment, Class, Failure, OrFail, Result};
use url::Url;

use self::{devtools::Devtools, gate::Gate, tab::Tab};
use crate::{exchange, guard};

/// Chooses an option if the element is a list. Gives null if it is none, and false if it lacks it.
const CHOOSE: &str = "function (wanted) {
    if (!(this instanceof HTMLSelectElement)) return null;
    const option = [...this.options].find(it => it.label == wanted || it.value == wanted);
    if (!option) return false;
    option.selected = true;
    for (const name of ['input', 'change']) this.dispatchEvent(new Event(name, {bubbles: true}));
    return true;
}";

pub struct Browser {
    tab: Tab,
    gate: Gate,
}

impl Browser {
    pub fn start(settings: &Settings, deny: Vec<Rule>) -> Result<Self> {
        let gate = Gate::open(&settings.web, deny)?;
        // A first start on a cold disk is slow, and says nothing of the page.
        let deadline = Instant::now() + exchange::timeout(&settings.web).max(process::START);
        let proxy = format!("socks5://{}", gate.address);
        Ok(Self { tab: Tab::open(Devtools::start(settings)?, &proxy, deadline)?, gate })
    }

    /// Starts the clock for a call.
    pub fn begin(&mut self, settings: &Settings) {
        self.tab.deadline = Instant::now() + exchange::timeout(&settings.web);
    }

    pub fn open(&mut self, url: &Url) -> Result<()> {
        guard::check_scheme(url)?;
        self.gate.failures();
        let answer = self.tab.call("Page.navigate", json!({ "url": url.as_str() }))?;
        match answer["errorText"].as_str() {
            Some(_) if answer["isDownload"] == true => Err(self.cannot_load("it is a download")),
            Some(error) => Err(self.cannot_load(error)),
            None => Ok(()),
        }
    }

    pub fn click(&mut self, number: u64) -> Result<()> {
        let element = json!({ "backendNodeId": self.element(number)? });
        self.tab.call("DOM.scrollIntoViewIfNeeded", element.clone())?;
        let boxes = self.tab.call("DOM.getContentQuads", element)?;
        let corners = serde_json::from_value::<[f64; 8]>(boxes["quads"][0].clone());
        let corners = corners.map_err(|_| Failure::new(Class::Input, "it is not visible"))?;
        let [x, y] = [0, 1].map(|axis| corners.iter().skip(axis).step_by(2).sum::<f64>() / 4.0);
        for kind in ["mousePressed", "mouseReleased"] {
            let event = json!({ "type": kind, "x": x, "y": y, "button": "left", "clickCount": 1 });
            self.tab.call("Input.dispatchMouseEvent", event)?;
        }
        Ok(())
    }

    /// Replaces a field's text, or chooses a list's option.
    pub fn fill(&mut self, number: u64, text: &str) -> Result<()> {
        let element = json!({ "backendNodeId": self.element(number)? });
        self.tab.call("DOM.focus", element.clone())?;
        let object = self.tab.call("DOM.resolveNode", element)?["object"]["objectId"].take();
        let choice = json!({
            "objectId": object, "functionDeclaration": CHOOSE, "arguments": [{ "value": text }],
        });
        match self.tab.call("Runtime.callFunctionOn", choice)?["result"]["value"].as_bool() {
            Some(true) => Ok(()),
            Some(false) => Err(Failure::new(Class::Input, "the list has no such option")),
            None => {
                let select_all = json!({ "type": "rawKeyDown", "commands": ["selectAll"] });
                self.tab.call("Input.dispatchKeyEvent", select_all)?;
                self.tab.call("Input.insertText", json!({ "text": text })).map(drop)
            }
        }
    }

    pub fn press_enter(&mut self) -> Result<()> {
        [("keyDown", "\r"), ("keyUp", "")].into_iter().try_for_each(|(kind, text)| {
            let event = json!({
                "type": kind, "text": text, "key": "Enter", "code": "Enter", "windowsVirtualKeyCode": 13,
            });
            self.tab.call("Input.dispatchKeyEvent", event).map(drop)
        })
    }

    /// The page as text once it has settled, and notes on what happened on the way.
    pub fn read(&mut self) -> Result<(String, Vec<String>)> {
        self.tab.settle()?;
        if self.tab.page.is_unreachable {
            return Err(self.cannot_load("it is out of reach"));
        }
        let nodes = self.tab.call("Accessibility.getFullAXTree", json!({}))?["nodes"].take();
        let nodes: Vec<_> =
            serde_json::from_value(nodes).or_fail(Class::Input, "the page's tree")?;
        let status = self.tab.page.status.filter(|status| *status >= 400);
        let notes = (status.iter().map(|status| format!("The server answered {status}")))
            .chain(self.tab.dialogs.drain(..).map(|it| format!("Accepted a dialog: {it:.300}")))
            .chain(self.gate.failures().iter().map(|it| format!("Not loaded: {it}")))
            .collect();
        Ok((outline::text(&nodes, &mut self.tab.refs), notes))
    }

    /// What the window shows, in the blob store.
    pub fn screenshot(&mut self) -> Result<Attachment> {
        self.tab.settle()?;
        let answer = self.tab.call("Page.captureScreenshot", json!({ "format": "png" }))?;
        let png = BASE64_STANDARD.decode(answer["data"].as_str().unwrap_or_default());
        let blob = blobs::put(&png.or_fail(Class::Stage, "the screenshot")?)?;
        Ok(Attachment { name: "screenshot.png".into(), media_type: "image/png".into(), blob })
    }

    fn element(&self, number: u64) -> Result<u64> {
        let message = || format!("this page has no ref {number}; read it again");
        self.tab.refs.element(number).ok_or_else(|| Failure::new(Class::Input, message()))
    }

    /// The gate knows more of a failed connection than the browser does.
    fn cannot_load(&self, cause: &str) -> Failure {
        let known = self.gate.failures().pop();
        let cause = known.as_deref().unwrap_or(cause);
        Failure::new(Class::Input, format!("the page cannot be loaded: {cause}"))
    }
}
