//! What a task needs to know besides its plan. It holds secrets.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::prelude::SessionConfig;
use datafusion_distributed::DistributedExt;
use serde::{Deserialize, Serialize};
use tonic::codegen::http::HeaderMap;

use super::codec::Codec;
use super::functions::Functions;
use super::link::{Dialer, secret_header};
use crate::error::{Error, Result};
use crate::optimizer;
use crate::options::Options;
use crate::table::{Machine, Place, RemoteAddress};
use crate::zone::Zone;

const HEADER: &str = "wharf-briefing";
/// In the data directory. It holds the id of the latest start.
const SIGN: &str = "COORDINATOR";

/// What stays the same for as long as a coordinator runs.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Home {
    start_id: String,
    pub data_dir: PathBuf,
    pub storage: Option<RemoteAddress>,
    pub remote_timeout: Duration,
    pub allow_instance_role: bool,
    pub ca: Option<String>,
}

impl Home {
    pub fn new(options: &Options, place: &Place) -> io::Result<Self> {
        let home = Self {
            start_id: format!("{:032x}", rand::random::<u128>()),
            data_dir: std::path::absolute(&options.data_dir)?,
            storage: if let Place::Remote(files) = place { Some(files.address.clone()) } else { None },
            remote_timeout: options.remote_timeout,
            allow_instance_role: options.allow_instance_role,
            ca: options.cluster_ca.clone(),
        };
        // A full disk must not keep the server from starting. Its workers will say what they miss.
        if let Err(error) = fs::write(home.data_dir.join(SIGN), &home.start_id) {
            tracing::warn!(%error, "cannot mark the data directory for workers");
        }
        Ok(home)
    }

    /// A copy of the directory at the same path will not do.
    pub fn check_data_dir(&self) -> Result<()> {
        let cause = match fs::read_to_string(self.data_dir.join(SIGN)) {
            Ok(id) if id == self.start_id => return Ok(()),
            Ok(_) => "another directory has that path".to_owned(),
            Err(error) => error.to_string(),
        };
        Err(Error::storage(format!(
            "the worker cannot reach the data directory {} ({cause}); mount it at the same path, or use --storage",
            self.data_dir.display()
        )))
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Briefing {
    pub home: Home,
    pub zone: Zone,
    pub functions: Functions,
}

impl Briefing {
    pub fn headers(&self) -> Result<HeaderMap> {
        let (json, mut headers) = (serde_json::to_vec(self).map_err(Error::internal)?, HeaderMap::new());
        headers.insert(HEADER, secret_header(&BASE64_STANDARD.encode(json))?);
        Ok(headers)
    }

    pub fn of(headers: &HeaderMap) -> Result<Self> {
        let json = headers.get(HEADER).and_then(|value| BASE64_STANDARD.decode(value).ok());
        json.and_then(|json| serde_json::from_slice(&json).ok()).ok_or_else(|| Error::invalid("a task has no briefing"))
    }

    /// The state in which its task is decoded and run.
    pub fn state(
        &self,
        mut config: SessionConfig,
        (machine, runtime): (Arc<Machine>, Arc<RuntimeEnv>),
        dialer: &Dialer,
    ) -> Result<SessionState> {
        optimizer::configure(config.options_mut());
        self.zone.install(config.options_mut());
        let config = config
            .with_create_default_catalog_and_schema(false)
            .with_extension(machine)
            .with_distributed_user_codec(Codec::default())
            .with_distributed_channel_resolver(dialer.clone());
        self.functions.build(SessionStateBuilder::new().with_config(config).with_runtime_env(runtime))
    }
}
