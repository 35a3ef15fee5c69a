//! Reading a row back after a write, to verify the write and to learn the timestamps of its
//! versions.

use super::effect::PENDING_TIMESTAMP;
use super::journal::{ColumnAfterWrite, RowAfterWrite};
use super::row_state::{ColumnState, RowState};
use super::{
    ColumnChange, ColumnEffect, RowPlan, RowStore, Version, VersionSelector, VisibleCells,
    WriteStep, is_long_past,
};
use crate::change::{Error, Verification};
use crate::client;
use crate::lens::{Column, format_timestamp};

pub(super) struct RowReadBack {
    pub verification: Result<Verification, Error>,
    /// What to store in the journal. This is `None` if the plan is not journalled or the row is too
    /// large to read.
    pub after_write: Option<RowAfterWrite>,
}

/// A way in which the row does not show what was written.
enum Problem {
    /// HBase applied the write, but a read does not show what the user may expect.
    Warning(String),
    /// HBase did not apply the write as it was sent.
    Difference(String),
}

pub(super) async fn read_back(
    store: &impl RowStore,
    plan: &RowPlan,
) -> client::Result<RowReadBack> {
    let scopes = plan
        .effects
        .iter()
        .map(ColumnEffect::scope)
        .chain(plan.unjournalled.iter().map(WriteStep::scope));
    let scopes: Vec<_> = scopes.collect();
    let Some(mut row) = RowState::read(store, plan.row(), &scopes, &plan.columns()).await? else {
        let verification = Ok(Verification::unverified("the row is too large to read back"));
        return Ok(RowReadBack { verification, after_write: None });
    };
    let mut problems: Vec<_> = plan
        .unjournalled
        .iter()
        .filter_map(|step| check_unjournalled(step, row.remaining_columns()))
        .collect();
    let (mut columns, mut raced_column) = (Vec::new(), None);
    for effect in &plan.effects {
        let current = row.take(&effect.column);
        let NewVersionAuthors { server_timestamp, has_other_writer } =
            find_authors(effect, &current);
        raced_column = raced_column.or(has_other_writer.then_some(&effect.column));
        problems.extend(check_column(effect, &current, has_other_writer));
        let visible = current.visible.iter().map(|version| version.timestamp).collect();
        columns.push(ColumnAfterWrite { server_timestamp, visible });
    }
    let after_write = RowAfterWrite { columns, has_concurrent_write: raced_column.is_some() };
    let race_warning = raced_column.map(|column| {
        format!("Another client wrote to {column} at the same moment, so an undo will leave this row alone")
    });
    let first_problem =
        |wanted: fn(&Problem) -> Option<&String>| problems.iter().find_map(wanted).cloned();
    let verification = match first_problem(Problem::difference) {
        Some(difference) => Err(Error::not_as_planned(difference)),
        None if plan.may_miss_columns => {
            Ok(Verification::unverified("this user may not read whether other columns are left"))
        }
        None => {
            let warning = first_problem(Problem::warning)
                .map(|reason| format!("The server accepted it, but {reason}"));
            let warnings = warning.into_iter().chain(race_warning).collect();
            Ok(Verification::done_with_warnings("Wrote the row and read it back", warnings))
        }
    };
    Ok(RowReadBack {
        verification,
        after_write: plan.unjournalled.is_empty().then_some(after_write),
    })
}

impl Problem {
    fn warning(&self) -> Option<&String> {
        if let Self::Warning(text) = self { Some(text) } else { None }
    }

    fn difference(&self) -> Option<&String> {
        if let Self::Difference(text) = self { Some(text) } else { None }
    }
}

/// Who wrote the versions that a column has gained since it was planned.
struct NewVersionAuthors {
    /// The timestamp that the server gave to the version that this commit wrote.
    server_timestamp: Option<i64>,
    /// Whether another client wrote a version too.
    has_other_writer: bool,
}

fn find_authors(effect: &ColumnEffect, current: &ColumnState) -> NewVersionAuthors {
    let written = effect.written_versions(PENDING_TIMESTAMP);
    let is_named = |time: i64| written.iter().any(|version| version.timestamp == time);
    let gained = current.raw.live.difference(&effect.raw.live).copied();
    let gained: Vec<_> = gained.filter(|&time| !is_named(time)).collect();
    let Some(written_version) =
        written.iter().find(|version| version.timestamp == PENDING_TIMESTAMP)
    else {
        return NewVersionAuthors { server_timestamp: None, has_other_writer: !gained.is_empty() };
    };
    let shown = |time: i64| current.visible.iter().find(|version| version.timestamp == time);
    match gained[..] {
        [only] if shown(only).is_none_or(|version| version.value == written_version.value) => {
            NewVersionAuthors { server_timestamp: Some(only), has_other_writer: false }
        }
        // No version is new, so the written one is hidden or has replaced a version with the same
        // timestamp.
        [] => {
            let newest =
                current.visible.first().filter(|newest| newest.value == written_version.value);
            NewVersionAuthors {
                server_timestamp: newest.map(|newest| newest.timestamp),
                has_other_writer: false,
            }
        }
        _ => NewVersionAuthors { server_timestamp: None, has_other_writer: true },
    }
}

/// Compares a column with what a journalled change should have made of it.
fn check_column(
    effect: &ColumnEffect,
    current: &ColumnState,
    has_other_writer: bool,
) -> Option<Problem> {
    let (column, newest) = (&effect.column, current.visible.first());
    match &effect.change {
        ColumnChange::Put { value, timestamp, .. } => {
            let reason = why_not_shown(column, value, newest)?;
            let may_be_stored = timestamp.is_some()
                || current.raw.deleted_up_to.is_some()
                || newest.is_some_and(|newest| !is_long_past(newest.timestamp))
                || !current.raw.puts.is_subset(&effect.raw.puts);
            Some(match may_be_stored {
                true => Problem::Warning(reason),
                false => Problem::Difference(format!(
                    "the new value of {column} is not stored: a coprocessor may have dropped it"
                )),
            })
        }
        ColumnChange::Increment(_) => {
            newest.is_none().then(|| Problem::Warning(not_visible_message(column)))
        }
        ColumnChange::Delete { timestamps, and_older } => {
            let is_deleted = |time: i64| match and_older {
                true => Some(&time) <= timestamps.first() && effect.raw.live.contains(&time),
                false => timestamps.binary_search_by(|deleted| time.cmp(deleted)).is_ok(),
            };
            match current.visible.iter().find(|version| is_deleted(version.timestamp)) {
                Some(remaining) => {
                    Some(Problem::Difference(still_there_message(column, remaining)))
                }
                None if effect.versions_after().is_empty() && !has_other_writer => {
                    newest.map(|uncovered| Problem::Warning(still_there_message(column, uncovered)))
                }
                None => None,
            }
        }
        ColumnChange::Rewrite { restored, .. } if newest == effect.versions_after().first() => {
            let is_shown = |time: i64| {
                current.visible.binary_search_by(|version| time.cmp(&version.timestamp)).is_ok()
            };
            let are_all_visible = restored.iter().all(|old| is_shown(old.version.timestamp));
            let warning = format!(
                "older versions of {column} did not come back: they have expired, or the family keeps fewer"
            );
            (!are_all_visible).then_some(Problem::Warning(warning))
        }
        ColumnChange::Rewrite { .. } => Some(Problem::Difference(match has_other_writer {
            true => format!("{column} shows a value that another client has just written"),
            false => format!("{column} does not read as it did before"),
        })),
    }
}

/// Compares the row with an unjournalled write. Any problem is only a warning: the row was not read
/// before, so a failure looks the same as another client's write.
fn check_unjournalled(step: &WriteStep, visible: &VisibleCells) -> Option<Problem> {
    let reason = match step {
        WriteStep::Put { column, value, .. } => {
            why_not_shown(column, value, visible.get(column).and_then(|versions| versions.first()))
        }
        WriteStep::Delete(_, VersionSelector::Newest) | WriteStep::Increment { .. } => None,
        WriteStep::Delete(scope, versions) => {
            let is_named = |version: &&Version| match *versions {
                VersionSelector::UpTo(last) => version.timestamp <= last,
                VersionSelector::At(only) => version.timestamp == only,
                VersionSelector::All | VersionSelector::Newest => true,
            };
            let mut in_scope = visible
                .iter()
                .filter(|(column, _)| scope.contains(&column.family, &column.qualifier));
            in_scope.find_map(|(column, remaining)| {
                Some(still_there_message(column, remaining.iter().find(is_named)?))
            })
        }
    };
    reason.map(Problem::Warning)
}

/// Says why `value` is not the column's newest value. Returns `None` if it is.
fn why_not_shown(column: &Column, value: &[u8], newest: Option<&Version>) -> Option<String> {
    match newest {
        Some(newest) if newest.value == value => None,
        Some(newest) => Some(format!(
            "in {column} another value is still shown, because its timestamp is later: {}",
            format_number_and_time(newest.timestamp)
        )),
        None => Some(not_visible_message(column)),
    }
}

pub(super) fn not_visible_message(column: &Column) -> String {
    format!("{column} is not visible: a later delete marker, or the family's TTL, hides it")
}

fn still_there_message(column: &Column, version: &Version) -> String {
    format!(
        "{column} is still there, with a version of {}",
        format_number_and_time(version.timestamp)
    )
}

/// Formats a timestamp as a number and as a time, because an application's timestamps need not be
/// times.
fn format_number_and_time(time: i64) -> String {
    format!("{time} ({})", format_timestamp(time))
}
