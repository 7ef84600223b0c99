//! Restores early dates in files from Spark 2 and Hive, where 0001-01-01 would read as 0000-12-30.

use arrow::array::{Array, ArrayData, ArrayRef, Date32Array, Int64Array, make_array};
use arrow::datatypes::{DataType, Date32Type, Int64Type, TimeUnit};
use arrow::error::ArrowError;
use parquet::basic::Type as PhysicalType;
use parquet::file::metadata::FileMetaData;

use crate::formats::calendar::gregorian_day;

/// For each leaf column, whether the file's writer says that it used the Julian calendar.
pub(super) fn julian_leaves(file: &FileMetaData) -> Vec<bool> {
    let entry = |key: &str| file.key_value_metadata()?.iter().find(|entry| entry.key == key);
    let text = |key| entry(key).and_then(|entry| entry.value.as_deref());
    // Spark records its version since 2.4.6.
    let spark = text("org.apache.spark.version").or(entry("org.apache.spark.sql.parquet.row.metadata").map(|_| "2"));
    let is_spark_before = |version: &str| spark.is_some_and(|spark| spark < version);
    let is_julian = |physical_type| match physical_type {
        PhysicalType::INT96 => is_spark_before("3.1") || entry("org.apache.spark.legacyINT96").is_some(),
        _ => is_spark_before("3.0") || entry("org.apache.spark.legacyDateTime").is_some(),
    };
    let is_hive = text("writer.date.proleptic") == Some("false");
    file.schema_descr().columns().iter().map(|leaf| is_hive || is_julian(leaf.physical_type())).collect()
}

/// Takes one item of `is_julian` for each leaf of the column.
pub(super) fn to_gregorian(
    column: &ArrayRef,
    is_julian: &mut impl Iterator<Item = bool>,
) -> Result<ArrayRef, ArrowError> {
    rebase(column.to_data(), is_julian).map(make_array)
}

fn rebase(data: ArrayData, is_julian: &mut impl Iterator<Item = bool>) -> Result<ArrayData, ArrowError> {
    if data.data_type().is_nested() {
        let children = data.child_data().iter().map(|child| rebase(child.clone(), is_julian));
        let children = children.collect::<Result<_, _>>()?;
        return data.into_builder().child_data(children).build();
    }
    match (is_julian.next(), data.data_type().clone()) {
        (Some(true), DataType::Date32) => {
            Ok(Date32Array::from(data).unary::<_, Date32Type>(|day| gregorian_day(day.into()) as i32).into_data())
        }
        // Nanoseconds do not reach back that far.
        (Some(true), time_type @ DataType::Timestamp(unit @ (TimeUnit::Millisecond | TimeUnit::Microsecond), _)) => {
            let per_day = if unit == TimeUnit::Millisecond { 86_400_000 } else { 86_400_000_000 };
            let ticks = Int64Array::from(data.into_builder().data_type(DataType::Int64).build()?);
            let moved = ticks.unary::<_, Int64Type>(|ticks| {
                let day = ticks.div_euclid(per_day);
                ticks.saturating_add((gregorian_day(day) - day) * per_day)
            });
            moved.into_data().into_builder().data_type(time_type).build()
        }
        _ => Ok(data),
    }
}
