//! Kills, full disks, damage and too little memory. `scripts/stress.py` has the large inputs.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use logitmark::benchmark::Selection;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::support::data::{assert_refused, load_file, parquet, xlsx, zip};
use crate::support::folder::{Folder, texts};
use crate::support::tiny::{Arch, Tiny};
use crate::support::tiny_checkpoint::TinyCheckpoint;
use crate::support::workshop::Workshop;

fn checkpoint() -> TinyCheckpoint {
    TinyCheckpoint::of(&Tiny::new(Arch::Llama))
}

/// Its weights pass the size from which a file's hash is remembered.
fn large_checkpoint() -> TinyCheckpoint {
    TinyCheckpoint::of(&Tiny { width: 256, ..Tiny::new(Arch::Llama) })
}

/// Changes the lowest bit of a weight, and neither the size nor the modification time.
fn damage(path: &Path) {
    let file = File::options().read(true).write(true).open(path).unwrap();
    let (before, mut byte) = (file.metadata().unwrap(), [0]);
    file.read_exact_at(&mut byte, before.len() - 400).unwrap();
    file.write_all_at(&[byte[0] ^ 1], before.len() - 400).unwrap();
    file.set_modified(before.modified().unwrap()).unwrap();
}

#[test]
fn a_hundred_kills_lose_and_double_nothing() {
    kill_at_random(100, 30, "", |record| record);
}

#[test]
fn nor_do_kills_while_text_is_generated() {
    // A near tie between two tokens may turn with the batch, so the texts are not compared.
    let key: fn(&str) -> &str = |record| record.split_once("prediction").unwrap().0;
    kill_at_random(20, 8, "--cot --max-tokens 12", key);
}

/// Kills a command at any moment from the model's conversion to the report, so many times.
fn kill_at_random(times: usize, items: usize, flags: &str, compared: fn(&str) -> &str) {
    let folder = Folder::new(items);
    checkpoint().write(folder.path("tuned"));
    let arguments = &format!(
        "run -m tuned:Q8_0 quiz.csv --seeds 2 --out run --batch-tokens 64 --threads 1 {flags}"
    );
    let log = || fs::read(folder.path("run/records.jsonl")).unwrap_or_default();
    let finish = || {
        folder.expect(0, arguments);
        let mut lines: Vec<_> =
            String::from_utf8(log()).unwrap().lines().map(compared).map(String::from).collect();
        lines.sort();
        ["run", "cache"].iter().for_each(|name| fs::remove_dir_all(folder.path(name)).unwrap());
        lines
    };
    let start = Instant::now();
    let expected = finish();
    let mut reach = start.elapsed();
    assert_eq!(BTreeSet::from_iter(&expected).len(), 2 * items);

    let (mut random, mut kills) = (ChaCha8Rng::seed_from_u64(0), 0);
    while kills < times {
        let mut before = log();
        before.truncate(before.iter().rposition(|&byte| byte == b'\n').unwrap_or(0));
        let mut command = folder.command("", arguments);
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(reach.mul_f64(random.random()));
        child.kill().unwrap();
        let status = child.wait().unwrap().code();
        assert!(log().starts_with(&before), "a record was lost");
        match status {
            None => kills += 1,
            Some(0) => reach = reach.mul_f64(0.8),
            Some(other) => panic!("after a kill, the command ended with {other}"),
        }
        if status.is_some() || kills % 10 == 0 {
            assert_eq!(finish(), expected);
        }
    }
}

#[test]
fn a_damaged_conversion_is_made_again() {
    let shop = Workshop::new();
    large_checkpoint().write(shop.path("a"));
    let sound = shop.resolve("./a");
    let cut = |path: &Path| File::options().write(true).open(path).unwrap().set_len(99).unwrap();
    let unseal_and_damage = |path: &Path| {
        fs::write(path.with_extension("json"), r#"{"name": "a", "source": "a"}"#).unwrap();
        damage(path);
    };
    for harm in [damage, cut, unseal_and_damage] {
        harm(&sound.path);
        let (model, steps) = shop.watch("./a");
        assert!(steps.contains(&"Converting a".into()), "{steps:?}");
        assert_eq!(model.unwrap(), sound);
        assert_eq!(shop.watch("./a").1, [""; 0]);
    }
}

#[test]
fn a_damaged_download_is_neither_run_nor_converted() {
    let shop = Workshop::new();
    Tiny::new(Arch::Llama).write(shop.path("m.gguf"));
    shop.server.state().files = large_checkpoint().files();
    shop.server.state().files.insert("m.gguf".into(), fs::read(shop.path("m.gguf")).unwrap());
    let snapshot = shop.path(&format!("hub/models--owner--m/snapshots/{}", "1".repeat(40)));
    for (spec, file) in [("hf:owner/m/m.gguf", "m.gguf"), ("hf:owner/m", "model.safetensors")] {
        let (sound, blob) = (shop.resolve(spec), snapshot.join(file).canonicalize().unwrap());
        shop.resolver.cache.clear(&[], &|_| ()).unwrap();
        damage(&blob);
        shop.refuses(spec, &format!("blobs/{}", blob.file_name().unwrap().display()));
        fs::remove_file(blob).unwrap();
        assert_eq!(shop.resolve(spec), sound);
    }
}

#[test]
fn a_download_cut_short_carries_on_and_then_needs_no_hub() {
    let shop = Workshop::new();
    shop.server.state().files = checkpoint().files();
    let run = |status| {
        let mut command = shop.command("run -m smollm2-135m demo --limit 1 --shots 0");
        texts(status, command.output().unwrap())
    };
    shop.server.state().cut_after = Some(50_000);
    shop.server.state().ignores_ranges = true;
    let (_, message) = run(3);
    assert!(message.contains("stopped at byte 50000") && message.contains("carries on"));
    shop.server.state().cut_after = None;
    let (report, _) = run(0);

    shop.server.state().seen.clear();
    assert_eq!(run(0).0, report);
    assert!(shop.server.state().seen.is_empty());
}

#[test]
fn too_little_memory_is_named() {
    let folder = Folder::new(300_000);
    let expect = |arguments, words| {
        let (_, err) = texts(3, folder.command("ulimit -d 60000", arguments).output().unwrap());
        assert!(err.lines().last().unwrap().contains(words), "{err}");
    };
    expect("inspect quiz.csv --corpus quiz.csv", "lack of memory");

    Tiny { context: 1 << 20, ..Tiny::new(Arch::Llama) }.write(folder.path("long.gguf"));
    let request = serde_json::json!({"prompt": "a b ".repeat(40_000), "continuations": ["c"]});
    fs::write(folder.path("long.jsonl"), request.to_string()).unwrap();
    expect("score -m long.gguf long.jsonl --threads 1", "takes less");
}

#[test]
#[cfg(target_os = "linux")]
fn a_cache_larger_than_the_machine_is_refused_before_it_is_made() {
    let folder = Folder::new(1);
    // A token takes 8 KiB.
    let vast = Tiny { context: 1 << 30, layers: 32, kv_heads: 4, ..Tiny::new(Arch::Llama) };
    vast.write(folder.path("vast.gguf"));
    let (_, err) = folder.expect(3, "run -m vast.gguf quiz.csv --cot --new-tokens 1000000000");
    assert!(err.contains("too little memory") && err.contains("over 8.19 TB"), "{err}");
}

#[test]
fn a_model_cut_short_while_in_use_is_named() {
    let folder = Folder::new(2000);
    let mut command = folder.command("", "run -m a.gguf quiz.csv --out run --threads 1");
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    while !folder.path("run/records.jsonl").exists() && child.try_wait().unwrap().is_none() {
        std::thread::yield_now();
    }
    File::create(folder.path("a.gguf")).unwrap();
    let (_, err) = texts(3, child.wait_with_output().unwrap());
    assert!(err.contains("while it was in use") || err.contains("while in use"), "{err}");
}

/// The messages of a command for which `place` is mounted so.
fn confined(folder: &Folder, mount: &str, place: &str, arguments: &str) -> (Option<i32>, String) {
    fs::create_dir_all(folder.path(place)).unwrap();
    let mut command = Command::new("bwrap");
    command.args(["--dev-bind", "/", "/"]).args(mount.split(' '));
    command.args(vec![folder.path(place); if mount == "--ro-bind" { 2 } else { 1 }]);
    command.arg(env!("CARGO_BIN_EXE_logitmark")).args(arguments.split(' '));
    command.current_dir(folder.path("")).env("LOGITMARK_CACHE", folder.path("cache"));
    let output = command.output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

#[test]
#[ignore = "needs bwrap"]
fn a_full_disk_and_a_read_only_folder_are_named() {
    const FULL: &str = "--size 16384 --tmpfs";
    const READ_ONLY: &str = "--ro-bind";
    let folder = Folder::new(60);
    checkpoint().write(folder.path("tuned"));
    for (mount, place, arguments, status, words) in [
        (FULL, "runs", "run -m a.gguf quiz.csv", 3, "No space left"),
        (FULL, "cache", "run -m tuned quiz.csv", 3, "of disk space is needed"),
        (FULL, "out", "convert tuned --out out/m.gguf", 3, "of disk space is needed"),
        (READ_ONLY, "runs", "run -m a.gguf quiz.csv", 2, "choose another --out"),
        (READ_ONLY, "cache", "run -m tuned:F16 quiz.csv", 3, "LOGITMARK_CACHE"),
        (READ_ONLY, "out", "convert tuned --out out/m.gguf", 3, "Read-only file system"),
    ] {
        let (found, message) = confined(&folder, mount, place, arguments);
        assert!(found == Some(status) && message.contains(words), "{arguments}: {message}");
    }
    // What is there already can be used.
    folder.expect(0, "run -m tuned quiz.csv --limit 2 --out runs/done");
    for (place, arguments) in
        [("cache", "run -m tuned quiz.csv --limit 1"), ("runs", "report runs/done")]
    {
        let (found, message) = confined(&folder, READ_ONLY, place, arguments);
        assert_eq!(found, Some(0), "{message}");
    }
}

#[test]
fn oversized_rows_and_archives_are_refused() {
    let refuses = |name, content: &[u8], parts: &[&str]| {
        assert_refused(load_file(name, content, &Selection::default()), parts);
    };
    // The limit falls inside a character.
    let long = "题".repeat((17 << 20) / 3);
    let csv = |row: &str| format!("question,A,B,answer\nQ,x,y,A\n\n{row}\n").into_bytes();
    refuses("q.csv", &csv(&format!("{long},x,y,A")), &["line 4", "16 MiB"]);
    let jsonl = format!("\n{}", serde_json::json!({"question": long, "choices": ["x", "y"]}));
    refuses("q.jsonl", jsonl.as_bytes(), &["line 2", "16 MiB"]);
    let rows: [&[&str]; 2] = [&["question", "A", "B"], &[&long, "x", "y"]];
    refuses("q.parquet", &parquet(&rows), &["row 1", "16 MiB"]);
    refuses("q.xlsx", &xlsx(&[("one", &rows)]), &["row 2", "16 MiB"]);

    let wide = format!("R,x,y,B{}", ",".repeat(16_380));
    assert_eq!(load_file("q.csv", csv(&wide), &Selection::default()).unwrap().items.len(), 2);
    refuses("q.csv", &csv(&format!("{wide}x")), &["line 4", "1000 columns"]);

    // Each member's entry in the archive's directory is made to state this size.
    for (size, words) in [(600_u32 << 20, "1 GiB"), (20, "a.csv")] {
        let mut archive = zip(&[("a.csv", csv("")), ("b.csv", csv(""))]);
        for at in 0..archive.len() {
            if archive[at..].starts_with(b"PK\x01\x02") {
                archive[at + 24..at + 28].copy_from_slice(&size.to_le_bytes());
            }
        }
        refuses("q.zip", &archive, &[words]);
    }
}
