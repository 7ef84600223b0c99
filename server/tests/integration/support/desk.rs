//! A server, and a shell from which a user runs `wharf load` and `wharf sql` against it.

use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use super::{Home, Wharf};

pub(crate) struct Desk {
    pub(crate) server: Wharf,
    pub(crate) home: Home,
}

#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) status: i32,
    pub(crate) out: String,
    pub(crate) errors: String,
}

impl Desk {
    pub(crate) fn new() -> Self {
        let home = Home::new();
        Self { server: home.serve(), home }
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.home.write(name, ""), contents).unwrap();
    }

    pub(crate) fn run(&self, line: &str) -> Ran {
        let programs = Path::new(env!("CARGO_BIN_EXE_wharf")).parent().unwrap();
        let mut shell = Command::new("sh");
        shell.args(["-c", line]).current_dir(self.home.path("")).env_clear().stdin(Stdio::null());
        shell.env("PATH", format!("{}:{}", programs.display(), env::var("PATH").unwrap()));
        let output = shell.env("WHARF_URL", format!("http://{}", self.server.http)).output().unwrap();
        let [out, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ran { status: output.status.code().unwrap(), out, errors }
    }

    /// What a line that must succeed prints on standard output.
    #[track_caller]
    pub(crate) fn ok(&self, line: &str) -> String {
        let ran = self.run(line);
        assert_eq!(ran.status, 0, "{line}: {ran:#?}");
        ran.out
    }

    /// What a line that must end with `status` prints on both streams.
    #[track_caller]
    pub(crate) fn fails(&self, status: i32, line: &str) -> String {
        let ran = self.run(line);
        assert_eq!(ran.status, status, "{line}: {ran:#?}");
        ran.out + &ran.errors
    }

    #[track_caller]
    pub(crate) fn rows(&self, query: &str) -> Vec<String> {
        self.server.connect().rows(query)
    }
}
