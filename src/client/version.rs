//! Which features a cluster's version of HBase has.
//!
//! An old server refuses a method that it does not know, but silently ignores a field. So a request
//! that relies on a newer field either checks the version first, or has a form that an older server
//! cannot mistake for another request.

use std::time::Duration;

use super::{Client, Error, Result, pb};

/// How long the master gets to give its version. It is short, because rows can be read and written
/// while the master is down.
const VERSION_DEADLINE: Duration = Duration::from_secs(2);

/// A version of HBase: major, minor and patch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub [u32; 3]);

impl Version {
    /// The oldest supported version. Older servers ignore a scan's limit, and whether its bounds
    /// are included.
    pub(crate) const OLDEST: Self = Self([1, 4, 0]);

    /// Parses text such as `2.6.1-hadoop3`.
    pub fn parse(text: &str) -> Self {
        let mut parts = text.split(['.', '-']).map(|part| part.parse().unwrap_or(0));
        Self(std::array::from_fn(|_| parts.next().unwrap_or(0)))
    }
}

/// Something that not every supported version has: its name, and the first version that does.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Feature(&'static str, &'static str);

impl Feature {
    pub const FILTER_CONDITION: Self = Self("a condition on more than one cell's value", "2.4");
    pub const ATOMIC_INCREMENT: Self =
        Self("an increment or append together with other changes, or under a condition,", "2.4");
    pub const COLUMN_VALUE_FILTER: Self = Self("ColumnValueFilter", "2.0");
    pub const PEERS: Self = Self("managing replication peers", "2.0");
    pub const SERIAL_PEER: Self = Self("shipping edits in order", "2.1");
    pub const GRANTS_THROUGH_MASTER: Self = Self("granting through the master", "2.2");
    pub const SPLIT: Self = Self("splitting through the master", "2.0");
    pub const MERGE: Self = Self("merging through a procedure", "2.0");
    pub const DRAIN: Self = Self("draining a server", "2.0");
    pub const ISOLATE: Self = Self("keeping a server for one region", "2.0");
    pub const UNASSIGN: Self = Self("closing a region so that it stays closed", "2.0");
    pub const SNAPSHOT_TTL: Self = Self("a snapshot that expires", "2.3");
    pub const SPACE_QUOTA: Self = Self("a space quota", "2.0");
    pub const NEWER_THROTTLE: Self =
        Self("a throttle in capacity units, for the whole cluster or of the servers", "2.2");
    pub const NORMALIZE_SOME: Self = Self("normalizing only some tables", "2.4");
    pub const HBCK_CHORE: Self = Self("renewing the master's HBCK report", "2.2.1");
    pub const COMPACTION_SWITCH: Self = Self("the switch for compactions", "2.2");
    pub const CLEAR_COMPACTIONS: Self = Self("clearing the compaction queues", "2.0");
    pub const CLEAR_CACHE: Self = Self("clearing the block cache", "2.0");
    pub const FLUSH_FAMILY: Self = Self("flushing one family", "2.4");
    pub const MERGE_MANY: Self = Self("merging more than two regions", "2.2.1");
    pub const SNAPSHOT_FILE_SIZE: Self = Self("a snapshot's MAX_FILESIZE", "2.4.1");
    pub const REGISTRY_CHOICE: Self = Self("finding a cluster without ZooKeeper", "2.3");
    pub const HASH_WITHOUT_TIMESTAMPS: Self = Self("HashTable without timestamps", "2.2.5");
    pub const ROUNDS_SIZES_UP: Self = Self("telling a small region from an empty one", "2.5");

    /// The feature that is missing from a server that does not know this RPC method.
    pub(super) fn of_method(method: &str) -> Option<Self> {
        Some(match method {
            "GetTableState" => Self("asking the master for a table's state", "1.7"),
            "GetRegionLoad" => Self("asking a server for its regions' loads", "2.0"),
            "GetProcedures" | "GetLocks" => Self("listing procedures and locks", "2.0"),
            "ListReplicationPeers" => Self("listing replication peers", "2.0"),
            "SplitRegion" => Self::SPLIT,
            "MergeTableRegions" => Self::MERGE,
            "ListDecommissionedRegionServers"
            | "DecommissionRegionServers"
            | "RecommissionRegionServer" => Self::DRAIN,
            "HasUserPermissions" => Self("asking what a user may do", "2.2"),
            "ListNamespaces" => Self("listing the names of namespaces", "2.3"),
            "GetQuotaStates" => Self::SPACE_QUOTA,
            "IsRpcThrottleEnabled" => Self("the switch for throttling", "2.2"),
            "GetLogEntries" => Self("reading the log of slow calls", "2.4"),
            _ => return None,
        })
    }

    /// The error for a cluster that does not have this feature.
    pub(super) fn unsupported_error(self) -> Error {
        Error::Unsupported { feature: self.0, since: self.1 }
    }
}

impl Client {
    /// Whether the cluster has the feature, or `None` if the master does not answer. Every cluster
    /// status renews the known version, so an upgrade is noticed.
    pub(crate) async fn supports(&self, feature: Feature) -> Option<bool> {
        let known = *self.shared.version.lock();
        let version = match known {
            Some(version) => version,
            None => {
                let options = vec![pb::Option::HbaseVersion.into()];
                let client = self.with_deadline(VERSION_DEADLINE);
                let reply =
                    client.read_from_master(pb::GetClusterStatusRequest { options }).await.ok()?;
                self.note_version(&reply.cluster_status.hbase_version?.version)
            }
        };
        Some(version >= Version::parse(feature.1))
    }

    /// Fails if the cluster is known to lack the feature, which gives a clearer error than an old
    /// server would. It succeeds if the version is unknown.
    pub(crate) async fn require(&self, feature: Feature) -> Result<()> {
        if self.supports(feature).await == Some(false) {
            Err(feature.unsupported_error())
        } else {
            Ok(())
        }
    }

    pub(super) fn note_version(&self, text: &str) -> Version {
        *self.shared.version.lock().insert(Version::parse(text))
    }
}
