//! Telegram's updates, as messages.

use regex::Regex;
use serde_json::Value;
use tc_chats::{File, Message};
use tc_events::{Address, Class, OrFail, Result};

use crate::platform::api::string;

/// The fields that hold a file, with a name for one that has none.
const MEDIA: [(&str, &str); 6] = [
    ("photo", "photo.jpg"),
    ("document", "document"),
    ("voice", "voice.ogg"),
    ("audio", "audio.mp3"),
    ("video", "video.mp4"),
    ("video_note", "video.mp4"),
];

pub struct Bot {
    id: Value,
    /// Finds `@name`, alone or after a command.
    mention: Regex,
}

impl Bot {
    /// From the answer to `getMe`.
    pub fn new(me: &Value) -> Result<Self> {
        let name = regex::escape(me["username"].as_str().unwrap_or_default());
        let mention = Regex::new(&format!(r"(?i)(^\s*/\w+|\B)@{name}(?-u:\b)"));
        let mention = mention.or_fail(Class::Format, "the bot's name")?;
        Ok(Self { id: me["id"].clone(), mention })
    }

    /// The update's message, if a person wrote one.
    pub fn read(&self, update: &Value) -> Option<Message> {
        let message = &update["message"];
        let (from, replied) = (&message["from"], &message["reply_to_message"]);
        // With `sender_chat`, `from` is a placeholder that many people share.
        if from["is_bot"] == true || !message["sender_chat"].is_null() {
            return None;
        }
        let files = MEDIA.iter().filter_map(|(field, name)| {
            // A photo comes in several sizes, the largest last.
            let file =
                message[field].as_array().and_then(|it| it.last()).unwrap_or(&message[field]);
            let name = file["file_name"].as_str().unwrap_or(name).into();
            Some(File { name, source: string(&file["file_id"])? })
        });
        let files: Vec<File> = files.collect();
        let written = words(message).or((!files.is_empty()).then(String::new))?;
        let (written, quote) = match message["forward_origin"].is_null() {
            true => (written, string(&message["quote"]["text"]).or_else(|| words(replied))),
            false => (String::new(), Some(written)),
        };
        let entities =
            ["entities", "caption_entities"].iter().filter_map(|it| message[it].as_array());
        // Every message in a topic replies to the one that made the topic.
        let mentioned = self.mention.is_match(&written)
            || entities.flatten().any(|entity| entity["user"]["id"] == self.id)
            || replied["from"]["id"] == self.id && replied["forum_topic_created"].is_null();
        let in_topic = message["is_topic_message"] == true;
        Some(Message {
            id: format!("{}:{}", self.id, update["update_id"].as_i64()?),
            text: self.mention.replace_all(&written, "$1").trim().into(),
            chat: Address {
                peer: string(&message["chat"]["id"])?,
                thread: string(&message["message_thread_id"]).filter(|_| in_topic),
                group: message["chat"]["type"] != "private",
                message: string(&message["message_id"]),
            },
            sender: string(&from["id"])?,
            alias: None,
            name: string(&from["first_name"]),
            mentioned,
            quote,
            files,
        })
    }
}

fn words(message: &Value) -> Option<String> {
    let place = &message["location"];
    let place = place
        .is_object()
        .then(|| format!("[A place: {}, {}]", place["latitude"], place["longitude"]));
    [&message["text"], &message["caption"], &message["sticker"]["emoji"]]
        .into_iter()
        .find_map(string)
        .or(place)
}
