//! The HTML page, in real headless Chromium.

use std::fs;
use std::process::Command;

use logitmark::benchmark::Selection;
use serde_json::{Value, json};

use crate::cases::{mark_sums, obedient, told};
use crate::compare::{model, quiz};
use crate::support::chromium::ask;
use crate::support::data::{copy, load};
use crate::support::fake::{Fake, exam};
use crate::support::folder::Folder;
use crate::support::tiny::{Arch, Tiny};

const DESK: (u32, &str) = (1280, "light");
const PHONE: (u32, &str) = (360, "dark");

fn page(folder: &Folder, command: &str) -> String {
    folder.expect(0, &format!("{command} --format html")).0
}

#[test]
fn the_first_screen_has_the_answer_and_a_phone_needs_no_sideways_scrolling() {
    let names =
        ["环境影响评价工程师", "environmental_impact_assessment_engineer", "c", "d", "e", "f"];
    let (folder, data) = (Folder::new(1), exam(&[0, 1, 2, 3, 4, 5].map(|at| (names[at], 12, at))));
    Fake::new().run(&data, &folder.path("a")).unwrap();
    let (html, script) = (
        page(&folder, "report a"),
        "const isSeen = (one) => one.getBoundingClientRect().bottom < view.innerHeight;
         const track = all('.score .track')[0].getBoundingClientRect();
         const dot = all('.score .track b')[0].getBoundingClientRect();
         return {
             seen: all('.figure, .lines, .warning, .forest .link').filter(isSeen).map((one) => one.textContent).join('|'),
             dot: Math.round(100 * (dot.x + dot.width / 2 - track.x) / track.width),
             overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
             background: view.getComputedStyle(page.body).backgroundColor,
             fetched: view.performance.getEntriesByType('resource').length,
             titles: texts('h2'),
         };",
    );
    let [desk, phone] = [DESK, PHONE].map(|screen| ask(&html, screen, script));
    for part in
        ["20.8%", "95% interval", "chance is 25.0%", "not clearly above chance", names[0], names[1]]
    {
        assert!(desk["seen"].as_str().unwrap().contains(part), "{part} is not in {}", desk["seen"]);
    }
    let titles = "Weakest subjects,Why it missed 57 items,Letter bias,Reliability,All subjects,Details,Reproduce,Items";
    assert_eq!(desk["titles"], Value::from_iter(titles.split(',')));
    for found in [&desk, &phone] {
        assert_eq!([&found["dot"], &found["overflow"], &found["fetched"]], [21, 0, 0]);
    }
    assert_eq!(
        [&desk["background"], &phone["background"]],
        ["rgb(245, 246, 248)", "rgb(15, 18, 23)"]
    );
}

#[test]
fn the_browser_filters_and_shows_each_item_as_text() {
    let attack =
        "</script><img src=x onerror=\"window.hit=1\"><script>window.hit=1</script><!--<script>";
    let mut data =
        told(&[("A", ".9 .04 .03 .03"), ("A", ".05 .85 .05 .05"), ("A", ".4 .45 .1 .05")]);
    data.items[1].question.insert_str(0, attack);
    data.items[1].options[2] = attack.into();
    data.items[2].question.insert_str(0, "中国的首都 ");
    (data.items[2].subject, data.items[1].id) = (attack.into(), attack.into());
    data.benchmark.subjects.insert(attack.into(), data.benchmark.subjects["law"].clone());
    let (folder, mut fake) = (Folder::new(1), obedient());
    (fake.model.name, data.benchmark.name, data.command) =
        (attack.into(), attack.into(), vec![attack.into()]);
    fake.run(&data, &folder.path("a")).unwrap();
    let script = "
        const found = { prompts: texts('.prompt'), wrong: choose('show', 'misses') };
        found.confident = choose('show', 'confidently_wrong');
        Object.assign(found, { shares: texts('.share'), picked: texts('.picked'), key: texts('.letter.key') });
        choose('show', '');
        found.searched = choose('search', '首都');
        found.absent = choose('search', 'no such text');
        all('.forest .link').find((link) => link.textContent.includes('script')).click();
        found.followed = texts('li .id');
        return { ...found, elements: all('img, script').length, hit: view.hit ?? null };";
    assert_eq!(
        ask(&page(&folder, "report a"), PHONE, script),
        json!({
            "prompts": fake.prompts, "wrong": [attack, "law/2"], "confident": [attack],
            "shares": ["5.0%", "85.0%", "5.0%", "5.0%"], "picked": ["85.0%"], "key": ["A"],
            "searched": ["law/2"], "absent": [], "followed": ["law/2"], "elements": 2, "hit": null,
        })
    );
}

#[test]
fn a_comparison_shows_the_trend_and_the_flips_and_a_sweep_its_unstable_items() {
    let (folder, mut data) = (Folder::new(1), quiz(&[("law", 30), ("art", 30)]));
    for (step, wrong) in [(100, 0..30), (200, 0..10), (500, 29..32)] {
        let mut fake = model(&format!("step-{step}:F16"), move |at| wrong.contains(&at));
        fake.run(&data, &folder.path(&step.to_string())).unwrap();
    }
    let script = "return {
        titles: texts('section > .cards h2').slice(0, 2), differences: texts('.value.good').map((text) => text.split(' ')[0]),
        steps: texts('svg .label'), places: all('svg .label').map((label) => label.getAttribute('x')),
        worse: choose('show', 'to_wrong'), columns: texts('li:first-child .options small').slice(0, 2),
        earlier: choose('run', 1), runs: all('.run .command').length };";
    assert_eq!(
        ask(&page(&folder, "compare 100 200 500"), DESK, script),
        json!({
            "titles": ["Difference in accuracy from step-100:F16", "Accuracy across checkpoints"],
            "differences": ["+33.3", "+45.0", "+96.7"], "steps": ["100", "200", "500"],
            "places": ["0.0%", "25.0%", "100.0%"], "worse": ["art/0", "art/1"],
            "columns": ["100", "500"], "earlier": [], "runs": 3,
        })
    );
    assert!(page(&folder, "compare 100 200 500 --pool").contains("Spread across runs"));

    (data.design.seeds, data.items) = (3, data.items.select(0..4));
    data.items[2].options[3] = "Both A and B".into();
    let mut first_letter = Fake::scripted(|_, text| if text == " A" { -0.1 } else { -3.0 });
    first_letter.run(&data, &folder.path("sweep")).unwrap();
    let script = "return [choose('show', 'unstable'), texts('circle').filter((tip) => tip.startsWith('Seed')).length];";
    let flipped = &folder.json(0, "report sweep")["sweep"]["flipped_items"];
    assert!((1..4).contains(&flipped.as_array().unwrap().len()));
    assert_eq!(ask(&page(&folder, "report sweep"), DESK, script), json!([flipped, 3]));
}

#[test]
fn the_pages_command_repeats_each_run_of_a_ladder() {
    let folder = Folder::new(6);
    let name = "b $(touch hit) 'x'.gguf";
    Tiny { seed: 1, ..Tiny::new(Arch::Llama) }.write(folder.path(name));
    let flags = r#"quiz.csv --system='-"Hi" `touch hit`; 你好' --limit 4 --seeds 2 --vary options"#;
    let html = page(
        &folder,
        &format!(r#"run -m a.gguf -m "b \$(touch hit) 'x'.gguf" {flags} --out first"#),
    );
    for command in ask(&html, DESK, "return texts('.command');").as_array().unwrap() {
        let script = format!("logitmark() {{ \"$0\" \"$@\"; }}\n{}", command.as_str().unwrap());
        let mut shell = Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_logitmark")]).current_dir(folder.path(""));
        assert!(
            shell.env("LOGITMARK_CACHE", folder.path("cache")).output().unwrap().status.success()
        );
    }
    let runs = |parent| {
        let mut runs =
            Vec::from_iter(fs::read_dir(folder.path(parent)).unwrap().map(Result::unwrap));
        runs.sort_by_key(|run| run.file_name());
        let records = |run: &fs::DirEntry| fs::read(run.path().join("records.jsonl")).unwrap();
        Vec::from_iter(runs.iter().map(|run| (run.file_name(), records(run))))
    };
    assert!(
        runs("first").len() == 2 && runs("first") == runs("runs") && !folder.path("hit").exists()
    );
}

#[test]
fn a_written_answer_is_shown_beside_its_key() {
    let html = mark_sums(&Folder::new(1), "a", "--check number --format html");
    let script = "return [choose('show', 'wrong'), texts('.written small'), texts('.written pre')[0], texts('.command')];";
    let command = "logitmark mark sums.csv --responses given.jsonl --check number";
    let titles = ["The model wrote; read as 5", "Reference; the key is 4"];
    assert_eq!(ask(&html, PHONE, script), json!([["2"], titles, "<b>5</b>", [command]]));
}

#[test]
fn every_kind_of_run_has_a_page() {
    let folder = Folder::new(3);
    fs::write(folder.path("text.txt"), "Some words of a text. ".repeat(20)).unwrap();
    fs::write(folder.path("labels.csv"), "text,label\nup,good\ndown,bad\nhigh,good\nlow,bad\n")
        .unwrap();
    fs::write(folder.path("keyless.csv"), "question,A,B\nWhich?,x,y\n").unwrap();
    let old = concat!("report ", env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/run-format-1");
    for (command, part) in [
        ("run -m a.gguf text.txt --out text", "Perplexity along the text"),
        ("compare text text", "Difference in perplexity"),
        ("run -m a.gguf labels.csv", "Precision"),
        ("run -m a.gguf keyless.csv", "none marked"),
        ("run -m a.gguf quiz.csv --style cloze", "By normalization"),
        ("run -m a.gguf quiz.csv keyless.csv", "1 model on 2 benchmarks"),
        ("inspect quiz.csv", "quiz: 3 items"),
        (old, "did not store its command"),
    ] {
        assert!(page(&folder, command).contains(part), "{command}");
    }
    assert!(folder.expect(2, "cases text").1.contains("perplexity"));
}

#[test]
#[ignore = "needs the test data"]
fn all_of_mmlu_fits_15_megabytes_with_every_prompt_exact() {
    let (folder, mut fake) = (
        Folder::new(1),
        Fake::scripted(|request, text| {
            -(((request.prompt.len() + text.as_bytes()[1] as usize) % 7) as f64) - 0.3
        }),
    );
    fake.description.context = usize::MAX;
    let selection: Selection = copy("mmlu");
    fake.run(&load("mmlu", &selection).unwrap(), &folder.path("a")).unwrap();
    let html = page(&folder, "report a");
    assert!(html.len() < 15_000_000, "{}", html.len());
    let data =
        html.split_once(r#"application/json">"#).unwrap().1.split_once("</script>").unwrap().0;
    let data: Value = serde_json::from_str(data).unwrap();
    let prompt = |item: &Value| -> String {
        let pieces = item["answers"][0]["prompt"].as_array().unwrap().iter();
        pieces
            .map(|piece| data["texts"][piece.as_u64().unwrap() as usize].as_str().unwrap())
            .collect()
    };
    assert!(data["items"].as_array().unwrap().iter().map(prompt).eq(fake.prompts));
    let script = "return [texts('.count')[0], choose('group', 'subject=virology').length, texts('.count')[0]];";
    assert_eq!(
        ask(&html, DESK, script),
        json!(["14,042 of 14,042 items", 20, "166 of 14,042 items"])
    );
}
