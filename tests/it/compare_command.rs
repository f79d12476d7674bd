//! `compare`, and the ladder of `run`, as a user types them.

use std::fs;

use serde_json::json;

use crate::compare::{model, quiz};
use crate::support::folder::Folder;
use crate::support::tiny::{Arch, Tiny};

fn with_two_models(items: usize) -> Folder {
    let folder = Folder::new(items);
    Tiny { seed: 1, ..Tiny::new(Arch::Llama) }.write(folder.path("b.gguf"));
    folder
}

#[test]
fn the_gate_sets_the_exit_status_and_users_text_stays_text() {
    let (folder, data) = (Folder::new(1), quiz(&[("law", 40)]));
    model("old", |_| false).run(&data, &folder.path("old")).unwrap();
    model("=<b>|\u{1b}", |at| at < 3).run(&data, &folder.path("new")).unwrap();
    let (page, reasons) = folder.expect(1, "compare old new --gate");
    assert!(page.starts_with(r"## exam: the gate FAILED, as accuracy of =\<b\>\|"), "{page}");
    assert!(reasons.contains("threshold") && !(page + &reasons).contains('\u{1b}'));
    assert!(folder.expect(0, "compare old new --format csv").0.contains(",'=<b>"));
    assert_eq!(
        folder.json(1, "compare old new --gate")["gate"]["failures"][0]["rule"],
        "threshold"
    );
    folder.expect(0, "compare old new --gate --threshold 0.1");
    folder.expect(1, "compare old new --gate --threshold 0.1 --alpha 0.2");
    folder.expect(0, "compare new old --gate");
    for mistake in [
        "--gate --threshold 5",
        "--threshold 0.1",
        "--metric bleu",
        "--metric points",
        "--pool --gate",
    ] {
        assert_eq!(folder.expect(2, &format!("compare old new {mistake}")).0, "");
    }
}

#[test]
fn several_models_end_in_a_ladder_and_several_benchmarks_in_a_matrix() {
    let folder = with_two_models(12);
    let command = "run -m a.gguf -m missing.gguf -m b.gguf quiz.csv demo --limit 3";
    let reports = folder.json(2, command);
    let [base, run] = [0, 2].map(|at| &reports[at]);
    let paths = [base, run].map(|report| report["run"].as_str().unwrap()).join(" ");
    let compared = folder.json(0, &format!("compare {paths}"));
    assert_eq!(run["ladder"]["comparison"], compared["comparisons"][0]);
    assert_eq!(run["ladder"]["model_bytes"], fs::metadata(folder.path("b.gguf")).unwrap().len());
    assert!(run["ladder"]["peak_memory_bytes"].as_u64() > run["ladder"]["model_bytes"].as_u64());
    assert!(
        base["ladder"]["comparison"].is_null()
            && run["ladder"]["comparison"]["kl"].as_f64() > Some(0.0)
    );

    let (page, _) = folder.expect(2, &format!("{command} --format markdown"));
    assert_eq!(page.matches("| Model | Size | Memory | Tokens/s | Accuracy |").count(), 2);
    let last: Vec<&str> = page.lines().rev().take(5).collect();
    assert_eq!(
        [last[4], last[1]],
        ["| Model | quiz | demo |", "| missing.gguf | failed | failed |"]
    );
}

#[test]
fn a_ladder_and_its_comparison_fit_a_terminal() {
    let folder = Folder::new(12);
    let names =
        ["F16", "Q8_0", "Q4_K_M"].map(|quant| format!("Some-Family-3.2-24B-Instruct-2506-{quant}"));
    for (seed, name) in (0..).zip(&names) {
        Tiny { seed, ..Tiny::new(Arch::Llama) }.write(folder.path(name));
    }
    let (ladder, _) = folder.expect(0, &format!("run -m {} quiz.csv", names.join(" -m ")));
    let (compared, _) = folder.expect(0, "compare runs/*");
    for page in [ladder, compared] {
        // A run's directory is never wrapped.
        let mut lines = page.lines().filter(|line| !line.contains("runs/"));
        assert!(lines.all(|line| line.chars().count() <= 80), "{page}");
        assert_eq!(page.matches("\nQ8_0 ").count(), 2, "{page}");
    }
}

#[test]
fn an_abort_inside_llama_cpp_costs_only_that_model() {
    let folder = with_two_models(4);
    // More experts in use than there are fail one of its assertions.
    let metadata = vec![("llama.expert_used_count".into(), 2_u32.into())];
    Tiny { metadata, ..Tiny::new(Arch::Llama) }.write(folder.path("abort.gguf"));
    let (page, errors) = folder.expect(2, "run -m a.gguf -m abort.gguf -m b.gguf quiz.csv");
    assert!(errors.contains("llama.cpp cannot use this model file"), "{errors}");
    let rows: Vec<&str> =
        page.lines().skip_while(|line| !line.contains("Tokens/s")).skip(1).collect();
    assert!(rows[0].contains('%') && rows[1].contains("failed") && rows[2].contains('%'), "{page}");
}

#[test]
fn perplexity_is_worse_when_higher_and_its_threshold_is_relative() {
    let folder = with_two_models(1);
    let text: String = (0..40).map(|row| format!("Line {row} of a text.\n")).collect();
    fs::write(folder.path("corpus.txt"), text).unwrap();
    let score = |name: &str| {
        let report =
            folder.json(0, &format!("run -m {name}.gguf corpus.txt --window 64 --out {name}"));
        report["metrics"]["perplexity"]["value"].as_f64().unwrap()
    };
    let mut runs = ["a", "b"].map(|name| (score(name), name));
    runs.sort_by(|a, b| a.0.total_cmp(&b.0));
    let [(low, better), (high, worse)] = runs;
    let command = |share: f64| {
        let threshold = share * (high / low - 1.0);
        format!("compare {better} {worse} --gate --alpha 1e-12 --threshold {threshold}")
    };
    let difference = &folder.json(1, &command(0.99))["comparisons"][0]["difference"]["value"];
    assert!((difference.as_f64().unwrap() - (high - low)).abs() < 1e-6);
    folder.expect(0, &command(1.01));
    folder.expect(0, &format!("compare {worse} {better} --gate --threshold 0"));
}

#[test]
fn a_run_on_llama_cpps_kernels_has_a_noise_floor() {
    let folder = with_two_models(40);
    let command = "run -m a.gguf quiz.csv --kernels llama --out a";
    assert!(folder.expect(0, command).1.contains("Rescoring 14 items"));
    assert!(!folder.expect(0, command).1.contains("Rescoring"));
    // The key is B.
    let answer = |log: &str, logprobs: [i8; 4]| {
        let path = folder.path(log);
        let rewrite = |line| {
            let mut record: serde_json::Value = serde_json::from_str(line).unwrap();
            record["logprobs"] = json!(logprobs);
            format!("{record}\n")
        };
        let records = fs::read_to_string(&path).unwrap();
        fs::write(path, records.lines().map(rewrite).collect::<String>()).unwrap();
    };
    assert!(folder.json(0, "compare a a")["runs"][0]["noise_floor"]["kl"].as_f64().unwrap() < 1e-2);
    answer("a/records.jsonl", [-2, -1, -2, -2]);
    answer("a/noise/records.jsonl", [-1, -2, -2, -2]);
    let (page, _) = folder.expect(0, "compare a a --format markdown");
    assert!(page.contains("another batch shape: 14 to wrong and 0 to right"), "{page}");
}
