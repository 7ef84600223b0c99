use std::sync::Arc;

use arrow::array::{
    Array, BinaryArray, Date32Array, Decimal128Array, DurationSecondArray, Float32Array, Float64Array, Int32Array,
    IntervalYearMonthArray, NullArray, Time32MillisecondArray, TimestampSecondArray, UInt64Array,
};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field};
use wharf_catalog::ColumnType::{self, BigInt, Boolean, Date, Int, Json, LargeInt, SmallInt, TinyInt};

use super::{array, decimal, map, structure, typed, varchar};
use crate::values::{TextFormatter, text_at};

fn texts(values: impl Array) -> Vec<String> {
    (0..values.len()).map(|row| text_at(&values, row).unwrap_or("NULL".to_owned())).collect()
}

#[test]
fn the_text_of_every_column_type_reads_back_as_itself() {
    for (column_type, written) in [
        (Boolean, &["0", "1"][..]),
        (TinyInt, &["-128", "0"]),
        (SmallInt, &["32767"]),
        (Int, &["-2147483648", "10"]),
        (BigInt, &["-9223372036854775808"]),
        (LargeInt, &["-170141183460469231731687303715884105728"]),
        (decimal(38, 3), &["0.000", "-0.005", "12.340", "99999999999999999999999999999999999.999"]),
        (Date, &["0001-01-01", "1969-12-31"]),
        (ColumnType::DATETIME, &["0001-01-01 00:00:00", "1969-12-31 23:59:59.000001"]),
        (varchar(9), &["", "a\"\n中"]),
        (Json, &[r#"{"a": 1}"#]),
        (array(varchar(9)), &[r#"["a\"\n\\",null,""]"#, "[]"]),
        (array(Boolean), &["[1,0]"]),
        (map(Date, array(decimal(3, 1))), &[r#"{"2024-03-05":[1.0],"2024-03-06":null}"#]),
        (structure([("a\"", Int), ("at", ColumnType::DATETIME)]), &[r#"{"a\"":null,"at":"2024-03-05 10:20:30"}"#]),
    ] {
        assert_eq!(texts(typed(&column_type, written)), written, "{column_type}");
    }
}

#[test]
fn floats_have_the_fewest_digits_that_read_back() {
    let doubles = Float64Array::from(vec![0.0, 1.0, 0.1 + 0.2, 1e14, 1e15, -1.5e-16, f64::NEG_INFINITY, f64::NAN]);
    assert_eq!(texts(doubles), ["0", "1", "0.30000000000000004", "100000000000000", "1e15", "-1.5e-16", "-inf", "nan"]);
    assert_eq!(texts(Float32Array::from(vec![0.1, f32::MAX])), ["0.1", "3.4028235e38"]);
}

#[test]
fn types_that_only_queries_make_have_text_too() {
    assert_eq!(texts(NullArray::new(1)), ["NULL"]);
    assert_eq!(texts(UInt64Array::from(vec![u64::MAX])), ["18446744073709551615"]);
    assert_eq!(texts(Decimal128Array::from(vec![-12, 0]).with_precision_and_scale(5, -2).unwrap()), ["-1200", "0"]);
    assert_eq!(texts(Time32MillisecondArray::from(vec![3_723_500])), ["01:02:03.500000"]);
    assert_eq!(texts(DurationSecondArray::from(vec![-360_001])), ["-100:00:01"]);
    assert_eq!(texts(IntervalYearMonthArray::from(vec![14])), ["1 years 2 mons"]);
    assert_eq!(texts(TimestampSecondArray::from(vec![0]).with_timezone("+08:00")), ["1970-01-01 08:00:00"]);
    assert_eq!(texts(TimestampSecondArray::from(vec![i64::MIN])), ["0000-00-00 00:00:00"]);
    assert_eq!(texts(Date32Array::from(vec![i32::MAX])), ["0000-00-00"]);
}

#[test]
fn the_layout_in_memory_does_not_show() {
    let numbers = Int32Array::from(vec![Some(7), None, Some(7)]);
    let field = |name, data_type, is_nullable| Arc::new(Field::new(name, data_type, is_nullable));
    for layout in [
        DataType::UInt8,
        DataType::Float16,
        DataType::Decimal32(5, 0),
        DataType::Decimal64(12, 0),
        DataType::Utf8,
        DataType::LargeUtf8,
        DataType::Dictionary(Box::new(DataType::Int8), Box::new(DataType::Int32)),
        DataType::RunEndEncoded(field("run_ends", DataType::Int32, false), field("values", DataType::Int32, true)),
    ] {
        assert_eq!(texts(cast(&numbers, &layout).unwrap()), ["7", "NULL", "7"], "{layout}");
    }
    let (lists, item) = (typed(&array(Int), &["[1,2]", "[3,null]"]), field("item", DataType::Int32, true));
    for layout in
        [DataType::LargeList(item.clone()), DataType::ListView(item.clone()), DataType::FixedSizeList(item, 2)]
    {
        assert_eq!(texts(cast(&lists, &layout).unwrap()), ["[1,2]", "[3,null]"], "{layout}");
    }
}

#[test]
fn bytes_are_appended_as_they_are_and_null_appends_nothing() {
    let values = BinaryArray::from_opt_vec(vec![Some(b"\xFF\0"), None]);
    let (formatter, mut out) = (TextFormatter::new(&values).unwrap(), b">".to_vec());
    assert_eq!([formatter.write(0, &mut out), formatter.write(1, &mut out)], [true, false]);
    assert_eq!(out, b">\xFF\0");
}
