//! What keeps each cause from coming back. [`Cause::remedy`] says what helps while it lasts.

use crate::monitor::verdict::Cause;

pub fn prevention(cause: Cause) -> &'static str {
    match cause {
        Cause::Down => {
            "The end of the server's log, or the kernel's, says why the process ended. Have a supervisor start it again, and run a backup master. Drain a server before a planned stop. A shorter zookeeper.session.timeout reopens a lost server's regions sooner, and region replicas keep reads going meanwhile."
        }
        Cause::Paused => {
            "Find the pause in the server's log, where JvmPauseMonitor says whether garbage collection caused it. If not, switch swapping off, and look at the host's CPU limits and network. Keep the longest pause well below zookeeper.session.timeout."
        }
        Cause::GarbageCollection => {
            "Raise the heap, or move the block cache off it with hbase.bucketcache.ioengine. Have the clients send smaller batches, and lower hbase.server.scanner.max.result.size if replies are large."
        }
        Cause::BlockedWrites => {
            "Spread the writes over more regions by splitting the table beforehand or salting its keys, and use a bulk load for large imports. If flushes waited for compaction, raise hbase.regionserver.thread.compaction.small or hbase.hstore.blockingStoreFiles. A write throttle keeps the writer below what the flushes can take."
        }
        Cause::SlowWal => {
            "Mend or replace the slow disk or DataNode, which the server's log names after \"Slow sync cost\". From HBase 2.3, hbase.regionserver.wal.slowsync.roll.threshold and hbase.regionserver.wal.roll.on.sync.ms make a server leave a slow pipeline sooner. Keep logs off the disks that batch jobs fill."
        }
        Cause::PriorityPool => {
            "Have each client process keep one connection, so that it keeps the regions' locations. Give hbase:meta a server with little else on it, raise hbase.regionserver.metahandler.count, or serve hbase:meta from replicas."
        }
        Cause::PhoenixPool => {
            "Raise the handler count of that pool (phoenix.rpc.index.handler.count, or that of metadata or serverside). Salt an index whose keys only grow, and give tables an UPDATE_CACHE_FREQUENCY so that statements ask the catalog less often."
        }
        Cause::HeavyScans => {
            "Give the scans a narrower range of keys, or run them on a snapshot. A standing throttle on their user limits the harm, and hbase.ipc.server.callqueue.read.ratio with hbase.ipc.server.callqueue.scan.ratio keeps scans from taking the handlers of gets and writes."
        }
        Cause::HotRow => {
            "Only the client can spread one row: have it cache the row, batch its updates, or divide a counter among several rows. A throttle on its user protects the server's other regions."
        }
        Cause::HotRegion => {
            "Split the hot range, and let the balancer spread the parts. If the hot keys only ever grow, as times do, salt or hash the start of the key."
        }
        Cause::Overload => {
            "Keep the balancer on, and add servers if all of them were busy. Standing throttles keep one client from taking the rest's share. More handlers help only if the host's CPU was idle."
        }
        Cause::Unexplained => {
            "No rule fitted. Compare these times with the host's CPU, disk and network figures and with the server's log. A program given to spyhop watch --run can take a thread dump the next time."
        }
    }
}
