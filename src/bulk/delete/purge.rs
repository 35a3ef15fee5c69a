//! Removes erased rows from what spyhop itself has stored on this machine.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::list::RowList;

use crate::bulk::selection::{has_conditions, stored_ranges};
use crate::bulk::{ClusterTable, JobContext};
use crate::change::OperationHistory;
use crate::client::KeyRange;
use crate::config::QueryHistory;
use crate::edit::Journal;
use crate::lens::units::format_count;
use crate::lens::{Lenses, TableLenses, Zone, unescape};
use crate::query::{self, ParseContext, Query, ruby};
use crate::shell::is_command;
use crate::transfer::pipeline::{Checkpoint, Error, JobState};

pub struct Purge<'a> {
    pub table: &'a ClusterTable,
    pub query: &'a Query,
    pub lenses: &'a TableLenses,
    pub job: &'a JobContext,
}

#[derive(Default)]
pub struct Purged {
    /// What was removed, such as `2 saved queries`.
    pub removed: Vec<String>,
    /// What could not be looked at or changed, and so may still hold the rows.
    pub failures: Vec<String>,
    /// The keys in the selection's ranges that stay in the journal, if the selection has a condition.
    pub untested: Vec<Vec<u8>>,
}

/// The keys that a stored text or file names.
#[derive(Default)]
struct Mentions {
    /// These are row keys for certain.
    keys: Vec<Vec<u8>>,
    /// These may be anything, so they count only if they are the key of a listed row.
    words: Vec<Vec<u8>>,
    /// Whether it has the erasure's own conditions, whose values may name the person.
    has_same_conditions: bool,
}

/// Tells which keys are erased. A row that was compacted away long ago is not in the list, but may
/// still be in the journal, so the selection's ranges count too.
struct ErasedKeys {
    listed: HashSet<Vec<u8>>,
    ranges: Vec<KeyRange>,
}

impl ErasedKeys {
    fn contains(&self, key: &[u8]) -> bool {
        let after = self.ranges.partition_point(|keys| keys.start() <= key);
        let is_in_range = self.ranges[..after].last().is_some_and(|keys| keys.contains(key));
        !key.is_empty() && (is_in_range || self.listed.contains(key))
    }

    fn are_among(&self, mentions: &Mentions) -> bool {
        mentions.has_same_conditions
            || mentions.keys.iter().any(|key| self.contains(key))
            || mentions.words.iter().any(|word| self.listed.contains(word))
    }
}

fn quoted_words(text: &str) -> Vec<Vec<u8>> {
    let words = text.split(['\'', '"']).skip(1).step_by(2);
    // A filter writes a key after its comparator, as in `binary:k`.
    let words = words.flat_map(|word| [Some(word), word.split_once(':').map(|(_, key)| key)]);
    words.flatten().filter_map(|word| unescape(word).ok()).collect()
}

/// A range that begins after a row, or ends with it, has that row's key and a zero as its bound.
fn bounds_of(ranges: &[KeyRange]) -> Vec<Vec<u8>> {
    let bounds = ranges.iter().flat_map(|keys| [Some(keys.start()), keys.end()]).flatten();
    bounds.map(|key| key.strip_suffix(&[0]).unwrap_or(key).into()).collect()
}

impl Purge<'_> {
    pub fn run(&self, list: &mut RowList) -> Result<Purged, Error> {
        let (client, folders) = (&self.table.client, &self.job.folders);
        let (table, mut purged) = ((client.cluster_id(), &self.table.name), Purged::default());
        let (journal, history) =
            (Journal::new(&folders.state, ""), OperationHistory::for_writes(&folders.state, ""));
        let writes = history.rows_of(client, self.table.name.as_str())?;
        let saved =
            QueryHistory::load(folders).map_err(|error| purged.failures.push(error.to_string()));
        let queries =
            self.with_mentions(saved.unwrap_or_default().queries, Self::mentions_of_query);
        let shell_lines = match fs::read_to_string(folders.shell_history()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            text => self.with_mentions(statements(&text?), Self::mentions_of_shell_line),
        };
        let checkpoints = self.job.checkpoint.others_of(&folders.state, table);
        let checkpoints =
            checkpoints.into_iter().map(mentions_of_checkpoint).collect::<io::Result<Vec<_>>>()?;

        // The list can be larger than memory, so only the keys that are stored here are looked up in it.
        let mut journalled = HashSet::new();
        journal.for_each_key(table, |key| journalled.extend([key]))?;
        let mut stored = journalled.clone();
        stored.extend(writes.iter().map(|(_, key)| key.clone()));
        let texts = queries.iter().chain(&shell_lines).map(|(_, mentions)| mentions);
        for mentions in texts.chain(checkpoints.iter().map(|(_, mentions)| mentions)) {
            stored.extend(mentions.keys.iter().chain(&mentions.words).cloned());
        }
        let mut erased = ErasedKeys { listed: HashSet::new(), ranges: stored_ranges(self.query) };
        if has_conditions(self.query) {
            purged.untested = journalled.into_iter().filter(|key| erased.contains(key)).collect();
            erased.ranges.clear();
        }
        for row in list.rows()? {
            erased.listed.extend(stored.take(&row?.key));
        }

        purged.untested.retain(|key| !erased.contains(key));

        let (entries, unreadable) = journal.erase(table, |key| erased.contains(key))?;
        purged.failures.extend(unreadable.iter().map(ToString::to_string));
        let writes = Vec::from_iter(writes.into_iter().filter(|(_, key)| erased.contains(key)));
        writes.iter().try_for_each(|(id, _)| history.erase(*id))?;
        let drop_erased = |lines: Vec<(String, Mentions)>| {
            let (all, kept) = (
                lines.len(),
                lines.into_iter().filter(|(_, mentions)| !erased.are_among(mentions)),
            );
            let kept = Vec::from_iter(kept.map(|(line, _)| line));
            (all - kept.len(), kept)
        };
        let ((query_count, queries), (line_count, shell_lines)) =
            (drop_erased(queries), drop_erased(shell_lines));
        if query_count > 0 {
            let replaced = QueryHistory { queries }.replace_file(folders);
            purged.failures.extend(replaced.err().map(|error| error.to_string()));
        }
        if line_count > 0 {
            replace_lines(&folders.shell_history(), &shell_lines)?;
        }
        let checkpoints =
            Vec::from_iter(checkpoints.iter().filter(|(_, mentions)| erased.are_among(mentions)));
        checkpoints.iter().try_for_each(|(folder, _)| fs::remove_dir_all(folder))?;

        let counts = [
            (entries, "journal entry"),
            (writes.len(), "history entry"),
            (query_count, "saved query"),
            (line_count, "shell command"),
            (checkpoints.len(), "checkpoint"),
        ];
        purged.removed = counts
            .into_iter()
            .filter(|&(count, _)| count > 0)
            .map(|(count, noun)| format_count(count, noun))
            .collect();
        Ok(purged)
    }

    fn with_mentions(
        &self,
        lines: Vec<String>,
        find: fn(&Self, &str) -> Mentions,
    ) -> Vec<(String, Mentions)> {
        lines.into_iter().map(|line| (line.clone(), find(self, &line))).collect()
    }

    /// A saved query need not name its table, so one that does not is read as this table's.
    fn mentions_of_query(&self, text: &str) -> Mentions {
        let (table, mut lenses) = (&self.table.name, Lenses::default());
        *lenses.for_table_mut(table) = self.lenses.clone();
        let guesses = &HashMap::new();
        let context = ParseContext {
            table: Some(table),
            lenses: &lenses,
            guesses,
            now_ms: 0,
            zone: &Zone::UTC,
        };
        let Ok(reading) = query::parse(text, &context) else {
            let words = text
                .split_whitespace()
                .filter_map(|word| unescape(word.trim_end_matches('*')).ok());
            return Mentions {
                words: words.chain(quoted_words(text)).collect(),
                ..Mentions::default()
            };
        };
        let Some(saved) = reading.request.query().filter(|saved| saved.table == *table) else {
            return Mentions::default();
        };
        let (filter, ranges) =
            (saved.filter.as_ref().map_or("", |(text, _)| text), saved.stored_ranges());
        let own_filter = self.query.filter.iter().any(|(own, _)| filter.contains(own));
        let own_conditions =
            self.query.local_conditions.iter().any(|own| saved.local_conditions.contains(own));
        Mentions {
            keys: ranges.iter().map(|keys| keys.start().into()).collect(),
            words: [bounds_of(&ranges), quoted_words(filter)].concat(),
            has_same_conditions: own_filter || own_conditions,
        }
    }

    /// A command on rows names the table first, and then the row.
    fn mentions_of_shell_line(&self, line: &str) -> Mentions {
        let mut words = line.split(['\'', '"']).skip(1).step_by(2);
        if words.next().and_then(|name| name.parse().ok()).as_ref() != Some(&self.table.name) {
            return Mentions::default();
        }
        let names_row = ["put", "get", "delete", "incr", "append"]
            .iter()
            .any(|name| line.trim_start().starts_with(name));
        let keys = words
            .next()
            .filter(|_| names_row)
            .and_then(|key| unescape(key).ok())
            .into_iter()
            .collect();
        Mentions { keys, words: quoted_words(line), ..self.mentions_of_query(line) }
    }
}

/// Joins the lines of the shell's history that were typed as one command.
fn statements(history: &str) -> Vec<String> {
    let mut statements = Vec::<String>::new();
    for line in history.lines() {
        match statements
            .last_mut()
            .filter(|last| ruby::is_unfinished(last) && !is_command(ruby::leading_word(line)))
        {
            Some(last) => *last += &format!("\n{line}"),
            None => statements.push(line.into()),
        }
    }
    statements
}

fn mentions_of_checkpoint((folder, state): (PathBuf, JobState)) -> io::Result<(PathBuf, Mentions)> {
    let mut mentions =
        Mentions { words: bounds_of(&state.ranges.unwrap_or_default()), ..Mentions::default() };
    if let Ok(file) = File::open(Checkpoint::row_list_in(&folder)) {
        mentions.keys = RowList::from(file)
            .rows()?
            .map(|row| row.map(|row| row.key))
            .collect::<io::Result<_>>()?;
    }
    Ok((folder, mentions))
}

fn replace_lines(path: &Path, lines: &[String]) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
    lines.iter().try_for_each(|line| writeln!(file, "{line}"))?;
    Ok(file.persist(path).map(drop)?)
}
