//! Measures the CPU that the monitor costs a real region server and spyhop itself, compared with a
//! scraper of `/jmx`:
//!
//!     cargo bench --bench cost

#[path = "support/http.rs"]
mod http;
#[path = "../tests/live/support/pty.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod pty;
#[path = "support/usage.rs"]
#[allow(dead_code, reason = "another benchmark uses the rest")]
mod usage;

use std::error::Error;
use std::time::Duration;

use portable_pty::CommandBuilder;
use spyhop::client::KeyRange;
use spyhop::sandbox::{ORDERS, Sandbox, traffic};
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use usage::{ALL_THREADS, CpuMeter, MONITORING_THREADS};

const WINDOW: Duration = Duration::from_secs(30);

async fn measure(case: &str, pid: u32) {
    let meters = [ALL_THREADS, MONITORING_THREADS].map(|threads| CpuMeter::start(pid, threads));
    sleep(WINDOW).await;
    let [all, monitoring] = meters.map(|meter| meter.percent_of_a_core());
    println!("| {case} | {all:.2}% | {monitoring:.2}% |");
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let folders = directories::ProjectDirs::from("", "", "spyhop").ok_or("no home folder")?;
    let sandbox = Sandbox::start(folders.cache_dir(), &Default::default(), &|_| {}).await?;
    let client = sandbox.load_sample_data(&|_| {}).await?;
    let (table, home) = (ORDERS.parse()?, tempfile::tempdir()?);
    let server = client.locate(&table, b"eu-4000").await?.server;
    let pid = sandbox.process_id(&server).ok_or("the server is not running")?;
    let server_index =
        sandbox.servers().iter().position(|candidate| *candidate == server).unwrap_or(0);
    let keys_to_select = |server_index: usize| format!("4g{}", "j".repeat(server_index % 3));
    let mut command = CommandBuilder::new(env!("CARGO_BIN_EXE_spyhop"));
    command.args(["-c", &sandbox.address()?.to_string()]);
    command.env("SPYHOP_HOME", home.path());
    let open = || pty::Pty::spawn(command.clone(), 140, 40);
    let scrape = |period| {
        let url = format!("http://localhost:{}/jmx", server.port() + 10);
        AbortOnDropHandle::new(tokio::spawn(async move {
            let http = http::HttpClient::new();
            loop {
                http.get(&url).await.unwrap();
                sleep(period).await;
            }
        }))
    };

    // A JVM that is still compiling would be charged to whichever case came first.
    let (mut tui, scraper) = (open(), scrape(Duration::from_millis(200)));
    tui.expect("No queue is backed up").send(&keys_to_select(server_index));
    sleep(WINDOW * 2).await;
    drop((tui, scraper));

    println!("| One region server | Its whole JVM | Its web and priority threads |\n|---|---|---|");
    measure("idle, unwatched", pid).await;
    let scraper = scrape(Duration::from_secs(10));
    measure("idle, all of `/jmx` read every 10 s", pid).await;
    drop(scraper);
    let mut tui = open();
    tui.expect("No queue is backed up").send(&keys_to_select(server_index + 1));
    sleep(Duration::from_secs(12)).await;
    measure("idle, spyhop's cursor elsewhere", pid).await;
    tui.send(&keys_to_select(server_index));
    measure("idle, in focus", pid).await;
    let keys = KeyRange::prefix(b"eu-4000");
    tokio::select! {
        () = traffic::heavy_scans(&client, &table, &keys, 48) => {}
        () = measure("saturated, in focus", pid) => {}
    }

    let tui_pid = tui.child.process_id().ok_or("spyhop is not running")?;
    let meter = CpuMeter::start(tui_pid, ALL_THREADS);
    let _ = tokio::time::timeout(WINDOW * 2, traffic::run(client)).await;
    let (cpu, memory) = (meter.percent_of_a_core(), usage::peak_mb(tui_pid));
    println!("\nspyhop under the demo's traffic: {cpu:.1}% of a core, at most {memory:.0} MB");
    Ok(())
}
