//! The command line: `wharf serve` and `wharf demo`.

mod flags;
mod memory_size;

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tokio::signal::unix::{SignalKind, signal};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::EnvFilter;

use self::flags::Flags;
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
        Command::Demo { rows, flags } => {
            log_to_stderr(LevelFilter::WARN);
            let demo = Demo::new(rows)?;
            let mut settings = flags.into_settings(demo.temporary_data_dir())?;
            settings.engine.file_roots.push(demo.source_dir());
            runtime.block_on(serve(settings, Some(&demo)))
        }
    }
}

async fn serve(settings: Settings, demo: Option<&Demo>) -> Result<()> {
    // Installed first, so that a signal during start-up also ends in a clean stop.
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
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
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
    };
    tracing::info!("stopping");
    server.stop().await;
    ended
}

fn log_to_stderr(default_level: LevelFilter) {
    let filter =
        EnvFilter::builder().with_default_directive(default_level.into()).with_env_var("WHARF_LOG").from_env_lossy();
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(io::stderr)
        .with_ansi(io::stderr().is_terminal())
        .init();
}
