//! Puts differences, and the result of a diff, into words.

use super::{Difference, RepairOutcome};
use crate::bulk::mapreduce::Counters;
use crate::edit::Version;
use crate::lens::units::{format_count, format_thousands, shorten};
use crate::lens::{TableLenses, escape, format_timestamp};
use crate::transfer::Record;
use crate::transfer::pipeline::{Counter, Tally};

const MAX_VALUE_CHARS: usize = 40;

/// How a diff has ended.
#[derive(Debug)]
pub struct DiffResult {
    pub message: String,
    pub is_same: bool,
}

impl Difference {
    /// Returns what each table shows, for people. If the values are the same, it says what is not.
    pub(crate) fn describe_sides(&self, lenses: &TableLenses) -> [String; 2] {
        let has_same_value =
            self.a.first().zip(self.b.first()).is_some_and(|(a, b)| a.value == b.value);
        [&self.a, &self.b].map(|versions| {
            let Some(newest) = versions.first() else { return String::new() };
            let mut text =
                shorten(&lenses.format_value(&self.column, &newest.value), MAX_VALUE_CHARS);
            if has_same_value {
                let count = format_count(versions.len(), "version");
                text += &format!(" ({}, {count})", format_timestamp(newest.timestamp));
            }
            text
        })
    }

    pub(crate) fn to_record(&self, lenses: &TableLenses) -> Record {
        let timestamp = |versions: &[Version]| versions.first().map(|newest| newest.timestamp);
        let value = |versions: &[Version]| versions.first().map(|newest| escape(&newest.value));
        let [a, b] = self.describe_sides(lenses);
        let record = Record::default()
            .machine_field("row", escape(&self.key))
            .machine_field("family", escape(&self.column.family))
            .machine_field("qualifier", escape(&self.column.qualifier))
            .table_column("row", lenses.format_key(&self.key))
            .table_column("column", lenses.column_label(&self.column))
            .field("kind", self.kind().1)
            .machine_field("a_timestamp", timestamp(&self.a))
            .machine_field("a_value", value(&self.a))
            .machine_field("b_timestamp", timestamp(&self.b))
            .machine_field("b_value", value(&self.b))
            .machine_field("repair", self.repair.map(RepairOutcome::name))
            .table_column("a", a)
            .table_column("b", b);
        self.repair
            .iter()
            .fold(record, |record, outcome| record.table_column("repair", outcome.describe()))
    }
}

pub fn count_differences(tally: Tally) -> u64 {
    tally[Counter::OnlyA] + tally[Counter::OnlyB] + tally[Counter::Differs]
}

/// Joins the counts that are not 0, each with the words after it.
fn list_counts<const N: usize>(counts: [(u64, String); N]) -> String {
    let counts = counts.into_iter().filter(|(count, _)| *count > 0);
    Vec::from_iter(counts.map(|(count, what)| format!("{} {what}", format_thousands(count))))
        .join(", ")
}

/// Returns text such as `3 columns (2 only in a, 1 with different values)`.
pub fn describe_differences(tally: Tally, [a, b]: &[String; 2]) -> String {
    let kinds = list_counts([
        (tally[Counter::OnlyA], format!("only in {a}")),
        (tally[Counter::OnlyB], format!("only in {b}")),
        (tally[Counter::Differs], "with different values".into()),
    ]);
    format!("{} ({kinds})", format_count(count_differences(tally) as usize, "column"))
}

/// Returns the sentence on the columns that were not judged, with a full stop before it.
pub fn describe_unsettled(tally: Tally) -> String {
    match tally[Counter::Unsettled] {
        0 => String::new(),
        columns => format!(
            ". That leaves out {} that kept changing in both tables",
            format_count(columns as usize, "column")
        ),
    }
}

impl DiffResult {
    pub(super) fn of_tally(tally: Tally, names: &[String; 2]) -> Self {
        let ([a, b], is_same) = (names, count_differences(tally) == 0);
        let (rows, unsettled) =
            (format_count(tally[Counter::Rows] as usize, "row"), describe_unsettled(tally));
        let message = match is_same {
            true if tally[Counter::Rows] == 0 => {
                format!("Neither {a} nor {b} has a selected row, so nothing was compared")
            }
            true => format!("{a} and {b} are the same in the {rows} compared{unsettled}"),
            false => format!(
                "{a} and {b} differ in {}, in the {rows} compared{unsettled}",
                describe_differences(tally, names)
            ),
        };
        Self { message, is_same }
    }

    /// Returns `None` if the job's log had no counters.
    pub(super) fn of_sync_table(counters: &Counters, [a, b]: &[String; 2]) -> Option<Self> {
        counters.are_known().then_some(())?;
        let kinds = list_counts([
            (counters.get("TARGETMISSINGCELLS"), format!("only in {a}")),
            (counters.get("SOURCEMISSINGCELLS"), format!("only in {b}")),
            (counters.get("DIFFERENTCELLVALUES"), "with different values".into()),
        ]);
        let rows = counters.get("ROWSWITHDIFFS");
        let message = match rows {
            0 => format!("SyncTable finds {a} and {b} the same"),
            _ => format!(
                "SyncTable finds differences in {}; of their cells, {kinds}. They were not read again, so writes on their way count too",
                format_count(rows as usize, "row")
            ),
        };
        Some(Self { message, is_same: rows == 0 })
    }
}
