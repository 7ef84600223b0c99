//! What we add to DataFusion's physical optimizer.
//!
//! | Step | What it does |
//! | --- | --- |
//! | [`joins`] | Orders joins by [`estimates`], and chooses the side that each builds its table from |
//! | [`merge_joins`] | Makes joins able to spill, in a query that ran out of memory |
//! | DataFusion's rules | Lanes, sorts, limits and projections |
//! | [`grouping_sets`] | Hashes a row once for all the sets of a ROLLUP |
//! | [`sorted_groups`] | Groups rows that are stored in order without a hash table |
//! | [`key_filters`] | Lets scans drop the rows that a join above them would not match |
//! | [`yielding`] | Makes joins start late and share their thread |
//! | [`spilling`] | Lets sorts spill in little memory, in a query that ran out of it |
//!
//! The last five add operators that DataFusion's rules could not see through. A [`lookup`] by key skips all of it.

mod estimates;
mod grouping_sets;
mod join_graph;
mod join_order;
mod joins;
mod key_filters;
mod lookup;
mod merge_joins;
mod sorted_groups;
mod spilling;
#[cfg(test)]
mod tests;
mod yielding;

use std::fmt;
use std::sync::Arc;

use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_expr::expressions::{CastExpr, Column};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;

pub(crate) use self::key_filters::add as filter_by_join_keys;
pub(crate) use self::lookup::lookup;
pub(crate) use self::yielding::{PORTABLE, add as yield_at_joins};
use crate::memory::Thrift;
use crate::operator::Plan;

type Rules = Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>>;

struct Rule<F>(&'static str, F);

fn rule(
    name: &'static str,
    rewrite: impl Fn(Plan, &ConfigOptions) -> Result<Plan> + Send + Sync + 'static,
) -> Arc<dyn PhysicalOptimizerRule + Send + Sync> {
    Arc::new(Rule(name, rewrite))
}

impl<F> fmt::Debug for Rule<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

impl<F: Fn(Plan, &ConfigOptions) -> Result<Plan> + 'static> PhysicalOptimizerRule for Rule<F> {
    fn optimize(&self, plan: Plan, options: &ConfigOptions) -> Result<Plan> {
        self.1(plan, options)
    }

    fn name(&self) -> &str {
        self.0
    }

    fn schema_check(&self) -> bool {
        true
    }
}

pub(crate) fn physical_rules(thrift: Thrift) -> Rules {
    let mut rules = of_datafusion(match thrift {
        Thrift::Usual => rule("order_joins", joins::order),
        Thrift::Frugal => {
            rule("order_and_merge_joins", |plan, options| merge_joins::rewrite(joins::order(plan, options)?))
        }
    });
    rules.push(rule("group_finest_first", |plan, _| grouping_sets::rewrite(plan)));
    rules.push(rule("group_sorted_rows", |plan, _| sorted_groups::rewrite(plan)));
    rules.push(rule("filter_by_join_keys", |plan, _| key_filters::add(plan)));
    rules.push(rule("yield_at_joins", |plan, _| yielding::add(plan)));
    if thrift == Thrift::Frugal {
        // It moves a projection below a merge join without renumbering the join's filter, or minding its type.
        rules.retain(|rule| rule.name() != "ProjectionPushdown");
        rules.push(rule("let_sorts_spill", |plan, _| spilling::add(plan)));
    }
    rules
}

/// For a plan that is yet to be cut into stages, which could not see through our operators either.
pub(crate) fn rules_for_cluster(all_lanes: usize) -> Rules {
    of_datafusion(rule("order_joins", move |plan, _| joins::order_for(all_lanes, plan)))
}

fn of_datafusion(for_joins: Arc<dyn PhysicalOptimizerRule + Send + Sync>) -> Rules {
    let mut rules = PhysicalOptimizer::new().rules;
    *rules.iter_mut().find(|rule| rule.name() == "join_selection").expect("DataFusion has this rule") = for_joins;
    rules
}

/// Each lane would have its own sorts, and merging lanes holds a batch of each.
pub(crate) fn configure_frugally(options: &mut ConfigOptions) -> Result<()> {
    options.execution.target_partitions = 1;
    options.set("datafusion.execution.batch_size", &spilling::ROWS.to_string())
}

pub(crate) fn configure(options: &mut ConfigOptions) {
    // Ours test a bitmap, where these probe the join's own table a second time.
    options.optimizer.enable_join_dynamic_filter_pushdown = false;
    // An array of a megabyte costs less than hashing, however few of its slots are used.
    options.execution.perfect_hash_join_small_build_threshold = 256 << 10;
    options.execution.perfect_hash_join_min_key_density = 0.04;
    // The pool keeps room for merges, and every sort of every connection would set this aside.
    options.execution.sort_spill_reservation_bytes = 1 << 20;
    // A sorted scan need only be a few batches ahead of the merge.
    options.execution.sort_pushdown_buffer_capacity = 8 << 20;
}

/// The column that an expression shows, perhaps as a wider integer.
fn column_of(expr: &PhysicalExprRef) -> Option<usize> {
    match expr.downcast_ref::<CastExpr>() {
        Some(cast) => column_of(cast.expr()).filter(|_| cast.cast_type().is_signed_integer()),
        None => expr.downcast_ref::<Column>().map(Column::index),
    }
}

fn with_inputs(plan: &Plan, input: impl FnMut(&Plan) -> Result<Plan>) -> Result<Plan> {
    replace_children_if_necessary(plan.clone(), plan.children().into_iter().map(input).collect::<Result<_>>()?)
}
