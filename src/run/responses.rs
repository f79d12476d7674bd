//! Reads text that was generated elsewhere: JSON Lines, or GAOKAO-Bench's result files.

use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::dataset::{DataFile, Text, first_few, json_values};
use crate::engine::Ending;
use crate::error::{OrRefuse, refuse};
use crate::record::Response;
use crate::shelf::{Filler, Shelf};

/// The first of each is ours. The others are HumanEval's and GAOKAO-Bench's.
const ID: [&str; 2] = ["id", "task_id"];
const TEXT: [&str; 3] = ["response", "completion", "model_output"];

pub(super) struct Responses {
    /// In the files' order.
    pub answers: Shelf<Answer>,
    /// Where the files name it.
    pub model: Option<String>,
    pub hash: String,
    pub bytes: u64,
    pub notes: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Answer {
    pub id: String,
    pub response: Response,
    /// Its file and line, for messages.
    pub place: String,
}

pub(super) fn read(path: &Path, subjects: &[&str]) -> Result<Responses> {
    let mut reader = Reader::default();
    let (mut hasher, mut bytes, mut scores) = (blake3::Hasher::new(), 0, Vec::new());
    for file in DataFile::list(path)? {
        let unreadable = || format!("cannot read {}", file.name);
        let mut content = file.open().or_refuse(unreadable)?;
        bytes += io::copy(&mut content.reader()?, &mut hasher).or_refuse(unreadable)?;
        let holds_responses = reader.add_file(&file.name, content.reader()?, subjects);
        scores.extend((!holds_responses.or_refuse(|| file.name.clone())?).then_some(file.name));
    }
    let (answers, hash) = (reader.answers.finish(), hasher.finalize().to_string());
    if answers.is_empty() {
        refuse!("{} holds no responses", path.display());
    }
    let note =
        (!scores.is_empty()).then(|| format!("Files of scores, not read: {}.", first_few(scores)));
    let notes = note.into_iter().chain(answers.note()).collect();
    Ok(Responses { answers, model: reader.model, hash, bytes, notes })
}

#[derive(Default)]
struct Reader {
    answers: Filler<Answer>,
    model: Option<String>,
}

impl Reader {
    /// False for the scores that GAOKAO-Bench writes beside its results.
    fn add_file(
        &mut self,
        name: &str,
        file: Box<dyn Read + '_>,
        subjects: &[&str],
    ) -> Result<bool> {
        for found in json_values(Text::new(file, None)?, "it is not JSON Lines") {
            let (value, line): (Value, _) = found?;
            if value.get("scoring_rate").is_some() {
                return Ok(false);
            }
            let Some(entries) = value.get("example").unwrap_or(&value).as_array() else {
                self.add(&value, None, name, format!("line {line}"))?;
                continue;
            };
            let subject = ["keyword", "keywords"].iter().find_map(|key| value.get(key)?.as_str());
            // Older result files name their subject only in their own name.
            let subject = subject
                .or(subjects.iter().copied().find(|one| name.ends_with(&format!("{one}.json"))));
            if let Some(model) = value.get("model_name").and_then(Value::as_str) {
                let first = self.model.get_or_insert_with(|| model.into());
                if first != model {
                    refuse!(
                        "it has the responses of {model}, and an earlier file those of {first}"
                    );
                }
            }
            for (entry, number) in entries.iter().zip(1..) {
                self.add(entry, subject, name, format!("entry {number}"))?;
            }
        }
        Ok(true)
    }

    fn add(&mut self, value: &Value, subject: Option<&str>, file: &str, row: String) -> Result<()> {
        let fields = value.as_object().context("it is not an object");
        let (id, response) =
            fields.and_then(|fields| entry(fields, subject)).context(row.clone())?;
        self.answers.push(Answer { id, response, place: format!("{file}: {row}") });
        Ok(())
    }
}

fn entry(fields: &Map<String, Value>, subject: Option<&str>) -> Result<(String, Response)> {
    let field = |names: &[&str]| {
        let named =
            |name: &&str| fields.iter().find(|(key, _)| key.trim().eq_ignore_ascii_case(name));
        names.iter().find_map(named).map(|(_, value)| value)
    };
    let id = match (field(&ID), subject.zip(fields.get("index"))) {
        (Some(Value::String(id)), _) => id.trim().into(),
        (Some(Value::Number(id)), _) => id.to_string(),
        (None, Some((subject, index))) => format!("{subject}/{index}"),
        _ => refuse!("it has no \"id\""),
    };
    let is_cut = field(&["finish_reason"]).is_some_and(|reason| reason == "length");
    let ending = if is_cut { Ending::CutOff } else { Ending::Finished };
    let response = match field(&TEXT) {
        Some(Value::String(text)) => Response::new(text.clone(), ending, 0),
        Some(Value::Number(number)) => Response::new(number.to_string(), ending, 0),
        // A line of a run's records.
        Some(stored @ Value::Object(_)) => {
            if field(&["order"])
                .and_then(Value::as_str)
                .is_some_and(|order| !order.as_bytes().is_sorted())
            {
                refuse!("its prompt showed the options in another order");
            }
            if field(&["logprobs"]).and_then(Value::as_array).is_some_and(|all| !all.is_empty()) {
                refuse!("its text is the reasoning of a --cot run, which stops before the answer");
            }
            let stored: Response =
                serde_json::from_value(stored.clone()).context("its \"response\"")?;
            Response { passed: None, bertscore: None, ..stored }
        }
        // A request that failed is no wrong answer.
        _ => refuse!("it has no \"response\" that is a text; leave the item out if it has none"),
    };
    Ok((id, response))
}
