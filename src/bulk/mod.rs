//! The jobs on many rows: copy, diff, repair, delete, erase and import.
//!
//! Each job has a file with its check, its plan and its report, which the commands and the TUI both
//! use. What it does to the rows is an end of `transfer::pipeline`.

mod columns;
pub mod copy;
pub(crate) mod count;
pub mod delete;
pub mod diff;
mod estimate;
pub(crate) mod import;
mod job;
pub(crate) mod mapreduce;
mod selection;
pub(crate) mod undo;
mod writer;

pub use job::OnNote;
pub(crate) use job::{ClusterTable, JobContext, JobFlags};
pub(crate) use selection::identify;
pub use writer::TableWriter;

pub use crate::query::Query;
