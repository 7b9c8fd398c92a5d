//! The state files of every release open in this one, and those of a later one are left alone.

mod make;
mod mutated;
mod newer;
mod opening;

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use crate::support::*;

/// The home folder in which the releases' files were made. The workspace was its `project`.
const MADE_IN: &str = "/srv";

const WORDS: &str = "plum\npear\n";
const BATCH: [&str; 7] =
    ["tinyclaw", "batch", "--lines", "--job=words", "-j1", "--system=Translate.", "{{line}}"];
const KEYS: &str = "--set=models.providers.mock.apiKeys=['first-placeholder','second-placeholder']";
const LOG: &str = "disk full\n";
const WATCH: [&str; 4] = ["tinyclaw", "--if-changed=errors", "--session=watch", "What is wrong?"];

/// A copy of one release's files.
struct Stored {
    home: Home,
    provider: Provider,
    release: PathBuf,
}

fn this_release() -> PathBuf {
    repo("tests/stored").join(env!("CARGO_PKG_VERSION"))
}

/// A fresh copy of each release.
fn releases() -> Vec<Stored> {
    let folders = fs::read_dir(repo("tests/stored")).unwrap().map(|entry| entry.unwrap().path());
    let all: Vec<_> = folders.filter(|path| path.is_dir()).map(Stored::copy).collect();
    assert!(!all.is_empty());
    all
}

impl Stored {
    fn of_this_release() -> Self {
        Self::copy(this_release()).moved()
    }

    fn copy(release: PathBuf) -> Self {
        let home = Home::new();
        copy_files(&release.join("home"), &home.state);
        let provider = home.serve([say("Carried on.")]);
        add_radio(&home);
        Self { home, provider, release }
    }

    /// Adds the workspace, and makes the files name its new place. Requests then miss their hashes.
    fn moved(self) -> Self {
        copy_files(&self.release.join("project"), &self.home.workspace);
        let (state, there) = (&self.home.state, format!("{MADE_IN}/project"));
        let here = self.home.workspace.to_str().unwrap();
        let hash = |workspace: &str| blake3::hash(workspace.as_bytes()).to_hex()[..32].to_owned();
        let folders = ["sessions", "cron", "trust", "approvals"];
        for path in folders.iter().flat_map(|folder| files(&state.join(folder))) {
            let text = self.home.read(&path).replace(&there, here);
            fs::remove_file(&path).unwrap();
            self.home.put(path.to_str().unwrap().replace(&hash(&there), &hash(here)), text);
        }
        self
    }

    /// What the program printed, once it has succeeded without a complaint.
    #[track_caller]
    fn prints(&self, args: &[&str]) -> String {
        let printed = self.home.claw(args).ok();
        assert_eq!(printed.stderr, "", "{args:?} in {}", self.release.display());
        printed.stdout
    }
}

/// Every file in and under a folder, in order.
fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut all: Vec<_> =
        entries.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect();
    all.sort();
    all
}

/// The values of a file of JSON, be it indented or one a line.
fn values(json: &str) -> Vec<Value> {
    serde_json::Deserializer::from_str(json).into_iter().map(Result::unwrap).collect()
}

fn copy_files(from: &Path, to: &Path) {
    for path in files(from) {
        let copy = to.join(path.strip_prefix(from).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(path, copy).unwrap();
    }
}

/// Sets up the channel `radio`, whose owner is `base`.
fn add_radio(home: &Home) {
    let script = "case $1 in listen) cat ~/heard; cat >/dev/null ;; deliver) cat >> ~/sent ;; esac";
    let radio = json!({"run": [home.script("../radio", script)], "allowFrom": ["base"]});
    home.configure(
        json!({"pipeline": {"collectWindowMs": 0}, "channels": {"custom": {"radio": radio}}}),
    );
}

/// Runs the bot until it has sent this answer to a message.
fn radio(home: &Home, sender: &str, text: &str, answer: &str) {
    let chat = json!({"peer": sender});
    let message =
        json!({"type": "inbound", "id": text, "text": text, "sender": sender, "chat": chat});
    home.put("../heard", ndjson(&[message]));
    home.put("../sent", "");
    let pipeline = "tc-channel radio | tc-inbox radio | tinyclaw run --events |
                    tc-inbox radio --replies | tc-channel deliver radio";
    let _bot = home.start(&["bash", "-c", pipeline]);
    wait_for("the answer", || home.read("../sent").contains(answer));
    let store = rusqlite::Connection::open(home.state.join("chats/radio.db")).unwrap();
    let unsent = "SELECT count(*) FROM outbox WHERE body IS NOT NULL";
    wait_for("the outbox to empty", || store.query_row(unsent, [], |row| row.get(0)) == Ok(0));
}

/// Serves the embedding model that [`BY_MEANING`] names.
fn add_embedder(home: &Home, vector_of: fn(&str) -> [u8; 2]) -> Server {
    let server = Server::start(move |request| {
        let body: Value = serde_json::from_slice(&request.body).unwrap();
        let texts = body["input"].as_array().unwrap().iter().map(|text| text.as_str().unwrap());
        let data =
            texts.enumerate().map(|(at, it)| json!({"index": at, "embedding": vector_of(it)}));
        HttpResponse::json(200, json!({"data": data.collect::<Vec<_>>()}))
    });
    home.configure(json!({"models": {"providers": {"vectors": {"baseUrl": server.url}}}}));
    server
}

const BY_MEANING: &str = "--set=memory.embeddingModel=vectors/small";
