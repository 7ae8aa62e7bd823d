import java.io.PrintStream;
import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapred.Counters;
import org.apache.hadoop.streaming.StreamJob;
import org.apache.hadoop.util.ToolRunner;

/**
 * Runs many jobs in one JVM. Each input line holds a job's arguments, URL-encoded. Each output line holds its exit
 * status and, after tabs, the counters that its tasks reported.
 */
public class Runner extends StreamJob {
    static void main() throws Exception {
        PrintStream answers = System.out;
        System.setOut(System.err);
        for (String line; (line = IO.readln()) != null; ) {
            String[] arguments = Arrays.stream(line.split(" "))
                    .map(word -> URLDecoder.decode(word, StandardCharsets.UTF_8))
                    .toArray(String[]::new);
            answers.println(new Runner().answer(arguments));
        }
        System.exit(0);
    }

    private String answer(String[] arguments) {
        Configuration settings = new Configuration();
        settings.setInt("mapreduce.client.progressmonitor.pollinterval", 10);
        settings.setInt("mapreduce.client.completion.pollinterval", 10);
        try {
            int status = ToolRunner.run(settings, this, arguments);
            return status == 0 ? "0" + counters() : String.valueOf(status);
        } catch (Exception uncaught) {
            // It would end `hadoop jar` with this status.
            uncaught.printStackTrace();
            return "1";
        }
    }

    private String counters() throws Exception {
        StringBuilder text = new StringBuilder();
        for (Counters.Group group : running_.getCounters()) {
            if (!group.getName().matches("org\\.apache\\..*|Shuffle Errors")) {
                group.forEach(one -> text.append("\t" + group.getName() + "," + one.getName() + "=" + one.getValue()));
            }
        }
        return text.toString();
    }
}
