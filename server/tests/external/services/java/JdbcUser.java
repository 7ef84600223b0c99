import java.io.StringReader;
import java.math.BigDecimal;
import java.sql.Connection;
import java.sql.Date;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.sql.Timestamp;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.StringJoiner;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;

/**
 * Does one job through JDBC on the table "orders", and prints what the driver reports.
 *
 * <p>Arguments: URL JOB
 */
public record JdbcUser(Connection connection) {
    public static void main(String[] arguments) throws Exception {
        try (var connection = DriverManager.getConnection(arguments[0])) {
            var user = new JdbcUser(connection);
            switch (arguments[1]) {
                case "browse" -> user.browse();
                case "write" -> user.write();
                case "cancel" -> user.cancel();
                case "settings" -> user.settings();
                default -> user.query(arguments[1]);
            }
        }
    }

    private void browse() throws SQLException {
        var metadata = connection.getMetaData();
        String database = connection.getCatalog();
        print("catalog", metadata.getCatalogs(), "TABLE_CAT");
        print("table", metadata.getTables(database, null, "%", new String[] {"TABLE", "VIEW"}),
                "TABLE_NAME", "TABLE_TYPE", "REMARKS");
        print("column", metadata.getColumns(database, null, "orders", "%"),
                "COLUMN_NAME", "TYPE_NAME", "COLUMN_SIZE", "DECIMAL_DIGITS", "NULLABLE", "REMARKS");
        print("key", metadata.getPrimaryKeys(database, null, "orders"), "COLUMN_NAME", "KEY_SEQ");
        print("index", metadata.getIndexInfo(database, null, "orders", true, true), "INDEX_NAME", "COLUMN_NAME");
        print("identifier", metadata.getBestRowIdentifier(database, null, "orders", 0, true), "COLUMN_NAME");
        print("imported", metadata.getImportedKeys(database, null, "orders"), "FK_NAME");
        print("exported", metadata.getExportedKeys(database, null, "orders"), "FK_NAME");
        print("procedure", metadata.getProcedures(database, null, "%"), "PROCEDURE_NAME");
        print("function", metadata.getFunctions(database, null, "%"), "FUNCTION_NAME");
        print("parameter", metadata.getProcedureColumns(database, null, "%", "%"), "COLUMN_NAME");
        print("privilege", metadata.getColumnPrivileges(database, null, "orders", "%"), "GRANTEE");
        print("schema", metadata.getSchemas(), "TABLE_SCHEM");
        print("type", metadata.getUDTs(database, null, "%", null), "TYPE_NAME");
        var result = connection.prepareStatement("SELECT price AS cost FROM orders WHERE id = ?").getMetaData();
        line("result", result.getColumnLabel(1), result.getColumnName(1), result.getTableName(1),
                result.getPrecision(1), result.getScale(1));
    }

    private void write() throws SQLException {
        var insert = connection.prepareStatement("INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?, ?, ?)");
        for (int id = 1; id <= 100; id++) {
            insert.setInt(1, 7);
            insert.setLong(2, id);
            insert.setBoolean(3, id % 2 == 0);
            insert.setBigDecimal(4, id == 3 ? null : BigDecimal.valueOf(id, 1));
            insert.setDate(5, Date.valueOf("2024-02-29"));
            insert.setTimestamp(6, Timestamp.valueOf("2024-02-29 10:00:01.25"));
            insert.setCharacterStream(7, new StringReader("码头 it's " + id));
            insert.setBytes(8, new byte[] {0, -1, '\'', (byte) id});
            insert.addBatch();
        }
        line("batch", Arrays.stream(insert.executeBatch()).filter(count -> count != Statement.EXECUTE_FAILED).count());
        var select = connection.prepareStatement("SELECT * FROM orders WHERE id >= ? ORDER BY id LIMIT ?");
        for (int id = 2; id <= 3; id++) {
            select.setInt(1, id);
            select.setInt(2, 1);
            print("row", select.executeQuery(), "id", "paid", "price", "day", "placed", "note", "seal");
        }
    }

    private void cancel() throws SQLException {
        var statement = connection.createStatement();
        var timer = Executors.newSingleThreadScheduledExecutor();
        // A cancel that comes before its query does nothing, so it is repeated.
        timer.scheduleWithFixedDelay(() -> cancel(statement), 200, 200, TimeUnit.MILLISECONDS);
        runEndlessQuery("cancel", statement);
        timer.shutdownNow();
        var limited = connection.createStatement();
        limited.setQueryTimeout(1);
        runEndlessQuery("timeout", limited);
        line("valid", connection.isValid(60));
    }

    private static void cancel(Statement statement) {
        try {
            statement.cancel();
        } catch (SQLException failure) {
            throw new IllegalStateException(failure);
        }
    }

    private static void runEndlessQuery(String tag, Statement statement) {
        try {
            statement.executeQuery("SELECT max(a.n + b.n * c.n + d.n) FROM numbers a, numbers b, numbers c, numbers d");
        } catch (SQLException stopped) {
            line(tag, stopped.getErrorCode(), stopped.getSQLState());
        }
    }

    private void settings() throws SQLException {
        line("autocommit", connection.getAutoCommit());
        connection.setTransactionIsolation(Connection.TRANSACTION_READ_COMMITTED);
        line("isolation", connection.getTransactionIsolation());
        connection.setAutoCommit(false);
        var statement = connection.createStatement();
        statement.execute("CREATE TABLE notes (id BIGINT NOT NULL AUTO_INCREMENT, text STRING)");
        statement.executeUpdate("INSERT INTO notes (text) VALUES ('a'), ('b')", Statement.RETURN_GENERATED_KEYS);
        print("generated", statement.getGeneratedKeys(), "insert_id");
        connection.commit();
        statement.setMaxRows(1);
        print("limited", statement.executeQuery("SELECT text FROM notes ORDER BY id"), "text");
    }

    private void query(String sql) throws SQLException {
        print("value", connection.createStatement().executeQuery(sql), "Value");
    }

    private static void print(String tag, ResultSet rows, String... labels) throws SQLException {
        while (rows.next()) {
            var values = new Object[labels.length];
            for (int index = 0; index < labels.length; index++) {
                Object value = rows.getObject(labels[index]);
                values[index] = value instanceof byte[] bytes ? HexFormat.of().formatHex(bytes) : value;
            }
            line(tag, values);
        }
    }

    private static void line(String tag, Object... values) {
        var line = new StringJoiner("|", tag + " ", "");
        Arrays.stream(values).forEach(value -> line.add(String.valueOf(value)));
        System.out.println(line);
    }
}
