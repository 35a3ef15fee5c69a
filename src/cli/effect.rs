//! `spyhop admin --watch` follows a server's queue around an operation.

use super::cluster_watcher::ClusterWatcher;
use super::failure::print_note;
use super::progress::spinner;
use super::{CommandResult, Session};
use crate::client::ServerAddress;
use crate::monitor::remedy_effect::RemedyEffect;
use crate::monitor::{Interest, UnixTime};

/// The state before needs samples of this many seconds.
const SECONDS_BEFORE: u64 = 4;

pub struct EffectWatcher {
    watcher: ClusterWatcher,
    server: ServerAddress,
    effect: Option<RemedyEffect>,
}

impl EffectWatcher {
    pub async fn start(session: &Session, server: &str) -> CommandResult<Self> {
        let watcher = ClusterWatcher::start(session, session.config.sources).await?;
        let server = ServerAddress::find_by_name(server, watcher.cluster.servers.keys())?.clone();
        watcher
            .sampler
            .set_interest(Interest { server: Some(server.clone()), ..Interest::default() });
        Ok(Self { watcher, server, effect: None })
    }

    pub async fn note_state_before(&mut self, is_throttle: bool) -> CommandResult {
        let watcher = &mut self.watcher;
        watcher.sampler.take_arrived().into_iter().for_each(|sample| watcher.cluster.apply(sample));
        watcher.wait_seconds(SECONDS_BEFORE.saturating_sub(watcher.cluster.ticks)).await?;
        self.effect = RemedyEffect::before(&self.server, is_throttle, &watcher.cluster);
        Ok(())
    }

    /// Watches until the effect is clear, and prints it. The operation is done, so this cannot fail.
    pub async fn report(mut self) {
        let (applied_at, bar) = (UnixTime::now(), spinner("{spinner} {elapsed} {wide_msg}"));
        let mut text = None;
        while self.watcher.wait_seconds(1).await.is_ok()
            && let Some(effect) = &self.effect
            && let Some(assessment) = effect.assess(applied_at, &self.watcher.cluster)
        {
            bar.set_message(text.insert(assessment.text).clone());
            if assessment.is_final {
                break;
            }
        }
        bar.finish_and_clear();
        print_note(&text.unwrap_or_else(|| format!("{} could not be watched", self.server)));
    }
}
