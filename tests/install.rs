//! The ways in: `scripts/quickstart`, `scripts/install` and the packages.

use std::{env, fs, os::unix::fs::symlink, path::Path};

use serde_json::json;

use crate::support::*;

fn home_with_programs() -> Home {
    let mut home = Home::new();
    home.set_env("TINYCLAW_BIN", bin_dir().display());
    home.set_env("PATH", "/usr/bin:/bin");
    home
}

/// A turn with a call, through a link, under cron's `PATH`.
fn assert_works(home: &Home, prefix: &Path) {
    let _provider = home.serve([call("bash", json!({"command": "echo $((6 * 7))"})), say("done")]);
    let link = home.root.join("link");
    symlink(prefix.join("bin/tinyclaw"), &link).unwrap();
    let printed = home.run(&[link.to_str().unwrap(), "--json", "--allow", "host", "hi"]).ok();
    assert_has(printed.of_type("tool_result")[0]["output"].as_str().unwrap(), "42");
    let share = prefix.join("share");
    for file in ["man/man1/tinyclaw.1", "tinyclaw/agent.sh", "tinyclaw/recipes/triage-log"] {
        assert!(share.join(file).is_file(), "{file}");
    }
}

fn script(home: &Home, name: &str, args: &[&str]) -> Ran {
    home.run(&[&[repo(name).to_str().unwrap()], args].concat())
}

#[test]
fn install_brings_programs_man_pages_and_completions() {
    let mut home = home_with_programs();
    let prefix = home.root.join("my prefix");
    home.set_env("PREFIX", prefix.display());
    script(&home, "scripts/install", &[]).ok();
    assert_works(&home, &prefix);

    home.set_env("SHARE", prefix.join("share").display());
    home.set_env("LC_ALL", "C.UTF-8");
    let pages = home.sh(r#"for page in "$SHARE"/man/*/*; do lexgrog "$page" && man --warnings -l "$page"; done"#).ok();
    assert_eq!(pages.stderr, "");
    assert_has(&pages.stdout, "tinyclaw - run an LLM agent for one turn");
    assert_has(&pages.stdout, "--max-rounds");

    let bash = r#". "$SHARE"/bash-completion/completions/tinyclaw
        COMP_WORDS=(tinyclaw --max-r) COMP_CWORD=1; _tinyclaw tinyclaw --max-r tinyclaw; echo "${COMPREPLY[@]}""#;
    assert_eq!(home.sh(bash).ok().stdout, "--max-rounds\n");
    let fish =
        r#"source $SHARE/fish/vendor_completions.d/tinyclaw.fish; complete -C "tinyclaw repl""#;
    assert_has(&home.run(&["fish", "--no-config", "-c", fish]).ok().stdout, "replay");
    home.sh(r#"zsh -n "$SHARE"/zsh/site-functions/_tinyclaw"#).ok();
}

#[test]
fn the_packages_unpack_into_a_working_toolkit() {
    for (kind, unpack) in [
        ("tar", "tar -xf dist/* -C root --strip-components 1"),
        ("deb", "dpkg-deb -x dist/* . && mv usr/* root"),
    ] {
        let mut home = home_with_programs();
        home.set_env("DIST", home.workspace.join("dist").display());
        // Compressing unoptimised programs would take minutes.
        home.set_env("DPKG_DEB_COMPRESSOR_TYPE", "none");
        home.script("quick/gzip", "exec cat");
        home.set_env("PATH", format!("{}/quick:/usr/bin:/bin", home.workspace.display()));
        script(&home, "scripts/package", &[kind]).ok();
        fs::create_dir(home.workspace.join("root")).unwrap();
        home.sh(unpack).ok();
        assert_works(&home, &home.workspace.join("root"));
    }
}

#[test]
fn quickstart_takes_a_key_from_the_environment() {
    let (mut home, provider) = (home_with_programs(), Provider::start([say("a summary")]));
    home.set_env("TINYCLAW_LOCAL_SERVERS", "");
    home.set_env("ANTHROPIC_BASE_URL", &provider.url);
    home.set_env("ANTHROPIC_API_KEY", KEY);
    assert_eq!(script(&home, "scripts/quickstart", &[]).ok().stdout, "a summary\n");
    assert_eq!(provider.last().key(), KEY);
}

#[test]
fn quickstart_finds_a_local_server_that_is_running() {
    let answer = bench::canned(&[Reply::text("hello")]);
    let other = Server::start(|_| HttpResponse::json(404, json!({})));
    let server = Server::start(move |request| match request.path.as_str() {
        "/models" => {
            HttpResponse::json(200, json!({"data": [{"id": "an-embedder"}, {"id": "talker"}]}))
        }
        _ => answer(request),
    });
    let mut home = home_with_programs();
    home.set_env("TINYCLAW_LOCAL_SERVERS", format!("{} {}", other.url, server.url));
    let printed = script(&home, "scripts/quickstart", &["hi"]).ok();
    assert_has(&printed.stderr, "using talker");
    assert_eq!(printed.stdout, "hello\n");
}

#[test]
fn quickstart_starts_llama_cpp_with_the_tiny_model_when_its_download_is_refused() {
    let (Ok(server), Ok(model)) =
        (env::var("TINYCLAW_TEST_LLAMA"), env::var("TINYCLAW_TEST_MODEL"))
    else {
        return skip_loudly("it needs llama.cpp and a model, which scripts/test provides");
    };
    let (mut home, hub) =
        (home_with_programs(), Server::start(|_| HttpResponse::json(403, json!({}))));
    home.set_env("TINYCLAW_LOCAL_SERVERS", "");
    home.set_env("HF_ENDPOINT", &hub.url);
    home.set_env(
        "PATH",
        format!("{}:/usr/bin:/bin", Path::new(&server).parent().unwrap().display()),
    );
    // The tests beside this one need a core too.
    home.set_env("LLAMA_ARG_THREADS", 1);
    fs::create_dir_all(home.root.join(".cache/tinyclaw")).unwrap();
    symlink(model, home.root.join(".cache/tinyclaw/smollm2-360m.gguf")).unwrap();
    home.put("notes.txt", "The secret word is pelican.\n");
    let printed =
        script(&home, "scripts/quickstart", &["Read notes.txt and tell me the secret word."]).ok();
    assert_has(&printed.stderr, "stands in");
    assert_has(&printed.stdout, "pelican");
}
