import org.apache.hadoop.fs.FsShell;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.MiniDFSCluster;

/// A real HDFS on loopback, kept in the given folder until standard input ends. Prints its port, then runs each
/// input line as the tab-separated arguments of `hdfs dfs` and prints the exit status.
void main(String[] args) throws Exception {
    var settings = new HdfsConfiguration();
    // Small blocks, so that small files span several.
    settings.setLong("dfs.blocksize", 1 << 20);
    try (var cluster = new MiniDFSCluster.Builder(settings, new File(args[0])).build()) {
        cluster.waitActive();
        IO.println(cluster.getNameNodePort());
        var shell = new FsShell(cluster.getConfiguration(0));
        for (String line; (line = IO.readln()) != null; ) {
            IO.println(shell.run(line.split("\t")));
        }
    }
}
