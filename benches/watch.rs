//! Measures what `spyhop watch` costs, how many short surges it records compared with a scraper of
//! `/jmx`, and whether it grows while servers keep being killed:
//!
//!     cargo bench --bench watch -- MINUTES [--production]

#[path = "support/http.rs"]
mod http;
#[path = "support/usage.rs"]
mod usage;

use std::collections::BTreeSet;
use std::error::Error;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::Value;
use spyhop::client::{Client, KeyRange};
use spyhop::sandbox::{ORDERS, Sandbox, SandboxOptions, traffic};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::time::{interval, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;
use usage::{ALL_THREADS, CpuMeter, MONITORING_THREADS};

const IDLE_WINDOW: Duration = Duration::from_secs(60);
const SCRAPE_INTERVAL: Duration = Duration::from_secs(15);
const SURGES: usize = 20;
const SURGE: Duration = Duration::from_secs(5);
const SOAK_ROUND: Duration = Duration::from_secs(100);

type BenchResult<T = ()> = Result<T, Box<dyn Error>>;

/// A running watcher, whose metrics are scraped as Prometheus would.
struct Watcher {
    process: Child,
    _scraper: AbortOnDropHandle<()>,
}

impl Watcher {
    async fn start(sandbox: &Sandbox, home: &Path) -> BenchResult<Self> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_spyhop"));
        // The surges follow each other closely, and each must be an incident of its own.
        command.args(["watch", "--listen", "0", "--after", "4s", "-o", "jsonl"]);
        command.args(["-c", &sandbox.cluster_argument()?]).env("SPYHOP_HOME", home);
        command.stdout(std::fs::File::create(home.join("events"))?).stderr(Stdio::piped());
        let mut process = command.kill_on_drop(true).spawn()?;
        let mut notes = BufReader::new(process.stderr.take().ok_or("no standard error")?).lines();
        let note = notes.next_line().await?.unwrap_or_default();
        let url = note.split_once("metrics are at ").ok_or(note.clone())?.1.to_owned();
        let scraper = tokio::spawn(async move {
            let (http, mut scrapes) = (http::HttpClient::new(), interval(SCRAPE_INTERVAL));
            loop {
                scrapes.tick().await;
                http.get(&url).await.unwrap();
            }
        });
        Ok(Self { process, _scraper: AbortOnDropHandle::new(scraper) })
    }

    fn pid(&self) -> u32 {
        self.process.id().unwrap()
    }
}

/// Prints the mean CPU use of the region servers over the next minute.
async fn measure_servers(case: &str, sandbox: &Sandbox) {
    let pids =
        Vec::from_iter(sandbox.servers().iter().filter_map(|server| sandbox.process_id(server)));
    let meters = [ALL_THREADS, MONITORING_THREADS]
        .map(|threads| Vec::from_iter(pids.iter().map(|&pid| CpuMeter::start(pid, threads))));
    sleep(IDLE_WINDOW).await;
    let [all, monitoring] =
        meters.map(|meters| Vec::from_iter(meters.iter().map(CpuMeter::percent_of_a_core)));
    let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    let most = monitoring.iter().copied().fold(0.0, f64::max);
    println!("| {case} | {:.2}% | {:.2}% | {most:.2}% |", mean(&all), mean(&monitoring));
}

/// Returns when each incident began that has a recording.
fn recorded_incidents(home: &Path) -> BenchResult<Vec<i64>> {
    let events = std::fs::read_to_string(home.join("events"))?;
    let events = events.lines().map(serde_json::from_str).collect::<Result<Vec<Value>, _>>()?;
    let recorded = events.iter().filter(|event| {
        event["event"] == "begin"
            && event["recording"].as_str().is_some_and(|path| Path::new(path).exists())
    });
    Ok(recorded.filter_map(|event| event["began_ms"].as_i64()).collect())
}

async fn count_caught_surges(client: &Client, home: &Path) -> BenchResult {
    let (table, keys) = (ORDERS.parse()?, KeyRange::prefix(b"eu-4000"));
    let port = client.locate(&table, b"eu-4000").await?.server.port() + 10;
    let jmx =
        format!("http://localhost:{port}/jmx?qry=Hadoop:service=HBase,name=RegionServer,sub=IPC");
    let (starts, mut in_jmx) = (Mutex::new(Vec::new()), BTreeSet::new());
    let surges = async {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..SURGES {
            starts.lock().push(jiff::Timestamp::now().as_millisecond());
            let _ = timeout(SURGE, traffic::heavy_scans(client, &table, &keys, 48)).await;
            sleep(Duration::from_millis(rng.u64(10_000..15_000))).await;
        }
    };
    // A queue in `/jmx` counts for the latest surge, even if the bean is cached and the surge is over.
    let scrapes = async {
        let (http, mut scrapes) = (http::HttpClient::new(), interval(SCRAPE_INTERVAL));
        loop {
            scrapes.tick().await;
            if !http.get(&jmx).await.unwrap().contains("\"numCallsInGeneralQueue\": 0") {
                in_jmx.insert(starts.lock().len());
            }
        }
    };
    tokio::select! { biased; () = surges => {}, _ = scrapes => {} }
    let (incidents, starts) = (recorded_incidents(home)?, starts.into_inner());
    let is_recorded =
        |start: &&i64| incidents.iter().any(|began| (**start..**start + 10_000).contains(began));
    println!(
        "\nOf {SURGES} surges, spyhop watch recorded {} in {} incidents, and a scrape of /jmx showed {}",
        starts.iter().filter(is_recorded).count(),
        incidents.len(),
        in_jmx.len()
    );
    Ok(())
}

async fn soak(minutes: u64, sandbox: &Sandbox, client: Client, pid: u32) -> BenchResult {
    let (_traffic, started) =
        (AbortOnDropHandle::new(tokio::spawn(traffic::run(client))), Instant::now());
    println!("\n| Minute | Kills | CPU | Resident MB | Sockets |\n|---|---|---|---|---|");
    for (kills, victim) in (1..).zip(sandbox.servers().iter().cycle()) {
        if started.elapsed() >= Duration::from_secs(minutes * 60) {
            break;
        }
        let meter = CpuMeter::start(pid, ALL_THREADS);
        sandbox.kill_server(victim);
        sandbox.start_server(victim, &[])?;
        sleep(SOAK_ROUND).await;
        let (minute, cpu) = (started.elapsed().as_secs_f64() / 60.0, meter.percent_of_a_core());
        println!(
            "| {minute:.0} | {kills} | {cpu:.2}% | {:.1} | {} |",
            usage::resident_mb(pid),
            usage::count_sockets(pid)
        );
    }
    Ok(())
}

#[tokio::main]
async fn main() -> BenchResult {
    let minutes = std::env::args().find_map(|word| word.parse().ok()).unwrap_or(30);
    let production = std::env::args().any(|word| word == "--production");
    let folders = directories::ProjectDirs::from("", "", "spyhop").ok_or("no home folder")?;
    let options = SandboxOptions { production, ..Default::default() };
    let sandbox = Sandbox::start(folders.cache_dir(), &options, &|_| {}).await?;
    let (client, home) = (sandbox.load_sample_data(&|_| {}).await?, tempfile::tempdir()?);

    // A JVM that is still compiling would be charged to whichever case came first.
    let warming = Watcher::start(&sandbox, home.path()).await?;
    sleep(IDLE_WINDOW).await;
    drop(warming);
    println!(
        "| An idle region server | Its whole JVM | Its web and priority threads | On the busiest |\n|---|---|---|---|"
    );
    measure_servers("unwatched", &sandbox).await;
    let watcher = Watcher::start(&sandbox, home.path()).await?;
    sleep(SCRAPE_INTERVAL).await;
    let meter = CpuMeter::start(watcher.pid(), ALL_THREADS);
    measure_servers("watched", &sandbox).await;
    println!("\nspyhop on the idle cluster: {:.2}% of a core", meter.percent_of_a_core());

    let meter = CpuMeter::start(watcher.pid(), ALL_THREADS);
    count_caught_surges(&client, home.path()).await?;
    println!("spyhop meanwhile: {:.2}% of a core", meter.percent_of_a_core());
    soak(minutes, &sandbox, client, watcher.pid()).await?;
    println!("\nspyhop's peak: {:.1} MB", usage::peak_mb(watcher.pid()));
    Ok(())
}
