//! Rewrites a parsed query or expression into one that DataFusion plans with MySQL's meaning.

use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::execution::SessionState;
use datafusion::logical_expr::ScalarUDF;
use sqlparser::ast::{
    BinaryOperator, CastKind, Expr, FunctionArguments, Ident, ObjectName, ObjectNamePart, OrderBy, Query, Select,
    SetExpr, Statement, TableAlias, TableFactor, TableWithJoins, UnaryOperator, Value, VisitMut, VisitorMut, With,
};
use wharf_catalog::ColumnType;

use super::cursor::Cursor;
use super::names::{self, Qualifiers};
use super::planner::Planner;
use super::table_choice::take_choice;
use super::types::parse_cast_type;
use super::{Environment, chains, collation, grouping, literals, ordering, refusals, rows, unnest, using};
use crate::error::{Error, Result};
use crate::expressions::{call, take};
use crate::functions::{cast_function, own_name, refusal};
use crate::limits::{JOINED_TABLES, SELECT_COLUMNS};
use crate::semantics::{CaseNest, make_condition, rewrite_syntax, strict_cast_function};

pub(super) struct Rewriter<'a> {
    environment: &'a dyn Environment,
    qualifiers: Qualifiers,
    cases: CaseNest,
    /// For each query that the walk is in, as much of its WITH clause as has been rewritten.
    scopes: Vec<Option<With>>,
    /// Knows the names that the rewrite has made up.
    pub planner: Planner<'a>,
}

impl<'a> Rewriter<'a> {
    pub fn new(state: &'a SessionState, environment: &'a dyn Environment, qualifiers: Qualifiers) -> Self {
        let (cases, scopes) = Default::default();
        Self { environment, qualifiers, cases, scopes, planner: Planner::new(state, environment) }
    }

    pub fn rewrite(&mut self, tree: &mut impl VisitMut) -> Result<()> {
        tree.visit(self).break_value().map_or(Ok(()), Err)
    }

    fn fold_alias(&mut self, alias: &mut TableAlias) {
        for column in &mut alias.columns {
            self.planner.spellings.get_mut().remember(&column.name.value);
            names::fold(&mut column.name);
        }
    }

    fn expression(&mut self, expr: &mut Expr) -> Result<()> {
        crate::functions::rewrite_call(expr)?;
        match expr {
            Expr::Identifier(name) if is_variable(name) => {
                *expr = Expr::value(self.environment.variable(&name.value)?);
                // Its spelling may give a number another type.
                return self.expression(expr);
            }
            Expr::Identifier(name) => names::fold(name),
            Expr::CompoundIdentifier(path) if is_variable(&path[0]) => {
                *expr = Expr::value(self.environment.variable(&ObjectName::from(path.clone()).to_string())?);
            }
            Expr::CompoundIdentifier(path) => self.qualifiers.fold_path(path),
            Expr::Value(constant) => match &mut constant.value {
                Value::Number(digits, _) => {
                    if let Some(type_name) = literals::special_type(digits) {
                        *expr = self.cast(Expr::value(Value::SingleQuotedString(digits.clone())), type_name)?;
                    }
                }
                Value::NationalStringLiteral(text) => constant.value = Value::SingleQuotedString(text.clone()),
                Value::Placeholder(_) => return Err(Error::unsupported("Parameter markers are not supported")),
                _ => {}
            },
            Expr::Prefixed { prefix, value } => {
                *expr =
                    self.cast(take(value), collation::type_of_character_set(prefix.value.trim_start_matches('_'))?)?;
            }
            Expr::Collate { expr: value, collation } => {
                collation::check_binary(collation)?;
                *expr = take(value);
            }
            Expr::Convert { expr: value, charset: Some(charset), .. } => {
                *expr = self.cast(take(value), collation::type_of_character_set(&charset.to_string())?)?;
            }
            Expr::Cast { kind: CastKind::Cast, expr: value, data_type, .. }
            | Expr::Convert { expr: value, data_type: Some(data_type), .. }
                if self.throws_exceptions() =>
            {
                *expr = self.cast_by(strict_cast_function, take(value), &data_type.to_string())?;
            }
            Expr::Cast { expr: value, data_type, .. }
            | Expr::Convert { expr: value, data_type: Some(data_type), .. } => {
                *expr = self.cast(take(value), &data_type.to_string())?;
            }
            Expr::TypedString(typed) => {
                *expr = self.cast(Expr::Value(typed.value.clone()), &typed.data_type.to_string())?
            }
            Expr::RLike { negated, expr: text, pattern, .. } => {
                let matches = call("regexp_like", vec![take(text), take(pattern)]);
                *expr = if *negated { not(matches) } else { matches };
            }
            Expr::BinaryOp { left, op: op @ BinaryOperator::Xor, right } => {
                (**left, *op, **right) = (not(take(left)), BinaryOperator::NotEq, not(take(right)));
            }
            Expr::Function(function) => {
                let name =
                    function.name.0.last().and_then(ObjectNamePart::as_ident).map(|name| name.value.to_lowercase());
                let name = name.unwrap_or_default();
                refusal(&name).map_or(Ok(()), Err)?;
                let has_arguments = matches!(&function.args, FunctionArguments::List(list) if !list.args.is_empty());
                match self.environment.session_function(&name).filter(|_| !has_arguments) {
                    Some(value) => *expr = Expr::value(value),
                    None if function.name.0.len() == 1 => function.name = Ident::new(own_name(&name)).into(),
                    None => {}
                }
            }
            _ => {}
        }
        rewrite_syntax(expr);
        Ok(())
    }

    /// Every cast goes through the conversion table that loads use.
    fn cast(&mut self, value: Expr, type_text: &str) -> Result<Expr> {
        self.cast_by(cast_function, value, type_text)
    }

    fn cast_by(&mut self, function: fn(ColumnType) -> Arc<ScalarUDF>, value: Expr, type_text: &str) -> Result<Expr> {
        let function = function(Cursor::read(type_text, |cursor| parse_cast_type(&mut cursor.0))?);
        // Under any name but its own, a call gets an alias. See `own_name`.
        let cast = call(function.name(), vec![value]);
        self.planner.casts.insert(function.name().to_owned(), function);
        Ok(cast)
    }

    fn throws_exceptions(&self) -> bool {
        let modes = self.environment.variable("@@sql_mode").ok().and_then(Value::into_string);
        modes.is_some_and(|modes| modes.split(',').any(|mode| mode.trim() == "ALLOW_THROW_EXCEPTION"))
    }

    fn enter_query(&mut self, query: &mut Query) -> Result<()> {
        refusals::check_query(query)?;
        literals::drop_boundless_limit(&mut query.limit_clause);
        collation::lower_sort_keys(&mut query.order_by);
        let mut with = query.with.take();
        let tables = with.as_mut().map(|with| std::mem::take(&mut with.cte_tables));
        self.scopes.push(with);
        for mut table in tables.into_iter().flatten() {
            self.fold_alias(&mut table.alias);
            self.rewrite(&mut table.query)?;
            if let Some(Some(with)) = self.scopes.last_mut() {
                with.cte_tables.push(table);
            }
        }
        Ok(())
    }

    fn leave_query(&mut self, query: &mut Query) -> Result<()> {
        if let SetExpr::Select(select) = query.body.as_mut() {
            self.resolve_names(select, &mut query.order_by)?;
            ordering::order_by_aliases(select, &mut query.order_by);
            let (is_outermost, spellings) = (self.scopes.len() == 1, self.planner.spellings.get_mut());
            query.pipe_operators.extend(ordering::rename_shadowing_aliases(
                select,
                &mut query.order_by,
                is_outermost,
                spellings,
            ));
        } else {
            let mut branches = vec![query.body.as_mut()];
            while let Some(branch) = branches.pop() {
                refusals::check_branch(branch)?;
                match branch {
                    SetExpr::Select(select) => self.resolve_names(select, &mut None)?,
                    SetExpr::SetOperation { left, right, .. } => branches.extend([left.as_mut(), right.as_mut()]),
                    _ => {}
                }
            }
        }
        query.with = self.scopes.pop().flatten();
        Ok(())
    }

    fn enter_select(&mut self, select: &mut Select) -> Result<()> {
        refusals::check_select(select)?;
        let tables = select.from.iter().map(|from| 1 + from.joins.len()).sum();
        for (count, limit, what) in
            [(select.projection.len(), SELECT_COLUMNS, "items"), (tables, JOINED_TABLES, "tables")]
        {
            if count > limit.value {
                return Err(Error::invalid(format!("A SELECT may list {} {what} ({limit})", limit.value)));
            }
        }
        if let [from] = select.from.as_slice()
            && from.joins.is_empty()
            && matches!(&from.relation, TableFactor::Table { name, .. } if name.to_string().eq_ignore_ascii_case("dual"))
        {
            select.from.clear();
        }
        self.planner.spellings.get_mut().name_items(select);
        collation::strip_shown(select);
        [&mut select.selection, &mut select.having, &mut select.qualify].into_iter().flatten().for_each(make_condition);
        Ok(())
    }

    fn enter_table(&mut self, factor: &mut TableFactor) -> Result<()> {
        refusals::check_table(factor)?;
        unnest::recognize(factor)?;
        self.planner.table_choices.extend(take_choice(factor)?);
        if let Some(alias) = names::table_alias(factor) {
            self.fold_alias(alias);
        }
        Ok(())
    }

    fn resolve_names(&self, select: &mut Select, order_by: &mut Option<OrderBy>) -> Result<()> {
        using::resolve(select, order_by, &|table| self.columns_of(table))?;
        unnest::bracket(&mut select.from);
        grouping::resolve_having(select, order_by, self.planner.state);
        refusals::check_filters(select)?;
        grouping::apply_modifier(select)
    }

    /// Plans a table that has been rewritten, inside the WITH clauses around it.
    fn columns_of(&self, table: &TableFactor) -> Result<Vec<String>> {
        if let TableFactor::UNNEST { alias: Some(alias), .. } = table {
            return Ok(alias.columns.iter().map(|column| column.name.value.clone()).collect());
        }
        let mut query = Cursor::read("SELECT * FROM t", Cursor::query)?;
        if let SetExpr::Select(select) = query.body.as_mut() {
            select.from = vec![TableWithJoins { relation: table.clone(), joins: Vec::new() }];
        }
        for with in self.scopes.iter().rev().flatten() {
            let mut outer = Cursor::read("SELECT 1", Cursor::query)?;
            (outer.with, *outer.body) = (Some(with.clone()), SetExpr::Query(query));
            query = outer;
        }
        let plan = self.planner.sql().sql_statement_to_plan(Statement::Query(query))?;
        Ok(plan.schema().fields().iter().map(|field| field.name().clone()).collect())
    }
}

impl VisitorMut for Rewriter<'_> {
    type Break = Error;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        flow(self.enter_query(query))
    }

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        flow(self.leave_query(query))
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Error> {
        flow(self.enter_select(select))
    }

    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<Error> {
        flow(self.enter_table(factor))
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        flow(rows::spell_out(expr))?;
        if let Expr::CompoundFieldAccess { root, access_chain } = expr {
            names::separate_path_from_fields(root, access_chain);
        }
        chains::balance(expr);
        literals::read_operands(expr);
        collation::lower_compared(expr);
        self.cases.enter(expr);
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        self.cases.leave(expr);
        flow(self.expression(expr))
    }
}

fn flow(outcome: Result<()>) -> ControlFlow<Error> {
    outcome.err().map_or(ControlFlow::Continue(()), ControlFlow::Break)
}

pub(super) fn is_variable(name: &Ident) -> bool {
    name.quote_style.is_none() && name.value.starts_with('@')
}

fn not(mut expr: Expr) -> Expr {
    make_condition(&mut expr);
    Expr::UnaryOp { op: UnaryOperator::Not, expr: Box::new(expr) }
}
