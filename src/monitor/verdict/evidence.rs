//! Collects the calls and metrics that the rules look at, and puts what they show into words.

use std::time::Duration;

use super::wording::Phrase;
use super::{Cause, Verdict};
use crate::client::admin::RegionKey;
use crate::lens::format_bytes_preview;
use crate::lens::units::{format_count, or_unknown};
use crate::monitor::call::RowFingerprint;
use crate::monitor::caller::{Caller, describe_caller, rank_callers};
use crate::monitor::handler_time::{
    AttributedCall, Consumer, GroupBy, HandlerTime, RegionSource, rank_by_handler_time,
};
use crate::monitor::{
    Metric, PhoenixPool, Pool, PoolKind, QueueKind, RunningCall, Server, UnixTime,
};

/// One client, region or kind of call is the cause if it has this share of the handler time or of
/// the rows.
pub const DOMINANT_SHARE: f64 = 0.6;
/// The rules look at the calls of at most this many seconds.
const EVIDENCE_SECONDS: u32 = 5;

/// A server, and the calls that recently ran in its stalled pool.
pub struct Evidence<'a> {
    pub server: &'a Server,
    pub now: UnixTime,
    /// Each call, with the seconds of handler time that it stands for.
    pub calls: Vec<(&'a AttributedCall, f64)>,
    /// The pool's handlers in words, such as `6 write handlers`.
    handlers_text: String,
    /// How many seconds the samples of the calls cover.
    covered_seconds: f64,
    /// How many servers in the whole cluster are stalled.
    pub stalled_servers: usize,
}

/// What the handlers are doing, as in `write`, a row and `of`. The preposition is left out if no
/// region or table stands out.
pub struct Activity<'a> {
    pub verb: &'a str,
    pub row: Option<&'a RowFingerprint>,
    pub preposition: &'a str,
}

impl<'a> Activity<'a> {
    pub fn new(verb: &'a str, preposition: &'a str) -> Self {
        Self { verb, row: None, preposition }
    }
}

impl<'a> Evidence<'a> {
    /// Collects the calls of a pool. If the general pool is split, only its saturated queues count.
    pub fn new(server: &'a Server, pool: PoolKind, now: UnixTime, stalled_servers: usize) -> Self {
        let queues = &server.queues;
        let is_saturated =
            |kind: &QueueKind| queues.split_queue(*kind).is_some_and(Pool::is_saturated);
        let saturated_queues: Vec<_> = QueueKind::ALL
            .into_iter()
            .filter(is_saturated)
            .filter(|_| pool == PoolKind::General)
            .collect();
        let is_involved = |call: &RunningCall| {
            call.pool == Some(pool)
                && (saturated_queues.is_empty()
                    || call.queue_kind.is_some_and(|kind| saturated_queues.contains(&kind)))
        };
        let (count, name) = match &saturated_queues[..] {
            [] => (queues.pool(pool).handlers, String::new()),
            _ => (
                saturated_queues.iter().map(|&kind| queues.split_queue(kind)?.handlers).sum(),
                saturated_queues.iter().map(|kind| kind.name()).collect::<Vec<_>>().join(" and ")
                    + " ",
            ),
        };
        Self { stalled_servers, ..Self::from_calls(server, now, is_involved, count, &name) }
    }

    pub fn from_phoenix_pool(server: &'a Server, pool: PhoenixPool, now: UnixTime) -> Self {
        let count = server.queues.phoenix_pool(pool).and_then(|pool| pool.handlers);
        let is_involved = |call: &RunningCall| call.phoenix_pool == Some(pool);
        Self::from_calls(server, now, is_involved, count, &format!("{} ", pool.name()))
    }

    /// Collects the calls for which `is_involved` is true. `name` goes before the word "handlers".
    fn from_calls(
        server: &'a Server,
        now: UnixTime,
        is_involved: impl Fn(&RunningCall) -> bool,
        count: Option<u64>,
        name: &str,
    ) -> Self {
        // Calls from before the stall are not its cause.
        let seconds = (server.verdict_state.stall.seconds_stalled() + 1).clamp(3, EVIDENCE_SECONDS);
        let start = now - Duration::from_secs(seconds.into());
        Self {
            server,
            now,
            calls: server
                .call_history
                .since(start)
                .filter(|(attributed, _)| is_involved(&attributed.call))
                .collect(),
            handlers_text: format!(
                "{} {name}handlers",
                or_unknown(count, |count| count.to_string())
            ),
            covered_seconds: server.call_history.covered_since(start),
            stalled_servers: 0,
        }
    }

    pub fn current(&self, metric: Metric) -> Option<f64> {
        metric.current(self.server, self.now)
    }

    pub fn reaches(&self, metric: Metric, threshold: f64) -> bool {
        self.current(metric) >= Some(threshold)
    }

    pub fn format_current(&self, metric: Metric) -> String {
        metric.format_value(self.current(metric))
    }

    /// Returns the calls that pass `test`, if they have most of the handler time.
    pub fn dominant_calls(
        &self,
        test: impl Fn(&AttributedCall) -> bool,
    ) -> Option<Vec<(&'a AttributedCall, f64)>> {
        let chosen: Vec<_> = self.calls.iter().copied().filter(|(call, _)| test(call)).collect();
        (!chosen.is_empty()
            && total_seconds(&chosen) >= DOMINANT_SHARE * total_seconds(&self.calls))
        .then_some(chosen)
    }

    /// Says how many handlers the calls hold, such as `28 of 30 handlers`.
    pub fn format_handlers_held(&self, calls: &[(&AttributedCall, f64)]) -> String {
        let busy = total_seconds(calls) / self.covered_seconds.max(1e-9);
        format!("{:.0} of {}", busy.max(1.0), self.handlers_text)
    }

    pub fn callers(&self, calls: &[(&AttributedCall, f64)]) -> Vec<Caller> {
        rank_callers(calls, self.covered_seconds)
    }

    /// Names a region as the released output does, and for a reader. `table` is empty or ends in a
    /// space, and is used if the server is not known to have the region.
    fn region_names(&self, table: &str, key: RegionKey) -> (String, Phrase) {
        let (view, by_id) = (self.server.region(key), format!("{table}region {key}"));
        let title = view.filter(|view| !view.is_replica()).map(|view| view.title());
        let phrase = view.map(|view| Phrase::Region(view.region.clone()));
        (title.unwrap_or_else(|| by_id.clone()), phrase.unwrap_or(by_id.into()))
    }

    /// Makes a verdict from running calls, such as
    /// `28 of 30 handlers run scans of shop:orders (keys a to b) for etl at 10.2.0.14`.
    pub fn verdict_from_calls(
        &self,
        cause: Cause,
        Activity { verb, row, preposition }: Activity,
        calls: &[(&AttributedCall, f64)],
    ) -> Verdict {
        let mut finding = format!("{} {verb}", self.format_handlers_held(calls));
        let mut words = vec![Phrase::from(finding.as_str())];
        if let Some((row, share)) = row.zip(calls.first().and_then(|call| call.0.main_region())) {
            let key = row.key.as_ref().map(|key| format_bytes_preview(key, 8));
            finding += &key.map_or(" one row".into(), |key| format!(" row {key}"));
            words.extend([" ".into(), Phrase::Row(share.table.clone(), row.clone())]);
        }
        let place = [GroupBy::Region, GroupBy::Table].into_iter().find_map(|by| {
            let time = dominant_consumer(calls, by)?;
            let (names, table, key) = match time.consumer.clone() {
                Consumer::Region(table, key) => {
                    (self.region_names(&format!("{table} "), key), table, Some(key))
                }
                Consumer::Table(table) => {
                    ((table.to_string(), table.to_string().into()), table, None)
                }
                _ => return None,
            };
            Some((time, names, table, key))
        });
        let table = place.as_ref().map(|(_, _, table, _)| table.clone());
        let region = place.and_then(|(time, (title, phrase), _, key)| {
            finding += &format!(" {preposition} {title}");
            if key.is_some() && time.region_source == RegionSource::Rates {
                finding += " (going by rates)";
            }
            let (before, after) =
                if time.is_mostly_inferred { (", probably", ",") } else { ("", "") };
            words.extend([format!("{before} {preposition} ").into(), phrase, after.into()]);
            key
        });
        let callers = self.callers(calls);
        finding += &format!(" for {}", format_clients(calls));
        words.push(format!(" for {}", self.describe_clients(calls, &callers)).into());
        Verdict { cause, finding, wording: words.into(), region, table, callers }
    }

    /// Names the clients like [`format_clients`], but with their user if one stands out.
    pub fn describe_clients(&self, calls: &[(&AttributedCall, f64)], callers: &[Caller]) -> String {
        let clients = format_clients(calls);
        let dominant = DOMINANT_SHARE * total_seconds(calls) / self.covered_seconds.max(1e-9);
        if let Some(caller) = callers.first().filter(|caller| caller.handlers >= dominant) {
            return describe_caller(caller.user.as_deref(), &caller.address, &[]);
        }
        let user = callers.first().and_then(|caller| caller.user.as_deref());
        let is_alone = callers.iter().all(|caller| caller.user.as_deref() == user);
        match user.filter(|_| is_alone) {
            Some(user) => format!("{user} on {clients}"),
            None => clients,
        }
    }

    /// Makes a verdict about one region, for when the running calls do not show it. The released
    /// finding and the words for a reader are each the texts before and after the region's name.
    pub fn verdict_about_region(
        &self,
        cause: Cause,
        key: RegionKey,
        released: [&str; 2],
        [before, after]: [&str; 2],
    ) -> Verdict {
        let (title, phrase) = self.region_names("", key);
        let table = self.server.region(key).map(|view| view.region.table().clone());
        let region = table.is_some().then_some(key);
        Verdict { region, table, ..Verdict::new(cause, released.join(&title)) }.worded(vec![
            before.into(),
            phrase,
            after.into(),
        ])
    }
}

fn total_seconds(calls: &[(&AttributedCall, f64)]) -> f64 {
    calls.iter().map(|(_, seconds)| seconds).sum()
}

/// Returns the client, table or region that has most of the handler time, if one does.
pub fn dominant_consumer(calls: &[(&AttributedCall, f64)], by: GroupBy) -> Option<HandlerTime> {
    rank_by_handler_time(calls.iter().copied(), by)
        .into_iter()
        .next()
        .filter(|first| first.share >= DOMINANT_SHARE)
}

/// Names the client that has most of the handler time, or else counts the clients.
pub fn format_clients(calls: &[(&AttributedCall, f64)]) -> String {
    match dominant_consumer(calls, GroupBy::Client).map(|client| client.consumer) {
        Some(Consumer::Named(client)) => client,
        _ => format_count(
            rank_by_handler_time(calls.iter().copied(), GroupBy::Client).len(),
            "client",
        ),
    }
}
