//! Keeps the last minutes in memory, and writes them and the seconds that follow to a file while an
//! incident lasts. It has a thread of its own, because a disk can hang.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, TrySendError};
use std::time::Duration;

use tokio::sync::oneshot;

use crate::incident::folder::{IncidentFolder, file_name};
use crate::monitor::recording::{
    Encoder, Error, Frame, FrameBuffer, Recording, encode_frames, encode_header,
};
use crate::monitor::{Sample, SampleData, ServerData, UnixTime};

/// The minutes before an incident take no more memory than this.
const MAX_BUFFER_LEN: u64 = 24 << 20;
/// A long incident goes on in a new file once its file has a quarter of the folder's limit, or this
/// size. A file is read into memory whole, and the oldest part can then go first.
const MAX_PART_LEN: u64 = 256 << 20;
/// This many seconds can wait for a slow disk. Further ones are dropped.
const MAX_PENDING_SECONDS: usize = 120;

/// The files of an incident so far, and why any of it could not be written.
#[derive(Debug, Clone, Default)]
pub struct Recorded {
    pub files: Vec<PathBuf>,
    pub failure: Option<String>,
}

enum Request {
    Second {
        samples: Vec<Sample>,
        /// The start of the incident that is going on.
        incident_began: Option<UnixTime>,
        follows_gap: bool,
    },
    Sync(UnixTime, oneshot::Sender<Recorded>),
}

pub struct IncidentRecorder {
    requests: mpsc::SyncSender<Request>,
    /// Whether the last attempt to record has failed.
    pub is_failing: Arc<AtomicBool>,
    /// After seconds were dropped, this holds those of their samples that no source sends again.
    kept_from_gap: Option<Vec<Sample>>,
}

impl IncidentRecorder {
    /// Starts the thread. Each recording begins at least `before` ahead of its incident.
    pub fn start(folder: IncidentFolder, cluster_name: String, before: Duration) -> Self {
        let (requests, received) = mpsc::sync_channel(MAX_PENDING_SECONDS);
        let is_failing = Arc::<AtomicBool>::default();
        let mut writer = Writer::new(folder, cluster_name, before, is_failing.clone());
        std::thread::spawn(move || {
            for request in received {
                match request {
                    Request::Second { samples, incident_began, follows_gap } => {
                        writer.add_second(samples, incident_began);
                        if follows_gap {
                            writer.recorded.failure = Recorded::too_slow().failure;
                        }
                    }
                    Request::Sync(began, reply) => drop(reply.send(writer.sync(began))),
                }
            }
        });
        Self { requests, is_failing, kept_from_gap: None }
    }

    pub(super) fn add_second(&mut self, samples: Vec<Sample>, incident_began: Option<UnixTime>) {
        let follows_gap = self.kept_from_gap.is_some();
        let samples = self.kept_from_gap.take().into_iter().flatten().chain(samples).collect();
        let sent = self.requests.try_send(Request::Second { samples, incident_began, follows_gap });
        if let Err(TrySendError::Full(Request::Second { mut samples, .. })) = sent {
            let is_catalog = |sample: &Sample| matches!(sample.data, SampleData::Catalog(Ok(_)));
            let catalog = samples.iter().rfind(|sample| is_catalog(sample)).cloned();
            samples.retain(|sample| {
                matches!(
                    sample.data,
                    SampleData::Groups(_)
                        | SampleData::MemstoreLimits(_)
                        | SampleData::Server(_, ServerData::Settings(_))
                )
            });
            samples.extend(catalog);
            self.kept_from_gap = Some(samples);
            self.is_failing.store(true, Ordering::Relaxed);
        }
    }

    /// Returns a receiver of an incident's files, which answers once every second so far is on disk.
    pub(super) fn sync(&self, incident_began: UnixTime) -> oneshot::Receiver<Recorded> {
        let (reply, recorded) = oneshot::channel();
        let _ = self.requests.try_send(Request::Sync(incident_began, reply));
        recorded
    }
}

/// The file that is being written.
struct Part {
    file: File,
    path: PathBuf,
    len: u64,
    /// How long the file can be before older recordings must go.
    room: u64,
}

struct Writer {
    folder: IncidentFolder,
    cluster_name: String,
    before: Duration,
    encoder: Encoder,
    last_minutes: FrameBuffer,
    /// The start of the current incident, or else of the last one.
    began: Option<UnixTime>,
    recorded: Recorded,
    part_number: u32,
    part: Option<Part>,
    is_failing: Arc<AtomicBool>,
}

impl Writer {
    fn new(
        folder: IncidentFolder,
        cluster_name: String,
        before: Duration,
        is_failing: Arc<AtomicBool>,
    ) -> Self {
        let (encoder, last_minutes, began, recorded, part_number, part) = Default::default();
        Self {
            folder,
            cluster_name,
            before,
            encoder,
            last_minutes,
            began,
            recorded,
            part_number,
            part,
            is_failing,
        }
    }

    fn max_part_len(&self) -> u64 {
        (self.folder.max_len / 4).min(MAX_PART_LEN)
    }

    fn add_second(&mut self, samples: Vec<Sample>, incident_began: Option<UnixTime>) {
        let frames = samples.into_iter().filter_map(|sample| self.encoder.push(sample).ok());
        let frames: Vec<_> = frames.flatten().collect();
        let max_len = self.max_part_len().min(MAX_BUFFER_LEN) as usize;
        frames.iter().for_each(|frame| self.last_minutes.push(frame.clone(), self.before, max_len));
        let Some(began) = incident_began else { return self.close_part() };

        let is_new = self.began.replace(began) != Some(began);
        if is_new {
            (self.recorded, self.part_number) = Default::default();
        }
        // A file must begin with a key frame, so a failed write is tried again once a minute.
        let needs_part = self.part.as_ref().is_none_or(|part| part.len >= self.max_part_len());
        let can_begin_part = frames.first().is_some_and(|frame| frame.is_key_frame);
        let written = if is_new || (needs_part && can_begin_part) {
            // Until a file has been written, the minutes in memory still show the incident's start.
            let has_files = !self.recorded.files.is_empty();
            self.begin_part(began, &if has_files { frames } else { self.last_minutes.frames() })
        } else if let Some(part) = &mut self.part {
            encode_frames(&frames).and_then(|bytes| part.append(&bytes, &self.folder))
        } else {
            return;
        };
        self.is_failing.store(written.is_err(), Ordering::Relaxed);
        if let Err(error) = written {
            // Whatever followed half a frame could not be read.
            self.close_part();
            tracing::warn!(%error, "an incident could not be recorded");
            self.recorded.failure = Some(format!("{}: {error}", self.folder.path.display()));
        }
    }

    fn begin_part(&mut self, began: UnixTime, frames: &[Frame]) -> Result<(), Error> {
        self.close_part();
        let bytes =
            [encode_header(&self.cluster_name, Some(began))?, encode_frames(frames)?].concat();
        // The folder may have been removed in the months since it was made.
        fs::create_dir_all(&self.folder.path)?;
        let path = loop {
            self.part_number += 1;
            let path = self.folder.path.join(file_name(began, self.part_number));
            if !path.exists() {
                break path;
            }
        };
        let mut part = Part { file: File::create_new(&path)?, path, len: 0, room: 0 };
        let written = part.append(&bytes, &self.folder);
        if written.is_err() && Recording::open(&part.path).is_err() {
            // Not even one second has reached the disk.
            self.part_number -= 1;
            let _ = fs::remove_file(&part.path);
        } else {
            self.recorded.files.push(part.path.clone());
            self.part = Some(part);
        }
        written
    }

    fn sync_part(&mut self) {
        if let Some(Part { file, path, .. }) = &self.part
            && let Err(error) = file.sync_all()
        {
            self.is_failing.store(true, Ordering::Relaxed);
            self.recorded.failure = Some(format!("{}: {error}", path.display()));
        }
    }

    fn close_part(&mut self) {
        self.sync_part();
        self.part = None;
    }

    fn sync(&mut self, began: UnixTime) -> Recorded {
        if self.began != Some(began) {
            return Recorded::too_slow();
        }
        self.sync_part();
        self.recorded.files.retain(|path| path.exists());
        self.recorded.clone()
    }
}

impl Recorded {
    pub fn too_slow() -> Self {
        Self { files: Vec::new(), failure: Some("the disk has not kept up".into()) }
    }
}

impl Part {
    fn append(&mut self, bytes: &[u8], folder: &IncidentFolder) -> Result<(), Error> {
        self.len += bytes.len() as u64;
        if self.len > self.room {
            self.room = folder.make_room(&self.path, self.len)?;
        }
        Ok(self.file.write_all(bytes)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::incident::folder;
    use crate::monitor::scenario::Scenario;

    /// Passes some seconds to the writer.
    fn play(writer: &mut Writer, scenario: &mut Scenario, seconds: u64, began: Option<UnixTime>) {
        let samples = std::mem::take(&mut scenario.advance(seconds).samples);
        for second in samples.split_inclusive(|sample| matches!(sample.data, SampleData::Tick)) {
            writer.add_second(second.to_vec(), began);
        }
    }

    fn writer(home: &tempfile::TempDir, max_len: u64) -> Writer {
        let folder = IncidentFolder::lock(&home.path().join("incidents"), max_len).unwrap();
        Writer::new(folder, "prod".into(), Duration::from_secs(120), Arc::default())
    }

    #[test]
    fn a_recording_reaches_from_minutes_before_its_incident_to_its_end() {
        let (home, mut scenario) = (tempfile::tempdir().unwrap(), Scenario::healthy());
        let mut writer = writer(&home, 1 << 30);
        play(&mut writer, &mut scenario, 900, None);
        let began = scenario.now;
        play(&mut writer, &mut scenario, 40, Some(began));
        play(&mut writer, &mut scenario, 100, None);
        let [file] = &writer.sync(began).files[..] else { panic!("not one file") };
        let recording = Recording::open(file).unwrap();
        let span = recording.frames.time_range().unwrap();
        assert!((120..=240).contains(&began.since(*span.start()).as_secs()), "{span:?}");
        assert_eq!(span.end().since(began).as_secs(), 40);
        assert_eq!((recording.incident_began, recording.is_truncated), (Some(began), false));
    }

    #[test]
    fn an_endless_incident_stays_within_the_limit_in_parts_that_each_open() {
        let (home, mut scenario) = (tempfile::tempdir().unwrap(), Scenario::healthy());
        let (mut writer, began) = (writer(&home, 300_000), scenario.now);
        for _ in 0..30 {
            play(&mut writer, &mut scenario, 50, Some(began));
            let used: u64 =
                folder::list(&writer.folder.path).unwrap().iter().map(|file| file.len).sum();
            assert!(used <= 300_000, "{used}");
        }
        let Recorded { files, failure } = writer.sync(began);
        assert!(failure.is_none() && files.len() > 1 && !files[0].ends_with(file_name(began, 1)));
        let ends = files
            .iter()
            .map(|file| *Recording::open(file).unwrap().frames.time_range().unwrap().end());
        assert_eq!(ends.max(), Some(scenario.now));
    }

    #[test]
    fn a_folder_that_cannot_be_written_is_reported_and_tried_again() {
        let (home, mut scenario) = (tempfile::tempdir().unwrap(), Scenario::healthy());
        let (mut writer, began) = (writer(&home, 1 << 30), scenario.now);
        let path = writer.folder.path.clone();
        fs::remove_dir_all(&path).unwrap();
        fs::write(&path, "in the way").unwrap();
        play(&mut writer, &mut scenario, 5, Some(began));
        assert!(writer.sync(began).failure.is_some() && writer.is_failing.load(Ordering::Relaxed));
        fs::remove_file(&path).unwrap();
        play(&mut writer, &mut scenario, 60, Some(began));
        let recording = Recording::open(&writer.sync(began).files[0]).unwrap();
        assert!(recording.frames.time_range().unwrap().contains(&began));
        assert!(!writer.is_failing.load(Ordering::Relaxed));
    }
}
