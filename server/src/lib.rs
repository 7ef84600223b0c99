//! The `wharf` program: its command line, and the ports through which clients reach the engine.
//!
//! Tests start a [`Server`] in their own process. Everything else goes through [`run_command_line`].

mod admission;
mod cli;
mod demo;
mod error;
mod http;
mod mysql;
mod server;
mod settings;

pub use cli::run_command_line;
pub use error::Error;
pub use server::Server;
pub use settings::Settings;
