//! Keeps samples for later: in memory for stepping back in time, or in a file.
//!
//! Both hold [`Frame`]s. A frame is one second's samples, compressed. Once a minute there is also a
//! key frame, which repeats the latest catalog, status, procedures and settings so that a replay
//! can begin there.

mod buffer;
mod convert;
mod file;
mod format;
mod frame;
#[cfg(test)]
mod tests;

pub use buffer::FrameBuffer;
pub(super) use convert::Storable;
pub use file::{MAX_FILE_LEN, Recorder, Recording, encode_frames, encode_header};
pub use frame::{Encoder, Frame};

/// Why a recording cannot be written or read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Io(#[from] std::io::Error),
    #[error("it exists already, and is left as it is")]
    Exists,
    #[error("it is not a recording made by `spyhop record` or `spyhop watch`")]
    NotRecording,
    #[error("it is a recording of format {0}, and this spyhop reads format {v}", v = file::VERSION)]
    UnsupportedVersion(u32),
    #[error("it is larger than the limit of 2 GB")]
    TooLarge,
    #[error("it ends before its first sample")]
    Empty,
    #[error("the recording is damaged at {0} UTC")]
    Damaged(String),
}
