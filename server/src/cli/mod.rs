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

use clap::{Parser, Subcommand};
use tokio::signal::unix::{SignalKind, signal};
use tracing::level_filters::LevelFilter;
use wharf_engine::{Worker, WorkerOptions};

use self::flags::Flags;
use self::process::{allow_all_descriptors, log_to_stderr};
use self::upkeep::{Directory, KEYS_HELP};
use self::worker::WorkerFlags;
use crate::demo::{self, Demo};
use crate::error::Result;
use crate::{Server, Settings};

const DEFAULT_DATA_DIR: &str = "./wharf-data";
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
}

/// Runs the `wharf` program on this process's arguments and environment.
pub fn run_command_line() -> ExitCode {
    match run(CommandLine::parse().command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> Result<()> {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().thread_stack_size(THREAD_STACK_BYTES).enable_all().build()?;
    match command {
        Command::Serve(flags) => {
            log_to_stderr(LevelFilter::INFO);
            runtime.block_on(serve(flags.into_settings(DEFAULT_DATA_DIR.into())?, None))
        }
        Command::Worker(flags) => {
            log_to_stderr(LevelFilter::INFO);
            runtime.block_on(work(flags.into_options()?))
        }
        Command::Demo { rows, flags } => {
            log_to_stderr(LevelFilter::WARN);
            let demo = Demo::new(rows)?;
            let mut settings = flags.into_settings(demo.temporary_data_dir())?;
            settings.engine.file_roots.push(demo.source_dir());
            runtime.block_on(serve(settings, Some(&demo)))
        }
        Command::Check(directory) => runtime.block_on(directory.check()),
        Command::Backup { destination, keep, directory } => runtime.block_on(directory.back_up(destination, keep)),
        Command::Restore { source, backup, storage, directory } => {
            runtime.block_on(directory.restore(source, backup, storage))
        }
    }
}

async fn serve(settings: Settings, demo: Option<&Demo>) -> Result<()> {
    let stop = stop_signal()?;
    allow_all_descriptors();
    let server = Server::start(settings).await?;
    let serving = async {
        if let Some(demo) = demo {
            demo.run(&server).await?;
        }
        writeln!(io::stdout(), "{}", server.ready_line())?;
        std::future::pending().await
    };
    let ended = tokio::select! {
        failed = serving => failed,
        () = stop => Ok(()),
    };
    tracing::info!("stopping");
    server.stop().await;
    ended
}

async fn work(options: WorkerOptions) -> Result<()> {
    let stop = stop_signal()?;
    allow_all_descriptors();
    let worker = Worker::start(options)?;
    writeln!(io::stdout(), "Wharf worker is ready: {}", worker.address())?;
    stop.await;
    tracing::info!("stopping");
    worker.stop().await;
    Ok(())
}

/// Call it first, so that a signal during start-up also ends in a clean stop.
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
