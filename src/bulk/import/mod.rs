//! An import as a change: the steps that check, plan, record, run and verify it.

mod flags;
mod report;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

pub use flags::FileFlags;

use super::job::invalid;
use super::{ClusterTable, JobContext, OnNote};
use crate::change::{Error, OperationContext, OperationSteps, PlanSummary, Verification};
use crate::client::admin::{Permission, Resource};
use crate::client::{self, Client};
use crate::lens::units::format_count;
use crate::operate::checks::{refuse, refuse_system_table, require_permission};
use crate::phoenix;
use crate::transfer::Lines;
use crate::transfer::import::{
    ColumnLenses, Import, ImportReport, InputFormat, InputParser, ParseOptions, ParseSummary,
    TableRules,
};

const MAX_BAD_LINES_SHOWN: usize = 100;

#[derive(Clone)]
pub struct ImportArgs {
    pub table: ClusterTable,
    /// `-` is standard input.
    pub file: PathBuf,
    pub flags: FileFlags,
    pub lenses: ColumnLenses,
    pub job: JobContext,
    /// A script that does not know of `--resume` gets no line about it, since it may parse the report.
    pub mentions_resume: bool,
}

pub struct FileImport {
    args: ImportArgs,
    warning: Option<String>,
    /// The input, until it is read.
    parser: Option<InputParser>,
    /// The result of writing the input, until it is verified.
    report: Option<ImportReport>,
}

/// Returns the words that tell an import's checkpoint from those of other files.
pub fn identify(file: &Path) -> String {
    let absolute = std::path::absolute(file).ok().filter(|_| file != "-");
    format!("import {}", absolute.as_deref().unwrap_or(file).display())
}

pub fn open(file: &Path) -> Result<Lines, Error> {
    match file.to_str() {
        Some("-") => Ok(Lines::new(io::stdin())),
        _ => File::open(file)
            .map(Lines::new)
            .or_else(|error| refuse(format!("{}: {error}", file.display()))),
    }
}

impl OperationSteps for FileImport {
    const NAME: &'static str = "import";
    type Args = ImportArgs;

    async fn check(args: ImportArgs, _: &Client) -> Result<Self, Error> {
        let lines = open(&args.file)?;
        Self::check_input(args, lines).await
    }

    /// A second look would open the file again, which a pipe does not allow.
    async fn recheck(&mut self, _: ImportArgs, _: &Client) -> Result<(), Error> {
        Ok(())
    }

    fn plan(&self) -> PlanSummary {
        let ImportArgs { table, file, .. } = &self.args;
        let title = format!("Import {} into {}", file.display(), table.name);
        let mut facts = self.notices();
        facts.push("It overwrites the cells that the file names, and cannot be undone.".into());
        PlanSummary::new(title, &table.name, facts).endangering(&table.name)
    }

    /// Records only the file's name, because an import does not read the cells that it overwrites.
    fn record(&self) -> serde_json::Value {
        serde_json::json!({ "file": self.args.file.display().to_string() })
    }

    async fn act(&mut self, context: &OperationContext) -> Result<(), Error> {
        let (Some(parser), ImportArgs { table, job, .. }) = (self.parser.take(), &self.args) else {
            return Ok(());
        };
        job.identify_target(table).await?;
        let pipeline = &job.pipeline("written", &context.progress);
        self.report =
            Some(Import { client: &table.client, table: &table.name, pipeline }.run(parser).await);
        Ok(())
    }

    async fn verify(&mut self, _: &OperationContext) -> Result<Verification, Error> {
        let Some(report) = self.report.take() else { return refuse("nothing was written") };
        report::verify_and_report(report, &self.args).await.map(Verification::Finished)
    }
}

impl FileImport {
    /// Like [`OperationSteps::check`], with the file open already.
    pub async fn check_input(args: ImportArgs, lines: Lines) -> Result<Self, Error> {
        let ImportArgs {
            table: ClusterTable { client, name: table, .. },
            file,
            flags,
            lenses,
            job,
            ..
        } = &args;
        let format = flags.format(file).or_else(invalid)?;
        refuse_system_table(table)?;
        match client.locate(table, b"").await {
            Err(error @ client::Error::TableNotFound(_)) => {
                return refuse(format!("{error}. `spyhop admin create {table} FAMILY` makes it"));
            }
            location => drop(location?),
        }
        job.check_resumption(&args.table).await?;
        let rules = fetch_rules(&args).await;
        if rules.is_read_only {
            return refuse(format!("table {table} is set to READONLY; nothing was written"));
        }
        if let InputFormat::Delimited(options) = &format {
            options.check(&rules).or_else(refuse)?;
        }
        let mut lenses = lenses.clone();
        if !matches!(format, InputFormat::Exported { .. })
            && std::mem::take(&mut lenses.all).sql_table().is_some()
        {
            (job.on_note)(&format!(
                "{table} is a Phoenix table, and this file is not stored by its SQL names and types, so Phoenix may miss or misread the rows. For that, import rows of JSON, as scan --rows writes them"
            ));
        }
        let warning = phoenix::write_warning(client, table).await;
        let (options, on_note) = (
            ParseOptions { format, keeps_timestamps: flags.keeps_timestamps(), rules, lenses },
            job.on_note.clone(),
        );
        let parser = InputParser::new(
            lines,
            options,
            client.clone(),
            Box::new(move |warning| on_note(warning)),
        );
        Ok(Self { args, warning, parser: Some(parser), report: None })
    }

    /// Returns what the user should know even if no plan is shown.
    pub fn notices(&self) -> Vec<String> {
        self.args.job.describe_resumption().into_iter().chain(self.warning.clone()).collect()
    }

    /// Reads the whole input without writing, and reports what the servers would refuse.
    pub async fn dry_run(self) -> Result<String, Error> {
        let Self { args: ImportArgs { table, job, .. }, warning, parser: Some(parser), .. } = self
        else {
            return refuse("the input has been read");
        };
        let ((client, table), on_note) = (table.pair(), job.on_note);
        warning.inspect(|warning| on_note(warning));
        let read = tokio::task::spawn_blocking(move || check_lines(parser, &on_note));
        let (cells, summary) = read.await.or_else(|error| refuse(error.to_string()))??;
        // The right to write can be given for single families and columns.
        if client.lacks_permissions(Resource::Table(table), &[Permission::Write]).await {
            for column in summary.sample.columns() {
                let resource = Resource::Column(table, &column.family, &column.qualifier);
                require_permission(client, resource, &[Permission::Write]).await?;
            }
        }
        Ok(format!("{} would be written; nothing was", format_count(cells, "cell")))
    }
}

/// Reads the table's rules. A user who may write the table may still be denied its schema, and
/// then nothing is checked beforehand.
async fn fetch_rules(ImportArgs { table, job, .. }: &ImportArgs) -> TableRules {
    let schema = table
        .client
        .with_deadline(std::time::Duration::from_secs(3))
        .describe_table(&table.name)
        .await;
    schema
        .inspect_err(|error| {
            (job.on_note)(&format!("the families are not checked beforehand: {error}"))
        })
        .map(|schema| TableRules::from_schema(&schema))
        .unwrap_or_default()
}

/// Parses the whole input and names its bad lines. Returns the number of cells and the summary.
fn check_lines(mut parser: InputParser, on_note: &OnNote) -> Result<(usize, ParseSummary), Error> {
    let (mut cells, mut bad_lines) = (0, 0);
    while let Some(outcome) = parser.next_put().transpose() {
        match outcome {
            Ok(put) => cells += put.cells as usize,
            Err(bad_line) if bad_lines < MAX_BAD_LINES_SHOWN => {
                on_note(&bad_line.to_string());
                bad_lines += 1;
            }
            Err(_) => bad_lines += 1,
        }
    }
    report::note_summary(&parser.summary, on_note);
    match bad_lines + parser.summary.skipped_lines {
        0 => Ok((cells, parser.summary)),
        bad_lines => {
            refuse(format!("{}; nothing was written", format_count(bad_lines, "bad line")))
        }
    }
}
