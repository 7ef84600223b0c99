//! Turns hash joins into joins of sorted inputs. They are slower, but a sort can spill and a hash table cannot.

use std::sync::Arc;

use arrow::compute::SortOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::joins::{HashJoinExec, SortMergeJoinExec};
use datafusion::physical_plan::projection::ProjectionExec;

use crate::operator::Plan;

pub(super) fn rewrite(plan: Plan) -> Result<Plan> {
    plan.transform_up(|plan| match plan.downcast_ref::<HashJoinExec>().filter(|join| can_merge(join)) {
        Some(join) => merge_join(join).map(Transformed::yes),
        None => Ok(Transformed::no(plan)),
    })
    .data()
}

/// Only a hash join knows the rule of NOT IN for NULL.
fn can_merge(join: &HashJoinExec) -> bool {
    let is_flat = |key: &PhysicalExprRef| key.data_type(&join.left().schema()).is_ok_and(|kind| !kind.is_nested());
    !join.null_aware && join.on().iter().all(|(key, _)| is_flat(key))
}

fn merge_join(join: &HashJoinExec) -> Result<Plan> {
    let (on, order) = (join.on().to_vec(), vec![SortOptions::default(); join.on().len()]);
    let (left, right, filter) = (join.left().clone(), join.right().clone(), join.filter().cloned());
    let merged: Plan =
        Arc::new(SortMergeJoinExec::try_new(left, right, on, filter, join.join_type, order, join.null_equality)?);
    let (Some(kept), schema) = (&join.projection, merged.schema()) else { return Ok(merged) };
    let column = |&index: &usize| {
        let name = schema.field(index).name();
        (Arc::new(Column::new(name, index)) as PhysicalExprRef, name.clone())
    };
    Ok(Arc::new(ProjectionExec::try_new(kept.iter().map(column), merged)?))
}
