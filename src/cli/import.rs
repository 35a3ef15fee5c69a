//! `spyhop import`: writes the cells of a file to a table.

use std::io::IsTerminal;
use std::path::PathBuf;

use super::arguments::{TaskLimitArgs, positive_parser};
use super::failure::print_note;
use super::job::JobRunner;
use super::lenses::NamedLenses;
use super::{CommandError, CommandResult, Session};
use crate::bulk::JobFlags;
use crate::bulk::import::{self, FileFlags, FileImport, ImportArgs};
use crate::client::TableName;
use crate::lens::TableLenses;
use crate::transfer::import::{ColumnLenses, InputFormat};

#[derive(clap::Args)]
pub struct Args {
    /// The table to write to, as NAME or NAMESPACE:NAME; it must exist
    table: TableName,
    /// The file to read: spyhop's own tsv or jsonl, CSV with --key, or ImportTsv's with --columns; `-` reads standard input
    file: PathBuf,
    #[command(flatten)]
    flags: FileFlags,
    #[command(flatten)]
    lens_args: NamedLenses,
    /// Check the whole file and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Write at most this many rows a second
    #[arg(long, value_name = "ROWS", value_parser = positive_parser())]
    rate: Option<u32>,
    #[command(flatten)]
    tasks: TaskLimitArgs,
}

pub async fn run(session: &Session, args: Args) -> CommandResult {
    let Args { table, file, flags, lens_args, dry_run, rate, tasks } = args;
    let lines = import::open(&file)?;
    let format = flags.format(&file).map_err(|problem| CommandError::Usage(problem.into()))?;
    let runner = JobRunner::new(session, dry_run, session.pace().limited(rate, None));
    let mut table = runner.connect(table).await?;
    if let Some(lock) = runner.unlock(&table).await? {
        print_note(&format!("the file can be checked, but not imported: {lock}"));
    }
    table.client = tasks.apply_to(&table.client);
    // Most files need no catalog, so an import does not wait for a slow one.
    let catalog = crate::phoenix::describe_quickly(&table.client, &table.name).await;
    let mut lenses = ColumnLenses::default();
    if matches!(format, InputFormat::Exported { .. }) {
        lenses.all = lens_args.over_saved(session, &table.name, catalog)?;
        lenses.named.columns = lens_args.resolve(&lenses.all)?;
    } else {
        lenses.all.catalog = catalog;
        lenses.named.columns = lens_args.resolve(&TableLenses::default())?;
    }
    if let InputFormat::Delimited(options) = &format {
        lenses.check_names(options.fields.columns()).map_err(CommandError::Usage)?;
    }
    let job_flags = JobFlags { resume: flags.resume, force: true };
    let job = runner.context(&import::identify(&file), &[&table], job_flags)?;
    let mentions_resume = job.flags.resume || std::io::stderr().is_terminal();
    let args = ImportArgs { table: table.clone(), file, flags, lenses, job, mentions_resume };
    let mut import = FileImport::check_input(args, lines).await?;
    if dry_run {
        print_note(&import.dry_run().await?);
        return Ok(());
    }
    import.notices().iter().for_each(|notice| print_note(notice));
    let report = runner.execute(&mut import, &table).await?;
    [&report.message].into_iter().chain(&report.warnings).for_each(|text| print_note(text));
    Ok(())
}
