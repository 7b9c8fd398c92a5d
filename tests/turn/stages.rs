//! Stages by hand, and other programs in their place.

use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::*;

fn swap(home: &Home, stage: &str, body: &str) {
    home.configure(
        json!({"stages": {stage: [home.script(home.root.join(format!("my-{stage}")), body)]}}),
    );
}

#[test]
fn the_stages_make_a_round_as_a_plain_pipeline() {
    let home = Home::new();
    home.put("a.txt", "pelican\n");
    let _provider = home.serve([call("read_file", json!({"path": "a.txt"}))]);
    let printed =
        home.sh("set -o pipefail; tc-dispatch look | tc-model | tc-policy | tc-tool").ok();
    assert_has(printed.of_type("tool_result")[0]["output"].as_str().unwrap(), "pelican");
}

#[test]
fn each_stage_is_started_once_and_only_if_needed() {
    let home = Home::new();
    let provider = home.serve([say("no tools")]);
    for stage in ["dispatch", "session", "model", "policy", "render"] {
        swap(&home, stage, &format!(r#"echo {stage} >> ~/starts; exec tc-{stage} "$@""#));
    }
    let starts = || home.sh("sort ~/starts | xargs; rm ~/starts").ok().stdout;
    home.claw(&["hi"]).ok();
    assert_eq!(starts(), "dispatch model session\n");
    provider.play([
        call("list_files", json!({})),
        call("glob", json!({"pattern": "*"})),
        say("ok"),
    ]);
    home.claw(&["-v", "hi"]).ok();
    assert_eq!(starts(), "dispatch model policy render session\n");
}

#[test]
fn a_stage_that_crashes_or_prints_junk_is_named() {
    let faults = [
        "exit 0",
        "read -r _; kill -SEGV $$",
        "echo debugging; exec cat",
        r#"echo '{"type":"tool_call"}'; exec cat"#,
    ];
    for stage in ["dispatch", "session", "model", "policy"] {
        for fault in faults {
            let home = Home::new();
            let _provider = home.serve([call("list_files", json!({}))]);
            swap(&home, stage, fault);
            let printed = home.claw(&["--json", "-s", "s", "hi"]).exits(1);
            assert_has(&printed.stderr, &format!("the {stage} stage (my-{stage})"));
            assert_eq!(printed.events().pop().unwrap()["exit"], 1);
            if ["model", "policy"].contains(&stage) {
                assert_eq!(home.session("s").pop().unwrap()["type"], "done");
            }
        }
    }
}

#[test]
fn a_stage_that_does_nothing_is_not_asked_for_ever() {
    for stage in ["model", "policy"] {
        let home = Home::new();
        let _provider = home.serve([call("list_files", json!({}))]);
        swap(&home, stage, "exec cat");
        assert_has(&home.claw(&["hi"]).exits(1).stderr, &format!("my-{stage}"));
    }
}

#[test]
fn a_missing_stage_and_a_failing_renderer_are_named() {
    let home = Home::new();
    let _provider = home.serve([say("ok")]);
    swap(&home, "render", "exit 5");
    assert_has(&home.claw(&["-v", "hi"]).exits(1).stderr, "render stage");
    home.configure(json!({"stages": {"model": ["/no/such/program"]}}));
    assert_has(&home.claw(&["hi"]).exits(1).stderr, "/no/such/program");
}

#[test]
fn large_batches_in_both_directions_do_not_deadlock() {
    let home = Home::new();
    home.put("page", "many words on a line\n".repeat(1500));
    let reads = (0..30).fold(Reply::default(), |reply, n| {
        reply.and_call("read_file", json!({"path": "page", "offset": n}))
    });
    let provider = home.serve([reads.into(), say("ok")]);
    home.claw(&[
        "--set",
        "models.providers.mock.models=[{id: 'big', contextWindow: 9000000}]",
        "go",
    ])
    .ok();
    assert_eq!(provider.last().results().len(), 30);
}

#[test]
fn calls_run_once_and_in_order_whether_or_not_they_wait_for_their_verdicts() {
    let read = || json!({"path": "log"});
    let write = || json!({"command": "echo x >> log", "needs": ["write"]});
    let stored = |is_swapped: bool| {
        let home = Home::new();
        home.put("log", "");
        let _provider = home.serve([
            Reply::call("read_file", read()).and_call("list_files", json!({})).into(),
            Reply::call("read_file", read())
                .and_call("bash", write())
                .and_call("read_file", read())
                .into(),
            Reply::call("read_file", read()).and_call("no_such", json!({})).into(),
            say("done"),
        ]);
        // With another program among the stages, every call waits.
        if is_swapped {
            swap(&home, "session", r#"exec tc-session "$@""#);
        }
        let printed = home.claw(&["--json", "-s", "s", "--allow", "write", "hi"]).ok();
        let shown = printed.events().into_iter().filter(|event| event["seq"].is_u64());
        assert!(shown.eq(home.session("s")), "{}", printed.stdout);
        assert_eq!(home.read("log"), "x\n");
        let results = printed.of_type("tool_result");
        (field(&printed.events(), "type"), field(&results, "ok"), results[4]["output"].clone())
    };
    let direct = stored(false);
    assert_has(direct.2.as_str().unwrap(), "x");
    assert_eq!(direct, stored(true));
}

#[test]
fn a_stage_starts_as_any_program_does() {
    let home = Home::new();
    let _provider = home.serve([say("ok")]);
    // `yes` ends quietly only if SIGPIPE is not ignored.
    swap(&home, "model", "yes | head -n 0; ls /proc/$$/fd > ~/open; exec tc-model");
    let printed = home.claw(&["hi"]).ok();
    assert_eq!((printed.stdout.as_str(), printed.stderr.as_str()), ("ok\n", ""));
    let open = home.read(home.root.join("open"));
    assert!(open.lines().all(|fd| !(3..10).contains(&fd.parse::<u32>().unwrap())), "{open}");
}

#[test]
fn a_stage_that_is_stopped_may_print_as_it_tidies_up() {
    let home = Home::new();
    let _provider = home.serve([]);
    let trap = r#"trap 'sleep 0.05; echo "{}"; touch ~/tidied; exit' TERM"#;
    swap(&home, "model", &format!("{trap}; touch ~/ready; while sleep 0.01; do :; done"));
    let run = home.start(&["tinyclaw", "hi"]);
    wait_for("the stage", || home.has(home.root.join("ready")));
    run.signal(Signal::SIGTERM);
    run.wait().exits(143);
    assert!(home.has(home.root.join("tidied")));
}
