//! Text and binary columns, stored directly or as keys into the stripe's dictionary.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BinaryViewArray, DictionaryArray, Int32Array, StringViewArray};
use arrow::buffer::Buffer;
use arrow::datatypes::DataType;
use bytes::Bytes;
use orc_rust::proto::stream::Kind;

use super::column::{MAX_BATCH_VALUES, Rows};
use super::damaged;
use super::input::Input;
use super::integers::{Integers, Sign};
use super::schema::Column;
use super::stripe::Stripe;
use crate::error::Result;
use crate::kernels::views::{are_utf8, view};

/// Lets every string be read as a whole view, however short it is.
const PADDING: usize = size_of::<u128>();

/// A string that is not UTF-8. The array holds an empty one in its place.
pub(super) struct BadText {
    pub row: usize,
    pub bytes: Bytes,
}

pub(super) enum Strings {
    Direct(Direct),
    Dictionary { keys: Integers, entries: ArrayRef, bad_entries: Vec<BadText> },
}

impl Strings {
    pub fn new(column: &Column, stripe: &Stripe) -> Result<Self> {
        let direct = |bytes: Kind| -> Result<Direct> {
            Ok(Direct {
                lengths: stripe.integers(column, Kind::Length, Sign::Unsigned)?,
                bytes: stripe.stream(column, bytes),
                is_text: column.field.data_type() == &DataType::Utf8View,
            })
        };
        let Some(count) = stripe.dictionary_size(column)? else { return Ok(Self::Direct(direct(Kind::Data)?)) };
        if count > MAX_BATCH_VALUES {
            return Err(damaged(format!("a dictionary claims {count} entries")));
        }
        let mut bad_entries = Vec::new();
        let entries = direct(Kind::DictionaryData)?.next(&Rows { count, nulls: None }, &mut bad_entries)?;
        Ok(Self::Dictionary { keys: stripe.integers(column, Kind::Data, Sign::Unsigned)?, entries, bad_entries })
    }

    pub fn next(&mut self, rows: &Rows, bad_text: &mut Vec<BadText>) -> Result<ArrayRef> {
        match self {
            Self::Direct(direct) => direct.next(rows, bad_text),
            Self::Dictionary { keys, entries, bad_entries } => {
                let keys = keys.next(rows.present())?;
                // A sign bit betrays a key outside `0..=last`, and needs no branch.
                let last = entries.len() as i64 - 1;
                if keys.iter().fold(0, |seen, &key| seen | key | last.wrapping_sub(key)) < 0 {
                    return Err(damaged("a key lies beyond its dictionary"));
                }
                let keys: Int32Array = rows.spread_array(keys, |key| key as i32);
                if !bad_entries.is_empty() {
                    bad_text.extend(keys.iter().enumerate().filter_map(|(row, key)| {
                        let found = bad_entries.binary_search_by_key(&(key? as usize), |entry| entry.row).ok()?;
                        Some(BadText { row, bytes: bad_entries[found].bytes.clone() })
                    }));
                }
                // SAFETY: every key that is not NULL was found above to lie within `entries`, whose
                // length is at most `MAX_BATCH_VALUES`, so narrowing the key did not change it.
                Ok(Arc::new(unsafe { DictionaryArray::new_unchecked(keys, entries.clone()) }))
            }
        }
    }
}

pub(super) struct Direct {
    lengths: Integers,
    bytes: Input,
    is_text: bool,
}

impl Direct {
    fn next(&mut self, rows: &Rows, bad_text: &mut Vec<BadText>) -> Result<ArrayRef> {
        let lengths = self.lengths.next(rows.present())?;
        let total = lengths.iter().fold(0u64, |total, &length| total.saturating_add(length as u64));
        if i32::try_from(total).is_err() {
            return Err(damaged(format!("{} strings claim to hold 2 GB or more", lengths.len())));
        }
        let bytes = self.bytes.take(total as usize, PADDING)?;
        let values = || {
            let mut end = 0;
            move |length: i64| {
                end += length as usize;
                end - length as usize..end
            }
        };
        let mut next = values();
        let mut views = rows.spread(lengths, |length| view(&bytes, next(length), 0));
        if self.is_text && !are_utf8(&bytes, lengths.iter().copied().map(values())) {
            remove_bad_text(&bytes, &mut views, bad_text);
        }
        let (buffers, nulls) = (vec![Buffer::from_vec(bytes)], rows.nulls.clone());
        Ok(if self.is_text {
            // SAFETY: there is one view for each row, either empty or made by `view` from a range
            // inside buffer 0. Each one's bytes were found to be UTF-8, or it was emptied, above.
            Arc::new(unsafe { StringViewArray::new_unchecked(views.into(), buffers, nulls) })
        } else {
            // SAFETY: as for text, and binary values may hold any bytes.
            Arc::new(unsafe { BinaryViewArray::new_unchecked(views.into(), buffers, nulls) })
        })
    }
}

fn remove_bad_text(mut bytes: &[u8], views: &mut [u128], bad_text: &mut Vec<BadText>) {
    for (row, view) in views.iter_mut().enumerate() {
        let value;
        (value, bytes) = bytes.split_at(*view as u32 as usize);
        if str::from_utf8(value).is_err() {
            bad_text.push(BadText { row, bytes: Bytes::copy_from_slice(value) });
            *view = 0;
        }
    }
}
