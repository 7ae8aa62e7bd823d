import java.io.BufferedReader;
import java.io.File;
import java.io.InputStreamReader;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FsShell;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.MiniDFSCluster;

/**
 * A real HDFS on loopback, kept in the given folder until standard input ends. Prints its port, then runs each
 * input line as the tab-separated arguments of `hdfs dfs` and prints the exit status.
 */
public class MiniCluster {
    public static void main(String[] args) throws Exception {
        Configuration settings = new HdfsConfiguration();
        // Small blocks, so that small files span several.
        settings.setLong("dfs.blocksize", 1 << 20);
        try (MiniDFSCluster cluster = new MiniDFSCluster.Builder(settings, new File(args[0])).build()) {
            cluster.waitActive();
            System.out.println(cluster.getNameNodePort());
            FsShell shell = new FsShell(cluster.getConfiguration(0));
            BufferedReader commands = new BufferedReader(new InputStreamReader(System.in));
            for (String line; (line = commands.readLine()) != null; ) {
                System.out.println(shell.run(line.split("\t")));
            }
        }
    }
}
