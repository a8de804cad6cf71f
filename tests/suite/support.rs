//! What the tests share.

use socc::Estimate;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// A file of the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Within `tolerance` of the larger of 1 and the true value.
#[track_caller]
pub fn assert_close(found: f64, truth: f64, tolerance: f64) {
    assert!(
        (found - truth).abs() <= tolerance * truth.abs().max(1.0),
        "{found} is not within {tolerance:e} of {truth}"
    );
}

/// The truth lies within four errors, and the error is no more than `largest_error`.
#[track_caller]
pub fn assert_honest(found: Estimate, truth: f64, largest_error: f64) {
    assert!((found.estimate - truth).abs() <= 4.0 * found.error, "{found} misses {truth}");
    assert!(found.error <= largest_error, "the error of {found} is above {largest_error:e}");
}

/// An empty folder to run programs in.
pub struct Folder(tempfile::TempDir);

pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    /// `socc` is the program that was just built, also for a shell.
    pub fn command(&self, program: &str) -> Command {
        let built = Path::new(env!("CARGO_BIN_EXE_socc")).parent().unwrap().to_owned();
        let others = std::env::var_os("PATH").unwrap_or_default();
        let search = std::env::join_paths([built].into_iter().chain(std::env::split_paths(&others))).unwrap();
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).env("PATH", search).stdin(Stdio::null());
        command
    }

    pub fn run(&self, program: &str, arguments: &[&str]) -> Run {
        let done = self.command(program).args(arguments).output();
        let done = done.unwrap_or_else(|cause| panic!("cannot run {program}: {cause}"));
        let [stdout, stderr] = [done.stdout, done.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Run { code: done.status.code().unwrap_or(-1), stdout, stderr }
    }

    /// The arguments are split at spaces.
    pub fn socc(&self, arguments: &str) -> Run {
        self.run("socc", &arguments.split_whitespace().collect::<Vec<_>>())
    }
}

impl Run {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}{}", self.stdout, self.stderr);
        self
    }

    /// Standard error holds `words`.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.stderr.contains(words), "`{words}` is not in: {}", self.stderr);
        self
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// The numbers of CSV output, below its header.
    pub fn rows(&self) -> Vec<Vec<f64>> {
        self.stdout.lines().skip(1).map(|line| line.split(',').map(|cell| cell.parse().unwrap()).collect()).collect()
    }
}
