//! Each script in `scripts/recipes`, run as its comment says.

use super::*;

fn recipe(home: &Home, name: &str, args: &[&str]) -> Ran {
    home.run(&[&[repo("scripts/recipes").join(name).to_str().unwrap()], args].concat())
}

#[test]
fn review_commit_blocks_a_bad_commit_and_lets_a_good_one_by() {
    let home = Home::new();
    let provider =
        home.serve([say(r#"{"problems":["a key is committed"]}"#), say(r#"{"problems":[]}"#)]);
    home.put("app.py", "password = 'plum'\n");
    let hook = repo("scripts/recipes/review-commit");
    home.sh(&format!(
        "git init -q && git add . && mkdir -p .git/hooks && cp '{}' .git/hooks/pre-commit",
        hook.display()
    ))
    .ok();
    let commit = "git -c user.name=test -c user.email=test@example.com commit -qm change";
    assert_has(&home.sh(commit).exits(1).stderr, "a key is committed");
    assert_has(&provider.last().said().concat(), "+password = 'plum'");
    home.sh(commit).ok();
    home.sh(&format!("{commit} --allow-empty")).ok();
    assert_eq!(provider.count(), 2);
}

#[test]
fn triage_log_speaks_only_of_what_is_new_and_matters() {
    let home = Home::new();
    let provider = home.serve([say("NOTHING_TO_REPORT"), say("The disk is full.")]);
    for (log, mail, requests) in [
        ("fine\n", "", 0),
        ("fine\nERROR retry\n", "", 1),
        ("fine\nERROR retry\nfine\n", "", 1),
        ("ERROR retry\nFATAL no space\n", "The disk is full.\n", 2),
    ] {
        home.put("app.log", log);
        let printed = recipe(&home, "triage-log", &["app.log"]).ok();
        assert_eq!((printed.stdout + &printed.stderr, provider.count()), (mail.into(), requests));
    }
    assert_ne!(recipe(&home, "triage-log", &["missing.log"]).code, 0);
}

#[test]
fn classify_csv_adds_a_label_and_pays_once_within_its_cap() {
    let mut home = Home::new();
    let label = |request: &Request| if request.raw.contains("crashes") { "bug" } else { "praise" };
    let provider =
        home.serve([decide(move |request| say(&json!({"label": label(request)}).to_string()))]);
    home.put("t.csv", "id,the text\n1,it crashes\n2,lovely\n");
    home.set_env("MAX_COST", "0.0001");
    recipe(&home, "classify-csv", &["t.csv", "the text", "bug", "praise"]).exits(3);
    home.set_env("MAX_COST", 1);
    for _ in 0..2 {
        let table =
            recipe(&home, "classify-csv", &["t.csv", "the text", "bug", "praise"]).ok().stdout;
        ["id,the text,label,", "\n1,it crashes,bug,", "\n2,lovely,praise,"]
            .iter()
            .for_each(|row| assert_has(&table, row));
    }
    assert_eq!(provider.count(), 2);
}

#[test]
fn summarise_log_reads_every_part_and_then_their_summaries() {
    let mut home = Home::new();
    home.set_env("CHUNK", 200);
    let provider = home.serve([decide(|request| match request.raw.contains("worst first") {
        true => say("All is well."),
        false => say(&format!("up to {}", item_of(request))),
    })]);
    home.put("big.log", items(40));
    assert_eq!(recipe(&home, "summarise-log", &["big.log"]).ok().stdout, "All is well.\n");
    assert_has(&provider.last().said().concat(), "up to item-20\nup to item-30\nup to item-39");
    provider.play([say(&"wordy ".repeat(99))]);
    home.put("other.log", items(40));
    assert_has(&recipe(&home, "summarise-log", &["other.log"]).exits(1).stderr, "no shorter");
}

#[test]
fn fix_tests_goes_on_until_they_pass_or_the_tries_run_out() {
    let mut home = Home::new();
    home.put("code", "broken");
    home.script("check", "grep -q mended code || { echo 'expected mended'; exit 1; }");
    let edit = call("edit_file", json!({"path": "code", "old": "broken", "new": "mended"}));
    let provider = home.serve([say("No idea."), edit, say("Fixed.")]);
    recipe(&home, "fix-tests", &["./check"]).ok();
    assert_eq!((home.read("code").as_str(), provider.count()), ("mended", 3));
    assert_has(&provider.last().said().concat(), "expected mended");
    home.set_env("TRIES", 2);
    assert_has(&recipe(&home, "fix-tests", &["false"]).exits(1).stderr, "still fails");
    assert_eq!(provider.count(), 5);
}

#[test]
fn test_policy_finds_the_past_run_that_new_rules_would_stop() {
    let home = Home::new();
    let _provider = record(&home, Api::Chat);
    home.put("same.json5", "{}");
    home.put("strict.json5", "{security: {deny: ['bash(echo *)']}}");
    assert_has(&recipe(&home, "test-policy", &["same.json5", "s"]).ok().stdout, "same");
    assert_has(&recipe(&home, "test-policy", &["strict.json5"]).exits(1).stdout, "+decision: deny");
}

#[test]
fn shellcheck_finds_nothing() {
    let home = Home::new();
    if home.sh("command -v shellcheck").code != 0 {
        return skip_loudly("shellcheck is not installed");
    }
    home.sh(&format!("shellcheck '{}'/*", repo("scripts/recipes").display())).ok();
}
