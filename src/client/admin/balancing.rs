//! The balancer, and keeping regions off a server.

use super::{ServerLoad, Version};
use crate::client::{Client, Result, ServerAddress, pb};

#[doc(hidden)]
impl Client {
    pub(crate) async fn set_balancer(&self, on: bool) -> Result<()> {
        self.shared.guard.check_cluster()?;
        self.tell_master(pb::SetBalancerRunningRequest { on }).await.map(drop)
    }

    /// How many regions the balancer would move; `None` if the master cannot or will not say.
    pub(crate) async fn plan_balance(&self, version: Version) -> Result<Option<u32>> {
        // An older master would take the question for an order.
        if version < Version([2, 5, 0]) {
            return Ok(None);
        }
        let reply = self.ask_master(pb::BalanceRequest { dry_run: Some(true) }).await?;
        Ok(reply.moves_calculated.filter(|_| reply.balancer_ran))
    }

    /// Whether the balancer ran. Its moves may still be under way.
    pub(crate) async fn balance(&self) -> Result<bool> {
        self.shared.guard.check_cluster()?;
        Ok(self.tell_master(pb::BalanceRequest { dry_run: None }).await?.balancer_ran)
    }

    /// The master puts no region on a draining server, and leaves those that it has.
    pub async fn set_draining(&self, server: &ServerLoad, is_draining: bool) -> Result<()> {
        self.shared.guard.check_cluster()?;
        if is_draining {
            let server_name = vec![server.name()];
            let request = pb::DecommissionRegionServersRequest { server_name, offload: false };
            self.tell_master(request).await.map(drop)
        } else {
            let request = pb::RecommissionRegionServerRequest { server_name: server.name() };
            self.tell_master(request).await.map(drop)
        }
    }

    pub(crate) async fn draining_servers(&self) -> Result<Vec<ServerAddress>> {
        let reply = self.ask_master(pb::ListDecommissionedRegionServersRequest {}).await?;
        Ok(reply.server_name.iter().filter_map(ServerAddress::from_wire).collect())
    }
}
