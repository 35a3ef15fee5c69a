//! A sandbox that stays up: a detached spyhop holds it, and a locked file names that process.

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, BufReader};

use super::{Error, Progress, Recipe, Report};

/// Holds the daemon's process id and, once it serves, the cluster's address and recipe.
pub struct Record(File);

enum Found {
    Free(Record),
    /// The lock proves that the process is still ours, whatever ids have been reused.
    Held {
        process: Option<u32>,
        serves: Option<(String, String)>,
    },
}

fn look(state: &Path) -> io::Result<Found> {
    std::fs::create_dir_all(state)?;
    let file = File::options().read(true).append(true).create(true).open(state.join("sandbox"))?;
    match file.try_lock() {
        Ok(()) => Ok(Found::Free(Record(file))),
        Err(TryLockError::Error(error)) => Err(error),
        Err(TryLockError::WouldBlock) => {
            let text = io::read_to_string(file)?;
            let mut lines = text.lines();
            let process = lines.next().and_then(|id| id.parse().ok());
            let serves = lines.next().map(String::from).zip(lines.next().map(String::from));
            Ok(Found::Held { process, serves })
        }
    }
}

fn already_starting() -> Error {
    Error::Daemon("a sandbox is already starting: wait for it, or run `spyhop sandbox down`".into())
}

impl Record {
    /// Makes this process the daemon.
    pub fn claim(state: &Path) -> Result<Self, Error> {
        let Found::Free(mut record) = look(state)? else { return Err(already_starting()) };
        record.0.set_len(0)?;
        writeln!(record.0, "{}", std::process::id())?;
        // So that closing the terminal does not end it.
        #[cfg(unix)]
        let _ = rustix::process::setsid();
        Ok(record)
    }

    pub fn announce(&mut self, address: &str, recipe: &Recipe) -> io::Result<()> {
        self.0.write_all(format!("{address}\n{recipe}\n").as_bytes())?;
        tell("ready", address);
        Ok(())
    }
}

/// Reports to the `up` that started this daemon. If that was interrupted, so is the start.
fn tell(kind: &str, text: &str) {
    if writeln!(io::stdout(), "{kind} {}", text.replace('\n', " ")).is_err() {
        std::process::exit(1);
    }
}

pub fn report_progress(progress: Progress) {
    match progress {
        Progress::Step(text) => tell("step", &text),
        Progress::Detail(text) => tell("detail", &text),
    }
}

pub fn report_failure(error: &Error) {
    tell("failed", &error.to_string());
}

/// Runs `command` as the daemon, unless there is one, and gives the address.
pub async fn up(
    state: &Path,
    command: Command,
    recipe: &Recipe,
    report: Report<'_>,
) -> Result<String, Error> {
    if let Found::Held { serves, .. } = look(state)? {
        return match serves.ok_or_else(already_starting)? {
            (address, running) if running == recipe.to_string() => Ok(address),
            (_, running) => Err(Error::Daemon(format!(
                "another kind of sandbox is running ({running}): `spyhop sandbox down` stops it"
            ))),
        };
    }
    let mut command = tokio::process::Command::from(command);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let output = command.spawn()?.stdout.ok_or(io::Error::from(io::ErrorKind::BrokenPipe))?;
    let mut lines = BufReader::new(output).lines();
    while let Some(line) = lines.next_line().await? {
        match line.split_once(' ').unwrap_or_default() {
            ("ready", address) => return Ok(address.into()),
            ("failed", cause) => return Err(Error::Daemon(cause.into())),
            ("step", text) => report(Progress::Step(text.into())),
            (_, text) => report(Progress::Detail(text.into())),
        }
    }
    Err(Error::Daemon("the sandbox was stopped before it was ready".into()))
}

/// Whether there was a sandbox to stop.
pub async fn down(state: &Path) -> Result<bool, Error> {
    for attempt in 0..300 {
        match look(state)? {
            Found::Free(_) => return Ok(attempt > 0),
            Found::Held { process: Some(process), .. } => terminate(process),
            Found::Held { process: None, .. } => {}
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    Err(Error::Daemon("the sandbox did not stop within 30 s".into()))
}

#[cfg(unix)]
fn terminate(process: u32) {
    use rustix::process::{Pid, Signal, kill_process};
    if let Some(process) = process.try_into().ok().and_then(Pid::from_raw) {
        let _ = kill_process(process, Signal::TERM);
    }
}

#[cfg(not(unix))]
fn terminate(_: u32) {}
