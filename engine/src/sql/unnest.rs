//! `FROM t, unnest(t.tags) AS u (tag)`: a row for each element, beside the row that holds the array.
//!
//! DataFusion plans each table of a join apart from the others. So the tables before an `unnest` are
//! put in brackets with it, and such a bracket is planned here.

use datafusion::common::{Column, DFSchema, NullHandling, UnnestOptions};
use datafusion::error::Result as PlanResult;
use datafusion::logical_expr::planner::{PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning};
use datafusion::logical_expr::{self as logical, ExprSchemable, LogicalPlan, LogicalPlanBuilder};
use sqlparser::ast::{
    Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, Join, JoinConstraint, JoinOperator,
    TableAlias, TableFactor, TableFunctionArgs, TableWithJoins, Value,
};
use wharf_catalog::ColumnType;

use crate::error::{Error, Result};
use crate::functions::call;
use crate::semantics::make_condition;
use crate::values::column_type;

/// The name of the table and of its column, unless an alias gives others.
const UNNEST: &str = "unnest";

/// Brings `LATERAL f(…)` and `TABLE(f(…))` to the form of `f(…)`, and tells `unnest` from other functions.
pub(super) fn recognize(factor: &mut TableFactor) -> Result<()> {
    let (name, args, alias) = match &*factor {
        TableFactor::Function { name, args, alias, .. }
        | TableFactor::Table { name, args: Some(TableFunctionArgs { args, .. }), alias, .. } => (name, args, alias),
        TableFactor::TableFunction {
            expr: Expr::Function(Function { name, args: FunctionArguments::List(list), .. }),
            alias,
        } => (name, &list.args, alias),
        _ => return Ok(()),
    };
    if name.to_string().eq_ignore_ascii_case(UNNEST) {
        let array = |argument: &FunctionArg| match argument {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(array)) => Some(array.clone()),
            _ => None,
        };
        let arrays = args.iter().map(array).collect::<Option<Vec<_>>>().filter(|arrays| !arrays.is_empty());
        let unnamed = || TableAlias { explicit: true, name: Ident::new(UNNEST), columns: Vec::new(), at: None };
        *factor = TableFactor::UNNEST {
            alias: Some(alias.clone().unwrap_or_else(unnamed)),
            array_exprs: arrays.ok_or_else(|| Error::invalid("unnest takes one or more arrays"))?,
            with_offset: false,
            with_offset_alias: None,
            with_ordinality: false,
        };
    } else if !matches!(factor, TableFactor::Table { .. }) {
        *factor = TableFactor::Table {
            name: name.clone(),
            alias: alias.clone(),
            args: Some(TableFunctionArgs { args: args.clone(), settings: None }),
            with_hints: Vec::new(),
            version: None,
            with_ordinality: false,
            partitions: Vec::new(),
            json_path: None,
            sample: None,
            index_hints: Vec::new(),
        };
    }
    Ok(())
}

/// Makes each `unnest` the last join of a bracket that holds all the tables it can see.
pub(super) fn bracket(from: &mut Vec<TableWithJoins>) {
    for TableWithJoins { relation, mut joins } in std::mem::take(from) {
        let mut chain = if is_unnest(&relation) && !from.is_empty() {
            let mut earlier = from.remove(0);
            earlier.joins.extend(from.drain(..).map(|chain| cross_join(bracketed(chain))));
            joins.insert(0, cross_join(relation));
            earlier
        } else {
            TableWithJoins { relation, joins: Vec::new() }
        };
        for join in joins {
            let closes = is_unnest(&join.relation);
            chain.joins.push(join);
            if closes {
                chain = TableWithJoins { relation: bracketed(chain), joins: Vec::new() };
            }
        }
        from.push(chain);
    }
}

fn is_unnest(factor: &TableFactor) -> bool {
    matches!(factor, TableFactor::UNNEST { .. })
}

fn bracketed(chain: TableWithJoins) -> TableFactor {
    TableFactor::NestedJoin { table_with_joins: Box::new(chain), alias: None }
}

fn cross_join(relation: TableFactor) -> Join {
    Join { relation, global: false, join_operator: JoinOperator::Inner(JoinConstraint::None) }
}

#[derive(Debug)]
pub(super) struct UnnestPlanner;

impl RelationPlanner for UnnestPlanner {
    fn plan_relation(
        &self,
        mut relation: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> PlanResult<RelationPlanning> {
        let (plan, alias) = if is_unnest(&relation) {
            (join_elements(LogicalPlanBuilder::empty(true).build()?, cross_join(relation), context)?, None)
        } else if let TableFactor::NestedJoin { table_with_joins, alias } = &mut relation
            && let Some(join) = table_with_joins.joins.pop_if(|join| is_unnest(&join.relation))
        {
            let alias = alias.take();
            (join_elements(context.plan(relation)?, join, context)?, alias)
        } else {
            return Ok(RelationPlanning::Original(Box::new(relation)));
        };
        Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(plan, alias))))
    }
}

/// Every column. DataFusion would go on believing that the keys of a GROUP BY are unique once their
/// rows are repeated, so those pass through a function.
fn without_unique_keys(schema: &DFSchema) -> Vec<logical::Expr> {
    let is_key = |position| schema.functional_dependencies().iter().any(|key| key.source_indices.contains(&position));
    let column = |(position, column): (usize, Column)| match logical::Expr::Column(column.clone()) {
        key if is_key(position) => call("coalesce", vec![key]).alias_qualified(column.relation, column.name),
        other => other,
    };
    schema.columns().into_iter().enumerate().map(column).collect()
}

/// Several arrays are read side by side, and the shorter ones filled with NULL.
fn join_elements(rows: LogicalPlan, join: Join, context: &mut dyn RelationPlannerContext) -> Result<LogicalPlan> {
    use JoinOperator::{Inner, Join, Left, LeftOuter};
    let TableFactor::UNNEST { alias: Some(alias), array_exprs, .. } = join.relation else {
        return Err(Error::internal("unnest has no alias"));
    };
    let mut always = Expr::value(Value::Boolean(true));
    make_condition(&mut always);
    let (keeps_empty, condition) = match join.join_operator {
        Join(JoinConstraint::None) | Inner(JoinConstraint::None) => (false, None),
        Join(JoinConstraint::On(condition)) | Inner(JoinConstraint::On(condition)) => (false, Some(condition)),
        Left(JoinConstraint::On(condition)) | LeftOuter(JoinConstraint::On(condition)) if condition == always => {
            (true, None)
        }
        _ => return Err(Error::unsupported("An outer join with unnest is supported only as LEFT JOIN … ON true")),
    };
    let names: Vec<_> = alias.columns.into_iter().map(|column| column.name.value).collect();
    let names = if names.is_empty() { vec![UNNEST.to_owned()] } else { names };
    if names.len() != array_exprs.len() {
        return Err(Error::invalid("unnest needs one column name for each array: unnest(a, b) AS u (x, y)"));
    }

    let mut before = without_unique_keys(rows.schema());
    let mut after: Vec<_> = rows.schema().columns().into_iter().map(logical::Expr::Column).collect();
    let mut unnested = Vec::new();
    for (array, name) in array_exprs.into_iter().zip(names) {
        let array = context.sql_to_expr(array, rows.schema())?;
        let array_type = array.get_type(rows.schema())?;
        if !matches!(column_type(&array_type), Some(ColumnType::Array(_))) {
            return Err(Error::invalid("unnest takes one or more arrays"));
        }
        let column = Column::new_unqualified(format!("{}.{name}#", alias.name.value));
        before.push(array.alias(&column.name));
        let table = context.object_name_to_table_reference(alias.name.clone().into())?;
        after.push(logical::Expr::Column(column.clone()).alias_qualified(Some(table), name));
        unnested.push(column);
    }
    let options = UnnestOptions::new().with_null_handling(if keeps_empty {
        NullHandling::PreserveAndExpandEmpty
    } else {
        NullHandling::Drop
    });
    let mut plan = LogicalPlanBuilder::from(rows)
        .project(before)?
        .unnest_columns_with_options(unnested, options)?
        .project(after)?;
    if let Some(condition) = condition {
        let condition = context.sql_to_expr(condition, plan.schema())?;
        plan = plan.filter(condition)?;
    }
    Ok(plan.build()?)
}
