//! Journalling plans, writing them, and reading them back.

use super::journal::Mark;
use super::plan::read;
use super::{Change, Effect, Error, Journal, Plan, Step, Versions, now_ms};
use crate::client::{self, Client, Mutation};

#[derive(Debug)]
pub enum Outcome {
    /// With a warning, if reading does not bear it out.
    Written(Option<String>),
    NothingToDo,
    /// The row was not as expected, and is left as it is.
    Conflict,
    Failed(client::Error),
    /// An earlier row failed.
    NotTried,
}

#[derive(Debug)]
pub struct Committed {
    /// Of the journal's entry.
    pub id: Option<u64>,
    /// One for each plan.
    pub outcomes: Vec<Outcome>,
}

/// Row by row, and no further than the first that fails. `undoes` is the id of an entry.
pub async fn commit(
    client: &Client,
    journal: &Journal,
    plans: &[Plan],
    undoes: Option<u64>,
    report: &(dyn Fn(usize) + Sync),
) -> Result<Committed, Error> {
    let now = now_ms();
    let mutations =
        |plan: &Plan| if plan.conflicts.is_empty() { plan.mutations(now) } else { Vec::new() };
    let rows: Vec<_> = plans.iter().map(|plan| (plan, mutations(plan))).collect();
    for (plan, mutations) in &rows {
        client.check_access(&plan.table)?;
        mutations.iter().try_for_each(|mutation| client.check_mutation(mutation))?;
    }
    let is_journalled = |(plan, mutations): &(&Plan, Vec<Mutation>)| {
        plan.unjournalled.is_empty() && !mutations.is_empty()
    };
    let journalled: Vec<_> =
        rows.iter().filter(|row| is_journalled(row)).map(|row| row.0).collect();
    let id = match journalled.is_empty() {
        true => None,
        false => Some(tokio::task::block_in_place(|| {
            journal.add(client.cluster_id(), now, &journalled, undoes)
        })?),
    };
    let (mut outcomes, mut entry_rows) = (Vec::new(), 0..);
    for row @ (plan, mutations) in &rows {
        report(outcomes.len());
        let mut newest = None;
        let outcome = match outcomes.last() {
            Some(Outcome::Failed(_) | Outcome::NotTried) => Outcome::NotTried,
            _ if !plan.conflicts.is_empty() => Outcome::Conflict,
            _ if mutations.is_empty() => Outcome::NothingToDo,
            _ => match write(client, plan, mutations).await {
                Ok(true) => Outcome::Written(match read_back(client, plan).await {
                    Ok((reason, timestamp)) => {
                        newest = timestamp;
                        reason.map(|reason| format!("The server accepted it, but {reason}"))
                    }
                    Err(error) => Some(format!(
                        "The server accepted it, but it could not be read back: {error}"
                    )),
                }),
                Ok(false) => Outcome::Conflict,
                Err(error) => Outcome::Failed(error),
            },
        };
        if let Some(id) = id.filter(|_| is_journalled(row)) {
            let mark = match outcome {
                Outcome::Written(_) => Mark::Written,
                Outcome::Failed(client::Error::OutcomeUnknown(_)) => Mark::Unknown,
                _ => Mark::Refused,
            };
            journal.mark(id, entry_rows.next().unwrap_or_default(), mark, newest);
        }
        outcomes.push(outcome);
    }
    Ok(Committed { id, outcomes })
}

/// Whether the row was still as the plan had found it.
async fn write(client: &Client, plan: &Plan, mutations: &[Mutation]) -> client::Result<bool> {
    if plan.needs_recheck {
        let columns = plan.effects.iter().map(Effect::scope);
        let found = read(client, &plan.table, &plan.key, columns).await?.unwrap_or_default();
        let is_same = |effect: &Effect| {
            matches!(effect.change, Change::Increment(_))
                || found.get(&effect.column).and_then(|own| own.first()) == effect.before.first()
        };
        if !plan.effects.iter().all(is_same) {
            return Ok(false);
        }
    }
    let is_met = match (&plan.condition, mutations) {
        // This call can be repeated, if the mutation is safe to apply twice.
        (None, [only]) => client.mutate(&plan.table, only.clone()).await.map(|()| true),
        (condition, _) => client
            .apply(&plan.table, condition.as_ref(), mutations)
            .await
            .map(|applied| applied.is_some()),
    };
    tracing::info!(table = %plan.table, is_done = matches!(is_met, Ok(true)), "changed a row");
    is_met
}

/// What speaks against the write, if anything does, and the latest timestamp in its columns.
async fn read_back(client: &Client, plan: &Plan) -> client::Result<(Option<String>, Option<i64>)> {
    let scopes =
        plan.effects.iter().map(Effect::scope).chain(plan.unjournalled.iter().map(Step::scope));
    let Some(found) = read(client, &plan.table, &plan.key, scopes).await? else {
        return Ok((Some("the row is too large to read back".into()), None));
    };
    let effect = |column, change| Effect { column, before: Vec::new(), change };
    let intended = plan.unjournalled.iter().filter_map(|step| match step.clone() {
        Step::Put { column, value, timestamp } => {
            Some(effect(column, Change::Put { value, timestamp, clears: false }))
        }
        Step::Delete(scope, Versions::All) => {
            let left = found.keys().find(|own| scope.holds(&own.family, &own.qualifier))?;
            Some(effect(left.clone(), Change::Delete { timestamps: Vec::new(), and_older: true }))
        }
        _ => None,
    });
    let intended: Vec<_> = intended.collect();
    let reason = plan.effects.iter().chain(&intended).find_map(|effect| {
        effect.contradiction(found.get(&effect.column).map_or(&[], |own| own), now_ms())
    });
    Ok((reason, found.values().flatten().map(|version| version.timestamp).max()))
}
