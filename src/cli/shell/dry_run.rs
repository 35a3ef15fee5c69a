//! Prints the plan of a whole script. Each line is checked against the cluster as the lines before
//! it would leave it.

use std::collections::BTreeMap;

use super::RunOptions;
use super::output::Output;
use crate::change::{Error, PlanContext};
use crate::cli::CommandResult;
use crate::client::{self, KeyRange, Scan};
use crate::edit::{CellScope, OrderedWrite};
use crate::lens::format_bytes;
use crate::lens::units::format_count;
use crate::shell::{Action, Change, Forecast, Line, Step};
use crate::transfer::Record;

const ONLY_READS: &str = "It only reads, and is left out.";

pub struct DryRun {
    context: PlanContext,
    forecast: Forecast,
    options: RunOptions,
}

impl DryRun {
    pub fn new(context: PlanContext, options: RunOptions) -> Self {
        Self { forecast: Forecast::new(context.client.clone()), context, options }
    }

    /// Prints the plan of the first line, or of all the writes with which the lines begin. Returns
    /// an outcome for each line that it has dealt with.
    pub async fn plan(&mut self, lines: &[Line], output: &mut Output) -> Vec<CommandResult> {
        let mut facts = Vec::new();
        let outcomes = match &lines[0].action {
            Action::Write(_) => self.plan_writes(lines, &mut facts).await,
            _ => vec![self.plan_line(&lines[0], &mut facts).await],
        };
        let (first, planned) = (&lines[0], &lines[..outcomes.len()]);
        let last = planned.last().unwrap_or(first);
        output.line(&match planned.len() {
            1 => format!("Line {}: {}", first.number, first.excerpt),
            count => format!(
                "Lines {}-{}: {} and {} more",
                first.number,
                last.number,
                first.excerpt,
                count - 1
            ),
        });
        for line in planned {
            facts.extend(
                line.warnings.iter().map(|warning| format!("Line {}: {warning}", line.number)),
            );
        }
        facts.iter().for_each(|fact| output.line(&format!("  {fact}")));
        let state = if outcomes.iter().all(Result::is_ok) { "planned" } else { "refused" };
        let record = Record::default().field("line", first.number).field("last_line", last.number);
        output.records([record
            .field("command", first.command)
            .field("state", state)
            .field("plan", facts)]);
        outcomes.into_iter().map(|outcome| Ok(outcome?)).collect()
    }

    async fn check_write(&mut self, write: &OrderedWrite) -> Result<(), Error> {
        let family = match write.scope() {
            CellScope::Column(column) => Some(column.family),
            CellScope::Family(family) => Some(family),
            CellScope::Row => None,
        };
        self.forecast.require_serving(&write.table, family.as_deref().as_slice()).await
    }

    fn describe_undo(&self) -> &'static str {
        match self.options.no_undo {
            true => "This cannot be undone.",
            false => "The old cells go to the journal, so `spyhop undo` can take this back.",
        }
    }

    async fn plan_writes(
        &mut self,
        lines: &[Line],
        facts: &mut Vec<String>,
    ) -> Vec<Result<(), Error>> {
        let (mut outcomes, mut counts) = (Vec::new(), BTreeMap::<_, BTreeMap<_, usize>>::new());
        for line in lines {
            let Action::Write(write) = &line.action else { break };
            let outcome =
                self.check_write(write).await.and_then(|()| write.check(&self.context.client));
            let is_refused = outcome.is_err();
            outcomes.push(outcome);
            if is_refused {
                break;
            }
            *counts.entry(&write.table).or_default().entry(line.command).or_default() += 1;
        }
        for (table, counts) in &counts {
            let writes =
                Vec::from_iter(counts.iter().map(|(command, count)| format!("{count} {command}")));
            facts.push(format!("It changes rows of {table}: {}.", writes.join(", ")));
            facts.extend(crate::phoenix::write_warning(&self.context.client, table).await);
        }
        facts.extend((!counts.is_empty()).then(|| self.describe_undo().into()));
        outcomes
    }

    async fn plan_line(&mut self, line: &Line, facts: &mut Vec<String>) -> Result<(), Error> {
        match &line.action {
            Action::Change(change) => return self.plan_change(line, change, facts).await,
            Action::ReadRows(read) => {
                let families =
                    Vec::from_iter(read.query.columns.iter().map(|(family, _)| &family[..]));
                self.forecast.require_serving(&read.query.table, &families).await?;
                facts.push(ONLY_READS.into());
            }
            Action::WriteByPrefix(write) => {
                crate::operate::checks::refuse_system_table(&write.table)?;
                self.check_write(write).await?;
                let (table, prefix) = (&write.table, format_bytes(&write.key));
                facts.push(format!(
                    "In each row of {table} whose key begins with `{prefix}`: {}.",
                    write.summary()
                ));
                if self.forecast.keeps_table(table) {
                    let count = self
                        .context
                        .client
                        .count(table, Scan::new(KeyRange::prefix(&write.key)))
                        .await;
                    facts.extend(count.ok().map(|count| {
                        format!("That is {} now.", format_count(count as usize, "row"))
                    }));
                }
                facts.push(self.describe_undo().into());
            }
            Action::Nothing => facts.push("It does nothing.".into()),
            Action::Exit(status) => facts.push(format!("It ends the script with status {status}.")),
            _ => facts.push(ONLY_READS.into()),
        }
        Ok(())
    }

    async fn plan_change(
        &mut self,
        line: &Line,
        change: &Change,
        facts: &mut Vec<String>,
    ) -> Result<(), Error> {
        if change.answer == Some(false) {
            facts.push("The answer is n, so it does nothing.".into());
            return Ok(());
        }
        let steps = change.resolve(&self.forecast).await?;
        if steps.steps.is_empty() {
            facts.push("It finds nothing to do.".into());
        }
        let mut failure = None;
        for step in steps.steps {
            match self.plan_step(line, step).await {
                Ok(sentences) => facts.extend(sentences),
                Err(Error::NotDone(reason)) if steps.are_optional => {
                    facts.push(format!("Left out: {reason}."))
                }
                Err(error) if steps.are_independent => failure = failure.or(Some(error)),
                Err(error) => return Err(error),
            }
        }
        failure.map_or(Ok(()), Err)
    }

    async fn plan_step(
        &mut self,
        line: &Line,
        Step { operation, effects }: Step,
    ) -> Result<Vec<String>, Error> {
        let dependence = self.forecast.dependence(&effects);
        let plan = match dependence.is_none_or(|dependence| dependence.keeps_subjects) {
            true => Some(operation.plan(self.context.clone()).await),
            false => None,
        };
        let mut facts = match (plan, dependence) {
            (Some(Ok(plan)), _) => {
                let indented = plan.summary.sentences().map(|fact| format!("  {fact}"));
                Some(Vec::from_iter([plan.summary.title.clone()].into_iter().chain(indented)))
            }
            (Some(Err(Error::NothingToDo(reason))), None) => {
                Some(vec![format!("There is nothing to do now: {reason}.")])
            }
            // What today's cluster would refuse, an earlier line may make possible.
            (
                Some(Err(
                    Error::NotDone(_)
                    | Error::NothingToDo(_)
                    | Error::Client(client::Error::TableNotFound(_)),
                )),
                Some(_),
            )
            | (None, _) => None,
            (Some(Err(error)), _) => return Err(error),
        };
        let mut expected = self.forecast.apply(&effects, line.number).await?;
        if facts.is_none() {
            expected.extend(self.forecast.erasure_warning(&effects, &self.context.history).await?);
        }
        if let Some(earlier) = dependence.map(|dependence| dependence.line) {
            let remark = match facts {
                Some(_) => format!("That is as the cluster is now, before line {earlier}."),
                None => format!(
                    "It builds on line {earlier}, so it is checked in full only when it runs."
                ),
            };
            facts.get_or_insert(expected).push(remark);
        }
        Ok(facts.unwrap_or_default())
    }
}
