import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.HttpURLConnection;
import java.net.URL;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Base64;

/**
 * Loads a JSON array the way hand-written Flink sinks do, and prints the reply: a PUT with no body
 * asks where to go, and a second one takes the body there without waiting for "100 Continue".
 *
 * <p>Arguments: URL USER:PASSWORD FILE LABEL COLUMNS MERGE_TYPE
 */
public record UrlConnectionLoad(String login, String label, String columns, String mergeType) {
    public static void main(String[] arguments) throws IOException {
        var load = new UrlConnectionLoad(arguments[1], arguments[3], arguments[4], arguments[5]);
        System.out.println(load.send(arguments[0], Files.readAllBytes(Path.of(arguments[2]))));
    }

    String send(String url, byte[] body) throws IOException {
        HttpURLConnection frontend = open(url);
        if (frontend.getResponseCode() != 307) {
            throw new IOException("the batch is dropped on status " + frontend.getResponseCode());
        }
        HttpURLConnection backend = open(frontend.getHeaderField("Location"));
        try (OutputStream output = backend.getOutputStream()) {
            output.write(body);
        }
        // Unlike getInputStream, this throws if the reply has no Content-Type.
        try (InputStream reply = (InputStream) backend.getContent()) {
            return new String(reply.readAllBytes(), UTF_8);
        }
    }

    HttpURLConnection open(String url) throws IOException {
        var connection = (HttpURLConnection) new URL(url).openConnection();
        connection.setInstanceFollowRedirects(false);
        connection.setRequestMethod("PUT");
        connection.setDoOutput(true);
        String encodedLogin = Base64.getEncoder().encodeToString(login.getBytes(UTF_8));
        connection.setRequestProperty("Authorization", "Basic " + encodedLogin);
        connection.setRequestProperty("Expect", "100-continue");
        connection.setRequestProperty("Content-Type", "text/plain; charset=UTF-8");
        connection.setRequestProperty("label", label);
        connection.setRequestProperty("columns", columns);
        connection.setRequestProperty("merge_type", mergeType);
        connection.setRequestProperty("format", "json");
        connection.setRequestProperty("strip_outer_array", "true");
        connection.setRequestProperty("max_filter_ratio", "0");
        connection.setRequestProperty("strict_mode", "false");
        return connection;
    }
}
