//! Styles by role, from TOML.

use std::collections::{BTreeMap, BTreeSet};

use ratatui::style::{Color, Modifier, Style};
use serde::Deserialize;

use crate::config::{Context, Error, Folders, mistake, read_toml};

const BUILT_IN: [(&str, &str); 4] = [
    ("terminal", include_str!("../../themes/terminal.toml")),
    ("dark", include_str!("../../themes/dark.toml")),
    ("light", include_str!("../../themes/light.toml")),
    ("colourblind", include_str!("../../themes/colourblind.toml")),
];

#[derive(Default, Deserialize)]
struct ThemeFile {
    roles: BTreeMap<String, String>,
}

macro_rules! theme {
    ($($role:ident),*) => {
        #[derive(Debug, Default)]
        pub struct Theme {
            $(pub $role: Style,)*
            in_colour: bool,
        }

        impl Theme {
            fn role(&mut self, name: &str) -> Option<&mut Style> {
                match name {
                    $(stringify!($role) => Some(&mut self.$role),)*
                    _ => None,
                }
            }
        }
    };
}

theme! {
    text, muted, accent, border, focus, heading, key, number, selection, cursor,
    good, warning, danger, locked, unlocked, cool, mild, warm, hot
}

impl Theme {
    /// The user's `themes/NAME.toml`, laid over the built-in theme of that name or the default.
    pub fn load(name: &str, folders: &Folders, in_colour: bool) -> Result<Self, Error> {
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
        // Only the default tells its roles apart without colour.
        let layers = built_in("terminal").into_iter();
        let layers = layers.chain(chosen.into_iter().flatten().filter(|_| in_colour));
        let mut theme = Self { in_colour, ..Self::default() };
        for (role, text) in layers.flat_map(|file| file.roles) {
            let mistake = |cause: String| mistake(&path, &["roles", &role], &cause);
            let style = parse_style(&text).map_err(mistake)?;
            *theme.role(&role).ok_or_else(|| mistake(format!("`{role}` is not a role")))? =
                if in_colour { style } else { Style { fg: None, bg: None, ..style } };
        }
        Ok(theme)
    }

    pub fn switched_to(&self, name: &str, folders: &Folders) -> Result<Self, Error> {
        Self::load(name, folders, self.in_colour)
    }

    pub fn names(folders: &Folders) -> Vec<String> {
        let files =
            std::fs::read_dir(folders.config.join("themes")).into_iter().flatten().flatten();
        let own = files
            .filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".toml")?.to_owned()));
        BTreeSet::from_iter(own.chain(BUILT_IN.map(|(name, _)| name.into()))).into_iter().collect()
    }

    pub fn colour_of(context: &Context) -> Result<Option<Color>, String> {
        context.colour.as_deref().map(colour).transpose()
    }

    /// For a cluster's name.
    pub fn of_cluster(&self, context: &Context) -> Style {
        let badge = self.heading.add_modifier(Modifier::REVERSED);
        match Self::colour_of(context) {
            Ok(Some(colour)) if self.in_colour => badge.fg(colour),
            Ok(Some(_)) => badge,
            _ => self.heading,
        }
    }

    /// For a share of the greatest value, from 0 to 1.
    pub fn heat(&self, share: f64) -> Style {
        match share {
            ..0.1 => self.cool,
            ..0.4 => self.mild,
            ..0.7 => self.warm,
            _ => self.hot,
        }
    }
}

fn colour(word: &str) -> Result<Color, String> {
    word.parse().map_err(|_| format!("`{word}` is not a colour"))
}

/// Such as `bold red on #102030`.
fn parse_style(text: &str) -> Result<Style, String> {
    let mut style = Style::new();
    let mut words = text.split_whitespace();
    while let Some(word) = words.next() {
        style = match word {
            "bold" => style.add_modifier(Modifier::BOLD),
            "dim" => style.add_modifier(Modifier::DIM),
            "italic" => style.add_modifier(Modifier::ITALIC),
            "underline" => style.add_modifier(Modifier::UNDERLINED),
            "reverse" => style.add_modifier(Modifier::REVERSED),
            "on" => style.bg(colour(words.next().unwrap_or_default())?),
            _ => style.fg(colour(word)?),
        };
    }
    Ok(style)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_theme_changes_only_what_it_names() {
        let home = tempfile::tempdir().unwrap();
        let folders = Folders::under(home.path());
        for (name, _) in BUILT_IN {
            assert!(Theme::load(name, &folders, true).unwrap().hot.fg.is_some());
        }
        std::fs::create_dir(home.path().join("themes")).unwrap();
        let load = |roles: &str| {
            std::fs::write(home.path().join("themes/own.toml"), format!("[roles]\n{roles}"))
                .unwrap();
            Theme::load("own", &folders, true).map_err(|error| error.to_string())
        };
        let theme = load("hot = 'bold #010203'").unwrap();
        assert_eq!((theme.hot.fg, theme.cool.fg), (Some(Color::Rgb(1, 2, 3)), Some(Color::Blue)));
        assert!(load("hott = 'red'").unwrap_err().contains("`hott`"));
        assert!(load("hot = 'rde'").unwrap_err().contains("`rde`"));
    }
}
