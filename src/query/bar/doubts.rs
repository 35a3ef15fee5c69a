//! Finds the slips that make a query select more rows. A read only shows those rows, but a delete must
//! not take them.

use crate::client::KeyRange;

#[derive(Default)]
pub struct Doubts<'a> {
    found: Option<String>,
    /// The first key that is neither quoted nor marked as a prefix or a range.
    bare_key: Option<&'a str>,
    key_terms: usize,
    has_range: bool,
    is_after_and: bool,
}

impl<'a> Doubts<'a> {
    /// Takes the text of the next term, and the keys that it adds to the query.
    pub fn add_term(&mut self, term: &'a str, keys: Option<&KeyRange>) {
        // This is what is left when a script's variable is not set.
        let operand = term.rsplit([' ', '=', '<', '>']).next();
        if matches!(operand, Some("*" | "**" | ".." | "''*" | "\"\"*")) {
            self.found = Some("a prefix or a range in the query is empty, and would take every row: leave it out if that is meant".into());
        }
        if let Some(keys) = keys {
            if self.is_after_and && self.key_terms > 0 {
                self.found = Some(format!(
                    "`and {term}` would add its rows to the others: leave out `and` if that is meant"
                ));
            }
            let is_marked =
                term.starts_with(['\'', '"', '{']) || term.ends_with('*') || term.contains("..");
            self.bare_key = self.bare_key.or((!is_marked).then_some(term));
            self.key_terms += 1;
            self.has_range |= !keys.is_one_key();
        }
        self.is_after_and = term.eq_ignore_ascii_case("and");
    }

    /// A mistyped condition is read as keys, and then no longer narrows the range beside it.
    pub fn finish(self) -> Option<String> {
        let bare_key = self.bare_key.filter(|_| self.has_range && self.key_terms > 1);
        self.found.or(bare_key.map(|key| {
            format!("`{key}` is read as one more row key, so it does not narrow the other rows: write a condition as COLUMN = VALUE, or put a key in quotes")
        }))
    }
}
