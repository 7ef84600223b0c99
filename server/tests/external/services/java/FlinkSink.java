import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Base64;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.http.HttpEntity;
import org.apache.http.client.entity.GzipCompressingEntity;
import org.apache.http.client.methods.CloseableHttpResponse;
import org.apache.http.client.methods.HttpPut;
import org.apache.http.entity.InputStreamEntity;
import org.apache.http.entity.StringEntity;
import org.apache.http.impl.client.CloseableHttpClient;
import org.apache.http.impl.client.DefaultRedirectStrategy;
import org.apache.http.impl.client.HttpClients;
import org.apache.http.protocol.HttpRequestExecutor;
import org.apache.http.util.EntityUtils;

/**
 * Makes the requests of the Doris Flink connector with its HTTP stack, judges the replies by its
 * patterns, and prints one line for each step.
 *
 * <p>Arguments: ORIGIN USER:PASSWORD DATABASE STEP..., where a step is one of
 *
 * <pre>
 * write,CHECKPOINT,FILE   pre-commits the file's JSON lines into table t
 * commit[,TXN]            by default, the transaction last written
 * abort[,TXN]
 * recover,CHECKPOINT      aborts what an earlier job left from this checkpoint on
 * </pre>
 */
public class FlinkSink {
    static final Pattern LABEL_USED =
            Pattern.compile("Label \\[(.*)\\] has already been used, relate to txn \\[(\\d+)\\]");
    static final Pattern ALREADY_COMMITTED = Pattern.compile(
            "transaction \\[(\\d+)\\] is already \\b(COMMITTED|committed|VISIBLE|visible)\\b,"
                    + " not pre-committed.");
    static final Pattern ALREADY_ENDED = Pattern.compile(
            "transaction \\[(\\d+)\\] is already|transaction \\[(\\d+)\\] not found");
    // So long that a missing "100 Continue" fails the test instead of slowing it.
    static final int WAIT_FOR_CONTINUE_MILLIS = 3_600_000;

    final CloseableHttpClient http = HttpClients.custom()
            .setRequestExecutor(new HttpRequestExecutor(WAIT_FOR_CONTINUE_MILLIS))
            .setRedirectStrategy(new DefaultRedirectStrategy(new String[] {"PUT"}))
            .disableAutomaticRetries()
            .build();
    final String databaseUrl;
    final String authorization;
    String lastWritten;

    FlinkSink(String origin, String login, String database) {
        databaseUrl = origin + "/api/" + database;
        authorization = "Basic " + Base64.getEncoder().encodeToString(login.getBytes(UTF_8));
    }

    public static void main(String[] arguments) throws IOException {
        var sink = new FlinkSink(arguments[0], arguments[1], arguments[2]);
        for (int i = 3; i < arguments.length; i++) {
            System.out.println(sink.run(arguments[i].split(",", 3)));
        }
    }

    String run(String[] step) throws IOException {
        String subject = step.length > 1 ? step[1] : lastWritten;
        return switch (step[0]) {
            case "write" -> write(Integer.parseInt(subject), Path.of(step[2]));
            case "commit" -> finish("commit", subject, ALREADY_COMMITTED);
            case "abort" -> finish("abort", subject, ALREADY_ENDED);
            case "recover" -> recover(Integer.parseInt(subject));
            default -> throw new IllegalArgumentException(step[0]);
        };
    }

    /** A stream cannot be sent twice, so the redirect has to come before any of it is read. */
    String write(int checkpoint, Path file) throws IOException {
        var body = new GzipCompressingEntity(new InputStreamEntity(Files.newInputStream(file)));
        String reply = load(checkpoint, body);
        require(field(reply, "Status").equals("Success"), reply);
        lastWritten = field(reply, "TxnId");
        return "prepared " + lastWritten;
    }

    String finish(String operation, String transaction, Pattern forgiven) throws IOException {
        var request = new HttpPut(databaseUrl + "/_stream_load_2pc");
        request.setHeader("txn_id", transaction);
        request.setHeader("txn_operation", operation);
        String reply = send(request, new StringEntity(""));
        if (field(reply, "status").equals("Success")) {
            return "done";
        }
        return forgiven.matcher(field(reply, "msg")).find() ? "forgiven" : "refused";
    }

    /** Probes each label with an empty load, until one is free. */
    String recover(int first) throws IOException {
        for (int checkpoint = first; ; checkpoint++) {
            String reply = load(checkpoint, new StringEntity(""));
            if (!field(reply, "Status").equals("Label Already Exists")) {
                String probe = field(reply, "TxnId");
                require(finish("abort", probe, ALREADY_ENDED).equals("done"), reply);
                return "aborted " + (checkpoint - first);
            }
            if (field(reply, "ExistingJobStatus").equals("FINISHED")) {
                return "already finished";
            }
            Matcher used = LABEL_USED.matcher(field(reply, "Message"));
            require(used.find() && used.group(1).equals(label(checkpoint)), reply);
            require(finish("abort", used.group(2), ALREADY_ENDED).equals("done"), reply);
        }
    }

    String load(int checkpoint, HttpEntity body) throws IOException {
        var request = new HttpPut(databaseUrl + "/t/_stream_load");
        request.setHeader("label", label(checkpoint));
        request.setHeader("two_phase_commit", "true");
        request.setHeader("format", "json");
        request.setHeader("read_json_by_line", "true");
        request.setHeader("compress_type", "gz");
        request.setHeader("columns", "`id`,`name`,`__DORIS_DELETE_SIGN__`");
        String reply = send(request, body);
        require(reply.matches("(?s).*\"TwoPhaseCommit\":\\s*\"true\".*"), reply);
        require(field(reply, "Label").equals(label(checkpoint)), reply);
        return reply;
    }

    String send(HttpPut request, HttpEntity body) throws IOException {
        request.setHeader("Authorization", authorization);
        request.setHeader("Expect", "100-continue");
        request.setEntity(body);
        try (CloseableHttpResponse response = http.execute(request)) {
            require(response.getStatusLine().getStatusCode() == 200, response.toString());
            return EntityUtils.toString(response.getEntity(), UTF_8);
        }
    }

    static String label(int checkpoint) {
        return "job_db_t_0_" + checkpoint;
    }

    /** A string or an integer of a JSON object. The JDK has no JSON parser. */
    static String field(String json, String name) throws IOException {
        String pattern = "\"" + name + "\":\\s*(?:\"((?:[^\"\\\\]|\\\\.)*)\"|(-?\\d+))";
        Matcher value = Pattern.compile(pattern).matcher(json);
        require(value.find(), "no " + name + " in " + json);
        return value.group(1) != null ? value.group(1) : value.group(2);
    }

    static void require(boolean condition, String reply) throws IOException {
        if (!condition) {
            throw new IOException("the job fails on this reply: " + reply);
        }
    }
}
