//! Where a path leads, and what kind of place that is.

use std::{fs, os::unix::fs::symlink, path::Path};

use proptest::prelude::*;
use tc_config::{
    Settings,
    access::{Access, Zone, resolve},
};

use crate::support::*;

#[test]
fn each_path_has_its_zone() {
    let home = Home::new();
    home.put("python/.env/bin/activate", "");
    home.put("values", "");
    home.sh("ln -s values .env.local; ln -s .env alias; ln -s .. up; ln -s ../gone dangling; ln -s loop loop").ok();
    let access =
        Access::new(&Settings { workspace: home.workspace.clone(), ..Settings::default() })
            .unwrap();
    let cases: [(Zone, &[&str]); 4] = [
        (
            Zone::Workspace,
            &[
                ".",
                "a/new",
                "up/project/a",
                ".env.example",
                "python/.env",
                ".git/HEAD",
                ".git/refs/heads/config",
                "fullchain.pem",
            ],
        ),
        (
            Zone::Protected,
            &[
                ".git/config",
                ".git/hooks/x",
                "sub/.GIT/hooks",
                ".git/modules/a/config",
                ".tinyclaw/tools/t",
            ],
        ),
        (
            Zone::Outside,
            &["..", "up/x", "dangling", "missing/../../x", "../project2", "/etc/passwd"],
        ),
        (
            Zone::Secret,
            &[
                ".env",
                "a/.ENV",
                ".env.local",
                "alias",
                "a/.ssh/config",
                "tls.key",
                "/etc/shadow",
                "~/.kube/config",
            ],
        ),
    ];
    for (zone, paths) in cases {
        for path in paths {
            assert_eq!(access.locate(Path::new(path)).unwrap().1, zone, "{path}");
        }
    }
    assert_eq!(access.zone(&access.state()[0].join("config.json5")), Zone::State);
    assert!(access.locate(Path::new("loop")).is_err());
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_path_leads_where_the_kernel_says(links in prop::collection::vec("(a|b|\\.\\.|x|y)(/(a|b|\\.\\.)){0,2}", 2), path in "((a|b|x|y|\\.|\\.\\.)/){1,4}") {
        let root = tempfile::tempdir().unwrap();
        let start = root.path().join("a/a");
        for folder in ["a/a", "a/b", "b/a", "b/b"] {
            fs::create_dir_all(start.join(folder)).unwrap();
        }
        symlink(&links[0], start.join("x")).unwrap();
        symlink(start.join(&links[1]), start.join("y")).unwrap();
        if let Ok(real) = fs::canonicalize(start.join(&path)) {
            prop_assert_eq!(resolve(&start.join(&path)).unwrap(), real);
        }
    }
}
