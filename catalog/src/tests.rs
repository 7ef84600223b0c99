use std::sync::Arc;

use tempfile::TempDir;

use crate::*;

fn schema(partitioning: Partitioning) -> Schema {
    Schema {
        columns: vec![Column::new(ColumnId::FIRST, "id", ColumnType::Int)],
        next_column_id: ColumnId(2),
        model: KeyModel::Duplicate,
        key: vec![ColumnId::FIRST],
        sort_key: vec![ColumnId::FIRST],
        partitioning,
        distribution: None,
        comment: None,
        properties: Vec::new(),
        has_batch_delete: false,
        cluster_key: Vec::new(),
    }
}

fn whole() -> PartitionSpec {
    PartitionSpec { name: "all".into(), bounds: Bounds::All }
}

fn open() -> (TempDir, Catalog) {
    let directory = TempDir::new().unwrap();
    let catalog = Catalog::open(directory.path()).unwrap();
    catalog.create_database("db").unwrap();
    (directory, catalog)
}

fn create(catalog: &Catalog, name: &str) -> Arc<Table> {
    catalog.create_table("db", name, schema(Partitioning::None), vec![whole()], false, "root").unwrap()
}

fn job(catalog: &Catalog, label: &str, kind: JobKind) -> Job {
    let (id, database_id) = (JobId(catalog.next_id()), catalog.database_id("db").unwrap());
    Job {
        id,
        database_id,
        label: label.into(),
        kind,
        state: JobState::Finished,
        ended_at_ms: Some(1),
        ..Job::default()
    }
}

fn is_taken(catalog: &Catalog, label: &str) -> bool {
    catalog.label_holder(catalog.database_id("db").unwrap(), label).unwrap().is_some()
}

fn file(path: &str, rank: i64, partition: PartitionSpec) -> NewFile {
    let range = Some((Scalar::Int(i128::MIN), Scalar::Int(i128::MAX)));
    let columns =
        vec![ColumnStatistics { column: ColumnId::FIRST, nulls: Some(0), range, scale: 0, sketch: Vec::new() }];
    let contents = FileContents { path: path.into(), rank, rows: 4, checksums: vec![7], columns, ..Default::default() };
    NewFile { partition, contents: Arc::new(contents) }
}

fn change(table: &Table, files: Vec<NewFile>) -> TableCommit {
    TableCommit { table: table.id, name: table.name.clone(), schema_id: table.schema_id, files, ..Default::default() }
}

fn begin(catalog: &Catalog, label: &str, tables: Vec<TableCommit>) -> Commit {
    let job = job(catalog, label, JobKind::Broker);
    let transaction =
        Transaction { id: TransactionId(job.id.0), tables: tables.iter().map(|change| change.table).collect() };
    catalog.begin(&transaction).unwrap();
    Commit { transaction: transaction.id, tables, job, ..Default::default() }
}

fn load(catalog: &Catalog, label: &str, tables: Vec<TableCommit>) -> Result<()> {
    catalog.commit(vec![begin(catalog, label, tables)])
}

#[test]
fn a_commit_survives_reopening_with_its_files_in_source_order() {
    let (directory, catalog) = open();
    let table = create(&catalog, "t");
    let files = vec![file("b", 2, whole()), file("a", 1, whole())];
    load(&catalog, "first", vec![change(&table, files.clone())]).unwrap();
    catalog.close();

    let catalog = Catalog::open(directory.path()).unwrap();
    let table = catalog.table("db", "t").unwrap();
    assert_eq!(table.version, Version(2));
    let stored: Vec<_> = table.files.iter().map(|file| &file.contents).collect();
    assert_eq!(stored, [&files[1].contents, &files[0].contents]);
    assert_eq!(catalog.unfinished_transactions().unwrap(), []);
    assert!(is_taken(&catalog, "first"));
}

#[test]
fn a_commit_that_fails_for_one_table_changes_none() {
    let (directory, catalog) = open();
    let (kept, dropped) = (create(&catalog, "kept"), create(&catalog, "dropped"));
    catalog.drop_table(&dropped, true).unwrap();
    let changes = vec![change(&kept, vec![file("a", 0, whole())]), change(&dropped, vec![file("b", 0, whole())])];
    assert!(matches!(load(&catalog, "both", changes), Err(Error::Conflict(_))));
    assert!(catalog.table("db", "kept").unwrap().files.is_empty());
    catalog.close();

    let catalog = Catalog::open(directory.path()).unwrap();
    assert!(catalog.table("db", "kept").unwrap().files.is_empty());
    assert_eq!(catalog.unfinished_transactions().unwrap()[0].tables, [kept.id, dropped.id]);
    assert!(!is_taken(&catalog, "both"));
}

#[test]
fn a_snapshot_pins_its_files() {
    let (_directory, catalog) = open();
    load(&catalog, "first", vec![change(&create(&catalog, "t"), vec![file("a", 0, whole())])]).unwrap();
    let snapshot = catalog.table("db", "t").unwrap();
    catalog.alter_table(&snapshot, Origin::default(), |edit| edit.truncate()).unwrap();
    catalog.expire_versions(&snapshot, Version(3)).unwrap();
    assert!(catalog.unpinned_garbage().is_empty());
    drop(snapshot);
    assert_eq!(catalog.unpinned_garbage(), ["a"]);
    catalog.forget_garbage(&["a".into()]).unwrap();
    assert!(catalog.unpinned_garbage().is_empty());
}

#[test]
fn automatic_partitions_appear_with_their_rows_under_distinct_names() {
    let (_directory, catalog) = open();
    let table = catalog
        .create_table("db", "t", schema(Partitioning::AutoList(vec![ColumnId::FIRST])), vec![], false, "root")
        .unwrap();
    let value = |value| PartitionSpec { name: "p".into(), bounds: Bounds::List(vec![vec![Scalar::Int(value)]]) };
    let files = vec![file("a", 0, value(1)), file("b", 1, value(2)), file("c", 2, value(1))];
    load(&catalog, "first", vec![change(&table, files)]).unwrap();
    let table = catalog.table("db", "t").unwrap();
    assert_eq!(table.partitions.iter().map(|partition| &partition.spec.name).collect::<Vec<_>>(), ["p", "p_2"]);
    assert_eq!(table.files[0].partition, table.files[2].partition);
}

#[test]
fn of_two_loads_that_skip_loaded_files_only_one_commits_a_file() {
    let (_directory, catalog) = open();
    let table = create(&catalog, "t");
    let source = SourceIdentity { url: "s3://lake/a".into(), fingerprint: "1".into() };
    let with = |sources| vec![TableCommit { sources, ..change(&table, Vec::new()) }];
    let loads = SourceChanges { loaded: vec![source.clone()], skipped: Some(Vec::new()), ..Default::default() };
    load(&catalog, "first", with(loads.clone())).unwrap();
    assert!(matches!(load(&catalog, "second", with(loads)), Err(Error::LoadedFilesChanged(_))));

    catalog.alter_table(&table, Origin::default(), |edit| edit.truncate()).unwrap();
    let skips = SourceChanges { skipped: Some(vec![source]), ..Default::default() };
    assert!(matches!(load(&catalog, "third", with(skips)), Err(Error::LoadedFilesChanged(_))));
}

#[test]
fn expiry_frees_every_label_but_that_of_a_finished_load() {
    let (_directory, catalog) = open();
    for (label, kind) in [("load", JobKind::Broker), ("insert", JobKind::Insert)] {
        catalog.store_job(&job(&catalog, label, kind), &[]).unwrap();
    }
    catalog.expire_jobs(false, 2).unwrap();
    assert_eq!(catalog.jobs(JobFilter::All).unwrap(), []);
    assert!(!is_taken(&catalog, "insert"));
    assert!(is_taken(&catalog, "load"));
    assert_eq!(catalog.clean_labels(catalog.database_id("db").unwrap(), None).unwrap(), 1);
    assert!(!is_taken(&catalog, "load"));
}

#[test]
fn a_directory_in_use_or_from_a_later_release_is_refused() {
    let (directory, catalog) = open();
    assert!(matches!(Catalog::open(directory.path()), Err(Error::Locked(_))));
    catalog.store.connection().unwrap().pragma_update(None, "user_version", 99).unwrap();
    catalog.close();
    assert!(matches!(Catalog::open(directory.path()), Err(Error::NewerFormat { found: 99, .. })));
}

#[test]
fn an_id_is_not_handed_out_again_after_a_crash() {
    let (directory, catalog) = open();
    let id = catalog.next_id();
    catalog.close();
    assert!(Catalog::open(directory.path()).unwrap().next_id() > id);
}

#[test]
fn a_deletion_during_compaction_moves_to_the_new_file_with_its_version() {
    let (directory, catalog) = open();
    load(&catalog, "first", vec![change(&create(&catalog, "t"), vec![file("old", 0, whole())])]).unwrap();
    let read = catalog.table("db", "t").unwrap();
    let deletions = vec![("old".to_owned(), [0, 1].into())];
    load(&catalog, "second", vec![TableCommit { deletions, ..change(&read, Vec::new()) }]).unwrap();
    let outputs = vec![file("new", 0, whole()).contents];
    let reversed = Replacement {
        inputs: read.files.clone(),
        outputs,
        new_place: Box::new(|_, row| Some((0, 3 - row))),
        history: Vec::new(),
    };
    catalog.replace_files(&read, TransactionId(1), &[reversed]).unwrap();
    catalog.close();

    let catalog = Catalog::open(directory.path()).unwrap();
    let table = catalog.table("db", "t").unwrap();
    assert_eq!((table.version, table.files.len(), &*table.files[0].dead), (Version(3), 1, &[2, 3].into()));
    assert_eq!(catalog.deletions(table.files[0].id, Version(0)).unwrap(), [(Version(3), [2, 3].into())]);
}

#[test]
fn a_prepared_transaction_guards_its_table_and_ends_once() {
    let (_directory, catalog) = open();
    let table = create(&catalog, "t");
    let commit = begin(&catalog, "first", vec![change(&table, vec![file("a", 0, whole())])]);
    catalog.prepare(&commit, &[&table.schema]).unwrap();
    assert_eq!(catalog.unfinished_transactions().unwrap(), []);
    assert!(matches!(catalog.drop_table(&table, true), Err(Error::AwaitsCommit { .. })));
    assert!(matches!(catalog.drop_database("db"), Err(Error::AwaitsCommit { .. })));
    catalog.abort_prepared(commit.transaction, &commit.job).unwrap();
    assert!(matches!(catalog.commit(vec![Commit { is_prepared: true, ..commit }]), Err(Error::NotPrepared(_))));
    catalog.drop_table(&table, true).unwrap();
}
