"""TPC-H and TPC-DS over the wire, checked against DuckDB and timed beside it."""
