//! Runs generated Python under bubblewrap, and in no other way.
//!
//! A program is one process that sees the system's Python and libraries, read-only, and nothing
//! else: no other file, no environment and no network.

mod filter;

use std::fmt::{self, Display};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::json;

/// A Python elsewhere would bring the user's folders into the sandbox.
const PYTHONS: [&str; 2] = ["/usr/bin/python3", "/usr/local/bin/python3"];
const LIBRARIES: &str =
    "/usr/lib /usr/lib64 /usr/local/lib /lib /lib64 /etc/ld.so.cache /etc/alternatives";
/// The limit is on processor time, so that a busy machine fails nothing. A program that only waits
/// is stopped after this many times as long.
const PATIENCE: u32 = 10;
const TICK: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Processor time.
    pub seconds: u32,
    pub memory_bytes: u64,
    pub output_bytes: usize,
}

impl Default for Limits {
    /// The time is that of HumanEval's own scorer.
    fn default() -> Self {
        Self { seconds: 3, memory_bytes: 1 << 30, output_bytes: 16 << 20 }
    }
}

/// How a program ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// It ran to its last line.
    Passed,
    /// The exception that it raised, or how else it ended early.
    Failed(String),
    TimedOut,
    TooMuchOutput,
}

/// Why no program can be run on this machine.
#[derive(Debug)]
pub struct Unavailable(pub String);

impl Display for Unavailable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Unavailable {}

/// A sandbox that has been seen to work.
#[derive(Debug)]
pub struct Sandbox {
    bubblewrap: PathBuf,
    python: PathBuf,
    filter: Vec<u8>,
    limits: Limits,
}

impl Sandbox {
    /// With the `bwrap` on the `PATH`.
    pub fn find(limits: Limits) -> Result<Self, Unavailable> {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let mut places = std::env::split_paths(&path).map(|folder| folder.join("bwrap"));
        let missing = "bubblewrap (bwrap), which sandboxes programs on Linux, is not installed";
        let bubblewrap = places.find(|place| place.is_absolute() && place.is_file());
        Self::at(&bubblewrap.ok_or_else(|| Unavailable(missing.into()))?, limits)
    }

    pub fn at(bubblewrap: &Path, limits: Limits) -> Result<Self, Unavailable> {
        let filter = filter::program()
            .ok_or_else(|| Unavailable("the sandbox needs Linux on x86-64 or ARM64".into()))?;
        let python = PYTHONS.iter().find_map(|path| Path::new(path).canonicalize().ok());
        let python =
            python.ok_or_else(|| Unavailable(format!("the sandbox needs {}", PYTHONS[0])))?;
        let sandbox = Self { bubblewrap: bubblewrap.into(), python, filter, limits };
        match sandbox.run("import os\nassert os.getpid() == 2 and not os.path.exists('/proc')") {
            Ok(Outcome::Passed) => Ok(sandbox),
            Ok(outcome) => Err(Unavailable(format!("the sandbox failed its test: {outcome:?}"))),
            Err(error) => Err(Unavailable(format!("{error:#}"))),
        }
    }

    /// Runs programs side by side, one a core.
    pub fn run_all(&self, programs: &[String]) -> Result<Vec<Outcome>> {
        programs.par_iter().with_max_len(1).map(|program| self.run(program)).collect()
    }

    /// Runs a program that ends in its tests. An error is the sandbox's fault, not the program's.
    pub fn run(&self, program: &str) -> Result<Outcome> {
        let Limits { seconds, memory_bytes, .. } = self.limits;
        let mark = format!("<{:016x}>", RandomState::new().hash_one(program));
        let job =
            json!({"program": program, "mark": mark, "seconds": seconds, "memory": memory_bytes});

        let (channel, theirs) = UnixStream::pair()?;
        let mut child = self.start(theirs).context("cannot start bubblewrap")?;
        let mut output = Vec::new();
        let stopped = self.exchange(channel, &job.to_string(), &mut output);
        if !matches!(stopped, Ok(None)) {
            child.kill()?;
        }
        let status = child.wait()?;

        let output = String::from_utf8_lossy(&output);
        let Some((_, output)) = output.split_once(&mark) else {
            bail!("the sandbox does not start ({status}): {}", output.trim());
        };
        let report = output.rsplit_once(&mark).map_or("", |(_, report)| report);
        Ok(match (stopped?, status.code(), report.strip_prefix("failed ")) {
            (Some(outcome), ..) => outcome,
            (_, None, _) => bail!("the sandbox was stopped from outside ({status})"),
            (_, Some(0), _) if report == "passed" => Outcome::Passed,
            (_, _, Some(exception)) => Outcome::Failed(exception.into()),
            (_, Some(code), _) if code == 128 + libc::SIGXCPU => Outcome::TimedOut,
            (_, Some(code), _) => Outcome::Failed(format!("ended early with status {code}")),
        })
    }

    fn start(&self, channel: UnixStream) -> io::Result<Child> {
        let (filter, mut filling) = io::pipe()?;
        filling.write_all(&self.filter)?;
        drop(filling);

        let mut command = Command::new(&self.bubblewrap);
        command.args(["--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--seccomp", "0"]);
        command.args(["--die-with-parent", "--new-session", "--hostname", "sandbox"]);
        for folder in LIBRARIES.split(' ') {
            command.args(["--ro-bind-try", folder, folder]);
        }
        command.arg("--ro-bind").args([&self.python, &self.python]);
        command.args(["--remount-ro", "/", "--chdir", "/"]);
        command.arg(&self.python).args(["-s", "-X", "utf8", "-c", include_str!("harness.py")]);
        // The order of a set must not change a verdict, and NumPy must not ask for threads.
        command.env_clear().envs([("PYTHONHASHSEED", "0"), ("OPENBLAS_NUM_THREADS", "1")]);
        // Ctrl-C ends the sandbox through us, and not as a failure of its own.
        command.process_group(0);
        let channel = OwnedFd::from(channel);
        command.stdin(filter).stderr(channel.try_clone()?).stdout(channel).spawn()
    }

    /// Sends the job and gathers output until the sandbox ends, or passes a limit that is returned.
    fn exchange(
        &self,
        mut channel: UnixStream,
        job: &str,
        output: &mut Vec<u8>,
    ) -> io::Result<Option<Outcome>> {
        let mut left = Duration::from_secs(self.limits.seconds.into()) * PATIENCE;
        channel.set_write_timeout(Some(left))?;
        channel.set_read_timeout(Some(TICK))?;
        // A sandbox that takes no job says why in its output.
        channel.write_all(job.as_bytes()).and_then(|()| channel.shutdown(Shutdown::Write)).ok();

        let mut buffer = [0; 1 << 14];
        while output.len() <= self.limits.output_bytes {
            let start = Instant::now();
            match channel.read(&mut buffer).map_err(|error| error.kind()) {
                Ok(0) | Err(ErrorKind::ConnectionReset) => return Ok(None),
                Ok(length) => output.extend(&buffer[..length]),
                Err(ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                Err(kind) => return Err(kind.into()),
            }
            // A wait longer than a tick means that we were suspended, perhaps with the program.
            left = left.saturating_sub(start.elapsed().min(TICK));
            if left.is_zero() {
                return Ok(Some(Outcome::TimedOut));
            }
        }
        Ok(Some(Outcome::TooMuchOutput))
    }
}

/// The unbiased estimate of the chance that at least one of `k` samples passes (Chen et al. 2021).
/// `None` with fewer than `k` samples.
pub fn pass_at_k(samples: usize, passed: usize, k: usize) -> Option<f64> {
    let failed = samples.checked_sub(passed).filter(|_| k <= samples)?;
    let draws = (0..k).map(|drawn| failed.saturating_sub(drawn) as f64 / (samples - drawn) as f64);
    Some(1.0 - draws.product::<f64>())
}
