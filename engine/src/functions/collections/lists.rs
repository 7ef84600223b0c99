//! Reads arguments that are arrays or maps, and builds arrays out of their elements.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, StringViewBuilder};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::interleave;
use arrow::datatypes::{DataType, Field};
use arrow::row::{RowConverter, Rows, SortField};
use datafusion::logical_expr::ColumnarValue;
use wharf_catalog::ColumnType;

use crate::error::{Error, Result};
use crate::functions::bounds::{Budget, MAX_LENGTH, VALUE_BYTES, weight};
use crate::functions::call::Call;
use crate::functions::typing::known_type;

pub(in crate::functions) fn array_of(element: ColumnType) -> ColumnType {
    ColumnType::Array(Box::new(element))
}

pub(in crate::functions) fn is_list(data_type: &DataType) -> bool {
    matches!(known_type(data_type), Ok(ColumnType::Array(_)))
}

/// `Null` for the elements of `[]` and NULL, which then take the type of whatever they meet.
/// Text is read as an array of text.
pub(super) fn element_of(list: &DataType) -> Result<DataType> {
    match list {
        DataType::List(element) | DataType::LargeList(element) | DataType::FixedSizeList(element, _) => {
            Ok(element.data_type().clone())
        }
        DataType::Null => Ok(DataType::Null),
        other => match known_type(other)? {
            text if text.is_text() => Ok(DataType::Utf8View),
            other => Err(Error::invalid(format!("expected an array, not {other}"))),
        },
    }
}

pub(super) fn element_type(list: &DataType) -> Result<ColumnType> {
    known_type(&element_of(list)?)
}

pub(in crate::functions) fn list_type(list: &DataType) -> Result<ColumnType> {
    element_type(list).map(array_of)
}

pub(super) fn entry_types(map: &DataType) -> Result<(ColumnType, ColumnType)> {
    match known_type(map)? {
        ColumnType::Map(key, value) => Ok((*key, *value)),
        null if map.is_null() => Ok((null.clone(), null)),
        other => Err(Error::invalid(format!("expected a map, not {other}"))),
    }
}

/// An array for each row. A constant is held once for all rows.
pub(in crate::functions) struct Lists {
    pub values: ArrayRef,
    offsets: OffsetBuffer<i32>,
    nulls: Option<NullBuffer>,
    is_constant: bool,
}

impl Lists {
    /// Where a row's elements lie in `values`, unless the row is NULL.
    pub fn range(&self, row: usize) -> Option<Range<usize>> {
        let row = if self.is_constant { 0 } else { row };
        let is_valid = self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        is_valid.then(|| self.offsets[row] as usize..self.offsets[row + 1] as usize)
    }
}

impl Call {
    fn collection(&self, index: usize, to: &ColumnType) -> Result<(ArrayRef, bool)> {
        Ok(match self.value(index, to)? {
            ColumnarValue::Array(values) => (values, false),
            ColumnarValue::Scalar(constant) => (constant.to_array()?, true),
        })
    }

    pub(in crate::functions) fn lists(&self, index: usize, element: &ColumnType) -> Result<Lists> {
        let (lists, is_constant) = self.collection(index, &array_of(element.clone()))?;
        let (_, offsets, values, nulls) = lists.as_list::<i32>().clone().into_parts();
        Ok(Lists { values, offsets, nulls, is_constant })
    }

    pub(in crate::functions) fn own_lists(&self, index: usize) -> Result<Lists> {
        self.lists(index, &element_type(&self.args[index].data_type())?)
    }

    /// With the elements that the call's result has.
    pub(super) fn result_lists(&self, index: usize) -> Result<Lists> {
        self.lists(index, self.result_element())
    }

    pub(super) fn result_element(&self) -> &ColumnType {
        if let ColumnType::Array(element) = &self.result_type { element } else { &self.result_type }
    }

    /// The keys and the values of a map.
    pub(super) fn entries(&self, index: usize, (key, value): (ColumnType, ColumnType)) -> Result<[Lists; 2]> {
        let (maps, is_constant) = self.collection(index, &ColumnType::Map(Box::new(key), Box::new(value)))?;
        let maps = maps.as_map();
        let (offsets, nulls) = (maps.offsets(), maps.nulls());
        let lists = |values: &ArrayRef| Lists {
            values: values.clone(),
            offsets: offsets.clone(),
            nulls: nulls.cloned(),
            is_constant,
        };
        Ok([lists(maps.keys()), lists(maps.values())])
    }

    pub(super) fn own_entries(&self, index: usize) -> Result<[Lists; 2]> {
        self.entries(index, entry_types(&self.args[index].data_type())?)
    }
}

/// Values as bytes that compare, sort and hash as the values do, with NULL first.
pub(super) fn comparable(values: &ArrayRef) -> Result<Rows> {
    let converter = RowConverter::new(vec![SortField::new(values.data_type().clone())])?;
    Ok(converter.convert_columns(std::slice::from_ref(values))?)
}

/// Arrays that take `values` in turn. A row without a length is NULL.
pub(super) fn lists_from(lengths: &[Option<usize>], values: ArrayRef) -> Result<ArrayRef> {
    let element = Arc::new(Field::new_list_field(values.data_type().clone(), true));
    let offsets = OffsetBuffer::from_lengths(lengths.iter().map(|length| length.unwrap_or(0)));
    let nulls = lengths.iter().map(Option::is_some).collect();
    Ok(Arc::new(ListArray::try_new(element, offsets, values, Some(nulls))?))
}

/// For each row, an array of the elements that `pick` names by their source and their place in it.
pub(super) fn gather<I: Iterator<Item = (usize, usize)>>(
    rows: usize,
    sources: &[&dyn Array],
    mut pick: impl FnMut(usize) -> Option<I>,
) -> Result<ArrayRef> {
    let (mut picks, mut lengths, mut budget) = (Vec::new(), Vec::with_capacity(rows), Budget::default());
    for row in 0..rows {
        let start = picks.len();
        let is_valid = pick(row).map(|picked| picks.extend(picked.take(MAX_LENGTH + 1))).is_some();
        picks[start..].iter().try_for_each(|(source, place)| budget.spend(weight(sources[*source], *place)))?;
        let length = Some(picks.len() - start).filter(|length| is_valid && *length <= MAX_LENGTH);
        picks.truncate(start + length.unwrap_or(0));
        lengths.push(length);
    }
    lists_from(&lengths, interleave(sources, &picks)?)
}

/// [`gather`] from one source.
pub(super) fn select<I: IntoIterator<Item = usize>>(
    rows: usize,
    values: &ArrayRef,
    mut pick: impl FnMut(usize) -> Option<I>,
) -> Result<ArrayRef> {
    gather(rows, &[values.as_ref()], |row| Some(pick(row)?.into_iter().map(|place| (0, place))))
}

pub(in crate::functions) fn text_lists<'a>(
    rows: usize,
    mut parts: impl FnMut(usize) -> Option<Vec<&'a str>>,
) -> Result<ArrayRef> {
    let (mut values, mut lengths, mut budget) = (StringViewBuilder::new(), Vec::with_capacity(rows), Budget::default());
    for row in 0..rows {
        let parts = parts(row).filter(|parts| parts.len() <= MAX_LENGTH);
        for part in parts.iter().flatten() {
            budget.spend(VALUE_BYTES + part.len())?;
            values.append_value(part);
        }
        lengths.push(parts.map(|parts| parts.len()));
    }
    lists_from(&lengths, Arc::new(values.finish()))
}
