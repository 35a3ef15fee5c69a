//! Watches a cluster. A [`Sampler`] produces [`Sample`]s, and a [`Cluster`] is updated with each.
//!
//! Applying a sample reads no clock and no network, so replaying a recording gives the same metrics
//! and verdicts as watching live did.

pub mod beans;
mod call;
pub mod caller;
mod cluster;
mod condition;
mod events;
mod handler_history;
pub mod handler_time;
pub mod heat_map;
mod memstore_limit;
mod metric;
mod metric_history;
mod queues;
mod rates;
mod reading;
pub mod recording;
mod region;
pub mod remedy_effect;
mod sample;
mod server;
mod sources;
mod time;
pub mod top;
pub mod verdict;

pub use call::{CallKind, RunningCall};
pub use cluster::{Cluster, Table};
pub use condition::Condition;
pub use events::{Event, EventKind};
pub use handler_history::CallGroup;
pub use memstore_limit::{MemstoreLimit, TableMemstoreLimits};
pub use metric::{Metric, Unit};
pub use metric_history::HISTORY_LEN;
pub use queues::{PhoenixPool, Pool, PoolKind, ProbeFailure, QueueKind, Queues, Wait};
pub use reading::{Reading, ReadingSource};
pub use region::{RegionView, overlapping_regions};
pub use sample::{GroupMembers, Sample, SampleData, ServerData};
pub use server::Server;
pub use sources::{
    Interest, MANY_SERVERS, Sampler, ServerSettings, configuration, row_sampler, source_check,
};
pub use time::UnixTime;

#[cfg(test)]
pub mod scenario;
