//! Tests of the way from a verdict to a remedy and its effect, and of the admin lists.

use super::harness::Harness;
use crate::change::{ChangeReport, Error, OperationPlan};
use crate::listings::{Item, Offer, Report};
use crate::monitor::beans::Attribute;
use crate::monitor::scenario::{Scenario, call};
use crate::monitor::{CallKind, RunningCall, ServerData};
use crate::transfer::Record;

/// Returns an app on a small terminal, in which this operation has just been done during the scans.
fn after(operation: &'static str) -> Harness {
    let mut harness = Harness::new(true);
    harness.size = (80, 24);
    harness.command("admin balancer run");
    let mut plan = OperationPlan::never_finishing("Help");
    (plan.operation, plan.summary.is_remedy) = (operation, operation != "snapshot");
    harness.finish_job(*harness.jobs().last().unwrap(), Ok::<_, Error>(plan));
    harness.draw();
    harness.press("y");
    let report = ChangeReport { message: "Done".into(), warnings: Vec::new(), is_verified: true };
    harness.finish_job(*harness.jobs().last().unwrap(), Ok::<_, String>(report));
    harness
}

/// Keeps one server's queue at this depth and wait, and the others empty.
fn hold_queue(scenario: &mut Scenario, server: u16, (depth, wait_ms): (u64, u64), seconds: u64) {
    let mut scan = RunningCall { running_ms: Some(1300), ..call(CallKind::OpenScan, Some(0)) };
    scan.request.is_filtered = true;
    for _ in 0..seconds {
        for number in 1..=3 {
            let is_busy = number == server && depth > 0;
            scenario.set_queue(
                number,
                if is_busy { depth } else { 0 },
                if is_busy { wait_ms } else { 1 },
            );
            scenario.set_calls(number, vec![scan.clone(); if is_busy { 30 } else { 0 }]);
        }
        scenario.advance(1);
    }
}

fn count_throttled(scenario: &mut Scenario, calls: u64) {
    let bean = [(Attribute::Throttled, calls)].into();
    scenario.send_from(1, ServerData::IpcBean { bean, age_ms: 0 });
}

#[test]
fn a_verdict_offers_its_remedies_for_some_minutes_after_it_has_ended() {
    let screens = [10, 400].map(|seconds| {
        let mut harness = Harness::new(true);
        harness.play(|scenario| hold_queue(scenario, 1, (0, 1), seconds));
        harness.press("4 a");
        harness.screen()
    });
    assert!(
        screens[0].contains("heavy scans 10 s ago") && screens[0].contains("a server of its own")
    );
    assert!(!screens[1].contains("a server of its own"), "{}", screens[1]);
}

#[test]
fn a_verdict_offers_its_remedies_and_says_that_quotas_are_off() {
    let mut harness = Harness::new(true);
    harness.size = (80, 24);
    harness.press("4 a");
    harness.expect("▌Give shop:orders (keys before g) a server of its own");
    harness.expect("Throttle (quotas are off on this cluster)");
    harness.size = (200, 50);
    // Thirty calls of 2.6 s make 11 each second, and a quarter of that is rounded down.
    harness.expect("throttle 2req/sec --table shop:orders --reads");
}

#[test]
fn the_queue_before_and_after_a_remedy_decides_whether_it_helped() {
    for (server, queue, text) in [
        (1, (0, 1), "✓ It helped. On rs-1: queue 120 → 0, wait 5.2 s → 1 ms."),
        (1, (30, 900), "? It has helped in part. On rs-1: queue 120 → 30"),
        (1, (110, 5000), "! It has not helped. On rs-1: queue 120 → 110"),
        (2, (110, 5000), "? The trouble has moved to rs-2."),
    ] {
        let mut harness = after("isolate");
        harness.expect("Watching whether it helps");
        harness.play(|scenario| hold_queue(scenario, server, queue, 35));
        harness.expect(text);
        harness.press("esc");
        harness.expect_no("On rs-1");
    }
    after("snapshot").expect_no("Watching whether it helps");
}

#[test]
fn a_queue_that_has_just_emptied_is_not_called_a_partial_help() {
    let mut harness = after("isolate");
    harness.play(|scenario| hold_queue(scenario, 1, (120, 5000), 10));
    harness.play(|scenario| hold_queue(scenario, 1, (0, 1), 3));
    harness.expect("Watching whether it stays calm");
}

#[test]
fn a_throttle_gets_the_credit_only_if_throttling_was_seen() {
    for (calls, queue, text) in [
        (500, (0, 1), "✓ It helped."),
        (0, (0, 1), "? The trouble is over, perhaps by itself."),
        (0, (110, 5000), "? It has not helped yet."),
        (500, (110, 5000), "! It has not helped."),
    ] {
        let mut harness = after("throttle");
        harness.size = (200, 50);
        harness.play(|scenario| {
            count_throttled(scenario, 0);
            hold_queue(scenario, 1, queue, 10);
            count_throttled(scenario, calls);
            hold_queue(scenario, 1, queue, 25);
        });
        harness.expect(text);
        harness.expect(if calls > 0 {
            "Throttling seen: up to 50/s"
        } else {
            "No throttling has been seen"
        });
    }
}

#[test]
fn a_long_plan_can_be_agreed_to_only_after_all_of_it_has_been_shown() {
    let mut harness = Harness::new(true);
    harness.size = (80, 24);
    harness.command("admin balancer run");
    let mut plan = OperationPlan::never_finishing("Long");
    plan.summary.facts = (1..=40).map(|number| format!("fact {number}.")).collect();
    harness.finish_job(*harness.jobs().last().unwrap(), Ok::<_, Error>(plan));
    harness.expect("The plan goes on");
    harness.press("y down y");
    assert!(!harness.app.is_writing());
    harness.press("down");
    harness.expect("fact 40.");
    harness.press("up");
    harness.expect("Go ahead?");
    harness.press("y");
    assert!(harness.app.is_writing());
}

fn report(names: &[&str]) -> Result<Report, String> {
    let item = |name: &&str| Item {
        offers: vec![Offer::new(format!("Lift {name}"), "throttle none --caller x")],
        ..Item::new(
            Record::default().field("name", *name).field("wide", "w".repeat(300)),
            vec![format!("All of {name}")],
        )
    };
    Ok(Report {
        notes: vec!["One server was not read.".into()],
        ..Report::new("Things", names.iter().map(item).collect(), "")
    })
}

#[test]
fn a_list_is_filtered_keeps_its_selection_and_offers_operations() {
    let mut harness = Harness::new(true);
    harness.size = (80, 24);
    harness.command("quotas");
    harness.finish_job(*harness.jobs().last().unwrap(), report(&["alpha", "beta", "\x1B[31m"]));
    harness.expect("One server was not read.");
    harness.expect(r"\x1B[31m");
    harness.press("j r");
    harness.finish_job(*harness.jobs().last().unwrap(), report(&["aaa", "alpha", "beta"]));
    harness.expect("All of beta");
    harness.press("/ A L enter");
    harness.expect_no("beta");
    harness.press("enter");
    harness.expect("▌Lift alpha");
    harness.press("esc esc");
    harness.expect("beta");
}
