//! What belongs to the whole process: its log, its allocator and its descriptors.

use std::io::{self, IsTerminal};

use clap::ValueEnum;
use serde::Deserialize;
use tracing::Level;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{EnvFilter, Layer};

#[derive(Clone, Copy, Default, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(super) enum LogFormat {
    #[default]
    Text,
    Json,
}

pub(super) fn log_to_stderr(default_level: LevelFilter, format: LogFormat) {
    let filter =
        EnvFilter::builder().with_default_directive(default_level.into()).with_env_var("WHARF_LOG").from_env_lossy();
    // Libraries log whole statements and requests at their finer levels, keys and passwords included.
    let discreet = filter_fn(|event| *event.level() <= Level::INFO || event.target().starts_with("wharf"));
    // A log on a full disk must not take a statement down with it.
    let output = tracing_subscriber::fmt::layer().with_writer(io::stderr).log_internal_errors(false);
    let output = match format {
        LogFormat::Text => output.with_ansi(io::stderr().is_terminal()).boxed(),
        LogFormat::Json => output.json().flatten_event(true).with_span_list(false).boxed(),
    };
    tracing_subscriber::registry().with(discreet).with(filter).with(output).init();
}

/// mimalloc otherwise keeps freed pages for a second, in which a load can free gigabytes.
pub(super) fn release_memory() {
    // SAFETY: any thread may call it at any time.
    unsafe { libmimalloc_sys::mi_collect(true) }
}

/// The usual soft limit of 1,024 is below the connections that the server allows.
pub(super) fn allow_all_descriptors() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both calls get a pointer to a value that outlives them.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &raw mut limit) == 0 {
            limit.rlim_cur = limit.rlim_max;
            libc::setrlimit(libc::RLIMIT_NOFILE, &raw const limit);
        }
    }
}
