//! Follows a cluster for the monitoring commands `queues`, `calls` and `top`.

use std::time::Duration;

use super::{CommandError, CommandResult, Session};
use crate::client::{Client, ServerAddress};
use crate::config::SourceSwitches;
use crate::monitor::{Cluster, Interest, SampleData, Sampler};

/// Returns a server's address for the `table` format, followed by its condition if it has one.
pub fn with_condition(address: &ServerAddress, cluster: &Cluster) -> String {
    match cluster.server_or_master(address).and_then(|server| server.condition()) {
        Some(condition) => format!("{address} ({condition})"),
        None => address.to_string(),
    }
}

/// A sampler, and the state of the cluster that is built from its samples.
pub struct ClusterWatcher {
    pub client: Client,
    pub sampler: Sampler,
    pub cluster: Cluster,
}

impl ClusterWatcher {
    /// Starts sampling, and returns once the master has listed the servers.
    pub async fn start(session: &Session, sources: SourceSwitches) -> CommandResult<Self> {
        let client = session.connect_to(session.target()?).await?;
        let sampler = Sampler::start(&client, sources, Interest::default());
        let mut watcher = Self { client, sampler, cluster: Cluster::default() };
        while watcher.cluster.status.as_of.is_none() {
            if let Some(failure) = watcher.cluster.status.failure.take() {
                return Err(failure.into());
            }
            watcher.advance().await?;
        }
        Ok(watcher)
    }

    /// Applies the next sample, and returns whether it was the tick that ends a second.
    pub async fn advance(&mut self) -> CommandResult<bool> {
        let sample = self.sampler.next().await;
        let sample =
            sample.ok_or_else(|| CommandError::Failed("the sampling has stopped".into()))?;
        let is_tick = matches!(sample.data, SampleData::Tick);
        self.cluster.apply(sample);
        Ok(is_tick)
    }

    /// Applies samples until `is_ready` holds, or until `timeout` has passed since sampling
    /// started.
    pub async fn wait_until(
        &mut self,
        timeout: Duration,
        is_ready: impl Fn(&Cluster) -> bool,
    ) -> CommandResult {
        while !is_ready(&self.cluster) && self.sampler.running_for() < timeout {
            self.advance().await?;
        }
        Ok(())
    }

    /// Applies samples for this many seconds.
    pub async fn wait_seconds(&mut self, seconds: u64) -> CommandResult {
        let end = self.cluster.ticks.saturating_add(seconds);
        while self.cluster.ticks < end {
            self.advance().await?;
        }
        Ok(())
    }
}
