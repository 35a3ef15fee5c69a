//! `spyhop copy` copies rows to another table, on the same cluster or on another.

use super::job::{JobArgs, SelectedRows};
use super::{CommandResult, Session};
use crate::bulk::copy::{CopyArgs, CopyFlags, TableCopy};
use crate::client::TableName;

#[derive(clap::Args)]
#[command(mut_arg("versions", |arg| arg.help("Copy up to this many versions of each column [default: all]")))]
pub struct Args {
    /// The table to read, as TABLE or NAMESPACE:TABLE
    #[arg(value_name = "FROM")]
    source: TableName,
    /// The table to write to; it is created if it is missing
    #[arg(value_name = "TO")]
    target: TableName,
    #[command(flatten)]
    flags: CopyFlags,
    #[command(flatten)]
    job: JobArgs,
}

pub async fn run(session: &Session, args: Args) -> CommandResult {
    let runner = args.job.runner(session);
    let source = runner.connect(args.source).await?;
    let target = runner.connect_other(&source, args.target, args.flags.to.as_deref()).await?;
    runner.unlock(&target).await?;
    let SelectedRows { query, job, .. } =
        args.job.select(&runner, ("copy", &[&source, &target]), |_, _| Ok(())).await?;
    let copy = CopyArgs {
        source,
        target: target.clone(),
        query,
        engine: args.flags.engine,
        job: job.clone(),
    };
    runner.run::<TableCopy>(copy, (&target, &job), args.job.yes).await
}
