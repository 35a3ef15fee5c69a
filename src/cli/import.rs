//! `spyhop import`

use std::fs::File;
use std::io;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use super::arguments::{Tasks, Typed, positive};
use super::failure::note;
use super::progress::spinner;
use super::{Failure, Outcome, Session};
use crate::client::{Client, Error, TableName};
use crate::doctor;
use crate::lens::readable;
use crate::lens::units::{counted, grouped};
use crate::transfer::Lines;
use crate::transfer::import::{Ending, Findings, Import, Layout, Notes, Report, Settings, Source};

const MAX_BAD_LINES_SHOWN: usize = 100;
const MAX_HIDDEN_SHOWN: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    table: TableName,
    /// spyhop's own tsv or jsonl, or CSV with --key; `-` reads standard input
    file: PathBuf,
    /// Read CSV with a header row, and take row keys from this column
    #[arg(long, value_name = "COLUMN")]
    key: Option<String>,
    /// The family for CSV columns that are not named FAMILY:QUALIFIER
    #[arg(long, value_name = "F", requires = "key")]
    family: Option<Typed>,
    /// Keep the file's timestamps, or write the newest version of each cell as of now
    #[arg(long, value_parser = ["keep", "now"], default_value = "keep")]
    timestamps: String,
    /// Check the whole file and write nothing
    #[arg(long)]
    dry_run: bool,
    /// At most this many rows a second
    #[arg(long, value_name = "ROWS", value_parser = positive())]
    rate: Option<u32>,
    #[command(flatten)]
    tasks: Tasks,
}

pub async fn run(session: &Session, args: Args) -> Outcome {
    let name = args.file.display();
    let lines = match args.file.to_str() {
        Some("-") => Lines::new(io::stdin()),
        _ => Lines::new(
            File::open(&args.file).map_err(|error| Failure::Failed(format!("{name}: {error}")))?,
        ),
    };
    let layout = match args.key {
        Some(key) => Layout::Sheet { key, family: args.family.map(|family| family.0) },
        None if args.file.extension().is_some_and(|end| end.eq_ignore_ascii_case("csv")) => {
            return Err(Failure::Usage(
                "for a CSV file, name the column that holds the row keys with --key".into(),
            ));
        }
        None => Layout::Exported { is_json: None },
    };
    let client =
        if args.dry_run { session.connect().await? } else { session.connect_to_write().await? };
    let (client, table) = (&args.tasks.limit(&client), &args.table);
    if table.is_system() {
        return Err(Error::SystemTable(table.clone()).into());
    }
    client.locate(table, b"").await.map_err(|error| match error {
        Error::TableNotFound(_) => {
            Failure::Failed(format!("{error}. `spyhop admin create {table} FAMILY` makes it"))
        }
        error => error.into(),
    })?;
    let families = families(client, table).await;
    let settings = Settings { layout, keeps_timestamps: args.timestamps == "keep", families };
    let source = Source::new(lines, settings, client.clone());
    if args.dry_run {
        return tokio::task::spawn_blocking(|| check(source)).await.map_err(io::Error::other)?;
    }

    let progress = spinner("{spinner} {human_pos} cells written, {rate}");
    let on_progress = &|cells| progress.set_position(cells);
    let import =
        Import { client, table, rate: args.rate, stop: session.take_over_signals(), on_progress };
    let report = import.run(source).await;
    progress.finish_and_clear();
    conclude(report, client, table).await
}

/// A user who may write the table may still be denied its schema.
async fn families(client: &Client, table: &TableName) -> Option<Vec<(Vec<u8>, u64)>> {
    let schema = client.with_deadline(std::time::Duration::from_secs(3)).schema(table).await;
    let schema = schema
        .inspect_err(|error| note(&format!("the families are not checked beforehand: {error}")))
        .ok()?;
    let families = schema.families.iter().map(|family| {
        let versions = family.number("VERSIONS").and_then(|kept| kept.try_into().ok());
        (family.name.to_vec(), versions.unwrap_or(1))
    });
    Some(families.collect())
}

fn check(mut source: Source) -> Outcome {
    let (mut cells, mut bad_lines) = (0, 0);
    while let Some(outcome) = source.next_piece().transpose() {
        match outcome {
            Ok(piece) => cells += piece.cells as usize,
            Err(bad_line) if bad_lines < MAX_BAD_LINES_SHOWN => {
                note(&bad_line.to_string());
                bad_lines += 1;
            }
            Err(_) => bad_lines += 1,
        }
    }
    tell(&source.notes);
    match bad_lines {
        0 => note(&format!("{} would be written; nothing was", counted(cells, "cell"))),
        _ => {
            return Err(Failure::Failed(format!(
                "{}; nothing was written",
                counted(bad_lines, "bad line")
            )));
        }
    }
    Ok(())
}

fn tell(notes: &Notes) {
    for (count, noun, reason) in [
        (notes.older_versions, "older version", "--timestamps now writes only the newest"),
        (notes.surplus_versions, "older version", "the family's VERSIONS does not keep so many"),
        (notes.rows_without_values, "row", "a row with only empty fields has no cells"),
    ] {
        if count > 0 {
            note(&format!("left out {}: {reason}", counted(count as usize, noun)));
        }
    }
}

fn span(lines: &RangeInclusive<u64>) -> String {
    match (lines.start(), lines.end()) {
        (first, last) if first == last => format!("line {first}"),
        (first, last) => format!("lines {first}-{last}"),
    }
}

async fn conclude(
    Report { ledger, ending, notes }: Report,
    client: &Client,
    table: &TableName,
) -> Outcome {
    let is_unknown = |error: &Error| matches!(error, Error::OutcomeUnknown(_));
    for loss in &ledger.losses {
        let fate = if is_unknown(&loss.error) { "unconfirmed" } else { "not written" };
        note(&format!("{} {fate}: {}", span(&loss.lines), doctor::explain(&loss.error)));
    }
    let is_complete = ledger.losses.is_empty() && matches!(ending, Ending::EndOfInput);
    let mut are_any_hidden = false;
    if let Some(notes) =
        notes.filter(|_| ledger.losses.is_empty() && !matches!(ending, Ending::Interrupted))
    {
        tell(&notes);
        match notes.sample.read_back(client, table, |line| ledger.was_written(line)).await {
            Ok(findings) => are_any_hidden = tell_findings(&findings),
            Err(error) => {
                note(&format!("could not read a sample back: {}", doctor::explain(&error)))
            }
        }
    }

    let wrote = format!("wrote {} to {table}", counted(ledger.cells_written as usize, "cell"));
    if is_complete && !are_any_hidden {
        note(&wrote);
        return Ok(());
    }
    let exception = if ledger.losses.is_empty() { "" } else { ", except those listed above" };
    let account = match &ending {
        Ending::EndOfInput => format!("{wrote}: all lines{exception}"),
        _ if ledger.last_line == 0 => "nothing was written".into(),
        _ => format!(
            "{wrote}: {}{exception}. No later line was written",
            span(&(1..=ledger.last_line))
        ),
    };
    let message = match ending {
        Ending::BadLine(bad_line) => format!("{bad_line}; {account}"),
        Ending::Interrupted => format!("interrupted; {account}"),
        _ if is_complete => format!("{wrote}, but not all of them can be seen"),
        _ => account,
    };
    let may_have_written =
        ledger.cells_written > 0 || ledger.losses.iter().any(|loss| is_unknown(&loss.error));
    Err(if may_have_written { Failure::Partial(message) } else { Failure::Failed(message) })
}

/// Whether any cell is hidden.
fn tell_findings(findings: &Findings) -> bool {
    let share = |count: usize| {
        format!("{} of the {} read back", grouped(count as u64), counted(findings.checked, "cell"))
    };
    if findings.superseded > 0 {
        note(&format!("for {}, the table shows a newer version", share(findings.superseded)));
    }
    if let Some(first) = findings.hidden.first() {
        let advice = if first.timestamp.is_some() { " (see --timestamps now)" } else { "" };
        note(&format!(
            "{} hidden, by a newer delete marker or the family's TTL{advice}. Among them:",
            share(findings.hidden.len())
        ));
        for cell in findings.hidden.iter().take(MAX_HIDDEN_SHOWN) {
            note(&format!("  line {}: {} {}", cell.line, readable(&cell.key), cell.column));
        }
    }
    !findings.hidden.is_empty()
}
