//! When jobs come due.

use proptest::prelude::*;

use super::*;

#[test]
fn each_way_to_write_a_schedule_has_its_first_time() {
    let home = berlin();
    for (schedule, kind, first) in [
        ("0 9 * * 1-5", "cron", "2027-03-26T08:00:00Z"),
        ("0 9 * * 1", "cron", "2027-03-29T07:00:00Z"),
        ("0 9 * * 0", "cron", "2027-03-28T07:00:00Z"),
        ("0 9 * * 7", "cron", "2027-03-28T07:00:00Z"),
        ("0 9 * * sat,sun", "cron", "2027-03-27T08:00:00Z"),
        ("0 9 1 * 6", "cron", "2027-03-27T08:00:00Z"),
        (" */15\t* * * * ", "cron", "2027-03-26T06:15:00Z"),
        ("@daily", "cron", "2027-03-26T23:00:00Z"),
        ("every 2h", "every", "2027-03-26T08:00"),
        ("Every 1 hour 30 minutes", "every", "2027-03-26T07:30"),
        ("every day", "every", "2027-03-27T06:00"),
        ("1d", "every", "2027-03-27T06:00"),
        ("in 20m", "at", "2027-03-26T06:20"),
        ("+2 days", "at", "2027-03-28T06:00"),
        ("17:30", "at", "2027-03-26T16:30:00Z"),
        ("at 6:30", "at", "2027-03-27T05:30:00Z"),
        ("5:30 PM", "at", "2027-03-26T16:30:00Z"),
        ("Tomorrow at 9 am", "at", "2027-03-27T08:00:00Z"),
        ("2027-07-01 9:30", "at", "2027-07-01T07:30:00Z"),
        ("2027-07-01 17:30", "at", "2027-07-01T15:30:00Z"),
        ("2027-07-01T17:30:00-04:00", "at", "2027-07-01T21:30:00Z"),
    ] {
        let job = add(&home, FRIDAY, &["--", schedule, "hi"]);
        assert_eq!(job["type"], kind, "{schedule}");
        assert!(job["nextRun"].as_str().unwrap().starts_with(first), "{schedule}: {job}");
    }
}

#[test]
fn a_job_that_could_never_run_is_refused() {
    let home = berlin();
    for (args, cause) in [
        (&["61 * * * *", "hi"][..], "is no schedule"),
        (&["* * * * * *", "hi"], "is no schedule"),
        (&["0 9 * *", "hi"], "is no schedule"),
        (&["every 0s", "hi"], "is no schedule"),
        (&["soon", "hi"], "is no schedule"),
        (&["0 0 30 2 *", "hi"], "never comes"),
        (&["2020-01-01 10:00", "hi"], "in the past"),
        (&["1h", " "], "needs a prompt"),
        (&["1h", "hi", "--id", "../x"], "cannot be a name"),
        (&["1h", "hi", "--agent", "nobody"], "no agent"),
        (&["1h", "hi", "--model", "nope/x"], "no model"),
        (&["1h", "hi", "--think", "lots"], "think takes"),
        (&["1h", "hi", "--deny", "bsh"], "--deny bsh"),
        (&["1h", "hi", "--to", "telegram:1"], "not set up"),
        (&["1h", "hi", "--set", "security.safeMode=true"], "--set"),
    ] {
        assert_has(&cron(&home, FRIDAY, &[&["add"], args].concat()).exits(2).stderr, cause);
    }
    assert!(jobs(&home).is_empty());
}

#[test]
fn a_weekday_job_keeps_its_local_time_across_a_clock_change() {
    let home = berlin();
    let _provider = home.serve([say("ok")]);
    add(&home, FRIDAY, &["0 9 * * 1-5", "hi"]);
    assert!(tick(&home, "2027-03-26T07:59:00Z").is_empty());
    assert_eq!(tick(&home, "2027-03-26T08:00:00Z"), ["ok"]);
    assert_eq!(next(&home, "2027-03-26T08:01:00Z"), "2027-03-29T07:00:00Z");
}

#[test]
fn a_time_that_a_clock_change_skips_or_repeats_runs_once() {
    for (made, ticks, then) in [
        ("2027-03-28T00:00:00Z", ["03-28T01:00", "03-28T01:30"], "2027-03-29T00:30:00Z"),
        ("2027-10-31T00:00:00Z", ["10-31T00:30", "10-31T01:30"], "2027-11-01T01:30:00Z"),
    ] {
        let home = berlin();
        let provider = home.serve([say("ok")]);
        add(&home, made, &["30 2 * * *", "hi"]);
        let [first, second] = ticks.map(|time| format!("2027-{time}:00Z"));
        assert_eq!(tick(&home, &first), ["ok"]);
        assert!(tick(&home, &second).is_empty());
        assert_eq!((provider.count(), next(&home, &second)), (1, then.into()));
    }
}

#[test]
fn a_short_downtime_runs_a_job_late_and_a_long_one_misses_it() {
    let home = berlin();
    let provider = home.serve([say("ok")]);
    add(&home, FRIDAY, &["30 8 * * *", "hi"]);
    assert_eq!(tick(&home, "2027-03-26T07:31:00Z"), ["ok"]);
    assert_eq!(tick(&home, "2027-03-27T21:00:00Z"), ["missed"]);
    assert!(tick(&home, "2027-03-27T21:01:00Z").is_empty());
    assert_eq!(tick(&home, "2027-04-20T06:40:00Z"), ["ok"]);
    assert_eq!(provider.count(), 2);
    assert_eq!(field(&log(&home), "status"), ["ok", "missed", "ok"]);
}

#[test]
fn an_interval_catches_up_once_and_keeps_its_beat() {
    let home = berlin();
    let _provider = home.serve([say("ok")]);
    add(&home, FRIDAY, &["every 6h", "hi"]);
    assert_eq!(tick(&home, "2027-04-02T09:00:00Z"), ["ok"]);
    assert_has(&next(&home, "2027-04-02T09:01:00Z"), "2027-04-02T12:00");
}

#[test]
fn a_clock_that_goes_back_repeats_nothing_and_a_wrong_one_stalls_nothing() {
    let home = berlin();
    let _provider = home.serve([say("ok")]);
    add(&home, FRIDAY, &["0 * * * *", "hi"]);
    assert_eq!(tick(&home, "2027-03-26T07:00:00Z"), ["ok"]);
    assert!(tick(&home, "2027-03-26T06:50:00Z").is_empty());
    assert!(tick(&home, "2027-03-26T07:00:30Z").is_empty());
    assert_eq!(tick(&home, "2037-01-01T00:00:00Z"), ["ok"]);
    assert_has(&next(&home, "2027-03-26T07:10:00Z"), "2027-03-26T07:1");
    assert!(tick(&home, "2027-03-26T07:10:00Z").is_empty());
    assert_eq!(tick(&home, "2027-03-26T08:00:00Z"), ["ok"]);
}

#[test]
fn a_job_for_one_time_runs_once_and_is_gone() {
    let home = berlin();
    let _provider = home.serve([say("Tea is ready")]);
    add(&home, FRIDAY, &["in 5m", "tea"]);
    assert_eq!(cron(&home, "2027-03-26T06:06:00Z", &["tick"]).ok().stdout, "Tea is ready\n");
    assert!(jobs(&home).is_empty());
    assert_eq!(next(&home, FRIDAY), "");
}

#[test]
fn nothing_disabled_comes_due() {
    let home = berlin();
    let _provider = home.serve([say("ok")]);
    add(&home, FRIDAY, &["--id=a", "--disabled", "0 * * * *", "hi"]);
    assert!(tick(&home, "2027-03-26T07:00:00Z").is_empty());
    cron(&home, "2027-03-26T07:10:00Z", &["enable", "a"]).ok();
    assert_eq!(next(&home, "2027-03-26T07:10:00Z"), "2027-03-26T08:00:00Z");
    home.configure(json!({"cron": {"enabled": false}}));
    assert!(tick(&home, "2027-03-26T08:00:00Z").is_empty());
    assert_eq!(next(&home, "2027-03-26T08:00:00Z"), "");
    home.configure(json!({"cron": {"enabled": true, "graceSec": 60}}));
    assert_eq!(tick(&home, "2027-03-26T08:05:00Z"), ["missed"]);
    cron(&home, FRIDAY, &["disable", "a"]).ok();
    assert!(tick(&home, "2027-03-26T09:00:00Z").is_empty());
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn any_schedule_is_refused_or_is_due_later(
        schedule in r"(every |in |at |@)?([0-9]{1,12}[smhdwy:]?|[*LW#?é]|[0-9][-/,][0-9]| ){1,9}",
    ) {
        let ran = cron(&berlin(), FRIDAY, &["add", "--json", "--", &schedule, "hi"]);
        match ran.code {
            0 => prop_assert!(events(&ran.stdout)[0]["nextRun"].as_str().unwrap() > FRIDAY),
            code => prop_assert_eq!(code, 2, "{}", ran.stderr),
        }
    }
}
