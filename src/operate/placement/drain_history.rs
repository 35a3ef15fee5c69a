//! Finds in the history which regions a server had before it was drained, or kept for one region.

use serde::Deserialize;

use crate::change::history::OutcomeState;
use crate::change::{Error, OperationHistory};
use crate::client::{Client, ServerAddress};
use crate::operate::regions::RecordedRegion;

/// What `drain` and `isolate` record. The first release stored only `regions`.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct RecordedEvacuation {
    pub server: Option<String>,
    pub start_code: Option<u64>,
    /// The regions that were to leave the server.
    pub regions: Vec<RecordedRegion>,
    /// Whether the server was only marked, so that none of them was moved.
    pub keeps_regions: bool,
    pub was_drained: bool,
    /// Whether the history explained why the server was drained already.
    pub continues: bool,
    /// The region that was to stay, on the server where it was before.
    pub isolated: Option<RecordedRegion>,
}

/// An entry of the history that concerns the server.
enum Step {
    Evacuation { id: u64, time_ms: i64, is_finished: bool, before: Box<RecordedEvacuation> },
    Undrain,
}

/// The server's last evacuation, which may have taken several runs.
#[derive(Debug, Default)]
pub struct LastEvacuation {
    /// The id and the time of its first run.
    pub id: u64,
    pub time_ms: i64,
    pub regions: Vec<RecordedRegion>,
    pub isolated: Option<RecordedRegion>,
    /// Whether an `undrain` has followed it.
    pub is_ended: bool,
}

pub fn last_evacuation(
    history: Option<&OperationHistory>,
    client: &Client,
    server: &ServerAddress,
) -> Result<Option<LastEvacuation>, Error> {
    let (Some(history), server) = (history, server.to_string()) else { return Ok(None) };
    tokio::task::block_in_place(|| {
        let entries = history.entries_of(client.cluster_id())?;
        let steps = entries.filter(|entry| entry.outcome.state != OutcomeState::Failed).filter_map(
            |entry| {
                let is_subject = entry.header.subject == server;
                match (&*entry.header.operation, is_subject) {
                    ("undrain", true) => return Some(Step::Undrain),
                    ("drain", true) | ("isolate", _) => {}
                    _ => return None,
                }
                let before =
                    Box::<RecordedEvacuation>::deserialize(history.state_before(entry.id).ok()?)
                        .ok()?;
                (is_subject || before.server.as_ref() == Some(&server)).then_some(
                    Step::Evacuation {
                        id: entry.id,
                        time_ms: entry.header.time_ms,
                        is_finished: entry.outcome.state == OutcomeState::Done,
                        before,
                    },
                )
            },
        );
        Ok(join_runs(steps))
    })
}

/// Takes the steps newest first. A run belongs with the next one if it was interrupted, or if the
/// next found the server drained. An `undrain` parts them, unless the server stayed empty after it.
fn join_runs(steps: impl Iterator<Item = Step>) -> Option<LastEvacuation> {
    let (mut last, mut is_ended, mut was_drained) = (None::<LastEvacuation>, false, false);
    for step in steps {
        let was_empty =
            last.as_ref().is_none_or(|last| last.regions.is_empty() && last.isolated.is_none());
        match step {
            Step::Undrain if was_empty => is_ended |= last.is_none(),
            Step::Evacuation { id, time_ms, is_finished, before }
                if was_empty || was_drained || !is_finished =>
            {
                was_drained = before.was_drained;
                let last =
                    last.get_or_insert_with(|| LastEvacuation { is_ended, ..Default::default() });
                (last.id, last.time_ms) = (id, time_ms);
                last.regions.extend(before.regions);
                last.isolated = before.isolated.or(last.isolated.take());
            }
            _ => break,
        }
    }
    last
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Makes a run that was to move one region for each letter.
    fn run(letters: &str, was_drained: bool, is_finished: bool) -> Step {
        let region = |letter| json!({"table": "t", "encoded_name": letter, "start_key": "", "end_key": "", "replica": 0, "server": "s"});
        let before = json!({ "regions": Vec::from_iter(letters.chars().map(region)), "was_drained": was_drained });
        let before = serde_json::from_value(before).unwrap();
        Step::Evacuation { id: 1, time_ms: 0, is_finished, before }
    }

    fn letters<const N: usize>(oldest_first: [Step; N]) -> Option<String> {
        let last = join_runs(oldest_first.into_iter().rev())?;
        Some(last.regions.into_iter().map(|region| region.encoded_name).collect())
    }

    #[test]
    fn the_runs_of_one_drain_are_joined_and_earlier_drains_are_not() {
        let (whole, killed) = (|names| run(names, false, true), |names| run(names, false, false));
        assert_eq!(
            letters([whole("x"), Step::Undrain, killed("ab"), run("b", true, true)]).unwrap(),
            "bab"
        );
        // In these three the server has restarted between the runs, which ends its drain.
        assert_eq!(letters([killed("ab"), whole("b")]).unwrap(), "bab");
        assert_eq!(letters([whole("ab"), whole("")]).unwrap(), "ab");
        assert_eq!(letters([whole("ab"), whole("c")]).unwrap(), "c");
        assert_eq!(letters([killed("ab"), Step::Undrain, whole("c")]).unwrap(), "c");
        assert_eq!(letters([whole("ab"), Step::Undrain, Step::Undrain]).unwrap(), "ab");
        assert_eq!(letters([whole("ab"), Step::Undrain, whole("")]).unwrap(), "ab");
        assert_eq!(letters([Step::Undrain]), None);
    }

    #[test]
    fn an_entry_of_the_first_release_is_read() {
        let stored = r#"{"regions":[{"table":"t","encoded_name":"a","start_key":"\\x01","end_key":"","replica":1,"server":"s:1"}]}"#;
        let before: RecordedEvacuation = serde_json::from_str(stored).unwrap();
        assert_eq!(
            (before.regions[0].keys().unwrap().start(), before.was_drained),
            (&[1][..], false)
        );
    }
}
