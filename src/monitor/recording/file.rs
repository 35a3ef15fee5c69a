//! Writes and reads a recording file: a line of text, a line of JSON, and then frames.
//!
//! A frame is its body's length (u32), its time (i64), 1 for a key frame or else 0 (u8), and its
//! body. Integers are big-endian.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use bytes::{Buf, BufMut, Bytes};
use serde::{Deserialize, Serialize};

use super::frame::Encoder;
use super::{Error, Frame, FrameBuffer};
use crate::monitor::{Sample, UnixTime};

pub const MAX_FILE_LEN: u64 = 2 << 30;
pub(super) const VERSION: u32 = 1;
const MAGIC: &[u8] = b"spyhop recording\n";

/// The file's second line. The names of these fields are part of the stored format.
#[derive(Serialize, Deserialize)]
struct StoredHeader {
    version: u32,
    #[serde(default)]
    cluster: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    incident_began_ms: Option<i64>,
}

/// Returns the first two lines of a file.
pub fn encode_header(cluster: &str, incident_began: Option<UnixTime>) -> io::Result<Vec<u8>> {
    let incident_began_ms = incident_began.map(|began| began.0);
    let header = StoredHeader { version: VERSION, cluster: cluster.into(), incident_began_ms };
    Ok([MAGIC, &serde_json::to_vec(&header)?, b"\n"].concat())
}

/// Returns frames as a file holds them. They must not come from [`FrameBuffer::live`].
pub fn encode_frames(frames: &[Frame]) -> Result<Vec<u8>, Error> {
    let mut out = Vec::new();
    for Frame { at, is_key_frame, body, .. } in frames {
        out.put_u32(body.len().try_into().map_err(|_| Error::TooLarge)?);
        out.put_i64(at.0);
        out.put_u8((*is_key_frame).into());
        out.put_slice(body);
    }
    Ok(out)
}

/// Writes samples to a new file, up to a limit on its size.
pub struct Recorder {
    file: File,
    encoder: Encoder,
    max_len: u64,
    /// How many bytes have been written.
    pub len: u64,
}

impl Recorder {
    pub fn create(path: &Path, cluster: &str, max_len: u64) -> Result<Self, Error> {
        let mut file = File::create_new(path).map_err(|error| match error.kind() {
            io::ErrorKind::AlreadyExists => Error::Exists,
            _ => error.into(),
        })?;
        let header = encode_header(cluster, None)?;
        file.write_all(&header)?;
        Ok(Self { file, encoder: Encoder::default(), max_len, len: header.len() as u64 })
    }

    /// Adds a sample, and returns `false` if the file has no room for it. Each second is written as
    /// soon as it ends, so a crash loses at most one second.
    pub fn push(&mut self, sample: Sample) -> Result<bool, Error> {
        let out = encode_frames(&self.encoder.push(sample)?)?;
        let has_room = self.len + out.len() as u64 <= self.max_len;
        if has_room {
            self.file.write_all(&out)?;
            self.len += out.len() as u64;
        }
        Ok(has_room)
    }
}

/// A recording file that has been read into memory.
#[derive(Default)]
pub struct Recording {
    pub cluster_name: String,
    pub frames: FrameBuffer,
    /// Whether the file ends in an incomplete frame, as it does after a crash.
    pub is_truncated: bool,
    /// When the incident began for which `spyhop watch` wrote the file, if it did.
    pub incident_began: Option<UnixTime>,
}

impl Recording {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let mut file = File::open(path)?;
        let mut bytes = Vec::new();
        Read::by_ref(&mut file).take(MAGIC.len() as u64).read_to_end(&mut bytes)?;
        if bytes.is_empty() || !MAGIC.starts_with(&bytes) {
            return Err(if bytes.is_empty() { Error::Empty } else { Error::NotRecording });
        }
        if file.metadata()?.len() > MAX_FILE_LEN {
            return Err(Error::TooLarge);
        }
        file.take(MAX_FILE_LEN).read_to_end(&mut bytes)?;
        Self::parse(bytes.into())
    }

    pub fn parse(bytes: Bytes) -> Result<Self, Error> {
        let mut lines = bytes.split_inclusive(|&byte| byte == b'\n');
        let header = lines.nth(1).filter(|line| line.ends_with(b"\n")).ok_or(Error::Empty)?;
        let StoredHeader { version, cluster, incident_began_ms } =
            serde_json::from_slice(header).map_err(|_| Error::NotRecording)?;
        if version != VERSION {
            return Err(Error::UnsupportedVersion(version));
        }
        let mut rest = bytes.slice(MAGIC.len() + header.len()..);
        let mut frames = VecDeque::<Frame>::new();
        while let Some((frame, after)) = read_frame(rest.clone())
            && frames.back().is_none_or(|last| last.at <= frame.at)
        {
            frames.push_back(frame);
            rest = after;
        }
        // A crash can also leave a frame of full length whose end was never written.
        let mut is_truncated = !rest.is_empty();
        while frames.back().is_some_and(|last| last.is_key_frame || last.samples().is_err()) {
            frames.pop_back();
            is_truncated = true;
        }
        if frames.is_empty() {
            return Err(Error::Empty);
        }
        Ok(Self {
            cluster_name: cluster,
            frames: FrameBuffer::from_frames(frames),
            is_truncated,
            incident_began: incident_began_ms.map(UnixTime),
        })
    }
}

/// Returns the first frame and the bytes after it, or `None` if the frame is incomplete.
fn read_frame(mut bytes: Bytes) -> Option<(Frame, Bytes)> {
    let len = bytes.try_get_u32().ok()? as usize;
    let (at, is_key_frame) = (UnixTime(bytes.try_get_i64().ok()?), bytes.try_get_u8().ok()? == 1);
    let body = (1..=bytes.len()).contains(&len).then(|| bytes.split_to(len))?;
    Some((Frame { at, is_key_frame, body, shared_parts: Vec::new() }, bytes))
}
