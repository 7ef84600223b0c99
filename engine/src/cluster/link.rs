//! Calls to workers, from the coordinator and from other workers.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use datafusion::error::{DataFusionError, Result as PlanResult};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion_distributed::grpc::{BoxCloneSyncChannel, create_worker_client};
use datafusion_distributed::{
    ChannelResolver, CoordinatorToWorkerMsg, ExecuteTaskRequest, GetWorkerInfoRequest, GetWorkerInfoResponse,
    SetPlanRequest, WorkerChannel, WorkerToCoordinatorMsg,
};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::runtime::Handle;
use tonic::body::Body;
use tonic::codegen::http::{HeaderMap, HeaderValue, Request};
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint};
use tonic::{Code, Status};
use tower::ServiceExt;
use url::Url;

use super::{VERSION, guard};
use crate::error::{Error, ErrorKind, Result};

pub(super) const TOKEN_HEADER: &str = "authorization";
pub(super) const VERSION_HEADER: &str = "wharf-version";

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// A peer that is cut off or frozen is given up within the sum of these two.
pub(super) const PING_INTERVAL: Duration = Duration::from_secs(2);
pub(super) const PING_TIMEOUT: Duration = Duration::from_secs(8);
pub(super) const STREAM_WINDOW_BYTES: u32 = 2 << 20;
/// The most that HTTP/2 allows, so that streams which nobody reads yet cannot hold up the others.
pub(super) const CONNECTION_WINDOW_BYTES: u32 = i32::MAX as u32;
/// Briefings and errors travel as headers.
pub(super) const MAX_HEADER_BYTES: u32 = 1 << 20;

/// A digest, so that a token may hold any character and each has one length.
pub(super) fn token_header(token: &str) -> Result<HeaderValue> {
    if token.is_empty() {
        return Err(Error::invalid("--cluster-token must not be empty"));
    }
    secret_header(&format!("Bearer {}", hex::encode(Sha256::digest(token))))
}

pub(super) fn secret_header(text: &str) -> Result<HeaderValue> {
    let mut value = HeaderValue::from_str(text).map_err(Error::internal)?;
    value.set_sensitive(true);
    Ok(value)
}

/// Keeps one connection to each worker, which is made again whenever it breaks.
#[derive(Clone)]
pub(super) struct Dialer {
    token: HeaderValue,
    tls: Option<ClientTlsConfig>,
    io: Handle,
    channels: Arc<Mutex<HashMap<Url, Channel>>>,
}

impl Dialer {
    pub fn new(token: HeaderValue, ca: Option<&str>, io: &Handle) -> Self {
        let tls =
            ca.map(|pem| ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem)).timeout(CONNECT_TIMEOUT));
        Self { token, tls, io: io.clone(), channels: Arc::default() }
    }

    pub fn url_of(&self, address: &str) -> Result<Url> {
        Url::parse(&format!("{}://{address}", if self.tls.is_some() { "https" } else { "http" }))
            .map_err(Error::invalid)
    }

    pub fn hang_up(&self, url: &Url) {
        self.channels.lock().remove(url);
    }

    /// Makes no request.
    pub fn link(&self, url: &Url) -> Result<Link> {
        let (mut channels, token) = (self.channels.lock(), self.token.clone());
        let channel = match channels.get(url) {
            Some(channel) => channel.clone(),
            None => {
                channels.entry(url.clone()).or_insert(self.channel(url).map_err(|error| lost(url, &error))?).clone()
            }
        };
        let signed = channel.map_request(move |mut request: Request<Body>| {
            request.headers_mut().insert(TOKEN_HEADER, token.clone());
            request.headers_mut().insert(VERSION_HEADER, HeaderValue::from_static(VERSION));
            request
        });
        Ok(Link { worker: create_worker_client(BoxCloneSyncChannel::new(signed)), url: url.clone() })
    }

    fn channel(&self, url: &Url) -> Result<Channel, tonic::transport::Error> {
        let mut endpoint = Endpoint::from_shared(url.to_string())?
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_keep_alive_interval(PING_INTERVAL)
            .keep_alive_timeout(PING_TIMEOUT)
            .keep_alive_while_idle(true)
            .initial_stream_window_size(STREAM_WINDOW_BYTES)
            .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
            .http2_max_header_list_size(MAX_HEADER_BYTES);
        if let Some(tls) = &self.tls {
            endpoint = endpoint.tls_config(tls.clone())?;
        }
        // The connection lives on this runtime, where no plan can keep it from its pings.
        let _runtime = self.io.enter();
        Ok(endpoint.connect_lazy())
    }
}

#[async_trait]
impl ChannelResolver for Dialer {
    async fn get_worker_client_for_url(&self, url: &Url) -> PlanResult<Box<dyn WorkerChannel>> {
        Ok(Box::new(self.link(url)?))
    }
}

/// Its errors are the worker's own, or say that the worker is lost.
pub(super) struct Link {
    worker: Box<dyn WorkerChannel>,
    url: Url,
}

impl Link {
    fn explainer(&self) -> impl Fn(DataFusionError) -> DataFusionError + Send + use<> {
        let url = self.url.clone();
        move |error| {
            let status = causes(&error).find_map(|cause| cause.downcast_ref::<Status>());
            let error = match status {
                Some(status) if matches!(status.code(), Code::Unauthenticated | Code::FailedPrecondition) => {
                    lost(&url, &Error::invalid(status.message()))
                }
                Some(status) if std::error::Error::source(status).is_none() => {
                    lost(&url, &Error::invalid(status.message()))
                }
                Some(status) => lost(&url, status),
                // It was restarted between the two calls of a task.
                None if error.message().contains("waiting for the plan") => {
                    lost(&url, &Error::invalid("it has no plan"))
                }
                None => guard::unwrapped(error.into()),
            };
            error.into()
        }
    }
}

fn causes<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> impl Iterator<Item = &'a (dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error), |cause| cause.source())
}

pub(super) fn first_cause(error: &(dyn std::error::Error + 'static)) -> String {
    causes(error).last().unwrap_or(error).to_string()
}

fn lost(url: &Url, error: &(dyn std::error::Error + 'static)) -> Error {
    Error::new(ErrorKind::WorkerLost, format!("worker {}: {}", url.authority(), first_cause(error)))
}

#[async_trait]
impl WorkerChannel for Link {
    async fn coordinator_channel(
        &mut self,
        headers: HeaderMap,
        plan: SetPlanRequest,
        more: BoxStream<'static, CoordinatorToWorkerMsg>,
        metrics: ExecutionPlanMetricsSet,
        task: &Arc<TaskContext>,
    ) -> PlanResult<BoxStream<'static, PlanResult<WorkerToCoordinatorMsg>>> {
        let replies = self.worker.coordinator_channel(headers, plan, more, metrics, task).await;
        Ok(replies.map_err(self.explainer())?.map_err(self.explainer()).boxed())
    }

    async fn execute_task(
        &mut self,
        headers: HeaderMap,
        request: ExecuteTaskRequest,
        metrics: ExecutionPlanMetricsSet,
        task: &Arc<TaskContext>,
    ) -> PlanResult<Vec<BoxStream<'static, PlanResult<RecordBatch>>>> {
        let lanes = self.worker.execute_task(headers, request, metrics, task).await.map_err(self.explainer())?;
        Ok(lanes.into_iter().map(|batches| batches.map_err(self.explainer()).boxed()).collect())
    }

    async fn get_worker_info(&mut self, request: GetWorkerInfoRequest) -> PlanResult<GetWorkerInfoResponse> {
        self.worker.get_worker_info(request).await.map_err(self.explainer())
    }
}
