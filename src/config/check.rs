//! The names of the checks of `spyhop check`, their thresholds, and which findings are ignored.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum CheckName {
    DeadServers,
    DrainedServers,
    Regions,
    Holes,
    Procedures,
    Balancer,
    Queues,
    BlockedWrites,
    StoreFiles,
    Locality,
    Skew,
    RegionSize,
    Replication,
    Quotas,
    Settings,
}

impl CheckName {
    /// Each check with its name, which scripts and config files depend on.
    const NAMES: [(Self, &str); 15] = [
        (Self::DeadServers, "dead-servers"),
        (Self::DrainedServers, "drained-servers"),
        (Self::Regions, "regions"),
        (Self::Holes, "holes"),
        (Self::Procedures, "procedures"),
        (Self::Balancer, "balancer"),
        (Self::Queues, "queues"),
        (Self::BlockedWrites, "blocked-writes"),
        (Self::StoreFiles, "store-files"),
        (Self::Locality, "locality"),
        (Self::Skew, "skew"),
        (Self::RegionSize, "region-size"),
        (Self::Replication, "replication"),
        (Self::Quotas, "quotas"),
        (Self::Settings, "settings"),
    ];

    pub fn all() -> [Self; 15] {
        Self::NAMES.map(|(check, _)| check)
    }

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].1
    }
}

/// A whole check that is ignored, or its findings on one subject.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct IgnoredCheck {
    pub check: CheckName,
    pub subject: Option<String>,
}

impl FromStr for IgnoredCheck {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, subject) = text.trim().split_once(' ').unwrap_or((text.trim(), ""));
        let check = CheckName::all().into_iter().find(|check| check.name() == name);
        let names = || CheckName::all().map(CheckName::name).join(", ");
        Ok(Self {
            check: check
                .ok_or_else(|| format!("`{name}` is not a check: there are {}", names()))?,
            subject: Some(subject.trim().to_owned()).filter(|subject| !subject.is_empty()),
        })
    }
}

impl fmt::Display for IgnoredCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.check.name())?;
        self.subject.iter().try_for_each(|subject| write!(f, " {subject}"))
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct CheckSettings {
    pub ignored: Vec<IgnoredCheck>,
    /// A queue is reported once it holds this share of its limit.
    pub queue_share: f64,
    /// A store is reported once it has this many files. By default that is the number at which its
    /// server delays flushes.
    pub store_files: Option<u64>,
    /// A server is reported if less than this share of its data is on its own host.
    pub locality: f64,
    /// A server is reported if it has this many times the mean number of regions in its group.
    pub server_skew: f64,
    /// A region is reported if it has this many times the size of its table's median region.
    pub region_skew: f64,
    pub region_bytes: u64,
    pub replication_lag: Duration,
    /// A quota is reported once this share of it is used.
    pub quota_share: f64,
}

impl Default for CheckSettings {
    fn default() -> Self {
        Self {
            ignored: Vec::new(),
            queue_share: 0.8,
            store_files: None,
            locality: 0.5,
            server_skew: 1.5,
            region_skew: 5.0,
            region_bytes: 30 << 30,
            replication_lag: Duration::from_secs(60),
            quota_share: 0.9,
        }
    }
}

impl CheckSettings {
    /// Whether the check's findings on this subject are ignored, or with `None` all of them.
    pub fn ignores(&self, check: CheckName, subject: Option<&str>) -> bool {
        let mut ignored = self.ignored.iter().filter(|ignored| ignored.check == check);
        ignored.any(|ignored| ignored.subject.is_none() || ignored.subject.as_deref() == subject)
    }
}
