//! The command line: parses the arguments, and runs the chosen command from its own file.

mod admin;
mod aggregate;
mod append;
mod arguments;
mod browse;
mod calls;
mod check;
mod cluster_watcher;
mod copy;
mod count;
mod delete;
mod delete_rows;
mod demo;
mod describe;
mod diff;
mod doctor;
mod effect;
mod exec;
mod explain;
mod failure;
mod get;
mod import;
mod increment;
mod job;
mod lenses;
mod manual;
mod missing;
mod profile;
mod progress;
mod put;
mod query;
mod queues;
mod record;
mod regions;
#[cfg(test)]
mod released;
mod report;
mod row_output;
mod row_write;
mod sandbox;
mod scan;
mod servers;
mod session;
mod shell;
mod tables;
mod top;
mod undo;
mod watch;

use std::process::ExitCode;

use clap::{FromArgMatches, Parser, Subcommand};

use failure::{CommandError, CommandResult};
use session::{Options, Session};

/// A terminal explorer and monitor for Apache HBase. Without a command it opens the TUI.
#[derive(Parser)]
#[command(
    name = "spyhop",
    bin_name = "spyhop",
    version,
    after_help = "\
Keys, columns and values are text with the HBase shell's \\xHH escapes.
Exit status: 0 done, 1 failed, 2 wrong usage, 3 a condition was not met, a row is absent, tables differ or the check has findings, \
4 a change is partial, not as planned, or of unknown outcome."
)]
struct Cli {
    #[command(flatten)]
    browse: browse::Args,
    #[command(flatten)]
    options: Options,
    #[command(subcommand)]
    command: Option<AnyCommand>,
}

#[derive(Subcommand)]
enum AnyCommand {
    #[command(flatten)]
    InSession(Box<Command>),
    // These commands need neither a home folder nor a config file.
    #[command(flatten)]
    Manual(manual::ManualCommand),
}

#[derive(Subcommand)]
enum Command {
    /// Start a real local HBase with sample data and traffic, and open the TUI on it
    Demo(demo::Args),
    /// Start or stop the demo's cluster, without the TUI
    #[command(subcommand)]
    Sandbox(sandbox::Command),
    /// Check each hop on the way to the cluster, and say which one fails and what to do
    Doctor,
    /// List the tables
    Tables(tables::Args),
    /// Show a table's column families and settings
    Describe(describe::Args),
    /// Sample a table, and show its size, the shape of its keys, and what each column holds
    Profile(profile::Args),
    /// List regions and the servers that hold them
    Regions(regions::Args),
    /// List the region servers
    Servers,
    /// Show each server's RPC queues and handlers
    Queues(queues::Args),
    /// Show the running calls, or rank clients, methods, tables or regions by handler time
    Calls(calls::Args),
    /// Rank regions, tables, servers or clients by their load
    Top(top::Args),
    /// Say what a metric means, what is normal, and which setting governs it
    Explain(explain::Args),
    /// Check the cluster's health once, and say what to do about each finding
    ///
    /// The exit status is 0 if the cluster is healthy, 3 with a warning or a critical finding, and 1
    /// if there is none but something could not be looked at. Thresholds and ignored checks go under
    /// `[check]` in config.toml, which on Linux is in ~/.config/spyhop.
    Check(check::Args),
    /// Watch the cluster until stopped: record each incident, start a program, and serve metrics
    Watch(watch::Args),
    /// Write the report on a recording's incidents, in Markdown or HTML
    Report(report::Args),
    /// Record the monitor's samples in a file
    Record(record::Args),
    /// Open a recording, or a folder of incidents, in the TUI
    Replay(browse::ReplayArgs),
    /// Run an admin operation on regions, servers, tables or snapshots
    Admin(admin::Args),
    /// Run the HBase shell's commands, from a script or at a prompt
    Shell(shell::Args),
    /// Print rows by key
    Get(get::Args),
    /// Print or export a range of rows
    Scan(scan::Args),
    /// Count rows
    Count(count::Args),
    /// Compute the sum, minimum, maximum, mean or standard deviation of a column of 8-byte integers
    Aggregate(aggregate::Args),
    /// Call any coprocessor endpoint
    Exec(exec::Args),
    /// Write cells of one row
    Put(put::Args),
    /// Delete a column, a family or a row
    Delete(delete::Args),
    /// Undo a put, a delete, a job on many rows or one of the TUI's commits
    Undo(undo::Args),
    /// Add to a counter and print its new value
    Increment(increment::Args),
    /// Add to the end of a value and print the new cell
    Append(append::Args),
    /// Write a file's cells to a table
    Import(import::Args),
    /// Copy rows to another table, on this cluster or another
    Copy(copy::Args),
    /// Print the columns in which two tables differ, or repair the second
    Diff(diff::Args),
    /// Delete or erase whole rows, by their keys or by a condition
    DeleteRows(delete_rows::Args),
}

pub fn main() -> ExitCode {
    let is_given = |word: &str| std::env::args_os().any(|given| given == word);
    let matches = manual::definition().try_get_matches();
    let Cli { options, browse, command } = match matches.and_then(|all| Cli::from_arg_matches(&all))
    {
        Ok(parsed) => parsed,
        Err(error) if error.use_stderr() && ["check", "--nagios"].into_iter().all(is_given) => {
            return check::report_to_nagios(error.to_string().lines().next().unwrap_or_default());
        }
        Err(error) => error.exit(),
    };
    let command = match command {
        Some(AnyCommand::Manual(command)) => {
            return manual::write(command)
                .map_or_else(CommandError::report, |()| ExitCode::SUCCESS);
        }
        Some(AnyCommand::InSession(command)) => Some(*command),
        None => None,
    };
    if matches!(command, None | Some(Command::Record(_) | Command::Replay(_) | Command::Watch(_))) {
        session::return_memory_promptly();
    }
    let is_for_nagios = matches!(command, Some(Command::Check(check::Args { nagios: true })));
    if options.is_parquet() && !matches!(command, Some(Command::Scan(_) | Command::Get(_))) {
        return CommandError::Usage("only `scan --rows` and `get --rows` write parquet".into())
            .report();
    }
    let outcome = Session::run(options, async |session| match command {
        None => browse::run(session, browse).await,
        Some(Command::Demo(args)) => demo::run(session, browse, args).await,
        Some(Command::Sandbox(command)) => sandbox::run(session, command).await,
        Some(Command::Doctor) => doctor::run(session).await,
        Some(Command::Tables(args)) => tables::run(session, args).await,
        Some(Command::Describe(args)) => describe::run(session, args).await,
        Some(Command::Profile(args)) => profile::run(session, args).await,
        Some(Command::Regions(args)) => regions::run(session, args).await,
        Some(Command::Servers) => servers::run(session).await,
        Some(Command::Queues(args)) => queues::run(session, args).await,
        Some(Command::Calls(args)) => calls::run(session, args).await,
        Some(Command::Top(args)) => top::run(session, args).await,
        Some(Command::Explain(args)) => explain::run(session, args),
        Some(Command::Check(args)) => check::run(session, args).await,
        Some(Command::Watch(args)) => watch::run(session, args).await,
        Some(Command::Report(args)) => report::run(session, args),
        Some(Command::Record(args)) => record::run(session, args).await,
        Some(Command::Replay(args)) => browse::replay(session, args).await,
        Some(Command::Admin(args)) => admin::run(session, args).await,
        Some(Command::Shell(args)) => shell::run(session, args).await,
        Some(Command::Get(args)) => get::run(session, args).await,
        Some(Command::Scan(args)) => scan::run(session, args).await,
        Some(Command::Count(args)) => count::run(session, args).await,
        Some(Command::Aggregate(args)) => aggregate::run(session, args).await,
        Some(Command::Exec(args)) => exec::run(session, args).await,
        Some(Command::Increment(args)) => increment::run(session, args).await,
        Some(Command::Append(args)) => append::run(session, args).await,
        Some(Command::Import(args)) => import::run(session, args).await,
        Some(Command::Copy(args)) => copy::run(session, args).await,
        Some(Command::Diff(args)) => diff::run(session, args).await,
        Some(Command::DeleteRows(args)) => delete_rows::run(session, args).await,
        Some(Command::Put(args)) => put::run(session, args).await,
        Some(Command::Delete(args)) => delete::run(session, args).await,
        Some(Command::Undo(args)) => undo::run(session, args).await,
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if is_for_nagios && !matches!(error, CommandError::Exit(_)) => {
            check::report_to_nagios(&error.to_string())
        }
        Err(error) => error.report(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_definition_is_consistent() {
        <super::Cli as clap::CommandFactory>::command().debug_assert();
    }
}
