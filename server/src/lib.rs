//! The `wharf` program: its command line, and the ports through which clients reach the engine.
//!
//! Tests start a [`Server`] in their own process. Everything else goes through [`run_command_line`].

mod admission;
mod cli;
mod client;
mod demo;
mod error;
mod http;
mod mysql;
mod script;
mod server;
mod settings;
mod stop;
mod table_name;
mod text_rows;

pub use cli::run_command_line;
pub use error::Error;
pub use server::Server;
pub use settings::Settings;
