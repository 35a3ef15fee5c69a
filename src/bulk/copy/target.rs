//! Checks the target of a copy, or plans its creation.

use super::CopyArgs;
use crate::bulk::ClusterTable;
use crate::change::{Error, OperationHistory, OperationPlan, PlanContext, Wording};
use crate::client::admin::TableSchema;
use crate::client::{self, KeyRange, Scan};
use crate::lens::format_bytes;
use crate::operate::checks::{format_list, none_if_denied, refuse, try_read_schema};
use crate::operate::operations::create;
use crate::phoenix::ChangePurpose;
use crate::query::Query;

/// What the check has found out about the target.
pub struct CopyTarget {
    /// This is set if the table is missing.
    pub creation: Option<OperationPlan>,
    pub has_rows: bool,
    pub facts: Vec<String>,
}

impl CopyTarget {
    pub async fn check(args: &CopyArgs) -> Result<Self, Error> {
        let CopyArgs { source, target, query, job, .. } = args;
        match target.check_writable(ChangePurpose::Write, job.flags.force).await {
            Err(Error::Client(client::Error::TableNotFound(_))) if job.checkpoint.is_resumed() => {
                refuse(format!("{} is gone, so the copy cannot be resumed", target.name))
            }
            Err(Error::Client(client::Error::TableNotFound(_))) => {
                let creation = plan_creation(args).await?;
                let first = format!("{} does not exist, and is created first.", target.name);
                let facts = [first].into_iter().chain(creation.summary.facts.clone()).collect();
                Ok(Self { creation: Some(creation), has_rows: false, facts })
            }
            checked => {
                let (schema, stale_index) = checked?;
                let mut facts = Vec::from_iter(stale_index);
                if let Some(schemas) =
                    try_read_schema(&source.client, &source.name).await.zip(schema)
                {
                    facts.extend(compare_families(&schemas, query)?);
                }
                Ok(Self { creation: None, has_rows: has_rows(target).await?, facts })
            }
        }
    }
}

/// A table that the user may not read counts as having rows.
pub async fn has_rows(table: &ClusterTable) -> Result<bool, Error> {
    let first =
        table.client.first_piece(&table.name, Scan::new(KeyRange::all()).for_counting()).await;
    Ok(none_if_denied(first)?.is_none_or(|row| row.is_some()))
}

pub fn admin_history(args: &CopyArgs) -> OperationHistory {
    OperationHistory::for_admin_operations(&args.job.folders.state, &args.target.cluster.name())
}

async fn plan_creation(args: &CopyArgs) -> Result<OperationPlan, Error> {
    let CopyArgs { source, target, .. } = args;
    let other_cluster = (!source.is_on_cluster_of(target)).then(|| source.client.clone());
    let create = create::Args::for_copy(&target.name, &source.name, other_cluster);
    let (client, history) = (target.client.clone(), admin_history(args));
    let context = PlanContext { client, history, wording: Wording::current() };
    OperationPlan::new::<create::Create>(create, &context).await
}

/// Refuses a target that lacks a family of the copy, and warns where it keeps less than the source.
fn compare_families(
    (source, target): &(TableSchema, TableSchema),
    query: &Query,
) -> Result<Vec<String>, Error> {
    let columns = query.stored_columns();
    let (mut missing, mut facts) = (Vec::new(), Vec::new());
    for family in &source.families {
        let name = format_bytes(&family.name);
        if !columns.is_empty() && !columns.iter().any(|(chosen, _)| family.name == *chosen) {
            continue;
        }
        let Some(other) = target.family(&family.name) else {
            missing.push(name);
            continue;
        };
        let [copied, kept] =
            [family, other].map(|family| family.numeric_setting("VERSIONS").unwrap_or(1));
        if kept < copied.min(query.versions.unwrap_or(1).into()) {
            facts.push(format!(
                "The target's family {name} keeps {kept} of the source's {copied} versions."
            ));
        }
        let [source_ttl, target_ttl] =
            [family, other].map(|family| family.numeric_setting("TTL").unwrap_or(i64::MAX));
        if target_ttl < source_ttl {
            facts.push(format!(
                "The target's family {name} drops cells that are over {target_ttl} seconds old."
            ));
        }
        if other.numeric_setting("REPLICATION_SCOPE") > Some(0) {
            facts.push(format!(
                "The target's family {name} is replicated, so its peers get the copy too."
            ));
        }
    }
    match missing.is_empty() {
        true => Ok(facts),
        false => refuse(format!(
            "{0} has no family {1}: `spyhop admin alter {0} --add-family F` adds one, and --column chooses others",
            target.name,
            format_list(missing)
        )),
    }
}
