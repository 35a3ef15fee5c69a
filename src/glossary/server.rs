//! The glossary's entries for the metrics of a server.

use super::{Source, Term};
use crate::monitor::Metric::{self, *};

impl Term {
    pub fn of_metric(metric: Metric) -> Self {
        let (source, meaning, normal, setting) = match metric {
            Connections => (
                Source::Jmx,
                "How many client connections the server has open. A client process normally has \
                 one.",
                "Steady. A climb means that some client connects again and again without closing.",
                "No setting governs it.",
            ),
            BytesIn => (
                Source::Jmx,
                "How many bytes of requests arrive each second.",
                "It follows the writes. Compare it with the other servers.",
                "hbase.ipc.max.request.size limits one request.",
            ),
            Calls => (
                Source::Jmx,
                "How many calls get a handler each second, including spyhop's two probes. One \
                 call can carry many rows.",
                "About the same on every server.",
                "No setting governs it.",
            ),
            HeldBytes => (
                Source::Jmx,
                "The size of all requests that are queued or running.",
                "A small part of its limit. At the limit the server refuses calls.",
                "hbase.ipc.server.max.callqueue.size, 1 GB by default.",
            ),
            Throttled => (
                Source::Jmx,
                "How many calls the server turns away each second because of a throttle. Clients get \
                 RpcThrottlingException, wait and retry.",
                "0, unless a throttle is set. `:quotas` lists them.",
                "hbase.quota.enabled and hbase.quota.refresh.period.",
            ),
            Refusals => (
                Source::Jmx,
                "How many calls the server turns away each second because a queue is full. \
                 Clients get CallQueueTooBigException, and retry.",
                "0.",
                "hbase.ipc.server.max.callqueue.length and hbase.ipc.server.max.callqueue.size.",
            ),
            GeneralQueue => (
                Source::QueueDepths,
                "How many ordinary reads and writes wait for a handler. The number after the \
                 slash is how many can wait.",
                "0, or a few for a moment. A queue that stays means that every handler is busy.",
                "hbase.ipc.server.max.callqueue.length limits each of the pool's queues.",
            ),
            GeneralBusy => (
                Source::BusyHandlers,
                "How many of the threads that run ordinary reads and writes are at work. The \
                 number after the slash is how many there are.",
                "Under half. When all are busy, new calls have to wait.",
                "hbase.regionserver.handler.count, 30 by default.",
            ),
            Wait => (
                Source::Probe,
                "How long a call that arrives now waits for a handler, which is the delay that \
                 users feel. `>` means that the probe is still waiting, and `refused` that the \
                 queue is full. Where the queue is split, the waits of running calls count too.",
                "Under 50 ms. From 250 ms for two seconds, the server gets a verdict.",
                "hbase.regionserver.handler.count sets how many calls run at once.",
            ),
            ReadQueue | WriteQueue | ScanQueue => (
                Source::QueueDepths,
                "How many calls of this kind wait, on a server whose general queue is split by \
                 kind of call.",
                "0, or a few for a moment.",
                "hbase.ipc.server.callqueue.read.ratio and hbase.ipc.server.callqueue.scan.ratio \
                 split the queue.",
            ),
            ReadBusy | WriteBusy | ScanBusy => (
                Source::BusyHandlers,
                "How many of the handlers that are set aside for this kind of call are at work.",
                "Under half. When all are busy, calls of this kind wait even while other handlers \
                 are idle.",
                "hbase.ipc.server.callqueue.read.ratio and hbase.ipc.server.callqueue.scan.ratio \
                 divide the handlers.",
            ),
            Drops => (
                Source::Jmx,
                "How many calls an overloaded server drops each second because they have waited \
                 too long. Only a CoDel queue does this.",
                "0.",
                "hbase.ipc.server.callqueue.type and \
                 hbase.ipc.server.callqueue.codel.target.delay.",
            ),
            PriorityQueue => (
                Source::QueueDepths,
                "How many admin calls and reads of hbase:meta wait for a handler. They have a \
                 pool of their own, so that a busy table cannot block them.",
                "0.",
                "hbase.ipc.server.priority.max.callqueue.length.",
            ),
            PriorityBusy => (
                Source::BusyHandlers,
                "How many of the handlers for admin calls and hbase:meta are at work.",
                "0 to 2. Many usually mean that clients are flooding hbase:meta.",
                "hbase.regionserver.metahandler.count, 20 by default.",
            ),
            PriorityWait => (
                Source::Probe,
                "How long an admin call takes to be answered, including the network.",
                "A few milliseconds more than the network's round trip.",
                "hbase.regionserver.metahandler.count.",
            ),
            ReplicationQueue => (
                Source::QueueDepths,
                "How many batches of edits from other clusters wait to be applied here.",
                "0. A queue that stays makes the sending cluster lag.",
                "hbase.regionserver.replication.handler.count sets how many are applied at once.",
            ),
            ReplicationBusy => (
                Source::BusyHandlers,
                "How many handlers are applying edits from other clusters.",
                "0 unless this cluster is a replication peer.",
                "hbase.regionserver.replication.handler.count, 3 by default.",
            ),
            IndexBusy | MetadataBusy | ServerSideBusy => (
                Source::RunningCalls,
                "How many handlers of one of Phoenix's own pools are at work: for index updates, \
                 for its catalog, or for calls from server to server.",
                "Under half. While all index handlers are busy, writes to indexed tables wait on \
                 every server.",
                "phoenix.rpc.index.handler.count, phoenix.rpc.metadata.handler.count and \
                 phoenix.rpc.serverside.handler.count.",
            ),
            BytesOut => (
                Source::Jmx,
                "How many bytes of replies leave each second.",
                "It follows the reads. Large scans can fill the network.",
                "hbase.server.scanner.max.result.size limits one reply.",
            ),
            UnsentBytes => (
                Source::Jmx,
                "The size of the replies that are ready but that clients have not taken yet.",
                "Near 0. It grows when a client or the network is slow.",
                "hbase.server.netty.writable.watermark.high and .fatal, in recent releases.",
            ),
            MedianWait | P99Wait => (
                Source::Jmx,
                "How long recent calls waited for a handler. Half of them waited longer than the \
                 median, and one in a hundred longer than the other number (p99).",
                "A median of 0 ms, and under 50 ms for the slowest.",
                "hbase.regionserver.handler.count.",
            ),
            MedianProcessTime | P99ProcessTime => (
                Source::Jmx,
                "How long recent calls ran once they had a handler. Half of them took longer than \
                 the median, and one in a hundred longer than the other number (p99).",
                "A few milliseconds for gets and puts. Scans and large batches take longer.",
                "hbase.ipc.warn.response.time sets when a call is logged as slow.",
            ),
            RunningScans => (
                Source::RunningCalls,
                "How many handlers are running a scan.",
                "A few. Long scans that hold every handler make all other calls wait.",
                "hbase.ipc.server.callqueue.scan.ratio keeps scans to handlers of their own.",
            ),
            RunningWrites => (
                Source::RunningCalls,
                "How many handlers are running a put, a delete or an increment.",
                "A few. Many point to a slow write-ahead log, a full memstore or a hot row.",
                "hbase.ipc.server.callqueue.read.ratio keeps writes to handlers of their own.",
            ),
            LongestCall => (
                Source::RunningCalls,
                "For how long the oldest running call has held its handler.",
                "Under a second.",
                "hbase.client.scanner.timeout.period limits one call of a scan.",
            ),
            Reads => (
                Source::Report,
                "How many rows gets and scans return each second.",
                "It depends on the workload. Servers, and the regions of one table, should be \
                 alike.",
                "A quota (set_quota) can throttle it.",
            ),
            Filtered => (
                Source::Report,
                "How many rows are read each second and then thrown away by a filter. They cost \
                 the server as much as rows that it returns, but HBase does not count them as \
                 requests.",
                "Fewer than the rows returned. Far more means that scans search by filter instead of \
                 by key.",
                "No setting governs it. The client must give its scans a narrower range of keys.",
            ),
            Writes => (
                Source::Report,
                "How many rows are put, deleted or incremented each second.",
                "It depends on the workload. One region with most of them is a hot spot.",
                "A quota (set_quota) can throttle it.",
            ),
            HottestRegion => (
                Source::Report,
                "How many rows the server's busiest region reads, filters or writes each second.",
                "Well under 60% of the server's rows.",
                "No setting governs it. Splitting the region spreads its load.",
            ),
            Syncs => (
                Source::Jmx,
                "How many times a second the write-ahead log (WAL) is synced to the file system. \
                 Every write waits for a sync.",
                "Above 0 whenever there are writes.",
                "The table's DURABILITY.",
            ),
            MeanSync | P99Sync => (
                Source::Jmx,
                "How long it takes to sync the write-ahead log (WAL), which every write waits \
                 for.",
                "Under 10 ms on average. From 100 ms, suspect a disk or a DataNode.",
                "hbase.regionserver.wal.slowsync.ms sets when a sync is logged as slow.",
            ),
            BlockedWrites => (
                Source::Jmx,
                "How many writes are refused each second because their region's memstore is full. \
                 Clients get RegionTooBusyException, and retry.",
                "0.",
                "hbase.hregion.memstore.flush.size times hbase.hregion.memstore.block.multiplier.",
            ),
            BlockedTime => (
                Source::Jmx,
                "The share of time in which the server takes no writes at all, because its \
                 memstores together are full.",
                "0%.",
                "hbase.regionserver.global.memstore.size.",
            ),
            FlushQueue => (
                Source::Jmx,
                "How many regions wait for their memstore to be written to a file.",
                "0, or a few for a moment. A queue that stays ends in blocked writes.",
                "hbase.hstore.flusher.count.",
            ),
            CompactionQueue => (
                Source::Jmx,
                "How many compactions wait to run.",
                "Under about 20, and falling again. It is long for a while after major \
                 compactions are requested.",
                "hbase.regionserver.thread.compaction.small and \
                 hbase.regionserver.thread.compaction.large.",
            ),
            MostStoreFiles => (
                Source::Jmx,
                "The most files that any one family of any region has. Each read may have to look \
                 in all of them.",
                "Under 10. At the limit, flushes wait for a compaction, and then writes block.",
                "hbase.hstore.blockingStoreFiles, 16 by default in HBase 2.",
            ),
            GcTime => (
                Source::Jmx,
                "The share of time that the server's JVM spends collecting garbage.",
                "Under 5%. From 30% it is given as the cause of a stall.",
                "HBASE_HEAPSIZE and HBASE_REGIONSERVER_OPTS in hbase-env.sh.",
            ),
            Heap => (
                Source::Report,
                "How much of the server's JVM heap is in use, garbage included.",
                "It rises and falls. Staying above 90% leads to long pauses.",
                "HBASE_HEAPSIZE, divided by hfile.block.cache.size and \
                 hbase.regionserver.global.memstore.size.",
            ),
        };
        Self { name: metric.name(), meaning, source, normal, setting }
    }
}
