//! Google Cloud Storage with a service account.

use object_store::gcp::{GoogleCloudStorage, GoogleCloudStorageBuilder};
use url::Url;

use super::AccessPolicy;
use super::credentials::{refuse, take_text};
use super::http::{Connect, Transport, parse_endpoint, without_last_slash};
use super::location::Location;
use crate::error::{Error, Result};
use crate::properties::Properties;

const EMAIL: &str = "gcp.gcs.service_account_email";
const KEY_ID: &str = "gcp.gcs.service_account_private_key_id";
const KEY: &str = "gcp.gcs.service_account_private_key";
const COMPUTE_ENGINE: &str = "gcp.gcs.use_compute_engine_service_account";
const ENDPOINT: &str = "gcp.gcs.endpoint";

#[derive(Clone)]
pub(super) struct GcsProperties {
    email: Option<String>,
    key_id: Option<String>,
    key: Option<String>,
    use_compute_engine: bool,
    endpoint: Url,
}

impl GcsProperties {
    pub fn take(properties: &mut Properties) -> Result<Self> {
        refuse(properties, &["gcp.gcs.impersonation_service_account"], "give that account's own key")?;
        let endpoint = take_text(properties, &[ENDPOINT]);
        Ok(Self {
            email: take_text(properties, &[EMAIL]),
            key_id: take_text(properties, &[KEY_ID]),
            // A key copied from its JSON file may still have its line ends escaped.
            key: take_text(properties, &[KEY]).map(|key| key.replace("\\n", "\n")),
            use_compute_engine: properties.take_bool(&[COMPUTE_ENGINE])?.unwrap_or(false),
            endpoint: parse_endpoint(ENDPOINT, endpoint.as_deref().unwrap_or("storage.googleapis.com"), true)?,
        })
    }

    pub fn has_identity(&self) -> bool {
        self.key.is_some() || self.use_compute_engine
    }

    pub fn bucket(&self, location: &Location, policy: &AccessPolicy) -> Result<GcsBucket> {
        let keys = format!("{EMAIL}, {KEY_ID} and {KEY}");
        let service_account = match (&self.email, &self.key_id, &self.key) {
            _ if self.use_compute_engine => policy.check_instance_role(COMPUTE_ENGINE, &keys).map(|()| None)?,
            (Some(email), Some(key_id), Some(key)) => {
                Some(serde_json::json!({"client_email": email, "private_key_id": key_id, "private_key": key}))
            }
            _ => return Err(Error::invalid(format!("{} needs the properties {keys}", location.root()))),
        };
        policy.check_endpoint(&self.endpoint)?;
        Ok(GcsBucket { name: location.authority.to_owned(), endpoint: self.endpoint.clone(), service_account })
    }

    /// Line by line, since a parser's complaint may quote a single one.
    pub fn secrets(&self) -> Vec<String> {
        self.key.iter().flat_map(|key| key.lines()).map(str::to_owned).collect()
    }
}

pub(super) struct GcsBucket {
    name: String,
    endpoint: Url,
    /// `None` stands for the machine's own account.
    service_account: Option<serde_json::Value>,
}

impl Connect for GcsBucket {
    type Store = GoogleCloudStorage;

    fn endpoint(&self) -> &Url {
        &self.endpoint
    }

    fn connect(&self, transport: Transport) -> object_store::Result<GoogleCloudStorage> {
        let builder = GoogleCloudStorageBuilder::new()
            .with_bucket_name(&self.name)
            .with_base_url(without_last_slash(&self.endpoint))
            .with_client_options(transport.options)
            .with_retry(transport.retry)
            .with_http_connector(transport.connector);
        match &self.service_account {
            Some(account) => builder.with_service_account_key(account.to_string()).build(),
            None => builder.build(),
        }
    }
}
