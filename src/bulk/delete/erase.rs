//! What an erasure adds to a delete: its checks, the compactions, and a report that claims no more
//! than a raw scan shows.

use std::collections::BTreeSet;

use super::DeleteArgs;
use super::compaction::{Compaction, Remains, regions_to_compact};
use super::holders::{describe_holders, describe_kept_cells, find_holders};
use super::list::{RowDigest, RowList};
use super::purge::Purge;
use super::rows::next_batch;
use super::survey::SAMPLE_LEN;
use crate::bulk::selection::{has_conditions, list_keys};
use crate::bulk::writer::ROWS_PER_PART;
use crate::change::Error;
use crate::client::Selection;
use crate::client::admin::{Resource, TableSchema};
use crate::lens::units::format_count;
use crate::operate::checks::{CREATE_OR_ADMIN, refuse, require_permission};
use crate::operate::sizes::format_regions_and_size;
use crate::transfer::pipeline::{self, Counter, OnProgress, Tally};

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

    /// Adds the rows that an unfinished run has deleted. What is left of them may no longer meet the
    /// condition.
    pub async fn take_over_earlier_rows(&self, list: &mut RowList) -> Result<(), pipeline::Error> {
        let Ok(mut earlier) = self.args.job.checkpoint.open_row_list().map(RowList::from) else {
            return Ok(());
        };
        let ((client, table), mut rows) = (self.args.table.pair(), earlier.rows()?);
        while let Some(batch) = next_batch(&mut rows, ROWS_PER_PART)? {
            let keys = Vec::from_iter(batch.iter().map(|row| &row.key));
            let mut deleted = Vec::new();
            for (key, read) in
                keys.iter().zip(client.exists_all(table, &keys, &Selection::new()).await)
            {
                deleted.extend((!read?.value).then(|| RowDigest::new(key).finish()));
            }
            list.append(&deleted)?;
        }
        Ok(())
    }

    /// Returns a note on the journal's rows that no read shows, which the condition may have missed.
    async fn describe_untested(&self, keys: &[Vec<u8>]) -> Option<String> {
        let (client, table) = self.args.table.pair();
        let reads = client.exists_all(table, keys, &Selection::new()).await;
        let gone =
            keys.iter().zip(reads).filter(|(_, read)| !read.as_ref().is_ok_and(|read| read.value));
        let gone = BTreeSet::from_iter(gone.map(|(key, _)| key));
        (!gone.is_empty()).then(|| format!(
            "The data may still be in this machine's journal, on which the condition is not tested. It holds {} that no read shows now: {}. An erasure by key or by range purges those too",
            format_count(gone.len(), "row"),
            list_keys(&Vec::from_iter(gone.iter().take(SAMPLE_LEN)), gone.len() as u64)
        ))
    }

    pub async fn plan(&self, list: &mut RowList) -> Result<Vec<String>, Error> {
        let table = &self.args.table;
        let entries = regions_to_compact(table, &self.args.query, list).await?;
        let mut facts = Vec::new();
        if !entries.is_empty() {
            facts.push(format!(
                "It then flushes and major-compacts {}. That also drops the deleted and expired cells of their other rows.",
                format_regions_and_size(&table.client, &entries).await
            ));
        }
        facts.push("It purges the rows from this machine's journal, histories, saved queries and checkpoints.".into());
        facts.extend(has_conditions(&self.args.query).then(|| {
            "The condition is tested only on the table, so a row that only the journal still has stays there.".into()
        }));
        let holders = find_holders(table, self.schema, &self.args.lenses.catalog).await;
        facts.extend(holders.iter().map(|place| format!("The data may stay in {place}.")));
        facts.push("It keeps no journal, and cannot be undone.".into());
        facts.extend(describe_kept_cells(self.schema).filter(|_| !entries.is_empty()));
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

        if !purged.removed.is_empty() {
            (job.on_note)(&format!(
                "On this machine, the rows were purged from {}",
                purged.removed.join(", ")
            ));
        }
        describe_holders(table, self.schema, &lenses.catalog)
            .await
            .into_iter()
            .chain(self.describe_untested(&purged.untested).await)
            .for_each(|place| (job.on_note)(&place));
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
            let kept =
                describe_kept_cells(self.schema).map(|kept| kept.trim_end_matches('.').to_owned());
            let causes = Vec::from_iter(
                failure
                    .map(|failure| format!("a region was not compacted: {failure}"))
                    .into_iter()
                    .chain(kept),
            );
            problems.extend(causes.is_empty().then(|| {
                "compactions may be switched off, or an open scanner or hbase.hstore.time.to.purge.deletes may keep them".into()
            }));
            problems.extend(causes);
        }
        problems.extend(
            purged
                .failures
                .iter()
                .map(|failure| format!("this machine may still hold them in {failure}")),
        );
        if problems.is_empty() {
            job.checkpoint.remove();
        }
        match (problems.is_empty(), tally[Counter::Rows]) {
            (true, 0) => Ok(format!(
                "No row of {} is selected: a raw scan shows no cell or marker of one",
                table.name
            )),
            (true, _) => Ok(format!(
                "Erased {rows} from {}: a raw scan shows no cell or marker of them",
                table.name
            )),
            _ => Err(Error::Incomplete(format!(
                "the erasure is not complete: {}. The same command tries again, and its checkpoint keeps the keys until then",
                problems.join("; ")
            ))),
        }
    }
}
