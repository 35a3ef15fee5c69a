//! Draining a server, and the balancer.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::{StreamExt, stream};

use super::{Error, Job, Plan};
use crate::client::admin::{ClusterStatus, RegionKey, ServerLoad, Version};
use crate::client::{Client, Region, ServerAddress};
use crate::lens::units::counted;

const MOVES_AT_ONCE: usize = 3;
/// A region can split or arrive while the others leave.
const DRAIN_PASSES: usize = 3;
const POLL_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum BalancerAction {
    On,
    Off,
    Run,
}

fn pick(status: &ClusterStatus, name: &str) -> Result<ServerLoad, Error> {
    let address = ServerAddress::pick(name, status.servers.iter().map(|own| &own.address))?;
    status.server(address).cloned().ok_or_else(|| Error::NotDone(format!("{address} is not live")))
}

async fn placement(client: &Client) -> Result<HashMap<RegionKey, (Region, ServerAddress)>, Error> {
    let regions = client.tables().await?.into_iter().flat_map(|table| table.regions);
    Ok(regions
        .filter_map(|own| Some((RegionKey::of(&own.region), (own.region, own.server?))))
        .collect())
}

async fn regions_on(client: &Client, server: &ServerAddress) -> Result<Vec<Region>, Error> {
    let regions = placement(client).await?.into_values();
    Ok(regions.filter(|(_, home)| home == server).map(|(region, _)| region).collect())
}

pub async fn plan_drain(client: &Client, name: &str) -> Result<Plan, Error> {
    let status = client.cluster_status().await?;
    let (server, draining) = (pick(&status, name)?, client.draining_servers().await?);
    let is_open =
        |own: &&ServerLoad| own.address != server.address && !draining.contains(&own.address);
    let others = status.servers.iter().filter(is_open).count();
    if others == 0 {
        return Err(Error::NotDone("no other server could take its regions".into()));
    }
    let count = counted(regions_on(client, &server.address).await?.len(), "region");
    let facts = vec![
        format!(
            "Its {count} move to {}, {MOVES_AT_ONCE} at a time.",
            counted(others, "other server")
        ),
        "Each is offline for a moment. The server gets no region until `undrain`.".into(),
    ];
    Ok(Plan::new(format!("Drain {}", server.address), facts, async move |job| {
        job.client.set_draining(&server, true).await?;
        let address = &server.address;
        let emptied = empty(&job, address).await;
        let moved =
            emptied.map_err(|error| error.after(format!("{address} takes no new regions")))?;
        Ok(format!("Drained {address}: {} moved, and it holds none", counted(moved, "region")))
    }))
}

async fn empty(job: &Job, server: &ServerAddress) -> Result<usize, Error> {
    let (mut moved, mut last_failure) = (0, None);
    for _ in 0..DRAIN_PASSES {
        // A region that was in transition needs time before it can be moved.
        if last_failure.is_some() {
            tokio::time::sleep(POLL_INTERVAL * 4).await;
        }
        let regions = regions_on(&job.client, server).await?;
        if regions.is_empty() && last_failure.is_none() {
            break;
        }
        let all = moved + regions.len();
        let send_away = |region: Region| {
            let client = job.client.clone();
            async move { client.move_region(&region, None).await }
        };
        let mut moves = stream::iter(regions).map(send_away).buffer_unordered(MOVES_AT_ONCE);
        while let Some(outcome) = moves.next().await {
            moved += usize::from(outcome.is_ok());
            last_failure = outcome.err().or(last_failure);
            (job.progress)(format!("{moved} of {} moved", counted(all, "region")));
        }
    }
    // The server's own word, which also counts replicas.
    match job.client.region_loads(server, None).await?.len() {
        0 => Ok(moved),
        left => {
            let why =
                last_failure.map_or("replicas are not moved".into(), |error| error.to_string());
            Err(Error::NotDone(format!("it still holds {} ({why})", counted(left, "region"))))
        }
    }
}

pub async fn plan_undrain(client: &Client, name: &str) -> Result<Plan, Error> {
    let server = pick(&client.cluster_status().await?, name)?;
    if !client.draining_servers().await?.contains(&server.address) {
        return Err(Error::NotDone(format!("{} is not drained", server.address)));
    }
    let facts = vec!["No region moves now. The balancer's next run gives it some.".into()];
    Ok(Plan::new(format!("Undrain {}", server.address), facts, async move |job| {
        job.client.set_draining(&server, false).await?;
        match job.client.draining_servers().await?.contains(&server.address) {
            true => Err(Error::NotDone(format!(
                "the master still counts {} as drained",
                server.address
            ))),
            false => Ok(format!("{} can have regions again", server.address)),
        }
    }))
}

pub async fn plan_balancer(client: &Client, action: BalancerAction) -> Result<Plan, Error> {
    let status = client.cluster_status().await?;
    if action == BalancerAction::Run {
        return plan_balance(client, &status).await;
    }
    let on = action == BalancerAction::On;
    let word = |on| if on { "on" } else { "off" };
    let mut facts =
        Vec::from_iter(status.is_balancer_on.map(|now| format!("It is {} now.", word(now))));
    facts.push(match on {
        true => "The master will move regions to even out the load, every five minutes by default."
            .into(),
        false => "Regions stay where they are, unless their server dies.".into(),
    });
    Ok(Plan::new(format!("Switch the balancer {}", word(on)), facts, async move |job| {
        job.client.set_balancer(on).await?;
        match job.client.cluster_status().await?.is_balancer_on {
            Some(now) if now != on => Err(Error::NotDone(format!(
                "the balancer is still {}: that is all that the master tells a user who lacks the ADMIN permission",
                word(now)
            ))),
            _ => Ok(format!("The balancer is {}", word(on))),
        }
    }))
}

async fn plan_balance(client: &Client, status: &ClusterStatus) -> Result<Plan, Error> {
    if status.is_balancer_on == Some(false) {
        return Err(Error::NotDone("the balancer is off: `balancer on` comes first".into()));
    }
    let counts = || status.servers.iter().map(|server| server.regions.len());
    let [fewest, most] = [counts().min(), counts().max()].map(|count| count.unwrap_or(0));
    let facts = vec![
        format!("The servers hold from {fewest} to {most} regions each."),
        match client.plan_balance(Version::of(&status.version)).await? {
            Some(moves) => format!(
                "A trial run would move {}; the real one may differ.",
                counted(moves as usize, "region")
            ),
            None => "The master chooses which regions move.".into(),
        },
    ];
    Ok(Plan::new("Run the balancer".into(), facts, async move |job| {
        let before = placement(&job.client).await?;
        if !job.client.balance().await? {
            let why = "the master declined: a region is in transition, or a dead server is being recovered";
            return Err(Error::NotDone(why.into()));
        }
        let moved =
            count_moves(&job, &before).await.map_err(|error| error.after("The balancer ran"))?;
        Ok(format!("The balancer moved {}", counted(moved, "region")))
    }))
}

async fn count_moves(
    job: &Job,
    before: &HashMap<RegionKey, (Region, ServerAddress)>,
) -> Result<usize, Error> {
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        match job.client.transition_count().await? {
            0 => break,
            moving => (job.progress)(format!("{} in transition", counted(moving, "region"))),
        }
    }
    let after = placement(&job.client).await?;
    Ok(after.iter().filter(|(key, now)| before.get(key).is_some_and(|was| was.1 != now.1)).count())
}
