//! All that is known of a cluster, joined from its samples.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use super::heat::Heat;
use super::region::Totals;
use super::{Fact, Moment, RegionView, Sample, Server, verdict};
use crate::client::admin::{
    ClusterStatus, Procedures, RegionEntry, RegionKey, TableEntry, TableState,
};
use crate::client::{Error, Result, ServerAddress, TableName};

/// The last good answer from one source, and the failure since then, if any.
#[derive(Debug, Clone, Default)]
pub struct Feed<T> {
    pub value: T,
    pub as_of: Option<Moment>,
    pub failure: Option<Error>,
}

impl<T> Feed<T> {
    pub(super) fn update(&mut self, answer: Result<T>, at: Moment) {
        match answer {
            Ok(value) => *self = Self { value, as_of: Some(at), failure: None },
            Err(error) => self.failure = Some(error),
        }
    }

    pub fn age(&self, now: Moment) -> Option<Duration> {
        self.as_of.map(|as_of| now.since(as_of))
    }
}

#[derive(Debug, Clone)]
pub struct Table {
    pub name: TableName,
    pub state: Option<TableState>,
    /// In key order. Empty while only the table's name is known.
    pub regions: Vec<Arc<RegionView>>,
    pub in_transition: usize,
    pub totals: Totals,
}

#[derive(Debug, Clone, Default)]
pub struct Cluster {
    /// The time of the newest sample.
    pub now: Moment,
    /// Grows with each second.
    pub ticks: u64,
    /// Tells the states of the tables and regions apart, for those who keep something derived.
    pub edition: (Moment, u64),
    pub catalog: Feed<Arc<Vec<TableEntry>>>,
    pub status: Feed<Arc<ClusterStatus>>,
    pub procedures: Feed<Arc<Procedures>>,
    pub disabled_peers: Feed<Vec<String>>,
    /// By name, with HBase's own last.
    pub tables: Vec<Table>,
    pub servers: BTreeMap<ServerAddress, Server>,
    pub master: Option<(ServerAddress, Server)>,
    /// Regions that should be on a server and are not.
    pub unassigned: Vec<Arc<RegionView>>,
    pub heat: Heat,
}

impl Cluster {
    pub fn apply(&mut self, Sample { at, fact }: Sample) {
        self.now = self.now.max(at);
        match fact {
            Fact::TableNames(names) if self.catalog.as_of.is_none() => {
                let entry = |name| TableEntry { name, state: None, regions: Vec::new() };
                self.catalog.value = Arc::new(names.into_iter().map(entry).collect());
                self.join();
            }
            Fact::TableNames(_) => {}
            Fact::Catalog(tables) => {
                self.catalog.update(tables, at);
                self.join();
            }
            Fact::CatalogUnchanged => self.catalog.update(Ok(self.catalog.value.clone()), at),
            Fact::Status(status) => {
                self.status.update(status, at);
                self.list_servers(at);
                self.join();
                self.heat.note(&self.tables, at);
            }
            Fact::Procedures(procedures) => self.procedures.update(procedures, at),
            Fact::DisabledPeers(peers) => self.disabled_peers.update(peers, at),
            Fact::Server(address, fact) => {
                let master = self.master.as_mut().filter(|(master, _)| *master == address);
                if let Some(server) =
                    self.servers.get_mut(&address).or(master.map(|own| &mut own.1))
                {
                    server.apply(fact, at);
                }
            }
            Fact::Tick => {
                self.ticks += 1;
                let master = self.master.iter_mut().map(|(_, master)| master);
                self.servers.values_mut().chain(master).for_each(|server| server.tick(at));
                verdict::judge(self);
            }
        }
    }

    pub fn hbase_version(&self) -> Option<&str> {
        self.status.as_of.map(|_| self.status.value.version.as_str())
    }

    pub fn table(&self, name: &TableName) -> Option<&Table> {
        self.tables.iter().find(|table| table.name == *name)
    }

    pub fn region(&self, table: &TableName, key: RegionKey) -> Option<&Arc<RegionView>> {
        self.table(table)?.regions.iter().find(|region| region.key == key)
    }

    /// The region servers, and then the master.
    pub fn processes(&self) -> impl Iterator<Item = (&ServerAddress, &Server)> + Clone {
        self.servers.iter().chain(self.master.iter().map(|(address, master)| (address, master)))
    }

    /// A region server or the master.
    pub fn process(&self, address: &ServerAddress) -> Option<&Server> {
        let master = self.master.as_ref().filter(|(master, _)| master == address);
        self.servers.get(address).or(master.map(|(_, master)| master))
    }

    /// The process after or before this one, going round.
    pub fn neighbour<'a>(&'a self, of: &'a ServerAddress, is_next: bool) -> &'a ServerAddress {
        let all: Vec<_> = self.processes().map(|(address, _)| address).collect();
        let at = all.iter().position(|&own| own == of).unwrap_or(0);
        let to =
            (at + if is_next { 1 } else { all.len().saturating_sub(1) }).checked_rem(all.len());
        to.map_or(of, |to| all[to])
    }

    pub fn label(&self, server: &ServerAddress) -> String {
        self.process(server).map_or_else(|| server.to_string(), |known| known.label.clone())
    }

    fn list_servers(&mut self, at: Moment) {
        let status = &*self.status.value;
        let mut known = std::mem::take(&mut self.servers);
        for report in &status.servers {
            let mut server = known.remove(&report.address).unwrap_or_default();
            server.note_report(report, at);
            server.is_dead = false;
            self.servers.insert(report.address.clone(), server);
        }
        for address in &status.dead_servers {
            let mut server = known.remove(address).unwrap_or_default();
            server.is_dead = true;
            self.servers.insert(address.clone(), server);
        }
        self.master = status.master.as_ref().map(|master| {
            let same = self.master.take().filter(|(address, _)| *address == master.address);
            let mut server = same.map(|(_, server)| server).unwrap_or_default();
            server.label = "master".into();
            (master.address.clone(), server)
        });
    }

    fn join(&mut self) {
        self.edition = (self.now, self.edition.1 + 1);
        // The old views go first, so that a large cluster is not held twice.
        self.tables.clear();
        self.unassigned.clear();
        for server in self.servers.values_mut() {
            (server.regions, server.totals) = Default::default();
        }
        let (catalog, status) = (self.catalog.value.clone(), self.status.value.clone());
        let moving =
            status.transitions.iter().map(|moving| (RegionKey::of(&moving.region), moving));
        let moving: HashMap<_, _> = moving.collect();
        for entry in catalog.iter() {
            let mut table = Table {
                name: entry.name.clone(),
                state: entry.state,
                regions: Vec::with_capacity(entry.regions.len()),
                in_transition: 0,
                totals: Totals::default(),
            };
            for region in &entry.regions {
                let mut view = RegionView::from(region.clone());
                if let Some(moving) = moving.get(&view.key) {
                    view.state = moving.state;
                    view.moving_since = moving.since_ms.map(Moment::from_millis);
                }
                let view = self.place(view, entry.state);
                table.in_transition += usize::from(!view.state.is_open());
                table.totals.add(&view);
                table.regions.push(view);
            }
            self.tables.push(table);
        }
        self.tables
            .sort_by(|a, b| (a.name.is_system(), &a.name).cmp(&(b.name.is_system(), &b.name)));
        let labels = labels(self.servers.keys());
        self.servers.values_mut().zip(labels).for_each(|(server, label)| server.label = label);
    }

    /// Adds its server's figures to a region, and the region to its server.
    fn place(&mut self, mut view: RegionView, table: Option<TableState>) -> Arc<RegionView> {
        let Some(address) = &view.server else {
            let view = Arc::new(view);
            self.unassigned.extend((table != Some(TableState::Disabled)).then(|| view.clone()));
            return view;
        };
        // Meta can name a server that the master does not.
        let server = self.servers.entry(address.clone()).or_default();
        let loads = server.report.as_ref().map(|report| &report.value.regions);
        view.load = loads.and_then(|loads| loads.get(&view.key)).copied();
        // The master goes on repeating a silent server's last report.
        if self.status.failure.is_none() && !server.is_stale() {
            view.rate = server.reported_rates.rate(&view.key);
        }
        let view = Arc::new(view);
        server.totals.add(&view);
        server.regions.push(view.clone());
        view
    }
}

impl From<RegionEntry> for RegionView {
    /// As `hbase:meta` alone knows it.
    fn from(RegionEntry { region, server, state }: RegionEntry) -> Self {
        let key = RegionKey::of(&region);
        Self { region, key, server, state, moving_since: None, load: None, rate: None }
    }
}

/// The first part of each host's name if that is enough, else the whole address.
fn labels<'a>(servers: impl Iterator<Item = &'a ServerAddress> + Clone) -> Vec<String> {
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
        let mut scenario = Scenario::calm();
        let rate =
            |scenario: &Scenario| scenario.cluster.tables[0].regions[0].rate.map(|rate| rate.reads);
        assert_eq!(rate(&scenario), Some(700.0));
        // The new process has already counted more than the old one had.
        (scenario.start_code, scenario.counts[0].reads) = (2, 9_000_000);
        let after_restart = [(); 2].map(|()| rate(scenario.pass(1)));
        (scenario.homes[0], scenario.counts[0].reads) = (Some(2), 0);
        let after_move = [(); 2].map(|()| rate(scenario.pass(1)));
        assert_eq!([after_restart, after_move], [[None, Some(700.0)]; 2]);
    }
}
