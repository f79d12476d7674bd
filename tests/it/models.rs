//! The ways to name a model, and the cache.

use std::fs::{self, File};
use std::io::{Seek, SeekFrom, Write};

use logitmark::hub::Event;
use logitmark::model::catalog::Catalog;
use serde_json::json;

use crate::support::tiny::{Arch, Tiny};
use crate::support::tiny_checkpoint::TinyCheckpoint;
use crate::support::workshop::{Workshop, fingerprint};

fn tiny(seed: u64) -> Tiny {
    Tiny { seed, ..Tiny::new(Arch::Llama) }
}

fn checkpoint(seed: u64) -> TinyCheckpoint {
    TinyCheckpoint::of(&tiny(seed))
}

#[test]
fn a_file_of_any_name_is_known_by_its_content() {
    let shop = Workshop::new();
    for (file, name) in
        [("模型 v1.5.gguf", "模型 v1.5"), ("sha256-1f", "sha256-1f"), ("odd:Q8_0", "odd:Q8_0")]
    {
        tiny(0).write(shop.path(file));
        let (model, content) =
            (shop.resolve(&format!("./{file}")), fs::read(shop.path(file)).unwrap());
        assert_eq!((model.name.as_str(), model.bytes), (name, content.len() as u64));
        assert_eq!(model.hash, blake3::hash(&content).to_string());
    }
    shop.refuses("./sha256-1f:Q4_0", "drop :Q4_0");
    shop.refuses("./absent.gguf", "logitmark list models");
    fs::create_dir(shop.path("empty")).unwrap();
    shop.refuses("./empty", "no config.json");
}

#[test]
fn a_header_cut_anywhere_is_refused() {
    let shop = Workshop::new();
    tiny(0).write(shop.path("m.gguf"));
    let whole = fs::read(shop.path("m.gguf")).unwrap();
    for length in (0..30).chain((30..3000).step_by(97)) {
        fs::write(shop.path("m.gguf"), &whole[..length]).unwrap();
        shop.refuses("./m.gguf", if length < 4 { "not a GGUF" } else { "cut short" });
    }
}

#[test]
fn every_shard_counts() {
    let shop = Workshop::new();
    let (first, last) =
        (tiny(0).write_split(shop.path(""), 3), shop.path("tiny-00003-of-00003.gguf"));
    let model = shop.resolve("./tiny-00002-of-00003.gguf");
    assert_eq!((model.name.as_str(), &model.path), ("tiny", &first));
    File::options().append(true).open(&last).unwrap().write_all(&[0]).unwrap();
    let changed = shop.resolve("./tiny-00001-of-00003.gguf");
    assert!(changed.hash != model.hash && changed.bytes == model.bytes + 1);
    fs::remove_file(last).unwrap();
    shop.refuses("./tiny-00001-of-00003.gguf", "tiny-00003-of-00003.gguf is missing");
}

#[test]
fn a_large_file_is_hashed_once_until_it_is_touched() {
    let shop = Workshop::new();
    tiny(0).write(shop.path("m.gguf"));
    let mut file = File::options().write(true).open(shop.path("m.gguf")).unwrap();
    file.set_len(9 << 20).unwrap();
    let modified = file.metadata().unwrap().modified().unwrap();
    for byte in 1..4 {
        // The size, the inode and the modification time all stay as they were.
        file.seek(SeekFrom::End(-1)).unwrap();
        file.write_all(&[byte]).unwrap();
        file.set_modified(modified).unwrap();
        let ((first, steps), (second, no_steps)) = (shop.watch("./m.gguf"), shop.watch("./m.gguf"));
        assert_eq!((steps, no_steps), (vec!["Hashing m".to_owned()], vec![]));
        let expected = blake3::hash(&fs::read(shop.path("m.gguf")).unwrap()).to_string();
        assert_eq!([first.unwrap().hash, second.unwrap().hash], [expected.clone(), expected]);
    }
}

#[test]
fn conversions_are_keyed_by_content() {
    let shop = Workshop::new();
    checkpoint(0).write(shop.path("a"));
    checkpoint(0).write(shop.path("b"));
    let first = shop.resolve("./a:Q8_0");
    let (twin, steps) = shop.watch("./b:q8_0");
    assert_eq!((twin.unwrap().path, steps), (first.path.clone(), vec![]));

    // A GGUF that the user once made in the folder does not stand in for the new weights.
    fs::copy(&first.path, shop.path("a/a-Q8_0.gguf")).unwrap();
    for other in [checkpoint(1), checkpoint(0).with("config.json", json!({"rope_theta": 99}))] {
        other.write(shop.path("a"));
        assert_ne!(
            fingerprint(&shop.resolve("./a:Q8_0").path, None),
            fingerprint(&first.path, None)
        );
    }
}

#[test]
fn weights_left_by_an_earlier_save_are_not_taken() {
    let shop = Workshop::new();
    checkpoint(0).write(shop.path("a"));
    let whole = shop.resolve("./a");
    let mut sharded = checkpoint(1);
    sharded.shards = 2;
    sharded.write(shop.path("a"));
    shop.refuses("./a", "remove the older");
    // Saving in one piece again removes the shards, but not their index.
    for shard in ["a/model-0.safetensors", "a/model-1.safetensors"] {
        fs::remove_file(shop.path(shard)).unwrap();
    }
    assert_eq!(shop.resolve("./a"), whole);
}

#[test]
fn a_gguf_does_not_stand_in_for_weights_that_cannot_be_converted() {
    let shop = Workshop::new();
    checkpoint(0).write(shop.path("a"));
    fs::rename(shop.path("a/model.safetensors"), shop.path("a/pytorch_model.bin")).unwrap();
    tiny(1).write(shop.path("a/older.gguf"));
    shop.refuses("./a", "save it as safetensors");
}

#[test]
fn an_adapter_beside_the_weights_is_pointed_out() {
    let shop = Workshop::new();
    checkpoint(0).write(shop.path("a"));
    TinyCheckpoint::adapter_of(&tiny(0)).write(shop.path("a"));
    let output = shop.command("convert a --out m.gguf").output().unwrap();
    assert!(output.status.success());
    assert!(String::from_utf8(output.stderr).unwrap().contains("holds an adapter too"));
}

#[test]
fn a_checkpoint_that_changes_midway_is_not_cached() {
    let shop = Workshop::new();
    checkpoint(0).write(shop.path("a"));
    let outcome = shop.resolver.model(shop.path("a").to_str().unwrap(), &|event| {
        if matches!(event, Event::Advance { .. }) {
            checkpoint(1).write(shop.path("a"));
        }
    });
    assert!(outcome.unwrap_err().to_string().contains("changed while"));
    assert_eq!(shop.resolver.cache.entries().unwrap(), []);
}

#[test]
fn rivals_convert_once_and_sweep_up_after_the_dead() {
    let shop = Workshop::new();
    checkpoint(0).write(shop.path("a"));
    fs::create_dir_all(shop.path("cache/conversions/.unfinished")).unwrap();
    fs::write(shop.path("cache/conversions/.unfinished/draft.unquantized"), "torn").unwrap();
    assert_eq!(shop.resolver.cache.unfinished_bytes(), 4);
    let outcomes = std::thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(|| shop.watch("./a:Q8_0"))).map(|rival| rival.join().unwrap())
    });
    let steps = outcomes.iter().flat_map(|(_, steps)| steps);
    assert_eq!(steps.filter(|step| step.starts_with("Converting")).count(), 1);
    let expected = shop.resolve("./a:Q8_0");
    assert!(outcomes.into_iter().all(|(model, _)| model.unwrap() == expected));
    assert_eq!(shop.resolver.cache.unfinished_bytes(), 0);
}

#[test]
fn a_listed_model_downloads_once_and_outlives_its_download() {
    let shop = Workshop::new();
    let mut sharded = checkpoint(0);
    sharded.shards = 2;
    shop.server.state().files = sharded.files();
    shop.server.state().files.insert("onnx/model.onnx".into(), vec![0; 9]);
    let model = shop.resolve("SmolLM2-135M");
    assert_eq!(model.name, "smollm2-135m:Q8_0");
    checkpoint(0).write(shop.path("a"));
    assert_eq!(model.hash, shop.resolve("./a:Q8_0").hash);
    let seen = std::mem::take(&mut shop.server.state().seen);
    assert!(seen.iter().all(|seen| seen.url.contains("93efa2f0") && !seen.url.contains("onnx")));

    let blobs = fs::read_dir(shop.path("hub/models--HuggingFaceTB--SmolLM2-135M/blobs")).unwrap();
    let weights = blobs.flatten().filter(|blob| blob.metadata().unwrap().len() > 100_000);
    assert_eq!(weights.map(|blob| fs::remove_file(blob.path()).unwrap()).count(), 2);
    assert_eq!(shop.resolve("smollm2-135m:Q8_0"), model);
    assert!(shop.server.state().seen.is_empty());
}

#[test]
fn a_repository_follows_its_branch() {
    let shop = Workshop::new();
    shop.server.state().files = checkpoint(0).files();
    let old = shop.resolve("hf:owner/tuned");
    assert_eq!(old.name, "tuned");
    shop.server.state().files = checkpoint(1).files();
    shop.server.state().commit = "2".repeat(40);
    assert_ne!(shop.resolve("hf:owner/tuned").hash, old.hash);
    assert_eq!(shop.resolve(&format!("hf:owner/tuned@{}", "1".repeat(40))), old);
}

#[test]
fn no_weights_are_downloaded_for_a_conversion_that_cannot_succeed() {
    let enormous = json!({"hidden_size": 1 << 21, "intermediate_size": 1 << 21, "head_dim": 16, "num_hidden_layers": 512});
    for (keys, words) in
        [(enormous, "of disk space is needed"), (json!({"hidden_act": "gelu"}), "hidden_act")]
    {
        let shop = Workshop::new();
        shop.server.state().files = checkpoint(0).with("config.json", keys).files();
        let error = shop.watch("hf:owner/tuned:Q4_0").0.unwrap_err();
        assert!(format!("{error:#}").contains(words), "{error:#}");
        assert!(shop.server.state().seen.iter().all(|seen| !seen.url.contains("safetensors")));
    }
}

#[test]
fn ready_ggufs_are_chosen_by_quantization() {
    let shop = Workshop::new();
    let names = ["m.Q4_K.gguf", "m.Q4_K_M.gguf", "m-bf16.gguf", "m-fp16.gguf", "mmproj-F16.gguf"];
    for (seed, name) in names.into_iter().enumerate() {
        tiny(seed as u64).write(shop.path(name));
        shop.server.state().files.insert(name.into(), fs::read(shop.path(name)).unwrap());
    }
    tiny(9).write_split(shop.path(""), 2);
    for part in 1..=2 {
        let content = fs::read(shop.path(&format!("tiny-0000{part}-of-00002.gguf"))).unwrap();
        shop.server.state().files.insert(format!("Q8_0/m-0000{part}-of-00002.gguf"), content);
    }
    for (choice, file) in [
        (":Q4_K", names[0]),
        (":q4_k_m", names[1]),
        ("/m-bf16.gguf", names[2]),
        (":F16", names[3]),
        (":Q8_0", "tiny-00001-of-00002.gguf"),
    ] {
        let expected = shop.resolve(&format!("./{file}")).hash;
        assert_eq!(shop.resolve(&format!("hf:owner/m-GGUF{choice}")).hash, expected);
    }
    shop.refuses("hf:owner/m-GGUF", "choose one with :QUANT");
    shop.refuses("hf:owner/m-GGUF:Q2_K", "m.Q4_K_M.gguf");
    assert_eq!(shop.resolve("./:BF16").path, shop.path(names[2]));
}

#[test]
fn the_users_file_extends_the_list() {
    let mut shop = Workshop::new();
    checkpoint(0).write(shop.path("a"));
    let file = shop.path("models.toml");
    shop.resolver.user_models = Some(file.clone());
    fs::write(&file, "[mine]\nsource = 'a'\nquant = 'f16'\n[smollm2-135m]\nsource = 'a'").unwrap();
    assert_eq!(shop.resolve("mine").name, "mine:F16");
    assert_eq!(shop.resolve("mine:Q8_0").hash, shop.resolve("./a:Q8_0").hash);
    assert_eq!(shop.resolve("smollm2-135m").hash, shop.resolve("./a").hash);
    assert_eq!(
        Catalog::load(Some(&file)).unwrap().0.len(),
        Catalog::load(None).unwrap().0.len() + 1
    );
    fs::write(&file, "[mine]\nsorce = 'a'").unwrap();
    shop.refuses("mine", "sorce");
}

#[test]
fn the_list_has_base_models_first_and_pins_the_tested_ones() {
    let catalog = Catalog::load(None).unwrap();
    assert!(catalog.0.values().is_sorted_by_key(|entry| entry.kind != "base"));
    assert!(catalog.0.values().all(|entry| entry.tested == entry.source.contains('@')));
}

#[test]
fn the_cache_is_listed_and_cleared() {
    let shop = Workshop::new();
    let listing = || String::from_utf8(shop.command("cache").output().unwrap().stdout).unwrap();
    assert!(listing().starts_with("Conversions: 0 B"));
    checkpoint(0).write(shop.path("first"));
    checkpoint(1).write(shop.path("second"));
    let names = ["first:F16", "first:Q8_0", "second:F16"];
    let files = names.map(|name| shop.resolve(&format!("./{name}")).path);
    fs::write(shop.path("cache/conversions/mine.gguf"), "not ours").unwrap();
    let left = || {
        let kept = files.each_ref().map(|file| file.exists());
        assert_eq!(names.map(|name| listing().contains(name)), kept);
        kept
    };
    shop.command("cache clear first third").assert().code(2);
    assert_eq!(left(), [true; 3]);
    shop.command("cache clear first").assert().success();
    assert_eq!(left(), [false, false, true]);
    shop.command("cache clear").assert().success();
    assert_eq!(left(), [false; 3]);
    assert!(shop.path("cache/conversions/mine.gguf").exists());
}

#[test]
fn the_standard_variables_are_followed() {
    let shop = Workshop::new();
    shop.server.state().files = checkpoint(0).files();
    let convert = || shop.command("convert hf:owner/tuned --out m.gguf");
    convert().env("HF_HUB_OFFLINE", "1").assert().code(2);
    assert!(shop.server.state().seen.is_empty());
    fs::write(shop.path("token"), "saved\n").unwrap();
    for (token, cache, folder, sent) in
        [("", "", "hub", "saved"), ("given", "other", "other", "given")]
    {
        convert().env("HF_TOKEN", token).env("HF_HUB_CACHE", cache).assert().success();
        assert!(shop.path(folder).join("models--owner--tuned/refs/main").is_file());
        let seen = std::mem::take(&mut shop.server.state().seen);
        assert_eq!(seen[0].authorization, Some(format!("Bearer {sent}")));
    }
    convert().env("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1").assert().success();
    assert_eq!(shop.server.state().seen[0].authorization, None);
    convert().env("HF_HUB_OFFLINE", "1").assert().success();
}
