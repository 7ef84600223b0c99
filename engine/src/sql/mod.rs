//! From SQL text to statements, and from queries and expressions to DataFusion plans.
//!
//! Our own parser reads the statements that are particular to StarRocks and Doris, and hands
//! queries and expressions to sqlparser. Those are rewritten to MySQL's rules before DataFusion
//! plans them. Column names ignore letter case by being lower case in every plan; what the user
//! spelled comes back as the labels of a result.

pub(crate) mod ast;
mod chains;
mod clause;
mod collation;
mod compile;
mod constants;
mod cursor;
mod dialect;
mod expansion;
mod file_calls;
#[cfg(test)]
mod fuzz;
mod grouping;
mod labels;
mod literals;
mod names;
mod ordering;
mod parameters;
mod parse;
mod physical_properties;
mod planner;
mod query;
mod refusals;
mod rewrite;
mod rows;
mod schema_words;
mod table_choice;
mod tokens;
mod types;
mod unnest;
mod using;

pub(crate) use compile::{Compiled, ExprCompiler, columns_in};
pub(crate) use constants::{SessionValues, constant_row};
pub(crate) use cursor::Cursor;
pub(crate) use file_calls::{BoundTables, FileCall, FileFunction, parse_columns, take_file_calls};
pub use parameters::Parameter;
pub(crate) use parse::{DEFAULT_CATALOG, column_list, name_list, parse, variable_hints};
pub(crate) use physical_properties::take_physical_properties;
pub(crate) use planner::{Environment, NamedTable, base_state, set_zone};
pub(crate) use query::{PlannedQuery, plan_query};
pub(crate) use schema_words::{INFORMATION_SCHEMA, is_information_schema, match_schema_words};
pub(crate) use table_choice::PastRequest;
pub use tokens::Statement;
pub(crate) use tokens::{quote_name, quote_text, split};
pub(crate) use types::{check_type, type_named};
