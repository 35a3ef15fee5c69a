//! Reads a process's memory and CPU use from Linux's `/proc`.

use std::fs;
use std::time::{Duration, Instant};

pub const ALL_THREADS: &[&str] = &[""];
/// The name prefixes of Jetty's threads and the priority handlers, which serve the monitor and not
/// the users.
pub const MONITORING_THREADS: &[&str] = &["qtp", "RpcServer.prior"];

pub fn resident_mb(pid: u32) -> f64 {
    status_mb(pid, "VmRSS:")
}

pub fn peak_mb(pid: u32) -> f64 {
    status_mb(pid, "VmHWM:")
}

pub fn count_sockets(pid: u32) -> usize {
    let files = fs::read_dir(format!("/proc/{pid}/fd")).unwrap().flatten();
    let targets = files.flat_map(|entry| entry.path().read_link());
    targets.filter(|target| target.to_string_lossy().starts_with("socket:")).count()
}

fn status_mb(pid: u32, field: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let kilobytes = status.split_once(field).unwrap().1.split_whitespace().next().unwrap();
    kilobytes.parse::<f64>().unwrap() / 1024.0
}

/// Measures the CPU time of those threads of a process whose names begin with one of the prefixes.
pub struct CpuMeter {
    pid: u32,
    thread_prefixes: &'static [&'static str],
    start: (Instant, Duration),
}

impl CpuMeter {
    pub fn start(pid: u32, thread_prefixes: &'static [&'static str]) -> Self {
        Self { pid, thread_prefixes, start: (Instant::now(), cpu_time(pid, thread_prefixes)) }
    }

    pub fn percent_of_a_core(&self) -> f64 {
        let cpu_time = cpu_time(self.pid, self.thread_prefixes).saturating_sub(self.start.1);
        cpu_time.div_duration_f64(self.start.0.elapsed()) * 100.0
    }
}

fn cpu_time(pid: u32, thread_prefixes: &[&str]) -> Duration {
    let times = fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten().filter_map(|task| {
        let read = |name| fs::read_to_string(task.path().join(name)).ok();
        let name = read("comm")?;
        let nanos = read("schedstat")?.split(' ').next()?.parse().ok()?;
        thread_prefixes
            .iter()
            .any(|start| name.starts_with(start))
            .then(|| Duration::from_nanos(nanos))
    });
    times.sum()
}
