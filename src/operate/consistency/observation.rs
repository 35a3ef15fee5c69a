//! Reads what `hbase:meta`, the servers and the master each believe.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use futures_util::{StreamExt, stream};

use super::Generation;
use crate::change::Error;
use crate::client::admin::{
    MASTER_DEADLINE, MetaEntry, RegionInTransition, RunningProcedure, TableState,
};
use crate::client::{self, Client, Region, ServerAddress, TableName};
use crate::monitor::UnixTime;
use crate::operate::checks::format_list;

const CALLS_AT_ONCE: usize = 16;

#[derive(Default)]
pub struct ObservedTable {
    /// This is `None` if the state could not be read.
    pub state: Option<TableState>,
    /// The regions in key order, each followed by its replicas.
    pub entries: Vec<MetaEntry>,
}

pub struct Observation {
    pub generation: Generation,
    /// The time by the cluster's clocks.
    pub now_ms: u64,
    /// The one table that is examined, if not all are.
    pub only_table: Option<TableName>,
    pub tables: BTreeMap<TableName, ObservedTable>,
    /// The regions that each server has open. A server that did not answer is left out.
    pub served: BTreeMap<ServerAddress, Vec<Region>>,
    /// The start code of each live server, or `None` without a master.
    pub live: Option<HashMap<ServerAddress, u64>>,
    pub transitions: Vec<RegionInTransition>,
    /// This is `None` if the procedures could not be listed.
    pub procedures: Option<Vec<RunningProcedure>>,
    pub gaps: Vec<String>,
    /// Why a master that answers did not list its procedures.
    pub procedure_gap: Option<String>,
}

impl Observation {
    /// `hbase:meta` is read first and the master's work last. So whatever has changed in between is
    /// either still under way, or has changed `hbase:meta` by the next observation.
    pub async fn read(client: &Client, table: Option<&TableName>) -> Result<Self, Error> {
        let (brief, mut gaps) = (client.with_deadline(MASTER_DEADLINE), Vec::new());
        let mut status = client.cluster_status().await;
        let has_master = status.is_ok();
        let tables = read_tables(client, table, &mut gaps).await?;

        let servers: BTreeSet<_> = match &status {
            Ok(status) => status.servers.iter().map(|server| server.address.clone()).collect(),
            Err(_) => {
                let entries = tables.values().flat_map(|table| &table.entries);
                entries.filter_map(|meta| meta.entry.server.clone()).collect()
            }
        };
        let served = read_served(&brief, servers, table, &mut gaps).await;

        let (mut procedures, mut procedure_gap) = (None, None);
        if has_master {
            match client.running_procedures().await {
                Ok(listed) => procedures = Some(listed),
                Err(error) if error.is_access_denied() => procedure_gap = Some(
                    "Listing the procedures needs the ADMIN permission on the cluster. So a stuck one is not found, and a closed region only after a minute.".into(),
                ),
                Err(error) => procedure_gap = Some(format!("Procedures were not looked at: {error}.")),
            }
            status = client.cluster_status().await;
        }
        let status = status
            .map_err(|error| gaps.push(format!("The master's transitions, procedures and live servers were not looked at: {error}. Its version is unknown too, and the commands here are for HBase 2.2 and later.")))
            .ok();
        let live = status.iter().flat_map(|status| &status.servers);
        let now_ms = live.clone().filter_map(|server| server.reported_ms).max();
        Ok(Self {
            generation: Generation::of(status.as_ref().map_or("", |status| &status.version)),
            now_ms: now_ms.unwrap_or(UnixTime::now().0.unsigned_abs()),
            only_table: table.cloned(),
            tables,
            served,
            live: status
                .is_some()
                .then(|| live.map(|server| (server.address.clone(), server.start_code)).collect()),
            transitions: status.map(|status| status.transitions).unwrap_or_default(),
            procedures,
            gaps,
            procedure_gap,
        })
    }
}

async fn read_tables(
    client: &Client,
    only: Option<&TableName>,
    gaps: &mut Vec<String>,
) -> Result<BTreeMap<TableName, ObservedTable>, Error> {
    let (entries, states) = client.meta_entries(only).await?;
    let with_state =
        |(name, state)| (name, ObservedTable { state: Some(state), entries: Vec::new() });
    let mut tables: BTreeMap<_, _> = states.into_iter().map(with_state).collect();
    for meta in entries {
        tables.entry(meta.entry.region.table().clone()).or_default().entries.push(meta);
    }
    // A table may have lost all its regions, and then only its state shows that it exists.
    if let Some(name) = only.filter(|_| tables.is_empty()) {
        // Old masters report a missing table with an exception of another name.
        let state = client.table_state(name).await.map_err(|error| match error.exception() {
            Some(_) if !error.is_transient() && !error.is_access_denied() => {
                client::Error::TableNotFound(name.clone())
            }
            _ => error,
        });
        tables.entry(name.clone()).or_default().state = Some(state?);
    }
    let unknown = tables.iter().filter(|(_, table)| table.state.is_none());
    let unknown: Vec<_> = unknown.map(|(name, _)| name.clone()).collect();
    let ask = |name: TableName| {
        let client = client.with_deadline(MASTER_DEADLINE);
        async move { (client.table_state(&name).await, name) }
    };
    let (mut answers, mut failed) =
        (stream::iter(unknown).map(ask).buffered(CALLS_AT_ONCE), Vec::new());
    while let Some((state, name)) = answers.next().await {
        match state {
            Ok(state) => tables.entry(name).or_default().state = Some(state),
            Err(_) => failed.push(name),
        }
    }
    if !failed.is_empty() {
        gaps.push(format!(
            "The state of {} could not be read, so only holes and overlaps were looked for there.",
            format_list(failed)
        ));
    }
    Ok(tables)
}

async fn read_served(
    client: &Client,
    servers: BTreeSet<ServerAddress>,
    only: Option<&TableName>,
    gaps: &mut Vec<String>,
) -> BTreeMap<ServerAddress, Vec<Region>> {
    let ask = |server: ServerAddress| {
        let client = client.clone();
        async move { (client.online_regions(&server).await, server) }
    };
    let answers: Vec<(client::Result<_>, _)> =
        stream::iter(servers).map(ask).buffered(CALLS_AT_ONCE).collect().await;
    let (mut served, mut silent) = (BTreeMap::new(), Vec::new());
    for (answer, server) in answers {
        match answer {
            Ok(mut regions) => {
                regions.retain(|region: &Region| only.is_none_or(|table| region.table() == table));
                served.insert(server, regions);
            }
            Err(_) => silent.push(server),
        }
    }
    if !silent.is_empty() {
        gaps.push(format!(
            "No list of open regions came from {}, so hbase:meta is trusted for those.",
            format_list(silent)
        ));
    }
    served
}
