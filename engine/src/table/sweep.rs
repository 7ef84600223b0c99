//! Removing what a writer may still add to. A request that was under way, or a worker that was cut off,
//! can land a file after its job has cleaned up. So the place is swept again, ever more rarely, for a day.

use std::time::Duration;

use tokio::sync::watch;

use crate::error::Result;
use crate::table::Warehouse;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LAST_PAUSE: Duration = Duration::from_secs(12 * 3600);

#[derive(Debug, Default)]
pub(crate) struct Sweeps(watch::Sender<()>);

impl Sweeps {
    /// Starts them all over, since a worker that comes back is the likeliest writer.
    pub fn hasten(&self) {
        self.0.send_replace(());
    }
}

/// True if the last sweep succeeded, and false if it failed or the server stopped first.
pub(crate) async fn repeatedly<F: Future<Output = Result<()>>>(warehouse: &Warehouse, sweep: impl Fn() -> F) -> bool {
    let (mut hastened, mut pause) = (warehouse.sweeps.0.subscribe(), FIRST_PAUSE);
    let sweeping = async {
        loop {
            if tokio::time::timeout(pause, hastened.changed()).await.is_ok() {
                pause = FIRST_PAUSE;
                continue;
            }
            let outcome = sweep().await.inspect_err(|error| tracing::warn!(%error, "cannot remove abandoned files"));
            if pause >= LAST_PAUSE {
                return outcome.is_ok();
            }
            pause *= 2;
        }
    };
    warehouse.stopping.run_until_cancelled(sweeping).await.unwrap_or(false)
}
