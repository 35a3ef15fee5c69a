//! What the operations on replication peers and their list share.

pub mod cluster_key;

use serde::{Deserialize, Serialize};

use super::checks::{format_list, refuse, require_permission};
use super::peers::cluster_key::{is_own_key, parse_cluster_key};
use crate::change::{Error, Verification};
use crate::client::admin::{
    ClusterStatus, MASTER_DEADLINE, Peer, PeerLoad, PeerSelection, Permission, Resource,
    TableFamilies,
};
use crate::client::{self, Client, Feature, ServerAddress, TableName};
use crate::lens::units::format_count;
use crate::lens::{escape, unescape};

/// HBase keeps region replicas current through a peer with this id.
const REPLICA_PEER: &str = "region_replica_replication";
const USUAL_ENDPOINT: &str =
    "org.apache.hadoop.hbase.replication.regionserver.HBaseInterClusterReplicationEndpoint";

pub async fn read_peers(client: &Client) -> Result<Vec<Peer>, Error> {
    if client.supports(Feature::PEERS).await == Some(false) {
        return refuse(
            "managing replication peers needs HBase 2.0 or later: HBase 1 keeps them in ZooKeeper, which only its own shell changes",
        );
    }
    require_permission(client, Resource::Cluster, &[Permission::Admin]).await?;
    Ok(client.peers().await?)
}

/// Reads the peers, and refuses if none may be changed.
pub async fn read_peers_to_change(client: &Client) -> Result<Vec<Peer>, Error> {
    let peers = read_peers(client).await?;
    match client.are_peers_frozen().await {
        true => refuse(
            "changes to peers are switched off on this cluster (the HBase shell's peer_modification_switch)",
        ),
        false => Ok(peers),
    }
}

pub async fn find_peer_to_change(client: &Client, id: &str) -> Result<Peer, Error> {
    let peers = read_peers_to_change(client).await?;
    match peers.iter().find(|peer| peer.id == id) {
        Some(peer) => Ok(peer.clone()),
        None if peers.is_empty() => refuse(format!("there is no peer {id}, nor any other")),
        None => refuse(format!(
            "there is no peer {id}, only {}",
            format_list(peers.iter().map(|peer| &peer.id))
        )),
    }
}

pub async fn read_peer(client: &Client, id: &str) -> Result<Option<Peer>, Error> {
    Ok(client.peers().await?.into_iter().find(|peer| peer.id == id))
}

/// Reads whether the master shows the peer in the state that it was switched to.
pub async fn verify_state(
    client: &Client,
    id: &str,
    is_enabled: bool,
) -> Result<Verification, Error> {
    let state = state_name(is_enabled);
    match read_peer(client, id).await? {
        None => Err(Error::not_as_planned(format!("the peer {id} has been removed"))),
        Some(peer) if peer.is_enabled == is_enabled => {
            Ok(Verification::done(format!("The peer {id} is {state}")))
        }
        Some(_) => Ok(Verification::Pending(format!("the peer {id} is not {state}"))),
    }
}

/// Whether the peer's edits go to another HBase cluster in the usual way.
pub fn is_hbase_cluster(peer: &Peer) -> bool {
    peer.endpoint.as_ref().is_none_or(|class| class == USUAL_ENDPOINT)
}

/// Returns the cluster key, or the endpoint's class if that ships the edits elsewhere.
pub fn destination(peer: &Peer) -> &str {
    peer.endpoint.as_deref().filter(|_| !is_hbase_cluster(peer)).unwrap_or(&peer.cluster_key)
}

pub fn state_name(is_enabled: bool) -> &'static str {
    if is_enabled { "enabled" } else { "disabled" }
}

/// Returns a warning for a plan that stops the peer, if HBase itself relies on it.
pub fn replica_warning(peer: &Peer) -> Option<String> {
    let warning =
        "HBase keeps region replicas current through this peer, so they will fall behind.";
    (peer.id == REPLICA_PEER).then(|| warning.into())
}

/// Returns each server's queues for the peer: its own, and those taken over from dead servers.
pub fn queues_of<'a>(
    status: &'a ClusterStatus,
    id: &'a str,
) -> impl Iterator<Item = (&'a ServerAddress, Vec<&'a PeerLoad>)> {
    status.servers.iter().map(move |server| {
        let queues = server.peers.iter().filter(|queue| queue.peer_id() == id);
        (&server.address, queues.collect())
    })
}

pub async fn describe_backlog(client: &Client, id: &str) -> Result<String, Error> {
    let status = client.cluster_status().await?;
    let queues = queues_of(&status, id).flat_map(|(_, queues)| queues);
    Ok(match queues.map(|queue| queue.queued_files as usize).sum() {
        0 => "No server reports a queue for it.".into(),
        wals => {
            format!("Its queues hold {}, counting those being written.", format_count(wals, "WAL"))
        }
    })
}

/// Parses items of the forms `@NAMESPACE`, `TABLE` and `TABLE/FAMILY`.
pub fn parse_selection(is_only: bool, items: &[String]) -> Result<PeerSelection, Error> {
    let mut selection = PeerSelection { is_only, ..Default::default() };
    for item in items {
        if let Some(namespace) = item.strip_prefix('@') {
            selection.namespaces.insert(namespace.into());
            continue;
        }
        let (table, family) =
            item.split_once('/').map_or((&**item, None), |(table, family)| (table, Some(family)));
        let table: TableName = table.parse()?;
        let is_whole = selection.tables.get(&table).map(|families| families.is_empty());
        if is_whole.is_some_and(|is_whole| is_whole != family.is_none()) {
            return refuse(format!("{table} is named both as a whole and by a family"));
        }
        let family = family
            .map(unescape)
            .transpose()
            .or_else(|error| refuse(format!("`{item}`: {error}")))?;
        selection.tables.entry(table).or_default().extend(family);
    }
    match selection.tables.keys().find(|table| selection.namespaces.contains(table.namespace())) {
        Some(table) => refuse(format!("{table} is named beside its namespace, which includes it")),
        None => Ok(selection),
    }
}

/// Returns the items from which [`parse_selection`] makes this selection.
pub fn selection_items(selection: &PeerSelection) -> Vec<String> {
    let mut items: Vec<_> = selection.namespaces.iter().map(|name| format!("@{name}")).collect();
    for (table, families) in &selection.tables {
        items.extend(families.is_empty().then(|| table.to_string()));
        items.extend(families.iter().map(|family| format!("{table}/{}", escape(family))));
    }
    items
}

/// Returns those of the replicated families that the selection lets through.
pub fn shipped_families(replicated: &TableFamilies, selection: &PeerSelection) -> TableFamilies {
    let mut shipped = replicated.clone();
    shipped.retain(|table, families| {
        families.retain(|family| selection.ships(table, family));
        !families.is_empty()
    });
    shipped
}

/// What a peer is sent, and what was found at its cluster key.
pub struct Shipment {
    shipped: TableFamilies,
    destination: Destination,
}

enum Destination {
    /// The peer has an endpoint of its own, whose destination spyhop cannot look at.
    Unknown,
    ThisCluster,
    /// No cluster was found, for this reason.
    NotFound(String),
    /// The shipped tables and families that the cluster lacks, or `None` if it did not say.
    Found {
        missing: Option<Vec<String>>,
    },
}

/// Lists the tables and families that a cluster lacks.
async fn find_missing(cluster: &Client, shipped: &TableFamilies) -> client::Result<Vec<String>> {
    // This is tried only once, so a cluster that is down is not waited for.
    cluster.handshake_with_cluster().await?;
    let mut missing = Vec::new();
    for (table, families) in shipped {
        match cluster.describe_table(table).await {
            Ok(schema) => {
                let is_missing =
                    |name: &&Vec<u8>| schema.families.iter().all(|family| family.name != **name);
                let lacked = families.iter().filter(is_missing);
                missing.extend(lacked.map(|family| format!("{table}/{}", escape(family))));
            }
            Err(client::Error::TableNotFound(_)) => missing.push(table.to_string()),
            Err(error) => return Err(error),
        }
    }
    Ok(missing)
}

impl Shipment {
    pub async fn read(client: &Client, peer: &Peer) -> Result<Self, Error> {
        let shipped = shipped_families(&client.replicated_families().await?, &peer.selection);
        let key = parse_cluster_key(&peer.cluster_key).ok().filter(|_| is_hbase_cluster(peer));
        let Some(key) = key else { return Ok(Self { shipped, destination: Destination::Unknown }) };
        let destination = match client.connect_to_peer(key.address).await {
            Ok(cluster) if cluster.cluster_id() == client.cluster_id() => Destination::ThisCluster,
            Ok(cluster) => {
                let missing =
                    tokio::time::timeout(MASTER_DEADLINE, find_missing(&cluster, &shipped));
                Destination::Found { missing: missing.await.ok().and_then(Result::ok) }
            }
            Err(_) if is_own_key(client, &peer.cluster_key).await => Destination::ThisCluster,
            Err(error) => Destination::NotFound(error.to_string()),
        };
        Ok(Self { shipped, destination })
    }

    pub fn is_to_this_cluster(&self) -> bool {
        matches!(self.destination, Destination::ThisCluster)
    }

    /// Returns a sentence if shipping is likely to stall.
    pub fn stall_warning(&self) -> Option<String> {
        let cause = match &self.destination {
            Destination::NotFound(cause) => {
                format!("No cluster was found at its key from here: {cause}")
            }
            Destination::Found { missing: Some(missing) } if !missing.is_empty() => {
                format!("The peer lacks {}", format_list(missing))
            }
            _ => return None,
        };
        Some(format!(
            "{cause}. Until that is mended all shipping to it can stall, and WALs pile up here."
        ))
    }

    pub fn facts(&self) -> Vec<String> {
        let tables = match self.shipped.len() {
            0 => "No table is shipped yet: none that it selects has a family with REPLICATION_SCOPE=1.".into(),
            count => format!("It ships the edits of {}: {}.", format_count(count, "table"), format_list(self.shipped.keys())),
        };
        let outlook = self.stall_warning().or_else(|| match &self.destination {
            Destination::Found { missing: Some(_) } if !self.shipped.is_empty() => {
                Some("The peer has every table and family that is shipped.".into())
            }
            Destination::Found { .. } if self.shipped.is_empty() => {
                Some("A peer that lacks a shipped table stalls, so create each there first.".into())
            }
            Destination::Found { .. } => {
                Some("The peer's tables could not be read. If it lacks one of these, all shipping to it stalls.".into())
            }
            _ => None,
        });
        [tables].into_iter().chain(outlook).collect()
    }
}

/// A peer in the history.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct RecordedPeer {
    pub peer: String,
    pub enabled: bool,
    pub cluster_key: String,
    pub endpoint: Option<String>,
    /// If this is present only its items are shipped, and otherwise all but those of `except`.
    pub only: Option<Vec<String>>,
    pub except: Vec<String>,
    pub bandwidth: Option<u64>,
    pub serial: bool,
    pub setting_names: Vec<String>,
}

impl RecordedPeer {
    pub fn of(peer: &Peer) -> Self {
        let (only, except) = match selection_items(&peer.selection) {
            items if peer.selection.is_only => (Some(items), Vec::new()),
            items => (None, items),
        };
        Self {
            peer: peer.id.clone(),
            enabled: peer.is_enabled,
            cluster_key: peer.cluster_key.clone(),
            endpoint: peer.endpoint.clone(),
            only,
            except,
            bandwidth: peer.bandwidth,
            serial: peer.is_serial,
            setting_names: peer.setting_names.clone(),
        }
    }

    /// Refuses unless the cluster has the peer exactly as it is recorded here.
    pub async fn require_unchanged(&self, client: &Client) -> Result<(), Error> {
        let id = &self.peer;
        match read_peers(client).await?.iter().find(|peer| peer.id == *id).map(Self::of) {
            None => refuse(format!("the peer {id} has been removed since")),
            Some(now) if now.enabled != self.enabled => {
                refuse(format!("the peer {id} has been {} since", state_name(now.enabled)))
            }
            Some(now) if now != *self => refuse(format!("the peer {id} has been changed since")),
            Some(_) => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(is_only: bool, items: &str) -> Result<PeerSelection, Error> {
        parse_selection(is_only, &Vec::from_iter(items.split(' ').map(String::from)))
    }

    #[test]
    fn a_selection_narrows_the_replicated_families() {
        let replicated = parse(true, "n:a/d t/d t/e u/d v/d").unwrap().tables;
        let shipped = |is_only| {
            let selection = parse(is_only, "@n t/e u").unwrap();
            assert_eq!(selection_items(&selection), ["@n", "t/e", "u"]);
            let tables = shipped_families(&replicated, &selection);
            selection_items(&PeerSelection { tables, ..Default::default() }).join(" ")
        };
        assert_eq!([true, false].map(shipped), ["n:a/d t/e u/d", "t/d v/d"]);
    }

    #[test]
    fn items_that_overlap_are_refused() {
        for items in ["t t/d", "t/d t", "@n n:t", "@default t/d", "a,b"] {
            assert!(parse(true, items).is_err(), "{items}");
        }
    }
}
