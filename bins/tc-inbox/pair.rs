//! Strangers and guests: the codes that admit them, and `tinyclaw pair`.

use jiff::Timestamp;
use ring::rand::{SystemRandom, generate};
use serde::Serialize;
use tc_chats::{Message, Store, now, to_json};
use tc_events::{Address, Class, Failure, OrFail, Outbound, Output, Result, text};

/// Without the letters and digits that look alike.
const ALPHABET: &[u8] = b"23456789ABCDEFGHJKMNPQRSTUVWXYZ";
const VALID_MS: i64 = 3_600_000;
/// A stranger hears their code again no sooner than this.
const REPEAT_MS: i64 = 600_000;
/// Beyond this many valid codes in a channel, strangers get no answer.
const MOST_CODES: i64 = 10;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    verb: Option<Verb>,
    /// Print JSON lines
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// List the guests, and the strangers whose code is still valid; the default
    List,
    /// Make the stranger who has this code a guest
    Approve { code: String },
    /// Make a guest a stranger again
    Revoke {
        #[arg(value_name = "CHANNEL:SENDER")]
        who: String,
    },
}

#[derive(Serialize)]
struct Sender {
    channel: String,
    sender: String,
    name: Option<String>,
    /// A guest has none.
    code: Option<String>,
    since: Timestamp,
}

pub fn is_guest(store: &Store, sender: &str) -> Result<bool> {
    Ok(store
        .value::<bool>("SELECT 1 FROM senders WHERE id = ? AND code IS NULL", [sender])?
        .is_some())
}

/// What to tell a stranger, unless that would be too often.
pub fn invite(store: &Store, message: &Message) -> Result<Option<String>> {
    expire(store)?;
    let random =
        generate::<[u8; 8]>(&SystemRandom::new()).or_fail(Class::Unknown, "cannot make a code")?;
    let code: String = random
        .expose()
        .map(|byte| char::from(ALPHABET[usize::from(byte) % ALPHABET.len()]))
        .iter()
        .collect();
    let sql = "INSERT OR IGNORE INTO senders SELECT ?, ?, ?, ?, ?, 0 WHERE (SELECT count(code) FROM senders) < ?";
    let chat = to_json(&Address { message: None, ..message.chat.clone() });
    store.run(sql, (&message.sender, &message.name, chat, code, now(), MOST_CODES))?;
    let sql = "UPDATE senders SET told_at = ?1 WHERE id = ?2 AND told_at < ?1 - ?3 RETURNING code";
    let code: Option<String> = store.value(sql, (now(), &message.sender, REPEAT_MS))?;
    Ok(code.map(|code| {
        format!(
            "I do not know you yet. Within an hour, ask my owner to run:\n\n`tinyclaw pair approve {code}`\n\nYour id is `{}`.",
            message.sender
        )
    }))
}

pub fn run(args: Args) -> Result<u8> {
    let senders = senders()?;
    let missing =
        |message: String| Failure::new(Class::Usage, message + "; see `tinyclaw pair list`");
    let (shown, note): (Vec<&Sender>, _) = match &args.verb {
        None | Some(Verb::List) => (senders.iter().collect(), None),
        Some(Verb::Approve { code }) => {
            let found = senders.iter().find(|it| it.code == Some(code.trim().to_uppercase()));
            let found = found.ok_or_else(|| {
                missing(format!("nobody has the code {code}, or its hour is over"))
            })?;
            approve(found)?;
            (vec![found], Some("now a guest"))
        }
        Some(Verb::Revoke { who }) => {
            let found = senders.iter().find(|it| {
                [':', '/'].iter().any(|sign| *who == format!("{}{sign}{}", it.channel, it.sender))
            });
            let found = found.ok_or_else(|| {
                missing(format!("{who} is not paired (an owner is taken out of `allowFrom`)"))
            })?;
            Store::open(&found.channel)?
                .run("DELETE FROM senders WHERE id = ?", [&found.sender])?;
            (vec![found], Some("revoked"))
        }
    };
    let mut out = Output::default();
    for it in shown {
        let state =
            note.map(String::from).or_else(|| Some(format!("waits with {}", it.code.as_ref()?)));
        let (state, name) =
            (state.as_deref().unwrap_or("guest"), it.name.as_deref().unwrap_or_default());
        let line =
            format!("{}:{}\t{state}\t{}", it.channel, it.sender, name.replace(['\n', '\t'], " "));
        out.copy(if args.json { to_json(it) } else { text::printable(line.trim_end()).into() });
    }
    out.flush().map(|()| 0)
}

fn approve(guest: &Sender) -> Result<()> {
    let store = Store::open(&guest.channel)?;
    store.begin()?;
    let sql = "UPDATE senders SET code = NULL, at = ? WHERE id = ? RETURNING chat";
    if let Some(chat) = store.value::<String>(sql, (now(), &guest.sender))? {
        let text = "You are paired. Please send your message again.".into();
        store.post(&Outbound { text, to: Some(store.parse(&chat)?), ..Outbound::default() })?;
    }
    store.commit()
}

fn senders() -> Result<Vec<Sender>> {
    let mut senders = Vec::new();
    for channel in Store::channels()? {
        let store = Store::open(&channel)?;
        expire(&store)?;
        for (sender, name, code, at) in
            store.rows("SELECT id, name, code, at FROM senders ORDER BY at", [])?
        {
            let since = Timestamp::from_millisecond(at).unwrap_or_default();
            senders.push(Sender { channel: channel.clone(), sender, name, code, since });
        }
    }
    Ok(senders)
}

fn expire(store: &Store) -> Result<usize> {
    store.run("DELETE FROM senders WHERE code IS NOT NULL AND at < ?", [now() - VALID_MS])
}
