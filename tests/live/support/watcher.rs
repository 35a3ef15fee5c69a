//! Runs `spyhop watch`, and reads its events and its metrics.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Command;

use serde_json::Value;
use spyhop::client::ServerAddress;

use super::program::{Program, WatchProcess};
use super::{DEADLINE, eventually};

pub struct Watcher {
    pub process: WatchProcess,
    /// The host and the port of `/metrics`.
    pub address: String,
}

/// Returns the body of a page, or `None` if it is not served.
pub fn http_get(address: &str, path: &str) -> Option<String> {
    let mut socket = TcpStream::connect(address).ok()?;
    socket.set_read_timeout(Some(DEADLINE)).unwrap();
    write!(socket, "GET {path} HTTP/1.0\r\n\r\n").ok()?;
    let mut page = String::new();
    socket.read_to_string(&mut page).ok()?;
    let (head, body) = page.split_once("\r\n\r\n")?;
    head.lines().next()?.contains(" 200 ").then(|| body.into())
}

impl Watcher {
    /// Returns the command that [`Self::start`] runs.
    pub fn command(spyhop: &Program, flags: &[&str]) -> Command {
        spyhop
            .command(&[&["watch", "--listen", "0", "--after", "4s", "-o", "jsonl"], flags].concat())
    }

    /// Starts a watcher, and waits until it has reached the master.
    pub fn start(spyhop: &Program, flags: &[&str]) -> Self {
        let watcher = Self::spawn(Self::command(spyhop, flags));
        watcher.wait_for_metric("spyhop_up", |value| value == 1.0);
        watcher
    }

    pub fn spawn(command: Command) -> Self {
        let mut process = WatchProcess::spawn(command);
        let mut notes =
            BufReader::new(process.child.0.stderr.take().unwrap()).lines().map_while(Result::ok);
        let first = notes.next().unwrap();
        let address = first.split_once("http://").and_then(|(_, url)| url.strip_suffix("/metrics"));
        let address = address.unwrap_or_else(|| panic!("{first}")).to_owned();
        std::thread::spawn(move || notes.for_each(|note| println!("{note}")));
        Self { process, address }
    }

    pub fn metrics(&self) -> String {
        http_get(&self.address, "/metrics").expect("the watcher has ended")
    }

    /// Returns the value of a series, which is written with its labels.
    pub fn metric(&self, series: &str) -> Option<f64> {
        self.metrics()
            .lines()
            .find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
    }

    #[track_caller]
    pub fn wait_for_metric(&self, series: &str, test: impl Fn(f64) -> bool) {
        eventually(&format!("{series} has the expected value"), || {
            self.metric(series).filter(|&value| test(value))
        });
    }

    #[track_caller]
    pub fn wait_for_verdict(&self, server: &ServerAddress, cause: &str) {
        let series = format!("spyhop_verdict{{server=\"{server}\",cause=\"{cause}\"}}");
        self.wait_for_metric(&series, |value| value == 1.0);
    }

    /// Waits until the server has this verdict, and returns the start of that incident. Its first
    /// second can have another cause, if the running calls were read late.
    #[track_caller]
    pub fn wait_for_start(&mut self, server: &ServerAddress, cause: &str) -> Value {
        self.wait_for_verdict(server, cause);
        let began = self.metric("spyhop_last_incident_timestamp_seconds").unwrap();
        self.process.wait_for(|line| {
            line["event"] == "begin"
                && (line["began_ms"].as_f64().unwrap() / 1000.0 - began).abs() < 1.0
        })
    }

    /// Waits until this event is told of an incident that has a verdict with this cause.
    #[track_caller]
    pub fn wait_for_event(&mut self, event: &str, cause: &str) -> Value {
        self.process.wait_for(|line| {
            let mut verdicts = line["verdicts"].as_array().unwrap().iter();
            line["event"] == event && verdicts.any(|verdict| verdict["cause"] == cause)
        })
    }
}
