//! Helpers for the live tests. The version matrix uses them too.

pub mod cluster;
pub mod load;
pub mod program;
pub mod proxy;
pub mod pty;
#[allow(dead_code, reason = "the matrix uses the rest")]
pub mod socks;
pub mod watcher;
pub mod web_proxy;

use std::time::{Duration, Instant};

/// The longest that a test waits for anything. It is generous, because only a failing test
/// reaches it.
pub const DEADLINE: Duration = Duration::from_secs(90);

/// Calls `check` until it returns a value, and panics after [`DEADLINE`].
#[track_caller]
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(started.elapsed() < DEADLINE, "timed out waiting until {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}
