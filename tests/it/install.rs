//! What comes with the program: completions, manual pages and the library's examples.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::support::folder::{Folder, texts};

#[expect(dead_code, reason = "its main")]
#[path = "../../docs/examples/read_run.rs"]
mod read_run;
#[expect(dead_code, reason = "its main")]
#[path = "../../docs/examples/run_benchmark.rs"]
mod run_benchmark;
#[expect(dead_code, reason = "its main")]
#[path = "../../docs/examples/score.rs"]
mod score;

#[test]
fn bash_completes_commands_flags_and_values() {
    let folder = Folder::new(0);
    fs::write(folder.path("script"), folder.expect(0, "completions bash").0).unwrap();
    for (words, offer) in [("ru", "run"), ("run --see", "--seed --seeds"), ("list d", "devices")] {
        let script = format!(
            r#"source "$0"; COMP_WORDS=(logitmark {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _logitmark logitmark "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[*]}}""#
        );
        let output = Command::new("bash").arg("-c").arg(script).arg(folder.path("script")).output();
        assert_eq!(String::from_utf8(output.unwrap().stdout).unwrap().trim(), offer);
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_environment_can_name_the_instruction_set() {
    let folder = Folder::new(3);
    let with = |status, set: &str, arguments| {
        let setup = format!("export LOGITMARK_INSTRUCTIONS={set}");
        texts(status, folder.command(&setup, arguments).output().unwrap())
    };
    assert!(with(0, "avx2", "list devices").0.contains("logitmark's kernels (AVX2)"));
    let refusal = with(2, "neon", "run -m a.gguf quiz.csv --device cpu").1;
    assert!(refusal.contains("LOGITMARK_INSTRUCTIONS is `neon`"), "{refusal}");
}

#[test]
fn the_manual_has_a_page_with_examples_for_each_command() {
    let folder = Folder::new(0);
    folder.expect(0, "man --out share/man1");
    for name in ["logitmark", "logitmark-run", "logitmark-cache-clear"] {
        let page = fs::read_to_string(folder.path(&format!("share/man1/{name}.1"))).unwrap();
        assert!(page.contains(&format!(".TH {name} 1")) && page.contains("Examples:"), "{page}");
    }
    assert!(folder.expect(2, "man --out quiz.csv/man1").1.contains("cannot write to"));
}

#[test]
fn the_example_scores_as_the_program_does() {
    let folder = Folder::new(0);
    let request = r#"{"prompt": "The capital of France is", "continuations": [" Paris", " Rome"]}"#;
    fs::write(folder.path("requests.jsonl"), request).unwrap();
    let printed = folder.expect(0, "score -m a.gguf requests.jsonl").0;
    let logprobs = score::score(folder.path("a.gguf").to_str().unwrap()).unwrap();
    assert_eq!(serde_json::from_str::<Value>(&printed).unwrap()["logprobs"], Value::from(logprobs));
}

#[test]
fn the_example_makes_the_run_that_the_program_would() {
    let folder = Folder::new(7);
    let [model, data] = ["a.gguf", "quiz.csv"].map(|name| folder.path(name).display().to_string());
    let report = run_benchmark::run_benchmark(&model, &data, &folder.path("runs")).unwrap();
    assert_eq!((report.items, report.complete), (5, true));
    assert!(folder.expect(0, "run -m a.gguf quiz.csv --limit 5").1.contains("Already scored"));
}

#[test]
fn the_example_reads_a_stored_run() {
    let lines = read_run::read_run("tests/fixtures/run-format-1".as_ref()).unwrap();
    // statsmodels gives this Wilson interval for one right in five. The sixth item has no key.
    assert_eq!((lines[0].as_str(), lines.len()), ("accuracy 0.200 (0.036 to 0.624)", 5));
    assert_eq!(lines[1], "sums/0: C instead of B");
}
