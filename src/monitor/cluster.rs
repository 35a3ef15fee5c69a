//! The state of a cluster, built up from its samples.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use super::events::{EventKind, find_region_events};
use super::heat_map::HeatMap;
use super::region::RegionTotals;
use super::{
    GroupMembers, HISTORY_LEN, RegionView, Sample, SampleData, Server, TableMemstoreLimits,
    UnixTime, verdict,
};
use crate::client::admin::{
    ClusterStatus, DEFAULT_GROUP, Procedures, RegionKey, TableEntry, TableState,
};
use crate::client::{Error, Result, ServerAddress, TableName};
use crate::lens::Lenses;

/// The last successful answer from one source, and the error since then, if there was one.
#[derive(Debug, Clone, Default)]
pub struct LastKnown<T> {
    pub value: T,
    /// When `value` arrived. It is `None` until the first successful answer.
    pub as_of: Option<UnixTime>,
    pub failure: Option<Error>,
}

impl<T> LastKnown<T> {
    pub(super) fn update(&mut self, answer: Result<T>, at: UnixTime) {
        match answer {
            Ok(value) => *self = Self { value, as_of: Some(at), failure: None },
            Err(error) => self.failure = Some(error),
        }
    }

    pub fn age(&self, now: UnixTime) -> Option<Duration> {
        self.as_of.map(|as_of| now.since(as_of))
    }
}

/// A table with its regions and their loads.
#[derive(Debug, Clone)]
pub struct Table {
    pub name: TableName,
    pub state: Option<TableState>,
    /// The regions in key order. There are none while only the table's name is known.
    pub regions: Vec<Arc<RegionView>>,
    /// The read-only copies of the regions, in key order. They count in no total of the table.
    pub replicas: Vec<Arc<RegionView>>,
    /// How many of the regions are not open.
    pub in_transition: usize,
    pub totals: RegionTotals,
}

/// Everything that is known about a cluster at one time.
#[derive(Debug, Clone, Default)]
pub struct Cluster {
    /// The time of the newest sample.
    pub now: UnixTime,
    /// How many seconds have been sampled.
    pub ticks: u64,
    /// The time of each second in the servers' histories, oldest first.
    tick_times: VecDeque<UnixTime>,
    /// Changes whenever `tables` is rebuilt or the server groups change, so that a view knows when
    /// to recompute what it has cached. It holds the time of the last change and their number.
    pub revision: (UnixTime, u64),
    pub catalog: LastKnown<Arc<Vec<TableEntry>>>,
    pub status: LastKnown<Arc<ClusterStatus>>,
    pub procedures: LastKnown<Arc<Procedures>>,
    pub disabled_peers: LastKnown<Vec<String>>,
    pub(super) memstore_limits: TableMemstoreLimits,
    /// The group of each server that is not in the default group.
    server_groups: HashMap<ServerAddress, String>,
    /// The tables by name, with the system tables last.
    pub tables: Vec<Table>,
    /// The region servers, both live and dead.
    pub servers: BTreeMap<ServerAddress, Server>,
    pub master: Option<(ServerAddress, Server)>,
    /// The primary regions that should be on a server and are not.
    pub unassigned: Vec<Arc<RegionView>>,
    pub heat_map: HeatMap,
    /// Whether this state was rebuilt from recorded samples, which hold no filters and no keys.
    pub is_from_recording: bool,
}

impl Cluster {
    pub fn apply(&mut self, Sample { at, data }: Sample) {
        self.now = self.now.max(at);
        match data {
            SampleData::TableNames(names) if self.catalog.as_of.is_none() => {
                let entry = |name| TableEntry::new(name, Vec::new());
                self.catalog.value = Arc::new(names.into_iter().map(entry).collect());
                self.rebuild_tables();
            }
            SampleData::TableNames(_) => {}
            SampleData::Catalog(tables) => {
                if let Ok(tables) = &tables {
                    find_region_events(&self.catalog.value, tables, |address, kind| {
                        if let Some(server) = self.servers.get_mut(address) {
                            server.events.add(at, kind);
                        }
                    });
                }
                self.catalog.update(tables, at);
                self.rebuild_tables();
            }
            SampleData::CatalogUnchanged => self.catalog.update(Ok(self.catalog.value.clone()), at),
            SampleData::Status(status) => {
                self.status.update(status, at);
                self.update_servers(at);
                self.rebuild_tables();
                self.heat_map.record(&self.tables, at);
            }
            SampleData::Procedures(procedures) => self.procedures.update(procedures, at),
            SampleData::DisabledPeers(peers) => self.disabled_peers.update(peers, at),
            SampleData::MemstoreLimits(limits) => self.memstore_limits = limits,
            SampleData::Groups(groups) => {
                self.server_groups.clear();
                for GroupMembers { name, servers } in groups {
                    let members = servers.into_iter().filter(|_| name != DEFAULT_GROUP);
                    self.server_groups.extend(members.map(|server| (server, name.clone())));
                }
                self.revision = (self.now, self.revision.1 + 1);
            }
            SampleData::Server(address, data) => {
                let master = self.master.as_mut().filter(|(master, _)| *master == address);
                if let Some(server) =
                    self.servers.get_mut(&address).or(master.map(|(_, master)| master))
                {
                    server.apply(data, at);
                }
            }
            SampleData::Tick => {
                self.ticks += 1;
                if self.tick_times.len() == HISTORY_LEN {
                    self.tick_times.pop_front();
                }
                self.tick_times.push_back(at);
                let master = self.master.iter_mut().map(|(_, master)| master);
                self.servers.values_mut().chain(master).for_each(|server| server.tick(at));
                verdict::update_verdicts(self);
            }
        }
    }

    /// Returns how many seconds the servers' histories hold.
    pub fn history_len(&self) -> usize {
        self.tick_times.len()
    }

    /// Returns the time of the history's entry that is so many seconds before its newest.
    pub fn time_of_second(&self, seconds_ago: usize) -> Option<UnixTime> {
        self.tick_times.iter().rev().nth(seconds_ago).copied()
    }

    /// Returns how many seconds before its newest entry the history shows this time. It is `None`
    /// if the history does not reach back so far.
    pub fn seconds_ago(&self, time: UnixTime) -> Option<usize> {
        let is_covered = time + Duration::from_secs(1) >= *self.tick_times.front()?;
        let index = self.tick_times.partition_point(|&tick| tick < time);
        is_covered.then(|| self.tick_times.len().saturating_sub(index + 1))
    }

    pub fn hbase_version(&self) -> Option<&str> {
        self.status.as_of.map(|_| self.status.value.version.as_str())
    }

    pub fn table(&self, name: &TableName) -> Option<&Table> {
        self.tables.iter().find(|table| table.name == *name)
    }

    pub fn region(&self, table: &TableName, key: RegionKey) -> Option<&Arc<RegionView>> {
        let table = self.table(table)?;
        table.regions.iter().chain(&table.replicas).find(|region| region.key == key)
    }

    /// Describes a region in words, or names it by its key if it is gone.
    pub fn describe_region(&self, table: &TableName, key: RegionKey, lenses: &Lenses) -> String {
        match self.region(table, key) {
            Some(view) => lenses.describe_region(&view.region),
            None => format!("{table} region {key}"),
        }
    }

    /// Returns the region servers, and then the master.
    pub fn servers_and_master(&self) -> impl Iterator<Item = (&ServerAddress, &Server)> + Clone {
        self.servers.iter().chain(self.master.iter().map(|(address, master)| (address, master)))
    }

    /// Finds a region server or the master by its address.
    pub fn server_or_master(&self, address: &ServerAddress) -> Option<&Server> {
        let master = self.master.as_ref().filter(|(master, _)| master == address);
        self.servers.get(address).or(master.map(|(_, master)| master))
    }

    /// Returns the server after or before `current`, wrapping around at the ends. The master counts
    /// as the last server.
    pub fn adjacent_server<'a>(
        &'a self,
        current: &'a ServerAddress,
        is_next: bool,
    ) -> &'a ServerAddress {
        let addresses: Vec<_> = self.servers_and_master().map(|(address, _)| address).collect();
        let index = addresses.iter().position(|&address| address == current).unwrap_or(0);
        let step = if is_next { 1 } else { addresses.len().saturating_sub(1) };
        (index + step).checked_rem(addresses.len()).map_or(current, |index| addresses[index])
    }

    /// Returns the server's group, or `None` if no server is known to be outside the default group.
    pub fn group_of(&self, server: &ServerAddress) -> Option<&str> {
        let group = self.server_groups.get(server).map_or(DEFAULT_GROUP, String::as_str);
        (!self.server_groups.is_empty()).then_some(group)
    }

    /// Returns the short name under which a server is shown.
    pub fn label(&self, server: &ServerAddress) -> String {
        self.server_or_master(server)
            .map_or_else(|| server.to_string(), |known| known.label.clone())
    }

    /// Updates the list of servers from the master's status.
    fn update_servers(&mut self, at: UnixTime) {
        let status = &*self.status.value;
        let oldest_start_code = status.oldest_start_code();
        let mut known = std::mem::take(&mut self.servers);
        for report in &status.servers {
            let mut server = known.remove(&report.address).unwrap_or_default();
            server.apply_report(report, oldest_start_code, at);
            server.is_dead = false;
            // One failed request must not take the mark away.
            if status.drained_servers.is_some() {
                server.is_drained = status.is_drained(&report.address);
            }
            self.servers.insert(report.address.clone(), server);
        }
        for address in &status.dead_servers {
            let mut server = known.remove(address).unwrap_or_default();
            if !std::mem::replace(&mut server.is_dead, true) && server.report.is_some() {
                server.events.add(at, EventKind::Died);
            }
            self.servers.insert(address.clone(), server);
        }
        self.master = status.master.as_ref().map(|master| {
            let previous = self.master.take().filter(|(address, _)| *address == master.address);
            let mut server = previous.map(|(_, server)| server).unwrap_or_default();
            server.label = "master".into();
            (master.address.clone(), server)
        });
    }

    /// Rebuilds the tables and regions from the catalog and the master's status.
    fn rebuild_tables(&mut self) {
        self.revision = (self.now, self.revision.1 + 1);
        self.unassigned.clear();
        let catalog = self.catalog.value.clone();
        let mut views = self.update_views(&catalog).into_iter().flatten();
        for entry in catalog.iter() {
            let regions: Vec<_> = views.by_ref().take(entry.regions.len()).collect();
            let replicas = views.by_ref().take(entry.replicas.len()).collect();
            let (mut totals, mut in_transition) = (RegionTotals::default(), 0);
            for view in &regions {
                totals.add(view);
                in_transition += usize::from(!view.state.is_open());
                if view.server.is_none() && entry.state != Some(TableState::Disabled) {
                    self.unassigned.push(view.clone());
                }
            }
            let (name, state) = (entry.name.clone(), entry.state);
            self.tables.push(Table { name, state, regions, replicas, in_transition, totals });
        }
        self.tables
            .sort_by(|a, b| (a.name.is_system(), &a.name).cmp(&(b.name.is_system(), &b.name)));
        let short_labels = short_labels(self.servers.keys());
        self.servers
            .values_mut()
            .zip(short_labels)
            .for_each(|(server, label)| server.label = label);
    }

    /// Empties the tables, gives each server its regions, and returns a view of every region and
    /// replica in the order of the catalog.
    ///
    /// To be quick on a large cluster, it changes the old views in place, and goes through the
    /// loads server by server.
    fn update_views(&mut self, catalog: &[TableEntry]) -> Vec<Option<Arc<RegionView>>> {
        let mut old_views: HashMap<_, _> =
            self.tables.drain(..).map(|table| (table.name, table.regions)).collect();
        for server in self.servers.values_mut() {
            server.regions.clear();
            server.totals = RegionTotals::default();
        }
        let transitions = self.status.value.transitions.iter();
        let transitions: HashMap<_, _> =
            transitions.map(|transition| (RegionKey::of(&transition.region), transition)).collect();
        let (mut views, mut by_server) = (Vec::new(), HashMap::<_, Vec<_>>::new());
        for table in catalog {
            let mut old_views = old_views.remove(&table.name).into_iter().flatten();
            for entry in table.regions.iter().chain(table.replicas.iter().map(|replica| &replica.0))
            {
                let old = old_views.next().filter(|old| old.region == entry.region);
                let mut view = old.unwrap_or_else(|| Arc::new(RegionView::from(entry.clone())));
                let changed = Arc::make_mut(&mut view);
                changed.set_place(entry, transitions.get(&changed.key).copied());
                match &entry.server {
                    Some(address) => {
                        by_server.entry(address).or_default().push((views.len(), view));
                        views.push(None);
                    }
                    None => {
                        changed.set_loads(None);
                        views.push(Some(view));
                    }
                }
            }
        }
        for (address, own_views) in by_server {
            // `hbase:meta` can name a server that the master does not list.
            let server = self.servers.entry(address.clone()).or_default();
            for (index, mut view) in own_views {
                server.attach(&mut view, self.status.failure.is_none());
                views[index] = Some(view);
            }
        }
        views
    }
}

/// Labels each server with the first part of its host name, or with its whole address if that part
/// is not unique.
fn short_labels<'a>(servers: impl Iterator<Item = &'a ServerAddress> + Clone) -> Vec<String> {
    let mut uses = HashMap::<_, usize>::new();
    servers.clone().for_each(|server| *uses.entry(server.short_host()).or_default() += 1);
    let label = |server: &ServerAddress| match uses[server.short_host()] {
        1 => server.short_host().into(),
        _ => server.to_string(),
    };
    servers.map(label).collect()
}

#[cfg(test)]
mod tests {
    use crate::monitor::scenario::Scenario;

    #[test]
    fn a_restart_or_a_move_leaves_a_gap_in_the_rates_and_never_a_spike() {
        let mut scenario = Scenario::healthy();
        let rate =
            |scenario: &Scenario| scenario.cluster.tables[0].regions[0].rate.map(|rate| rate.reads);
        assert_eq!(rate(&scenario), Some(700.0));
        // The new process has already counted more than the old one had.
        (scenario.start_code, scenario.counts[0].reads) = (2, 9_000_000);
        let after_restart = [(); 2].map(|()| rate(scenario.advance(1)));
        (scenario.region_servers[0], scenario.counts[0].reads) = (Some(2), 0);
        let after_move = [(); 2].map(|()| rate(scenario.advance(1)));
        assert_eq!([after_restart, after_move], [[None, Some(700.0)]; 2]);
    }
}
