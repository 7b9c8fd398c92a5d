//! Links the programs of a turn so that they start sooner and map less. tinyclaw-speed(7) says why.

use std::{env, fs, io, process::Command};

const AT_A_FIXED_ADDRESS: &[&str] = &["tinyclaw", "tc-dispatch", "tc-session", "tc-tool"];
/// These give outside input to C code, so they pay for being relocated.
const AT_A_RANDOM_ADDRESS: &[&str] = &["tc-model", "tc-policy"];

/// Linker scripts that stand in for shared libraries, as cargo cannot link only some programs statically.
const STAND_INS: [(&str, &str); 3] = [
    ("libc.so", "GROUP(-l:libc.a -l:libgcc.a -l:libgcc_eh.a)"),
    ("libgcc_s.so", "INPUT(-l:libgcc_eh.a)"),
    ("libm.so", "INPUT(-l:libm.a)"),
];

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=link");
    if var("PROFILE") != "release" || !var("TARGET").ends_with("linux-gnu") {
        return Ok(());
    }
    let out = var("OUT_DIR");
    STAND_INS.iter().try_for_each(|(name, script)| fs::write(format!("{out}/{name}"), script))?;
    let stand_ins = format!("-L{out}");
    link(AT_A_FIXED_ADDRESS, &[&stand_ins, "-static", "-no-pie"]);
    link(AT_A_RANDOM_ADDRESS, &[&stand_ins, "-static-pie"]);
    link(AT_A_RANDOM_ADDRESS, &["-Wl,-z,pack-relative-relocs"]);
    let all = [AT_A_FIXED_ADDRESS, AT_A_RANDOM_ADDRESS].concat();
    // Or lld leaves a program in the page cache in far smaller pieces than a copy of it gets.
    link(&all, &["-Wl,--mmap-output-file"]);
    for program in all {
        link(&[program], &[&format!("-T{}/link/{program}.ld", var("CARGO_MANIFEST_DIR"))]);
    }
    Ok(())
}

/// Does nothing if `args` do not work: not every system has the archives, or every linker the options.
fn link(programs: &[&str], args: &[&str]) {
    if works(args) {
        for program in programs {
            args.iter().for_each(|arg| println!("cargo::rustc-link-arg-bin={program}={arg}"));
        }
    }
}

/// Whether an empty program that is linked with `args` runs here.
fn works(args: &[&str]) -> bool {
    let probe = format!("{}/probe", var("OUT_DIR"));
    let (source, flags) = (format!("{probe}.rs"), var("CARGO_ENCODED_RUSTFLAGS"));
    let mut rustc = Command::new(var("RUSTC"));
    rustc.args([&source, "-o", &probe, "--target", &var("TARGET")]);
    rustc.args(flags.split_terminator('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.args(args.iter().map(|arg| format!("-Clink-arg={arg}")));
    let succeeds = |command: &mut Command| command.output().is_ok_and(|it| it.status.success());
    fs::write(&source, "fn main() {}").is_ok()
        && succeeds(&mut rustc)
        && succeeds(&mut Command::new(&probe))
}

fn var(name: &str) -> String {
    env::var(name).unwrap_or_default()
}
