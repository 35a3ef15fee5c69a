import java.io.File;
import java.io.FilterOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.util.concurrent.locks.LockSupport;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.fs.permission.FsPermission;

/**
 * The local file system, with a disk under the write-ahead logs that can fail. While the folder
 * `slow.log.markers` has a file `slow`, each flush of a log takes 400 ms. While it has a file
 * `hung`, no flush ends.
 */
public class SlowLogDisk extends RawLocalFileSystem {
  @Override
  protected OutputStream createOutputStreamWithMode(Path path, boolean append, FsPermission mode)
      throws IOException {
    OutputStream file = super.createOutputStreamWithMode(path, append, mode);
    if (!path.toString().contains("/WALs/")) {
      return file;
    }
    String markers = getConf().get("slow.log.markers");
    return new FilterOutputStream(file) {
      @Override
      public void write(byte[] bytes, int offset, int length) throws IOException {
        out.write(bytes, offset, length);
      }

      @Override
      public void flush() throws IOException {
        out.flush();
        if (new File(markers, "slow").exists()) {
          LockSupport.parkNanos(400_000_000L);
        }
        while (new File(markers, "hung").exists()) {
          LockSupport.parkNanos(100_000_000L);
        }
      }
    };
  }
}
