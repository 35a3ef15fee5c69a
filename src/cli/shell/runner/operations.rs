//! Runs the lines that stand for admin operations, with their questions.

use std::io::{self, Write};
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::{MAY_HAVE_CHANGED, Runner, Source, failure, stopped};
use crate::change::history::RecordedOutcome;
use crate::change::{self, OperationContext, OperationResult};
use crate::cli::failure::{ask, print_note};
use crate::cli::progress::spinner;
use crate::cli::shell::prompt;
use crate::cli::{CommandError, CommandResult, admin};
use crate::client::Client;
use crate::lens::units::format_count;
use crate::shell::{self, Answer, Change, Danger, Forecast, Line, Question, Step};

/// What has become of one operation.
enum StepOutcome {
    Done(change::ChangeReport),
    /// There was nothing to do.
    Idle,
}

impl Runner<'_> {
    /// Lists what the command has found, and returns whether it is to go ahead.
    async fn is_agreed(
        &mut self,
        question: &Question,
        answer: Option<bool>,
    ) -> CommandResult<bool> {
        question.found.iter().for_each(|text| self.output.line(text));
        self.output.line("");
        if let Some(answer) = answer.or(self.options.yes.then_some(true)) {
            self.output.line(&question.text);
            return Ok(answer);
        }
        self.output.flush();
        // The question goes to standard error, and must not come without its list.
        if !self.output.shows_lines_on_terminal() {
            question.found.iter().for_each(|text| print_note(text));
        }
        let text = format!("{} ", question.text);
        let answer = match self.source {
            Source::Prompt => prompt::ask(&text).await?,
            _ => ask(&text).await?,
        };
        Ok(shell::parse_answer(&answer) == Some(true))
    }

    pub(super) async fn change(
        &mut self,
        line: &Line,
        change: &Change,
        client: Client,
        stop: &CancellationToken,
    ) -> CommandResult<Answer> {
        let steps = change.resolve(&Forecast::new(client.clone())).await?;
        if let Some(question) = &steps.question
            && !self.is_agreed(question, change.answer).await?
        {
            self.note(line, "the answer is not y, so nothing was done");
            return Ok(Answer::default());
        }
        // The answer to the question has confirmed them all. A script has nobody to ask, and needs
        // `--yes` only to destroy data.
        let is_confirmed = self.options.yes
            || steps.question.is_some()
            || (change.danger == Danger::None && self.source != Source::Prompt);
        let step_count = steps.steps.len();
        let mut messages = Vec::new();
        let mut failures = 0;
        let mut may_have_changed = false;
        let with_progress = |error: CommandError, done: usize| match done {
            0 => error,
            _ => CommandError::Partial(format!(
                "{error}, after {done} of its {step_count} operations"
            )),
        };
        for step in steps.steps {
            let outcome = self.take_step(line, step, &client, is_confirmed, stop).await;
            match outcome {
                Ok(StepOutcome::Done(report)) => {
                    // The shell's own words would take the place of this message.
                    if !report.is_verified && steps.output.is_some() {
                        self.note(line, &report.message);
                    }
                    messages.push(report.message);
                }
                Ok(StepOutcome::Idle) => {}
                Err(CommandError::Change(change::Error::NotDone(reason))) if steps.are_optional => {
                    self.note(line, &format!("left out: {reason}"))
                }
                Err(error) if steps.are_independent && !stop.is_cancelled() => {
                    failures += 1;
                    may_have_changed |= error.status() == MAY_HAVE_CHANGED;
                    self.note(line, &error.to_string());
                }
                Err(error) => return Err(with_progress(error, messages.len())),
            }
        }
        if failures > 0 {
            messages.iter().for_each(|message| self.output.line(message));
            let text =
                format!("{failures} of its {} failed", format_count(step_count, "operation"));
            return Err(failure(text, may_have_changed || !messages.is_empty()));
        }
        let output = steps.output_if_idle.filter(|_| messages.is_empty()).or(steps.output);
        let mut answer = output.unwrap_or(Answer { lines: messages, ..Answer::default() });
        // Each operation has printed a record of its own.
        answer.records.clear();
        Ok(answer)
    }

    async fn take_step(
        &mut self,
        line: &Line,
        step: Step,
        client: &Client,
        is_confirmed: bool,
        stop: &CancellationToken,
    ) -> CommandResult<StepOutcome> {
        let context = admin::plan_context(self.session, client.clone())?;
        let plan = match stop
            .run_until_cancelled(step.operation.plan(context.clone()))
            .await
            .ok_or_else(stopped)?
        {
            Err(change::Error::NothingToDo(reason)) => return Ok(self.note_idle(line, &reason)),
            plan => plan?,
        };
        let (operation, summary, mut with_snapshot) = (plan.operation, plan.summary.clone(), false);
        if summary.name_to_confirm.is_some() {
            self.output.flush();
            let _ = io::stderr().write_all(admin::format_plan(&summary).as_bytes());
            match (is_confirmed, self.source) {
                (true, _) => {}
                (false, Source::Prompt) => {
                    with_snapshot = admin::confirm(&summary, prompt::ask).await?
                }
                (false, _) => {
                    return Err(CommandError::Failed(
                        "with the schema that the table has now, this needs --yes".into(),
                    ));
                }
            }
        } else {
            summary.warnings.iter().for_each(|warning| self.note(line, warning));
        }
        if stop.is_cancelled() {
            return Err(stopped());
        }
        let bar = spinner("{spinner} {elapsed} {wide_msg}");
        let progress_bar = bar.clone();
        let progress = Arc::new(move |step| progress_bar.set_message(step));
        let context = OperationContext {
            client: context.client,
            history: context.history,
            progress,
            with_snapshot,
        };
        let OperationResult { id, outcome } = self.session.track_write(plan.execute(context)).await;
        bar.finish_and_clear();
        let RecordedOutcome { state, result, .. } = RecordedOutcome::from_result(&outcome);
        self.output.records([admin::to_record(
            operation,
            &summary,
            state.name(),
            Some(&result),
            id,
        )]);
        let report = match outcome {
            Err(change::Error::NothingToDo(reason)) => return Ok(self.note_idle(line, &reason)),
            report => report?,
        };
        report.warnings.iter().for_each(|warning| self.note(line, warning));
        Ok(StepOutcome::Done(report))
    }

    fn note_idle(&mut self, line: &Line, reason: &str) -> StepOutcome {
        self.note(line, &format!("nothing to do: {reason}"));
        StepOutcome::Idle
    }
}
