//! Puts a finding into words, with its next step. spyhop itself only assigns. Any other repair
//! passes over the master's checks, so it is left to the admin, with its command and its risk.

use super::{Finding, Generation, Problem};
use crate::client::TableName;
use crate::client::admin::{RegionState, TableState};
use crate::lens::units::format_age;
use crate::operate::quote_word;
use crate::operate::regions::{format_keys, format_region};

const HBCK2: &str = "hbase hbck -j hbase-hbck2.jar";
const FIND_THE_CAUSE: &str = "The logs of the master and the region server say why, such as a missing codec, class or server. Mend that first.";

#[derive(Debug, Default, PartialEq)]
pub struct NextStep {
    pub advice: String,
    /// The arguments of `spyhop admin`, if that can mend it.
    pub operation: Option<String>,
    /// The command of HBCK2, or of `hbck` on HBase 1, with its risk.
    pub repair: Option<(String, &'static str)>,
}

impl NextStep {
    pub fn command(&self) -> Option<String> {
        let repair = self.repair.as_ref().map(|(command, _)| command.clone());
        repair.or(self.operation.as_ref().map(|line| format!("spyhop admin {line}")))
    }

    /// Returns the advice, and then the command and its risk if there are any.
    pub fn sentences(&self) -> Vec<String> {
        let command = self.command().map(|command| format!("`{command}`"));
        let risk = self.repair.as_ref().map(|(_, risk)| format!("Risk: {risk}"));
        [self.advice.clone()].into_iter().chain(command).chain(risk).collect()
    }
}

fn hbck2(advice: impl Into<String>, arguments: String, risk: &'static str) -> NextStep {
    NextStep {
        advice: advice.into(),
        operation: None,
        repair: Some((format!("{HBCK2} {arguments}"), risk)),
    }
}

impl Finding {
    /// Says what is wrong, in one sentence.
    pub fn describe(&self) -> String {
        let region = self.region.as_ref().map(format_region).unwrap_or_default();
        let table = self.table.as_ref().map_or("", TableName::as_str);
        let procedure =
            self.procedure.as_ref().map(|held| format!("procedure {} ({})", held.id, held.kind));
        let under =
            procedure.as_ref().map(|procedure| format!(", under {procedure}")).unwrap_or_default();
        match &self.problem {
            Problem::Hole(keys) => {
                let keys = self.table.as_ref().map(|table| format_keys(table, keys));
                format!("no region of {table} has {}", keys.unwrap_or_default())
            }
            Problem::Overlap(other) => {
                format!(
                    "{region} overlaps {} ({})",
                    other.encoded_name(),
                    format_keys(other.table(), other.keys())
                )
            }
            Problem::NotOpen(state) => {
                format!("{region} is {}, and nothing is opening it", state.name())
            }
            Problem::OnDeadServer { server, .. } => {
                format!("{region} is on a process of {server} that has ended")
            }
            Problem::NotServed(server) => {
                format!("{region} is on {server} by hbase:meta, but not open there")
            }
            Problem::Stray { server, is_listed: true } => {
                format!("{region} is open on {server}, where it does not belong")
            }
            Problem::Stray { server, .. } => {
                format!("{region} is open on {server}, but not in hbase:meta")
            }
            Problem::NotClosed(state) => {
                format!("{region} is {}, though its table is disabled", state.name())
            }
            Problem::StuckRegion { state, age } => {
                format!("{region} is {} after {}{under}", state.name(), format_age(*age))
            }
            Problem::StuckTable(state) if under.is_empty() => {
                format!("{table} is {state}, and nothing is finishing that")
            }
            Problem::StuckTable(state) => format!("{table} is still {state}{under}"),
            Problem::StuckProcedure { age } => {
                format!(
                    "{} began {} ago, and makes no progress",
                    procedure.unwrap_or_default(),
                    format_age(*age)
                )
            }
        }
    }

    /// Whether some keys cannot be read or written, or are served twice.
    pub fn affects_clients(&self) -> bool {
        let is_primary = self.region.as_ref().is_none_or(|region| region.replica_id() == 0);
        is_primary
            && !matches!(self.problem, Problem::NotClosed(_) | Problem::StuckProcedure { .. })
    }

    pub fn next_step(&self, generation: Generation, knows_procedures: bool) -> NextStep {
        let region = self.region.as_ref().map_or("", |region| region.encoded_name());
        let can_assign = match &self.problem {
            Problem::NotOpen(state) => generation.can_assign(*state),
            Problem::NotServed(_) => generation.can_assign(RegionState::OPEN),
            _ => false,
        };
        match generation {
            _ if can_assign => NextStep {
                advice: "Assign it, unless it was closed on purpose or a server still has it open."
                    .into(),
                operation: Some(format!("assign {region}")),
                repair: None,
            },
            Generation::Hbase1 => self.next_step_on_hbase_1(),
            // The right repair depends on whether a procedure still holds it.
            _ if !knows_procedures
                && matches!(self.problem, Problem::StuckRegion { .. } | Problem::StuckTable(_)) =>
            {
                NextStep {
                    advice: format!(
                        "{FIND_THE_CAUSE} A procedure may still hold it, so look again when the procedures can be listed."
                    ),
                    ..NextStep::default()
                }
            }
            _ => self.next_step_with_hbck2(region, generation),
        }
    }

    fn quoted_table(&self) -> String {
        quote_word(self.table.as_ref().map_or("", TableName::as_str))
    }

    fn next_step_on_hbase_1(&self) -> NextStep {
        let (advice, flags, risk) = match &self.problem {
            Problem::Hole(_) | Problem::Stray { is_listed: false, .. } => (
                "Run `hbase hbck -details` first, which compares hbase:meta with the file system.",
                "-fixMeta -fixAssignments",
                "It lists and opens every region folder of the table, even an outdated one, and unlists a region that has no folder.",
            ),
            Problem::Overlap(_) => (
                "Take a snapshot and stop the table's writers first.",
                "-fixAssignments -fixMeta -fixHdfsOverlaps",
                "It closes the regions and moves their files into a new one, which cannot be taken back.",
            ),
            Problem::StuckTable(_) => {
                let advice = "Restart the master, which then takes the table's enabling or disabling up again.";
                return NextStep { advice: advice.into(), ..NextStep::default() };
            }
            _ => (
                FIND_THE_CAUSE,
                "-fixAssignments",
                "It closes and opens regions by force, and may disturb one that is splitting or moving.",
            ),
        };
        let repair = Some((format!("hbase hbck {flags} {}", self.quoted_table()), risk));
        NextStep { advice: advice.into(), operation: None, repair }
    }

    fn next_step_with_hbck2(&self, region: &str, generation: Generation) -> NextStep {
        let table = self.quoted_table();
        let force_open = |advice: &str| {
            let risk = "It skips the master's checks. If a server still has the region open, two serve it and writes can be lost.";
            hbck2(advice, format!("assigns --override {region}"), risk)
        };
        match (&self.problem, &self.procedure) {
            (_, Some(procedure)) if procedure.kind.contains("ServerCrash") => NextStep {
                advice: format!(
                    "{FIND_THE_CAUSE} Do not bypass a server's recovery: the writes that only its logs hold would be lost."
                ),
                ..NextStep::default()
            },
            (_, Some(procedure)) => hbck2(
                format!(
                    "{FIND_THE_CAUSE} The master keeps trying. As a last resort, bypass the procedure and look again."
                ),
                format!("bypass --override --recursive {}", procedure.id),
                "It abandons the work half done, parents included. Regions and tables then need repair by hand, and locks may last until the master restarts.",
            ),
            (Problem::Hole(_) | Problem::Stray { is_listed: false, .. }, _) => hbck2(
                "See with HBCK2's reportMissingRegionsInMeta whether a region's folder still exists. If so, list it again with this command, and assign it. If not, fixMeta fills a hole with an empty region.",
                format!("addFsRegionsMissingInMeta {table}"),
                "It lists every unlisted folder of the table, even an outdated one, which makes an overlap. Before HBase 2.3 the master must restart afterwards.",
            ),
            (Problem::Overlap(_), _) => hbck2(
                "Take a snapshot. Then run the shell's catalogjanitor_run, on whose report this command acts. It needs HBase 2.1.6 or 2.2.1.",
                "fixMeta".into(),
                "It acts on every table: it merges all overlaps and fills all holes with empty regions. Neither can be taken back.",
            ),
            (Problem::OnDeadServer { server, start_code }, _) => {
                let start_code = start_code.map_or("STARTCODE".into(), |code| code.to_string());
                hbck2(
                    "Make sure that the process has ended. Then have the master recover its logs and regions.",
                    format!(
                        "scheduleRecoveries {}",
                        quote_word(&format!("{},{},{start_code}", server.host(), server.port()))
                    ),
                    "If that process still runs, its regions are opened a second time and writes can be lost.",
                )
            }
            (Problem::NotServed(server), _) => {
                let advice = format!(
                    "Restart {server}. The master then reopens all that it believes to be there."
                );
                match generation {
                    Generation::Current => {
                        force_open(&format!("{advice} This command does without the restart."))
                    }
                    _ => NextStep { advice, ..NextStep::default() },
                }
            }
            (Problem::Stray { server, .. }, _) => NextStep {
                advice: format!(
                    "Restart {server}, since neither the master nor HBCK2 closes a region where it does not belong. Until then, writes to it there can be lost."
                ),
                ..NextStep::default()
            },
            (Problem::NotClosed(_), _) => hbck2(
                "Close it, so that the table can be enabled or dropped.",
                format!("unassigns --override {region}"),
                "It skips the master's checks, and cuts off any client that still uses the region.",
            ),
            (Problem::StuckTable(state), _) => {
                let target = if *state == TableState::Enabling { "DISABLED" } else { "ENABLED" };
                hbck2(
                    "Set the state back to what it was, look again, and then repeat the enable or disable.",
                    format!("setTableState {table} {target}"),
                    "It changes only the recorded state, and opens or closes no region.",
                )
            }
            (
                Problem::NotOpen(_) | Problem::StuckRegion { .. } | Problem::StuckProcedure { .. },
                _,
            ) => force_open(FIND_THE_CAUSE),
        }
    }
}
