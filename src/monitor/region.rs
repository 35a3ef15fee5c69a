//! A region with its place, its state and its load.

use std::ops::Range;

use super::Moment;
use super::rates::Rate;
use crate::client::admin::{RegionKey, RegionLoad, RegionState};
use crate::client::{Region, ServerAddress};
use crate::lens::key_range;

#[derive(Debug, Clone)]
pub struct RegionView {
    pub region: Region,
    pub key: RegionKey,
    pub server: Option<ServerAddress>,
    pub state: RegionState,
    /// When it went into transition, by the master's clock.
    pub moving_since: Option<Moment>,
    pub load: Option<RegionLoad>,
    pub rate: Option<Rate>,
}

impl RegionView {
    pub fn size(&self) -> Option<u64> {
        self.load.as_ref().map(RegionLoad::bytes)
    }

    /// Such as `shop:orders [eu-4000, eu-5000)`.
    pub fn title(&self) -> String {
        format!("{} {}", self.region.table(), key_range(self.region.keys()))
    }
}

/// Which of a table's regions, in key order, hold keys from `start` up to `end`.
pub fn overlapping<T>(
    regions: &[T],
    region: impl Fn(&T) -> &Region,
    start: &[u8],
    end: Option<&[u8]>,
) -> Range<usize> {
    let is_before = |own: &T| region(own).keys().end().is_some_and(|own| own <= start);
    let has_begun = |own: &T| end.is_none_or(|end| region(own).keys().start() < end);
    regions.partition_point(is_before)..regions.partition_point(has_begun)
}

/// Sums over the regions that have a figure; unknown if none has.
#[derive(Debug, Clone, Copy, Default)]
pub struct Totals {
    pub size: Option<u64>,
    pub rate: Option<Rate>,
}

impl Totals {
    pub(super) fn add(&mut self, region: &RegionView) {
        if let Some(size) = region.size() {
            self.size = Some(self.size.unwrap_or(0).saturating_add(size));
        }
        if let Some(rate) = region.rate {
            self.rate = Some(self.rate.unwrap_or_default() + rate);
        }
    }
}
