//! Tests of incidents and their reports on a made-up cluster.

use std::time::Duration;

use super::*;
use crate::lens::Lenses;
use crate::monitor::recording::{FrameBuffer, Recording};
use crate::monitor::scenario::{Scenario, address, call};
use crate::monitor::{CallKind, Cluster, RunningCall, SampleData, UnixTime};

/// Fills the first server's handlers with filtered scans from this client.
fn surge_from(client: &str, scenario: &mut Scenario, seconds: u64) {
    let mut scan = RunningCall { client: client.into(), ..call(CallKind::OpenScan, Some(0)) };
    scan.request.is_filtered = true;
    for second in 1..=seconds {
        scenario.set_queue(1, 120, if second == 3 { 900 } else { 600 });
        scenario.set_calls(1, vec![scan.clone(); 30]);
        scenario.advance(1);
    }
}

pub fn surge(scenario: &mut Scenario, seconds: u64) {
    surge_from("10.2.0.14", scenario, seconds);
}

pub fn calm(scenario: &mut Scenario, seconds: u64) {
    for _ in 0..seconds {
        scenario.set_queue(1, 0, 1);
        scenario.advance(1);
    }
}

/// Returns what happened to the incidents, and whether one is going on.
fn phases(scenario: &Scenario) -> (Vec<(Phase, ClusterIncident)>, bool) {
    let (mut tracker, mut cluster) = (IncidentTracker::new(QUIET_TIME), Cluster::default());
    let mut phases = Vec::new();
    for sample in &scenario.samples {
        cluster.apply(sample.clone());
        if matches!(sample.data, SampleData::Tick) {
            phases.extend(tracker.observe(&cluster));
        }
    }
    (phases, tracker.current.is_some())
}

/// Returns the length in seconds of each incident that has ended, and whether one is going on.
fn track(scenario: &Scenario) -> (Vec<u64>, bool) {
    let (phases, is_ongoing) = phases(scenario);
    let ended = phases.into_iter().filter(|(phase, _)| *phase == Phase::Ended);
    (ended.map(|(_, incident)| incident.duration().as_secs()).collect(), is_ongoing)
}

fn replay(scenario: &Scenario, incident_began: Option<UnixTime>) -> Replay {
    let frames = FrameBuffer::from_samples(&scenario.samples);
    let recording =
        Recording { cluster_name: "prod".into(), frames, is_truncated: false, incident_began };
    Replay::run(&recording, &Lenses::default(), || true)
}

fn report(scenario: &Scenario, format: ReportFormat) -> String {
    write_report(&replay(scenario, None), &Lenses::default(), format)
}

#[test]
fn a_flapping_verdict_is_one_incident_and_a_later_one_is_another() {
    let mut scenario = Scenario::healthy();
    for pause in [10, 25, 40, 40] {
        surge(&mut scenario, 5);
        calm(&mut scenario, pause);
    }
    assert_eq!(track(&scenario), (vec![49, 4], false));
}

#[test]
fn a_dead_server_is_an_incident_only_until_its_regions_are_elsewhere() {
    let mut scenario = Scenario::healthy();
    scenario.change_status = |status| status.dead_servers.push(status.servers.remove(0).address);
    assert_eq!(track(scenario.advance(100)), (vec![], true));
    scenario.region_servers = [Some(2); 4];
    assert_eq!(track(scenario.advance(31)), (vec![100], false));
    let text = report(&scenario, ReportFormat::Markdown);
    for words in [
        "2 regions could not be reached",
        "| shop:orders (keys before g) | 5f0c0 | rs-1 |",
        "moved to rs-2",
    ] {
        assert!(text.contains(words), "{words} in {text}");
    }
}

#[test]
fn a_server_that_stays_down_does_not_hide_the_surges_on_another() {
    let mut scenario = Scenario::healthy();
    scenario.refuse_connections(2);
    for pause in [400, 60, 400] {
        calm(&mut scenario, pause);
        surge(&mut scenario, 5);
    }
    calm(&mut scenario, 400);
    [1, 3].into_iter().for_each(|number| scenario.refuse_connections(number));
    let told = phases(scenario.advance(5)).0.into_iter().map(|(phase, _)| phase);
    let spread =
        [vec![address(1)], vec![address(1)], vec![address(1), address(3)]].map(Phase::Spread);
    assert_eq!(Vec::from_iter(told), [&[Phase::Began][..], &spread].concat());
}

#[test]
fn the_report_on_one_incident() {
    let mut scenario = Scenario::healthy();
    calm(&mut scenario, 30);
    scenario.region_servers[1] = Some(3);
    surge(&mut scenario, 10);
    calm(&mut scenario, 20);
    insta::assert_snapshot!(report(&scenario, ReportFormat::Markdown));
}

#[test]
fn a_report_marks_the_remedies_that_were_applied_during_the_incident() {
    let mut scenario = Scenario::healthy();
    let before = scenario.now;
    surge(&mut scenario, 10);
    let mut replay = replay(&scenario, None);
    let operations = [
        (scenario.now, "throttle", "--table shop:orders"),
        (scenario.now, "split", "5f0c3"),
        (before, "isolate", "5f0c0"),
    ];
    replay.operations = Vec::from(operations.map(|(at, name, subject)| {
        let [name, subject, title] = [name, subject, "Its title"].map(String::from);
        replay::AppliedOperation { at, name, subject, title }
    }));
    let text = write_report(&replay, &Lenses::default(), ReportFormat::Markdown);
    let marked = Vec::from_iter(text.lines().filter(|line| line.contains("Its title")));
    assert!(matches!(marked[..], [line] if line.starts_with("Throttle")), "{text}");
}

#[test]
fn a_report_names_an_undo_as_one_and_takes_it_for_no_remedy() {
    let mut scenario = Scenario::healthy();
    surge(&mut scenario, 10);
    let mut replay = replay(&scenario, None);
    // The history's six entries lie in the seconds after this time. Only 1 and 4 are no undos.
    replay.points[0].at = UnixTime(1_700_000_000_000);
    replay.points.last_mut().unwrap().at = UnixTime(1_700_000_010_000);
    replay.add_operations("tests/histories/format-1-undos".as_ref());
    let times = Vec::from_iter(replay.operations.iter().map(|applied| applied.at.0));
    assert_eq!(times, [1_700_000_004_000, 1_700_000_001_000]);
    let texts = Vec::from_iter(replay.happenings.iter().map(|happening| &*happening.text));
    assert!(texts.contains(&"admin ran: Undo 1: Move shop:orders (done)"), "{texts:?}");
}

#[test]
fn the_file_of_an_incident_is_about_that_one_alone() {
    let mut scenario = Scenario::healthy();
    surge(&mut scenario, 20);
    calm(&mut scenario, 40);
    let began = scenario.now + Duration::from_secs(2);
    for _ in 0..2 {
        surge(&mut scenario, 5);
        calm(&mut scenario, 40);
    }
    assert!(report(&scenario, ReportFormat::Markdown).starts_with("# 3 incidents on prod"));
    let [only] = &replay(&scenario, Some(began)).incidents[..] else { panic!("not one incident") };
    let incident = &only.incident;
    assert_eq!((incident.began, incident.duration().as_secs(), incident.seconds), (began, 49, 8));
}

#[test]
fn a_report_lists_the_earlier_incidents_that_its_plots_show() {
    let mut scenario = Scenario::healthy();
    let mut expected = Vec::new();
    for pause in [20, 3] {
        surge(&mut scenario, 10);
        let end = scenario.now.time_of_day();
        expected.push(format!("| {end} |  | an earlier incident ended: heavy scans on rs-1 |"));
        calm(&mut scenario, pause);
    }
    let began = scenario.now + Duration::from_secs(2);
    surge(&mut scenario, 10);
    let text =
        write_report(&replay(&scenario, Some(began)), &Lenses::default(), ReportFormat::Markdown);
    let listed = text.lines().filter(|line| line.contains("earlier incident"));
    assert_eq!(Vec::from_iter(listed), expected);
}

#[test]
fn a_recording_without_an_incident_or_without_its_end_says_so() {
    let mut scenario = Scenario::healthy();
    assert!(report(&scenario, ReportFormat::Markdown).starts_with("# No incident on prod"));
    surge(&mut scenario, 5);
    assert!(
        report(&scenario, ReportFormat::Html)
            .contains("was still going on when the recording ended")
    );
}

#[test]
fn text_from_the_cluster_stays_text() {
    let mut scenario = Scenario::healthy();
    surge_from("<img src=x>|[a](http://b)\n# *c*\x1B", &mut scenario, 5);
    let [markdown, html] =
        [ReportFormat::Markdown, ReportFormat::Html].map(|format| report(&scenario, format));
    let escaped = r"\<img src=x\>\|\[a\](http\://b)\\x0A\# \*c\*\\x1B";
    assert_eq!(markdown.matches(escaped).count(), markdown.matches("img").count());
    assert!(markdown.contains(escaped), "{markdown}");
    assert!(
        html.contains(r"&lt;img src=x&gt;|[a](http://b)\x0A# *c*\x1B") && !html.contains("<img")
    );
}

#[test]
fn the_recordings_of_format_1_have_reports() {
    let reports = ["format-1", "format-1-every-sample"].map(|name| {
        let path = format!("{}/tests/recordings/{name}.spyhop", env!("CARGO_MANIFEST_DIR"));
        let replay =
            Replay::run(&Recording::open(path.as_ref()).unwrap(), &Lenses::default(), || true);
        write_report(&replay, &Lenses::default(), ReportFormat::Html)
    });
    assert!(reports[0].contains("heavy scans") && reports[0].contains("<svg"));
    assert!(reports[1].contains("About the recording"));
}
