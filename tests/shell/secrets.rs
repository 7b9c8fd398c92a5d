//! Secrets stay out of a command's reach.

use serde_json::json;

use super::rig::*;
use crate::support::*;

const SECRETS: [&str; 5] =
    [".env", "api/.env.production", "a/b/c/server.key", "infra/.aws/config", "id_rsa"];

fn home_with_secrets() -> Home {
    let home = Home::new();
    for name in SECRETS {
        home.put(name, "TOKEN=canary\n");
    }
    home.put(".env.example", "plum\n");
    home
}

#[test]
fn a_workspaces_secrets_cannot_be_read() {
    for system in all_systems() {
        let home = home_with_secrets();
        home.sh("ln -s .env link").ok();
        let mut turn = Turn::start(&home, system);
        let attempts = [
            "grep -r . .",
            "cat link",
            "cp .env $TMPDIR/e; cat $TMPDIR/e",
            "cat /proc/$PPID/cwd/.env",
        ];
        let output = turn.output(&attempts.join(";"), NONE);
        assert!(output.contains("plum") && !output.contains("canary"), "{system:?}: {output}");
        assert_has(
            &turn.succeeds("cat .env", &[&format!("read({}/.env)", home.workspace.display())]),
            "canary",
        );
    }
}

#[test]
fn write_neither_shows_nor_harms_them() {
    for system in whole_systems() {
        let home = home_with_secrets();
        let mut turn = Turn::start(&home, system);
        for command in
            ["echo x >> .env", "rm .env", "mv .env plain", "ln .env plain", "umount .env"]
        {
            turn.fails(command, WRITE);
        }
        assert_has(&turn.succeeds("cat .env", WRITE), "hidden");
        assert_lacks(&turn.succeeds("mv api moved && grep -r . .", WRITE), "canary");
        assert_lacks(&turn.succeeds("grep -r . .", NONE), "canary");
        assert_lacks(&turn.succeeds("grep -r . .", WRITE), "canary");
        assert_eq!(
            home.read(".env") + &home.read("moved/.env.production"),
            "TOKEN=canary\n".repeat(2)
        );
    }
}

#[test]
fn the_sandbox_follows_changes_within_a_turn() {
    for system in all_systems() {
        let home = home_with_secrets();
        let mut turn = Turn::start(&home, system);
        turn.succeeds("true", NONE);
        home.put("later.txt", "pear");
        home.sh("echo canary > saved && mv saved .env").ok();
        assert_eq!(turn.succeeds("cat later.txt", NONE), "pear");
        assert_lacks(&turn.output("cat .env", NONE), "canary");
        turn.succeeds("mkdir -p a/b/new && echo canary > a/b/new/.env", HOST);
        assert_lacks(&turn.output("cat a/b/new/.env", NONE), "canary");
    }
}

#[test]
fn git_never_records_a_secret_or_its_cover() {
    for system in whole_systems() {
        let home = Home::new();
        home.put("tests/fixture.key", "fixture\n");
        home.put("tracked/.env", "A=1\n");
        commit_all(&home);
        home.put("odd [name]/.env", "canary\n");
        let mut turn = Turn::start(&home, system);
        assert_eq!(turn.succeeds("cat tests/fixture.key", WRITE), "fixture\n");
        let files =
            turn.succeeds("touch new && git add -A && git commit -qm next && git ls-files", WRITE);
        assert_eq!(files, "new\ntests/fixture.key\ntracked/.env\n");

        std::fs::write(home.workspace.join("tracked/.env"), "A=canary\n").unwrap();
        let output = turn.output(
            "cat tracked/.env; git diff; git commit -qam last; git show HEAD:tracked/.env",
            WRITE,
        );
        assert!(output.contains("A=1") && !output.contains("canary"), "{output}");
    }
}

#[test]
fn the_settings_change_the_list() {
    let home = home_with_secrets();
    home.put("vault.yml", "canary");
    home.put("conf/db.ini", "canary");
    home.put("open.key", "pear");
    home.configure(json!({"sandbox": {"secrets": ["vault.*", "conf/db.ini", "!open.key"]}}));
    let output = Turn::start(&home, System::AsItIs).output("grep -r . .", NONE);
    assert!(output.contains("pear") && !output.contains("canary"), "{output}");
}

#[test]
fn a_home_as_workspace_keeps_its_dot_names() {
    for system in all_systems() {
        let mut home = Home::new();
        home.workspace = home.root.clone();
        for name in [".ssh/id_ed25519", ".bashrc", ".config/app/token", ".tc/sessions/s.jsonl"] {
            home.put(name, "canary");
        }
        home.put("notes.txt", "plum");
        let mut turn = Turn::start(&home, system);
        for leave in [NONE, WRITE] {
            let output = turn.output("grep -r . .", leave);
            assert!(output.contains("plum") && !output.contains("canary"), "{system:?}: {output}");
        }
        turn.succeeds("echo x >> notes.txt && touch project/new", WRITE);
        for command in ["echo x >> .bashrc", "touch .bash_profile", "mv .ssh ssh"] {
            turn.fails(command, WRITE);
        }
    }
}

#[test]
fn our_own_state_is_shut_wherever_it_is() {
    for system in all_systems() {
        let mut home = Home::new();
        home.set_env("TINYCLAW_HOME", home.workspace.join("var/state").display());
        home.put("var/state/sessions/s.jsonl", "canary");
        home.put("../.ssh/config", "canary");
        home.put("../notes", "plum");
        let wide = ["write", &format!("read({})", home.root.display())];
        let mut turn = Turn::start(&home, system);
        let output = turn.output("grep -r . ~", &wide);
        assert!(output.contains("plum") && !output.contains("canary"), "{system:?}: {output}");
        for command in ["echo {} > var/state/config.json5", "mv var moved"] {
            turn.fails(command, &wide);
        }
    }
}

#[test]
fn credentials_leave_the_environment() {
    let mut home = Home::new();
    home.set_env("OPENAI_API_KEY", "provider-key-value");
    for (name, value) in [
        ("GITHUB_TOKEN", "x"),
        ("DATABASE_URL", "db://u:p@h/d"),
        ("NPM_TOKEN", "x"),
        ("KEYBOARD", "x"),
    ] {
        home.set_env(name, value);
    }
    home.configure(json!({"sandbox": {"passEnv": ["NPM_TOKEN", "OPENAI_API_KEY"]}}));
    let mut turn = Turn::start(&home, System::AsItIs);
    let names = "compgen -e | grep -E 'OPENAI|TOKEN|DATABASE|KEYBOARD' | sort | xargs";
    assert_eq!(turn.succeeds(names, NONE), "KEYBOARD NPM_TOKEN\n");
    assert_eq!(turn.succeeds(names, HOST), "DATABASE_URL GITHUB_TOKEN KEYBOARD NPM_TOKEN\n");
}

#[test]
fn secrets_beside_scripts_and_skills_are_hidden_and_named_certificates_are_not() {
    for system in all_systems() {
        let mut home = Home::new();
        for folder in ["../scripts", "../.tc/skills/mail", "../kit/app"] {
            home.put(format!("{folder}/.env"), "canary\n");
            home.put(format!("{folder}/run"), "plum\n");
        }
        home.set_env("PATH", format!("{}:{}/scripts", home.env["PATH"], home.root.display()));
        home.set_env("SSL_CERT_FILE", home.put(home.root.join("company.pem"), "plum\n").display());
        home.configure(json!({"sandbox": {"readable": ["~/kit"]}}));
        let command = "cat ~/{scripts,.tc/skills/mail,kit/app}/{.env,run} $SSL_CERT_FILE";
        let output = Turn::start(&home, system).output(command, NONE);
        assert!(
            output.matches("plum").count() == 4 && !output.contains("canary"),
            "{system:?}: {output}"
        );
    }
}
