//! What a check has found, or could not look at.

use crate::config::{CheckName, CheckSettings};
use crate::lens::units::format_count;
use crate::listings::{Item, ItemState, Offer, Report};
use crate::transfer::Record;

/// The subject of a finding that is about no one server, table or region.
pub const WHOLE_CLUSTER: &str = "cluster";

/// The severities are in order, the worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// Clients are failing, or data is at risk.
    Critical,
    Warning,
    /// It is worth a look, and leaves the cluster healthy.
    Advice,
}

impl Severity {
    /// Returns the word that commands print, which must not change.
    pub fn name(self) -> &'static str {
        ["critical", "warning", "advice"][self as usize]
    }
}

#[derive(Debug, Clone)]
pub struct Finding {
    pub check: CheckName,
    pub severity: Severity,
    /// The server, table, region, peer or setting that the finding is about.
    pub subject: String,
    /// What is wrong, with the figures that show it.
    pub evidence: String,
    pub advice: String,
    /// The operations or lists that may help, the likeliest first.
    pub offers: Vec<Offer>,
    /// This is `false` if the finding only says that something could not be looked at.
    pub is_checked: bool,
}

impl Finding {
    pub fn new(
        check: CheckName,
        severity: Severity,
        subject: impl ToString,
        evidence: impl Into<String>,
        advice: impl Into<String>,
    ) -> Self {
        let (subject, evidence, advice) = (subject.to_string(), evidence.into(), advice.into());
        Self { check, severity, subject, evidence, advice, offers: Vec::new(), is_checked: true }
    }

    pub fn not_checked(check: CheckName, why: impl ToString) -> Self {
        let advice = "`spyhop doctor` tests each source. To do without a check, add its name to `ignore` under [check] in the config.";
        let evidence = format!("not checked: {}", why.to_string().trim_end_matches('.'));
        Self {
            is_checked: false,
            ..Self::new(check, Severity::Warning, WHOLE_CLUSTER, evidence, advice)
        }
    }

    pub fn source_is_off(check: CheckName, source: &str) -> Self {
        Self::not_checked(check, format!("{source} is off under [sources] in the config"))
    }

    /// Adds a command line of `spyhop admin`.
    pub fn offering(mut self, label: &str, line: impl Into<String>) -> Self {
        self.offers.push(Offer::new(label, line));
        self
    }

    /// Returns the first offer that is complete as it stands, as a command.
    pub fn command(&self) -> Option<String> {
        let offer = self.offers.iter().find(|offer| offer.advice.is_none())?;
        Some(format!("spyhop admin {}", offer.line))
    }

    /// Returns the severity for a reader, or `unknown` for what was not checked.
    pub fn label(&self) -> &'static str {
        if self.is_checked { self.severity.name() } else { "unknown" }
    }

    pub fn to_record(&self) -> Record {
        Record::default()
            .table_column("severity", self.label())
            .field("check", self.check.name())
            .machine_field("severity", self.severity.name())
            .field("subject", &*self.subject)
            .field("finding", &*self.evidence)
            .machine_field("advice", &*self.advice)
            .machine_field("command", self.command())
            .machine_field("checked", self.is_checked)
    }

    fn into_item(self) -> Item {
        let state = match self.severity {
            Severity::Critical => ItemState::Danger,
            Severity::Warning => ItemState::Warning,
            Severity::Advice => ItemState::Normal,
        };
        let details = vec![format!("{}: {}", self.subject, self.evidence), self.advice.clone()];
        Item { record: self.to_record(), state, details, offers: self.offers }
    }
}

/// The result of one run of the checks.
pub struct Outcome {
    /// The findings that are not ignored, the worst first.
    pub findings: Vec<Finding>,
    /// The entries of the config's `ignore`.
    ignored: Vec<String>,
}

impl Outcome {
    pub fn new(mut findings: Vec<Finding>, settings: &CheckSettings) -> Self {
        findings.retain(|finding| !settings.ignores(finding.check, Some(&finding.subject)));
        findings.sort_by_key(|finding| (finding.severity, !finding.is_checked, finding.check));
        Self { findings, ignored: settings.ignored.iter().map(ToString::to_string).collect() }
    }

    /// Counts the findings of a severity, without those that say only what was not checked.
    pub fn count(&self, severity: Severity) -> usize {
        let checked = self.findings.iter().filter(|finding| finding.is_checked);
        checked.filter(|finding| finding.severity == severity).count()
    }

    /// Counts the checks that could not look at everything.
    pub fn incomplete_count(&self) -> usize {
        let gaps = self.findings.iter().filter(|finding| !finding.is_checked);
        gaps.map(|gap| gap.check).collect::<std::collections::BTreeSet<_>>().len()
    }

    /// Sums the outcome up, as in `1 critical finding, 2 warnings`.
    pub fn summary(&self) -> String {
        let counts = [
            (self.count(Severity::Critical), "critical finding"),
            (self.count(Severity::Warning), "warning"),
            (self.incomplete_count(), "incomplete check"),
        ];
        let counts = counts.into_iter().filter(|&(count, _)| count > 0);
        let mut parts: Vec<_> = counts.map(|(count, noun)| format_count(count, noun)).collect();
        parts.extend(parts.is_empty().then(|| "healthy".into()));
        let advice = Some(self.count(Severity::Advice)).filter(|&count| count > 0);
        parts.extend(advice.map(|count| format!("{} of advice", format_count(count, "piece"))));
        match &self.ignored[..] {
            [] => parts.join(", "),
            ignored => format!("{}; the config ignores {}", parts.join(", "), ignored.join(", ")),
        }
    }

    pub fn into_report(self) -> Report {
        let title = format!("Check: {}", self.summary());
        let items = self.findings.into_iter().map(Finding::into_item).collect();
        Report::new(title, items, "No check has found anything.")
    }
}
