//! `wharf demo`: the TPC-DS customer load from start to finish, with no network and no other program.

mod answer;
mod customers;

use std::fmt::Display;
use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use indicatif::{HumanBytes, HumanCount, ProgressBar, ProgressFinish, ProgressStyle};
use tempfile::TempDir;
use wharf_engine::Session;

use self::answer::Answer;
use crate::Server;
use crate::error::{Error, Result};
use crate::server::reachable;

/// The whole table at scale factor 1.
pub(crate) const DEFAULT_ROWS: u64 = 100_000;
/// The whole table at the largest scale factor.
pub(crate) const MAX_ROWS: u64 = 100_000_000;
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Without IF NOT EXISTS, so that the demo never adds rows to someone's table.
const CREATE_TABLE: &str = r#"create table customer(
  c_customer_sk bigint, c_customer_id char(16), c_current_cdemo_sk bigint, c_current_hdemo_sk bigint,
  c_current_addr_sk bigint, c_first_shipto_date_sk bigint, c_first_sales_date_sk bigint, c_salutation char(10),
  c_first_name char(20), c_last_name char(30), c_preferred_cust_flag char(1), c_birth_day int, c_birth_month int,
  c_birth_year int, c_birth_country varchar(20), c_login char(13), c_email_address char(50),
  c_last_review_date_sk bigint)
duplicate key (c_customer_sk) distributed by hash(c_customer_sk) buckets 5 properties("replication_num"="1")"#;
const SHOW_LOAD: &str = "show load where label = 'customer_label'";
const TOP_COUNTRIES: &str = "select c_birth_country, count(1) as customers from customer
where c_birth_country is not null group by 1 order by 2 desc, 1 limit 3";

pub(crate) struct Demo {
    rows: u64,
    /// Removed when the demo ends.
    scratch: TempDir,
}

impl Demo {
    pub(crate) fn new(rows: u64) -> Result<Self> {
        let demo = Self { rows, scratch: TempDir::with_prefix("wharf-demo-")? };
        fs::create_dir(demo.source_dir())?;
        Ok(demo)
    }

    pub(crate) fn temporary_data_dir(&self) -> PathBuf {
        self.scratch.path().join("data")
    }

    pub(crate) fn source_dir(&self) -> PathBuf {
        self.scratch.path().join("source")
    }

    pub(crate) async fn run(&self, server: &Server) -> Result<()> {
        // Clients' connection ids start at 1.
        let session = &mut server.engine().session(0, "root", "localhost");
        show_and_run(session, "create database if not exists load_test").await?;
        show_and_run(session, "use load_test").await?;
        show_and_run(session, CREATE_TABLE).await.map_err(|error| {
            Error::demo(format!("{error}. Run it in a new data directory, or open this one with `wharf serve`"))
        })?;

        let source = self.source_dir().join("customer.orc");
        customers::write_orc(&source, self.rows, &self.progress_bar("Generating")).await?;
        let (rows, size) = (HumanCount(self.rows), HumanBytes(fs::metadata(&source)?.len()));
        say(format_args!("\nGenerated {rows} TPC-DS customers as {size} of ORC.\n"))?;

        let path = source.to_string_lossy().replace('\\', r"\\").replace('"', r#"\""#);
        let load = format!(
            "LOAD LABEL load_test.customer_label\n\
             (DATA INFILE(\"file://{path}\") INTO TABLE customer FORMAT AS \"orc\") WITH BROKER"
        );
        let started = Instant::now();
        show_and_run(session, &load).await?;
        self.follow_load(session).await?;
        let seconds = started.elapsed().as_secs_f64();

        say(show_and_run(session, SHOW_LOAD).await?.as_list())?;
        say(show_and_run(session, "select count(1) from customer").await?.as_table()?)?;
        say(show_and_run(session, "select * from customer limit 2").await?.as_list())?;
        say(show_and_run(session, TOP_COUNTRIES).await?.as_table()?)?;

        let rate = HumanCount((self.rows as f64 / seconds) as u64);
        say(format_args!("\nLoaded {rows} rows in {seconds:.2} s: {rate} rows per second."))?;
        if cfg!(debug_assertions) {
            say("This is a debug build. A release build is many times faster.")?;
        }
        let address = reachable(server.mysql_address());
        let url = server.console_url();
        say(format_args!("The console is at {url}. For a shell: wharf sql --url {url} load_test"))?;
        say(format_args!("Connect with: mysql -h {} -P {} -u root load_test", address.ip(), address.port()))?;
        say("Press Ctrl-C to stop.")
    }

    async fn follow_load(&self, session: &mut Session) -> Result<()> {
        let progress = self.progress_bar("Loading");
        loop {
            let job = Answer::to(session, SHOW_LOAD).await?;
            match job.last("State")? {
                "FINISHED" => return Ok(()),
                "CANCELLED" => return Err(Error::demo(job.last("ErrorMsg")?)),
                _ => {
                    let by_percent = number_after(job.last("Progress")?, "LOAD:") * self.rows / 100;
                    progress.set_position(number_after(job.last("JobDetails")?, "\"ScannedRows\":").max(by_percent));
                }
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    /// Drawn on standard error, and only if that is a terminal.
    fn progress_bar(&self, activity: &'static str) -> ProgressBar {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {human_pos} of {human_len} rows")
            .expect("the template is a valid constant");
        ProgressBar::new(self.rows).with_style(style).with_message(activity).with_finish(ProgressFinish::AndClear)
    }
}

async fn show_and_run(session: &mut Session, sql: &str) -> Result<Answer> {
    say(format_args!("wharf> {};", sql.replace('\n', "\n    -> ")))?;
    Ok(Answer::to(session, sql).await?)
}

fn say(text: impl Display) -> Result<()> {
    Ok(writeln!(io::stdout(), "{text}")?)
}

/// Zero if no number follows `key`, as while the job is pending.
fn number_after(text: &str, key: &str) -> u64 {
    let digits = text.split_once(key).and_then(|(_, rest)| rest.split(|c: char| !c.is_ascii_digit()).next());
    digits.and_then(|digits| digits.parse().ok()).unwrap_or(0)
}
