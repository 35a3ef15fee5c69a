//! Taking back an entry of the journal.

use super::journal::{Entry, JournalledRow, Mark};
use super::plan::read;
use super::{Change, Committed, Conflict, Effect, Error, Journal, Outcome, Plan, Planner, commit};
use crate::client::Client;

pub const RESTORE_NOTE: &str =
    "Versions that are written again get new timestamps, and their TTL starts anew";

#[derive(Debug, Clone)]
pub struct Undo {
    pub entry: Entry,
    /// One for each row that may still be as the entry left it. A plan with neither effects nor
    /// conflicts found its row as it was before.
    pub plans: Vec<Plan>,
    /// Their places in the entry.
    rows: Vec<usize>,
}

impl Undo {
    pub async fn prepare(client: &Client, journal: &Journal, id: u64) -> Result<Self, Error> {
        let entry = journal.entry(id)?;
        if entry.header.cluster_id != client.cluster_id() {
            return Err(Error::OtherCluster { id, cluster: entry.header.cluster });
        }
        // An undo writes old values with new timestamps, so after one only the values tell.
        let later = journal.entries()?.flatten().take_while(|later| later.id > id);
        let goes_by_time = tokio::task::block_in_place(|| {
            !later.into_iter().any(|later| later.header.undoes.is_some())
        });
        let (mut planner, mut plans, mut rows) = (Planner::new(client), Vec::new(), Vec::new());
        for (index, row) in
            tokio::task::block_in_place(|| journal.rows(&entry))?.into_iter().enumerate()
        {
            if !matches!(entry.mark(index), Mark::Undone | Mark::Refused) {
                let plan =
                    reverse(client, row, &entry, entry.newest(index).filter(|_| goes_by_time))
                        .await?;
                plans.push(planner.guard(plan).await);
                rows.push(index);
            }
        }
        Ok(Self { entry, plans, rows })
    }

    pub async fn commit(
        &self,
        client: &Client,
        journal: &Journal,
        report: &(dyn Fn(usize) + Sync),
    ) -> Result<Committed, Error> {
        let committed = commit(client, journal, &self.plans, Some(self.entry.id), report).await?;
        for (&row, outcome) in self.rows.iter().zip(&committed.outcomes) {
            match outcome {
                Outcome::Written(_) => journal.mark(self.entry.id, row, Mark::Undone, None),
                Outcome::NothingToDo => journal.mark(self.entry.id, row, Mark::Unchanged, None),
                _ => {}
            }
        }
        Ok(committed)
    }
}

/// Goes by what the row holds, since a crash can leave the outcome of a write unknown. A version
/// later than `newest` is someone else's, even if its value is the same.
async fn reverse(
    client: &Client,
    JournalledRow { table, row, effects }: JournalledRow,
    entry: &Entry,
    newest: Option<i64>,
) -> Result<Plan, Error> {
    let scopes = effects.iter().map(Effect::scope);
    let contents = read(client, &table, &row, scopes).await?.ok_or(Error::Grown)?;
    let found = |effect: &Effect| contents.get(&effect.column).map_or(&[][..], |own| own);
    let mut plan = Plan::new(&table, &row, format!("undo of {}", entry.id));
    for effect in &effects {
        let after = effect.after(entry.header.time_ms);
        let is_later =
            found(effect).first().zip(newest).is_some_and(|(own, newest)| own.timestamp > newest);
        if is_later || !effect.agrees(found(effect), &after) {
            let found = found(effect).first().map(|own| own.value.clone());
            plan.conflicts.push(Conflict {
                column: effect.column.clone(),
                expected: after.into_iter().next(),
                found,
            });
        }
    }
    let is_as_before = |effect: &Effect| {
        effect.agrees(
            found(effect),
            &Vec::from_iter(effect.before.iter().map(|own| own.value.clone())),
        )
    };
    if plan.conflicts.is_empty() {
        let reversed = |effect: Effect| Effect {
            before: found(&effect).into(),
            change: Change::Restore(effect.before),
            column: effect.column,
        };
        plan.effects = effects.into_iter().map(reversed).collect();
    } else if effects.iter().all(is_as_before) {
        plan.conflicts.clear();
    }
    Ok(plan)
}
