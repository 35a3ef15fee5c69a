//! Writing rows in the order of a script.
//!
//! Writes that touch different cells are planned side by side and share one part of a journal
//! entry. Each is then sent only after the one before it has been acknowledged, and is read back
//! while the next ones are sent. Unlike a commit, a write is sent exactly as it was given: a
//! delete's marker has the server's time, as in the HBase shell.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio::sync::oneshot;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::effect::CLOCK_SKEW_MS;
use super::journal::{RowAfterWrite, RowStatus};
use super::plan::{MAX_BYTES, MAX_CELLS};
use super::read_back::read_back;
use super::{
    CellScope, ColumnChange, Edit, Error, Journal, Planner, RowDraft, RowPlan, SeenValues,
    VersionSelector, WriteStep,
};
use crate::change::{self, ChangeReport, PlannedChange, Verification};
use crate::client::{Append, Client, Mutation, TableName};
use crate::lens::Column;
use crate::lens::units::format_thousands;

/// The most writes in one part of a journal entry.
pub const MAX_BATCH_LEN: usize = 2000;
const ROWS_AT_ONCE: usize = 16;
/// How much of the journal one script may fill, which is a quarter of what is kept of all scripts.
const MAX_SCRIPT_BYTES: u64 = 256 << 20;
const MAX_SCRIPT_PARTS: usize = 25_000;
/// Two writes of a cell get the same timestamp if they come within one millisecond. The second
/// would then replace the first, or be hidden by its delete marker.
const TIME_BETWEEN_BATCHES: Duration = Duration::from_millis(2);
const NO_UNDO_ADVICE: &str = "--no-undo writes without the journal";

#[derive(Debug, Clone)]
pub enum RowEdit {
    Step(WriteStep),
    Append { column: Column, suffix: Vec<u8> },
}

/// One write to one row.
#[derive(Debug, Clone)]
pub struct OrderedWrite {
    pub table: TableName,
    pub key: Vec<u8>,
    pub edit: RowEdit,
    /// Names and values that go to the server with the write.
    pub attributes: Vec<(String, Vec<u8>)>,
}

/// A write that the server has acknowledged.
pub struct Written {
    /// What must be shown even by a command that is silent on success.
    pub notices: Vec<String>,
    /// The value that an increment or an append has left, as the server returned it.
    pub new_value: Option<Vec<u8>>,
}

impl OrderedWrite {
    pub fn scope(&self) -> CellScope {
        match &self.edit {
            RowEdit::Step(step) => step.scope(),
            RowEdit::Append { column, .. } => CellScope::Column(column.clone()),
        }
    }

    pub fn summary(&self) -> String {
        match &self.edit {
            RowEdit::Step(step) => step.summary(),
            RowEdit::Append { column, .. } => format!("append to {column}"),
        }
    }

    fn returns_value(&self) -> bool {
        matches!(self.edit, RowEdit::Append { .. } | RowEdit::Step(WriteStep::Increment { .. }))
    }

    fn mutation(&self) -> Mutation {
        let mutation = match &self.edit {
            RowEdit::Step(step) => {
                WriteStep::to_mutations(std::slice::from_ref(step), &self.key).swap_remove(0)
            }
            RowEdit::Append { column, suffix } => {
                Append::new(&self.key).column(&column.family, &column.qualifier, suffix).into()
            }
        };
        mutation.with_attributes(&self.attributes)
    }

    /// Fails if the write would be refused without being sent, whether or not writing is unlocked.
    pub fn check(&self, client: &Client) -> Result<(), change::Error> {
        match client.check_access(&self.table) {
            Err(error @ crate::client::Error::SystemTable(_)) => Err(error.into()),
            _ => Ok(client.check_mutation(&self.mutation())?),
        }
    }

    /// Returns the draft whose plan reads the cells that the write changes.
    fn draft(&self) -> RowDraft {
        let step = match self.edit.clone() {
            // A marker with the server's time leaves the versions in the future.
            RowEdit::Step(WriteStep::Delete(scope, VersionSelector::All)) => {
                WriteStep::Delete(scope, VersionSelector::UpTo(super::now_ms() + CLOCK_SKEW_MS))
            }
            RowEdit::Step(step) => step,
            RowEdit::Append { column, suffix } => {
                WriteStep::Put { column, value: suffix, timestamp: None }
            }
        };
        let edits = vec![Edit { step, seen: SeenValues::default(), lens: None }];
        RowDraft { table: self.table.clone(), key: self.key.clone(), edits }
    }

    async fn plan(
        &self,
        mut planner: Planner<'_, Client>,
        is_journalled: bool,
    ) -> Result<RowPlan, change::Error> {
        self.check(planner.store)?;
        let planned = match is_journalled {
            true => planner.plan(&self.draft()).await,
            false => planner.plan_unjournalled(&self.draft()).await,
        };
        let refusal =
            |reason: &str| Err(change::Error::NotDone(format!("{reason}; {NO_UNDO_ADVICE}")));
        let mut plan = match planned {
            Err(Error::Client(error)) if error.is_access_denied() => {
                return refusal(&format!("the old cells must be read for the journal: {error}"));
            }
            Err(Error::Client(error)) => return Err(error.into()),
            Err(error) => return Err(change::Error::NotDone(error.to_string())),
            Ok(plan) if is_journalled && !plan.unjournalled.is_empty() => {
                return refusal("the old cells are too large to journal (over 100,000 or 64 MB)");
            }
            Ok(plan) if plan.may_miss_columns => {
                return refusal(
                    "this user may read only some of the columns that would be deleted",
                );
            }
            Ok(plan) => plan,
        };
        plan.summary = self.summary();
        if let (RowEdit::Append { .. }, [effect]) = (&self.edit, &mut plan.effects[..])
            && let (ColumnChange::Put { value, .. }, Some(old)) =
                (&mut effect.change, effect.before.first())
        {
            value.splice(..0, old.value.iter().copied());
        }
        Ok(plan)
    }
}

/// Returns how many of the first writes can be planned before any of them is sent.
fn count_independent(writes: &[&OrderedWrite]) -> usize {
    let mut scopes_by_row = HashMap::<_, Vec<CellScope>>::new();
    let is_independent = |write: &&&OrderedWrite| {
        let (scope, earlier) = (
            write.scope(),
            scopes_by_row.entry((write.table.clone(), write.key.clone())).or_default(),
        );
        let overlaps = earlier.iter().any(|other| other.covers(&scope) || scope.covers(other));
        earlier.push(scope);
        !overlaps
    };
    writes.iter().take(MAX_BATCH_LEN).take_while(is_independent).count()
}

/// Writes the rows of one script.
pub struct OrderedWriter {
    client: Client,
    /// This is `None` if nothing is journalled.
    journal: Option<Journal>,
    /// Whether a write is still sent after an earlier one has failed.
    keeps_going: bool,
    /// Once this is cancelled, no further write is sent.
    stop: CancellationToken,
    journalled_bytes: u64,
    journalled_parts: usize,
    /// Whether a journalled write has been applied, or may have been.
    may_have_written: bool,
    last_batch_ended: Option<Instant>,
}

impl OrderedWriter {
    pub fn new(
        client: Client,
        journal: Option<Journal>,
        keeps_going: bool,
        stop: CancellationToken,
    ) -> Self {
        let journal = journal.map(Journal::with_one_entry);
        Self {
            client,
            journal,
            keeps_going,
            stop,
            journalled_bytes: 0,
            journalled_parts: 0,
            may_have_written: false,
            last_batch_ended: None,
        }
    }

    /// Returns the id of the script's entry in the journal, once it may have something to undo.
    pub fn entry_id(&self) -> Option<u64> {
        self.journal.as_ref().filter(|_| self.may_have_written)?.first_part()
    }

    /// Makes as many of the first writes as fit in one batch, and returns their outcomes in order.
    /// The writes without an outcome have not been sent. Unless it is stopped, there is at least one.
    pub async fn write(&mut self, writes: &[&OrderedWrite]) -> Vec<Result<Written, change::Error>> {
        if self.journalled_bytes >= MAX_SCRIPT_BYTES || self.journalled_parts >= MAX_SCRIPT_PARTS {
            return vec![Err(change::Error::NotDone(format!(
                "this script has used up its share of the journal, {} MB or {} separate batches; {NO_UNDO_ADVICE}",
                MAX_SCRIPT_BYTES >> 20,
                format_thousands(MAX_SCRIPT_PARTS as u64)
            )))];
        }
        let writes = &writes[..count_independent(writes)];
        let (plans, refusal) = self.plan(writes).await;
        if self.stop.is_cancelled() {
            return Vec::new();
        }
        let id = match self.record(&plans) {
            Ok(id) => id,
            Err(error) => return vec![Err(error)],
        };
        if let Some(ended) = self.last_batch_ended {
            tokio::time::sleep_until(ended + TIME_BETWEEN_BATCHES).await;
        }
        let mut outcomes = self.send(writes, &plans, id).await;
        self.last_batch_ended = Some(Instant::now());
        if let Some((journal, id)) = self.journal.as_ref().zip(id) {
            self.journalled_bytes += journal.size_of(id);
            self.journalled_parts += 1;
            self.may_have_written |= outcomes
                .iter()
                .any(|outcome| outcome.as_ref().err().is_none_or(change::Error::may_have_changed));
        }
        let has_stopped = outcomes.len() < plans.len()
            || (!self.keeps_going && outcomes.iter().any(Result::is_err));
        outcomes.extend(refusal.filter(|_| !has_stopped).map(Err));
        outcomes
    }

    /// Plans the writes up to the first that is refused, or until the journal's part is full.
    async fn plan(&self, writes: &[&OrderedWrite]) -> (Vec<RowPlan>, Option<change::Error>) {
        let (mut planner, mut count) = (Planner::new(&self.client), 0);
        for write in writes {
            count += 1;
            if planner.ask_about_table(&write.table, &write.key, &write.scope()).await.is_err() {
                break;
            }
        }
        let is_journalled = self.journal.is_some();
        let planning = Vec::from_iter(
            writes[..count].iter().map(|write| write.plan(planner.fork(), is_journalled)),
        );
        let mut planning = stream::iter(planning).buffered(ROWS_AT_ONCE);
        let (mut plans, mut cells, mut bytes) = (Vec::new(), 0, 0);
        while cells < MAX_CELLS
            && bytes < MAX_BYTES
            && let Some(plan) = planning.next().await
        {
            let plan = match plan {
                Ok(plan) => plan,
                Err(error) => return (plans, Some(error)),
            };
            let old_versions = plan.effects.iter().flat_map(|effect| &effect.before);
            cells += old_versions.clone().count();
            bytes +=
                old_versions.map(|version| version.value.len() + plan.key.len()).sum::<usize>();
            plans.push(plan);
        }
        (plans, None)
    }

    /// The record step of all the plans. Returns the id of their part of the journal, if any of
    /// them changes a cell.
    fn record(&self, plans: &[RowPlan]) -> Result<Option<u64>, change::Error> {
        let rows = Vec::from_iter(plans.iter().filter(|plan| !plan.effects.is_empty()));
        let Some(journal) = self.journal.as_ref().filter(|_| !rows.is_empty()) else {
            return Ok(None);
        };
        let added = tokio::task::block_in_place(|| journal.add(self.client.cluster_id(), &rows));
        added.map(Some).map_err(|error| {
            change::Error::NotDone(format!("nothing was written, since the journal fails: {error}"))
        })
    }

    async fn send(
        &self,
        writes: &[&OrderedWrite],
        plans: &[RowPlan],
        id: Option<u64>,
    ) -> Vec<Result<Written, change::Error>> {
        let stop = self.stop.child_token();
        let (mut rows, mut turn, mut indexes) = (Vec::new(), None, 0..);
        for (write, plan) in writes.iter().zip(plans) {
            let (next_turn, next_waits_for) = oneshot::channel();
            let row = OrderedRow {
                writer: self,
                stop: &stop,
                write,
                plan,
                next_turn: Some(next_turn),
                new_value: None,
                after_write: None,
            };
            let index = (!plan.effects.is_empty()).then(|| indexes.next()).flatten();
            rows.push(row.run(turn.replace(next_waits_for), id.zip(index)));
        }
        let outcomes: Vec<_> = stream::iter(rows).buffered(ROWS_AT_ONCE).collect().await;
        outcomes.into_iter().flatten().collect()
    }
}

/// The act and verify steps of one write.
struct OrderedRow<'a> {
    writer: &'a OrderedWriter,
    /// Once this is cancelled, no further write of the batch is sent.
    stop: &'a CancellationToken,
    write: &'a OrderedWrite,
    plan: &'a RowPlan,
    /// Lets the next write be sent. If it is dropped instead, none of the later ones is.
    next_turn: Option<oneshot::Sender<()>>,
    new_value: Option<Vec<u8>>,
    after_write: Option<RowAfterWrite>,
}

impl OrderedRow<'_> {
    /// Waits for its turn, writes, and marks its `place` in the journal. Returns `None` if it was
    /// not sent.
    async fn run(
        mut self,
        turn: Option<oneshot::Receiver<()>>,
        place: Option<(u64, usize)>,
    ) -> Option<Result<Written, change::Error>> {
        let has_turn = match turn {
            Some(turn) => turn.await.is_ok(),
            None => true,
        };
        let outcome = match has_turn && !self.stop.is_cancelled() {
            true => Some(change::execute(&mut self, Duration::ZERO, &|_| {}).await),
            false => None,
        };
        // A write that was acknowledged can still fail when it is read back.
        if matches!(outcome, Some(Err(_))) && !self.writer.keeps_going {
            self.stop.cancel();
        }
        let status = match &outcome {
            Some(Ok(_)) => RowStatus::Written,
            Some(Err(error)) if error.is_outcome_unknown() => RowStatus::Unknown,
            Some(Err(error)) if error.may_have_changed() => RowStatus::Written,
            _ => RowStatus::Refused,
        };
        if let Some((journal, (id, index))) = self.writer.journal.as_ref().zip(place) {
            journal.set_status(id, index, status, self.after_write.take());
        }
        let to_written = |report: ChangeReport| Written {
            notices: self.plan.warnings.iter().chain(report.notices()).cloned().collect(),
            new_value: self.new_value.take(),
        };
        Some(outcome?.map(to_written))
    }
}

impl PlannedChange for OrderedRow<'_> {
    /// [`OrderedWriter::record`] has journalled the whole batch.
    fn record(&mut self) -> Result<(), change::Error> {
        Ok(())
    }

    async fn act(&mut self) -> Result<(), change::Error> {
        let (client, table, mutation) =
            (&self.writer.client, &self.write.table, self.write.mutation());
        let sent = match self.write.returns_value() {
            true => client.mutate_and_read(table, mutation).await.map(|row| {
                self.new_value = row.cells().next().map(|cell| cell.value.into());
            }),
            false => client.mutate(table, mutation).await,
        };
        if let Some(next_turn) =
            self.next_turn.take().filter(|_| sent.is_ok() || self.writer.keeps_going)
        {
            let _ = next_turn.send(());
        }
        Ok(sent?)
    }

    async fn verify(&mut self) -> Result<Verification, change::Error> {
        let plan = self.plan;
        if plan.effects.is_empty() && (plan.unjournalled.is_empty() || self.new_value.is_some()) {
            return Ok(Verification::done(
                "There was no cell to delete, or the server has returned the new one",
            ));
        }
        match read_back(&self.writer.client, plan).await {
            Ok(result) => {
                self.after_write = result.after_write;
                result.verification
            }
            Err(error) => Ok(Verification::unverified(format!("the row cannot be read: {error}"))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_ends_before_a_write_that_touches_an_earlier_ones_cells() {
        let write = |key: &str, scope: CellScope| OrderedWrite {
            table: "t".parse().unwrap(),
            key: key.into(),
            edit: RowEdit::Step(WriteStep::Delete(scope, VersionSelector::All)),
            attributes: Vec::new(),
        };
        let column = |name: &str| CellScope::Column(name.parse().unwrap());
        let first =
            [write("a", column("d:x")), write("a", column("d:y")), write("b", CellScope::Row)];
        for (last, count) in [
            (write("a", column("e:x")), 4),
            (write("a", CellScope::Family(b"e".into())), 4),
            (write("a", column("d:y")), 3),
            (write("a", CellScope::Family(b"d".into())), 3),
            (write("a", CellScope::Row), 3),
            (write("b", column("d:x")), 3),
        ] {
            assert_eq!(
                count_independent(&Vec::from_iter(first.iter().chain([&last]))),
                count,
                "{last:?}"
            );
        }
    }
}
