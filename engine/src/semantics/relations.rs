//! Converts the columns of a subquery or of a UNION's branches, as operands are converted.

use std::sync::Arc;

use datafusion::common::Column;
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::strip_outer_reference;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Subquery, Union};

use super::comparison::{Comparer, is_exact, is_plain, is_text};
use super::operators::converted;
use crate::functions::typing::{Comparison, common_type};

/// Brings `value` and the one column of `subquery` to one type.
pub(super) fn unify_with_subquery(
    value: &mut Expr,
    subquery: &mut Subquery,
    comparison: Comparison,
    comparer: &Comparer,
) -> Result<()> {
    let (table, field) = subquery.subquery.schema().qualified_field(0);
    // A reference of this kind carries its type, and so needs no place in the outer schema.
    let mut operand = Expr::OuterReferenceColumn(field.clone(), Column::from((table, field)));
    comparer.unify(vec![value, &mut operand], comparison)?;
    // Under its own name, DataFusion would confuse the column with the same one of the outer query.
    let rows = LogicalPlanBuilder::new_from_arc(subquery.subquery.clone());
    subquery.subquery = Arc::new(rows.project([strip_outer_reference(operand).alias("compared#")])?.build()?);
    Ok(())
}

/// Each column gets the type that a CASE over its branches would have.
pub(super) fn unify_branches(union: &mut Union) -> Result<()> {
    let common = |position: usize| -> Result<_> {
        let types = union.inputs.iter().map(|branch| branch.schema().field(position).data_type().clone());
        let types: Vec<_> = types.filter(|data_type| !data_type.is_null()).collect();
        let is_alike =
            types.iter().all(is_exact) || types.iter().all(is_text) || types.iter().all(|other| *other == types[0]);
        Ok((!is_alike && types.iter().all(is_plain)).then(|| common_type(&types)).transpose()?)
    };
    let targets = (0..union.schema.fields().len()).map(common).collect::<Result<Vec<_>>>()?;
    if targets.iter().all(Option::is_none) {
        return Ok(());
    }
    for branch in &mut union.inputs {
        let column = |(column, to): (Column, &Option<_>)| match to {
            Some(to) => converted(Expr::Column(column.clone()), to, branch.schema())
                .map(|value| value.alias_qualified(column.relation, column.name)),
            None => Ok(Expr::Column(column)),
        };
        let columns = branch.schema().columns().into_iter().zip(&targets).map(column).collect::<Result<Vec<_>>>()?;
        *branch = Arc::new(LogicalPlanBuilder::from(LogicalPlan::clone(branch)).project(columns)?.build()?);
    }
    *union = Union::try_new_with_loose_types(std::mem::take(&mut union.inputs))?;
    Ok(())
}
