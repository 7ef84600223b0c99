//! The `wharf` executable as a child process.

use std::fs;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use tempfile::{NamedTempFile, TempDir};

use super::{PATIENCE, Sql, wait_for};

/// The directory a server is started in. By default that is its file root and holds its data directory.
pub(crate) struct Home(TempDir);

impl Home {
    pub(crate) fn new() -> Self {
        Self(TempDir::with_prefix("wharf-test-").unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, contents: &str) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// `wharf` on free ports, with nothing of the caller's environment.
    pub(crate) fn command(&self, subcommand: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_wharf"));
        command.arg(subcommand).current_dir(self.0.path()).env_clear().env("TMPDIR", self.0.path());
        command.envs(["WHARF_MYSQL_PORT", "WHARF_HTTP_PORT", "WHARF_BACKEND_PORT"].map(|name| (name, "0")));
        command
    }

    pub(crate) fn serve(&self) -> Wharf {
        Wharf::start(&mut self.command("serve"))
    }

    /// What a command that must succeed prints.
    #[track_caller]
    pub(crate) fn run(&self, arguments: &[&str]) -> String {
        let output = self.command(arguments[0]).args(&arguments[1..]).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.success(), "{text}");
        text
    }

    /// The files that hold tables' rows in the default data directory.
    pub(crate) fn table_files(&self) -> Vec<PathBuf> {
        files_under(&self.path("wharf-data/tables"))
    }
}

pub(crate) fn files_under(directory: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files: Vec<_> =
        entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect();
    files.sort();
    files
}

/// Killed when dropped, so that a failed test leaves nothing running.
struct Process {
    child: Child,
    log: NamedTempFile,
}

impl Process {
    fn spawn(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let stream = || log.as_file().try_clone().unwrap();
        let child = command.stdin(Stdio::null()).stdout(stream()).stderr(stream()).spawn().unwrap();
        Self { child, log }
    }

    fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log.path()).unwrap()).into_owned()
    }

    /// The addresses in the ready line, or the exit status if the program ends first.
    fn wait_until_ready(&mut self) -> Result<Vec<SocketAddr>, ExitStatus> {
        wait_for("the server to start", || {
            let output = self.output();
            match output.split_once("Wharf is ready:").and_then(|(_, rest)| rest.split_once('\n')) {
                Some((line, _)) => Some(Ok(line.split([' ', ',']).filter_map(|word| word.parse().ok()).collect())),
                None => self.child.try_wait().unwrap().map(Err),
            }
        })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            println!("The server printed:\n{}", self.output());
        }
    }
}

/// What a command that must not start prints.
pub(crate) fn refusal(command: &mut Command) -> String {
    let mut process = Process::spawn(command);
    let status = process.wait_until_ready().expect_err("the server started");
    // 1 is Wharf's refusal and 2 is a usage error. A panic is 101.
    assert!(matches!(status.code(), Some(1 | 2)), "{status}");
    process.output()
}

pub(crate) struct Wharf {
    process: Process,
    pub(crate) mysql: SocketAddr,
    pub(crate) http: SocketAddr,
    pub(crate) backend: SocketAddr,
}

impl Wharf {
    pub(crate) fn start(command: &mut Command) -> Self {
        let mut process = Process::spawn(command);
        let addresses = process.wait_until_ready().expect("the server ended");
        let [mysql, http, backend] = addresses.try_into().unwrap();
        Self { process, mysql, http, backend }
    }

    /// A connection as `root` without a password, in the database `test`.
    pub(crate) fn connect(&self) -> Sql {
        let mut sql = Sql::log_in(self.mysql, "root", "", None).unwrap();
        sql.run("create database if not exists test; use test");
        sql
    }

    /// Standard output and standard error together.
    pub(crate) fn output(&self) -> String {
        self.process.output()
    }

    /// Sends a signal such as `TERM` or `KILL`, and waits for the process to end.
    pub(crate) fn end_with(self, signal: &str) -> ExitStatus {
        self.signal(signal);
        self.wait()
    }

    pub(crate) fn signal(&self, signal: &str) {
        // The shell's `kill` is built in, while the program of that name may be missing.
        let kill = format!("kill -s {signal} {}", self.process.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    pub(crate) fn wait(mut self) -> ExitStatus {
        wait_for("the server to end", || self.process.child.try_wait().unwrap())
    }

    /// The whole reply, status line and headers included.
    pub(crate) fn get(&self, port_of: fn(&Self) -> SocketAddr, path: &str) -> String {
        let mut socket = TcpStream::connect(port_of(self)).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).unwrap();
        let mut reply = String::new();
        socket.read_to_string(&mut reply).unwrap();
        reply
    }
}
