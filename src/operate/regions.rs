//! Moving, splitting and merging regions.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{Error, Key, Plan, refuse_system};
use crate::client::admin::RegionKey;
use crate::client::{self, Client, Region, ServerAddress, TableName};
use crate::lens::{key_range, readable};
use crate::monitor::RegionView;

/// For `hbase:meta` to show what the master has said is done.
const SETTLING: Duration = Duration::from_secs(10);

/// Whether the text has the form of a region's name or encoded name, and so is no table's.
pub fn region_key(name: &str) -> Option<RegionKey> {
    let is_encoded = name.len() == 32 || name == "1588230740";
    RegionKey::parse(name)
        .filter(|_| is_encoded)
        .or_else(|| RegionKey::of_name(name.as_bytes()).filter(|_| name.contains(',')))
}

/// In key order.
pub async fn of_table(client: &Client, table: &TableName) -> client::Result<Vec<RegionView>> {
    Ok(client.regions(table).await?.into_iter().map(RegionView::from).collect())
}

pub async fn find(client: &Client, name: &str) -> Result<RegionView, Error> {
    let unknown = || {
        Error::NotDone(format!(
            "`{name}` is not a region: `spyhop regions` lists their encoded names"
        ))
    };
    let key = region_key(name).ok_or_else(unknown)?;
    let regions = client.tables().await?.into_iter().flat_map(|table| table.regions);
    regions.map(RegionView::from).find(|entry| entry.key == key).ok_or_else(unknown)
}

pub fn home(entry: &RegionView) -> Result<&ServerAddress, Error> {
    entry.server.as_ref().filter(|_| entry.state.is_open()).ok_or_else(|| {
        Error::NotDone(format!("{} is {}, not open", entry.title(), entry.state.name()))
    })
}

/// The open regions that now hold the keys of `region`, once they pass the test or time is up.
async fn successors(
    client: &Client,
    region: &Region,
    is_done: impl Fn(&[RegionView]) -> bool,
) -> Result<Vec<RegionView>, Error> {
    let deadline = Instant::now() + SETTLING;
    loop {
        let read = of_table(client, region.table()).await;
        let mut found =
            read.map_err(|error| Error::from(error).after("The master reported it done"))?;
        found.retain(|entry| {
            entry.state.is_open() && !entry.region.keys().clone().within(region.keys()).is_empty()
        });
        if is_done(&found) || Instant::now() > deadline {
            return Ok(found);
        }
        sleep(Duration::from_millis(200)).await;
    }
}

fn describe(entry: &RegionView) -> String {
    let server = entry.server.as_ref().map_or("no server".into(), ToString::to_string);
    format!("{} {} on {server}", key_range(entry.region.keys()), entry.region.encoded_name())
}

pub async fn plan_move(client: &Client, name: &str, server: Option<String>) -> Result<Plan, Error> {
    let entry = find(client, name).await?;
    let (from, title, region) = (home(&entry)?.clone(), entry.title(), entry.region);
    let status = client.cluster_status().await?;
    let live = status.servers.iter().map(|server| &server.address);
    let to = server.map(|name| ServerAddress::pick(&name, live)).transpose()?;
    if to == Some(&from) {
        return Err(Error::NotDone(format!("{title} is on {from} already")));
    }
    let draining = match client.draining_servers().await {
        Err(client::Error::Unsupported { .. }) => Vec::new(),
        draining => draining?,
    };
    if let Some(to) = to.filter(|to| draining.contains(to)) {
        return Err(Error::NotDone(format!("{to} is drained: `undrain` it first")));
    }
    let whither = to.map_or("a server that the master chooses".into(), ToString::to_string);
    let mut facts = vec![
        format!("It goes from {from} to {whither}."),
        "It is flushed and offline for a moment, and its cache starts cold.".into(),
    ];
    facts.extend(
        (status.is_balancer_on == Some(true))
            .then(|| "The balancer is on, and may move it back.".into()),
    );
    let to = to.and_then(|to| status.server(to)).cloned();
    Ok(Plan::new(format!("Move {title}"), facts, async move |job| {
        job.client.move_region(&region, to.as_ref()).await?;
        let is_away =
            |found: &[RegionView]| found.iter().any(|own| own.server.as_ref() != Some(&from));
        let found = successors(&job.client, &region, is_away).await?;
        match (found.first().and_then(|entry| entry.server.as_ref()), to) {
            (None, _) => Err(Error::NotDone("it is not open on any server".into())
                .after(format!("Closed {title}"))),
            (Some(now), _) if *now == from => {
                Err(Error::NotDone(format!("the master left {title} on {from}")))
            }
            (Some(now), Some(to)) if *now != to.address => {
                Err(Error::NotDone(format!("it did not open on {}", to.address))
                    .after(format!("Moved {title} to {now}")))
            }
            (Some(now), _) => Ok(format!("Moved {title} to {now}")),
        }
    }))
}

pub async fn plan_split(client: &Client, name: &str, at: Option<Key>) -> Result<Plan, Error> {
    let entry = match &at {
        Some(Key(key)) if region_key(name).is_none() => {
            let table: TableName = name.parse()?;
            let mut regions = of_table(client, &table).await?.into_iter();
            let holder = regions.find(|entry| entry.region.keys().contains(key));
            holder.ok_or_else(|| Error::NotDone(format!("no region of {table} holds that key")))?
        }
        _ => find(client, name).await?,
    };
    refuse_system(entry.region.table())?;
    home(&entry)?;
    let (title, region, at) = (entry.title(), entry.region, at.map(|Key(key)| key));
    let keys = region.keys();
    let halves = match &at {
        Some(key) if !keys.contains(key) || key == keys.start() => {
            return Err(Error::NotDone(format!(
                "{} is not inside {title}, after its first key",
                readable(key)
            )));
        }
        Some(key) => {
            let [low, high] =
                [keys.clone().below(key), keys.clone().at_least(key)].map(|half| key_range(&half));
            format!("It becomes {low} and {high}.")
        }
        None => "Its server chooses a key near the middle of its largest file.".into(),
    };
    let after = "It is offline for a moment. Both halves then compact, which rewrites its files.";
    Ok(Plan::new(format!("Split {title}"), vec![halves, after.into()], async move |job| {
        job.client.split_region(&region, at.as_deref()).await?;
        match &successors(&job.client, &region, |found| found.len() > 1).await?[..] {
            [low, high] => Ok(format!("Split into {} and {}", describe(low), describe(high))),
            [same] if same.region == region => Err(Error::NotDone(
                "the master did not split it: it may be busy, or still refer to its parent's files"
                    .into(),
            )),
            _ => Err(Error::NotDone("its halves are not open yet".into())
                .after("The master reported the split done")),
        }
    }))
}

pub async fn plan_merge(client: &Client, name: &str, other: Option<String>) -> Result<Plan, Error> {
    let one = find(client, name).await?;
    refuse_system(one.region.table())?;
    let follows = |low: &RegionView, high: &RegionView| {
        low.region.table() == high.region.table()
            && low.region.keys().end() == Some(high.region.keys().start())
    };
    let other = match other {
        Some(name) => find(client, &name).await?,
        None => {
            let regions = of_table(client, one.region.table()).await?;
            let next = regions.into_iter().find(|own| follows(&one, own));
            next.ok_or_else(|| Error::NotDone(format!("no region follows {}", one.title())))?
        }
    };
    let (low, high) = if follows(&other, &one) { (other, one) } else { (one, other) };
    if !follows(&low, &high) {
        return Err(Error::NotDone(format!(
            "{} and {} are not neighbours",
            low.title(),
            high.title()
        )));
    }
    home(&low).and(home(&high))?;
    let facts = vec![
        format!("{} is joined with {}.", describe(&low), describe(&high)),
        "Both are offline for a moment. The new region then compacts, which rewrites their files."
            .into(),
    ];
    let (low, high) = (low.region, high.region);
    Ok(Plan::new(format!("Merge two regions of {}", low.table()), facts, async move |job| {
        job.client.merge_regions(&low, &high).await?;
        let is_merged = |found: &[RegionView]| {
            found.iter().any(|own| own.region.keys().end() == high.keys().end())
        };
        match &successors(&job.client, &low, is_merged).await?[..] {
            found @ [merged] if is_merged(found) => Ok(format!("Merged into {}", describe(merged))),
            [] => Err(Error::NotDone("the new region is not open yet".into()).after("The master reported the merge done")),
            _ => Err(Error::NotDone(
                "the master did not merge them: one may be busy, or still refer to its parent's files".into(),
            )),
        }
    }))
}
