//! The causes of a verdict: the name of each, the metrics that bear on it, and what usually helps.

use crate::monitor::Metric::{self, *};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    Down,
    Paused,
    GarbageCollection,
    BlockedWrites,
    SlowWal,
    PriorityPool,
    PhoenixPool,
    HeavyScans,
    HotRow,
    HotRegion,
    Overload,
    Unexplained,
}

impl Cause {
    pub const ALL: [Self; 12] = [
        Self::Down,
        Self::Paused,
        Self::GarbageCollection,
        Self::BlockedWrites,
        Self::SlowWal,
        Self::PriorityPool,
        Self::PhoenixPool,
        Self::HeavyScans,
        Self::HotRow,
        Self::HotRegion,
        Self::Overload,
        Self::Unexplained,
    ];

    /// Returns the cause's name. It is part of the machine-readable output, and must not change.
    pub fn name(self) -> &'static str {
        match self {
            Self::Down => "down",
            Self::Paused => "paused",
            Self::GarbageCollection => "garbage collection",
            Self::BlockedWrites => "blocked writes",
            Self::SlowWal => "slow WAL",
            Self::PriorityPool => "full priority pool",
            Self::PhoenixPool => "full Phoenix pool",
            Self::HeavyScans => "heavy scans",
            Self::HotRow => "hot row",
            Self::HotRegion => "hot region",
            Self::Overload => "general overload",
            Self::Unexplained => "no known cause",
        }
    }

    /// Returns the cause's name for a reader.
    pub fn describe(self) -> &'static str {
        match self {
            Self::SlowWal => "slow write-ahead log",
            _ => self.name(),
        }
    }

    /// Returns the metrics that the evidence window shows for this cause.
    pub fn relevant_metrics(self) -> &'static [Metric] {
        match self {
            Self::Down | Self::Paused | Self::GarbageCollection => {
                &[Wait, PriorityWait, GcTime, Heap, GeneralQueue, P99ProcessTime]
            }
            Self::BlockedWrites => {
                &[BlockedWrites, BlockedTime, FlushQueue, CompactionQueue, MostStoreFiles, Writes]
            }
            Self::SlowWal => &[MeanSync, P99Sync, Syncs, RunningWrites, LongestCall, Writes, Wait],
            Self::PriorityPool => &[PriorityWait, PriorityQueue, PriorityBusy, Wait, GeneralQueue],
            Self::PhoenixPool => {
                &[Wait, GeneralQueue, IndexBusy, MetadataBusy, ServerSideBusy, GeneralBusy, Writes]
            }
            Self::HeavyScans => {
                &[Wait, GeneralQueue, GeneralBusy, RunningScans, LongestCall, Filtered, Reads]
            }
            Self::HotRow | Self::HotRegion => {
                &[Wait, GeneralQueue, GeneralBusy, HottestRegion, Reads, Writes, Calls]
            }
            Self::Overload | Self::Unexplained => {
                &[Wait, GeneralQueue, GeneralBusy, Calls, Reads, Filtered, Writes, MeanSync, GcTime]
            }
        }
    }

    /// Returns what usually helps.
    pub fn remedy(self) -> &'static str {
        match self {
            Self::Down => {
                "Read the end of its log, then start it again. The master reopens its regions \
                 elsewhere once its ZooKeeper session has ended."
            }
            Self::Paused => {
                "Look on its host for a long garbage collection, swapping, a stopped process or a \
                 broken network. If it outlasts zookeeper.session.timeout, the master declares it \
                 dead and reopens its regions elsewhere."
            }
            Self::GarbageCollection => {
                "Look for very large calls in the health view, and move regions away. In the long \
                 run, raise the heap or move the block cache off it."
            }
            Self::BlockedWrites => {
                "Slow the writer down. If a flush waits for compaction, compact the region or raise \
                 hbase.hstore.blockingStoreFiles; if one region takes all the writes, split it. \
                 hbase.hregion.memstore.block.multiplier sets the headroom."
            }
            Self::SlowWal => {
                "A DataNode in the WAL's pipeline is slow: the server's log names it after `Slow \
                 sync cost`. Rolling the WAL picks a new pipeline; if this host's own disk is at \
                 fault, drain the server."
            }
            Self::PriorityPool => {
                "Stop the client that floods hbase:meta, often one that connects anew for each \
                 request. In the long run, raise hbase.regionserver.metahandler.count or serve \
                 meta from replicas."
            }
            Self::PhoenixPool => {
                "Writes to indexed tables, on any server, wait for the index handlers; statements \
                 wait for the metadata handlers. Slow the client down, or split or move the region. \
                 In the long run, raise phoenix.rpc.index.handler.count, or that of metadata or \
                 serverside."
            }
            Self::HeavyScans => {
                "Stop or throttle the client, and give its scans a \
                 narrower range of keys. hbase.ipc.server.callqueue.read.ratio and .scan.ratio keep \
                 scans from taking every handler."
            }
            Self::HotRow => {
                "No split or move spreads one row. Have the client cache it, batch its updates, or \
                 spread a counter over several rows. Meanwhile, move other regions off this server."
            }
            Self::HotRegion => {
                "Split the region and move one half away. If the hot keys only ever grow, as times \
                 do, the key needs a salt."
            }
            Self::Overload => {
                "If other servers have room, run the balancer or move regions to them. If none \
                 has, add servers or throttle clients; more handlers help only while CPU is idle."
            }
            Self::Unexplained => {
                "Look at the running calls, and at the host's CPU, disks and network."
            }
        }
    }
}
