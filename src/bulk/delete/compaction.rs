//! Makes the servers drop deleted rows from their files, and looks for what is left with raw scans.

use std::collections::BTreeSet;

use futures_util::{StreamExt, stream};

use super::list::{ListedRow, RowList};
use super::survey::{Survey, without_conditions};
use crate::bulk::estimate::touched;
use crate::bulk::selection::{has_conditions, stored_ranges};
use crate::bulk::{ClusterTable, JobContext};
use crate::change;
use crate::client::admin::RegionEntry;
use crate::client::{Client, KeyRange, Region};
use crate::lens::units::format_count;
use crate::operate::operations::compact::wait_for_compactions;
use crate::operate::sizes::REGIONS_AT_ONCE;
use crate::query::Query;
use crate::transfer::pipeline::{Error, OnProgress};

/// A flush or a compaction that was under way, an open scanner or a region's move can spoil a round.
const MAX_ROUNDS: usize = 3;
const KEYS_PER_SURVEY: usize = 100_000;

/// What a raw scan still shows after the compactions.
pub struct Remains {
    pub survey: Survey,
    /// Why a region could not be compacted in the last round.
    pub failure: Option<change::Error>,
}

pub struct Compaction<'a> {
    pub table: &'a ClusterTable,
    pub query: &'a Query,
    pub job: &'a JobContext,
    pub on_progress: &'a OnProgress,
}

/// Returns the regions that hold the listed rows for which `is_wanted` holds.
async fn regions_of(
    table: &ClusterTable,
    list: &mut RowList,
    is_wanted: fn(&ListedRow) -> bool,
) -> Result<Vec<RegionEntry>, Error> {
    let (regions, mut indexes) = (table.client.regions(&table.name).await?, BTreeSet::new());
    for row in list.rows()? {
        let row = row?;
        let after = regions.partition_point(|entry| entry.region.keys().start() <= &row.key[..]);
        indexes.extend(after.checked_sub(1).filter(|_| is_wanted(&row)));
    }
    Ok(indexes.into_iter().map(|index| regions[index].clone()).collect())
}

/// Returns the regions whose files may hold the rows. A raw scan misses a cell whose own TTL is
/// over, so without a condition those are all the regions of the selection.
pub async fn regions_to_compact(
    table: &ClusterTable,
    query: &Query,
    list: &mut RowList,
) -> Result<Vec<RegionEntry>, Error> {
    match has_conditions(query) {
        true => regions_of(table, list, |_| true).await,
        false => Ok(touched(table.client.regions(&table.name).await?, &stored_ranges(query))),
    }
}

async fn flush_and_compact(client: Client, region: Region) -> Result<(), change::Error> {
    client.flush_region(&region).await?;
    // A family that is compacting already would get only a minor compaction.
    wait_for_compactions(&client, &region).await?;
    client.start_compaction(&region, true).await?;
    wait_for_compactions(&client, &region).await
}

impl Compaction<'_> {
    pub async fn run(&self, list: &mut RowList) -> Result<Remains, Error> {
        let (mut regions, mut round) = (regions_to_compact(self.table, self.query, list).await?, 1);
        loop {
            let failure = self
                .job
                .stop
                .run_until_cancelled(self.compact(regions))
                .await
                .ok_or(Error::Interrupted)?;
            let mut survey = self.find_remains(list).await?;
            // No compaction removes a row that reads still show.
            regions = regions_of(self.table, &mut survey.list, ListedRow::is_absent).await?;
            if regions.is_empty() || round == MAX_ROUNDS {
                return Ok(Remains { survey, failure });
            }
            round += 1;
        }
    }

    /// Returns the last failure. The raw scan decides whether it mattered.
    async fn compact(&self, regions: Vec<RegionEntry>) -> Option<change::Error> {
        let (all, mut failure) = (format_count(regions.len(), "region"), None);
        let work = Vec::from_iter(
            regions
                .into_iter()
                .map(|entry| flush_and_compact(self.table.client.clone(), entry.region)),
        );
        let mut outcomes = stream::iter(work).buffer_unordered(REGIONS_AT_ONCE);
        for done in 0.. {
            (self.on_progress)(format!("{done} of {all} flushed and compacted"));
            let Some(outcome) = outcomes.next().await else { break };
            failure = outcome.err().or(failure);
        }
        failure
    }

    /// Scans the selection again. A delete marker meets no condition, so then each listed key is
    /// scanned as well.
    async fn find_remains(&self, list: &mut RowList) -> Result<Survey, Error> {
        let pipeline = || self.job.survey("left", self.on_progress);
        let mut rows = list.rows()?.take(if has_conditions(self.query) { usize::MAX } else { 0 });
        loop {
            let keys = rows
                .by_ref()
                .take(KEYS_PER_SURVEY)
                .map(|row| row.map(|row| KeyRange::only(&row.key)));
            let query =
                Query { keys: keys.collect::<Result<_, _>>()?, ..without_conditions(self.query) };
            if query.keys.is_empty() {
                return Survey::run(&pipeline(), &self.table.client, self.query, true).await;
            }
            let survey = Survey::run(&pipeline(), &self.table.client, &query, true).await?;
            if survey.rows > 0 {
                return Ok(survey);
            }
        }
    }
}
