//! The settings that differ between the servers, and those that differ from the default.

use std::collections::BTreeSet;

use super::{Item, ItemState, ListingContext, Offer, Report};
use crate::change::Error;
use crate::client::admin::{ClusterStatus, Version};
use crate::client::{Client, ServerAddress};
use crate::lens::units::{UNKNOWN, format_count, shorten};
use crate::monitor::configuration::{
    Configuration, Process, Setting, Source, default_value, read_all,
};
use crate::operate::checks::{format_list, refuse};
use crate::transfer::Record;

/// The ends of the names of settings that say where one server is, and so are meant to differ.
const PER_SERVER_ENDINGS: &[&str] = &[
    "master.port",
    "regionserver.port",
    ".info.port",
    ".info.port.orig",
    ".hostname",
    ".ipc.address",
    ".info.bindAddress",
    ".dns.interface",
    ".rmi.registry.port",
    ".rmi.connector.port",
    ".task.attempt.id",
];
/// A value's column is cut to this many characters, so that one long list does not widen it.
const MAX_COLUMN_CHARS: usize = 60;

/// List the settings that differ between the servers, or from the default
#[derive(Debug, Clone, clap::Args)]
#[command(after_help = "Examples:\n  spyhop admin settings\n  spyhop admin settings compaction")]
pub struct Args {
    /// List every setting whose name holds this text, even if it has its default
    text: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum State {
    Differs,
    Changed,
    /// It is configured, and its default is not known.
    Set,
    PerServer,
    Derived,
    Default,
}

impl State {
    fn name(self) -> &'static str {
        match self {
            Self::Differs => "differs",
            Self::Changed => "changed",
            Self::Set => "set",
            Self::PerServer => "per-server",
            Self::Derived => "derived",
            Self::Default => "default",
        }
    }
}

/// One setting on all servers.
pub struct Comparison<'a> {
    pub name: &'a str,
    /// Each value with the servers that have it, the commonest first. `None` stands for unset.
    values: Vec<(Option<&'a Setting>, Vec<&'a ServerAddress>)>,
    default: Option<String>,
    state: State,
}

fn compare<'a>(
    name: &'a str,
    read: &'a [(Process, Configuration)],
    version: Version,
) -> Comparison<'a> {
    let mut settings: Vec<_> = read.iter().map(|(process, all)| (process, all.get(name))).collect();
    let sources = || read.iter().filter_map(|(_, all)| Some(&all.get(name)?.source));
    // The master and the region servers each add values of their own, which is no difference.
    let is_on_a_server =
        settings.iter().any(|(process, setting)| !process.is_master && setting.is_some());
    if sources().any(|source| *source == Source::Derived) {
        settings.retain(|(process, _)| process.is_master != is_on_a_server);
    }
    let mut values = Vec::<(Option<&Setting>, Vec<_>)>::new();
    for &(process, setting) in &settings {
        let is_same = |other: Option<&Setting>| match (setting, other) {
            (Some(setting), Some(other)) => setting.has_same_value(other),
            (setting, other) => setting.is_none() && other.is_none(),
        };
        match values.iter_mut().find(|(other, _)| is_same(*other)) {
            Some((_, servers)) => servers.push(&process.address),
            None => values.push((setting, vec![&process.address])),
        }
    }
    // A region server takes some values from the master, which knows the file that they are from.
    for (setting, _) in &mut values {
        let Some(derived) = setting.filter(|setting| setting.source == Source::Derived) else {
            continue;
        };
        let mut same = read
            .iter()
            .filter_map(|(_, all)| all.get(name))
            .filter(|other| other.has_same_value(derived));
        *setting = same.find(|other| matches!(other.source, Source::Configured(_))).or(*setting);
    }
    values.sort_by_key(|(_, servers)| std::cmp::Reverse(servers.len()));
    let shown_default = read
        .iter()
        .filter_map(|(_, all)| all.get(name))
        .find(|setting| setting.source == Source::Default);
    let default = shown_default
        .map(ToString::to_string)
        .or_else(|| default_value(name, version).map(String::from));
    let is_per_server = PER_SERVER_ENDINGS.iter().any(|ending| name.ends_with(ending));
    let state = match (&values[..], &default) {
        ([(Some(only), _)], _) if only.source == Source::Default => State::Default,
        ([(Some(only), _)], Some(default)) if only.is_default(default) => State::Default,
        ([(Some(only), _)], _) if only.source == Source::Derived => State::Derived,
        ([_], Some(_)) => State::Changed,
        ([_], None) => State::Set,
        _ if is_per_server => State::PerServer,
        _ => State::Differs,
    };
    Comparison { name, values, default, state }
}

fn show(setting: Option<&Setting>) -> String {
    setting.map_or("unset".into(), ToString::to_string)
}

impl Comparison<'_> {
    /// Gives the commonest value, and then each other one with its servers.
    pub fn summary(&self) -> String {
        let values = self.values.iter().enumerate().map(|(index, (setting, servers))| {
            let value = shorten(&show(*setting), MAX_COLUMN_CHARS);
            if index == 0 { value } else { format!("{value} on {}", format_list(servers)) }
        });
        format_list(values)
    }

    /// Whether all processes but this one agree.
    pub fn differs_only_on(&self, process: &ServerAddress) -> bool {
        self.values.iter().filter(|(_, servers)| servers[..] != [process]).count() == 1
    }
}

/// The settings of the master and of every live server.
pub struct ClusterSettings {
    read: Vec<(Process, Configuration)>,
    version: Version,
    /// Names the processes whose settings could not be read, and says why.
    pub failure: Option<String>,
}

impl ClusterSettings {
    pub async fn read(client: &Client, status: &ClusterStatus) -> Self {
        let processes = Process::find_all(client, status).await;
        let configurations = read_all(client, &processes).await;
        let (mut read, mut unread, mut cause) = (Vec::new(), Vec::new(), None);
        for (process, configuration) in processes.into_iter().zip(configurations) {
            match configuration {
                Ok(configuration) => read.push((process, configuration)),
                Err(error) => {
                    unread.push(process.address);
                    cause.get_or_insert(error);
                }
            }
        }
        let failure = cause.map(|cause| format!("{}: {cause}", format_list(&unread)));
        Self { read, version: Version::parse(&status.version), failure }
    }

    /// Compares each setting whose name, in lower case, holds this text.
    fn compare_named(&self, text: &str) -> impl Iterator<Item = Comparison<'_>> {
        let names: BTreeSet<_> = self.read.iter().flat_map(|(_, all)| all.keys()).collect();
        let names = names.into_iter().filter(move |name| name.to_lowercase().contains(text));
        names.map(|name| compare(name, &self.read, self.version))
    }

    /// Returns the settings that differ, apart from those that are meant to.
    pub fn differences(&self) -> impl Iterator<Item = Comparison<'_>> {
        self.compare_named("").filter(|setting| setting.state == State::Differs)
    }
}

fn to_item(comparison: Comparison) -> Item {
    let summary = comparison.summary();
    let Comparison { name, values, default, state } = comparison;
    let source_of = |setting: &Setting| match &setting.source {
        Source::Default => "the defaults".into(),
        Source::Configured(file) => file.clone(),
        Source::Derived => "the server itself".into(),
    };
    let mut details = vec![name.to_owned()];
    details.extend(values.iter().map(|(setting, servers)| {
        let source =
            setting.map_or(String::new(), |setting| format!(", from {}", source_of(setting)));
        format!("{} on {}{source}.", show(*setting), format_list(servers))
    }));
    details.push(default.as_ref().map_or("Its default is not known.".into(), |default| {
        format!("Its default is {default}.")
    }));
    let commonest = values.first().and_then(|(setting, _)| *setting);
    let by_value = values.iter().map(|(setting, servers)| {
        let servers: Vec<_> = servers.iter().map(ToString::to_string).collect();
        serde_json::json!({ "value": setting.map(ToString::to_string), "servers": servers })
    });
    let other_servers = values.iter().skip(1).flat_map(|(_, servers)| servers);
    let record = Record::default()
        .field("setting", name)
        .field("state", state.name())
        .machine_field("value", commonest.map(ToString::to_string))
        .table_column("value", summary)
        .table_column("default", shorten(default.as_deref().unwrap_or(UNKNOWN), MAX_COLUMN_CHARS))
        .machine_field("default", default)
        .machine_field("source", commonest.map(source_of))
        .machine_field(
            "other_servers",
            Vec::from_iter(other_servers.clone().map(ToString::to_string)),
        )
        .json_field("values", Vec::from_iter(by_value));
    let reload = |server| {
        Offer::new(format!("Reload the configuration of {server}"), format!("reload {server}"))
    };
    Item {
        offers: other_servers.filter(|_| state == State::Differs).take(5).map(reload).collect(),
        state: match state {
            State::Differs => ItemState::Warning,
            State::Changed | State::Set => ItemState::Normal,
            State::PerServer | State::Derived | State::Default => ItemState::Muted,
        },
        ..Item::new(record, details)
    }
}

pub async fn read(Args { text }: Args, context: &ListingContext) -> Result<Report, Error> {
    let status = context.client.cluster_status().await?;
    let all = ClusterSettings::read(&context.client, &status).await;
    let ClusterSettings { read, failure, .. } = &all;
    if let Some(failure) = failure.as_ref().filter(|_| read.is_empty()) {
        return refuse(format!(
            "the settings are read from the web ports, and none could be read. {failure}"
        ));
    }
    let wanted = text.as_deref().unwrap_or_default().to_lowercase();
    let mut settings: Vec<_> = all.compare_named(&wanted).collect();
    settings.retain(|setting| text.is_some() || setting.state <= State::Set);
    settings.sort_by_key(|setting| setting.state != State::Differs);
    let title = format!("Settings of {}", format_count(read.len(), "server"));
    let empty_text = match text {
        Some(text) => format!("No setting on these servers has `{text}` in its name."),
        None => "Every server has the default settings.".into(),
    };
    let mut report = Report::new(title, settings.into_iter().map(to_item).collect(), empty_text);
    report.notes.extend(failure.as_ref().map(|failure| {
        format!("Not compared, because their settings could not be read: {failure}")
    }));
    report.offers = vec![
        Offer::to_complete(
            "Find settings by name…",
            "settings ",
            "A part of the name, such as compaction",
        ),
        Offer::new("Reload the configuration everywhere", "reload"),
    ];
    Ok(report)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::admin::{MasterInfo, ServerLoad};
    use crate::monitor::scenario::address;

    /// Compares a setting on two servers and the master. Each has `VALUE RESOURCE`, or nothing.
    fn state_of(name: &str, on_each: [&str; 3]) -> State {
        let status = ClusterStatus {
            servers: [1, 2].map(|number| ServerLoad::new(address(number), 1)).into(),
            master: Some(MasterInfo { address: address(3), start_code: 1, web_port: None }),
            ..Default::default()
        };
        let configurations = on_each.map(|text| {
            let setting =
                text.split_once(' ').map(|(value, resource)| Setting::new(name, value, resource));
            Configuration::from_iter(setting.map(|setting| (name.into(), setting)))
        });
        let read: Vec<_> = Process::all(&status).into_iter().zip(configurations).collect();
        compare(name, &read, Version::parse("2.6.1")).state
    }

    #[test]
    fn only_what_an_admin_has_changed_stands_out() {
        let handlers = "hbase.regionserver.handler.count";
        let [six, thirty, default, derived] =
            ["6 hbase-site.xml", "30 hbase-site.xml", "30 hbase-default.xml", "7 programmatically"];
        for (name, on_each, state) in [
            (handlers, [six, default, six], State::Differs),
            (handlers, [six, six, default], State::Differs),
            (handlers, [six, six, six], State::Changed),
            (handlers, [six, six, derived], State::Changed),
            (handlers, [thirty, default, thirty], State::Default),
            (handlers, [derived, derived, default], State::Derived),
            ("x", [six, six, six], State::Set),
            ("x", [derived, derived, "7 hbase-site.xml"], State::Set),
            ("x", [six, "", six], State::Differs),
            ("x", ["", "", derived], State::Derived),
            ("x.password", [six, thirty, six], State::Differs),
            ("hbase.regionserver.port", [six, thirty, default], State::PerServer),
        ] {
            assert_eq!(state_of(name, on_each), state, "{name} {on_each:?}");
        }
    }
}
