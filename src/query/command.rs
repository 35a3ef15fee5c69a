//! A query as commands for the HBase shell or for `spyhop scan`: one for each range of keys.

use super::Query;
use super::ruby::quoted;
use super::shell::filter_for_shell;
use super::syntax::literal;
use crate::client::KeyRange;
use crate::lens::escape;

impl Query {
    /// The start and stop keys as both kinds of command take them, and the filter.
    fn bounds<'a>(&self, keys: &'a KeyRange) -> ([&'a [u8]; 2], String) {
        let (low, high) = (keys.start(), keys.end().unwrap_or_default());
        let mut filters = Vec::new();
        let mut bounds = [low, high];
        // Reversed, the high key is included and the low one is not.
        if self.is_reversed {
            bounds = [
                high.strip_suffix(&[0]).unwrap_or(high),
                low.strip_suffix(&[0]).unwrap_or_default(),
            ];
            if !high.is_empty() && bounds[0] == high {
                filters.push(format!("RowFilter(<, 'binary:{}')", literal(high)));
            }
            if !low.is_empty() && bounds[1].is_empty() {
                filters.push(format!("InclusiveStopFilter('{}')", literal(low)));
            }
        }
        let own = self.filter.iter().map(|(text, _)| text);
        let is_alone = filters.is_empty();
        filters.extend(own.map(|text| if is_alone { text.clone() } else { format!("({text})") }));
        (bounds, filters.join(" AND "))
    }

    fn column_names(&self) -> impl Iterator<Item = Vec<u8>> {
        self.columns.iter().map(|(family, qualifier)| match qualifier {
            Some(qualifier) => [&family[..], qualifier].join(&b':'),
            None => family.clone(),
        })
    }

    /// The shell takes what follows a second colon for a way to print, and so another column.
    pub fn suits_shell(&self) -> bool {
        self.columns.iter().flat_map(|(_, qualifier)| qualifier).all(|own| !own.contains(&b':'))
    }

    pub fn shell_commands(&self) -> String {
        let command = |keys: &KeyRange| {
            let ([start, stop], mut filter) = self.bounds(keys);
            // Servers refuse the shell a reversed scan whose filter needs only some families.
            if self.is_reversed
                && self.filter.iter().any(|own| own.1.tested_columns().next().is_some())
            {
                filter = format!("({filter}) AND PrefixFilter('')");
            }
            let text = |bytes: &[u8]| (!bytes.is_empty()).then(|| quoted(bytes));
            let columns: Vec<_> = self.column_names().map(|name| quoted(&name)).collect();
            let options = [
                ("STARTROW", text(start)),
                ("STOPROW", text(stop)),
                ("COLUMNS", (!columns.is_empty()).then(|| format!("[{}]", columns.join(", ")))),
                ("FILTER", text(&filter_for_shell(&filter))),
                (
                    "TIMERANGE",
                    self.time.as_ref().map(|time| format!("[{}, {}]", time.start, time.end)),
                ),
                ("VERSIONS", self.versions.map(|count| count.to_string())),
                ("LIMIT", self.limit.map(|count| count.to_string())),
                ("REVERSED", self.is_reversed.then(|| "true".into())),
                ("RAW", self.is_raw.then(|| "true".into())),
            ];
            let options = options
                .into_iter()
                .filter_map(|(name, value)| Some(format!("{name} => {}", value?)));
            match options.collect::<Vec<_>>().join(", ") {
                none if none.is_empty() => format!("scan '{}'", self.table),
                options => format!("scan '{}', {{{options}}}", self.table),
            }
        };
        self.stored_ranges().iter().map(command).collect::<Vec<_>>().join("\n")
    }

    /// `cluster` is `-c` and the other flags that reach it.
    pub fn spyhop_commands(&self, cluster: &[String]) -> String {
        let command = |keys: &KeyRange| {
            let ([start, stop], filter) = self.bounds(keys);
            let mut options =
                vec![("start", escape(start)), ("stop", escape(stop)), ("filter", filter)];
            if *keys == KeyRange::prefix(keys.start()) {
                let filter = self.filter.clone().map(|own| own.0).unwrap_or_default();
                options = vec![("prefix", escape(keys.start())), ("filter", filter)];
            }
            options.extend(self.column_names().map(|name| ("column", escape(&name))));
            options.extend(self.time.iter().map(|time| ("time-range", format!("{time:?}"))));
            options.extend(self.versions.map(|count| ("versions", count.to_string())));
            options.extend(self.limit.map(|count| ("limit", count.to_string())));
            let words = ["spyhop"].into_iter().chain(cluster.iter().map(String::as_str));
            let mut words: Vec<_> = words.chain(["scan", self.table.as_str()]).map(posix).collect();
            let given = options.into_iter().filter(|(_, value)| !value.is_empty());
            words.extend(given.map(|(name, value)| format!("--{name}={}", posix(&value))));
            words.extend(self.is_reversed.then(|| "--reversed".into()));
            words.extend(self.is_raw.then(|| "--raw".into()));
            words.join(" ")
        };
        self.stored_ranges().iter().map(command).collect::<Vec<_>>().join("\n")
    }
}

/// One word for a POSIX shell.
fn posix(word: &str) -> String {
    match word.chars().all(|c| c.is_ascii_alphanumeric() || "+,-./:@_".contains(c)) {
        true => word.into(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}
