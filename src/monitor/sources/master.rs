//! Samples the cluster-wide sources: the master's status, procedures, schemas and server groups, and
//! `hbase:meta`.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::server_sampler::ServerSampler;
use super::{DEADLINE, SamplerState, jittered, spawn};
use crate::client::admin::{ClusterStatus, ServerRole, TableEntry, TableSchema};
use crate::client::{Error, Result, ServerAddress};
use crate::monitor::{GroupMembers, MemstoreLimit, SampleData};

const STATUS_INTERVAL: Duration = Duration::from_millis(1500);
const LARGE_CLUSTER_INTERVAL: Duration = Duration::from_secs(10);
const LARGE_CLUSTER_REGIONS: usize = 2000;
const CATALOG_INTERVAL: Duration = Duration::from_secs(10);
/// Every move, split, new table and disabled table also shows in the master's status, which then
/// causes a read. So a large `hbase:meta` is seldom read without a cause.
const LARGE_CATALOG_INTERVAL: Duration = Duration::from_secs(60);
const PROCEDURES_INTERVAL: Duration = Duration::from_secs(2);
const GROUPS_INTERVAL: Duration = Duration::from_secs(60);
/// Refused writes cause a read of all schemas, but no more often than this.
const MIN_SCHEMAS_INTERVAL: Duration = Duration::from_secs(60);
/// Moving regions cause a read of the server groups, but no more often than this.
const MIN_GROUPS_INTERVAL: Duration = Duration::from_secs(5);
/// Only a restart of the master gives a cluster server groups, and the master logs each refusal.
const PAUSE_WITHOUT_GROUPS: Duration = Duration::from_secs(600);
/// A master that did not list the drained servers is not asked for this long, because it logs each
/// refusal.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(60);
/// After a costly read, the task pauses for this many times as long as the read took.
const PAUSE_FACTOR: u32 = 20;

/// The task that samples each server, by address, start code and web port. A restarted server gets
/// a new task, because its settings may have changed.
type ServerTasks = HashMap<(ServerAddress, u64, Option<u16>), AbortOnDropHandle<()>>;

/// Logs an error, or wraps a value so that the sample and the task can share it.
fn log_failure<T>(answer: Result<T>) -> Result<Arc<T>> {
    let log = |error: &Error| tracing::warn!(error = error.redacted(), "a sample failed");
    answer.inspect_err(log).map(Arc::new)
}

pub async fn poll_status(shared: Arc<SamplerState>) {
    let (hasher, mut last_placement) = (RandomState::new(), None);
    let mut tasks = ServerTasks::new();
    let (mut pause, mut next_drained_attempt) = (STATUS_INTERVAL, Instant::now());
    loop {
        let client = shared.client.with_deadline(DEADLINE.max(pause));
        let asks_for_drained = next_drained_attempt <= Instant::now();
        let status = log_failure(match asks_for_drained {
            true => client.cluster_status_with_drained().await,
            false => client.cluster_status().await,
        });
        if asks_for_drained && status.as_ref().is_ok_and(|read| read.drained_servers.is_none()) {
            next_drained_attempt = Instant::now() + PAUSE_AFTER_REFUSAL;
        }
        // The status is sent before the servers' tasks start, so that no sample arrives for an
        // unknown server.
        shared.send(SampleData::Status(status.clone()));
        if let Ok(status) = status {
            tasks = update_server_tasks(&shared, &status, tasks);
            // The sum of these hashes changes whenever a region moves, and `hbase:meta` is then
            // read again.
            let regions = status.servers.iter().flat_map(|server| {
                let server_hash = hasher.hash_one(&server.address);
                let hasher = &hasher;
                server.regions.keys().map(move |key| hasher.hash_one((server_hash, key)))
            });
            let placement = regions.fold(status.transitions.len() as u64, u64::wrapping_add);
            if last_placement.replace(placement).is_some_and(|last| last != placement) {
                shared.regions_moved.notify_one();
                shared.groups_may_have_changed.notify_one();
            }
            let regions: usize = status.servers.iter().map(|server| server.regions.len()).sum();
            let is_large = regions > LARGE_CLUSTER_REGIONS;
            pause = if is_large { LARGE_CLUSTER_INTERVAL } else { STATUS_INTERVAL };
        }
        sleep(pause.max(jittered(pause))).await;
    }
}

/// Starts a task for each new server, and stops the tasks of servers that have gone.
fn update_server_tasks(
    shared: &Arc<SamplerState>,
    status: &ClusterStatus,
    mut old: ServerTasks,
) -> ServerTasks {
    shared.server_count.store(status.servers.len(), Ordering::Relaxed);
    let reported = status.servers.iter().filter(|server| server.reported_ms.is_some());
    let servers = reported.map(|server| {
        (ServerRole::RegionServer, &server.address, server.start_code, server.web_port)
    });
    let master = status
        .master
        .iter()
        .map(|master| (ServerRole::Master, &master.address, master.start_code, master.web_port));
    let tasks = servers.chain(master).map(|(role, address, start_code, web_port)| {
        let key = (address.clone(), start_code, web_port);
        let task = old.remove(&key).unwrap_or_else(|| {
            let sampler = ServerSampler::new(shared.clone(), address.clone(), role);
            spawn(sampler.run(web_port, status.version.clone()))
        });
        (key, task)
    });
    let tasks = tasks.collect();
    for (gone, ..) in old.keys() {
        shared.update_slow_server(gone, None);
    }
    tasks
}

pub async fn poll_catalog(shared: Arc<SamplerState>) {
    let names = async {
        if let Ok(names) = shared.client.list_tables().await {
            shared.send(SampleData::TableNames(names));
        }
    };
    tokio::join!(names, poll_meta(&shared));
}

async fn poll_meta(shared: &SamplerState) {
    let mut last = Arc::<Vec<TableEntry>>::default();
    loop {
        let started = Instant::now();
        let tables = shared.client.tables_reusing(&last).await;
        let succeeded = tables.is_ok();
        shared.send(match log_failure(tables) {
            Ok(tables) if tables == last => SampleData::CatalogUnchanged,
            tables => SampleData::Catalog(tables.inspect(|tables| last = tables.clone())),
        });
        // The pause grows with the time that the read took, so that reading a large `hbase:meta`
        // does not slow the cluster.
        let pause = if succeeded { started.elapsed() * PAUSE_FACTOR } else { STATUS_INTERVAL };
        let regions = last.iter().map(|table| table.regions.len()).sum::<usize>();
        let (pause, interval) = match regions > LARGE_CLUSTER_REGIONS {
            true => (pause, LARGE_CATALOG_INTERVAL),
            false => (pause.min(STATUS_INTERVAL), CATALOG_INTERVAL),
        };
        sleep(pause).await;
        if succeeded {
            let _ = timeout(jittered(interval), shared.regions_moved.notified()).await;
        }
    }
}

pub async fn poll_procedures(shared: Arc<SamplerState>) {
    if !shared.sources.procedures {
        return;
    }
    loop {
        shared.wait_until_health_is_wanted().await;
        let started = Instant::now();
        shared.send(SampleData::Procedures(log_failure(shared.client.procedures().await)));
        shared.send(SampleData::DisabledPeers(shared.client.disabled_peers().await));
        let pause = started.elapsed() * PAUSE_FACTOR;
        sleep(jittered(pause.clamp(PROCEDURES_INTERVAL, LARGE_CLUSTER_INTERVAL * 3))).await;
    }
}

/// Sends the tables' limits on a memstore after a server has refused writes.
pub async fn poll_memstore_limits(shared: Arc<SamplerState>) {
    loop {
        shared.writes_were_refused.notified().await;
        if let Ok(schemas) = log_failure(shared.client.table_schemas().await) {
            let limit = |schema: &TableSchema| {
                Some((schema.name.clone(), MemstoreLimit::of_table(schema)?))
            };
            shared.send(SampleData::MemstoreLimits(schemas.iter().filter_map(limit).collect()));
        }
        sleep(MIN_SCHEMAS_INTERVAL).await;
    }
}

/// Sends the server groups whenever they have changed.
pub async fn poll_groups(shared: Arc<SamplerState>) {
    let mut last = Vec::new();
    loop {
        let started = Instant::now();
        let groups = match shared.client.server_groups().await {
            Ok(groups) => groups,
            Err(error) if error.is_access_denied() => Vec::new(),
            Err(_) => {
                sleep(jittered(GROUPS_INTERVAL)).await;
                continue;
            }
        };
        let groups = groups.into_iter();
        let groups: Vec<_> =
            groups.map(|group| GroupMembers { name: group.name, servers: group.servers }).collect();
        if groups != last {
            shared.send(SampleData::Groups(groups.clone()));
            last = groups;
        }
        if last.is_empty() {
            sleep(jittered(PAUSE_WITHOUT_GROUPS)).await;
        } else {
            sleep((started.elapsed() * PAUSE_FACTOR).clamp(MIN_GROUPS_INTERVAL, GROUPS_INTERVAL))
                .await;
            let _ =
                timeout(jittered(GROUPS_INTERVAL), shared.groups_may_have_changed.notified()).await;
        }
    }
}
