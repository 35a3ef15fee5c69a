//! Lists and changes the replication peers, and looks at a peer's cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::FamilySchema;
use crate::client::guard::WriteGuard;
use crate::client::locate::{Locator, Registry};
use crate::client::pb::replication_state::State;
use crate::client::{Access, Client, ClientState, ClusterAddress, Result, TableName, pb};

/// Tables with some of their families. A table without families stands for all of them.
pub(crate) type TableFamilies = BTreeMap<TableName, BTreeSet<Vec<u8>>>;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Peer {
    pub id: String,
    pub is_enabled: bool,
    /// It may be empty if the peer has an endpoint of its own.
    pub cluster_key: String,
    /// The class that ships the edits, if that is not HBase's usual one.
    pub endpoint: Option<String>,
    pub selection: PeerSelection,
    /// The most bytes that each server ships in a second.
    pub bandwidth: Option<u64>,
    pub is_serial: bool,
    /// The names of the peer's own settings. Their values can be secrets, and are never read.
    pub setting_names: Vec<String>,
}

/// The names and values of a new peer's own settings. The values can be secrets.
#[derive(Clone, Default)]
pub(crate) struct PeerSettings {
    pub configuration: Vec<(String, String)>,
    pub data: Vec<(String, String)>,
}

impl std::fmt::Debug for PeerSettings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list()
            .entries(self.configuration.iter().chain(&self.data).map(|(name, _)| name))
            .finish()
    }
}

/// Which of the families that have replication switched on are shipped to a peer.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct PeerSelection {
    /// Whether only the listed namespaces and tables are shipped. Otherwise all but them are.
    pub is_only: bool,
    pub namespaces: BTreeSet<String>,
    pub tables: TableFamilies,
}

impl PeerSelection {
    pub fn ships(&self, table: &TableName, family: &[u8]) -> bool {
        let listed_families = self.tables.get(table);
        let is_listed = self.namespaces.contains(table.namespace())
            || listed_families.is_some_and(|listed| listed.is_empty() || listed.contains(family));
        is_listed == self.is_only
    }
}

impl Peer {
    fn from_wire(
        pb::ReplicationPeerDescription { id, state, config }: pb::ReplicationPeerDescription,
    ) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let is_only = config.replicate_all == Some(false);
        let (namespaces, tables) = match is_only {
            true => (&config.namespaces, &config.table_cfs),
            false => (&config.exclude_namespaces, &config.exclude_table_cfs),
        };
        let tables = tables.iter().filter_map(|listed| {
            let families = listed.families.iter().map(|family| family.to_vec());
            Some((TableName::from_wire(listed.table_name.as_ref()?), families.collect()))
        });
        let namespaces = namespaces.iter().map(|name| text(name)).collect();
        let settings = config.configuration.iter().map(|pair| pair.name.clone());
        Self {
            id,
            is_enabled: state.state() == State::Enabled,
            cluster_key: config.clusterkey().into(),
            endpoint: config.replication_endpoint_impl.clone().filter(|class| !class.is_empty()),
            selection: PeerSelection { is_only, namespaces, tables: tables.collect() },
            bandwidth: config.bandwidth().try_into().ok().filter(|&bytes| bytes > 0),
            is_serial: config.serial(),
            setting_names: settings
                .chain(config.data.iter().map(|pair| text(&pair.first)))
                .collect(),
        }
    }

    fn to_wire(&self) -> pb::AddReplicationPeerRequest {
        let PeerSelection { is_only, namespaces, tables } = &self.selection;
        let namespaces = namespaces.iter().map(|name| name.clone().into()).collect();
        let tables = tables.iter().map(|(table, families)| pb::TableCf {
            table_name: Some(table.to_wire()),
            families: families.iter().map(|family| family.clone().into()).collect(),
        });
        let mut config = pb::ReplicationPeer {
            clusterkey: Some(self.cluster_key.clone()),
            replication_endpoint_impl: self.endpoint.clone(),
            bandwidth: self.bandwidth.map(|bytes| bytes.try_into().unwrap_or(i64::MAX)),
            replicate_all: Some(!is_only),
            serial: Some(self.is_serial),
            ..Default::default()
        };
        match is_only {
            true => (config.namespaces, config.table_cfs) = (namespaces, tables.collect()),
            false => {
                (config.exclude_namespaces, config.exclude_table_cfs) =
                    (namespaces, tables.collect())
            }
        }
        let state = if self.is_enabled { State::Enabled } else { State::Disabled };
        let peer_state = pb::ReplicationState { state: state.into() };
        pb::AddReplicationPeerRequest { peer_id: self.id.clone(), peer_config: config, peer_state }
    }
}

impl Client {
    /// Lists the peers by id, which needs the ADMIN permission on the cluster.
    pub(crate) async fn peers(&self) -> Result<Vec<Peer>> {
        let listed = self.read_from_master(pb::ListReplicationPeersRequest {}).await?.peer_desc;
        let mut peers: Vec<_> = listed.into_iter().map(Peer::from_wire).collect();
        peers.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(peers)
    }

    /// Whether an admin has forbidden all changes to peers. Old masters have no such switch.
    pub(crate) async fn are_peers_frozen(&self) -> bool {
        let request = pb::IsReplicationPeerModificationEnabledRequest {};
        let reply = self.call_master_once(&request, super::MASTER_DEADLINE, |error| error).await;
        reply.is_ok_and(|reply| !reply.enabled)
    }

    /// Lists the families whose `REPLICATION_SCOPE` is not 0.
    pub(crate) async fn replicated_families(&self) -> Result<TableFamilies> {
        let is_replicated = |family: &&FamilySchema| {
            family.settings.get(&b"REPLICATION_SCOPE"[..]).is_some_and(|scope| scope != "0")
        };
        let tables = self.table_schemas().await?.into_iter().filter_map(|schema| {
            let families = schema.families.iter().filter(is_replicated);
            let families: BTreeSet<_> = families.map(|family| family.name.to_vec()).collect();
            (!families.is_empty()).then_some((schema.name, families))
        });
        Ok(tables.collect())
    }

    pub(crate) async fn add_peer(&self, peer: &Peer, settings: &PeerSettings) -> Result<()> {
        self.shared.guard.check_cluster()?;
        let (mut request, PeerSettings { configuration, data }) =
            (peer.to_wire(), settings.clone());
        request.peer_config.configuration = configuration
            .into_iter()
            .map(|(name, value)| pb::NameStringPair { name, value })
            .collect();
        request.peer_config.data = data
            .into_iter()
            .map(|(name, value)| pb::BytesBytesPair { first: name.into(), second: value.into() })
            .collect();
        self.wait_for_procedure(self.write_to_master(request).await?.proc_id).await
    }

    /// Sets the most bytes that each server ships in a second, and keeps the rest of the peer.
    pub(crate) async fn set_peer_bandwidth(&self, id: &str, bytes: Option<u64>) -> Result<()> {
        self.shared.guard.check_cluster()?;
        let mut peer_config = self
            .read_from_master(pb::GetReplicationPeerConfigRequest { peer_id: id.into() })
            .await?
            .peer_config;
        peer_config.bandwidth = Some(bytes.unwrap_or(0).try_into().unwrap_or(i64::MAX));
        let request = pb::UpdateReplicationPeerConfigRequest { peer_id: id.into(), peer_config };
        self.wait_for_procedure(self.write_to_master(request).await?.proc_id).await
    }

    pub(crate) async fn remove_peer(&self, id: &str) -> Result<()> {
        self.shared.guard.check_cluster()?;
        let request = pb::RemoveReplicationPeerRequest { peer_id: id.into() };
        self.wait_for_procedure(self.write_to_master(request).await?.proc_id).await
    }

    pub(crate) async fn set_peer_enabled(&self, id: &str, is_enabled: bool) -> Result<()> {
        self.shared.guard.check_cluster()?;
        let peer_id = id.into();
        let procedure = match is_enabled {
            true => {
                self.write_to_master(pb::EnableReplicationPeerRequest { peer_id }).await?.proc_id
            }
            false => {
                self.write_to_master(pb::DisableReplicationPeerRequest { peer_id }).await?.proc_id
            }
        };
        self.wait_for_procedure(procedure).await
    }

    /// Connects to another cluster as the same user, through the same proxy and host map. The new
    /// client can never write.
    pub(crate) async fn connect_to_peer(&self, address: ClusterAddress) -> Result<Client> {
        let own = &self.shared;
        let registry = Registry::new(address, None, own.pool.clone());
        let shared = ClientState {
            cluster_id: registry.cluster_id().await?,
            user: own.user.clone(),
            version: Default::default(),
            clocks: Default::default(),
            web: own.web.clone(),
            pool: own.pool.clone(),
            locator: Locator::new(registry, own.pool.clone()),
            guard: WriteGuard::new(Access::Sealed),
            max_cell_size: own.max_cell_size,
            nonce_group: own.nonce_group,
            background: own.background.clone(),
        };
        Ok(Client { shared: Arc::new(shared), ..self.clone() })
    }
}
