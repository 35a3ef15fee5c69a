//! HBase 1's web server can lose a thread for minutes when a client leaves in the middle of a page.

use std::collections::BTreeSet;

use crate::core_suite::column;
use crate::support::program::Program;
use crate::support::watcher::http_get;

/// The core suite kills two monitors, and each may be reading a page just then.
const KILLED_MONITORS: usize = 2;

/// Checks the web threads of the region servers, whose status pages the core suite has just read.
pub fn check_that_none_is_left_waiting(spyhop: &Program) {
    let servers = BTreeSet::from_iter(column(&spyhop.json("regions shop:orders"), "server"));
    assert_eq!(servers.len(), 3);
    for server in servers {
        let web_port = server.rsplit_once(':').unwrap().1.parse::<u16>().unwrap() + 10;
        let stacks = http_get(&format!("127.0.0.1:{web_port}"), "/stacks").unwrap();
        assert!(stacks.contains("org.mortbay"), "{stacks}");
        let waiting = stacks.matches("blockWritable").count();
        assert!(waiting <= KILLED_MONITORS, "{waiting} web threads of {server} are waiting");
    }
}
