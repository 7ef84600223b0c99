//! A table that a request or a flag names, and the SQL about it. Names are always quoted.

use std::fmt;
use std::str::FromStr;

use crate::text_rows::TextRow;

/// A name, and a type as `DESCRIBE` writes it.
pub(crate) type Column = (String, String);

#[derive(Clone)]
pub(crate) struct TableName {
    pub database: String,
    pub table: String,
}

impl TableName {
    pub fn quoted(&self) -> String {
        format!("{}.{}", quote_name(&self.database), quote_name(&self.table))
    }

    /// It gives no row if there is no such table, or the user may not see it.
    pub fn config_query(&self, column: &str) -> String {
        let (database, table) = (quote_text(&self.database), quote_text(&self.table));
        format!(
            "SELECT {column} FROM information_schema.tables_config WHERE table_schema = {database} AND table_name = {table}"
        )
    }

    pub fn columns_query(&self) -> String {
        format!("DESCRIBE {}", self.quoted())
    }

    /// Making a database takes a privilege, even if it exists.
    pub fn create_statements(&self, columns: &[Column], databases: &[TextRow]) -> String {
        let has_database = databases.iter().flatten().flatten().any(|name| *name == self.database);
        let database = format!("CREATE DATABASE IF NOT EXISTS {};\n", quote_name(&self.database));
        let columns: Vec<_> = columns.iter().map(|(name, kind)| format!("    {} {kind}", quote_name(name))).collect();
        let table = format!("CREATE TABLE {} (\n{}\n);", self.quoted(), columns.join(",\n"));
        if has_database { table } else { database + &table }
    }
}

/// From the rows of [`TableName::columns_query`], those that are not generated.
pub(crate) fn loadable_columns(described: Vec<TextRow>) -> Vec<Column> {
    let column = |row: TextRow| match <[_; 6]>::try_from(row) {
        Ok([Some(name), Some(kind), .., Some(extra)]) if !extra.starts_with("AS ") => Some((name, kind)),
        _ => None,
    };
    described.into_iter().filter_map(column).collect()
}

pub(crate) fn quote_name(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

pub(crate) fn quote_text(text: &str) -> String {
    format!("'{}'", text.replace('\\', r"\\").replace('\'', "''"))
}

impl FromStr for TableName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let names = text.split_once('.').filter(|(database, table)| !database.is_empty() && !table.is_empty());
        let (database, table) = names.ok_or("name the database too, as in shop.orders")?;
        Ok(Self { database: database.to_owned(), table: table.to_owned() })
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.database, self.table)
    }
}
