//! Choosing the timestamps at which an undo restores old versions.
//!
//! A version keeps its timestamp if it can. It cannot if a delete marker hides that time, because a
//! marker also hides what is written after it.

use std::collections::BTreeSet;
use std::time::Duration;

use super::ownership::EntryVersions;
use crate::edit::effect::RestoredVersion;
use crate::edit::row_state::ColumnState;
use crate::edit::{ColumnChange, FamilyRetention, Version, is_future, now_ms};

/// A time in 2001. A visible cell with a lower timestamp was numbered by its application, and its
/// family has no TTL.
const MIN_CLOCK_TIMESTAMP: i64 = 1_000_000_000_000;
/// The highest timestamp from which the search for a free one starts. It leaves room for moved
/// versions below `i64::MAX`, which means "now" to HBase.
const MAX_SEARCH_START: i64 = i64::MAX - 1_000_000;

const NEW_TIMESTAMPS_WARNING: &str =
    "Values that cannot have their timestamps back get new ones, and their TTL starts anew";
const LATER_TIMESTAMPS_WARNING: &str =
    "Values that cannot have their timestamps back get slightly later ones";
const LOST_TAGS_WARNING: &str =
    "Values that are written again lose any cell tags: visibility labels, ACLs and their own TTL";
const REMOVED_VERSIONS_WARNING: &str =
    "Older versions that have been removed since are not brought back";
const DELETED_CELLS_WARNING: &str =
    "In this family deleted cells count as versions, so older ones may not come back for good";

/// The deletes and puts that return one column to its state before an entry.
pub struct Placement<'a> {
    current: &'a ColumnState,
    retention: Option<FamilyRetention>,
    server_ms: Option<i64>,
    removed: BTreeSet<i64>,
    restored: Vec<RestoredVersion>,
    removed_up_to: Option<i64>,
    /// Sentences that say what the undo cannot restore.
    pub warnings: BTreeSet<&'static str>,
    /// How long the server's clock may need to pass the new timestamps.
    pub pause: Duration,
}

impl<'a> Placement<'a> {
    /// Places every displaced version. Returns `None` if the newest could not be made to stay
    /// visible.
    pub fn new(
        versions: &EntryVersions,
        current: &'a ColumnState,
        retention: Option<FamilyRetention>,
        server_ms: Option<i64>,
    ) -> Option<Self> {
        let mut removed: BTreeSet<_> =
            versions.written.intersection(&current.raw.live).copied().collect();
        // A put at an old version's timestamp replaced that version. The undo overwrites such a put
        // instead of deleting it.
        for version in &versions.visible_before {
            removed.remove(&version.timestamp);
        }
        let (restored, removed_up_to, warnings, pause) = Default::default();
        let mut placement = Self {
            current,
            retention,
            server_ms,
            removed,
            restored,
            removed_up_to,
            warnings,
            pause,
        };
        let Some((newest, older)) = versions.visible_before.split_first() else {
            placement.keep_column_empty();
            return Some(placement);
        };
        if current.raw.deleted_up_to.is_some_and(|marker| placement.is_future(marker)) {
            return None;
        }
        let mut floor = current.raw.deleted_up_to.unwrap_or(-1);
        for version in older.iter().rev() {
            if versions.visible_after.contains(&version.timestamp)
                && !current.raw.live.contains(&version.timestamp)
            {
                placement.warnings.insert(REMOVED_VERSIONS_WARNING);
            } else {
                floor = placement.place_older(version, floor);
            }
        }
        placement.place_newest(newest, floor)?;
        if !older.is_empty() && retention.is_some_and(|retention| retention.counts_deleted) {
            placement.warnings.insert(DELETED_CELLS_WARNING);
        }
        Some(placement)
    }

    pub fn into_change(self) -> ColumnChange {
        let Self { removed, restored, removed_up_to, .. } = self;
        ColumnChange::Rewrite {
            removed: removed.into_iter().rev().collect(),
            restored,
            removed_up_to,
        }
    }

    /// Makes sure that a column that was empty before the entry stays empty.
    ///
    /// A flush drops everything older than the versions that it keeps, including delete markers. In
    /// a family where deleted versions count, an older version would then become visible again,
    /// unless one marker above them all covers it.
    fn keep_column_empty(&mut self) {
        let puts = &self.current.raw.puts;
        if puts.len() > 1
            && !self.removed.is_empty()
            && self.retention.is_none_or(|retention| retention.counts_deleted)
        {
            let time_ms = self.server_ms.unwrap_or_else(now_ms);
            self.removed_up_to = puts.iter().rev().copied().find(|&put| !is_future(put, time_ms));
        }
    }

    fn is_future(&self, timestamp: i64) -> bool {
        self.server_ms.is_some_and(|server_ms| is_future(timestamp, server_ms))
    }

    /// Whether the version is still visible with its timestamp and its value.
    fn is_intact(&self, version: &Version) -> bool {
        let visible = &self.current.visible;
        let found = visible.binary_search_by(|other| version.timestamp.cmp(&other.timestamp));
        found.is_ok_and(|index| visible[index] == *version)
    }

    /// Places a version other than the newest above `floor`, and returns its timestamp.
    fn place_older(&mut self, version: &Version, floor: i64) -> i64 {
        let time = version.timestamp;
        match time > floor && !self.current.raw.hides(time) {
            true if self.is_intact(version) => time,
            true => self.restore_at(version, time),
            false => self.restore_above(version, floor),
        }
    }

    /// Places the version that a read must return, above `floor` and above every version that
    /// stays. Returns `None` if it would not stay visible.
    fn place_newest(&mut self, version: &Version, floor: i64) -> Option<()> {
        let (raw, time) = (&self.current.raw, version.timestamp);
        let stays = |live: &&i64| **live != time && !self.removed.contains(live);
        let floor = floor.max(raw.live.iter().rev().find(stays).copied().unwrap_or(-1));
        // Deleted puts above a version count towards the family's limit, and can push the version
        // out. That happens at the next flush if the family keeps deleted cells, and in any
        // compaction that began before they were deleted.
        let max_versions =
            self.retention.map_or(self.current.visible.len(), |retention| retention.versions);
        let count_puts_above = |time: i64| raw.puts.range(time.saturating_add(1)..).count();
        let ignores_deleted = self.retention.is_some_and(|retention| !retention.counts_deleted);
        let is_custom_timestamp = time < MIN_CLOCK_TIMESTAMP;
        if time > floor && !raw.hides(time) {
            if self.is_intact(version) && count_puts_above(time) < max_versions {
                return Some(());
            }
            // A raw scan also shows expired versions, which would not be visible if they were
            // written again with their old timestamp.
            let is_unexpired = raw.live.contains(&time)
                && self.retention.is_some_and(|retention| !retention.has_ttl);
            if ignores_deleted && (is_unexpired || is_custom_timestamp || self.is_future(time)) {
                self.restore_at(version, time);
                return Some(());
            }
        }
        let deleted = raw.puts.iter().rev().copied().find(|&put| !self.is_future(put));
        let deleted = deleted.filter(|_| !ignores_deleted);
        // If the server's time is unknown, this machine's clock decides. It is only used to refuse
        // the undo, and never as a timestamp.
        let may_be_future = |time: i64| self.server_ms.is_none() && is_future(time, now_ms());
        if deleted.is_some_and(may_be_future) && !may_be_future(time) {
            return None;
        }
        let server_time = self.server_ms.filter(|_| !is_custom_timestamp);
        // The raw scan may have missed delete markers below the newest stored cell, so the version
        // goes above that cell.
        let cells = raw.puts.union(&raw.deleted_versions).copied();
        let newest_cell = cells
            .filter(|&cell| !is_custom_timestamp && !self.is_future(cell) && !may_be_future(cell))
            .max();
        let time = self.restore_above(
            version,
            deleted.max(server_time).max(newest_cell).unwrap_or(-1).max(floor),
        );
        let is_pushed_out = self.retention.is_some_and(|retention| retention.counts_deleted)
            && count_puts_above(time) >= max_versions;
        (!is_pushed_out).then_some(())
    }

    /// Moves the version to the first free timestamp above both its own and `floor`.
    fn restore_above(&mut self, version: &Version, floor: i64) -> i64 {
        let raw = &self.current.raw;
        let is_free = |time: &i64| !raw.hides(*time) && !raw.live.contains(time);
        let first = floor.max(version.timestamp.min(MAX_SEARCH_START)).saturating_add(1);
        let time = (first..i64::MAX).find(is_free).unwrap_or(i64::MAX - 1);
        // The original is deleted even if the raw scan did not show it. Under visibility labels or
        // column grants, a raw scan stops at VERSIONS too.
        if !raw.hides(version.timestamp) {
            self.removed.insert(version.timestamp);
        }
        // Each moved version is at most a millisecond past a timestamp that the server has already
        // given out.
        if self.server_ms.is_none_or(|server_ms| time > server_ms) && !self.is_future(time) {
            self.pause += Duration::from_millis(1);
        }
        self.warnings.insert(if self.server_ms.is_some() {
            NEW_TIMESTAMPS_WARNING
        } else {
            LATER_TIMESTAMPS_WARNING
        });
        self.restore_at(version, time)
    }

    /// Restores the version at `timestamp`, and returns that timestamp.
    fn restore_at(&mut self, old: &Version, timestamp: i64) -> i64 {
        let version = Version { timestamp, value: old.value.clone() };
        self.restored.push(RestoredVersion { version, old_timestamp: old.timestamp });
        self.warnings.insert(LOST_TAGS_WARNING);
        timestamp
    }
}
