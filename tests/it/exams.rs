//! GAOKAO-Bench and AGIEval, and every publisher's file read as a user's.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};

use assert_cmd::cargo::cargo_bin_cmd;
use logitmark::benchmark::{Language, Selection};
use logitmark::dataset::{Item, OptionKind, wholes};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::data::{assert_refused, copy, folder, load, load_file, shared};

fn gaokao_file(rows: &[(&str, Value)]) -> String {
    let rows = rows.iter().zip(0..).map(|((question, answer), index)| {
        json!({"year": "2020", "category": "", "question": question, "answer": answer,
               "analysis": "", "index": index, "score": 6})
    });
    json!({"keywords": "", "example": Value::from_iter(rows)}).to_string()
}

#[test]
fn a_gaokao_item_has_a_part_for_each_key_and_stays_whole() {
    let passage = "In 3. grade…\n7. Sky?\nA. a B. b C. c D. d\n8 Snow?\nA. a B. b C. c D. d";
    let gaps = "One  16  two ___17___.\nA. a\nB. b\nC. c\nD. d\nE. e\nF. f\nG. g";
    let text = gaokao_file(&[
        (passage, json!(["B", "B"])),
        (gaps, json!(["G", "A"])),
        ("1．天？\nA．红 B．蓝 C．绿 D．灰", json!(["B"])),
        ("2．雪？ A．B．C．D．", json!(["AC"])),
    ]);
    let items = load_file("q.json", &text, &Selection::default()).unwrap().items;
    let outline = |item: &Item| {
        let distinct = item.part.as_ref().map(|part| part.distinct);
        let Item { id, options, option_kind, partial_points, .. } = item;
        format!(
            "{id} {} {} {option_kind:?} {distinct:?} {partial_points:?}",
            item.whole_id(),
            options.len()
        )
    };
    assert_eq!(
        Vec::from_iter(items.iter().map(outline)),
        [
            "0#7 0 4 InQuestion Some(false) None",
            "0#8 0 4 InQuestion Some(false) None",
            "1#16 1 7 InQuestion Some(true) None",
            "1#17 1 7 InQuestion Some(true) None",
            "2 2 4 Listed None Some(3.0)",
            "3 3 4 InQuestion None Some(3.0)",
        ]
    );
    assert!(items.iter().all(|item| item.points == Some(6.0)) && items[1].question == passage);
    let first = Selection { limit: Some(1), ..Selection::default() };
    assert_eq!(load_file("q.json", &text, &first).unwrap().items[..], items[..2]);
    let unnumbered = gaokao_file(&[("Sky? A. a B. b", json!(["A", "B", "A"]))]);
    assert_refused(load_file("q.json", unnumbered, &Selection::default()), &["entry 1", "3 keys"]);
}

#[test]
#[ignore = "needs the test data"]
fn gaokao_has_the_publisher_s_items_keys_text_and_points() {
    let loaded = load("gaokao", &copy("gaokao-bench")).unwrap();
    let items = &loaded.items;
    let points: f64 = items.iter().filter_map(|item| item.points).sum();
    assert_eq!((wholes(items).count(), items.len(), points), (1781, 2944, 9702.0));
    assert_eq!((loaded.benchmark.subjects.len(), &loaded.benchmark.protocol[..]), (14, "adapted"));
    assert_eq!(items.iter().map(|item| &item.id).collect::<BTreeSet<_>>().len(), 2944);
    for item in items {
        let is_physics = item.subject.contains("Physics");
        assert_eq!((item.multi, item.partial_points), (is_physics, is_physics.then_some(3.0)));
        let distinct = item.part.as_ref().is_some_and(|part| part.distinct);
        assert_eq!((distinct, item.options.len() == 7), (item.subject.contains("Cloze"), distinct));
    }
    // Taking the options out loses nothing but their letters.
    let kept = |text: &str| text.replace(|c: char| !c.is_alphanumeric() || "ABCD".contains(c), "");
    for subject in items.chunk_by(|a, b| a.subject == b.subject) {
        let path =
            format!("data/gaokao-bench/Data/Objective_Questions/{}.json", subject[0].subject);
        let file: Value = serde_json::from_slice(&fs::read(shared(&path)).unwrap()).unwrap();
        for (whole, row) in wholes(subject).zip(file["example"].as_array().unwrap()) {
            assert_eq!(
                Value::from_iter(whole.iter().map(|part| part.answer.clone())),
                row["answer"]
            );
            let Item { id, question, options, .. } = &whole[0];
            let text = row["question"].as_str().unwrap();
            assert_eq!(kept(&(question.clone() + &options.concat())), kept(text), "{id}");
            assert!(
                whole.iter().flat_map(|item| &item.part).all(|part| text.contains(&part.label))
            );
        }
    }
    let unsplit = items.iter().filter(|item| item.option_kind == OptionKind::InQuestion);
    assert_eq!(unsplit.filter(|item| item.part.is_none()).count(), 9);
}

#[test]
#[ignore = "needs the test data"]
fn agieval_keeps_and_lists_its_broken_items() {
    let loaded = load("agieval", &copy("agieval")).unwrap();
    assert_eq!((loaded.items.len(), loaded.benchmark.subjects.len()), (7151, 19));
    for (subject, multi, several) in [
        ("jec-qa-kd", 1000, 520),
        ("jec-qa-ca", 1000, 467),
        ("gaokao-physics", 35, 35),
        ("gaokao-mathqa", 351, 7),
        ("lsat-ar", 0, 0),
    ] {
        let items = || loaded.items.iter().filter(|item| item.subject == subject);
        assert_eq!(items().filter(|item| item.multi).count(), multi, "{subject}");
        assert_eq!(items().filter(|item| item.key_places().count() > 1).count(), several);
    }
    for item in &loaded.items {
        let is_chinese = loaded.benchmark.subjects[&item.subject].language == Language::Zh;
        assert_eq!(is_chinese, item.groups["language"] == ["Chinese"], "{}", item.id);
        assert!(!item.options[1].starts_with("(B)"), "{}", item.id);
    }
    let notes = loaded.notes.join("\n");
    for fault in [
        "empty option (2): gaokao-chemistry/74, gaokao-chemistry/77",
        "two equal options (10)",
        "repeat an earlier one (61)",
        "another key (3): gaokao-chemistry/33, sat-en/101",
        "not marked (1): jec-qa-kd/211",
    ] {
        assert!(notes.contains(fault), "{notes}");
    }
    assert_refused(load("agieval", &Selection { shots: Some(1), ..copy("agieval") }), &["--dev"]);
}

#[test]
#[ignore = "needs the test data"]
fn every_publisher_s_file_reads_as_a_user_s() {
    let count = |path: &Path| {
        let loaded = load(path, &Selection { shots: Some(0), ..Selection::default() });
        wholes(&loaded.unwrap_or_else(|error| panic!("{error:#}")).items).count()
    };
    let free_form = ["LICENSE", "math.jsonl", "gaokao-mathcloze.jsonl"];
    for (folder, files, items) in [
        ("ceval/dev", 52, 260),
        ("ceval/val", 52, 1346),
        ("ceval/test", 52, 12_342),
        ("mmlu/dev", 57, 285),
        ("mmlu/val", 57, 1531),
        ("mmlu/test", 57, 14_042),
        ("mmlu-parquet/machine_learning", 1, 5),
        ("mmlu-parquet/high_school_mathematics", 1, 29),
        ("cmmlu/dev", 67, 335),
        ("cmmlu/test", 67, 11_582),
        ("gaokao-bench/Data/Objective_Questions", 14, 1781),
        ("agieval/v1", 19, 7151),
        ("arc", 2, 2376 + 1172),
    ] {
        let paths =
            fs::read_dir(shared("data").join(folder)).unwrap().map(|file| file.unwrap().path());
        let paths = paths.filter(|path| !free_form.iter().any(|name| path.ends_with(name)));
        let counts: Vec<_> = paths.map(|path| count(&path)).collect();
        assert_eq!((counts.len(), counts.iter().sum()), (files, items), "{folder}");
    }
    for path in ["agieval/v1/math.jsonl", "gsm8k/test.jsonl"] {
        assert_refused(load(shared("data").join(path), &Selection::default()), &["no options"]);
    }
}

/// A local stand-in for GitHub's file server, and a cache.
struct Github {
    server: Arc<tiny_http::Server>,
    /// Each request's path, and whether it had a token.
    seen: Arc<Mutex<Vec<(String, bool)>>>,
    cache: tempfile::TempDir,
}

impl Github {
    fn serve(file: impl Fn(&str) -> Option<Vec<u8>> + Send + 'static) -> Self {
        let server = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let seen = Arc::new(Mutex::new(Vec::new()));
        let (requests, log) = (server.clone(), seen.clone());
        std::thread::spawn(move || {
            for request in requests.incoming_requests() {
                let has_token = request.headers().iter().any(|it| it.field.equiv("authorization"));
                log.lock().unwrap().push((request.url().to_owned(), has_token));
                let content = file(request.url());
                let status = if content.is_some() { 200 } else { 404 };
                let response = tiny_http::Response::from_data(content.unwrap_or_default());
                request.respond(response.with_status_code(status)).unwrap();
            }
        });
        Self { server, seen, cache: tempfile::tempdir().unwrap() }
    }

    /// How many prompts there are, or the message.
    fn prompts(&self, args: &[&str]) -> Result<usize, String> {
        let mut command = cargo_bin_cmd!("logitmark");
        command
            .env_clear()
            .env("LOGITMARK_GITHUB", format!("http://{}", self.server.server_addr()));
        command.envs(["LOGITMARK_CACHE", "HF_HOME"].map(|name| (name, self.cache.path())));
        let output = command.env("HF_TOKEN", "secret").arg("prompts").args(args).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if output.status.success() {
            Ok(text(output.stdout).lines().count())
        } else {
            Err(text(output.stderr))
        }
    }
}

impl Drop for Github {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

#[test]
fn a_github_file_downloads_once_and_only_with_its_hash() {
    const CONTENT: &str = "question,A,B,answer\nQ,x,y,A\n";
    let (commit, hash) = ("1".repeat(40), hex::encode(Sha256::digest(CONTENT)));
    let definition = format!(
        "subjects = {{ good = '', changed = '', gone = '' }}\n[published]\nitems = {{ test = 3 }}\n\
         repo = 'o/r'\nrevision = '{commit}'\nfiles = 'data/{{subject}}.csv'\n\
         github-sha256 = {{ good = '{hash}', changed = '{hash}', gone = '{hash}' }}"
    );
    let files = folder(&[("set.toml", definition)]);
    let github = Github::serve(|path| match path.rsplit('/').next()? {
        "good.csv" => Some(CONTENT.into()),
        "changed.csv" => Some(CONTENT.replace(",A\n", ",B\n").into()),
        _ => None,
    });
    let toml = files.path().join("set.toml");
    let prompts = |subject| github.prompts(&[toml.to_str().unwrap(), "--subjects", subject]);
    assert_eq!([prompts("good"), prompts("good")], [Ok(1), Ok(1)]);
    assert_eq!(*github.seen.lock().unwrap(), [(format!("/o/r/{commit}/data/good.csv"), false)]);
    for (subject, cause) in [("changed", "hash"), ("changed", "hash"), ("gone", "404")] {
        let message = prompts(subject).unwrap_err();
        assert!(message.contains(cause) && message.contains("--data"), "{message}");
    }
}

#[test]
#[ignore = "needs the test data"]
fn the_pinned_paths_and_hashes_are_those_of_the_publishers_files() {
    let github = Github::serve(|path| {
        let gaokao =
            path.strip_prefix("/OpenLMLab/GAOKAO-Bench/6dbb24f8d8439041e5431c4c184a582182a6ce9c/");
        let agieval = path
            .strip_prefix("/ruixiangcui/AGIEval/5c77d073fda993f1652eaae3cf5d04cc5fd21d40/data/");
        let (folder, path) =
            gaokao.map(|path| ("gaokao-bench", path)).or(agieval.map(|path| ("agieval", path)))?;
        fs::read(shared("data").join(folder).join(path)).ok()
    });
    assert_eq!([github.prompts(&["gaokao"]), github.prompts(&["agieval"])], [Ok(2944), Ok(7151)]);
}

#[test]
fn of_two_versions_in_a_copy_the_published_one_is_read() {
    let line = |question| {
        json!({"question": question, "options": ["(A)x", "(B)y"], "label": "A"}).to_string()
    };
    let files =
        folder(&[("data/v1/sat-en.jsonl", line("Old")), ("data/v1_1/sat-en.jsonl", line("New"))]);
    let (data, subjects) = (Some(files.path().into()), vec!["sat-en".into()]);
    let items =
        load("agieval", &Selection { data, subjects, ..Selection::default() }).unwrap().items;
    assert_eq!(Vec::from_iter(items.iter().map(|item| &item.question)), ["Old"]);
}
