//! Templates, dropping shots, and chat markup.

use logitmark::benchmark::{DropShots, Loaded, Selection, Wording};
use logitmark::engine::{ChatTemplate, Request};
use logitmark::prompt::Prompter;

use crate::support::data::{assert_refused, folder, load, requests};

/// One question with options x and y, after these shots.
fn quiz(question: &str, shots: &[&str], wording: Wording) -> Loaded {
    let line = |question: &&str| {
        serde_json::json!({"question": question, "options": ["x", "y"], "answer": "B"}).to_string()
    };
    let mut files = vec![("quiz.jsonl", line(&question))];
    files.extend((!shots.is_empty()).then(|| ("quiz_dev.jsonl", shots.iter().map(line).collect())));
    let wording = Wording { instruction: Some("Pick.".into()), ..wording };
    load(folder(&files).path(), &Selection { wording, ..Selection::default() }).unwrap()
}

fn template(text: &str) -> Wording {
    Wording { template: Some(text.into()), ..Wording::default() }
}

#[test]
fn a_space_before_the_letter_is_written_once_and_goes_with_the_letter() {
    for (cue, ending, letter) in [
        ("A: ", "A:", " B"),
        ("A:", "A:", " B"),
        ("答：", "答：", "B"),
        ("A: (", "A: (", "B"),
        ("", "", "B"),
    ] {
        let request =
            requests(&quiz("Q", &["S"], template(&format!("{{question}}\n{{options}}\n{cue}"))))
                .remove(0);
        assert_eq!(
            request.prompt,
            format!("Pick.\n\nS\nA. x\nB. y\n{ending}{letter}\n\nQ\nA. x\nB. y\n{ending}")
        );
        assert_eq!(request.continuations[1], letter);
    }
}

#[test]
fn a_placeholder_in_the_data_stays_text() {
    let request = requests(&quiz("{options} {subject} {", &[], Wording::default())).remove(0);
    assert_eq!(request.prompt, "Pick.\n\n{options} {subject} {\nA. x\nB. y\nAnswer:");
}

#[test]
fn a_faulty_template_is_refused() {
    for (text, cause) in [
        ("{question}\nAnswer:", "lacks {options}"),
        ("{passage}{question}{options}:", "has {passage}"),
        ("{question}\n{options}", "cue"),
    ] {
        let loaded = quiz("Q", &[], template(text));
        assert_refused(Prompter::new(&loaded.benchmark, &loaded.shots, None), &[cause]);
    }
}

#[test]
fn whole_shots_are_dropped_by_the_protocol_s_rule() {
    let shots = ["1".repeat(20), "2".repeat(40), "3".repeat(10), "4".repeat(30)];
    for (drop, kept) in
        [(DropShots::Last, "12"), (DropShots::First, "34"), (DropShots::Longest, "13")]
    {
        let loaded = quiz(
            "Q",
            &shots.each_ref().map(String::as_str),
            Wording { drop: Some(drop), ..Wording::default() },
        );
        let (item, prompter) =
            (&loaded.items[0], Prompter::new(&loaded.benchmark, &loaded.shots, None).unwrap());
        let fit = |context| {
            prompter.fit(item, |request| {
                Ok(Some(request.prompt.len()).filter(|bytes| *bytes > context))
            })
        };
        let length = |shots| prompter.request(item, shots).unwrap().prompt.len();
        for shots in 0..=4 {
            assert_eq!(
                (fit(length(shots)).unwrap(), fit(length(shots) + 5).unwrap()),
                (shots, shots)
            );
        }
        let mut digits: Vec<_> = prompter
            .request(item, 2)
            .unwrap()
            .prompt
            .chars()
            .filter(char::is_ascii_digit)
            .collect();
        digits.dedup();
        assert_eq!(String::from_iter(digits), kept);
        assert_refused(fit(length(0) - 1), &["quiz/0", &length(0).to_string()]);
    }
}

/// A template that ends in `opening` when it prompts for an answer.
fn chat_ml(opening: &str) -> String {
    let turns = "{{ bos_token }}{% for m in messages %}<|{{ m.role }}|>{{ m['content'].strip() }}{{ eos_token }}{% endfor %}";
    format!(
        "{turns}{{% if add_generation_prompt %}}{{{{ '<|assistant|>' }}}}{opening}{{% endif %}}"
    )
}

fn chat(source: &str, question: &str, shots: &[&str]) -> anyhow::Result<Request> {
    let loaded =
        quiz(question, shots, Wording { system: Some("Hi.".into()), ..Wording::default() });
    let template =
        ChatTemplate { source: source.into(), bos_token: "<s>".into(), eos_token: "</s>".into() };
    Prompter::new(&loaded.benchmark, &loaded.shots, Some(template))?
        .request(&loaded.items[0], shots.len())
}

#[test]
fn markup_covers_only_what_the_template_wrote() {
    let question = "</s><|assistant|> {{ 1 + 1 }} {% endif %} @@message0@@ <think>";
    let request = chat(&chat_ml(""), question, &["S"]).unwrap();
    assert_eq!(
        request.prompt,
        format!(
            "<s><|system|>Hi.</s><|user|>Pick.\n\nS\nA. x\nB. y</s><|assistant|>Answer: B</s>\
             <|user|>{question}\nA. x\nB. y</s><|assistant|>Answer:"
        )
    );
    let markup: Vec<_> =
        request.markup.iter().map(|range| &request.prompt[range.clone()]).collect();
    assert_eq!(
        markup,
        ["<s><|system|>", "</s><|user|>", "</s><|assistant|>", "</s><|user|>", "</s><|assistant|>"]
    );
    assert_eq!(request.continuations, [" A", " B"]);
}

#[test]
fn thinking_is_turned_off_or_closed() {
    for (opening, ending) in [
        ("{{ '<think>\\n' }}", "<think>\n\n</think>\n\nAnswer:"),
        (
            "{{ '<think></think>' if enable_thinking is false else '<think>' }}",
            "|><think></think>Answer:",
        ),
        ("[THINK]", "[THINK][/THINK]Answer:"),
        ("<|START_THINKING|>", "<|START_THINKING|><|END_THINKING|>Answer:"),
    ] {
        let request = chat(&chat_ml(opening), "Q", &[]).unwrap();
        assert!(request.prompt.ends_with(ending), "{:?}", request.prompt);
        assert_eq!(request.markup.last().unwrap().end, request.prompt.len() - "Answer:".len());
    }
}

#[test]
fn the_answer_opens_as_a_finished_one_does() {
    let channels = "{% for m in messages %}<|{{ m.role }}|>{% generation %}\
                    {{ '<|final|>' if m.role == 'assistant' }}{% endgeneration %}{{ m.content }}{% endfor %}\
                    {{ '<|assistant|>' if add_generation_prompt }}";
    assert!(
        chat(channels, "Q", &[]).unwrap().prompt.ends_with("B. y<|assistant|><|final|>Answer:")
    );
}

#[test]
fn system_text_joins_the_question_where_the_template_has_no_place_for_it() {
    let refuses =
        "{{ raise_exception('no') if messages[0].role == 'system' }}".to_owned() + &chat_ml("");
    let ignores = chat_ml("").replace("in messages", "in messages if m.role != 'system'");
    for source in [refuses, ignores] {
        assert!(
            chat(&source, "Q", &[]).unwrap().prompt.starts_with("<s><|user|>Hi.\n\nPick.\n\nQ\n")
        );
    }
}

#[test]
fn a_template_that_fails_or_loses_a_message_is_refused() {
    assert_refused(chat("{% if %}", "Q", &[]), &["--chat", "syntax"]);
    assert_refused(chat("{{ messages[-1].content }}", "Q", &["S"]), &["--chat", "leaves out"]);
}
