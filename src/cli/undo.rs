//! `spyhop undo` takes back an entry of the journal, or lists the entries.

use std::sync::Arc;

use super::admin::print_plan;
use super::failure::print_note;
use super::progress::ProgressLine;
use super::{CommandError, CommandResult, Session};
use crate::bulk::undo::{EntryUndo, UndoError, later_job_without_journal, lock_journal};
use crate::change::{OperationHistory, OperationSteps, entries};
use crate::client::Client;
use crate::edit::Journal;
use crate::edit::journal::JournalEntry;
use crate::lens::format_timestamp;
use crate::transfer::{Format, Record};

#[derive(clap::Args)]
pub struct Args {
    /// The id of the journal entry to undo [default: this cluster's newest entry that is not
    /// undone]
    id: Option<u64>,
    /// List the journal's entries, newest first
    #[arg(long, conflicts_with = "id")]
    list: bool,
    /// Say which entry would be undone and which rows would be left alone, but change nothing
    #[arg(long, conflicts_with = "list")]
    dry_run: bool,
}

pub async fn run(session: &Session, args: Args) -> CommandResult {
    if args.list {
        return list(session);
    } else if args.dry_run {
        return dry_run(session, args.id).await;
    }
    let (client, journal) = (session.connect_to_write().await?, session.journal()?);
    let _lock = lock_journal(&journal, session.config.deadline).await?;
    let id = args.id.map_or_else(|| newest_entry(session, &journal, &client), Ok)?;
    let progress = ProgressLine::default();
    let mut undo = EntryUndo::new(journal, id, progress.note_callback())?;
    if undo.parts.len() > 1 {
        undo.stop = session.take_over_signals().clone();
    }
    let outcome = undo
        .run(&client, &progress.callback(), |is_writing| session.is_writing.set(is_writing))
        .await;
    progress.clear();
    outcome.map_err(to_command_error)
}

async fn dry_run(session: &Session, id: Option<u64>) -> CommandResult {
    let ((client, lock), journal) = (session.connect_for_dry_run().await?, session.journal()?);
    let id = id.map_or_else(|| newest_entry(session, &journal, &client), Ok)?;
    let undo = EntryUndo::new(journal, id, Arc::new(print_note))?;
    let summary = undo.preview(&client).await.map_err(to_command_error)?;
    print_plan(session, (EntryUndo::NAME, Some(id)), summary, lock.map(|lock| lock.to_string()))
}

fn to_command_error(error: UndoError) -> CommandError {
    match error {
        UndoError::Edit(error) => error.into(),
        UndoError::Change(error) => error.into(),
        UndoError::NotUndone(why) => CommandError::ConditionUnmet(why),
    }
}

fn newest_entry(
    session: &Session,
    journal: &Journal,
    client: &Client,
) -> Result<u64, CommandError> {
    let history = OperationHistory::for_writes(&session.config.folders.state, "");
    let why_not = match journal.next_to_undo(client.cluster_id())? {
        None => "there is nothing to undo among the writes to this cluster's cells. `spyhop admin undo` takes back an admin operation".into(),
        Some(entry) => match later_job_without_journal(&history, client, &entry) {
            None => return Ok(entry.id),
            Some(job) => format!(
                "nothing was undone, since a job without a journal came last: {job}. `spyhop undo {}` takes back the change to {} before it ({})",
                entry.id,
                entry.header.table,
                entry.title()
            ),
        },
    };
    Err(CommandError::ConditionUnmet(why_not))
}

fn list(session: &Session) -> CommandResult {
    let record = |entry: JournalEntry| {
        let header = &entry.header;
        Record::default()
            .field("id", entry.id)
            .machine_field("time_ms", header.time_ms)
            .table_column("time", format_timestamp(header.time_ms))
            .field("cluster", &*header.cluster)
            .field("table", header.table.as_str())
            .field("state", entry.status_name())
            .machine_field("rows", header.rows)
            .field("summary", entry.title())
            .machine_field("undoes", header.undoes)
            .machine_field("cluster_id", &*header.cluster_id)
    };
    let journal = Journal::new(&session.config.folders.state, "");
    let (entries, read_error) = entries::collect_readable(journal.entries()?);
    if entries.is_empty() && read_error.is_none() && session.format() == Format::Table {
        print_note("the journal is empty: nothing has been written from this machine");
    }
    session.listing().print(Journal::join_parts(entries).into_iter().map(record))?;
    read_error.map_or(Ok(()), |error| Err(error.into()))
}
