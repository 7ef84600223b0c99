use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::sync::Arc;

use object_store::ObjectStoreExt;
use tempfile::TempDir;
use tokio::runtime::Handle;

use super::{assert_fails, credentials};
use crate::error::Result;
use crate::remote::{AccessPolicy, Remote, RemoteFile};

/// A file root named `root`, with the data directory inside it and other files beside it.
struct Machine {
    directory: TempDir,
    policy: Arc<AccessPolicy>,
    remote: Remote,
}

impl Machine {
    fn new() -> Self {
        let directory = TempDir::new().unwrap();
        for name in ["root/in/a 100%.csv", "root/data/table.csv", "root2/private.csv"] {
            let path = directory.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "rows").unwrap();
        }
        let root = directory.path().join("root");
        let policy = Arc::new(AccessPolicy::new(std::slice::from_ref(&root), &root.join("data"), false).unwrap());
        let remote = Remote::new(credentials("").unwrap(), Arc::clone(&policy), Handle::current());
        Self { directory, policy, remote }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    fn url(&self, name: &str) -> String {
        format!("file://{}", self.path(name).display())
    }

    fn link(&self, name: &str, target: &str) {
        symlink(self.path(target), self.path(name)).unwrap();
    }

    async fn list(&self, name: &str) -> Result<Vec<RemoteFile>> {
        self.remote.list(&self.url(name)).await
    }
}

#[tokio::test]
async fn files_beneath_a_root_are_read_and_the_data_directory_is_passed_over() {
    let machine = Machine::new();
    for name in ["root", "root/*/*.csv", "root/in/a 100%.csv"] {
        let files = machine.list(name).await.unwrap();
        assert_eq!(files.iter().map(|file| &file.url).collect::<Vec<_>>(), [&machine.url("root/in/a 100%.csv")]);
        let (store, meta) = machine.remote.store(&files[0]).await.unwrap();
        assert_eq!(store.get_range(&meta.location, 0..meta.size).await.unwrap(), "rows");
    }
    assert_eq!(machine.list("root/absent/*").await, Ok(Vec::new()));
}

#[tokio::test]
async fn other_paths_are_refused_at_once() {
    let machine = Machine::new();
    machine.link("root/out", "root2");
    machine.link("root/tables", "root/data");
    for (name, expected) in [
        ("root2/private.csv", "outside the file roots"),
        ("root2/absent.csv", "outside the file roots"),
        ("root*/private.csv", "outside the file roots"),
        ("{root,root2}/*", "outside the file roots"),
        ("root/out/*", "outside the file roots"),
        ("root/../root2/private.csv", "'..' is not allowed"),
        ("root/data/*", "inside the data directory"),
        ("root/tables/table.csv", "inside the data directory"),
    ] {
        assert_fails(credentials("").unwrap().check(&machine.url(name), &machine.policy), expected);
        assert_fails(machine.list(name).await, expected);
    }
}

#[tokio::test]
async fn links_that_a_wildcard_meets_are_judged_by_their_targets() {
    let machine = Machine::new();
    machine.link("root/good.csv", "root/in/a 100%.csv");
    machine.link("root/out.csv", "root2/private.csv");
    machine.link("root/broken.csv", "root/absent");
    machine.link("root/in/again", "root/in");
    assert_eq!(machine.list("root/[g]*").await.unwrap()[0].size, 4);
    assert_fails(machine.list("root/[o]*").await, "outside the file roots");
    assert_fails(machine.list("root/[b]*").await, "broken.csv");
    assert_fails(machine.list("root/in").await, "a directory that contains it");
}

#[tokio::test]
async fn a_file_that_changes_after_listing_is_not_read() {
    let machine = Machine::new();
    let (name, files) = ("root/in/a 100%.csv", machine.list("root/in").await.unwrap());
    fs::write(machine.path(name), "more rows").unwrap();
    assert_fails(machine.remote.store(&files[0]).await, "changed");
    fs::remove_file(machine.path(name)).unwrap();
    assert_fails(machine.remote.store(&files[0]).await, "removed");
    machine.link(name, "root2/private.csv");
    assert_fails(machine.remote.store(&files[0]).await, "outside the file roots");
}
