//! Search by meaning: on a real MiniLM, and on a mock for what goes wrong with a hosted one.

use std::sync::{Arc, Mutex};

use super::*;

#[derive(Default)]
struct Service {
    is_down: bool,
    /// Numbers added to each vector, as when a name comes to mean another model.
    padding: usize,
    embedded: Vec<String>,
}

/// Its models know two subjects, and `mirror` has them the other way round.
fn serve(home: &Home) -> (Server, Arc<Mutex<Service>>) {
    let service = Arc::new(Mutex::new(Service::default()));
    let shared = service.clone();
    let server = Server::start(move |request| answer(&request, &mut shared.lock().unwrap()));
    use_model(home, &format!("{}/v1", server.url));
    (server, service)
}

fn answer(request: &HttpRequest, service: &mut Service) -> HttpResponse {
    let refuse =
        |status, message| HttpResponse::json(status, json!({"error": {"message": message}}));
    let body: Value = serde_json::from_slice(&request.body).unwrap();
    let input: Vec<String> = serde_json::from_value(body["input"].clone()).unwrap();
    if request.headers.get("authorization") != Some(&format!("Bearer {KEY}")) {
        return refuse(401, format!("bad key {:?}", request.headers.get("authorization")));
    }
    if request.path != "/v1/embeddings" || input.is_empty() || input.iter().any(String::is_empty) {
        return refuse(400, "bad request".into());
    }
    if service.is_down {
        return refuse(503, "down for now".into());
    }
    let entry = |(index, text): (usize, &String)| {
        let has = |words: [&str; 2]| f32::from(words.iter().any(|word| text.contains(word)));
        let mut vector = vec![has(["puppy", "dog"]), 0.1, has(["invoice", "bill"])];
        if body["model"] == "mirror" {
            vector.reverse();
        }
        vector.extend(vec![0.0; service.padding]);
        json!({"index": index, "embedding": vector})
    };
    let data: Vec<Value> = input.iter().enumerate().map(entry).rev().collect();
    service.embedded.extend(input);
    HttpResponse::json(200, json!({"data": data}))
}

pub fn use_model(home: &Home, url: &str) {
    let provider = json!({"api": "openai-completions", "baseUrl": url, "apiKeys": ["${MOCK_KEY}"]});
    home.configure(json!({
        "models": {"providers": {"vectors": provider}},
        "memory": {"embeddingModel": "vectors/plain"},
    }));
}

#[test]
fn a_real_model_finds_what_shares_no_word_with_the_query() {
    let Some(llama) = Llama::embedder() else { return };
    let home = Home::new();
    let cases = [
        ("Logins use single sign-on with a hardware token", "how does authentication work"),
        ("The puppy needs her shots in spring", "dog vaccination"),
        ("We owe the landlord 900 euros", "rent debt"),
    ];
    add_texts(&home, &cases.map(|(text, _)| text));
    assert_eq!(found(&home, cases[0].1), [""; 0]);

    use_model(&home, &llama.url);
    let longer_than_its_window = format!("ticket QX-7731 {}", "glacier ".repeat(900));
    assert_eq!(add_texts(&home, &[&longer_than_its_window]).stderr, "");
    for (text, query) in cases {
        assert_eq!(best(&home, query), text);
    }
    assert_eq!(best(&home, "QX-7731"), longer_than_its_window);
}

#[test]
fn the_weight_sets_meaning_against_words() {
    let home = Home::new();
    let _service = serve(&home);
    add_texts(&home, &["a puppy", "a walk to pay the invoice"]);
    for (weight, wanted) in [(0.0, "a walk to pay the invoice"), (0.9, "a puppy")] {
        home.configure(json!({"memory": {"vectorWeight": weight}}));
        assert_eq!(best(&home, "dog walk"), wanted);
    }
    assert_eq!(texts(&home, &["search", "--scope", "guest", "dog"]), [""; 0]);
    memory(&home, &["forget", "1"]).ok();
    assert_eq!(found(&home, "dog"), [""; 0]);
}

#[test]
fn an_outage_leaves_words_and_is_made_up_for_later() {
    let home = Home::new();
    let (_server, service) = serve(&home);
    service.lock().unwrap().is_down = true;
    assert_has(&add_texts(&home, &["a puppy", "an invoice"]).stderr, "down for now");
    let searched = memory(&home, &["search", "puppy"]).ok();
    assert_has(&searched.stdout, "a puppy");
    assert_has(&searched.stderr, "by words alone");
    memory(&home, &["embed"]).exits(75);

    service.lock().unwrap().is_down = false;
    assert_eq!(found(&home, "dog"), ["a puppy"]);
    assert_eq!(found(&home, "bill"), ["an invoice"]);
    assert_eq!(service.lock().unwrap().embedded, ["a puppy", "an invoice", "dog", "bill"]);
}

#[test]
fn vectors_of_different_models_never_mix() {
    let home = Home::new();
    let (_server, service) = serve(&home);
    add_texts(&home, &[["an invoice"; 70].as_slice(), &["a puppy"]].concat());
    home.configure(json!({"memory": {"embeddingModel": "vectors/mirror"}}));
    let searched = memory(&home, &["search", "dog"]).ok();
    assert_eq!(searched.stdout, "");
    assert_has(&searched.stderr, "tc-memory embed");
    memory(&home, &["embed"]).ok();
    assert_eq!(found(&home, "dog"), ["a puppy"]);

    service.lock().unwrap().padding = 2;
    assert_has(&memory(&home, &["search", "dog"]).ok().stderr, "embed --again");
    memory(&home, &["embed", "--again"]).ok();
    assert_eq!(found(&home, "dog"), ["a puppy"]);
}

#[test]
fn keys_are_neither_embedded_nor_shown() {
    let mut home = Home::new();
    let (_server, service) = serve(&home);
    add_texts(&home, &[&format!("note {KEY}")]);
    found(&home, &format!("query {KEY}"));
    assert_eq!(service.lock().unwrap().embedded, ["note [REDACTED]", "query [REDACTED]"]);

    home.set_env("MOCK_KEY", "sk-wrong-0123456789");
    let stderr = memory(&home, &["embed", "--again"]).exits(77).stderr;
    assert_has(&stderr, "bad key");
    assert_lacks(&stderr, "0123456789");
}
