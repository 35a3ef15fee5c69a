//! Admin operations on regions, servers and tables.
//!
//! Each operation is one file in `operations/`. The other files hold what several of them share.

pub mod checks;
pub mod consistency;
pub mod groups;
mod load;
pub mod namespace;
pub mod on_or_off;
pub mod operations;
pub mod peers;
mod placement;
pub mod quotas;
mod region_holder;
pub mod region_name;
pub mod regions;
mod removal;
pub mod rights;
pub mod schema;
pub mod servers;
pub mod settings;
pub mod sizes;
mod snapshots;
mod split_key;
pub mod split_or_merge;
mod table_as_left;
pub mod undo;
mod unfinished;
mod verification;
mod words;

pub use operations::Operation;
pub use schema::request::parse_family_name;
pub use snapshots::{describe_later_erasure, require_snapshot};
pub use words::{parse_subcommand, quote_word, subcommand_names};

impl Operation {
    /// Returns the subcommand name of every operation.
    pub fn names() -> Vec<String> {
        subcommand_names::<Self>()
    }

    /// Parses the text after the TUI's `:admin`.
    pub fn parse(line: &str) -> Result<Self, String> {
        parse_subcommand(line)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_released_operations_keep_their_names() {
        let names = Operation::names();
        let released = "move split merge flush compact drain undrain balancer create enable \
                        disable truncate drop snapshot";
        for name in released.split(' ') {
            assert_eq!(names.iter().filter(|listed| *listed == name).count(), 1, "{name}");
        }
    }

    #[test]
    fn every_operation_has_help_and_examples_that_the_tui_can_parse() {
        for command in words::clap_command::<Operation>().get_subcommands() {
            let name = command.get_name();
            assert!(command.get_about().is_some(), "{name}");
            assert!(command.get_arguments().all(|arg| arg.get_help().is_some()), "{name}");
            let help = command.get_after_help().expect(name).to_string();
            for example in help.strip_prefix("Examples:\n").expect(name).lines() {
                let line = example.strip_prefix("  spyhop admin ").expect(example);
                assert_eq!(line.split(' ').next(), Some(name));
                // The TUI always shows the plan first, so it has no such flag.
                Operation::parse(line.trim_end_matches(" --dry-run")).expect(example);
            }
        }
    }

    #[test]
    fn a_parse_error_is_one_line_without_the_examples() {
        for line in ["", "nonsense", "disable", "disable --help", "balancer", "drop a b"] {
            let error = Operation::parse(line).unwrap_err();
            assert!(!error.contains('\n') && !error.contains("Examples"), "{line}: {error}");
        }
    }
}
