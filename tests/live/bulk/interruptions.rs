//! Jobs that are stopped, killed or slowed, and jobs whose regions move, split or lose their server.

use std::process::{Child, Command, Stdio};

use spyhop::client::{Put, TableName};

use super::{create_versioned_table, files_holding, keys, run_line, undo, versions};
use crate::support::program::Program;
use crate::support::{cluster, eventually, load};

fn start(spyhop: &Program, line: &str) -> Child {
    // A repair prints a line for each column, and would wait for a full pipe.
    spyhop.command(&Vec::from_iter(line.split(' '))).stdout(Stdio::null()).spawn().unwrap()
}

/// Returns the checkpoint of the program's one job, if it has saved one.
fn checkpoint(spyhop: &Program) -> Option<serde_json::Value> {
    let file = files_holding(spyhop, "sent_up_to")
        .into_iter()
        .find(|path| path.ends_with("state.json"))?;
    serde_json::from_slice(&std::fs::read(file).ok()?).ok()
}

fn progress(spyhop: &Program) -> u64 {
    checkpoint(spyhop).map_or(0, |state| {
        state["counters"]["rows"].as_u64().max(state["position"].as_u64()).unwrap()
    })
}

/// Kills the job after its checkpoint has moved, then interrupts it as Ctrl-C does, each at a slow rate.
fn kill_and_interrupt(spyhop: &Program, line: &str, interrupted_status: i32) {
    for (signal, flags) in [("-KILL", "--rate 150"), ("-INT", "--rate 150 --resume")] {
        let (before, job) = (progress(spyhop), start(spyhop, &format!("{line} {flags}")));
        eventually("the checkpoint moves", || (progress(spyhop) > before).then_some(()));
        assert!(
            Command::new("kill").args([signal, &job.id().to_string()]).status().unwrap().success()
        );
        let output = job.wait_with_output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert_eq!(
            output.status.code(),
            (signal == "-INT").then_some(interrupted_status),
            "{line}: {message}"
        );
        assert!(
            signal == "-KILL" || message.contains("with --resume goes on"),
            "{line}: {message}"
        );
    }
}

#[test]
fn a_resumed_copy_and_diff_count_what_one_run_would() {
    let cluster = cluster::shared();
    let (spyhop, source) = (
        Program::for_cluster(&cluster.address()),
        create_versioned_table(&cluster, 1000, &["r300", "r600"]),
    );
    let target: TableName = format!("{source}_copy").parse().unwrap();
    let copy = format!("copy {source} {target}");
    kill_and_interrupt(&spyhop, &copy, 4);
    assert_ne!(versions(&spyhop, &target), versions(&spyhop, &source));
    run_line(
        &spyhop,
        &format!("{copy} --resume"),
        0,
        &["goes on from the checkpoint", "Copied 1,000 rows with 3,000 cells"],
    );
    assert_eq!(versions(&spyhop, &target), versions(&spyhop, &source));
    run_line(&spyhop, &format!("{copy} --resume"), 2, &["no checkpoint", "--yes"]);

    cluster.write(&target, [Put::new(b"r999").cell(b"d", b"n", b"other")]);
    let diff = format!("diff {source} {target} --settle 0");
    kill_and_interrupt(&spyhop, &diff, 130);
    run_line(
        &spyhop,
        &format!("{diff} --resume"),
        3,
        &["differ in 1 column", "1,000 rows compared"],
    );
    assert!(checkpoint(&spyhop).is_none());
}

#[test]
fn a_resumed_delete_is_undone_by_one_id() {
    let cluster = cluster::shared();
    let (spyhop, table) =
        (Program::for_cluster(&cluster.address()), cluster.create_numbered_table(700, &["r300"]));
    let (before, line) =
        (cluster.contents(&table), format!("delete-rows {table} --start r050 --yes"));
    kill_and_interrupt(&spyhop, &line, 4);
    let deleted = run_line(&spyhop, &format!("{line} --resume"), 0, &["Deleted 650 rows"]);
    assert!(keys(&spyhop, &table).ends_with("r049") && checkpoint(&spyhop).is_none());
    assert_eq!(spyhop.json("undo --list").len(), 1);
    undo(&spyhop, &deleted);
    assert_eq!(cluster.contents(&table), before);
}

#[test]
fn a_resumed_repair_leaves_the_tables_equal_and_is_undone_by_one_id() {
    let cluster = cluster::shared();
    let spyhop = Program::for_cluster(&cluster.address());
    let (source, target) = (cluster.create_numbered_table(3000, &[]), cluster.create_table(&[]));
    cluster.write(&target, [Put::new(b"surplus").cell(b"d", b"n", b"1")]);
    let before = cluster.contents(&target);
    let line = format!("diff {source} {target} --settle 0 --repair --delete --yes");
    kill_and_interrupt(&spyhop, &line, 4);
    let repaired = run_line(&spyhop, &format!("{line} --resume"), 0, &["3,001 columns"]);
    assert_eq!(cluster.contents(&target), cluster.contents(&source));
    undo(&spyhop, &repaired);
    assert_eq!(cluster.contents(&target), before);
}

#[test]
fn a_resumed_erasure_leaves_no_cell_and_no_key() {
    let cluster = cluster::shared();
    let (spyhop, table) =
        (Program::for_cluster(&cluster.address()), cluster.create_numbered_table(700, &["r300"]));
    let line = format!("delete-rows {table} --start r050 --erase --yes");
    kill_and_interrupt(&spyhop, &line, 4);
    run_line(&spyhop, &format!("{line} --resume"), 0, &["Erased 650 rows"]);
    assert!(keys(&spyhop, &table).ends_with("r049"));
    assert_eq!(spyhop.output(&format!("scan {table} --raw --start r050")), "");
    assert_eq!(files_holding(&spyhop, "r051"), [""; 0]);
}

#[test]
fn a_job_is_not_resumed_once_its_work_has_been_taken_back() {
    let cluster = cluster::shared();
    let (spyhop, source) =
        (Program::for_cluster(&cluster.address()), cluster.create_numbered_table(1000, &[]));
    let copy = format!("copy {source} {source}_copy");
    kill_and_interrupt(&spyhop, &copy, 4);
    run_line(&spyhop, &format!("admin truncate {source}_copy --yes"), 0, &[]);
    run_line(&spyhop, &format!("{copy} --resume"), 1, &["truncated or replaced"]);
    run_line(&spyhop, &copy, 0, &["Copied 1,000 rows"]);

    let delete = format!("delete-rows {source} --prefix r --yes");
    kill_and_interrupt(&spyhop, &delete, 4);
    run_line(&spyhop, "undo", 0, &["undid"]);
    run_line(&spyhop, &format!("{delete} --resume"), 1, &["has been undone"]);
    assert_eq!(spyhop.output(&format!("count {source}")), "1000\n");
}

#[test]
fn a_resumed_import_gives_no_cell_a_second_version() {
    let cluster = cluster::shared();
    let (spyhop, table) =
        (Program::for_cluster(&cluster.address()), cluster.create_table(&["r500"]));
    let rows = String::from_iter((0..1500).map(|n| format!("r{n:04},{n}\n")));
    let file = spyhop.write_file("rows.csv", format!("id,n\n{rows}a,b,c\nlast,x\n"));
    let line = format!("import {table} {file} --key id --family d");
    kill_and_interrupt(&spyhop, &line, 4);
    run_line(&spyhop, &format!("{line} --resume"), 4, &["line 1502", "wrote 1,500 cells"]);

    spyhop.write_file("rows.csv", format!("id,n\n{}last,x\n", rows.replace("r0007,7", "r0007,8")));
    run_line(&spyhop, &format!("{line} --resume"), 1, &["nothing was written", "lines 1-1501"]);
    spyhop.write_file("rows.csv", format!("id,n\n{rows}mended,b\nlast,x\n"));
    run_line(&spyhop, &format!("{line} --resume"), 0, &["wrote 1,502 cells"]);
    assert_eq!(
        (versions(&spyhop, &table).lines().count(), cluster.contents(&table).len()),
        (1502, 1502)
    );
    assert!(checkpoint(&spyhop).is_none());
}

#[test]
#[ignore = "slow: it restarts a server"]
fn jobs_survive_a_move_a_split_and_a_killed_server() {
    let cluster = cluster::exclusive();
    let (_, meta) = cluster.region_of(&"hbase:meta".parse().unwrap(), b"");
    let killed = cluster.sandbox.servers().into_iter().find(|server| *server != meta).unwrap();
    let [source, same, doomed] =
        [(); 3].map(|()| create_versioned_table(&cluster, 1000, &["r500"]));
    let (target, damaged) =
        (cluster.create_table(&["r200"]), cluster.create_numbered_table(1, &[]));
    cluster.write(&damaged, [spyhop::client::Delete::newest_version(b"r000", b"d", b"n")]);
    let lines = [
        format!("copy {source} {target} --rate 40"),
        format!("diff {source} {same} --rate 40"),
        format!("delete-rows {doomed} --prefix r --yes --rate 80"),
        format!("diff {source} {damaged} --repair --yes --rate 80"),
    ];
    let programs = [(); 4].map(|()| Program::for_cluster(&cluster.address()));
    let jobs =
        Vec::from_iter(programs.iter().zip(&lines).map(|(spyhop, line)| start(spyhop, line)));
    for table in [&source, &same, &doomed, &target] {
        cluster.move_region_away(table, b"r9");
        cluster.move_region_to(table, b"r9", &killed);
    }
    cluster
        .block_on(cluster.client.split_region(&cluster.region_of(&source, b"").0, Some(b"r400")))
        .unwrap();
    eventually("the delete has begun", || (progress(&programs[2]) > 0).then_some(()));
    cluster.restart_server(&killed, &[]);
    for (job, line) in jobs.into_iter().zip(lines) {
        let output = job.wait_with_output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    }
    assert_eq!(versions(&programs[0], &target), versions(&programs[0], &source));
    assert_eq!(
        (cluster.contents(&damaged), cluster.contents(&doomed).len()),
        (cluster.contents(&source), 0)
    );
}

#[test]
fn a_job_slows_down_while_a_queue_is_filling() {
    let cluster = cluster::exclusive();
    let spyhop = Program::for_cluster(&cluster.address());
    let (source, target) = (create_versioned_table(&cluster, 1000, &[]), cluster.create_table(&[]));
    let server = cluster.region_of(&source, b"").1;
    let searched = load::create_table_to_search(&cluster, &server);
    let mut terminal =
        spyhop.in_terminal(&["copy", source.as_str(), target.as_str(), "--rate", "200"]);
    terminal.expect("rows copied");
    let scans = load::scans(&cluster, &searched, 60);
    terminal.expect(&format!("slowed, as the queue of {server} is filling"));
    drop(scans);
    terminal.expect("Copied 1,000 rows").expect("It slowed down");
}
