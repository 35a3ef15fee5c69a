//! `spyhop delete-rows` deletes or erases the whole rows that its flags select.

use std::path::{Path, PathBuf};

use super::job::{JobArgs, SelectedRows};
use super::{CommandError, CommandResult, Session};
use crate::bulk::delete::{DeleteArgs, DeleteFlags, KeyFile, RowsDelete};
use crate::client::TableName;

#[derive(clap::Args)]
// These are taken only to be refused with their reason.
#[command(mut_args(|arg| match arg.get_id().as_str() {
    "columns" | "versions" | "time_range" | "raw" | "limit" | "reversed" => arg.hide(true),
    _ => arg,
}))]
#[command(mut_arg("start", |arg| arg.help("The key to start at, included")))]
#[command(mut_arg("prefix", |arg| arg.help("Take the rows whose keys begin with this prefix")))]
#[command(mut_arg("filter", |arg| arg.help("A filter that chooses rows, such as \"RowFilter(=, 'substring:oslo')\"")))]
pub struct Args {
    /// The table, as TABLE or NAMESPACE:TABLE
    table: TableName,
    /// Take the rows whose keys are in this file, one on each line; `-` reads standard input
    #[arg(long, value_name = "FILE")]
    keys: Option<PathBuf>,
    #[command(flatten)]
    flags: DeleteFlags,
    #[command(flatten)]
    job: JobArgs,
}

fn read_keys(path: &Path) -> CommandResult<KeyFile> {
    let lines = crate::bulk::import::open(path)?;
    KeyFile::read(lines)
        .map_err(|problem| CommandError::Usage(format!("--keys {}: {problem}", path.display())))
}

pub async fn run(session: &Session, args: Args) -> CommandResult {
    if let Some(flag) =
        args.job.rows.empty_flag().or(args.job.condition.is_blank().then_some("--where"))
    {
        return Err(CommandError::Usage(format!(
            "{flag} is empty, which would take every row: nothing was deleted"
        )));
    }
    let keys = args.keys.as_deref().map(read_keys).transpose()?;
    let runner = args.job.runner(session);
    let table = runner.connect(args.table).await?;
    runner.unlock(&table).await?;
    let narrow = |query: &mut _, lenses: &_| {
        let narrowed = keys.iter().try_for_each(|keys| keys.narrow(query, lenses));
        narrowed.map_err(|problem| CommandError::Usage(format!("--keys: {problem}")))
    };
    let SelectedRows { query, lenses, job } =
        args.job.select(&runner, (&args.flags.identify(), &[&table]), narrow).await?;
    let delete =
        DeleteArgs { table: table.clone(), query, lenses, flags: args.flags, job: job.clone() };
    runner.run::<RowsDelete>(delete, (&table, &job), args.job.yes).await
}
