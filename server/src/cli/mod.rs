//! The command line.

mod config;
mod flags;
mod memory_size;
mod process;
mod upkeep;
mod worker;

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tracing::level_filters::LevelFilter;
use wharf_engine::program::{Worker, WorkerOptions};

use self::flags::Flags;
use self::process::{allow_all_descriptors, log_to_stderr};
use self::upkeep::{Directory, KEYS_HELP};
use self::worker::WorkerFlags;
use crate::client::{LoadCommand, SqlCommand};
use crate::demo::{self, Demo};
use crate::error::{Error, Result};
use crate::{Server, Settings};

const DEFAULT_DATA_DIR: &str = "./wharf-data";
/// The exit status after 1, which is a failure, and 2, which is a wrong command line.
const UNREACHABLE: u8 = 3;
/// Statements are parsed on these threads, and long expressions recurse deeply.
const THREAD_STACK_BYTES: usize = 16 << 20;

#[derive(Parser)]
#[command(name = "wharf", version, about)]
struct CommandLine {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serve a data directory over the MySQL protocol and HTTP
    Serve(Flags),
    /// Load CSV, JSON, Parquet or ORC files from this machine into a table
    Load(LoadCommand),
    /// Run SQL, in a shell or from a script
    Sql(SqlCommand),
    /// Run shares of a server's loads, exports and queries. It holds no state
    Worker(WorkerFlags),
    /// Generate TPC-DS customers, load and query them, and keep serving
    ///
    /// The data directory is temporary unless one is given.
    Demo {
        /// How many customers to load
        #[arg(long, env = "WHARF_ROWS", default_value_t = demo::DEFAULT_ROWS)]
        #[arg(value_parser = clap::value_parser!(u64).range(1..=demo::MAX_ROWS))]
        rows: u64,
        #[command(flatten)]
        flags: Flags,
    },
    /// Verify the catalog and every table file of a data directory, which may be in use
    Check(Directory),
    /// Copy what is new in a data directory, which may be in use, to a directory or a bucket
    #[command(after_help = KEYS_HELP)]
    Backup {
        /// A directory, or a URL such as s3://bucket/prefix
        destination: String,
        /// Then remove all but this many of the newest backups there
        #[arg(long, value_name = "COUNT")]
        keep: Option<NonZeroUsize>,
        #[command(flatten)]
        directory: Directory,
    },
    /// Fill an empty data directory from a backup
    #[command(after_help = KEYS_HELP)]
    Restore {
        /// Where `wharf backup` saved it
        source: String,
        /// The name that `wharf backup` printed [default: the newest]
        #[arg(long, value_name = "NAME")]
        backup: Option<String>,
        /// Put the table files at this URL in S3 or HDFS [default: in the data directory]
        #[arg(long, env = "WHARF_STORAGE", value_name = "URL")]
        storage: Option<String>,
        #[command(flatten)]
        directory: Directory,
    },
    /// Print the script with which a shell completes these commands
    #[command(after_help = "For example: source <(wharf completions bash)")]
    Completions { shell: Shell },
}

/// Runs the `wharf` program on this process's arguments and environment.
pub fn run_command_line() -> ExitCode {
    match run(CommandLine::parse().command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            _ = writeln!(io::stderr(), "error: {}", crate::client::printable(&error.to_string()));
            if matches!(error, Error::Unreachable(_)) { ExitCode::from(UNREACHABLE) } else { ExitCode::FAILURE }
        }
    }
}

fn run(command: Command) -> Result<()> {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().thread_stack_size(THREAD_STACK_BYTES).enable_all().build()?;
    match command {
        Command::Serve(flags) => {
            let (settings, log_format) = flags.into_settings(DEFAULT_DATA_DIR.into())?;
            log_to_stderr(LevelFilter::INFO, log_format);
            runtime.block_on(serve(settings, None))
        }
        Command::Load(load) => runtime.block_on(load.run()),
        Command::Sql(sql) => sql.run(&runtime),
        Command::Worker(flags) => {
            let (options, log_format) = flags.into_options()?;
            log_to_stderr(LevelFilter::INFO, log_format);
            runtime.block_on(work(options))
        }
        Command::Demo { rows, flags } => {
            let demo = Demo::new(rows)?;
            let (mut settings, log_format) = flags.into_settings(demo.temporary_data_dir())?;
            log_to_stderr(LevelFilter::WARN, log_format);
            settings.engine.file_roots.push(demo.source_dir());
            runtime.block_on(serve(settings, Some(&demo)))
        }
        Command::Check(directory) => runtime.block_on(directory.check()),
        Command::Backup { destination, keep, directory } => runtime.block_on(directory.back_up(destination, keep)),
        Command::Restore { source, backup, storage, directory } => {
            runtime.block_on(directory.restore(source, backup, storage))
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut CommandLine::command(), "wharf", &mut script);
            Ok(io::stdout().write_all(&script)?)
        }
    }
}

async fn serve(settings: Settings, demo: Option<&Demo>) -> Result<()> {
    let mut signals = StopSignals::new()?;
    allow_all_descriptors();
    let server = Server::start(settings).await?;
    let serving = async {
        if let Some(demo) = demo {
            demo.run(&server).await?;
        }
        tracing::info!("the console is at {}", server.console_url());
        writeln!(io::stdout(), "{}", server.ready_line())?;
        std::future::pending().await
    };
    let ended = tokio::select! {
        failed = serving => failed,
        () = signals.next() => Ok(()),
    };
    tracing::info!("stopping");
    server.stop_unless_hurried(signals.next()).await;
    ended
}

async fn work(options: WorkerOptions) -> Result<()> {
    let mut signals = StopSignals::new()?;
    allow_all_descriptors();
    let worker = Worker::start(options)?;
    writeln!(io::stdout(), "Wharf worker is ready: {}", worker.address())?;
    signals.next().await;
    tracing::info!("stopping");
    worker.stop().await;
    Ok(())
}

/// SIGTERM and Ctrl-C.
struct StopSignals([Signal; 2]);

impl StopSignals {
    /// Call it first, so that a signal during start-up also ends in a clean stop.
    fn new() -> io::Result<Self> {
        Ok(Self([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]))
    }

    async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}
