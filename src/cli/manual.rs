//! The command line describing itself: help, completions, man pages and the reference.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::{Arg, Command, CommandFactory};
use clap_complete::Shell;

use super::{Cli, Outcome};

const EXAMPLES: &str = include_str!("examples.txt");

#[derive(clap::Subcommand)]
pub enum Page {
    /// Print a shell's completion script
    Completions { shell: Shell },
    /// Print the man page, or write one for each command
    Man {
        /// Where to write them
        folder: Option<PathBuf>,
    },
}

pub fn write(page: Page) -> Outcome {
    match page {
        Page::Completions { shell } => completions(shell),
        Page::Man { folder } => man(folder.as_deref()),
    }
}

/// With examples. The many options for connecting are taken everywhere, but listed only once.
pub fn definition() -> Command {
    let mut command = with_examples(Cli::command(), "-").mut_subcommands(|command| {
        let start = command.get_name().to_owned();
        with_examples(command, &start)
    });
    command.build();
    command.mut_subcommands(abridged)
}

fn with_examples(command: Command, start: &str) -> Command {
    let is_own =
        |line: &&str| line.strip_prefix("spyhop ").is_some_and(|rest| rest.starts_with(start));
    let lines: String = EXAMPLES.lines().filter(is_own).map(|line| format!("  {line}\n")).collect();
    let notes = command.get_after_help().map_or(String::new(), |notes| format!("\n{notes}"));
    if lines.is_empty() {
        command
    } else {
        command.after_help(format!("Examples:\n{lines}{notes}"))
    }
}

fn abridged(command: Command) -> Command {
    let is_listed =
        |arg: &Arg| arg.get_help_heading() != Some("Connection") || arg.get_short().is_some();
    command
        .mut_args(|arg| if is_listed(&arg) { arg } else { arg.hide(true) })
        .mut_subcommands(abridged)
}

fn completions(shell: Shell) -> Outcome {
    // The generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "spyhop", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

fn man(folder: Option<&Path>) -> Outcome {
    let command = definition();
    match folder {
        Some(folder) => {
            let write = std::fs::create_dir_all(folder)
                .and_then(|()| clap_mangen::generate_to(command, folder));
            write.map_err(|error| super::Failure::Failed(format!("{}: {error}", folder.display())))
        }
        None => Ok(clap_mangen::Man::new(command).render(&mut io::stdout())?),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_example_is_accepted() {
        for line in EXAMPLES.lines() {
            let parsed = definition()
                .try_get_matches_from(shlex::split(line.split(" > ").next().unwrap()).unwrap());
            assert!(parsed.is_ok(), "{line}: {}", parsed.unwrap_err());
        }
    }

    fn section(command: &Command, path: &str, is_own: fn(&Arg) -> bool) -> String {
        let cell = |text: String| text.replace('|', "\\|").replace('<', "\\<");
        let row = |arg: &Arg| {
            let spelled = arg.to_string().replace('|', "\\|");
            let short = arg.get_short().map_or(String::new(), |short| format!("`-{short}`, "));
            let mut help = arg.get_help().map_or(String::new(), ToString::to_string);
            let choices: Vec<_> =
                arg.get_possible_values().iter().map(|own| own.get_name().to_owned()).collect();
            if arg.get_action().takes_values() && !arg.is_require_equals_set() {
                help.extend((!choices.is_empty()).then(|| format!(" [{}]", choices.join(", "))));
                help.extend(
                    arg.get_default_values()
                        .iter()
                        .map(|own| format!(" [default: {}]", own.display())),
                );
            }
            format!("| {short}`{spelled}` | {} |\n", cell(help.trim().into()))
        };
        let is_listed = |arg: &&Arg| is_own(arg) && !arg.is_hide_set() && arg.get_id() != "help";
        let rows: String = command.get_arguments().filter(is_listed).map(row).collect();
        let table = if rows.is_empty() {
            rows
        } else {
            format!("\n| Argument | Means |\n|---|---|\n{rows}")
        };
        let mut text = format!("\n## {path}\n\n{}\n{table}", command.get_about().unwrap());
        for inner in command.get_subcommands().filter(|inner| inner.get_name() != "help") {
            let is_own: fn(&Arg) -> bool = match path {
                "spyhop" => |arg| arg.get_help_heading().is_none(),
                _ => |arg| !arg.is_global_set(),
            };
            text += &section(inner, &format!("{path} {}", inner.get_name()), is_own);
        }
        text
    }

    #[test]
    fn the_reference_is_what_the_program_takes() {
        let intro = "# Command reference\n\nGenerated from the program. [The command line](commands.md) \
                     explains it. The options of `spyhop`\nitself, but for `--table` and `--write`, go with any command.\n";
        crate::expect_page(
            "docs/reference.md",
            &(intro.to_owned() + &section(&definition(), "spyhop", |_| true)),
        );
    }
}
