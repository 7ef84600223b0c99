"""Exports TPC-DS customers from a table to synced files with Wharf, ClickHouse and DuckDB."""
