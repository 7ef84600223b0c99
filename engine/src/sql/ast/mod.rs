//! Statements as they were written. Nothing here has been checked against the catalog.

mod account;
mod export;

use sqlparser::ast::{Expr, Query};
use wharf_catalog::{Aggregate, ColumnDefault, ColumnType, KeyModel, Principal, TimeUnit};

pub(crate) use self::account::{AccountChange, Level, Named, Privileges, UserOptions};
pub(crate) use self::export::{ExportCondition, ExportSource, ExportStatement, TableExport};
use crate::formats::FormatClauses;
use crate::properties::Properties;

pub(crate) enum Parsed {
    Query(Box<Query>),
    Explain {
        analyze: bool,
        statement: Box<Parsed>,
    },
    Insert(Insert),
    Modify(Modify),
    Load(Load),
    LoadLocal(LoadLocal),
    Account(AccountChange),
    /// `choice` selects from the database's jobs as SHOW LOAD lists them.
    CancelLoad {
        database: Option<String>,
        choice: Vec<JobCondition>,
    },
    AlterLoad {
        label: Name,
        properties: Properties,
    },
    CleanLabel {
        database: Option<String>,
        label: Option<String>,
    },
    Export(ExportStatement),
    CancelExport {
        database: Option<String>,
        choice: Vec<ExportCondition>,
    },
    Ddl(Ddl),
    History(History),
    EnableFeature {
        table: Name,
        feature: String,
        properties: Properties,
    },
    Compact {
        table: Name,
        partitions: Vec<String>,
    },
    /// `view` is a query over the table [`LISTING`].
    Show {
        subject: Show,
        view: Box<Query>,
    },
    Use(String),
    Set(Vec<Assignment>),
    SetConfig(Properties),
    /// ALTER SYSTEM ADD or DROP BACKEND.
    Backends {
        adds: bool,
        addresses: Vec<String>,
    },
    Resource(String, ResourceChange),
    Kill {
        session: u32,
        /// Whether the connection ends too.
        closes: bool,
    },
    /// BEGIN, COMMIT or ROLLBACK. Every statement commits by itself.
    TransactionControl {
        is_rollback: bool,
        starts_read_only: bool,
    },
}

/// The name by which a SHOW statement's own clauses refer to its rows.
pub(crate) const LISTING: &str = "listing";

/// A table or a label.
#[derive(Clone, Debug)]
pub(crate) struct Name {
    pub database: Option<String>,
    pub name: String,
}

impl Name {
    /// Another in the same database.
    pub fn sibling(&self, name: &str) -> Self {
        Self { database: self.database.clone(), name: name.to_owned() }
    }
}

pub(crate) enum Show {
    Databases,
    Tables { database: Option<String>, full: bool },
    Columns { table: Name, full: bool },
    CreateTable(Name),
    CreateDatabase(String),
    Partitions(Name),
    Variables { global: bool },
    Warnings { only_errors: bool },
    Status,
    Processes { full: bool },
    TableStatus(Option<String>),
    Index(Name),
    CreateView(Name),
    Fixed(FixedListing),
    Grants { of: Option<Principal>, with_roles: bool },
    Users,
    Roles,
    Privileges,
    Config,
    Brokers,
    Resources,
    Functions { full: bool },
    Exports { database: Option<String> },
    History(Name),
    Tags(Name),
    Frontends,
    Backends,
    Tablets { table: Name, partitions: Option<Vec<String>> },
    Tablet(i64),
    Replicas(i64),
    ColumnChanges(Option<String>),
    StreamLoads(Option<String>),
    Transactions { database: Option<String>, label: Option<String> },
    Loads { scope: JobScope, label: Option<String> },
    LoadWarnings { scope: JobScope, label: Option<String> },
}

pub(crate) enum JobScope {
    Everywhere,
    /// None is the session's.
    Database(Option<String>),
    ErrorUrl(String),
}

#[derive(Clone, Debug)]
pub(crate) enum JobCondition {
    Label(String),
    /// A SQL pattern.
    LabelLike(String),
    State(String),
}

pub(crate) struct Assignment {
    /// A user variable keeps its `@`.
    pub variable: String,
    pub is_global: bool,
    /// None for DEFAULT.
    pub value: Option<Expr>,
}

#[derive(Clone)]
pub(crate) struct Insert {
    pub table: Name,
    pub partitions: Option<Vec<String>>,
    pub label: Option<String>,
    pub columns: Option<Vec<String>>,
    pub source: Box<Query>,
    pub overwrites: bool,
}

/// UPDATE or DELETE. Expressions are canonical SQL text.
pub(crate) struct Modify {
    pub table: Name,
    pub partitions: Option<Vec<String>>,
    pub alias: Option<String>,
    /// None for DELETE.
    pub assignments: Option<Vec<(String, String)>>,
    /// What would follow the table in a SELECT of the same rows.
    pub rest: String,
}

pub(crate) struct Load {
    pub is_dry_run: bool,
    pub label: Name,
    pub descriptions: Vec<Description>,
    /// With one, `storage` is what the load changes of it.
    pub resource: Option<String>,
    pub storage: Properties,
    pub properties: Properties,
    pub comment: Option<String>,
}

pub(crate) struct LoadLocal {
    /// On the client's machine.
    pub path: String,
    pub table: Name,
    /// Whether bad rows are passed over.
    pub ignores: bool,
    /// What the clauses say, under the names of Stream Load's headers.
    pub options: Properties,
    pub properties: Properties,
}

/// Expressions are canonical SQL text.
#[derive(Default)]
pub(crate) struct Description {
    pub paths: Vec<String>,
    pub negative: bool,
    pub table: String,
    pub partitions: Option<Vec<String>>,
    pub format: FormatClauses,
    pub options: Properties,
    pub fields: Option<Vec<String>>,
    pub path_fields: Vec<String>,
    pub assignments: Vec<(String, String)>,
    pub preceding_filter: Option<String>,
    pub filter: Option<String>,
    pub keys: KeyClauses,
}

/// What a load says of a keyed table's hidden columns.
#[derive(Default, PartialEq, Eq)]
pub(crate) struct KeyClauses {
    pub merge_type: Option<MergeType>,
    pub delete_on: Option<String>,
    /// The field or column that gives the sequence.
    pub sequence: Option<String>,
    /// Those that follow the table's columns in the source.
    pub hidden_fields: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MergeType {
    Append,
    Delete,
    Merge,
}

impl MergeType {
    pub const NAMES: [(&str, Self); 3] = [("APPEND", Self::Append), ("DELETE", Self::Delete), ("MERGE", Self::Merge)];
}

pub(crate) enum Ddl {
    CreateDatabase {
        name: String,
        if_not_exists: bool,
        properties: Properties,
    },
    DropDatabase {
        name: String,
        if_exists: bool,
    },
    CreateTable {
        name: Name,
        if_not_exists: bool,
        body: TableBody,
    },
    DropTable {
        names: Vec<Name>,
        if_exists: bool,
        for_good: bool,
    },
    Truncate {
        table: Name,
        partitions: Option<Vec<String>>,
    },
    AlterTable {
        table: Name,
        changes: Vec<Alteration>,
    },
    /// CREATE INDEX or DROP INDEX.
    Index {
        table: Name,
    },
    /// From old names to new ones. A new name is in the database of its old one.
    Rename(Vec<(Name, Name)>),
    Swap(Name, Name),
    CreateView(ViewDefinition),
    DropView {
        names: Vec<Name>,
        if_exists: bool,
    },
}

pub(crate) struct ViewDefinition {
    pub name: Name,
    /// Each with its comment. Without any, the query's labels are the names.
    pub columns: Vec<(String, Option<String>)>,
    pub comment: Option<String>,
    /// Canonical SQL text.
    pub query: String,
    pub runs_as_invoker: bool,
    pub may_replace: bool,
    pub must_exist: bool,
    pub if_not_exists: bool,
}

pub(crate) enum History {
    Undo(Name),
    Restore(Name, Moment),
    Recover { table: Name, new_name: Option<String> },
    CreateTag { table: Name, name: String, if_not_exists: bool, moment: Option<Moment> },
    DropTag { table: Name, name: String, if_exists: bool },
    Vacuum { table: Name, is_dry_run: bool },
}

/// A point in a table's history.
#[derive(Clone, Debug)]
pub(crate) enum Moment {
    /// A number, or the name of a tag.
    Version(String),
    /// Canonical SQL text.
    Time(String),
}

pub(crate) enum TableBody {
    Columns(Vec<ColumnDefinition>, Box<TableClauses>),
    Like(Name),
    Query { column_names: Vec<String>, clauses: Box<TableClauses>, query: Box<Query> },
}

#[derive(Clone)]
pub(crate) struct ColumnDefinition {
    pub name: String,
    pub column_type: ColumnType,
    pub is_key: bool,
    pub aggregate: Option<Aggregate>,
    pub nullable: bool,
    pub default: Option<ColumnDefault>,
    pub generated: Option<String>,
    pub comment: Option<String>,
}

impl ColumnDefinition {
    pub fn new(name: String, column_type: ColumnType) -> Self {
        Self {
            name,
            column_type,
            is_key: false,
            aggregate: None,
            nullable: true,
            default: None,
            generated: None,
            comment: None,
        }
    }
}

#[derive(Default)]
pub(crate) struct TableClauses {
    pub key: Option<(KeyModel, Vec<String>)>,
    pub comment: Option<String>,
    pub partitioning: Option<(PartitionScheme, Vec<PartitionDefinition>)>,
    /// The hash columns, none for RANDOM, and the buckets.
    pub distribution: Option<(Vec<String>, Option<u32>)>,
    pub order_by: Option<Vec<String>>,
    pub rollups: Vec<String>,
    pub properties: Option<Properties>,
}

pub(crate) enum PartitionScheme {
    Range(Vec<String>),
    List(Vec<String>),
    AutoRange { column: String, unit: TimeUnit, step: u32 },
    AutoList(Vec<String>),
}

#[derive(Clone)]
pub(crate) enum PartitionDefinition {
    Named {
        name: String,
        if_not_exists: bool,
        values: PartitionValues,
    },
    /// Without a unit, the column is an integer.
    Series {
        start: String,
        end: String,
        step: u32,
        unit: Option<TimeUnit>,
    },
}

#[derive(Clone)]
pub(crate) enum PartitionValues {
    LessThan(Vec<BoundValue>),
    Between(Vec<BoundValue>, Vec<BoundValue>),
    In(Vec<Vec<BoundValue>>),
}

#[derive(Clone)]
pub(crate) enum BoundValue {
    Min,
    Null,
    Text(String),
    Max,
}

#[derive(Clone)]
pub(crate) enum Alteration {
    AddPartitions(PartitionDefinition),
    DropPartition {
        name: String,
        if_exists: bool,
    },
    AddColumn(ColumnDefinition, Option<ColumnPlace>),
    DropColumn(String),
    RenameColumn(String, String),
    ModifyColumn(ColumnDefinition, Option<ColumnPlace>),
    Comment {
        column: Option<String>,
        text: String,
    },
    SetProperties(Properties),
    /// No columns for NONE.
    ClusterBy(Vec<String>),
}

#[derive(Clone)]
pub(crate) enum ColumnPlace {
    First,
    After(String),
}

pub(crate) enum ResourceChange {
    Create { if_not_exists: bool, properties: Properties },
    Alter(Properties),
    Drop { if_exists: bool },
}

/// One that is the same on every server, and for every user.
#[derive(Clone, Copy)]
pub(crate) enum FixedListing {
    Catalogs,
    CharacterSets,
    Collations,
    Engines,
    Events,
    Routines,
    MaterializedViews,
    Plugins,
    Triggers,
}
