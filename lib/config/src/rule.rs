//! The syntax of the rules that give and refuse leave.

use std::{
    fmt,
    path::{Component, Path, PathBuf},
    str::FromStr,
};

use serde::{Deserialize, Serialize};
use tc_events::{Class, Failure, Result};
use url::{Position, Url};

use crate::paths;

/// `read`, `write`, `net`, `host` or a tool's name, with an optional `(pattern)`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Rule {
    /// What it is about.
    pub subject: Subject,
    /// A path, a command or a site, by the subject. `*` stands for any text.
    pub pattern: Option<String>,
}

/// What a rule is about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    /// Reading a path.
    Read,
    /// Changing a path; with no pattern, the workspace.
    Write,
    /// The network, from a command.
    Net,
    /// A command without the sandbox.
    Host,
    /// The tools whose name matches.
    Tool(String),
}

impl FromStr for Rule {
    type Err = Failure;

    fn from_str(text: &str) -> Result<Self> {
        let bad = |cause| Failure::new(Class::Usage, format!("{text:?} is no rule: {cause}"));
        let (name, pattern) = match text.trim().split_once('(') {
            Some((name, rest)) => {
                (name, Some(rest.strip_suffix(')').ok_or_else(|| bad("it must end with `)`"))?))
            }
            None => (text, None),
        };
        let fits = |c: char| c.is_ascii_alphanumeric() || "_-.*".contains(c);
        let subject = match name.trim() {
            "read" => Subject::Read,
            "write" => Subject::Write,
            "net" => Subject::Net,
            "host" => Subject::Host,
            name if !name.is_empty() && name.chars().all(fits) => Subject::Tool(name.into()),
            _ => return Err(bad("write one of read, write, net, host or a tool's name")),
        };
        let is_site = |word: &str| word.contains('.') && !word.contains([' ', '/']);
        match pattern {
            Some(pattern) if pattern.trim().is_empty() => Err(bad("its pattern is empty")),
            Some(pattern) if subject == Subject::Net && is_site(pattern) => {
                Err(bad("net takes a command, as in net(git pull *); web_fetch takes a site"))
            }
            _ => Ok(Self { subject, pattern: pattern.map(Into::into) }),
        }
    }
}

impl TryFrom<String> for Rule {
    type Error = Failure;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Rule> for String {
    fn from(rule: Rule) -> Self {
        rule.to_string()
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match &self.subject {
            Subject::Read => "read",
            Subject::Write => "write",
            Subject::Net => "net",
            Subject::Host => "host",
            Subject::Tool(name) => name,
        })?;
        self.pattern.iter().try_for_each(|pattern| write!(f, "({pattern})"))
    }
}

impl Rule {
    /// Parses each of `texts`.
    pub fn parse_all(texts: &[String]) -> Result<Vec<Self>> {
        texts.iter().map(|text| text.parse()).collect()
    }

    /// Whether its subject is this tool.
    pub fn names(&self, tool: &str) -> bool {
        matches!(&self.subject, Subject::Tool(name) if wildcard(name, tool))
    }

    /// Whether its pattern, read as `host[:port][/path]`, holds `url`. A host covers its subdomains.
    pub fn covers_url(&self, url: &Url) -> bool {
        let Some(pattern) = self.pattern.as_deref() else { return true };
        let pattern = pattern.split_once("://").map_or(pattern, |(_, rest)| rest);
        let (site, path) = pattern.split_once('/').unwrap_or((pattern, ""));
        let (site, port) = match site.rsplit_once(':').map(|(site, port)| (site, port.parse())) {
            Some((site, Ok(port))) => (site, Some(port)),
            _ => (site, None),
        };
        let site = url::Host::parse(site).map_or(site.to_lowercase(), |host| host.to_string());
        let host = url.host_str().unwrap_or_default().trim_end_matches('.');
        let is_subdomain = url.domain().is_some() && wildcard(&format!("*.{site}"), host);
        let path = format!("/{path}");
        let is_below = wildcard(&format!("{}/*", path.trim_end_matches('/')), url.path());
        let with_query = &url[Position::BeforePath..Position::AfterQuery];
        (wildcard(&site, host) || is_subdomain)
            && port.is_none_or(|port| Some(port) == url.port_or_known_default())
            && (is_below || wildcard(&path, url.path()) || wildcard(&path, with_query))
    }

    /// Its pattern read as a path: from the workspace unless it starts with `/` or `~`.
    pub fn place(&self, workspace: &Path) -> Option<Place> {
        let pattern = self.pattern.as_deref()?;
        let is_bare_glob = pattern.contains('*') && !pattern.contains('/');
        let start = if is_bare_glob { Path::new("**") } else { Path::new("") };
        let (mut root, mut rest) = (workspace.to_owned(), Vec::new());
        for part in start.join(paths::expand_home(pattern.as_ref())).components() {
            let name = part.as_os_str().to_string_lossy();
            if name.contains('*') || !rest.is_empty() {
                rest.push(name.into_owned());
            } else if part == Component::ParentDir {
                root.pop();
            } else if part != Component::CurDir {
                root.push(part);
                root = root.canonicalize().unwrap_or(root);
            }
        }
        rest.pop_if(|last| last == "**");
        Some(Place { root, rest })
    }
}

/// The paths that a pattern names, and all that lies beneath them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// The part before any wildcard, without links.
    root: PathBuf,
    rest: Vec<String>,
}

impl Place {
    /// The one file or folder that it is, unless it has a wildcard.
    pub fn literal(&self) -> Option<&Path> {
        self.rest.is_empty().then_some(&self.root)
    }

    /// Whether it holds `path`, which is absolute and without links.
    pub fn contains(&self, path: &Path) -> bool {
        fn starts(pattern: &[String], path: &Path) -> bool {
            let mut parts = path.iter();
            match (pattern.split_first(), parts.next()) {
                (None, _) => true,
                (Some(_), None) => false,
                (Some((first, rest)), Some(_)) if first == "**" => {
                    starts(rest, path) || starts(pattern, parts.as_path())
                }
                (Some((first, rest)), Some(name)) => {
                    wildcard(first, &name.to_string_lossy()) && starts(rest, parts.as_path())
                }
            }
        }
        path.strip_prefix(&self.root).is_ok_and(|beneath| starts(&self.rest, beneath))
    }
}

/// Whether all of `text` matches `pattern`, in which `*` stands for any text.
pub fn wildcard(pattern: &str, text: &str) -> bool {
    let Some((head, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, tail) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text.strip_prefix(head).and_then(|text| text.strip_suffix(tail));
    between.is_some_and(|between| {
        middle.split('*').try_fold(between, |left, part| Some(left.split_once(part)?.1)).is_some()
    })
}

/// What a verdict lets a call do beyond looking. Its paths are absolute, and have no wildcards.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Leave {
    /// It may change the workspace.
    pub write: bool,
    /// A command may use the network.
    pub net: bool,
    /// Anything: a command runs without the sandbox, and no path is barred.
    pub host: bool,
    /// Files and folders that it may read.
    pub read_paths: Vec<PathBuf>,
    /// Files and folders that it may read and change.
    pub write_paths: Vec<PathBuf>,
    /// The tools that have leave by name.
    pub tools: Vec<String>,
}

impl Leave {
    /// Reads a verdict's `leave`.
    pub fn parse(leave: &[String]) -> Result<Self> {
        let mut parsed = Self::default();
        for Rule { subject, pattern } in Rule::parse_all(leave)? {
            match (subject, pattern) {
                (Subject::Read, path) => parsed.read_paths.push(path.unwrap_or("/".into()).into()),
                (Subject::Write, Some(path)) => parsed.write_paths.push(path.into()),
                (Subject::Write, None) => parsed.write = true,
                (Subject::Net, _) => parsed.net = true,
                (Subject::Host, _) => parsed.host = true,
                (Subject::Tool(name), _) => parsed.tools.push(name),
            }
        }
        Ok(parsed)
    }
}
