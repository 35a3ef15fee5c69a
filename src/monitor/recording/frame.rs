//! Encodes samples as frames, and decodes them again.

use std::collections::BTreeMap;
use std::io::{BufWriter, Read, Write};
use std::time::Duration;

use bytes::Bytes;
use flate2::Compression;
use flate2::read::ZlibDecoder;
use flate2::write::ZlibEncoder;
use serde::Serializer;

use super::Error;
use super::convert::Storable;
use crate::client::ServerAddress;
use crate::client::admin::ClusterStatus;
use crate::monitor::{Sample, SampleData, ServerData, UnixTime};

const KEY_FRAME_INTERVAL: Duration = Duration::from_secs(60);
/// The most JSON that one frame may hold. It is ten times what a cluster of 100,000 regions needs.
const MAX_INFLATED_LEN: u64 = 400 << 20;

/// One second's samples, or for a key frame the earlier samples that a replay needs to begin with.
#[derive(Debug, Clone)]
pub struct Frame {
    pub at: UnixTime,
    pub is_key_frame: bool,
    /// A JSON array of samples, compressed with zlib.
    pub(super) body: Bytes,
    /// Further arrays like `body`, which are applied before it. Each holds a catalog or a status,
    /// and shares its memory with the key frames that repeat it. The frames of a file have none.
    pub(super) shared_parts: Vec<Bytes>,
}

pub(super) fn encode<'a>(samples: impl IntoIterator<Item = &'a Sample>) -> std::io::Result<Bytes> {
    let mut out =
        BufWriter::with_capacity(1 << 16, ZlibEncoder::new(Vec::new(), Compression::new(2)));
    serde_json::Serializer::new(&mut out)
        .collect_seq(samples.into_iter().map(Sample::to_stored))?;
    out.flush()?;
    Ok(out.into_inner()?.finish()?.into_boxed_slice().into())
}

impl Frame {
    pub fn samples(&self) -> Result<Vec<Sample>, Error> {
        let mut samples = Vec::new();
        for part in self.shared_parts.iter().chain([&self.body]) {
            let text = std::io::BufReader::new(ZlibDecoder::new(&part[..]).take(MAX_INFLATED_LEN));
            let stored =
                serde_json::from_reader(text).map_err(|_| Error::Damaged(self.at.time_of_day()))?;
            samples.extend(Vec::from_stored(stored));
        }
        Ok(samples)
    }

    /// Returns the frame's size in bytes, without the parts that it repeats from earlier frames.
    pub(super) fn own_len(&self) -> usize {
        let parts = self.shared_parts.iter().filter(|_| !self.is_key_frame);
        self.body.len() + parts.map(Bytes::len).sum::<usize>()
    }
}

/// A key frame repeats the latest sample of each of these kinds. The kinds sort in the order in
/// which they must be applied.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum KeyFrameSlot {
    Catalog,
    Status,
    Procedures,
    Groups,
    MemstoreLimits,
    Settings(ServerAddress),
}

/// Collects samples, and makes a frame of them at each tick.
#[derive(Default)]
pub struct Encoder {
    pending: Vec<Sample>,
    latest: BTreeMap<KeyFrameSlot, Sample>,
    last_key_frame: Option<UnixTime>,
    last_frame: UnixTime,
    /// Whether catalogs and statuses become [`Frame::shared_parts`].
    shares_parts: bool,
    pending_parts: Vec<(KeyFrameSlot, Bytes)>,
    latest_parts: BTreeMap<KeyFrameSlot, Bytes>,
}

impl Encoder {
    /// Returns an encoder of frames that stay in memory. It encodes each catalog and status only
    /// once, since those of a large cluster take megabytes.
    pub fn for_memory() -> Self {
        Self { shares_parts: true, ..Self::default() }
    }

    /// Adds a sample, and returns the frames that it completes.
    pub fn push(&mut self, sample: Sample) -> std::io::Result<Vec<Frame>> {
        let is_tick = matches!(sample.data, SampleData::Tick);
        // Frames are looked up by time, so no two seconds may have the same time.
        let at = sample.at.max(self.last_frame + Duration::from_millis(1));
        match &sample.data {
            SampleData::Catalog(Ok(_)) if self.shares_parts => {
                self.latest.remove(&KeyFrameSlot::Catalog);
                self.pending_parts.push((KeyFrameSlot::Catalog, encode([&sample])?))
            }
            SampleData::Status(Ok(status)) if self.shares_parts => {
                self.forget_settings_of_gone_servers(status);
                self.pending_parts.push((KeyFrameSlot::Status, encode([&sample])?))
            }
            _ => self.pending.push(sample),
        }
        if !is_tick {
            return Ok(Vec::new());
        }
        self.last_frame = at;
        let mut frames = Vec::new();
        if self.last_key_frame.is_none_or(|last| at.since(last) >= KEY_FRAME_INTERVAL) {
            self.last_key_frame = Some(at);
            let (body, shared_parts) =
                (encode(self.latest.values())?, self.latest_parts.values().cloned().collect());
            frames.push(Frame { at, is_key_frame: true, body, shared_parts });
        }
        let shared_parts = self.pending_parts.iter().map(|(_, part)| part.clone()).collect();
        frames.push(Frame { at, is_key_frame: false, body: encode(&self.pending)?, shared_parts });
        self.latest_parts.extend(self.pending_parts.drain(..));
        for sample in std::mem::take(&mut self.pending) {
            self.keep_for_key_frame(sample);
        }
        Ok(frames)
    }

    fn forget_settings_of_gone_servers(&mut self, status: &ClusterStatus) {
        let master = status.master.as_ref().map(|master| &master.address);
        self.latest.retain(|slot, _| match slot {
            KeyFrameSlot::Settings(address) => {
                status.server(address).is_some() || master == Some(address)
            }
            _ => true,
        });
    }

    /// Keeps a sample for the next key frame, if it is of a kind that key frames repeat.
    fn keep_for_key_frame(&mut self, sample: Sample) {
        let slot = match &sample.data {
            SampleData::Catalog(Ok(_)) => KeyFrameSlot::Catalog,
            // It dates the shared catalog, which cannot be changed.
            SampleData::CatalogUnchanged if self.shares_parts => KeyFrameSlot::Catalog,
            SampleData::CatalogUnchanged => {
                self.latest.entry(KeyFrameSlot::Catalog).and_modify(|last| last.at = sample.at);
                return;
            }
            SampleData::Status(Ok(status)) => {
                self.forget_settings_of_gone_servers(status);
                KeyFrameSlot::Status
            }
            SampleData::Procedures(Ok(_)) => KeyFrameSlot::Procedures,
            SampleData::Groups(_) => KeyFrameSlot::Groups,
            SampleData::MemstoreLimits(_) => KeyFrameSlot::MemstoreLimits,
            SampleData::Server(server, ServerData::Settings(_)) => {
                KeyFrameSlot::Settings(server.clone())
            }
            _ => return,
        };
        self.latest.insert(slot, sample);
    }
}
