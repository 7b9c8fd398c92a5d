//! The manual says what the programs do.

use std::fs;

use crate::support::*;

/// Fills each `<!-- output: COMMAND -->` or `<!-- markdown: COMMAND -->` up to its `<!-- end -->`.
fn regenerate(page: &str, home: &Home) -> String {
    let (mut fresh, mut lines) = (String::new(), page.split_inclusive('\n'));
    while let Some(line) = lines.next() {
        fresh.push_str(line);
        let marker = line
            .trim_end()
            .strip_prefix("<!-- ")
            .and_then(|rest| rest.strip_suffix(" -->")?.split_once(": "));
        if let Some((kind @ ("output" | "markdown"), command)) = marker {
            let printed = home.sh(command).ok().stdout;
            let printed: String =
                printed.trim_end().lines().map(|line| format!("{}\n", line.trim_end())).collect();
            let fence = if kind == "output" { "```\n" } else { "" };
            let end = lines.find(|line| line.starts_with("<!-- end -->")).expect("an end marker");
            fresh.extend([fence, &printed, fence, end]);
        }
    }
    fresh
}

fn pages() -> Vec<String> {
    let names = fs::read_dir(repo("man"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.ends_with(".md")).collect()
}

#[test]
fn generated_parts_are_not_stale() {
    let home = Home::new();
    for name in pages() {
        let path = repo("man").join(&name);
        let page = fs::read_to_string(&path).unwrap();
        let fresh = regenerate(&page, &home);
        if fresh != page {
            assert!(
                std::env::var_os("UPDATE_MANUAL").is_some(),
                "{name} is stale: run this with UPDATE_MANUAL=1"
            );
            fs::write(path, fresh).unwrap();
        }
    }
}

#[test]
fn every_program_has_a_page_and_the_readme_lists_every_page() {
    for program in fs::read_dir(repo("bins"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
    {
        let page = fs::read_to_string(repo(&format!("man/{program}.1.md"))).expect(&program);
        assert_has(&page, &format!("<!-- output: {program} -h -->"));
    }
    let readme = fs::read_to_string(repo("README.md")).unwrap();
    pages().iter().for_each(|name| assert_has(&readme, &format!("man/{name}")));
}

#[test]
fn the_pages_are_alike_in_shape() {
    for name in pages() {
        let page = fs::read_to_string(repo("man").join(&name)).unwrap();
        let (topic, section) = name.trim_end_matches(".md").rsplit_once('.').unwrap();
        let start = format!("# {topic}({section})\n\n## Name\n\n{topic} - ");
        assert!(page.starts_with(&start), "{name} must start with:\n{start}");
        assert!(section != "1" || page.contains("\n## Synopsis\n"), "{name} has no synopsis");
        let (_, last) = page.rsplit_once("\n## ").unwrap();
        assert!(last.starts_with("See also\n"), "{name} must end with See also");
        for link in last.split("](").skip(1) {
            let (target, _) = link.split_once(')').unwrap();
            assert!(repo("man").join(target).exists(), "{name} links to {target}");
        }
    }
}

/// Each is a `sh` block after `<!-- example -->`, and runs in a small repository of its own.
#[test]
fn the_examples_run() {
    let mut count = 0;
    for name in pages().iter().map(|name| format!("man/{name}")).chain(["README.md".into()]) {
        let page = fs::read_to_string(repo(&name)).unwrap();
        for rest in page.split("<!-- example -->\n```sh\n").skip(1) {
            let (script, _) = rest.split_once("\n```").unwrap();
            let home = Home::new();
            let _provider = home.serve([say(r#"{"ok": true}"#)]);
            home.put("app.log", "ERROR the disk is full\n");
            home.put("tickets.csv", "id,text\n1,It is slow\n2,Where is my refund?\n");
            home.sh("git init -q && git add . && git -c user.name=t -c user.email=t@example.com commit -qm first").ok();
            let ran = home.sh(&format!("set -eo pipefail\n{script}"));
            assert_eq!(ran.code, 0, "{name}:\n{script}\n{}", ran.stderr);
            count += 1;
        }
    }
    assert!(count >= 10, "only {count} examples were found");
}
