//! What a search finds, and in what order. Ties go to the newer, so the wanted hit is added first.

use super::*;

#[test]
fn punctuation_forms_of_words_and_other_scripts_are_found() {
    let home = Home::new();
    let cases = [
        ("pin v3.4 in lib/x.py", "v3.4"),
        ("pin v4.3 and v3.9.4 in x/lib.py", "x/lib.py"),
        ("Don’t restart it", "don't"),
        ("We bought three bicycles", "who buys a bicycle?"),
        ("Lunch at the Café Zürich", "CAFE ZURICH"),
        ("It runs on PostgreSQL", "postgres"),
        ("数据库迁移安排在周五", "迁移是什么时候"),
        ("猫が庭で寝ている", "猫はどこ"),
        ("ｻｰﾊﾞｰを再起動した", "サーバー"),
        ("Резервная копия готова", "КОПИЯ"),
        ("Die Straße ist gesperrt", "STRASSE"),
        ("مَرْحَبًا بالعالم", "مرحبا"),
        ("To be, or not to be", "\"to be\""),
    ];
    add_texts(&home, &cases.map(|(text, _)| text));
    for (text, query) in cases {
        assert_eq!(best(&home, query), text, "{query}");
    }
    for query in ["", " ", "*", "\"", "-k", "NEAR(q", "q:* AND ^z", "what is the weather"] {
        assert_eq!(found(&home, query), [""; 0], "{query}");
    }
}

#[test]
fn an_answer_is_found_by_the_question_before_it_in_its_own_thread() {
    let home = Home::new();
    let said = |thread, text| json!({"thread": thread, "text": text});
    add(
        &home,
        &[
            said("a", "Which registrar holds the domain?"),
            said("b", "Lunch is ready"),
            said("a", "The one in Iceland"),
        ],
    );
    let mut hits = found(&home, "domain registrar");
    hits.sort();
    assert_eq!(hits, ["The one in Iceland", "Which registrar holds the domain?"]);
}

#[test]
fn a_reply_counts_for_what_was_asked_and_less_if_it_only_echoes() {
    let best_reply = |exchanges: [[&str; 2]; 2]| {
        let home = Home::new();
        for [first, reply] in exchanges {
            add(&home, &[first, reply].map(|text| json!({"thread": reply, "text": text})));
        }
        found(&home, "registrar").into_iter().find(|hit| !hit.contains("registrar")).unwrap()
    };
    let asked = [["We met. Which registrar?", "one"], ["We met a registrar. Why?", "two"]];
    assert_eq!(best_reply(asked), "one");
    let said = "the registrar sent invoices";
    assert_eq!(best_reply([[said, "paid them"], [said, "invoices again"]]), "paid them");
}

#[test]
fn the_rest_of_a_thread_tells_twins_apart() {
    let home = Home::new();
    for subject in ["billing", "search"] {
        let lines = [[subject].as_slice(), &["..."; 8], &["rolled back"]].concat();
        add(
            &home,
            &lines.iter().map(|text| json!({"thread": subject, "text": text})).collect::<Vec<_>>(),
        );
    }
    let hits = memory(&home, &["search", "billing rolled back"]).ok().events();
    assert_eq!(hits.iter().find(|hit| hit["text"] == "rolled back").unwrap()["thread"], "billing");
}

#[test]
fn a_named_author_comes_first() {
    let home = Home::new();
    let by = |author, text| json!({"author": author, "text": text});
    add(&home, &[by("Night Shift", "pump checked"), by("Reception", "pump is noisy")]);
    assert_eq!(best(&home, "what did the night shift say of the pump"), "pump checked");
    assert_eq!(found(&home, "reception"), ["pump is noisy"]);
}

#[test]
fn dates_in_a_query_pick_their_days() {
    let home = Home::new();
    let days = ["2031-04-09T23:30:00-05:00", "2031-06-20", "2032-06-02 08:00", "2032-12-30"];
    add(&home, &days.map(|at| json!({"text": format!("backup {}", at.len()), "at": at})));
    add(&home, &[json!({"text": "old paint", "at": "2027-01-04"})]);
    for (query, day) in [
        ("backup on 9 April 2031", days[0]),
        ("backup, Apr 9th", days[0]),
        ("what happened on the 9th of April?", days[0]),
        ("backup 2031-04-09", days[0]),
        ("backup in June 2031", days[1]),
        ("backup 2032-06", days[2]),
        ("backup on June 17, 2031", days[1]),
        ("the backup may fail", days[3]),
        ("backup on February 31", days[3]),
    ] {
        assert_eq!(memory(&home, &["search", query]).ok().events()[0]["at"], day, "{query}");
    }
    // Not earlier, as today may be the 9th of April.
    add_texts(&home, &["fresh paint"]);
    // One of the two holds even if midnight has just passed.
    assert_has(
        &[found(&home, "today"), found(&home, "yesterday")].concat().join(" "),
        "fresh paint",
    );
}

#[test]
fn a_question_prefers_the_kind_of_answer_that_it_wants() {
    let home = Home::new();
    let (when, place, count) = (
        "we moved the racks on Monday",
        "we moved the racks to Lyon",
        "we moved the racks, all 12",
    );
    add_texts(&home, &[when, place, count, "we moved the racks"]);
    assert_eq!(best(&home, "When were the racks moved?"), when);
    assert_eq!(best(&home, "Where were the racks moved?"), place);
    assert_eq!(best(&home, "How many racks were moved?"), count);
}

#[test]
fn an_old_rare_match_beats_a_crowd_even_in_a_huge_query() {
    let home = Home::new();
    add_texts(&home, &["the deploy needs quorum"]);
    add(
        &home,
        &(0..500).map(|n| json!({"text": format!("deploy w{n} w{}", n + 1)})).collect::<Vec<_>>(),
    );
    assert_eq!(best(&home, "deploy quorum"), "the deploy needs quorum");
    add_texts(&home, &["alpha beta"]);
    add(&home, &(0..600).map(|n| json!({"text": (["alpha", "beta"][n % 2])})).collect::<Vec<_>>());
    assert_eq!(best(&home, "beta alpha"), "alpha beta");
    let huge: Vec<String> = (0..5000).map(|n| format!("w{n}")).collect();
    assert_eq!(found(&home, &huge.join(" ")).len(), 10);
}

#[test]
fn a_word_finds_its_kin_after_itself_and_a_compound_either_way() {
    let home = Home::new();
    let texts =
        ["we paint on Sunday", "the painter is ill", "see the logfile", "a road trip", "my config"];
    add_texts(&home, &texts);
    assert_eq!(found(&home, "paint"), texts[..2]);
    assert_eq!(found(&home, "painter"), [texts[1], texts[0]]);
    for (query, text) in ["log files", "roadtrips", "configuration"].into_iter().zip(&texts[2..]) {
        assert_eq!(found(&home, query), [*text]);
    }
}
