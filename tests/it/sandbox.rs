//! Generated programs in their sandbox. The guards meet only what these tests set up.

use std::io::ErrorKind;
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

use logitmark::checks::sandbox::{Limits, Outcome, Sandbox, pass_at_k};
use serde_json::Value;

use crate::support::data::{folder, shared};

fn sandbox() -> Sandbox {
    Sandbox::find(Limits { seconds: 1, memory_bytes: 200 << 20, output_bytes: 1 << 16 }).unwrap()
}

#[track_caller]
fn assert_fails(program: &str, cause: &str) {
    let outcome = sandbox().run(program).unwrap();
    assert!(matches!(&outcome, Outcome::Failed(why) if why.contains(cause)), "{outcome:?}");
}

#[test]
#[ignore = "needs bubblewrap"]
fn only_a_program_that_reaches_its_end_passes() {
    let large = format!("assert len('{}') == 10**6", "天".repeat(1_000_000));
    for program in ["import hashlib, re\nprint('你好')", "if __name__ == '__main__': 1/0", &large]
    {
        assert_eq!(sandbox().run(program).unwrap(), Outcome::Passed);
    }
    assert_fails("assert 1 == 2, 'no'", "AssertionError: no");
    assert_fails("def f(:", "SyntaxError");
    assert_fails("input()", "Error");
    assert_fails("import sys\nsys.exit(0)", "SystemExit");
    assert_fails("import os\nprint('passed', end='', flush=True)\nos._exit(0)", "status 0");
    assert_fails("import os\nos.abort()", "ended early");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_program_has_no_files_environment_or_network() {
    let home = folder(&[("notes.txt", "mine")]);
    let notes = home.path().join("notes.txt");
    assert_fails(&format!("open({notes:?})"), "FileNotFoundError");
    assert_fails(&format!("open({notes:?}, 'w')"), "FileNotFoundError");
    assert_eq!(std::fs::read_to_string(notes).unwrap(), "mine");
    assert_fails("open('scratch', 'w')", "Read-only");
    assert_fails("import os\nos.environ['PATH']", "KeyError");

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port();
    let program = format!("import socket\nsocket.create_connection(('127.0.0.1', {port}))");
    assert_fails(&program, "PermissionError");
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_program_is_held_to_its_limits() {
    assert_fails("bytearray(300 << 20)", "MemoryError");
    assert_fails("import os\nos.memfd_create('more')", "PermissionError");
    assert_fails(
        "import os, socket\nsocket.socket(fileno=os.dup(1)).shutdown(2)",
        "PermissionError",
    );
    assert_fails("import os\nos.fork()", "PermissionError");
    assert_fails("import resource\nresource.setrlimit(resource.RLIMIT_AS, (-1, -1))", "ValueError");
    let programs = ["import time\ntime.sleep(99)", "while True: pass", "while True: print(1)"];
    let outcomes = sandbox().run_all(&programs.map(String::from)).unwrap();
    assert_eq!(outcomes, [Outcome::TimedOut, Outcome::TimedOut, Outcome::TooMuchOutput]);
}

#[test]
fn a_missing_or_broken_sandbox_is_not_a_failed_program() {
    for stand_in in ["/no/such/bwrap", "/bin/false", "/bin/true"] {
        let why = Sandbox::at(Path::new(stand_in), Limits::default()).unwrap_err().to_string();
        assert!(why.contains("start") || why.contains("needs"), "{why}");
    }
}

#[test]
#[ignore = "needs bubblewrap and LOGITMARK_TEST_DATA"]
fn humaneval_solutions_pass_and_altered_ones_fail() {
    let file = shared("data/humaneval/HumanEval.jsonl.gz");
    let lines = Command::new("gzip").arg("-dc").arg(file).output().unwrap().stdout;
    let tasks = serde_json::Deserializer::from_slice(&lines).into_iter::<Value>();
    let programs = tasks.flat_map(|task| {
        let task = task.unwrap();
        let [prompt, solution, test, name] =
            ["prompt", "canonical_solution", "test", "entry_point"]
                .map(|key| task[key].as_str().unwrap());
        [name, &format!("lambda *given: [{name}(*given)][:0]")]
            .map(|candidate| format!("{prompt}{solution}\n{test}\ncheck({candidate})"))
    });
    let sandbox = Sandbox::find(Limits::default()).unwrap();
    let outcomes = sandbox.run_all(&programs.collect::<Vec<_>>()).unwrap();
    assert_eq!(outcomes.len(), 2 * 164);
    for (task, pair) in outcomes.chunks(2).enumerate() {
        assert!(matches!(pair, [Outcome::Passed, Outcome::Failed(_)]), "{task}: {pair:?}");
    }
}

#[test]
fn pass_at_k_is_the_share_of_all_draws_with_a_pass() {
    const SAMPLES: usize = 7;
    for (passed, k) in (0..=SAMPLES).flat_map(|passed| (1..=SAMPLES).map(move |k| (passed, k))) {
        let draws = (0..1_usize << SAMPLES).filter(|draw| draw.count_ones() as usize == k);
        let lucky = draws.clone().filter(|draw| draw % (1 << passed) != 0);
        let share = lucky.count() as f64 / draws.count() as f64;
        assert!((pass_at_k(SAMPLES, passed, k).unwrap() - share).abs() < 1e-12);
    }
    assert_eq!(pass_at_k(3, 1, 4), None);
}
