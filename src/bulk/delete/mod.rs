//! Deleting and erasing whole rows: the check, the plan and the report.
//!
//! The check lists the selected rows with a digest of each. Only the rows of that list are deleted,
//! and only while they still have that digest, so the plan shows exactly what is at stake.

mod compaction;
mod deleted_rows;
mod erase;
mod holders;
mod key_file;
mod list;
mod purge;
mod read;
mod rows;
mod rules;
mod survey;

use erase::Erasure;
pub(crate) use key_file::KeyFile;
pub use list::RowList;
pub use rows::DeleteRows;
pub use survey::Survey;

use super::estimate::{AssumedSpeed, Estimate};
use super::job::{describe_undo, invalid};
use super::selection::describe_rows;
use super::{ClusterTable, JobContext};
use crate::change::history::{ENDED_MS, IS_ERASURE};
use crate::change::{Error, OperationContext, OperationSteps, PlanSummary, Verification};
use crate::client::admin::{Permission, Resource, TableSchema};
use crate::client::{Client, Feature, Row};
use crate::lens::units::{format_count, format_size, shorten};
use crate::lens::{Column, TableLenses};
use crate::operate::checks::require_permission;
use crate::phoenix::ChangePurpose;
use crate::query::Query;
use crate::transfer::pipeline::{self, Counter};

const MAX_VALUE_CHARS: usize = 24;

#[derive(Debug, Clone, clap::Args)]
pub(crate) struct DeleteFlags {
    /// Erase the rows for good: also those deleted before, from the table's files and from this
    /// machine's journal
    #[arg(long)]
    pub erase: bool,
}

impl DeleteFlags {
    /// Returns the words that tell this job's checkpoint from those of other deletes.
    pub fn identify(&self) -> String {
        format!("delete-rows erase={}", self.erase)
    }
}

#[derive(Clone)]
pub(crate) struct DeleteArgs {
    pub table: ClusterTable,
    pub query: Query,
    pub lenses: TableLenses,
    pub flags: DeleteFlags,
    pub job: JobContext,
}

pub(crate) struct RowsDelete {
    args: DeleteArgs,
    schema: Option<TableSchema>,
    list: RowList,
    /// The listed rows that are still to be deleted.
    rows: u64,
    is_conditional: bool,
    sample: Vec<String>,
    facts: Vec<String>,
    /// The count of the given keys that select no row, as a sentence, and the first of them.
    unmatched: Option<(String, String)>,
    /// The sentence for a job that has done all it should.
    message: String,
}

fn describe_sample_row(key: &[u8], start: Option<&Row>, lenses: &TableLenses) -> String {
    let cells = start.into_iter().flat_map(Row::cells).map(|cell| {
        let column = Column::from_cell(&cell);
        let value = shorten(&lenses.format_value(&column, cell.value), MAX_VALUE_CHARS);
        format!("  {}={value}", lenses.column_name(&column))
    });
    let rest = if start.is_some() { String::from_iter(cells) } else { "  (deleted before)".into() };
    format!("  {}{rest}", lenses.format_key(key))
}

impl OperationSteps for RowsDelete {
    const NAME: &'static str = "delete-rows";
    type Args = DeleteArgs;

    async fn check(args: DeleteArgs, _: &Client) -> Result<Self, Error> {
        let DeleteArgs { table, query, lenses, flags, job } = &args;
        if let Some(problem) = rules::problem(query) {
            return invalid(problem);
        }
        let change = if flags.erase { ChangePurpose::Erasure } else { ChangePurpose::Write };
        let (schema, stale_index) = table.check_writable(change, job.flags.force).await?;
        // A user who sees only some columns could neither journal the others nor see that they are gone.
        require_permission(&table.client, Resource::Table(&table.name), &[Permission::Read])
            .await?;
        table.check_selection(query).await?;
        job.check_resumption(table).await?;
        let erasure = flags.erase.then_some(Erasure { args: &args, schema: schema.as_ref() });
        if let Some(erasure) = &erasure {
            erasure.check().await?;
        }
        let (mut facts, mut sample) = (Vec::from_iter(job.describe_resumption()), Vec::new());
        let mut unmatched = None;
        let mut list = match job.checkpoint.is_resumed() {
            true => RowList::from(job.checkpoint.open_row_list()?),
            false => {
                let pipeline = job.survey("selected", &job.on_progress);
                let mut survey = Survey::run(&pipeline, &table.client, query, flags.erase).await?;
                job.checkpoint
                    .update(|state| state.is_journalled = !flags.erase && survey.size.fits());
                sample.extend(
                    survey
                        .sample
                        .iter()
                        .map(|(key, start)| describe_sample_row(key, start.as_ref(), lenses)),
                );
                facts.extend(survey.describe_deleted_rows());
                unmatched = survey.describe_unmatched_keys(query).map_err(pipeline::Error::from)?;
                if let Some(erasure) = &erasure {
                    erasure.take_over_earlier_rows(&mut survey.list).await?;
                }
                survey.list
            }
        };
        let (rows, bytes) = measure(&mut list, job.checkpoint.state().position)?;
        let is_conditional = table.client.supports(Feature::FILTER_CONDITION).await == Some(true);
        if rows > 0 {
            let estimate = Estimate::new(
                Some(bytes),
                AssumedSpeed::Deleting,
                job.pace.rate.map(|rate| (rate, rows)),
            );
            facts.push(format!(
                "The rows hold {}. {}",
                format_size(bytes),
                estimate.describe_time()
            ));
            facts.push(match is_conditional {
                true => "A row that is written to from now on is left alone.".into(),
                false => "Each row is read again just before its delete, and left alone if it has been written to.".into(),
            });
            facts.extend(stale_index);
        }
        match &erasure {
            Some(erasure) => facts.extend(erasure.plan(&mut list).await?),
            None => facts
                .extend((rows > 0).then(|| describe_undo(job.checkpoint.state().is_journalled))),
        }
        Ok(Self {
            args,
            schema,
            list,
            rows,
            is_conditional,
            sample,
            facts,
            unmatched,
            message: String::new(),
        })
    }

    /// Every row is compared with the list before it is deleted.
    async fn recheck(&mut self, _: DeleteArgs, _: &Client) -> Result<(), Error> {
        Ok(())
    }

    fn plan(&self) -> PlanSummary {
        let DeleteArgs { table, query, flags, .. } = &self.args;
        let verb = if flags.erase { "Erase" } else { "Delete" };
        let title = match self.rows {
            0 if flags.erase => {
                format!("Erase what is left of the selected rows of {}", table.name)
            }
            rows => format!("{verb} {} of {}", format_count(rows as usize, "row"), table.name),
        };
        let lead = match self.sample.len() as u64 {
            0 => "",
            shown if shown < self.rows => " The first rows are:",
            _ => " The rows are:",
        };
        let summary = PlanSummary {
            row_facts: [describe_rows(query) + lead]
                .into_iter()
                .chain(self.sample.clone())
                .chain(self.unmatched.iter().map(|(count, keys)| format!("{count}: {keys}")))
                .collect(),
            ..PlanSummary::new(title, &table.name, self.facts.clone())
        };
        if self.rows > 0 || flags.erase { summary.endangering(&table.name) } else { summary }
    }

    fn record(&self) -> serde_json::Value {
        let is_journalled = self.args.job.checkpoint.state().is_journalled;
        serde_json::json!({ "rows": self.rows, IS_ERASURE: self.args.flags.erase, super::job::IS_JOURNALLED: is_journalled })
    }

    /// A snapshot that is taken while an erasure runs can still hold its rows.
    fn record_result(&self) -> serde_json::Value {
        let ended = serde_json::json!({ ENDED_MS: jiff::Timestamp::now().as_millisecond() });
        self.args.flags.erase.then_some(ended).into()
    }

    async fn act(&mut self, context: &OperationContext) -> Result<(), Error> {
        let Self { args, schema, list, is_conditional, .. } = self;
        let DeleteArgs { table, query, flags, job, .. } = &*args;
        let writer = job.writer(table, "delete-rows").await?;
        if !job.checkpoint.is_resumed() {
            job.checkpoint.save_with_row_list(list.rewound().map_err(pipeline::Error::from)?);
        }
        let deletes = DeleteRows {
            target: &writer,
            query,
            is_conditional: *is_conditional,
            on_note: &job.on_note,
        };
        let outcome = deletes.run(&job.pipeline("deleted", &context.progress), list).await;
        let (tally, undo) = (job.checkpoint.state().tally, job.undo_hint(table, table));
        let rows = format_count(tally[Counter::Rows] as usize, "row");
        if let Err(error) = outcome {
            return Err(job.unfinished(
                &error,
                &format!("it has deleted {rows} or more{undo}"),
                writer.has_written(),
            ));
        }
        if flags.erase {
            self.message = Erasure { args, schema: schema.as_ref() }
                .finish(list, tally, &context.progress)
                .await?;
            return Ok(());
        }
        job.checkpoint.remove();
        self.message = match (tally[Counter::Rows], tally[Counter::Skipped]) {
            (0, 0) => "No row is selected, so nothing was deleted".into(),
            (_, 0) => format!("Deleted {rows} of {}, and read each back{undo}", table.name),
            (_, skipped) => {
                let skipped = format_count(skipped as usize, "row");
                return Err(Error::Incomplete(format!(
                    "deleted {rows} of {}, and left {skipped} alone{undo}",
                    table.name
                )));
            }
        };
        Ok(())
    }

    /// Each row was read back with its batch.
    async fn verify(&mut self, _: &OperationContext) -> Result<Verification, Error> {
        let unmatched = self.unmatched.clone().map(|(count, _)| count);
        let warnings =
            Vec::from_iter(unmatched.into_iter().chain(self.args.job.pace.slowdown_note()));
        Ok(Verification::done_with_warnings(&self.message, warnings))
    }
}

/// Returns the number and the bytes of the list's rows from `position` on.
fn measure(list: &mut RowList, position: u64) -> Result<(u64, u64), pipeline::Error> {
    let mut rows = list.rows()?.skip(position as usize);
    rows.try_fold((0, 0), |(rows, bytes), row| {
        let row = row?;
        Ok((rows + u64::from(!row.is_from_earlier_run()), bytes + row.len))
    })
}
