//! A call that does nothing, to feel how long a server's queue is.

use std::time::Duration;

use crate::client::rpc::{Call, Priority, Service};
use crate::client::{Client, Protection, Result, ServerAddress, pb};

/// Only a backstop for a socket whose peer has vanished.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    Master,
    RegionServer,
}

/// A call that can expire would be dropped unanswered by just the queue that it measures.
fn waiting(priority: Priority) -> Call {
    Call { expires: false, ..Call::new(priority, PATIENCE) }
}

impl Client {
    /// Waits in the general queue like any user's call, and touches no data.
    pub(crate) async fn probe_general(&self, server: &ServerAddress, role: Role) -> Result<()> {
        self.probe(server, role, waiting(Priority::Normal)).await
    }

    /// The same through the priority pool: the part of a delay that is not the general queue.
    pub(crate) async fn probe_priority(&self, server: &ServerAddress, role: Role) -> Result<()> {
        self.probe(server, role, waiting(Priority::Admin)).await
    }

    /// One attempt, which proves that the server lets us in. `None` is simple authentication.
    pub(crate) async fn handshake(
        &self,
        server: &ServerAddress,
        role: Role,
    ) -> Result<Option<Protection>> {
        self.probe(server, role, Call::new(Priority::Admin, self.policy.start().call_timeout()))
            .await?;
        let service = if role == Role::Master { Service::Master } else { Service::Client };
        self.shared.pool.protection(server, service).await
    }

    /// The same with the master or, if that is out of reach, with the server of `hbase:meta`.
    pub(crate) async fn first_handshake(&self) -> Result<Option<Protection>> {
        let locator = &self.shared.locator;
        match async { self.handshake(&locator.master().await?, Role::Master).await }.await {
            Err(error) if !error.is_refusal() => {
                self.handshake(&locator.registry.meta().await?, Role::RegionServer).await
            }
            outcome => outcome,
        }
    }

    pub(crate) fn simple_user(&self) -> &str {
        &self.shared.pool.opener.user
    }

    async fn probe(&self, server: &ServerAddress, role: Role, call: Call) -> Result<()> {
        let pool = &self.shared.pool;
        match role {
            Role::Master => pool.call(server, &pb::IsMasterRunningRequest {}, call).await.map(drop),
            Role::RegionServer => {
                pool.call(server, &pb::MultiRequest::default(), call).await.map(drop)
            }
        }
    }
}
