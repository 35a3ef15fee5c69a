//! Who holds a server's handlers. The running calls are sampled, as a profiler samples stacks.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use super::call::Target;
use super::queues::Source;
use super::{Kind, Moment, Reading, RunningCall, Server};
use crate::client::TableName;
use crate::client::admin::RegionKey;

pub const WINDOW: Duration = Duration::from_secs(60);
const MAX_GUESSED_REGIONS: usize = 4;

/// How a call's region is known.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Basis {
    Request,
    /// Every scan that was seen to open on its connection was of this region.
    OpeningCall,
    /// Shared out by the rows that the server's regions read.
    Rates,
}

impl Basis {
    pub fn name(self) -> &'static str {
        ["request", "opening call", "rates"][self as usize]
    }
}

/// A running call, with the regions filled in that its request does not name.
#[derive(Debug, Clone)]
pub struct Blamed {
    pub call: RunningCall,
    /// `None` if it has no region, or none could be found.
    pub basis: Option<Basis>,
}

impl Blamed {
    /// The region that has most of it.
    pub fn target(&self) -> Option<&Target> {
        self.call.request.targets.first()
    }

    /// Such as `Multi, writes`.
    pub fn method(&self) -> String {
        self.method_parts().concat()
    }

    fn method_parts(&self) -> [&str; 2] {
        let RunningCall { method, request, .. } = &self.call;
        let detail = match (method.as_str(), request.kind) {
            ("Multi", Kind::Get) => ", gets",
            ("Multi", Kind::Write) => ", writes",
            _ if request.is_filtered => ", filtered",
            _ => "",
        };
        [method, detail]
    }

    /// Its seconds shared out among its regions. `None` has what no region accounts for.
    fn by_target(&self, seconds: f64) -> impl Iterator<Item = (Option<&Target>, f64, Basis)> {
        let shares = self.call.request.targets.iter().map(|own| (Some(own), f64::from(own.share)));
        let rest = 1.0 - shares.clone().map(|(_, share)| share).sum::<f64>();
        let basis = self.basis.unwrap_or(Basis::Request);
        let shares = shares.chain((rest > 0.01).then_some((None, rest)));
        shares.map(move |(target, share)| (target, seconds * share, basis))
    }
}

#[derive(Debug, Clone)]
struct Round {
    at: Moment,
    covers: Duration,
    calls: Arc<[Blamed]>,
}

#[derive(Debug, Clone, Default)]
pub struct Blame {
    rounds: VecDeque<Round>,
}

/// By client and port: each region on which a scan was seen to open, and whether it filters.
type Openings<'a> = HashMap<(&'a str, u16), HashMap<RegionKey, (&'a TableName, bool)>>;

impl Blame {
    pub fn running(&self) -> Option<Reading<&[Blamed]>> {
        let round = self.rounds.back()?;
        Some(Reading { value: &round.calls, as_of: round.at, source: Source::RunningCalls })
    }

    /// Each call seen since then, with the handler seconds that it stands for.
    pub fn since(&self, start: Moment) -> impl Iterator<Item = (&Blamed, f64)> + Clone {
        let rounds = self.rounds.iter().filter(move |round| round.at >= start);
        rounds.flat_map(|round| round.calls.iter().map(|call| (call, round.covers.as_secs_f64())))
    }

    /// How many seconds those calls stand for.
    pub fn covered_since(&self, start: Moment) -> f64 {
        let rounds = self.rounds.iter().filter(|round| round.at >= start);
        rounds.map(|round| round.covers.as_secs_f64()).sum()
    }

    pub(super) fn forget(&mut self, now: Moment) {
        while self.rounds.front().is_some_and(|round| now.since(round.at) > WINDOW) {
            self.rounds.pop_front();
        }
    }

    pub(super) fn note(
        &mut self,
        calls: Vec<RunningCall>,
        covers: Duration,
        at: Moment,
        server: &Server,
    ) {
        let mut openings = Openings::new();
        let earlier = self.since(at - WINDOW).map(|(blamed, _)| &blamed.call);
        for call in earlier.chain(&calls).filter(|call| call.request.kind == Kind::OpenScan) {
            for target in &call.request.targets {
                let regions = openings.entry((&call.client, call.port)).or_default();
                let (_, is_filtered) =
                    regions.entry(target.region).or_insert((&target.table, false));
                *is_filtered |= call.request.is_filtered;
            }
        }
        let guess = by_rates(server, at);
        let calls = calls.iter().map(|call| attribute(call.clone(), &openings, &guess)).collect();
        self.rounds.push_back(Round { at, covers, calls });
    }
}

/// The regions that read most, and whether they drop most of what they read.
fn by_rates(server: &Server, now: Moment) -> (Vec<Target>, bool) {
    let Some(rates) = server.rates(now).map(|rates| rates.value) else { return Default::default() };
    let total = rates.total.unwrap_or_default();
    let mut regions: Vec<_> = rates.rates().filter(|(_, rate)| rate.examined() > 0.0).collect();
    regions.sort_by(|a, b| b.1.examined().total_cmp(&a.1.examined()).then(a.0.cmp(b.0)));
    let targets = regions.into_iter().take(MAX_GUESSED_REGIONS).filter_map(|(&region, rate)| {
        let table = server.region(region)?.region.table().clone();
        Some(Target { table, region, share: (rate.examined() / total.examined()) as f32 })
    });
    (targets.collect(), total.filtered > Some(total.reads))
}

fn attribute(mut call: RunningCall, openings: &Openings, guess: &(Vec<Target>, bool)) -> Blamed {
    let opened = openings.get(&(call.client.as_str(), call.port));
    let only =
        opened.filter(|regions| regions.len() == 1).and_then(|regions| regions.iter().next());
    let only = only.map(|(&region, &(table, is_filtered))| {
        (vec![Target { table: table.clone(), region, share: 1.0 }], is_filtered)
    });
    let request = &mut call.request;
    let basis = match only {
        _ if request.kind != Kind::ContinueScan => Basis::Request,
        // A connection is shared by a whole process, so the rates must not speak against it.
        Some(only)
            if guess
                .0
                .first()
                .is_none_or(|hot| hot.share < 0.9 || hot.region == only.0[0].region) =>
        {
            (request.targets, request.is_filtered) = only;
            Basis::OpeningCall
        }
        _ => {
            (request.targets, request.is_filtered) = guess.clone();
            Basis::Rates
        }
    };
    Blamed { basis: (!request.targets.is_empty()).then_some(basis), call }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Dimension {
    Client,
    Method,
    Table,
    Region,
}

impl Dimension {
    pub const ALL: [Self; 4] = [Self::Client, Self::Method, Self::Table, Self::Region];

    pub fn name(self) -> &'static str {
        ["client", "method", "table", "region"][self as usize]
    }
}

/// What some handler time was spent for.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Culprit {
    Named(String),
    Table(TableName),
    Region(TableName, RegionKey),
    Unknown,
}

#[derive(Debug, Clone)]
pub struct Share<K = Culprit> {
    pub of: K,
    pub seconds: f64,
    /// Of all the handler time that was ranked.
    pub share: f64,
    /// The least certain that has a part in it.
    pub basis: Basis,
}

/// Greatest first.
pub fn rank<'a>(calls: impl Iterator<Item = (&'a Blamed, f64)>, by: Dimension) -> Vec<Share> {
    // A minute of a large cluster is many calls with few culprits, so names are copied last.
    match by {
        Dimension::Client => rank_parts(
            calls.map(|(own, seconds)| (own.call.client.as_str(), seconds, Basis::Request)),
            |client| Culprit::Named(client.into()),
        ),
        Dimension::Method => rank_parts(
            calls.map(|(own, seconds)| (own.method_parts(), seconds, Basis::Request)),
            |parts| Culprit::Named(parts.concat()),
        ),
        Dimension::Table | Dimension::Region => {
            let place = |target: &'a Target| {
                (&target.table, (by == Dimension::Region).then_some(target.region))
            };
            let parts = calls.flat_map(|(own, seconds)| own.by_target(seconds));
            rank_parts(
                parts.map(|(target, seconds, basis)| (target.map(place), seconds, basis)),
                |place| match place {
                    Some((table, Some(region))) => Culprit::Region(table.clone(), region),
                    Some((table, None)) => Culprit::Table(table.clone()),
                    None => Culprit::Unknown,
                },
            )
        }
    }
}

/// Sums the parts by their keys, and only then turns each key into what it is `of`.
pub(super) fn rank_parts<K: Eq + Hash, T: Ord>(
    parts: impl Iterator<Item = (K, f64, Basis)>,
    of: impl Fn(K) -> T,
) -> Vec<Share<T>> {
    let mut sums = HashMap::new();
    let mut total = 0.0;
    for (key, seconds, basis) in parts {
        let sum = sums.entry(key).or_insert((0.0, basis));
        *sum = (sum.0 + seconds, sum.1.max(basis));
        total += seconds;
    }
    let share = |(key, (seconds, basis))| Share {
        of: of(key),
        seconds,
        share: seconds / f64::max(total, 1e-9),
        basis,
    };
    let mut shares: Vec<_> = sums.into_iter().map(share).collect();
    shares.sort_by(|a, b| b.seconds.total_cmp(&a.seconds).then_with(|| a.of.cmp(&b.of)));
    shares
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::monitor::scenario::{Scenario, call, region_key};

    fn found(scenario: &Scenario) -> (Option<Basis>, Option<RegionKey>, bool) {
        let blamed = &scenario.server(1).blame.running().unwrap().value[0];
        (blamed.basis, blamed.target().map(|to| to.region), blamed.call.request.is_filtered)
    }

    #[test]
    fn a_follow_up_scan_is_placed_by_its_opening_call_or_else_by_the_rates() {
        let mut scenario = Scenario::calm();
        let follow_up = call(Kind::ContinueScan, None);
        scenario.calls(1, vec![follow_up.clone()]);
        assert_eq!(found(&scenario), (Some(Basis::Rates), Some(region_key(0)), false));

        let mut opening = call(Kind::OpenScan, Some(3));
        opening.request.is_filtered = true;
        scenario.calls(1, vec![opening]);
        scenario.calls(1, vec![follow_up.clone()]);
        assert_eq!(found(&scenario), (Some(Basis::OpeningCall), Some(region_key(3)), true));

        scenario.calls(1, vec![RunningCall { port: 9, ..follow_up.clone() }]);
        assert_eq!(found(&scenario).0, Some(Basis::Rates));
        scenario.rates[0].reads = 500_000;
        scenario.pass(2);
        scenario.calls(1, vec![follow_up]);
        assert_eq!(found(&scenario), (Some(Basis::Rates), Some(region_key(0)), false));
    }

    #[test]
    fn handler_time_is_ranked_over_a_window_that_slides() {
        let mut scenario = Scenario::calm();
        let ranked = |scenario: &Scenario, by| {
            let calls = scenario.server(1).blame.since(scenario.cluster.now - WINDOW);
            rank(calls, by).into_iter().map(|own| (own.of, own.seconds)).collect::<Vec<_>>()
        };
        let other = RunningCall { client: "10.9.9.9".into(), ..call(Kind::Other, None) };
        scenario.calls(1, vec![call(Kind::Get, Some(3)); 3]);
        scenario.pass(40);
        scenario.calls(1, vec![other]);
        let region = Culprit::Region("shop:orders".parse().unwrap(), region_key(3));
        assert_eq!(ranked(&scenario, Dimension::Region), [(region, 3.0), (Culprit::Unknown, 1.0)]);
        scenario.pass(30);
        assert_eq!(
            ranked(&scenario, Dimension::Client),
            [(Culprit::Named("10.9.9.9".into()), 1.0)]
        );
    }
}
