//! Puts an export's files in its directory: all of them and then the manifest, or none.
//!
//! Where the store can rename, files are written in a hidden directory and moved once all are
//! whole. Elsewhere they are written in place. Either way a crash leaves no manifest without
//! its files. On this machine's disk, a marker lets [the next start](super::recovery) remove the rest.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use wharf_catalog::{DeliveryMarker, ExportTotals};

use super::options::FileNames;
use crate::engine::Core;
use crate::error::{Error, ErrorKind, Result, report};
use crate::remote::Destination;

/// Encoding goes on while this many pieces of a file wait for the store.
const QUEUED_PARTS: usize = 2;
pub(super) const CONCURRENT_REQUESTS: usize = 16;
/// A store that has stopped answering must not keep a job from ending.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Delivery {
    pub destination: Destination,
    names: FileNames,
    /// Each file that waits in the hidden directory, and the name that it will get.
    staged: Mutex<Vec<(String, String)>>,
    /// Ours to remove. A name that was taken before never gets here.
    placed: Mutex<Vec<String>>,
    /// These are never dropped half way, or a file could appear after the cleanup.
    uploads: TaskTracker,
    abandoned: CancellationToken,
    has_staging_directory: AtomicBool,
}

/// The whole files of a share.
#[derive(Serialize, Deserialize)]
pub(super) struct Consignment {
    staged: Vec<(String, String)>,
    placed: Vec<String>,
}

/// A file that is being written. Dropping it abandons the file.
pub(super) struct Upload {
    /// `None` marks the end.
    parts: mpsc::Sender<Option<Bytes>>,
    task: Option<JoinHandle<Result<()>>>,
}

impl Upload {
    pub async fn write(&mut self, part: Bytes) -> Result<()> {
        if part.is_empty() || self.parts.send(Some(part)).await.is_ok() {
            return Ok(());
        }
        self.outcome().await
    }

    pub async fn finish(mut self) -> Result<()> {
        _ = self.parts.send(None).await;
        self.outcome().await
    }

    /// Several lanes may ask about one failure. The first is told, and the others wait to be
    /// stopped, so that the export fails with the true cause.
    async fn outcome(&mut self) -> Result<()> {
        match self.task.take() {
            Some(task) => task.await?,
            None => std::future::pending().await,
        }
    }
}

impl Delivery {
    pub fn new(destination: Destination, names: FileNames) -> Arc<Self> {
        let (staged, placed, uploads, abandoned, has_staging_directory) = Default::default();
        Arc::new(Self { destination, names, staged, placed, uploads, abandoned, has_staging_directory })
    }

    /// What to tell a person if the job cannot remove its own files.
    pub fn leftovers(&self, files_url: &str) -> String {
        let Destination { url, directory } = &self.destination;
        let unfinished = match directory.can_rename() {
            true => format!("{url}{}/", self.names.staging_directory()),
            false => "unfinished multipart uploads".to_owned(),
        };
        format!(
            "{files_url} and {unfinished} may be left, and are incomplete unless {url}{} exists",
            self.names.manifest()
        )
    }

    /// A full data directory does not stop it, since an export is one way to get rows off that disk.
    pub fn mark(&self, core: &Core, moves: Vec<(String, String)>, totals: ExportTotals) -> Result<()> {
        if !self.destination.is_local() {
            return Ok(());
        }
        let marker = DeliveryMarker {
            query_id: self.names.query_id.clone(),
            url: self.destination.url.clone(),
            staging_directory: self.names.staging_directory(),
            manifest: self.names.manifest(),
            moves,
            totals,
        };
        match core.blocking(|| core.catalog.mark_delivery(&marker)) {
            Err(wharf_catalog::Error::DiskFull) => Ok(()),
            outcome => Ok(outcome?),
        }
    }

    /// Call it once the end of the export is stored.
    pub fn unmark(&self, core: &Core) {
        if self.destination.is_local() {
            report("forget an export", core.freeing_space(|| core.catalog.forget_delivery(&self.names.query_id)));
        }
    }

    pub async fn refuse_if_taken(&self, name: &str) -> Result<()> {
        match self.destination.directory.exists(name).await.map_err(|error| self.cannot_write(name, error))? {
            true => Err(Error::invalid(format!(
                "{}{name} already exists; an export never overwrites",
                self.destination.url
            ))),
            false => Ok(()),
        }
    }

    /// The caller has made sure that `name` is free.
    pub fn start_file(self: &Arc<Self>, name: String) -> Upload {
        let written_as = if self.destination.directory.can_rename() {
            self.has_staging_directory.store(true, Ordering::SeqCst);
            let mut staged = self.staged.lock();
            let hidden = self.names.staged_file(staged.len());
            staged.push_mut((hidden, name.clone())).0.clone()
        } else {
            name.clone()
        };
        let (sender, receiver) = mpsc::channel::<Option<Bytes>>(QUEUED_PARTS);
        let parts = stream::try_unfold((receiver, self.clone()), move |(mut receiver, delivery)| async move {
            let part = delivery.abandoned.run_until_cancelled(receiver.recv()).await.flatten().ok_or_else(abandoned)?;
            Ok(part.map(|part| (part, (receiver, delivery))))
        });
        let delivery = self.clone();
        let task = self.uploads.spawn(async move {
            if delivery.abandoned.is_cancelled() {
                return Err(abandoned());
            }
            let directory = &delivery.destination.directory;
            let outcome = directory.write(&written_as, parts.boxed()).await;
            let may_have_landed = outcome.as_ref().err().is_none_or(|error| error.kind() == ErrorKind::Source);
            if may_have_landed && !directory.can_rename() {
                delivery.placed.lock().push(written_as);
            }
            outcome.map_err(|error| delivery.cannot_write(&name, error))
        });
        Upload { parts: sender, task: Some(task) }
    }

    /// Leaves a file by which a worker can tell that it sees the same directory.
    pub async fn open_to_shares(&self) -> Result<()> {
        if !self.destination.directory.can_rename() {
            return Ok(());
        }
        self.has_staging_directory.store(true, Ordering::SeqCst);
        let written = self.destination.directory.write(&self.sign(), stream::empty().boxed()).await;
        written.map_err(|error| self.cannot_write("", error))
    }

    pub async fn check_open_to_shares(&self) -> Result<()> {
        let directory = &self.destination.directory;
        if directory.can_rename() && !directory.exists(&self.sign()).await? {
            return Err(Error::unreadable(format!("{} is another directory on this worker", self.destination.url)));
        }
        Ok(())
    }

    fn sign(&self) -> String {
        format!("{}/shared", self.names.staging_directory())
    }

    pub fn hand_over(&self) -> Consignment {
        Consignment { staged: std::mem::take(&mut self.staged.lock()), placed: std::mem::take(&mut self.placed.lock()) }
    }

    pub fn take_over(&self, files: Consignment) {
        self.staged.lock().extend(files.staged);
        self.placed.lock().extend(files.placed);
    }

    /// Every data file is whole. It must not be dropped half way, or a moved file could go unrecorded.
    pub async fn publish(
        self: &Arc<Self>,
        core: &Core,
        manifest: Bytes,
        totals: ExportTotals,
        success_file: Option<&str>,
    ) -> Result<()> {
        let data_files = self.staged.lock().len();
        // Whoever waits for either of these finds all of the data.
        let markers = success_file.map(|name| (name.to_owned(), Bytes::new()));
        for (name, content) in markers.into_iter().chain([(self.names.manifest(), manifest)]) {
            let mut upload = self.start_file(name);
            upload.write(content).await?;
            upload.finish().await?;
        }
        let staged = std::mem::take(&mut *self.staged.lock());
        self.mark(core, staged.clone(), totals)?;
        let (data, markers) = staged.split_at(data_files);
        for files in [data].into_iter().chain(markers.chunks(1)) {
            self.move_staged(files.to_vec()).await?;
        }
        if let Err(error) = self.remove_staging().await {
            tracing::warn!(kind = ?error.kind(), "cannot remove the empty staging directory of an export");
        }
        Ok(())
    }

    async fn move_staged(&self, staged: Vec<(String, String)>) -> Result<()> {
        let moves = stream::iter(staged).map(|(hidden, name)| async move {
            let outcome = self.destination.directory.rename(&hidden, &name).await;
            // A move whose answer was lost may have happened. No manifest may outlive its files.
            if outcome.is_ok() || name == self.names.manifest() {
                self.placed.lock().push(name.clone());
            }
            outcome.map_err(|error| self.cannot_write(&name, error))
        });
        let outcomes: Vec<Result<()>> = moves.buffer_unordered(CONCURRENT_REQUESTS).collect().await;
        outcomes.into_iter().collect()
    }

    /// Stops every upload and removes what was written.
    pub async fn abandon(&self, core: &Core) -> Result<()> {
        self.abandoned.cancel();
        self.uploads.close();
        let remove = async {
            self.uploads.wait().await;
            let (directory, mut placed) = (&self.destination.directory, self.placed.lock().clone());
            // The manifest goes first, so that it never lists a file that is gone.
            if let Some(manifest) = placed.pop_if(|name| *name == self.names.manifest()) {
                directory.remove(&manifest).await?;
            }
            let remove = |name: String| async move { directory.remove(&name).await };
            stream::iter(placed).map(Ok).try_for_each_concurrent(CONCURRENT_REQUESTS, remove).await?;
            // A staged file that is gone must no longer pass for one that was moved.
            self.mark(core, Vec::new(), ExportTotals::default())?;
            self.remove_staging().await
        };
        let late = |_| Err(Error::unreadable("the store did not answer in time"));
        tokio::time::timeout(CLEANUP_TIMEOUT, remove).await.unwrap_or_else(late)
    }

    async fn remove_staging(&self) -> Result<()> {
        match self.has_staging_directory.load(Ordering::SeqCst) {
            true => self.destination.directory.remove(&self.names.staging_directory()).await,
            false => Ok(()),
        }
    }

    pub fn cannot_write(&self, name: &str, error: Error) -> Error {
        error.context(format!("cannot write {}{name}", self.destination.url))
    }
}

fn abandoned() -> Error {
    Error::new(ErrorKind::Interrupted, "the export was stopped")
}
