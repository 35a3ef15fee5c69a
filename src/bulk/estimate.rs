//! Estimates how much a job reads and how long it takes, from the sizes of the regions.

use std::time::Duration;

use super::job::ClusterTable;
use super::mapreduce::MapReduceJob;
use crate::client::admin::{MASTER_DEADLINE, RegionEntry, RegionLoad};
use crate::client::{KeyRange, Row, Scan};
use crate::lens::units::{format_age, format_size};
use crate::operate::sizes::TargetLoads;

/// Above this size a plan recommends MapReduce.
const LARGE_JOB_BYTES: u64 = 100 << 30;
const MIB: u64 = 1 << 20;
const ROWS_MEASURED: u64 = 20;

/// The bytes in a second that a plan assumes. They are about what a small cluster manages.
#[derive(Clone, Copy)]
pub enum AssumedSpeed {
    Reading = 50 << 20,
    Writing = 20 << 20,
    Deleting = 2 << 20,
}

pub struct Estimate {
    /// This is `None` if the servers do not tell.
    bytes: Option<u64>,
    duration: Duration,
    /// The speed that the duration follows from, in words.
    speed: String,
}

impl Estimate {
    /// Takes the size of every region that the sorted ranges touch.
    pub async fn of_ranges(
        table: &ClusterTable,
        ranges: &[KeyRange],
        speed: AssumedSpeed,
        rate: Option<u32>,
    ) -> Self {
        let bytes = read_bytes(table, ranges).await;
        let mut rate_and_rows = None;
        if let Some((rate, bytes)) = rate.zip(bytes) {
            rate_and_rows = mean_row_len(table, ranges).await.map(|len| (rate, bytes / len));
        }
        Self::new(bytes, speed, rate_and_rows)
    }

    pub fn new(bytes: Option<u64>, speed: AssumedSpeed, rate_and_rows: Option<(u32, u64)>) -> Self {
        let unlimited = (bytes.unwrap_or(0) / speed as u64, format_size(speed as u64));
        let limited =
            rate_and_rows.map(|(rate, rows)| (rows / u64::from(rate), format!("{rate} rows")));
        let (seconds, speed) =
            limited.filter(|limited| limited.0 >= unlimited.0).unwrap_or(unlimited);
        Self { bytes, duration: Duration::from_secs(seconds.max(1)), speed }
    }

    pub fn describe_size(&self) -> String {
        self.bytes
            .map_or("Its size is unknown, since the servers do not report it.".into(), |bytes| {
                format!("The regions that it reads hold about {}.", format_size(bytes))
            })
    }

    pub fn describe_time(&self) -> String {
        format!("At {} a second it takes about {}.", self.speed, format_age(self.duration))
    }

    /// Returns the plan's sentences on the size, and on the time unless a MapReduce job does the work.
    pub fn facts(&self, mapreduce: Option<&MapReduceJob>) -> Vec<String> {
        if mapreduce.is_some() {
            return vec![self.describe_size()];
        }
        let time = self.bytes.map_or(String::new(), |_| format!(" {}", self.describe_time()));
        [self.describe_size() + &time].into_iter().chain(self.recommendation()).collect()
    }

    pub fn recommendation(&self) -> Option<String> {
        (self.bytes > Some(LARGE_JOB_BYTES)).then(|| {
            format!(
                "That is over {}, and all of it passes through this machine: --engine mapreduce is recommended.",
                format_size(LARGE_JOB_BYTES)
            )
        })
    }
}

/// Returns the regions that have keys in one of the sorted ranges.
pub fn touched(mut regions: Vec<RegionEntry>, ranges: &[KeyRange]) -> Vec<RegionEntry> {
    regions.retain(|entry| {
        let region = entry.region.keys();
        let first =
            ranges.partition_point(|keys| keys.end().is_some_and(|end| end <= region.start()));
        ranges.get(first).is_some_and(|keys| !keys.clone().within(region).is_empty())
    });
    regions
}

async fn read_bytes(table: &ClusterTable, ranges: &[KeyRange]) -> Option<u64> {
    let client = table.client.with_deadline(MASTER_DEADLINE);
    let regions = touched(client.regions(&table.name).await.ok()?, ranges);
    let loads = TargetLoads::read(&client, &regions).await.ok()?;
    let bytes = |load: &RegionLoad| {
        u64::from(load.uncompressed_mib.max(load.file_mib)) * MIB + load.memstore_bytes()
    };
    // Servers report whole megabytes.
    Some(loads.sum(bytes).max(MIB))
}

async fn mean_row_len(table: &ClusterTable, ranges: &[KeyRange]) -> Option<u64> {
    let scan = Scan::new(ranges.first()?.clone()).limit(ROWS_MEASURED).read_ahead(false);
    let mut scanner = table.client.with_deadline(MASTER_DEADLINE).scan(&table.name, scan);
    let rows = scanner.next_reply().await.ok()??.rows;
    rows.iter().map(Row::byte_len).sum::<usize>().checked_div(rows.len()).map(|len| len as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_slower_of_the_rate_and_the_assumed_speed_gives_the_time() {
        let time =
            |rate| Estimate::new(Some(1200 * MIB), AssumedSpeed::Writing, rate).describe_time();
        assert_eq!(
            time(None),
            format!("At 20 MB a second it takes about {}.", format_age(Duration::from_secs(60)))
        );
        assert_eq!(time(Some((1000, 10_000))), time(None));
        assert!(time(Some((10, 10_000))).starts_with("At 10 rows a second"));
    }

    #[test]
    fn mapreduce_is_recommended_only_above_the_stated_size() {
        let facts = |bytes| Estimate::new(bytes, AssumedSpeed::Reading, None).facts(None).join(" ");
        assert!(facts(Some(LARGE_JOB_BYTES + 1)).contains("over 100 GB, and all"));
        assert!(!facts(Some(LARGE_JOB_BYTES)).contains("mapreduce"));
        assert!(facts(None).contains("unknown") && !facts(None).contains("takes"));
    }
}
