//! What a commit does to one column, version by version.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::row_state::RawTimestamps;
use super::{CellScope, VersionSelector, WriteStep};
use crate::lens::Column;

/// A margin that is larger than the difference HBase allows between its servers' clocks.
pub(super) const CLOCK_SKEW_MS: i64 = 60_000;
/// A placeholder for the timestamp that the server will give to a version when it is written.
pub(super) const PENDING_TIMESTAMP: i64 = i64::MAX;

/// One version of a column.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Version {
    pub timestamp: i64,
    pub value: Vec<u8>,
}

/// The change that is made to one column.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ColumnChange {
    Put {
        value: Vec<u8>,
        timestamp: Option<i64>,
        /// Whether the older versions are deleted as well.
        clears: bool,
    },
    Increment(i64),
    /// Deletes the versions with these timestamps, which are listed newest first. If `and_older` is
    /// set, they are the column's oldest versions, so one delete marker can cover them all.
    Delete {
        timestamps: Vec<i64>,
        and_older: bool,
    },
    /// Deletes exactly the `removed` versions, and writes the `restored` ones. An undo does this,
    /// and so does a copy from another table.
    Rewrite {
        removed: Vec<i64>,
        restored: Vec<RestoredVersion>,
        /// If set, one more delete marker covers the column up to this time.
        removed_up_to: Option<i64>,
    },
}

/// An old version as an undo writes it again.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RestoredVersion {
    pub version: Version,
    /// The version's timestamp before the undo. Earlier entries of the journal refer to it by this.
    pub old_timestamp: i64,
}

/// A change to one column, together with the column's state before it.
#[derive(Debug, Clone)]
pub struct ColumnEffect {
    pub column: Column,
    /// Every visible version, newest first.
    pub before: Vec<Version>,
    pub change: ColumnChange,
    /// What a raw scan showed of the column. The journal stores only which puts were deleted or
    /// expired.
    pub(super) raw: RawTimestamps,
}

/// Whether a timestamp is too far ahead to have come from any server's clock.
pub fn is_future(timestamp: i64, now_ms: i64) -> bool {
    timestamp > now_ms.saturating_add(CLOCK_SKEW_MS)
}

impl ColumnEffect {
    pub(super) fn scope(&self) -> CellScope {
        CellScope::Column(self.column.clone())
    }

    /// Returns the versions that the change writes. `server_timestamp` is used for a version whose
    /// timestamp the server chooses.
    pub(super) fn written_versions(&self, server_timestamp: i64) -> Vec<Version> {
        match &self.change {
            ColumnChange::Put { value, timestamp, .. } => {
                vec![Version {
                    timestamp: timestamp.unwrap_or(server_timestamp),
                    value: value.clone(),
                }]
            }
            ColumnChange::Increment(by) => {
                let old = self.before.first().and_then(|newest| newest.value[..].try_into().ok());
                let sum = old.map_or(0, i64::from_be_bytes).wrapping_add(*by);
                vec![Version { timestamp: server_timestamp, value: sum.to_be_bytes().into() }]
            }
            ColumnChange::Delete { .. } => Vec::new(),
            ColumnChange::Rewrite { restored, .. } => {
                restored.iter().map(|old| old.version.clone()).collect()
            }
        }
    }

    /// Returns the column's versions after the change, newest first, if the family keeps that many.
    pub fn versions_after(&self) -> Vec<Version> {
        self.versions_after_at(PENDING_TIMESTAMP)
    }

    /// Like `versions_after`, but a version whose timestamp the server chooses gets
    /// `server_timestamp`.
    pub(super) fn versions_after_at(&self, server_timestamp: i64) -> Vec<Version> {
        let by_time = |version: Version| (Reverse(version.timestamp), version);
        let mut versions: BTreeMap<_, _> = self.before.iter().cloned().map(by_time).collect();
        match &self.change {
            ColumnChange::Put { clears: true, .. } => versions.clear(),
            ColumnChange::Delete { timestamps: deleted, .. }
            | ColumnChange::Rewrite { removed: deleted, .. } => {
                deleted.iter().for_each(|&timestamp| drop(versions.remove(&Reverse(timestamp))));
            }
            ColumnChange::Put { .. } | ColumnChange::Increment(_) => {}
        }
        versions.extend(self.written_versions(server_timestamp).into_iter().map(by_time));
        versions.into_values().collect()
    }

    /// Whether the writes for this change depend on which timestamps are in the future.
    pub(super) fn needs_server_time(&self) -> bool {
        matches!(
            self.change,
            ColumnChange::Put { clears: true, .. } | ColumnChange::Delete { and_older: true, .. }
        )
    }

    /// Returns the writes that make this change. Delete markers carry the timestamps of the
    /// versions that were read, so they hide nothing that has been written since.
    pub(super) fn write_steps(&self, now_ms: i64) -> Vec<WriteStep> {
        let column = self.column.clone();
        let delete =
            |&timestamp: &i64| WriteStep::Delete(self.scope(), VersionSelector::At(timestamp));
        match &self.change {
            ColumnChange::Put { value, timestamp, clears } => {
                let newest = self.before.first().filter(|_| *clears).map(|newest| newest.timestamp);
                let put = WriteStep::Put { column, value: value.clone(), timestamp: *timestamp };
                [self.delete_up_to(newest, now_ms), vec![put]].concat()
            }
            ColumnChange::Increment(by) => vec![WriteStep::Increment { column, by: *by }],
            ColumnChange::Delete { timestamps, and_older: true } => {
                self.delete_up_to(timestamps.first().copied(), now_ms)
            }
            ColumnChange::Delete { timestamps, .. } => timestamps.iter().map(delete).collect(),
            ColumnChange::Rewrite { removed, restored, removed_up_to } => {
                let put = |RestoredVersion { version, .. }: &RestoredVersion| WriteStep::Put {
                    column: column.clone(),
                    value: version.value.clone(),
                    timestamp: Some(version.timestamp),
                };
                let covering_delete = removed_up_to
                    .map(|time| WriteStep::Delete(self.scope(), VersionSelector::UpTo(time)));
                removed
                    .iter()
                    .map(delete)
                    .chain(covering_delete)
                    .chain(restored.iter().map(put))
                    .collect()
            }
        }
    }

    /// Returns the deletes for all versions up to `newest`. A marker that covered everything up to
    /// a time in the future would hide every write until then, so each version in the future gets a
    /// marker of its own.
    fn delete_up_to(&self, newest: Option<i64>, now_ms: i64) -> Vec<WriteStep> {
        let mut steps = Vec::new();
        for &timestamp in self.raw.live.iter().rev().filter(|&&live| Some(live) <= newest) {
            if !is_future(timestamp, now_ms) {
                steps.push(WriteStep::Delete(self.scope(), VersionSelector::UpTo(timestamp)));
                break;
            }
            steps.push(WriteStep::Delete(self.scope(), VersionSelector::At(timestamp)));
        }
        steps
    }
}
