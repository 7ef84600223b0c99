//! CREATE, DROP, TRUNCATE and ALTER.

use sqlparser::tokenizer::Token;

use super::{
    database_name, history, partition, partition_names, qualified_name, refuse, refuse_any, refuse_temporary, table,
};
use crate::error::Result;
use crate::properties::Properties;
use crate::sql::ast::{Alteration, ColumnPlace, Ddl, Parsed};
use crate::sql::cursor::{Cursor, is_word};

pub(super) fn statement(cursor: &mut Cursor) -> Result<Option<Parsed>> {
    let ddl = if cursor.take_any(&["CREATE DATABASE", "CREATE SCHEMA"]).is_some() {
        let (if_not_exists, name) = (cursor.take("IF NOT EXISTS"), database_name(cursor)?);
        while table::character_set(cursor)? {}
        let properties = if cursor.take("PROPERTIES") { cursor.properties()? } else { Properties::default() };
        Ddl::CreateDatabase { name, if_not_exists, properties }
    } else if cursor.take_any(&["DROP DATABASE", "DROP SCHEMA"]).is_some() {
        let (if_exists, name) = (cursor.take("IF EXISTS"), database_name(cursor)?);
        cursor.take("FORCE");
        Ddl::DropDatabase { name, if_exists }
    } else if cursor.take("CREATE TABLE") {
        let (if_not_exists, name) = (cursor.take("IF NOT EXISTS"), qualified_name(cursor)?);
        Ddl::CreateTable { name, if_not_exists, body: table::body(cursor)? }
    } else if cursor.take("DROP TABLE") {
        let (if_exists, names) = (cursor.take("IF EXISTS"), cursor.list(qualified_name)?);
        Ddl::DropTable {
            names,
            if_exists,
            for_good: cursor.take_any(&["FORCE", "RESTRICT", "CASCADE"]) == Some("FORCE"),
        }
    } else if cursor.take("RENAME TABLE") {
        Ddl::Rename(
            cursor.list(|cursor| {
                Ok((qualified_name(cursor)?, cursor.expect("TO").and_then(|()| qualified_name(cursor))?))
            })?,
        )
    } else if let Some(form) = cursor.take_any(&["CREATE INDEX", "DROP INDEX"]) {
        cursor.take_any(&["IF NOT EXISTS", "IF EXISTS"]);
        cursor.name().and_then(|_| cursor.expect("ON"))?;
        let table = qualified_name(cursor)?;
        if form == "CREATE INDEX" {
            table::index_body(cursor)?;
        }
        Ddl::Index { table }
    } else if cursor.take_any(&["TRUNCATE TABLE", "TRUNCATE"]).is_some() {
        Ddl::Truncate { table: qualified_name(cursor)?, partitions: partition_names(cursor)? }
    } else if cursor.take("ALTER TABLE") {
        let table = qualified_name(cursor)?;
        if let Some(tagging) = history::tagging(cursor, &table)? {
            return Ok(Some(Parsed::History(tagging)));
        }
        if cursor.take("ENABLE FEATURE") {
            let feature = cursor.value()?;
            let properties = if cursor.take("WITH PROPERTIES") { cursor.properties()? } else { Properties::default() };
            return Ok(Some(Parsed::EnableFeature { table, feature, properties }));
        }
        if cursor.take_any(&["COMPACT", "BASE COMPACT", "CUMULATIVE COMPACT"]).is_some() {
            let partitions = match cursor.peek(0) {
                Token::EOF => Vec::new(),
                Token::LParen => cursor.items(Cursor::name)?,
                _ => vec![cursor.name()?],
            };
            return Ok(Some(Parsed::Compact { table, partitions }));
        }
        refuse_any(cursor, "ALTER TABLE ", &["RENAME PARTITION", "RENAME ROLLUP", "RENAME INDEX"])?;
        if !cursor.sees("RENAME COLUMN") && cursor.take_any(&["RENAME TO", "RENAME AS", "RENAME"]).is_some() {
            Ddl::Rename(vec![(table, qualified_name(cursor)?)])
        } else if cursor.take("SWAP WITH") {
            Ddl::Swap(table, qualified_name(cursor)?)
        } else if cursor.take("TRUNCATE") {
            let partitions = partition_names(cursor)?.ok_or_else(|| cursor.expected("PARTITION"))?;
            Ddl::Truncate { table, partitions: Some(partitions) }
        } else {
            Ddl::AlterTable { table, changes: cursor.list(alterations)?.into_iter().flatten().collect() }
        }
    } else {
        return Ok(None);
    };
    Ok(Some(Parsed::Ddl(ddl)))
}

fn alterations(cursor: &mut Cursor) -> Result<Vec<Alteration>> {
    let verb = cursor.name()?.to_uppercase();
    refuse_temporary(cursor)?;
    refuse_any(cursor, &format!("ALTER TABLE {verb} "), &["ROLLUP", "INDEX", "CONSTRAINT", "FIELD", "PRIMARY KEY"])?;
    match verb.as_str() {
        "ADD" if cursor.take("PARTITIONS") || cursor.sees("PARTITION") => {
            let definition = partition::definition(cursor)?;
            table::distribution(cursor)?;
            if cursor.take("PROPERTIES") || *cursor.peek(0) == Token::LParen {
                partition::physical_properties(cursor)?;
            }
            Ok(vec![Alteration::AddPartitions(definition)])
        }
        "ADD" => {
            cursor.take("COLUMN");
            if *cursor.peek(0) == Token::LParen {
                return cursor.items(|cursor| Ok(Alteration::AddColumn(table::column(cursor)?, None)));
            }
            Ok(vec![Alteration::AddColumn(table::column(cursor)?, place(cursor)?)])
        }
        "DROP" if cursor.take_any(&["PARTITION", "PARTITIONS"]).is_some() => {
            let if_exists = cursor.take("IF EXISTS");
            let names =
                if *cursor.peek(0) == Token::LParen { cursor.items(Cursor::name)? } else { vec![cursor.name()?] };
            cursor.take("FORCE");
            Ok(names.into_iter().map(|name| Alteration::DropPartition { name, if_exists }).collect())
        }
        "DROP" => {
            cursor.take("COLUMN");
            Ok(vec![Alteration::DropColumn(cursor.name()?)])
        }
        "RENAME" if cursor.take("COLUMN") => {
            let old = cursor.name()?;
            // Doris leaves the word out.
            cursor.take("TO");
            Ok(vec![Alteration::RenameColumn(old, cursor.name()?)])
        }
        "COMMENT" | "MODIFY" if verb == "COMMENT" || cursor.take("COMMENT") => {
            cursor.take_token(Token::Eq);
            Ok(vec![Alteration::Comment { column: None, text: cursor.string()? }])
        }
        "MODIFY" => {
            refuse_any(cursor, "ALTER TABLE MODIFY ", &["PARTITION", "DISTRIBUTION", "ENGINE"])?;
            cursor.take("COLUMN");
            if is_word(cursor.peek(1), "COMMENT") {
                let column = Some(cursor.name()?);
                return cursor
                    .expect("COMMENT")
                    .and_then(|()| Ok(vec![Alteration::Comment { column, text: cursor.string()? }]));
            }
            Ok(vec![Alteration::ModifyColumn(table::column(cursor)?, place(cursor)?)])
        }
        "CHANGE" => {
            cursor.take("COLUMN");
            let (old, column) = (cursor.name()?, table::column(cursor)?);
            Ok(vec![
                Alteration::RenameColumn(old, column.name.clone()),
                Alteration::ModifyColumn(column, place(cursor)?),
            ])
        }
        "CLUSTER" if cursor.take("BY") => {
            let names = if cursor.take("NONE") { Vec::new() } else { cursor.items(Cursor::name)? };
            Ok(vec![Alteration::ClusterBy(names)])
        }
        "SET" => Ok(vec![Alteration::SetProperties(cursor.properties()?)]),
        _ => Err(refuse(&format!("ALTER TABLE {verb}"))),
    }
}

fn place(cursor: &mut Cursor) -> Result<Option<ColumnPlace>> {
    Ok(match cursor.take_any(&["FIRST", "AFTER"]) {
        Some("FIRST") => Some(ColumnPlace::First),
        Some(_) => Some(ColumnPlace::After(cursor.name()?)),
        None => None,
    })
}
