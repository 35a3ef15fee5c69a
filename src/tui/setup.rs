//! The settings that the interface runs with, and the cluster that it is connected to.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::command::{Command, Notification};
use super::keymap::Keymap;
use super::overlays::{ConnectForm, JobResult};
use super::panes::rows::RowsMessage;
use super::panes::{self, PaneSpec, queues};
use super::theme::Theme;
use crate::change::OperationHistory;
use crate::client::{ServerAddress, TableName};
use crate::config::{self, Config, QueryHistory, Target};
use crate::edit::Journal;
use crate::lens::Zone;

/// The checked settings of the interface. It is built before the screen is taken over, so that a
/// mistake in the settings is reported as an ordinary error.
pub(crate) struct Setup {
    pub(super) config: Config,
    pub(super) panes: &'static [PaneSpec],
    pub(super) keymap: Keymap,
    pub(super) theme: Theme,
    /// The zone in which times are shown and typed.
    pub(super) zone: Zone,
    /// The command to run when the interface starts.
    pub(super) first_command: Option<Command>,
    pub(super) query_history: QueryHistory,
    /// What the last job on many rows has to say.
    pub(super) last_job: Option<Arc<Mutex<JobResult>>>,
    pub(super) cluster_name: String,
    /// The current cluster. It is `None` in a replay, and before the first cluster is chosen.
    pub(super) target: Option<Target>,
    /// The clusters that were reached with flags or without a context, by name.
    pub(super) ad_hoc_targets: BTreeMap<String, Target>,
    /// The connection flags of a first run. They apply to the cluster that the user then names.
    pub(super) first_run_flags: Option<config::ConnectionSettings>,
}

impl Setup {
    /// Checks the settings. If `table` is given, the interface starts with its rows.
    pub fn new(config: &Config, table: Option<TableName>) -> Result<Self, config::Error> {
        let first_command = table.map(|table| RowsMessage::ScanTable(table).into());
        Ok(Self { first_command, ..Self::with_panes(config, panes::ALL)? })
    }

    pub(super) fn with_panes(
        config: &Config,
        panes: &'static [PaneSpec],
    ) -> Result<Self, config::Error> {
        let keymap = Keymap::new(panes, &config.keys)
            .map_err(|error| config.error_at_key(&["keys", &error.action], &error.cause))?;
        for (name, context) in &config.contexts {
            Theme::context_colour(context)
                .map_err(|cause| config.error_at_key(&["contexts", name, "colour"], &cause))?;
        }
        let uses_colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        Ok(Self {
            config: config.clone(),
            panes,
            keymap,
            theme: Theme::load(&config.theme, &config.folders, uses_colour).map_err(|error| {
                match error {
                    config::Error::NoTheme { .. } => {
                        config.error_at_key(&["theme"], &error.to_string())
                    }
                    error => error,
                }
            })?,
            zone: if config.local_time { Zone::local() } else { Zone::UTC },
            first_command: None,
            // A damaged history must not keep anyone from a cluster. The damage is reported when a
            // query is next saved.
            query_history: QueryHistory::load(&config.folders).unwrap_or_default(),
            last_job: None,
            cluster_name: String::new(),
            target: None,
            ad_hoc_targets: BTreeMap::new(),
            first_run_flags: None,
        })
    }

    /// Sets the cluster that the interface is connected to.
    pub fn with_target(mut self, target: Target) -> Self {
        self.config.lenses.forget_catalog();
        self.ad_hoc_targets.extend(target.is_ad_hoc().then(|| (target.name(), target.clone())));
        Self { cluster_name: target.name(), target: Some(target), last_job: None, ..self }
    }

    /// Starts with the form that asks for a cluster.
    pub fn with_connect_form(self, flags: config::ConnectionSettings) -> Self {
        Self {
            first_command: Some(Command::run(ConnectForm::open)),
            first_run_flags: Some(flags),
            ..self
        }
    }

    /// Starts in the queues, with the cursor on this server if one is given.
    pub(super) fn with_queues_focused(self, server: Option<ServerAddress>) -> Self {
        let command = server
            .map_or(Command::Focus(queues::SCOPE), |server| queues::ShowQueuesOf(server).into());
        Self { first_command: Some(command), ..self }
    }

    /// Returns the same settings without the cluster, for a recording that is opened from here.
    pub(super) fn for_replay(&self) -> Result<Self, config::Error> {
        Ok(Self { theme: self.theme.clone(), ..Self::with_panes(&self.config, self.panes)? })
    }

    /// Sets the layout of a table's keys, unless the user has saved one.
    pub fn with_default_key_layout(mut self, table: &TableName, layout: &str) -> Self {
        let key = &mut self.config.lenses.for_table_mut(table).key_layout;
        *key = key.take().or(layout.parse().ok());
        self
    }

    /// Starts with the cursor on this table, unless the user has named one.
    pub fn with_selected_table(mut self, table: TableName) -> Self {
        self.first_command.get_or_insert(Command::Notify(Notification::TableSelected(table)));
        self
    }

    pub(super) fn forget_erased_queries(&mut self) {
        if self.last_job.as_ref().is_some_and(|job| job.lock().is_erasure) {
            self.query_history = QueryHistory::load(&self.config.folders).unwrap_or_default();
        }
    }

    pub(super) fn journal(&self) -> Journal {
        Journal::new(&self.config.folders.state, &self.cluster_name)
    }

    pub(super) fn admin_history(&self) -> OperationHistory {
        OperationHistory::for_admin_operations(&self.config.folders.state, &self.cluster_name)
    }

    /// Returns the arguments that point another `spyhop` command at the current cluster.
    pub(super) fn cluster_arguments(&self) -> Vec<String> {
        self.target.as_ref().map(Target::to_arguments).unwrap_or_default()
    }
}
