//! A judge behind an OpenAI-compatible API. Its key goes into one header and nowhere else.

use std::net::IpAddr;
use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use serde_json::{Value, json};
use ureq::http::{HeaderValue, Request, Uri};

use super::{Judge, OnReply, Query, reply};
use crate::dataset::shorten;
use crate::error::{BadInput, OrRefuse, refuse};
use crate::hub::AGENT;
use crate::report::wording::printable;

/// Where the command looks for the key. No vendor's own variable is read, as any host may be named.
pub const KEY_VARIABLE: &str = "LOGITMARK_JUDGE_KEY";

const PATH: &str = "/chat/completions";
/// Room for a label, the grade, and enough after it to see that it is one.
const REPLY_TOKENS: usize = 16;
/// The most that OpenAI allows.
const RIVALS: usize = 20;
/// A server on a CPU may take minutes over a long prompt.
const PATIENCE: Duration = Duration::from_secs(600);
/// Seconds before asking a busy server again, unless it names its own.
const BACK_OFF: [u64; 4] = [1, 2, 8, 30];
const LONGEST_PAUSE: u64 = 120;

pub struct Endpoint {
    url: Uri,
    /// All that is shown of the address, whose other parts may hold a secret.
    host: String,
    model: String,
    key: Option<String>,
    /// Requests in flight at once.
    pub parallel: usize,
    /// Whether to ask for nothing but text, as some APIs demand.
    pub text_only: bool,
}

impl Endpoint {
    /// `address` is the API's base, such as `http://localhost:8080/v1`. Contacts nothing.
    pub fn new(address: &str, model: &str, key: Option<&str>) -> Result<Self> {
        let (base, query) = address.split_at(address.find('?').unwrap_or(address.len()));
        let base = base.trim_end_matches('/').trim_end_matches(PATH);
        let url = format!("{base}{PATH}{query}").parse::<Uri>().ok();
        let url = url.filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
        let Some((host, url)) = url.and_then(|url| Some((url.authority()?.to_string(), url)))
        else {
            refuse!("--endpoint takes a full web address, such as http://localhost:8080/v1");
        };
        if base.contains('@') {
            refuse!("--endpoint takes no user or password: put the key in {KEY_VARIABLE}");
        }
        let key = key.map(str::trim).filter(|key| !key.is_empty()).map(str::to_owned);
        if key.as_deref().is_some_and(|key| HeaderValue::from_str(key).is_err()) {
            refuse!("{KEY_VARIABLE} holds characters that no key has");
        }
        Ok(Self { url, host, model: model.into(), key, parallel: 1, text_only: false })
    }

    /// The outer error ends the judging, and the inner one only this query.
    fn exchange(&self, query: &Query) -> Result<Result<Vec<f64>>> {
        let messages = json!([{"role": "user", "content": query.message()}]);
        let mut body = json!({"model": self.model, "messages": messages});
        if !self.text_only {
            (body["temperature"], body["max_tokens"]) = (0.into(), REPLY_TOKENS.into());
            (body["logprobs"], body["top_logprobs"]) = (true.into(), RIVALS.into());
        }
        let (body, host, mut pauses) = (body.to_string(), &self.host, BACK_OFF.iter());
        loop {
            let (status, wait, text) = self.send(&body).map_err(|cause| {
                anyhow!("no answer from {host}: {}", self.quote(&cause.to_string()))
            })?;
            let answer = || format!("{host} answers {status}: {}", self.quote(&complaint(&text)));
            match status {
                200 => return Ok(reply::probabilities(&text, query.choices)),
                400 | 413 | 422 => return Ok(Err(BadInput(answer()).into())),
                401 | 403 => refuse!("{} (the key is read from {KEY_VARIABLE})", answer()),
                // A redirect is not followed: nobody named its target.
                300..400 | 404 | 405 => refuse!("{} (check --endpoint and --model)", answer()),
                // This may be the request's own fault, and is not worth the long pauses.
                500 if pauses.len() <= BACK_OFF.len() / 2 => return Ok(Err(anyhow!(answer()))),
                408 | 429 | 500.. if let Some(&pause) = pauses.next() => {
                    thread::sleep(Duration::from_secs(wait.unwrap_or(pause).min(LONGEST_PAUSE)));
                }
                _ => bail!(answer()),
            }
        }
    }

    /// The status, the seconds that the server asks us to wait, and the body.
    fn send(&self, body: &str) -> Result<(u16, Option<u64>, String)> {
        let mut request = Request::post(&self.url).header("content-type", "application/json");
        if let Some(key) = &self.key {
            request = request.header("authorization", format!("Bearer {key}"));
        }
        let request = request.body(body).or_refuse(|| "the request is not valid".into())?;
        let mut settings = AGENT.configure_request(request).timeout_per_read(Some(PATIENCE));
        if self.is_loopback() {
            settings = settings.proxy(None);
        }
        let mut response = AGENT.run(settings.build())?;
        let wait = response.headers().get("retry-after");
        let wait = wait.and_then(|seconds| seconds.to_str().ok()?.parse().ok());
        Ok((response.status().as_u16(), wait, response.body_mut().read_to_string()?))
    }

    fn is_loopback(&self) -> bool {
        let host = self.url.host().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    }

    /// Others' words, fit for a message. Servers echo a wrong key.
    fn quote(&self, text: &str) -> String {
        let secrets = self.key.as_deref().into_iter().chain(self.url.query());
        let secrets = secrets.filter(|secret| !secret.is_empty());
        let text = secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "[hidden]"));
        printable(&shorten(text.trim()))
    }
}

/// The message in an error's body.
fn complaint(body: &str) -> String {
    let Ok(json) = serde_json::from_str::<Value>(body) else { return body.into() };
    // Written again, so that no escape hides a key from `quote`.
    json["error"]["message"].as_str().map_or_else(|| json.to_string(), str::to_owned)
}

impl Judge for Endpoint {
    fn name(&self) -> String {
        format!("{} at {}", self.model, self.host)
    }

    fn identity(&self) -> String {
        json!([self.host, self.url.path(), self.model, self.text_only]).to_string()
    }

    fn ask(&mut self, queries: &[&Query], on_reply: OnReply) -> Result<()> {
        let numbered: Vec<(usize, &Query)> = queries.iter().copied().enumerate().collect();
        // An item's queries go one after another, so that the server's prompt cache serves them.
        let items = Mutex::new(numbered.chunk_by(|a, b| a.1.question.id == b.1.question.id));
        let next_item = || items.lock().expect("no thread panics while it holds the items").next();
        let endpoint = &*self;
        thread::scope(|scope| {
            // With no buffer, nothing more is sent once the receiver has left.
            let (sender, receiver) = mpsc::sync_channel(0);
            for sender in std::iter::repeat_n(sender, endpoint.parallel.max(1)) {
                scope.spawn(move || {
                    let mut queries = std::iter::from_fn(next_item).flatten();
                    queries.all(|&(place, query)| {
                        let outcome = endpoint.exchange(query);
                        let goes_on = outcome.is_ok();
                        sender.send((place, outcome)).is_ok() && goes_on
                    })
                });
            }
            receiver.into_iter().try_for_each(|(place, outcome)| on_reply(place, outcome?))
        })
    }
}
