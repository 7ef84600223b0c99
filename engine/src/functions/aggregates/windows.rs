//! Window functions. DataFusion's give StarRocks' answers, but count in a type that no column has.

use sqlparser::ast::{CastKind, DataType, Expr, Function, Ident};

use crate::error::Result;
use crate::functions::entry::Entry;

pub(in crate::functions) fn functions() -> Vec<Entry> {
    vec![
        Entry::rewritten(&["row_number"], as_bigint).doc(
            "",
            "The row's place, from 1",
            "row_number() OVER (PARTITION BY team ORDER BY id)",
        ),
        Entry::rewritten(&["rank"], as_bigint).doc(
            "",
            "The place of the first row that ties with this one",
            "rank() OVER (ORDER BY team)",
        ),
        Entry::rewritten(&["dense_rank"], as_bigint).doc(
            "",
            "The same, without gaps",
            "dense_rank() OVER (ORDER BY team)",
        ),
        Entry::named(&["percent_rank"]).doc(
            "",
            "The rank on a scale from 0 to 1",
            "round(percent_rank() OVER (ORDER BY team), 2)",
        ),
        Entry::named(&["cume_dist"]).doc(
            "",
            "The share of rows up to the last that ties with this one",
            "cume_dist() OVER (ORDER BY team)",
        ),
        Entry::rewritten(&["ntile"], as_bigint).doc(
            "count",
            "Which of `count` even groups the row is in",
            "ntile(3) OVER (ORDER BY id)",
        ),
        Entry::named(&["lag"]).doc(
            "x [, offset [, default]]",
            "`x` in an earlier row",
            "lag(score, 1, 0) OVER (ORDER BY id)",
        ),
        Entry::named(&["lead"]).doc("x [, offset [, default]]", "`x` in a later row", "lead(name) OVER (ORDER BY id)"),
        Entry::named(&["first_value"]).doc(
            "x",
            "`x` in the first row of the frame",
            "first_value(name) OVER (PARTITION BY team ORDER BY id)",
        ),
        Entry::named(&["last_value"]).doc(
            "x",
            "`x` in the last row of the frame",
            "last_value(score) IGNORE NULLS OVER (ORDER BY id)",
        ),
        Entry::named(&["nth_value"]).doc(
            "x, n",
            "`x` in row `n` of the frame",
            "nth_value(name, 2) OVER (ORDER BY id)",
        ),
    ]
}

fn as_bigint(name: &str, function: Function) -> Result<Expr> {
    let expr = Box::new(Expr::Function(Function { name: Ident::new(name).into(), ..function }));
    Ok(Expr::Cast { kind: CastKind::Cast, expr, data_type: DataType::BigInt(None), array: false, format: None })
}
