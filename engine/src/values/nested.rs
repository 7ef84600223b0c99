//! Conversions into ARRAY, MAP and STRUCT. Text is first split into a container of text, and
//! then children convert as columns do. A child that changes marks its row as truncated.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, ListArray, MapArray, StringViewArray, StringViewBuilder, StructArray,
    new_null_array,
};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow::compute::{cast, filter, is_not_null};
use arrow::datatypes::DataType;
use wharf_catalog::ColumnType;

use super::cells::{Converted, Marks, either, rows_holding, valid_rows, with_nulled};
use super::convert::{convert as convert_child, impossible};
use super::literal::{self, Item, Token};
use super::types::{element_field, entries_field, entry_fields, struct_fields};
use crate::error::{Error, Result};
use crate::zone::Zone;

type StructFields = [(String, ColumnType)];

pub(super) fn convert(values: &ArrayRef, to: &ColumnType, zone: &Zone) -> Result<Converted> {
    match (values.data_type(), to) {
        (DataType::Utf8View, ColumnType::Array(element)) => parse_lists(values.as_string_view(), element, zone),
        (DataType::Utf8View, ColumnType::Map(key, value)) => parse_maps(values.as_string_view(), key, value, zone),
        (DataType::Utf8View, ColumnType::Struct(fields)) => parse_structs(values.as_string_view(), fields, zone),
        (DataType::List(_), ColumnType::Array(element)) => {
            let lists = values.as_list::<i32>();
            let (rows, [elements]) = Rows::of(lists.offsets(), lists.nulls(), [lists.values()]);
            rows.into_lists(convert_child(&elements, element, zone)?, element)
        }
        (
            DataType::LargeList(field)
            | DataType::ListView(field)
            | DataType::LargeListView(field)
            | DataType::FixedSizeList(field, _),
            ColumnType::Array(_),
        ) => convert(&cast(values, &DataType::List(field.clone()))?, to, zone),
        (DataType::Map(..), ColumnType::Map(key, value)) => {
            let maps = values.as_map();
            let (rows, [keys, values]) = Rows::of(maps.offsets(), maps.nulls(), [maps.keys(), maps.values()]);
            rows.into_maps(convert_child(&keys, key, zone)?, convert_child(&values, value, zone)?, key, value)
        }
        (from @ DataType::Struct(_), ColumnType::Struct(fields)) => {
            let source = values.as_struct();
            let (columns, dropped) = match_fields(source, fields).ok_or_else(|| impossible(from, to))?;
            build_structs(&columns, source.nulls().cloned(), dropped, fields, zone)
        }
        (from, _) => Err(impossible(from, to)),
    }
}

/// Where each row's elements lie, counted from the first row.
struct Rows {
    offsets: OffsetBuffer<i32>,
    nulls: Option<NullBuffer>,
    nulled: Option<BooleanBuffer>,
}

impl Rows {
    /// Also trims the children, of which a sliced array uses only a part.
    fn of<const N: usize>(
        offsets: &OffsetBuffer<i32>,
        nulls: Option<&NullBuffer>,
        children: [&ArrayRef; N],
    ) -> (Self, [ArrayRef; N]) {
        let (start, end) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
        let offsets = if start == 0 { offsets.clone() } else { OffsetBuffer::from_lengths(offsets.lengths()) };
        (Self { offsets, nulls: nulls.cloned(), nulled: None }, children.map(|child| child.slice(start, end - start)))
    }

    /// `append` adds a row's elements and counts them, or adds none and answers `None`.
    fn parse(text: &StringViewArray, mut append: impl FnMut(&str) -> Option<usize>) -> Result<Self> {
        let mut nulled = Marks::new(text.len());
        let (mut offsets, mut end) = (vec![0], 0);
        for (row, value) in text.iter().enumerate() {
            match value.map(&mut append) {
                Some(Some(count)) => end += count,
                Some(None) => nulled.add(row),
                None => {}
            }
            offsets.push(i32::try_from(end).map_err(|_| Error::invalid("a batch has over 2 billion elements"))?);
        }
        let nulled = nulled.finish();
        Ok(Self {
            offsets: OffsetBuffer::new(offsets.into()),
            nulls: with_nulled(text.nulls(), nulled.as_ref()),
            nulled,
        })
    }

    fn holding(&self, elements: Option<BooleanBuffer>) -> Option<BooleanBuffer> {
        valid_rows(rows_holding(elements, &self.offsets), self.nulls.as_ref())
    }

    fn into_lists(self, elements: Converted, element: &ColumnType) -> Result<Converted> {
        let truncated = self.holding(elements.changed());
        let lists = ListArray::try_new(element_field(element), self.offsets, elements.values, self.nulls)?;
        Ok(Converted { values: Arc::new(lists), nulled: self.nulled, truncated })
    }

    /// An entry whose key is NULL cannot be stored, so it is dropped.
    fn into_maps(self, keys: Converted, values: Converted, key: &ColumnType, value: &ColumnType) -> Result<Converted> {
        let has_key = keys.values.nulls().filter(|nulls| nulls.null_count() > 0).map(|nulls| nulls.inner().clone());
        let changed = either(keys.changed(), values.changed());
        let truncated = self.holding(either(changed, has_key.as_ref().map(|has_key| !has_key)));
        let (mut offsets, mut columns) = (self.offsets, vec![keys.values, values.values]);
        if let Some(has_key) = has_key {
            let kept = |row: &[i32]| (row[0]..row[1]).filter(|entry| has_key.value(*entry as usize)).count();
            offsets = OffsetBuffer::from_lengths(offsets.windows(2).map(kept));
            let has_key = BooleanArray::from(has_key);
            columns = columns.iter().map(|column| filter(column, &has_key)).collect::<Result<_, _>>()?;
        }
        let entry = entry_fields(key, value);
        let entries = StructArray::try_new(entry.clone(), columns, None)?;
        let maps = MapArray::try_new(entries_field(entry), offsets, entries, self.nulls, false)?;
        Ok(Converted { values: Arc::new(maps), nulled: self.nulled, truncated })
    }
}

fn finish(mut text: StringViewBuilder) -> ArrayRef {
    Arc::new(text.finish())
}

fn parse_lists(text: &StringViewArray, element: &ColumnType, zone: &Zone) -> Result<Converted> {
    let mut elements = StringViewBuilder::new();
    let rows = Rows::parse(text, |text| {
        let items = literal::split(text, '[', ']')?;
        elements.extend(items.iter().map(|item| item.value.text_for(element)));
        Some(items.len())
    })?;
    rows.into_lists(convert_child(&finish(elements), element, zone)?, element)
}

fn parse_maps(text: &StringViewArray, key: &ColumnType, value: &ColumnType, zone: &Zone) -> Result<Converted> {
    let (mut keys, mut values) = (StringViewBuilder::new(), StringViewBuilder::new());
    let rows = Rows::parse(text, |text| {
        let items = literal::split(text, '{', '}').filter(|items| items.iter().all(|item| item.key.is_some()))?;
        keys.extend(items.iter().map(|item| item.key?.text_for(key)));
        values.extend(items.iter().map(|item| item.value.text_for(value)));
        Some(items.len())
    })?;
    rows.into_maps(convert_child(&finish(keys), key, zone)?, convert_child(&finish(values), value, zone)?, key, value)
}

fn parse_structs(text: &StringViewArray, fields: &StructFields, zone: &Zone) -> Result<Converted> {
    let mut columns: Vec<_> = fields.iter().map(|_| StringViewBuilder::with_capacity(text.len())).collect();
    let (mut nulled, mut dropped) = (Marks::new(text.len()), Marks::new(text.len()));
    let mut tokens = vec![None; fields.len()];
    for (row, value) in text.iter().enumerate() {
        tokens.fill(None);
        if let Some(value) = value {
            let items = literal::split(value, '{', '}').or_else(|| literal::split(value, '[', ']'));
            match items.and_then(|items| place_items(&items, fields, &mut tokens)) {
                Some(Fate::AllPlaced) => {}
                Some(Fate::SomeDropped) => dropped.add(row),
                None => nulled.add(row),
            }
        }
        for ((column, token), (_, field_type)) in columns.iter_mut().zip(&tokens).zip(fields) {
            column.append_option(token.and_then(|token| token.text_for(field_type)));
        }
    }
    let nulled = nulled.finish();
    let columns: Vec<_> = columns.into_iter().map(finish).collect();
    let structs = build_structs(&columns, with_nulled(text.nulls(), nulled.as_ref()), dropped.finish(), fields, zone)?;
    Ok(Converted { nulled, ..structs })
}

enum Fate {
    AllPlaced,
    SomeDropped,
}

/// Places items by name or, if none has a name and there is one for each field, by position.
fn place_items<'a>(items: &[Item<'a>], fields: &StructFields, tokens: &mut [Option<Token<'a>>]) -> Option<Fate> {
    let named = items.iter().filter(|item| item.key.is_some()).count();
    if named != items.len() && (named > 0 || items.len() != fields.len()) {
        return None;
    }
    let mut fate = Fate::AllPlaced;
    for (position, item) in items.iter().enumerate() {
        let field = item.key.map_or(Some(position), |key| find(fields.iter().map(|(name, _)| name), &key.unquoted()));
        if field.is_none_or(|field| tokens[field].replace(item.value).is_some()) {
            fate = Fate::SomeDropped;
        }
    }
    Some(fate)
}

/// The source's column for each field, and the rows with a value in a column that no field takes.
/// Columns match by name or, if no name matches, by position.
fn match_fields(source: &StructArray, fields: &StructFields) -> Option<(Vec<ArrayRef>, Option<BooleanBuffer>)> {
    let positions: Vec<_> =
        fields.iter().map(|(name, _)| find(source.fields().iter().map(|field| field.name()), name)).collect();
    if positions.iter().all(Option::is_none) {
        return (source.num_columns() == fields.len()).then(|| (source.columns().to_vec(), None));
    }
    let column = |position: &Option<usize>| match position {
        Some(position) => source.column(*position).clone(),
        None => new_null_array(&DataType::Null, source.len()),
    };
    let dropped = (0..source.num_columns())
        .filter(|position| !positions.contains(&Some(*position)))
        .map(|position| Some(is_not_null(source.column(position)).ok()?.values().clone()))
        .fold(None, either);
    Some((positions.iter().map(column).collect(), dropped))
}

/// The exact name if it is there, or else the same name in other letter case.
fn find<'a>(mut names: impl Iterator<Item = &'a String> + Clone, wanted: &str) -> Option<usize> {
    names.clone().position(|name| name == wanted).or_else(|| names.position(|name| name.eq_ignore_ascii_case(wanted)))
}

fn build_structs(
    columns: &[ArrayRef],
    nulls: Option<NullBuffer>,
    dropped: Option<BooleanBuffer>,
    fields: &StructFields,
    zone: &Zone,
) -> Result<Converted> {
    let (mut children, mut changed) = (Vec::new(), dropped);
    for (column, (_, field_type)) in columns.iter().zip(fields) {
        let child = convert_child(column, field_type, zone)?;
        changed = either(changed, child.changed());
        children.push(child.values);
    }
    let truncated = valid_rows(changed, nulls.as_ref());
    let structs = StructArray::try_new(struct_fields(fields), children, nulls)?;
    Ok(Converted { values: Arc::new(structs), nulled: None, truncated })
}
