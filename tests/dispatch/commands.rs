//! Slash commands and directives.

use proptest::{collection::vec, prelude::*};

use super::*;

#[test]
fn directives_leave_the_text_and_last_for_the_session() {
    let home = Home::new();
    let provider = home.serve([say("ok")]);
    let ask = |args: &[&str]| {
        home.claw(args).ok();
        provider.last().model().to_owned()
    };
    assert_eq!(ask(&["-s", "s", "++model mock/small ++think high Why?"]), "small");
    assert_lacks(&provider.last().raw, "++");
    assert_eq!(ask(&["-s", "s", "again"]), "small");
    assert_eq!(of_type(&home.session("s"), "turn")[1]["think"], "high");
    assert_eq!(ask(&["-s", "other", "hi"]), "big");
    assert_has(&home.claw(&["-s", "s", "/model"]).ok().stdout, "mock/small");
    assert_has(&home.claw(&["-s", "s", "/model default"]).ok().stdout, "now default");
    assert_eq!(ask(&["-s", "s", "and now"]), "big");
    assert_eq!(provider.count(), 4);
}

#[test]
fn exec_only_tightens_and_a_wrong_value_is_refused() {
    let home = home();
    assert_eq!(typed(&home, &["++exec deny\nhi"]).one("turn")["deny"], json!(["bash"]));
    assert_eq!(typed(&home, &["hi\r\n/exec interactive\r\n"]).one("turn")["safe_mode"], true);
    assert_eq!(typed(&home, &["--safe-mode", "++exec auto hi"]).one("turn")["safe_mode"], true);
    for text in ["++exec always hi", "++think hard hi", "/think", "/new now"] {
        assert_has(&dispatch(&home, &[text]).exits(2).stderr, "takes");
    }
}

#[test]
fn only_the_owners_own_words_are_read() {
    let home = home();
    for text in
        ["++i is faster", "/exec is a folder", "see\n```\n++think high\n```", "a ++think high"]
    {
        assert_eq!(typed(&home, &[text]).said(), text);
    }
    for text in ["++model mock/small\nhi", "/new", "/review"] {
        let piped = |args| Opening(home.pipe(text, args).ok().events());
        let others =
            [guest("7"), via("task"), via("batch")].map(|origin| sent(&home, origin, text));
        for opening in others.into_iter().chain([piped(&["tc-dispatch", "sum up"][..])]) {
            assert_eq!(opening.one("turn")["model"], "mock/big");
            assert_has(&opening.one("user").to_string(), json!(text).to_string().trim_matches('"'));
            assert_lacks(&opening.said(), "Review this");
        }
    }
}

#[test]
fn a_guest_may_be_given_the_commands_that_stay_in_their_session() {
    let home = home();
    home.configure(json!({"guests": {"directives": true}}));
    let help = sent(&home, guest("7"), "/help").all("outbound", "text");
    assert_has(&help, "/new");
    assert_lacks(&help, "/debug");
    assert_has(&sent(&home, guest("7"), "/debug").all("error", "message"), "only for an owner");
}

#[test]
fn new_starts_another_session_as_a_chats_menu_writes_it() {
    let home = home();
    let inbound =
        json!({"type": "inbound", "text": "/new@claw_bot", "session": "old", "origin": group()});
    let opening = Opening(home.pipe(ndjson(&[inbound]), &["tc-dispatch"]).ok().events());
    assert_eq!(field(&opening.0, "type"), ["session", "turn", "outbound"]);
    assert_ne!(opening.one("session")["id"], "old");
}

#[test]
fn reports_ask_no_model_and_leave_a_parked_call_parked() {
    let home = Home::new();
    let write = call("write_file", json!({"path": "made", "content": "x"}));
    let provider = home.serve([write, say("ok")]);
    home.claw(&["-s", "s", "write"]).exits(4);
    let reply = |command| home.claw(&["-s", "s", command]).ok().stdout;
    assert_has(&reply("/status"), "Tokens: 100 in, 10 out");
    assert_has(&reply("/tools"), "`read_file`");
    assert_has(&reply("/skills"), "/weather <place>");
    home.configure(json!({"models": {"providers": {"mock": {"apiKeys": [KEY]}}}}));
    assert_lacks(&reply("/debug"), KEY);
    reply("/save copy.jsonl");
    assert_eq!(events(&home.read("copy.jsonl")), home.session("s"));
    assert_has(&home.claw(&["-s", "s", "/save copy.jsonl"]).exits(1).stderr, "exists");
    assert_eq!(provider.count(), 1);

    home.claw(&["resume", "-s", "s", "--approve"]).ok();
    assert!(home.has("made"));
    reply("/undo");
    assert!(!home.has("made"));
}

#[test]
fn compact_asks_for_a_summary_with_its_instruction() {
    let home = Home::new();
    let provider = home.serve([say("ok")]);
    home.configure(json!({"compaction": {"keep": 1}}));
    assert_has(&home.claw(&["-s", "s", "/compact"]).ok().stdout, "nothing to compact");
    for word in ["one ", "two "] {
        home.claw(&["-s", "s", &word.repeat(500)]).ok();
    }
    home.claw(&["-s", "s", "/compact keep the numbers"]).ok();
    assert_has(&provider.last().raw, "keep the numbers");
    assert_eq!(of_type(&home.session("s"), "compaction").len(), 1);
}

#[test]
fn a_program_in_the_settings_answers_an_owners_command() {
    let home = home();
    let echo = home.script("../echo", r#"cat; echo "key=$MOCK_KEY.""#);
    let broken = home.script("../broken", "echo no luck >&2; exit 3");
    let commands = json!({"echo": {"run": [echo], "description": "Says it back"}, "broken": {"run": [broken]}});
    home.configure(json!({"commands": commands, "guests": {"directives": true}}));
    let reply = home.claw(&["/echo $(id) x"]).ok().stdout;
    assert_has(&reply, r#""text":"$(id) x""#);
    assert_has(&reply, "key=.");
    assert_has(&home.claw(&["/help"]).ok().stdout, "`/echo`: Says it back");
    assert_has(&dispatch(&home, &["commands"]).ok().stdout, "Says it back");
    assert_has(&home.claw(&["/broken"]).exits(1).stderr, "no luck");
    assert_has(&sent(&home, guest("7"), "/echo").all("error", "message"), "only for an owner");
}

proptest! {
    #![proptest_config(seeded(3))]

    #[test]
    fn any_message_opens_a_turn_or_is_refused(
        texts in vec(r#"(\+\+|/|/review |think |model |exec |high|default|status|```|[@ \u{a0}\n\r"é\x009]){0,8}"#, 50),
    ) {
        let inbounds: Vec<_> = texts.iter().map(|text| json!({"type": "inbound", "text": text})).collect();
        let all = events(&home().pipe(ndjson(&inbounds), &["tc-dispatch", "--events"]).stdout);
        let answers = of_type(&all, "turn").len() + of_type(&all, "error").len();
        prop_assert_eq!(answers, texts.len());
    }
}
