//! Work that no statement asks for. A step that fails is logged, and tried again next time.

use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;

use crate::ddl;
use crate::engine::Core;
use crate::error::{ErrorKind, Result};

const INTERVAL: Duration = Duration::from_secs(30);

pub(crate) async fn run_forever(core: Arc<Core>) {
    loop {
        tokio::time::sleep(INTERVAL).await;
        core.blocking(|| run_once(&core));
    }
}

pub(crate) fn run_once(core: &Core) {
    for table in core.catalog.snapshot() {
        report("keep dynamic partitions", ddl::keep_dynamic_partitions(core, &table));
    }
    let kept_since = Utc::now().timestamp_millis() - core.settings.get().label_keep_max_second as i64 * 1000;
    report("expire old jobs", core.catalog.expire_jobs(kept_since).map_err(Into::into));
    report("expire old exports", core.catalog.expire_exports(kept_since).map_err(Into::into));
    collect_garbage(core);
}

/// A file that a query still reads is left for a later round.
pub(crate) fn collect_garbage(core: &Core) {
    report("delete unused files", core.storage.collect_garbage(&core.catalog));
}

fn report(step: &str, outcome: Result<()>) {
    if let Err(error) = outcome
        && !matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::UnknownTable)
    {
        tracing::warn!(%error, "cannot {step}");
    }
}
