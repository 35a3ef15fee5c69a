//! The styles that the interface draws with, and how a theme is chosen and loaded.

use std::collections::BTreeSet;

use ratatui::style::{Color, Modifier, Style};

use super::theme_file::{ThemeFile, parse_colour};
use crate::config::{ConnectionSettings, Error, Folders, read_toml};

const BUILT_IN: [(&str, &str); 4] = [
    ("terminal", include_str!("../../themes/terminal.toml")),
    ("dark", include_str!("../../themes/dark.toml")),
    ("light", include_str!("../../themes/light.toml")),
    ("colourblind", include_str!("../../themes/colourblind.toml")),
];

/// A style for each role. `themes/terminal.toml` says what each role is used for.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Theme {
    pub text: Style,
    pub muted: Style,
    pub accent: Style,
    pub border: Style,
    pub focus: Style,
    pub heading: Style,
    pub key: Style,
    pub number: Style,
    pub selection: Style,
    pub cursor: Style,
    pub good: Style,
    pub warning: Style,
    pub danger: Style,
    pub locked: Style,
    pub unlocked: Style,
    pub cool: Style,
    pub mild: Style,
    pub warm: Style,
    pub hot: Style,
    /// This is `false` when `NO_COLOR` is set.
    pub uses_colour: bool,
}

impl Theme {
    /// Loads a theme from up to three layers: the `terminal` theme, the built-in theme of this
    /// name, and the user's `themes/NAME.toml`. Each layer replaces only the roles that it sets.
    pub fn load(name: &str, folders: &Folders, uses_colour: bool) -> Result<Self, Error> {
        let path = folders.config.join("themes").join(format!("{name}.toml"));
        let built_in = |name| {
            let (_, text) = BUILT_IN.iter().find(|(known, _)| *known == name)?;
            toml::from_str::<ThemeFile>(text).ok()
        };
        let chosen = [built_in(name), read_toml(&path)?];
        if chosen.iter().all(Option::is_none) {
            return Err(Error::NoTheme {
                name: name.into(),
                known: Self::names(folders).join(", "),
            });
        }
        // Without colour only the `terminal` theme is used, since no other keeps the roles
        // distinct.
        let chosen = chosen.into_iter().flatten().filter(|_| uses_colour);
        let mut theme = Self { uses_colour, ..Self::default() };
        for layer in built_in("terminal").into_iter().chain(chosen) {
            layer.apply_to(&mut theme, &path)?;
        }
        Ok(theme)
    }

    /// Returns the names of the built-in themes and of the user's, sorted.
    pub fn names(folders: &Folders) -> Vec<String> {
        let files =
            std::fs::read_dir(folders.config.join("themes")).into_iter().flatten().flatten();
        let user_themes = files
            .filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".toml")?.to_owned()));
        let names = user_themes.chain(BUILT_IN.map(|(name, _)| name.into()));
        BTreeSet::from_iter(names).into_iter().collect()
    }

    /// Parses the `colour` setting of a context.
    pub fn context_colour(context: &ConnectionSettings) -> Result<Option<Color>, String> {
        context.colour.as_deref().map(parse_colour).transpose()
    }

    /// Returns the style of a cluster's name, which is a badge if its context sets a colour.
    pub fn cluster_name_style(&self, context: &ConnectionSettings) -> Style {
        let badge = self.heading.add_modifier(Modifier::REVERSED);
        match Self::context_colour(context) {
            Ok(Some(colour)) if self.uses_colour => badge.fg(colour),
            Ok(Some(_)) => badge,
            _ => self.heading,
        }
    }

    /// Returns the style for a value that is this share, from 0 to 1, of the greatest value.
    pub fn heat(&self, share: f64) -> Style {
        match share {
            ..0.1 => self.cool,
            ..0.4 => self.mild,
            ..0.7 => self.warm,
            _ => self.hot,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Stores `text` as a user's theme, and loads it.
    fn load_user_theme(text: &str) -> Result<Theme, String> {
        let home = tempfile::tempdir().unwrap();
        std::fs::create_dir(home.path().join("themes")).unwrap();
        std::fs::write(home.path().join("themes/custom.toml"), text).unwrap();
        Theme::load("custom", &Folders::under(home.path()), true).map_err(|error| error.to_string())
    }

    #[test]
    fn a_users_theme_changes_only_the_roles_that_it_sets() {
        let home = tempfile::tempdir().unwrap();
        for (name, _) in BUILT_IN {
            assert!(
                Theme::load(name, &Folders::under(home.path()), true).unwrap().hot.fg.is_some()
            );
        }
        let load = |roles: &str| load_user_theme(&format!("[roles]\n{roles}"));
        let theme = load("hot = 'bold #010203'").unwrap();
        assert_eq!((theme.hot.fg, theme.cool.fg), (Some(Color::Rgb(1, 2, 3)), Some(Color::Blue)));
        assert!(load("hott = 'red'").unwrap_err().contains("`hott`"));
        assert!(load("hot = 'rde'").unwrap_err().contains("`rde`"));
    }

    #[test]
    fn a_stored_theme_of_format_1_sets_every_role() {
        let plain = Style::new();
        let indexed = |index| plain.fg(Color::Indexed(index));
        let expected = Theme {
            text: plain.fg(Color::Rgb(1, 2, 3)).bg(Color::Rgb(4, 5, 6)),
            muted: indexed(101).add_modifier(Modifier::DIM),
            accent: indexed(102).add_modifier(Modifier::ITALIC),
            border: indexed(103).add_modifier(Modifier::UNDERLINED),
            focus: indexed(104).add_modifier(Modifier::REVERSED),
            heading: indexed(105).add_modifier(Modifier::BOLD),
            key: plain.fg(Color::LightRed),
            number: plain.fg(Color::DarkGray),
            selection: plain.bg(Color::Indexed(106)),
            cursor: plain
                .fg(Color::Black)
                .bg(Color::Yellow)
                .add_modifier(Modifier::BOLD | Modifier::ITALIC),
            good: indexed(107),
            warning: indexed(108),
            danger: indexed(109),
            locked: indexed(110),
            unlocked: plain,
            cool: indexed(111),
            mild: indexed(112),
            warm: indexed(113),
            hot: indexed(114),
            uses_colour: true,
        };
        assert_eq!(load_user_theme(include_str!("../../tests/formats/theme-1.toml")), Ok(expected));
    }
}
