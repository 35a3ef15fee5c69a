//! Finds holes, overlaps, regions that are not open, and stuck tables and procedures. It only reads.
//!
//! [`examine`] reads the cluster into an `Observation`, and the pure function `find` judges that.
//! The sources cannot be read at one instant, so a region that moves in between looks wrong. A
//! finding therefore counts only if a second observation shows it too, with `hbase:meta` unchanged.

mod findings;
mod observation;
mod repair;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::time::Duration;

pub use findings::{Finding, Problem};
use observation::Observation;
pub use repair::NextStep;

use crate::change::Error;
use crate::client::admin::{RegionState, Version};
use crate::client::{Client, TableName};
use crate::lens::units::format_count;

/// The time between the two observations. HBase 1 gets longer, because it has no list of procedures
/// that would explain a table's change of state.
const PAUSE: Duration = Duration::from_secs(1);
const PAUSE_ON_HBASE_1: Duration = Duration::from_secs(4);

/// The versions of HBase that assign regions in the same way, and so have the same repairs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Generation {
    Hbase1,
    /// HBase 2.0 and 2.1.
    Early2,
    Current,
}

impl Generation {
    pub fn of(version: &str) -> Self {
        match Version::parse(version).0 {
            [1, ..] => Self::Hbase1,
            [2, 0 | 1, _] => Self::Early2,
            _ => Self::Current,
        }
    }

    /// Whether the master's ordinary call opens a region that no server has, and that has this
    /// state in `hbase:meta`.
    pub fn can_assign(self, state: RegionState) -> bool {
        match self {
            Self::Hbase1 => true,
            Self::Early2 if state.name() == "FAILED_OPEN" => true,
            _ => [RegionState::CLOSED, RegionState::OFFLINE].contains(&state),
        }
    }
}

pub struct Examination {
    pub findings: Vec<Finding>,
    pub generation: Generation,
    pub knows_procedures: bool,
    pub table_count: usize,
    /// How many regions and replicas `hbase:meta` lists.
    pub region_count: usize,
    /// A sentence on each thing about the regions that could not be looked at.
    pub gaps: Vec<String>,
    /// Why the procedures could not be looked at.
    pub procedure_gap: Option<String>,
    /// Says how many regions the master was working on, if any.
    pub busy_note: Option<String>,
}

/// Examines one table, or the whole cluster.
pub async fn examine(client: &Client, table: Option<&TableName>) -> Result<Examination, Error> {
    let mut observation = Observation::read(client, table).await?;
    let mut judged = findings::find(&observation);
    if !judged.findings.is_empty() {
        let is_hbase_1 = observation.generation == Generation::Hbase1;
        drop(observation);
        tokio::time::sleep(if is_hbase_1 { PAUSE_ON_HBASE_1 } else { PAUSE }).await;
        let earlier: HashSet<_> = judged.findings.iter().map(Finding::identity).collect();
        observation = Observation::read(client, table).await?;
        judged = findings::find(&observation);
        judged.findings.retain(|finding| earlier.contains(&finding.identity()));
    }
    let busy_note = (judged.busy_count > 0).then(|| {
        let regions = format_count(judged.busy_count, "region");
        format!("The master is working on {regions}, which could not be judged meanwhile.")
    });
    Ok(Examination {
        findings: judged.findings,
        generation: observation.generation,
        knows_procedures: observation.procedures.is_some(),
        table_count: observation.tables.len(),
        region_count: observation.tables.values().map(|table| table.entries.len()).sum(),
        gaps: observation.gaps,
        procedure_gap: observation.procedure_gap,
        busy_note,
    })
}
