//! The listings of things that Wharf does not have. Tools ask for them, and expect their columns and no rows.

use arrow::array::RecordBatch;

use super::information_schema::SystemTable;
use crate::error::Result;
use crate::listing::{Heading, NUMBER, TEXT, TIME, schema_under, table_of};
use crate::session::Scope;
use crate::sql::NamedTable;

/// The labels of its columns. They are text unless marked `:number` or `:time`.
pub(super) struct Absent(&'static str);

impl Absent {
    pub fn table(&self) -> Result<NamedTable> {
        let headings = self.headings();
        let labels = headings.iter().map(|(label, _)| (*label).to_owned()).collect();
        table_of(RecordBatch::new_empty(schema_under(&headings)), labels)
    }
}

impl SystemTable for Absent {
    fn headings(&self) -> Vec<Heading> {
        let heading = |column: &'static str| match column.split_once(':') {
            Some((label, "number")) => (label, NUMBER),
            Some((label, _)) => (label, TIME),
            None => (column, TEXT),
        };
        self.0.split(", ").map(heading).collect()
    }

    fn open(&self, _: &Scope) -> Result<NamedTable> {
        self.table()
    }
}

pub(super) const CHECK_CONSTRAINTS: Absent =
    Absent("CONSTRAINT_CATALOG, CONSTRAINT_SCHEMA, CONSTRAINT_NAME, CHECK_CLAUSE");

pub(super) const COLUMN_PRIVILEGES: Absent =
    Absent("GRANTEE, TABLE_CATALOG, TABLE_SCHEMA, TABLE_NAME, COLUMN_NAME, PRIVILEGE_TYPE, IS_GRANTABLE");

pub(super) const EVENTS: Absent = Absent(
    "EVENT_CATALOG, EVENT_SCHEMA, EVENT_NAME, DEFINER, TIME_ZONE, EVENT_BODY, EVENT_DEFINITION, EVENT_TYPE, \
     EXECUTE_AT:time, INTERVAL_VALUE, INTERVAL_FIELD, SQL_MODE, STARTS:time, ENDS:time, STATUS, ON_COMPLETION, \
     CREATED:time, LAST_ALTERED:time, LAST_EXECUTED:time, EVENT_COMMENT, ORIGINATOR:number, CHARACTER_SET_CLIENT, \
     COLLATION_CONNECTION, DATABASE_COLLATION",
);

pub(super) const MATERIALIZED_VIEWS: Absent = Absent(
    "MATERIALIZED_VIEW_ID:number, TABLE_SCHEMA, TABLE_NAME, REFRESH_TYPE, IS_ACTIVE, INACTIVE_REASON, \
     PARTITION_TYPE, TASK_ID:number, TASK_NAME, LAST_REFRESH_START_TIME:time, LAST_REFRESH_FINISHED_TIME:time, \
     LAST_REFRESH_DURATION, LAST_REFRESH_STATE, LAST_REFRESH_ERROR_CODE, LAST_REFRESH_ERROR_MESSAGE, \
     TABLE_ROWS:number, MATERIALIZED_VIEW_DEFINITION",
);

pub(super) const PARAMETERS: Absent = Absent(
    "SPECIFIC_CATALOG, SPECIFIC_SCHEMA, SPECIFIC_NAME, ORDINAL_POSITION:number, PARAMETER_MODE, PARAMETER_NAME, \
     DATA_TYPE, CHARACTER_MAXIMUM_LENGTH:number, CHARACTER_OCTET_LENGTH:number, NUMERIC_PRECISION:number, \
     NUMERIC_SCALE:number, DATETIME_PRECISION:number, CHARACTER_SET_NAME, COLLATION_NAME, DTD_IDENTIFIER, \
     ROUTINE_TYPE",
);

/// MySQL's kind of partition. SHOW PARTITIONS lists ours.
pub(super) const PARTITIONS: Absent = Absent(
    "TABLE_CATALOG, TABLE_SCHEMA, TABLE_NAME, PARTITION_NAME, SUBPARTITION_NAME, \
     PARTITION_ORDINAL_POSITION:number, SUBPARTITION_ORDINAL_POSITION:number, PARTITION_METHOD, \
     SUBPARTITION_METHOD, PARTITION_EXPRESSION, SUBPARTITION_EXPRESSION, PARTITION_DESCRIPTION, \
     TABLE_ROWS:number, AVG_ROW_LENGTH:number, DATA_LENGTH:number, MAX_DATA_LENGTH:number, INDEX_LENGTH:number, \
     DATA_FREE:number, CREATE_TIME:time, UPDATE_TIME:time, CHECK_TIME:time, CHECKSUM:number, PARTITION_COMMENT, \
     NODEGROUP, TABLESPACE_NAME",
);

pub(super) const REFERENTIAL_CONSTRAINTS: Absent = Absent(
    "CONSTRAINT_CATALOG, CONSTRAINT_SCHEMA, CONSTRAINT_NAME, UNIQUE_CONSTRAINT_CATALOG, UNIQUE_CONSTRAINT_SCHEMA, \
     UNIQUE_CONSTRAINT_NAME, MATCH_OPTION, UPDATE_RULE, DELETE_RULE, TABLE_NAME, REFERENCED_TABLE_NAME",
);

pub(super) const ROUTINES: Absent = Absent(
    "SPECIFIC_NAME, ROUTINE_CATALOG, ROUTINE_SCHEMA, ROUTINE_NAME, ROUTINE_TYPE, DATA_TYPE, \
     CHARACTER_MAXIMUM_LENGTH:number, CHARACTER_OCTET_LENGTH:number, NUMERIC_PRECISION:number, \
     NUMERIC_SCALE:number, DATETIME_PRECISION:number, CHARACTER_SET_NAME, COLLATION_NAME, DTD_IDENTIFIER, \
     ROUTINE_BODY, ROUTINE_DEFINITION, EXTERNAL_NAME, EXTERNAL_LANGUAGE, PARAMETER_STYLE, IS_DETERMINISTIC, \
     SQL_DATA_ACCESS, SQL_PATH, SECURITY_TYPE, CREATED:time, LAST_ALTERED:time, SQL_MODE, ROUTINE_COMMENT, \
     DEFINER, CHARACTER_SET_CLIENT, COLLATION_CONNECTION, DATABASE_COLLATION",
);

pub(super) const TRIGGERS: Absent = Absent(
    "TRIGGER_CATALOG, TRIGGER_SCHEMA, TRIGGER_NAME, EVENT_MANIPULATION, EVENT_OBJECT_CATALOG, \
     EVENT_OBJECT_SCHEMA, EVENT_OBJECT_TABLE, ACTION_ORDER:number, ACTION_CONDITION, ACTION_STATEMENT, \
     ACTION_ORIENTATION, ACTION_TIMING, ACTION_REFERENCE_OLD_TABLE, ACTION_REFERENCE_NEW_TABLE, \
     ACTION_REFERENCE_OLD_ROW, ACTION_REFERENCE_NEW_ROW, CREATED:time, SQL_MODE, DEFINER, CHARACTER_SET_CLIENT, \
     COLLATION_CONNECTION, DATABASE_COLLATION",
);

pub(super) const SHOW_EVENTS: Absent = Absent(
    "Db, Name, Definer, Time zone, Type, Execute at:time, Interval value, Interval field, Starts:time, Ends:time, \
     Status, Originator:number, character_set_client, collation_connection, Database Collation",
);

pub(super) const SHOW_MATERIALIZED_VIEWS: Absent = Absent(
    "id:number, database_name, name, refresh_type, is_active, inactive_reason, partition_type, task_id:number, \
     task_name, last_refresh_start_time:time, last_refresh_finished_time:time, last_refresh_duration, \
     last_refresh_state, last_refresh_error_code, last_refresh_error_message, rows:number, text",
);

pub(super) const SHOW_PLUGINS: Absent = Absent("Name, Status, Type, Library, License");

pub(super) const SHOW_ROUTINES: Absent = Absent(
    "Db, Name, Type, Definer, Modified:time, Created:time, Security_type, Comment, character_set_client, \
     collation_connection, Database Collation",
);

pub(super) const SHOW_TRIGGERS: Absent = Absent(
    "Trigger, Event, Table, Statement, Timing, Created:time, sql_mode, Definer, character_set_client, \
     collation_connection, Database Collation",
);
