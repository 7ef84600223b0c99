use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, BinaryArray, BooleanArray, Date32Array, Decimal128Array, DictionaryArray, Float32Array,
    Float64Array, Int32Array, Int64Array, NullArray, StringViewArray, TimestampNanosecondArray, TimestampSecondArray,
    UInt64Array, new_empty_array,
};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field};
use wharf_catalog::ColumnType::{self, BigInt, Boolean, Date, Double, Float, Int, Json, LargeInt, TinyInt};

use super::{array, decimal, map, outcomes, structure, typed, varchar};
use crate::values::{arrow_type, column_type, convert, convert_keeping_dictionaries, out_of_bounds};
use crate::zone::Zone;

#[test]
fn integers_follow_the_rules_of_their_text() {
    let values = Int32Array::from(vec![Some(1), Some(300), None, Some(20_240_305)]);
    assert_eq!(outcomes(&values, &TinyInt), ["1", "nulled", "NULL", "nulled"]);
    assert_eq!(outcomes(&values, &Boolean), ["1", "~1", "NULL", "~1"]);
    assert_eq!(outcomes(&values, &decimal(4, 1)), ["1.0", "300.0", "NULL", "too big"]);
    assert_eq!(outcomes(&values, &varchar(3)), ["1", "300", "NULL", "too big"]);
    assert_eq!(outcomes(&values, &Date), ["nulled", "nulled", "NULL", "2024-03-05"]);
    assert_eq!(outcomes(UInt64Array::from(vec![u64::MAX]), &BigInt), ["nulled"]);
    assert_eq!(outcomes(UInt64Array::from(vec![u64::MAX]), &LargeInt), [u64::MAX.to_string()]);
    assert_eq!(outcomes(BooleanArray::from(vec![true, false]), &decimal(2, 1)), ["1.0", "0.0"]);
}

#[test]
fn what_lies_under_a_null_is_never_marked() {
    let values = Int64Array::new(vec![i64::MAX, 1].into(), Some(vec![false, true].into()));
    for to in [TinyInt, Boolean, decimal(1, 0)] {
        assert_eq!(outcomes(&values, &to), ["NULL", "1"]);
    }
    assert_eq!(outcomes(NullArray::new(1), &map(Int, Date)), ["NULL"]);
}

#[test]
fn floats_round_as_their_text_does() {
    let values = Float64Array::from(vec![1.255, -1.5, 0.1, 1e300, f64::NAN]);
    assert_eq!(outcomes(&values, &decimal(4, 2)), ["~1.26", "-1.50", "0.10", "too big", "nulled"]);
    assert_eq!(outcomes(&values, &Int), ["~1", "~-1", "~0", "nulled", "nulled"]);
    assert_eq!(outcomes(&values, &Float), ["1.255", "-1.5", "0.1", "nulled", "nan"]);
    assert_eq!(outcomes(Float32Array::from(vec![0.1]), &decimal(12, 10)), ["0.1000000000"]);
}

#[test]
fn decimals_change_their_scale() {
    let values = Decimal128Array::from(vec![1255, -1500, 100_000]).with_precision_and_scale(10, 3).unwrap();
    assert_eq!(outcomes(&values, &decimal(4, 2)), ["~1.26", "-1.50", "too big"]);
    assert_eq!(outcomes(&values, &decimal(4, 3)), ["1.255", "-1.500", "too big"]);
    assert_eq!(outcomes(&values, &Int), ["~1", "~-1", "100"]);
    assert_eq!(outcomes(&values, &Double), ["1.255", "-1.5", "100"]);
    let large = typed(&LargeInt, &[&i128::MAX.to_string(), "7"]);
    assert_eq!(outcomes(&large, &decimal(38, 1)), ["too big", "7.0"]);
    assert_eq!(outcomes(arrow::compute::kernels::numeric::add(&large, &large).unwrap(), &LargeInt), ["nulled", "14"]);
}

#[test]
fn only_instants_move_to_the_zone() {
    let times = TimestampNanosecondArray::from(vec![0, -1]);
    assert_eq!(outcomes(&times, &ColumnType::DATETIME), ["1970-01-01 00:00:00", "~1969-12-31 23:59:59.999999"]);
    assert_eq!(outcomes(&times, &Date), ["1970-01-01", "~1969-12-31"]);
    let instants = TimestampSecondArray::from(vec![1_700_000_000, i64::MAX, 253_402_300_799]).with_timezone("-05:00");
    assert_eq!(outcomes(&instants, &ColumnType::DATETIME), ["2023-11-15 06:13:20", "nulled", "nulled"]);
    assert_eq!(outcomes(&instants, &varchar(19))[0], "2023-11-15 06:13:20");
    assert_eq!(outcomes(&instants, &BigInt)[0], "20231115061320");
    let days = Date32Array::from(vec![19_787, 2_932_897, i32::MIN]);
    assert_eq!(outcomes(&days, &Date), ["2024-03-05", "nulled", "nulled"]);
    assert_eq!(outcomes(&days, &Int), ["20240305", "nulled", "nulled"]);
}

#[test]
fn bytes_are_text_only_if_they_are_utf8() {
    let values = BinaryArray::from_opt_vec(vec![Some(b"1.5"), Some(b"\xFF"), None]);
    assert_eq!(outcomes(&values, &varchar(3)), ["1.5", "nulled", "NULL"]);
    assert_eq!(outcomes(&values, &Int), ["~1", "nulled", "NULL"]);
    assert_eq!(outcomes(&values, &ColumnType::Varbinary { max_bytes: 1 }), ["too big", "\u{fffd}", "NULL"]);
}

#[test]
fn a_dictionary_converts_as_its_rows_would() {
    let distinct = Arc::new(StringViewArray::from(vec![Some("abcd"), Some("1.5"), None, Some("7")]));
    let values = DictionaryArray::new(Int32Array::from(vec![Some(3), None, Some(0), Some(1), Some(2)]), distinct);
    assert_eq!(outcomes(&values, &Int), ["7", "NULL", "nulled", "~1", "NULL"]);
    assert_eq!(outcomes(values.slice(1, 2), &Int), ["NULL", "nulled"]);

    let kept = convert_keeping_dictionaries(&(Arc::new(values) as ArrayRef), &varchar(3), &Zone::utc()).unwrap().values;
    assert!(matches!(kept.data_type(), DataType::Dictionary(..)));
    assert_eq!(out_of_bounds(&kept, &varchar(3)).unwrap().set_indices().collect::<Vec<_>>(), [2]);
    assert_eq!(out_of_bounds(&kept.slice(0, 2), &varchar(3)), None);
}

#[test]
fn nested_values_convert_element_by_element() {
    let lists = typed(&array(Double), &["[300]", "[1, 2]", "[1.5]", "[]"]);
    assert_eq!(outcomes(lists.slice(1, 3), &array(TinyInt)), ["[1,2]", "~[1]", "[]"]);
    let large = cast(&lists, &DataType::LargeList(Arc::new(Field::new("element", DataType::Float64, true)))).unwrap();
    assert_eq!(outcomes(large, &array(decimal(2, 1))), ["too big", "[1.0,2.0]", "[1.5]", "[]"]);

    let maps = typed(&map(ColumnType::String, Int), &["{x:1}", "{1:1, y:2}", "{3:3}"]);
    assert_eq!(outcomes(maps.slice(1, 2), &map(Int, varchar(1))), [r#"~{1:"1"}"#, r#"{3:"3"}"#]);

    let structs = typed(&structure([("a", Int), ("b", Int)]), &["{1, 2}", "{1, null}"]);
    assert_eq!(
        outcomes(&structs, &structure([("c", Date), ("A", Int)])),
        [r#"~{"c":null,"A":1}"#, r#"{"c":null,"A":1}"#]
    );
    assert_eq!(outcomes(&structs, &structure([("x", Int), ("y", Int)])), [r#"{"x":1,"y":2}"#, r#"{"x":1,"y":null}"#]);
}

#[test]
fn any_value_can_be_written_as_json() {
    let from = structure([("flags", map(Int, Boolean)), ("day", Date), ("size", Double)]);
    let values = typed(&from, &["{{1: true}, 2024-03-05, inf}"]);
    assert_eq!(outcomes(values, &Json), [r#"{"flags":{"1":true},"day":"2024-03-05","size":"inf"}"#]);
}

#[test]
fn a_pair_of_types_that_never_converts_is_refused_without_any_row() {
    for (from, to, message) in [
        (array(Int), Int, "cannot convert array<int> to int"),
        (Int, array(Int), "cannot convert int to array<int>"),
        (map(Int, Int), array(Int), "cannot convert map<int,int> to array<int>"),
        (array(array(Int)), array(Date), "cannot convert array<int> to date"),
    ] {
        assert_eq!(convert(&new_empty_array(&arrow_type(&from)), &to, &Zone::utc()).unwrap_err().to_string(), message);
    }
}

#[test]
fn a_column_type_is_found_again_from_its_arrow_type() {
    let nested = structure([("a", array(Date)), ("b", map(ColumnType::String, decimal(9, 2)))]);
    for original in [Boolean, TinyInt, Int, BigInt, LargeInt, Float, Double, ColumnType::DATETIME, nested] {
        assert_eq!(column_type(&arrow_type(&original)), Some(original));
    }
    assert_eq!(column_type(&DataType::Decimal256(50, 4)), Some(decimal(38, 4)));
}
