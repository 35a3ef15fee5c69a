//! Tests that each cause is found in a made-up cluster, and that a healthy server gets no verdict.

use std::sync::Arc;
use std::time::Duration;

use crate::client::admin::{RegionKey, RegionLoad};
use crate::monitor::beans::Attribute;
use crate::monitor::call::RowFingerprint;
use crate::monitor::caller::tests::{logged_call, opening_call};
use crate::monitor::queues::ProbeFailure;
use crate::monitor::recording::FrameBuffer;
use crate::monitor::scenario::{Scenario, address, call, region_key};
use crate::monitor::{
    CallKind, MemstoreLimit, PhoenixPool, PoolKind, QueueKind, RunningCall, SampleData, ServerData,
    Wait,
};

fn verdict_text(scenario: &Scenario) -> String {
    scenario.server(1).verdict_state.verdict().map_or(String::new(), |verdict| verdict.summary())
}

/// Backs up the first server's queue for some seconds with these calls running, and returns its
/// verdict.
fn stall(scenario: &mut Scenario, seconds: u64, calls: &[RunningCall]) -> String {
    for _ in 0..seconds {
        scenario.set_queue(1, 120, 900);
        scenario.set_calls(1, calls.to_vec());
        scenario.advance(1);
    }
    verdict_text(scenario)
}

/// Makes thirty calls, divided between the first server's two regions.
fn calls_on_two_regions(kind: CallKind) -> Vec<RunningCall> {
    (0..30).map(|index| call(kind, Some(index % 2 * 3))).collect()
}

/// Backs up the first server's queue while its web port is down, and returns its verdict.
fn stall_without_web_port(scenario: &mut Scenario) -> String {
    scenario.send_from(1, ServerData::WebFailure("refused".into()));
    for _ in 0..7 {
        scenario.send_from(1, ServerData::Wait(Wait::Measured(Duration::from_secs(2))));
        scenario.advance(1);
    }
    verdict_text(scenario)
}

#[test]
fn heavy_scans_name_their_region_and_client_and_the_verdict_ends_with_them() {
    let mut scenario = Scenario::healthy();
    let mut scan = call(CallKind::OpenScan, Some(3));
    scan.request.is_filtered = true;
    let calls = [vec![scan; 28], vec![call(CallKind::Get, Some(0)); 2]].concat();
    assert_eq!(stall(&mut scenario, 1, &calls), "");
    assert_eq!(
        stall(&mut scenario, 1, &calls),
        "heavy scans: 28 of 30 handlers run filtered scans of shop:orders [t, end) for 10.2.0.14"
    );
    scenario.set_queue(1, 0, 1);
    assert_eq!(verdict_text(scenario.advance(1)), "");
    let incident = scenario.server(1).verdict_state.incident.as_ref().unwrap();
    assert_eq!(incident.verdict.region, Some(region_key(3)));
}

#[test]
fn a_lucky_probe_does_not_hide_a_stall_that_most_running_calls_have_felt() {
    let verdict_with = |long_waits: usize, calls, depth| {
        let mut scenario = Scenario::healthy();
        let scan = |index| RunningCall {
            queued_ms: Some(if index < long_waits { 450 } else { 5 }),
            running_ms: Some(300),
            ..call(CallKind::OpenScan, Some(3))
        };
        for wait_ms in [600, 100] {
            scenario.set_queue(1, depth, wait_ms);
            scenario.set_calls(1, (0..calls).map(scan).collect());
            scenario.advance(1);
        }
        verdict_text(&scenario)
    };
    assert!(verdict_with(20, 30, 42).starts_with("heavy scans"));
    for (long_waits, calls, depth) in [(3, 30, 42), (20, 30, 0), (1, 1, 1)] {
        assert_eq!(verdict_with(long_waits, calls, depth), "");
    }
}

#[test]
fn scans_that_were_never_seen_to_open_say_how_their_region_was_found() {
    let mut scenario = Scenario::healthy();
    scenario.rates[3].filtered = Some(900_000);
    let found = stall(scenario.advance(1), 2, &vec![call(CallKind::ContinueScan, None); 30]);
    assert!(
        found.contains("filtered scans of shop:orders [t, end) (going by rates) for"),
        "{found}"
    );
}

#[test]
fn short_calls_on_one_region_are_a_hot_region_and_on_one_row_a_hot_row() {
    let on_row = |hash| {
        let mut write = call(CallKind::Write, Some(0));
        write.request.row = Some(RowFingerprint { hash, key: Some(b"counter\0".into()) });
        write
    };
    let rows: Vec<_> = (0..30).map(on_row).collect();
    assert_eq!(
        stall(&mut Scenario::healthy(), 2, &rows),
        "hot region: 30 of 30 handlers write rows of shop:orders [start, g) for 10.2.0.14"
    );
    assert_eq!(
        stall(&mut Scenario::healthy(), 2, &vec![on_row(7); 30]),
        r"hot row: 30 of 30 handlers write row counter\x00 of shop:orders [start, g) for 10.2.0.14"
    );
    let short_scans = vec![call(CallKind::OpenScan, Some(0)); 30];
    assert!(stall(&mut Scenario::healthy(), 2, &short_scans).starts_with("hot region"));
}

#[test]
fn without_the_web_port_the_rates_alone_decide() {
    let mut scenario = Scenario::healthy();
    assert_eq!(
        stall_without_web_port(&mut scenario),
        "no known cause: calls wait 2.0 s, and its running calls cannot be read"
    );
    scenario.rates[0].writes = 8800;
    assert_eq!(
        stall_without_web_port(&mut scenario),
        "hot region: shop:orders [start, g) has 95% of the server's 10k rows a second"
    );
    scenario.rates[3].filtered = Some(900_000);
    assert_eq!(
        stall_without_web_port(&mut scenario),
        "heavy scans: filters drop 900k rows a second, most of them in shop:orders [t, end)"
    );
}

#[test]
fn slow_syncs_count_when_writes_hold_the_handlers_or_when_they_are_very_slow() {
    let mut scenario = Scenario::healthy();
    scenario.set_server_beans(1, &[(Attribute::MeanSync, 400), (Attribute::P99Sync, 2500)]);
    assert_eq!(verdict_text(scenario.advance(1)), "");
    assert!(
        stall(&mut scenario, 5, &calls_on_two_regions(CallKind::Get))
            .starts_with("general overload")
    );
    assert_eq!(
        stall(&mut scenario, 5, &calls_on_two_regions(CallKind::Write)),
        "slow WAL: writes wait for syncs that take 400 ms on average and 2.5 s at p99"
    );
    let mut scenario = Scenario::healthy();
    scenario.set_server_beans(1, &[(Attribute::MeanSync, 3000)]);
    assert!(verdict_text(scenario.advance(1)).starts_with("slow WAL"));
}

#[test]
fn a_wal_that_completes_no_sync_is_slow_too() {
    let mut scenario = Scenario::healthy();
    scenario.set_server_beans(1, &[(Attribute::MeanSync, 0), (Attribute::Syncs, 0)]);
    let hung = RunningCall { running_ms: Some(15_000), ..call(CallKind::Write, Some(0)) };
    assert_eq!(
        stall(&mut scenario, 2, &vec![hung; 30]),
        "slow WAL: 30 of 30 handlers hang in writes, and no sync completes"
    );
}

#[test]
fn slow_writes_blame_no_region_and_rule_out_nothing_before_the_beans_can_tell() {
    let mut scenario = Scenario::healthy();
    let write =
        |region| RunningCall { running_ms: Some(2000), ..call(CallKind::Write, Some(region)) };
    let found = stall(&mut scenario, 5, &[vec![write(0); 20], vec![write(3); 10]].concat());
    assert!(found.starts_with("no known cause: calls wait 900 ms behind slow writes"), "{found}");
    let found = stall(&mut scenario, 30, &[vec![write(0); 15], vec![write(3); 15]].concat());
    assert!(found.ends_with("do not explain it"), "{found}");
}

#[test]
fn blocked_writes_need_no_queue_and_say_what_they_wait_for() {
    for (attributes, expected) in [
        (
            [(Attribute::BlockedWrites, 120), (Attribute::MostStoreFiles, 3)],
            "12/s are refused; the fullest",
        ),
        ([(Attribute::BlockedWrites, 120), (Attribute::MostStoreFiles, 3)], "waits for a flush"),
        (
            [(Attribute::BlockedWrites, 120), (Attribute::MostStoreFiles, 17)],
            "a compaction of 17 files",
        ),
        ([(Attribute::BlockedTime, 7000), (Attribute::MostStoreFiles, 3)], "wait 70% of the time"),
    ] {
        let mut scenario = Scenario::healthy();
        scenario.set_settings(1, &[("hbase.hstore.blockingStoreFiles", "16")]);
        scenario.set_server_beans(1, &attributes);
        let found = verdict_text(scenario.advance(1));
        assert!(found.starts_with("blocked writes") && found.contains(expected), "{found}");
        assert_eq!(verdict_text(scenario.advance(40)), "");
    }
}

#[test]
fn refused_writes_are_laid_to_the_memstore_that_is_fullest_for_its_own_limit() {
    let mut scenario = Scenario::healthy();
    // The region of another table has a larger memstore than any of shop:orders.
    scenario.change_status = |status| {
        let loads = Arc::make_mut(&mut status.servers[0].regions);
        let memstore = |memstore_mib| RegionLoad { memstore_mib, ..RegionLoad::default() };
        loads.insert(region_key(0), memstore(8));
        loads.insert(RegionKey::parse("aaaa").unwrap(), memstore(72));
    };
    scenario.set_server_beans(1, &[(Attribute::BlockedWrites, 120)]);
    assert!(verdict_text(scenario.advance(1)).contains("72 MB of region"));
    let limit = MemstoreLimit { flush_size: Some(2 << 20), block_multiplier: None };
    scenario.send(SampleData::MemstoreLimits([("shop:orders".parse().unwrap(), limit)].into()));
    assert!(verdict_text(scenario.advance(1)).contains("8.0 MB of shop:orders [start, g)"));
    scenario.set_settings(1, &[("hbase.hregion.memstore.flush.size", "16777216")]);
    assert!(verdict_text(scenario.advance(1)).contains("72 MB of region"));

    let frames = FrameBuffer::from_samples(&scenario.samples);
    let words = [1, 0].map(|ago| {
        let cluster = frames.cluster_at(scenario.now - Duration::from_secs(ago), || true).unwrap();
        cluster.servers[&address(1)].verdict_state.verdict().unwrap().summary()
    });
    assert!(words[0].contains("8.0 MB of") && words[1].contains("72 MB of"), "{words:?}");
}

#[test]
fn garbage_collection_comes_before_the_calls_that_it_slows() {
    let mut scenario = Scenario::healthy();
    scenario.set_server_beans(1, &[(Attribute::GcTime, 6000)]);
    assert_eq!(
        stall(&mut scenario, 2, &calls_on_two_regions(CallKind::ContinueScan)),
        "garbage collection: it spends 60% of its time collecting, with 12% of its heap in use"
    );
}

#[test]
fn garbage_collection_needs_no_queue_but_does_need_pauses() {
    let mut scenario = Scenario::healthy();
    scenario.set_server_beans(1, &[(Attribute::GcTime, 9000)]);
    let found = [2, 200].map(|millis| {
        let delay = Wait::Measured(Duration::from_millis(millis));
        scenario.send_from(1, ServerData::PriorityWait(delay));
        verdict_text(scenario.advance(3))
    });
    assert!(
        found[0].is_empty() && found[1].starts_with("garbage collection: it spends 90%"),
        "{found:?}"
    );
}

#[test]
fn unanswered_probes_mean_a_pause_unless_the_web_port_answers() {
    let unanswered = ServerData::ProbeFailed(ProbeFailure::Unanswered(Duration::from_secs(4)));
    let mut scenario = Scenario::healthy();
    scenario.advance(4).send_from(1, unanswered.clone());
    assert!(
        verdict_text(scenario.advance(1)).starts_with("paused: it has answered nothing for 4 s")
    );
    for _ in 0..2 {
        scenario.send_from(1, ServerData::Depths([Some(50); 3]));
        scenario.send_from(1, unanswered.clone());
        scenario.advance(1);
    }
    assert_eq!(verdict_text(&scenario), "full priority pool: admin and meta calls wait >4.0 s");
    scenario
        .send_from(1, ServerData::ProbeFailed(ProbeFailure::Failed("connection refused".into())));
    assert_eq!(verdict_text(scenario.advance(1)), "down: connection refused");
}

#[test]
fn a_full_priority_pool_is_found_while_the_general_queue_is_empty() {
    let mut scenario = Scenario::healthy();
    let lookup = RunningCall { pool: Some(PoolKind::Priority), ..call(CallKind::Other, None) };
    for _ in 0..2 {
        scenario.send_from(1, ServerData::Depths([Some(0), Some(90), Some(0)]));
        scenario.send_from(1, ServerData::PriorityWait(Wait::Measured(Duration::from_secs(2))));
        scenario.set_calls(1, vec![lookup.clone(); 18]);
        scenario.advance(1);
    }
    assert_eq!(
        verdict_text(&scenario),
        "full priority pool: admin and meta calls wait 2.0 s while reads work; \
         18 of 20 handlers are busy for 10.2.0.14"
    );
}

#[test]
fn a_delay_of_both_probes_is_no_full_priority_pool_while_its_depth_can_be_read() {
    let mut scenario = Scenario::healthy();
    let delay_both_probes = |scenario: &mut Scenario| {
        for _ in 0..3 {
            scenario.send_from(1, ServerData::Wait(Wait::Measured(Duration::ZERO)));
            scenario.send_from(1, ServerData::PriorityWait(Wait::Measured(Duration::from_secs(1))));
            scenario.advance(1);
        }
        verdict_text(scenario)
    };
    scenario.send_from(1, ServerData::Depths([Some(0); 3]));
    assert_eq!(delay_both_probes(scenario.advance(10)), "");
    scenario.send_from(1, ServerData::WebFailure("refused".into()));
    assert!(delay_both_probes(&mut scenario).starts_with("full priority pool"));
}

#[test]
fn overload_and_no_known_cause_need_a_longer_stall() {
    let mut scenario = Scenario::healthy();
    assert_eq!(stall(&mut scenario, 3, &calls_on_two_regions(CallKind::Get)), "");
    assert!(
        stall(&mut scenario, 1, &calls_on_two_regions(CallKind::Get))
            .starts_with("general overload: it is behind with 1.2k")
    );
    let stuck = calls_on_two_regions(CallKind::Get)
        .into_iter()
        .map(|call| RunningCall { running_ms: Some(8000), ..call });
    let found = stall(&mut scenario, 5, &stuck.collect::<Vec<_>>());
    assert!(found.starts_with("no known cause: calls wait 900 ms, and scans"), "{found}");
}

#[test]
fn the_verdict_on_a_split_pool_comes_from_the_queue_that_is_full() {
    let mut scenario = Scenario::healthy();
    scenario.set_settings(1, &[("hbase.ipc.server.callqueue.read.ratio", "0.8")]);
    let write = RunningCall {
        queue_kind: Some(QueueKind::Write),
        queued_ms: Some(700),
        ..call(CallKind::Write, Some(3))
    };
    let scan =
        RunningCall { queue_kind: Some(QueueKind::Read), ..call(CallKind::ContinueScan, None) };
    for _ in 0..2 {
        scenario.set_queue(1, 40, 1);
        scenario.set_calls(1, [vec![write.clone(); 6], vec![scan.clone(); 20]].concat());
        scenario.advance(1);
    }
    assert!(verdict_text(&scenario).starts_with("hot region: 6 of 6 write handlers write rows"));
}

#[test]
fn a_long_scan_with_free_handlers_is_not_the_cause_of_another_queues_depth() {
    let mut scenario = Scenario::healthy();
    scenario.set_settings(1, &[("hbase.ipc.server.callqueue.read.ratio", "0.8")]);
    let scan = call(CallKind::ContinueScan, None);
    let scan = RunningCall { queue_kind: Some(QueueKind::Read), running_ms: Some(9000), ..scan };
    for _ in 0..6 {
        scenario.set_queue(1, 2, 1);
        scenario.set_calls(1, vec![scan.clone()]);
        assert_eq!(verdict_text(scenario.advance(1)), "");
    }
}

#[test]
fn a_full_pool_of_phoenix_is_named_with_its_wait() {
    let mut scenario = Scenario::healthy();
    let factory = "org.apache.hadoop.hbase.ipc.PhoenixRpcSchedulerFactory";
    scenario.set_settings(1, &[("hbase.region.server.rpc.scheduler.factory.class", factory)]);
    let update = RunningCall {
        pool: None,
        phoenix_pool: Some(PhoenixPool::Index),
        queued_ms: Some(700),
        ..call(CallKind::Write, Some(3))
    };
    for _ in 0..2 {
        scenario.set_queue(1, 40, 1);
        scenario.set_calls(1, vec![update.clone(); 30]);
        scenario.advance(1);
    }
    assert_eq!(
        verdict_text(&scenario),
        "full Phoenix pool: 30 of 30 index handlers are working on shop:orders [t, end) for 10.2.0.14"
    );
    let wait = |scenario: &Scenario| scenario.server(1).queues.general_wait().unwrap().value;
    assert_eq!(wait(&scenario), Wait::Measured(Duration::from_millis(700)));
    scenario.set_queue(1, 0, 1);
    assert_eq!(wait(&scenario), Wait::Measured(Duration::from_millis(1)));
}

#[test]
fn a_busy_server_that_keeps_up_gets_no_verdict() {
    let mut scenario = Scenario::healthy();
    scenario.rates[0].filtered = Some(900_000);
    scenario.set_server_beans(
        1,
        &[(Attribute::GcTime, 1000), (Attribute::MeanSync, 150), (Attribute::BlockedWrites, 1)],
    );
    // Every handler works on one region, queues are brief, and slow probes meet an empty queue.
    for (depth, wait) in [(0, 3), (9, 40), (4, 60), (30, 600), (0, 2), (0, 400), (0, 700), (2, 9)] {
        scenario.set_queue(1, depth, wait);
        scenario.set_calls(1, vec![call(CallKind::ContinueScan, Some(0)); 30]);
        assert_eq!(verdict_text(scenario.advance(1)), "", "at {depth} calls and {wait} ms");
    }
}

fn verdict_words(scenario: &Scenario) -> String {
    scenario.server(1).verdict_state.verdict().unwrap().describe(&Default::default())
}

#[test]
fn the_words_for_a_reader_name_the_user_and_only_the_callers_have_the_filter() {
    let mut scenario = Scenario::healthy();
    scenario.send_from(1, ServerData::CallLog(Ok(vec![logged_call(&scenario, "etl", 40_000)])));
    let finding = stall(&mut scenario, 2, &vec![opening_call(3, "secret", "u"); 30]);
    assert!(finding.ends_with("scans of shop:orders [t, end) for 10.2.0.14"), "{finding}");
    assert_eq!(
        verdict_words(&scenario),
        "heavy scans: 30 of 30 handlers run filtered scans of shop:orders (keys from t) \
         for etl at 10.2.0.14"
    );
    let verdict = scenario.server(1).verdict_state.verdict().unwrap();
    let [caller] = &verdict.callers[..] else { panic!("{verdict:?}") };
    assert_eq!((caller.name().as_str(), caller.handlers), ("etl at 10.2.0.14:40000", 30.0));
    assert_eq!(
        caller.describe_scan(&Default::default()).unwrap(),
        ["PrefixFilter('secret')", "keys from u"]
    );
    assert!(!format!("{:?}", scenario.cluster).contains("secret"));
}

#[test]
fn the_words_for_a_reader_claim_no_more_than_is_known() {
    let mut scenario = Scenario::healthy();
    scenario.rates[3].filtered = Some(900_000);
    stall(scenario.advance(1), 2, &vec![call(CallKind::ContinueScan, None); 30]);
    assert_eq!(
        verdict_words(&scenario),
        "heavy scans: 30 of 30 handlers run filtered scans, probably of shop:orders \
         (keys from t), for 10.2.0.14"
    );
    let mut scenario = Scenario::healthy();
    scenario.set_server_beans(1, &[(Attribute::BlockedWrites, 120)]);
    assert_eq!(
        verdict_words(scenario.advance(1)),
        "blocked writes: writes are refused (12/s) until a region flushes; it may be shop:orders \
         (keys from t), which has the fullest memstore (0 B)"
    );
}

#[test]
fn a_verdict_is_pending_from_the_first_sign_of_trouble_until_it_is_given() {
    let is_pending = |scenario: &Scenario| super::is_pending(scenario.server(1), scenario.now);
    let mut scenario = Scenario::healthy();
    let mut seen = vec![is_pending(&scenario)];
    for _ in 0..2 {
        stall(&mut scenario, 1, &calls_on_two_regions(CallKind::ContinueScan));
        seen.push(is_pending(&scenario));
    }
    assert_eq!(seen, [false, true, false]);
}
