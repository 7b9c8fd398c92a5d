//! Turns on a real llama.cpp server.

use crate::support::*;

#[test]
fn a_real_model_calls_a_tool_through_each_wire_format() {
    let Some(llama) = Llama::chat(4096) else { return };
    for api in APIS {
        let home = Home::new();
        home.put("notes.txt", "The secret word is pelican.\n");
        let url = format!("{}{}", llama.url, api.path());
        let system = "You are a concise assistant. Use tools when needed.";
        let prompt = "Read notes.txt and tell me the secret word.";
        let options = [
            "--bare",
            "--tools",
            "read_file",
            "--system",
            system,
            "--max-tokens",
            "200",
            "-s",
            "s",
        ];
        let printed = home
            .claw(&[&["--api-url", &url, "-m", "local"], &options[..], &[prompt]].concat())
            .ok();
        assert_eq!(field(&of_type(&home.session("s"), "tool_result"), "ok"), [true], "{api:?}");
        assert_has(&printed.stdout, "pelican");
    }
}
