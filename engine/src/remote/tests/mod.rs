mod addresses;
mod globs;
mod local_files;
mod requests;

use std::path::Path;
use std::sync::Arc;

use tokio::runtime::Handle;

use super::{AccessPolicy, Credentials, Remote};
use crate::error::Result;
use crate::properties::Properties;

/// Properties are written `key=value key=value`.
fn credentials(text: &str) -> Result<Credentials> {
    let mut properties: Properties = text.split_terminator(' ').map(|pair| pair.split_once('=').unwrap()).collect();
    let credentials = Credentials::new(&mut properties)?;
    properties.finish()?;
    Ok(credentials)
}

fn policy(allow_instance_role: bool) -> AccessPolicy {
    AccessPolicy::new(&[], Path::new("wharf-data"), allow_instance_role).unwrap()
}

fn remote(properties: &str) -> Remote {
    Remote::new(credentials(properties).unwrap(), Arc::new(policy(false)), Handle::current())
}

#[track_caller]
fn assert_fails<T>(outcome: Result<T>, expected: &str) {
    let message = outcome.err().unwrap_or_else(|| panic!("expected a failure with '{expected}'")).to_string();
    assert!(message.contains(expected), "'{message}' lacks '{expected}'");
}
