//! Reports the result of an import to the user.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::ImportArgs;
use crate::advice;
use crate::bulk::{ClusterTable, OnNote};
use crate::change::{self, ChangeReport};
use crate::client::Error;
use crate::lens::units::{format_count, format_thousands};
use crate::lens::{escape_for_terminal, format_bytes};
use crate::transfer::import::{
    FailedLines, ImportReport, ParseSummary, ReadBackResult, SampledCell, StopReason,
    format_line_range,
};

const MAX_FAILURES_SHOWN: usize = 5;
const MAX_CELLS_SHOWN: usize = 5;

/// Names what the parser left out or joined.
pub fn note_summary(summary: &ParseSummary, on_note: &OnNote) {
    for (count, noun, reason) in [
        (summary.older_versions, "older version", "--timestamps now writes only the newest"),
        (summary.surplus_versions, "older version", "the family's VERSIONS does not keep so many"),
        (summary.rows_without_values, "row", "a row with only empty fields has no cells"),
        (summary.repeated_headers, "line", "the header is repeated there"),
    ] {
        if count > 0 {
            on_note(&format!("left out {}: {reason}", format_count(count as usize, noun)));
        }
    }
    for skipped in &summary.first_skipped {
        on_note(&format!("skipped {skipped}"));
    }
    if let more @ 1.. = summary.skipped_lines - summary.first_skipped.len() {
        on_note(&format!("skipped {}", format_count(more, "more line")));
    }
    if summary.joined_rows > 1 {
        on_note(&format!(
            "{} rows in all run over several lines",
            format_thousands(summary.joined_rows)
        ));
    }
}

/// Names the failed lines, reads a sample back, and returns the import's outcome. A long list of
/// failed lines goes to a file among the logs.
pub async fn verify_and_report(
    ImportReport { progress, stop_reason, summary }: ImportReport,
    args: &ImportArgs,
) -> Result<ChangeReport, change::Error> {
    let ImportArgs { table: ClusterTable { client, name: table, .. }, job, .. } = args;
    if matches!(stop_reason, StopReason::ChangedInput) {
        return Err(change::Error::NotDone(format!(
            "nothing was written: lines 1-{} do not give the cells that the stopped import wrote. Use the same file and flags, or leave out --resume",
            job.checkpoint.state().position
        )));
    }
    let on_note = &job.on_note;
    let list_file = note_failures(&progress.failures, &job.folders.logs(), on_note);
    let skipped = summary.as_ref().map_or(0, |summary| summary.skipped_lines);
    let is_complete = progress.failures.is_empty()
        && skipped == 0
        && matches!(stop_reason, StopReason::EndOfInput);
    let mut read_back = ReadBackResult::default();
    if let Some(summary) = summary
        .filter(|_| progress.failures.is_empty() && !matches!(stop_reason, StopReason::Interrupted))
    {
        note_summary(&summary, on_note);
        read_back =
            summary.sample.read_back(client, table, |line| progress.was_written(line)).await;
        note_read_back(&read_back, on_note);
    }

    let wrote =
        format!("wrote {} to {table}", format_count(progress.cells_written as usize, "cell"));
    // A cell that the server stamped may have been overwritten since, and then flushed away.
    let may_be_overwritten = read_back.different.iter().all(|cell| cell.timestamp.is_none());
    if is_complete && read_back.hidden.is_empty() && may_be_overwritten {
        let is_verified = read_back.error.is_none() && read_back.different.is_empty();
        let message = if is_verified { wrote } else { format!("{wrote}: accepted, not verified") };
        return Ok(ChangeReport {
            message,
            warnings: Vec::from_iter(job.pace.slowdown_note()),
            is_verified,
        });
    }
    let exclusions = match list_file {
        _ if progress.failures.is_empty() => String::new(),
        Some(file) => format!(", except those listed in {}", file.display()),
        None => ", except those listed above".into(),
    };
    let exclusions = match skipped {
        0 => exclusions,
        _ => format!(
            "{exclusions}, without the {} that ImportTsv skips too",
            format_count(skipped, "line")
        ),
    };
    let what_was_written = match &stop_reason {
        StopReason::EndOfInput => format!("{wrote}: all lines{exclusions}"),
        _ if progress.last_line == 0 => "nothing was written".into(),
        _ => format!(
            "{wrote}: {}{exclusions}. No later line was written",
            format_line_range(&(1..=progress.last_line))
        ),
    };
    let message = match stop_reason {
        StopReason::BadLine(bad_line) => format!("{bad_line}; {what_was_written}"),
        StopReason::Interrupted => format!("interrupted; {what_was_written}"),
        _ if is_complete => format!("{wrote}, but not all of them can be seen"),
        _ => what_was_written,
    };
    let may_have_written =
        progress.cells_written > 0 || progress.failures.iter().any(is_unconfirmed);
    if may_have_written && args.mentions_resume && job.checkpoint.is_saved() {
        on_note("the same command with --resume goes on from the first line that is missing");
    }
    Err(if may_have_written {
        change::Error::Incomplete(message)
    } else {
        change::Error::NotDone(message)
    })
}

fn is_unconfirmed(failed: &FailedLines) -> bool {
    matches!(failed.error, Error::OutcomeUnknown(_))
}

fn format_failure(failed: &FailedLines) -> String {
    let status = if is_unconfirmed(failed) { "unconfirmed" } else { "not written" };
    format!("{} {status}: {}", format_line_range(&failed.lines), advice::explain(&failed.error))
}

/// Names the failed lines. If they are too many, it gives a summary, lists them in a file and
/// returns its path. If that file cannot be written they are all named, because nothing else
/// tells the user which lines are missing.
fn note_failures(failures: &[FailedLines], folder: &Path, on_note: &OnNote) -> Option<PathBuf> {
    let file = (failures.len() > MAX_FAILURES_SHOWN)
        .then(|| save_failures(failures, folder).ok())
        .flatten();
    if file.is_none() {
        failures.iter().for_each(|failed| on_note(&format_failure(failed)));
        return None;
    }
    for (status, unconfirmed) in [("not written", false), ("unconfirmed", true)] {
        let matching = || failures.iter().filter(|failed| is_unconfirmed(failed) == unconfirmed);
        if let Some(first) = matching().next() {
            let lines: u64 =
                matching().map(|failed| failed.lines.end() - failed.lines.start() + 1).sum();
            on_note(&format!(
                "{} {status}, first {}: {}",
                format_count(lines as usize, "line"),
                format_line_range(&first.lines),
                advice::explain(&first.error)
            ));
        }
    }
    file
}

fn save_failures(failures: &[FailedLines], folder: &Path) -> io::Result<PathBuf> {
    std::fs::create_dir_all(folder)?;
    let prefix = jiff::Timestamp::now().strftime("import-%Y-%m-%d-").to_string();
    let file = tempfile::Builder::new().prefix(&prefix).suffix(".txt").tempfile_in(folder)?;
    let mut out = io::BufWriter::new(file);
    failures
        .iter()
        .try_for_each(|failed| writeln!(out, "{}", escape_for_terminal(&format_failure(failed))))?;
    Ok(out.into_inner()?.keep()?.1)
}

fn note_read_back(read_back: &ReadBackResult, on_note: &OnNote) {
    let format_share = |count: usize| {
        format!(
            "{} of the {} read back",
            format_thousands(count as u64),
            format_count(read_back.checked, "cell")
        )
    };
    let note_cells = |cells: &[SampledCell], status: &str| {
        on_note(&format!("{} {status}. Among them:", format_share(cells.len())));
        for cell in cells.iter().take(MAX_CELLS_SHOWN) {
            on_note(&format!("  line {}: {} {}", cell.line, format_bytes(&cell.key), cell.column));
        }
    };
    if let Some(error) = &read_back.error {
        on_note(&format!("could not read a sample back: {}", advice::explain(error)));
    }
    if read_back.superseded > 0 {
        on_note(&format!(
            "for {}, the table shows a newer version",
            format_share(read_back.superseded)
        ));
    }
    if let Some(first) = read_back.hidden.first() {
        let advice = if first.timestamp.is_some() { " (see --timestamps now)" } else { "" };
        let status = format!("hidden, by a newer delete marker or the family's TTL{advice}");
        note_cells(&read_back.hidden, &status);
    }
    if !read_back.different.is_empty() {
        note_cells(&read_back.different, "changed, by another client or a coprocessor");
    }
}
