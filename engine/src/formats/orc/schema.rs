//! The file's tree of types, and the Arrow types that they are read as.

use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, Field, FieldRef, Fields, TimeUnit};
use orc_rust::proto::Type;
use orc_rust::proto::r#type::Kind;

use super::damaged;
use crate::error::{Error, Result};

const MAX_DEPTH: usize = 64;
/// What Hive assumes for decimals from before it recorded a precision.
const UNSTATED_DECIMAL: DataType = DataType::Decimal128(38, 18);

#[derive(Clone)]
pub(super) struct Column {
    /// A type that cannot be read is given as `Null`, and is an error only if the column is wanted.
    pub field: FieldRef,
    /// The column's own id and then its descendants'.
    pub ids: Range<usize>,
    pub children: Vec<Column>,
}

/// The top-level columns.
pub(super) fn columns(types: &[Type]) -> Result<Vec<Column>> {
    let root = column(types, 0, "", 0)?;
    match root.field.data_type() {
        DataType::Struct(_) => Ok(root.children),
        other => Err(Error::unsupported(format!("the ORC file holds bare {other} values, not rows of named columns"))),
    }
}

fn column(types: &[Type], id: usize, name: &str, depth: usize) -> Result<Column> {
    if depth > MAX_DEPTH {
        return Err(Error::unsupported(format!("ORC types may be nested at most {MAX_DEPTH} deep")));
    }
    let malformed = || damaged("its types do not form a tree");
    let node = types.get(id).ok_or_else(malformed)?;
    let kind = Kind::try_from(node.kind.unwrap_or_default()).ok();
    let mut children = Vec::new();
    let mut next_id = id + 1;
    for (position, &child_id) in node.subtypes.iter().enumerate() {
        // Ids run in pre-order, which also rules out cycles and shared subtrees.
        if child_id as usize != next_id {
            return Err(malformed());
        }
        let child_name = match (kind, position) {
            (Some(Kind::Struct), _) => node.field_names.get(position).ok_or_else(malformed)?,
            (Some(Kind::Map), 0) => "key",
            (Some(Kind::Map), _) => "value",
            _ => Field::LIST_FIELD_DEFAULT_NAME,
        };
        let child = column(types, next_id, child_name, depth + 1)?;
        next_id = child.ids.end;
        children.push(child);
    }
    let data_type = match (kind, &children[..]) {
        (None | Some(Kind::Union), _) => DataType::Null,
        (Some(Kind::Struct), _) => DataType::Struct(children.iter().map(|child| child.field.clone()).collect()),
        (Some(Kind::List), [item]) => DataType::List(item.field.clone()),
        (Some(Kind::Map), [key, value]) => {
            let pair = Fields::from([Arc::new(key.field.as_ref().clone().with_nullable(false)), value.field.clone()]);
            DataType::Map(Arc::new(Field::new_struct("entries", pair, false)), false)
        }
        (Some(Kind::List | Kind::Map), _) | (_, [_, ..]) => return Err(malformed()),
        (Some(Kind::Boolean), _) => DataType::Boolean,
        (Some(Kind::Byte), _) => DataType::Int8,
        (Some(Kind::Short), _) => DataType::Int16,
        (Some(Kind::Int), _) => DataType::Int32,
        (Some(Kind::Long), _) => DataType::Int64,
        (Some(Kind::Float), _) => DataType::Float32,
        (Some(Kind::Double), _) => DataType::Float64,
        (Some(Kind::String | Kind::Varchar | Kind::Char), _) => DataType::Utf8View,
        (Some(Kind::Binary), _) => DataType::BinaryView,
        (Some(Kind::Date), _) => DataType::Date32,
        (Some(Kind::Timestamp), _) => DataType::Timestamp(TimeUnit::Microsecond, None),
        (Some(Kind::TimestampInstant), _) => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        (Some(Kind::Decimal), _) => decimal(node.precision(), node.scale())?,
    };
    Ok(Column { field: Arc::new(Field::new(name, data_type, true)), ids: id..next_id, children })
}

fn decimal(precision: u32, scale: u32) -> Result<DataType> {
    if precision == 0 {
        Ok(UNSTATED_DECIMAL)
    } else if precision <= DECIMAL128_MAX_PRECISION.into() && scale <= precision {
        Ok(DataType::Decimal128(precision as u8, scale as i8))
    } else {
        Err(damaged(format!("it declares the type decimal({precision},{scale})")))
    }
}
