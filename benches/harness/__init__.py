"""Starts Wharf and MinIO and drives loads, for the benchmark and the external tests."""
