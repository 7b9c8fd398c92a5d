//! `read_file` and `view_image`.

use base64::prelude::*;
use proptest::prelude::*;

use super::*;

#[test]
fn offset_and_limit_count_lines_however_they_are_typed() {
    let home = Home::new();
    home.put("a.txt", (1..=30).map(|n| format!("{n}\n")).collect::<String>());
    for (offset, limit) in
        [(json!(20), json!(2)), (json!("20"), json!(" 2")), (json!(20.0), json!(2.0))]
    {
        let part =
            gives(&home, "read_file", json!({"path": "a.txt", "offset": offset, "limit": limit}));
        assert_eq!(part, "20\n21\n[there is more: pass offset 22]");
    }
    assert_eq!(
        gives(&home, "read_file", json!({"path": "a.txt", "offset": 29, "limit": 2})),
        "29\n30\n"
    );
    for bad in [json!("many"), json!(-1), json!(1.5), json!([1]), json!(true), json!("NaN")] {
        refuses(&home, "read_file", json!({"path": "a.txt", "limit": bad}), "`limit`");
    }
    refuses(
        &home,
        "read_file",
        json!({"path": "a.txt", "offset": 1e30}),
        "past its end, at line 30",
    );
    refuses(&home, "read_file", json!({"path": "a.txt", "column": 9}), "`column`");
    refuses(&home, "read_file", json!({"file": "a.txt"}), "`path` is missing");
    refuses(&home, "read_file", json!("{\"path\":"), "not a JSON object");
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let home = Home::new();
    for saved in ["é\ntwo\n".into(), "\u{feff}é\r\ntwo\r\n".into(), utf16("é\r\ntwo\r\n")] {
        home.put("a", saved);
        assert_eq!(gives(&home, "read_file", json!({"path": "a"})), "é\ntwo\n");
        assert_eq!(gives(&home, "grep", json!({"pattern": "^(é|two)$"})), "a:1:é\na:2:two\n");
    }
    home.put("a", b"caf\xe9");
    assert_eq!(gives(&home, "read_file", json!({"path": "a"})), "caf\u{fffd}");
    home.put("a", "");
    assert_eq!(gives(&home, "read_file", json!({"path": "a"})), "[the file is empty]");
    home.put("a", "GIF89a is a format\n");
    assert_eq!(gives(&home, "read_file", json!({"path": "a"})), "GIF89a is a format\n");
}

#[test]
fn what_is_no_text_file_is_named_at_once() {
    let home = Home::new();
    home.sh("mkfifo p; mkdir d; ln -s loop loop").ok();
    home.put("blob", b"\x7fELF\0\0");
    home.put("note", "plum\n");
    for (path, cause) in [
        ("p", "named pipe"),
        ("d", "folder"),
        ("blob", "binary"),
        ("gone", "gone: No such file"),
        ("loop", "links"),
        ("a\0b", "a"),
    ] {
        refuses(&home, "read_file", json!({"path": path}), cause);
    }
    refuses(&home, "edit_file", json!({"path": "p", "old": "a", "new": "b"}), "named pipe");
    refuses(
        &home,
        "write_file",
        json!({"path": "p", "content": "", "overwrite": true}),
        "named pipe",
    );
    refuses(&home, "grep", json!({"path": "p", "pattern": "."}), "named pipe");
    assert_eq!(gives(&home, "grep", json!({"pattern": "."})), "note:1:plum\n");
}

#[test]
fn an_image_reaches_the_model_in_each_wire_format() {
    let image = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";
    for api in APIS {
        let home = Home::new();
        home.put("shot.dat", image);
        let provider =
            home.serve_api(api, [call("view_image", json!({"path": "shot.dat"})), say("seen")]);
        home.claw(&["--tools", "view_image", "look"]).ok();
        assert_has(&provider.last().raw, &BASE64_STANDARD.encode(image));
        assert_has(&provider.last().raw, "image/png");
    }
    let home = Home::new();
    home.put("fake.png", "text");
    home.put("huge.png", [&image[..], &vec![0; 4_000_000]].concat());
    refuses(&home, "view_image", json!({"path": "fake.png"}), "not a PNG");
    refuses(&home, "view_image", json!({"path": "huge.png"}), "3.75 MB");
    refuses(&home, "read_file", json!({"path": "huge.png"}), "image/png");
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn following_the_notes_reads_the_whole_file(lines in prop::collection::vec(("[aé中🦀 ]{1,3}", 0..12_000usize), 1..6)) {
        let (home, mut read) = (Home::new(), String::new());
        let text = lines.iter().map(|(word, times)| word.repeat(*times)).collect::<Vec<_>>().join("\n") + ".";
        home.put("a", &text);
        let mut args = json!({"path": "a"});
        loop {
            let part = gives(&home, "read_file", args.clone());
            prop_assert!(part.len() < 30_100);
            let Some((part, note)) = part.split_once('[') else { break read += &part };
            let numbers: Vec<u64> = note.split([' ', ']']).flat_map(str::parse).collect();
            read += if numbers.len() == 2 { part.strip_suffix('\n').unwrap() } else { part };
            (args["offset"], args["column"]) = (json!(numbers[0]), json!(numbers.get(1)));
        }
        prop_assert!(read == text);
    }
}
