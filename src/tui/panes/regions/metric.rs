//! What the region map can be shaded by.

use crate::lens::units::{compact, size};
use crate::monitor::RegionView;

pub struct Metric {
    pub name: &'static str,
    pub of: fn(&RegionView) -> Option<f64>,
    pub show: fn(f64) -> String,
}

fn per_second(rate: f64) -> String {
    format!("{}/s", compact(rate))
}

fn bytes(bytes: f64) -> String {
    size(bytes as u64)
}

pub const METRICS: [Metric; 8] = [
    Metric {
        name: "load, filtered rows too",
        of: |region| Some(region.rate?.load()),
        show: per_second,
    },
    Metric { name: "reads", of: |region| Some(region.rate?.reads.into()), show: per_second },
    Metric {
        name: "filtered reads",
        of: |region| Some(region.rate?.filtered?.into()),
        show: per_second,
    },
    Metric { name: "writes", of: |region| Some(region.rate?.writes.into()), show: per_second },
    Metric { name: "size", of: |region| Some(region.size()? as f64), show: bytes },
    Metric {
        name: "memstore",
        of: |region| Some(region.load?.memstore_bytes() as f64),
        show: bytes,
    },
    Metric { name: "files", of: |region| Some(region.load?.files.into()), show: compact },
    Metric {
        name: "remote data",
        of: |region| Some((1.0 - region.load?.locality?).into()),
        show: |share| format!("{:.0}%", share * 100.0),
    },
];
