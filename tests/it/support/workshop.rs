//! A folder, a cache and a hub of a test's own, for resolving models.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use logitmark::engine::{Engine, Request, Settings};
use logitmark::hub::Event;
use logitmark::model::cache::Cache;
use logitmark::model::{Resolved, Resolver};
use tempfile::TempDir;

use super::data::assert_refused;
use super::hub::FakeHub;
use super::tiny_checkpoint::Files;

pub struct Workshop {
    pub server: FakeHub,
    pub resolver: Resolver,
    folder: TempDir,
}

impl Workshop {
    pub fn new() -> Self {
        let (server, folder) = (FakeHub::serve(Files::new()), TempDir::new().unwrap());
        let (cache, hub) = (
            Cache { root: folder.path().join("cache") },
            server.client(&folder.path().join("hub")),
        );
        Self { server, resolver: Resolver { cache, hub, user_models: None }, folder }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Resolves a model, where `./` stands for the folder. Also gives the labels of its steps.
    pub fn watch(&self, spec: &str) -> (anyhow::Result<Resolved>, Vec<String>) {
        let spec = spec.strip_prefix("./").map_or(spec.into(), |name| self.path(name));
        let steps = RefCell::new(Vec::new());
        let outcome = self.resolver.model(spec.to_str().unwrap(), &|event| {
            if let Event::Start { label, .. } = event {
                steps.borrow_mut().push(label);
            }
        });
        (outcome, steps.into_inner())
    }

    pub fn resolve(&self, spec: &str) -> Resolved {
        self.watch(spec).0.unwrap()
    }

    #[track_caller]
    pub fn refuses(&self, spec: &str, words: &str) {
        assert_refused(self.watch(spec).0, &[words]);
    }

    /// The program, run in the folder.
    pub fn command(&self, arguments: &str) -> assert_cmd::Command {
        let mut command = assert_cmd::Command::new(env!("CARGO_BIN_EXE_logitmark"));
        command.args(arguments.split(' ')).current_dir(&self.folder);
        command
            .env("LOGITMARK_CACHE", &self.resolver.cache.root)
            .env("HF_HOME", self.folder.path());
        command
            .env("HF_ENDPOINT", &self.server.endpoint)
            .env("XDG_CONFIG_HOME", self.folder.path());
        for name in [
            "HF_HUB_CACHE",
            "HF_HUB_OFFLINE",
            "HF_TOKEN",
            "HF_TOKEN_PATH",
            "HF_HUB_DISABLE_IMPLICIT_TOKEN",
            "LOGITMARK_MODELS",
        ] {
            command.env_remove(name);
        }
        command
    }
}

/// A few log-probabilities, which stand for all that a model computes.
pub fn fingerprint(model: &Path, lora: Option<&Path>) -> Vec<f64> {
    let settings =
        Settings { lora: lora.map(Path::to_owned), threads: Some(1), ..Settings::default() };
    let request = Request::new("<s> Which is 12? <think> A or B:", [" A", " B", " none"]);
    Engine::load(model, &settings).unwrap().score_all(vec![request]).unwrap().remove(0).logprobs
}
