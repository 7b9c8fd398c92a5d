//! Links the programs of a turn so that they start sooner and map less. `link/hot.ld` says how.

use std::env;

const HOT_PROGRAMS: [&str; 6] =
    ["tinyclaw", "tc-dispatch", "tc-session", "tc-model", "tc-policy", "tc-tool"];

fn main() {
    println!("cargo::rerun-if-changed=link/hot.ld");
    let var = |name| env::var(name).unwrap_or_default();
    // A linker that the user has chosen, such as mold, may not read linker scripts.
    let has_own_linker =
        !var("RUSTC_LINKER").is_empty() || var("CARGO_ENCODED_RUSTFLAGS").contains("link");
    if var("PROFILE") != "release" || !var("TARGET").ends_with("linux-gnu") || has_own_linker {
        return;
    }
    // With the unwinder linked in, there is one shared library less to load.
    println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    for program in HOT_PROGRAMS {
        println!("cargo::rustc-link-arg-bin={program}=-T{}/link/hot.ld", var("CARGO_MANIFEST_DIR"));
    }
    // These need no relocating then. The two that give outside input to C code stay at random addresses.
    for program in HOT_PROGRAMS.iter().filter(|name| !["tc-model", "tc-policy"].contains(name)) {
        println!("cargo::rustc-link-arg-bin={program}=-no-pie");
    }
}
