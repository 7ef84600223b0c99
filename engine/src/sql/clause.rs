//! Walks the expressions of one clause. A subquery has names of its own, and is left alone.

use std::convert::Infallible;
use std::ops::ControlFlow;

use sqlparser::ast::{BinaryOperator, Expr, Query, Visit, VisitMut, Visitor, VisitorMut};

pub(super) fn contains(clause: &impl Visit, test: impl Fn(&Expr) -> bool) -> bool {
    clause.visit(&mut Finder { test, subqueries: 0 }).is_break()
}

/// Replaces bare names.
pub(super) fn replace_names(clause: &mut impl VisitMut, meaning: impl Fn(&str) -> Option<Expr>) {
    replace_names_outside(clause, |_| false, meaning);
}

pub(super) fn replace_names_outside(
    clause: &mut impl VisitMut,
    is_closed: impl Fn(&Expr) -> bool,
    meaning: impl Fn(&str) -> Option<Expr>,
) {
    let ControlFlow::Continue(()) = clause.visit(&mut Replacer { is_closed, meaning, closed: 0 });
}

pub(super) fn and(left: Expr, right: Expr) -> Expr {
    Expr::BinaryOp { left: Box::new(left), op: BinaryOperator::And, right: Box::new(right) }
}

struct Finder<T> {
    test: T,
    subqueries: usize,
}

impl<T: Fn(&Expr) -> bool> Visitor for Finder<T> {
    type Break = ();

    fn pre_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.subqueries += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.subqueries -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        if self.subqueries == 0 && (self.test)(expr) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

struct Replacer<C, M> {
    is_closed: C,
    meaning: M,
    /// The subqueries and closed expressions around the present one.
    closed: usize,
}

impl<C: Fn(&Expr) -> bool, M: Fn(&str) -> Option<Expr>> VisitorMut for Replacer<C, M> {
    type Break = Infallible;

    fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<Infallible> {
        self.closed += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<Infallible> {
        self.closed -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Infallible> {
        self.closed += usize::from((self.is_closed)(expr));
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Infallible> {
        self.closed -= usize::from((self.is_closed)(expr));
        if let (0, Expr::Identifier(name)) = (self.closed, &*expr)
            && let Some(meant) = (self.meaning)(&name.value)
        {
            *expr = meant;
        }
        ControlFlow::Continue(())
    }
}
