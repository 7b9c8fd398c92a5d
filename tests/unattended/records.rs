//! Input as people save it, and CSV output.

use super::*;

fn inputs(home: &Home, input: impl AsRef<[u8]>, args: &[&str]) -> Vec<Value> {
    field(&batch(home, input, &[&["-j", "1"], args].concat()).ok().events(), "input")
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn cells(text: &str, delimiter: u8) -> Vec<Vec<String>> {
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .delimiter(delimiter)
        .from_reader(text.as_bytes());
    reader.deserialize().map(Result::unwrap).collect()
}

#[test]
fn ndjson_gives_the_same_records_however_it_was_saved() {
    let home = Home::new();
    let _provider = home.serve([say("ok")]);
    let clean = "{\"name\":\"café\"}\n{\"name\":\"a\u{2028}b\"}\n";
    let expected = events(clean);
    let joined = "\u{feff}{\"name\":\"café\"}\r\n \r\n\u{feff} {\"name\":\"a\u{2028}b\"}";
    for saved in [joined.into(), clean.replace('\n', "\r").into_bytes(), utf16(clean)] {
        assert_eq!(inputs(&home, saved, &["{{name}}"]), expected);
    }
}

#[test]
fn csv_gives_the_same_records_however_it_was_saved() {
    let home = Home::new();
    let _provider = home.serve([say("ok")]);
    let expected = [json!({"name": "café", "note": "a, b"}), json!({"name": "x", "note": "007"})];
    for saved in [
        "\u{feff}\r\nname,note\r\ncafé,\"a, b\"\r\n,\r\nx,007,,".into(),
        "name,note,\ncafé,\"a, b\",\nx,007,\n".into(),
        "name;note\rcafé;a, b\rx;007\r".into(),
        "sep=|\nname | note\ncafé | a, b\nx | 007\n".into(),
        utf16("\"name\"\t\"note\"\ncafé\ta, b\nx\t007\n"),
    ] {
        assert_eq!(inputs(&home, saved, &["--csv", "{{name}}"]), expected);
    }
    assert_eq!(
        inputs(&home, "a,b:c\n1,2:3\n", &["--csv", "--delimiter", ":", "{{c}}"]),
        [json!({"a,b": "1,2", "c": "3"})]
    );
    assert!(inputs(&home, "", &["--csv", "{{name}}"]).is_empty());
    assert_eq!(
        inputs(&home, "NAME,\nx,\n", &["--csv", "{{name}}{{column2}}"]),
        [json!({"NAME": "x", "column2": ""})]
    );
}

#[test]
fn input_that_would_be_misread_is_refused_with_its_cause() {
    let home = Home::new();
    let provider = home.serve([say("ok")]);
    for (input, format, code, cause) in [
        (&b"[\n{\"name\":1}\n]"[..], "-j1", 2, "jq -c '.[]'"),
        (b"{\n\"name\":1\n}", "-j1", 2, "several lines"),
        (b"{\"name\":\"caf\xe9\"}", "-j1", 1, "line 1 is not UTF-8"),
        (b"name,note\ncaf\xe9,x\n", "--csv", 1, "row 2 is not UTF-8"),
        (b"Sales report\nname,note\na,b\n", "--csv", 2, "title"),
        (b"Sales report,,\nname,note,n\na,b,c\n", "--csv", 2, "title"),
        (b"name,name\na,b\n", "--csv", 2, "two columns"),
        (b"name,note\na,b,c\n", "--csv", 1, "row 2 has 3 cells"),
        (b"name,note\na,\"b\nc,d\n", "--csv", 2, "row 2 of the CSV opens a quote"),
    ] {
        assert_has(&batch(&home, input, &[format, "{{name}}"]).exits(code).stderr, cause);
    }
    assert_eq!(provider.count(), 0);
}

#[test]
fn plain_lines_keep_their_indentation() {
    let home = Home::new();
    let provider = home.serve([say("ok")]);
    assert_eq!(inputs(&home, "  one\r\n\r\ncafé", &["--lines", "<{{line}}>"]), ["  one", "café"]);
    assert_has(&provider.requests()[0].said().concat(), "<  one>");
}

#[test]
fn chunks_are_whole_lines_packed_full_with_nothing_lost() {
    let home = Home::new();
    let _provider = home.serve([say("ok")]);
    let mut random = fastrand::Rng::with_seed(11);
    let mut line =
        |n| format!("  {n} {}\n", "é".repeat(if n == 40 { 600 } else { random.usize(..60) }));
    let log: String = (0..120).map(&mut line).collect();
    let chunks = inputs(&home, log.replace('\n', "\r\n"), &["--chunk", "1k", "summarise"]);
    let chunks: Vec<&str> = chunks.iter().map(|chunk| chunk.as_str().unwrap()).collect();
    assert_eq!(chunks.concat(), log);
    for pair in chunks.windows(2) {
        assert!(pair[0].ends_with('\n') && (pair[0].len() <= 1024 || pair[0].lines().count() == 1));
        assert!(pair[0].len() + pair[1].find('\n').unwrap() >= 1024);
    }
}

#[test]
fn any_table_comes_back_with_its_cells_as_they_were() {
    let home = Home::new();
    let _provider = home.serve([say("ok")]);
    let (mut random, pieces) = (
        fastrand::Rng::with_seed(3),
        ["a", "é", " ", "\"", ",", ";", "\t", "\n", "\r\n", "=", "0"],
    );
    for delimiter in *b",;\t" {
        let mut cell = || {
            (0..random.usize(..6)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>()
        };
        let mut table = vec![["id", "b", "c"].map(String::from).to_vec()];
        table.extend((0..12).map(|n| vec![n.to_string(), cell(), cell()]));
        let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
        table.iter().for_each(|row| writer.write_record(row).unwrap());
        let printed = batch(
            &home,
            writer.into_inner().unwrap(),
            &["-j", "2", "--csv", "--output", "csv", "{{id}}"],
        )
        .ok();
        let back: Vec<_> =
            cells(&printed.stdout, delimiter).into_iter().map(|row| row[..3].to_vec()).collect();
        assert_eq!(back, table);
    }
}

#[test]
fn the_answers_fields_become_columns_and_never_formulas() {
    let home = Home::new();
    home.put(
        "s.json",
        r#"{"type":"object","properties":{"name":{"type":"string"},"n":{"type":"number"}}}"#,
    );
    let answers = ["=1+1", " @SUM(A1)", "\t+cmd", "-2+3", "-5", "plain"];
    let _provider =
        home.serve(answers.map(|name| say(&json!({"name": name, "n": -1}).to_string())));
    let input = format!("\u{feff}name;x\n{}a;b;c\n", "a;b\n".repeat(6));
    let args = ["-j", "1", "--csv", "--output", "csv", "--schema", "s.json", "{{name}}"];
    let printed = batch(&home, input, &args).exits(1);
    let rows = cells(printed.stdout.strip_prefix('\u{feff}').unwrap(), b';');
    assert_eq!(rows[0], ["name", "x", "name_2", "n", "error", "model", "cost", "session"]);
    let names: Vec<&str> = rows[1..7].iter().map(|row| row[2].as_str()).collect();
    assert_eq!(names, ["'=1+1", "' @SUM(A1)", "'\t+cmd", "'-2+3", "-5", "plain"]);
    assert_eq!(rows[1][3..6], ["-1", "", "mock/big"]);
    assert_eq!(rows[7][..3], ["a", "b;c", ""]);
    assert_has(&rows[7][4], "3 cells");
}

#[test]
fn a_stray_quote_or_byte_fails_its_row_and_a_repeated_header_is_no_row() {
    let home = Home::new();
    let provider = home.serve([say("ok")]);
    let table = "a,b\n1,\"x\n2,\"y\"\n3,\"z\" \n\u{feff}a,b\n4,5\" nail\n";
    let rows = batch(&home, table, &["--csv", "{{b}}"]).exits(1).events();
    assert_has(rows[0]["error"].as_str().unwrap(), "row 2 has text after a closing quote");
    assert_eq!(
        field(&rows[1..], "input"),
        [json!({"a": "3", "b": "z "}), json!({"a": "4", "b": "5\" nail"})]
    );
    assert_has(&batch(&home, b"caf\xe9\n", &["--lines", "{{.}}"]).exits(1).stdout, "not UTF-8");
    assert_has(
        &batch(&home, b"\x1f\x8b\x08\0", &["--chunk=9k", "x"]).exits(2).stderr,
        "compressed",
    );
    assert_eq!(provider.count(), 2);
}
