//! One connection: decides which commands opensrv may see, and answers the rest.

use std::io;
use std::net::IpAddr;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use opensrv_mysql::ErrorKind;
use tokio::time::timeout;

use super::client::{Client, Stream};
use super::handler::{Connection, QUERY_SUFFIX};
use super::handshake::Credentials;
use super::intermediary::Intermediary;
use super::login::Login;
use super::packet::Fields;
use super::relay::Pause;
use super::reply::{self, Failure, Refusal, Result, Status};
use super::{Port, statement_text};

/// The engine reports the same number as `@@max_allowed_packet`.
pub(super) const MAX_COMMAND_BYTES: usize = 64 << 20;

const COM_QUIT: u8 = 0x01;
const COM_INIT_DB: u8 = 0x02;
const COM_QUERY: u8 = 0x03;
const COM_FIELD_LIST: u8 = 0x04;
const COM_STATISTICS: u8 = 0x09;
const COM_PROCESS_INFO: u8 = 0x0a;
const COM_PROCESS_KILL: u8 = 0x0c;
const COM_PING: u8 = 0x0e;
const COM_CHANGE_USER: u8 = 0x11;
const COM_STMT_PREPARE: u8 = 0x16;
const COM_STMT_EXECUTE: u8 = 0x17;
const COM_STMT_SEND_LONG_DATA: u8 = 0x18;
const COM_STMT_CLOSE: u8 = 0x19;
const COM_STMT_RESET: u8 = 0x1a;
const COM_SET_OPTION: u8 = 0x1b;
const COM_STMT_FETCH: u8 = 0x1c;
const COM_RESET_CONNECTION: u8 = 0x1f;

pub(super) async fn serve(socket: impl Stream + 'static, peer: IpAddr, port: &Port, id: u32) -> io::Result<()> {
    let (login, mut client) = (Login::new(port, id, peer), Client::new(socket, 2 * port.login_timeout));
    match serve_each_user(&mut client, port, login).await {
        Ok(()) => Ok(()),
        Err(Failure::Refused(refusal)) => client.send(&refusal.message()).await,
        Err(Failure::Broken(error)) => Err(error),
    }
}

async fn serve_each_user(client: &mut Client, port: &Port, mut login: Login<'_>) -> Result<()> {
    let mut session = in_time(port, login.greet(client)).await?;
    loop {
        let killed = session.closed();
        let connection = Arc::new(Connection::new(session, login.capabilities));
        let gate = Gate { port, client, opensrv: Intermediary::start(connection.clone()).await?, connection };
        let ending = tokio::select! {
            biased;
            () = killed => Ending::Quit,
            ending = gate.run() => ending?,
        };
        // The last session has gone by now, so the next can take its id.
        let Ending::ChangeUser(credentials) = ending else { return Ok(()) };
        session = in_time(port, login.change_user(client, credentials)).await?;
    }
}

async fn in_time<T>(port: &Port, login: impl Future<Output = Result<T>>) -> Result<T> {
    let stopping = || Err(Refusal::new(ErrorKind::ER_SERVER_SHUTDOWN, "Server shutdown in progress").into());
    let login = async { port.stop.begun.run_until_cancelled(login).await.unwrap_or_else(stopping) };
    timeout(port.login_timeout, login).await.unwrap_or_else(|_| {
        let reason = format!("The login took more than {} seconds (--login-timeout)", port.login_timeout.as_secs());
        Err(Refusal::new(ErrorKind::ER_NET_READ_INTERRUPTED, reason).into())
    })
}

enum Ending {
    Quit,
    ChangeUser(Credentials),
}

/// Serves a client for as long as it is one user.
struct Gate<'a> {
    port: &'a Port,
    client: &'a mut Client,
    opensrv: Intermediary,
    connection: Arc<Connection>,
}

impl Gate<'_> {
    async fn run(mut self) -> Result<Ending> {
        // Its own, so that connections do not share a lock.
        let stopping = self.port.stop.begun.child_token();
        loop {
            let idle_timeout = {
                let session = self.connection.session.lock().await;
                (self.client.read_timeout, self.client.write_timeout) =
                    (session.read_timeout(), session.write_timeout());
                session.idle_timeout()
            };
            match stopping.run_until_cancelled(self.client.wait_for_bytes(idle_timeout)).await {
                Some(waited) => waited?,
                None => return Ok(Ending::Quit),
            }
            let Some(command) = self.client.receive(MAX_COMMAND_BYTES).await? else {
                let refusal = format!("Got a packet bigger than 'max_allowed_packet' bytes ({MAX_COMMAND_BYTES})");
                return Err(Refusal::new(ErrorKind::ER_NET_PACKET_TOO_LARGE, refusal).into());
            };
            match self.answer(&command).await {
                Ok(ControlFlow::Continue(())) => {}
                Ok(ControlFlow::Break(ending)) => return Ok(ending),
                Err(Failure::Refused(refusal)) => self.client.send(&refusal.message()).await?,
                Err(broken) => return Err(broken),
            }
        }
    }

    async fn answer(&mut self, command: &[u8]) -> Result<ControlFlow<Ending>> {
        match command {
            [COM_QUERY, text @ ..] => self.query(&statement_text::decode(text)?).await?,
            [COM_STMT_PREPARE, text @ ..] => {
                self.forward(&[&[COM_STMT_PREPARE], statement_text::decode(text)?.as_bytes()].concat()).await?;
            }
            [COM_INIT_DB, name @ ..] => {
                self.forward(&[&[COM_INIT_DB], String::from_utf8_lossy(name).as_bytes()].concat()).await?;
            }
            [COM_STMT_EXECUTE, ..] => {
                let complete = self.connection.prepared.lock().complete_execution(command)?;
                self.forward(&complete).await?;
            }
            [COM_STMT_CLOSE, _, _, _, _, ..] => self.forward(command).await?,
            [COM_PING, ..] => {
                self.connection.relay.lock().expect_ok(Status::default());
                self.forward(command).await?;
            }
            [COM_PROCESS_INFO, ..] => self.query("SHOW PROCESSLIST").await?,
            [COM_PROCESS_KILL, request @ ..] => {
                let id = Fields(request).integer(4).ok_or_else(Refusal::malformed)?;
                self.query(&format!("KILL CONNECTION {id}")).await?;
            }
            [COM_RESET_CONNECTION, ..] => self.reset().await?,
            [COM_CHANGE_USER, request @ ..] => {
                let credentials = Credentials::from_change_user(request).ok_or_else(Refusal::malformed)?;
                return Ok(ControlFlow::Break(Ending::ChangeUser(credentials)));
            }
            [COM_QUIT, ..] => return Ok(ControlFlow::Break(Ending::Quit)),
            // The protocol gives these two no reply, not even an error.
            [COM_STMT_SEND_LONG_DATA, request @ ..] => self.connection.prepared.lock().add_long_data(Fields(request)),
            [COM_STMT_CLOSE, ..] => {}
            _ => {
                let reply = self.own_reply(command)?;
                self.client.send(&reply).await?;
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    /// For the commands to which opensrv would say OK, and do nothing.
    fn own_reply(&mut self, command: &[u8]) -> Result<Vec<u8>, Refusal> {
        let mut prepared = self.connection.prepared.lock();
        match command {
            [COM_STMT_RESET, request @ ..] => prepared.reset(Fields(request)).map(|()| reply::ok()),
            [COM_STMT_FETCH, request @ ..] => Err(prepared.refuse_fetch(Fields(request))),
            &[COM_SET_OPTION, single_statements @ (0 | 1), 0] => {
                self.connection.multi_statements.store(single_statements == 0, Ordering::Relaxed);
                Ok(Status::default().eof().into())
            }
            // An empty list costs an interactive client only its completion of column names.
            [COM_FIELD_LIST, ..] => Ok(Status::default().eof().into()),
            [COM_STATISTICS, ..] => Ok(statistics(self.port).into_bytes()),
            _ => Err(Refusal::new(ErrorKind::ER_UNKNOWN_COM_ERROR, "Unknown command")),
        }
    }

    async fn reset(&mut self) -> io::Result<()> {
        self.connection.session.lock().await.reset();
        let ids = self.connection.prepared.lock().ids();
        for id in ids {
            self.forward(&[&[COM_STMT_CLOSE][..], &id.to_le_bytes()].concat()).await?;
        }
        self.client.send(&reply::ok()).await
    }

    async fn query(&mut self, text: &str) -> io::Result<()> {
        self.forward(&[&[COM_QUERY], text.as_bytes(), QUERY_SUFFIX.as_bytes()].concat()).await
    }

    /// Sends opensrv's reply a buffer at a time, as the client takes it. A client that hangs up ends
    /// the connection, and with it the statement.
    async fn forward(&mut self, command: &[u8]) -> io::Result<()> {
        self.opensrv.give(command);
        loop {
            self.opensrv.swap_output(&mut self.client.out);
            let pause = self.client.while_connected(self.opensrv.resume()).await??;
            self.opensrv.swap_output(&mut self.client.out);
            self.client.flush().await?;
            match pause {
                Pause::WantsCommand => return Ok(()),
                // A fast reader would otherwise keep this thread from the other connections.
                Pause::BufferIsFull => tokio::task::yield_now().await,
                Pause::WantsFile(upload) => tokio::select! {
                    received = upload.receive_from(self.client) => received?,
                    // The handler waits for the upload's end, so only a failure can come first.
                    failed = self.opensrv.resume() => return failed.and(Err(io::ErrorKind::InvalidData.into())),
                },
            }
        }
    }
}

fn statistics(Port { engine, opened, .. }: &Port) -> String {
    let (uptime, threads, questions) = (opened.elapsed().as_secs(), engine.session_count(), engine.statement_count());
    let rate = questions as f64 / uptime.max(1) as f64;
    format!("Uptime: {uptime}  Threads: {threads}  Questions: {questions}  Queries per second avg: {rate:.3}")
}
