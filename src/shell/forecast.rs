//! The cluster as the earlier lines of a script would leave it, for a dry run and for the check of
//! what a script destroys. While a script really runs, the forecast is empty.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::pattern::Pattern;
use crate::change::{Error, OperationHistory};
use crate::client::admin::{Snapshot, TableSchema, TableState};
use crate::client::{self, Client, TableName};
use crate::lens::format_bytes;
use crate::monitor::UnixTime;
use crate::operate::checks::{format_list, refuse, refuse_system_table, try_read_schema};
use crate::operate::schema::edits::SchemaEdits;

/// Something that one line can change, and a later one can depend on.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Subject {
    Table(TableName),
    Namespace(String),
    Snapshot(String),
    Peer(String),
    Group(String),
    /// Where the regions are, which servers may have them, and whether they may split or merge.
    Placement,
}

/// What an operation needs, and what it leaves.
#[derive(Debug, Clone)]
pub enum Effect {
    CreateTable(TableName, SchemaSource),
    Alter(TableName, SchemaEdits),
    SetState(TableName, TableState),
    TakeSnapshot(TableName, String),
    Restore(String),
    Create(Subject),
    Remove(Subject),
    /// The subject must exist, and is changed in some other way.
    Touch(Subject),
    /// The subject must exist, and stays as it is.
    Use(Subject),
}

#[derive(Debug, Clone)]
pub enum SchemaSource {
    Edits(SchemaEdits),
    Table(TableName),
    Snapshot(String),
}

#[derive(Debug, Clone)]
pub struct ExpectedTable {
    pub state: TableState,
    /// This is `None` if the schema cannot be read, as that of a snapshot cannot.
    pub schema: Option<TableSchema>,
}

/// How an operation depends on earlier lines.
#[derive(Debug, Clone, Copy)]
pub struct Dependence {
    /// The last of those lines.
    pub line: usize,
    /// Whether they only change the state of what exists now, so that today's plan still tells much.
    pub keeps_subjects: bool,
}

#[derive(Debug, Clone, Copy)]
struct Changed {
    line: usize,
    /// This is `None` unless a line has created or removed the subject.
    exists: Option<bool>,
}

#[derive(Clone, Default)]
struct Expectations {
    changed: HashMap<Subject, Changed>,
    tables: BTreeMap<TableName, ExpectedTable>,
    snapshots: BTreeMap<String, (TableName, Option<TableSchema>)>,
}

#[derive(Clone)]
pub struct Forecast {
    pub client: Client,
    expected: Arc<Expectations>,
}

impl std::fmt::Display for Subject {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Table(name) => write!(f, "the table {name}"),
            Self::Namespace(name) => write!(f, "the namespace {name}"),
            Self::Snapshot(name) => write!(f, "the snapshot {name}"),
            Self::Peer(name) => write!(f, "the peer {name}"),
            Self::Group(name) => write!(f, "the server group {name}"),
            Self::Placement => write!(f, "the regions"),
        }
    }
}

fn namespace_of(table: &TableName) -> Subject {
    Subject::Namespace(table.namespace().into())
}

impl Effect {
    /// Returns the snapshot whose rows a restore or a clone brings back.
    fn source_snapshot(&self) -> Option<&String> {
        match self {
            Self::Restore(name) | Self::CreateTable(_, SchemaSource::Snapshot(name)) => Some(name),
            _ => None,
        }
    }

    fn subjects(&self) -> Vec<Subject> {
        let table = |name: &TableName| Subject::Table(name.clone());
        let snapshot = |name: &String| Subject::Snapshot(name.clone());
        match self {
            Self::CreateTable(name, source) => {
                let source = match source {
                    SchemaSource::Edits(_) => None,
                    SchemaSource::Table(name) => Some(table(name)),
                    SchemaSource::Snapshot(name) => Some(snapshot(name)),
                };
                [table(name), namespace_of(name)].into_iter().chain(source).collect()
            }
            Self::Alter(name, _) | Self::SetState(name, _) => vec![table(name)],
            Self::TakeSnapshot(of, name) => vec![table(of), snapshot(name)],
            Self::Restore(name) => vec![snapshot(name)],
            Self::Create(subject)
            | Self::Remove(subject)
            | Self::Touch(subject)
            | Self::Use(subject) => {
                vec![subject.clone()]
            }
        }
    }
}

impl Forecast {
    pub fn new(client: Client) -> Self {
        Self { client, expected: Arc::default() }
    }

    /// Whether the subject would exist, if an earlier line has decided that.
    fn exists(&self, subject: &Subject) -> Option<bool> {
        self.expected.changed.get(subject)?.exists
    }

    /// Whether the table would still be the one that the cluster has now.
    pub fn keeps_table(&self, table: &TableName) -> bool {
        self.exists(&Subject::Table(table.clone())).is_none()
    }

    fn require_not_removed(&self, subject: &Subject) -> Result<(), Error> {
        match self.expected.changed.get(subject) {
            Some(Changed { exists: Some(false), line }) => {
                refuse(format!("{subject} is gone after line {line}"))
            }
            _ => Ok(()),
        }
    }

    pub(super) async fn table(&self, table: &TableName) -> Result<Option<ExpectedTable>, Error> {
        if self.exists(&Subject::Table(table.clone())) == Some(false) {
            return Ok(None);
        }
        if let Some(expected) = self.expected.tables.get(table) {
            return Ok(Some(expected.clone()));
        }
        match self.client.table_state(table).await {
            Err(client::Error::TableNotFound(_)) => Ok(None),
            state => Ok(Some(ExpectedTable {
                state: state?,
                schema: try_read_schema(&self.client, table).await,
            })),
        }
    }

    pub(super) async fn require_table(&self, table: &TableName) -> Result<ExpectedTable, Error> {
        self.require_not_removed(&Subject::Table(table.clone()))?;
        self.table(table).await?.ok_or_else(|| client::Error::TableNotFound(table.clone()).into())
    }

    /// Refuses unless the table would be enabled and have the families.
    pub async fn require_serving(
        &mut self,
        table: &TableName,
        families: &[&[u8]],
    ) -> Result<(), Error> {
        let expected = self.require_table(table).await?;
        // The cluster is asked once, however many lines use the table.
        Arc::make_mut(&mut self.expected).tables.insert(table.clone(), expected.clone());
        if expected.state != TableState::Enabled {
            return refuse(format!("{table} is {}", expected.state));
        }
        let lacks = |family: &&&[u8]| {
            expected.schema.as_ref().is_some_and(|schema| schema.family(family).is_none())
        };
        match families.iter().find(lacks) {
            Some(family) => refuse(format!("{table} has no family {}", format_bytes(family))),
            None => Ok(()),
        }
    }

    /// Lists the tables that match, without HBase's own.
    pub(super) async fn tables_matching(&self, pattern: &Pattern) -> Result<Vec<TableName>, Error> {
        let mut tables = self.client.tables_matching(&pattern.text, false).await?;
        tables.retain(|table| self.keeps_table(table));
        let created = self.expected.tables.keys().filter(|table| !self.keeps_table(table));
        tables.extend(created.filter(|table| pattern.matches_table(table)).cloned());
        tables.sort();
        Ok(tables)
    }

    pub(super) async fn snapshots(&self) -> Result<Vec<Snapshot>, Error> {
        let mut snapshots = self.client.snapshots().await?;
        snapshots
            .retain(|snapshot| self.exists(&Subject::Snapshot(snapshot.name.clone())).is_none());
        snapshots.extend(self.expected.snapshots.iter().map(|(name, (table, _))| Snapshot {
            name: name.clone(),
            table: table.to_string(),
            created_ms: UnixTime::now().0,
            expires_ms: None,
        }));
        snapshots.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(snapshots)
    }

    /// Returns the snapshot's table, and its schema if the script takes the snapshot.
    pub(super) async fn require_snapshot(
        &self,
        name: &str,
    ) -> Result<(TableName, Option<TableSchema>), Error> {
        self.require_not_removed(&Subject::Snapshot(name.into()))?;
        match self.expected.snapshots.get(name) {
            Some(taken) => Ok(taken.clone()),
            None => Ok((
                crate::operate::require_snapshot(&self.client, name).await?.table.parse()?,
                None,
            )),
        }
    }

    /// Returns the warning of a restore or a clone that brings erased rows back.
    pub async fn erasure_warning(
        &self,
        effects: &[Effect],
        history: &OperationHistory,
    ) -> Result<Option<String>, Error> {
        let name = effects.iter().find_map(Effect::source_snapshot);
        // A snapshot that the script itself takes is newer than any erasure.
        let Some(name) = name.filter(|&name| !self.expected.snapshots.contains_key(name)) else {
            return Ok(None);
        };
        let snapshot = crate::operate::require_snapshot(&self.client, name).await?;
        Ok(crate::operate::describe_later_erasure(Some(history), &self.client, &snapshot))
    }

    pub fn dependence(&self, effects: &[Effect]) -> Option<Dependence> {
        let subjects = effects.iter().flat_map(Effect::subjects);
        let changes = Vec::from_iter(
            subjects.filter_map(|subject| self.expected.changed.get(&subject).copied()),
        );
        // The plan of an alter is a diff, which only the forecast can make.
        let is_alter = effects.iter().any(|effect| matches!(effect, Effect::Alter(..)));
        Some(Dependence {
            line: changes.iter().map(|change| change.line).max()?,
            keeps_subjects: !is_alter && changes.iter().all(|change| change.exists.is_none()),
        })
    }

    /// Whether one of the effects is an alter that would have to be confirmed.
    pub async fn is_dangerous(&self, effects: &[Effect]) -> bool {
        for effect in effects {
            if let Effect::Alter(table, edits) = effect
                && let Ok(Some(expected)) = self.table(table).await
                && edits.needs_confirmation(expected.schema.as_ref())
            {
                return true;
            }
        }
        false
    }

    fn mark(&mut self, subject: Subject, line: usize, exists: Option<bool>) {
        let exists = exists.or(self.exists(&subject));
        Arc::make_mut(&mut self.expected).changed.insert(subject, Changed { line, exists });
    }

    fn set_table(
        &mut self,
        table: &TableName,
        expected: ExpectedTable,
        line: usize,
        exists: Option<bool>,
    ) {
        Arc::make_mut(&mut self.expected).tables.insert(table.clone(), expected);
        self.mark(Subject::Table(table.clone()), line, exists);
    }

    async fn create_table(
        &mut self,
        table: &TableName,
        source: &SchemaSource,
        line: usize,
    ) -> Result<String, Error> {
        refuse_system_table(table)?;
        if self.table(table).await?.is_some() {
            return refuse(format!("{table} exists already"));
        }
        let namespace = namespace_of(table);
        self.require_not_removed(&namespace)?;
        if self.exists(&namespace).is_none()
            && !self.client.has_namespace(table.namespace()).await?
        {
            return refuse(format!("{namespace} does not exist"));
        }
        let schema = match source {
            SchemaSource::Edits(edits) => Some(edits.new_schema(table)),
            SchemaSource::Table(original) => self.require_table(original).await?.schema,
            SchemaSource::Snapshot(name) => self.require_snapshot(name).await?.1,
        };
        let schema = schema.map(|schema| schema.renamed(table));
        let families = schema.as_ref().map_or(String::new(), |schema| {
            format!(
                ", with {}",
                format_list(schema.families.iter().map(|family| format_bytes(&family.name)))
            )
        });
        self.set_table(
            table,
            ExpectedTable { state: TableState::Enabled, schema },
            line,
            Some(true),
        );
        Ok(format!("It creates {table}{families}."))
    }

    async fn remove(&mut self, subject: &Subject, line: usize) -> Result<(), Error> {
        self.require_not_removed(subject)?;
        match subject {
            Subject::Table(table) => {
                self.require_table(table).await?;
                Arc::make_mut(&mut self.expected).tables.remove(table);
                self.mark(namespace_of(table), line, None);
            }
            Subject::Snapshot(name) => {
                drop(Arc::make_mut(&mut self.expected).snapshots.remove(name))
            }
            Subject::Namespace(name) => {
                let mut tables = self.tables_matching(&Pattern::any()).await?;
                tables.retain(|table| table.namespace() == name);
                if !tables.is_empty() {
                    return refuse(format!("{subject} still has {}", format_list(tables)));
                }
            }
            _ => {}
        }
        self.mark(subject.clone(), line, Some(false));
        Ok(())
    }

    /// Adds an effect of this line, and describes it. Refuses one that is bound to fail.
    async fn apply_one(&mut self, effect: &Effect, line: usize) -> Result<Vec<String>, Error> {
        Ok(vec![match effect {
            Effect::CreateTable(table, source) => self.create_table(table, source, line).await?,
            Effect::Alter(table, edits) => {
                let ExpectedTable { state, schema } = self.require_table(table).await?;
                let altered = schema.map(|schema| edits.preview(&schema)).transpose()?;
                let (schema, sentences) = altered.unzip();
                self.set_table(table, ExpectedTable { state, schema }, line, None);
                return Ok(sentences.unwrap_or(vec![format!("It alters {table}.")]));
            }
            Effect::SetState(table, state) => {
                let expected = ExpectedTable { state: *state, ..self.require_table(table).await? };
                self.set_table(table, expected, line, None);
                format!("It leaves {table} {state}.")
            }
            Effect::TakeSnapshot(table, name) => {
                let schema = self.require_table(table).await?.schema;
                if self.snapshots().await?.iter().any(|snapshot| snapshot.name == *name) {
                    return refuse(format!("there is a snapshot named {name} already"));
                }
                Arc::make_mut(&mut self.expected)
                    .snapshots
                    .insert(name.clone(), (table.clone(), schema));
                self.mark(Subject::Snapshot(name.clone()), line, Some(true));
                format!("It takes the snapshot {name} of {table}.")
            }
            Effect::Restore(name) => {
                let (table, schema) = self.require_snapshot(name).await?;
                let state = self.table(&table).await?.map_or(TableState::Enabled, |now| now.state);
                self.set_table(&table, ExpectedTable { state, schema }, line, Some(true));
                format!("It gives {table} the rows and the schema of the snapshot {name}.")
            }
            Effect::Create(subject) if self.exists(subject) == Some(true) => {
                return refuse(format!("{subject} exists already"));
            }
            Effect::Create(subject) => {
                self.mark(subject.clone(), line, Some(true));
                format!("It creates {subject}.")
            }
            Effect::Remove(subject) => {
                self.remove(subject, line).await?;
                format!("It removes {subject}.")
            }
            Effect::Touch(subject) | Effect::Use(subject) => {
                self.require_not_removed(subject)?;
                if matches!(effect, Effect::Touch(_)) {
                    self.mark(subject.clone(), line, None);
                }
                return Ok(Vec::new());
            }
        }])
    }

    pub async fn apply(&mut self, effects: &[Effect], line: usize) -> Result<Vec<String>, Error> {
        let mut sentences = Vec::new();
        for effect in effects {
            sentences.extend(self.apply_one(effect, line).await?);
        }
        Ok(sentences)
    }
}
