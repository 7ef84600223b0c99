//! Seeded columns of every type, rich in the values that text formats confuse.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryViewArray, BooleanArray, Decimal128Array, Decimal256Array, Float32Array, Float64Array, Int64Array,
    ListArray, MapArray, StringViewArray, StructArray,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{cast, nullif};
use arrow::datatypes::{DataType, i256};
use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use wharf_catalog::ColumnType;

use crate::values::arrow_type;

/// 0000-01-01 and 9999-12-31.
const DAYS: (i128, i128) = (-719_528, 2_932_896);
const DAY_MICROS: i128 = 86_400_000_000;

const PIECES: &[&str] = &[
    "",
    "a",
    " ",
    "\\N",
    "\\",
    "\"",
    "'",
    ",",
    "\t",
    "\n",
    "\r",
    "\r\n",
    "|",
    "null",
    "NULL",
    "[",
    "}",
    ":",
    "\u{feff}",
    "\0",
    "é",
    "中",
    "=1",
    "a value too long to be held in a view",
];
const DOCUMENTS: &[&str] =
    &["null", "1.50", "true", r#""\\N""#, r#""it's \"x\"""#, "[1,\n 2]", r#"{"a": {"b": [null, "]"]}}"#, " {} "];

pub struct Samples {
    pub random: StdRng,
    /// Whether VARBINARY may hold bytes that are not UTF-8.
    pub has_raw_bytes: bool,
}

impl Samples {
    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.random).unwrap()
    }

    pub fn column(&mut self, column_type: &ColumnType, rows: usize) -> ArrayRef {
        let share = self.pick(&[0.0, 0.0, 0.05, 0.05, 0.5, 1.0]);
        let is_null: BooleanArray = (0..rows).map(|_| Some(self.random.random_bool(share))).collect();
        self.values(column_type, rows, &is_null)
    }

    fn values(&mut self, column_type: &ColumnType, rows: usize, is_null: &BooleanArray) -> ArrayRef {
        let (data_type, times) = (arrow_type(column_type), 0..rows);
        let nulls = Some(NullBuffer::new(!is_null.values()));
        let values: ArrayRef = match (column_type, &data_type) {
            (ColumnType::Boolean, _) => Arc::new(times.map(|_| Some(self.random.random())).collect::<BooleanArray>()),
            (ColumnType::LargeInt, _) => {
                let numbers = self.integers(i128::MIN, i128::MAX, rows).into_iter().map(i256::from_i128);
                Arc::new(Decimal256Array::from_iter_values(numbers).with_data_type(data_type))
            }
            (ColumnType::Decimal { precision, .. }, _) => {
                let limit = 10i128.pow((*precision).into()) - 1;
                Arc::new(Decimal128Array::from(self.integers(-limit, limit, rows)).with_data_type(data_type))
            }
            (ColumnType::Float, _) => Arc::new(Float32Array::from_iter_values(times.map(|_| self.float() as f32))),
            (ColumnType::Double, _) => Arc::new(Float64Array::from_iter_values(times.map(|_| self.float()))),
            (ColumnType::Date, _) => cast(&self.cast_integers(DAYS, rows, &DataType::Int32), &data_type).unwrap(),
            (ColumnType::DateTime { .. }, _) => {
                let whole = (DAYS.0 * DAY_MICROS, (DAYS.1 + 1) * DAY_MICROS - 1);
                let range = self.pick(&[whole, whole, (-2_500_000, 2_500_000)]);
                self.cast_integers(range, rows, &data_type)
            }
            _ if column_type.is_integer() => {
                let most = i128::MAX >> (128 - 8 * data_type.primitive_width().unwrap());
                self.cast_integers((-most - 1, most), rows, &data_type)
            }
            (ColumnType::Json, _) => Arc::new(StringViewArray::from_iter_values(times.map(|_| self.pick(DOCUMENTS)))),
            (ColumnType::Varbinary { .. }, _) => {
                let ending: &[u8] = if self.has_raw_bytes { b"\xFF" } else { b"" };
                Arc::new(BinaryViewArray::from_iter_values(times.map(|_| [self.text(3).as_bytes(), ending].concat())))
            }
            (ColumnType::Array(element), DataType::List(field)) => {
                let (offsets, count) = self.offsets(is_null);
                return Arc::new(ListArray::new(field.clone(), offsets, self.column(element, count), nulls));
            }
            (ColumnType::Map(key, value), DataType::Map(field, _)) => {
                let ((offsets, count), DataType::Struct(pair)) = (self.offsets(is_null), field.data_type()) else {
                    panic!()
                };
                let children = vec![self.values(key, count, &vec![false; count].into()), self.column(value, count)];
                let entries = StructArray::new(pair.clone(), children, None);
                return Arc::new(MapArray::new(field.clone(), offsets, entries, nulls, false));
            }
            (ColumnType::Struct(declared), DataType::Struct(fields)) => {
                let children = declared.iter().map(|(_, field)| self.column(field, rows)).collect();
                return Arc::new(StructArray::new(fields.clone(), children, nulls));
            }
            _ => {
                let pieces = self.pick(&[1, 4]);
                Arc::new(StringViewArray::from_iter_values(times.map(|_| self.text(pieces))))
            }
        };
        nullif(&values, is_null).unwrap()
    }

    fn offsets(&mut self, is_null: &BooleanArray) -> (OffsetBuffer<i32>, usize) {
        let lengths: Vec<_> =
            is_null.values().iter().map(|null| if null { 0 } else { self.pick(&[0, 1, 3]) }).collect();
        (OffsetBuffer::from_lengths(lengths.clone()), lengths.iter().sum())
    }

    fn text(&mut self, pieces: usize) -> String {
        (0..self.random.random_range(1..=pieces)).map(|_| self.pick(PIECES)).collect()
    }

    fn float(&mut self) -> f64 {
        let any = Some(f64::from_bits(self.random.random())).filter(|any| !any.is_nan()).unwrap_or(0.1);
        let usual = self.random.random::<f64>() * 1000.0;
        self.pick(&[any, any, usual, usual, -0.0, f64::NAN, f64::INFINITY, f64::NEG_INFINITY, f64::MAX, 5e-324])
    }

    fn cast_integers(&mut self, (min, max): (i128, i128), rows: usize, to: &DataType) -> ArrayRef {
        cast(&Int64Array::from_iter_values(self.integers(min, max, rows).into_iter().map(|it| it as i64)), to).unwrap()
    }

    /// In one of the shapes that run-length encoders tell apart.
    fn integers(&mut self, min: i128, max: i128, rows: usize) -> Vec<i128> {
        let (shape, start) = (self.random.random_range(0..4), self.random.random_range(min..=max));
        let (step, shift) = (self.pick(&[0, 1, -7, 1 << 40]), self.random.random_range(0..=max.ilog2()));
        let next = |row: usize| match shape {
            0 => start.saturating_add(step * row as i128).clamp(min, max),
            1 => self.pick(&[min, max, 0, -1]),
            2 => self.random.random_range(min..=max) >> shift,
            _ => self.random.random_range(min..=max),
        };
        (0..rows).map(next).collect()
    }
}
