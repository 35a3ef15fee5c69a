//! The folder of incidents: the names of its recordings, and the limit on their size.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use crate::monitor::UnixTime;

const EXTENSION: &str = "spyhop";
const TIME_PATTERN: &str = "%Y%m%dT%H%M%SZ";
const LOCK_FILE: &str = ".lock";

/// A recording in a folder.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FolderEntry {
    pub path: PathBuf,
    pub len: u64,
    /// The incident's start and the number of this part, if the name is one that `watch` gives.
    name: Option<(UnixTime, u32)>,
    modified: UnixTime,
}

/// Returns the name of a part of an incident's recording. The first part is number 1.
pub fn file_name(began: UnixTime, part: u32) -> String {
    let suffix = if part > 1 { format!("-{part}") } else { String::new() };
    format!("incident-{}{suffix}.{EXTENSION}", began.format(TIME_PATTERN))
}

fn parse_file_name(name: &str) -> Option<(UnixTime, u32)> {
    let stem = name.strip_prefix("incident-")?.strip_suffix(EXTENSION)?.strip_suffix('.')?;
    let (time, part) = stem.split_once('-').unwrap_or((stem, "1"));
    let time = jiff::civil::DateTime::strptime(TIME_PATTERN, time).ok()?;
    let began = UnixTime(jiff::tz::TimeZone::UTC.to_timestamp(time).ok()?.as_millisecond());
    Some((began, part.parse().ok()?)).filter(|&(began, part)| file_name(began, part) == name)
}

/// Lists every recording in the folder, the oldest first.
pub fn list(folder: &Path) -> io::Result<Vec<FolderEntry>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder)? {
        let (entry, path) = entry.map(|entry| (entry.file_name(), entry.path()))?;
        // A file may be removed at any time, by `watch` or by its owner.
        if path.extension().is_some_and(|extension| extension == EXTENSION)
            && let Ok(metadata) = path.metadata()
            && metadata.is_file()
        {
            let modified = jiff::Timestamp::try_from(metadata.modified()?).unwrap_or_default();
            let (name, modified) =
                (entry.to_str().and_then(parse_file_name), UnixTime(modified.as_millisecond()));
            entries.push(FolderEntry { path, len: metadata.len(), name, modified });
        }
    }
    entries.sort_by_key(|entry| entry.name.unwrap_or((entry.modified, 0)));
    Ok(entries)
}

/// A folder to which only this process adds incidents.
pub struct IncidentFolder {
    pub path: PathBuf,
    pub max_len: u64,
    /// The system gives the lock up when the process ends, however that happens.
    _lock: File,
}

impl IncidentFolder {
    /// Creates the folder if it is missing. Two watchers would remove each other's recordings, so
    /// a second one is refused.
    pub fn lock(path: &Path, max_len: u64) -> io::Result<Self> {
        let path = std::path::absolute(path)?;
        if path.is_file() {
            return Err(io::ErrorKind::NotADirectory.into());
        }
        fs::create_dir_all(&path)?;
        let lock = File::create(path.join(LOCK_FILE))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => {
                io::Error::other("another `spyhop watch` writes there; give this one its own --dir")
            }
            TryLockError::Error(error) => error,
        })?;
        Ok(Self { path, max_len, _lock: lock })
    }

    /// Removes the oldest recordings until `current` can be `len` bytes long, and returns how long
    /// it can then be. Only files that still have the name that `watch` gave them count or go.
    pub fn make_room(&self, current: &Path, len: u64) -> io::Result<u64> {
        if len > self.max_len {
            return Err(io::Error::other("it does not fit in --max-size"));
        }
        let mut others = list(&self.path)?;
        others.retain(|entry| entry.name.is_some() && entry.path != current);
        let mut used: u64 = others.iter().map(|entry| entry.len).sum();
        for oldest in others {
            if used + len <= self.max_len {
                break;
            }
            fs::remove_file(&oldest.path)?;
            used -= oldest.len;
        }
        Ok(self.max_len - used)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_recordings_go_first_and_no_other_file_ever_does() {
        let home = tempfile::tempdir().unwrap();
        let folder = IncidentFolder::lock(home.path(), 350).unwrap();
        let own = [(1, 1), (1, 2), (1, 10), (2, 1)]
            .map(|(day, part)| file_name(UnixTime(day * 86_400_000), part));
        let foreign = ["notes.txt", "kept.spyhop", "incident-19700101T000000Z-01.spyhop"];
        for name in own.iter().map(String::as_str).chain(foreign) {
            fs::write(home.path().join(name), [0; 100]).unwrap();
        }
        let current = folder.path.join("new");
        assert!(folder.make_room(&current, 351).is_err());
        assert_eq!(list(home.path()).unwrap().len(), 6);
        assert_eq!(folder.make_room(&current, 100).unwrap(), 150);
        assert_eq!(own.map(|name| home.path().join(name).exists()), [false, false, true, true]);
        assert!(foreign.iter().all(|name| home.path().join(name).exists()));
        assert!(IncidentFolder::lock(home.path(), 350).is_err());
    }
}
