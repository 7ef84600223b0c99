//! From a request to operators: lists its files, looks into each, and shares them among lanes.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::Fields;
use futures::{StreamExt, TryStreamExt, stream};
use wharf_catalog::{JobKind, SourceChanges, SourceIdentity, TableCommit};

use super::converter::Converter;
use super::mapping::Mapping;
use super::numbering::is_numbered;
use super::operators::{
    CommitRules, DelegateFiles, Ending, FileScan, Split, TableWrite, chain, commit, convert, empty_change,
};
use super::options::JobOptions;
use super::request::{LoadRequest, TableLoad};
use super::source::{Reading, Source};
use super::split::{Lanes, weight};
use crate::cluster::{self, Backend};
use crate::engine::Core;
use crate::error::{Error, Result};
use crate::formats::{self, Format, SourceFile, Splits};
use crate::operator::Plan;
use crate::remote::{Remote, RemoteFile};
use crate::settings::Values;
use crate::table::{Machine, WriteTarget};

const FILES_INSPECTED_AT_ONCE: usize = 32;
/// What a lane needs to run well.
const LANE_MEMORY_BYTES: u64 = 64 << 20;

/// The files that a request matched.
pub(super) struct Listing<'a> {
    request: &'a LoadRequest,
    pub tables: Vec<TableFiles<'a>>,
}

pub(super) struct TableFiles<'a> {
    pub load: &'a TableLoad,
    /// With the partitions that the table has now, which may be more than at submission.
    pub target: Arc<WriteTarget>,
    /// For each source, its files that hold any bytes.
    pub files: Vec<Vec<RemoteFile>>,
    pub changes: SourceChanges,
}

/// What each lane reads.
#[derive(Debug)]
pub(super) struct Reads {
    /// For each table, at least one.
    tables: Vec<Vec<Run>>,
    pub lanes: usize,
    pub rules: CommitRules,
}

/// Files that read alike.
#[derive(Debug)]
struct Run {
    scan: FileScan,
    fields: Fields,
    mapping: Arc<Mapping>,
}

impl Reads {
    /// For each table, the operators that yield the rows of some lanes.
    pub fn rows(&self, lanes: Range<usize>) -> Vec<Plan> {
        let of_table = |runs: &Vec<Run>| {
            let is_read = |run: &&Run| run.scan.lanes[lanes.clone()].iter().any(|lane| !lane.is_empty());
            let keeps_all = runs.iter().all(|run| !is_read(&run));
            let plan = |run: &Run| convert(run.scan.of_lanes(lanes.clone()).plan(&run.fields), run.mapping.clone());
            chain(runs.iter().filter(|run| keeps_all || is_read(run)).map(plan).collect())
        };
        self.tables.iter().map(of_table).collect()
    }

    pub fn writes(&self, lanes: Range<usize>, options: &JobOptions) -> Plan {
        let write = |(rows, runs): (Plan, &Vec<Run>)| TableWrite::plan(rows, runs[0].mapping.target.clone(), options);
        chain(self.rows(lanes).into_iter().zip(&self.tables).map(write).collect())
    }
}

/// The most lanes that a load runs on a worker, or else on this machine.
pub(super) fn lanes_on(worker: Option<&Backend>, machine: &Machine, options: &JobOptions, settings: &Values) -> usize {
    let (cores, memory) = worker.map_or((machine.cores, machine.memory_limit_bytes), Backend::size);
    let by_memory = options.memory_bytes.unwrap_or(u64::MAX).min(memory) / LANE_MEMORY_BYTES;
    let wanted = if settings.has_chosen_lanes { settings.load_parallel_instance_num } else { cores as u64 };
    wanted.min(by_memory).max(1) as usize
}

impl<'a> Listing<'a> {
    pub async fn new(request: &'a LoadRequest, remote: &Remote, core: &Core) -> Result<Self> {
        let mut tables = Vec::new();
        for load in &request.tables {
            let skipped = request.options.skip_loaded_files.then(Vec::new);
            let mut table = TableFiles {
                load,
                target: with_current_partitions(&load.target, core),
                files: Vec::new(),
                changes: SourceChanges { skipped, ..Default::default() },
            };
            for source in &load.sources {
                let mut files = list(source, remote).await?;
                if let Some(skipped) = &mut table.changes.skipped {
                    let identities: Vec<_> = files.iter().map(identity).collect();
                    let had = core.blocking(|| core.catalog.has_loaded(load.target.table, &identities))?;
                    skipped.extend(
                        identities.into_iter().zip(&had).filter(|(_, had)| **had).map(|(identity, _)| identity),
                    );
                    let (mut had, mut seen) = (had.into_iter(), HashSet::new());
                    files.retain(|file| had.next() == Some(false) && seen.insert(file.url.clone()));
                }
                let record =
                    if source.mapping.negative { &mut table.changes.negated } else { &mut table.changes.loaded };
                record.extend(files.iter().map(identity));
                table.files.push(files);
            }
            tables.push(table);
        }
        Ok(Self { request, tables })
    }

    /// A listing of nothing, which is enough to show the shape of the plan.
    pub fn empty(request: &'a LoadRequest) -> Self {
        let table = |load: &'a TableLoad| TableFiles {
            load,
            target: load.target.clone(),
            files: vec![Vec::new(); load.sources.len()],
            changes: Default::default(),
        };
        Self { request, tables: request.tables.iter().map(table).collect() }
    }

    pub fn files(&self) -> impl Iterator<Item = &RemoteFile> {
        self.tables.iter().flat_map(|table| table.files.iter().flatten())
    }

    pub fn skipped_files(&self) -> usize {
        self.tables.iter().filter_map(|table| table.changes.skipped.as_ref()).map(Vec::len).sum()
    }

    /// Those that can take part.
    pub fn workers(&self, core: &Core) -> Vec<Arc<Backend>> {
        let needs_catalog = self.tables.iter().any(|table| is_numbered(&table.target));
        if needs_catalog { Vec::new() } else { cluster::live_workers(core) }
    }

    pub async fn reads(&self, remote: &Remote, workers: &[Arc<Backend>], core: &Core) -> Result<Reads> {
        let lanes = self.lane_count(workers, core);
        let (mut tables, mut next_split, mut reads_csv) = (Vec::new(), 0, false);
        for table in &self.tables {
            let mut division = Lanes::new(lanes, table.files.iter().flatten().map(|file| weight(file.size)).sum());
            let mut inputs = Vec::new();
            for (source, files) in table.load.sources.iter().zip(&table.files) {
                let mapping = Arc::new(Mapping { target: table.target.clone(), ..source.mapping.clone() });
                let mut runs: Vec<(FileScan, Fields)> = Vec::new();
                let inspections: Vec<_> = files.iter().map(|file| inspect(source, file, remote)).collect();
                let mut inspected = stream::iter(inspections).buffered(FILES_INSPECTED_AT_ONCE);
                while let Some((file, reading, fields, splits)) = inspected.try_next().await? {
                    reads_csv |= matches!(reading.format, Format::Csv(_));
                    if runs.last().is_none_or(|(scan, last_fields)| scan.reading != reading || *last_fields != fields) {
                        Converter::new(mapping.clone(), &fields).map_err(|error| error.context(&file.url))?;
                        runs.push((scan_without_files(source, reading, lanes), fields));
                    }
                    let (path_values, last) = (source.path_values(&file.url)?, runs.len() - 1);
                    for (lane, range) in division.assign(file.size, &splits) {
                        let split =
                            Split { id: next_split, file: file.clone(), range, path_values: path_values.clone() };
                        runs[last].0.lanes[lane].push(split);
                        next_split += 1;
                    }
                }
                if runs.is_empty() {
                    runs.push(assumed_scan(source, lanes)?);
                }
                inputs.extend(runs.into_iter().map(|(scan, fields)| Run { scan, fields, mapping: mapping.clone() }));
            }
            tables.push(inputs);
        }
        let options = &self.request.options;
        // A new file without rows must be recorded, or it would fail every later run.
        let requires_rows = core.settings.get().empty_load_as_error && !options.skip_loaded_files;
        let rules = CommitRules {
            kind: JobKind::Broker,
            max_filter_ratio: options.max_filter_ratio,
            requires_rows,
            reads_csv,
            ending: Ending::Commit,
        };
        Ok(Reads { tables, lanes, rules })
    }

    /// The whole plan.
    pub fn writes(self, reads: Reads, workers: &[Arc<Backend>]) -> Plan {
        let (options, rules) = (&self.request.options, reads.rules.clone());
        let writes = match workers {
            [] => reads.writes(0..reads.lanes, options),
            _ => DelegateFiles::plan(reads, options.clone()),
        };
        let change = |table: TableFiles| {
            let change = empty_change(&table.target, table.load.sources[0].mapping.merge.clone());
            (table.target, TableCommit { sources: table.changes, ..change })
        };
        commit(writes, self.tables.into_iter().map(change).collect(), rules)
    }

    fn lane_count(&self, workers: &[Arc<Backend>], core: &Core) -> usize {
        let settings = core.settings.get();
        let room_on = |worker: Option<&Backend>| lanes_on(worker, &core.machine, &self.request.options, &settings);
        let room = if workers.is_empty() { room_on(None) } else { workers.iter().map(|it| room_on(Some(it))).sum() };
        let by_size = self.files().map(|file| weight(file.size)).sum::<u64>() / settings.min_bytes_per_broker_scanner;
        room.min(by_size.min(settings.max_broker_concurrency) as usize).max(1)
    }
}

fn with_current_partitions(target: &Arc<WriteTarget>, core: &Core) -> Arc<WriteTarget> {
    let Some(table) = core.catalog.table_by_id(target.table) else { return target.clone() };
    Arc::new(WriteTarget { schema_id: target.schema_id, schema: target.schema.clone(), ..WriteTarget::new(&table) })
}

async fn list(source: &Source, remote: &Remote) -> Result<Vec<RemoteFile>> {
    let listings: Vec<_> = source.paths.iter().map(|path| remote.list(path)).collect();
    let mut files: Vec<_> = stream::iter(listings).buffered(FILES_INSPECTED_AT_ONCE).try_concat().await?;
    if files.is_empty() {
        let (table, paths) = (&source.mapping.target.name, source.paths.join(", "));
        let message =
            format!("No source file in this table({table}). No source files found in the specified paths: [{paths}]");
        return Err(Error::unreadable(message));
    }
    files.retain(|file| file.size > 0);
    // Faults that a name alone shows are found before any file is opened.
    files.iter().try_for_each(|file| source.path_values(&file.url).and(source.rule.for_file(&file.url)).map(drop))?;
    Ok(files)
}

/// A file that was replaced counts as new, and S3's three schemes name the same files.
fn identity(file: &RemoteFile) -> SourceIdentity {
    let version = file.e_tag.clone().unwrap_or_else(|| file.modified_ms.to_string());
    let key = file.url.strip_prefix("s3a://").or_else(|| file.url.strip_prefix("s3n://"));
    let url = key.map_or_else(|| file.url.clone(), |key| format!("s3://{key}"));
    SourceIdentity { url, fingerprint: format!("{}:{version}", file.size) }
}

async fn inspect<'f>(
    source: &Source,
    file: &'f RemoteFile,
    remote: &Remote,
) -> Result<(&'f RemoteFile, Reading, Fields, Splits)> {
    let (format, (store, meta)) = (source.rule.for_file(&file.url)?, remote.store(file).await?);
    let layout = formats::inspect(&SourceFile { store, meta, url: file.url.clone() }, &format).await?;
    let (reading, fields) = source.reading(&file.url, format, layout.fields.as_ref())?;
    Ok((file, reading, fields, layout.splits))
}

fn scan_without_files(source: &Source, reading: Reading, lanes: usize) -> FileScan {
    let (table, paths) = (source.mapping.target.name.clone(), source.paths.clone());
    FileScan { table, paths, reading, lanes: vec![Vec::new(); lanes] }
}

fn assumed_scan(source: &Source, lanes: usize) -> Result<(FileScan, Fields)> {
    let format = source.rule.for_file(&source.paths[0])?;
    let fields = source.assumed_fields(format.is_typed());
    Ok((scan_without_files(source, source.reading(&source.paths[0], format, None)?.0, lanes), fields))
}
