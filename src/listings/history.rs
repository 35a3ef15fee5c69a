//! The operations that were run from this machine. This list needs no cluster.

use serde_json::{Map, Value};

use super::{Item, ItemState, Offer, Report};
use crate::change::OperationHistory;
use crate::change::entries::{self, collect_readable};
use crate::change::history::{HistoryEntry, OutcomeState};
use crate::lens::Zone;
use crate::transfer::Record;

/// The state before is shown up to this many characters. It can list thousands of regions.
const MAX_SHOWN_STATE: usize = 600;
/// Recorded fields that only an undo needs.
const HIDDEN_FIELDS: [&str; 3] = ["planned", "identity", "start_code"];

/// Lists the operations on the cluster with this id, or on every cluster, newest first. The error
/// beside the list is that of an entry that could not be read.
pub fn read(
    history: &OperationHistory,
    cluster_id: Option<&str>,
    zone: &Zone,
) -> Result<(Report, Option<entries::Error>), entries::Error> {
    let (mut entries, mut damage) = collect_readable(history.entries()?);
    entries.retain(|entry| cluster_id.is_none_or(|id| entry.header.cluster_id == id));
    let item = |entry: HistoryEntry| {
        let before = history.state_before(entry.id).map_err(|error| damage = Some(error));
        to_item(entry, before.unwrap_or_default(), cluster_id.is_none(), zone)
    };
    let items = entries.into_iter().map(item).collect();
    let empty_text = match cluster_id {
        Some(_) => "No operation has been run on this cluster from here.",
        None => "No operation has been run from this machine.",
    };
    Ok((Report::new("Admin history, newest first", items, empty_text), damage))
}

fn is_empty(value: &Value) -> bool {
    value.as_str() == Some("")
        || value.as_array().is_some_and(Vec::is_empty)
        || value.as_object().is_some_and(Map::is_empty)
}

/// Writes recorded JSON without its quotes and its empty fields.
fn describe_state(state: &Value) -> String {
    let nested = |value: &Value| match value {
        Value::Object(_) | Value::Array(_) => format!("({})", describe_state(value)),
        _ => describe_state(value),
    };
    let parts: Vec<_> = match state {
        Value::Null => return "none".into(),
        Value::String(text) => return text.clone(),
        Value::Array(items) => items.iter().take(MAX_SHOWN_STATE).map(nested).collect(),
        Value::Object(fields) => (fields.iter())
            .filter(|(name, value)| !is_empty(value) && !HIDDEN_FIELDS.contains(&name.as_str()))
            .map(|(name, value)| format!("{name}: {}", nested(value)))
            .collect(),
        other => return other.to_string(),
    };
    if parts.is_empty() { "none".into() } else { parts.join(", ") }
}

fn to_item(entry: HistoryEntry, before: Value, shows_cluster: bool, zone: &Zone) -> Item {
    let HistoryEntry { id, header, outcome, undone_by } = entry;
    let result = match &*outcome.result {
        "" => "No result was recorded: it is still running, or spyhop was stopped.",
        result => result,
    };
    let mut state_before = describe_state(&before);
    if let Some((cut, _)) = state_before.char_indices().nth(MAX_SHOWN_STATE) {
        state_before.replace_range(cut.., "… (`spyhop admin history -o jsonl` has all of it)");
    }
    let origin = format!("Run by {} at {}.", header.user, zone.timestamp(header.time_ms));
    let details = vec![
        header.title.clone(),
        result.into(),
        format!("{origin} The plan: {}", header.plan.join(" · ")),
        format!("Before: {state_before}"),
    ];
    let can_undo = undone_by.is_none() && outcome.state != OutcomeState::Failed;
    let offers = Vec::from_iter(can_undo.then(|| Offer::new("Undo it", format!("undo {id}"))));
    let state = match outcome.state {
        _ if undone_by.is_some() => ItemState::Muted,
        OutcomeState::Done => ItemState::Normal,
        OutcomeState::Unverified | OutcomeState::Unknown => ItemState::Warning,
        OutcomeState::Failed | OutcomeState::Partial => ItemState::Danger,
    };
    let shown_title = header.full_title();
    let record = Record::default()
        .field("id", id)
        .table_column("time", zone.format(header.time_ms, "%b %e %H:%M:%S %Z"))
        .table_column("state", if undone_by.is_some() { "undone" } else { outcome.state.name() });
    // The TUI shows one cluster, and has the result among the details.
    let record = match shows_cluster {
        true => (record.table_column("cluster", &header.cluster))
            .table_column("operation", shown_title)
            .table_column("result", &outcome.result),
        false => record.table_column("operation", shown_title),
    };
    let record = record
        .machine_field("time_ms", header.time_ms)
        .machine_field("cluster", header.cluster)
        .machine_field("user", header.user)
        .machine_field("operation", header.operation)
        .machine_field("subject", header.subject)
        .machine_field("state", outcome.state.name())
        .machine_field("title", header.title)
        .machine_field("result", outcome.result)
        .machine_field("cluster_id", header.cluster_id)
        .machine_field("undoes", header.undoes)
        .machine_field("undone_by", undone_by)
        .json_field("plan", header.plan)
        .json_field("before", before);
    Item { record, state, details, offers }
}
