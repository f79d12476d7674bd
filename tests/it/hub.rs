//! Downloads, against a local server.

use std::cell::RefCell;
use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use logitmark::error::is_bad_input;
use logitmark::hub::{Event, Hub, Kind, Repo};
use tempfile::TempDir;

use crate::support::hub::FakeHub;

const LARGE: &str = "法律 law/test.parquet";
const LARGE_SIZE: usize = 50_000;

struct Scene {
    server: FakeHub,
    hub: Hub,
    repo: Repo,
    _cache: TempDir,
}

fn large() -> Vec<u8> {
    (0..LARGE_SIZE).map(|index| (index % 251) as u8).collect()
}

fn scene(revision: &str) -> Scene {
    let server = FakeHub::serve([("small.txt", b"hello\n".to_vec()), (LARGE, large())]);
    let cache = TempDir::new().unwrap();
    let repo = Repo { kind: Kind::Dataset, id: "owner/exam".into(), revision: revision.into() };
    Scene { hub: server.client(cache.path()), server, repo, _cache: cache }
}

impl Scene {
    fn fetch(&self, path: &str) -> Result<PathBuf> {
        self.hub.fetch(&self.repo, path, &|_| ())
    }

    fn read(&self, path: &str) -> Vec<u8> {
        fs::read(self.fetch(path).unwrap()).unwrap()
    }

    fn failure(&self, path: &str) -> (bool, String) {
        let error = self.fetch(path).unwrap_err();
        (is_bad_input(&error), format!("{error:#}"))
    }

    fn bytes_sent(&self) -> usize {
        self.server.state().seen.iter().map(|seen| seen.sent).sum()
    }
}

#[test]
fn files_land_in_the_standard_layout() {
    let scene = scene("main");
    let (root, commit) = (scene.hub.cache.join("datasets--owner--exam"), "1".repeat(40));
    assert_eq!(scene.fetch(LARGE).unwrap(), root.join("snapshots").join(&commit).join(LARGE));
    assert_eq!(scene.read(LARGE), large());
    assert_eq!(scene.read("small.txt"), b"hello\n");
    // What `echo hello | git hash-object --stdin` prints.
    assert!(root.join("blobs/ce013625030ba8dba906f756967f9e9ca394464a").is_file());
    assert_eq!(fs::read_to_string(root.join("refs/main")).unwrap(), commit);
    assert_eq!(
        scene.server.state().seen[0].url,
        format!("/datasets/owner/exam/resolve/main/{LARGE}")
    );
}

#[test]
fn what_is_pinned_and_cached_needs_no_network() {
    let scene = scene(&"a".repeat(40));
    let visit = || (scene.read(LARGE), scene.hub.list(&scene.repo, &|_| ()).unwrap());
    let first = visit();
    assert_eq!(first.1.files, ["small.txt", LARGE]);
    scene.server.state().seen.clear();
    assert_eq!(visit(), first);
    assert!(scene.server.state().seen.is_empty());
}

#[test]
fn a_branch_follows_the_hub_while_that_answers() {
    let scene = scene("main");
    scene.read("small.txt");
    scene.server.state().commit = "2".repeat(40);
    scene.server.state().files.insert("small.txt".into(), b"new".into());
    assert_eq!(scene.read("small.txt"), b"new");

    scene.server.state().status = Some(400);
    let events = RefCell::new(Vec::new());
    let file = scene.hub.fetch(&scene.repo, "small.txt", &|event| events.borrow_mut().push(event));
    assert_eq!(fs::read(file.unwrap()).unwrap(), b"new");
    assert!(matches!(&events.borrow()[..], [Event::Notice(text)] if text.contains("cached")));
    assert!(!scene.failure(LARGE).0);
}

#[test]
fn offline_mode_uses_the_cache_alone() {
    let mut scene = scene("main");
    scene.read(LARGE);
    scene.server.state().seen.clear();
    scene.hub.offline = true;
    assert_eq!(scene.read(LARGE), large());
    assert_eq!(scene.hub.list(&scene.repo, &|_| ()).unwrap().files, [LARGE]);
    let (is_bad_input, message) = scene.failure("small.txt");
    assert!(is_bad_input && message.contains("HF_HUB_OFFLINE"), "{message}");
    assert!(scene.server.state().seen.is_empty());
}

#[test]
fn broken_connections_cost_no_byte_twice() {
    let scene = scene("main");
    scene.server.state().cut_after = Some(7000);
    assert_eq!(scene.read(LARGE), large());
    assert_eq!(scene.bytes_sent(), LARGE_SIZE);
}

#[test]
fn a_later_call_carries_on_with_or_without_ranges() {
    for (ignores_ranges, rest) in [(false, LARGE_SIZE - 7000), (true, LARGE_SIZE)] {
        let scene = scene("main");
        scene.server.state().cut_after = Some(7000);
        scene.server.state().ignores_ranges = true;
        assert!(scene.failure(LARGE).1.contains("stopped at byte 7000"));
        scene.server.state().cut_after = None;
        scene.server.state().ignores_ranges = ignores_ranges;
        scene.server.state().seen.clear();
        assert_eq!(scene.read(LARGE), large());
        assert_eq!(scene.bytes_sent(), rest);
    }
}

#[test]
fn damaged_downloads_are_discarded() {
    for path in ["small.txt", LARGE] {
        let scene = scene("main");
        scene.server.state().corrupts = true;
        assert!(scene.failure(path).1.contains("does not match its hash"));
        scene.server.state().corrupts = false;
        let content = scene.read(path);
        assert_eq!(content, scene.server.state().files[path]);
    }
}

#[test]
fn the_token_goes_to_the_endpoint_alone() {
    let mut scene = scene("main");
    scene.hub.token = Some("secret".into());
    scene.read(LARGE);
    let state = scene.server.state();
    assert!(state.seen.iter().any(|seen| seen.at_storage));
    for seen in &state.seen {
        assert_eq!(seen.authorization.as_deref(), (!seen.at_storage).then_some("Bearer secret"));
    }
}

#[test]
fn rivals_download_a_file_once() {
    let scene = scene("main");
    scene.server.state().cut_after = Some(5000);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_eq!(scene.read(LARGE), large()));
        }
    });
    assert_eq!(scene.bytes_sent(), LARGE_SIZE);
}

#[test]
fn wrong_names_and_closed_doors_are_bad_input() {
    let mut scene = scene(&"a".repeat(40));
    let refused = |scene: &Scene, path, words| {
        let (is_bad_input, message) = scene.failure(path);
        assert!(is_bad_input && message.contains(words), "{message}");
    };
    refused(&scene, "absent.txt", "absent.txt of owner/exam@aaaaaaa");
    refused(&scene, "../../outside", "not a path inside");
    scene.server.state().status = Some(401);
    refused(&scene, "small.txt", "HF_TOKEN");
    scene.repo.id = "../exam".into();
    refused(&scene, "small.txt", "owner/name");
}

#[test]
fn a_mirrors_password_stays_out_of_messages() {
    let mut scene = scene("main");
    scene.hub.endpoint = scene.hub.endpoint.replace("://", "://me:secret@");
    let (_, message) = scene.failure("absent");
    assert!(message.contains("404") && !message.contains("secret"), "{message}");
}
