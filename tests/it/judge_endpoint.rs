//! A judge behind an API, played by a server on the loopback interface.

use std::fs;
use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};

use crate::support::folder::Folder;
use crate::support::written::{answered, assert_near, warnings};

const KEY: &str = "sk-made-up-for-this-test";

/// Each judged answer is a number: the place of the reply that it gets.
struct Api {
    server: Arc<Server>,
    folder: Folder,
    replies: Arc<Mutex<Vec<(u16, Value)>>>,
    /// Each request's path, authorization and body.
    seen: Arc<Mutex<Vec<(String, String, Value)>>>,
}

impl Api {
    fn serve(replies: Vec<(u16, Value)>) -> Self {
        let (server, folder) = (Arc::new(Server::http("127.0.0.1:0").unwrap()), Folder::new(0));
        answered(
            &folder.path("a"),
            &Vec::from_iter((0..replies.len()).map(|at| format!("#{at}#"))),
        );
        let api = Self { server, folder, replies: Arc::new(replies.into()), seen: Arc::default() };
        let (server, replies, seen) = (api.server.clone(), api.replies.clone(), api.seen.clone());
        std::thread::spawn(move || {
            for mut request in server.incoming_requests() {
                let body: Value = serde_json::from_reader(request.as_reader()).unwrap();
                let place: usize = body.to_string().split('#').nth(1).unwrap().parse().unwrap();
                let key = request.headers().iter().find(|it| it.field.equiv("authorization"));
                let key = key.map(|it| it.value.to_string()).unwrap_or_default();
                seen.lock().unwrap().push((request.url().into(), key, body));
                let (status, reply) = replies.lock().unwrap()[place].clone();
                let mut response =
                    Response::from_string(reply.to_string()).with_status_code(status);
                for header in ["Retry-After: 0", "Location: /elsewhere"] {
                    response.add_header(header.parse::<Header>().unwrap());
                }
                request.respond(response).ok();
            }
        });
        api
    }

    /// The report, and the messages. Neither they nor the stored replies may hold the key.
    fn judge(&self, status: i32, more: &str) -> (Value, String) {
        let address = self.server.server_addr();
        let arguments = format!(
            "judge -m big --endpoint http://{address}/v1/ --dimensions overall --format json a {more}"
        );
        let mut command = Command::new(env!("CARGO_BIN_EXE_logitmark"));
        command.args(arguments.split_whitespace()).current_dir(self.folder.path(""));
        let output = command.env("LOGITMARK_JUDGE_KEY", KEY).output().unwrap();
        let [out, log] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        assert_eq!(output.status.code(), Some(status), "{log}");
        let files = fs::read_dir(self.folder.path("a/judged")).unwrap();
        let stored: String =
            files.map(|it| fs::read_to_string(it.unwrap().path()).unwrap()).collect();
        assert!(![&out, &log, &stored].iter().any(|text| text.contains(KEY)));
        (serde_json::from_str(&out).unwrap_or_default(), log)
    }

    fn take_seen(&self) -> Vec<(String, String, Value)> {
        std::mem::take(&mut self.seen.lock().unwrap())
    }
}

impl Drop for Api {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn text(content: &str) -> (u16, Value) {
    (200, json!({"choices": [{"message": {"content": content}, "logprobs": null}]}))
}

/// Each place lists its likeliest tokens, the written one first.
fn tokens(places: &[&[(&str, f64)]]) -> (u16, Value) {
    let token = |(text, share): &(&str, f64)| json!({"token": text, "logprob": share.ln()});
    let place = |rivals: &&[(&str, f64)]| {
        let mut written = token(&rivals[0]);
        written["top_logprobs"] = rivals.iter().map(token).collect();
        written
    };
    let (status, mut reply) = text(&places.iter().map(|rivals| rivals[0].0).collect::<String>());
    reply["choices"][0]["logprobs"] =
        json!({"content": Value::from_iter(places.iter().map(place))});
    (status, reply)
}

#[test]
fn grades_are_read_from_probabilities_or_text_and_never_guessed() {
    let label: &[(&str, f64)] = &[("Grade:", 0.9), ("3", 0.1)];
    let cases = [
        (tokens(&[&[("9", 0.5), ("10", 0.3), ("1", 0.2)]]), Some(7.7)),
        (tokens(&[&[("1", 0.8), ("9", 0.2)], &[("0", 0.75), ("\n", 0.25)]]), Some(8.0)),
        (tokens(&[&[("1", 1.0)], &[("", 0.75), ("0", 0.25)]]), Some(3.25)),
        // This "1" is most likely the start of 10, and must not drag the grade down.
        (tokens(&[&[("9", 0.6), ("1", 0.4)]]), Some(9.0)),
        (tokens(&[label, &[(" 7", 0.5), (" 8", 0.5)], &[("/10", 1.0)]]), Some(7.5)),
        (text("<think>3?</think>\n**Score: 6/10**\nIt is fine."), Some(6.0)),
        (text("得分：8分。"), Some(8.0)),
        (text("7.5"), None),
        (text("11"), None),
        (text("4/5"), None),
        (text("1. The answer is right, so 9"), None),
        (text("I would say 3 or 4"), None),
    ];
    let api = Api::serve(cases.iter().map(|(reply, _)| reply.clone()).collect());
    let (found, _) = api.judge(0, "");
    for (place, (_, expected)) in cases.iter().enumerate() {
        let grade = found["answers"][place]["grades"]["overall"].as_f64();
        assert_eq!(grade.map(|grade| (grade * 1e6).round() / 1e6), *expected, "{place}");
    }
    assert_eq!((warnings(&found), &found["complete"]), (vec!["unparsed"], &json!(false)));
    let (path, key, body) = api.take_seen().remove(0);
    assert_eq!((&*path, key), ("/v1/chat/completions", format!("Bearer {KEY}")));
    assert_eq!((&body["model"], &body["logprobs"]), (&json!("big"), &json!(true)));
    api.judge(0, "--text-only");
    assert_eq!(api.take_seen()[0].2.as_object().unwrap().len(), 2);
}

#[test]
fn pairs_are_read_from_letters() {
    let api = Api::serve(vec![tokens(&[&[("A", 0.6), (" B", 0.3), ("The", 0.1)]]), text("B.")]);
    answered(&api.folder.path("b"), &["#1#"]);
    let (found, _) = api.judge(0, "b");
    assert_near(&found["dimensions"]["overall"], &[("/wins", 1.0), ("/consistency/value", 1.0)]);
}

#[test]
fn a_failed_request_is_no_grade_and_only_it_is_sent_again() {
    let refusal = json!({"error": {"message": format!("too long for {KEY}")}});
    let api = Api::serve(vec![text("8"), (400, refusal), (500, json!({})), (200, json!([KEY]))]);
    let (found, _) = api.judge(3, "");
    assert_near(&found["dimensions"]["overall"], &[("/grade/value", 8.0), ("/items", 1.0)]);
    assert_eq!(found["warnings"][0]["items"], json!(["q1", "q2", "q3"]));
    assert!(found["warnings"][0]["message"].as_str().unwrap().contains("too long for [hidden]"));
    assert_eq!(api.take_seen().len(), 3 + 3);
    api.replies.lock().unwrap().fill(text("4"));
    let (found, _) = api.judge(0, "");
    assert_near(&found, &[("/dimensions/overall/grade/value", 5.0)]);
    assert_eq!((api.take_seen().len(), &found["complete"]), (3, &json!(true)));
}

#[test]
fn a_refusal_or_a_redirect_ends_the_judging_at_once() {
    for (status, exit, requests) in [(401, 2, 1), (307, 2, 1), (429, 3, 5)] {
        let api = Api::serve(vec![(status, json!({"error": {"message": KEY}})); 9]);
        let (_, log) = api.judge(exit, "--parallel 1");
        assert!(log.contains(&format!("answers {status}: [hidden]")), "{log}");
        assert_eq!(api.take_seen().len(), requests);
    }
}

#[test]
fn an_address_with_a_password_is_refused_unshown() {
    let api = Api::serve(vec![text("8")]);
    let address = format!("http://me:hunter2@{}/v1", api.server.server_addr());
    let (_, log) = api.folder.expect(2, &format!("judge -m big --endpoint {address} a"));
    assert!(log.contains("no user or password") && !log.contains("hunter2"), "{log}");
    assert!(api.take_seen().is_empty());
}
