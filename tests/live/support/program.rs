//! Runs the real spyhop binary.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Instant;

use portable_pty::CommandBuilder;
use serde_json::Value;

use super::pty::Pty;
use super::{DEADLINE, eventually};

/// The binary with its environment, and a temporary `SPYHOP_HOME` that no other test uses.
pub struct Program {
    home: tempfile::TempDir,
    variables: Vec<(&'static str, String)>,
}

#[derive(Debug)]
pub struct CommandResult {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Program {
    pub fn for_cluster(cluster: &str) -> Self {
        let home = tempfile::tempdir().unwrap();
        let path = home.path().display().to_string();
        let variables =
            [("SPYHOP_HOME", path), ("SPYHOP_CLUSTER", cluster.into()), ("NO_COLOR", "".into())];
        Self { home, variables: variables.into() }
    }

    pub fn with_env(mut self, variable: &'static str, value: &str) -> Self {
        self.variables.push((variable, value.into()));
        self
    }

    pub fn home(&self) -> PathBuf {
        self.home.path().into()
    }

    /// Writes a file in the home folder, and returns its path.
    pub fn write_file(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        std::fs::write(self.home().join(name), contents).unwrap();
        self.home().join(name).display().to_string()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_spyhop"));
        command.args(arguments).envs(self.variables.clone());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Runs a command to its end. `line` is split into arguments at each space.
    pub fn run(&self, line: &str) -> CommandResult {
        self.run_with_input(&line.split(' ').collect::<Vec<_>>(), "")
    }

    pub fn run_with_input(&self, arguments: &[&str], input: &str) -> CommandResult {
        let mut child = self.command(arguments).spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.to_owned());
        std::thread::spawn(move || stdin.write_all(input.as_bytes()));
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        CommandResult { status: output.status.code().unwrap(), stdout, stderr }
    }

    /// Runs a command that must succeed with nothing on standard error, and returns its output.
    #[track_caller]
    pub fn output(&self, line: &str) -> String {
        let finished = self.run(line);
        // The doctor warns of the regions that other tests on a shared cluster have closed.
        let is_warning =
            |note: &str| line.starts_with("doctor") && note.starts_with("spyhop: warning:");
        let notes: Vec<_> = finished.stderr.lines().filter(|note| !is_warning(note)).collect();
        assert_eq!((finished.status, notes), (0, vec![]), "{line}");
        finished.stdout
    }

    /// Runs a command like [`Self::output`], and parses its `jsonl` output.
    #[track_caller]
    pub fn json(&self, line: &str) -> Vec<Value> {
        let output = self.output(&format!("{line} -o jsonl"));
        output.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Runs a command that must exit with this status. Its standard error must hold each text, and
    /// no Java stack trace.
    #[track_caller]
    pub fn expect_exit(&self, line: &str, status: i32, texts: &[&str]) {
        let finished = self.run(line);
        let is_explained = texts.iter().all(|text| finished.stderr.contains(text));
        assert!(finished.status == status && is_explained, "{line}: {finished:?}");
        assert!(!finished.stderr.contains("at org.apache"), "{line}: {finished:?}");
    }

    /// Starts a command with `--watch -o jsonl`. It runs until the result is dropped.
    pub fn watch(&self, line: &str) -> WatchProcess {
        let line = format!("{line} --watch -o jsonl");
        WatchProcess::spawn(self.command(&line.split(' ').collect::<Vec<_>>()))
    }

    /// Runs `spyhop check`, and returns its status and its findings.
    pub fn check(&self) -> (i32, Vec<Value>) {
        let finished = self.run("check -o jsonl");
        let findings = finished.stdout.lines().map(|line| serde_json::from_str(line).unwrap());
        (finished.status, findings.collect())
    }

    /// Waits until `spyhop check` has a finding with this severity, check and text, and returns it.
    #[track_caller]
    pub fn expect_finding(&self, severity: &str, check: &str, text: &str) -> Value {
        eventually(&format!("the check {check} finds `{text}`"), || {
            let (status, findings) = self.check();
            let found = findings.into_iter().find(|found| {
                let has_text = format!(
                    "{}: {}",
                    found["subject"].as_str().unwrap(),
                    found["finding"].as_str().unwrap()
                )
                .contains(text);
                found["severity"] == severity && found["check"] == check && has_text
            })?;
            assert!(
                status == 3 || severity == "advice" || found["checked"] == false,
                "{status}: {found}"
            );
            Some(found)
        })
    }

    pub fn terminal_command(&self, arguments: &[&str]) -> CommandBuilder {
        let mut command = CommandBuilder::new(env!("CARGO_BIN_EXE_spyhop"));
        command.args(arguments);
        self.variables.iter().for_each(|(name, value)| command.env(name, value));
        command
    }

    /// Starts the binary in a pseudo-terminal of 140 columns and 40 rows.
    pub fn in_terminal(&self, arguments: &[&str]) -> Pty {
        Pty::spawn(self.terminal_command(arguments), 140, 40)
    }
}

/// A running `--watch` command, and the lines that it prints.
pub struct WatchProcess {
    pub child: KillOnDrop,
    lines: mpsc::Receiver<Value>,
    /// Every line that [`Self::wait_for`] has read so far.
    pub seen: Vec<Value>,
}

impl WatchProcess {
    /// Starts a command that prints lines of JSON.
    pub fn spawn(mut command: Command) -> Self {
        let mut child = command.spawn().unwrap();
        let (sender, lines) = mpsc::channel();
        let mut output = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
        std::thread::spawn(move || {
            output.try_for_each(|line| sender.send(serde_json::from_str(&line).unwrap()))
        });
        Self { child: KillOnDrop(child), lines, seen: Vec::new() }
    }

    /// Reads lines until one passes the test, and returns that one.
    #[track_caller]
    pub fn wait_for(&mut self, mut test: impl FnMut(&Value) -> bool) -> Value {
        let deadline = Instant::now() + DEADLINE;
        while let Some(left) = deadline.checked_duration_since(Instant::now())
            && let Ok(line) = self.lines.recv_timeout(left)
        {
            self.seen.push(line.clone());
            if test(&line) {
                return line;
            }
        }
        let last: Vec<_> = self.seen.iter().rev().take(9).map(Value::to_string).collect();
        panic!("no such line came; the last were:\n{}", last.join("\n"));
    }
}

/// A process that ends with its test, as by `kill -9`.
pub struct KillOnDrop(pub Child);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
