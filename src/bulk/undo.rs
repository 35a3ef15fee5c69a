//! Takes back a whole entry of the journal, part by part.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::OnNote;
use crate::advice;
use crate::change::{
    self, OperationContext, OperationHistory, OperationSteps, PlanSummary, Verification, entries,
};
use crate::client::Client;
use crate::edit::journal::JournalEntry;
use crate::edit::{self, Conflict, Journal, RowOutcome, RowPlan, Undo, UndoIndex};
use crate::lens::units::format_count;
use crate::lens::{format_bytes, format_bytes_preview};
use crate::operate::checks::refuse;
use crate::transfer::pipeline::OnProgress;

const SHOWN_VALUE_LEN: usize = 10;
/// A dry run names this many of the rows that it would leave alone.
const MAX_SHOWN_CONFLICTS: usize = 10;
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Debug, thiserror::Error)]
pub enum UndoError {
    #[error(transparent)]
    Edit(#[from] edit::Error),
    #[error(transparent)]
    Change(#[from] change::Error),
    /// There was nothing to undo, or rows have been written to since.
    #[error("{0}")]
    NotUndone(String),
}

#[derive(Clone)]
pub struct EntryUndo {
    journal: Journal,
    /// The entry with its parts joined.
    entry: JournalEntry,
    pub parts: Vec<u64>,
    pub stop: CancellationToken,
    on_note: OnNote,
}

/// What the parts so far have come to.
#[derive(Default)]
struct Outcomes {
    has_plans: bool,
    undone: usize,
    conflicted: usize,
    unchanged: Vec<String>,
    notices: BTreeSet<String>,
    failure: Option<change::Error>,
}

/// Waits for the journal's lock. Undos that start together then run one after another, so that each
/// takes a different entry.
pub async fn lock_journal(journal: &Journal, deadline: Duration) -> Result<File, change::Error> {
    let started = Instant::now();
    loop {
        match journal.try_lock()? {
            Some(lock) => return Ok(lock),
            None if started.elapsed() > deadline => {
                return refuse("nothing was undone: another undo is still running");
            }
            None => tokio::time::sleep(LOCK_POLL_INTERVAL).await,
        }
    }
}

impl EntryUndo {
    /// `id` may be that of any part.
    pub fn new(journal: Journal, id: u64, on_note: OnNote) -> Result<Self, entries::Error> {
        let parts = journal.parts_of(id)?;
        let entries =
            parts.iter().rev().map(|&part| journal.entry(part)).collect::<Result<_, _>>()?;
        let entry =
            Journal::join_parts(entries).into_iter().next().ok_or(entries::Error::NoEntry(id))?;
        Ok(Self { journal, entry, parts, stop: CancellationToken::new(), on_note })
    }

    /// Returns the plan, with what a read of the rows shows now.
    pub async fn preview(&self, client: &Client) -> Result<PlanSummary, UndoError> {
        let Self { journal, entry, parts, .. } = self;
        let (later_undos, is_long) = (UndoIndex::read(journal, entry)?, parts.len() > 1);
        let (mut summary, mut written, mut warnings) =
            (self.plan(), HashSet::new(), BTreeSet::new());
        let (mut conflicted, mut unchanged, mut repeated) = (0, 0, 0);
        for &part in parts.iter().rev() {
            let undo = Undo::prepare_part(client, journal, part, &later_undos, is_long).await?;
            for plan in undo.plans {
                let row = (plan.table.clone(), plan.key.clone());
                if written.contains(&row) {
                    // It would find the row as the undo of a later part leaves it.
                    repeated += 1;
                } else if plan.has_writes() {
                    written.insert(row);
                    warnings.extend(plan.warnings);
                } else if plan.is_ready() {
                    unchanged += 1;
                } else {
                    conflicted += 1;
                    let is_shown = conflicted <= MAX_SHOWN_CONFLICTS;
                    summary.row_facts.extend(is_shown.then(|| describe_conflict(&plan)));
                }
            }
        }
        if written.len() + conflicted + unchanged == 0 {
            return Err(self.nothing_to_undo());
        }
        if let omitted @ 1.. = conflicted.saturating_sub(MAX_SHOWN_CONFLICTS) {
            summary.row_facts.push(format!("and {}", format_count(omitted, "other row")));
        }
        let rows = |count| format_count(count, "row");
        summary.facts.push(format!(
            "As the rows are now, it would undo {} and leave {} alone.",
            rows(written.len()),
            rows(conflicted)
        ));
        let notes = [
            (unchanged > 0).then(|| format!("It finds {} as before.", rows(unchanged))),
            (repeated > 0).then(|| {
                let changes = format_count(repeated, "earlier change");
                format!("Only the undo itself can check {changes} to the same rows.")
            }),
            entry.header.part_of.map(|_| {
                "Its first rows are no longer in the journal, and stay as they are.".into()
            }),
        ];
        summary.facts.extend(notes.into_iter().flatten().chain(warnings));
        Ok(summary)
    }

    fn nothing_to_undo(&self) -> UndoError {
        let (id, status) = (self.entry.id, self.entry.status_name());
        UndoError::NotUndone(format!("there is nothing to undo: entry {id} is {status}"))
    }

    /// The caller holds the journal's lock. `on_writing` is told when a commit begins and ends.
    pub async fn run(
        &self,
        client: &Client,
        on_progress: &OnProgress,
        on_writing: impl Fn(bool),
    ) -> Result<(), UndoError> {
        let Self { entry, parts, on_note, .. } = self;
        if entry.header.part_of.is_some() {
            on_note(
                "the first rows of that entry are no longer in the journal, and stay as they are",
            );
        }
        let (mut later_undos, journal) =
            (UndoIndex::read(&self.journal, entry)?, self.journal.clone().with_one_entry());
        let mut outcomes = Outcomes::default();
        // A later part can have overwritten an earlier one's cells, so the last is undone first.
        for &part in parts.iter().rev() {
            if self.stop.is_cancelled() {
                let message =
                    format!("it was interrupted: `spyhop undo {}` goes on from here", entry.id);
                outcomes.failure = Some(change::Error::NotDone(message));
            }
            if outcomes.failure.is_some() {
                break;
            }
            on_progress(format!(
                "{} of {} undone",
                outcomes.undone,
                format_count(entry.header.rows, "row")
            ));
            let attempt =
                match Undo::prepare_part(client, &journal, part, &later_undos, parts.len() > 1)
                    .await
                {
                    Ok(Undo { plans, .. }) => {
                        on_writing(true);
                        let committed = edit::commit(client, &journal, &plans, &|_| {}).await;
                        on_writing(false);
                        committed.map(|committed| (plans, committed))
                    }
                    Err(error) => Err(error),
                };
            match attempt {
                Err(error) if outcomes.undone > 0 => {
                    outcomes.failure = Some(change::Error::NotDone(advice::explain(&error)))
                }
                attempt => {
                    let (plans, committed) = attempt?;
                    committed
                        .id
                        .and_then(|id| journal.entry(id).ok())
                        .inspect(|undo| later_undos.add(&journal, undo));
                    plans
                        .iter()
                        .zip(committed.outcomes)
                        .for_each(|(plan, outcome)| outcomes.add(plan, outcome, on_note));
                }
            }
        }
        self.report(outcomes, journal.first_part())
    }

    /// `attempt` is the id of the undo's own entry.
    fn report(&self, outcomes: Outcomes, attempt: Option<u64>) -> Result<(), UndoError> {
        let (Self { entry, on_note, .. }, id) = (self, self.entry.id);
        let Outcomes { has_plans, undone, conflicted, unchanged, notices, failure } = outcomes;
        if !has_plans && failure.is_none() {
            return Err(self.nothing_to_undo());
        }
        for key in unchanged {
            on_note(&format!("nothing was done to row {key}: it is as it was before entry {id}"));
        }
        if undone > 0 {
            on_note(&format!(
                "undid {} of entry {id} ({})",
                format_count(undone, "row"),
                entry.title()
            ));
        }
        notices.iter().for_each(|notice| on_note(notice));
        match failure {
            Some(error) => {
                if let Some(attempt) = attempt.filter(|_| error.may_have_changed()) {
                    on_note(&format!(
                        "`spyhop undo {attempt}` takes back what this undo has written"
                    ));
                }
                let so_far = format!("Undid {}", format_count(undone, "row"));
                Err(if undone > 0 { error.after_progress(so_far) } else { error }.into())
            }
            None if conflicted > 0 => Err(UndoError::NotUndone(format!(
                "{} of entry {id} not undone. `spyhop undo --list` shows the other entries, and `spyhop undo ID` takes one back",
                format_count(conflicted, "row")
            ))),
            None => Ok(()),
        }
    }
}

impl Outcomes {
    fn add(&mut self, plan: &RowPlan, outcome: RowOutcome, on_note: &OnNote) {
        self.has_plans = true;
        match outcome {
            RowOutcome::Written(outcome) => {
                self.undone += 1;
                self.notices.extend(outcome.notices().chain(&plan.warnings).cloned());
            }
            RowOutcome::NothingToDo => self.unchanged.push(format_bytes(&plan.key)),
            RowOutcome::Conflict => {
                self.conflicted += 1;
                on_note(&describe_conflict(plan));
            }
            RowOutcome::Failed(error) => self.failure = Some(error),
            RowOutcome::NotTried => {}
        }
    }
}

/// The TUI reviews a short entry row by row, and runs a long one as an operation.
impl OperationSteps for EntryUndo {
    const NAME: &'static str = "undo";
    type Args = Self;

    async fn check(undo: Self, _: &Client) -> Result<Self, change::Error> {
        Ok(undo)
    }

    fn plan(&self) -> PlanSummary {
        let JournalEntry { id, header, .. } = &self.entry;
        let title = format!(
            "Undo entry {id}, with {} of {}",
            format_count(header.rows, "row"),
            header.table
        );
        let fact = "Each row gets its old cells back, unless it has been written to since.".into();
        let (row_facts, affected_table) = (vec![self.entry.title()], Some(header.table.clone()));
        PlanSummary {
            row_facts,
            affected_table,
            ..PlanSummary::new(title, &header.table, vec![fact])
        }
    }

    fn record(&self) -> serde_json::Value {
        serde_json::json!({ "entry": self.entry.id })
    }

    async fn act(&mut self, context: &OperationContext) -> Result<(), change::Error> {
        let _lock = lock_journal(&self.journal, context.client.deadline()).await?;
        self.run(&context.client, &context.progress, drop).await.map_err(|error| match error {
            UndoError::Change(error) => error,
            error => change::Error::NotDone(advice::explain(&error)),
        })
    }

    /// Each row was read back with its commit.
    async fn verify(&mut self, _: &OperationContext) -> Result<Verification, change::Error> {
        Ok(Verification::done(format!("Undid entry {}", self.entry.id)))
    }
}

fn describe_conflict(plan: &RowPlan) -> String {
    if let Some(obstacle) = &plan.obstacle {
        return format!("row {} is left alone: {obstacle}", format_bytes(&plan.key));
    }
    let show = |value: &Option<Vec<u8>>| {
        value.as_ref().map_or("nothing".into(), |value| {
            format!("`{}`", format_bytes_preview(value, SHOWN_VALUE_LEN))
        })
    };
    let detail = plan.conflicts.first().map(|Conflict { column, expected, found }| {
        match expected == found {
            true => format!(": {column} has the same value, but from another write"),
            false => {
                format!(": {column} was left with {}, and holds {}", show(expected), show(found))
            }
        }
    });
    format!(
        "row {} has been written to since{}",
        format_bytes(&plan.key),
        detail.unwrap_or_default()
    )
}

/// Returns the title of a job on many rows that came after the entry and kept no journal. A user who
/// gives no id then most likely means that job, and not the entry.
pub fn later_job_without_journal(
    history: &OperationHistory,
    client: &Client,
    entry: &JournalEntry,
) -> Option<String> {
    let entries = history.entries_of(client.cluster_id()).ok()?;
    let mut later = entries.take_while(|job| job.header.time_ms > entry.header.time_ms);
    let has_no_journal =
        |id| history.state_before(id).is_ok_and(|state| state[super::job::IS_JOURNALLED] == false);
    later.find(|job| has_no_journal(job.id)).map(|job| job.header.title)
}
