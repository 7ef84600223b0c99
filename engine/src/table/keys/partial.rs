//! Partial updates. The load's rows are written like any others, with defaults where they give
//! nothing. The commit then writes each winner again, with those columns from the row that it replaces.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, new_empty_array};
use arrow::compute::interleave;
use roaring::RoaringBitmap;
use wharf_catalog::{ColumnId, PartialUpdate, Schema, Table};

use super::Resolver;
use super::resolve::{Place, Win};
use crate::error::{Error, ErrorKind, Result};
use crate::table::read::FileReader;
use crate::table::{Storage, TableWriter, hidden, tombstones};
use crate::values::{arrow_type, text_at};

/// An index into the [`Sources`], and a row of it.
type Pick = (usize, usize);

/// Decides every key, and gives `writer` the whole row of each winner.
pub(in crate::table) async fn complete_rows(
    resolver: &mut Resolver,
    storage: &Arc<Storage>,
    table: &Table,
    update: &PartialUpdate,
    writer: &mut TableWriter,
) -> Result<()> {
    let schema = &table.schema;
    let given: Vec<_> =
        schema.columns.iter().map(|column| update.given.iter().find(|given| given.0 == column.id)).collect();
    let given: Vec<Option<Option<usize>>> = given.into_iter().map(|given| given.map(|given| given.1)).collect();
    let inherited: Vec<_> = (0..given.len()).filter(|&position| given[position] != Some(None)).collect();
    let staged = Arc::new(hidden::with_presence(schema));
    let readers = [
        FileReader::new(storage, schema, inherited.iter().map(|&position| schema.columns[position].id).collect()),
        FileReader::new(storage, &staged, staged.columns.iter().map(|column| column.id).collect()),
    ];
    // The next stretch may yet replace the last row.
    let mut held_back: Option<Vec<ArrayRef>> = None;
    while let Some(wins) = resolver.next_wins().await? {
        let mut sources = Sources::read(resolver, &wins, &readers, &inherited, schema).await?;
        let mut picks: Vec<Vec<Pick>> =
            vec![Vec::from_iter(held_back.as_ref().map(|_| (sources.columns.len(), 0))); given.len()];
        sources.columns.extend(held_back.take());
        for Win { winner, replaced } in wins {
            let (own, kept) = (sources.pick(winner), replaced.filter(|&place| !resolver.is_tombstone(place)));
            if kept.is_none() && update.refuses_new_keys && !resolver.is_tombstone(winner) {
                let key = describe_key(&sources.columns[own.0], own.1, schema);
                return Err(refusal(format!("The key {key} is new, and partial_update_new_key_behavior is ERROR")));
            }
            let follows_own_row = replaced.is_some_and(|place| place.file >= resolver.stored_files);
            let stored = kept.filter(|_| !follows_own_row && !inherited.is_empty()).map(|place| sources.pick(place));
            let flags = sources.columns[own.0][given.len()].as_string_view().value(own.1).as_bytes();
            for (picks, given) in picks.iter_mut().zip(&given) {
                let earlier = if follows_own_row { picks.pop().filter(|_| kept.is_some()) } else { stored };
                let is_given = given.is_some_and(|flag| flag.is_none_or(|flag| flags.get(flag) == Some(&b'1')));
                picks.push(earlier.filter(|_| !is_given).unwrap_or(own));
            }
        }
        let Some(finished) = picks[0].len().checked_sub(1) else { continue };
        let column = |(position, picks): (usize, &Vec<Pick>)| {
            interleave(&sources.columns.iter().map(|columns| columns[position].as_ref()).collect::<Vec<_>>(), picks)
        };
        let rows = picks.iter().enumerate().map(column).collect::<Result<Vec<_>, _>>()?;
        held_back = Some(rows.iter().map(|column| column.slice(finished, 1)).collect());
        write(rows.iter().map(|column| column.slice(0, finished)).collect(), schema, writer).await?;
    }
    match held_back {
        Some(row) => write(row, schema, writer).await,
        None => Ok(()),
    }
}

/// The rows that one stretch of wins is made from.
struct Sources {
    /// By file: its index in `columns`, and the rows read from it.
    files: BTreeMap<usize, (usize, RoaringBitmap)>,
    columns: Vec<Vec<ArrayRef>>,
}

impl Sources {
    async fn read(
        resolver: &mut Resolver,
        wins: &[Win],
        [stored_reader, staged_reader]: &[FileReader; 2],
        inherited: &[usize],
        schema: &Schema,
    ) -> Result<Self> {
        let (mut files, stored_files) = (BTreeMap::<_, (usize, RoaringBitmap)>::new(), resolver.stored_files);
        let replaced = wins
            .iter()
            .filter_map(|win| win.replaced)
            .filter(|place| place.file < stored_files && !inherited.is_empty());
        for place in wins.iter().map(|win| win.winner).chain(replaced) {
            files.entry(place.file).or_default().1.insert(place.row);
        }
        let mut columns = Vec::new();
        for (&file, (index, rows)) in &mut files {
            *index = columns.len();
            if file >= stored_files {
                columns.push(staged_reader.gather(&resolver.files[file], rows).await?);
                continue;
            }
            let mut row: Vec<_> =
                schema.columns.iter().map(|column| new_empty_array(&arrow_type(&column.column_type))).collect();
            let values = stored_reader.gather(&resolver.files[file], rows).await?;
            inherited.iter().zip(values).for_each(|(&position, values)| row[position] = values);
            columns.push(row);
        }
        Ok(Self { files, columns })
    }

    fn pick(&self, place: Place) -> Pick {
        let (index, rows) = &self.files[&place.file];
        (*index, rows.rank(place.row) as usize - 1)
    }
}

async fn write(columns: Vec<ArrayRef>, schema: &Schema, writer: &mut TableWriter) -> Result<()> {
    let deletes = schema.position_of(ColumnId::DELETE_SIGN).map(|position| tombstones(&columns[position]));
    for (column, values) in
        schema.columns.iter().zip(&columns).filter(|(column, values)| !column.nullable && values.null_count() > 0)
    {
        let is_upsert = |row| deletes.as_ref().is_none_or(|deletes| !deletes.value(row));
        if let Some(row) = (0..values.len()).find(|&row| values.is_null(row) && is_upsert(row)) {
            let (key, name) = (describe_key(&columns, row, schema), &column.name);
            return Err(refusal(format!(
                "The key {key} is new, and the partial update leaves out '{name}', which is NOT NULL and has no default value"
            )));
        }
    }
    writer.push_columns(columns).await
}

fn describe_key(columns: &[ArrayRef], row: usize, schema: &Schema) -> String {
    let value = |values: &ArrayRef| format!("{:.100}", text_at(values, row).as_deref().unwrap_or("NULL"));
    format!("({})", columns[..schema.key.len()].iter().map(value).collect::<Vec<_>>().join(", "))
}

fn refusal(message: String) -> Error {
    Error::new(ErrorKind::DataQuality, message)
}
