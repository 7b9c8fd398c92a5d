//! Speed, on made-up notes whose words are as unevenly common as those of a language.

use std::{fmt::Write, time::Instant};

use super::*;
use crate::support::bench::{report, time};

const WORDS: f64 = 50_000.0;

/// A word of letters for each rank.
fn word(rank: u32) -> String {
    let syllable = |digit: char| {
        ["ba", "ko", "mi", "tu", "ra", "no", "pi", "du", "ga", "vo"][digit as usize - 48]
    };
    rank.to_string().chars().map(syllable).collect()
}

/// Notes of 20 words by Zipf's law, 30 to a thread, by 50 authors over three years.
fn fill(home: &Home, count: usize) {
    let (mut random, mut notes) = (fastrand::Rng::with_seed(1), String::new());
    for n in 0..count {
        let words: Vec<_> = (0..20).map(|_| word(WORDS.powf(random.f64()) as u32)).collect();
        let (thread, author) = (n / 30, random.u32(..50));
        let at =
            format!("{}-{:02}-{:02}", 2024 + thread % 3, 1 + thread / 3 % 12, 1 + thread / 36 % 28);
        let note = json!({"text": words.join(" "), "author": format!("user{author}"), "thread": format!("t{thread}"), "at": at});
        writeln!(notes, "{note}").unwrap();
    }
    home.put("notes.ndjson", notes);
    let start = Instant::now();
    let added = home.command(&["sh", "-c", "tc-memory add < notes.ndjson"]).status().unwrap();
    assert!(added.success());
    let rate = count as f64 / start.elapsed().as_secs_f64();
    report(&format!("Adding {count} memories"), format_args!("{rate:.0} a second"));
}

/// Gives vectors of 384 numbers that were written out beforehand, so that it costs next to nothing.
fn embedder() -> Server {
    let mut random = fastrand::Rng::with_seed(2);
    let mut vector = || json!((0..384).map(|_| random.i8(..)).collect::<Vec<_>>()).to_string();
    let vectors: Vec<_> = (0..1000).map(|_| vector()).collect();
    Server::start(move |request| {
        let body: Value = serde_json::from_slice(&request.body).unwrap();
        let entry = |(index, text): (usize, &Value)| {
            let pick =
                text.as_str().unwrap().bytes().map(usize::from).sum::<usize>() % vectors.len();
            format!(r#"{{"index":{index},"embedding":{}}}"#, vectors[pick])
        };
        let data: Vec<_> =
            body["input"].as_array().unwrap().iter().enumerate().map(entry).collect();
        let pieces = vec![format!(r#"{{"data":[{}]}}"#, data.join(",")).into()];
        HttpResponse { pieces, ..HttpResponse::json(200, json!({})) }
    })
}

fn measure(count: usize) {
    let home = Home::new();
    fill(&home, count);
    let words = |ranks: &[u32]| ranks.iter().map(|rank| word(*rank)).collect::<Vec<_>>().join(" ");
    let search = |query: &str| {
        assert_eq!(found(&home, query).len(), 10);
        time(&home, 15, &format!("exec tc-memory search '{query}'"))
    };
    let question = format!("when did user7 say {} in March 2025", words(&[60, 400, 3000, 20_000]));
    report(&format!("A question by keywords, {count} memories"), search(&question));
    report(&format!("The three commonest words, {count} memories"), search(&words(&[1, 2, 3])));

    let server = embedder();
    hybrid::use_model(&home, &format!("{}/v1", server.url));
    assert!(home.command(&["tc-memory", "embed"]).status().unwrap().success());
    report(&format!("The question by meaning too, {count} memories"), search(&question));
}

#[test]
#[ignore = "a benchmark"]
fn bench_a_hundred_thousand_memories() {
    measure(100_000);
}

#[test]
#[ignore = "a benchmark"]
fn bench_a_million_memories() {
    measure(1_000_000);
}
