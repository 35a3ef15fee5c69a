//! `spyhop aggregate` computes a statistic of one column with the aggregation coprocessor.

use std::io::{self, Write};

use super::arguments::ScanArgs;
use super::failure::print_note;
use super::progress::RegionBar;
use super::{CommandError, CommandResult, Session};
use crate::client::{Aggregate, Statistic, TableName};
use crate::lens::Column;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Function {
    Sum,
    Min,
    Max,
    Avg,
    Std,
}

#[derive(clap::Args)]
#[command(mut_arg("columns", |columns| columns.conflicts_with("function").hide(true)))]
#[command(mut_arg("rate", |rate| rate.conflicts_with("function").hide(true)))]
#[command(mut_arg("stats", |stats| stats.conflicts_with("function").hide(true)))]
pub struct Args {
    /// The table to read, as TABLE or NAMESPACE:TABLE
    table: TableName,
    /// The column, which holds 8-byte integers; values of any other length are skipped
    #[arg(value_name = "F:Q")]
    column: Column,
    /// The statistic to compute; std is the standard deviation of the population
    function: Function,
    #[command(flatten)]
    rows: ScanArgs,
}

pub async fn run(session: &Session, Args { table, column, function, rows }: Args) -> CommandResult {
    let client = rows.with_endpoint_call_limit(&session.connect().await?);
    rows.check_filter(&client, &table).await;
    let statistic = match function {
        Function::Sum => Statistic::Sum,
        Function::Min => Statistic::Min,
        Function::Max => Statistic::Max,
        Function::Avg => Statistic::Mean,
        Function::Std => Statistic::StandardDeviation,
    };
    let (scan, bar) = (rows.scan(rows.rows.cells.selection()), RegionBar::new());
    let name = (&column.family[..], &column.qualifier[..]);
    let result = client
        .aggregate_with_progress(&table, scan, name, statistic, &|done, total| {
            bar.show(done, total)
        })
        .await?;
    drop(bar);
    print_note("values that are not 8 bytes long are skipped");
    match result {
        Some(Aggregate::Integer(number)) => Ok(writeln!(io::stdout(), "{number}")?),
        Some(Aggregate::Float(number)) => Ok(writeln!(io::stdout(), "{number}")?),
        None => {
            Err(CommandError::ConditionUnmet(format!("{column} has no 8-byte value in these rows")))
        }
    }
}
