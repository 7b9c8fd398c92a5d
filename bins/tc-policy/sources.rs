//! Where a conversation's text came from: which URLs it gave, and whether a stranger wrote any.

use std::{
    cell::{OnceCell, RefCell},
    collections::HashSet,
};

use tc_events::{Origin, ToolResult, User, Via};
use url::{Position, Url};

use crate::context::Context;

/// Ends a sentence or closes a quote more often than it ends a URL.
const TRAILING: &[char] = &['.', ',', ';', ':', '!', '?', ')', ']', '}', '*', '_', '\''];

const WEB_TOOLS: [&str; 3] = ["web_fetch", "web_search", "browser"];

#[derive(Default)]
pub struct Sources {
    /// Most turns fetch nothing, so texts are searched only when one does.
    unsearched: RefCell<Vec<String>>,
    urls: RefCell<HashSet<String>>,
    is_tainted: bool,
    /// A scheduled job has a parent too, but what that reads later cannot steer it.
    is_sub_agent: bool,
    parent_name: Option<String>,
    parent: OnceCell<Option<Box<Sources>>>,
}

impl Sources {
    pub fn begin_turn(&mut self, origin: &Origin) {
        self.is_tainted = false;
        self.parent_name = origin.parent.clone();
        self.is_sub_agent = origin.parent.is_some() && origin.via != Via::Cron;
        self.parent.take();
    }

    pub fn hear(&mut self, user: User, origin: &Origin) {
        // A batch's prompt holds a record, and a sub-agent's was written by a model.
        let is_piped = !user.attachments.is_empty() || user.input.is_some_and(|it| !it.is_empty());
        self.is_tainted |= is_piped || origin.via == Via::Batch;
        if !matches!(origin.via, Via::Batch | Via::Task) && origin.parent.is_none() {
            self.unsearched.get_mut().extend([user.text].into_iter().chain(user.expansion));
        }
    }

    pub fn read(&mut self, result: ToolResult) {
        self.is_tainted |= result.untrusted;
        // Errors and other tools may only repeat what the model said.
        if result.ok && result.untrusted && WEB_TOOLS.contains(&result.name.as_str()) {
            self.unsearched.get_mut().push(result.output);
        }
    }

    /// Whether the turn holds piped or fetched text. A sub-agent's prompt may repeat its parent's.
    pub fn is_tainted(&self) -> bool {
        self.is_tainted || self.is_sub_agent && self.parent().is_none_or(Self::is_tainted)
    }

    /// Whether the user or a web result gave `url`, so that it carries nothing of the model's.
    pub fn gave(&self, url: &Url) -> bool {
        let mut urls = self.urls.borrow_mut();
        for text in self.unsearched.take() {
            urls.extend(
                urls_in(&text).flat_map(|url| [identity(&url), identity(&without_fragment(&url))]),
            );
        }
        urls.contains(&identity(url)) || self.parent().is_some_and(|parent| parent.gave(url))
    }

    /// A sub-agent may fetch what its parent could.
    fn parent(&self) -> Option<&Sources> {
        self.parent.get_or_init(|| Self::of_ancestors(self.parent_name.as_deref()?, 0)).as_deref()
    }

    /// Reads the whole chain at once, so that sessions that name each other cannot loop.
    fn of_ancestors(name: &str, depth: usize) -> Option<Box<Self>> {
        const DEEPEST: usize = 16;
        let mut sources = Context::of_session(name).ok().filter(|_| depth < DEEPEST)?.sources;
        let above = sources.parent_name.as_deref();
        sources.parent = above.and_then(|name| Self::of_ancestors(name, depth + 1)).into();
        Some(Box::new(sources))
    }
}

/// All of a URL, but for the scheme and a last slash.
fn identity(url: &Url) -> String {
    let place = url[Position::BeforeUsername..Position::AfterPath].trim_end_matches('/');
    format!("{place}?{}#{}", url.query().unwrap_or_default(), url.fragment().unwrap_or_default())
}

pub fn without_fragment(url: &Url) -> Url {
    let mut url = url.clone();
    url.set_fragment(None);
    url
}

/// Every reading of every URL in prose or Markdown. `example.com/page` counts too.
fn urls_in(text: &str) -> impl Iterator<Item = Url> {
    let parts = |c: char| c.is_whitespace() || "<>\"`|“”«»，。、；！？（）「」".contains(c);
    let words = text.split(parts).flat_map(|word| word.split("]("));
    words.filter(|word| word.contains(['.', '/'])).flat_map(|word| {
        let start = word.find("http://").into_iter().chain(word.find("https://")).min();
        let whole = match start {
            Some(at) => word[at..].replace('\\', ""),
            None => format!("https://{}", word.trim_start_matches(['(', '[', '\'', '*'])),
        };
        let balanced = before_unmatched_bracket(&whole);
        let is_stop = |c: char| c != ')' && TRAILING.contains(&c);
        [balanced, balanced.trim_end_matches(is_stop), whole.trim_end_matches(TRAILING)]
            .map(Url::parse)
            .into_iter()
            .flatten()
    })
}

fn before_unmatched_bracket(word: &str) -> &str {
    let mut depth = 0;
    let end = word.find(|c| {
        depth += i64::from(c == '(') - i64::from(c == ')');
        depth < 0
    });
    &word[..end.unwrap_or(word.len())]
}
