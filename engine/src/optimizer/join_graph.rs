//! Inner joins as a set of inputs and conditions, with no order, and the operators for any order of them.
//!
//! Expressions here number the columns of all inputs in one sequence, so they hold wherever an input goes.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use arrow::datatypes::Schema;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{JoinSide, JoinType};
use datafusion::error::Result;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, Column};
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{PhysicalExprRef, conjunction};
use datafusion::physical_plan::joins::utils::{ColumnIndex, JoinFilter};
use datafusion::physical_plan::joins::{CrossJoinExec, HashJoinExecBuilder, NestedLoopJoinExec, PartitionMode};
use datafusion::physical_plan::projection::ProjectionExec;

use super::estimates::{Estimate, Values, values_of};
use super::join_order::{Inputs, Problem, Tree, covers};
use crate::operator::Plan;

type Expr = PhysicalExprRef;

/// Below this size, sharing out a build costs more than it saves.
pub(super) const MIN_SHARED_BUILD_ROWS: f64 = 100_000.0;

pub(super) struct Input {
    pub plan: Plan,
    pub first_column: usize,
    pub estimate: Estimate,
}

#[derive(Default)]
pub(super) struct Graph {
    pub inputs: Vec<Input>,
    /// Each is a set of expressions that must all be equal, and none NULL.
    pub keys: Vec<Vec<Expr>>,
    pub filters: Vec<Expr>,
    pub outputs: Vec<Expr>,
}

/// Some inputs joined, and the number of each column that they yield.
struct Joined {
    plan: Plan,
    columns: Vec<usize>,
}

/// Replaces each column by what `column` makes of it.
pub(super) fn substitute(expr: &Expr, column: impl Fn(&Column) -> Expr) -> Result<Expr> {
    let replace =
        |part: Expr| Ok(part.downcast_ref::<Column>().map(&column).map_or(Transformed::no(part), Transformed::yes));
    Ok(expr.clone().transform_up(replace)?.data)
}

/// One table that every lane probes, unless building it on one lane would take longer than sharing out both sides.
pub(super) fn partition_mode(build_rows: f64, probe_rows: f64, lanes: usize) -> PartitionMode {
    match build_rows >= MIN_SHARED_BUILD_ROWS && build_rows * (lanes as f64 - 2.0) > probe_rows {
        true => PartitionMode::Partitioned,
        false => PartitionMode::CollectLeft,
    }
}

impl Graph {
    pub fn equate(&mut self, left: Expr, right: Expr) {
        let mut members = vec![left, right];
        let touches = |key: &mut Vec<Expr>| key.contains(&members[0]) || key.contains(&members[1]);
        let mut merged: Vec<_> = self.keys.extract_if(.., touches).flatten().collect();
        members.retain(|member| !merged.contains(member));
        merged.extend(members);
        self.keys.push(merged);
    }

    pub fn input_with(&self, column: usize) -> usize {
        let holds =
            |input: &Input| (input.first_column..input.first_column + input.estimate.columns.len()).contains(&column);
        self.inputs.iter().position(holds).expect("every column comes from an input")
    }

    pub fn best_order(&self) -> Rc<Tree> {
        let column = |column: usize| {
            let input = &self.inputs[self.input_with(column)];
            Some(input.estimate.columns[column - input.first_column])
        };
        let member = |expr: &Expr| {
            let first = &self.inputs[self.reads(expr).trailing_zeros() as usize];
            (self.reads(expr), values_of(expr, column).unwrap_or(Values::unknown(first.estimate.rows)))
        };
        let problem = Problem {
            rows: self.inputs.iter().map(|input| input.estimate.rows).collect(),
            keys: self.keys.iter().map(|key| key.iter().map(member).collect()).collect(),
            filters: self.filters.iter().map(|filter| self.reads(filter)).collect(),
        };
        problem.solve()
    }

    /// `schema` names the outputs.
    pub fn into_plan(self, schema: &Schema, lanes: usize) -> Result<Plan> {
        let Joined { plan, columns } = self.join(&self.best_order(), lanes)?;
        let named = self
            .outputs
            .iter()
            .zip(schema.fields())
            .map(|(expr, field)| Ok((local(expr, &columns)?, field.name().clone())));
        let named = named.collect::<Result<Vec<_>>>()?;
        let is_in_place =
            |(index, (expr, name)): (usize, &(Expr, String))| expr.downcast_ref() == Some(&Column::new(name, index));
        if named.len() == columns.len() && named.iter().enumerate().all(is_in_place) {
            return Ok(plan);
        }
        Ok(Arc::new(ProjectionExec::try_new(named, plan)?))
    }

    /// An expression without a column counts as reading the first input.
    fn reads(&self, expr: &Expr) -> Inputs {
        collect_columns(expr).iter().fold(0, |inputs, column| inputs | 1 << self.input_with(column.index())).max(1)
    }

    fn join(&self, tree: &Tree, lanes: usize) -> Result<Joined> {
        let Some((build_tree, probe_tree)) = &tree.sides else {
            let Input { plan, first_column, estimate } = &self.inputs[tree.inputs.ilog2() as usize];
            return Ok(Joined {
                plan: plan.clone(),
                columns: (*first_column..first_column + estimate.columns.len()).collect(),
            });
        };
        let (build, probe) = (self.join(build_tree, lanes)?, self.join(probe_tree, lanes)?);
        let (on, conditions) = self.conditions_at(build_tree, probe_tree);
        let on = on.iter().map(|(own, other)| Ok((local(own, &build.columns)?, local(other, &probe.columns)?)));
        let (on, filter) = (on.collect::<Result<Vec<_>>>()?, join_filter(conditions, &build, &probe)?);
        let all = [build.columns, probe.columns].concat();
        if on.is_empty() && filter.is_none() {
            return Ok(Joined { plan: Arc::new(CrossJoinExec::new(build.plan, probe.plan)), columns: all });
        }
        let needed = self.needed_above(tree.inputs);
        let (kept, columns): (Vec<_>, Vec<_>) =
            all.into_iter().enumerate().filter(|(_, column)| needed.contains(column)).unzip();
        let plan = match on.is_empty() {
            true => {
                Arc::new(NestedLoopJoinExec::try_new(build.plan, probe.plan, filter, &JoinType::Inner, Some(kept))?)
            }
            false => HashJoinExecBuilder::new(build.plan, probe.plan, on, JoinType::Inner)
                .with_filter(filter)
                .with_projection(Some(kept))
                .with_partition_mode(partition_mode(build_tree.rows, probe_tree.rows, lanes))
                .build_exec()?,
        };
        Ok(Joined { plan, columns })
    }

    /// The keys and the other conditions of one join. Each side that is itself a join has met every
    /// condition that it can, so there one member of a key stands for all.
    fn conditions_at(&self, build: &Tree, probe: &Tree) -> (Vec<(Expr, Expr)>, Vec<Expr>) {
        let is_in = |side: &Tree, expr: &Expr| covers(side.inputs, self.reads(expr));
        let spans = |expr: &Expr| {
            covers(build.inputs | probe.inputs, self.reads(expr)) && !is_in(build, expr) && !is_in(probe, expr)
        };
        let is_unmet =
            |expr: &&Expr| spans(expr) || [build, probe].iter().any(|side| side.sides.is_none() && is_in(side, expr));
        let (mut on, mut conditions) = (Vec::new(), self.filters.iter().filter(is_unmet).cloned().collect::<Vec<_>>());
        for key in &self.keys {
            let unequated = |side: &Tree| {
                let members = key.iter().filter(|member| is_in(side, member)).cloned();
                members.take(if side.sides.is_none() { usize::MAX } else { 1 }).collect::<Vec<_>>()
            };
            let (own, other) = (unequated(build), unequated(probe));
            let mut rest: Vec<_> = own.iter().chain(&other).cloned().collect();
            if let (Some(first), Some(second)) = (own.first(), other.first()) {
                on.extend(other.iter().map(|member| (first.clone(), member.clone())));
                on.extend(own[1..].iter().map(|member| (member.clone(), second.clone())));
                rest.truncate(1);
            }
            rest.extend(key.iter().filter(|member| spans(member)).cloned());
            let equal =
                |member: &Expr| Arc::new(BinaryExpr::new(rest[0].clone(), Operator::Eq, member.clone())) as Expr;
            conditions.extend(rest.iter().skip(1).map(equal));
        }
        (on, conditions)
    }

    fn needed_above(&self, inputs: Inputs) -> BTreeSet<usize> {
        let is_pending = |expr: &&Expr| !covers(inputs, self.reads(expr));
        let mut exprs: Vec<_> = self.outputs.iter().chain(self.filters.iter().filter(is_pending)).collect();
        for key in self.keys.iter().filter(|key| key.iter().any(|member| is_pending(&member))) {
            exprs.extend(key.iter().filter(is_pending).chain(key.iter().find(|member| !is_pending(member))));
        }
        exprs.into_iter().flat_map(collect_columns).map(|column| column.index()).collect()
    }
}

/// The expression over a plan that yields `columns`.
fn local(expr: &Expr, columns: &[usize]) -> Result<Expr> {
    substitute(expr, |column| {
        let index = columns.iter().position(|&other| other == column.index()).expect("a needed column is kept");
        Arc::new(Column::new(column.name(), index))
    })
}

fn join_filter(conditions: Vec<Expr>, build: &Joined, probe: &Joined) -> Result<Option<JoinFilter>> {
    if conditions.is_empty() {
        return Ok(None);
    }
    let condition = conjunction(conditions);
    let read: BTreeSet<_> = collect_columns(&condition).iter().map(Column::index).collect();
    let (mut columns, mut places, mut fields) = (Vec::new(), Vec::new(), Vec::new());
    for (side, joined) in [(JoinSide::Left, build), (JoinSide::Right, probe)] {
        for (index, &column) in joined.columns.iter().enumerate().filter(|(_, column)| read.contains(column)) {
            columns.push(column);
            places.push(ColumnIndex { index, side });
            fields.push(joined.plan.schema().field(index).clone());
        }
    }
    Ok(Some(JoinFilter::new(local(&condition, &columns)?, places, Arc::new(Schema::new(fields)))))
}
