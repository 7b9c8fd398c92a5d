//! A real llama.cpp server. `scripts/test` provides the program and its models.

use std::{
    env,
    process::{Command, Stdio},
    sync::{Mutex, MutexGuard},
};

use super::{Running, free_port, repo, skip_loudly, wait_for};

/// Two servers at once would only slow each other down.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

pub struct Llama {
    /// Ends in `/v1`.
    pub url: String,
    _server: Running,
    _turn: MutexGuard<'static, ()>,
}

impl Llama {
    /// A tiny chat model with a window of this many tokens; `None`, loudly, if there is none.
    pub fn chat(window: u32) -> Option<Self> {
        let template = repo("scripts/local-model/tools.jinja");
        let args = [
            "-c",
            &window.to_string(),
            "--temp",
            "0",
            "--chat-template-file",
            template.to_str().unwrap(),
        ];
        Self::start("TINYCLAW_TEST_MODEL", &args)
    }

    /// A server of `/embeddings`.
    pub fn embedder() -> Option<Self> {
        Self::start("TINYCLAW_TEST_EMBEDDER", &["--embeddings"])
    }

    fn start(model_var: &str, args: &[&str]) -> Option<Self> {
        let (Ok(program), Ok(model)) = (env::var("TINYCLAW_TEST_LLAMA"), env::var(model_var))
        else {
            skip_loudly(&format!(
                "it needs TINYCLAW_TEST_LLAMA and {model_var}, which scripts/test sets"
            ));
            return None;
        };
        let turn = ONE_AT_A_TIME.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let port = free_port().to_string();
        let mut command = Command::new(program);
        command.args([
            "-m",
            &model,
            "--host",
            "127.0.0.1",
            "--port",
            &port,
            "-np",
            "1",
            "-t",
            "1",
            "--offline",
        ]);
        let server = Running::start(command.args(args).stdout(Stdio::null()).stderr(Stdio::null()));
        let client: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
        wait_for("llama.cpp", || {
            client.get(format!("http://127.0.0.1:{port}/health")).call().is_ok()
        });
        Some(Self { url: format!("http://127.0.0.1:{port}/v1"), _server: server, _turn: turn })
    }
}
