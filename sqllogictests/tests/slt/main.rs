//! Runs every `.slt` file and every page of the docs, each against a server of its own.
//! The package's README describes both formats.

mod client;
mod columnar;
mod commands;
mod curl;
mod escapes;
mod exports;
mod failure;
mod http;
mod pages;
mod reference;
mod sandbox;
mod scripts;

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};
use std::{env, fs, thread};

use crate::sandbox::{Layout, Sandbox};

/// As in the `wharf` program, since long expressions recurse deeply.
const THREAD_STACK_BYTES: usize = 16 << 20;

#[test]
fn scripts_and_documented_examples_pass() {
    let files: Vec<_> = selected_files()
        .into_iter()
        .flat_map(|path| layouts(&path).map(move |layout| (path.clone(), layout)))
        .collect();
    assert!(!files.is_empty(), "no path contains a part of SLT={:?}", env::var("SLT").unwrap_or_default());

    let waiting = Mutex::new(files.iter());
    let next_file = || waiting.lock().unwrap().next();
    let failing = Mutex::new(Vec::new());
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, NonZero::get) {
            scope.spawn(|| {
                while let Some((path, layout)) = next_file() {
                    let (failures, name) =
                        (run_in_isolation(path, *layout), format!("{} on {layout:?}", name_of(path)));
                    if !failures.is_empty() {
                        println!("==== {name}\n{}\n", failures.join("\n\n"));
                        failing.lock().unwrap().push(format!("{name}: {} failed", failures.len()));
                    }
                }
            });
        }
    });
    let mut failing = failing.into_inner().unwrap();
    failing.sort();
    assert!(failing.is_empty(), "{} of {} files failed:\n{}", failing.len(), files.len(), failing.join("\n"));
}

/// Every script runs on one server and again on a cluster. `SLT_ON` leaves only the layout that it names.
fn layouts(path: &Path) -> impl Iterator<Item = Layout> + use<> {
    let (name, is_update) = (name_of(path), env::var_os("SLT_UPDATE").is_some());
    let all = match has_extension(path, "slt") {
        true if name.contains("/cluster/") => &[Layout::TwoWorkers, Layout::TwoWorkersOnS3][..],
        true => &[Layout::OneServer, Layout::TwoWorkers],
        false if name == "docs/cluster.md" => &[Layout::TwoWorkers],
        false => &[Layout::OneServer],
    };
    let chosen = env::var("SLT_ON").ok();
    let is_chosen = move |layout: &Layout| chosen.as_ref().is_none_or(|chosen| *chosen == format!("{layout:?}"));
    all.iter().copied().take(if is_update { 1 } else { usize::MAX }).filter(is_chosen)
}

/// Returns the file's failures. With a thread and a runtime of its own, a panic or a hang spares the other files.
fn run_in_isolation(path: &Path, layout: Layout) -> Vec<String> {
    let (thread, path) = (thread::Builder::new().name(name_of(path)), path.to_owned());
    let running = thread.stack_size(THREAD_STACK_BYTES).spawn(move || {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime = builder.worker_threads(2).thread_stack_size(THREAD_STACK_BYTES).enable_all().build().unwrap();
        let failures = runtime.block_on(run(&path, layout));
        runtime.shutdown_background();
        failures
    });
    running.unwrap().join().unwrap_or_else(|_| vec!["the runner panicked".to_owned()])
}

async fn run(path: &Path, layout: Layout) -> Vec<String> {
    let sandbox = match Sandbox::start(layout).await {
        Ok(sandbox) => Arc::new(sandbox),
        Err(failure) => return vec![format!("the server did not start: {failure}")],
    };
    let mut failures =
        if has_extension(path, "slt") { scripts::run(path, &sandbox).await } else { pages::run(path, &sandbox).await };
    failures.extend(sandbox.stop().await.err().map(|failure| format!("the server did not stop: {failure}")));
    failures
}

fn selected_files() -> Vec<PathBuf> {
    let scripts = files_under(&repository().join("sqllogictests/slt")).into_iter();
    let pages = files_under(&repository().join("docs")).into_iter().chain([repository().join("README.md")]);
    let selection = env::var("SLT").unwrap_or_default();
    scripts
        .filter(|path| has_extension(path, "slt"))
        .chain(pages.filter(|path| has_extension(path, "md")))
        .filter(|path| selection.split(',').any(|part| name_of(path).contains(part)))
        .collect()
}

/// At any depth, in order. A missing directory has none.
fn files_under(directory: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files: Vec<_> =
        entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect();
    files.sort();
    files
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|actual| actual == extension)
}

fn name_of(path: &Path) -> String {
    path.strip_prefix(repository()).unwrap_or(path).display().to_string()
}

/// Asked of cargo at run time, since checkouts may share a target directory.
fn repository() -> &'static Path {
    static PACKAGE: LazyLock<PathBuf> =
        LazyLock::new(|| env::var_os("CARGO_MANIFEST_DIR").expect("cargo runs this test").into());
    PACKAGE.parent().expect("the package is in a workspace")
}
