//! The checks that every cluster must pass. They use the real binary, beside the sandbox's traffic.

use serde_json::{Value, json};

use crate::support::program::Program;
use crate::support::watcher::Watcher;

/// How a server's handlers are divided. In both cases the sandbox's scans fill six of them.
#[derive(Clone, Copy)]
pub enum Handlers {
    /// Six handlers serve all calls.
    Shared,
    /// Six handlers serve only scans, and 24 others serve reads and writes.
    Split,
}

pub fn run(spyhop: &Program, version: &str) {
    run_with(spyhop, version, Handlers::Shared);
}

pub fn run_with(spyhop: &Program, version: &str, handlers: Handlers) {
    let is_hbase_1 = version.starts_with("1.");
    let mut queues = spyhop.watch("queues");
    let mut watcher = Watcher::start(spyhop, &[]);
    check_health(spyhop, is_hbase_1);
    let checks = spyhop.json("doctor");
    let master = checks.iter().find(|check| check["hop"] == "master").unwrap();
    assert!(master["finding"].as_str().unwrap().starts_with(&format!("HBase {version}")));

    check_catalog(spyhop);
    check_scans(spyhop, is_hbase_1);
    check_counts(spyhop, version);
    run_ok(spyhop, "admin create t d --set VERSIONS=3 --split m");
    check_edits(spyhop);
    check_edits_in_the_tui(
        spyhop,
        ["1.", "2.1.", "2.2."].iter().any(|line| version.starts_with(line)),
    );

    let (prefix, words) = match handlers {
        Handlers::Shared => ("", "of 6 handlers"),
        Handlers::Split => ("scan_", "of 6 scan handlers"),
    };
    let deep = queues.wait_for(|line| {
        let verdict = line["verdict"].as_str().unwrap_or_default();
        line["general_queue"].as_u64() > Some(10)
            && (&line["source"], &line["cause"]) == (&json!("page"), &json!("heavy scans"))
            && verdict.contains(&format!("{words} run filtered scans of shop:orders [eu-4000"))
    });
    assert_eq!(deep[format!("{prefix}handlers")], 6);
    queues.wait_for(|line| line["server"] == deep["server"] && line["general_queue"] == 0);
    assert!(queues.seen.iter().any(|line| line["wait_ms"].as_u64() > Some(50)));
    assert!(queues.seen.iter().any(|line| line[format!("{prefix}busy_handlers")] == 6));
    check_incident(spyhop, &mut watcher, words);
    drop(watcher);
    let busiest = &spyhop.json("top --mode table")[0];
    assert!(busiest["reads_per_second"].is_number());
    assert_eq!(busiest["filtered_reads_per_second"].is_null(), is_hbase_1, "{busiest}");
    crate::operations::run(spyhop, is_hbase_1);
}

/// Runs a command that must succeed, whatever it prints on standard error, and returns its output.
#[track_caller]
pub fn run_ok(spyhop: &Program, line: &str) -> String {
    let finished = spyhop.run(line);
    assert_eq!(finished.status, 0, "{line}: {finished:?}");
    finished.stdout
}

/// Returns one text field of each line.
pub fn column(lines: &[Value], field: &str) -> Vec<String> {
    lines.iter().map(|line| line[field].as_str().unwrap().into()).collect()
}

/// A fresh sandbox has no warning, apart from the queue that its traffic fills now and then.
fn check_health(spyhop: &Program, is_hbase_1: bool) {
    let (_, mut findings) = spyhop.check();
    let is_of_traffic = |found: &Value| found["check"] == "queues" && found["checked"] == true;
    findings.retain(|found| found["severity"] != "advice" && !is_of_traffic(found));
    let unknown: &[&str] = if is_hbase_1 { &["drained-servers", "procedures"] } else { &[] };
    assert_eq!(column(&findings, "check"), unknown, "{findings:?}");
    assert!(findings.iter().all(|found| found["checked"] == false), "{findings:?}");
}

fn check_incident(spyhop: &Program, watcher: &mut Watcher, handlers: &str) {
    // The watcher may start within a burst, and then sees too little of that one.
    let ended = watcher.process.wait_for(|line| {
        let mut verdicts = line["verdicts"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(|found| found["verdict"].as_str());
        line["event"] == "end"
            && verdicts.any(|text| text.contains(handlers) && text.contains("shop:orders [eu-4000"))
    });
    let report = spyhop.output(&format!("report {}", ended["recording"].as_str().unwrap()));
    assert!(report.contains(handlers) && report.contains("shop:orders (keys eu-4000"), "{report}");
}

fn check_catalog(spyhop: &Program) {
    let tables = spyhop.json("tables");
    let shape = |line: &Value| json!([line["table"], line["enabled"], line["regions"]]);
    let is_of_orders = |line: &&Value| line["table"].as_str().unwrap().starts_with("shop:orders");
    let shop: Vec<_> = tables.iter().filter(is_of_orders).map(shape).collect();
    assert_eq!(shop, [json!(["shop:orders", true, 12]), json!(["shop:orders_2019", false, 1])]);
    let regions = spyhop.json("regions shop:orders");
    assert_eq!(column(&regions[1..], "start_key"), column(&regions[..11], "end_key"));
    assert!(regions.iter().all(|region| region["state"] == "OPEN" && region["server"].is_string()));
    assert_eq!(spyhop.json("regions shop:orders_2019")[0]["state"], "CLOSED");
    assert_eq!(spyhop.json("describe shop:orders")[0]["settings"]["VERSIONS"], "5");
    spyhop.expect_exit("scan shop:orders_2019 --timeout 3600", 1, &["is disabled"]);
    spyhop.expect_exit("scan nothing", 1, &["does not exist"]);
}

fn check_scans(spyhop: &Program, is_hbase_1: bool) {
    let keys =
        |flags: &str| column(&spyhop.json(&format!("scan shop:users --column s {flags}")), "row");
    // The sample data deletes every fortieth user.
    let users =
        |numbers: std::ops::Range<u32>| numbers.filter(|n| n % 40 != 7).map(|n| format!("u{n:06}"));
    assert_eq!(keys("--caching 700"), Vec::from_iter(users(0..6000)));
    assert_eq!(keys("--caching 700 --reversed"), Vec::from_iter(users(0..6000).rev()));
    assert_eq!(keys("--start u000998 --stop u002000"), Vec::from_iter(users(998..2000)));
    assert_eq!(
        keys("--start u002000 --stop u000998 --reversed"),
        Vec::from_iter(users(999..2001).rev())
    );
    assert_eq!(keys("--prefix u001 --reversed --limit 3"), ["u001999", "u001998", "u001997"]);
    assert_eq!(keys("--filter RowFilter(=,'substring:5999')"), ["u005999"]);
    assert_eq!(spyhop.output("get social:followers u000004").lines().count(), 50_000);
    let newer = "scan shop:users --limit 1 --filter ColumnValueFilter('p','city',=,'binary:Oslo')";
    match is_hbase_1 {
        true => spyhop.expect_exit(newer, 1, &["ColumnValueFilter needs HBase 2.0"]),
        false => assert_eq!(column(&spyhop.json(newer), "value"), ["Oslo"]),
    }
}

fn check_counts(spyhop: &Program, version: &str) {
    assert_eq!(spyhop.output("count shop:users"), "5850\n");
    let on_servers = "count shop:users --endpoint";
    match version {
        // The sandbox has no jar of the aggregate coprocessor for this version.
        "2.2.7" => spyhop.expect_exit(on_servers, 1, &["AggregateImplementation"]),
        _ => assert_eq!(spyhop.output(on_servers), "5850\n"),
    }
}

fn cells(spyhop: &Program, row: &str) -> Vec<String> {
    let cell = |line: &Value| format!("{}={}", line["qualifier"], line["value"]).replace('"', "");
    spyhop.json(&format!("scan t --prefix {row}")).iter().map(cell).collect()
}

fn check_edits(spyhop: &Program) {
    run_ok(spyhop, "put t k d:a 1 d:empty ");
    for unmet in
        ["--if d:a=2", "--if-absent d:a", "--if-absent d:empty", "--if d:missing=", "--if d:a="]
    {
        assert_eq!(
            spyhop.run(&format!("put t k d:a wrong d:b wrong {unmet}")).status,
            3,
            "{unmet}"
        );
    }
    assert_eq!(cells(spyhop, "k"), ["a=1", "empty="]);
    run_ok(spyhop, "put t k d:a 2 d:b 2 --if d:a=1");
    run_ok(spyhop, "put t k d:empty full --if d:empty=");
    run_ok(spyhop, "undo");
    run_ok(spyhop, "delete t k --whole-row");
    assert_eq!(cells(spyhop, "k"), [""; 0]);
    run_ok(spyhop, "undo");
    assert_eq!(cells(spyhop, "k"), ["a=2", "b=2", "empty="]);
    assert_eq!([5, -2].map(|by| spyhop.output(&format!("increment t n d:n {by}"))), ["5\n", "3\n"]);
    let append = |text| column(&spyhop.json(&format!("append t n d:text {text}")), "value");
    assert_eq!(["a", "b"].map(append), [["a"], ["ab"]]);

    // This value is many times larger than one wrapped SASL token.
    let large = format!("z\td:v\t5\t{}\n", "0123456789".repeat(300_000));
    assert_eq!(spyhop.run_with_input(&["import", "t", "-"], &large).status, 0);
    assert!(spyhop.output("get t z") == large);
}

/// Edits two cells of one row, which needs a condition that servers before 2.4 cannot check.
fn check_edits_in_the_tui(spyhop: &Program, is_before_2_4: bool) {
    let mut tui = spyhop.in_terminal(&["--table", "t", "--write"]);
    tui.expect("page 1").send("\r").expect("d:empty");
    tui.send("ex\r")
        .expect("not yet written")
        .send("jey\r")
        .expect("→ 2y")
        .send("w")
        .expect("? y/n");
    assert_eq!(tui.text().contains("can check only one cell"), is_before_2_4, "{}", tui.text());
    run_ok(spyhop, "put t k d:b theirs");
    tui.send("y").expect("theirs");
    assert_eq!(cells(spyhop, "k"), ["a=2", "b=theirs", "empty="]);
    tui.send("r").expect("? y/n").send("y").expect("Wrote and read back");
    assert_eq!(cells(spyhop, "k"), ["a=2x", "b=2y", "empty="]);
}
