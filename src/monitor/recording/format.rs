//! The JSON of a sample in a recording of format 1.
//!
//! The quoted names and the stored types here are the format, and must never change. The Rust names
//! to the right of each `=>` can be renamed freely. Give a new field `#[serde(default)]`, so that
//! older recordings still open. The tests compare all of this with the files in `tests/recordings`.

use std::collections::HashMap;
use std::time::Duration;

use super::convert::{Storable, stored_enum, stored_struct, stored_value};
use crate::client::admin::{
    ClientLoad, ClusterStatus, Lock, LoggedCall, MasterInfo, PeerLoad, Procedure, Procedures,
    RegionEntry, RegionInTransition, RegionKey, RegionLoad, RegionState, ReplicaEntry, RowCounts,
    ServerLoad, TableEntry, TableState,
};
use crate::client::{KeyRange, Region, ServerAddress, TableName};
use crate::monitor::beans::{Attribute, Bean};
use crate::monitor::call::{RegionShare, RequestSummary, RowFingerprint};
use crate::monitor::queues::ProbeFailure;
use crate::monitor::sources::{ExecutorKind, PoolLimits, QueueType};
use crate::monitor::{
    CallKind, GroupMembers, MemstoreLimit, PhoenixPool, PoolKind, QueueKind, RunningCall, Sample,
    SampleData, ServerData, ServerSettings, UnixTime, Wait,
};

// Samples.

stored_struct!(StoredSample for Sample {
    "at" => at: StoredTime,
    "fact" => data: StoredSampleData,
});

stored_enum!(StoredSampleData for SampleData {
    "TableNames" => TableNames(names: Vec<StoredTableName>),
    "Catalog" => Catalog(tables: Result<Vec<StoredTableEntry>, String>),
    "CatalogUnchanged" => CatalogUnchanged,
    "Status" => Status(status: Result<StoredClusterStatus, String>),
    "Procedures" => Procedures(procedures: Result<StoredProcedures, String>),
    "DisabledPeers" => DisabledPeers(peers: Result<Vec<String>, String>),
    "Groups" => Groups(groups: Vec<StoredGroupMembers>),
    "MemstoreLimits" => MemstoreLimits(limits: HashMap<StoredTableName, StoredMemstoreLimit>),
    "Server" => Server(address: StoredAddress, data: StoredServerData),
    "Tick" => Tick,
});

stored_struct!(StoredGroupMembers for GroupMembers {
    "name" => name: String,
    "servers" => servers: Vec<StoredAddress>,
});

stored_enum!(StoredServerData for ServerData {
    "Wait" => Wait(wait: StoredWait),
    "PriorityWait" => PriorityWait(wait: StoredWait),
    "Silent" => ProbeFailed(failure: StoredProbeFailure),
    "Ipc" => IpcBean { "bean" => bean: StoredBean, "age_ms" => age_ms: u64 },
    "Vitals" => ServerBeans { "bean" => bean: StoredBean, "age_ms" => age_ms: u64 },
    "Depths" => Depths(depths: [Option<u64>; 3]),
    "Calls" => Calls { "calls" => calls: Vec<StoredRunningCall>, "covers_ms" => interval_ms: u64 },
    "Loads" => Loads(loads: HashMap<StoredRegionKey, StoredRegionLoad>),
    "Settings" => Settings(settings: StoredSettings),
    "CallLog" => CallLog(calls: Result<Vec<StoredLoggedCall>, String>),
    "WebFailure" => WebFailure(message: String),
});

// Times and names.

stored_value!(StoredTime for UnixTime as i64 {
    write: |time| time.0,
    read: |millis| Some(UnixTime(millis)),
});

stored_value!(#[derive(PartialEq, Eq, Hash)] StoredTableName for TableName as String {
    write: ToString::to_string,
    read: |name| name.parse().ok(),
});

stored_value!(StoredAddress for ServerAddress as (String, u16) {
    write: |address| (address.host().into(), address.port()),
    read: |(host, port)| Some(ServerAddress::new(&host, port)),
});

stored_value!(#[derive(PartialEq, Eq, Hash)] StoredRegionKey for RegionKey as String {
    write: ToString::to_string,
    read: |encoded_name| RegionKey::parse(&encoded_name),
});

// A region is its table, its id, its encoded name, its start key and its end key.
stored_value!(StoredRegion for Region as (StoredTableName, u64, String, String, String) {
    write: |region| {
        let start = key_to_text(region.keys().start());
        let end = key_to_text(region.keys().end().unwrap_or_default());
        (region.table().to_stored(), region.id(), region.encoded_name().into(), start, end)
    },
    read: |(table, id, encoded_name, start, end)| {
        let keys = KeyRange::of_region(&key_from_text(&start)?, &key_from_text(&end)?);
        Some(Region::from_parts(table.0, id, &encoded_name, keys))
    },
});

/// Writes each byte as the character with that code.
fn key_to_text(key: &[u8]) -> String {
    key.iter().copied().map(char::from).collect()
}

fn key_from_text(text: &str) -> Option<Vec<u8>> {
    text.chars().map(|character| u8::try_from(character).ok()).collect()
}

// The contents of `hbase:meta`.

stored_struct!(StoredTableEntry for TableEntry {
    "name" => name: StoredTableName,
    "state" => state: Option<StoredTableState>,
    "regions" => regions: Vec<StoredRegionEntry>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    "replicas" => replicas: Vec<StoredReplicaEntry>,
});

stored_value!(StoredReplicaEntry for ReplicaEntry as (usize, StoredRegionEntry) {
    write: |ReplicaEntry(entry)| (entry.region.replica_id(), entry.to_stored()),
    read: |(id, entry)| {
        let entry = RegionEntry::from_stored(entry);
        Some(ReplicaEntry(RegionEntry { region: entry.region.replica(id), ..entry }))
    },
});

stored_enum!(StoredTableState for TableState {
    "Enabled" => Enabled,
    "Disabled" => Disabled,
    "Disabling" => Disabling,
    "Enabling" => Enabling,
});

stored_struct!(StoredRegionEntry for RegionEntry {
    "region" => region: StoredRegion,
    "server" => server: Option<StoredAddress>,
    "state" => state: StoredRegionState,
});

// A region's state is stored by HBase's name for it, such as `OPEN`.
stored_value!(StoredRegionState for RegionState as String {
    write: |state| state.name().into(),
    read: |name| Some(RegionState::from_name(&name)),
});

// The master's status and procedures.

stored_struct!(StoredClusterStatus for ClusterStatus {
    "version" => version: String,
    "master" => master: Option<StoredMasterInfo>,
    "backup_masters" => backup_masters: Vec<StoredAddress>,
    "is_balancer_on" => is_balancer_on: Option<bool>,
    "servers" => servers: Vec<StoredServerLoad>,
    "dead_servers" => dead_servers: Vec<StoredAddress>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    "drained_servers" => drained_servers: Option<Vec<StoredAddress>>,
    "transitions" => transitions: Vec<StoredTransition>,
});

stored_struct!(StoredMasterInfo for MasterInfo {
    "address" => address: StoredAddress,
    "start_code" => start_code: u64,
    "web_port" => web_port: Option<u16>,
});

stored_struct!(StoredServerLoad for ServerLoad {
    "address" => address: StoredAddress,
    "start_code" => start_code: u64,
    "web_port" => web_port: Option<u16>,
    "reported_ms" => reported_ms: Option<u64>,
    "requests_per_second" => requests_per_second: u64,
    "heap_used_bytes" => heap_used_bytes: u64,
    "heap_max_bytes" => heap_max_bytes: u64,
    "regions" => regions: HashMap<StoredRegionKey, StoredRegionLoad>,
    "clients" => clients: Vec<StoredClientLoad>,
    "peers" => peers: Vec<StoredPeerLoad>,
});

stored_struct!(StoredRegionLoad for RegionLoad {
    "counts" => counts: StoredRowCounts,
    "files" => files: u32,
    "file_mib" => file_mib: u32,
    "uncompressed_mib" => uncompressed_mib: u32,
    "memstore_mib" => memstore_mib: u32,
    "locality" => locality: Option<f32>,
    "compacting_cells" => compacting_cells: u64,
    "compacted_cells" => compacted_cells: u64,
    "major_compaction_ms" => major_compaction_ms: u64,
} not_stored { flushed_sequence_id: 0 });

stored_struct!(StoredRowCounts for RowCounts {
    "reads" => reads: u64,
    "filtered" => filtered: Option<u64>,
    "writes" => writes: u64,
});

stored_struct!(StoredClientLoad for ClientLoad {
    "user" => user: String,
    "host" => host: String,
    "counts" => counts: StoredRowCounts,
});

stored_struct!(StoredPeerLoad for PeerLoad {
    "peer" => peer: String,
    "lag_ms" => lag_ms: u64,
    "queued_files" => queued_files: u32,
    "is_running" => is_running: bool,
});

stored_struct!(StoredTransition for RegionInTransition {
    "region" => region: StoredRegion,
    "state" => state: StoredRegionState,
    "since_ms" => since_ms: Option<u64>,
});

stored_struct!(StoredProcedures for Procedures {
    "running" => running: Vec<StoredProcedure>,
    "running_count" => running_count: usize,
    "locks" => locks: Vec<StoredLock>,
});

stored_struct!(StoredProcedure for Procedure {
    "id" => id: u64,
    "parent" => parent: Option<u64>,
    "kind" => kind: String,
    "state" => state: String,
    "submitted_ms" => submitted_ms: u64,
});

stored_struct!(StoredLock for Lock {
    "resource" => resource: String,
    "owner" => owner: Option<u64>,
    "sharers" => sharers: u32,
    "waiting" => waiting: Vec<u64>,
});

// One server's queues and calls.

stored_enum!(StoredWait for Wait {
    "Measured" => Measured(wait: Duration),
    "AtLeast" => AtLeast(wait: Duration),
    "Refused" => Refused,
});

stored_enum!(StoredProbeFailure for ProbeFailure {
    "Unanswered" => Unanswered(silent_for: Duration),
    "Failed" => Failed(message: String),
});

/// A bean is stored by the names of its JMX attributes. Unknown attributes are skipped on reading.
type StoredBean = serde_json::Map<String, serde_json::Value>;

impl Storable for Bean {
    type Stored = StoredBean;

    fn to_stored(&self) -> StoredBean {
        self.iter().map(|(attribute, &value)| (attribute.name().into(), value.into())).collect()
    }

    fn from_stored(stored: StoredBean) -> Self {
        let attributes = stored.iter();
        attributes
            .filter_map(|(name, value)| Attribute::from_name(name).zip(value.as_u64()))
            .collect()
    }
}

stored_struct!(StoredRunningCall for RunningCall {
    "pool" => pool: Option<StoredPoolKind>,
    "lane" => queue_kind: Option<StoredQueueKind>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    "phoenix_pool" => phoenix_pool: Option<StoredPhoenixPool>,
    "method" => method: String,
    "client" => client: String,
    "port" => port: u16,
    "queued_ms" => queued_ms: Option<u64>,
    "running_ms" => running_ms: Option<u64>,
    "request" => request: StoredRequest,
});

stored_enum!(StoredPoolKind for PoolKind {
    "General" => General,
    "Priority" => Priority,
    "Replication" => Replication,
});

stored_enum!(StoredQueueKind for QueueKind {
    "Read" => Read,
    "Write" => Write,
    "Scan" => Scan,
});

stored_enum!(StoredPhoenixPool for PhoenixPool {
    "Index" => Index,
    "Metadata" => Metadata,
    "ServerSide" => ServerSide,
});

// A scan's filter and range are user data, so a recording must not hold them.
stored_struct!(StoredRequest for RequestSummary {
    "kind" => kind: StoredCallKind,
    "targets" => regions: Vec<StoredRegionShare>,
    "is_filtered" => is_filtered: bool,
    "row" => row: Option<StoredRowFingerprint>,
} not_stored { scan: None, scanner_id: None });

stored_enum!(StoredCallKind for CallKind {
    "Get" => Get,
    "Write" => Write,
    "OpenScan" => OpenScan,
    "ContinueScan" => ContinueScan,
    "Endpoint" => Endpoint,
    "Other" => Other,
});

stored_struct!(StoredRegionShare for RegionShare {
    "table" => table: StoredTableName,
    "region" => region: StoredRegionKey,
    "share" => share: f32,
});

// A row's key is user data, so a recording must not hold it.
stored_struct!(StoredRowFingerprint for RowFingerprint {
    "hash" => hash: u32,
} not_stored { key: None });

stored_struct!(StoredLoggedCall for LoggedCall {
    "started_ms" => started_ms: i64,
    "method" => method: String,
    "client" => client: String,
    "user" => user: String,
    "region" => region: Option<StoredRegionKey>,
    "queued_ms" => queued_ms: u32,
    "running_ms" => running_ms: u32,
    "response_bytes" => response_bytes: u64,
    "is_slow" => is_slow: bool,
    "is_large" => is_large: bool,
} not_stored { scan: None });

// One server's settings.

stored_struct!(StoredSettings for ServerSettings {
    "pools" => pools: [StoredPoolLimits; 3],
    "lanes" => split_queues: Option<[StoredPoolLimits; 3]>,
    #[serde(default)]
    "phoenix_pools" => phoenix_pools: [Option<StoredPoolLimits>; 3],
    "executors" => executors: [StoredExecutorKind; 3],
    "transport" => transport: String,
    "readers" => readers: Option<u64>,
    "max_held_bytes" => max_held_bytes: u64,
    "blocking_files" => blocking_files: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    "memstore_limit" => memstore_limit: Option<StoredMemstoreLimit>,
    "keeps_call_log" => keeps_call_log: bool,
});

stored_struct!(StoredMemstoreLimit for MemstoreLimit {
    "flush_size" => flush_size: Option<u64>,
    "block_multiplier" => block_multiplier: Option<u64>,
});

stored_struct!(StoredPoolLimits for PoolLimits {
    "places" => capacity: Option<u64>,
    "handlers" => handlers: u64,
});

// An executor is two words, such as `balanced FIFO`.
stored_value!(StoredExecutorKind for ExecutorKind as String {
    write: |executor| match executor {
        ExecutorKind::Balanced(queues) => format!("balanced {}", queue_type_to_text(queues)),
        ExecutorKind::ReadWrite(queues) => format!("read/write {}", queue_type_to_text(queues)),
        ExecutorKind::Custom => "custom scheduler".into(),
    },
    read: |text| match text.split_once(' ')? {
        ("balanced", queues) => Some(ExecutorKind::Balanced(queue_type_from_text(queues))),
        ("read/write", queues) => Some(ExecutorKind::ReadWrite(queue_type_from_text(queues))),
        _ => Some(ExecutorKind::Custom),
    },
});

fn queue_type_to_text(queue_type: &QueueType) -> &str {
    match queue_type {
        QueueType::Fifo => "FIFO",
        QueueType::CoDel => "CoDel",
        QueueType::Other(name) => name,
    }
}

fn queue_type_from_text(text: &str) -> QueueType {
    match text {
        "FIFO" => QueueType::Fifo,
        "CoDel" => QueueType::CoDel,
        name => QueueType::Other(name.into()),
    }
}
