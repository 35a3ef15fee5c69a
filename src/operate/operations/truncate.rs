//! Deleting all of a table's rows.

use serde_json::{Value, json};

use crate::change::{Error, OperationContext, OperationSteps, PlanSummary, Verification};
use crate::client::{self, Client, TableName};
use crate::lens::units::format_count;
use crate::operate::Operation;
use crate::operate::checks::refuse;
use crate::operate::removal::{Removal, StoredRemoval, require_snapshot_of_rows};
use crate::operate::servers::ClusterServers;
use crate::operate::table_as_left::{TableAsLeft, with_advice};
use crate::operate::undo::{RecordedOperation, Undo};
use crate::operate::verification::pending_unless_serving;
use crate::phoenix;

/// Delete all of a table's rows, and keep its schema and its region boundaries
#[derive(Debug, Clone, clap::Args)]
#[command(after_help = "Examples:
  spyhop admin truncate shop:orders_copy --snapshot before-truncate")]
pub struct Args {
    /// The table to empty
    table: TableName,
    /// First take a snapshot with this name, which never expires
    #[arg(long, value_name = "NAME")]
    snapshot: Option<String>,
    /// Whether the table ends up with one region, as after the HBase shell's `truncate`.
    #[arg(skip)]
    pub joins_regions: bool,
}

pub struct Truncate {
    removal: Removal,
    joins_regions: bool,
}

impl OperationSteps for Truncate {
    const NAME: &'static str = "truncate";
    type Args = Args;

    async fn check(args: Args, client: &Client) -> Result<Self, Error> {
        let mut removal = Removal::check(args.table, args.snapshot, client).await?;
        let (table, servers) = (&removal.table, ClusterServers::read(client).await?);
        let group_warning =
            servers.require_available_server(client, table, servers.group_of(table)).await?;
        let index_warning =
            phoenix::write_warning(client, table).await.map(|warning| warning + ".");
        removal.consequences = group_warning.into_iter().chain(index_warning).collect();
        Ok(Self { removal, joins_regions: args.joins_regions })
    }

    fn plan(&self) -> PlanSummary {
        let regions = match self.removal.regions.len() {
            count @ 2.. if self.joins_regions => format!(
                ". Its {count} regions become one, whereas truncate_preserve keeps their boundaries"
            ),
            _ => " and region boundaries".into(),
        };
        self.removal.plan(
            "Truncate",
            &format!("Every row is deleted. It ends up enabled, with the same schema{regions}."),
        )
    }

    fn record(&self) -> Value {
        self.removal.record()
    }

    fn record_result(&self) -> Value {
        json!(self.removal.result)
    }

    async fn act(&mut self, context: &OperationContext) -> Result<(), Error> {
        let table = self.removal.table.clone();
        self.removal.act(context, context.client.truncate_table(&table, !self.joins_regions)).await
    }

    /// Clients may already have written new rows, so the proof of a truncation is that the table
    /// has new regions.
    async fn verify(&mut self, context: &OperationContext) -> Result<Verification, Error> {
        let Removal { table, regions: old, .. } = &self.removal;
        let pending = match pending_unless_serving(&context.client, table).await {
            Err(Error::Client(client::Error::TableNotFound(_))) => {
                Some(Verification::Pending(format!("{table} is not back")))
            }
            pending => pending?,
        };
        if let Some(pending) = pending {
            return Ok(pending);
        }
        let new = context.client.regions(table).await?;
        if new.iter().zip(old).any(|(new, old)| new.region == old.region) {
            return Err(Error::not_as_planned(format!("{table} still has its old regions")));
        }
        let count = format_count(new.len(), "region");
        let has_planned_regions = match self.joins_regions {
            true => new.len() == 1,
            false => new
                .iter()
                .map(|entry| entry.region.keys())
                .eq(old.iter().map(|entry| entry.region.keys())),
        };
        if !has_planned_regions {
            return Err(Error::not_as_planned(format!(
                "{table} is empty, but has {count} with other boundaries"
            )));
        }
        let message = format!("Truncated {table}, which has {count}");
        self.removal.result.left = TableAsLeft::read(&context.client, table, None).await;
        Ok(self.removal.done(context, message))
    }
}

impl Undo for Truncate {
    async fn reverse(recorded: &RecordedOperation, client: &Client) -> Result<Operation, Error> {
        let table = recorded.entry.header.subject.parse()?;
        let name = require_snapshot_of_rows(recorded, client, &table).await?;
        let is_untouched = match recorded.after::<StoredRemoval>()?.left {
            Some(left) => left.require_untouched(client, &table).await,
            None => refuse("it did not end as planned"),
        };
        let advice = format!("`spyhop admin restore {name}` brings the earlier rows back");
        with_advice(is_untouched, &advice)?;
        Ok(Operation::Restore(super::restore::Args::of(name)))
    }
}
