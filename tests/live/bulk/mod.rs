//! The jobs on many rows: copy, diff, delete-rows and a resumed import.

mod copy;
mod delete;
mod diff;
mod erase;
mod interruptions;
mod mapreduce;
mod tui;

use spyhop::client::{Put, TableName};

use crate::support::cluster::{TestCluster, key};
use crate::support::program::{CommandResult, Program};

const ALL_VERSIONS: &str = "--versions 100";

/// Returns every version of every cell, with its timestamp.
fn versions(spyhop: &Program, table: &TableName) -> String {
    spyhop.output(&format!("scan {table} {ALL_VERSIONS}"))
}

/// Returns the keys of the rows that reads show, with spaces between them.
fn keys(spyhop: &Program, table: &TableName) -> String {
    let scan = spyhop.output(&format!("scan {table}"));
    let mut keys = Vec::from_iter(scan.lines().filter_map(|line| line.split('\t').next()));
    keys.dedup();
    keys.join(" ")
}

/// Creates a table whose rows have two versions of `d:n`, with the row's number, and one of `e:odd`.
fn create_versioned_table(cluster: &TestCluster, rows: usize, splits: &[&str]) -> TableName {
    let table = cluster.create_table(splits);
    let put = |n: usize| {
        let put = Put::new(&key(n)).cell_at(b"d", b"n", 20, n.to_string().as_bytes());
        put.cell_at(b"d", b"n", 10, b"old").cell_at(
            b"e",
            b"odd",
            20,
            if n % 2 == 1 { b"y" } else { b"n" },
        )
    };
    cluster.write(&table, (0..rows).map(put));
    table
}

/// Runs a command that must exit with this status, and print each text on either stream.
#[track_caller]
fn run(spyhop: &Program, arguments: &[&str], status: i32, texts: &[&str]) -> CommandResult {
    let result = spyhop.run_with_input(arguments, "");
    let is_printed = |text: &&str| result.stdout.contains(text) || result.stderr.contains(text);
    assert!(result.status == status && texts.iter().all(is_printed), "{arguments:?}: {result:#?}");
    result
}

/// Like [`run`], with the arguments between spaces.
#[track_caller]
fn run_line(spyhop: &Program, line: &str, status: i32, texts: &[&str]) -> CommandResult {
    run(spyhop, &Vec::from_iter(line.split(' ')), status, texts)
}

/// Undoes the job by the id that it has printed.
#[track_caller]
fn undo(spyhop: &Program, job: &CommandResult) {
    let printed = format!("{}{}", job.stdout, job.stderr);
    let id = printed.split_once("` takes it back").and_then(|(start, _)| start.rsplit_once(' '));
    run(spyhop, &["undo", id.expect(&printed).1], 0, &["undid"]);
}

/// Returns the files under the program's home folder that hold this text.
fn files_holding(spyhop: &Program, text: &str) -> Vec<String> {
    let (mut paths, mut found) = (vec![spyhop.home()], Vec::new());
    while let Some(path) = paths.pop() {
        match std::fs::read_dir(&path) {
            Ok(entries) => paths.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_)
                if std::fs::read(&path)
                    .is_ok_and(|bytes| memchr::memmem::find(&bytes, text.as_bytes()).is_some()) =>
            {
                found.push(path.display().to_string());
            }
            Err(_) => {}
        }
    }
    found
}
