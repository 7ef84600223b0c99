//! Takes the joins of a plan apart, and puts them together again in the cheapest order.
//!
//! Inner joins may go in any order. `IN`, `EXISTS` and their negations move down to the one input that
//! they test, if that has fewer rows than the joins would. Other joins stay, and only swap their sides.

use std::cell::Cell;
use std::sync::Arc;

use datafusion::common::tree_node::TreeNode;
use datafusion::common::{JoinSide, JoinType, NullEquality};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::physical_expr::expressions::{BinaryExpr, CastExpr, Column, LambdaExpr, Literal};
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{PhysicalExprRef, split_conjunction};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::utils::{ColumnIndex, JoinFilter};
use datafusion::physical_plan::joins::{CrossJoinExec, HashJoinExec, NestedLoopJoinExec, PartitionMode};
use datafusion::physical_plan::projection::ProjectionExec;

use super::estimates::Estimate;
use super::join_graph::{Graph, Input, MIN_SHARED_BUILD_ROWS, partition_mode, substitute};
use super::join_order::Inputs;
use super::with_inputs;
use crate::operator::Plan;

type Keys = [(PhysicalExprRef, PhysicalExprRef)];

pub(super) fn order(plan: Plan, options: &ConfigOptions) -> Result<Plan> {
    order_for(options.execution.target_partitions, plan)
}

pub(super) fn order_for(lanes: usize, plan: Plan) -> Result<Plan> {
    Orderer { lanes, next_column: Cell::new(0) }.order(&plan)
}

struct Orderer {
    lanes: usize,
    next_column: Cell<usize>,
}

/// A part of a plan that a graph can hold.
enum Part<'a> {
    Inner(&'a Keys, Option<&'a JoinFilter>),
    /// It keeps some rows of its first input, and yields no other column.
    Test(&'a HashJoinExec),
    Projection(&'a ProjectionExec),
}

impl<'a> Part<'a> {
    fn of(plan: &'a Plan) -> Option<Self> {
        if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
            let is_light = projection.expr().iter().all(|item| is_light(&item.expr));
            return Self::of(projection.input()).filter(|_| is_light).map(|_| Self::Projection(projection));
        }
        let (kind, on, filter) = if let Some(join) = plan.downcast_ref::<HashJoinExec>() {
            let is_plain = !join.contains_projection() && !join.null_aware && plan.fetch().is_none();
            if is_plain
                && matches!(join.join_type, JoinType::LeftSemi | JoinType::LeftAnti)
                && can_move(join.on(), join.filter())
            {
                return Some(Self::Test(join));
            }
            (is_plain && join.null_equality == NullEquality::NullEqualsNothing)
                .then(|| (join.join_type, join.on(), join.filter()))?
        } else if let Some(join) = plan.downcast_ref::<NestedLoopJoinExec>() {
            (!join.contains_projection()).then(|| (*join.join_type(), &[][..], join.filter()))?
        } else {
            plan.is::<CrossJoinExec>().then_some((JoinType::Inner, &[][..], None))?
        };
        (kind == JoinType::Inner && can_move(on, filter)).then_some(Self::Inner(on, filter))
    }
}

/// Whether it costs next to nothing to compute an expression again, or after the joins.
fn is_light(expr: &PhysicalExprRef) -> bool {
    let is_flat = expr.is::<CastExpr>() || (expr.is::<BinaryExpr>() && expr.children()[1].is::<Literal>());
    expr.is::<Column>() || (is_flat && is_light(expr.children()[0]))
}

/// A lambda has numbered its columns already, and a random value must be drawn for the same rows.
fn can_move(on: &Keys, filter: Option<&JoinFilter>) -> bool {
    let is_fixed = |expr: &PhysicalExprRef| {
        expr.exists(|part| Ok(part.is::<LambdaExpr>() || part.is_volatile_node())).unwrap_or(true)
    };
    !on.iter().flat_map(|(left, right)| [left, right]).chain(filter.map(JoinFilter::expression)).any(is_fixed)
}

impl Orderer {
    fn order(&self, plan: &Plan) -> Result<Plan> {
        match Part::of(plan) {
            Some(_) => self.graph(plan)?.into_plan(&plan.schema(), self.lanes),
            None => self.choose_sides(with_inputs(plan, |input| self.order(input))?),
        }
    }

    fn graph(&self, plan: &Plan) -> Result<Graph> {
        let inputs = plan.children();
        match Part::of(plan) {
            None => Ok(self.single(self.order(plan)?)),
            Some(Part::Test(join)) => self.with_test(self.graph(join.left())?, join),
            Some(Part::Projection(projection)) => {
                let graph = self.graph(inputs[0])?;
                let outputs =
                    projection.expr().iter().map(|item| over(&item.expr, &graph.outputs)).collect::<Result<_>>()?;
                Ok(Graph { outputs, ..graph })
            }
            Some(Part::Inner(on, filter)) => {
                let side = |input: &Plan| match self.graph(input)? {
                    large if large.inputs.len() > Inputs::BITS as usize / 2 => self.closed(large, input),
                    graph => Ok(graph),
                };
                inner_join(side(inputs[0])?, side(inputs[1])?, on, filter)
            }
        }
    }

    fn single(&self, plan: Plan) -> Graph {
        let (schema, first_column) = (plan.schema(), self.next_column.get());
        self.next_column.set(first_column + schema.fields().len());
        let outputs = schema
            .fields()
            .iter()
            .zip(first_column..)
            .map(|(field, index)| Arc::new(Column::new(field.name(), index)) as _);
        let input = Input { estimate: Estimate::of(&plan), plan, first_column };
        Graph { inputs: vec![input], outputs: outputs.collect(), ..Graph::default() }
    }

    /// The graph of `plan`, ordered and as one input.
    fn closed(&self, graph: Graph, plan: &Plan) -> Result<Graph> {
        Ok(self.single(graph.into_plan(&plan.schema(), self.lanes)?))
    }

    fn with_test(&self, mut graph: Graph, join: &HashJoinExec) -> Result<Graph> {
        let filter_places = || join.filter().into_iter().flat_map(JoinFilter::column_indices);
        let keys = join.on().iter().flat_map(|(key, _)| collect_columns(key)).map(|column| column.index());
        let tested = keys.chain(filter_places().filter(|place| place.side == JoinSide::Left).map(|place| place.index));
        let owner = |index: usize| Some(graph.input_with(graph.outputs[index].downcast_ref::<Column>()?.index()));
        let owner = tested.map(owner).reduce(|one, other| one.filter(|_| one == other)).flatten();
        let owner = match owner.filter(|&owner| graph.inputs[owner].estimate.rows <= graph.best_order().rows) {
            Some(owner) => owner,
            None => {
                graph = self.closed(graph, join.left())?;
                0
            }
        };

        let (input, schema) = (&graph.inputs[owner], graph.inputs[owner].plan.schema());
        let place =
            |index: usize| graph.outputs[index].downcast_ref::<Column>().map_or(0, Column::index) - input.first_column;
        let column = |column: &Column| {
            Arc::new(Column::new(schema.field(place(column.index())).name(), place(column.index()))) as _
        };
        let on = join
            .on()
            .iter()
            .map(|(key, other)| Ok((substitute(key, column)?, other.clone())))
            .collect::<Result<_>>()?;
        let moved = |old: &ColumnIndex| ColumnIndex {
            index: if old.side == JoinSide::Left { place(old.index) } else { old.index },
            side: old.side,
        };
        let filter = join.filter().map(|old| {
            JoinFilter::new(old.expression().clone(), filter_places().map(moved).collect(), old.schema().clone())
        });
        let sides = vec![input.plan.clone(), self.order(join.right())?];
        let plan =
            self.choose_sides(join.builder().with_new_children(sides)?.with_on(on).with_filter(filter).build_exec()?)?;
        graph.inputs[owner] = Input { estimate: Estimate::of(&plan), plan, first_column: input.first_column };
        Ok(graph)
    }

    /// The first input is the one that is held in memory.
    fn choose_sides(&self, plan: Plan) -> Result<Plan> {
        let rows = |join: &dyn ExecutionPlan| [0, 1].map(|side| Estimate::of(join.children()[side]).rows);
        if let Some(join) = plan.downcast_ref::<HashJoinExec>() {
            let [left, right] = rows(join);
            let mode = match join.join_type {
                // One lane would build the table, and later hand out all its rows that found no match.
                JoinType::Full if left.min(right) >= MIN_SHARED_BUILD_ROWS => |_, _, _| PartitionMode::Partitioned,
                _ => partition_mode,
            };
            return match join.null_aware {
                true => join.builder().with_partition_mode(PartitionMode::CollectLeft).build_exec(),
                false if right < left && join.join_type.supports_swap() => {
                    join.swap_inputs(mode(right, left, self.lanes))
                }
                false => join.builder().with_partition_mode(mode(left, right, self.lanes)).build_exec(),
            };
        }
        match plan.downcast_ref::<NestedLoopJoinExec>().filter(|join| join.join_type().supports_swap()) {
            Some(join) if rows(join).is_sorted_by(|left, right| right < left) => join.swap_inputs(),
            _ => Ok(plan),
        }
    }
}

fn inner_join(mut graph: Graph, right: Graph, on: &Keys, filter: Option<&JoinFilter>) -> Result<Graph> {
    graph.keys.extend(right.keys);
    graph.filters.extend(right.filters);
    graph.inputs.extend(right.inputs);
    for (own, other) in on {
        graph.equate(over(own, &graph.outputs)?, over(other, &right.outputs)?);
    }
    if let Some(filter) = filter {
        let sides = [&graph.outputs, &right.outputs];
        let column = |place: &ColumnIndex| sides[usize::from(place.side == JoinSide::Right)][place.index].clone();
        let condition = over(filter.expression(), &filter.column_indices().iter().map(column).collect::<Vec<_>>())?;
        graph.filters.extend(split_conjunction(&condition).into_iter().cloned());
    }
    graph.outputs.extend(right.outputs);
    Ok(graph)
}

fn over(expr: &PhysicalExprRef, columns: &[PhysicalExprRef]) -> Result<PhysicalExprRef> {
    substitute(expr, |column| columns[column.index()].clone())
}
