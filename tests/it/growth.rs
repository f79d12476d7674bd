//! Memory must not follow the size of the data. `scripts/stress.py` measures the commands.

use std::fs;
use std::io::{Read, sink};
use std::path::Path;
use std::process::{Command, Stdio};

use logitmark::benchmark::{self, Selection, Shard, Style};
use logitmark::cases::Cases;
use logitmark::compare::{Comparisons, Question};
use logitmark::export::lm_eval_results;
use logitmark::html::Document;
use logitmark::inspect::inspect;
use logitmark::record::{Run, merge};
use logitmark::report::Report;
use logitmark::run::{Destination, mark};
use logitmark::shelf::hold_at_most;
use logitmark::stats::Intervals;
use serde_json::json;

use crate::support::fake::Fake;
use crate::support::folder::{Folder, texts};

/// Both are well over what is held. One is twice the other, so that lists have as much room to spare.
const SIZES: [usize; 2] = [8000, 16_000];
const FEW_HELD: &str = "export LOGITMARK_HELD_ITEMS=2";
/// An item that is held takes 900 bytes, and a record over 300.
const MOST_BYTES_AN_ITEM: u64 = 250;

/// A quiz as CSV and as JSON Lines, and answers in words.
fn write_data(folder: &Path, items: usize) {
    let (mut csv, mut jsonl) = (String::from("id,subject,question,A,B,answer\n"), String::new());
    let (mut responses, filler) = (String::new(), "Word ".repeat(120));
    for id in 0..items {
        let (subject, key) = (format!("topic{}", id % 7), ["A", "B", "B"][id % 3]);
        let question = format!("{filler}{id} say {}", ["A", "B"][id % 2]);
        csv += &format!("{id},{subject},{question},x,y,{key}\n");
        let row =
            json!({"subject": subject, "question": question, "A": "x", "B": "y", "answer": key});
        jsonl += &format!("{row}\n");
        responses +=
            &format!("{}\n", json!({"id": id, "response": format!("{filler}\nAnswer: B")}));
    }
    for (name, text) in [("quiz.csv", csv), ("quiz.jsonl", jsonl), ("responses.jsonl", responses)] {
        fs::write(folder.join(name), text).unwrap();
    }
}

/// The most that each step has on the heap at once.
fn peaks(items: usize) -> Vec<(&'static str, u64)> {
    let folder = tempfile::tempdir().unwrap();
    write_data(folder.path(), items);
    let path = |name: &str| folder.path().join(name);
    let spec = |name: &str| path(name).display().to_string();
    let load = |selection| benchmark::load(&spec("quiz.csv"), &selection, &|_| {}).unwrap();
    let score = |name, shard: Option<Shard>| {
        let mut fake = Fake { keeps_prompts: false, ..Fake::new() };
        fake.run(&load(Selection { shard, ..Selection::default() }), &path(name)).unwrap();
    };
    let open = |name| Run::open(&path(name)).unwrap();
    let intervals = Intervals { resamples: 1000, ..Intervals::default() };
    let report = |run: &Run| {
        let report = Report::new(run, &intervals);
        assert!(report.complete && report.marked_items == items);
        report
    };
    let steps: [(_, &dyn Fn()); 11] = [
        ("inspect", &|| {
            drop(inspect(&spec("quiz.jsonl"), &Selection::default(), &|_| {}).unwrap())
        }),
        ("run", &|| score("a", None)),
        ("resume", &|| score("a", None)),
        ("report", &|| drop(report(&open("a")))),
        ("shard", &|| score("part", Some("0/1".parse().unwrap()))),
        ("merge", &|| merge(&[path("part")], &path("b")).unwrap()),
        ("compare", &|| {
            let question = Question { intervals, ..Question::default() };
            Comparisons::new(&[&open("a"), &open("b")], &question).unwrap();
        }),
        ("html", &|| {
            let (run, mut document) = (open("a"), Document::default());
            document.add_run(&run, &report(&run)).unwrap();
            document.write(&mut sink()).unwrap();
        }),
        ("cases", &|| {
            let run = open("a");
            let cases = Cases::of(&[&run]).unwrap().swap_remove(0);
            cases.write_csv(&cases.places(), &mut sink()).unwrap();
        }),
        ("export", &|| drop(lm_eval_results(&[open("a")]).unwrap())),
        ("mark", &|| {
            let mut selection = Selection::default();
            selection.scoring.style = Some(Style::Generate);
            let (responses, out) = (path("responses.jsonl"), Destination::Directory(&path("said")));
            mark(&load(selection), &responses, None, out, &mut |_| {}).unwrap();
            report(&open("said"));
        }),
    ];
    steps.map(|(name, step)| (name, allocation_counter::measure(step).bytes_max)).into()
}

#[test]
fn each_further_item_takes_a_few_bytes() {
    // What is held is set for a whole process, so the test starts again in one of its own.
    if std::env::var_os("IS_ALONE").is_none() {
        let mut alone = Command::new(std::env::current_exe().unwrap());
        alone.args(["--exact", "--nocapture", std::thread::current().name().unwrap()]);
        let (out, _) = texts(0, alone.env("IS_ALONE", "1").output().unwrap());
        println!("{out}");
        return assert!(out.contains("1 passed"));
    }
    hold_at_most(100);
    // Allocations are counted by thread.
    let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let [small, large] = one_thread.install(|| SIZES.map(peaks));
    let each = small.iter().zip(large).map(|((_, before), (name, after))| {
        (name, after.saturating_sub(*before) / (SIZES[1] - SIZES[0]) as u64)
    });
    let each = Vec::from_iter(each);
    println!("{each:?}");
    assert!(each.iter().all(|(_, bytes)| *bytes <= MOST_BYTES_AN_ITEM), "{each:?}");
}

#[test]
fn what_is_printed_is_the_same_from_disk_as_from_memory() {
    let folder = Folder::new(40);
    let sweep = "run -m a.gguf quiz.csv --seeds 2 --debias pride";
    texts(0, folder.command(FEW_HELD, &format!("{sweep} --out a")).output().unwrap());
    folder.expect(0, &format!("{sweep} --out b"));
    for file in ["items.jsonl", "records.jsonl"] {
        let [stored, held] =
            ["a", "b"].map(|run| fs::read_to_string(folder.path(run).join(file)).unwrap());
        assert_eq!(stored, held);
    }
    for arguments in [
        "inspect demo --format json",
        "prompts demo --seeds 2 --shard 1/2",
        "report a --format json",
        "compare a b --format html",
        "cases a b --format csv --sample 9",
        "export lm-eval a",
    ] {
        let stored = texts(0, folder.command(FEW_HELD, arguments).output().unwrap());
        assert!(stored == folder.expect(0, arguments), "{arguments}");
    }
    let (_, message) =
        texts(2, folder.command(&format!("{FEW_HELD}k"), "report a").output().unwrap());
    assert!(message.contains("LOGITMARK_HELD_ITEMS is \"2k\""), "{message}");
}

#[test]
fn a_fault_far_into_a_file_is_named_by_its_line() {
    let folder = Folder::new(30_000);
    let csv = fs::read(folder.path("quiz.csv")).unwrap();
    let row = json!({"question": "Which is it? ".repeat(5), "A": "x", "B": "y", "answer": "A"});
    let jsonl = format!("{row}\n").repeat(30_001).into_bytes();
    let mac = Vec::from_iter(csv.iter().map(|&byte| if byte == b'\n' { b'\r' } else { byte }));
    for (name, sound, last, words) in [
        ("bytes.csv", &csv, &b"caf\xE9?,w,x,y,z,B"[..], "line 30002 has bytes that are not UTF-8"),
        ("key.csv", &csv, b"Which?,w,x,y,z,F", "line 30002: the key \"F\""),
        ("mac.csv", &mac, b"Which?,w,x,y,z,F", "line 30002: the key \"F\""),
        ("mac-bytes.csv", &mac, b"caf\xE9?,w,x,y,z,B", "line 30002 has bytes"),
        ("cut.jsonl", &jsonl, br#"{"question": "Wh"#, "line 30002"),
        (
            "key.jsonl",
            &jsonl,
            br#"{"question": "?", "A": "x", "B": "y", "answer": "F"}"#,
            "line 30002: the key",
        ),
    ] {
        fs::write(folder.path(name), [sound, last].concat()).unwrap();
        let (_, message) = folder.expect(2, &format!("inspect {name}"));
        assert!(message.contains(name) && message.contains(words), "{message}");
    }
}

/// Makes the run `a` of the folder's quiz.
fn score_blindly(folder: &Folder) {
    let data =
        benchmark::load(folder.path("quiz.csv").to_str().unwrap(), &Selection::default(), &|_| {});
    Fake::scripted(|_, _| -2.0).run(&data.unwrap(), &folder.path("a")).unwrap();
}

#[test]
fn temporary_files_have_no_name_and_their_lack_changes_no_result() {
    let folder = Folder::new(3000);
    fs::create_dir(folder.path("scratch")).unwrap();
    score_blindly(&folder);
    let command = |setup, arguments| folder.command(&format!("{FEW_HELD} {setup}"), arguments);
    for arguments in ["prompts quiz.csv", "report a --format html"] {
        let print = |setup| texts(0, command(setup, arguments).output().unwrap());
        let (expected, notes) = print("TMPDIR=scratch");
        assert!(expected.contains("2999 is the") && !notes.contains("TMPDIR"), "{notes}");
        for (setup, cause) in
            [("TMPDIR=missing", "No such file"), ("TMPDIR=scratch; ulimit -f 100", "too large")]
        {
            let (found, notes) = print(setup);
            assert!(
                found == expected && notes.contains(cause) && notes.contains("TMPDIR"),
                "{notes}"
            );
        }
    }

    // It has loaded the items once it prints, and waits while nothing more is read.
    let mut command = command("TMPDIR=scratch", "prompts quiz.csv");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    child.kill().unwrap();
    assert_eq!(child.wait().unwrap().code(), None);
    assert_eq!(fs::read_dir(folder.path("scratch")).unwrap().count(), 0);
}

#[test]
fn a_run_cut_short_while_in_use_is_named() {
    let folder = Folder::new(3000);
    score_blindly(&folder);
    let mut command = folder.command(FEW_HELD, "cases a --show all --format jsonl");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    fs::write(folder.path("a/records.jsonl"), "").unwrap();
    let (_, message) = texts(3, child.wait_with_output().unwrap());
    assert!(message.starts_with("error: a file of items or records was changed"), "{message}");
}
