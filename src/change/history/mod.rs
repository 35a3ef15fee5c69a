//! The history of the changes that are not in the journal. Each entry holds the plan, the state
//! before the change, and the outcome.

mod format;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use format::{StoredHeader, StoredOutcome, VERSION};
use serde_json::Value;

use super::entries::{EntryFolder, Error, Limits};
use super::{ChangeReport, OperationResult, PlanSummary};
use crate::client::Client;

const LIMITS: Limits = Limits { entries: 10_000, bytes: 256 << 20 };
/// The field of a delete's recorded state that is true for an erasure.
pub const IS_ERASURE: &str = "erase";
/// The field of an erasure's recorded result that says when it ended.
pub const ENDED_MS: &str = "ended_ms";

/// A folder of history entries. It holds those of every cluster.
#[derive(Debug, Clone)]
pub struct OperationHistory {
    state_folder: PathBuf,
    folder: EntryFolder,
    /// The cluster's name for new entries.
    cluster: String,
}

/// Who ran which operation, when, and with what plan.
#[derive(Debug, Clone)]
pub struct HistoryHeader {
    pub time_ms: i64,
    pub cluster: String,
    pub cluster_id: String,
    pub user: String,
    pub operation: String,
    pub subject: String,
    pub title: String,
    /// The sentences of the plan that the user saw.
    pub plan: Vec<String>,
    /// The entry that this operation was to take back.
    pub undoes: Option<u64>,
}

/// How an operation ended.
#[derive(Debug, Clone, Default)]
pub struct RecordedOutcome {
    pub state: OutcomeState,
    /// The message or the error that the user saw.
    pub result: String,
    /// What the operation has recorded of the state that it left, or null.
    pub after: Value,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum OutcomeState {
    /// The cluster showed the planned state.
    Done,
    /// The cluster accepted the change, but the result could not be read back.
    Unverified,
    /// The operation failed, and the cluster is as it was.
    Failed,
    /// The operation failed after changing something.
    Partial,
    /// The reply was lost, spyhop was stopped, or the operation is still running.
    #[default]
    Unknown,
}

#[derive(Debug, Clone)]
pub struct HistoryEntry {
    pub id: u64,
    pub header: HistoryHeader,
    pub outcome: RecordedOutcome,
    /// The later entry that has taken this one back, and has not been taken back itself.
    pub undone_by: Option<u64>,
}

impl HistoryHeader {
    /// Returns the title, which for an undo begins with the entry that it takes back.
    pub fn full_title(&self) -> String {
        match self.undoes {
            Some(undone) => format!("Undo {undone}: {}", self.title),
            None => self.title.clone(),
        }
    }
}

impl OutcomeState {
    /// Whether the cluster took the whole change.
    pub fn is_applied(self) -> bool {
        matches!(self, Self::Done | Self::Unverified)
    }

    /// Returns the word that commands print for this state. Scripts depend on it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Unverified => "unverified",
            Self::Failed => "failed",
            Self::Partial => "partial",
            Self::Unknown => "unknown",
        }
    }
}

impl RecordedOutcome {
    pub fn from_result(outcome: &Result<ChangeReport, super::Error>) -> Self {
        let state = match outcome {
            Ok(report) if report.is_verified => OutcomeState::Done,
            Ok(_) => OutcomeState::Unverified,
            Err(error) if error.is_outcome_unknown() => OutcomeState::Unknown,
            Err(error) if error.may_have_changed() => OutcomeState::Partial,
            Err(_) => OutcomeState::Failed,
        };
        let result =
            outcome.as_ref().map_or_else(ToString::to_string, |report| report.message.clone());
        Self { state, result, after: Value::Null }
    }
}

impl OperationHistory {
    /// Opens the history of admin operations.
    pub fn for_admin_operations(state_folder: &Path, cluster: &str) -> Self {
        Self::new(state_folder, "history/admin", cluster)
    }

    /// Opens the history of increments, appends, endpoint calls and jobs on many rows. It is separate because
    /// scripts make many of these, which must not push the admin operations out.
    pub fn for_writes(state_folder: &Path, cluster: &str) -> Self {
        Self::new(state_folder, "history/writes", cluster)
    }

    /// Opens the history of writes that is kept beside this one.
    pub fn of_writes(&self) -> Self {
        Self::for_writes(&self.state_folder, &self.cluster)
    }

    fn new(state_folder: &Path, subfolder: &str, cluster: &str) -> Self {
        let folder = EntryFolder { path: state_folder.join(subfolder), limits: LIMITS };
        Self { state_folder: state_folder.into(), folder, cluster: cluster.into() }
    }

    /// Writes an entry for an operation that is about to be sent, and returns the entry's id.
    pub(super) fn add(
        &self,
        client: &Client,
        operation: &str,
        PlanSummary { title, subject, facts, warnings, undoes, .. }: PlanSummary,
        before: Value,
    ) -> Result<u64, Error> {
        let header = HistoryHeader {
            time_ms: jiff::Timestamp::now().as_millisecond(),
            cluster: self.cluster.clone(),
            cluster_id: client.cluster_id().into(),
            user: client.user().into(),
            operation: operation.into(),
            subject,
            title,
            plan: [facts, warnings].concat(),
            undoes,
        };
        self.folder.add(&StoredHeader::from(header), std::iter::once(before))
    }

    pub(super) fn record_outcome(&self, result: &OperationResult, after: Value) {
        if let Some(id) = result.id {
            let outcome =
                RecordedOutcome { after, ..RecordedOutcome::from_result(&result.outcome) };
            self.folder.append_mark(id, &StoredOutcome::from(outcome));
        }
    }

    /// Returns the entries, newest first. Each is read from the disk when the iterator reaches it.
    pub fn entries(&self) -> Result<impl Iterator<Item = Result<HistoryEntry, Error>>, Error> {
        let mut undos = HashMap::new();
        Ok(self.folder.ids()?.into_iter().map(move |id| {
            let header: HistoryHeader =
                self.folder.read_header::<StoredHeader>(id, 1..=VERSION)?.into();
            let outcome = self.folder.read_marks::<StoredOutcome>(id).pop();
            let outcome = outcome.map(RecordedOutcome::from).unwrap_or_default();
            let undone_by = undos.remove(&id);
            let stands = outcome.state.is_applied() && undone_by.is_none();
            if let Some(earlier) = header.undoes.filter(|_| stands) {
                undos.insert(earlier, id);
            }
            Ok(HistoryEntry { id, header, outcome, undone_by })
        }))
    }

    /// Returns the readable entries of one cluster, newest first.
    pub fn entries_of(
        &self,
        cluster_id: &str,
    ) -> Result<impl Iterator<Item = HistoryEntry>, Error> {
        Ok(self.entries()?.flatten().filter(move |entry| entry.header.cluster_id == cluster_id))
    }

    /// Returns the id and the row key of each increment and append to a table.
    pub fn rows_of(&self, client: &Client, table: &str) -> Result<Vec<(u64, Vec<u8>)>, Error> {
        let with_key = |entry: HistoryEntry| {
            let before = self.state_before(entry.id).ok()?;
            Some((entry.id, crate::lens::unescape(before["row"].as_str()?).ok()?))
        };
        let entries =
            self.entries_of(client.cluster_id())?.filter(|entry| entry.header.subject == table);
        Ok(entries.filter_map(with_key).collect())
    }

    /// Returns when the last erasure in a table ended, or began if it was killed.
    pub fn last_erasure_ms(&self, cluster_id: &str, table: &str) -> Option<i64> {
        let is_erasure = |HistoryEntry { id, header, outcome, .. }: &HistoryEntry| {
            header.subject == table
                && outcome.state != OutcomeState::Failed
                && self.state_before(*id).is_ok_and(|state| state[IS_ERASURE] == true)
        };
        let erasure = self.entries_of(cluster_id).ok()?.find(is_erasure);
        erasure.map(|entry| entry.outcome.after[ENDED_MS].as_i64().unwrap_or(entry.header.time_ms))
    }

    pub fn erase(&self, id: u64) -> Result<(), Error> {
        self.folder.remove(id)
    }

    /// Returns what an entry's operation recorded before it was sent.
    pub fn state_before(&self, id: u64) -> Result<Value, Error> {
        Ok(self.folder.read_body(id)?.pop().unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    const EVERY_VARIANT: &str = "tests/histories/format-1-every-variant";

    #[test]
    fn format_1_is_read() {
        let history =
            OperationHistory::for_admin_operations(Path::new("tests/histories/format-1"), "");
        let entries: Vec<_> = history.entries().unwrap().map(Result::unwrap).collect();
        let [HistoryEntry { id: 1, header, outcome, .. }] = &entries[..] else {
            panic!("{entries:?}")
        };
        assert_eq!((&*header.operation, &*header.subject), ("disable", "shop:orders"));
        assert_eq!((outcome.state, &*outcome.result), (OutcomeState::Done, "Disabled shop:orders"));
    }

    #[test]
    fn every_field_and_state_of_format_1_is_read() {
        let history = OperationHistory::for_admin_operations(Path::new(EVERY_VARIANT), "");
        let entries: Vec<_> = history.entries().unwrap().map(Result::unwrap).collect();
        let states: Vec<_> = entries.iter().map(|entry| entry.outcome.state.name()).collect();
        // The newest entry has no marks.
        assert_eq!(states, ["unknown", "unknown", "partial", "failed", "unverified"]);

        let header = &entries[4].header;
        assert_eq!(header.time_ms, 1_700_000_001_000);
        assert_eq!([&header.cluster, &header.cluster_id, &header.user], ["prod", "c1", "admin"]);
        assert_eq!([&header.operation, &header.subject], ["flush", "shop:orders"]);
        assert_eq!((&*header.title, header.plan.len()), ("Flush shop:orders", 1));

        let writes = OperationHistory::for_writes(Path::new(EVERY_VARIANT), "");
        let entry = writes.entries().unwrap().next().unwrap().unwrap();
        assert_eq!((&*entry.header.operation, entry.outcome.state), ("add", OutcomeState::Done));
    }

    #[test]
    fn an_entry_counts_as_undone_only_while_its_undo_stands() {
        let history =
            OperationHistory::for_admin_operations(Path::new("tests/histories/format-1-undos"), "");
        let entries: Vec<_> = history.entries().unwrap().map(Result::unwrap).collect();
        // 2 undoes 1, 3 undoes 2, 5 fails to undo 4, and 6 undoes 4.
        let undone_by: Vec<_> = entries.iter().rev().map(|entry| entry.undone_by).collect();
        assert_eq!(undone_by, [None, Some(3), None, Some(6), None, None]);
        assert_eq!(entries[2].outcome.after["server"], "rs-2:16020");
        assert_eq!(history.state_before(4).unwrap()["server"], "rs-1:16020");
    }

    #[test]
    fn an_erasure_counts_from_its_end_unless_it_failed_or_was_on_another_cluster() {
        let history =
            OperationHistory::for_writes(Path::new("tests/histories/format-1-erasures"), "");
        // 1 erased orders, 2 was killed while it erased users, 3 failed, and 4 is a plain delete.
        let last = |cluster_id, table| history.last_erasure_ms(cluster_id, table);
        assert_eq!(last("c1", "orders"), Some(1_700_000_001_900));
        assert_eq!(last("c1", "users"), Some(1_700_000_002_000));
        assert_eq!((last("c1", "events"), last("c2", "orders")), (None, None));
    }

    #[test]
    fn format_1_is_written_as_it_is_stored() {
        for open in [OperationHistory::for_admin_operations, OperationHistory::for_writes] {
            let home = tempfile::tempdir().unwrap();
            let (fixture, copy) = (open(Path::new(EVERY_VARIANT), ""), open(home.path(), ""));
            let entries: Vec<_> = fixture.entries().unwrap().map(Result::unwrap).collect();
            for HistoryEntry { id, header, outcome, .. } in entries.into_iter().rev() {
                let before = fixture.folder.read_body::<Value>(id).unwrap();
                copy.folder.add(&StoredHeader::from(header), before.iter()).unwrap();
                if !outcome.result.is_empty() {
                    copy.folder.append_mark(id, &StoredOutcome::from(outcome));
                }
            }
            for file in fs::read_dir(&fixture.folder.path).unwrap().map(Result::unwrap) {
                let copied = fs::read_to_string(copy.folder.path.join(file.file_name())).unwrap();
                assert_eq!(copied, fs::read_to_string(file.path()).unwrap());
            }
        }
    }
}
