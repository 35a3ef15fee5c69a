//! Parses a server's `/conf` page into the settings that the monitor needs.

use std::collections::HashMap;

use serde::Deserialize;

use super::scheduler::{self, ExecutorKind, PoolLimits, QueueType, Scheduler};
use crate::client::admin::{ServerRole, Version};
use crate::monitor::MemstoreLimit;
use crate::monitor::queues::PerPool;

pub const PATH: &str = "/conf?format=json";
pub const CALL_LOG: &str = "hbase.regionserver.slowlog.buffer.enabled";
const MASTER_FACTORY: &str = "hbase.master.rpc.scheduler.factory.class";

/// The settings of one server that bear on its queues and on verdicts.
#[derive(Debug, Clone, PartialEq)]
pub struct ServerSettings {
    pub pools: PerPool<PoolLimits>,
    /// The limits of the read, write and scan queues, if the general pool is split.
    pub split_queues: Option<PerPool<PoolLimits>>,
    /// The limits of the pools that Phoenix's scheduler is known to add.
    pub phoenix_pools: PerPool<Option<PoolLimits>>,
    /// The executor of each pool.
    pub executors: PerPool<ExecutorKind>,
    /// The RPC server's implementation: `Netty` or `NIO`.
    pub transport: String,
    /// How many threads read calls from the network, or `None` if that depends on the host.
    pub readers: Option<u64>,
    /// The limit on the total size of all calls that are waiting or running.
    pub max_held_bytes: u64,
    /// A store with this many files delays its region's flush.
    pub blocking_files: Option<u64>,
    pub memstore_limit: Option<MemstoreLimit>,
    /// Whether the server keeps the logs of slow and of large calls.
    pub keeps_call_log: bool,
}

#[derive(Deserialize)]
pub(super) struct ConfPage {
    pub properties: Vec<Property>,
}

#[derive(Deserialize)]
pub(super) struct Property {
    pub key: String,
    pub value: Option<String>,
    /// The file that the value is from, or words such as `programmatically`.
    pub resource: Option<String>,
}

/// Finds one setting in a `/conf` page. Returns `None` if the page cannot be parsed, and
/// `Some(None)` if the setting is not set.
pub fn parse_value(body: &str, name: &str) -> Option<Option<String>> {
    let conf: ConfPage = serde_json::from_str(body).ok()?;
    Some(
        conf.properties
            .into_iter()
            .find(|property| property.key == name)
            .and_then(|property| property.value),
    )
}

/// Returns whether each of these settings is `true` in a `/conf` page.
pub fn parse_switches<const N: usize>(body: &str, names: [&str; N]) -> Option<[bool; N]> {
    let conf: ConfPage = serde_json::from_str(body).ok()?;
    let is_on = |property: &Property| {
        property.value.as_ref().is_some_and(|value| value.trim().eq_ignore_ascii_case("true"))
    };
    Some(
        names.map(|name| {
            conf.properties.iter().any(|property| property.key == name && is_on(property))
        }),
    )
}

impl ServerSettings {
    pub fn uses_codel(&self) -> bool {
        use ExecutorKind::{Balanced, ReadWrite};
        matches!(self.executors[0], Balanced(QueueType::CoDel) | ReadWrite(QueueType::CoDel))
    }

    /// Whether calls can wait in a sub-pool that the probe does not pass through.
    pub(super) fn has_unprobed_queues(&self) -> bool {
        self.split_queues.is_some() || self.phoenix_pools.iter().any(Option::is_some)
    }

    /// Returns the fewest busy general handlers at which calls can begin to queue.
    pub(super) fn smallest_handler_count(&self) -> u64 {
        let handler_counts = self
            .split_queues
            .iter()
            .flatten()
            .map(|queue| queue.handlers)
            .filter(|&count| count > 0);
        handler_counts.min().unwrap_or(self.pools[0].handlers)
    }

    pub(super) fn parse(body: &str, hbase_version: &str, role: ServerRole) -> Option<Self> {
        let conf: ConfPage = serde_json::from_str(body).ok()?;
        let pairs = conf.properties.iter();
        let settings = pairs.filter_map(|pair| Some((&*pair.key, pair.value.as_deref()?.trim())));
        let mut settings: HashMap<_, _> = settings.collect();
        if let Some(&factory) = settings.get(MASTER_FACTORY).filter(|_| role == ServerRole::Master)
        {
            settings.insert(scheduler::FACTORY, factory);
        }
        Some(Self::derive(&settings, hbase_version))
    }

    /// Works out the settings from a server's properties and its version's defaults.
    pub(in crate::monitor) fn derive(settings: &HashMap<&str, &str>, hbase_version: &str) -> Self {
        let text = |name: &str| settings.get(name).copied();
        let count = |name: &str| text(name)?.parse::<u64>().ok();
        let version = Version::parse(hbase_version);
        let Scheduler { pools, split_queues, phoenix_pools, executors } =
            Scheduler::derive(settings, version);
        let is_simple = text("hbase.rpc.server.impl")
            .map_or(version < Version([2, 0, 0]), |class| class.ends_with(".SimpleRpcServer"));
        let netty_threads = count("hbase.netty.eventloop.rpcserver.thread.count");
        Self {
            pools,
            split_queues,
            phoenix_pools,
            executors,
            transport: if is_simple { "NIO" } else { "Netty" }.into(),
            readers: match is_simple {
                true => count("hbase.ipc.server.read.threadpool.size").or(Some(10)),
                false => {
                    count("hbase.netty.worker.count").or(netty_threads).filter(|&count| count > 0)
                }
            },
            max_held_bytes: count("hbase.ipc.server.max.callqueue.size").unwrap_or(1 << 30),
            blocking_files: count("hbase.hstore.blockingStoreFiles"),
            memstore_limit: MemstoreLimit::from_settings(count),
            keeps_call_log: text(CALL_LOG).is_some_and(|value| value.eq_ignore_ascii_case("true")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_master_can_have_a_scheduler_of_its_own() {
        let body = format!(r#"{{"properties": [{{"key": "{MASTER_FACTORY}", "value": "x.Y"}}]}}"#);
        let capacity =
            |role| ServerSettings::parse(&body, "2.6.1", role).unwrap().pools[0].capacity;
        assert_eq!([ServerRole::Master, ServerRole::RegionServer].map(capacity), [None, Some(900)]);
    }
}
