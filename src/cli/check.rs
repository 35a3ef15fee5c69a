//! `spyhop check` checks the cluster's health once, for people, scripts or Nagios.

use std::io::{self, Write};
use std::process::ExitCode;

use super::failure::print_note;
use super::{CommandError, CommandResult, Session};
use crate::change::Wording;
use crate::health::{self, Finding, Outcome, Severity};
use crate::lens::escape_for_terminal;
use crate::lens::units::format_thousands;

/// An outage can give a finding for every region, which would bury those of the other checks.
const MAX_LISTED_PER_CHECK: usize = 20;
/// Nagios cuts a plugin's output at a few kilobytes.
const MAX_NAGIOS_FINDINGS: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    /// Print and exit as a Nagios plugin does: 0 OK, 1 warning, 2 critical, 3 unknown
    #[arg(long, conflicts_with = "output")]
    pub nagios: bool,
}

/// A plugin's state. The discriminant is its exit status.
#[derive(Clone, Copy)]
enum NagiosState {
    Ok = 0,
    Warning = 1,
    Critical = 2,
    Unknown = 3,
}

impl NagiosState {
    fn of(outcome: &Outcome) -> Self {
        match (outcome.count(Severity::Critical), outcome.count(Severity::Warning)) {
            (1.., _) => Self::Critical,
            (0, 1..) => Self::Warning,
            (0, 0) if outcome.incomplete_count() > 0 => Self::Unknown,
            (0, 0) => Self::Ok,
        }
    }

    fn line(self, text: &str) -> String {
        let name = ["OK", "WARNING", "CRITICAL", "UNKNOWN"][self as usize];
        format!("HBASE {name} - {}", escape_for_nagios(text))
    }
}

/// Nagios takes whatever follows a bar for performance data.
fn escape_for_nagios(text: &str) -> String {
    escape_for_terminal(text).replace('|', r"\x7C")
}

/// Reports a failure of any kind as Nagios expects it. Our own statuses would read as its others.
pub fn report_to_nagios(failure: &str) -> ExitCode {
    let _ = writeln!(io::stdout(), "{}", NagiosState::Unknown.line(failure));
    (NagiosState::Unknown as u8).into()
}

pub async fn run(session: &Session, args: Args) -> CommandResult {
    let (client, mut listing) = (session.connect_to(session.target()?).await?, session.listing());
    let wording = match listing.is_table_format() || args.nagios {
        true => Wording::for_people(&session.config.lenses),
        false => Wording::ForScripts,
    };
    let outcome = wording.apply(health::check(&client, &session.config)).await?;
    let state = NagiosState::of(&outcome);
    let printed = if args.nagios {
        print_for_nagios(&outcome, state)
    } else if listing.is_table_format() {
        print_for_people(&outcome, &mut io::stdout().lock())
    } else {
        // Cron mails whatever is printed, so a healthy cluster gets no summary.
        if !matches!(state, NagiosState::Ok) {
            print_note(&outcome.summary());
        }
        listing.print(outcome.findings.iter().map(Finding::to_record))
    };
    // A closed pipe must not turn findings into the status of a healthy cluster.
    match state {
        NagiosState::Ok => Ok(printed?),
        _ if args.nagios => Err(CommandError::Exit(state as u8)),
        NagiosState::Unknown => Err(CommandError::Exit(1)),
        NagiosState::Warning | NagiosState::Critical => Err(CommandError::Exit(3)),
    }
}

fn print_for_people(outcome: &Outcome, out: &mut impl Write) -> io::Result<()> {
    let is_same_kind = |a: &Finding, b: &Finding| (a.label(), a.check) == (b.label(), b.check);
    for kind in outcome.findings.chunk_by(is_same_kind) {
        let (listed, rest) = kind.split_at(kind.len().min(MAX_LISTED_PER_CHECK));
        let heading = format!("{:10}{:17}", kind[0].label().to_uppercase(), kind[0].check.name());
        for (index, finding) in listed.iter().enumerate() {
            let evidence = format!("{}: {}", finding.subject, finding.evidence);
            writeln!(out, "{heading}{}", escape_for_terminal(&evidence))?;
            // Findings in a row often share their advice, which then stands once, after the last.
            let is_repeated =
                listed.get(index + 1).is_some_and(|next| next.advice == finding.advice);
            let advice = Some(finding.advice.clone()).filter(|_| !is_repeated);
            for line in advice.into_iter().chain(finding.command()) {
                writeln!(out, "{:27}{}", "", escape_for_terminal(&line))?;
            }
        }
        if !rest.is_empty() {
            writeln!(
                out,
                "{heading}and {} more; -o jsonl lists all",
                format_thousands(rest.len() as u64)
            )?;
        }
    }
    writeln!(out, "{}", escape_for_terminal(&outcome.summary()))
}

fn print_for_nagios(outcome: &Outcome, state: NagiosState) -> io::Result<()> {
    let describe =
        |found: &Finding| format!("{} {}: {}", found.check.name(), found.subject, found.evidence);
    let worst = outcome.findings.first().filter(|worst| worst.severity != Severity::Advice);
    let worst = worst.map_or(String::new(), |worst| format!("; {}", describe(worst)));
    let [critical, warning, advice] = [Severity::Critical, Severity::Warning, Severity::Advice]
        .map(|severity| outcome.count(severity));
    let mut out = io::stdout().lock();
    writeln!(
        out,
        "{} | critical={critical};;0;0 warning={warning};0;;0 advice={advice};;;0 incomplete={};;;0",
        state.line(&(outcome.summary() + &worst)),
        outcome.incomplete_count()
    )?;
    outcome.findings.iter().take(MAX_NAGIOS_FINDINGS).try_for_each(|finding| {
        let text = format!("{} {}. {}", finding.label(), describe(finding), finding.advice);
        writeln!(out, "{}", escape_for_nagios(&text))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::{CheckName, CheckSettings};

    #[test]
    fn a_flood_of_one_finding_does_not_bury_the_others() {
        let closed = |region| {
            Finding::new(CheckName::Regions, Severity::Critical, region, "closed", "Open it.")
        };
        let off =
            Finding::new(CheckName::Balancer, Severity::Warning, "cluster", "off", "Switch it on.");
        let outcome =
            Outcome::new((0..5000).map(closed).chain([off]).collect(), &CheckSettings::default());
        let mut text = Vec::new();
        print_for_people(&outcome, &mut text).unwrap();
        let text = String::from_utf8(text).unwrap();
        assert_eq!(text.lines().count(), 25, "{text}");
        assert!(text.contains("and 4,980 more") && text.contains("cluster: off"), "{text}");
    }
}
