//! Work that no statement asks for. A step that fails is logged, and tried again next time.

use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;

use crate::engine::Core;
use crate::error::{Result, report};
use crate::table::compaction::{self, Goal};
use crate::table::history;
use crate::{ddl, load};

const INTERVAL: Duration = Duration::from_secs(30);

pub(crate) async fn run_forever(core: Arc<Core>) {
    let rounds = async {
        loop {
            tokio::time::sleep(INTERVAL).await;
            run_once(&core).await;
            for table in core.catalog.snapshot().iter().filter(|table| !table.files.is_empty()) {
                // One table after another, so that a restart does not start them all at once.
                report("flush or compact a table", compaction::run(&core.warehouse, table.id, Goal::Tidy).await);
            }
        }
    };
    core.stopping.run_until_cancelled(rounds).await.unwrap_or_default()
}

pub(crate) async fn run_once(core: &Arc<Core>) {
    for table in core.catalog.snapshot() {
        report("keep dynamic partitions", ddl::keep_dynamic_partitions(core, &table).await);
    }
    core.blocking(|| {
        report("abort overdue transactions", load::abort_overdue_transactions(core));
        report("expire old jobs", expire_jobs(core));
        core.catalog.snapshot().iter().for_each(|table| report("expire old versions", history::clean(core, table)));
        report("purge dropped tables", core.catalog.purge_dropped_tables(history::keep_ms).map_err(Into::into));
        core.collect_garbage();
        core.reserve.fill();
    });
    core.gates.tidy();
    core.machine.storage.tidy_caches();
}

/// Nobody repeats a label that was generated, so it lasts no longer than the history that shows it.
fn expire_jobs(core: &Core) -> Result<()> {
    let (now, keep_ms) = (Utc::now().timestamp_millis(), core.settings.get().label_keep_max_second as i64 * 1000);
    core.catalog.expire_exports(now - keep_ms)?;
    core.catalog.expire_jobs(false, now - keep_ms)?;
    Ok(core.catalog.expire_jobs(true, now - keep_ms.min(i64::from(history::DEFAULT_KEEP_SECONDS) * 1000))?)
}
