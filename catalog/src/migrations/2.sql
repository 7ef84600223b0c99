-- Every record gets a checksum.
UPDATE accounts SET principal = checksummed_text(principal), record = checksummed_text(record);
UPDATE deletions SET positions = checksummed_bytes(positions);
UPDATE exports SET record = checksummed_text(record);
UPDATE files SET record = checksummed_text(record);
UPDATE jobs SET record = checksummed_text(record);
UPDATE partitions SET record = checksummed_text(record);
UPDATE samples SET record = checksummed_text(record);
UPDATE schemas SET record = checksummed_text(record);
UPDATE transactions SET table_ids = checksummed_text(table_ids), prepared = checksummed_text(prepared);
UPDATE views SET record = checksummed_text(record);

-- Exports to this machine's disk that have not ended, so that the next start can remove what they left.
CREATE TABLE deliveries (query_id TEXT PRIMARY KEY, record TEXT NOT NULL) STRICT;
