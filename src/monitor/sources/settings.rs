//! Handler counts and queue limits. No metric has them, so they are derived from the settings.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::client::admin::Version;
use crate::monitor::queues::PerPool;

pub const PATH: &str = "/conf?format=json";
pub const CALL_LOG: &str = "hbase.regionserver.slowlog.buffer.enabled";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub pools: PerPool<Limits>,
    /// The general pool's parts, if it is split.
    pub lanes: Option<PerPool<Limits>>,
    /// How each pool shares its calls out and orders them, such as `balanced FIFO`.
    pub executors: PerPool<String>,
    /// Such as `Netty`.
    pub transport: String,
    /// The threads that read calls, unless that depends on the host.
    pub readers: Option<u64>,
    /// Of all the calls that wait or run.
    pub max_held_bytes: u64,
    /// A store with this many files holds up its region's flush.
    pub blocking_files: Option<u64>,
    pub keeps_call_log: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    pub places: Option<u64>,
    pub handlers: u64,
}

#[derive(Deserialize)]
struct Conf {
    properties: Vec<Property>,
}

#[derive(Deserialize)]
struct Property {
    key: String,
    value: Option<String>,
}

/// Whether each of these settings is `true`.
pub fn switches<const N: usize>(body: &str, names: [&str; N]) -> Option<[bool; N]> {
    let conf: Conf = serde_json::from_str(body).ok()?;
    let is_on = |own: &Property| {
        own.value.as_ref().is_some_and(|own| own.trim().eq_ignore_ascii_case("true"))
    };
    Some(names.map(|name| conf.properties.iter().any(|own| own.key == name && is_on(own))))
}

/// A pool's handlers and queues, as counts.
#[derive(Clone, Copy)]
struct Shape {
    handlers: f32,
    queues: f32,
}

impl Shape {
    fn new(handlers: f32, factor: f32, is_split: bool) -> Self {
        let least = if is_split { 2.0 } else { 1.0 };
        let queues = (handlers * factor.min(1.0)).round().max(least);
        Self { handlers: handlers.max(least).max(queues), queues }
    }

    /// Read, write and scan, as HBase's RWQueueRpcExecutor rounds them.
    fn split(self, read_ratio: f32, scan_ratio: f32) -> PerPool<Self> {
        let writers = |count: f32| (count - (count * read_ratio).round().max(1.0)).max(1.0);
        let write_queues = writers(self.queues);
        let write =
            Self { handlers: writers(self.handlers).max(write_queues), queues: write_queues };
        let queues = self.queues - write_queues;
        let handlers = (self.handlers - writers(self.handlers)).max(queues);
        let scan = match (queues * scan_ratio).floor() {
            own if own >= 1.0 && own < queues => {
                Self { handlers: (handlers * scan_ratio).floor(), queues: own }
            }
            _ => Self { handlers: 0.0, queues: 0.0 },
        };
        [Self { handlers: handlers - scan.handlers, queues: queues - scan.queues }, write, scan]
    }
}

impl Settings {
    pub fn uses_codel(&self) -> bool {
        self.executors[0].contains("CoDel")
    }

    /// The fewest busy general handlers at which calls can begin to queue.
    pub(super) fn smallest_pool(&self) -> u64 {
        let lanes = self.lanes.iter().flatten().map(|lane| lane.handlers).filter(|&own| own > 0);
        lanes.min().unwrap_or(self.pools[0].handlers)
    }

    pub(super) fn parse(body: &str, hbase_version: &str) -> Option<Self> {
        let conf: Conf = serde_json::from_str(body).ok()?;
        let pairs = conf.properties.iter();
        let settings = pairs.filter_map(|pair| Some((&*pair.key, pair.value.as_deref()?.trim())));
        Some(Self::derive(&settings.collect(), hbase_version))
    }

    pub(in crate::monitor) fn derive(settings: &HashMap<&str, &str>, hbase_version: &str) -> Self {
        let text = |name: &str| settings.get(name).copied();
        let number = |name: &str| text(name)?.parse::<f32>().ok().filter(|own| own.is_finite());
        let count = |name: &str| text(name)?.parse::<u64>().ok();
        let rpc = |name: &str| number(&format!("hbase.ipc.server.{name}"));
        let handlers = [("handler", 30.0), ("metahandler", 20.0), ("replication.handler", 3.0)]
            .map(|(pool, usual)| {
                number(&format!("hbase.regionserver.{pool}.count")).unwrap_or(usual)
            });
        let Version(version) = Version::of(hbase_version);
        // Before these releases each queue's default limit counted all of its pool's handlers.
        let shares_limit = version >= [2, 6, 5] || ([2, 5, 14]..[2, 6, 0]).contains(&version);
        // Another scheduler, such as Phoenix's, has limits of its own.
        let scheduler = text("hbase.region.server.rpc.scheduler.factory.class");
        let is_usual = scheduler.is_none_or(|class| class.ends_with(".SimpleRpcSchedulerFactory"));

        let read_ratio = rpc("callqueue.read.ratio").filter(|&ratio| ratio > 0.0);
        let is_split = [read_ratio.is_some(), rpc("metacallqueue.read.ratio") != Some(0.0), false];
        let factor = rpc("callqueue.handler.factor").unwrap_or(0.1);
        let shapes: PerPool<_> =
            std::array::from_fn(|at| Shape::new(handlers[at], factor, is_split[at]));
        let limits = |pool: usize, part: Shape| {
            let Shape { handlers, queues } = shapes[pool];
            let usual = 10.0 * if shares_limit { (handlers / queues).floor() } else { handlers };
            let name = format!("{}max.callqueue.length", ["", "priority.", "replication."][pool]);
            let places = (part.queues * rpc(&name).unwrap_or(usual)) as u64;
            Limits { places: is_usual.then_some(places), handlers: part.handlers as u64 }
        };
        let lanes = read_ratio
            .map(|ratio| shapes[0].split(ratio, rpc("callqueue.scan.ratio").unwrap_or(0.0)));

        let order = match text("hbase.ipc.server.callqueue.type").unwrap_or("fifo") {
            "fifo" => "FIFO",
            "codel" => "CoDel",
            other => other,
        };
        let executors = std::array::from_fn(|pool| match (is_usual, is_split[pool]) {
            (false, _) => "custom scheduler".into(),
            (_, is_split) => {
                let order = if pool == 0 || is_split { order } else { "FIFO" };
                format!("{} {order}", if is_split { "read/write" } else { "balanced" })
            }
        });
        let is_simple = text("hbase.rpc.server.impl")
            .map_or(version < [2, 0, 0], |own| own.ends_with(".SimpleRpcServer"));
        let netty_threads = count("hbase.netty.eventloop.rpcserver.thread.count");
        Self {
            pools: std::array::from_fn(|pool| limits(pool, shapes[pool])),
            lanes: lanes.map(|lanes| lanes.map(|lane| limits(0, lane))),
            executors,
            transport: if is_simple { "NIO" } else { "Netty" }.into(),
            readers: match is_simple {
                true => count("hbase.ipc.server.read.threadpool.size").or(Some(10)),
                false => count("hbase.netty.worker.count").or(netty_threads).filter(|&own| own > 0),
            },
            max_held_bytes: count("hbase.ipc.server.max.callqueue.size").unwrap_or(1 << 30),
            blocking_files: count("hbase.hstore.blockingStoreFiles"),
            keeps_call_log: text(CALL_LOG).is_some_and(|own| own.eq_ignore_ascii_case("true")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn places(settings: &[(&str, &str)], version: &str) -> PerPool<Option<u64>> {
        Settings::derive(&settings.iter().copied().collect(), version).pools.map(|pool| pool.places)
    }

    #[test]
    fn the_default_limits_depend_on_the_version() {
        assert_eq!(places(&[], "2.6.1-hadoop3"), [900, 400, 30].map(Some));
        for (version, general) in [("2.4.17", 900), ("2.5.14", 300), ("2.6.4", 900), ("3.0.0", 300)]
        {
            assert_eq!(places(&[], version)[0], Some(general), "{version}");
        }
    }

    #[test]
    fn a_configured_limit_is_per_queue_and_a_foreign_scheduler_has_none() {
        assert_eq!(
            places(&[("hbase.ipc.server.max.callqueue.length", "50")], "2.6.1")[0],
            Some(150)
        );
        let phoenix = [("hbase.region.server.rpc.scheduler.factory.class", "x.Y")];
        assert_eq!(places(&phoenix, "2.6.1"), [None; 3]);
    }

    #[test]
    fn scans_get_handlers_of_their_own_only_if_a_queue_is_left_for_them() {
        let lanes = |factor| {
            let settings = [
                ("hbase.ipc.server.callqueue.handler.factor", factor),
                ("hbase.ipc.server.callqueue.read.ratio", "0.4"),
                ("hbase.ipc.server.callqueue.scan.ratio", "0.5"),
            ];
            Settings::derive(&settings.into(), "2.6.1").lanes.unwrap().map(|lane| lane.handlers)
        };
        assert_eq!((lanes("0.1"), lanes("0.5")), ([12, 18, 0], [6, 18, 6]));
    }
}
