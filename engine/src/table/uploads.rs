//! One writer's finished files, on their way from scratch space to remote storage.

use std::collections::VecDeque;
use std::sync::Arc;

use futures::StreamExt;
use tempfile::TempPath;
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::place::{RemoteFiles, read_file};
use crate::error::{Error, Result};

/// A writer goes on while this many of its files wait, which bounds its scratch space.
const MAX_WAITING: usize = 4;

pub(super) struct Uploads {
    files: Arc<RemoteFiles>,
    running: VecDeque<JoinHandle<Result<()>>>,
    /// Uploads are failed and not dropped, so that they take back the parts that they have sent.
    abandoned: CancellationToken,
    _guard: DropGuard,
}

impl Uploads {
    pub fn new(files: Arc<RemoteFiles>) -> Self {
        let abandoned = CancellationToken::new();
        Self { files, running: VecDeque::new(), _guard: abandoned.clone().drop_guard(), abandoned }
    }

    pub fn start(&mut self, scratch: TempPath, path: String) {
        let (files, abandoned) = (self.files.clone(), self.abandoned.clone());
        let unless_abandoned = move |piece| if abandoned.is_cancelled() { Err(Error::interrupted()) } else { piece };
        let content = read_file(scratch.to_path_buf()).map(unless_abandoned).boxed();
        self.running.push_back(tokio::spawn(async move {
            let _removed_at_the_end = scratch;
            files.write(&path, content).await
        }));
    }

    pub async fn make_room(&mut self) -> Result<()> {
        self.wait(MAX_WAITING).await
    }

    pub async fn finish(mut self) -> Result<()> {
        self.wait(0).await
    }

    async fn wait(&mut self, leave: usize) -> Result<()> {
        while self.running.len() > leave
            && let Some(upload) = self.running.pop_front()
        {
            upload.await??;
        }
        Ok(())
    }
}
