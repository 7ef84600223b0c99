//! One engine and the three ports that lead to it.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::net::TcpListener;
use tokio_util::task::TaskTracker;
use wharf_engine::Engine;
use wharf_engine::program::Addresses;

use crate::admission::{Logins, Seats};
use crate::error::{Error, Result};
use crate::http::{Api, Role, Sessions};
use crate::stop::Stop;
use crate::{Settings, http, mysql};

/// A running server. It serves on the Tokio runtime that started it, until [`Server::stop`].
pub struct Server {
    engine: Engine,
    mysql_address: SocketAddr,
    http_address: SocketAddr,
    backend_address: SocketAddr,
    stop: Stop,
    stop_timeout: Duration,
    tasks: TaskTracker,
}

impl Server {
    /// Opens the data directory and listens. Clients can connect as soon as this returns.
    pub async fn start(settings: Settings) -> Result<Self> {
        let engine = Engine::open(settings.engine.clone()).await?;
        let started = Self::listen(engine.clone(), &settings).await;
        if started.is_err() {
            engine.shutdown().await;
        }
        started
    }

    async fn listen(engine: Engine, settings: &Settings) -> Result<Self> {
        check_protected(settings.bind, engine.root_has_password())?;
        let mysql = bind(settings.bind, settings.mysql_port, "--mysql-port").await?;
        let http = bind(settings.bind, settings.http_port, "--http-port").await?;
        let backend = match settings.single_port {
            true => None,
            false => Some(bind(settings.bind, settings.backend_port, "--backend-port").await?),
        };
        let server = Self {
            mysql_address: mysql.local_addr()?,
            http_address: http.local_addr()?,
            backend_address: backend.as_ref().unwrap_or(&http).local_addr()?,
            engine: engine.clone(),
            stop: Stop::default(),
            stop_timeout: settings.stop_timeout,
            tasks: TaskTracker::new(),
        };
        engine.set_addresses(server.public_addresses(settings));
        let (mysql_port, backend_port) = (server.mysql_address.port(), server.backend_address.port());
        let (logins, limits) = (Arc::<Logins>::default(), settings.sockets);
        let http_seats = Seats::new(limits.max_connections, http::refusal);
        let sessions = Sessions::new(engine.clone(), limits.max_connections);
        let http_role = if backend.is_some() { Role::Frontend } else { Role::Both };
        for (listener, role) in [(http, http_role)].into_iter().chain(backend.map(|backend| (backend, Role::Backend))) {
            let (address, advertised) = (listener.local_addr()?, settings.advertised_address.clone());
            let api = Api {
                engine: engine.clone(),
                logins: logins.clone(),
                sessions: sessions.clone(),
                role,
                address,
                mysql_port,
                backend_port,
                advertised,
            };
            server.tasks.spawn(http::serve(listener, api, http_seats.clone(), limits, server.stop.clone()));
        }
        let (tls, login_timeout) = (settings.tls.clone(), limits.login_timeout);
        let port =
            mysql::Port { engine, tls, logins, login_timeout, opened: Instant::now(), stop: server.stop.clone() };
        let seats = Seats::new(limits.max_connections, mysql::refusal);
        server.tasks.spawn(mysql::serve(mysql, port, seats));
        Ok(server)
    }

    /// The advertised address serves every HTTP route, so it stands for both ports.
    fn public_addresses(&self, settings: &Settings) -> Addresses {
        let mut addresses = Addresses::default();
        addresses.mysql_port = self.mysql_address.port();
        (addresses.host, addresses.http_port, addresses.backend_port) =
            match (&settings.advertised_address, reachable(self.http_address).ip()) {
                (Some(at), _) => (at.host().to_owned(), at.port_u16().unwrap_or(80), at.port_u16().unwrap_or(80)),
                (None, ip) => (
                    if ip.is_ipv6() { format!("[{ip}]") } else { ip.to_string() },
                    self.http_address.port(),
                    self.backend_address.port(),
                ),
            };
        addresses
    }

    pub fn mysql_address(&self) -> SocketAddr {
        self.mysql_address
    }

    pub fn http_address(&self) -> SocketAddr {
        self.http_address
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.engine
    }

    pub(crate) fn console_url(&self) -> String {
        format!("http://{}", reachable(self.http_address))
    }

    /// Scripts wait for this line and read the ports from it.
    pub(crate) fn ready_line(&self) -> String {
        let Self { mysql_address, http_address, backend_address, .. } = self;
        format!("Wharf is ready: mysql {mysql_address}, http {http_address}, backend {backend_address}")
    }

    /// Closes the ports, gives running work the stop timeout, cancels the rest and releases the data directory.
    pub async fn stop(self) {
        self.stop_unless_hurried(std::future::pending()).await;
    }

    /// `hurry` ends the wait for running work.
    pub(crate) async fn stop_unless_hurried(self, hurry: impl Future<Output = ()>) {
        self.stop.begun.cancel();
        self.tasks.close();
        let finished = async {
            self.tasks.wait().await;
            self.engine.finish_jobs().await;
        };
        tokio::select! {
            () = finished => {}
            () = hurry => {}
            () = tokio::time::sleep(self.stop_timeout) => tracing::info!("cancelling the work that is still running"),
        }
        self.stop.forced.cancel();
        self.tasks.wait().await;
        self.engine.shutdown().await;
    }
}

fn check_protected(bind: IpAddr, root_has_password: bool) -> Result<()> {
    if root_has_password || bind.to_canonical().is_loopback() { Ok(()) } else { Err(Error::Unprotected(bind)) }
}

async fn bind(ip: IpAddr, port: u16, flag: &'static str) -> Result<TcpListener> {
    let address = SocketAddr::new(ip, port);
    TcpListener::bind(address).await.map_err(|source| Error::Listen { address, flag, source })
}

/// `0.0.0.0` can be listened on but not linked to.
pub(crate) fn reachable(address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() { (Ipv4Addr::LOCALHOST, address.port()).into() } else { address }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_is_served_without_a_password() {
        for bind in ["127.0.0.1", "127.0.0.2", "::1", "::ffff:127.0.0.1"] {
            assert!(check_protected(bind.parse().unwrap(), false).is_ok(), "{bind}");
        }
        for bind in ["0.0.0.0", "::", "192.0.2.1"] {
            let refusal = check_protected(bind.parse().unwrap(), false).unwrap_err();
            assert!(refusal.to_string().contains("WHARF_ROOT_PASSWORD"), "{bind}");
            assert!(check_protected(bind.parse().unwrap(), true).is_ok(), "{bind}");
        }
    }
}
