pub mod lab;
pub mod load;
pub mod program;
pub mod proxy;
pub mod pty;
#[allow(dead_code, reason = "the matrix uses the rest")]
pub mod socks;
pub mod web_gate;

use std::time::{Duration, Instant};

/// Generous, because it is reached only by a test that fails.
pub const DEADLINE: Duration = Duration::from_secs(90);

#[track_caller]
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(started.elapsed() < DEADLINE, "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}
