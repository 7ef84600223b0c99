//! `wharf load`. Every file is surveyed and planned before the first is sent, so a doubt about one loads none.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use wharf_engine::program::{Survey, SurveyPlan};

use super::connection::{Connection, ConnectionFlags};
use super::output::grid;
use super::receipt::Receipt;
use super::source::Source;
use super::upload::Upload;
use super::{EXIT_HELP, counted, printable};
use crate::error::{Error, Result};
use crate::script::{Heading, Kind};
use crate::table_name::{Column, TableName, loadable_columns, quote_text};

const EXAMPLES: &str = "Examples:
  wharf load orders.csv --table shop.orders --create
  wharf load 'exports/*.parquet' --table shop.orders --dry-run
  unzip -p orders.zip | wharf load --table shop.orders

Each file is one load. Its label comes from its name and bytes, so running a command again adds nothing twice.";

#[derive(Args)]
#[command(about = None, long_about = None, after_help = format!("{EXAMPLES}\n{EXIT_HELP}"))]
pub(crate) struct LoadCommand {
    /// Files or patterns. With none, or '-', standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Where the rows go
    #[arg(short, long, value_name = "DB.TABLE")]
    table: TableName,
    /// Make the database and the table if they are missing, from the files' header and values
    #[arg(long)]
    create: bool,
    /// Read and check every row, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// The load's label, which several files get with _1, _2 and so on [default: from each file]
    #[arg(long)]
    label: Option<String>,
    /// Reject a row with a value that does not fit its column, instead of loading NULL
    #[arg(long)]
    strict: bool,
    /// The share of rows, from 0 to 1, that may be rejected without failing the load [default: 0]
    #[arg(long, value_name = "RATIO")]
    max_filter_ratio: Option<f64>,
    /// A header of Stream Load, such as 'where=price > 0'; repeat for more
    #[arg(long, value_name = "NAME=VALUE", value_parser = name_and_value)]
    option: Vec<(String, String)>,
    /// How often to send a file again if the connection breaks
    #[arg(long, value_name = "COUNT", default_value_t = 6)]
    retries: u32,
    #[command(flatten)]
    file: FileFlags,
    #[command(flatten)]
    connection: ConnectionFlags,
}

#[derive(Args)]
#[command(about = None, long_about = None, next_help_heading = "What a file leaves in doubt")]
struct FileFlags {
    /// csv, json, parquet or orc [default: by its suffix, else csv]
    #[arg(long)]
    format: Option<String>,
    /// One character, 'tab', or a code such as \x01 [default: found among , ; | and tab]
    #[arg(long, value_name = "CHARACTER")]
    separator: Option<String>,
    /// What encloses a field, or 'none' [default: "]
    #[arg(long, value_name = "CHARACTER")]
    quote: Option<String>,
    /// The first row names the fields
    #[arg(long, overrides_with = "no_header")]
    header: bool,
    /// The first row is data
    #[arg(long)]
    no_header: bool,
    /// How many rows stand above the header, or above the data if there is none
    #[arg(long, value_name = "ROWS")]
    skip: Option<u32>,
    /// A character set such as windows-1252 or gbk [default: UTF-8, or what a BOM says]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// The text that stands for NULL, as an empty field does [default: \N]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    null: Option<String>,
    /// The decimal mark
    #[arg(long, value_name = "MARK", value_parser = ["point", "comma"])]
    decimal: Option<String>,
    /// The order of day, month and year in dates such as 03/04/2024
    #[arg(long, value_name = "ORDER", value_parser = ["dmy", "mdy", "ymd"])]
    date_order: Option<String>,
    /// The column for each field of a CSV file, in order
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    columns: Vec<String>,
    /// A field that --create keeps as text; repeat for more
    #[arg(long, value_name = "NAME")]
    text: Vec<String>,
    /// A field to leave out; repeat for more
    #[arg(long, value_name = "NAME")]
    ignore: Vec<String>,
}

impl FileFlags {
    fn options(&self) -> Vec<(String, String)> {
        let (header, skip) =
            ((self.header || self.no_header).then(|| self.header.to_string()), self.skip.map(|it| it.to_string()));
        let given = [
            ("format", self.format.as_slice()),
            ("separator", self.separator.as_slice()),
            ("quote", self.quote.as_slice()),
            ("header", header.as_slice()),
            ("skip", skip.as_slice()),
            ("encoding", self.encoding.as_slice()),
            ("null", self.null.as_slice()),
            ("decimal", self.decimal.as_slice()),
            ("date_order", self.date_order.as_slice()),
            ("column", &self.columns),
            ("text", &self.text),
            ("ignore", &self.ignore),
        ];
        given.iter().flat_map(|(key, values)| values.iter().map(|value| (key.to_string(), value.clone()))).collect()
    }
}

fn name_and_value(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=').map(|(name, value)| (name.trim().to_ascii_lowercase(), value.to_owned())) {
        Some((name, _)) if name == "label" => Err("give the label with --label"),
        Some((name, _)) if name == "two_phase_commit" => Err("this command commits each load itself"),
        found => found.ok_or("write it as NAME=VALUE"),
    }
}

impl LoadCommand {
    pub async fn run(self) -> Result<()> {
        let (connection, sources) = (self.connection.open()?, Source::all(&self.files)?);
        let exists = self.table_id(&connection).await?.is_some();
        if !exists && !self.create {
            return Err(Error::failed(format!(
                "there is no table {} for {}; --create makes it",
                self.table, connection.user
            )));
        }
        let mut surveys = Vec::new();
        for source in &sources {
            let (_progress, chunks) = source.read("Reading")?;
            surveys.push(Survey::read(&source.name, self.file.options(), chunks).await.map_err(|it| source.blame(it))?);
        }
        if !exists {
            let columns = Survey::columns_for(&surveys)?;
            let plans = self.plan(&sources, &surveys, &columns)?;
            let statements = self.table.create_statements(&columns, &connection.rows("SHOW DATABASES").await?);
            say(&statements)?;
            if self.dry_run {
                sources.iter().zip(plans).try_for_each(|(source, plan)| preview(source, plan))?;
                return say("This was a dry run: nothing was created or loaded.");
            }
            connection.rows(&statements).await?;
        }
        let columns = loadable_columns(connection.rows(&self.table.columns_query()).await?);
        // A table that is dropped and made again has another id, and can take the same file.
        let table_id = self.table_id(&connection).await?.unwrap_or_default();
        for ((source, plan), number) in sources.iter().zip(self.plan(&sources, &surveys, &columns)?).zip(1..) {
            let label = match &self.label {
                Some(label) if sources.len() == 1 => label.clone(),
                Some(label) => format!("{label}_{number}"),
                None => format!("{}_{table_id}", plan.label),
            };
            self.load(&connection, source, plan, &label).await?;
        }
        if self.dry_run { say("This was a dry run: nothing was loaded.") } else { Ok(()) }
    }

    async fn table_id(&self, connection: &Connection) -> Result<Option<String>> {
        Ok(connection.rows(&self.table.config_query("table_id")).await?.concat().pop().flatten())
    }

    fn plan(&self, sources: &[Source], surveys: &[Survey], columns: &[Column]) -> Result<Vec<SurveyPlan>> {
        let plan =
            |(source, survey): (&Source, &Survey)| survey.plan(columns, &self.option).map_err(|it| source.blame(it));
        sources.iter().zip(surveys).map(plan).collect()
    }

    async fn load(&self, connection: &Connection, source: &Source, plan: SurveyPlan, label: &str) -> Result<()> {
        let mut options = plan.options.clone();
        options.extend(self.strict.then(|| ("strict_mode".to_owned(), "true".to_owned())));
        options.extend(self.max_filter_ratio.map(|ratio| ("max_filter_ratio".to_owned(), ratio.to_string())));
        if self.dry_run {
            preview(source, plan)?
        } else {
            say(&format!("{}: {}", source.shown, plan.notes.join("; ")))?
        }
        let (table, started) = (&self.table, Instant::now());
        let upload = Upload { connection, table, source, label, options: &options, is_dry_run: self.dry_run };
        let receipt = upload.run(self.retries).await?;
        if let Some(earlier) = receipt.earlier() {
            return self.explain_repeat(connection, source, earlier).await;
        }
        let (rows, seconds) = (counted(receipt.number_loaded_rows, "row"), started.elapsed().as_secs_f64());
        match (receipt.is_success(), self.dry_run) {
            (true, false) => say(&format!("  Loaded {rows} into {table} in {seconds:.2} s, with the label {label}"))?,
            (true, true) => say(&format!("  Would load {rows} into {table}"))?,
            (false, _) => {}
        }
        receipt.findings().iter().try_for_each(|line| say(&format!("  {line}")))?;
        if receipt.is_success() {
            Ok(())
        } else {
            Err(source.blame(format!("none of it was loaded. {}", receipt.reason())))
        }
    }

    async fn explain_repeat(&self, connection: &Connection, source: &Source, earlier: &Receipt) -> Result<()> {
        let (database, label) = (quote_text(&self.table.database), &earlier.label);
        let undone = format!(
            "SELECT 1 FROM information_schema.loads WHERE db_name = {database} AND label = {} AND error_msg LIKE 'type:UNDONE%'",
            quote_text(label)
        );
        if !connection.rows(&undone).await?.is_empty() {
            return Err(source.blame(format!("the load {label} was undone; to load it again, give a new --label")));
        }
        let rows = counted(earlier.number_loaded_rows, "row");
        say(&format!("  Already loaded, as {label} with {rows}. Nothing was added; a new --label would add them again"))
    }
}

/// The first rows as they are written, under the columns that they go to.
fn preview(source: &Source, SurveyPlan { notes, targets, first_rows, rows, .. }: SurveyPlan) -> Result<()> {
    let notes: Vec<_> = notes.into_iter().chain(rows.map(|rows| counted(rows, "row"))).collect();
    say(&format!("{}: {}", source.shown, notes.join("; ")))?;
    let heading =
        |target: Option<_>| Heading { name: target.unwrap_or_else(|| "(left out)".to_owned()), kind: Kind::Text };
    let headings: Vec<_> = targets.into_iter().map(heading).collect();
    if headings.is_empty() { Ok(()) } else { say(&grid(&headings, first_rows.into_iter()).to_string()) }
}

fn say(text: &str) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", printable(text))?)
}
