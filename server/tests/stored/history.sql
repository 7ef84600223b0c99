CREATE DATABASE db;
USE db;

CREATE TABLE types (
    id INT, b BOOLEAN, t TINYINT, s SMALLINT, big BIGINT, large LARGEINT, f FLOAT, d DOUBLE, n DECIMAL(20, 3),
    c CHAR(3), v VARCHAR(20), text STRING, bytes VARBINARY, day DATE, at DATETIME(6), doc JSON,
    list ARRAY<INT>, pairs MAP<STRING, INT>, parts STRUCT<a INT, b STRING>
) DUPLICATE KEY (id) COMMENT "every type";
INSERT INTO types VALUES (1, TRUE, -128, 32767, -9223372036854775808, '170141183460469231731687303715884105727',
    1.5, -2.25, 12345678901234567.891, 'abc', 'naïve', 'a text longer than twelve', 'raw', '2024-02-29',
    '2024-02-29 23:59:59.123456', '{"a": [1]}', '[1, null]', '{"k": 1}', '{"a": 1, "b": "x"}');
ALTER TABLE types COMPACT;
INSERT INTO types SELECT 2, b, t, s, big, large, f, d, n, c, v, text, bytes, day, at, doc, list, pairs, parts FROM types;
INSERT INTO types (id) VALUES (3);

CREATE TABLE people (id BIGINT AUTO_INCREMENT, name VARCHAR(20), age SMALLINT, old INT) PRIMARY KEY (id);
INSERT INTO people (name, age, old) VALUES ('Ada', 36, 1), ('Grace', 85, 2), ('Edsger', 72, 3);
ALTER TABLE people CREATE TAG first;
UPDATE people SET age = 37 WHERE name = 'Ada';
ALTER TABLE people COMPACT;
ALTER TABLE people DROP COLUMN old, MODIFY COLUMN age BIGINT, ADD COLUMN city VARCHAR(9) DEFAULT "Oslo",
    ADD COLUMN months BIGINT AS age * 12;
DELETE FROM people WHERE name = 'Edsger';
INSERT INTO people WITH LABEL mistake (id, name, age) VALUES (2, 'wrong', 0);

CREATE TABLE stock (item VARCHAR(9), version INT, amount INT) UNIQUE KEY (item)
PROPERTIES ("function_column.sequence_col" = "version");
ALTER TABLE stock ENABLE FEATURE "BATCH_DELETE";
INSERT INTO stock VALUES ('tea', 5, 10), ('rice', 5, 20);
INSERT INTO stock (item, version, amount, __DORIS_DELETE_SIGN__) VALUES ('rice', 9, 0, 1), ('tea', 1, 99, 0);
ALTER TABLE stock COMPACT;

CREATE TABLE visits (day DATE NOT NULL, hits BIGINT SUM, most INT MAX, visitor VARCHAR(9) REPLACE) AGGREGATE KEY (day)
PARTITION BY RANGE (day) (PARTITION early VALUES LESS THAN ("2024-01-01"), PARTITION late VALUES LESS THAN MAXVALUE);
INSERT INTO visits VALUES ('2023-05-01', 1, 1, 'a'), ('2024-05-01', 2, 2, 'b');
INSERT INTO visits VALUES ('2024-05-01', 3, 1, 'c');
INSERT INTO visits WITH LABEL undone VALUES ('2024-05-01', 100, 100, 'x');
ALTER TABLE visits COMPACT;
UNDO LOAD undone;

CREATE TABLE stores (city VARCHAR(9), staff INT)
PARTITION BY LIST (city) (PARTITION north VALUES IN ("Oslo"), PARTITION other VALUES IN ("Nice", NULL));
INSERT INTO stores VALUES ('Oslo', 1), (NULL, 2);
TRUNCATE TABLE stores;
RESTORE TABLE stores TO VERSION AS OF 2;
CREATE TABLE events (at DATETIME NOT NULL, n INT) PARTITION BY date_trunc("month", at);
INSERT INTO events VALUES ('2024-01-15 10:00:00', 1), ('2024-02-15 10:00:00', 2);
CREATE TABLE logs (day DATE, message STRING) PARTITION BY RANGE (day) ()
PROPERTIES ("dynamic_partition.time_unit" = "DAY", "dynamic_partition.start" = "-30", "dynamic_partition.end" = "1");
INSERT INTO logs VALUES ('2099-01-01', 'today');

CREATE TABLE grid (x BIGINT, y BIGINT) DUPLICATE KEY (x);
INSERT INTO grid SELECT value DIV 256, value % 256 DIV 16 FROM generate_series(0, 65535);
ALTER TABLE grid CLUSTER BY (x, y);
ALTER TABLE grid COMPACT;

CREATE TABLE loaded (id INT, name STRING);
LOAD LABEL from_file (DATA INFILE("file:///tmp/wharf-stored/rows.tsv") INTO TABLE loaded) WITH BROKER
PROPERTIES ("strict_mode" = "true", "max_filter_ratio" = "0.5", "skip_loaded_files" = "true");
SELECT sleep(2);
EXPORT TABLE loaded TO "file:///tmp/wharf-stored/out/" WITH SYNC MODE PROPERTIES ("label" = "exported");
CREATE TABLE dropped AS SELECT * FROM loaded;
DROP TABLE dropped;
CREATE TABLE promised (id INT, pad STRING) PRIMARY KEY (id);

CREATE VIEW names AS SELECT upper(name) AS name FROM people;
CREATE ROLE analyst;
GRANT SELECT ON db.names TO ROLE analyst;
CREATE USER ada IDENTIFIED BY 'lovelace' DEFAULT ROLE analyst;
SET GLOBAL query_timeout = 123;
CREATE EXTERNAL RESOURCE spark0 PROPERTIES ("type" = "spark", "broker.username" = "ada");
GRANT USAGE ON RESOURCE spark0 TO ada;
ALTER SYSTEM ADD BACKEND "127.0.0.1:${WORKER_PORT}";
