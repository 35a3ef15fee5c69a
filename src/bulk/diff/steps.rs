//! A repair as a change: it compares once for its plan, and again as it writes.

use super::report::{count_differences, describe_differences, describe_unsettled};
use super::rows::{FindCandidates, Found};
use super::{DiffArgs, DiffRows, Repairer, TableDiff};
use crate::bulk::job::describe_undo;
use crate::bulk::selection::list_keys;
use crate::change::{Error, OperationContext, OperationSteps, PlanSummary, Verification};
use crate::client::Client;
use crate::client::admin::{Permission, Resource};
use crate::lens::format_bytes;
use crate::lens::units::{format_count, format_thousands};
use crate::operate::checks::{refuse, require_permission, try_read_schema};
use crate::phoenix::ChangePurpose;
use crate::query::Query;
use crate::transfer;
use crate::transfer::pipeline::{Counter, Tally};

pub(crate) struct TableRepair {
    diff: TableDiff,
    facts: Vec<String>,
    row_facts: Vec<String>,
    tally: Tally,
}

impl TableRepair {
    /// Compares the tables. If the journal can hold the repair, that is narrowed to where they differ.
    async fn find_candidates(&mut self) -> Result<(), Error> {
        let (diff, job) = (&self.diff, &self.diff.args.job);
        let end = FindCandidates {
            compared: diff.compared(),
            deletes: diff.args.flags.delete,
            found: Default::default(),
        };
        let survey = job.survey("compared", &job.on_progress);
        let outcome = survey.run(diff.args.a.pair(), diff.ranges.clone(), &end).await;
        let Found { size, columns, only_in_b, rows_with_extras, keys_with_extras, mut ranges } =
            end.found.into_inner();
        let [source, target] = diff.names();
        let mut columns = format_count(columns as usize, "column");
        if only_in_b > 0 {
            columns +=
                &format!(", including {} that only {target} has", format_thousands(only_in_b));
        }
        if only_in_b > 0 && diff.args.flags.delete {
            let keys = list_keys(&Vec::from_iter(keys_with_extras), rows_with_extras);
            self.row_facts.push(format!("It deletes columns of {target} in the rows {keys}."));
            let first_row = Query { limit: Some(1), ..diff.args.query.clone() };
            if transfer::count(diff.args.a.client.clone(), first_row, &|_, _| {})
                .await
                .is_ok_and(|rows| rows == 0)
            {
                self.facts.push(format!("{source} has no selected row, so {target} loses all of its own. Are they the right way round?"));
            }
        }
        job.checkpoint.update(|state| state.is_journalled = size.fits());
        if !size.fits() {
            self.facts.push(format!(
                "The comparison has stopped early: so far the tables differ in {columns}."
            ));
            return Ok(());
        }
        let rows = format_count(outcome?[Counter::Rows] as usize, "row");
        self.facts.push(format!("In {rows}, the tables differ in {columns}."));
        ranges.sort_by(|a, b| a.start().cmp(b.start()));
        self.diff.ranges = ranges;
        Ok(())
    }

    fn has_work(&self) -> bool {
        self.diff.args.job.checkpoint.is_resumed() || !self.diff.ranges.is_empty()
    }

    fn undo_hint(&self) -> String {
        let DiffArgs { a, b, job, .. } = &self.diff.args;
        job.undo_hint(a, b)
    }
}

impl OperationSteps for TableRepair {
    const NAME: &'static str = "repair";
    type Args = DiffArgs;

    async fn check(args: DiffArgs, _: &Client) -> Result<Self, Error> {
        let DiffArgs { a, b, query, flags, job, .. } = &args;
        let diff = TableDiff::check(args.clone()).await?;
        let (schema, stale_index) = b.check_writable(ChangePurpose::Write, job.flags.force).await?;
        if let Some((source, target)) = try_read_schema(&a.client, &a.name).await.zip(schema)
            && let Some(family) =
                source.families.iter().find(|family| target.family(&family.name).is_none())
            && query.stored_columns().is_empty()
        {
            let family = format_bytes(&family.name);
            return refuse(format!(
                "{} has no family {family}: add it, or choose others with --column",
                b.name
            ));
        }
        // A server leaves out the columns that a user may not read, and they would be deleted in B.
        if flags.delete {
            require_permission(&a.client, Resource::Table(&a.name), &[Permission::Read]).await?;
        }
        job.check_resumption(b).await?;
        let mut repair =
            Self { diff, facts: Vec::new(), row_facts: Vec::new(), tally: Tally::default() };
        if !job.checkpoint.is_resumed() {
            repair.find_candidates().await?;
        }
        if repair.has_work() {
            let [source, target] = repair.diff.names();
            repair.facts.push(format!(
                "Where they still differ when read again, {target} gets the values of {source}, with their timestamps."
            ));
            repair.facts.push(match flags.delete {
                true => format!("The columns that only {target} has are deleted."),
                false => format!("The columns that only {target} has stay; --delete removes them."),
            });
            repair.facts.extend(stale_index.into_iter().chain([a.tag_warning().await]));
            repair.facts.push(describe_undo(job.checkpoint.state().is_journalled));
        }
        Ok(repair)
    }

    /// Every difference is read again before it is repaired.
    async fn recheck(&mut self, _: DiffArgs, _: &Client) -> Result<(), Error> {
        Ok(())
    }

    fn plan(&self) -> PlanSummary {
        let ([source, target], table) = (self.diff.names(), &self.diff.args.b.name);
        let (title, subject) = (format!("Repair {target} from {source}"), table.to_string());
        let mut summary = PlanSummary { title, subject, ..self.diff.plan() };
        summary.facts.extend(self.facts.clone());
        summary.row_facts.extend(self.row_facts.clone());
        if self.has_work() { summary.endangering(table) } else { summary }
    }

    fn record(&self) -> serde_json::Value {
        self.diff.args.a.record_as_source(&self.diff.args.job)
    }

    async fn act(&mut self, context: &OperationContext) -> Result<(), Error> {
        let DiffArgs { a, b, flags, job, on_differences, .. } = &self.diff.args;
        let writer = job.writer(b, &format!("repair from {}", a.name)).await?;
        let repairer = Some(Repairer { target: &writer, deletes: flags.delete });
        let end = DiffRows {
            compared: self.diff.compared(),
            repairer,
            on_differences: &**on_differences,
        };
        let pipeline = job.pipeline("compared", &context.progress);
        self.tally =
            pipeline.run(a.pair(), self.diff.ranges.clone(), &end).await.map_err(|error| {
                let columns = format_count(
                    job.checkpoint.state().tally[Counter::Repaired] as usize,
                    "column",
                );
                let so_far = format!("it has repaired {columns} or more{}", self.undo_hint());
                job.unfinished(&error, &so_far, writer.has_written())
            })?;
        job.checkpoint.remove();
        Ok(())
    }

    async fn verify(&mut self, _: &OperationContext) -> Result<Verification, Error> {
        let (tally, names) = (self.tally, self.diff.names());
        let (found, repaired) = (count_differences(tally), tally[Counter::Repaired]);
        let (columns, ending) =
            (describe_differences(tally, &names), describe_unsettled(tally) + &self.undo_hint());
        let message = match found {
            0 if self.diff.args.job.checkpoint.is_resumed() => {
                format!("{} are now the same in what is selected{ending}", names.join(" and "))
            }
            0 => format!(
                "{} are the same in what is selected, so nothing was repaired{ending}",
                names.join(" and ")
            ),
            _ if repaired == found => {
                format!("Repaired {columns} in {}, and read each back{ending}", names[1])
            }
            _ => {
                return Err(Error::StillDifferent(format!(
                    "the tables differed in {columns}, and only {} could be repaired; each line says why{ending}",
                    format_thousands(repaired)
                )));
            }
        };
        let warnings = Vec::from_iter(self.diff.args.job.pace.slowdown_note());
        Ok(Verification::done_with_warnings(message, warnings))
    }
}
