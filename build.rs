//! Links the programs of a turn so that they start sooner and map less. tinyclaw-speed(7) says why.

use std::{env, fs, io, process::Command};

/// Each program, with how it is linked. `tc-model` needs the system's own resolver, and it and
/// `tc-policy` give outside input to C code, so those two stay at random addresses.
const PROGRAMS: [(&str, Link); 6] = [
    ("tinyclaw", Link::Static),
    ("tc-dispatch", Link::Static),
    ("tc-session", Link::Static),
    ("tc-tool", Link::Static),
    ("tc-policy", Link::StaticAnywhere),
    ("tc-model", Link::Shared),
];

#[derive(Clone, Copy)]
enum Link {
    Static,
    StaticAnywhere,
    Shared,
}

/// Linker scripts that stand in for shared libraries, as cargo cannot link only some programs statically.
const UNWINDER: (&str, &str) = ("libgcc_s.so", "INPUT(-l:libgcc_eh.a)");
const MATHS: (&str, &str) = ("libm.so", "INPUT(-l:libm.a)");
const LIBC: (&str, &str) = ("libc.so", "GROUP(-l:libc.a -l:libgcc.a -l:libgcc_eh.a)");

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=link");
    if var("PROFILE") != "release" || !var("TARGET").ends_with("linux-gnu") {
        return Ok(());
    }
    let all = stand_ins("static", &[UNWINDER, MATHS, LIBC])?;
    let unwinder = stand_ins("shared", &[UNWINDER])?;
    for (program, link) in PROGRAMS {
        let libraries = match link {
            Link::Static => vec![all.clone(), "-static".into(), "-no-pie".into()],
            Link::StaticAnywhere => vec![all.clone(), "-static-pie".into()],
            Link::Shared => vec![unwinder.clone()],
        };
        let order = vec![format!("-T{}/link/{program}.ld", var("CARGO_MANIFEST_DIR"))];
        // Or lld leaves the file in the page cache in far smaller pieces than a copy of it gets.
        let output = vec!["-Wl,--mmap-output-file".into()];
        // Not every system has the archives, and not every linker these options.
        for arg in [libraries, order, output].into_iter().filter(|args| links(args)).flatten() {
            println!("cargo::rustc-link-arg-bin={program}={arg}");
        }
    }
    Ok(())
}

/// Writes scripts to a folder, and gives the option that has the linker look there first.
fn stand_ins(name: &str, scripts: &[(&str, &str)]) -> io::Result<String> {
    let folder = format!("{}/{name}", var("OUT_DIR"));
    fs::create_dir_all(&folder)?;
    scripts.iter().try_for_each(|(file, text)| fs::write(format!("{folder}/{file}"), text))?;
    Ok(format!("-L{folder}"))
}

/// Whether an empty program that is linked with `args` runs here.
fn links(args: &[String]) -> bool {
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
