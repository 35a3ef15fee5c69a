//! `spyhop admin` plans an operation, asks for confirmation and runs it. It also prints the
//! lists of `listings`.

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;

use super::effect::EffectWatcher;
use super::failure::{ask, print_note, report_change};
use super::progress::spinner;
use super::{CommandError, CommandResult, Session};
use crate::change::history::RecordedOutcome;
use crate::change::{
    self, ChangeReport, OperationContext, OperationHistory, OperationResult, PlanContext,
    PlanSummary, Wording,
};
use crate::client::Client;
use crate::lens::{Zone, escape_for_terminal};
use crate::listings::{self, Listing, ListingContext, Report};
use crate::operate::Operation;
use crate::transfer::{Format, Record};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// Go ahead without asking you to type a name, even if data is destroyed
    #[arg(long, global = true)]
    yes: bool,
    /// Check the operation and print its plan, but change nothing
    #[arg(long, global = true)]
    dry_run: bool,
    /// Watch this server's queue before and after the operation, and say whether it helped
    #[arg(long, global = true, value_name = "SERVER")]
    watch: Option<String>,
}

#[derive(clap::Subcommand)]
#[expect(clippy::large_enum_variant, reason = "there is one in each run")]
enum Command {
    #[command(flatten)]
    Operation(Operation),
    #[command(flatten)]
    Listing(Listing),
    /// List the operations that were run from this machine, newest first
    History,
}

pub async fn run(session: &Session, args: Args) -> CommandResult {
    match args.command {
        Command::Listing(listing) => {
            let (client, lenses) = (session.connect().await?, session.config.lenses.clone());
            let context =
                ListingContext { client, zone: Zone::UTC, lenses, sources: session.config.sources };
            print_report(session, listing.read(context).await?)
        }
        Command::History => list_history(session),
        Command::Operation(operation) if args.dry_run => dry_run(session, operation).await,
        Command::Operation(operation) => {
            let effect = match args.watch {
                Some(server) => Some(EffectWatcher::start(session, &server).await?),
                None => None,
            };
            run_operation(session, operation, args.yes, effect).await
        }
    }
}

/// Prints an operation's record, or else its sentence if it has succeeded.
pub fn print_outcome(
    session: &Session,
    operation: &str,
    summary: &PlanSummary,
    outcome: &Result<ChangeReport, change::Error>,
    id: Option<u64>,
) -> io::Result<()> {
    let RecordedOutcome { state, result, .. } = RecordedOutcome::from_result(outcome);
    match outcome {
        _ if prints_record(session) => session.listing().print([to_record(
            operation,
            summary,
            state.name(),
            Some(&result),
            id,
        )]),
        Ok(_) => writeln!(io::stdout(), "{}", escape_for_terminal(&result)),
        Err(_) => Ok(()),
    }
}

/// Whether an operation prints a record for scripts, and not sentences for people.
pub fn prints_record(session: &Session) -> bool {
    session.has_format() && session.format() != Format::Table
}

pub fn plan_context(session: &Session, client: Client) -> CommandResult<PlanContext> {
    // In a pipe the sentences are released output, even though no format was asked for.
    let wording = match session.format() {
        Format::Table => Wording::for_people(&session.config.lenses),
        _ => Wording::ForScripts,
    };
    let (state_folder, cluster) = (&session.config.folders.state, session.target()?.name());
    let history = OperationHistory::for_admin_operations(state_folder, &cluster);
    Ok(PlanContext { client, history, wording })
}

async fn dry_run(session: &Session, operation: Operation) -> CommandResult {
    let (client, lock) = session.connect_for_dry_run().await?;
    let mut plan = operation.plan(plan_context(session, client)?).await?;
    let with_snapshot = plan.summary.snapshot.as_ref().is_some_and(|offer| offer.is_requested);
    plan.summary.facts.extend(snapshot_notice(&plan.summary, with_snapshot));
    print_plan(session, (plan.operation, None), plan.summary, lock.map(|lock| lock.to_string()))
}

/// Prints a dry run's plan. `lock` says why the real run would be refused.
pub fn print_plan(
    session: &Session,
    (operation, id): (&str, Option<u64>),
    mut summary: PlanSummary,
    lock: Option<String>,
) -> CommandResult {
    summary.facts.extend(lock.map(|lock| format!("This is only the plan: {lock}.")));
    Ok(match prints_record(session) {
        true => session.listing().print([to_record(operation, &summary, "planned", None, id)]),
        false => io::stdout().write_all(format_plan(&summary).as_bytes()),
    }?)
}

async fn run_operation(
    session: &Session,
    operation: Operation,
    is_confirmed: bool,
    mut effect: Option<EffectWatcher>,
) -> CommandResult {
    let context = plan_context(session, session.connect_to_write().await?)?;
    let plan = operation.plan(context.clone()).await?;
    let (operation, mut summary) = (plan.operation, plan.summary.clone());
    let mut with_snapshot = summary.snapshot.as_ref().is_some_and(|offer| offer.is_requested);
    summary.facts.extend(snapshot_notice(&summary, with_snapshot));
    let _ = io::stderr().write_all(format_plan(&summary).as_bytes());
    if !is_confirmed {
        with_snapshot = confirm(&summary, ask).await?;
    }

    if let Some(effect) = &mut effect {
        effect.note_state_before(operation == "throttle").await?;
    }
    let bar = spinner("{spinner} {elapsed} {wide_msg}");
    let (progress_bar, _interruption) = (bar.clone(), InterruptionGuard(bar.clone()));
    let context = OperationContext {
        client: context.client,
        history: context.history,
        progress: Arc::new(move |step| progress_bar.set_message(step)),
        with_snapshot,
    };
    let OperationResult { id, outcome } = session.track_write(plan.execute(context)).await;
    bar.finish_and_clear();
    outcome.iter().flat_map(|outcome| &outcome.warnings).for_each(|warning| print_note(warning));
    let printed = print_outcome(session, operation, &summary, &outcome, id);
    report_change(&outcome?.message, printed)?;
    if let Some(effect) = effect {
        effect.report().await;
    }
    Ok(())
}

/// Reports how far an operation had got, if a signal ends it before its spinner is finished.
struct InterruptionGuard(indicatif::ProgressBar);

impl Drop for InterruptionGuard {
    fn drop(&mut self) {
        let step = self.0.message();
        if !self.0.is_finished() && !step.is_empty() {
            self.0.finish_and_clear();
            print_note(&format!("it had come this far: {step}"));
        }
    }
}

fn snapshot_notice(summary: &PlanSummary, with_snapshot: bool) -> Option<String> {
    let offer = summary.snapshot.as_ref().filter(|_| with_snapshot)?;
    Some(format!("The snapshot {} is taken first, and never expires.", offer.name))
}

pub fn format_plan(summary: &PlanSummary) -> String {
    let facts = summary.sentences().map(|fact| format!("  {}\n", escape_for_terminal(fact)));
    format!("{}\n{}", escape_for_terminal(&summary.title), facts.collect::<String>())
}

pub fn to_record(
    operation: &str,
    summary: &PlanSummary,
    state: &str,
    result: Option<&str>,
    id: Option<u64>,
) -> Record {
    Record::default()
        .field("operation", operation)
        .field("subject", &*summary.subject)
        .field("state", state)
        .machine_field("result", result)
        .machine_field("title", &*summary.title)
        .machine_field("plan", Vec::from_iter(summary.sentences().cloned()))
        .machine_field("id", id)
}

/// Asks the user to confirm a destructive operation, and returns whether to take a snapshot first.
pub async fn confirm(
    summary: &PlanSummary,
    ask: impl AsyncFn(&str) -> CommandResult<String>,
) -> CommandResult<bool> {
    let Some(name) = &summary.name_to_confirm else { return Ok(false) };
    if !io::stdin().is_terminal() {
        let snapshot = summary.snapshot.as_ref().filter(|offer| !offer.is_requested);
        let snapshot = snapshot.filter(|_| summary.undoes.is_none());
        let hint = snapshot.map_or("", |_| ", and --snapshot NAME to keep the rows");
        return Err(CommandError::Usage(format!("nothing was done: add --yes to go ahead{hint}")));
    }
    let mut with_snapshot = summary.snapshot.is_some();
    if let Some(offer) = summary.snapshot.as_ref().filter(|offer| !offer.is_requested) {
        let answer = ask(&format!("Take the snapshot {} first? [Y/n] ", offer.name)).await?;
        with_snapshot = !matches!(&*answer.to_lowercase(), "n" | "no");
    }
    match ask(&format!("Type {} to go ahead: ", escape_for_terminal(name))).await? {
        typed if typed == *name => Ok(with_snapshot),
        _ => Err(CommandError::ConditionUnmet(format!("that is not {name}, so nothing was done"))),
    }
}

fn print_report(session: &Session, report: Report) -> CommandResult {
    if report.items.is_empty() && session.format() == Format::Table {
        print_note(&report.empty_text);
    }
    let printed = session.listing().print(report.items.into_iter().map(|item| item.record));
    report.notes.iter().for_each(|note| print_note(note));
    Ok(printed?)
}

fn list_history(session: &Session) -> CommandResult {
    let history = OperationHistory::for_admin_operations(&session.config.folders.state, "");
    let (report, damage) = listings::history::read(&history, None, &Zone::UTC)?;
    print_report(session, report)?;
    damage.map_or(Ok(()), |error| Err(error.into()))
}
