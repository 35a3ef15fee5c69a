//! spyhop: a terminal explorer and monitor for Apache HBase.
//!
//! [`client`] is the library API. Everything else serves the `spyhop` binary and may change.

#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

#[warn(missing_docs)]
#[cfg_attr(
    not(feature = "app"),
    allow(dead_code, unused_imports, reason = "some crate-private items serve only the program")
)]
pub mod client;

#[cfg(feature = "app")]
mod advice;
#[cfg(feature = "app")]
#[doc(hidden)]
pub mod bulk;
#[cfg(feature = "app")]
#[doc(hidden)]
pub mod change;
#[cfg(feature = "app")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "app")]
mod config;
#[cfg(feature = "app")]
mod doctor;
#[cfg(feature = "app")]
#[doc(hidden)]
pub mod edit;
#[cfg(feature = "app")]
mod glossary;
#[cfg(feature = "app")]
mod health;
#[cfg(feature = "app")]
mod incident;
#[cfg(feature = "app")]
mod lens;
#[cfg(feature = "app")]
mod listings;
#[cfg(feature = "app")]
mod monitor;
#[cfg(feature = "app")]
mod operate;
#[cfg(feature = "app")]
mod phoenix;
#[cfg(feature = "app")]
mod profile;
#[cfg(feature = "app")]
mod query;
#[cfg(feature = "app")]
#[doc(hidden)]
pub mod sandbox;
#[cfg(feature = "app")]
mod shell;
#[cfg(feature = "app")]
#[doc(hidden)]
pub mod transfer;
#[cfg(feature = "app")]
#[doc(hidden)]
pub mod tui;
#[cfg(feature = "app")]
mod watch;

/// Makes the example in the manual a doc test.
#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct LibraryPage;

/// The settings for property tests, with a fixed seed so that every run draws the same cases.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Fails if a generated page of the manual is out of date. `UPDATE_DOCS=1` rewrites the page.
#[cfg(all(test, feature = "app"))]
#[track_caller]
fn expect_page(path: &str, generated: &str) {
    let file = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&file, generated).unwrap();
    }
    let page = std::fs::read_to_string(file).unwrap().replace("\r\n", "\n");
    assert!(page == generated, "{path} is out of date: run `UPDATE_DOCS=1 cargo test --lib`");
}

#[test]
fn the_examples_in_contributing_md_are_quoted_from_code_that_compiles() {
    let guide = include_str!("../CONTRIBUTING.md");
    let quotes: Vec<_> =
        guide.split("```rust").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    let sources = [
        include_str!("tui/tests/example_pane.rs"),
        include_str!("operate/operations/drop_snapshot.rs"),
        include_str!("operate/operations/mod.rs"),
    ];
    assert_eq!(quotes.len(), sources.len());
    for (quote, source) in quotes.into_iter().zip(sources) {
        assert!(source.contains(quote.trim()), "CONTRIBUTING.md is out of date:{quote}");
    }
}
