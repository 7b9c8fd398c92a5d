//! A page's accessibility tree as text, with a number for each element that can be used.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::Value;

use crate::page::one_line;

/// Roles whose name and state say all, so that their children are left out.
const CONTROLS: &str = "button checkbox combobox link menuitem menuitemcheckbox menuitemradio option \
    radio searchbox slider spinbutton switch tab textbox Date DateTime DisclosureTriangle InputTime";

/// Roles that do not start a line.
const INLINE: &str = "Abbr code deletion emphasis insertion LabelText mark strong subscript \
    superscript time";

const STATES: [&str; 4] = ["checked", "disabled", "expanded", "selected"];

/// The numbers given to elements. None is used twice, so an old one cannot reach another element.
#[derive(Default)]
pub struct Refs {
    by_element: HashMap<u64, u64>,
    last: u64,
}

impl Refs {
    /// The browser's id of the element with this number.
    pub fn element(&self, number: u64) -> Option<u64> {
        self.by_element.iter().find(|(_, known)| **known == number).map(|(element, _)| *element)
    }

    pub fn forget(&mut self) {
        self.by_element.clear();
    }

    fn number(&mut self, element: u64) -> u64 {
        *self.by_element.entry(element).or_insert_with(|| {
            self.last += 1;
            self.last
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Node {
    node_id: String,
    child_ids: Vec<String>,
    ignored: bool,
    role: Field,
    name: Field,
    value: Field,
    properties: Vec<Property>,
    #[serde(rename = "backendDOMNodeId")]
    element: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Field {
    value: Value,
}

#[derive(Deserialize)]
struct Property {
    name: String,
    value: Field,
}

impl Field {
    fn text(&self) -> String {
        match &self.value {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        }
    }
}

impl Node {
    fn property(&self, name: &str) -> String {
        let found = self.properties.iter().find(|property| property.name == name);
        found.map(|property| property.value.text()).unwrap_or_default()
    }

    /// `[3] textbox "Town" = "Köln" (disabled)`
    fn as_control(&self, refs: &mut Refs) -> String {
        let mut words = vec![format!("[{}] {}", refs.number(self.element), self.role.text())];
        let (name, value) = (one_line(&self.name.text()), self.value.text());
        words.extend((!name.is_empty()).then(|| format!("\"{name}\"")));
        words.extend((!value.is_empty()).then(|| format!("= {value:?}")));
        let states = STATES.iter().filter(|state| self.property(state) == "true");
        words.extend(states.map(|state| format!("({state})")));
        let url = Some(self.property("url")).filter(|url| url.starts_with("http"));
        words.extend(url.map(|url| format!("<{url}>")));
        words.join(" ")
    }
}

enum Step<'a> {
    Enter(&'a Node),
    Write(&'static str),
}

/// The tree's text, after its title and URL. The first node is its root.
pub fn text(nodes: &[Node], refs: &mut Refs) -> String {
    let mut unseen: HashMap<&str, &Node> = nodes.iter().map(|it| (&*it.node_id, it)).collect();
    let mut text = String::new();
    // A list, and not recursion: the page chooses how deeply it nests.
    let mut steps: Vec<Step> = nodes.first().map(Step::Enter).into_iter().collect();
    while let Some(step) = steps.pop() {
        let node = match step {
            Step::Enter(node) => node,
            Step::Write(words) => {
                text += words;
                continue;
            }
        };
        let mut children = |node: &Node| -> Vec<&Node> {
            node.child_ids.iter().filter_map(|id| unseen.remove(id.as_str())).collect()
        };
        let (role, name) = (node.role.text(), node.name.text());
        let is_among = |roles: &str| roles.split_whitespace().any(|known| known == role);
        let (before, after) = match role.as_str() {
            _ if node.ignored || is_among(INLINE) => (String::new(), Some("")),
            "RootWebArea" => (format!("{name} <{}>\n", node.property("url")), Some("")),
            "StaticText" | "LineBreak" | "ListMarker" => (name, None),
            "image" if !name.is_empty() => (format!(" (image: {name}) "), None),
            "Iframe" => ("\n(a frame, which is not read)\n".into(), None),
            "heading" => {
                let level = node.property("level").parse().unwrap_or(1).clamp(1, 6);
                (format!("\n{} ", "#".repeat(level)), Some("\n"))
            }
            "cell" | "gridcell" | "columnheader" | "rowheader" => (String::new(), Some(" | ")),
            _ if is_among(CONTROLS) => {
                let list = children(node).into_iter().find(|it| it.role.value == "MenuListPopup");
                let options = list.map(children).unwrap_or_default();
                let options: Vec<String> = options.iter().map(|it| it.name.text()).collect();
                let choice =
                    if options.is_empty() { String::new() } else { format!(" of {options:?}") };
                (format!(" {}{choice} ", node.as_control(refs)), None)
            }
            _ if node.property("focusable") == "true" => {
                (format!("\n[{}] ", refs.number(node.element)), Some("\n"))
            }
            _ => ("\n".into(), Some("\n")),
        };
        text += &before;
        if let Some(after) = after {
            steps.push(Step::Write(after));
            let inner = node.child_ids.iter().filter_map(|id| unseen.remove(id.as_str()));
            steps.extend(inner.rev().map(Step::Enter));
        }
    }
    let lines = text.lines().map(one_line).filter(|line| !line.is_empty());
    lines.map(|line| line + "\n").collect()
}
