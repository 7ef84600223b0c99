//! What DataFusion's SQL planner asks of us: tables, functions and settings.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use arrow::datatypes::{DataType, SchemaRef};
use datafusion::catalog::{TableFunctionArgs, TableProvider};
use datafusion::common::{DFSchema, TableReference};
use datafusion::config::ConfigOptions;
use datafusion::datasource::cte_worktable::CteWorkTable;
use datafusion::datasource::provider_as_source;
use datafusion::error::Result;
use datafusion::execution::{SessionState, SessionStateBuilder, SessionStateDefaults};
use datafusion::logical_expr::planner::{ContextProvider, ExprPlanner, RelationPlanner};
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{AggregateUDF, Expr, HigherOrderUDF, ScalarUDF, TableSource, WindowUDF};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::prelude::SessionConfig;
use datafusion::sql::planner::{NullOrdering, ParserOptions, SqlToRel};
use sqlparser::ast::Value;

use super::file_calls::bound_table;
use super::labels::Spellings;
use super::table_choice::{PastRequest, TableChoice};
use super::unnest::UnnestPlanner;
use crate::error::{Error, ErrorKind};
use crate::zone::Zone;
use crate::{functions, semantics};

/// What the names in a statement refer to.
pub(crate) trait Environment {
    fn table(&self, database: Option<&str>, name: &str, partitions: Option<&[String]>) -> Result<NamedTable, Error>;

    fn past(
        &self,
        _database: Option<&str>,
        _name: &str,
        _partitions: Option<&[String]>,
        _: &PastRequest,
    ) -> Result<NamedTable, Error> {
        Err(Error::unsupported("Reading a table's history is not supported here"))
    }

    /// `name` begins with its `@` or `@@`.
    fn variable(&self, name: &str) -> Result<Value, Error>;

    /// The value of a function such as `database()`.
    fn session_function(&self, name: &str) -> Option<Value>;
}

pub(crate) struct NamedTable {
    /// Its columns are named in lower case.
    pub provider: Arc<dyn TableProvider>,
    pub column_spellings: Vec<String>,
}

/// Our functions and logical rules, with no tables.
pub(crate) fn base_state() -> &'static SessionState {
    static STATE: LazyLock<SessionState> = LazyLock::new(|| {
        let config = SessionConfig::new().with_create_default_catalog_and_schema(false);
        SessionStateBuilder::new()
            .with_config(config)
            .with_scalar_functions([functions::scalar_functions(), semantics::functions()].concat())
            .with_aggregate_functions(functions::aggregate_functions())
            .with_window_functions(SessionStateDefaults::default_window_functions())
            .with_table_function_list(SessionStateDefaults::default_table_functions())
            .with_expr_planners(semantics::expr_planners())
            .with_relation_planners(vec![Arc::new(UnnestPlanner)])
            .with_analyzer_rules(semantics::analyzer_rules())
            .with_optimizer_rules(semantics::optimizer_rules())
            .build()
    });
    &STATE
}

pub(crate) fn set_zone(state: &mut SessionState, zone: &Zone) {
    zone.install(state.config_mut().options_mut());
    state.mark_start_execution();
}

pub(super) fn simplifier(state: &SessionState, schema: Arc<DFSchema>) -> ExprSimplifier {
    let context = SimplifyContext::builder().with_config_options(state.config_options().clone()).with_current_time();
    ExprSimplifier::new(context.with_schema(schema).build())
}

pub(super) struct Planner<'a> {
    pub state: &'a SessionState,
    environment: &'a dyn Environment,
    pub spellings: RefCell<Spellings>,
    /// The functions that stand in for CAST, by name.
    pub casts: HashMap<String, Arc<ScalarUDF>>,
    /// By the name that stands in for each.
    pub table_choices: HashMap<String, TableChoice>,
    /// A table may be asked for more than once, and a view takes time to plan.
    tables: RefCell<HashMap<TableReference, Arc<dyn TableSource>>>,
}

impl<'a> Planner<'a> {
    pub fn new(state: &'a SessionState, environment: &'a dyn Environment) -> Self {
        let (spellings, casts, table_choices, tables) = Default::default();
        Self { state, environment, spellings, casts, table_choices, tables }
    }

    pub fn sql(&self) -> SqlToRel<'_, Self> {
        let options = ParserOptions::new()
            .with_enable_ident_normalization(false)
            .with_parse_float_as_decimal(true)
            .with_map_string_types_to_utf8view(true)
            .with_default_null_ordering(NullOrdering::NullsMin);
        SqlToRel::new_with_options(self, options)
    }
}

impl ContextProvider for Planner<'_> {
    fn get_table_source(&self, name: TableReference) -> Result<Arc<dyn TableSource>> {
        if let Some(catalog) = name.catalog() {
            return Err(Error::new(ErrorKind::UnknownDatabase, format!("Unknown catalog '{catalog}'")).into());
        }
        if let Some(source) = self.tables.borrow().get(&name) {
            return Ok(source.clone());
        }
        let environment = self.environment;
        let table = match self.table_choices.get(name.table()) {
            Some(TableChoice { database, table, partitions, past }) => match past {
                Some(past) => environment.past(database.as_deref(), table, partitions.as_deref(), past)?,
                None => environment.table(database.as_deref(), table, partitions.as_deref())?,
            },
            None => environment.table(name.schema(), name.table(), None)?,
        };
        table.column_spellings.iter().for_each(|column| self.spellings.borrow_mut().remember(column));
        let source = provider_as_source(table.provider);
        self.tables.borrow_mut().insert(name, source.clone());
        Ok(source)
    }

    fn get_table_function_source(&self, name: &str, arguments: Vec<Expr>) -> Result<Arc<dyn TableSource>> {
        if let Some(table) = bound_table(self.state, name, &arguments)? {
            table.column_spellings.iter().for_each(|column| self.spellings.borrow_mut().remember(column));
            return Ok(provider_as_source(table.provider));
        }
        let function = self.state.table_functions().get(&name.to_lowercase());
        let function =
            function.ok_or_else(|| Error::unsupported(format!("The table function {name} is not supported")))?;
        let simplifier = simplifier(self.state, Arc::new(DFSchema::empty()));
        let constant = |argument| simplifier.simplify(simplifier.coerce(argument, &DFSchema::empty())?);
        let arguments = arguments.into_iter().map(constant).collect::<Result<Vec<_>>>()?;
        Ok(provider_as_source(
            function.create_table_provider_with_args(TableFunctionArgs::new(&arguments, self.state))?,
        ))
    }

    fn create_cte_work_table(&self, name: &str, schema: SchemaRef) -> Result<Arc<dyn TableSource>> {
        Ok(provider_as_source(Arc::new(CteWorkTable::new(name, schema))))
    }

    fn get_expr_planners(&self) -> &[Arc<dyn ExprPlanner>] {
        self.state.expr_planners()
    }

    fn get_relation_planners(&self) -> &[Arc<dyn RelationPlanner>] {
        self.state.relation_planners()
    }

    fn get_function_meta(&self, name: &str) -> Option<Arc<ScalarUDF>> {
        self.casts.get(name).or_else(|| self.state.scalar_functions().get(name)).cloned()
    }

    fn get_higher_order_meta(&self, name: &str) -> Option<Arc<HigherOrderUDF>> {
        functions::higher_order_function(name)
    }

    fn get_aggregate_meta(&self, name: &str) -> Option<Arc<AggregateUDF>> {
        self.state.aggregate_functions().get(name).cloned()
    }

    fn get_window_meta(&self, name: &str) -> Option<Arc<WindowUDF>> {
        self.state.window_functions().get(name).cloned()
    }

    /// Variables have become constants by now.
    fn get_variable_type(&self, _names: &[String]) -> Option<DataType> {
        None
    }

    fn options(&self) -> &ConfigOptions {
        self.state.config_options()
    }

    fn udf_names(&self) -> Vec<String> {
        self.state.scalar_functions().keys().cloned().collect()
    }

    fn higher_order_function_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn udaf_names(&self) -> Vec<String> {
        self.state.aggregate_functions().keys().cloned().collect()
    }

    fn udwf_names(&self) -> Vec<String> {
        self.state.window_functions().keys().cloned().collect()
    }
}
