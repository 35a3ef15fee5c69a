//! The samples that the sampling tasks send. `recording/format.rs` says how each is stored.

use std::sync::Arc;

use super::beans::Bean;
use super::queues::{PerPool, ProbeFailure};
use super::recording::Storable;
use super::{RunningCall, ServerSettings, TableMemstoreLimits, UnixTime, Wait};
use crate::client::admin::{ClusterStatus, LoggedCall, Procedures, RegionLoads, TableEntry};
use crate::client::{Result, ServerAddress, TableName};

/// One answer from one source, or a tick of the clock.
#[derive(Debug, Clone)]
pub struct Sample {
    /// When the answer arrived.
    pub at: UnixTime,
    pub data: SampleData,
}

impl Sample {
    /// Drops the row keys, filters and ranges of calls, by keeping only what a recording stores.
    pub fn without_request_parameters(self) -> Self {
        match self.data {
            SampleData::Server(_, ServerData::Calls { .. } | ServerData::CallLog(_)) => {
                Self::from_stored(self.to_stored())
            }
            _ => self,
        }
    }
}

/// What a sample says.
#[derive(Debug, Clone)]
pub enum SampleData {
    /// The names of all tables, which are shown until `hbase:meta` has been read.
    TableNames(Vec<TableName>),
    /// Every table with its regions, from `hbase:meta`.
    Catalog(Result<Arc<Vec<TableEntry>>>),
    /// `hbase:meta` was read again and has not changed.
    CatalogUnchanged,
    Status(Result<Arc<ClusterStatus>>),
    Procedures(Result<Arc<Procedures>>),
    /// The ids of the replication peers that are disabled.
    DisabledPeers(Result<Vec<String>>),
    /// The server groups. A cluster without groups sends none.
    Groups(Vec<GroupMembers>),
    /// The tables' own limits on a memstore. They are read only once a server has refused writes.
    MemstoreLimits(TableMemstoreLimits),
    /// Data about one region server, or about the master.
    Server(ServerAddress, ServerData),
    /// Another second has passed.
    Tick,
}

/// A server group, without its tables.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct GroupMembers {
    pub name: String,
    pub servers: Vec<ServerAddress>,
}

/// What a sample says about one server.
#[derive(Debug, Clone)]
pub enum ServerData {
    /// How long the probe waited in the general queue.
    Wait(Wait),
    /// How long the probe waited in the priority queue.
    PriorityWait(Wait),
    ProbeFailed(ProbeFailure),
    /// The IPC bean. `age_ms` is the greatest age that it can have, since HBase caches beans.
    IpcBean {
        bean: Bean,
        age_ms: u64,
    },
    /// The beans of the server, its WAL and its JVM, merged into one.
    ServerBeans {
        bean: Bean,
        age_ms: u64,
    },
    /// The depths of the general, priority and replication queues, from the status page.
    Depths(PerPool<Option<u64>>),
    /// The calls that hold a handler now. Each is counted as `interval_ms` of handler time.
    Calls {
        calls: Vec<RunningCall>,
        interval_ms: u64,
    },
    /// Region loads that were read from the server itself, and so are newer than the master's.
    Loads(RegionLoads),
    Settings(Arc<ServerSettings>),
    /// The newest entries of the logs of slow and of large calls.
    CallLog(Result<Vec<LoggedCall>>),
    /// Why the web port could not be read.
    WebFailure(String),
}
