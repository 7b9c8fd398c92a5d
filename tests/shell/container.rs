//! The container back end: on Podman where it can run, and Docker's command line.

use std::net::TcpListener;

use nix::sys::signal::Signal;
use serde_json::json;

use super::rig::*;
use crate::support::*;

/// Makes an image of this machine's own bash and a few tools, so that no registry is needed.
const MAKE_IMAGE: &str = r#"
    tools=$(type -P bash cat sleep touch mv grep)
    libraries=$(ldd $tools | grep -o '/[^ :]*\.so[^ ]*' | sort -u)
    tar -chf ../image.tar --hard-dereference $tools $libraries 2>/dev/null
    podman import -q ../image.tar localhost/tinyclaw-test && podman run --rm --init --network=none --memory=64m localhost/tinyclaw-test bash -c true
"#;

fn podman_home() -> Option<Home> {
    let mut home = Home::new();
    home.set_env("PATH", format!("{}:/usr/sbin:/sbin", home.env["PATH"]));
    // A store of its own, which goes with the home.
    let (root, run) = (home.root.join(".store"), home.root.join(".run"));
    let storage = format!(
        "[storage]\ndriver = \"vfs\"\ngraphroot = {root:?}\nrootless_storage_path = {root:?}\nrunroot = {run:?}\n"
    );
    home.set_env("CONTAINERS_STORAGE_CONF", home.put("../.storage.conf", storage).display());
    // A nested machine may have lower limits than the default ones, and cgroups that crun refuses.
    let modest = "[engine]\nruntime = \"runc\"\n[containers]\ndefault_ulimits = [\"nofile=1024:1024\", \"nproc=1024:1024\"]\n";
    home.set_env("CONTAINERS_CONF", home.put("../.containers.conf", modest).display());
    let limits = json!({"image": "localhost/tinyclaw-test", "memoryMib": 64, "cpus": 0.5, "network": "host"});
    home.configure(json!({"sandbox": {"backend": "podman", "container": limits}}));
    let made = home.sh(MAKE_IMAGE);
    if made.code != 0 {
        skip_loudly(&format!("podman cannot run a container here: {}", made.stderr));
    }
    (made.code == 0).then_some(home)
}

#[test]
fn podman_confines_and_limits_a_command() {
    let Some(home) = podman_home() else { return };
    home.put("notes", "plum\n");
    home.put("odd, \"name\"/.env", "canary\n");
    home.put("../outside", "canary\n");
    home.put(".git/config", "");
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let dial = format!(
        "echo > /dev/tcp/127.0.0.1/{} && echo connected",
        server.local_addr().unwrap().port()
    );
    let limits = "cd /sys/fs/cgroup; cat memory.max cpu.max memory/memory.limit_in_bytes cpu/cpu.cfs_quota_us";
    let mut turn = Turn::start(&home, System::AsItIs);

    let looked = turn.output(
        &format!("cat notes */.env ../outside; touch new; echo pear > $TMPDIR/t; {dial}; {limits}"),
        NONE,
    );
    for part in ["plum", "hidden", "67108864", "50000", r#"["write"]"#] {
        assert_has(&looked, part);
    }
    assert!(
        !looked.contains("canary") && !looked.contains("connected") && !home.has("new"),
        "{looked}"
    );

    let changed = turn.output(
        &format!("cat $TMPDIR/t > new; echo x > .git/config; mv .git old; {dial}"),
        &["write", "net"],
    );
    assert_has(&changed, "connected");
    assert_eq!(home.read("new") + &home.read(".git/config"), "pear\n");
}

#[test]
fn a_container_ends_at_its_timeout_and_with_the_tool() {
    let (Some(home), nap) = (podman_home(), unique_nap()) else { return };
    let mut turn = Turn::start(&home, System::AsItIs);
    let stubborn = json!({"command": format!("trap '' TERM; sleep {nap}"), "timeout_s": 4});
    assert_has(&turn.call(stubborn, NONE).1, "timed out");
    wait_for("the container to die", || processes_with(&nap) == 0);

    turn.begin(json!({"command": format!("touch started; sleep {nap} | cat")}), WRITE);
    wait_for("the command", || home.has("started"));
    // Podman begins to pass signals on only once it has noted the start.
    wait_for("the engine", || !home.sh("podman ps -q").ok().stdout.is_empty());
    turn.tool.signal(Signal::SIGKILL);
    wait_for("the container to die", || processes_with(&nap) == 0);
    wait_for("its removal", || home.sh("podman ps -aq").ok().stdout.is_empty());
}

#[test]
fn docker_gets_the_limits_and_the_mounts() {
    let mut home = Home::new();
    home.script("../bin/docker", r#"shift 3; printf '%s\n' "$@""#);
    home.set_env("PATH", format!("{}/bin:{}", home.root.display(), home.env["PATH"]));
    home.configure(json!({"sandbox": {"backend": "docker", "passEnv": ["CI"]}}));
    let mut turn = Turn::start(&home, System::AsItIs);
    let tmp = turn.succeeds("echo -n $TMPDIR", HOST);
    let user = format!("{}:{}", nix::unistd::geteuid(), nix::unistd::getegid());
    let workspace = home.workspace.display();
    let expected = |network, mode| {
        format!(
            "--rm --init --label=tinyclaw=sandbox --read-only --cap-drop=ALL --security-opt=no-new-privileges \
             --pids-limit=1024 --memory=512m --memory-swap=512m --cpus=1 --network={network} --user={user} \
             --workdir={workspace} --env=TMPDIR={tmp} --env=HOME={tmp} --env=CI \
             --mount=type=bind,\"source={tmp}\",\"target={tmp}\" \
             --mount=type=bind,\"source={workspace}\",\"target={workspace}\"{mode} \
             --entrypoint=bash -- debian:stable-slim --norc -c -- ls "
        )
    };
    assert_eq!(turn.succeeds("ls", NONE).replace('\n', " "), expected("none", ",readonly"));
    assert_eq!(turn.succeeds("ls", &["write", "net"]).replace('\n', " "), expected("bridge", ""));
}

#[test]
fn a_missing_engine_runs_nothing() {
    let mut home = Home::new();
    home.set_env("PATH", bin_dir().display());
    home.configure(json!({"sandbox": {"backend": "docker"}}));
    assert_has(&Turn::start(&home, System::AsItIs).output("echo > ran", WRITE), "not on PATH");
    assert!(!home.has("ran"));
}
