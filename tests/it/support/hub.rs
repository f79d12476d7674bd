//! A local stand-in for the Hugging Face hub.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use logitmark::hub::Hub;
use serde_json::json;
use sha2::Digest;
use tiny_http::{Request, Server};

/// Like the hub, it serves small files itself and redirects to another host for the others.
const LARGE_FILE: usize = 1000;

/// What the server holds and has seen. Every repository has the same files.
#[derive(Default)]
pub struct State {
    pub files: BTreeMap<String, Vec<u8>>,
    /// The commit that every branch stands for.
    pub commit: String,
    /// Ends each file's answer after this many bytes.
    pub cut_after: Option<usize>,
    pub ignores_ranges: bool,
    pub corrupts: bool,
    /// Answers everything with this status.
    pub status: Option<u16>,
    pub seen: Vec<Seen>,
}

pub struct Seen {
    pub url: String,
    /// Whether the request went to the host of the large files.
    pub at_storage: bool,
    pub authorization: Option<String>,
    /// The bytes of a file that were sent in answer.
    pub sent: usize,
}

pub struct FakeHub {
    /// The value for `HF_ENDPOINT`.
    pub endpoint: String,
    state: Arc<Mutex<State>>,
    servers: [Arc<Server>; 2],
}

impl FakeHub {
    /// Serves these paths and contents.
    pub fn serve(files: impl IntoIterator<Item = (impl Into<String>, Vec<u8>)>) -> Self {
        let files = files.into_iter().map(|(path, content)| (path.into(), content)).collect();
        let state =
            Arc::new(Mutex::new(State { files, commit: "1".repeat(40), ..State::default() }));
        let servers = [(); 2].map(|()| Arc::new(Server::http("127.0.0.1:0").unwrap()));
        let [endpoint, storage] = servers.each_ref().map(|s| format!("http://{}", s.server_addr()));
        for (server, storage) in servers.clone().into_iter().zip([Some(storage), None]) {
            let state = state.clone();
            std::thread::spawn(move || {
                for request in server.incoming_requests() {
                    let answer = state.lock().unwrap().answer(&request, storage.as_deref());
                    // The client may have hung up.
                    let mut writer = request.into_writer();
                    writer.write_all(&answer).and_then(|()| writer.flush()).ok();
                }
            });
        }
        Self { endpoint, state, servers }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// A client of this server.
    pub fn client(&self, cache: &Path) -> Hub {
        Hub { endpoint: self.endpoint.clone(), cache: cache.into(), token: None, offline: false }
    }
}

impl Drop for FakeHub {
    fn drop(&mut self) {
        self.servers.iter().for_each(|server| server.unblock());
    }
}

impl State {
    fn answer(&mut self, request: &Request, storage: Option<&str>) -> Vec<u8> {
        let header = |name| {
            let found = request.headers().iter().find(|header| header.field.equiv(name));
            found.map(|header| header.value.to_string())
        };
        let url = percent_encoding::percent_decode_str(request.url()).decode_utf8().unwrap();
        self.seen.push(Seen {
            url: url.to_string(),
            at_storage: storage.is_none(),
            authorization: header("authorization"),
            sent: 0,
        });
        let reply = |status: u16, headers: &str, length: usize, body: &[u8]| {
            let head = format!(
                "HTTP/1.1 {status} -\r\nconnection: close\r\n{headers}content-length: {length}\r\n\r\n"
            );
            [head.as_bytes(), body].concat()
        };
        if let Some(status) = self.status {
            return reply(status, "", 0, b"");
        }
        let commit = |revision: &str| {
            if revision.len() == 40 { revision.to_owned() } else { self.commit.clone() }
        };
        if let Some((_, revision)) = url.split_once("/revision/") {
            let siblings: Vec<_> =
                self.files.keys().map(|path| json!({"rfilename": path})).collect();
            let info = json!({"sha": commit(revision), "siblings": siblings}).to_string();
            return reply(200, "", info.len(), info.as_bytes());
        }
        let (revision, path) = url.split_once("/resolve/").unwrap().1.split_once('/').unwrap();
        let Some(content) = self.files.get(path) else { return reply(404, "", 0, b"") };
        let (size, mut headers) =
            (content.len(), format!("x-repo-commit: {}\r\n", commit(revision)));
        if let Some(storage) = storage
            && size >= LARGE_FILE
        {
            let hash = hex::encode(sha2::Sha256::digest(content));
            headers += &format!("x-linked-etag: \"{hash}\"\r\nx-linked-size: {size}\r\n");
            return reply(
                302,
                &format!("{headers}location: {storage}{}\r\n", request.url()),
                0,
                b"",
            );
        }
        let hash = sha1::Sha1::new_with_prefix(format!("blob {size}\0")).chain_update(content);
        headers += &format!("etag: \"{}\"\r\n", hex::encode(hash.finalize()));
        if request.method().as_str() == "HEAD" {
            return reply(200, &headers, size, b"");
        }
        let range = header("range").filter(|_| !self.ignores_ranges);
        let start =
            range.map_or(0, |range| range["bytes=".len()..range.len() - 1].parse().unwrap());
        let mut body = content[start..].to_vec();
        body.truncate(self.cut_after.unwrap_or(size));
        if self.corrupts {
            body[0] ^= 1;
        }
        self.seen.last_mut().unwrap().sent = body.len();
        reply(if start > 0 { 206 } else { 200 }, &headers, body.len(), &body)
    }
}
