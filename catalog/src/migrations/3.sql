-- One row. With a URL, table files are beneath <url>/<id>/, so that two catalogs never share any.
CREATE TABLE storage (id TEXT NOT NULL, url TEXT) STRICT;
INSERT INTO storage VALUES (lower(hex(randomblob(8))), NULL);

-- Every worker that was ever named, so that it keeps its id. ALTER SYSTEM added those that are marked.
CREATE TABLE backends (id INTEGER PRIMARY KEY, address TEXT NOT NULL UNIQUE, is_added INTEGER NOT NULL) STRICT;

CREATE TABLE resources (name TEXT PRIMARY KEY, record TEXT NOT NULL) STRICT;
