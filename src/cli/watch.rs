//! What the monitoring commands share: a sampler, and the cluster that its samples add up to.

use std::time::Duration;

use super::{Failure, Outcome, Session};
use crate::config::Sources;
use crate::monitor::{Cluster, Fact, Interest, Sampler};

pub struct Watch {
    pub sampler: Sampler,
    pub cluster: Cluster,
}

impl Watch {
    /// Returns once the master has named the servers.
    pub async fn start(session: &Session, sources: Sources) -> Outcome<Self> {
        let client = session.connect_to(session.target()?).await?;
        let sampler = Sampler::start(&client, sources, Interest::default());
        let mut watch = Self { sampler, cluster: Cluster::default() };
        while watch.cluster.status.as_of.is_none() {
            if let Some(failure) = watch.cluster.status.failure.take() {
                return Err(failure.into());
            }
            watch.advance().await?;
        }
        Ok(watch)
    }

    /// Applies the next sample, and tells whether that ended a second.
    pub async fn advance(&mut self) -> Outcome<bool> {
        let sample = self.sampler.next().await;
        let sample = sample.ok_or_else(|| Failure::Failed("the sampling has stopped".into()))?;
        let is_tick = matches!(sample.fact, Fact::Tick);
        self.cluster.apply(sample);
        Ok(is_tick)
    }

    /// Goes on until the cluster passes the test, or `patience` has passed since the start.
    pub async fn settle(
        &mut self,
        patience: Duration,
        is_ready: impl Fn(&Cluster) -> bool,
    ) -> Outcome {
        while !is_ready(&self.cluster) && self.sampler.running_for() < patience {
            self.advance().await?;
        }
        Ok(())
    }

    pub async fn pass(&mut self, seconds: u64) -> Outcome {
        let end = self.cluster.ticks.saturating_add(seconds);
        while self.cluster.ticks < end {
            self.advance().await?;
        }
        Ok(())
    }
}
