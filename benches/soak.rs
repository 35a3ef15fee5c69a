//! Checks whether memory, sockets or open scanners grow while the TUI is used for a long time on a
//! cluster whose servers keep being killed:
//!
//!     cargo bench --bench soak -- MINUTES

#[path = "support/http.rs"]
mod http;
#[path = "../tests/live/support/pty.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod pty;
#[path = "support/usage.rs"]
#[allow(dead_code, reason = "another benchmark uses the rest")]
mod usage;

use std::error::Error;
use std::time::{Duration, Instant};

use fastrand::Rng;
use portable_pty::CommandBuilder;
use spyhop::client::{Client, ServerAddress};
use spyhop::sandbox::{ORDERS, Sandbox, traffic};
use tokio::time::sleep;

const ROUND: Duration = Duration::from_secs(100);
/// Key sequences, each of which ends on the screen where it began. Those that leave a view at once
/// abandon a read that is still in flight.
const KEY_SEQUENCES: [&str; 10] = [
    ":scan shop:orders\r]]]]][[",
    ":scan social:followers\rjjjj\rGq",
    ":scan shop:users\rlHq",
    ":scan shop:orders\r/\x15d:items ~ nowhere\r:scan sessions\r",
    ":scan iot:readings\r/\x15{sensor-0}*\r]]:count\r:cancel\r",
    "1gjjjjj",
    "2zjlllz",
    "4jtq5",
    "6m7",
    "8,,, ",
];

/// Counts the servers' open scanners. It takes the lowest of several readings, because the
/// traffic's own scanners come and go.
async fn open_scanners(servers: &[ServerAddress]) -> Result<u64, Box<dyn Error>> {
    let (http, mut lowest) = (http::HttpClient::new(), u64::MAX);
    for _ in 0..3 {
        let mut open = 0;
        for server in servers {
            let bean = "Hadoop:service=HBase,name=RegionServer,sub=Server";
            let url = format!("http://localhost:{}/jmx?qry={bean}", server.port() + 10);
            let body = http.get(&url).await?;
            let beans: serde_json::Value = serde_json::from_str(&body)?;
            open += beans["beans"][0]["activeScanners"].as_u64().unwrap_or(u64::MAX / 4);
        }
        lowest = lowest.min(open);
        sleep(Duration::from_secs(7)).await;
    }
    Ok(lowest)
}

async fn move_a_region(client: &Client, rng: &mut Rng) -> spyhop::client::Result<()> {
    let regions = client.regions(&ORDERS.parse()?).await?;
    client.move_region(&regions[rng.usize(..regions.len())].region, None).await
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let minutes = std::env::args().find_map(|word| word.parse().ok()).unwrap_or(30);
    let folders = directories::ProjectDirs::from("", "", "spyhop").ok_or("no home folder")?;
    let sandbox = Sandbox::start(folders.cache_dir(), &Default::default(), &|_| {}).await?;
    let client = sandbox.load_sample_data(&|_| {}).await?;
    let (servers, home) = (sandbox.servers(), tempfile::tempdir()?);
    tokio::spawn(traffic::run(client.clone()));
    // A window may fail to open while its server is down, and the `q` meant for it must then not
    // quit.
    std::fs::write(home.path().join("config.toml"), "[keys]\nquit = []")?;
    let mut command = CommandBuilder::new(env!("CARGO_BIN_EXE_spyhop"));
    command.args(["-c", &sandbox.cluster_argument()?]);
    command.env("SPYHOP_HOME", home.path());
    let mut tui = pty::Pty::spawn(command, 200, 50);
    let pid = tui.expect("3 servers").child.process_id().ok_or("spyhop is not running")?;

    println!(
        "| Minute | Kills | Moves | MB | Sockets | Open scanners | Expired leases |\n|---|---|---|---|---|---|---|"
    );
    let (started, mut rng, mut moves, mut expired) = (Instant::now(), Rng::with_seed(1), 0, 0);
    for (kills, victim) in (1..).zip(servers.iter().cycle()) {
        let round = Instant::now();
        // A restart begins a new log.
        let leases =
            |server| sandbox.server_log(server).map(|log| log.matches("Scanner lease").count());
        expired += leases(victim)?;
        sandbox.kill_server(victim);
        sandbox.start_server(victim, &[])?;
        while round.elapsed() < ROUND - Duration::from_secs(21) {
            for key in KEY_SEQUENCES[rng.usize(..KEY_SEQUENCES.len())].chars() {
                tui.send(&key.to_string());
                sleep(Duration::from_millis(if key == '\r' { 250 } else { 40 })).await;
            }
            tui.output.lock().1.clear();
            if round.elapsed() > ROUND / 3 && rng.u8(..3) == 0 {
                moves += usize::from(move_a_region(&client, &mut rng).await.is_ok());
            }
        }
        if let Some(status) = tui.child.try_wait()? {
            return Err(format!("spyhop ended with {status}:\n{}", tui.text()).into());
        }
        let scanners = open_scanners(&servers).await?;
        let expired = expired + servers.iter().map(leases).sum::<Result<usize, _>>()?;
        let (minute, memory) = (started.elapsed().as_secs_f64() / 60.0, usage::resident_mb(pid));
        println!(
            "| {minute:.0} | {kills} | {moves} | {memory:.1} | {} | {scanners} | {expired} |",
            usage::count_sockets(pid)
        );
        if minute >= f64::from(minutes) {
            break;
        }
    }
    tui.send(":scan shop:users\r").expect("u000001").expect("3 servers");
    Ok(())
}
