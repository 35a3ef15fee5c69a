//! What the user decides in a pane or a window, and outlasts it: edits, lenses, queries, the theme.

use super::actions::Action;
use super::command::Command;
use super::context::{Context, Effect};
use crate::config::{Config, LensChoice, QueryHistory};
use crate::edit::Draft;

impl Context<'_> {
    pub fn stage(&mut self, drafts: Vec<Draft>) {
        let replaced = drafts.iter().filter(|&draft| self.drafts.add(draft.clone())).count();
        let instead = if replaced > 0 { " in place of an earlier edit" } else { "" };
        let review = self.key(Action::ReviewEdits);
        self.say(format!("Staged{instead}, and not yet written: {review} reviews and commits"));
        self.command(Command::Staged(drafts));
    }

    pub fn choose_lens(&mut self, choice: LensChoice) {
        let saved = choice.clone();
        self.adjust(move |setup| choice.apply(&mut setup.config.lenses));
        self.effect(Effect::Store(Box::new(move |folders| saved.save(folders))));
        self.command(Command::LensChosen);
    }

    pub fn remember_query(&mut self, query: String) {
        let saved = query.clone();
        self.adjust(move |setup| setup.history.add(&query));
        self.effect(Effect::Store(Box::new(move |folders| QueryHistory::save(folders, &saved))));
    }

    /// The file is read anew, so this also shows a change to the theme in use.
    pub fn choose_theme(&mut self, name: String) {
        match self.setup.theme.switched_to(&name, &self.setup.config.folders) {
            Ok(theme) => {
                self.adjust(move |setup| setup.theme = theme);
                self.effect(Effect::Store(Box::new(move |folders| {
                    Config::save_theme(folders, &name)
                })));
            }
            Err(error) => self.complain(error.to_string()),
        }
    }
}
