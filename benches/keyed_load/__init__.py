"""Times upserts and Stream Load on TPC-DS customers, in Wharf and in DuckDB with a primary key."""
