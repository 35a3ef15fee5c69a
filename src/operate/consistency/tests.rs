use std::time::{Duration, Instant};

use super::findings::find;
use super::observation::{Observation, ObservedTable};
use super::*;
use crate::client::admin::{
    MetaEntry, Procedure, RegionEntry, RegionInTransition, RegionKey, RunningProcedure, TableState,
};
use crate::client::{KeyRange, Region};
use crate::monitor::scenario::address;

const NOW_MS: u64 = 10_000_000;

fn table() -> TableName {
    "t".parse().unwrap()
}

/// Makes a region from keys such as `a-g`.
fn region(keys: &str) -> Region {
    let (start, end) = keys.split_once('-').unwrap();
    Region::new(table(), b"", 1, KeyRange::of_region(start.as_bytes(), end.as_bytes())).replica(0)
}

/// Makes a cluster of two servers. The first has these regions open, as `hbase:meta` says.
fn cluster_with(regions: Vec<Region>) -> Observation {
    let entries = regions.iter().map(|region| MetaEntry {
        entry: RegionEntry {
            region: region.clone(),
            server: Some(address(1)),
            state: RegionState::OPEN,
        },
        start_code: Some(7),
        changed_ms: NOW_MS,
    });
    let observed = ObservedTable { state: Some(TableState::Enabled), entries: entries.collect() };
    Observation {
        generation: Generation::Current,
        now_ms: NOW_MS,
        only_table: None,
        tables: [(table(), observed)].into(),
        served: [(address(1), regions), (address(2), Vec::new())].into(),
        live: Some([(address(1), 7), (address(2), 7)].into()),
        transitions: Vec::new(),
        procedures: Some(Vec::new()),
        gaps: Vec::new(),
        procedure_gap: None,
    }
}

fn cluster(keys: &str) -> Observation {
    cluster_with(keys.split_whitespace().map(region).collect())
}

impl Observation {
    fn table(&mut self) -> &mut ObservedTable {
        self.tables.get_mut(&table()).unwrap()
    }

    /// Closes the region with this index, on its server and in `hbase:meta`.
    fn close(mut self, index: usize, state: &str) -> Self {
        let entry = &mut self.table().entries[index].entry;
        (entry.server, entry.state) = (None, RegionState::from_name(state));
        self.served.get_mut(&address(1)).unwrap().remove(index);
        self
    }

    /// Adds a procedure on these regions, or else on the table. It is the child of the one before.
    fn run(mut self, kind: &str, keys: &str, age_seconds: u64) -> Self {
        let (procedures, since_ms) =
            (self.procedures.as_mut().unwrap(), NOW_MS - age_seconds * 1000);
        let (id, parent) =
            (procedures.len() as u64 + 1, procedures.last().map(|last| last.procedure.id));
        procedures.push(RunningProcedure {
            procedure: Procedure {
                id,
                parent,
                kind: kind.into(),
                state: "WAITING".into(),
                submitted_ms: since_ms,
            },
            updated_ms: since_ms,
            is_pausing: false,
            regions: keys.split_whitespace().map(|keys| RegionKey::of(&region(keys))).collect(),
            tables: Vec::from_iter(kind.ends_with("Table").then(table)),
        });
        self
    }

    fn problems(&self) -> Vec<&'static str> {
        find(self).findings.iter().map(|finding| finding.problem.name()).collect()
    }

    fn sentences(&self) -> Vec<String> {
        find(self).findings.iter().map(Finding::describe).collect()
    }

    /// Returns the operation or the repair command of each finding.
    fn commands(&self) -> Vec<String> {
        let command = |finding: &Finding| {
            let NextStep { operation, repair, .. } =
                finding.next_step(self.generation, self.procedures.is_some());
            operation.or(repair.map(|(command, _)| command)).unwrap_or_default()
        };
        find(self).findings.iter().map(command).collect()
    }
}

const NONE: [&str; 0] = [];

#[test]
fn holes_are_found_at_the_start_in_the_middle_and_at_the_end() {
    assert_eq!(cluster("-g g-p p-").problems(), NONE);
    let holes = ["keys before c", "keys g to k", "keys from p"]
        .map(|keys| format!("no region of t has {keys}"));
    assert_eq!(cluster("c-g k-p").sentences(), holes);
    assert_eq!(
        cluster("").commands(),
        ["hbase hbck -j hbase-hbck2.jar addFsRegionsMissingInMeta t"]
    );
}

#[test]
fn a_region_that_covers_others_overlaps_each_and_hides_no_hole() {
    assert_eq!(cluster("-p c-g g-k p-").problems(), ["overlap", "overlap"]);
    assert_eq!(cluster("- g-p").problems(), ["overlap"]);
    assert_eq!(cluster("-k g-p q-").problems(), ["overlap", "hole"]);
    assert_eq!(cluster("- g-p").close(1, "CLOSED").problems(), ["overlap"]);
    let old = Observation { generation: Generation::Hbase1, ..cluster("- g-p") };
    assert!(old.commands()[0].ends_with("-fixHdfsOverlaps t"));
}

#[test]
fn a_closed_region_or_replica_is_assigned_and_any_other_state_needs_hbck2() {
    let replica = region("-").replica(1);
    let copies = || cluster_with(vec![region("-"), replica.clone()]);
    assert_eq!(copies().problems(), NONE);
    assert_eq!(
        copies().close(1, "CLOSED").commands(),
        [format!("assign {}", replica.encoded_name())]
    );
    assert!(copies().close(0, "OPENING").commands()[0].contains("assigns --override"));
    let mut disabled = copies().close(1, "CLOSED");
    disabled.table().state = Some(TableState::Disabled);
    assert_eq!(disabled.problems(), ["not closed"]);
    assert_eq!(disabled.close(0, "CLOSED").problems(), NONE);
}

#[test]
fn the_servers_are_compared_with_meta_unless_they_do_not_answer() {
    let mut seen = cluster("-g g-");
    seen.served =
        [(address(1), vec![region("-g")]), (address(2), vec![region("g-"), region("x-y")])].into();
    assert_eq!(seen.problems(), ["stray", "not served", "stray"]);
    seen.served.clear();
    assert_eq!(seen.problems(), NONE);
    seen.live = Some([(address(1), 8)].into());
    assert!(seen.commands()[0].ends_with("scheduleRecoveries rs-1.example.com,16020,7"));
    assert_eq!(seen.run("ServerCrash", "", 20).problems(), NONE);
}

#[test]
fn a_move_or_a_split_is_no_finding_until_it_is_stuck() {
    let moving = |age| {
        cluster("-g g-").close(0, "OPENING").run("Transit", "-g", age).run("OpenRegion", "-g", 1)
    };
    assert_eq!((moving(5).problems(), find(&moving(5)).busy_count), (vec![], 1));
    assert_eq!(
        moving(90).sentences(),
        ["t (keys before g) is OPENING after 90 s, under procedure 1 (Transit)"]
    );
    let mut failing = moving(5);
    failing.procedures.as_mut().unwrap()[0].is_pausing = true;
    assert!(failing.commands()[0].ends_with("bypass --override --recursive 1"));

    assert_eq!(cluster("-").run("Lock", "-", 900).problems(), NONE);

    let splitting = |age| {
        let closed = cluster_with(vec![region("-"), region("-").replica(1)])
            .close(1, "CLOSED")
            .close(0, "CLOSED");
        closed.run("SplitTableRegion", "- -g g-", age)
    };
    assert_eq!(
        (splitting(90).problems(), splitting(400).problems()),
        (vec![], vec!["stuck procedure"])
    );
}

#[test]
fn a_table_is_stuck_if_nothing_finishes_its_change_of_state() {
    let enabling = || {
        let mut seen = cluster("-g g-").close(0, "OPENING");
        seen.table().state = Some(TableState::Enabling);
        seen
    };
    assert!(enabling().commands()[0].ends_with("setTableState t DISABLED"));
    let creating =
        |region_age| enabling().run("CreateTable", "", 400).run("Transit", "-g", region_age);
    assert_eq!(creating(5).problems(), NONE);
    assert_eq!(creating(90).problems(), ["stuck region", "stuck procedure", "stuck table"]);
    assert_eq!(cluster("").run("TruncateTable", "", 5).problems(), NONE);
}

#[test]
fn without_the_procedures_only_what_has_lasted_a_minute_is_reported() {
    let mut seen = Observation { procedures: None, ..cluster("-").close(0, "CLOSED") };
    assert_eq!(seen.problems(), NONE);
    seen.now_ms += 60_000;
    assert_eq!(seen.problems(), ["not open"]);
}

#[test]
fn no_command_bypasses_a_recovery_or_overrides_a_procedure_that_cannot_be_seen() {
    let recovering = cluster("-").run("ServerCrash", "", 400);
    let mut unseen = Observation { procedures: None, ..cluster("-").close(0, "OPENING") };
    unseen.table().state = Some(TableState::Enabling);
    unseen.now_ms += 600_000;
    for seen in [recovering, unseen] {
        let findings = find(&seen).findings;
        let is_stuck = |finding: &&Finding| !matches!(finding.problem, Problem::NotOpen(_));
        let steps = findings
            .iter()
            .filter(is_stuck)
            .map(|finding| finding.next_step(seen.generation, seen.procedures.is_some()));
        let steps: Vec<_> = steps.collect();
        assert!(!steps.is_empty() && steps.iter().all(|step| step.repair.is_none()), "{steps:?}");
    }
}

#[test]
fn hbase_1_is_judged_by_its_servers_and_its_transitions() {
    let mut seen = Observation { generation: Generation::Hbase1, procedures: None, ..cluster("-") };
    seen.served.insert(address(1), Vec::new());
    assert!(seen.commands()[0].starts_with("assign "));
    for (state, problems) in [("OPENING", &[][..]), ("FAILED_OPEN", &["not open"])] {
        let state = RegionState::from_name(state);
        seen.transitions =
            vec![RegionInTransition { region: region("-"), state, since_ms: Some(NOW_MS) }];
        assert_eq!(seen.problems(), problems);
    }
    (seen.table().state, seen.transitions) = (Some(TableState::Disabled), Vec::new());
    assert_eq!(seen.problems(), NONE);
}

#[test]
fn a_region_that_has_moved_between_two_observations_is_another_finding() {
    let mut seen = cluster("-").close(0, "CLOSED");
    let identity = |seen: &Observation| find(seen).findings[0].identity();
    let first = identity(&seen);
    seen.now_ms += 1000;
    assert!(identity(&seen) == first);
    seen.table().entries[0].changed_ms += 1;
    assert!(identity(&seen) != first);
}

#[test]
fn a_hundred_thousand_broken_regions_are_judged_in_linear_time() {
    let regions = (0..100_000).map(|index| region(&format!("{index:06}-{index:06}x")));
    let mut seen = cluster_with(regions.collect());
    seen.served.insert(address(1), Vec::new());
    let started = Instant::now();
    assert_eq!(find(&seen).findings.len(), 200_001);
    // Comparing every pair would take many minutes.
    assert!(started.elapsed() < Duration::from_secs(60));
}
