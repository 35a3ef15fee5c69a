//! Each region's reads, writes and size over time.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use super::{Moment, Table, Unit, overlapping};
use crate::client::{Region, TableName};

/// Servers report no more often than this.
const SHORTEST_COLUMN: Duration = Duration::from_millis(2900);
const MAX_COLUMNS: usize = 600;
/// Over all regions and times: 18 MB.
const MAX_SPOTS: usize = 1_500_000;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Measure {
    #[default]
    Reads,
    Writes,
    Size,
}

impl Measure {
    pub fn name(self) -> &'static str {
        ["reads", "writes", "size"][self as usize]
    }

    pub fn unit(self) -> Unit {
        if self == Self::Size { Unit::Bytes } else { Unit::PerSecond }
    }

    pub fn next(self) -> Self {
        [Self::Writes, Self::Size, Self::Reads][self as usize]
    }
}

/// One table at one time.
#[derive(Debug, Clone)]
pub struct Column {
    pub at: Moment,
    /// In key order. Shared with the column before, until a split or a merge.
    pub regions: Arc<[Region]>,
    /// For each region and [`Measure`]; NaN if unknown.
    spots: Arc<[[f32; 3]]>,
}

impl Column {
    /// The greatest value among the regions that hold keys from `start` up to `end`.
    pub fn hottest(&self, start: &[u8], end: Option<&[u8]>, by: Measure) -> Option<(&Region, f64)> {
        let indices = overlapping(&self.regions, |own| own, start, end);
        let values = indices.map(|index| (index, self.spots[index][by as usize]));
        let hottest =
            values.filter(|(_, value)| !value.is_nan()).max_by(|a, b| a.1.total_cmp(&b.1));
        hottest.map(|(index, value)| (&self.regions[index], value.into()))
    }
}

#[derive(Debug, Clone, Default)]
pub struct Heat {
    tables: HashMap<TableName, VecDeque<Column>>,
    noted: Option<Moment>,
}

impl Heat {
    /// Oldest first.
    pub fn columns(&self, table: &TableName) -> Option<&VecDeque<Column>> {
        self.tables.get(table)
    }

    pub(super) fn note(&mut self, tables: &[Table], at: Moment) {
        let regions: usize = tables.iter().map(|table| table.regions.len()).sum();
        if regions == 0 || self.noted.is_some_and(|noted| at.since(noted) < SHORTEST_COLUMN) {
            return;
        }
        self.noted = Some(at);
        let kept = (MAX_SPOTS / regions).clamp(2, MAX_COLUMNS);
        let mut earlier = std::mem::take(&mut self.tables);
        for table in tables {
            let mut columns = earlier.remove(&table.name).unwrap_or_default();
            let regions = || table.regions.iter().map(|view| &view.region);
            let same = columns.back().filter(|last| last.regions.iter().eq(regions()));
            let regions =
                same.map_or_else(|| regions().cloned().collect(), |last| last.regions.clone());
            let spots = table.regions.iter().map(|view| {
                let reads = view.rate.map(|rate| rate.examined() as f32);
                let size = view.size().map(|bytes| bytes as f32);
                [reads, view.rate.map(|rate| rate.writes), size]
                    .map(|value| value.unwrap_or(f32::NAN))
            });
            columns.drain(..(columns.len() + 1).saturating_sub(kept));
            columns.push_back(Column { at, regions, spots: spots.collect() });
            self.tables.insert(table.name.clone(), columns);
        }
    }
}
