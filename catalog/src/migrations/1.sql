-- Databases, tables, partitions, transactions and jobs all draw their ids from here.
CREATE TABLE id_counter (last INTEGER NOT NULL) STRICT;
INSERT INTO id_counter VALUES (10000);

CREATE TABLE databases (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE) STRICT;

CREATE TABLE tables (
    id INTEGER PRIMARY KEY,
    database_id INTEGER NOT NULL REFERENCES databases ON DELETE CASCADE,
    name TEXT NOT NULL,
    version INTEGER NOT NULL,
    schema_id INTEGER NOT NULL,
    -- Set until the first load of a table that is created for that load.
    is_provisional INTEGER NOT NULL,
    UNIQUE (database_id, name)
) STRICT;

CREATE TABLE snapshots (
    table_id INTEGER NOT NULL REFERENCES tables ON DELETE CASCADE,
    version INTEGER NOT NULL,
    operation TEXT NOT NULL,
    schema_id INTEGER NOT NULL,
    transaction_id INTEGER,
    job_id INTEGER,
    committed_at_ms INTEGER NOT NULL,
    PRIMARY KEY (table_id, version)
) STRICT;

CREATE TABLE schemas (
    table_id INTEGER NOT NULL REFERENCES tables ON DELETE CASCADE,
    id INTEGER NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (table_id, id)
) STRICT;

CREATE TABLE partitions (
    id INTEGER PRIMARY KEY,
    table_id INTEGER NOT NULL REFERENCES tables ON DELETE CASCADE,
    created_version INTEGER NOT NULL,
    record TEXT NOT NULL
) STRICT;
CREATE INDEX partitions_by_table ON partitions (table_id);

CREATE TABLE files (
    path TEXT PRIMARY KEY,
    table_id INTEGER NOT NULL REFERENCES tables ON DELETE CASCADE,
    partition_id INTEGER NOT NULL,
    schema_id INTEGER NOT NULL,
    transaction_id INTEGER NOT NULL,
    version INTEGER NOT NULL,
    record TEXT NOT NULL
) STRICT;
CREATE INDEX files_by_table ON files (table_id);

-- The source files that each table has had.
CREATE TABLE loaded_files (
    table_id INTEGER NOT NULL REFERENCES tables ON DELETE CASCADE,
    url TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    transaction_id INTEGER NOT NULL,
    version INTEGER NOT NULL,
    PRIMARY KEY (table_id, url, fingerprint, transaction_id)
) STRICT;

-- Markers: transactions that may have files on disk, and have not committed.
CREATE TABLE transactions (id INTEGER PRIMARY KEY, table_ids TEXT NOT NULL) STRICT;

-- Files that no table holds any longer, until they are deleted.
CREATE TABLE garbage (path TEXT PRIMARY KEY) STRICT;

CREATE TABLE labels (
    database_id INTEGER NOT NULL REFERENCES databases ON DELETE CASCADE,
    label TEXT NOT NULL,
    job_id INTEGER NOT NULL,
    -- Whether the label goes when its job's record expires.
    expires INTEGER NOT NULL,
    PRIMARY KEY (database_id, label)
) STRICT;

CREATE TABLE jobs (
    id INTEGER PRIMARY KEY,
    database_id INTEGER NOT NULL REFERENCES databases ON DELETE CASCADE,
    label TEXT NOT NULL,
    ended_at_ms INTEGER,
    error_log TEXT UNIQUE,
    record TEXT NOT NULL
) STRICT;
CREATE INDEX jobs_by_label ON jobs (database_id, label);
CREATE INDEX jobs_by_end ON jobs (ended_at_ms);

CREATE TABLE samples (job_id INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE, record TEXT NOT NULL) STRICT;
CREATE INDEX samples_by_job ON samples (job_id);

CREATE TABLE users (name TEXT PRIMARY KEY, sha1_twice BLOB NOT NULL, sha256_twice BLOB NOT NULL) STRICT;

CREATE TABLE exports (
    id INTEGER PRIMARY KEY,
    database_id INTEGER NOT NULL REFERENCES databases ON DELETE CASCADE,
    -- NULL once the job is cancelled, which frees its label.
    held_label TEXT,
    ended_at_ms INTEGER,
    record TEXT NOT NULL,
    UNIQUE (database_id, held_label)
) STRICT;
CREATE INDEX exports_by_end ON exports (ended_at_ms);
