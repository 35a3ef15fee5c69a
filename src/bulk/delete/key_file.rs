//! A file of row keys, one on each line, with the HBase shell's escapes.

use crate::client::{KeyRange, MAX_KEY_LEN};
use crate::lens::{TableLenses, parse_whole_key};
use crate::query::Query;
use crate::transfer::{Line, Lines};

const MAX_KEYS: usize = 1_000_000;

/// The lines that are not empty, each with its number.
pub struct KeyFile(Vec<(u64, String)>);

impl KeyFile {
    pub fn read(mut lines: Lines) -> Result<Self, String> {
        let mut keys = Vec::new();
        while let Some(line) = lines.read().map_err(|bad| bad.to_string())?.map(Line::without_bom) {
            let text = line.text;
            let problem = match text {
                _ if text.trim().is_empty() => continue,
                _ if keys.len() == MAX_KEYS => "the limit is a million keys: split the file",
                _ if text.contains(char::is_control) => {
                    r"it has a tab or another control character: give only the key, with escapes such as \x09"
                }
                // Such a key would match no row, and an erasure would then seem complete.
                _ if text.trim() != text => {
                    r"it begins or ends with a space: remove that, or write \x20 if the key has one"
                }
                _ if ['"', '\''].iter().any(|&quote| {
                    text.starts_with(quote) && text.trim_end_matches(',').ends_with(quote)
                }) =>
                {
                    r"it is in quotes: remove them, or write \x22 or \x27 if the key has them"
                }
                _ => {
                    keys.push((line.number, text.into()));
                    continue;
                }
            };
            return Err(line.bad(problem).to_string());
        }
        if keys.is_empty() {
            Err("it holds no key, so nothing was deleted".into())
        } else {
            Ok(Self(keys))
        }
    }

    /// Narrows the query to those of the keys that its ranges hold.
    pub fn narrow(&self, query: &mut Query, lenses: &TableLenses) -> Result<(), String> {
        let ranges = query.stored_ranges();
        let mut keys = Vec::new();
        for (number, text) in &self.0 {
            let key = parse_whole_key(text, lenses.layout()).and_then(|key| match key.len() {
                1..=MAX_KEY_LEN => Ok(key),
                _ => Err(format!("a row key is 1 to {MAX_KEY_LEN} bytes long")),
            });
            let key = key.map_err(|problem| format!("line {number}: {problem}"))?;
            keys.extend(
                ranges.iter().any(|range| range.contains(&key)).then(|| KeyRange::only(&key)),
            );
        }
        query.buckets = None;
        query.set_keys(keys);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys(text: &'static str, within: KeyRange) -> Result<Vec<KeyRange>, String> {
        let mut query = Query::new("t".parse().unwrap(), within);
        KeyFile::read(Lines::new(text.as_bytes()))?.narrow(&mut query, &TableLenses::default())?;
        Ok(query.keys)
    }

    #[test]
    fn keys_are_sorted_and_distinct_however_the_file_was_saved() {
        let text = "\u{FEFF}b\r\n\r\na\\x00 c\r\nb\r\n  \r\nz";
        assert_eq!(
            keys(text, KeyRange::all().below(b"z")).unwrap(),
            [KeyRange::only(b"a\0 c"), KeyRange::only(b"b")]
        );
    }

    #[test]
    fn a_line_that_may_not_be_the_key_that_is_meant_is_refused() {
        for (text, cause) in [
            ("\n\n", "no key"),
            ("a\nb ", "line 2: it begins or ends"),
            ("a\td:x\t1", "a tab"),
            ("\"a\"", "in quotes"),
            ("'a',", "in quotes"),
            ("a\n\\x0", "line 2"),
        ] {
            assert!(keys(text, KeyRange::all()).unwrap_err().contains(cause), "{text}");
        }
    }
}
