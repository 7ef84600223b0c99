//! `wharf sql`.

use std::io::{self, IsTerminal};

use clap::Args;
use reqwest::Method;
use tokio::runtime::Runtime;

use super::connection::{Connection, ConnectionFlags};
use super::output::{Format, Printer};
use super::{EXIT_HELP, shell};
use crate::error::{Error, Result};
use crate::script::{Event, Failure, Script};

const EXAMPLES: &str = "Examples:
  wharf sql shop
  wharf sql -e 'SELECT * FROM shop.orders' --format csv > orders.csv
  wharf sql shop < script.sql";

#[derive(Args)]
#[command(about = None, long_about = None, after_help = format!("{EXAMPLES}\n\n{EXIT_HELP}"))]
pub(crate) struct SqlCommand {
    /// The database to start in
    database: Option<String>,
    /// Run these statements, and stop at the first that fails. Without it, they come from standard input
    #[arg(short, long, value_name = "SQL", allow_hyphen_values = true)]
    execute: Option<String>,
    /// How results are printed
    #[arg(long, default_value = "table")]
    format: Format,
    #[command(flatten)]
    connection: ConnectionFlags,
}

impl SqlCommand {
    pub fn run(self, runtime: &Runtime) -> Result<()> {
        let is_shell = self.execute.is_none() && io::stdin().is_terminal();
        let script = Script { database: self.database, keep_session: is_shell, ..Script::default() };
        let mut session = Session { connection: self.connection.open()?, script };
        if is_shell {
            return shell::run(session, self.format, runtime);
        }
        let unreadable = |error| Error::failed(format!("cannot read standard input: {error}"));
        let sql = self.execute.map_or_else(|| io::read_to_string(io::stdin()), Ok).map_err(unreadable)?;
        let printer = Printer::new(self.format, io::stdout().is_terminal() && self.format == Format::Table);
        match runtime.block_on(session.print(sql.trim_start_matches('\u{feff}'), printer)) {
            // As when `head` has had enough.
            Err(Error::Io(error)) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            outcome => outcome,
        }
    }
}

/// What carries over from one script to the next.
pub(super) struct Session {
    pub connection: Connection,
    script: Script,
}

impl Session {
    pub fn database(&self) -> Option<&str> {
        self.script.database.as_deref()
    }

    pub async fn print(&mut self, sql: &str, mut printer: Printer) -> Result<()> {
        let (sent, mut failure) = (Script { sql: sql.to_owned(), ..self.script.clone() }, None);
        let hear = |event| {
            match event {
                Event::Session(token) => self.script.session = token,
                Event::Columns(headings) => printer.begin(headings)?,
                Event::Rows(rows) => rows.into_iter().try_for_each(|row| printer.row(row))?,
                Event::Done(summary) => printer.end(summary)?,
                Event::Error(it) => failure = Some(it),
                Event::End { database } => self.script.database = database,
            }
            Ok(())
        };
        self.connection.run(&sent, hear).await?;
        failure.map_or(Ok(()), |Failure { code, message, statement }| {
            let place = statement.map(|number| format!(" in statement {number}")).unwrap_or_default();
            Err(Error::Failed(format!("{message} ({code}{place})")))
        })
    }

    /// Otherwise the server would keep it until it had been idle for long.
    pub async fn end(self) {
        if let Some(token) = &self.script.session {
            _ = self.connection.send(self.connection.request(Method::DELETE, &["_sessions", token])).await;
        }
    }
}
