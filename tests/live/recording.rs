//! Recording an incident, and replaying it with no cluster.

use std::io::Read;

use spyhop::client::Increment;

use crate::support::program::Program;
use crate::support::{cluster, eventually, load};

/// Nothing listens here.
const NO_CLUSTER: &str = "hbase+zk://127.0.0.1:1/hbase";

/// Returns the JSON of all whole frames, by following the format that the manual describes.
pub fn inflate_frames(recording: &[u8]) -> String {
    let mut rest = recording.splitn(3, |&byte| byte == b'\n').nth(2).unwrap_or_default();
    let mut text = String::new();
    while let Some((head, after)) = rest.split_first_chunk::<13>()
        && let Some((body, after)) =
            after.split_at_checked(u32::from_be_bytes(*head.first_chunk().unwrap()) as usize)
    {
        flate2::read::ZlibDecoder::new(body).read_to_string(&mut text).unwrap();
        rest = after;
    }
    text
}

#[test]
#[ignore = "slow: it needs the cluster to itself for twenty seconds"]
fn a_killed_recording_replays_its_incident_and_holds_no_request() {
    let cluster = cluster::exclusive();
    let table = load::create_table_to_search(&cluster, &cluster.sandbox.servers()[1]);
    let spyhop = Program::for_cluster(&cluster.address()).with_env("SPYHOP_LOG", "trace");
    let file = spyhop.home().join("incident").display().to_string();
    let mut recorder = spyhop.command(&["record", &file, "--duration", "3m"]).spawn().unwrap();
    let recorded = |kind: &str, calls: usize| {
        eventually(&format!("{kind} calls are recorded"), || {
            let text = inflate_frames(&std::fs::read(&file).ok()?);
            (text.matches(&format!("\"{kind}\"")).count() > calls).then_some(text)
        })
    };
    let counters = load::repeat(&cluster, &table, 50, async |client, table, _| {
        let add = |all: Increment, n: u32| all.column(b"e", format!("secret-{n}").as_bytes(), 1);
        client.increment(&table, (0..1000).fold(Increment::new(b"secret-row"), add)).await
    });
    recorded("Write", 0);
    drop(counters);
    let scans = load::scans(&cluster, &table, 40);
    let text = recorded("ContinueScan", 40);
    recorder.kill().unwrap();
    recorder.wait().unwrap();
    drop(scans);
    let logs = std::fs::read_dir(spyhop.home().join("logs")).unwrap();
    let logs: String =
        logs.map(|log| std::fs::read_to_string(log.unwrap().path()).unwrap()).collect();
    assert!(!logs.is_empty());
    for private in ["secret", "refund-requested"] {
        assert!(!text.contains(private) && !logs.contains(private), "{private}");
    }
    spyhop.expect_exit(&format!("record {file}"), 1, &["exists already"]);

    let whole = std::fs::read(&file).unwrap();
    let cut = spyhop.write_file("cut", &whole[..whole.len() - 9]);
    let mut tui = Program::for_cluster(NO_CLUSTER).in_terminal(&["replay", &cut]);
    tui.expect("REPLAY ×1").send("}}}").expect("CUT SHORT");
    tui.expect("heavy scans: ")
        .expect("run filtered scans")
        .expect(&format!("of {table} (all keys)"));
}

#[test]
fn a_recording_of_the_first_format_opens_whole() {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/recordings/format-1.spyhop");
    let spyhop = Program::for_cluster(NO_CLUSTER);
    let mut tui = spyhop.in_terminal(&["replay", file]);
    tui.expect("REPLAY ×1").expect("shop:orders").send("}}}").expect("THE END");
    tui.send("4e")
        .expect("6 of 6 handlers run filtered scans")
        .expect("of shop:orders (keys")
        .send("q");
    tui.send("z").expect("/~60").expect("/s calls").send("8").expect("Procedures  none");

    let junk = spyhop.write_file("notes.txt", "not a recording at all");
    spyhop.expect_exit(&format!("replay {junk}"), 1, &["notes.txt", "not a recording"]);
}
