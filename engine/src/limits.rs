//! The limits that are built in. Each has the name by which a refusal and ADMIN SHOW FRONTEND CONFIG know it.

use std::fmt;

/// It displays as its name.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limit {
    pub name: &'static str,
    pub value: usize,
    pub meaning: &'static str,
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

macro_rules! limits {
    ($($constant:ident = $name:literal, $value:expr, $meaning:literal;)*) => {
        $(#[doc = $meaning] pub(crate) const $constant: Limit = Limit { name: $name, value: $value, meaning: $meaning };)*
        pub(crate) const ALL: &[Limit] = &[$($constant),*];
    };
}

limits! {
    ARROW_BATCH_BYTES = "max_arrow_batch_bytes", 512 << 20, "The largest batch of an Arrow stream";
    COMPRESSION_RATIO = "max_compression_ratio", 2000, "How many times its stored size compressed text may grow to, once it passes 256 MB";
    EXPANDED_TABLES = "max_expanded_tables", 5000, "The most tables that a query reads, with its WITH clauses written out";
    FILE_COLUMNS = "max_file_columns", 16_384, "The most columns that a source file names";
    GLOB_ALTERNATIVES = "max_glob_alternatives", 10_000, "The most paths that the braces of one glob spell out";
    GLOB_FILES = "max_glob_files", 1_000_000, "The most files that one path covers";
    GLOB_LENGTH = "max_glob_length", 2048, "The most characters in one path";
    GLOB_NESTING = "max_glob_nesting", 32, "How deep the braces of a glob nest";
    JOINED_TABLES = "max_joined_tables", 256, "The most tables in one FROM clause";
    JSON_DEPTH = "max_json_depth", 1000, "How deep the arrays and objects of a JSON row nest";
    JSON_DOCUMENT_BYTES = "max_json_document_bytes", 128 << 20, "The largest document in which json_root is followed";
    OPERATOR_CHAIN = "max_operator_chain", 4000, "The most operators in one expression, and the most joins and unions in one statement";
    ORC_BLOCK_BYTES = "max_orc_block_bytes", 16 << 20, "The largest compression block of an ORC file";
    PARQUET_PAGE_BYTES = "max_parquet_page_bytes", 512 << 20, "The largest page of a Parquet file, uncompressed";
    ROW_BYTES = "max_row_bytes", 16 << 20, "The longest row of CSV or JSON";
    SELECT_COLUMNS = "max_select_columns", 16_384, "The most items in one SELECT list";
    STATEMENT_NESTING = "max_statement_nesting", 128, "How deep the brackets, subqueries and expressions of a statement nest";
    TABLE_COLUMNS = "max_table_columns", 4096, "The most columns in a table";
}
