//! What is wrong with the regions, the tables and the procedures, each with its next step.

use super::{Item, ItemState, ListingContext, Offer, Report};
use crate::change::{Error, Wording};
use crate::client::TableName;
use crate::lens::units::format_count;
use crate::operate::consistency::{self, Examination, Finding, NextStep};
use crate::transfer::Record;

/// List holes, overlaps, regions that are not open, and stuck tables and procedures
#[derive(Debug, Clone, clap::Args)]
#[command(after_help = "Examples:
  spyhop admin consistency
  spyhop admin consistency shop:orders")]
pub struct Args {
    /// The table to look at [default: all]
    table: Option<TableName>,
}

pub async fn read(Args { table }: Args, context: &ListingContext) -> Result<Report, Error> {
    let examined = consistency::examine(&context.client, table.as_ref()).await?;
    let describe_all = || async { Vec::from_iter(examined.findings.iter().map(Finding::describe)) };
    let for_people = Wording::for_people(&context.lenses).apply(describe_all()).await;
    let for_scripts = Wording::ForScripts.apply(describe_all()).await;
    let items = (examined.findings.iter().zip(for_people.into_iter().zip(for_scripts)))
        .map(|(finding, sentences)| to_item(finding, sentences, &examined));
    let empty_text = format!(
        "Nothing wrong was found in {} of {}.",
        format_count(examined.region_count, "region"),
        format_count(examined.table_count, "table")
    );
    let title = table.map_or("Consistency".into(), |table| format!("Consistency of {table}"));
    let notes = examined.gaps.iter().chain(&examined.procedure_gap).chain(&examined.busy_note);
    Ok(Report {
        notes: notes.cloned().collect(),
        ..Report::new(title, items.collect(), empty_text)
    })
}

fn to_item(
    finding: &Finding,
    (for_people, for_scripts): (String, String),
    examined: &Examination,
) -> Item {
    let step = finding.next_step(examined.generation, examined.knows_procedures);
    let details = [vec![for_people.clone()], step.sentences()].concat();
    let (command, risk) = (step.command(), step.repair.as_ref().map(|(_, risk)| *risk));
    let NextStep { advice, operation, .. } = step;
    let record = Record::default()
        .field("problem", finding.problem.name())
        .machine_field("table", finding.table.as_ref().map(TableName::as_str))
        .machine_field("region", finding.region.as_ref().map(|region| region.encoded_name()))
        .machine_field("server", finding.problem.server().map(ToString::to_string))
        .machine_field("procedure", finding.procedure.as_ref().map(|procedure| procedure.id))
        .machine_field("finding", for_scripts)
        .table_column("finding", for_people)
        .machine_field("next_step", advice)
        .machine_field("command", command)
        .machine_field("risk", risk)
        .table_column("next step", details[1..].join(" "));
    let state = if finding.affects_clients() { ItemState::Danger } else { ItemState::Warning };
    let offers = Vec::from_iter(operation.map(|line| Offer::new("Open it (assign)", line)));
    Item { state, offers, ..Item::new(record, details) }
}
