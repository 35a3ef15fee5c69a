//! Tests of writing, reading and seeking in recordings, and of the stored format.

use std::io;
use std::path::Path;
use std::time::Duration;

use flate2::read::ZlibDecoder;

use super::*;
use crate::monitor::scenario::{Scenario, address, call};
use crate::monitor::{
    CallKind, GroupMembers, MemstoreLimit, Metric, SampleData, ServerSettings, UnixTime,
};

/// Makes a cluster that is healthy at first, and has heavy scans for the last five seconds.
fn incident(calm_seconds: u64) -> Scenario {
    let mut scenario = Scenario::healthy();
    scenario.advance(calm_seconds);
    for _ in 0..5 {
        scenario.set_queue(1, 120, 900);
        scenario.set_calls(1, vec![call(CallKind::ContinueScan, None); 30]);
        scenario.advance(1);
    }
    scenario
}

fn record(scenario: &Scenario, max_len: u64) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("incident");
    let mut recorder = Recorder::create(&path, "prod-eu", max_len).unwrap();
    let _ = scenario.samples.iter().all(|sample| recorder.push(sample.clone()).unwrap());
    assert!(matches!(Recorder::create(&path, "", 0), Err(Error::Exists)));
    std::fs::read(path).unwrap()
}

fn last_frame_time(recording: &Recording) -> UnixTime {
    *recording.frames.time_range().unwrap().end()
}

#[test]
fn a_seek_far_into_a_recording_finds_the_same_cluster_as_watching_it_all() {
    let scenario = incident(500);
    let recording = Recording::parse(record(&scenario, MAX_FILE_LEN).into()).unwrap();
    assert_eq!((&*recording.cluster_name, recording.is_truncated), ("prod-eu", false));
    let replayed = recording.frames.cluster_at(scenario.now, || true).unwrap();
    assert!(replayed.ticks < scenario.cluster.ticks);
    let [live_state, replayed_state] = [&scenario.cluster, &replayed].map(|cluster| {
        let server = &cluster.servers[&address(1)];
        let history = server.metric_history.series(Metric::Reads, 290, 1);
        let regions: Vec<_> =
            server.regions.iter().map(|view| (view.region.clone(), view.rate)).collect();
        (server.verdict_state.verdict().unwrap().clone(), server.settings.clone(), history, regions)
    });
    assert_eq!(live_state, replayed_state);
    let before = recording.frames.step(scenario.now, -5).unwrap();
    let healthy_cluster = recording.frames.cluster_at(before, || true).unwrap();
    assert!(healthy_cluster.servers[&address(1)].verdict_state.incident.is_none());
}

#[test]
fn server_groups_keep_their_form_and_are_known_long_after_they_were_read() {
    let mut scenario = Scenario::healthy();
    let groups = vec![GroupMembers { name: "vip".into(), servers: vec![address(2)] }];
    let (sample, server) = (SampleData::Groups(groups), address(2));
    assert_eq!(
        serde_json::to_value(sample.to_stored()).unwrap(),
        serde_json::json!({"Groups": [{"name": "vip", "servers": [[server.host(), server.port()]]}]})
    );
    scenario.send(sample);
    scenario.advance(500);
    let recording = Recording::parse(record(&scenario, MAX_FILE_LEN).into()).unwrap();
    let replayed = recording.frames.cluster_at(scenario.now, || true).unwrap();
    assert!(replayed.ticks < 500);
    assert_eq!(
        [1, 2].map(|number| replayed.group_of(&address(number))),
        [Some("default"), Some("vip")]
    );
}

#[test]
fn a_file_cut_anywhere_opens_up_to_the_cut() {
    let scenario = incident(0);
    let whole = record(&scenario, MAX_FILE_LEN);
    let mut reached = UnixTime(0);
    for len in (0..whole.len()).step_by(7) {
        // Some file systems leave zeros where the lost bytes would be.
        for tail in [vec![], vec![0; 4096]] {
            match Recording::parse([&whole[..len], &tail].concat().into()) {
                Ok(recording) => {
                    assert!(last_frame_time(&recording) >= reached);
                    reached = last_frame_time(&recording);
                    assert_eq!(
                        recording.frames.cluster_at(reached, || true).unwrap().servers.len(),
                        3
                    );
                }
                Err(error) => {
                    assert!(matches!(error, Error::Empty) && reached == UnixTime(0), "{len}")
                }
            }
        }
    }
    assert!(reached >= scenario.now - Duration::from_secs(1));
}

#[test]
fn a_recording_stops_at_its_cap_and_is_whole() {
    let capped = record(&incident(60), 9000);
    assert!((7500..=9000).contains(&capped.len()), "{}", capped.len());
    assert!(!Recording::parse(capped.into()).unwrap().is_truncated);
}

#[test]
fn a_newer_format_is_refused_and_a_damaged_second_does_not_hide_the_rest() {
    let newer = Recording::parse("spyhop recording\n{\"version\":2,\"more\":1}\n".into());
    assert!(newer.err().unwrap().to_string().contains("format 2"));
    let whole = record(&incident(0), MAX_FILE_LEN);
    let mut rng = fastrand::Rng::with_seed(1);
    let mut damaged_seconds = 0;
    for _ in 0..100 {
        let mut damaged = whole.clone();
        damaged[rng.usize(60..whole.len())] ^= rng.u8(1..);
        if let Ok(recording) = Recording::parse(damaged.into()) {
            let frames = recording.frames.frames_after(UnixTime(0), 99);
            damaged_seconds += frames.iter().filter(|frame| frame.samples().is_err()).count();
            assert!(recording.frames.cluster_at(last_frame_time(&recording), || true).is_ok());
        }
    }
    assert!(damaged_seconds > 50);
}

#[test]
fn a_live_buffer_drops_whole_minutes_and_can_still_be_replayed() {
    let scenario = incident(1300);
    let buffer = FrameBuffer::from_samples(&scenario.samples);
    let start = *buffer.time_range().unwrap().start();
    assert!((900..1020).contains(&scenario.now.since(start).as_secs()));
    let oldest = buffer.cluster_at(start, || true).unwrap();
    assert_eq!(oldest.servers[&address(1)].queues.general().handlers, Some(30));
}

/// Returns the JSON of each frame of a file, and the JSON that its samples are written as now.
fn stored_and_rewritten_json(path: &str) -> Vec<[String; 2]> {
    let recording = Recording::open(Path::new(path)).unwrap();
    assert!(!recording.is_truncated, "{path}");
    let json = |body: &[u8]| io::read_to_string(ZlibDecoder::new(body)).unwrap();
    let both = |frame: &Frame| {
        let rewritten = frame::encode(&frame.samples().unwrap()).unwrap();
        [json(&frame.body), json(&rewritten)]
    };
    recording.frames.frames_after(UnixTime(0), usize::MAX).iter().map(both).collect()
}

/// The file has every kind of sample of the first release, every variant, and a value other than the default in every
/// field. No map of regions in it has two entries, so the order of its text is fixed.
#[test]
fn every_kind_of_sample_in_format_1_is_written_again_byte_for_byte() {
    let frames = stored_and_rewritten_json("tests/recordings/format-1-every-sample.spyhop");
    assert_eq!(frames.len(), 2);
    for [stored, rewritten] in frames {
        assert_eq!(rewritten, stored);
    }
}

#[test]
fn the_samples_that_those_files_lack_keep_their_names_too() {
    let limit = MemstoreLimit { flush_size: Some(8), block_multiplier: None };
    let samples = [
        SampleData::DisabledPeers(Ok(vec!["dr".into()])),
        SampleData::MemstoreLimits([("t".parse().unwrap(), limit)].into()),
    ];
    assert_eq!(
        samples.map(|data| serde_json::to_string(&data.to_stored()).unwrap()),
        [
            r#"{"DisabledPeers":{"Ok":["dr"]}}"#,
            r#"{"MemstoreLimits":{"t":{"flush_size":8,"block_multiplier":null}}}"#
        ]
    );
    let server = [("hbase.hregion.memstore.block.multiplier", "2")];
    let json = serde_json::to_value(ServerSettings::derive(&server.into(), "2.6.1").to_stored());
    assert_eq!(json.unwrap()["memstore_limit"]["block_multiplier"], 2);
}

#[test]
fn recordings_of_real_clusters_in_format_1_lose_nothing_when_they_are_read() {
    // The field was added after these files were made, and is read as this default.
    let parse = |json: String| {
        let json = json.replace(r#""phoenix_pools":[null,null,null],"#, "");
        serde_json::from_str::<serde_json::Value>(&json).unwrap()
    };
    for path in ["tests/recordings/format-1.spyhop", "src/sandbox/incident.spyhop"] {
        let frames = stored_and_rewritten_json(path);
        assert!(frames.len() > 30, "{path}");
        for [stored, rewritten] in frames {
            assert_eq!(parse(rewritten), parse(stored), "{path}");
        }
    }
}

#[test]
fn every_kind_of_executor_keeps_its_name_in_format_1() {
    for (setting, value, name) in [
        ("hbase.ipc.server.callqueue.type", "fifo", "balanced FIFO"),
        ("hbase.ipc.server.callqueue.type", "codel", "balanced CoDel"),
        ("hbase.ipc.server.callqueue.type", "deadline", "balanced deadline"),
        ("hbase.ipc.server.callqueue.read.ratio", "0.5", "read/write FIFO"),
        ("hbase.region.server.rpc.scheduler.factory.class", "x.Y", "custom scheduler"),
    ] {
        let settings = ServerSettings::derive(&[(setting, value)].into(), "2.6.1");
        assert_eq!(settings.uses_codel(), value == "codel");
        let json = serde_json::to_value(settings.to_stored()).unwrap();
        assert_eq!(json["executors"][0], name);
        assert_eq!(ServerSettings::from_stored(serde_json::from_value(json).unwrap()), settings);
    }
}
