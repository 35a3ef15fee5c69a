//! Reads the columns that seem to differ again, so that a write on its way is not taken for damage.

use std::time::Duration;

use super::merge::{Candidate, fingerprint};
use crate::bulk::columns::{RowColumn, read_columns};
use crate::client::{Client, Selection, TableName};
use crate::edit::Version;
use crate::lens::Column;
use crate::transfer::pipeline::{Counter, Error, RangeTask};

/// How often a column that keeps changing is read again.
const MAX_REREADS: usize = 3;

/// What counts as a difference.
#[derive(Debug, Clone)]
pub struct Comparison {
    pub compares_timestamps: bool,
    pub versions: u32,
    pub time_range: Option<std::ops::Range<i64>>,
    /// How long a write may take to reach both tables.
    pub settle: Duration,
}

/// A column that differs, with its versions in each table, newest first.
#[derive(Debug, Clone)]
pub struct Difference {
    pub key: Vec<u8>,
    pub column: Column,
    pub a: Vec<Version>,
    pub b: Vec<Version>,
    pub repair: Option<super::RepairOutcome>,
}

impl Difference {
    /// Returns the counter of its kind, and the kind's name, on which scripts depend.
    pub fn kind(&self) -> (Counter, &'static str) {
        match (&self.a[..], &self.b[..]) {
            (_, []) => (Counter::OnlyA, "only_a"),
            ([], _) => (Counter::OnlyB, "only_b"),
            _ => (Counter::Differs, "differs"),
        }
    }
}

impl Comparison {
    pub fn finds_same(&self, a: &[Version], b: &[Version]) -> bool {
        let [a, b] = [a, b].map(|versions| &versions[..versions.len().min(self.versions as usize)]);
        let is_same = |(a, b): (&Version, &Version)| {
            a.value == b.value && (a.timestamp == b.timestamp || !self.compares_timestamps)
        };
        a.len() == b.len() && a.iter().zip(b).all(is_same)
    }

    /// Returns the candidates that still differ, in their order. They are read without the query's
    /// filter, which would make a row that it passes in only one table look missing in the other.
    ///
    /// A column is different once two reads in a row show the same in both tables. If it keeps
    /// changing, it is different only if one of the tables never did.
    pub(super) async fn confirm(
        &self,
        [a, b]: [(&Client, &TableName); 2],
        candidates: Vec<Candidate>,
        task: &mut RangeTask<'_>,
    ) -> Result<Vec<Difference>, Error> {
        let cells = Selection::new().versions(self.versions);
        let cells = self.time_range.clone().into_iter().fold(cells, Selection::time_range);
        let mut open =
            Vec::from_iter(candidates.into_iter().map(|candidate| (candidate, [false; 2])));
        let mut differences = Vec::new();
        for reread in 1..=MAX_REREADS {
            let places = Vec::from_iter(open.iter().map(|(candidate, _)| &candidate.place));
            let read = async {
                if reread > 1 && !places.is_empty() {
                    tokio::time::sleep(self.settle).await;
                }
                tokio::try_join!(read_columns(a, &places, &cells), read_columns(b, &places, &cells))
            };
            let (in_a, in_b) = task.pipeline.unless_stopped(read).await??;
            for ((mut candidate, had_changed), (a, b)) in
                std::mem::take(&mut open).into_iter().zip(in_a.into_iter().zip(in_b))
            {
                let seen = [&a, &b].map(|versions| {
                    fingerprint(
                        versions.first().map(|newest| (newest.timestamp, &newest.value[..])),
                    )
                });
                // The scan may have seen an older version, or none because of its filter.
                let has_changed = [0, 1].map(|side| {
                    had_changed[side] || (reread > 1 && seen[side] != candidate.seen[side])
                });
                if self.finds_same(&a, &b) {
                    continue;
                } else if seen == candidate.seen
                    || (reread == MAX_REREADS && has_changed != [true; 2])
                {
                    let RowColumn { key, column } = candidate.place;
                    differences.push(Difference { key, column, a, b, repair: None });
                } else {
                    candidate.seen = seen;
                    open.push((candidate, has_changed));
                }
            }
        }
        task.tally[Counter::Unsettled] += open.len() as u64;
        differences.sort_by(|a, b| (&a.key, &a.column).cmp(&(&b.key, &b.column)));
        Ok(differences)
    }
}
