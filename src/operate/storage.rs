//! Flushing and compacting.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};

use super::regions::{find, home, of_table, region_key};
use super::{Error, Job, Plan};
use crate::client::admin::{RegionKey, RegionLoad};
use crate::client::{self, Client, Region};
use crate::lens::units::{counted, size};
use crate::monitor::RegionView;

const AT_ONCE: usize = 4;
const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// HBase 1 gives loads only through the master, to which servers report every three seconds.
const REPORT_DELAY: Duration = Duration::from_secs(4);

/// A table or one region, with the servers' own figures.
pub struct Stock {
    name: String,
    regions: Vec<RegionView>,
    loads: HashMap<RegionKey, RegionLoad>,
}

impl Stock {
    async fn of(client: &Client, target: &str) -> Result<Self, Error> {
        let (name, regions) = match region_key(target) {
            Some(_) => find(client, target).await.map(|own| (own.title(), vec![own]))?,
            None => (target.to_owned(), of_table(client, &target.parse()?).await?),
        };
        Self::of_regions(client, name, regions).await
    }

    /// They are all of one table.
    pub async fn of_regions(
        client: &Client,
        name: String,
        regions: Vec<RegionView>,
    ) -> Result<Self, Error> {
        let table = regions.first().map(|entry| entry.region.table().clone());
        let servers: BTreeSet<_> =
            regions.iter().filter_map(|entry| entry.server.clone()).collect();
        let ask = |server| {
            let (client, table) = (client.clone(), table.clone());
            async move { client.region_loads(&server, table.as_ref()).await }
        };
        let answers = stream::iter(servers).map(ask).buffer_unordered(AT_ONCE).try_collect().await;
        let answers: Vec<_> = match answers {
            Err(client::Error::Unsupported { .. }) => {
                tokio::time::sleep(REPORT_DELAY).await;
                client.cluster_status().await?.servers.into_iter().map(|own| own.regions).collect()
            }
            answers => answers?,
        };
        let loads = answers.iter().flat_map(|loads| loads.iter().map(|(&key, &load)| (key, load)));
        Ok(Self { name, regions, loads: loads.collect() })
    }

    fn load(&self, region: &Region) -> RegionLoad {
        self.loads.get(&RegionKey::of(region)).copied().unwrap_or_default()
    }

    pub fn sum(&self, of: fn(&RegionLoad) -> u64) -> u64 {
        self.regions.iter().map(|entry| of(&self.load(&entry.region))).sum()
    }

    fn files(&self) -> String {
        counted(self.sum(|load| load.files.into()) as usize, "file")
    }

    fn open_regions(&self) -> Result<Vec<Region>, Error> {
        self.regions.iter().map(|entry| home(entry).map(|_| entry.region.clone())).collect()
    }
}

/// Does the work on a few regions at a time, and counts those where it had an effect.
async fn each_region<F>(
    job: &Job,
    regions: &[Region],
    verb: &str,
    work: impl Fn(Client, Region) -> F,
) -> Result<usize, Error>
where
    F: Future<Output = Result<bool, Error>>,
{
    let works = stream::iter(regions.to_vec()).map(|region| work(job.client.clone(), region));
    let mut outcomes = works.buffer_unordered(AT_ONCE);
    let (mut done, mut changed) = (0, 0);
    let count = |done| format!("{done} of {}", counted(regions.len(), "region"));
    while let Some(outcome) = outcomes.next().await {
        match outcome {
            Ok(had_effect) => (done, changed) = (done + 1, changed + usize::from(had_effect)),
            Err(error) if done == 0 => return Err(error),
            Err(error) => return Err(error.after(format!("{verb} {}", count(done)))),
        }
        (job.progress)(format!("{} done", count(done)));
    }
    Ok(changed)
}

pub async fn plan_flush(client: &Client, target: &str) -> Result<Plan, Error> {
    let stock = Stock::of(client, target).await?;
    let regions = stock.open_regions()?;
    let facts = vec![format!(
        "Up to {} in the memstores of {} is written to new files.",
        size(stock.sum(RegionLoad::memstore_bytes)),
        counted(regions.len(), "region"),
    )];
    Ok(Plan::new(format!("Flush {}", stock.name), facts, async move |job| {
        let flush = async |client: Client, region| Ok(client.flush_region(&region).await?);
        let flushed = each_region(&job, &regions, "Flushed", flush).await?;
        let rest = match regions.len() - flushed {
            0 => String::new(),
            rest => format!("; {rest} had nothing to flush or were flushing already"),
        };
        Ok(format!("Flushed {}{rest}", counted(flushed, "region")))
    }))
}

pub async fn plan_compact(client: &Client, target: &str, is_major: bool) -> Result<Plan, Error> {
    let (before, target) = (Stock::of(client, target).await?, target.to_owned());
    let regions = before.open_regions()?;
    let bytes = size(before.sum(RegionLoad::file_bytes));
    let stock = format!("{bytes} in {} of {}", before.files(), counted(regions.len(), "region"));
    let mut facts = match is_major {
        true => vec![
            format!("It rewrites {stock}."),
            "Deleted and expired cells, and surplus versions, are dropped for good.".into(),
        ],
        false => vec![format!("The servers choose small files to join, out of {stock}.")],
    };
    facts
        .extend((regions.len() > AT_ONCE).then(|| format!("{AT_ONCE} regions compact at a time.")));
    let kind = if is_major { "Major" } else { "Minor" };
    Ok(Plan::new(format!("{kind} compaction of {}", before.name), facts, async move |job| {
        let compact = async |client: Client, region| {
            client.start_compaction(&region, is_major).await?;
            let lost_track = |error| Error::from(error).after("A compaction was queued");
            while client.is_compacting(&region).await.map_err(lost_track)? {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
            Ok(true)
        };
        each_region(&job, &regions, "Compacted", compact).await?;
        let after = Stock::of(&job.client, &target)
            .await
            .map_err(|error| error.after("The compactions ended"))?;
        let is_skipped = |region: &&Region| {
            let [old, new] = [&before, &after].map(|stock| stock.load(region));
            new.files > 0
                && new.major_compaction_ms == old.major_compaction_ms
                && new.files >= old.files
        };
        let change = format!(
            "{} became {}, of {}",
            before.files(),
            after.files(),
            size(after.sum(RegionLoad::file_bytes))
        );
        match regions.iter().filter(is_skipped).count() {
            skipped @ 1.. if is_major => {
                let why = format!(
                    "{} not rewritten: compaction may be switched off there",
                    match skipped {
                        1 => "1 region was".into(),
                        _ => format!("{skipped} regions were"),
                    }
                );
                let error = Error::NotDone(why);
                Err(if skipped == regions.len() { error } else { error.after(change) })
            }
            skipped if skipped == regions.len() => {
                Ok("The servers found no files worth joining".into())
            }
            _ => Ok(format!("Compacted {}: {change}", before.name)),
        }
    }))
}
