//! Puts a replayed recording into words, tables and plots.

use std::cmp::Reverse;
use std::time::Duration;

use super::details::{
    IncidentDetails, ReplayedIncident, SECONDS_BEFORE, STALL_SECONDS, ServerDetails, greater,
    median,
};
use super::document::Block;
use super::plot::Plot;
use super::prevention::prevention;
use super::{ClusterIncident, QUIET_TIME, Replay, html, markdown};
use crate::client::ServerAddress;
use crate::lens::Lenses;
use crate::lens::units::{
    UNKNOWN, format_age, format_count, format_duration, format_exact_seconds, format_size,
    format_thousands,
};
use crate::monitor::caller::with_doubt;
use crate::monitor::{Metric, Unit, UnixTime};

/// A long recording has sections on this many incidents, the worst ones.
const MAX_SECTIONS: usize = 10;
const MAX_PLOTTED_SERVERS: usize = 5;
const MAX_ROWS: usize = 30;
/// The lists of callers, regions and slow calls have this many lines.
const MAX_RANKED: usize = 8;
/// A region with less than this share of the handler time is not listed.
const LEAST_LISTED_SHARE: f64 = 0.01;
/// What happens this long after the last verdict is still listed.
const AFTERMATH: Duration = Duration::from_secs(30);
const DATE_AND_TIME: &str = "%Y-%m-%d %H:%M:%S";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReportFormat {
    Markdown,
    Html,
}

pub fn write_report(replay: &Replay, lenses: &Lenses, format: ReportFormat) -> String {
    let mut writer = Writer { replay, lenses, blocks: Vec::new(), level: 2 };
    match &replay.incidents[..] {
        [] => writer.add_quiet_recording(),
        [only] => {
            writer.heading(
                1,
                format!("Incident on {}: {}", replay.cluster_name, only.incident.title()),
            );
            writer.add_incident(only);
        }
        several => writer.add_several_incidents(several),
    }
    writer.add_recording_facts();
    match format {
        ReportFormat::Markdown => markdown::render(&writer.blocks),
        ReportFormat::Html => html::render(&writer.blocks),
    }
}

fn format_span(span: Duration) -> String {
    format_exact_seconds(span.as_secs().try_into().unwrap_or(u32::MAX))
}

fn format_millis(millis: u32) -> String {
    format_duration(Duration::from_millis(millis.into()))
}

struct Writer<'a> {
    replay: &'a Replay,
    lenses: &'a Lenses,
    blocks: Vec<Block>,
    /// The level of the headings within an incident.
    level: usize,
}

impl Writer<'_> {
    fn heading(&mut self, level: usize, text: impl Into<String>) {
        self.blocks.push(Block::Heading(level, text.into()));
    }

    fn paragraph(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Paragraph(text.into()));
    }

    /// Adds a table of the first [`MAX_ROWS`] rows, and says how many were left out.
    fn table<const N: usize>(
        &mut self,
        headings: [&'static str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) {
        let mut rows = rows.into_iter();
        self.blocks.push(Block::table(headings, rows.by_ref().take(MAX_ROWS)));
        if let omitted @ 1.. = rows.count() {
            self.paragraph(format!("The table leaves out {}.", format_count(omitted, "line")));
        }
    }

    fn add_overview_plots(&mut self) {
        self.blocks.extend(
            Plot::all(&[("the highest of all servers", &self.replay.points)]).map(Block::Plot),
        );
    }

    fn add_quiet_recording(&mut self) {
        self.heading(1, format!("No incident on {}", self.replay.cluster_name));
        self.paragraph(match self.replay.hbase_version {
            Some(_) => "No server had a verdict in this recording.",
            None => "The master never answered in this recording, so no server was watched.",
        });
        self.add_overview_plots();
        self.add_happenings(UnixTime(i64::MIN), UnixTime(i64::MAX));
    }

    fn add_several_incidents(&mut self, incidents: &[ReplayedIncident]) {
        self.heading(
            1,
            format!(
                "{} on {}",
                format_count(incidents.len(), "incident"),
                self.replay.cluster_name
            ),
        );
        let rows = incidents.iter().map(|ReplayedIncident { incident, .. }| {
            let began = incident.began.format(DATE_AND_TIME);
            [began, format_age(incident.duration()), incident.title(), incident.peak.format_wait()]
        });
        self.blocks.push(Block::table(["Began (UTC)", "Lasted", "What", "Longest wait"], rows));
        self.add_overview_plots();
        let mut worst = Vec::from_iter(incidents);
        worst.sort_by_key(|replayed| Reverse(replayed.incident.peak));
        if worst.len() > MAX_SECTIONS {
            self.paragraph(format!("The {MAX_SECTIONS} worst follow."));
            worst.truncate(MAX_SECTIONS);
        }
        worst.sort_by_key(|replayed| replayed.incident.began);
        self.level = 3;
        for replayed in worst {
            let ClusterIncident { began, .. } = replayed.incident;
            self.heading(2, format!("At {}: {}", began.time_of_day(), replayed.incident.title()));
            self.add_incident(replayed);
        }
    }

    fn add_incident(&mut self, replayed: &ReplayedIncident) {
        let ReplayedIncident { incident, details, .. } = replayed;
        let servers = incident.servers().into_iter();
        let servers: Vec<_> =
            servers.filter_map(|address| Some((address, details.servers.get(address)?))).collect();
        self.add_summary(replayed);
        self.add_verdicts(incident);
        self.add_waits(&servers);
        self.add_callers(details);
        self.add_regions(incident, details);
        self.add_metrics(incident, details);
        let start = incident.began - Duration::from_secs(SECONDS_BEFORE as u64);
        self.add_happenings(start, incident.until + AFTERMATH);
        self.add_slow_calls(incident, details);
        self.add_prevention(incident, details);
    }

    fn add_summary(&mut self, ReplayedIncident { incident, details, is_over }: &ReplayedIncident) {
        let (began, until) = (incident.began.format(DATE_AND_TIME), incident.until);
        let is_same_day = began.starts_with(&until.format("%Y-%m-%d"));
        let end = if is_same_day { until.time_of_day() } else { until.format(DATE_AND_TIME) };
        let duration = format_span(incident.duration());
        let start = match self.replay.continues_incident {
            true => format!(
                "It began before this part of its recording, which shows it from {began} UTC. It"
            ),
            false => format!("It began at {began} UTC, and"),
        };
        let mut text = match is_over {
            true => format!("{start} ended at {end}, after {duration}."),
            false => format!(
                "{start} was still going on when the recording ended at {end}, after {duration}."
            ),
        };
        if incident.seconds + 1 < incident.duration().as_secs() {
            text += &format!(
                " It came and went, with a verdict in {} of those seconds.",
                format_thousands(incident.seconds)
            );
        }
        let quiet = self.replay.points.last().map_or(Duration::ZERO, |last| last.at.since(until));
        if *is_over && quiet + Duration::from_secs(1) < QUIET_TIME {
            text += &format!(" The recording goes on for only {} after that.", format_age(quiet));
        }
        let peak = incident.peak;
        text.extend(
            peak.wait.map(|wait| {
                format!(" Calls waited up to {} for a handler.", format_duration(wait))
            }),
        );
        text.extend(peak.is_refusing.then_some(" A full queue refused calls."));
        let unreachable: usize =
            details.servers.values().map(|server| server.unreachable_regions.len()).sum();
        text.extend(
            (unreachable > 0)
                .then(|| format!(" {} could not be reached.", format_count(unreachable, "region"))),
        );
        let worst = details.servers.get(&incident.worst.server).map_or("", |server| &server.label);
        self.paragraph(format!(
            "{text} The worst second was {}, on {worst}.",
            incident.worst.at.time_of_day()
        ));
        if let Some(main) = incident.main_troubles().first() {
            self.paragraph(format!(
                "The main verdict, on {}, was {}.",
                main.label,
                main.verdict.describe(self.lenses)
            ));
        }
    }

    fn add_verdicts(&mut self, incident: &ClusterIncident) {
        self.heading(self.level, "Which servers");
        let lenses = self.lenses;
        let rows = incident.troubles.iter().map(|trouble| {
            [
                trouble.server.to_string(),
                trouble.since.time_of_day(),
                trouble.until.time_of_day(),
                format_thousands(trouble.seconds),
                trouble.verdict.describe(lenses),
            ]
        });
        self.table(["Server", "From", "To", "Seconds", "Verdict"], rows);
    }

    fn add_waits(&mut self, servers: &[(&ServerAddress, &ServerDetails)]) {
        self.heading(self.level, "The wait that users felt");
        let rows = servers.iter().map(|(_, server)| {
            let during = || server.points.iter().filter(|point| point.has_verdict);
            let waits = || during().filter_map(|point| point.wait_ms);
            [
                server.label.clone(),
                Metric::Wait.format_value(server.usual(Metric::Wait)),
                Metric::Wait.format_value(median(waits())),
                Metric::Wait
                    .format_value(greater(waits().reduce(f64::max), server.peak(Metric::Wait))),
                Metric::GeneralQueue.format_value(server.peak(Metric::GeneralQueue)),
                format!("{} s", server.refusing_seconds),
                format!("{} s", server.unreachable_seconds),
            ]
        });
        self.table(
            [
                "Server",
                "Wait before",
                "Median wait",
                "Longest wait",
                "Most queued",
                "Queue full",
                "No answer",
            ],
            rows,
        );
        let plotted = servers.iter().take(MAX_PLOTTED_SERVERS);
        let lines: Vec<_> = plotted.map(|(_, server)| (&*server.label, &*server.points)).collect();
        self.blocks.extend(Plot::all(&lines).map(Block::Plot));
    }

    fn add_callers(&mut self, details: &IncidentDetails) {
        self.heading(self.level, "Who held the handlers");
        let (callers, total) = (details.callers(MAX_RANKED), details.handler_seconds());
        if callers.is_empty() {
            return self.paragraph("No running call was seen: the servers ran none, or their web ports did not answer.");
        }
        let rows = callers.into_iter().map(|time| {
            let seconds = time.caller.handlers;
            [
                time.caller.name(),
                time.method,
                format!("{seconds:.0}"),
                Unit::Share.format(seconds / total.max(1e-9)),
            ]
        });
        self.table(["Caller", "Main method", "Handler seconds", "Share"], rows);
        self.paragraph("A recording holds no filters or row keys, since those are your users' data. The server's own slow log may still have them.");
    }

    fn add_regions(&mut self, incident: &ClusterIncident, details: &IncidentDetails) {
        self.heading(self.level, "Which regions");
        let (mut regions, total) =
            (Vec::from_iter(details.regions.values()), details.handler_seconds());
        regions.retain(|region| region.seconds >= total * LEAST_LISTED_SHARE);
        regions.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        let lost = details.servers.values().flat_map(|server| {
            let row = |[name, encoded_name]: &[String; 2]| {
                [name.clone(), encoded_name.clone(), server.label.clone()]
            };
            server.unreachable_regions.iter().map(row)
        });
        let lost: Vec<_> = lost.collect();
        if regions.is_empty() && lost.is_empty() {
            let is_named = incident.troubles.iter().any(|trouble| trouble.verdict.region.is_some());
            return self.paragraph(match is_named {
                true => "No running call named a region. The verdicts above name one by the regions' load.",
                false => "No running call named a region.",
            });
        }
        if !regions.is_empty() {
            let rows = regions.into_iter().take(MAX_RANKED).map(|region| {
                [
                    with_doubt(&region.name, region.inferred_seconds > region.seconds / 2.0),
                    region.encoded_name.clone(),
                    format!("{:.0}", region.seconds),
                    Unit::Share.format(region.seconds / total.max(1e-9)),
                ]
            });
            self.table(["Region", "Encoded name", "Handler seconds", "Share"], rows);
        }
        if !lost.is_empty() {
            self.paragraph("These regions could not be reached.");
            self.table(["Region", "Encoded name", "Server"], lost);
        }
    }

    /// Adds the metrics that bear on the main verdict.
    fn add_metrics(&mut self, incident: &ClusterIncident, details: &IncidentDetails) {
        let Some(&main) = incident.main_troubles().first() else { return };
        let Some(server) = details.servers.get(&main.server) else { return };
        let metrics = main.verdict.cause.relevant_metrics().iter().copied();
        let rows = metrics.filter(|&metric| server.peak(metric).is_some()).map(|metric| {
            let [usual, peak] =
                [server.usual(metric), server.peak(metric)].map(|value| metric.format_value(value));
            [metric.name().trim_end_matches(" now").into(), usual, peak]
        });
        let rows: Vec<_> = rows.collect();
        if !rows.is_empty() {
            self.heading(self.level, format!("The evidence on {}", server.label));
            let has_gap = rows.iter().any(|[_, usual, _]| usual == UNKNOWN);
            self.table(["Metric", "Median before", "Highest"], rows);
            if has_gap {
                self.paragraph("A metric has no median if it was not read before the incident. The running calls of a quiet server usually are not.");
            }
        }
    }

    fn add_happenings(&mut self, start: UnixTime, end: UnixTime) {
        self.heading(self.level, "What else happened");
        let mut listed = Vec::from_iter(&self.replay.happenings);
        listed.retain(|happening| (start..=end).contains(&happening.at));
        if listed.is_empty() {
            return self.paragraph(
                "No move, split, compaction, restart, procedure or change of master was seen.",
            );
        }
        let routine = listed.iter().filter(|happening| happening.is_routine).count();
        if listed.len() > MAX_ROWS && routine > 0 {
            self.paragraph(format!(
                "Compactions were seen {}, and are not listed.",
                format_count(routine, "time")
            ));
            listed.retain(|happening| !happening.is_routine);
        }
        listed.sort_by_key(|happening| happening.at);
        let rows = listed
            .iter()
            .map(|seen| [seen.at.time_of_day(), seen.server.clone(), seen.text.clone()]);
        if !listed.is_empty() {
            self.table(["Seen at", "Server", "What"], rows);
        }
    }

    fn add_slow_calls(&mut self, incident: &ClusterIncident, details: &IncidentDetails) {
        let span = (incident.began - AFTERMATH).0..=incident.until.0;
        let calls = self
            .replay
            .slow_calls
            .iter()
            .filter(|((_, started_ms, _), _)| span.contains(started_ms));
        let mut calls: Vec<_> = calls
            .filter_map(|((address, ..), slow)| Some((details.servers.get(address)?, slow)))
            .collect();
        if calls.is_empty() {
            return;
        }
        calls.sort_by_key(|(_, slow)| Reverse(slow.call.running_ms));
        self.heading(self.level, "The longest calls in the slow log");
        let rows = calls.into_iter().take(MAX_RANKED).map(|(server, slow)| {
            let call = &slow.call;
            [
                UnixTime(call.started_ms).time_of_day(),
                server.label.clone(),
                call.caller(),
                call.method.clone(),
                format_millis(call.queued_ms),
                format_millis(call.running_ms),
                format_size(call.response_bytes),
                slow.region.clone(),
            ]
        });
        self.table(
            ["Began", "Server", "Caller", "Method", "Waited", "Ran", "Reply", "Region"],
            rows,
        );
    }

    fn add_prevention(&mut self, incident: &ClusterIncident, details: &IncidentDetails) {
        self.heading(self.level, "What would prevent it");
        for cause in incident.causes() {
            self.paragraph(format!(
                "For the verdict \"{}\": {}",
                cause.describe(),
                prevention(cause)
            ));
        }
        let Some(server) = details.servers.get(&incident.worst.server) else { return };
        let offers: Vec<_> = server.offers.iter().filter(|offer| offer.advice.is_none()).collect();
        if !offers.is_empty() {
            self.paragraph("These remedies fitted the worst second. With --dry-run, each prints its plan for the cluster as it is now.");
        }
        for offer in offers {
            let span = incident.began..=incident.until + AFTERMATH;
            let applied = (self.replay.operations.iter())
                .find(|applied| applied.is_like(&offer.line) && span.contains(&applied.at))
                .map(|applied| {
                    format!(" (run at {}: {})", applied.at.time_of_day(), applied.title)
                });
            self.paragraph(format!("{}{}:", offer.label, applied.unwrap_or_default()));
            self.blocks.push(Block::Command(format!("spyhop admin {}", offer.line)));
        }
    }

    fn add_recording_facts(&mut self) {
        let replay = self.replay;
        self.heading(2, "About the recording");
        let [start, end] = [replay.points.first(), replay.points.last()]
            .map(|point| point.map_or(String::new(), |point| point.at.format(DATE_AND_TIME)));
        let version = replay
            .hbase_version
            .as_ref()
            .map(|version| format!(" The cluster ran HBase {version}."));
        let mut text = format!(
            "It reaches from {start} to {end}, and all times are in UTC.{}",
            version.unwrap_or_default()
        );
        text.extend(replay.is_truncated.then_some(" It was cut short, by a crash or a full disk."));
        text.extend((replay.damaged_seconds > 0).then(|| {
            format!(" It is damaged in {}.", format_count(replay.damaged_seconds, "place"))
        }));
        text += &format!(
            " A verdict comes 2 to 4 s after a stall begins, and up to 20 s late if it rests on /jmx. The running calls are sampled once a second, and handler seconds include the {} s before a verdict. A question mark or a gap in a plot is a value that is not known.",
            STALL_SECONDS - 1
        );
        self.paragraph(text);
    }
}
