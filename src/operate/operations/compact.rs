//! Compacting a table or a region.

use std::time::Duration;

use crate::change::{Error, OperationContext, OperationSteps, PlanSummary, Verification};
use crate::client::admin::{RegionLoad, Resource, TableSchema};
use crate::client::{Client, Region};
use crate::lens::format_bytes;
use crate::lens::units::format_count;
use crate::operate::Operation;
use crate::operate::checks::{self, CREATE_OR_ADMIN, format_list, refuse, require_permission};
use crate::operate::regions::{Target, find_target, require_open};
use crate::operate::sizes::{REGIONS_AT_ONCE, TargetLoads, for_each_region};
use crate::operate::undo::{RecordedOperation, Undo};

const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// Compact a table or a region
#[derive(Debug, Clone, clap::Args)]
#[command(after_help = "Examples:
  spyhop admin compact a1f0c6d2e97b4c3885d1b0e4f7a92c35
  spyhop admin compact shop:orders --major")]
pub struct Args {
    /// A table, or one region by its full name or its encoded name
    target: String,
    /// Rewrite every file, and permanently remove the cells that the families do not keep
    #[arg(long)]
    major: bool,
}

pub struct Compact {
    target: Target,
    is_major: bool,
    /// This is `None` if the schema could not be read.
    schema: Option<TableSchema>,
    loads_before: TargetLoads,
}

impl Compact {
    /// Returns the plan's sentences on which cells a major compaction removes.
    fn describe_dropped_cells(&self) -> Vec<String> {
        const ALWAYS_DROPPED: &str = "Expired cells and surplus versions are dropped for good.";
        let Some(schema) = &self.schema else {
            return vec![
                ALWAYS_DROPPED.into(),
                "What becomes of deleted ones depends on KEEP_DELETED_CELLS, which cannot be read."
                    .into(),
            ];
        };
        let families = |keeps_deleted: bool| {
            let families = schema
                .families
                .iter()
                .filter(|family| family.keeps_deleted_cells() == keeps_deleted);
            format_list(families.map(|family| format_bytes(&family.name)))
        };
        let (keeping, dropping) = (families(true), families(false));
        if keeping.is_empty() {
            return vec![
                "Deleted and expired cells, and surplus versions, are dropped for good.".into(),
            ];
        }
        let mut facts = vec![
            ALWAYS_DROPPED.into(),
            format!("What was deleted in {keeping} stays, because of KEEP_DELETED_CELLS."),
        ];
        facts.extend(
            (!dropping.is_empty()).then(|| format!("What was deleted in {dropping} is removed.")),
        );
        facts
    }
}

impl OperationSteps for Compact {
    const NAME: &'static str = "compact";
    type Args = Args;

    async fn check(args: Args, client: &Client) -> Result<Self, Error> {
        let target = find_target(client, &args.target).await?;
        require_open(client, target.regions()).await?;
        require_permission(client, Resource::Table(target.table()), CREATE_OR_ADMIN).await?;
        let schema = checks::try_read_schema(client, target.table()).await;
        if schema.as_ref().is_some_and(|schema| schema.is_set_to_false("COMPACTION_ENABLED")) {
            return refuse(format!("{} has COMPACTION_ENABLED=false", target.table()));
        }
        let loads_before = TargetLoads::read(client, target.regions()).await?;
        Ok(Self { target, is_major: args.major, schema, loads_before })
    }

    fn plan(&self) -> PlanSummary {
        let regions = self.target.regions().len();
        let (bytes, files) = (
            self.loads_before.format_size(RegionLoad::file_bytes),
            self.loads_before.format_file_count(),
        );
        let stored = format!("{bytes} in {files} of {}", format_count(regions, "region"));
        let mut facts = Vec::from_iter(self.target.plan_sentence());
        if self.is_major {
            facts.push(format!("It rewrites {stored}, but not what is still in the memstores."));
            facts.extend(self.describe_dropped_cells());
        } else {
            facts.push(format!("The servers choose small files to join, out of {stored}."));
        }
        if regions > REGIONS_AT_ONCE {
            facts.push(format!("{REGIONS_AT_ONCE} regions compact at a time."));
        }
        let kind = if self.is_major { "Major" } else { "Minor" };
        PlanSummary::new(
            format!("{kind} compaction of {}", self.target.title()),
            self.target.name(),
            facts,
        )
        .marked_as_remedy()
    }

    fn record(&self) -> serde_json::Value {
        let files = self.loads_before.sum(|load| load.files.into());
        serde_json::json!({ "files": files, "file_bytes": self.loads_before.sum(RegionLoad::file_bytes) })
    }

    /// Each region's compaction is waited for, so that only a few compactions run at a time.
    async fn act(&mut self, context: &OperationContext) -> Result<(), Error> {
        let is_major = self.is_major;
        let compact = |client: Client, region: Region| async move {
            // A family that is compacting already would get only a minor compaction.
            if is_major {
                wait_for_compactions(&client, &region).await?;
            }
            client.start_compaction(&region, is_major).await?;
            let finished = wait_for_compactions(&client, &region).await;
            finished.map_err(|error| error.after_progress("A compaction was queued"))
        };
        for_each_region(context, self.target.regions(), "Compacted", compact).await.map(drop)
    }

    async fn verify(&mut self, context: &OperationContext) -> Result<Verification, Error> {
        let regions = self.target.read_regions(&context.client).await?;
        let after = TargetLoads::read(&context.client, &regions).await?;
        let (mut with_files, mut skipped) = (0, 0);
        for entry in self.target.regions() {
            let old = self.loads_before.get(&entry.region).copied().unwrap_or_default();
            let Some(new) = after.get(&entry.region) else {
                return Ok(Verification::unverified("a region split or moved meanwhile"));
            };
            let is_rewritten = new.major_compaction_ms != old.major_compaction_ms
                || new.files == 0
                || (!self.is_major && new.files < old.files);
            with_files += usize::from(old.files > 0);
            skipped += usize::from(old.files > 0 && !is_rewritten);
        }
        let bytes = after.format_size(RegionLoad::file_bytes);
        let file_change = format!(
            "{} became {}, of {bytes}",
            self.loads_before.format_file_count(),
            after.format_file_count()
        );
        let skipped_error = || {
            let regions = format_count(skipped, "region");
            Error::NotDone(format!(
                "the files of {regions} were not rewritten: compaction may be switched off there"
            ))
        };
        match (self.is_major, skipped == with_files) {
            (true, true) if skipped > 0 => Err(skipped_error()),
            (true, false) if skipped > 0 => Err(skipped_error().after_progress(file_change)),
            (false, true) => Ok(Verification::done("The servers found no files worth joining")),
            _ => {
                Ok(Verification::done(format!("Compacted {}: {file_change}", self.target.title())))
            }
        }
    }
}

/// Waits until the region is not compacting. There is no deadline, because a large region takes
/// hours.
pub async fn wait_for_compactions(client: &Client, region: &Region) -> Result<(), Error> {
    while client.is_compacting(region).await? {
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    Ok(())
}

impl Undo for Compact {
    async fn reverse(_: &RecordedOperation, _: &Client) -> Result<Operation, Error> {
        refuse(
            "a compaction replaces the files, and the cells that it has dropped are gone. Only a snapshot from before still has them",
        )
    }
}
