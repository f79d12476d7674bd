//! The examples that end each command's help and manual page.

use clap::Command;

/// What each is for, and its command line. It is shown with the command that it uses.
const EXAMPLES: &[(&str, &str)] = &[
    ("A first result, with a small model", "logitmark run -m smollm2-135m demo"),
    ("Two subjects of a benchmark", "logitmark run -m model.gguf ceval --subjects law,logic"),
    ("What a quantization costs", "logitmark run -m smollm2-135m:F16 -m smollm2-135m:Q4_0 demo"),
    ("How much luck moves your score", "logitmark run -m model.gguf questions.csv --seeds 5"),
    ("With reasoning before each answer", "logitmark run -m model.gguf ceval --cot"),
    (
        "Code, ten samples an item",
        "logitmark run -m model.gguf humaneval --temperature 0.8 --seeds 10",
    ),
    ("Answers from another program", "logitmark mark gsm8k --responses answers.jsonl"),
    ("GAOKAO-Bench's result files", "logitmark mark gaokao --responses Results/gpt_4_0314_obj"),
    ("Grades for written answers", "logitmark judge -m judge.gguf runs/new"),
    ("One run's answers against another's", "logitmark judge -m judge.gguf runs/new runs/old"),
    ("By your own rubric", "logitmark judge -m judge.gguf runs/new --rubric safety.toml"),
    ("A judge on a server", "logitmark judge -m NAME --endpoint http://localhost:8080/v1 runs/new"),
    ("Sheets for three people", "logitmark rate sheets runs/old runs/new --out ratings --raters 3"),
    ("Their ratings and agreement", "logitmark rate report ratings"),
    ("A stored run, for a program", "logitmark report runs/old --format json"),
    ("A page with plots and every item", "logitmark report runs/old --format html > report.html"),
    ("Several runs in one table", "logitmark report runs/old runs/new --format csv > scores.csv"),
    ("Whether a difference is real", "logitmark compare runs/old runs/new"),
    ("Exit with 1 if it got worse", "logitmark compare runs/old runs/new --gate"),
    ("Training seeds of one recipe", "logitmark compare runs/a runs/b runs/c --pool"),
    ("Why it missed what it missed", "logitmark cases runs/old"),
    ("20 random Hard misses", "logitmark cases runs/old --group hard --sample 20 --format csv"),
    ("Keys to check", "logitmark cases runs/a runs/b --cause models_agree --format jsonl"),
    ("For C-Eval's website", "logitmark export ceval runs/test > submission.json"),
    ("For scripts that read the harness", "logitmark export lm-eval runs/old > results.json"),
    ("Each subject's first prompt", "logitmark prompts demo --limit 1"),
    ("Requests for `score`", "logitmark prompts questions.csv > requests.jsonl"),
    ("How your file is read, and its faults", "logitmark inspect questions.csv"),
    ("Every faulty item of a benchmark", "logitmark inspect ceval --format csv"),
    (
        "Leaks into training data",
        "logitmark inspect mmlu --corpus data/ --format json > leaks.json",
    ),
    ("A copy without them", "logitmark inspect mmlu --corpus data/ --clean clean/"),
    ("The score without them", "logitmark report runs/old --leaks leaks.json"),
    ("One of four machines' parts", "logitmark run -m model.gguf mmlu --shard 0/4 --out parts/0"),
    ("The whole run from its parts", "logitmark merge parts/* --out runs/whole"),
    ("A file of requests", "logitmark score -m model.gguf requests.jsonl"),
    (
        "One request",
        r#"echo '{"prompt": "2 + 2 =", "continuations": [" 4", " 5"]}' |
    logitmark score -m smollm2-135m -"#,
    ),
    ("A checkpoint", "logitmark convert checkpoint/ --quant Q4_K_M --out model.gguf"),
    ("A PEFT adapter", "logitmark convert adapter/ --base smollm2-135m --out adapter.gguf"),
    ("Each conversion and its size", "logitmark cache list"),
    ("Every quantization of one model", "logitmark cache clear smollm2-135m"),
    ("The names that -m takes", "logitmark list models"),
    ("Whose kernels this machine gets", "logitmark list devices"),
    ("For bash, in ~/.bashrc", "source <(logitmark completions bash)"),
    ("For fish", "logitmark completions fish > ~/.config/fish/completions/logitmark.fish"),
    ("Where `man logitmark` looks", "logitmark man --out ~/.local/share/man/man1"),
];

/// The program shows the first example of its main commands.
const MAIN: [&str; 2] = ["run", "compare"];

pub fn attach(program: Command) -> Command {
    let firsts = MAIN.iter().filter_map(|name| examples_of(&[name]).next());
    attach_below(program, &[]).after_help(text(firsts))
}

fn attach_below(command: Command, path: &[&str]) -> Command {
    command.mut_subcommands(|command| {
        let name = command.get_name().to_owned();
        let path = [path, &[&name]].concat();
        attach_below(command, &path).after_help(text(examples_of(&path)))
    })
}

type Example = &'static (&'static str, &'static str);

fn examples_of(path: &[&str]) -> impl Iterator<Item = Example> + use<> {
    let start = path.join(" ");
    EXAMPLES.iter().filter(move |(_, line)| arguments(line).starts_with(&start))
}

/// What a line gives to the program.
fn arguments(line: &str) -> &str {
    let (_, rest) = line.split_once("logitmark ").unwrap_or_default();
    rest.split(['|', '>', ')']).next().unwrap_or_default()
}

fn text(examples: impl Iterator<Item = Example>) -> String {
    let all: String =
        examples.map(|(purpose, line)| format!("\n  # {purpose}\n  {line}")).collect();
    format!("Examples:{all}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_example_parses() {
        for (_, line) in EXAMPLES {
            let words = shlex::split(&format!("logitmark {}", arguments(line))).unwrap();
            if let Err(error) = crate::cli::command().try_get_matches_from(words) {
                panic!("{line}: {error}");
            }
        }
    }

    #[test]
    fn every_command_has_an_example() {
        let mut commands = vec![crate::cli::command()];
        while let Some(command) = commands.pop() {
            let help = command.get_after_help().unwrap().to_string();
            assert!(help.contains("logitmark "), "{} has none", command.get_name());
            commands.extend(command.get_subcommands().cloned());
        }
    }
}
