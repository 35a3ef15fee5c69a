//! `spyhop admin`

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;

use super::failure::ask;
use super::progress::spinner;
use super::{Failure, Outcome, Session};
use crate::lens::harmless;
use crate::monitor::Moment;
use crate::operate::{Operation, Summary};
use crate::transfer::Record;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// Disable, truncate or drop without the table's name being typed
    #[arg(long, global = true)]
    yes: bool,
    /// Say what would be done, and do nothing
    #[arg(long, global = true)]
    dry_run: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    #[command(flatten)]
    Operation(Operation),
    /// List the snapshots
    Snapshots,
}

pub async fn run(session: &Session, args: Args) -> Outcome {
    let Command::Operation(operation) = args.command else { return list_snapshots(session).await };
    let client =
        if args.dry_run { session.connect().await? } else { session.connect_to_write().await? };
    let plan = operation.plan(&client).await?;
    let Summary { title, facts, snapshot, .. } = &plan.summary;
    let mut with_snapshot = snapshot.as_ref().is_some_and(|offer| offer.is_chosen);
    let first = snapshot
        .iter()
        .filter(|_| with_snapshot)
        .map(|own| format!("The snapshot {} is taken first.", own.name));
    let facts = facts.iter().cloned().chain(first).map(|fact| format!("  {}\n", harmless(&fact)));
    let text = format!("{}\n{}", harmless(title), facts.collect::<String>());
    if args.dry_run {
        return Ok(io::stdout().write_all(text.as_bytes())?);
    }
    let _ = io::stderr().write_all(text.as_bytes());
    if !args.yes {
        with_snapshot = confirm(&plan.summary).await?;
    }

    let bar = spinner("{spinner} {elapsed} {wide_msg}");
    let shown = bar.clone();
    let progress = Arc::new(move |step| shown.set_message(step));
    let outcome = session.writing(plan.carry_out(client, with_snapshot, progress)).await;
    bar.finish_and_clear();
    Ok(writeln!(io::stdout(), "{}", harmless(&outcome?))?)
}

/// Whether a snapshot is wanted first.
async fn confirm(summary: &Summary) -> Outcome<bool> {
    let Some(table) = &summary.at_stake else { return Ok(false) };
    if !io::stdin().is_terminal() {
        let snapshot = summary.snapshot.as_ref().filter(|offer| !offer.is_chosen);
        let hint = snapshot.map_or("", |_| ", and --snapshot NAME to keep the rows");
        return Err(Failure::Usage(format!("nothing was done: add --yes to go ahead{hint}")));
    }
    let mut with_snapshot = summary.snapshot.is_some();
    if let Some(offer) = summary.snapshot.as_ref().filter(|offer| !offer.is_chosen) {
        let answer = ask(&format!("Take the snapshot {} first? [Y/n] ", offer.name)).await?;
        with_snapshot = !matches!(&*answer.to_lowercase(), "n" | "no");
    }
    match ask(&format!("Type {table} to go ahead: ")).await? {
        typed if typed == table.as_str() => Ok(with_snapshot),
        _ => Err(Failure::Unmet(format!("that is not {table}, so nothing was done"))),
    }
}

async fn list_snapshots(session: &Session) -> Outcome {
    let snapshots = session.connect().await?.snapshots().await?;
    Ok(session.listing().print(snapshots.into_iter().map(|snapshot| {
        Record::default()
            .field("snapshot", snapshot.name)
            .field("table", snapshot.table)
            .data("created_ms", snapshot.created_ms)
            .column("created (UTC)", Moment(snapshot.created_ms).format("%Y-%m-%d %H:%M:%S"))
    }))?)
}
