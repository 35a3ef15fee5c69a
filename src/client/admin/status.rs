//! Reads the cluster's status from the master, and region loads from a region server.

use std::collections::HashMap;
use std::sync::Arc;

use super::{MASTER_DEADLINE, RegionKey, RegionState};
use crate::client::version::Feature;
use crate::client::{Client, Region, Result, ServerAddress, TableName, pb};

const MIB: u64 = 1 << 20;

/// What the master knows about the servers and the regions in transition.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ClusterStatus {
    pub version: String,
    pub master: Option<MasterInfo>,
    pub backup_masters: Vec<ServerAddress>,
    pub is_balancer_on: Option<bool>,
    /// The live region servers, sorted by address.
    pub servers: Vec<ServerLoad>,
    /// The dead servers, except those that have restarted at the same address.
    pub dead_servers: Vec<ServerAddress>,
    /// The servers that take no regions. It is `None` unless the master was asked for them, which
    /// `cluster_status_with_drained` does.
    pub drained_servers: Option<Vec<ServerAddress>>,
    pub transitions: Vec<RegionInTransition>,
}

impl ClusterStatus {
    pub fn server(&self, address: &ServerAddress) -> Option<&ServerLoad> {
        let found = self.servers.binary_search_by(|server| server.address.cmp(address));
        self.servers.get(found.ok()?)
    }

    pub fn is_drained(&self, address: &ServerAddress) -> bool {
        self.drained_servers.iter().flatten().any(|drained| drained == address)
    }

    /// Returns when the oldest live process started, be it the master or a region server. A start
    /// code is that time in milliseconds.
    pub fn oldest_start_code(&self) -> Option<u64> {
        let master = self.master.iter().map(|master| master.start_code);
        self.servers.iter().map(|server| server.start_code).chain(master).min()
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct MasterInfo {
    pub address: ServerAddress,
    pub start_code: u64,
    pub web_port: Option<u16>,
}

/// A region server's last report to the master. By default it sends one every three seconds.
#[derive(Debug, Clone, PartialEq)]
pub struct ServerLoad {
    pub address: ServerAddress,
    pub start_code: u64,
    pub web_port: Option<u16>,
    /// When the report was made, by the server's clock. It is `None` until the server's first
    /// report.
    pub reported_ms: Option<u64>,
    pub requests_per_second: u64,
    pub heap_used_bytes: u64,
    pub heap_max_bytes: u64,
    pub regions: RegionLoads,
    pub clients: Vec<ClientLoad>,
    pub peers: Vec<PeerLoad>,
}

impl ServerLoad {
    /// Makes the load of a server that has not reported yet.
    pub fn new(address: ServerAddress, start_code: u64) -> Self {
        Self {
            address,
            start_code,
            web_port: None,
            reported_ms: None,
            requests_per_second: 0,
            heap_used_bytes: 0,
            heap_max_bytes: 0,
            regions: RegionLoads::default(),
            clients: Vec::new(),
            peers: Vec::new(),
        }
    }

    pub(super) fn name(&self) -> pb::ServerName {
        pb::ServerName {
            host_name: self.address.host().into(),
            port: Some(self.address.port().into()),
            start_code: Some(self.start_code),
        }
    }
}

pub type RegionLoads = Arc<HashMap<RegionKey, RegionLoad>>;

/// How many rows were read, filtered and written.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct RowCounts {
    pub reads: u64,
    /// Rows that were read and then dropped by a filter. HBase 1 does not count them.
    pub filtered: Option<u64>,
    pub writes: u64,
}

/// The counters and sizes of one region. HBase reports sizes in whole MiB.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct RegionLoad {
    /// The rows read and written since the region opened.
    pub counts: RowCounts,
    pub files: u32,
    pub file_mib: u32,
    pub uncompressed_mib: u32,
    pub memstore_mib: u32,
    pub locality: Option<f32>,
    pub compacting_cells: u64,
    pub compacted_cells: u64,
    /// When the last major compaction ran, or 0 if there has been none.
    pub major_compaction_ms: u64,
    /// A number that grows with each flush.
    pub flushed_sequence_id: u64,
}

impl RegionLoad {
    pub fn file_bytes(&self) -> u64 {
        u64::from(self.file_mib) * MIB
    }

    pub fn memstore_bytes(&self) -> u64 {
        u64::from(self.memstore_mib) * MIB
    }

    pub fn bytes(&self) -> u64 {
        self.file_bytes() + self.memstore_bytes()
    }
}

/// The rows that one user has read and written on a server from one host.
#[derive(Debug, Clone, PartialEq)]
pub struct ClientLoad {
    pub user: String,
    pub host: String,
    pub counts: RowCounts,
}

/// One of a server's queues of edits for a replication peer.
#[derive(Debug, Clone, PartialEq)]
pub struct PeerLoad {
    pub peer: String,
    pub lag_ms: u64,
    pub queued_files: u32,
    pub is_running: bool,
}

impl PeerLoad {
    /// An old server that has shipped nothing yet reports the greatest number as its lag. This is
    /// ten years.
    pub(crate) const MAX_REAL_LAG_MS: u64 = 3650 * 86_400_000;

    /// Returns the peer's id. A queue that was taken over may be named by that id, a dash and the
    /// dead server.
    pub(crate) fn peer_id(&self) -> &str {
        self.peer.split('-').next().unwrap_or_default()
    }
}

/// A region in transition.
#[derive(Debug, Clone, PartialEq)]
pub struct RegionInTransition {
    pub region: Region,
    pub state: RegionState,
    /// When the region entered this state, by the master's clock.
    pub since_ms: Option<u64>,
}

#[doc(hidden)]
impl Client {
    pub async fn cluster_status(&self) -> Result<ClusterStatus> {
        use pb::Option::*;
        let masters = [Master, MasterInfoPort, BackupMasters, BalancerOn, HbaseVersion];
        let options = masters.into_iter().chain([LiveServers, DeadServers, RegionsInTransition]);
        let (status, mut servers) =
            self.read_status(options.map(i32::from).collect(), to_server_load).await?;
        let master = status.master.as_ref().and_then(|name| {
            Some(MasterInfo {
                address: ServerAddress::from_wire(name)?,
                start_code: name.start_code(),
                web_port: web_port(status.master_info_port()),
            })
        });
        servers.sort_by(|a, b| a.address.cmp(&b.address));
        self.shared.clocks.update(&servers);
        let addresses = servers.iter().map(|server| server.address.clone());
        let backup_masters: Vec<_> =
            status.backup_masters.iter().filter_map(ServerAddress::from_wire).collect();
        self.shared
            .locator
            .registry
            .set_fallback_nodes(backup_masters.iter().cloned().chain(addresses));

        let mut dead_servers: Vec<_> =
            status.dead_servers.iter().filter_map(ServerAddress::from_wire).collect();
        dead_servers
            .retain(|dead| servers.binary_search_by(|live| live.address.cmp(dead)).is_err());
        dead_servers.sort();
        dead_servers.dedup();
        let transitions = status.regions_in_transition.iter().map(to_transition);
        let version = status.hbase_version.unwrap_or_default().version;
        self.note_version(&version);
        Ok(ClusterStatus {
            version,
            master,
            backup_masters,
            is_balancer_on: status.balancer_on,
            servers,
            dead_servers,
            drained_servers: None,
            transitions: transitions.collect(),
        })
    }

    /// Like [`Self::cluster_status`], but also lists the drained servers if the master tells them.
    /// HBase 1 does not, and access control may refuse it.
    pub(crate) async fn cluster_status_with_drained(&self) -> Result<ClusterStatus> {
        let mut status = self.cluster_status().await?;
        if self.supports(Feature::DRAIN).await == Some(true) {
            let marks = self.with_deadline(MASTER_DEADLINE).drain_marks().await.ok();
            let is_current = |marked: &ServerLoad| {
                status
                    .server(&marked.address)
                    .is_none_or(|live| live.start_code == marked.start_code)
            };
            let drained = marks.map(|marks| {
                marks.into_iter().filter(is_current).map(|marked| marked.address).collect()
            });
            status.drained_servers = drained;
        }
        Ok(status)
    }

    /// Lists the disabled replication peers. Servers report no lag for them, however far behind
    /// they are.
    pub(crate) async fn disabled_peers(&self) -> Result<Vec<String>> {
        let peers =
            self.read_from_master(pb::ListReplicationPeersRequest {}).await?.peer_desc.into_iter();
        let disabled = pb::replication_state::State::Disabled;
        Ok(peers.filter(|peer| peer.state.state() == disabled).map(|peer| peer.id).collect())
    }

    /// Whether the master has loaded a coprocessor. `class` is the class name without its package.
    pub(super) async fn master_has_coprocessor(&self, class: &str) -> Result<bool> {
        let request =
            pb::GetClusterStatusRequest { options: vec![pb::Option::MasterCoprocessors.into()] };
        let loaded = self.read_from_master(request).await?.cluster_status.master_coprocessors;
        Ok(loaded.iter().any(|coprocessor| coprocessor.name == class))
    }

    pub(crate) async fn transition_count(&self) -> Result<usize> {
        let request =
            pb::GetClusterStatusRequest { options: vec![pb::Option::RegionsInTransition.into()] };
        Ok(self.read_from_master(request).await?.cluster_status.regions_in_transition.len())
    }

    /// Reads current region loads from a server, in one attempt. The loads in the master's status
    /// are seconds old.
    pub(crate) async fn region_loads(
        &self,
        server: &ServerAddress,
        table: Option<&TableName>,
    ) -> Result<RegionLoads> {
        let request = pb::GetRegionLoadRequest { table_name: table.map(TableName::to_wire) };
        Ok(to_region_loads(&self.call_server_once(server, &request).await?.region_loads))
    }
}

fn web_port(port: impl TryInto<u16>) -> Option<u16> {
    port.try_into().ok().filter(|&port| port > 0)
}

fn to_region_loads(regions: &[pb::RegionLoad]) -> RegionLoads {
    let loads = regions.iter().map(|region| {
        let load = RegionLoad {
            counts: RowCounts {
                reads: region.read_requests_count(),
                filtered: region.filtered_read_requests_count,
                writes: region.write_requests_count(),
            },
            files: region.storefiles(),
            file_mib: region.storefile_size_mb(),
            uncompressed_mib: region.store_uncompressed_size_mb(),
            memstore_mib: region.mem_store_size_mb(),
            locality: region.data_locality.filter(|share| region.storefiles() > 0 && *share <= 1.0),
            compacting_cells: region.total_compacting_k_vs(),
            compacted_cells: region.current_compacted_k_vs(),
            major_compaction_ms: region.last_major_compaction_ts(),
            // Before the first flush HBase sends -1, cast to unsigned.
            flushed_sequence_id: region.complete_sequence_id().wrapping_add(1),
        };
        (RegionKey::of_name(&region.region_specifier.value).unwrap_or_default(), load)
    });
    Arc::new(loads.collect())
}

pub(super) fn to_transition(transition: &pb::RegionInTransition) -> RegionInTransition {
    RegionInTransition {
        region: Region::from_wire(&transition.spec.value, &transition.region_state.region_info),
        state: RegionState::from_code(transition.region_state.state),
        since_ms: transition.region_state.stamp.filter(|&stamp| stamp > 0),
    }
}

pub(super) fn to_server_load(info: pb::LiveServerInfo) -> Option<ServerLoad> {
    let load = &info.server_load;
    let clients = load.user_loads.iter().flat_map(|user| {
        user.client_metrics.iter().map(|client| ClientLoad {
            user: user.user_name.clone(),
            host: client.host_name.clone(),
            counts: RowCounts {
                reads: client.read_requests_count(),
                filtered: Some(client.filtered_requests_count()),
                writes: client.write_requests_count(),
            },
        })
    });
    let peers = load.repl_load_source.iter().map(|source| PeerLoad {
        peer: source.peer_id.clone(),
        lag_ms: source.replication_lag,
        queued_files: source.size_of_log_queue,
        is_running: source.running.unwrap_or(true),
    });
    Some(ServerLoad {
        address: ServerAddress::from_wire(&info.server)?,
        start_code: info.server.start_code(),
        web_port: web_port(load.info_server_port()),
        // The master makes up an empty report for a server that has only just joined.
        reported_ms: load.report_end_time.filter(|_| load.max_heap_mb() > 0),
        requests_per_second: load.number_of_requests(),
        heap_used_bytes: u64::from(load.used_heap_mb()) * MIB,
        heap_max_bytes: u64::from(load.max_heap_mb()) * MIB,
        regions: to_region_loads(&load.region_loads),
        clients: clients.collect(),
        peers: peers.collect(),
    })
}
