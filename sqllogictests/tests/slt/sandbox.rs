//! What one file runs against: a Wharf server, its file root, an S3 server and a dead endpoint.

use std::collections::HashMap;
use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};

use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, OptsBuilder, Row, WhiteListFsHandler};
use s3s::auth::SimpleAuth;
use s3s::service::S3ServiceBuilder;
use tempfile::TempDir;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::Mutex;
use wharf::{Server, Settings};
use wharf_engine::program::{Worker, WorkerOptions};

use crate::client::POLL_INTERVAL;
use crate::failure::{Failure, Result, unless_hung};

const CLUSTER_TOKEN: &str = "test-token";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Layout {
    OneServer,
    /// With every statement that can be distributed sent to them, however small.
    TwoWorkers,
    /// The same, with the table files in S3.
    TwoWorkersOnS3,
}

pub(crate) struct Login {
    pub(crate) user: String,
    pub(crate) password: Option<String>,
    pub(crate) database: Option<String>,
}

impl Login {
    pub(crate) fn root(database: Option<&str>) -> Self {
        Self { user: "root".to_owned(), password: None, database: database.map(str::to_owned) }
    }
}

pub(crate) struct Sandbox {
    pub(crate) file_root: PathBuf,
    pub(crate) data_dir: PathBuf,
    pub(crate) s3_endpoint: String,
    pub(crate) dead_endpoint: String,
    pub(crate) layout: Layout,
    pub(crate) workers: Vec<Worker>,
    server: Mutex<Option<Server>>,
    starts: AtomicU32,
    remembered: std::sync::Mutex<HashMap<String, String>>,
    /// Bound but not listening, so that the port refuses connections and nothing else can take it.
    _dead_socket: TcpSocket,
    _directory: TempDir,
}

impl Sandbox {
    pub(crate) async fn start(layout: Layout) -> Result<Self> {
        let directory = TempDir::with_prefix("wharf-slt-")?;
        // The server reports paths with their links resolved.
        let root = directory.path().canonicalize()?;
        let file_root = root.join("files");
        let dead_socket = TcpSocket::new_v4()?;
        dead_socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
        let s3_endpoint = format!("http://{}", serve_s3(&file_root.join("s3")).await?);
        let mut options = WorkerOptions::new((Ipv4Addr::LOCALHOST, 0).into(), CLUSTER_TOKEN);
        options.file_roots = vec![file_root.clone()];
        let workers = (0..if layout == Layout::OneServer { 0 } else { 2 }).map(|_| Worker::start(options.clone()));
        let sandbox = Self {
            s3_endpoint,
            layout,
            workers: workers.map(|worker| worker.map_err(Failure::broken)).collect::<Result<_>>()?,
            dead_endpoint: format!("http://{}", dead_socket.local_addr()?),
            file_root,
            data_dir: root.join("data"),
            server: Mutex::new(None),
            starts: AtomicU32::new(0),
            remembered: Default::default(),
            _dead_socket: dead_socket,
            _directory: directory,
        };
        unless_hung(sandbox.start_server()).await?;
        Ok(sandbox)
    }

    pub(crate) async fn restart(&self) -> Result<()> {
        self.stop().await?;
        self.start_server().await
    }

    pub(crate) async fn stop(&self) -> Result<()> {
        unless_hung(async {
            if let Some(server) = self.server.lock().await.take() {
                server.stop().await;
            }
            Ok(())
        })
        .await
    }

    /// Changes with each restart, which ends every connection.
    pub(crate) fn starts(&self) -> u32 {
        self.starts.load(Ordering::Relaxed)
    }

    pub(crate) async fn connect(&self, login: &Login) -> Result<Conn> {
        let address = self.address(Server::mysql_address).await?;
        // With the limits given here, the driver sends no query of its own.
        let options = OptsBuilder::default()
            .ip_or_hostname(address.ip().to_string())
            .tcp_port(address.port())
            .user(Some(&login.user))
            .pass(login.password.as_ref())
            .db_name(login.database.as_ref())
            .local_infile_handler(Some(WhiteListFsHandler::new([self.file_root.join("client.csv")])))
            .prefer_socket(false)
            .max_allowed_packet(Some(64 << 20))
            .wait_timeout(Some(3600));
        Ok(Conn::new(options).await?)
    }

    pub(crate) async fn http_address(&self) -> Result<SocketAddr> {
        self.address(Server::http_address).await
    }

    pub(crate) fn remember(&self, name: &str, value: String) {
        self.remembered.lock().unwrap().insert(format!("${{{name}}}"), value);
    }

    /// Puts each remembered value in place of its `${name}`.
    pub(crate) fn fill(&self, text: &str) -> String {
        self.remembered.lock().unwrap().iter().fold(text.to_owned(), |text, (name, value)| text.replace(name, value))
    }

    /// Writes under the file root, creating the file's directories.
    pub(crate) fn write_file(&self, name: &str, contents: &[u8]) -> Result<()> {
        let path = self.file_root.join(name);
        fs::create_dir_all(path.parent().unwrap_or(&self.file_root))?;
        Ok(fs::write(path, contents)?)
    }

    async fn address(&self, of_port: fn(&Server) -> SocketAddr) -> Result<SocketAddr> {
        self.server.lock().await.as_ref().map(of_port).ok_or_else(|| Failure::broken("the server is not running"))
    }

    async fn start_server(&self) -> Result<()> {
        let mut settings = Settings::on_free_ports(&self.data_dir, &self.file_root);
        let options = settings.engine_mut();
        options.workers = self.workers.iter().map(|worker| worker.address().to_string()).collect();
        options.cluster_token = (self.layout != Layout::OneServer).then(|| CLUSTER_TOKEN.to_owned());
        if self.layout == Layout::TwoWorkersOnS3 {
            fs::create_dir_all(self.file_root.join("s3/tables"))?;
            options.storage = Some("s3://tables".to_owned());
            let keys = [("access_key", "test-key"), ("secret_key", "test-secret"), ("endpoint", &self.s3_endpoint)];
            options.storage_properties = keys.map(|(key, value)| (format!("aws.s3.{key}"), value.to_owned())).into();
        }
        let server = Server::start(settings).await.map_err(Failure::broken)?;
        *self.server.lock().await = Some(server);
        self.starts.fetch_add(1, Ordering::Relaxed);
        let mut root = self.connect(&Login::root(None)).await?;
        if self.layout != Layout::OneServer {
            root.query_drop(r#"admin set frontend config ("min_rows_to_distribute" = "0")"#).await?;
            while root.query_first::<Row, _>("show backends where Alive = 'false'").await?.is_some() {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        }
        Ok(root.query_drop("create database if not exists test").await?)
    }
}

/// Serves each directory in `root` as a bucket, for as long as the runtime lives.
async fn serve_s3(root: &Path) -> Result<SocketAddr> {
    fs::create_dir_all(root)?;
    let buckets = s3s_fs::FileSystem::new(root).map_err(|error| Failure::broken(format!("{error:?}")))?;
    let mut builder = S3ServiceBuilder::new(buckets);
    builder.set_auth(SimpleAuth::from_single("test-key", "test-secret"));
    let service = builder.build();
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let address = listener.local_addr()?;
    tokio::spawn(async move {
        let http = auto::Builder::new(TokioExecutor::new());
        while let Ok((socket, _)) = listener.accept().await {
            tokio::spawn(http.serve_connection(TokioIo::new(socket), service.clone()).into_owned());
        }
    });
    Ok(address)
}
