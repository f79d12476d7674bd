//! `score` as a user types it, on tiny models.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};

use logitmark::engine::{Engine, Request, Settings};
use serde_json::{Value, json};

use crate::support::tiny::{Arch, Tiny};
use crate::support::workshop::Workshop;

const GOOD: &str = r#"{"prompt": "Which?", "continuations": [" A", " B"]}"#;
const SCORE: &str = "score -m m.gguf -";

fn tiny() -> Tiny {
    Tiny { context: 128, ..Tiny::new(Arch::Llama) }
}

fn shop_with(model: Tiny) -> Workshop {
    let shop = Workshop::new();
    model.write(shop.path("m.gguf"));
    shop
}

/// What the command writes to standard output and to standard error.
#[track_caller]
fn expect(shop: &Workshop, status: i32, arguments: &str, input: impl AsRef<[u8]>) -> [String; 2] {
    let output = shop.command(arguments).write_stdin(input.as_ref()).output().unwrap();
    let texts = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(output.status.code(), Some(status), "{}", texts[1]);
    texts
}

#[track_caller]
fn assert_refuses(shop: &Workshop, arguments: &str, input: impl AsRef<[u8]>, words: &str) {
    let [out, err] = expect(shop, 2, arguments, input);
    assert!(out.is_empty() && err.contains(words), "{words}: {err}");
}

/// Starts the command with a request to read, and leaves its pipes open.
fn start(shop: &Workshop, flags: &[&str]) -> Child {
    let mut command = Command::new(env!("CARGO_BIN_EXE_logitmark"));
    command.args(SCORE.split(' ')).args(flags).current_dir(shop.path(""));
    command.env("LOGITMARK_CACHE", shop.path("cache"));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    writeln!(child.stdin.as_mut().unwrap(), "{GOOD}").unwrap();
    child
}

/// Returns once the command has loaded its model and is reading on: no pipe holds this much.
fn wait_until_loaded(child: &mut Child) {
    child.stdin.as_mut().unwrap().write_all(&vec![b' '; 2 << 20]).unwrap();
}

#[test]
fn answers_are_the_librarys_and_come_in_input_order() {
    let shop = shop_with(tiny());
    // Alternating prefixes, which the engine gathers.
    let request = |row: usize| Request::new(format!("{} and {row}:", row % 3), [" A", " no"]);
    let requests: Vec<_> = (0..12).map(request).collect();
    let line = |request: &Request| {
        format!("{}\n", json!({"prompt": request.prompt, "continuations": request.continuations}))
    };
    fs::write(shop.path("in.jsonl"), requests.iter().map(line).collect::<String>()).unwrap();
    let [out, _] = expect(&shop, 0, "score -m m.gguf in.jsonl --batch-tokens 16", "");

    let settings = Settings { batch_tokens: Some(16), ..Settings::default() };
    let mut engine = Engine::load(&shop.path("m.gguf"), &settings).unwrap();
    let results = engine.score_all(requests).unwrap();
    let expected: Vec<_> = results.iter().map(|one| json!({"logprobs": one.logprobs})).collect();
    let answers: Vec<Value> = out.lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(answers, expected);
}

#[test]
fn ids_come_back_as_they_were_written() {
    let ids = [r#""法律/0""#, r#""007""#, "12345678901234567890123", "1.50", "[1, 2]", "1.50"];
    let lines = ids.map(|id| format!(r#"{{"id": {id}, "answer": "A", {}"#, &GOOD[1..]));
    let [out, _] = expect(&shop_with(tiny()), 0, SCORE, lines.join("\n"));
    let starts: Vec<_> = out.lines().map(|line| line.split_once(",\"log").unwrap().0).collect();
    assert_eq!(starts, ids.map(|id| format!(r#"{{"id":{id}"#)));
}

#[test]
fn blank_lines_and_byte_order_marks_change_nothing() {
    let shop = shop_with(tiny());
    let [clean, _] = expect(&shop, 0, SCORE, format!("{GOOD}\n{GOOD}\n"));
    assert_eq!(clean.lines().count(), 2);
    let marked = format!("\u{feff}{GOOD}\r\n{GOOD}");
    for input in [
        format!("\n{GOOD}\r\n \t\r\n\n{GOOD}\n\n").into_bytes(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.into_bytes(),
        // Two files joined by `cat`.
        format!("\u{feff}{GOOD}\n").repeat(2).into_bytes(),
    ] {
        assert_eq!(expect(&shop, 0, SCORE, input)[0], clean);
    }
    assert_eq!(expect(&shop, 0, SCORE, "\n")[0], "");
}

#[test]
fn a_bad_line_is_named_by_its_number() {
    let shop = shop_with(tiny());
    let too_long = json!({"prompt": "x".repeat(200), "continuations": [" A"]}).to_string();
    for (line, cause) in [
        (&br#"{"prompt": "x""#[..], "EOF while parsing"),
        (br#"{"prompt": "x", "choices": ["A"]}"#, "missing field `continuations`"),
        (br#"{"prompt": "x", "continuations": [4]}"#, "expected a string"),
        (br#"{"prompt": "x", "continuations": []}"#, "at least one continuation"),
        (br#"{"prompt": "", "continuations": ["x"]}"#, "no token comes before"),
        (b"{\"prompt\": \"caf\xe9\"}", "UTF-8"),
        (too_long.as_bytes(), "needs 201 tokens"),
        (&vec![b'x'; 17 << 20], "longer than 16 MiB"),
    ] {
        let input = [format!("{GOOD}\n\n{GOOD}\n").as_bytes(), line, b"\n"].concat();
        let [_, err] = expect(&shop, 2, SCORE, input);
        assert!(err.contains("standard input, line 4: ") && err.contains(cause), "{err}");
    }
}

#[test]
fn mistakes_are_refused_before_a_model_is_fetched() {
    let shop = Workshop::new();
    for (arguments, input, cause) in [
        ("absent.jsonl", "", "cannot read absent.jsonl"),
        (".", "", "directory"),
        ("-", "question,A,B\n", "each line is one request"),
        ("- --device cuda9", GOOD, "there is no device `cuda9`"),
        ("- --threads 0", GOOD, "at least 1"),
    ] {
        assert_refuses(&shop, &format!("score -m hf:owner/tuned {arguments}"), input, cause);
    }
    assert!(shop.server.state().seen.is_empty());
}

#[test]
fn bad_models_give_status_2() {
    let with = |key: &str, value| Tiny { metadata: vec![(key.into(), value)], ..tiny() };
    for (model, cause) in [
        (with("llama.block_count", 600u32.into()), "model file: llama-model.cpp:"),
        (with("llama.embedding_length", 3u32.into()), "wrong shape"),
        (with("tokenizer.ggml.pre", "".into()), "does not say how its text is split"),
        (Tiny::new(Arch::Embedding), "embedding model"),
        (Tiny { nan_weights: true, ..tiny() }, "not finite"),
    ] {
        assert_refuses(&shop_with(model), SCORE, GOOD, cause);
    }
    let shop = shop_with(tiny());
    let file = File::options().write(true).open(shop.path("m.gguf")).unwrap();
    file.set_len(file.metadata().unwrap().len() / 2).unwrap();
    assert_refuses(&shop, SCORE, GOOD, "incomplete");
}

#[test]
fn a_model_may_be_replaced_while_in_use_but_not_written_to() {
    let shop = shop_with(tiny());
    let [expected, _] = expect(&shop, 0, SCORE, GOOD);
    let score_during = |change: &dyn Fn()| {
        let mut child = start(&shop, &[]);
        wait_until_loaded(&mut child);
        change();
        let output = child.wait_with_output().unwrap();
        (output.status.code(), String::from_utf8(output.stdout).unwrap())
    };
    Tiny { seed: 1, ..tiny() }.write(shop.path("new.gguf"));
    let replace = || fs::rename(shop.path("new.gguf"), shop.path("m.gguf")).unwrap();
    assert_eq!(score_during(&replace), (Some(0), expected));
    assert_eq!(score_during(&|| tiny().write(shop.path("m.gguf"))), (Some(3), String::new()));
}

#[test]
fn a_reader_that_leaves_is_no_failure() {
    let shop = shop_with(tiny());
    let mut child = start(&shop, &[]);
    child.stdout = None;
    wait_until_loaded(&mut child);
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));

    let mut child = start(&shop, &["--verbose"]);
    child.stderr = None;
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stdout.starts_with(b"{\"logprobs\""));
}

/// In `logitmark ... 2>&1 | tee log`, Ctrl-C ends `tee` too.
#[test]
fn ctrl_c_gives_status_130_even_when_nobody_reads_the_message() {
    let shop = shop_with(tiny());
    for is_read in [true, false] {
        let mut child = start(&shop, &[]);
        wait_until_loaded(&mut child);
        let (_input, messages) = (child.stdin.take(), child.stderr.take().filter(|_| is_read));
        Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(130));
        if let Some(mut messages) = messages {
            let mut text = String::new();
            messages.read_to_string(&mut text).unwrap();
            assert!(text.contains("interrupted"), "{text}");
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_gives_status_3() {
    let shop = shop_with(tiny());
    fs::write(shop.path("in.jsonl"), GOOD).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_logitmark"));
    command.args(["score", "-m", "m.gguf", "in.jsonl"]).current_dir(shop.path(""));
    let output = command.stdout(File::create("/dev/full").unwrap()).output().unwrap();
    assert_eq!(output.status.code(), Some(3));
}
