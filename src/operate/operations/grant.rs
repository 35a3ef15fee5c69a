//! Giving rights to a user or a group.

use crate::change::{Error, OperationContext, OperationSteps, PlanSummary, Verification};
use crate::client::Client;
use crate::client::admin::Rights;
use crate::operate::Operation;
use crate::operate::rights::grant_change::GrantChange;
use crate::operate::rights::{
    ScopeArgs, describe_scope, parse_rights, require_existing, to_letters,
};
use crate::operate::undo::{RecordedOperation, Undo};

/// Give a user or a group rights on the cluster, a namespace, a table, a family or a column
#[derive(Debug, Clone, clap::Args)]
#[command(after_help = "Examples:
  spyhop admin grant ann RW shop:orders
  spyhop admin grant @analysts R @shop
  spyhop admin grant ann R shop:users p:email --replace")]
pub struct Args {
    /// A user's short name, or @ and a group
    #[arg(value_name = "USER | @GROUP")]
    pub holder: String,
    /// Letters of RWXCA, names such as read,write,exec,create,admin, or all
    pub rights: String,
    #[command(flatten)]
    pub scope: ScopeArgs,
    /// Take away the other rights of this grant, which are otherwise kept
    #[arg(long)]
    pub replace: bool,
}

pub struct Grant {
    change: GrantChange,
    named_rights: Rights,
}

impl OperationSteps for Grant {
    const NAME: &'static str = "grant";
    type Args = Args;

    async fn check(args: Args, client: &Client) -> Result<Self, Error> {
        let (named_rights, scope) = (parse_rights(&args.rights)?, args.scope.parse()?);
        let new_rights = |old: &Rights| match args.replace {
            true => named_rights.clone(),
            false => old | &named_rights,
        };
        let change = GrantChange::check(client, args.holder, scope, new_rights).await?;
        require_existing(client, &change.scope).await?;
        Ok(Self { change, named_rights })
    }

    fn plan(&self) -> PlanSummary {
        let GrantChange { holder, scope, .. } = &self.change;
        let only = if self.change.removed().is_empty() { "" } else { "only " };
        let rights = to_letters(&self.named_rights);
        let title = format!("Grant {holder} {only}{rights} on {}", describe_scope(scope));
        self.change.plan(title)
    }

    async fn recheck(&mut self, _: Args, client: &Client) -> Result<(), Error> {
        self.change.recheck(client).await
    }

    fn record(&self) -> serde_json::Value {
        self.change.record()
    }

    async fn act(&mut self, context: &OperationContext) -> Result<(), Error> {
        self.change.act(&context.client).await
    }

    async fn verify(&mut self, context: &OperationContext) -> Result<Verification, Error> {
        self.change.verify(&context.client).await
    }
}

impl Undo for Grant {
    async fn reverse(recorded: &RecordedOperation, client: &Client) -> Result<Operation, Error> {
        GrantChange::reverse(recorded, client).await
    }
}
