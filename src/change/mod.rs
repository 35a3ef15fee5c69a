//! The five steps that every change takes, to a cell or to the cluster: check, plan, record, act
//! and verify.
//!
//! An operation implements all five as [`OperationSteps`]. A commit checks and plans its rows
//! together, and each row is then a [`PlannedChange`]. Both end in [`execute`], the only place that
//! decides whether a change succeeded.

pub mod entries;
pub mod history;
mod steps;
mod wording;

use std::time::Duration;

use tokio::time::{Instant, sleep};

pub use history::OperationHistory;
pub use steps::{
    OperationContext, OperationPlan, OperationResult, OperationSteps, PlanContext, PlanSummary,
    SnapshotOffer, execute_operation,
};
pub use wording::Wording;

use crate::client;

const POLL_INTERVAL: Duration = Duration::from_millis(250);
const ACCEPTED_MESSAGE: &str = "The cluster accepted it";

/// A change that has been checked and planned.
pub trait PlannedChange: Send {
    /// Stores the state before the change, so that it can be restored or looked up.
    fn record(&mut self) -> Result<(), Error>;

    /// Sends the change to the cluster, once.
    fn act(&mut self) -> impl Future<Output = Result<(), Error>> + Send;

    /// Reads the cluster once. An error means that the cluster will never show the planned state.
    fn verify(&mut self) -> impl Future<Output = Result<Verification, Error>> + Send;
}

/// What one read of the cluster shows after the cluster has accepted a change.
#[derive(Debug)]
pub enum Verification {
    /// There is nothing more to wait for.
    Finished(ChangeReport),
    /// The change does not show yet. The text says what is missing, such as `2 regions are not
    /// open`.
    Pending(String),
}

/// What to tell the user about a change that did not fail.
#[derive(Debug, Clone)]
pub struct ChangeReport {
    /// One sentence that says what was done.
    pub message: String,
    pub warnings: Vec<String>,
    /// Whether the planned state was read back.
    pub is_verified: bool,
}

impl Verification {
    /// The cluster shows the planned state.
    pub fn done(message: impl Into<String>) -> Self {
        Self::done_with_warnings(message, Vec::new())
    }

    pub fn done_with_warnings(message: impl Into<String>, warnings: Vec<String>) -> Self {
        Self::Finished(ChangeReport { message: message.into(), warnings, is_verified: true })
    }

    /// The cluster has been asked for work that is not waited for. `message` says so.
    pub fn requested(message: impl Into<String>) -> Self {
        Self::Finished(ChangeReport {
            message: message.into(),
            warnings: Vec::new(),
            is_verified: false,
        })
    }

    /// The change was accepted, but `reason` prevents reading it back.
    pub fn unverified(reason: impl std::fmt::Display) -> Self {
        let message = format!("It was accepted, not verified: {reason}");
        Self::Finished(ChangeReport { message, warnings: Vec::new(), is_verified: false })
    }
}

impl ChangeReport {
    /// Returns what must be shown even by a command that is silent on success: the warnings, and
    /// the message if the change was not verified.
    pub fn notices(&self) -> impl Iterator<Item = &String> {
        Some(&self.message).filter(|_| !self.is_verified).into_iter().chain(&self.warnings)
    }
}

/// Why a change failed, and how much of it may have been made.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Client(#[from] client::Error),
    /// The change was refused or had no effect, so the cluster is as it was.
    #[error("{0}")]
    NotDone(String),
    /// The cluster is already as it was asked to be, or the master sees no need to act. A script of
    /// the HBase shell goes on after this.
    #[error("{0}")]
    NothingToDo(String),
    /// The history could not be read.
    #[error(transparent)]
    History(#[from] entries::Error),
    /// The user lacks a permission. `scope` is a table, or `@` and a namespace, or `None` for the
    /// whole cluster.
    #[error("{user} lacks the {action} permission on {}", .scope.as_deref().unwrap_or("the cluster"))]
    MissingPermission { user: String, action: &'static str, scope: Option<String> },
    /// The row did not hold what the change required, so nothing was written.
    #[error("the row is not as it was expected")]
    ConditionNotMet,
    /// The reply to an admin operation was lost.
    #[error("the cluster may or may not carry it out: {0}. Look before you try again")]
    OutcomeUnknown(Box<client::Error>),
    /// Only part of the change was made. The text says which part.
    #[error("{0}")]
    Incomplete(String),
    /// A repair has done what it may, and the tables still differ.
    #[error("{0}")]
    StillDifferent(String),
    /// The change failed after the part that `done` describes had been made.
    #[error("{done}, but then: {cause}")]
    FailedPartway { done: String, cause: Box<Error> },
}

impl Error {
    /// Wraps this error to say that the part described by `done` had already been made.
    pub fn after_progress(self, done: impl Into<String>) -> Self {
        Self::FailedPartway { done: done.into(), cause: Box::new(self) }
    }

    /// Returns the error for a change that the cluster accepted, but whose result differs from the
    /// plan.
    pub fn not_as_planned(what_it_shows: impl Into<String>) -> Self {
        Self::NotDone(what_it_shows.into()).after_progress(ACCEPTED_MESSAGE)
    }

    /// Whether a reply was lost, so that the change may or may not have been made.
    pub fn is_outcome_unknown(&self) -> bool {
        matches!(self, Self::OutcomeUnknown(_) | Self::Client(client::Error::OutcomeUnknown(_)))
    }

    /// Whether the cluster may no longer be as it was.
    pub fn may_have_changed(&self) -> bool {
        self.is_outcome_unknown()
            || matches!(
                self,
                Self::FailedPartway { .. } | Self::Incomplete(_) | Self::StillDifferent(_)
            )
    }
}

/// Records the change, sends it, and reads the cluster until the change shows or `deadline` has
/// passed.
pub async fn execute(
    change: &mut impl PlannedChange,
    deadline: Duration,
    progress: &(dyn Fn(String) + Sync),
) -> Result<ChangeReport, Error> {
    change.record()?;
    change.act().await?;
    let sent_at = Instant::now();
    loop {
        let verification = match change.verify().await {
            Err(Error::Client(error)) if error.is_access_denied() => {
                Verification::unverified(error)
            }
            Err(error @ Error::Client(_)) => return Err(error.after_progress(ACCEPTED_MESSAGE)),
            verification => verification?,
        };
        match verification {
            Verification::Finished(report) => return Ok(report),
            Verification::Pending(missing) if sent_at.elapsed() > deadline => {
                return Err(Error::not_as_planned(format!(
                    "after {} s, {missing}",
                    deadline.as_secs()
                )));
            }
            Verification::Pending(missing) => progress(missing),
        }
        sleep(POLL_INTERVAL).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A change that logs its steps, and shows as done on read number `seen_on_read`.
    struct FakeChange {
        steps: Vec<&'static str>,
        can_record: bool,
        seen_on_read: usize,
    }

    impl PlannedChange for FakeChange {
        fn record(&mut self) -> Result<(), Error> {
            self.steps.push("record");
            self.can_record.then_some(()).ok_or(Error::NotDone("the disk is full".into()))
        }

        async fn act(&mut self) -> Result<(), Error> {
            self.steps.push("act");
            Ok(())
        }

        async fn verify(&mut self) -> Result<Verification, Error> {
            self.steps.push("verify");
            Ok(match self.steps.len() - 2 == self.seen_on_read {
                true => Verification::done("Done"),
                false => Verification::Pending("it is not open".into()),
            })
        }
    }

    async fn execute_fake(
        can_record: bool,
        seen_on_read: usize,
    ) -> (Result<ChangeReport, Error>, String) {
        let mut change = FakeChange { steps: Vec::new(), can_record, seen_on_read };
        let outcome = execute(&mut change, Duration::from_secs(5), &|_| {}).await;
        (outcome, change.steps.join(" "))
    }

    #[tokio::test(start_paused = true)]
    async fn a_change_is_sent_once_and_is_done_only_when_it_is_seen() {
        let (outcome, steps) = execute_fake(true, 2).await;
        assert!(outcome.unwrap().is_verified);
        assert_eq!(steps, "record act verify verify");

        let (outcome, steps) = execute_fake(true, usize::MAX).await;
        let error = outcome.unwrap_err();
        assert!(error.may_have_changed() && error.to_string().ends_with("5 s, it is not open"));
        assert_eq!(steps.matches("act").count(), 1);
    }

    #[tokio::test]
    async fn a_change_that_cannot_be_recorded_is_not_sent() {
        let (outcome, steps) = execute_fake(false, 1).await;
        assert!(!outcome.unwrap_err().may_have_changed());
        assert_eq!(steps, "record");
    }
}
