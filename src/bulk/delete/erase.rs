//! What an erasure adds to a delete: its checks, the compactions, and a report that claims no more
//! than a raw scan shows.

use super::DeleteArgs;
use super::compaction::{Compaction, Remains, regions_of};
use super::holders::{describe_holders, describe_kept_cells};
use super::list::RowList;
use super::purge::Purge;
use crate::change::Error;
use crate::client::admin::{Resource, TableSchema};
use crate::lens::units::format_count;
use crate::operate::checks::{CREATE_OR_ADMIN, refuse, require_permission};
use crate::operate::sizes::format_regions_and_size;
use crate::transfer::pipeline::{Counter, OnProgress, Tally};

pub struct Erasure<'a> {
    pub args: &'a DeleteArgs,
    pub schema: Option<&'a TableSchema>,
}

impl Erasure<'_> {
    pub async fn check(&self) -> Result<(), Error> {
        let (client, table) = self.args.table.pair();
        require_permission(client, Resource::Table(table), CREATE_OR_ADMIN).await?;
        match self.schema.is_some_and(|schema| schema.is_set_to_false("COMPACTION_ENABLED")) {
            true => refuse(format!(
                "{table} has COMPACTION_ENABLED=false, so its files would keep the rows"
            )),
            false => Ok(()),
        }
    }

    pub async fn plan(&self, list: &mut RowList) -> Result<Vec<String>, Error> {
        let table = &self.args.table;
        let (regions, mut entries) =
            (regions_of(table, list, |_| true).await?, table.client.regions(&table.name).await?);
        entries.retain(|entry| {
            regions
                .binary_search_by(|region| region.keys().start().cmp(entry.region.keys().start()))
                .is_ok()
        });
        let mut facts = Vec::new();
        if !entries.is_empty() {
            facts.push(format!(
                "It then flushes and major-compacts {}. That also drops the deleted and expired cells of their other rows.",
                format_regions_and_size(&table.client, &entries).await
            ));
            facts.extend(describe_kept_cells(self.schema));
        }
        facts.push("It purges the rows from this machine's journal, histories, saved queries and checkpoints.".into());
        facts.push("It keeps no journal, and cannot be undone.".into());
        Ok(facts)
    }

    /// Follows the deletes that `tally` counts. Returns the sentence for an erasure that is complete.
    pub async fn finish(
        &self,
        list: &mut RowList,
        tally: Tally,
        on_progress: &OnProgress,
    ) -> Result<String, Error> {
        let DeleteArgs { table, query, lenses, job, .. } = self.args;
        let rows = format_count(tally[Counter::Rows] as usize, "row");
        let unfinished = |error| {
            job.unfinished(
                &error,
                &format!("it has deleted {rows}, which the files may still hold"),
                true,
            )
        };
        let purged = Purge { table, query, lenses, job }.run(list).map_err(unfinished)?;
        let Remains { survey, failure } =
            Compaction { table, query, job, on_progress }.run(list).await.map_err(unfinished)?;
        job.checkpoint.remove();

        if !purged.removed.is_empty() {
            (job.on_note)(&format!(
                "On this machine, the rows were purged from {}",
                purged.removed.join(", ")
            ));
        }
        describe_holders(table, self.schema, lenses.sql_table())
            .await
            .iter()
            .for_each(|place| (job.on_note)(place));
        let mut problems = Vec::new();
        if let skipped @ 1.. = tally[Counter::Skipped] {
            problems.push(format!("it has left {} alone", format_count(skipped as usize, "row")));
        }
        if survey.rows > 0 {
            problems.push(format!(
                "a raw scan still shows cells or delete markers in {}",
                format_count(survey.rows as usize, "row")
            ));
        }
        if survey.deleted_before > 0 {
            problems.push(match (failure, describe_kept_cells(self.schema)) {
                (_, Some(kept)) => kept.trim_end_matches('.').into(),
                (Some(failure), _) => format!("a region was not compacted: {failure}"),
                _ => "compactions may be switched off, or an open scanner or hbase.hstore.time.to.purge.deletes may keep them".into(),
            });
        }
        problems.extend(
            purged
                .failures
                .iter()
                .map(|failure| format!("this machine may still hold them in {failure}")),
        );
        match (problems.is_empty(), tally[Counter::Rows]) {
            (true, 0) => {
                Ok(format!("A raw scan of {} shows no cell or marker of such a row", table.name))
            }
            (true, _) => Ok(format!(
                "Erased {rows} from {}: a raw scan shows no cell or marker of them",
                table.name
            )),
            _ => Err(Error::Incomplete(format!(
                "the erasure is not complete: {}. The same command tries again",
                problems.join("; ")
            ))),
        }
    }
}
