//! Each name of a WITH clause that reads the one before it twice doubles the plan. So the tables that a query
//! reads are counted before it is planned, as if every name were written out.

use std::collections::HashMap;
use std::ops::ControlFlow;

use sqlparser::ast::{ObjectName, Query, Visit, Visitor};

use crate::error::{Error, Result};
use crate::limits::EXPANDED_TABLES;

pub(super) fn check(query: &Query) -> Result<()> {
    if query.visit(&mut Counter::default()).is_continue() {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "With its WITH clauses written out, the query reads more than {} tables ({EXPANDED_TABLES}); \
         store a part that it uses many times in a table",
        EXPANDED_TABLES.value
    )))
}

#[derive(Default)]
struct Counter {
    by_name: HashMap<String, usize>,
    /// For each open query, its tables so far, and the names that it has yet to define, from the last.
    open: Vec<(usize, Vec<String>)>,
}

impl Counter {
    fn add(&mut self, tables: usize) -> ControlFlow<()> {
        let Some((sum, _)) = self.open.last_mut() else { return ControlFlow::Continue(()) };
        *sum += tables;
        if *sum > EXPANDED_TABLES.value { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

impl Visitor for Counter {
    type Break = ();

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        let defined = query.with.iter().flat_map(|with| with.cte_tables.iter().rev());
        self.open.push((0, defined.map(|table| table.alias.name.value.to_lowercase()).collect()));
        ControlFlow::Continue(())
    }

    /// The first queries that end within another are those of its WITH clause.
    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        let tables = self.open.pop().map_or(0, |(tables, _)| tables);
        let Some(name) = self.open.last_mut().and_then(|(_, names)| names.pop()) else { return self.add(tables) };
        let known = self.by_name.entry(name).or_insert(1);
        *known = tables.max(*known);
        ControlFlow::Continue(())
    }

    fn pre_visit_relation(&mut self, name: &ObjectName) -> ControlFlow<()> {
        let name = name.0.last().and_then(|part| part.as_ident()).filter(|_| !self.by_name.is_empty());
        self.add(name.and_then(|name| self.by_name.get(&name.value.to_lowercase()).copied()).unwrap_or(1))
    }
}
