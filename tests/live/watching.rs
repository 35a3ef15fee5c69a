//! `spyhop watch`, with its recordings, its program and its metrics, and the reports on what it saw.

use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::support::cluster::{self, TestCluster};
use crate::support::program::{KillOnDrop, Program};
use crate::support::watcher::{Watcher, http_get};
use crate::support::{eventually, load};

const RULES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/watch/alerts.yml");

/// Writes a program that saves its input and then hangs until its test's folder is gone.
fn write_hanging_program(spyhop: &Program) -> String {
    let script = "#!/bin/sh\necho \"$# $(cat)\" >> \"$SPYHOP_HOME/facts\"\nwhile [ -d \"$SPYHOP_HOME\" ]; do sleep 1; done\n";
    let path = spyhop.write_file("on-incident", script);
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
    path
}

/// Waits until the program has been run so often, without arguments, and returns each run's input.
fn wait_for_facts(spyhop: &Program, count: usize) -> Vec<Value> {
    eventually("the program has been run", || {
        let text = std::fs::read_to_string(spyhop.home().join("facts")).ok()?;
        let runs = text.lines().map(|line| serde_json::from_str(line.strip_prefix("0 ")?).ok());
        runs.collect::<Option<Vec<_>>>().filter(|runs| runs.len() >= count)
    })
}

fn recording_of(event: &Value) -> &str {
    event["recording"].as_str().unwrap_or_else(|| panic!("{event}"))
}

/// Returns the text of all of a recording's frames.
fn inflate(path: &str) -> String {
    let file = std::fs::read(path).unwrap();
    let (mut rest, mut text) =
        (file.splitn(3, |&byte| byte == b'\n').last().unwrap(), String::new());
    while let Some((head, after)) = rest.split_first_chunk::<13>() {
        let (body, next) =
            after.split_at(u32::from_be_bytes(*head.first_chunk().unwrap()) as usize);
        text += &std::io::read_to_string(flate2::read::ZlibDecoder::new(body)).unwrap();
        rest = next;
    }
    text
}

#[test]
fn an_incident_is_recorded_told_and_reported_without_its_row() {
    let cluster = cluster::exclusive();
    let table = cluster.create_table(&[]);
    let (_, server) = cluster.region_of(&table, b"");
    let spyhop = Program::for_cluster(&cluster.address());
    let folder = spyhop.home().join("all incidents");
    let old = ["incident-20200101T000000Z.spyhop", "kept.spyhop"].map(|name| folder.join(name));
    std::fs::create_dir(&folder).unwrap();
    old.iter().for_each(|path| std::fs::write(path, vec![0; 4 << 20]).unwrap());
    let (program, folder) = (write_hanging_program(&spyhop), folder.to_str().unwrap());
    let mut watcher =
        Watcher::start(&spyhop, &["--dir", folder, "--max-size", "4MB", "--run", &program]);
    let second = spyhop.run_with_input(&["watch", "--dir", folder], "");
    assert!(second.status == 1 && second.stderr.contains("another `spyhop watch`"), "{second:?}");

    let counters = load::increments(&cluster, &table, b"secret");
    watcher.wait_for_verdict(&server, "hot row");
    let metrics = watcher.metrics();
    assert_eq!(spyhop.run(&format!("admin roll-wal {server}")).status, 0);
    drop(counters);
    let ended = watcher.wait_for_event("end", "hot row");
    let facts = wait_for_facts(&spyhop, watcher.process.seen.len());
    assert!(facts.contains(&ended) && facts[0]["event"] == "begin", "{facts:?}");
    assert!(
        ended["server"] == server.to_string() && ended["max_wait_ms"].as_u64() >= Some(250),
        "{ended}"
    );
    assert_eq!(old.map(|path| path.exists()), [false, true]);

    // The surge is over, and still shows.
    let general = format!("{{server=\"{server}\",pool=\"general\"}}");
    watcher.wait_for_metric(&format!("spyhop_queue_calls{general}"), |value| value == 0.0);
    assert!(watcher.metric(&format!("spyhop_queue_calls_max{general}")) >= Some(10.0));
    assert!(
        watcher.metric(&format!("spyhop_queue_wait_max_seconds{{server=\"{server}\"}}"))
            >= Some(0.25)
    );

    // A later incident would take this one's place at the top of the list.
    drop(watcher);
    let recording = recording_of(&ended);
    let [markdown, html] = [&[][..], &["--html"]]
        .map(|flags| spyhop.run_with_input(&[&["report", recording], flags].concat(), "").stdout);
    for report in [&markdown, &html] {
        let words = format!("write one row of {table} (all keys) for 127.0.0.1");
        assert!(
            [&words, "and ended at", " ran: "].iter().all(|text| report.contains(text)),
            "{report}"
        );
    }
    let frames = inflate(recording);
    assert!(frames.contains("\"kind\":\"Write\"") && frames.contains("Procedures"));
    for text in [&frames, &markdown, &html, &metrics, &format!("{facts:?}")] {
        assert!(!text.contains("secret"));
    }

    let mut tui = spyhop.in_terminal(&[]);
    tui.expect("3 servers")
        .send(&format!(":incidents {folder}\r"))
        .expect("kept.spyhop: it is not a recording");
    // A busy machine can add further causes to the title.
    let title = ended["summary"].as_str().unwrap().split_once(" for ").unwrap().0;
    assert!(title.contains("hot row") && title.contains(&server.to_string()), "{title}");
    tui.expect(title).send("\r").expect("PAUSED");
    let worst = markdown.split_once("The worst second was ").unwrap().1.split_once(',').unwrap().0;
    let saved = spyhop.home().join("report.html");
    tui.expect(worst)
        .expect("write one row")
        .send(&format!(":report {}\r", saved.display()))
        .expect("Saved the report");
    assert_eq!(std::fs::read_to_string(saved).unwrap(), html);
    tui.send("q").expect("newest first").expect_gone("PAUSED");
    spyhop.in_terminal(&["replay", folder]).expect(title);
    cluster.block_on(cluster.client.disable_table(&table)).unwrap();
}

#[test]
fn a_recording_opens_after_a_stop_a_kill_and_a_full_disk() {
    let cluster = cluster::exclusive();
    let server = cluster.sandbox.servers().remove(0);
    let table = load::create_table_to_search(&cluster, &server);
    let programs = [(); 3].map(|()| Program::for_cluster(&cluster.address()));
    let [mut stopped, mut killed] = [0, 1].map(|index| Watcher::start(&programs[index], &[]));
    // A limit on the size of files fails a write halfway, as a full disk does.
    let (unlimited, mut limited) = (Watcher::command(&programs[2], &[]), Command::new("bash"));
    limited
        .args(["-c", "trap '' XFSZ; ulimit -f 60; exec \"$0\" \"$@\""])
        .arg(unlimited.get_program());
    limited.args(unlimited.get_args()).stdout(Stdio::piped()).stderr(Stdio::piped());
    limited.envs(unlimited.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let mut full = Watcher::spawn(limited);

    let scans = load::scans(&cluster, &table, 48);
    let began = [&mut stopped, &mut killed, &mut full]
        .map(|watcher| watcher.wait_for_start(&server, "heavy scans"));
    drop(killed);
    kill_process(Pid::from_child(&stopped.process.child.0), Signal::TERM).unwrap();
    assert!(stopped.wait_for_event("interrupted", "heavy scans")["ended_ms"].is_null());
    assert!(stopped.process.child.0.wait().unwrap().success());
    full.wait_for_metric("spyhop_recording_failed", |value| value == 1.0);
    drop(scans);
    assert!(full.wait_for_event("end", "heavy scans")["recording_error"].is_string());

    let reports =
        began.map(|event| programs[0].output(&format!("report {}", recording_of(&event))));
    assert!(reports[..2].iter().all(|report| report.contains("still going on")), "{reports:?}");
    assert!(reports[2].contains("It was cut short"), "{}", reports[2]);
}

fn promtool(arguments: &[&str], input: &str) {
    let mut promtool = Command::new("promtool");
    let mut child =
        promtool.args(arguments).stdin(Stdio::piped()).spawn().expect("this test needs promtool");
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    assert!(child.wait().unwrap().success(), "promtool {arguments:?}");
}

#[test]
#[ignore = "slow: it starts Prometheus"]
fn prometheus_accepts_and_scrapes_the_metrics_and_the_alert_rules_pass_their_tests() {
    let cluster = cluster::shared();
    let spyhop = Program::for_cluster(&cluster.address());
    let (watcher, server) = (Watcher::start(&spyhop, &[]), &cluster.sandbox.servers()[0]);
    assert!(watcher.address.starts_with("127.0.0.1:") && http_get(&watcher.address, "/").is_none());
    watcher.wait_for_metric(
        &format!("spyhop_refused_calls_per_second{{server=\"{server}\"}}"),
        |_| true,
    );
    let metrics = watcher.metrics();
    promtool(&["check", "metrics"], &metrics);
    let cases = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/alert_rules.yml");
    promtool(&["test", "rules", cases], "");
    let [rules, cases] = [RULES, cases].map(|path| std::fs::read_to_string(path).unwrap());
    let words = || rules.split(|c: char| !c.is_alphanumeric() && c != '_');
    for word in words().filter(|word| word.starts_with("spyhop_")) {
        assert!(metrics.contains(&format!("# TYPE {word} ")), "{word} is not served");
    }
    for alert in rules.lines().filter_map(|line| line.trim().strip_prefix("- alert: ")) {
        assert!(cases.contains(&format!("alertname: {alert}\n")), "{alert} has no test");
    }

    let job = format!(
        "{{job_name: spyhop, scrape_interval: 1s, static_configs: [{{targets: ['{}']}}]}}",
        watcher.address
    );
    let config = spyhop
        .write_file("prometheus.yml", format!("rule_files: ['{RULES}']\nscrape_configs: [{job}]"));
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let mut prometheus = Command::new("prometheus");
    prometheus.args([
        "--config.file",
        &config,
        "--web.listen-address",
        &address,
        "--storage.tsdb.path",
    ]);
    let _prometheus = KillOnDrop(
        prometheus.arg(spyhop.home().join("data")).stderr(Stdio::null()).spawn().unwrap(),
    );
    for (name, least_series) in [
        ("up", 1),
        ("queue_calls", 9),
        ("queue_wait_seconds", 3),
        ("handlers_busy", 9),
        ("verdict", 36),
    ] {
        eventually(&format!("Prometheus has spyhop_{name}"), || {
            let answer = http_get(&address, &format!("/api/v1/query?query=spyhop_{name}"))?;
            let answer: Value = serde_json::from_str(&answer).ok()?;
            (answer["data"]["result"].as_array()?.len() >= least_series).then_some(())
        });
    }
}

#[test]
#[ignore = "slow: it starts another cluster, and restarts it"]
fn the_watcher_outlives_a_failover_an_outage_of_zookeeper_and_a_restart_of_everything() {
    let _exclusive = cluster::exclusive();
    let cluster = TestCluster::start().unwrap();
    let (sandbox, spyhop) = (&cluster.sandbox, Program::for_cluster(&cluster.address()));
    let table = load::create_table_to_search(&cluster, &sandbox.servers()[0]);
    assert_eq!(spyhop.output("check"), "");
    let mut watcher = Watcher::start(&spyhop, &[]);
    let is_up = |server| format!("spyhop_server_up{{server=\"{server}\",role=\"master\"}}");
    watcher.wait_for_metric(&is_up(sandbox.master()), |value| value == 1.0);

    sandbox.kill_server(&sandbox.master());
    watcher.wait_for_metric("spyhop_up", |value| value == 0.0);
    spyhop.expect_finding("critical", "dead-servers", "master: no master answers");
    sandbox.start_server(&sandbox.backup_master(), &[]).unwrap();
    watcher.wait_for_metric(&is_up(sandbox.backup_master()), |value| value == 1.0);
    let report =
        spyhop.output(&format!("report {}", recording_of(&watcher.wait_for_event("end", "down"))));
    assert!(
        report.contains(&format!("a new master is active on {}", sandbox.backup_master())),
        "{report}"
    );
    cluster.wait_for_master(&sandbox.backup_master());

    // The watcher needs ZooKeeper only to find the master, so it goes on without it.
    sandbox.kill_zookeeper();
    let late_program = Program::for_cluster(&cluster.address());
    let late = Watcher::spawn(Watcher::command(&late_program, &[]));
    let scans = load::scans(&cluster, &table, 48);
    watcher.wait_for_start(&sandbox.servers()[0], "heavy scans");
    drop(scans);
    assert_eq!(late.metric("spyhop_up"), Some(0.0));

    let servers = sandbox.servers();
    servers.iter().chain([&sandbox.backup_master()]).for_each(|server| sandbox.kill_server(server));
    let wait = format!("spyhop_queue_wait_seconds{{server=\"{}\"}}", servers[0]);
    eventually("no wait is known", || watcher.metric(&wait).is_none().then_some(()));
    sandbox.start_zookeeper().unwrap();
    servers
        .iter()
        .chain([&sandbox.master()])
        .for_each(|server| sandbox.start_server(server, &[]).unwrap());
    cluster.wait_for_master(&sandbox.master());
    for watcher in [&watcher, &late] {
        watcher.wait_for_metric(&is_up(sandbox.master()), |value| value == 1.0);
        watcher.wait_for_metric(&wait, |_| true);
    }
    watcher.wait_for_event("end", "down");
    let scans = load::scans(&cluster, &table, 48);
    let (_, server) = cluster.region_of(&table, b"");
    watcher.wait_for_verdict(&server, "heavy scans");
    drop(scans);
    watcher.wait_for_event("end", "heavy scans");

    // The master goes on listing a dead server, but the incident ends once its regions are back.
    sandbox.kill_server(&server);
    spyhop.expect_finding("critical", "dead-servers", &format!("{server}: down"));
    watcher.wait_for_event("end", "down");
    spyhop.expect_finding("warning", "dead-servers", "its regions are elsewhere");
}
