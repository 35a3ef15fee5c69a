//! `spyhop undo`

use std::collections::BTreeSet;

use super::failure::note;
use super::{Failure, Outcome, Session};
use crate::edit::journal::Entry;
use crate::edit::{self, Conflict, Journal, Plan, RESTORE_NOTE, Undo};
use crate::lens::units::counted;
use crate::lens::{readable, readable_start, timestamp};
use crate::transfer::Record;

const SHOWN_VALUE_LEN: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    /// An entry of the journal [default: this cluster's newest that is not undone]
    id: Option<u64>,
    /// List the journal's entries, newest first
    #[arg(long, conflicts_with = "id")]
    list: bool,
}

pub async fn run(session: &Session, args: Args) -> Outcome {
    if args.list {
        return list(session);
    }
    let (client, journal) = (session.connect_to_write().await?, session.journal()?);
    let id = args.id.map_or_else(|| newest(&journal, client.cluster_id()), Ok)?;
    let undo = Undo::prepare(&client, &journal, id).await?;
    if undo.plans.is_empty() {
        return Err(Failure::Unmet(format!(
            "there is nothing to undo: entry {id} is {}",
            undo.entry.state()
        )));
    }
    let caveats: BTreeSet<_> = undo.plans.iter().flat_map(|plan| &plan.caveats).collect();
    caveats.into_iter().for_each(|caveat| note(caveat));
    let committed = session.writing(undo.commit(&client, &journal, &|_| {})).await;
    let (mut undone, mut left, mut failure) = (0, 0, None);
    for (plan, outcome) in undo.plans.iter().zip(committed?.outcomes) {
        match outcome {
            edit::Outcome::Written(warning) => {
                undone += 1;
                warning.iter().for_each(|warning| note(warning));
            }
            edit::Outcome::NothingToDo => {
                note(&format!("row {} is as it was before entry {id}", readable(&plan.key)))
            }
            edit::Outcome::Conflict => {
                left += 1;
                note(&conflict(plan));
            }
            edit::Outcome::Failed(error) => failure = Some(error),
            edit::Outcome::NotTried => {}
        }
    }
    if undone > 0 {
        note(&format!(
            "undid {} of entry {id} ({}). {RESTORE_NOTE}",
            counted(undone, "row"),
            undo.entry.title()
        ));
        let tables = client.with_deadline(std::time::Duration::from_secs(2)).table_names().await;
        edit::tag_warning(tables.iter().flatten()).into_iter().for_each(note);
    }
    match failure {
        Some(error) if undone > 0 => {
            Err(Failure::Partial(format!("the rest was not undone: {error}")))
        }
        Some(error) => Err(error.into()),
        None if left > 0 => {
            Err(Failure::Unmet(format!("{} of entry {id} not undone", counted(left, "row"))))
        }
        None => Ok(()),
    }
}

fn newest(journal: &Journal, cluster_id: &str) -> Outcome<u64> {
    for entry in journal.entries().map_err(edit::Error::from)? {
        let entry = entry.map_err(edit::Error::from)?;
        if entry.is_open() && entry.header.cluster_id == cluster_id {
            return Ok(entry.id);
        }
    }
    Err(Failure::Unmet("there is nothing to undo on this cluster".into()))
}

fn conflict(plan: &Plan) -> String {
    let show = |value: &Option<Vec<u8>>| {
        value.as_ref().map_or("nothing".into(), |value| {
            format!("`{}`", readable_start(value, SHOWN_VALUE_LEN))
        })
    };
    let detail = plan.conflicts.first().map(|Conflict { column, expected, found }| {
        match expected == found {
            true => format!(": {column} has the same value, in other versions"),
            false => {
                format!(": {column} was left with {}, and holds {}", show(expected), show(found))
            }
        }
    });
    format!("row {} has been written to since{}", readable(&plan.key), detail.unwrap_or_default())
}

fn list(session: &Session) -> Outcome {
    let record = |entry: Entry| {
        let header = &entry.header;
        Record::default()
            .field("id", entry.id)
            .data("time_ms", header.time_ms)
            .column("time", timestamp(header.time_ms))
            .field("cluster", &*header.cluster)
            .field("table", header.table.as_str())
            .field("state", entry.state())
            .data("rows", header.rows)
            .field("summary", entry.title())
            .data("undoes", header.undoes)
            .data("cluster_id", &*header.cluster_id)
    };
    let (journal, mut damage) = (Journal::new(&session.config.folders.state, ""), None);
    let entries = journal.entries().map_err(edit::Error::from)?;
    session.listing().print(
        entries.filter_map(|entry| entry.map_err(|error| damage = Some(error)).ok()).map(record),
    )?;
    damage.map_or(Ok(()), |error| Err(edit::Error::from(error).into()))
}
