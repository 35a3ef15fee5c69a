//! Editing rows, and undoing edits.
//!
//! A [`RowDraft`] holds the edits that the user wants in one row. The [`Planner`] reads the row and
//! makes a [`RowPlan`], which says what those edits do to the cells as they are now. [`commit`]
//! then journals the plans, writes them and reads them back.

mod client_store;
mod commit;
mod draft;
mod effect;
pub mod history;
mod increment_or_append;
pub mod journal;
mod many_rows;
mod ordered;
mod phoenix_row;
mod plan;
mod planner;
mod read_back;
mod row_state;
mod store;
mod undo;

pub use commit::{CommitResult, RowOutcome, commit};
pub use draft::{CellScope, Drafts, Edit, RowDraft, SeenValues, VersionSelector, WriteStep};
pub use effect::{ColumnChange, ColumnEffect, Version, is_future};
pub use increment_or_append::{Addend, IncrementOrAppend, IncrementOrAppendArgs};
pub use journal::Journal;
pub use many_rows::{BatchJournal, JournalSize, RowChange};
pub use ordered::{MAX_BATCH_LEN, OrderedWrite, OrderedWriter, RowEdit, Written};
pub use phoenix_row::{as_stored_by_phoenix, phoenix_warnings};
pub use plan::{Conflict, RowPlan, UndoObstacle};
pub use planner::Planner;
pub use store::{ExpectedValue, FamilyRetention, RawCell, RowStore, TableIdentity, VisibleCells};
pub use undo::{Undo, UndoIndex};

use crate::change::entries;
use crate::client::{self, TableName};
pub use crate::lens::Column;

/// Why an edit or an undo could not be planned or committed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Client(#[from] client::Error),
    #[error(transparent)]
    Journal(#[from] entries::Error),
    #[error("entry {id} was made on another cluster, {cluster}")]
    OtherCluster { id: u64, cluster: String },
    #[error(
        "nothing was changed: {0} has a timestamp in the future, which the server would give to the new values too, and the master did not tell the server's time"
    )]
    CheckedCellInFuture(Column),
    #[error("{0} holds no 8-byte integer")]
    NotCounter(String),
    #[error("{0} cannot be given a value and lose only some of its versions in one commit")]
    PartlyDeleted(Column),
    #[error("this delete is too large to journal, and so must be committed without other edits")]
    TooLargeToCombine,
    #[error("the journal entry is full, so this row waits for the next commit")]
    JournalEntryFull,
    #[error("the row has become too large to journal")]
    TooLargeToJournal,
    #[error("{0} is no longer as you saw it: drop this edit, and make it again")]
    PackedColumnChanged(String),
    #[error("Phoenix packs {0} into one cell with other columns, so it can only be set or deleted")]
    PackedColumn(String),
    #[error("{0} should hold Phoenix's packed columns, and does not")]
    DamagedPackedCell(Column),
}

/// Returns a warning if the cluster's tables show that cells can have tags. HBase creates these two
/// tables only for ACLs and visibility labels, and never sends tags to a client.
pub fn tag_warning<'a>(tables: impl IntoIterator<Item = &'a TableName>) -> Option<&'static str> {
    let has_tags =
        tables.into_iter().any(|name| ["hbase:acl", "hbase:labels"].contains(&name.as_str()));
    has_tags.then_some(
        "This cluster can tag cells with ACLs or visibility labels, and copies of cells lose them",
    )
}

/// Returns this machine's time, which is never written to a cell. It dates the journal's entries,
/// and without a master it decides which timestamps are far in the future.
fn now_ms() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

/// Whether a timestamp is in the past by any plausible clock, so that no server need be asked for
/// its time.
fn is_long_past(timestamp: i64) -> bool {
    timestamp < now_ms() - 86_400_000
}
