//! How fast a job on many rows may go.

use std::sync::Arc;

use crate::client::{Client, Pacer};
use crate::config::SourceSwitches;

#[derive(Clone)]
pub struct Pace {
    /// The most rows in a second.
    pub rate: Option<u32>,
    /// How many ranges or batches are worked on at once.
    pub parallel: usize,
    /// This is `None` if the probe is switched off.
    pacer: Option<Arc<Pacer>>,
}

impl Default for Pace {
    fn default() -> Self {
        Self { rate: None, parallel: 4, pacer: Some(Arc::default()) }
    }
}

impl Pace {
    pub(crate) fn new(sources: SourceSwitches) -> Self {
        Self { pacer: sources.probe.then(Arc::default), ..Self::default() }
    }

    pub fn limited(self, rate: Option<u32>, parallel: Option<u32>) -> Self {
        Self { rate, parallel: parallel.map_or(self.parallel, |ranges| ranges as usize), ..self }
    }

    /// Returns a client that slows down while a server's queue is filling.
    pub fn apply_to(&self, client: &Client) -> Client {
        self.pacer.clone().map_or_else(|| client.clone(), |pacer| client.with_pacer(pacer))
    }

    /// Returns a tenth of a second's rows if there is a rate, which keeps the load even.
    pub fn rows_per_call(&self) -> Option<u32> {
        self.rate.map(|rate| (rate as usize / 10 / self.parallel).max(1) as u32)
    }

    /// Returns what to add to a line of progress, which is nothing unless a server is busy now.
    pub fn describe_slowdown(&self) -> String {
        let server = self.pacer.as_ref().and_then(|pacer| pacer.busy_server());
        server.map_or(String::new(), |server| {
            format!("; slowed, as the queue of {server} is filling")
        })
    }

    /// Returns a sentence for the end of a job that has slowed down.
    pub fn slowdown_note(&self) -> Option<String> {
        let has_slowed_down = self.pacer.as_ref()?.has_slowed_down();
        has_slowed_down.then(|| "It slowed down while a server's queue was filling".into())
    }
}
