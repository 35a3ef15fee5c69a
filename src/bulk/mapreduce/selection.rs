//! Writes a query as the options of HBase's jobs. What a job cannot express is refused, so that it
//! never takes more than was selected.

use crate::bulk::job::invalid;
use crate::bulk::selection::{has_conditions, stored_ranges};
use crate::change::Error;
use crate::client::KeyRange;

use crate::lens::format_bytes;
use crate::query::{ColumnChoice, Query};

pub struct JobSelection<'a> {
    query: &'a Query,
    ranges: Vec<KeyRange>,
}

fn cannot<T>(job: &str, what: &str) -> Result<T, Error> {
    invalid(format!("{job} cannot {what}: leave that out, or leave out --engine mapreduce"))
}

/// Escapes every byte that a job or its launcher could take for a separator.
fn escaped(key: &[u8]) -> String {
    let escape = |&byte: &u8| match byte.is_ascii_alphanumeric() || b"-_.".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("\\x{byte:02X}"),
    };
    key.iter().map(escape).collect()
}

fn hex(key: &[u8]) -> String {
    key.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The jobs take names as plain text, between commas and colons, in the launcher's locale.
fn plain_name(job: &str, name: &[u8]) -> Result<String, Error> {
    let is_plain = |byte: &u8| byte.is_ascii_graphic() && !b",:".contains(byte);
    match name.iter().all(is_plain) && name.first().is_some_and(|&first| first != b'-') {
        true => Ok(String::from_utf8_lossy(name).into()),
        false => cannot(job, &format!("take the name `{}`", format_bytes(name))),
    }
}

impl<'a> JobSelection<'a> {
    pub fn new(query: &'a Query) -> Self {
        Self { query, ranges: stored_ranges(query) }
    }

    /// Refuses what no job can express, and returns the options for the range of time.
    fn check(&self, job: &str) -> Result<Vec<String>, Error> {
        let query = self.query;
        if has_conditions(query) {
            return cannot(job, "apply a filter or a comparison");
        } else if query.limit.is_some() {
            return cannot(job, "stop at a number of rows");
        } else if self.ranges.is_empty()
            || query.time_range.as_ref().is_some_and(|time| time.is_empty())
        {
            return invalid("the selection is empty");
        }
        let times = query.time_range.iter();
        Ok(times
            .flat_map(|time| {
                [format!("--starttime={}", time.start), format!("--endtime={}", time.end)]
            })
            .collect())
    }

    /// Returns the options that CopyTable and HashTable share. They differ in how a key is written.
    fn options(&self, job: &str, write_key: fn(&[u8]) -> String) -> Result<Vec<String>, Error> {
        let mut options = self.check(job)?;
        let [keys] = &self.ranges[..] else { return cannot(job, "read several ranges of keys") };
        let start = Some(keys.start()).filter(|start| !start.is_empty());
        options.extend(start.map(|key| format!("--startrow={}", write_key(key))));
        options.extend(keys.end().map(|key| format!("--stoprow={}", write_key(key))));
        // CopyTable would read `d:a` as the family `d`, renamed to `a`.
        let family = |(family, qualifier): &ColumnChoice| match qualifier {
            Some(_) => cannot(job, "choose single columns, only whole families"),
            None => plain_name(job, family),
        };
        let families =
            self.query.stored_columns().iter().map(family).collect::<Result<Vec<_>, _>>()?;
        options
            .extend((!families.is_empty()).then(|| format!("--families={}", families.join(","))));
        options
            .push(format!("--versions={}", self.query.versions.unwrap_or(1).min(i32::MAX as u32)));
        Ok(options)
    }

    pub fn copy_table_options(&self) -> Result<Vec<String>, Error> {
        let mut options = self.options("CopyTable", escaped)?;
        options.extend(self.query.is_raw.then(|| "--all.cells".into()));
        Ok(options)
    }

    pub fn hash_table_options(&self) -> Result<Vec<String>, Error> {
        self.options("HashTable", hex)
    }

    /// Returns what follows the table's name.
    pub fn row_counter_arguments(&self) -> Result<Vec<String>, Error> {
        const JOB: &str = "RowCounter";
        let mut arguments = self.check(JOB)?;
        if self.query.is_raw {
            return cannot(JOB, "count deleted rows");
        }
        if self.ranges != [KeyRange::all()] {
            let bounds = |keys: &KeyRange| {
                [keys.start(), keys.end().unwrap_or_default()].map(escaped).join(",")
            };
            // Before HBase 2.3, RowCounter misreads a range that is not its first option.
            arguments.insert(
                0,
                format!("--range={}", Vec::from_iter(self.ranges.iter().map(bounds)).join(";")),
            );
        }
        if self.query.sql_table.is_some() && !self.query.columns.is_empty() {
            return cannot(JOB, "choose the columns of a Phoenix table");
        }
        for (family, qualifier) in self.query.stored_columns() {
            let names =
                [Some(family), qualifier].into_iter().flatten().map(|name| plain_name(JOB, &name));
            arguments.push(names.collect::<Result<Vec<_>, _>>()?.join(":"));
        }
        Ok(arguments)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn query(change: impl FnOnce(&mut Query)) -> Query {
        let mut query = Query::new("t".parse().unwrap(), KeyRange::prefix(b"a, \xFF"));
        change(&mut query);
        query.for_paging()
    }

    fn each_job(query: &Query) -> [Result<String, String>; 3] {
        let selection = JobSelection::new(query);
        [
            selection.copy_table_options(),
            selection.hash_table_options(),
            selection.row_counter_arguments(),
        ]
        .map(|words| words.map(|words| words.join(" ")).map_err(|error| error.to_string()))
    }

    #[test]
    fn each_job_gets_the_keys_in_its_own_notation() {
        let query = query(|query| {
            (query.time_range, query.columns) = (Some(5..9), vec![(b"d".into(), None)]);
            query.add_filter("", "PrefixFilter('a')".parse().unwrap());
        });
        let time = "--starttime=5 --endtime=9";
        assert_eq!(
            each_job(&query).map(Result::unwrap),
            [
                format!(
                    r"{time} --startrow=a\x2C\x20\xFF --stoprow=a\x2C\x21 --families=d --versions=1"
                ),
                format!("{time} --startrow=612c20ff --stoprow=612c21 --families=d --versions=1"),
                format!(r"--range=a\x2C\x20\xFF,a\x2C\x21 {time} d"),
            ]
        );
    }

    #[test]
    fn what_a_job_cannot_express_is_refused() {
        let refused = |change: fn(&mut Query)| each_job(&query(change)).map(|words| words.is_err());
        assert_eq!(refused(|query| query.limit = Some(5)), [true; 3]);
        assert_eq!(refused(|query| query.keys = vec![KeyRange::of_region(b"b", b"a")]), [true; 3]);
        assert_eq!(refused(|query| query.columns = vec![(b"d,e".into(), None)]), [true; 3]);
        assert_eq!(refused(|query| query.columns = vec![(b"d".into(), Some(vec![]))]), [true; 3]);
        assert_eq!(
            refused(|query| query.add_filter("", "KeyOnlyFilter()".parse().unwrap())),
            [true; 3]
        );
        let two_prefixes = |query: &mut Query| {
            query.add_filter("", "PrefixFilter('a') OR PrefixFilter('b')".parse().unwrap());
        };
        assert_eq!(refused(two_prefixes), [true; 3]);
        assert_eq!(
            refused(|query| query.columns = vec![(b"d".into(), Some(b"a".into()))]),
            [true, true, false]
        );
        assert_eq!(refused(|query| query.buckets = Some(2)), [true, true, false]);
    }
}
