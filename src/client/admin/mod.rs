//! The cluster's own state, and operations on it. Not part of the stable API.
//!
//! Hiding a module does not hide its methods of `Client`, so those that tests and benchmarks need
//! are hidden one block at a time, and the rest are private to the crate.

mod balancing;
mod call_log;
mod catalog;
mod probe;
mod procedures;
mod region_key;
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
pub use region_key::RegionKey;
pub use schema::{FamilySchema, MAIN_SETTINGS, TableSchema};
pub use snapshots::Snapshot;
pub use status::{
    ClientLoad, ClusterStatus, Counts, MasterInfo, PeerLoad, RegionLoad, RegionLoads, ServerLoad,
    Transition,
};
