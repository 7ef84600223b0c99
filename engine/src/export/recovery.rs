//! Ends the exports that a crash interrupted. None can resume, and only those to this machine's disk can be
//! cleaned up, because storage keys are never written down.

use std::collections::HashMap;
use std::sync::Arc;

use chrono::Utc;
use tokio::runtime::Handle;
use wharf_catalog::{Catalog, DeliveryMarker, ExportJob, ExportState, ExportTotals};

use super::job::failure;
use crate::error::{Error, Result};
use crate::properties::Properties;
use crate::remote::{AccessPolicy, Credentials, Remote};

pub(crate) async fn recover(catalog: &Catalog, policy: &Arc<AccessPolicy>) -> Result<()> {
    let remote = Remote::new(Credentials::new(&mut Properties::default())?, policy.clone(), Handle::current());
    let (markers, mut settled) = (catalog.marked_deliveries()?, HashMap::new());
    for marker in &markers {
        match settle(marker, &remote, catalog).await {
            Ok(totals) => _ = settled.insert(&marker.query_id, totals),
            Err(error) => tracing::warn!(%error, marker.url, "cannot remove what an interrupted export left"),
        }
    }
    for job in catalog.unfinished_exports()? {
        let stopped = |left: &str| {
            let error = Error::internal(format!("the server stopped before the export ended; {left}"));
            ExportJob { state: ExportState::Cancelled, failure: Some(failure(&error)), ..job.clone() }
        };
        let ended = match settled.get(&job.query_id) {
            Some(&Some(totals)) => ExportJob { state: ExportState::Finished, totals, ..job.clone() },
            Some(None) => stopped("its files were removed"),
            None if job.state == ExportState::Pending => stopped("nothing was written"),
            None => stopped(&job.leftovers),
        };
        catalog.update_export(&ExportJob { ended_at_ms: Some(Utc::now().timestamp_millis()), ..ended })?;
    }
    markers.iter().try_for_each(|marker| Ok(catalog.forget_delivery(&marker.query_id)?))
}

/// Leaves all of the files, and gives their totals, or leaves none.
async fn settle(marker: &DeliveryMarker, remote: &Remote, catalog: &Catalog) -> Result<Option<ExportTotals>> {
    let directory = remote.destination(&marker.url)?.directory;
    let is_whole = directory.exists(&marker.manifest).await?;
    if !is_whole && directory.exists(&marker.staging_directory).await? {
        for (hidden, name) in marker.moves.iter().rev() {
            // While the staged file is there, one with its name is somebody else's.
            if !directory.exists(hidden).await? {
                directory.remove(name).await?;
            }
        }
        catalog.mark_delivery(&DeliveryMarker { moves: Vec::new(), ..marker.clone() })?;
    }
    directory.remove(&marker.staging_directory).await?;
    Ok(is_whole.then_some(marker.totals))
}
