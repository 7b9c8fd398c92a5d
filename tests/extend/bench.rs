use super::*;
use crate::support::bench;

/// Beside one with none, a turn with each kind of extension installed and not used.
#[test]
#[ignore = "a benchmark"]
fn bench_idle_extensions() {
    let measure = |job: &str, install: fn(&Home)| {
        let home = Home::new();
        let _provider = home.serve_canned(&[Reply::text("ok")]);
        install(&home);
        let timing = bench::time(&home, 60, "tinyclaw --no-session hi");
        bench::report(job, timing);
    };
    measure("A turn with no extensions", |_| {});
    measure("A turn with 50 drop-in tools", |home| {
        (0..50).for_each(|n| drop(tool(home, home.state.join(format!("tools/t{n}")), "")));
    });
    measure("A turn with the 4 bundled plugins", |home| {
        home.configure(json!({"plugins": {"enable": ["bookmarks", "greet", "guard", "parrot"]}}));
    });
    measure("A turn with an MCP server that is not called", |home| {
        home.configure(json!({"mcp": {"servers": {"me": {"command": ["tc-mcp", "serve"]}}}}));
    });
}
