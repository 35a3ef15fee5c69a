//! Measures the TUI on a scripted cluster of 500 servers and 100,000 regions, compared with one of
//! 3 servers and 600 regions:
//!
//!     cargo bench --bench scale -- [MINUTES]
//!
//! With `0` minutes it only serves the large cluster, and prints its address.

mod cluster;
mod listeners;
#[path = "../../tests/live/support/pty.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod pty;
#[path = "../support/usage.rs"]
#[allow(dead_code, reason = "another benchmark uses the rest")]
mod usage;

#[allow(dead_code, clippy::all, reason = "generated")]
mod pb {
    include!(concat!(env!("OUT_DIR"), "/hbase.pb.rs"));
}

use std::error::Error;
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use portable_pty::CommandBuilder;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use pty::Pty;
use usage::CpuMeter;

const VIEWS: [(&str, &str); 7] = [
    ("home", "4"),
    ("regions", "2z"),
    ("queues", "4"),
    ("calls", "z5A"),
    ("top", "6"),
    ("heat map", "7"),
    ("health", "8"),
];
/// Each view is shown for this long, which is enough for a new cluster status to arrive.
const TIME_PER_VIEW: Duration = Duration::from_secs(11);

/// Returns the milliseconds that each frame so far took to draw and to write out.
fn frame_times(home: &Path) -> Vec<f64> {
    let logs = std::fs::read_dir(home.join("logs")).unwrap().flatten();
    let logs: String = logs.map(|log| std::fs::read_to_string(log.path()).unwrap()).collect();
    let micros = logs.lines().filter_map(|line| line.split_once("drew a frame micros="));
    micros.filter_map(|(_, micros)| Some(micros.parse::<f64>().ok()? / 1000.0)).collect()
}

/// Visits every view, and returns each measurement with its name. The TUI is left running.
fn measure_views(address: &str, home: &Path) -> (Vec<(String, f64)>, Pty) {
    let mut command = CommandBuilder::new(env!("CARGO_BIN_EXE_spyhop"));
    command.args(["-c", address]);
    command.env("SPYHOP_HOME", home);
    command.env("SPYHOP_LOG", "trace");
    let (started, mut tui) = (Instant::now(), Pty::spawn(command, 200, 50));
    let mut measurements = Vec::new();
    for (name, text) in [("tables on screen", "app:table_00"), ("with their regions", "enabled")] {
        tui.expect(text);
        measurements.push((format!("{name}, ms"), started.elapsed().as_secs_f64() * 1000.0));
    }
    tui.expect("heavy scans");
    for (view, keys) in VIEWS {
        let (before, started) = (frame_times(home).len(), Instant::now());
        tui.send(keys);
        while started.elapsed() < TIME_PER_VIEW {
            for key in ["j", "k"] {
                sleep(Duration::from_millis(50));
                tui.send(key);
            }
        }
        let mut times = frame_times(home).split_off(before);
        times.sort_by(f64::total_cmp);
        for (name, percent) in [("median", 50), ("p99", 99)] {
            measurements
                .push((format!("frame of {view}, {name}, ms"), times[times.len() * percent / 100]));
        }
    }
    tui.send("4");
    let meter = CpuMeter::start(tui.child.process_id().unwrap(), &[""]);
    sleep(TIME_PER_VIEW * 2);
    measurements.push(("CPU on the home screen, % of a core".into(), meter.percent_of_a_core()));
    (measurements, tui)
}

fn main() -> Result<(), Box<dyn Error>> {
    let minutes: u32 = std::env::args().find_map(|word| word.parse().ok()).unwrap_or(20);
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?;
    let runtime = tokio::runtime::Runtime::new()?;
    let [small, large] = [3, 500].map(|servers| runtime.block_on(listeners::serve(servers)));
    let (small, large, homes) = (small?, large?, [tempfile::tempdir()?, tempfile::tempdir()?]);
    if minutes == 0 {
        println!("{large}");
        runtime.block_on(tokio::signal::ctrl_c())?;
        return Ok(());
    }
    let (few, _) = measure_views(&small, homes[0].path());
    let (many, tui) = measure_views(&large, homes[1].path());
    println!("| | 3 servers | 500 servers | Ratio |\n|---|---|---|---|");
    for ((name, few), (_, many)) in few.iter().zip(many) {
        println!("| {name} | {few:.1} | {many:.1} | {:.1} |", many / few);
    }
    let pid = tui.child.process_id().ok_or("spyhop is not running")?;
    println!("\n| Minutes more | Resident, MB | Peak so far, MB |\n|---|---|---|");
    for minute in 1..=minutes {
        sleep(Duration::from_secs(60));
        println!("| {minute} | {:.0} | {:.0} |", usage::resident_mb(pid), usage::peak_mb(pid));
    }
    Ok(())
}
