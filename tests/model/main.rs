//! Model-based tests of batches, the buffered writer, scans, and the jobs on many rows.
//!
//! Each seed builds a cluster in this process (see `peer`), runs a random workload against it
//! through the real client while faults are injected, and compares what the client reported with
//! what the cluster did. Time is paused, so pauses and timeouts cost nothing.
//!
//! `MODEL_SEED=17 cargo test --test model` repeats one seed, and `MODEL_SEEDS=50000` runs more.

mod batches;
mod import;
mod jobs;
mod peer;
mod runner;
mod scans;
mod writer;
mod writes;

#[allow(dead_code, clippy::all, reason = "generated")]
mod pb {
    include!(concat!(env!("OUT_DIR"), "/hbase.pb.rs"));
}
