//! A folder of numbered entries. The journal and the history are both stored this way.
//!
//! An entry is the file `ID.jsonl`, whose first line holds the format's `version`. The file is
//! synced before the change is sent, and only an erasure modifies it. The outcome is appended to a second
//! file, `ID.marks`, whose lines are called marks.
//!
//! An entry can be continued by later parts, each stored like an entry. A third file, `ID.part`,
//! then holds the id of the first. Parts have limits of their own, so that however many there are,
//! they push out no other entry.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const EXTENSIONS: [&str; 3] = ["marks", "jsonl", "part"];
/// A folder keeps this many times as many parts as entries.
const PARTS_PER_ENTRY: usize = 10;
const ABANDONED_AFTER: std::time::Duration = std::time::Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{} cannot be written: {cause}", .folder.display())]
    Unwritable { folder: PathBuf, cause: io::Error },
    #[error("{}: {cause}", .path.display())]
    Unreadable { path: PathBuf, cause: String },
    #[error("there is no entry {0}")]
    NoEntry(u64),
}

/// When a folder exceeds either limit, its oldest entries are removed. The newest always stays.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub entries: usize,
    pub bytes: u64,
}

impl Limits {
    pub const NONE: Self = Self { entries: usize::MAX, bytes: u64::MAX };
}

/// The ids of an entry that is written in parts.
#[derive(Debug, Clone, Copy)]
pub struct Parts {
    pub first: u64,
    pub last: u64,
}

#[derive(Debug, Clone)]
pub struct EntryFolder {
    pub path: PathBuf,
    pub limits: Limits,
}

impl EntryFolder {
    fn file_path(&self, id: u64, extension: &str) -> PathBuf {
        self.path.join(format!("{id:06}.{extension}"))
    }

    /// Returns the ids of all entries, newest first.
    pub fn ids(&self) -> Result<Vec<u64>, Error> {
        self.list_ids(".jsonl").map_err(|error| unreadable(&self.path, error))
    }

    fn list_ids(&self, ending: &str) -> io::Result<Vec<u64>> {
        let files = match fs::read_dir(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            files => files?,
        };
        let id = |file: fs::DirEntry| file.file_name().to_str()?.strip_suffix(ending)?.parse().ok();
        let mut ids: Vec<u64> = files.flatten().filter_map(id).collect();
        ids.sort_by(|a, b| b.cmp(a));
        Ok(ids)
    }

    fn create_folder(&self) -> io::Result<()> {
        let mut folders = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
        folders.recursive(true).create(&self.path)
    }

    fn unwritable(&self, cause: io::Error) -> Error {
        Error::Unwritable { folder: self.path.clone(), cause }
    }

    /// Writes a new entry, and returns its id once the entry is on the disk.
    pub fn add(
        &self,
        header: &impl Serialize,
        lines: impl Iterator<Item: Serialize>,
    ) -> Result<u64, Error> {
        self.write(header, lines, None).map_err(|cause| self.unwritable(cause))
    }

    /// Like [`Self::add`], but continues an entry.
    pub fn add_part(
        &self,
        header: &impl Serialize,
        lines: impl Iterator<Item: Serialize>,
        earlier: Parts,
    ) -> Result<u64, Error> {
        self.write(header, lines, Some(earlier)).map_err(|cause| self.unwritable(cause))
    }

    fn write(
        &self,
        header: &impl Serialize,
        mut lines: impl Iterator<Item: Serialize>,
        earlier: Option<Parts>,
    ) -> io::Result<u64> {
        self.create_folder()?;
        // A temporary file is readable only by its owner, and the entry keeps that mode.
        let mut out = BufWriter::new(tempfile::NamedTempFile::new_in(&self.path)?);
        write_line(&mut out, header)?;
        lines.try_for_each(|line| write_line(&mut out, &line))?;
        let mut file = out.into_inner()?;
        file.as_file().sync_all()?;
        // Listing the folder for each part would make a long script slower and slower.
        let older =
            earlier.map_or_else(|| self.list_ids(".jsonl"), |parts| Ok(vec![parts.last]))?;
        let mut id = older.first().map_or(1, |newest| newest.saturating_add(1));
        // Another spyhop may take the number first.
        while let Err(failure) = file.persist_noclobber(self.file_path(id, "jsonl")) {
            if failure.error.kind() != io::ErrorKind::AlreadyExists || id == u64::MAX {
                return Err(failure.error);
            }
            (file, id) = (failure.file, id + 1);
        }
        #[cfg(unix)]
        File::open(&self.path)?.sync_all()?;
        // An entry with this id may have been removed by hand, and the new entry must not inherit
        // its marks.
        let _ = fs::remove_file(self.file_path(id, "marks"));
        let _ = fs::remove_file(self.file_path(id, "part"));
        match earlier {
            Some(parts) => drop(fs::write(self.file_path(id, "part"), parts.first.to_string())),
            None => self.remove_oldest(id, &older),
        }
        Ok(id)
    }

    /// Replaces all the lines of an entry. Only an erasure does this.
    pub fn rewrite(&self, id: u64, lines: &[serde_json::Value]) -> Result<(), Error> {
        let write = || {
            let mut out = BufWriter::new(tempfile::NamedTempFile::new_in(&self.path)?);
            lines.iter().try_for_each(|line| write_line(&mut out, line))?;
            let file = out.into_inner()?;
            file.as_file().sync_all()?;
            Ok(file.persist(self.file_path(id, "jsonl")).map(drop)?)
        };
        write().map_err(|cause| self.unwritable(cause))
    }

    /// Removes the temporary files that killed processes have left. One that is being written is new.
    pub fn remove_abandoned_files(&self) -> Result<(), Error> {
        let is_abandoned = |file: &fs::DirEntry| {
            let age = file
                .metadata()
                .and_then(|file| file.modified())
                .ok()
                .and_then(|time| time.elapsed().ok());
            file.file_name().as_encoded_bytes().starts_with(b".tmp") && age > Some(ABANDONED_AFTER)
        };
        let mut files =
            fs::read_dir(&self.path).into_iter().flatten().flatten().filter(is_abandoned);
        files
            .try_for_each(|file| fs::remove_file(file.path()))
            .map_err(|cause| self.unwritable(cause))
    }

    /// Removes an entry with its marks. Only an erasure does this.
    pub fn remove(&self, id: u64) -> Result<(), Error> {
        let mut files = self.files_of(id).into_iter().filter(|path| path.exists());
        files.try_for_each(fs::remove_file).map_err(|cause| self.unwritable(cause))
    }

    fn files_of(&self, id: u64) -> [PathBuf; 3] {
        EXTENSIONS.map(|extension| self.file_path(id, extension))
    }

    /// Returns the bytes that an entry, or one part of it, takes on the disk.
    pub fn size_of(&self, id: u64) -> u64 {
        self.files_of(id).iter().flat_map(fs::metadata).map(|file| file.len()).sum()
    }

    fn remove_oldest(&self, newest: u64, older: &[u64]) {
        let part_ids = HashSet::<u64>::from_iter(self.list_ids(".part").unwrap_or_default());
        let mut entries = Limits { entries: 1, bytes: self.size_of(newest) };
        let (mut parts, mut removed) = (Limits { entries: 0, bytes: 0 }, Vec::new());
        let exceeds = |used: Limits, factor: usize| {
            used.entries > self.limits.entries.saturating_mul(factor)
                || used.bytes > self.limits.bytes
        };
        for &id in older {
            let is_part = part_ids.contains(&id);
            let used = if is_part { &mut parts } else { &mut entries };
            *used = Limits { entries: used.entries + 1, bytes: used.bytes + self.size_of(id) };
            if is_part && exceeds(parts, PARTS_PER_ENTRY) {
                // An entry that has lost a part must not look whole.
                let first = fs::read_to_string(self.file_path(id, "part")).ok();
                removed.extend(
                    first.and_then(|first| first.parse::<u64>().ok()).into_iter().chain([id]),
                );
            } else if exceeds(entries, 1) {
                removed.push(id);
            }
        }
        for path in removed.into_iter().flat_map(|id| self.files_of(id)) {
            let _ = fs::remove_file(path);
        }
    }

    /// Appends a mark to an entry. A failure is only logged, and the outcome then reads as unknown.
    pub fn append_mark(&self, id: u64, line: &impl Serialize) {
        self.append_marks(id, std::iter::once(line));
    }

    pub fn append_marks(&self, id: u64, mut lines: impl Iterator<Item: Serialize>) {
        let file = private_file_options().append(true).open(self.file_path(id, "marks"));
        let written = file.map(BufWriter::new).and_then(|mut out| {
            lines.try_for_each(|line| write_line(&mut out, &line))?;
            out.flush()
        });
        if let Err(error) = written {
            tracing::warn!(%error, "cannot mark an entry");
        }
    }

    /// Reads an entry's marks, oldest first. A line that a crash has cut short is skipped.
    pub fn read_marks<T: DeserializeOwned>(&self, id: u64) -> Vec<T> {
        let marks = fs::read_to_string(self.file_path(id, "marks")).unwrap_or_default();
        marks.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    /// Reads the entry's first line, and fails unless its version is among `versions`.
    pub fn read_header<T: DeserializeOwned>(
        &self,
        id: u64,
        versions: RangeInclusive<u32>,
    ) -> Result<T, Error> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let first = self.read_lines(id)?.next().transpose();
        let first = first.map_err(|error| self.damaged(id, error))?.unwrap_or_default();
        let damaged = |error| self.damaged(id, error);
        let Versioned { version } = serde_json::from_str(&first).map_err(damaged)?;
        if !versions.contains(&version) {
            let newest = versions.end();
            let cause = format!("it has version {version}, and this spyhop reads up to {newest}");
            return Err(unreadable(&self.file_path(id, "jsonl"), cause));
        }
        serde_json::from_str(&first).map_err(damaged)
    }

    /// Reads the entry's lines after the first.
    pub fn read_body<T: DeserializeOwned>(&self, id: u64) -> Result<Vec<T>, Error> {
        let parse = |line: io::Result<String>| Ok(serde_json::from_str(&line?)?);
        let body: io::Result<_> = self.read_lines(id)?.skip(1).map(parse).collect();
        body.map_err(|error| self.damaged(id, error))
    }

    fn read_lines(&self, id: u64) -> Result<io::Lines<BufReader<File>>, Error> {
        let path = self.file_path(id, "jsonl");
        match File::open(&path) {
            Ok(file) => Ok(BufReader::new(file).lines()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(Error::NoEntry(id)),
            Err(error) => Err(unreadable(&path, error)),
        }
    }

    pub fn damaged(&self, id: u64, cause: impl std::fmt::Display) -> Error {
        unreadable(&self.file_path(id, "jsonl"), format!("it is damaged: {cause}"))
    }

    /// Locks the folder until the returned file is dropped. Returns `None` if another process holds
    /// the lock.
    pub fn try_lock(&self) -> Result<Option<File>, Error> {
        let open = || private_file_options().write(true).open(self.path.join("lock"));
        let file =
            self.create_folder().and_then(|()| open()).map_err(|cause| self.unwritable(cause))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(fs::TryLockError::WouldBlock) => Ok(None),
            Err(fs::TryLockError::Error(cause)) => Err(self.unwritable(cause)),
        }
    }
}

/// Collects the entries that can be read, with the error of the last one that cannot.
pub fn collect_readable<T>(
    entries: impl Iterator<Item = Result<T, Error>>,
) -> (Vec<T>, Option<Error>) {
    let mut last_error = None;
    let entries = entries.filter_map(|entry| entry.map_err(|error| last_error = Some(error)).ok());
    (entries.collect(), last_error)
}

fn private_file_options() -> fs::OpenOptions {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true);
    options
}

fn write_line(out: &mut impl Write, line: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, line)?;
    out.write_all(b"\n")
}

fn unreadable(path: &Path, cause: impl ToString) -> Error {
    Error::Unreadable { path: path.into(), cause: cause.to_string() }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn folder(home: &tempfile::TempDir) -> EntryFolder {
        EntryFolder { path: home.path().join("f"), limits: Limits { entries: 4, bytes: 1000 } }
    }

    #[test]
    fn the_oldest_entries_are_removed_at_either_limit_but_never_the_newest() {
        let home = tempfile::tempdir().unwrap();
        let folder = folder(&home);
        let add = |bytes: usize| {
            folder.add(&json!({"version": 1}), std::iter::once("x".repeat(bytes))).unwrap();
            folder.ids().unwrap()
        };
        assert_eq!([0; 5].map(add)[4], [5, 4, 3, 2]);
        assert_eq!(add(600), [6, 5, 4, 3]);
        folder.append_mark(6, &"x".repeat(300));
        assert_eq!(add(100), [7]);
        assert_eq!(add(5000), [8]);
        assert_eq!(fs::read_dir(&folder.path).unwrap().count(), 1);
    }

    #[test]
    fn parts_push_out_only_other_parts_and_their_own_entry() {
        let home = tempfile::tempdir().unwrap();
        let (folder, header) = (folder(&home), json!({"version": 1}));
        let add = |part_count: usize| {
            let first = folder.add(&header, std::iter::empty::<u8>()).unwrap();
            (0..part_count).fold(first, |last, _| {
                folder.add_part(&header, std::iter::empty::<u8>(), Parts { first, last }).unwrap()
            })
        };
        assert_eq!([0, 30, 0].map(add), [1, 32, 33]);
        assert_eq!(folder.ids().unwrap().len(), 33);
        assert_eq!([20, 0].map(add), [54, 55]);
        let ids = folder.ids().unwrap();
        assert!([33, 34, 35].iter().all(|id| ids.contains(id)) && !ids.contains(&2), "{ids:?}");
    }

    #[test]
    fn a_newer_or_damaged_entry_is_an_error() {
        let home = tempfile::tempdir().unwrap();
        let folder = folder(&home);
        folder.create_folder().unwrap();
        for (text, cause) in
            [(r#"{"version":3}"#, "has version 3"), ("{", "damaged"), ("", "damaged")]
        {
            fs::write(folder.file_path(7, "jsonl"), text).unwrap();
            assert!(folder.read_header::<Value>(7, 1..=2).unwrap_err().to_string().contains(cause));
        }
    }
}
