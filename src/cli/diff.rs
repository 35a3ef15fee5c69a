//! `spyhop diff` prints the columns in which two tables differ, and can repair the second.

use std::sync::Arc;

use parking_lot::Mutex;

use super::failure::print_note;
use super::job::{JobArgs, SelectedRows};
use super::{CommandError, CommandResult, Session};
use crate::bulk::diff::{DiffArgs, DiffFlags, Difference, TableDiff, TableRepair};
use crate::client::TableName;

#[derive(clap::Args)]
#[command(mut_arg("versions", |arg| arg.help("Compare up to this many versions of each column [default: 1]")))]
#[command(mut_arg("raw", |arg| arg.hide(true)))]
pub struct Args {
    /// The first table, as TABLE or NAMESPACE:TABLE; a repair takes it to be right
    a: TableName,
    /// The second table
    b: TableName,
    #[command(flatten)]
    flags: DiffFlags,
    #[command(flatten)]
    job: JobArgs,
}

pub async fn run(session: &Session, args: Args) -> CommandResult {
    let (runner, flags) = (args.job.runner(session), args.flags);
    let a = runner.connect(args.a).await?;
    let b = runner.connect_other(&a, args.b, flags.to.as_deref()).await?;
    if flags.repair {
        runner.unlock(&b).await?;
    }
    let SelectedRows { query, lenses, job } =
        args.job.select(&runner, (&flags.identify(), &[&a, &b]), |_, _| Ok(())).await?;
    let (listing, progress) = (Mutex::new(session.listing()), runner.progress.clone());
    let on_differences = Arc::new(move |differences: &[Difference]| {
        let records = differences.iter().map(|difference| difference.to_record(&lenses));
        progress.suspend(|| listing.lock().print(records))
    });
    let diff = DiffArgs { a, b: b.clone(), query, flags, job, on_differences };
    if diff.flags.repair {
        let Some(mut repair) = runner.plan::<TableRepair>(diff, &b, args.job.yes).await? else {
            return Ok(());
        };
        let report = runner.execute(&mut repair, &b).await?;
        [&report.message].into_iter().chain(&report.warnings).for_each(|text| print_note(text));
        return Ok(());
    }
    let diff = TableDiff::check(diff).await?;
    if args.job.dry_run {
        return runner.print_plan("diff", diff.plan());
    }
    diff.notices().iter().for_each(|notice| print_note(notice));
    session.take_over_signals();
    let outcome = diff.run(&runner.progress.callback()).await;
    runner.progress.clear();
    let result = outcome.map_err(|error| session.end_of_read(error))?;
    if !result.is_same {
        return Err(CommandError::ConditionUnmet(result.message));
    }
    print_note(&result.message);
    Ok(())
}
