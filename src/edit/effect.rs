//! What happens to one column, version by version.
//!
//! The journal stores these types by their names: never rename one, and give a new field a default.

use serde::{Deserialize, Serialize};

use super::Scope;
use super::stored::{self, StoredColumn};
use crate::client::{Delete, Increment, Mutation, Put};
use crate::lens::{Column, timestamp};

/// More than HBase lets its servers' clocks differ.
const CLOCK_SKEW_MS: i64 = 60_000;
/// A server's own stamp is trusted to be above a timestamp of this age.
const SAFELY_PAST_MS: i64 = 2000;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version {
    pub timestamp: i64,
    #[serde(with = "stored")]
    pub value: Vec<u8>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Put {
        #[serde(with = "stored")]
        value: Vec<u8>,
        timestamp: Option<i64>,
        /// The older versions are deleted.
        clears: bool,
    },
    Increment(i64),
    /// With `and_older`, they are the oldest versions, and one marker can cover them.
    Delete {
        timestamps: Vec<i64>,
        and_older: bool,
    },
    /// The column is to hold these values again, newest first.
    Restore(Vec<Version>),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Effect {
    #[serde(with = "StoredColumn")]
    pub column: Column,
    /// Every visible version, newest first.
    pub before: Vec<Version>,
    pub change: Change,
}

/// The mutations of a row, gathered so that a wide one does not take one for each column.
pub(super) struct Mutations<'a> {
    key: &'a [u8],
    now_ms: i64,
    /// See [`Plan::require`](super::Plan::require).
    has_future_cell: bool,
    delete: Option<Delete>,
    put: Option<Put>,
    increment: Option<Increment>,
}

/// Whether a timestamp is too far ahead to be any server's own.
pub fn is_future(timestamp: i64, now_ms: i64) -> bool {
    timestamp > now_ms.saturating_add(CLOCK_SKEW_MS)
}

impl Effect {
    pub(super) fn scope(&self) -> Scope {
        Scope::Column(self.column.clone())
    }

    pub(super) fn is_in_future(&self, now_ms: i64) -> bool {
        self.before.first().is_some_and(|newest| is_future(newest.timestamp, now_ms))
    }

    /// The values that it leaves, newest first, if the family keeps that many.
    pub fn after(&self, now_ms: i64) -> Vec<Vec<u8>> {
        let values = |test: &dyn Fn(i64) -> bool| {
            let kept = self.before.iter().filter(|own| test(own.timestamp));
            kept.map(|own| own.value.clone()).collect::<Vec<_>>()
        };
        match &self.change {
            Change::Put { value, clears: true, .. } => vec![value.clone()],
            Change::Put { value, timestamp, .. } => {
                let at = timestamp.unwrap_or(now_ms + CLOCK_SKEW_MS);
                [values(&|own| own > at), vec![value.clone()], values(&|own| own < at)].concat()
            }
            Change::Increment(by) => {
                let old = self.before.first().and_then(|own| own.value[..].try_into().ok());
                let sum = old.map_or(0, i64::from_be_bytes).wrapping_add(*by);
                [vec![sum.to_be_bytes().into()], values(&|_| true)].concat()
            }
            Change::Delete { timestamps, .. } => {
                values(&|own| timestamps.binary_search_by(|other| own.cmp(other)).is_err())
            }
            Change::Restore(versions) => versions.iter().map(|own| own.value.clone()).collect(),
        }
    }

    /// Whether `found` is these values, less any old ones that the family has let go.
    pub(super) fn agrees(&self, mut found: &[Version], values: &[Vec<u8>]) -> bool {
        // Deleting a version can uncover one that the family's limit had hidden.
        if let (Change::Delete { .. }, Some(oldest)) = (&self.change, self.before.last()) {
            found = &found[..found.partition_point(|own| own.timestamp >= oldest.timestamp)];
        }
        found.is_empty() == values.is_empty()
            && found.len() <= values.len()
            && found.iter().zip(values).all(|(found, value)| found.value == *value)
    }

    /// Why reading does not show it, if it does not.
    pub(super) fn contradiction(&self, found: &[Version], now_ms: i64) -> Option<String> {
        let column = &self.column;
        Some(match (&self.change, found.first()) {
            (Change::Increment(_), _) => return None,
            (Change::Put { value, .. }, Some(newest)) if newest.value == *value => return None,
            (Change::Put { .. }, Some(newest)) => format!(
                "in {column} another value is still shown, because its timestamp is later: {}",
                timestamp(newest.timestamp)
            ),
            (Change::Delete { .. }, Some(newest)) if self.after(now_ms).is_empty() => format!(
                "{column} is still there, with a version of {} that was hidden or is new",
                timestamp(newest.timestamp)
            ),
            (Change::Delete { .. }, _) => return None,
            (Change::Restore(_), _) if self.agrees(found, &self.after(now_ms)) => return None,
            (Change::Restore(_), Some(_)) => format!("{column} does not read as it did before"),
            (_, None) => {
                format!(
                    "{column} is not visible: a later delete marker, or the family's TTL, hides it"
                )
            }
        })
    }
}

impl<'a> Mutations<'a> {
    pub fn of(key: &'a [u8], effects: &[Effect], now_ms: i64) -> Vec<Mutation> {
        let has_future_cell = effects.iter().any(|effect| effect.is_in_future(now_ms));
        let mut own =
            Self { key, now_ms, has_future_cell, delete: None, put: None, increment: None };
        effects.iter().for_each(|effect| own.add(effect));
        let all =
            [own.delete.map(Into::into), own.put.map(Into::into), own.increment.map(Into::into)];
        all.into_iter().flatten().collect()
    }

    fn add(&mut self, Effect { column, before, change }: &Effect) {
        match change {
            Change::Put { value, timestamp, clears } => {
                self.delete(column, &times(if *clears { before } else { &[] }), true);
                self.put(column, *timestamp, value);
            }
            Change::Increment(by) => {
                let increment = self.increment.take().unwrap_or_else(|| Increment::new(self.key));
                self.increment = Some(increment.column(&column.family, &column.qualifier, *by));
            }
            Change::Delete { timestamps, and_older } => self.delete(column, timestamps, *and_older),
            Change::Restore(wanted) => self.restore(column, before, wanted),
        }
    }

    fn is_future(&self, timestamp: i64) -> bool {
        is_future(timestamp, self.now_ms)
    }

    fn put(&mut self, Column { family, qualifier }: &Column, timestamp: Option<i64>, value: &[u8]) {
        let put = self.put.take().unwrap_or_else(|| Put::new(self.key));
        self.put = Some(match timestamp {
            Some(timestamp) => put.cell_at(family, qualifier, timestamp, value),
            None => put.cell(family, qualifier, value),
        });
    }

    /// Markers bear the versions' own timestamps, so that they hide nothing written since. One
    /// that covered a version in the future would hide every write until then.
    fn delete(
        &mut self,
        Column { family, qualifier }: &Column,
        newest_first: &[i64],
        and_older: bool,
    ) {
        for &timestamp in newest_first {
            let covers_rest = and_older && !self.is_future(timestamp);
            let marker = if covers_rest { Delete::column_up_to } else { Delete::version };
            let marker = marker(self.key, family, qualifier, timestamp);
            self.delete = Some(match self.delete.take() {
                Some(delete) => delete.and(marker),
                None => marker,
            });
            if covers_rest {
                break;
            }
        }
    }

    fn restore(&mut self, column: &Column, found: &[Version], wanted: &[Version]) {
        // If the old versions are all still there, they keep their timestamps.
        if let Some(extra) = found.len().checked_sub(wanted.len())
            && found[extra..].iter().zip(wanted).all(|(a, b)| a.value == b.value)
        {
            return self.delete(column, &times(&found[..extra]), false);
        }
        self.delete(column, &times(found), true);
        let marked = [times(found), times(wanted)].concat();
        let past = marked.iter().copied().filter(|&own| !self.is_future(own));
        // So far back that no application's next write, stamped by a server, is hidden.
        let mut at = past.fold(self.now_ms - CLOCK_SKEW_MS - wanted.len() as i64, i64::max);
        for (index, version) in wanted.iter().enumerate().rev() {
            at = at.max(version.timestamp).saturating_add(1);
            while self.is_future(at) && at < i64::MAX && marked.contains(&at) {
                at += 1;
            }
            let takes_present =
                index == 0 && !self.has_future_cell && at < self.now_ms - SAFELY_PAST_MS;
            self.put(column, (!takes_present).then_some(at), &version.value);
        }
    }
}

fn times(versions: &[Version]) -> Vec<i64> {
    versions.iter().map(|own| own.timestamp).collect()
}
