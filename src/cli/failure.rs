//! The ways in which a command can fail, their exit statuses, and messages on standard error.

use std::io::{self, Write};
use std::process::ExitCode;

use crate::lens::escape_for_terminal;
use crate::transfer::ReadError;
use crate::transfer::extract::ExtractError;
use crate::{advice, change, client, config, edit, sandbox};

pub type CommandResult<T = ()> = Result<T, CommandError>;

/// Why a command did not succeed. [`CommandError::report`] maps each variant to an exit status.
#[derive(Debug, thiserror::Error)]
pub enum CommandError {
    #[error("{}", advice::explain(.0))]
    Client(#[from] client::Error),
    #[error("{}", advice::explain(.0))]
    Config(#[from] config::Error),
    #[error(transparent)]
    Sandbox(#[from] sandbox::Error),
    #[error("{}", advice::explain(.0))]
    Change(#[from] change::Error),
    #[error(transparent)]
    Entries(#[from] change::entries::Error),
    #[error("{}", advice::explain(.0))]
    Edit(#[from] edit::Error),
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("{0}")]
    Usage(String),
    #[error("{0}")]
    Failed(String),
    /// Some of the work was done.
    #[error("{0}")]
    Partial(String),
    /// A condition was not met, or a row is absent.
    #[error("{0}")]
    ConditionUnmet(String),
    #[error("stopped while a write was under way: it may or may not have been applied")]
    OutcomeUnknown,
    /// The command was ended by the signal with this number.
    #[error("interrupted")]
    Interrupted(u8),
    /// A script or a job ends with this status, and has said why.
    #[error("the script ended with status {0}")]
    Exit(u8),
}

impl From<ReadError> for CommandError {
    fn from(error: ReadError) -> Self {
        let advice = match error {
            ReadError::Client(error) => return error.into(),
            ReadError::Io(error) | ReadError::Extract(ExtractError::Io(error)) => {
                return error.into();
            }
            ReadError::RowsWithHistory => return Self::Usage(error.to_string()),
            ReadError::Extract(ExtractError::Misfit { ref field, .. }) => format!(
                ". The output is incomplete. --lens {field}=escaped keeps the column's bytes, and --misfits null leaves such values out"
            ),
            ReadError::Extract(ExtractError::LateColumn { ref column, .. }) => format!(
                ". The output is incomplete. --lens {column}=escaped, or another lens, includes it; -o jsonl includes every column"
            ),
            _ => String::new(),
        };
        Self::Failed(format!("{error}{advice}"))
    }
}

/// Writes a message to standard error. A failure is ignored, because the stream may be closed.
pub fn print_note(message: &str) {
    let _ = writeln!(io::stderr(), "spyhop: {}", escape_for_terminal(message));
}

/// Checks that the result of a change that has been made was printed. If it was not, the status is
/// 4, because status 1 would lead a script to make the change again.
pub fn report_change(result: &str, printed: io::Result<()>) -> CommandResult {
    match printed.and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(CommandError::Partial(format!(
                "the change was made ({result}), but that cannot be written to standard output: {error}"
            )))
        }
        _ => Ok(()),
    }
}

/// Asks a question on standard error, and returns the trimmed line that the user types.
pub async fn ask(question: &str) -> CommandResult<String> {
    write!(io::stderr(), "{question}")?;
    let line = tokio::task::spawn_blocking(|| io::stdin().lines().next().transpose());
    Ok(line.await.map_err(io::Error::other)??.unwrap_or_default().trim().into())
}

impl CommandError {
    /// Prints the failure, and returns its exit status.
    pub fn report(self) -> ExitCode {
        let status = self.status();
        if status != 0 && !matches!(self, Self::Interrupted(_) | Self::Exit(_)) {
            print_note(&self.to_string());
        }
        status.into()
    }

    pub fn status(&self) -> u8 {
        use client::Error::{Invalid, OutcomeUnknown};
        match self {
            // The reader of the output has closed the pipe, as `head` does, which is not a failure.
            Self::Io(error) if error.kind() == io::ErrorKind::BrokenPipe => 0,
            Self::Interrupted(signal) => 128 + signal,
            Self::Exit(status) => *status,
            Self::Usage(_)
            | Self::Client(Invalid(_))
            | Self::Edit(edit::Error::Client(Invalid(_)))
            | Self::Change(change::Error::Client(Invalid(_)))
            | Self::Config(
                config::Error::NoCluster
                | config::Error::NoDefault(_)
                | config::Error::UnknownCluster { .. }
                | config::Error::UserUnderKerberos
                | config::Error::NoZooKeeper(_)
                | config::Error::Client(Invalid(_)),
            ) => 2,
            Self::ConditionUnmet(_) | Self::Change(change::Error::StillDifferent(_)) => 3,
            Self::OutcomeUnknown | Self::Partial(_) | Self::Client(OutcomeUnknown(_)) => 4,
            Self::Change(error) if error.may_have_changed() => 4,
            _ => 1,
        }
    }
}
