//! One line of the list, and the sums behind it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Add;
use std::sync::Arc;

use super::Mode;
use crate::client::admin::RegionLoad;
use crate::client::{Region, ServerAddress, TableName};
use crate::monitor::rates::Rate;
use crate::monitor::{Cluster, RegionView};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Subject {
    Region(Region),
    Table(TableName),
    Namespace(String),
    Server(ServerAddress),
    User(String),
    Client(String),
}

impl Subject {
    pub fn name(&self) -> String {
        match self {
            Self::Region(region) => region.encoded_name().into(),
            Self::Table(table) => table.to_string(),
            Self::Server(server) => server.to_string(),
            Self::Namespace(name) | Self::User(name) | Self::Client(name) => name.clone(),
        }
    }

    fn holds(&self, view: &RegionView) -> bool {
        match self {
            Self::Table(table) => view.region.table() == table,
            Self::Namespace(name) => view.region.table().namespace() == name,
            Self::Server(server) => view.server.as_ref() == Some(server),
            Self::Region(_) | Self::User(_) | Self::Client(_) => true,
        }
    }
}

/// A region stays as it is, since there can be 100,000 of them.
#[derive(Debug, Clone)]
pub enum Line {
    Region(Arc<RegionView>),
    Group(Box<Group>),
}

#[derive(Debug, Clone)]
pub struct Group {
    subject: Subject,
    /// Regions, or else a user's clients or a client's users.
    pub members: usize,
    rate: Option<Rate>,
    load: Option<RegionLoad>,
    /// In use, and in all.
    pub heap: Option<[u64; 2]>,
}

impl Line {
    pub fn subject(&self) -> Subject {
        match self {
            Self::Region(view) => Subject::Region(view.region.clone()),
            Self::Group(group) => group.subject.clone(),
        }
    }

    /// The server that it is, or is on.
    pub fn server(&self) -> Option<&ServerAddress> {
        match self {
            Self::Region(view) => view.server.as_ref(),
            Self::Group(group) => {
                if let Subject::Server(server) = &group.subject {
                    Some(server)
                } else {
                    None
                }
            }
        }
    }

    pub(super) fn region(&self) -> Option<&RegionView> {
        if let Self::Region(view) = self { Some(view) } else { None }
    }

    pub(super) fn group(&self) -> Option<&Group> {
        if let Self::Group(group) = self { Some(group) } else { None }
    }

    pub(super) fn rate(&self) -> Option<Rate> {
        self.group().map_or_else(|| self.region()?.rate, |group| group.rate)
    }

    pub(super) fn load(&self) -> Option<&RegionLoad> {
        self.group().map_or_else(|| self.region()?.load.as_ref(), |group| group.load.as_ref())
    }
}

impl Group {
    fn of<'a>(
        subject: Subject,
        regions: impl Iterator<Item = &'a Arc<RegionView>> + Clone,
    ) -> Self {
        let load = regions.clone().filter_map(|view| view.load).reduce(|a, b| RegionLoad {
            files: a.files.saturating_add(b.files),
            file_mib: a.file_mib.saturating_add(b.file_mib),
            uncompressed_mib: a.uncompressed_mib.saturating_add(b.uncompressed_mib),
            memstore_mib: a.memstore_mib.saturating_add(b.memstore_mib),
            ..RegionLoad::default()
        });
        let rate = regions.clone().filter_map(|view| view.rate).reduce(Add::add);
        Self { subject, members: regions.count(), rate, load, heap: None }
    }
}

pub(super) fn all(mode: Mode, within: &[Subject], cluster: &Cluster) -> Vec<Line> {
    let is_within = |view: &&Arc<RegionView>| within.iter().all(|subject| subject.holds(view));
    let groups: Vec<Group> = match mode {
        Mode::Region => {
            let regions = cluster.tables.iter().flat_map(|table| &table.regions).filter(is_within);
            return regions.cloned().map(Line::Region).collect();
        }
        Mode::Table => (cluster.tables.iter())
            .map(|own| {
                Group::of(Subject::Table(own.name.clone()), own.regions.iter().filter(is_within))
            })
            .filter(|group| group.members > 0)
            .collect(),
        Mode::Namespace => {
            let mut namespaces = BTreeMap::<_, Vec<_>>::new();
            for table in &cluster.tables {
                namespaces.entry(table.name.namespace()).or_default().extend(&table.regions);
            }
            let group = |(name, regions): (&str, Vec<_>)| {
                Group::of(Subject::Namespace(name.into()), regions.into_iter())
            };
            namespaces.into_iter().map(group).collect()
        }
        Mode::Server => (cluster.servers.iter().filter(|(_, server)| !server.is_dead))
            .map(|(address, server)| {
                let report = server.report.as_ref().map(|report| &report.value);
                let report = report.filter(|report| report.reported_ms.is_some());
                let heap = report.map(|own| [own.heap_used_bytes, own.heap_max_bytes]);
                let mut group = Group::of(Subject::Server(address.clone()), server.regions.iter());
                if server.regions.is_empty() && report.is_some() {
                    (group.rate, group.load) = (Some(Rate::IDLE), Some(RegionLoad::default()));
                }
                Group { heap, ..group }
            })
            .collect(),
        Mode::User | Mode::Client => clients(mode, within, cluster),
    };
    groups.into_iter().map(|group| Line::Group(Box::new(group))).collect()
}

fn clients(mode: Mode, within: &[Subject], cluster: &Cluster) -> Vec<Group> {
    let mut sums = BTreeMap::<&String, (BTreeSet<&String>, Option<Rate>)>::new();
    for server in cluster.servers.values().filter(|server| !server.is_dead) {
        let is_current = !server.is_stale() && cluster.status.failure.is_none();
        for load in server.report.iter().flat_map(|report| &report.value.clients) {
            let is_excluded = within.iter().any(|subject| match subject {
                Subject::User(user) => *user != load.user,
                Subject::Client(host) => *host != load.host,
                _ => false,
            });
            if is_excluded {
                continue;
            }
            let (own, other) = if mode == Mode::User {
                (&load.user, &load.host)
            } else {
                (&load.host, &load.user)
            };
            let (others, sum) = sums.entry(own).or_default();
            others.insert(other);
            let rate = server.client_rates.rate(&(load.user.clone(), load.host.clone()));
            *sum = sum.iter().copied().chain(rate.filter(|_| is_current)).reduce(Add::add);
        }
    }
    let subject = if mode == Mode::User { Subject::User } else { Subject::Client };
    let group = |(name, (others, rate)): (&String, (BTreeSet<_>, _))| Group {
        subject: subject(name.clone()),
        members: others.len(),
        rate,
        load: None,
        heap: None,
    };
    sums.into_iter().map(group).collect()
}
