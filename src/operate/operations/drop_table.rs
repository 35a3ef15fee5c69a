//! Deleting a table.

use serde_json::{Value, json};

use crate::change::{Error, OperationContext, OperationSteps, PlanSummary, Verification};
use crate::client::admin::TableState;
use crate::client::{self, Client, TableName};
use crate::operate::Operation;
use crate::operate::checks::{refuse, refuse_system_table};
use crate::operate::removal::{Removal, require_snapshot_of_rows};
use crate::operate::table_as_left::{TableAsLeft, table_exists, with_advice};
use crate::operate::undo::{RecordedOperation, Undo};
use crate::phoenix;

/// Delete a table
#[derive(Debug, Clone, clap::Args)]
#[command(after_help = "Examples:\n  spyhop admin drop shop:orders_copy --snapshot before-drop")]
pub struct Args {
    /// The table to delete
    table: TableName,
    /// First take a snapshot with this name, which never expires
    #[arg(long, value_name = "NAME")]
    snapshot: Option<String>,
    /// Whether an enabled table is refused, as in the HBase shell.
    #[arg(skip)]
    pub must_be_disabled: bool,
}

pub fn enabled_table_message(table: &TableName) -> String {
    format!("{table} is enabled: disable it first")
}

pub struct DropTable(Removal);

impl OperationSteps for DropTable {
    const NAME: &'static str = "drop";
    type Args = Args;

    async fn check(args: Args, client: &Client) -> Result<Self, Error> {
        if args.must_be_disabled && client.table_state(&args.table).await? == TableState::Enabled {
            refuse_system_table(&args.table)?;
            return refuse(enabled_table_message(&args.table));
        }
        let mut removal = Removal::check(args.table, args.snapshot, client).await?;
        let phoenix = phoenix::find(client, &removal.table).await.ok().flatten();
        removal.consequences.extend(phoenix.map(|phoenix| phoenix.drop_warning()));
        Ok(Self(removal))
    }

    fn plan(&self) -> PlanSummary {
        self.0.plan("Drop", "The table and every row in it are deleted.")
    }

    fn record(&self) -> Value {
        self.0.record()
    }

    fn record_result(&self) -> Value {
        json!(self.0.result)
    }

    async fn act(&mut self, context: &OperationContext) -> Result<(), Error> {
        let table = self.0.table.clone();
        self.0.act(context, context.client.drop_table(&table)).await
    }

    async fn verify(&mut self, context: &OperationContext) -> Result<Verification, Error> {
        let table = &self.0.table;
        match context.client.regions(table).await {
            Err(client::Error::TableNotFound(_)) => {
                Ok(self.0.done(context, format!("Dropped {table}")))
            }
            regions => Ok(regions.map(|_| Verification::Pending(format!("{table} still exists")))?),
        }
    }
}

impl Undo for DropTable {
    async fn reverse(recorded: &RecordedOperation, client: &Client) -> Result<Operation, Error> {
        let table = recorded.entry.header.subject.parse()?;
        let name = require_snapshot_of_rows(recorded, client, &table).await?;
        match table_exists(client, &table).await? {
            true => refuse(format!(
                "there is a table {table} now. `spyhop admin clone {name} TABLE` brings the rows back under another name"
            )),
            false => Ok(Operation::Restore(super::restore::Args::of(name))),
        }
    }
}

/// Takes back an operation that made a table and recorded it as a [`TableAsLeft`].
pub async fn reverse_creation(
    recorded: &RecordedOperation,
    client: &Client,
) -> Result<Operation, Error> {
    let table = recorded.entry.header.subject.parse()?;
    if !table_exists(client, &table).await? {
        return refuse(format!("{table} no longer exists"));
    }
    let is_untouched =
        async { recorded.after::<TableAsLeft>()?.require_untouched(client, &table).await };
    with_advice(
        is_untouched.await,
        &format!("`spyhop admin drop {table}` deletes it all the same"),
    )?;
    Ok(Operation::DropTable(Args { table, snapshot: None, must_be_disabled: false }))
}
