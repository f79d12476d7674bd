//! Runs the binary as a user would, in a folder of its own.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

use super::tiny::{Arch, Tiny};

/// A working directory with `a.gguf`, and `quiz.csv` of so many items.
pub struct Folder(TempDir);

impl Folder {
    pub fn new(items: usize) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        Tiny::new(Arch::Llama).write(folder.path("a.gguf"));
        let row = |row| format!("{row} is the number of this question; which is it?,w,x,y,z,B\n");
        let rows: String = (0..items).map(row).collect();
        fs::write(folder.path("quiz.csv"), format!("question,A,B,C,D,answer\n{rows}")).unwrap();
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Runs the arguments in a shell, after its `setup`.
    pub fn command(&self, setup: &str, arguments: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", &format!("{setup}\nexec \"$0\" {arguments}")]);
        command.arg(env!("CARGO_BIN_EXE_logitmark")).current_dir(self.0.path());
        command.env("LOGITMARK_CACHE", self.path("cache"));
        command
    }

    pub fn expect(&self, status: i32, arguments: &str) -> (String, String) {
        texts(status, self.command("", arguments).output().unwrap())
    }

    pub fn json(&self, status: i32, arguments: &str) -> Value {
        serde_json::from_str(&self.expect(status, &format!("{arguments} --format json")).0).unwrap()
    }
}

pub fn texts(status: i32, output: Output) -> (String, String) {
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(output.status.code(), Some(status), "{err}");
    (out, err)
}
