//! A job's checkpoint: how far it has come, kept in a folder of its own so that it can be resumed.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::format::{self, StoredCheckpoint};
use super::{Error, Tally};
use crate::client::{Client, KeyRange, TableName};

const SAVE_INTERVAL: Duration = Duration::from_secs(1);
const FOLDER: &str = "checkpoints";
const STATE_FILE: &str = "state.json";
const ROW_LIST_FILE: &str = "rows";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct JobState {
    /// When the first run began. Times such as `-7d` count from here in every run.
    pub started_ms: i64,
    /// The cluster's id and the name of each table whose keys the checkpoint may hold.
    pub tables: Vec<(String, TableName)>,
    /// The keys that are left, once a job on ranges has begun.
    pub ranges: Option<Vec<KeyRange>>,
    /// The rows of a delete's list, or the lines of an import's file, that are done.
    pub position: u64,
    /// No later line of an import's file has been sent.
    pub sent_up_to: u64,
    /// The CRC-32 of the cells in the lines that are done.
    pub checksum: u32,
    pub tally: Tally,
    /// What tells the table that is written to from a later one of its name: a time at which it
    /// existed, and the id of its first region.
    pub target: Option<[i64; 2]>,
    /// Whether the target had rows when the job began.
    pub endangers_rows: bool,
    pub is_journalled: bool,
    pub journal_entry: Option<u64>,
}

pub struct Checkpoint {
    /// The folder and its lock. Without them the job runs as usual, but cannot be resumed.
    folder: Option<(PathBuf, File)>,
    state: Mutex<JobState>,
    is_resumed: bool,
    is_saved: AtomicBool,
    next_save_at: Mutex<Instant>,
}

impl Checkpoint {
    /// Returns a checkpoint that stays in memory.
    pub fn unsaved() -> Arc<Self> {
        Arc::new(Self::new(None, None, Vec::new()))
    }

    fn new(
        folder: Option<(PathBuf, File)>,
        saved: Option<JobState>,
        tables: Vec<(String, TableName)>,
    ) -> Self {
        let started_ms = jiff::Timestamp::now().as_millisecond();
        Self {
            folder,
            is_resumed: saved.is_some(),
            is_saved: saved.is_some().into(),
            state: Mutex::new(saved.unwrap_or(JobState {
                started_ms,
                tables,
                ..Default::default()
            })),
            next_save_at: Mutex::new(Instant::now()),
        }
    }

    /// Opens the checkpoint of the job that `words` describe, on these tables. Unless `resumes` is
    /// set, the job begins anew, and its first save replaces what an earlier run has left.
    pub fn open(
        state_folder: &Path,
        words: &str,
        tables: &[(&Client, &TableName)],
        resumes: bool,
    ) -> Result<Arc<Self>, Error> {
        let tables: Vec<_> = tables
            .iter()
            .map(|&(client, table)| (client.cluster_id().into(), table.clone()))
            .collect();
        let names = tables.iter().map(|(cluster, table)| format!("\n{cluster} {table}"));
        let name = md5::compute(format!("{words}{}", String::from_iter(names)));
        let path = state_folder.join(FOLDER).join(format!("{name:x}"));
        let failed = |cause: String| Error::Checkpoint { folder: path.clone(), cause };
        let folder = match lock(&path) {
            Ok(lock) => Some((path.clone(), lock)),
            Err(error) if resumes => return Err(failed(error.to_string())),
            Err(_) => None,
        };
        let saved = if resumes { read_state(&path).map_err(failed)? } else { None };
        Ok(Arc::new(Self::new(folder, saved, tables)))
    }

    /// Returns every other job's folder that may hold keys of this table, with its state.
    pub fn others_of(
        &self,
        state_folder: &Path,
        (cluster_id, table): (&str, &TableName),
    ) -> Vec<(PathBuf, JobState)> {
        let folders = fs::read_dir(state_folder.join(FOLDER)).into_iter().flatten().flatten();
        let own = self.folder.as_ref().map(|(own, _)| own);
        // A folder whose state cannot be read may still have a list of rows, of any table.
        let with_state =
            |path: PathBuf| (path.clone(), read_state(&path).ok().flatten().unwrap_or_default());
        let may_be_of_table = |state: &JobState| {
            state.tables.is_empty()
                || state.tables.iter().any(|(cluster, name)| cluster == cluster_id && name == table)
        };
        let others = folders.map(|folder| folder.path()).filter(|path| Some(path) != own);
        others.map(with_state).filter(|(_, state)| may_be_of_table(state)).collect()
    }

    pub fn state(&self) -> JobState {
        self.state.lock().clone()
    }

    /// Changes the state in memory, for the next save.
    pub fn update<T>(&self, change: impl FnOnce(&mut JobState) -> T) -> T {
        change(&mut self.state.lock())
    }

    /// Whether the job goes on from an earlier run.
    pub fn is_resumed(&self) -> bool {
        self.is_resumed
    }

    /// Whether `--resume` would find this checkpoint.
    pub fn is_saved(&self) -> bool {
        self.is_saved.load(Ordering::Relaxed)
    }

    pub fn is_due(&self) -> bool {
        self.folder.is_some() && *self.next_save_at.lock() <= Instant::now()
    }

    /// Makes the next finished batch save the checkpoint, however recent the last save is.
    pub fn make_due(&self) {
        *self.next_save_at.lock() = Instant::now();
    }

    /// A failure is only logged, since a full disk need not stop the job. A resumed job then
    /// repeats more.
    pub fn save(&self) {
        let Some((folder, _)) = &self.folder else { return };
        let stored = StoredCheckpoint::from(&self.state());
        let write = || -> io::Result<()> {
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(&serde_json::to_vec(&stored)?)?;
            file.as_file().sync_data()?;
            Ok(file.persist(folder.join(STATE_FILE)).map(drop)?)
        };
        match write() {
            Ok(()) => self.is_saved.store(true, Ordering::Relaxed),
            Err(error) => tracing::warn!(%error, "cannot save a checkpoint"),
        }
        *self.next_save_at.lock() = Instant::now() + SAVE_INTERVAL;
    }

    /// Saves a new job that works through this list of rows.
    pub fn save_with_row_list(&self, mut list: impl io::Read) {
        let Some((folder, _)) = &self.folder else { return };
        // An earlier run's position must never be read with the new list.
        self.remove();
        let copy = File::create(Self::row_list_in(folder))
            .and_then(|mut file| io::copy(&mut list, &mut file).and_then(|_| file.sync_data()));
        match copy {
            Ok(()) => self.save(),
            Err(error) => tracing::warn!(%error, "cannot save a checkpoint's rows"),
        }
    }

    /// Opens the list of rows that an earlier run has saved.
    pub fn open_row_list(&self) -> Result<File, Error> {
        let folder = self.folder.as_ref().map(|(folder, _)| folder.clone()).unwrap_or_default();
        File::open(Self::row_list_in(&folder))
            .map_err(|error| Error::Checkpoint { folder, cause: error.to_string() })
    }

    pub fn row_list_in(folder: &Path) -> PathBuf {
        folder.join(ROW_LIST_FILE)
    }

    /// Removes the checkpoint of a job that has nothing left to do.
    pub fn remove(&self) {
        if let Some((folder, _)) = &self.folder {
            let _ = fs::remove_file(folder.join(STATE_FILE));
            self.is_saved.store(false, Ordering::Relaxed);
        }
    }
}

impl Drop for Checkpoint {
    fn drop(&mut self) {
        if let Some((folder, _)) = &self.folder
            && !folder.join(STATE_FILE).exists()
        {
            let _ = fs::remove_dir_all(folder);
        }
    }
}

/// Creates the folder, for its owner alone, and locks it.
fn lock(folder: &Path) -> io::Result<File> {
    let mut folders = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
    folders.recursive(true).create(folder)?;
    let file = File::create(folder.join("lock"))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(fs::TryLockError::WouldBlock) => Err(io::Error::other("that job is still running")),
        Err(fs::TryLockError::Error(error)) => Err(error),
    }
}

fn read_state(folder: &Path) -> Result<Option<JobState>, String> {
    match fs::read(folder.join(STATE_FILE)) {
        Ok(bytes) => format::parse(&bytes).map(Some),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error.to_string()),
    }
}
