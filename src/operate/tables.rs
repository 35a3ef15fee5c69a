//! Enabling, disabling, emptying and dropping tables, and their snapshots.

use super::regions::of_table;
use super::storage::Stock;
use super::{Error, Job, Plan, SnapshotOffer, refuse_system};
use crate::client::admin::{RegionLoad, TableState};
use crate::client::{self, Client, TableName};
use crate::lens::units::{counted, size};
use crate::monitor::Moment;

#[derive(Debug, Clone, clap::Args)]
pub struct Removal {
    table: TableName,
    /// Take a snapshot of this name first
    #[arg(long, value_name = "NAME")]
    snapshot: Option<String>,
}

async fn state_of(client: &Client, table: &TableName) -> Result<TableState, Error> {
    refuse_system(table)?;
    match client.table_state(table).await? {
        state @ (TableState::Enabled | TableState::Disabled) => Ok(state),
        state => Err(Error::NotDone(format!("{table} is {state}: wait until that is over"))),
    }
}

async fn expect_state(client: &Client, table: &TableName, wanted: TableState) -> Result<(), Error> {
    match client.table_state(table).await? {
        state if state == wanted => Ok(()),
        state => Err(Error::NotDone(format!("{table} is {state}, not {wanted}"))),
    }
}

/// Such as `12 regions and 4.2 GB`. A server that does not answer must not stand in the way.
async fn extent(client: &Client, table: &TableName, state: TableState) -> Result<String, Error> {
    let regions = of_table(client, table).await?;
    let count = counted(regions.len(), "region");
    if state != TableState::Enabled {
        return Ok(count);
    }
    let impatient = client.with_deadline(std::time::Duration::from_secs(3));
    Ok(match Stock::of_regions(&impatient, table.to_string(), regions).await {
        Ok(stock) => format!("{count} and {}", size(stock.sum(RegionLoad::bytes))),
        Err(_) => count,
    })
}

pub async fn plan_enable(client: &Client, table: TableName) -> Result<Plan, Error> {
    if state_of(client, &table).await? == TableState::Enabled {
        return Err(Error::NotDone(format!("{table} is enabled already")));
    }
    let facts = vec![format!("It opens {}.", extent(client, &table, TableState::Disabled).await?)];
    Ok(Plan::new(format!("Enable {table}"), facts, async move |job| {
        job.client.enable_table(&table).await?;
        expect_state(&job.client, &table, TableState::Enabled).await?;
        Ok(format!("Enabled {table}"))
    }))
}

pub async fn plan_disable(client: &Client, table: TableName) -> Result<Plan, Error> {
    if state_of(client, &table).await? == TableState::Disabled {
        return Err(Error::NotDone(format!("{table} is disabled already")));
    }
    let extent = extent(client, &table, TableState::Enabled).await?;
    let facts =
        vec![format!("It has {extent}. Every read and write fails until it is enabled again.")];
    let at_stake = Some(table.clone());
    let mut plan = Plan::new(format!("Disable {table}"), facts, async move |job| {
        job.client.disable_table(&table).await?;
        expect_state(&job.client, &table, TableState::Disabled).await?;
        Ok(format!("Disabled {table}"))
    });
    plan.summary.at_stake = at_stake;
    Ok(plan)
}

pub async fn plan_removal(
    client: &Client,
    removal: Removal,
    keeps_table: bool,
) -> Result<Plan, Error> {
    let Removal { table, snapshot } = removal;
    let state = state_of(client, &table).await?;
    let is_chosen = snapshot.is_some();
    let offer = SnapshotOffer { name: snapshot_name(client, &table, snapshot).await?, is_chosen };
    let extent = extent(client, &table, state).await?;
    let (verb, fate) = match keeps_table {
        true => (
            "Truncate",
            "Every row is deleted. It ends up enabled, with the same schema and region boundaries.",
        ),
        false => ("Drop", "The table and every row in it are deleted."),
    };
    let facts = vec![format!("It is {state}, with {extent}."), fate.into()];
    let at_stake = Some(table.clone());
    let title = format!("{verb} {table}");
    let mut plan =
        Plan::new(title, facts, async move |job| remove(&job, &table, keeps_table).await);
    (plan.summary.at_stake, plan.summary.snapshot) = (at_stake, Some(offer));
    Ok(plan)
}

async fn remove(job: &Job, table: &TableName, keeps_table: bool) -> Result<String, Error> {
    let Job { client, progress, snapshot } = job;
    let was_enabled = state_of(client, table).await? == TableState::Enabled;
    let so_far =
        |error: Error| if was_enabled { error.after(format!("Disabled {table}")) } else { error };
    if was_enabled {
        progress("disabling it".into());
        client.disable_table(table).await?;
    }
    // After the disabling, so that no write can come between the snapshot and the deletion.
    if let Some(name) = snapshot {
        progress(format!("taking the snapshot {name}"));
        if let Err(error) = take_snapshot(client, table, name).await {
            let error =
                Error::NotDone(format!("the snapshot failed, so nothing was deleted: {error}"));
            let is_restored = !was_enabled || client.enable_table(table).await.is_ok();
            return Err(if is_restored { error } else { so_far(error) });
        }
    }
    let kept = snapshot
        .as_ref()
        .map_or(String::new(), |name| format!("; the snapshot {name} has its rows"));
    progress("deleting".into());
    let removed = if keeps_table {
        client.truncate_table(table).await
    } else {
        client.drop_table(table).await
    };
    removed.map_err(|error| so_far(error.into()))?;
    let surprise = |error: Error| error.after("The master reported it done");
    match client.regions(table).await {
        Ok(regions) if keeps_table => {
            Ok(format!("Truncated {table}, which has {}{kept}", counted(regions.len(), "region")))
        }
        Ok(_) => Err(surprise(Error::NotDone(format!("{table} still exists")))),
        Err(client::Error::TableNotFound(_)) if !keeps_table => {
            Ok(format!("Dropped {table}{kept}"))
        }
        Err(error) => Err(surprise(error.into())),
    }
}

async fn snapshot_name(
    client: &Client,
    table: &TableName,
    chosen: Option<String>,
) -> Result<String, Error> {
    let Some(name) = chosen else {
        return Ok(format!(
            "{}-{}",
            table.as_str().replace(':', "_"),
            Moment::now().format("%Y%m%d-%H%M%S")
        ));
    };
    let is_legal = name.starts_with(|c: char| c.is_alphanumeric() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
    if !is_legal {
        let why = format!("`{name}` is not a snapshot's name: use letters, digits and _-.");
        return Err(client::Error::Invalid(why).into());
    }
    if client.snapshots().await?.iter().any(|snapshot| snapshot.name == name) {
        return Err(Error::NotDone(format!("there is a snapshot named {name} already")));
    }
    Ok(name)
}

async fn take_snapshot(client: &Client, table: &TableName, name: &str) -> Result<(), Error> {
    client.take_snapshot(table, name).await?;
    let snapshots = client.snapshots().await?;
    match snapshots.iter().any(|own| own.name == name && own.table == table.as_str()) {
        true => Ok(()),
        false => Err(Error::NotDone(format!("the master does not list {name} for {table}"))),
    }
}

pub async fn plan_snapshot(
    client: &Client,
    table: TableName,
    name: Option<String>,
) -> Result<Plan, Error> {
    let extent = extent(client, &table, state_of(client, &table).await?).await?;
    let name = snapshot_name(client, &table, name).await?;
    let facts = vec![
        format!("It is named {name}, and covers {extent}."),
        "The table is flushed. No data is copied, but its files are kept as long as the snapshot is.".into(),
    ];
    Ok(Plan::new(format!("Take a snapshot of {table}"), facts, async move |job| {
        take_snapshot(&job.client, &table, &name).await?;
        Ok(format!("Took the snapshot {name}"))
    }))
}
