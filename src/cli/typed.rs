//! The command line as a run stores it, so that a report can say how to repeat the run.

use clap::CommandFactory;
use clap::parser::ValueSource;

use super::Cli;

/// These change no record, or are in `run.json` as the most that any command asked for.
const LEFT_OUT: &str = "model only-model out format confidence resamples verbose shard precision \
                        time-limit seed seeds vary pool orders debias";

/// The words after the program's name that would do this command's work on one benchmark, with
/// one model if it takes any.
pub fn words(model: Option<&str>, benchmark: &str) -> Vec<String> {
    let program = Cli::command();
    let matches = program.clone().get_matches();
    let Some((name, given)) = matches.subcommand() else { return Vec::new() };
    let folder = if benchmark.starts_with('-') { "./" } else { "" };
    let mut words = vec![name.to_owned(), format!("{folder}{benchmark}")];
    words.extend(model.into_iter().flat_map(|model| flag("model", model)));
    for argument in program.find_subcommand(name).iter().flat_map(|found| found.get_arguments()) {
        let (id, Some(long)) = (argument.get_id().as_str(), argument.get_long()) else { continue };
        if LEFT_OUT.split(' ').any(|other| other == long)
            || given.value_source(id) != Some(ValueSource::CommandLine)
        {
            continue;
        }
        if !argument.get_action().takes_values() {
            words.push(format!("--{long}"));
            continue;
        }
        for values in given.get_raw_occurrences(id).into_iter().flatten() {
            let values: Vec<_> = values.map(|value| value.to_string_lossy()).collect();
            words.extend(flag(long, &values.join(",")));
        }
    }
    words
}

fn flag(long: &str, value: &str) -> Vec<String> {
    match value.starts_with('-') {
        true => vec![format!("--{long}={value}")],
        false => vec![format!("--{long}"), value.to_owned()],
    }
}
