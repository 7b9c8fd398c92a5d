//! Jobs that the agent makes, and what reaches a chat.

use jiff::{SignedDuration, Timestamp};

use super::*;

/// A home with the channel `pager`, which is a script.
fn with_pager() -> Home {
    let home = berlin();
    let pager = home.script("../pager", r#"[ -e "$HOME/down" ] && exit 1; cat >> "$HOME/paged""#);
    home.configure(json!({"channels": {"custom": {"pager": {"run": [pager]}}}}));
    home
}

fn paged(home: &Home) -> Vec<Value> {
    events(&std::fs::read_to_string(home.root.join("paged")).unwrap_or_default())
}

fn chat(peer: &str) -> Value {
    json!({"via": "chat", "channel": "pager", "peer": peer, "sender": peer, "thread": "9"})
}

/// A turn in which the model makes one call, and the output of that.
fn ask(home: &Home, provider: &Provider, mut inbound: Value, tool: &str, args: Value) -> String {
    provider.play([call(tool, args), say("done")]);
    (inbound["type"], inbound["text"]) = ("inbound".into(), "do it".into());
    let events = events(&home.pipe(ndjson(&[inbound]), &["tinyclaw", "run", "--events"]).stdout);
    let result = of_type(&events, "tool_result").pop();
    result.map_or("parked".into(), |result| result["output"].as_str().unwrap().into())
}

fn later(minutes: i64) -> String {
    (Timestamp::now() + SignedDuration::from_mins(minutes)).to_string()
}

#[test]
fn an_owners_reminder_needs_no_approval_and_answers_in_its_chat() {
    let home = with_pager();
    let provider = home.serve([]);
    let reminder = json!({"schedule": "in 20m", "prompt": "Remind me of the tea"});
    let said = ask(&home, &provider, json!({"origin": chat("1")}), "cron_set", reminder.clone());
    assert_has(&said, "Scheduled");
    provider.play([say("Your tea!")]);
    assert_eq!(cron(&home, &later(21), &["tick"]).ok().stdout, "");
    let paged = paged(&home);
    assert_eq!(field(&paged, "text"), ["Your tea!"]);
    assert_eq!([&paged[0]["to"]["peer"], &paged[0]["to"]["thread"]], ["1", "9"]);
    assert_eq!(log(&home)[0]["delivered"], true);

    let with_data = json!({"origin": chat("1"), "input": "Schedule this."});
    assert_eq!(ask(&home, &provider, with_data, "cron_set", reminder), "parked");
    assert!(jobs(&home).is_empty());
}

#[test]
fn the_next_turn_of_a_chat_is_told_once_what_its_job_said() {
    let home = with_pager();
    let provider = home.serve([]);
    let told = |inbound: &Value| {
        ask(&home, &provider, inbound.clone(), "cron_list", json!({}));
        provider.last().said().concat().matches("Your tea!").count()
    };
    let web = |session| json!({"session": session, "origin": {"via": "gateway", "sender": "web"}});
    let pager = |peer| json!({"origin": chat(peer)});
    for (own, other) in [(pager("1"), pager("2")), (web("a"), web("b"))] {
        ask(&home, &provider, own.clone(), "cron_set", json!({"schedule": "in 5m", "prompt": "x"}));
        provider.play([say("Your tea!")]);
        cron(&home, &later(6), &["tick"]).ok();
        assert_eq!([told(&other), told(&own)], [0, 1]);
    }
    assert_eq!([told(&pager("1")), told(&web("a"))], [0, 1]);
}

#[test]
fn a_job_has_no_more_leave_or_tools_than_the_turn_that_made_it() {
    let home = with_pager();
    let provider = home.serve([]);
    let args = ["--tools=cron_set,write_file,web_fetch", "--allow=write(ok*)", "--deny=write(no*)"];
    let maker = json!({"origin": chat("1"), "args": args});
    let prompt = format!("write, and get {}/x", provider.server.url);
    let job = json!({"id": "a", "schedule": "every 1h", "prompt": prompt, "allow": ["host"]});
    ask(&home, &provider, maker, "cron_set", job);

    let write = |path| json!({"path": path, "content": ""});
    let calls = Reply::call("write_file", write("ok.txt")).and_call("write_file", write("no.txt"));
    provider.play([calls.and_call("write_file", write("other.txt")).into()]);
    home.claw(&["cron", "run", "a"]).exits(4);
    assert_eq!(provider.last().tools(), ["write_file", "web_fetch"]);
    assert_eq!(["ok.txt", "no.txt", "other.txt"].map(|path| home.has(path)), [true, false, false]);
    let session = log(&home)[0]["session"].as_str().unwrap().to_owned();
    assert_has(&paged(&home)[0].to_string(), &format!("resume -s {session} --approve"));
    assert_has(&paged(&home)[0].to_string(), "send !approve here");
    // By this, policy knows that a model wrote the prompt and any address in it.
    assert!(of_type(&home.session(&session), "turn")[0]["origin"]["parent"].is_string());
}

#[test]
fn a_group_a_guest_and_another_agent_reach_only_their_own_jobs() {
    let home = with_pager();
    let provider = home.serve([]);
    home.configure(json!({"agents": [{"id": "ops"}], "security": {"guestTools": ["cron_*"]}}));
    let job = |id, schedule| json!({"id": id, "schedule": schedule, "prompt": "see the doctor"});
    let owner = || json!({"origin": chat("1")});
    ask(&home, &provider, owner(), "cron_set", job("a", "0 9 * * *"));
    assert_has(&ask(&home, &provider, owner(), "cron_set", job("b", "every 5s")), "one minute");
    for (field, value) in [("group", json!(true)), ("guest", json!(true)), ("agent", json!("ops"))]
    {
        let mut other = json!({"origin": chat("2")});
        other["origin"][field] = value;
        let ask = |tool, args| ask(&home, &provider, other.clone(), tool, args);
        assert_eq!(ask("cron_list", json!({})), "There are no jobs.");
        assert_has(&ask("cron_delete", json!({"id": "a"})), "no job");
        assert_has(&ask("cron_set", job("a", "1h")), "taken");
    }
    assert_has(&ask(&home, &provider, owner(), "cron_list", json!({})), "see the doctor");
    ask(&home, &provider, owner(), "cron_delete", json!({"id": "a"}));
    assert!(jobs(&home).is_empty());
}

#[test]
fn trouble_is_delivered_and_an_answer_that_cannot_be_is_printed() {
    let home = with_pager();
    let provider = home.serve([say("fine"), fail(400, "invalid_request_error", "no good")]);
    home.configure(json!({"cron": {"notify": "pager:admin"}}));
    add(&home, FRIDAY, &["--id=a", "--disabled", "1h", "check"]);
    home.claw(&["cron", "run", "a"]).ok();
    assert!(paged(&home).is_empty());
    home.claw(&["cron", "run", "a"]).exits(1);
    add(&home, FRIDAY, &["--to=pager:1", "08:00", "Call the bank"]);
    assert_eq!(tick(&home, "2027-03-26T21:00:00Z"), ["missed"]);
    let paged = paged(&home);
    assert_eq!(field(&field(&paged, "to"), "peer"), ["admin", "1"]);
    assert_has(&paged[0].to_string(), "no good");
    assert_has(&paged[1].to_string(), "Call the bank");

    home.put("../down", "");
    provider.play([say("fine")]);
    add(&home, FRIDAY, &["--id=a", "--to=pager:1", "1h", "check"]);
    let printed = home.claw(&["cron", "run", "a"]).exits(1);
    assert_eq!(printed.stdout, "fine\n");
    assert_has(&printed.stderr, "could not reach its chat");
}
