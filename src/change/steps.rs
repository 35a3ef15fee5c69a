//! The trait that an operation implements, and the plan that the user confirms before it runs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;

use super::{ChangeReport, Error, OperationHistory, PlannedChange, Verification, Wording, execute};
use crate::client::{self, Client, TableName};

/// If the user takes longer than this to confirm a plan, the operation is checked again.
const MAX_CHECK_AGE: Duration = Duration::from_secs(2);

/// The five steps of one kind of operation. A value of the type holds what the check has found.
pub trait OperationSteps: Sized + Send {
    /// The operation's name in the history, where it is stored. An admin operation's name is also
    /// its subcommand, as in `spyhop admin NAME`.
    const NAME: &'static str;
    type Args: Send;

    /// Completes the arguments before the check, for an operation that continues an earlier one.
    fn read_history(_: &mut Self::Args, _: &OperationHistory, _: &Client) -> Result<(), Error> {
        Ok(())
    }

    /// Refuses whatever is known to fail or to do harm. This step only reads, and `--dry-run` runs
    /// it too.
    fn check(args: Self::Args, client: &Client)
    -> impl Future<Output = Result<Self, Error>> + Send;

    /// Checks again, after the user has taken some time to confirm. It can only refuse: what runs
    /// is still the plan that the user agreed to.
    fn recheck(
        &mut self,
        args: Self::Args,
        client: &Client,
    ) -> impl Future<Output = Result<(), Error>> + Send {
        async move { Self::check(args, client).await.map(drop) }
    }

    /// Says what will happen, what it costs, and whether it can be undone.
    fn plan(&self) -> PlanSummary;

    /// Returns the state before the change, for the history. The JSON field names are a stored
    /// format.
    fn record(&self) -> serde_json::Value;

    /// Returns what an undo must know of the state that the operation has left. It is called at the
    /// end, also after a failure. The JSON field names are a stored format.
    fn record_result(&self) -> serde_json::Value {
        serde_json::Value::Null
    }

    /// Sends the change to the cluster, once.
    fn act(&mut self, context: &OperationContext)
    -> impl Future<Output = Result<(), Error>> + Send;

    /// Reads the cluster once. This step is repeated while it returns [`Verification::Pending`].
    fn verify(
        &mut self,
        context: &OperationContext,
    ) -> impl Future<Output = Result<Verification, Error>> + Send;
}

/// What is needed to check and plan an operation.
#[derive(Clone)]
pub struct PlanContext {
    pub client: Client,
    pub history: OperationHistory,
    pub wording: Wording,
}

/// What the act and verify steps need besides the results of the check.
pub struct OperationContext {
    pub client: Client,
    pub history: OperationHistory,
    /// Tells the user which step is under way.
    pub progress: Arc<dyn Fn(String) + Send + Sync>,
    /// Whether the user accepted the plan's [`SnapshotOffer`].
    pub with_snapshot: bool,
}

/// An operation's plan in words, as the user sees it before confirming.
#[derive(Debug, Clone, Default)]
pub struct PlanSummary {
    pub title: String,
    /// The table, region or server that the operation acts on, named as a command would take it.
    pub subject: String,
    /// Sentences that say what will happen.
    pub facts: Vec<String>,
    /// Sentences that are shown last, and also where the rest of the plan is not, as in a script of
    /// the HBase shell.
    pub warnings: Vec<String>,
    /// Sentences that hold row keys or values. They are shown first, and never recorded, so that an
    /// erasure need not look for them.
    pub row_facts: Vec<String>,
    /// The name that the user must type to confirm an operation that destroys data or takes it
    /// offline.
    pub name_to_confirm: Option<String>,
    /// The table whose rows or families the operation may change.
    pub affected_table: Option<TableName>,
    pub snapshot: Option<SnapshotOffer>,
    /// Whether the operation may relieve a busy server, so that its effect is worth watching.
    pub is_remedy: bool,
    /// The history's entry that the operation takes back.
    pub undoes: Option<u64>,
}

impl PlanSummary {
    pub fn new(title: String, subject: impl ToString, facts: Vec<String>) -> Self {
        Self { title, subject: subject.to_string(), facts, ..Self::default() }
    }

    /// Returns every sentence, in the order in which it is shown.
    pub fn sentences(&self) -> impl Iterator<Item = &String> {
        self.row_facts.iter().chain(&self.facts).chain(&self.warnings)
    }

    pub fn marked_as_remedy(self) -> Self {
        Self { is_remedy: true, ..self }
    }

    /// Marks the plan as one that puts a table's rows at risk, so that its name must be typed.
    pub fn endangering(self, table: &TableName) -> Self {
        let name_to_confirm = Some(table.to_string());
        Self { name_to_confirm, affected_table: Some(table.clone()), ..self }
    }
}

/// A snapshot that can be taken before a table's rows are deleted.
#[derive(Debug, Clone)]
pub struct SnapshotOffer {
    pub name: String,
    /// Whether the command already asked for the snapshot with `--snapshot`.
    pub is_requested: bool,
}

/// The result of running an operation.
#[derive(Debug)]
pub struct OperationResult {
    /// The id of the operation's entry in the history, if one was written.
    pub id: Option<u64>,
    pub outcome: Result<ChangeReport, Error>,
}

type Work =
    Box<dyn FnOnce(OperationContext, PlanSummary) -> BoxFuture<'static, OperationResult> + Send>;

/// An operation of any kind that has passed its check and is ready to run.
pub struct OperationPlan {
    pub operation: &'static str,
    pub summary: PlanSummary,
    checked_at: Instant,
    /// A further check, which runs first if the user has taken some time to confirm.
    precondition: Option<BoxFuture<'static, Result<(), Error>>>,
    work: Work,
}

impl OperationPlan {
    /// Checks and plans the operation `S`. Nothing is changed.
    pub async fn new<S>(mut args: S::Args, context: &PlanContext) -> Result<Self, Error>
    where
        S: OperationSteps<Args: Clone> + 'static,
    {
        let PlanContext { client, history, wording } = context;
        S::read_history(&mut args, history, client)?;
        let plan =
            async { S::check(args.clone(), client).await.map(|checked| (checked.plan(), checked)) };
        let (summary, mut checked) = wording.clone().apply(plan).await?;
        let (checked_at, wording) = (Instant::now(), wording.clone());
        let work: Work = Box::new(move |context, summary| {
            Box::pin(wording.apply(async move {
                if checked_at.elapsed() > MAX_CHECK_AGE
                    && let Err(error) = checked.recheck(args, &context.client).await
                {
                    return OperationResult { id: None, outcome: Err(error) };
                }
                let OperationResult { id, outcome } =
                    execute_planned(&mut checked, summary, &context).await;
                let outcome = outcome.map_err(|error| match error {
                    Error::Client(client::Error::OutcomeUnknown(cause)) => {
                        Error::OutcomeUnknown(cause)
                    }
                    error => error,
                });
                OperationResult { id, outcome }
            }))
        });
        Ok(Self { operation: S::NAME, summary, checked_at, precondition: None, work })
    }

    /// Adds a check that is repeated with the operation's own.
    pub fn with_precondition(self, check: BoxFuture<'static, Result<(), Error>>) -> Self {
        Self { precondition: Some(check), ..self }
    }

    /// Returns a plan that never finishes, for tests of the front ends.
    #[cfg(test)]
    pub fn never_finishing(title: &str) -> Self {
        let summary = PlanSummary::new(title.into(), "", Vec::new());
        let work: Work = Box::new(|_, _| Box::pin(std::future::pending()));
        Self { operation: "", summary, checked_at: Instant::now(), precondition: None, work }
    }

    /// Records the operation in the history, sends it and verifies it.
    pub async fn execute(self, context: OperationContext) -> OperationResult {
        if let Some(check) = self.precondition.filter(|_| self.checked_at.elapsed() > MAX_CHECK_AGE)
            && let Err(error) = check.await
        {
            return OperationResult { id: None, outcome: Err(error) };
        }
        (self.work)(context, self.summary).await
    }
}

/// Takes a checked operation through the last three steps: record, act and verify.
pub async fn execute_operation<S: OperationSteps>(
    steps: &mut S,
    context: &OperationContext,
) -> OperationResult {
    let summary = steps.plan();
    execute_planned(steps, summary, context).await
}

async fn execute_planned<S: OperationSteps>(
    steps: &mut S,
    summary: PlanSummary,
    context: &OperationContext,
) -> OperationResult {
    tracing::info!(operation = S::NAME, "carrying out an operation");
    let mut operation =
        RunningOperation { steps, summary, context, history_id: None, history_warning: None };
    let mut outcome = execute(&mut operation, context.client.deadline(), &*context.progress).await;
    if let Ok(report) = &mut outcome {
        report.warnings.extend(operation.history_warning);
    }
    let result = OperationResult { id: operation.history_id, outcome };
    context.history.record_outcome(&result, steps.record_result());
    result
}

/// Adapts an operation's steps to [`PlannedChange`], and records it in the history.
struct RunningOperation<'a, S> {
    steps: &'a mut S,
    summary: PlanSummary,
    context: &'a OperationContext,
    history_id: Option<u64>,
    /// A warning for the user, if the history could not be written.
    history_warning: Option<String>,
}

impl<S: OperationSteps> PlannedChange for RunningOperation<'_, S> {
    /// A failure here is only a warning, because a full disk must not prevent a repair of the
    /// cluster.
    fn record(&mut self) -> Result<(), Error> {
        let (summary, before) = (self.summary.clone(), self.steps.record());
        let add = || self.context.history.add(&self.context.client, S::NAME, summary, before);
        match tokio::task::block_in_place(add) {
            Ok(id) => self.history_id = Some(id),
            Err(error) => {
                self.history_warning = Some(format!(
                    "It is not in the history, so `admin undo` cannot take it back: {error}"
                ))
            }
        }
        Ok(())
    }

    async fn act(&mut self) -> Result<(), Error> {
        self.steps.act(self.context).await
    }

    async fn verify(&mut self) -> Result<Verification, Error> {
        self.steps.verify(self.context).await
    }
}
