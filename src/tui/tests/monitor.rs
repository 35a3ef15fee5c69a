//! The monitoring panes, freezing and replaying, and the confirmation of admin operations.

use super::harness::Harness;
use super::orders;
use crate::change::{ChangeReport, Error, OperationPlan, SnapshotOffer};
use crate::client::Access;
use crate::monitor::scenario::call;
use crate::monitor::{CallKind, QueueKind, RunningCall};

fn monitoring() -> Harness {
    Harness::showing(orders())
}

#[test]
fn a_move_offers_the_other_servers_and_its_plan_can_be_unlocked_in_place() {
    let mut harness = Harness::new(true);
    harness.app.access = Access::ReadOnly;
    harness.press("2 a enter");
    harness.expect("▌To rs-3: 0 regions");
    harness.expect_no("To rs-1");
    harness.press("enter");
    harness.finish_job(
        *harness.jobs().last().unwrap(),
        Ok::<_, Error>(OperationPlan::never_finishing("Move")),
    );
    harness.expect("only the plan");
    harness.command("write");
    harness.finish_job(*harness.jobs().last().unwrap(), Ok::<_, crate::config::Error>(()));
    harness.expect("Go ahead? y/n");
}

#[test]
fn each_monitor_view_on_a_small_terminal() {
    let screens = ["4 z", "4 enter", "4 t", "5", "6", "7", "8", "2 a"].map(|keys| {
        let mut harness = monitoring();
        harness.size = (80, 24);
        harness.press(keys);
        harness.screen()
    });
    insta::assert_snapshot!(screens.join("\n"));
}

#[test]
fn split_queues_and_the_pools_of_phoenix_fit_a_small_terminal() {
    let mut harness = monitoring();
    harness.size = (80, 24);
    harness.play(|cluster| {
        let phoenix = "org.apache.hadoop.hbase.ipc.PhoenixRpcSchedulerFactory";
        let site = [
            ("hbase.region.server.rpc.scheduler.factory.class", phoenix),
            ("hbase.ipc.server.callqueue.read.ratio", "0.4"),
            ("hbase.ipc.server.callqueue.scan.ratio", "0.5"),
        ];
        cluster.set_settings(1, &site);
        let scan = call(CallKind::ContinueScan, None);
        let scan = RunningCall { queue_kind: Some(QueueKind::Scan), queued_ms: Some(700), ..scan };
        cluster.set_queue(1, 42, 1);
        cluster.set_calls(1, vec![scan; 6]);
        cluster.advance(1);
    });
    harness.press("4 z");
    for text in ["scan 6/6", " 700 ms ", "42/~300", "server-side 0/~30", "median / slowest 1%"] {
        harness.expect(text);
    }
    harness.size = (80, 40);
    harness.expect("├▶ server-side    0/~900");
}

#[test]
fn the_costly_sources_are_wanted_only_while_they_are_on_screen() {
    let mut harness = monitoring();
    let wanted = ["4", "5 A", "6", "8"].map(|keys| {
        harness.press(keys);
        let interest = harness.app.interest();
        (interest.server.is_some(), interest.all_calls, interest.health)
    });
    let (yes, no) = (true, false);
    assert_eq!(wanted, [(yes, no, no), (no, yes, no), (no, no, no), (no, no, yes)]);
}

#[test]
fn top_filters_drills_down_and_keeps_its_cursor_on_a_name() {
    let mut harness = monitoring();
    harness.command("top server");
    harness.press("j");
    harness.expect("▌rs-2");
    harness.play(|cluster| {
        cluster.rates[1].reads = 900_000;
        cluster.advance(2);
    });
    let screen = harness.screen();
    let list = screen.split_once("6 Top  by").unwrap().1;
    assert!(list.find("▌rs-2").unwrap() < list.find("rs-1").unwrap(), "{screen}");
    harness.press("j enter");
    harness.expect("2 regions");
    harness.press("/");
    harness.paste("req/s>600");
    harness.press("enter");
    harness.expect("1 region,");
    harness.press("esc esc");
    harness.expect("▌rs-1");
}

#[test]
fn a_tile_of_the_heat_map_opens_its_rows() {
    let mut harness = monitoring();
    harness.press("7 g j enter");
    harness.give_rows(Vec::new());
    harness.expect("shop:orders  keys g to p");
}

#[tokio::test]
async fn a_frozen_view_stays_while_sampling_goes_on_and_can_step_back() {
    let mut harness = monitoring();
    harness.press("4 space");
    harness.play(|cluster| {
        cluster.set_queue(1, 0, 1);
        cluster.advance(3);
    });
    harness.expect("3 s ago");
    harness.expect("120/900");
    harness.press(", , ,");
    harness.run_local_jobs().await;
    harness.expect(" 60/900");
    harness.press("space");
    harness.expect_no("FROZEN");
    harness.expect("No queue is backed up. 3 s ago on rs-1: heavy scans");
}

#[tokio::test(start_paused = true)]
async fn only_a_view_of_the_present_calls_a_reading_live() {
    let mut present = monitoring();
    present.press("4");
    present.expect(" live");
    present.expect_no("fresh");

    let mut frozen = present;
    frozen.press("space");
    let mut replay = Harness::replaying();
    replay.press("4");
    replay.command("seek 9:15:46");
    replay.run_local_jobs().await;
    for mut past in [frozen, replay] {
        past.expect(" fresh");
        // The key that ends a freeze is labelled "live" too.
        let screen = past.screen();
        let mut lines = screen.lines().filter(|line| !line.contains("FROZEN"));
        assert!(lines.all(|line| !line.contains(" live")), "{screen}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_replay_plays_pauses_steps_seeks_and_changes_nothing() {
    let mut harness = Harness::replaying();
    let mut after = async |keys: &str, steps: usize, text: &str| {
        match keys.strip_prefix(':') {
            Some(line) => harness.command(line),
            None => harness.press(keys),
        }
        for _ in 0..steps {
            harness.run_local_jobs().await;
        }
        harness.expect(text);
    };
    after("4", 3, "REPLAY ×1  2026-03-02 09:14:03").await;
    after("space", 3, "PAUSED ×1  2026-03-02 09:14:03").await;
    after(". > ,", 1, "09:14:33").await;
    after(":seek 9:15:46", 1, "! rs-1: heavy scans").await;
    after(":seek -1m", 1, "No queue is backed up.").await;
    after(":seek 10:00", 0, "The samples reach from 09:14:01 to 09:15:47").await;
    after("} } } } space", 2, "REPLAY ×16  2026-03-02 09:14:54").await;
    after("4", 20, "THE END").await;
    after(":admin drop shop:orders", 0, "This is a recording").await;
    after(":write", 0, "This is a recording").await;
}

fn confirming_drop(access: Access, needs_typed_name: bool) -> Harness {
    let mut harness = monitoring();
    harness.app.access = access;
    harness.command("admin drop shop:orders");
    let mut plan = OperationPlan::never_finishing("Drop shop:orders");
    if needs_typed_name {
        plan.summary.name_to_confirm = "shop:orders".parse().ok();
        plan.summary.snapshot = Some(SnapshotOffer { name: "kept".into(), is_requested: false });
    }
    harness.finish_job(harness.jobs()[0], Ok::<_, Error>(plan));
    harness
}

#[test]
fn a_plan_runs_only_when_unlocked_shown_and_agreed_to() {
    let mut locked = confirming_drop(Access::ReadOnly, false);
    locked.expect("only the plan");
    locked.press("y enter");
    assert!(!locked.app.is_writing());

    let mut harness = confirming_drop(Access::ReadWrite, false);
    harness.burst("y");
    assert!(!harness.app.is_writing());
    harness.draw();
    harness.press("y q");
    harness.expect("An operation is under way");
    harness.finish_job(
        harness.jobs()[1],
        Err::<ChangeReport, _>(Error::NotDone("it is busy".into()).to_string()),
    );
    harness.expect("! Drop shop:orders: it is busy");
    assert!(!harness.app.is_writing());
}

#[test]
fn an_operation_that_risks_a_tables_data_needs_its_exact_name() {
    let mut harness = confirming_drop(Access::ReadWrite, true);
    harness.expect("[x] Take the snapshot kept first");
    harness.press("y enter");
    harness.expect("That is not shop:orders");
    harness.press("backspace tab");
    harness.expect("[ ] No snapshot");
    assert!(!harness.app.is_writing());
    harness.paste("shop:orders");
    harness.press("enter");
    assert!(harness.app.is_writing());
}
