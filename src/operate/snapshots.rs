//! Naming, finding and taking snapshots, for the operations that need one.

use std::cmp::Reverse;

use super::checks::{format_list, refuse, require_permission};
use crate::change::{Error, OperationHistory, SnapshotOffer};
use crate::client::admin::{Permission, Resource, Snapshot, SnapshotTtl};
use crate::client::{self, Client, TableName};
use crate::lens::format_timestamp;
use crate::lens::units::format_relative;
use crate::monitor::UnixTime;

pub const GRANTS_ARE_UNVERIFIED: &str =
    "The snapshot's grants were accepted, not verified: `spyhop admin rights` lists them.";

/// Returns the table's name, followed by `label` and the time.
fn dated_name(table: &TableName, label: &str) -> String {
    let time = UnixTime::now().format("%Y%m%d-%H%M%S");
    format!("{}-{label}{time}", table.as_str().replace(':', "_"))
}

/// Checks that the user can take a snapshot of the table, and returns its name: the chosen one, or
/// else the table's name with the time.
pub async fn check_snapshot(
    client: &Client,
    table: &TableName,
    chosen: Option<String>,
) -> Result<String, Error> {
    let name = chosen.unwrap_or_else(|| dated_name(table, ""));
    let is_legal = name.starts_with(|c: char| c.is_alphanumeric() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
    if !is_legal {
        let reason = format!("`{name}` is not a snapshot's name: use letters, digits and _-.");
        return Err(client::Error::Invalid(reason).into());
    }
    require_permission(client, Resource::Table(table), &[Permission::Admin]).await?;
    if client.snapshots().await?.iter().any(|snapshot| snapshot.name == name) {
        return refuse(format!("there is a snapshot named {name} already"));
    }
    Ok(name)
}

/// Returns the table's snapshot with this name, if the master lists it.
pub async fn find_snapshot(
    client: &Client,
    table: &TableName,
    name: &str,
) -> Result<Option<Snapshot>, Error> {
    let mut snapshots = client.snapshots().await?.into_iter();
    Ok(snapshots.find(|snapshot| snapshot.name == name && snapshot.table == table.as_str()))
}

/// Returns the snapshot to offer before data is destroyed, or `None` if the user has asked for none
/// and may not take one.
pub async fn offer_snapshot(
    client: &Client,
    table: &TableName,
    chosen: Option<String>,
) -> Result<Option<SnapshotOffer>, Error> {
    let is_requested = chosen.is_some();
    match check_snapshot(client, table, chosen).await {
        Err(Error::MissingPermission { .. }) if !is_requested => Ok(None),
        name => Ok(Some(SnapshotOffer { name: name?, is_requested })),
    }
}

/// Checks that the user can take the snapshot that comes before a restore, and returns its name.
pub async fn check_safety_snapshot(client: &Client, table: &TableName) -> Result<String, Error> {
    let (mut name, snapshots) = (dated_name(table, "before-restore-"), client.snapshots().await?);
    // An undo can follow its restore within the same second.
    while snapshots.iter().any(|snapshot| snapshot.name == name) {
        name += "-2";
    }
    check_snapshot(client, table, Some(name)).await
}

/// Takes a snapshot, and fails unless the master then lists it without an expiry.
pub async fn take_permanent_snapshot(
    client: &Client,
    table: &TableName,
    name: &str,
) -> Result<(), Error> {
    client.take_snapshot(table, name, SnapshotTtl::Unlimited, Default::default()).await?;
    match find_snapshot(client, table, name).await? {
        None => refuse(format!("the master does not list {name} for {table}")),
        Some(snapshot) if snapshot.expires_ms.is_some() => {
            refuse(format!("the master lets {name} expire"))
        }
        Some(_) => Ok(()),
    }
}

pub async fn require_snapshot(client: &Client, name: &str) -> Result<Snapshot, Error> {
    let mut snapshots = client.snapshots().await?;
    if let Some(found) = snapshots.iter().find(|found| found.name == name) {
        return Ok(found.clone());
    }
    snapshots.retain(|snapshot| snapshot.table == name);
    if !snapshots.is_empty() {
        snapshots.sort_by_key(|snapshot| Reverse(snapshot.created_ms));
        return refuse(format!(
            "there is no snapshot {name}, which is a table. Name one of its snapshots, here with the newest first: {}",
            format_list(snapshots.iter().map(|snapshot| &snapshot.name))
        ));
    }
    let user = client.user();
    refuse(match client.lacks_permissions(Resource::Cluster, &[Permission::Admin]).await {
        true => format!(
            "the user {user} owns no snapshot {name}. To use another user's, it needs the ADMIN permission on the cluster"
        ),
        false => format!("there is no snapshot {name}: `spyhop admin snapshots` lists them"),
    })
}

/// Finds a snapshot to restore or clone. The master may delete an expired one at any moment.
pub async fn require_usable_snapshot(client: &Client, name: &str) -> Result<Snapshot, Error> {
    let snapshot = require_snapshot(client, name).await?;
    match snapshot.expires_ms.filter(|&time| time <= UnixTime::now().0) {
        Some(time) => refuse(format!("the snapshot {name} expired at {}", format_timestamp(time))),
        None => Ok(snapshot),
    }
}

/// Refuses if the snapshot's name has been given to another since the plan was made.
pub async fn require_same_snapshot(client: &Client, planned: &Snapshot) -> Result<(), Error> {
    match require_snapshot(client, &planned.name).await? == *planned {
        true => Ok(()),
        false => refuse(format!("{} has been taken anew since the plan was made", planned.name)),
    }
}

/// Returns the plan's sentence on where a snapshot comes from.
pub fn describe_origin(Snapshot { table, created_ms, .. }: &Snapshot) -> String {
    let (time, age) =
        (format_timestamp(*created_ms), format_relative(*created_ms, UnixTime::now().0));
    format!("The snapshot was taken of {table} at {time}, {age}.")
}

/// Returns a warning if rows have been erased from the snapshot's table since it was taken.
pub fn describe_later_erasure(
    history: Option<&OperationHistory>,
    client: &Client,
    Snapshot { table, created_ms, .. }: &Snapshot,
) -> Option<String> {
    let erased_ms = history?.of_writes().last_erasure_ms(client.cluster_id(), table);
    let erased_ms = erased_ms.filter(|time| time >= created_ms)?;
    Some(format!(
        "Rows of {table} were erased at {}, after the snapshot. Those that it holds come back, and must be erased again.",
        format_timestamp(erased_ms)
    ))
}
