//! This package holds only tests. Its README describes them.
