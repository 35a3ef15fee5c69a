//! Starts the program of `--run`, with an incident's facts on its standard input.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

/// A run is ended after this long, so that hanging ones cannot pile up over the months.
const TIME_LIMIT: Duration = Duration::from_secs(300);

#[derive(Debug, thiserror::Error)]
pub enum ProgramError {
    #[error("it cannot be started: {0}")]
    Start(#[from] io::Error),
    #[error("it ended with {0}")]
    Failed(ExitStatus),
    #[error("it was killed after {} s", .0.as_secs())]
    TimedOut(Duration),
}

#[derive(Debug, Clone)]
pub struct Program {
    pub path: PathBuf,
    time_limit: Duration,
}

impl Program {
    /// Finds a program as a shell would. A typo then shows at once, and not at the first incident.
    pub fn find(name: &str) -> Result<Self, String> {
        let folders = std::env::var_os("PATH").unwrap_or_default();
        let candidates = match name.contains(std::path::is_separator) {
            true => vec![name.into()],
            false => {
                Vec::from_iter(std::env::split_paths(&folders).map(|folder| folder.join(name)))
            }
        };
        match candidates.into_iter().find(|path| is_program(path)) {
            Some(path) => Ok(Self { path, time_limit: TIME_LIMIT }),
            None if is_program(Path::new(name)) => {
                Err(format!("it is not on the PATH: write ./{name}"))
            }
            None if Path::new(name).is_file() => Err("that file is not executable".into()),
            None if name.contains(' ') => {
                Err("there is no such program. It takes no arguments: put them in a script".into())
            }
            None => Err("there is no such program".into()),
        }
    }

    /// Runs the program to its end. Its output goes to standard error, away from the records.
    pub async fn run(&self, input: &[u8]) -> Result<(), ProgramError> {
        let mut command = Command::new(&self.path);
        command.stdin(Stdio::piped()).stdout(io::stderr());
        // In a group of its own, it can be ended together with whatever it has started.
        #[cfg(unix)]
        command.process_group(0);
        let mut child = command.spawn()?;
        let stdin = child.stdin.take();
        let run = async {
            // A program need not read its input.
            if let Some(mut stdin) = stdin {
                let _ = stdin.write_all(input).await;
            }
            child.wait().await
        };
        match tokio::time::timeout(self.time_limit, run).await {
            Ok(Ok(status)) if status.success() => Ok(()),
            Ok(status) => Err(ProgramError::Failed(status?)),
            Err(_) => {
                kill_group(&mut child).await;
                Err(ProgramError::TimedOut(self.time_limit))
            }
        }
    }
}

fn is_program(path: &Path) -> bool {
    #[cfg(unix)]
    return path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok();
    #[cfg(not(unix))]
    path.is_file()
}

async fn kill_group(child: &mut Child) {
    #[cfg(unix)]
    if let Some(group) = child.id().and_then(|id| rustix::process::Pid::from_raw(id as i32)) {
        let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
    }
    let _ = child.kill().await;
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    /// A shell runs its standard input, so the input decides what the program does.
    async fn run_in_shell(script: &str, time_limit: Duration) -> Result<(), ProgramError> {
        Program { time_limit, ..Program::find("sh").unwrap() }.run(script.as_bytes()).await
    }

    #[tokio::test]
    async fn a_failure_is_reported_and_a_hanging_program_is_killed() {
        assert!(run_in_shell("true", TIME_LIMIT).await.is_ok());
        let failed = run_in_shell("exit 7", TIME_LIMIT).await;
        assert!(matches!(failed, Err(ProgramError::Failed(status)) if status.code() == Some(7)));
        // It reads only the start of its input, so the rest cannot be written either.
        let script = format!("sleep 600\n{}", "#\n".repeat(500_000));
        let hung = run_in_shell(&script, Duration::from_millis(200)).await;
        assert!(matches!(hung, Err(ProgramError::TimedOut(_))));
    }

    #[test]
    fn a_program_that_cannot_run_is_refused_with_the_reason() {
        assert!(Program::find("sh -c true").unwrap_err().contains("takes no arguments"));
        assert!(Program::find("./Cargo.toml").unwrap_err().contains("not executable"));
    }
}
