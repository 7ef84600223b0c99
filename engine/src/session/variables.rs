//! System and user variables: one table for `@@name`, SET and SHOW VARIABLES.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::Array;
use arrow::datatypes::DataType;
use sqlparser::ast::Value;
use wharf_catalog::Globals;

use self::Kind::{CharacterSet, Constant, Number, Report, SqlMode, Switch, Text, TimeZone, Word};
use crate::engine::Core;
use crate::error::{Error, ErrorKind, Result};
use crate::values::{TextFormatter, text_at};
use crate::zone::Zone;

/// What Wharf calls itself to MySQL clients, which choose their behaviour by it.
pub const MYSQL_VERSION: &str = "8.0.33";

const YEAR_SECONDS: u64 = 365 * 86_400;
const SECONDS: Kind = Number(1, YEAR_SECONDS);
const ANY: Kind = Number(0, i64::MAX as u64);

#[derive(Clone, Copy)]
enum Kind {
    Text,
    Number(u64, u64),
    Switch,
    Word(&'static [&'static str]),
    TimeZone,
    CharacterSet,
    SqlMode,
    /// Text that cannot be set.
    Constant,
    /// A number that cannot be set.
    Report,
}

/// Many are here because drivers and scripts read or set them, and change nothing.
const SYSTEM: &[(&str, Kind, &str)] = &[
    ("auto_increment_increment", Number(1, 1), "1"),
    ("auto_increment_offset", Number(1, 1), "1"),
    ("autocommit", Switch, "1"),
    ("character_set_client", CharacterSet, "utf8mb4"),
    ("character_set_connection", CharacterSet, "utf8mb4"),
    ("character_set_database", CharacterSet, "utf8mb4"),
    ("character_set_filesystem", Constant, "binary"),
    ("character_set_results", CharacterSet, "utf8mb4"),
    ("character_set_server", CharacterSet, "utf8mb4"),
    ("character_set_system", Constant, "utf8mb4"),
    ("collation_connection", Text, "utf8mb4_bin"),
    ("collation_database", Text, "utf8mb4_bin"),
    ("collation_server", Text, "utf8mb4_bin"),
    ("default_storage_engine", Constant, "OLAP"),
    ("dynamic_overwrite", Switch, "0"),
    ("enable_insert_strict", Switch, "1"),
    ("enable_nereids_planner", Switch, "1"),
    ("enable_pipeline_engine", Switch, "1"),
    ("enable_profile", Switch, "0"),
    ("enable_unique_key_partial_update", Switch, "0"),
    ("exec_mem_limit", ANY, "0"),
    ("foreign_key_checks", Switch, "1"),
    ("group_commit", Word(&["OFF_MODE", "SYNC_MODE", "ASYNC_MODE"]), "OFF_MODE"),
    ("init_connect", Constant, ""),
    ("insert_timeout", SECONDS, "14400"),
    ("interactive_timeout", SECONDS, "28800"),
    ("is_report_success", Switch, "0"),
    ("language", Constant, "english"),
    ("lc_time_names", Constant, "en_US"),
    ("license", Constant, "Apache License 2.0"),
    ("local_infile", Report, "1"),
    ("lock_wait_timeout", SECONDS, "31536000"),
    ("lower_case_table_names", Report, "0"),
    ("max_allowed_packet", Report, "67108864"),
    ("max_execution_time", Number(0, YEAR_SECONDS * 1000), "0"),
    ("net_buffer_length", Report, "16384"),
    ("net_read_timeout", SECONDS, "60"),
    ("net_write_timeout", SECONDS, "600"),
    ("parallel_fragment_exec_instance_num", ANY, "1"),
    ("partial_update_mode", Word(&["AUTO", "ROW", "COLUMN"]), "AUTO"),
    ("partial_update_new_key_behavior", Word(&["APPEND", "ERROR"]), "APPEND"),
    ("performance_schema", Report, "0"),
    ("pipeline_dop", ANY, "0"),
    ("query_cache_size", Report, "0"),
    ("query_cache_type", Constant, "OFF"),
    ("query_mem_limit", ANY, "0"),
    ("query_timeout", SECONDS, "300"),
    ("read_only", Report, "0"),
    ("session_track_schema", Switch, "0"),
    ("session_track_state_change", Switch, "0"),
    ("session_track_system_variables", Text, ""),
    ("show_hidden_columns", Switch, "0"),
    ("sql_auto_is_null", Switch, "0"),
    ("sql_log_bin", Switch, "0"),
    ("sql_mode", SqlMode, "ONLY_FULL_GROUP_BY"),
    ("sql_notes", Switch, "1"),
    ("sql_quote_show_create", Switch, "1"),
    ("sql_safe_updates", Switch, "0"),
    ("sql_select_limit", Number(0, u64::MAX), "9223372036854775807"),
    ("sql_warnings", Switch, "0"),
    ("system_time_zone", Constant, ""),
    ("time_zone", TimeZone, ""),
    ("transaction_isolation", Text, "REPEATABLE-READ"),
    ("transaction_read_only", Switch, "0"),
    ("tx_isolation", Text, "REPEATABLE-READ"),
    ("tx_read_only", Switch, "0"),
    ("unique_checks", Switch, "1"),
    ("version", Constant, MYSQL_VERSION),
    ("version_comment", Constant, concat!("Wharf ", env!("CARGO_PKG_VERSION"))),
    ("version_compile_machine", Constant, std::env::consts::ARCH),
    ("version_compile_os", Constant, std::env::consts::OS),
    ("wait_timeout", SECONDS, "28800"),
];

/// Modes that would change how statements are read.
const REFUSED_MODES: [&str; 4] = ["ANSI", "ANSI_QUOTES", "NO_BACKSLASH_ESCAPES", "PIPES_AS_CONCAT"];

#[derive(Clone, Debug)]
pub(crate) struct Variables {
    server_zone: String,
    /// As they were when the session began.
    globals: Arc<Globals>,
    changed: HashMap<&'static str, String>,
    user: HashMap<String, Value>,
}

impl Variables {
    /// With their global values.
    pub fn new(core: &Core) -> Self {
        let (server_zone, globals) = (core.zone.to_string(), core.catalog.globals());
        Self { server_zone, globals, changed: HashMap::new(), user: HashMap::new() }
    }

    /// For the names in this file's table.
    pub fn text(&self, name: &str) -> &str {
        let default =
            || if name.ends_with("time_zone") { &self.server_zone } else { find(name).map_or("", |entry| entry.2) };
        let name = current_name(name);
        self.changed.get(name).or_else(|| self.globals.get(name)).map_or_else(default, String::as_str)
    }

    pub fn zone(&self) -> Result<Zone> {
        self.text("time_zone").parse()
    }

    pub fn number(&self, name: &str) -> u64 {
        self.text(name).parse().unwrap_or(0)
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.text(name) == "1"
    }

    pub fn query_timeout(&self) -> Duration {
        let (timeout, milliseconds) =
            (Duration::from_secs(self.number("query_timeout")), self.number("max_execution_time"));
        if milliseconds == 0 { timeout } else { timeout.min(Duration::from_millis(milliseconds)) }
    }

    pub fn system(&self, name: &str) -> Result<Value> {
        Ok(match find(name)?.1 {
            Number(..) | Switch | Report => Value::Number(self.text(name).to_owned(), false),
            _ => Value::SingleQuotedString(self.text(name).to_owned()),
        })
    }

    pub fn user(&self, name: &str) -> Value {
        self.user.get(name).cloned().unwrap_or(Value::Null)
    }

    pub fn list(&self) -> Vec<(&'static str, String)> {
        let shown = |&(name, kind, _): &(&'static str, Kind, _)| match kind {
            Switch => (name, self.is_on(name).to_string()),
            _ => (name, self.text(name).to_owned()),
        };
        SYSTEM.iter().map(shown).collect()
    }

    /// `value` is an array of one, or None for DEFAULT. A user variable keeps its `@`.
    pub fn set(&mut self, name: &str, value: Option<&dyn Array>) -> Result<()> {
        if name.starts_with('@') {
            self.user.insert(name.to_owned(), value.map_or(Ok(Value::Null), literal)?);
            return Ok(());
        }
        self.set_system(name, value.and_then(|value| text_at(value, 0)))
    }

    /// Hints mostly tune a cluster, so one that names no variable of ours is passed over.
    pub fn set_from_hint(&mut self, name: &str, value: String) -> Result<()> {
        if find(name).is_ok() { self.set_system(name, Some(value)) } else { Ok(()) }
    }

    /// The name and the value that SET GLOBAL stores.
    pub fn global_change(&self, name: &str, value: Option<&dyn Array>) -> Result<(String, Option<String>)> {
        self.checked_change(name, value.and_then(|value| text_at(value, 0))).map(|(name, text)| (name.to_owned(), text))
    }

    fn set_system(&mut self, name: &str, text: Option<String>) -> Result<()> {
        match self.checked_change(name, text)? {
            (name, Some(text)) => self.changed.insert(name, text),
            (name, None) => self.changed.remove(name),
        };
        Ok(())
    }

    fn checked_change(&self, name: &str, text: Option<String>) -> Result<(&'static str, Option<String>)> {
        let &(name, kind, _) = find(current_name(name))?;
        match (kind, text) {
            (Constant | Report, _) => Err(Error::invalid(format!("Variable '{name}' is a read only variable"))),
            (TimeZone, Some(text)) if text.eq_ignore_ascii_case("SYSTEM") => Ok((name, Some(self.server_zone.clone()))),
            (_, text) => Ok((name, text.map(|text| checked(name, kind, text)).transpose()?)),
        }
    }
}

/// A user variable is kept as the constant that stands in for it.
fn literal(value: &dyn Array) -> Result<Value> {
    let (mut bytes, data_type) = (Vec::new(), value.data_type());
    if !TextFormatter::new(value)?.write(0, &mut bytes) {
        return Ok(Value::Null);
    }
    let is_number =
        (data_type.is_numeric() || *data_type == DataType::Boolean) && bytes.last().is_some_and(u8::is_ascii_digit);
    Ok(match String::from_utf8(bytes) {
        Ok(digits) if is_number => Value::Number(digits, false),
        Ok(text) => Value::SingleQuotedString(text),
        Err(binary) => Value::HexStringLiteral(hex::encode(binary.as_bytes())),
    })
}

fn current_name(name: &str) -> &str {
    match name {
        "tx_isolation" => "transaction_isolation",
        "tx_read_only" => "transaction_read_only",
        _ => name,
    }
}

fn find(name: &str) -> Result<&'static (&'static str, Kind, &'static str)> {
    let unknown = || Error::new(ErrorKind::UnknownVariable, format!("Unknown system variable '{name}'"));
    SYSTEM.iter().find(|entry| entry.0 == name).ok_or_else(unknown)
}

fn checked(name: &str, kind: Kind, text: String) -> Result<String> {
    let wrong = |expected: &str| {
        Error::new(
            ErrorKind::WrongValue,
            format!("Variable '{name}' can't be set to the value of '{text}'; give {expected}"),
        )
    };
    match (kind, text.to_ascii_uppercase().as_str()) {
        (Switch, "1" | "ON" | "TRUE") => Ok("1".to_owned()),
        (Switch, "0" | "OFF" | "FALSE") => Ok("0".to_owned()),
        (Switch, _) => Err(wrong("true or false")),
        (Number(least, most), _) => match text.parse::<u64>() {
            Ok(number) if (least..=most).contains(&number) => Ok(number.to_string()),
            _ => Err(wrong(&format!("a whole number from {least} to {most}"))),
        },
        (Word(words), word) if words.contains(&word) => Ok(word.to_owned()),
        (Word(words), _) => Err(wrong(&format!("one of {}", words.join(", ")))),
        (TimeZone, _) => Ok(text.parse::<Zone>()?.to_string()),
        (CharacterSet, "UTF8" | "UTF8MB3" | "UTF8MB4" | "BINARY" | "ASCII") => Ok(text.to_ascii_lowercase()),
        (CharacterSet, _) => Err(Error::unsupported(format!("The character set {text} is not supported; use utf8mb4"))),
        (SqlMode, modes) => match modes.split(',').find(|mode| REFUSED_MODES.contains(&mode.trim())) {
            Some(mode) => Err(Error::unsupported(format!("The sql_mode {} is not supported", mode.trim()))),
            None => Ok(modes.to_owned()),
        },
        (Text | Constant | Report, _) => Ok(text),
    }
}
