//! What happened on a server: restarts, moves, splits, merges and compactions. HBase announces none
//! of these, so they are found by comparing each sample with the one before.

use std::collections::VecDeque;
use std::mem::discriminant;
use std::time::Duration;

use super::{Cluster, HISTORY_LEN, Server, UnixTime, overlapping_regions};
use crate::client::admin::{RegionEntry, RegionKey, RegionLoad, RegionLoads, TableEntry};
use crate::client::{Region, ServerAddress};
use crate::lens::Lenses;
use crate::lens::units::format_count;

#[derive(Debug, Clone, PartialEq)]
pub enum EventKind {
    Died,
    Restarted,
    /// An admin operation that this program began, with its title.
    Operation(String),
    /// This region was split in two.
    Split(Region),
    /// This region was made by a merge.
    Merged(Region),
    /// The region left the server. It has no new server if it was closed or is still moving.
    Left(Region, Option<ServerAddress>),
    /// The region was opened on the server. It came from the other one, if that is known.
    Arrived(Region, Option<ServerAddress>),
    Compacted(RegionKey),
}

impl EventKind {
    /// A move is an event on both of its servers. A list for the whole cluster has it only for the
    /// server that the region left, and so leaves out these.
    pub fn is_arrival_of_a_move(&self) -> bool {
        matches!(self, Self::Arrived(_, Some(_)))
    }

    fn is_same_but_for_region(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Left(_, a), Self::Left(_, b)) | (Self::Arrived(_, a), Self::Arrived(_, b)) => {
                a == b
            }
            _ => discriminant(self) == discriminant(other),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Event {
    /// When the event was seen, which can be some seconds after it happened.
    pub at: UnixTime,
    pub kind: EventKind,
    /// To how many more regions the same happened at that time.
    pub other_regions: usize,
}

impl Event {
    pub fn new(at: UnixTime, kind: EventKind) -> Self {
        Self { at, kind, other_regions: 0 }
    }

    /// Says what happened, as in `moved to rs-2: shop:orders (keys g to p)`.
    pub fn describe(&self, server: &Server, cluster: &Cluster, lenses: &Lenses) -> String {
        let label = |server| cluster.label(server);
        let (happening, region) = match &self.kind {
            EventKind::Died => return "declared dead by the master".into(),
            EventKind::Restarted => return "restarted".into(),
            EventKind::Operation(title) => return format!("you began: {title}"),
            EventKind::Split(region) => ("split".into(), Some(region)),
            EventKind::Merged(region) => ("made by a merge".into(), Some(region)),
            EventKind::Left(region, Some(to)) => (format!("moved to {}", label(to)), Some(region)),
            EventKind::Left(region, None) => ("closed".into(), Some(region)),
            EventKind::Arrived(region, Some(from)) => {
                (format!("moved here from {}", label(from)), Some(region))
            }
            EventKind::Arrived(region, None) => ("opened".into(), Some(region)),
            EventKind::Compacted(key) => {
                ("compacted".into(), server.region(*key).map(|view| &view.region))
            }
        };
        let region = region.map_or("a region".into(), |region| lenses.describe_region(region));
        match self.other_regions {
            0 => format!("{happening}: {region}"),
            others => format!("{happening}: {region}, and {}", format_count(others, "more region")),
        }
    }
}

/// One server's events, for as long as its metrics are kept.
#[derive(Debug, Clone, Default)]
pub struct EventLog(VecDeque<Event>);

impl EventLog {
    pub fn iter(&self) -> impl Iterator<Item = &Event> + Clone {
        self.0.iter()
    }

    pub(super) fn add(&mut self, at: UnixTime, kind: EventKind) {
        let mut same_time = self.0.iter_mut().rev().take_while(|event| event.at == at);
        match same_time.find(|event| event.kind.is_same_but_for_region(&kind)) {
            Some(event) => event.other_regions += 1,
            None => self.0.push_back(Event::new(at, kind)),
        }
    }

    pub(super) fn drop_expired(&mut self, now: UnixTime) {
        let kept = Duration::from_secs(HISTORY_LEN as u64);
        while self.0.pop_front_if(|event| now.since(event.at) > kept).is_some() {}
    }

    /// Adds the compactions that made progress or ended between two reports of the server.
    pub(super) fn add_compactions(
        &mut self,
        before: &RegionLoads,
        now: &RegionLoads,
        at: UnixTime,
    ) {
        let has_compacted = |before: &RegionLoad, now: &RegionLoad| {
            now.files < before.files
                || now.major_compaction_ms > before.major_compaction_ms
                || (now.compacted_cells != before.compacted_cells && now.compacted_cells > 0)
        };
        let compacted = now
            .iter()
            .filter(|(key, now)| before.get(key).is_some_and(|before| has_compacted(before, now)));
        let mut keys: Vec<_> = compacted.map(|(&key, _)| key).collect();
        keys.sort();
        keys.into_iter().for_each(|key| self.add(at, EventKind::Compacted(key)));
    }
}

/// Reports the moves, splits and merges between two readings of `hbase:meta`, each with the server
/// on which it happened. Both lists are sorted by name.
pub(super) fn find_region_events(
    before: &[TableEntry],
    now: &[TableEntry],
    mut report: impl FnMut(&ServerAddress, EventKind),
) {
    let mut report = |server: &Option<ServerAddress>, kind| {
        if let Some(server) = server {
            report(server, kind);
        }
    };
    for table in now {
        let Ok(index) = before.binary_search_by(|old| old.name.cmp(&table.name)) else { continue };
        let old_regions = &before[index].regions;
        // One region in place of many is a truncated table, and not a merge.
        if *old_regions == table.regions || (table.regions.len() == 1 && old_regions.len() > 2) {
            continue;
        }
        for RegionEntry { region, server, .. } in &table.regions {
            let (start, end) = (region.keys().start(), region.keys().end());
            let overlap = overlapping_regions(old_regions, |old| &old.region, start, end);
            match old_regions.get(overlap).unwrap_or_default() {
                [old] if old.region == *region && old.server != *server => {
                    report(&old.server, EventKind::Left(region.clone(), server.clone()));
                    report(server, EventKind::Arrived(region.clone(), old.server.clone()));
                }
                // Only the lower half reports a split, so that it counts once.
                [old] if old.region.keys().start() == start && old.region.keys().end() != end => {
                    report(&old.server, EventKind::Split(old.region.clone()))
                }
                [first, _, ..] => {
                    let server = if server.is_some() { server } else { &first.server };
                    report(server, EventKind::Merged(region.clone()))
                }
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::KeyRange;
    use crate::client::admin::RegionState;
    use crate::monitor::scenario::{Scenario, address, region, region_key};

    fn kinds(scenario: &Scenario, server: u16) -> Vec<EventKind> {
        scenario.server(server).events.iter().map(|event| event.kind.clone()).collect()
    }

    #[test]
    fn a_move_a_compaction_and_a_restart_are_noticed_and_later_forgotten() {
        let mut scenario = Scenario::healthy();
        scenario.region_servers[0] = Some(3);
        scenario.advance(1).change_status = |status| {
            let loads = std::sync::Arc::make_mut(&mut status.servers[1].regions);
            loads.values_mut().for_each(|load| load.files = 1);
        };
        scenario.advance(2);
        assert_eq!(kinds(&scenario, 1), [EventKind::Left(region(0), Some(address(3)))]);
        assert_eq!(kinds(&scenario, 2), [EventKind::Compacted(region_key(1))]);
        scenario.start_code = scenario.now.0.unsigned_abs();
        scenario.advance(1);
        let arrived = EventKind::Arrived(region(0), Some(address(1)));
        assert_eq!(kinds(&scenario, 3), [arrived, EventKind::Restarted]);
        assert_eq!(kinds(scenario.advance(301), 3), []);
    }

    #[test]
    fn a_split_and_a_merge_count_once_and_a_truncation_does_not_count() {
        let table = |id, bounds: &[&str]| {
            let entry = |pair: &[&str]| RegionEntry {
                region: Region::from_parts(
                    region(0).table().clone(),
                    id,
                    "ab",
                    KeyRange::of_region(pair[0].as_bytes(), pair[1].as_bytes()),
                ),
                server: Some(address(1)),
                state: RegionState::OPEN,
            };
            [TableEntry::new(region(0).table().clone(), bounds.windows(2).map(entry).collect())]
        };
        let events = |before: &[TableEntry], now: &[TableEntry]| {
            let mut events = Vec::new();
            find_region_events(before, now, |_, kind| events.push(kind));
            events
        };
        let (whole, halves) = (table(1, &["", ""]), table(2, &["", "g", ""]));
        let region = whole[0].regions[0].region.clone();
        assert_eq!(events(&whole, &halves), [EventKind::Split(region.clone())]);
        assert_eq!(events(&halves, &whole), [EventKind::Merged(region)]);
        assert_eq!(events(&halves, &table(3, &["", "g", ""])), []);
        assert_eq!(events(&table(3, &["", "g", "p", ""]), &whole), []);
    }
}
