//! The stored format of a checkpoint. Its fields and the names of its counters must never be
//! renamed. `tests/formats` holds a checkpoint that must stay readable.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Counter, JobState, Tally};
use crate::client::{KeyRange, TableName};
use crate::lens::{escape, unescape};

const VERSION: u32 = 1;
const COUNTERS: [(&str, Counter); 11] = [
    ("rows", Counter::Rows),
    ("cells", Counter::Cells),
    ("sampled", Counter::Sampled),
    ("hidden", Counter::Hidden),
    ("superseded", Counter::Superseded),
    ("only_a", Counter::OnlyA),
    ("only_b", Counter::OnlyB),
    ("differs", Counter::Differs),
    ("unsettled", Counter::Unsettled),
    ("repaired", Counter::Repaired),
    ("skipped", Counter::Skipped),
];

#[derive(Serialize, Deserialize)]
pub struct StoredCheckpoint {
    version: u32,
    started_ms: i64,
    tables: Vec<(String, TableName)>,
    /// Each range is its start and its end, with the HBase shell's escapes. An empty end is open.
    ranges: Option<Vec<[String; 2]>>,
    position: u64,
    sent_up_to: u64,
    checksum: u32,
    counters: BTreeMap<String, u64>,
    target: Option<[i64; 2]>,
    endangers_rows: bool,
    is_journalled: bool,
    journal_entry: Option<u64>,
}

impl From<&JobState> for StoredCheckpoint {
    fn from(state: &JobState) -> Self {
        let to_bounds = |ranges: &Vec<KeyRange>| {
            let ranges = ranges.iter().filter(|keys| !keys.is_empty());
            ranges.map(|keys| [keys.start(), keys.end().unwrap_or_default()].map(escape)).collect()
        };
        Self {
            version: VERSION,
            started_ms: state.started_ms,
            tables: state.tables.clone(),
            ranges: state.ranges.as_ref().map(to_bounds),
            position: state.position,
            sent_up_to: state.sent_up_to,
            checksum: state.checksum,
            counters: COUNTERS.map(|(name, counter)| (name.into(), state.tally[counter])).into(),
            target: state.target,
            endangers_rows: state.endangers_rows,
            is_journalled: state.is_journalled,
            journal_entry: state.journal_entry,
        }
    }
}

pub fn parse(bytes: &[u8]) -> Result<JobState, String> {
    let damaged = |cause: &dyn std::fmt::Display| format!("it is damaged: {cause}");
    let json: serde_json::Value = serde_json::from_slice(bytes).map_err(|error| damaged(&error))?;
    if let Some(version) = json["version"].as_u64().filter(|&version| version > VERSION.into()) {
        return Err(format!("it has version {version}, and this spyhop reads up to {VERSION}"));
    }
    let stored = StoredCheckpoint::deserialize(json).map_err(|error| damaged(&error))?;
    let to_range = |[start, end]: [String; 2]| {
        let bound = |text| unescape(text).map_err(|error| damaged(&error));
        Ok::<_, String>(KeyRange::of_region(&bound(&start)?, &bound(&end)?))
    };
    let ranges = stored.ranges.map(|ranges| ranges.into_iter().map(to_range).collect());
    let mut tally = Tally::default();
    for (name, counter) in COUNTERS {
        tally[counter] = stored.counters.get(name).copied().unwrap_or(0);
    }
    Ok(JobState {
        started_ms: stored.started_ms,
        tables: stored.tables,
        ranges: ranges.transpose()?,
        position: stored.position,
        sent_up_to: stored.sent_up_to,
        checksum: stored.checksum,
        tally,
        target: stored.target,
        endangers_rows: stored.endangers_rows,
        is_journalled: stored.is_journalled,
        journal_entry: stored.journal_entry,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const CHECKPOINT_1: &str = include_str!("../../../tests/formats/checkpoint-1.json");

    #[test]
    fn checkpoint_1_is_read_and_is_written_back_unchanged() {
        let state = parse(CHECKPOINT_1.as_bytes()).unwrap();
        let ranges = [KeyRange::of_region(b"eu-4\0", b"eu-5"), KeyRange::all().at_least(b"\xFF")];
        assert_eq!(state.ranges.as_deref(), Some(&ranges[..]));
        assert_eq!(
            COUNTERS.map(|(_, counter)| state.tally[counter]),
            [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]
        );
        let written = serde_json::to_string(&StoredCheckpoint::from(&state)).unwrap();
        assert_eq!(written, CHECKPOINT_1.trim_end());
    }

    #[test]
    fn a_newer_or_damaged_checkpoint_is_an_error() {
        for (text, cause) in
            [(r#"{"version":2}"#, "has version 2"), ("{}", "damaged"), ("", "damaged")]
        {
            assert!(parse(text.as_bytes()).unwrap_err().contains(cause), "{text}");
        }
    }
}
