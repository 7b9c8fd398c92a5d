//! WhatsApp.

use serde_json::json;

use super::{
    bot::Bot,
    mock::{whatsapp::*, *},
};
use crate::support::*;

fn bot() -> Bot {
    let settings = json!({
        "token": "${BOT}", "appSecret": "${APP}", "verifyToken": "a-word-canary",
        "phoneNumberId": NUMBER, "allowFrom": [format!("+{PHONE}")],
    });
    Bot::new(RULES, settings)
}

/// Calls the gateway as Meta would.
struct Hook(String, ureq::Agent);

impl Hook {
    fn of(bot: &Bot) -> Self {
        let base = || {
            Some(
                bot.complaints()
                    .split_whitespace()
                    .find(|it| it.starts_with("http://"))?
                    .to_owned(),
            )
        };
        wait_for("the gateway", || base().is_some() && bot.complaints().contains("connected"));
        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        Self(base().unwrap() + "/webhook/whatsapp", config.build().into())
    }

    fn post(&self, body: &str, signature: &str) -> u16 {
        let request = self.1.post(&self.0).header("X-Hub-Signature-256", signature);
        request.send(body).unwrap().status().as_u16()
    }

    #[track_caller]
    fn tell(&self, body: &str) {
        assert_eq!(self.post(body, &signature(body)), 200);
    }
}

#[test]
fn it_outlasts_a_dropped_connection_a_redelivery_and_a_rate_limit() {
    let bot = bot();
    let chat = &bot.chat;
    bot.model.play([chat.after_typing(say("**first**")), say("second")]);
    chat.spoil("/messages", rate_limit());
    let dropped = HttpResponse { cut: true, ..HttpResponse::new(200, "application/json", "{") };
    chat.spoil("/messages", Trouble::Answer(dropped));
    let _gateway = bot.serve();
    let hook = Hook::of(&bot);
    let image = json!({"type": "image", "image": {"id": "61", "caption": "héllo"}});
    let hello = update(json!({"messages": [message("1", "", image)]}));
    hook.tell(&hello);
    chat.hears(OWNER, "*first*");
    ["héllo", "data:image/png"].iter().for_each(|it| assert_has(&bot.model.last().raw, it));
    let calls = chat.calls("/messages");
    assert_eq!((text(&calls[0]["status"]), text(&calls[0]["message_id"])), ("read", "wamid.1"));

    hook.tell(&hello);
    let error = json!({"code": 131_047, "title": "Re-engagement message"});
    hook.tell(&update(json!({"statuses": [{"status": "failed", "errors": [error]}]})));
    hook.tell(&update(json!({"messages": [message("2", "again", json!({}))]})));
    chat.hears(OWNER, "second");
    assert_eq!((bot.model.count(), chat.texts(OWNER).len()), (2, 2));
    assert_has(&bot.complaints(), "not delivered: Re-engagement message (code 131047)");
}

#[test]
fn a_webhook_must_be_signed_and_for_this_number() {
    let bot = bot();
    bot.model.play([say("answered")]);
    let _gateway = bot.serve();
    let hook = Hook::of(&bot);
    let verify = |token: &str| {
        let query = format!("hub.mode=subscribe&hub.challenge=42&hub.verify_token={token}");
        let mut response = hook.1.get(format!("{}?{query}", hook.0)).call().unwrap();
        (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
    };
    assert_eq!((verify("a-word-canary"), verify("").0), ((200, "42".into()), 403));

    let forged = update(json!({"messages": [message("1", "unwanted", json!({}))]}));
    assert_eq!([hook.post(&forged, ""), hook.post(&forged, &signature("{}"))], [401, 401]);
    assert_eq!(hook.post("{", &signature("{")), 400);
    hook.tell(&forged.replace(NUMBER, "901"));
    // Meta sends up to 3 MB at once.
    hook.tell(&update(json!({"padding": "x".repeat(3_000_000), "messages": [
        message("2", "unwanted", json!({"group_id": "1"})),
        message("3", "unwanted", json!({"type": "reaction", "reaction": {"emoji": "👍"}})),
        message("4", "no number", json!({"from": "", "from_user_id": "US.2002"})),
        message("5", "/new", json!({"context": {"forwarded": true}})),
    ]})));
    bot.chat.hears("US.2002", "pair approve");
    bot.chat.hears(OWNER, "answered");
    assert_has(&bot.model.last().raw, "forwards this");
    assert_lacks(&bot.model.requests()[0].raw, "unwanted");
}

#[test]
fn it_sends_long_texts_reactions_and_each_kind_of_file() {
    let mut bot = bot();
    bot.home.put("dot.png", PNG);
    bot.home.put("note.ogg", b"OggS\0\x02");
    bot.home.put("notes.txt", "buy quinces");
    let files = ["-a", "dot.png", "-a", "note.ogg", "-a", "notes.txt"];
    bot.send(&"😀".repeat(2100), PHONE, &files).ok();
    bot.deliver(json!({"act": "react", "text": "👍", "to": {"peer": PHONE, "message": "wamid.1"}}));
    let sent = bot.chat.calls("/messages");
    assert_eq!(field(&sent, "type"), ["text", "text", "image", "audio", "document", "reaction"]);
    assert_eq!(sent[4]["document"], json!({"id": "62", "filename": "notes.txt"}));
    assert_eq!(field(&bot.chat.calls("/media"), "type"), ["image/png", "audio/ogg", "text/plain"]);
    bot.home.put("Sums.XLSX", b"PK\x03\x04");
    bot.send("", PHONE, &["-a", "Sums.XLSX"]).ok();
    assert_has(text(&bot.chat.calls("/media")[3]["type"]), "spreadsheetml");
    bot.refuses("BOT", "echo hi | tinyclaw send whatsapp:1", "channels.whatsapp.token");
}

#[test]
fn it_does_not_listen_without_a_secret_to_check() {
    let bot = Bot::new(RULES, json!({"token": "${BOT}", "phoneNumberId": NUMBER}));
    let stderr = bot.home.run(&["tc-channel", "whatsapp"]).exits(2).stderr;
    assert_has(&stderr, "channels.whatsapp.appSecret is not set");
    bot.send("but it sends", PHONE, &[]).ok();
}
