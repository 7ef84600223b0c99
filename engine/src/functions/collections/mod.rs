//! Functions of arrays, maps and structs. Positions count from 1, and a NULL element equals another.

pub(super) mod arrays;
pub(super) mod lambda;
pub(super) mod lists;
pub(super) mod maps;
pub(super) mod numbers;
pub(super) mod search;
