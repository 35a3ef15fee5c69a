//! Removes erased rows from the journal. Each leaves an empty line in its place, so that the other
//! rows keep their numbers and can still be undone.

use serde_json::{Value, json};

use super::{Error, Journal, RowStatus};
use crate::client::TableName;
use crate::lens::unescape;

const ERASED_SUMMARY: &str = "an erased row";

fn to_key(field: &Value) -> Option<Vec<u8>> {
    unescape(field.as_str()?).ok().filter(|key| !key.is_empty())
}

impl Journal {
    /// Passes the key of every row of the table that the journal holds to `on_key`.
    pub fn for_each_key(
        &self,
        (cluster_id, table): (&str, &TableName),
        mut on_key: impl FnMut(Vec<u8>),
    ) -> Result<(), Error> {
        for id in self.folder.ids()? {
            for row in self.rows_on_cluster(id, cluster_id).unwrap_or_default() {
                to_key(&row["row"])
                    .filter(|_| is_of(&row, table))
                    .into_iter()
                    .for_each(&mut on_key);
            }
        }
        Ok(())
    }

    /// Removes the rows for which `is_erased` holds. Returns the number of entries that had any, and
    /// the errors of those that cannot be read, and so may still hold such a row.
    pub fn erase(
        &self,
        (cluster_id, table): (&str, &TableName),
        is_erased: impl Fn(&[u8]) -> bool,
    ) -> Result<(usize, Vec<Error>), Error> {
        let (mut changed, mut unreadable) = (0, Vec::new());
        let holds_erased_key = |field: &Value| to_key(field).is_some_and(|key| is_erased(&key));
        for id in self.folder.ids()? {
            let mut rows = match self.rows_on_cluster(id, cluster_id) {
                Ok(rows) => rows,
                Err(Error::NoEntry(_)) => continue,
                Err(error) => {
                    unreadable.push(error);
                    continue;
                }
            };
            let (mut erased, mut has_changed) = (Vec::new(), false);
            for (index, row) in rows.iter_mut().enumerate().filter(|(_, row)| is_of(row, table)) {
                if holds_erased_key(&row["row"]) {
                    *row = json!({ "table": row["table"], "row": "", "effects": [] });
                    erased.push(index);
                } else if holds_erased_key(&row["table_identity"]["region"][0]) {
                    row["table_identity"]["region"] = Value::Null;
                    has_changed = true;
                }
            }
            if has_changed || !erased.is_empty() {
                let mut header: Value = self.folder.read_header(id, 1..=super::VERSION)?;
                if erased.first() == Some(&0) {
                    header["summary"] = ERASED_SUMMARY.into();
                }
                // The marks come first, so that no undo ever sees an empty row as one to take back.
                self.set_statuses(id, erased.iter().map(|&row| (row, RowStatus::Erased, None)));
                rows.insert(0, header);
                self.folder.rewrite(id, &rows)?;
                changed += 1;
            }
        }
        self.folder.remove_abandoned_files()?;
        Ok((changed, unreadable))
    }

    /// The rows are read as plain JSON, so that those of any format are written back as they were.
    fn rows_on_cluster(&self, id: u64, cluster_id: &str) -> Result<Vec<Value>, Error> {
        match self.read_header(id)?.cluster_id == cluster_id {
            true => self.folder.read_body(id),
            false => Ok(Vec::new()),
        }
    }
}

fn is_of(row: &Value, table: &TableName) -> bool {
    row["table"].as_str().and_then(|name| name.parse().ok()).as_ref() == Some(table)
}
