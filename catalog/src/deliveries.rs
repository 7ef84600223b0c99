//! Markers of the exports that write to this machine's disk. The next start removes what they left.

use rusqlite::params;
use serde::{Deserialize, Serialize};

use crate::record::Json;
use crate::store::{execute, records};
use crate::{Catalog, ExportTotals, Result};

/// Its names are relative to `url`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DeliveryMarker {
    pub query_id: String,
    pub url: String,
    pub staging_directory: String,
    pub manifest: String,
    /// Each staged file and the name that it gets, from when all are written until any are removed.
    pub moves: Vec<(String, String)>,
    pub totals: ExportTotals,
}

impl Catalog {
    pub fn mark_delivery(&self, marker: &DeliveryMarker) -> Result<()> {
        let statement = "INSERT OR REPLACE INTO deliveries VALUES (?, ?)";
        self.store.write(|sql| execute(sql, statement, params![marker.query_id, Json(marker)]).map(drop))
    }

    pub fn marked_deliveries(&self) -> Result<Vec<DeliveryMarker>> {
        self.store.read(|sql| records(sql, "SELECT record FROM deliveries", []))
    }

    pub fn forget_delivery(&self, query_id: &str) -> Result<()> {
        self.store.write(|sql| execute(sql, "DELETE FROM deliveries WHERE query_id = ?", [query_id]).map(drop))
    }
}
