-- Databases, tables, partitions, files, transactions and jobs all draw their ids from here.
-- No id above `last` has been handed out.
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
    created_at_ms INTEGER NOT NULL,
    -- Every version from this one on can be read, and so can any earlier one with a tag.
    oldest_version INTEGER NOT NULL,
    dropped_at_ms INTEGER,
    -- No AUTO_INCREMENT value from this one on has been handed out.
    next_number INTEGER NOT NULL
) STRICT;
CREATE UNIQUE INDEX tables_by_name ON tables (database_id, name) WHERE dropped_at_ms IS NULL;

CREATE TABLE views (
    database_id INTEGER NOT NULL REFERENCES databases ON DELETE CASCADE,
    name TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (database_id, name)
) STRICT;

CREATE TABLE tags (
    table_id INTEGER NOT NULL REFERENCES tables ON DELETE CASCADE,
    name TEXT NOT NULL,
    version INTEGER NOT NULL,
    created_at_ms INTEGER NOT NULL,
    PRIMARY KEY (table_id, name)
) STRICT;

CREATE TABLE snapshots (
    table_id INTEGER NOT NULL REFERENCES tables ON DELETE CASCADE,
    version INTEGER NOT NULL,
    operation TEXT NOT NULL,
    schema_id INTEGER NOT NULL,
    committed_at_ms INTEGER NOT NULL,
    user TEXT,
    transaction_id INTEGER,
    label TEXT,
    rows_added INTEGER NOT NULL,
    rows_removed INTEGER NOT NULL,
    -- The version that an UNDO LOAD took out, or the one that a RESTORE went back to.
    undoes INTEGER,
    restores INTEGER,
    PRIMARY KEY (table_id, version)
) STRICT, WITHOUT ROWID;

CREATE TABLE schemas (
    table_id INTEGER NOT NULL REFERENCES tables ON DELETE CASCADE,
    id INTEGER NOT NULL,
    job_id INTEGER NOT NULL,
    created_at_ms INTEGER NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (table_id, id)
) STRICT;

CREATE TABLE partitions (
    id INTEGER PRIMARY KEY,
    table_id INTEGER NOT NULL REFERENCES tables ON DELETE CASCADE,
    created_version INTEGER NOT NULL,
    removed_version INTEGER,
    record TEXT NOT NULL
) STRICT;
CREATE INDEX partitions_by_table ON partitions (table_id);

CREATE TABLE files (
    id INTEGER PRIMARY KEY,
    table_id INTEGER NOT NULL REFERENCES tables ON DELETE CASCADE,
    partition_id INTEGER NOT NULL,
    schema_id INTEGER NOT NULL,
    transaction_id INTEGER NOT NULL,
    version INTEGER NOT NULL,
    -- The oldest version that has any of its rows.
    first_version INTEGER NOT NULL,
    -- The first version that has none. Until it is set, the file is one of the table's live ones.
    removed_version INTEGER,
    -- NULL if the rows are inline, in the record.
    path TEXT,
    record TEXT NOT NULL
) STRICT;
CREATE INDEX files_by_table ON files (table_id, removed_version);

-- The positions of the rows of a file that one version deleted, as a portable Roaring bitmap.
CREATE TABLE deletions (
    file_id INTEGER NOT NULL REFERENCES files ON DELETE CASCADE,
    version INTEGER NOT NULL,
    positions BLOB NOT NULL,
    PRIMARY KEY (file_id, version)
) STRICT, WITHOUT ROWID;

-- The source files that each table has had.
CREATE TABLE loaded_files (
    table_id INTEGER NOT NULL REFERENCES tables ON DELETE CASCADE,
    url TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    transaction_id INTEGER NOT NULL,
    version INTEGER NOT NULL,
    removed_version INTEGER
) STRICT;
CREATE INDEX loaded_files_by_url ON loaded_files (table_id, url, fingerprint);

-- Markers: transactions that may have files on disk, and have not committed.
-- A prepared one holds its changes, and outlives a restart.
CREATE TABLE transactions (id INTEGER PRIMARY KEY, table_ids TEXT NOT NULL, prepared TEXT) STRICT;

-- Files that no table holds any longer, until they are deleted.
CREATE TABLE garbage (path TEXT PRIMARY KEY) STRICT;

-- The labels of finished LOAD LABEL jobs whose records have expired.
CREATE TABLE labels (
    database_id INTEGER NOT NULL REFERENCES databases ON DELETE CASCADE,
    label TEXT NOT NULL,
    job_id INTEGER NOT NULL,
    PRIMARY KEY (database_id, label)
) STRICT, WITHOUT ROWID;

CREATE TABLE jobs (
    id INTEGER PRIMARY KEY,
    database_id INTEGER NOT NULL REFERENCES databases ON DELETE CASCADE,
    label TEXT NOT NULL,
    kind TEXT NOT NULL,
    -- Every job but a cancelled one keeps others from using its label.
    holds_label INTEGER NOT NULL,
    label_is_generated INTEGER NOT NULL,
    ended_at_ms INTEGER,
    error_log TEXT,
    record TEXT NOT NULL
) STRICT;
CREATE INDEX jobs_by_label ON jobs (database_id, label);
CREATE INDEX jobs_by_end ON jobs (label_is_generated, ended_at_ms);
CREATE UNIQUE INDEX jobs_by_error_log ON jobs (error_log) WHERE error_log IS NOT NULL;

CREATE TABLE samples (job_id INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE, record TEXT NOT NULL) STRICT;
CREATE INDEX samples_by_job ON samples (job_id);

CREATE TABLE accounts (principal TEXT PRIMARY KEY, record TEXT NOT NULL) STRICT;

CREATE TABLE globals (name TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;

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
