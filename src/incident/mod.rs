//! Incidents of a whole cluster: when one begins and ends, the folder of their recordings, and the
//! report on a recording.

mod details;
mod document;
pub mod folder;
mod html;
mod markdown;
mod plot;
mod prevention;
mod replay;
mod report;
#[cfg(test)]
pub mod tests;
mod tracker;

pub use replay::Replay;
pub use report::{ReportFormat, write_report};
pub use tracker::{ClusterIncident, Impact, IncidentTracker, Phase, QUIET_TIME, Trouble};
