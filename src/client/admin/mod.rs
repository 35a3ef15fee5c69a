//! The cluster's own state, and operations on it. Not part of the stable API.

mod balancing;
mod call_log;
mod catalog;
mod probe;
mod procedures;
mod regions;
mod schema;
mod snapshots;
mod status;
mod stored;
mod tables;

pub use super::version::Version;
pub use call_log::LoggedCall;
pub use catalog::{RegionEntry, RegionState, TableEntry, TableState};
pub(crate) use probe::Role;
pub use procedures::{Lock, Procedure, Procedures};
pub use schema::{FamilySchema, MAIN_SETTINGS, TableSchema};
pub use snapshots::Snapshot;
pub use status::{
    ClientLoad, ClusterStatus, Counts, MasterInfo, PeerLoad, RegionKey, RegionLoad, RegionLoads,
    ServerLoad, Transition,
};
