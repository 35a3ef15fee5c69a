//! The client, the commands and the TUI against a real HBase, which these tests start.
//!
//! Slow tests, such as those that restart a server, are marked `#[ignore]` to keep `cargo test`
//! short. `cargo test --test live -- --ignored` runs them, as `.ci/run` does.

mod admin;
mod batches;
mod bulk;
mod callers;
mod check;
mod client;
mod commands;
mod connecting;
mod editing;
mod exploring;
mod extracts;
mod faults;
mod filters;
mod health;
mod import;
mod increments;
mod interrupted_drain;
mod interrupted_schema;
mod library;
mod mob;
mod monitoring;
mod paging;
mod proto;
mod recording;
mod region_names;
mod sandbox;
mod shell_lines;
mod sources;
mod support;
mod terminal;
mod top;
mod undo;
mod undo_dry_run;
mod undo_sequences;
mod verdicts;
mod watching;
mod writes;
