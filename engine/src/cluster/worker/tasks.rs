//! Makes the state in which a worker runs each task.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::error::Result as PlanResult;
use datafusion::execution::SessionState;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion_distributed::{
    DistributedConfig, DistributedExt, WorkerPlanRewriteEvent, WorkerPlanRewriteEventResponse, WorkerQueryContext,
    WorkerSessionBuilder,
};
use tokio::runtime::Handle;
use tokio::sync::Mutex;
use tonic::codegen::http::HeaderValue;

use super::WorkerOptions;
use crate::cluster::briefing::{Briefing, Home};
use crate::cluster::guard::wrapped;
use crate::cluster::link::Dialer;
use crate::error::Result;
use crate::memory::Memory;
use crate::optimizer;
use crate::remote::AccessPolicy;
use crate::runtime::{core_count, runtime_env};
use crate::table::{Machine, Place, RemoteFiles, Storage};

pub(super) struct Tasks {
    options: WorkerOptions,
    token: HeaderValue,
    scratch: PathBuf,
    memory: Arc<Memory>,
    runtime: Arc<RuntimeEnv>,
    io: Handle,
    /// For the coordinator that called last. Its caches hold for no other.
    latest: Mutex<Option<(Home, Arc<Machine>, Dialer)>>,
}

impl Tasks {
    pub fn new(options: &WorkerOptions, token: HeaderValue, scratch: PathBuf, io: &Handle) -> Result<Self> {
        // So that a mistyped root stops the start.
        AccessPolicy::new(&options.file_roots, &scratch, false)?;
        let memory = Memory::new(options.memory_limit_bytes, options.release_memory);
        let runtime = runtime_env(&scratch, &memory)?;
        Ok(Self { options: options.clone(), token, scratch, memory, runtime, io: io.clone(), latest: Mutex::default() })
    }

    async fn state(&self, mut context: WorkerQueryContext) -> Result<SessionState> {
        let briefing = Briefing::of(&context.headers)?;
        let (machine, dialer) = self.machine_for(&briefing.home).await?;
        let mut config = context.builder.config().take().unwrap_or_default();
        #[cfg(test)]
        config.set_distributed_worker_plan_rewrite_handler(super::super::tests::collector(&self.options));
        // A join's keys stay within its task. Measurements are matched to operators by place, so then none is added.
        if !DistributedConfig::from_session_config(&config)?.collect_metrics {
            config.set_distributed_worker_plan_rewrite_handler(|event: WorkerPlanRewriteEvent| {
                optimizer::filter_by_join_keys(event.plan).map(WorkerPlanRewriteEventResponse::new)
            });
        }
        briefing.state(config, (machine, self.runtime.clone()), &dialer)
    }

    async fn machine_for(&self, home: &Home) -> Result<(Arc<Machine>, Dialer)> {
        if home.storage.is_none() {
            home.check_data_dir()?;
        }
        let mut latest = self.latest.lock().await;
        if let Some((_, machine, dialer)) = latest.as_ref().filter(|(known, ..)| known == home) {
            return Ok((machine.clone(), dialer.clone()));
        }
        let allow_instance_role = self.options.allow_instance_role && home.allow_instance_role;
        let place = match &home.storage {
            None => Place::Disk(home.data_dir.clone()),
            Some(address) => {
                let files = RemoteFiles::new(address.clone(), allow_instance_role, &self.io)?;
                files.probe().await.map(|()| Place::Remote(files))?
            }
        };
        // The coordinator has checked the endpoints.
        let policy = AccessPolicy::new(&self.options.file_roots, &home.data_dir, allow_instance_role)?;
        let machine = Arc::new(Machine {
            storage: Arc::new(Storage::new(place, &self.scratch, self.options.memory_limit_bytes)),
            memory: self.memory.clone(),
            policy: Arc::new(policy.with_remotes(None, home.remote_timeout).of_worker()),
            temporary_directory: self.scratch.clone(),
            memory_limit_bytes: self.options.memory_limit_bytes,
            cores: core_count(),
            io: self.io.clone(),
        });
        let dialer = Dialer::new(self.token.clone(), home.ca.as_deref(), &self.io);
        *latest = Some((home.clone(), machine.clone(), dialer.clone()));
        Ok((machine, dialer))
    }
}

#[async_trait]
impl WorkerSessionBuilder for Tasks {
    async fn build_session_state(&self, context: WorkerQueryContext) -> PlanResult<SessionState> {
        Ok(self.state(context).await.map_err(wrapped)?)
    }
}
