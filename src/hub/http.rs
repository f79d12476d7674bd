//! The hub's HTTP protocol.

use std::fmt::{self, Display};
use std::io::{BufReader, Read};
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde::de::DeserializeOwned;
use ureq::http::{Method, Request, Response, StatusCode, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};

use super::layout::is_hash;
use super::{Hub, Kind, Repo};
use crate::error::{OrRefuse, refuse};

const MAX_REDIRECTS: usize = 10;
const MAX_JSON_BYTES: u64 = 64 << 20;
/// Pauses before asking a busy server again.
const BACK_OFF: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(2)];

pub(crate) static AGENT: LazyLock<Agent> = LazyLock::new(|| {
    Agent::config_builder()
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
        .user_agent(concat!("logitmark/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        // We follow redirects ourselves, to read their headers and to decide who sees the token.
        .max_redirects(0)
        .timeout_connect(Some(Duration::from_secs(15)))
        .timeout_per_read(Some(Duration::from_secs(120)))
        .build()
        .new_agent()
});

/// A server that we download from.
#[derive(Clone, Copy)]
pub struct Host<'a> {
    pub endpoint: &'a str,
    /// Sent to the endpoint alone.
    pub token: Option<&'a str>,
    /// The variable that gives another endpoint.
    pub mirror: &'static str,
    /// For a user who is not let in.
    pub advice: &'static str,
}

impl Hub {
    pub(super) fn host(&self) -> Host<'_> {
        Host {
            endpoint: &self.endpoint,
            token: self.token.as_deref(),
            mirror: "HF_ENDPOINT",
            advice: "Check the name; for a gated or private repository, get access on its page \
                     and set HF_TOKEN",
        }
    }
}

/// Context on an error that says nothing about the repository, only about the network or server.
#[derive(Debug)]
pub struct Unreachable(String, &'static str);

impl Display for Unreachable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "no answer from {} ({} selects a mirror)", shown(&self.0), self.1)
    }
}

/// What the hub says of a file before sending it.
pub struct Remote {
    pub commit: Option<String>,
    /// In hexadecimal: SHA-256 for a large file, git's SHA-1 for a small one.
    pub hash: String,
    pub size: u64,
}

pub fn file_url(hub: &Hub, repo: &Repo, revision: &str, path: &str) -> String {
    let prefix = if repo.kind == Kind::Dataset { "datasets/" } else { "" };
    let path = escape_path(path);
    format!("{}/{prefix}{}/resolve/{}/{path}", hub.endpoint, repo.id, escape(revision))
}

pub fn info_url(hub: &Hub, repo: &Repo) -> String {
    let (kind, revision) = (repo.kind.plural(), escape(&repo.revision));
    format!("{}/api/{kind}/{}/revision/{revision}", hub.endpoint, repo.id)
}

pub fn escape_path(path: &str) -> String {
    path.split('/').map(escape).collect::<Vec<_>>().join("/")
}

fn escape(segment: &str) -> String {
    const RESERVED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    percent_encoding::utf8_percent_encode(segment, RESERVED).to_string()
}

pub fn describe(host: Host, url: &str) -> Result<Remote> {
    let mut commit = None;
    // A large file's redirect holds all that we need, and its target's ETag is not a hash.
    let response = follow(host, Method::HEAD, url, 0, |response| {
        commit = commit.take().or(header(response, "x-repo-commit").map(str::to_owned));
        header(response, "x-linked-size").is_some()
    })?;
    let either = |linked, plain| header(&response, linked).or(header(&response, plain));
    let hash = either("x-linked-etag", "etag")
        .map(|tag| tag.trim_start_matches("W/").trim_matches('"').to_ascii_lowercase())
        .filter(|tag| is_hash(tag));
    let size = either("x-linked-size", "content-length").and_then(|size| size.parse().ok());
    let (hash, size) = hash.zip(size).with_context(|| {
        format!(
            "{} gave no hash and size for the file, as a Hugging Face hub would",
            shown(host.endpoint)
        )
    })?;
    Ok(Remote { commit, hash, size })
}

/// A file's bytes from `offset` on, or from 0 if the server cannot skip; and which of the two.
pub fn open(host: Host, url: &str, offset: u64) -> Result<(u64, impl Read + use<>)> {
    let response = follow(host, Method::GET, url, offset, |_| false)?;
    let start = if response.status() == StatusCode::PARTIAL_CONTENT { offset } else { 0 };
    Ok((start, response.into_body().into_reader()))
}

pub fn json<T: DeserializeOwned>(host: Host, url: &str) -> Result<T> {
    let (_, body) = open(host, url, 0)?;
    serde_json::from_reader(BufReader::new(body.take(MAX_JSON_BYTES)))
        .context(Unreachable(host.endpoint.into(), host.mirror))
}

fn header<'a>(response: &'a Response<Body>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// Follows redirects until there are no more, or `suffices` accepts one.
fn follow(
    host: Host,
    method: Method,
    url: &str,
    offset: u64,
    mut suffices: impl FnMut(&Response<Body>) -> bool,
) -> Result<Response<Body>> {
    let mut url = url.to_owned();
    for _ in 0..MAX_REDIRECTS {
        let origin = origin(host, &url)?;
        let response = send(host, &method, &url, offset, &origin)?;
        if suffices(&response) || response.status().is_success() {
            return Ok(response);
        }
        let location = header(&response, "location").context("a redirect leads nowhere")?;
        url = if location.starts_with('/') { origin + location } else { location.into() };
    }
    bail!("the server redirects more than {MAX_REDIRECTS} times")
}

/// Scheme, host and port.
fn origin(host: Host, url: &str) -> Result<String> {
    let uri = url.parse::<Uri>().ok();
    uri.and_then(|uri| Some(format!("{}://{}", uri.scheme()?, uri.authority()?)))
        .or_refuse(|| format!("{} is not a full web address: check {}", shown(url), host.mirror))
}

/// An address without the user and password that a private mirror's may hold.
fn shown(url: &str) -> &str {
    url.rsplit_once('@').map_or(url, |(_, rest)| rest)
}

/// One exchange that ends in a success or a redirect.
fn send(host: Host, method: &Method, url: &str, offset: u64, at: &str) -> Result<Response<Body>> {
    let mut pauses = BACK_OFF.iter();
    loop {
        let mut request = Request::builder().method(method).uri(url);
        if let Some(token) = host.token
            && at == origin(host, host.endpoint)?
        {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        if offset > 0 {
            request = request.header("range", format!("bytes={offset}-"));
        }
        let request = request.body(()).or_refuse(|| "HF_TOKEN is not a valid token".into())?;
        let response = AGENT.run(request).context(Unreachable(at.into(), host.mirror))?;
        let (status, name) = (response.status(), shown(at));
        match status.as_u16() {
            200..=399 => return Ok(response),
            401 | 403 => refuse!("{name} answers {status}. {}", host.advice),
            404 => refuse!("{name} answers {status}: no such repository, revision or file"),
            429 | 500.. if let Some(pause) = pauses.next() => std::thread::sleep(*pause),
            _ => {
                return Err(anyhow!("status {status}").context(Unreachable(at.into(), host.mirror)));
            }
        }
    }
}
