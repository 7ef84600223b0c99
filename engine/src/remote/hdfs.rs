//! HDFS properties, and the client that signs in with them.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hdfs_native::{Client, ClientBuilder, HdfsError};
use tokio::runtime::Handle;

use super::AccessPolicy;
use super::credentials::take_text;
use super::keytab::{Keytab, OpenKeytab};
use super::location::{Location, Service};
use crate::error::{Error, Result};
use crate::properties::Properties;

const AUTHENTICATION: &str = "hadoop.security.authentication";
const DEFAULT_PORT: u16 = 8020;
const KERBEROS_KEYS: &str = "kerberos_principal with kerberos_keytab or kerberos_keytab_content";

/// Hadoop settings that describe the cluster or tune the client. They go to the client as written.
const CLIENT_SETTING_PREFIXES: [&str; 16] = [
    "dfs.blocksize",
    "dfs.client.",
    "dfs.data.transfer.protection",
    "dfs.datanode.kerberos.principal",
    "dfs.domain.socket.path",
    "dfs.ha.automatic-failover.enabled",
    "dfs.ha.namenodes.",
    "dfs.namenode.http-address",
    "dfs.namenode.kerberos.principal",
    "dfs.namenode.rpc-address",
    "dfs.nameservices",
    "dfs.replication",
    "fs.viewfs.mounttable.",
    "hadoop.rpc.protection",
    "hadoop.security.auth_to_local",
    "ipc.client.",
];

#[derive(Clone)]
enum Identity {
    Simple {
        user: Option<String>,
    },
    /// Without a keytab, the tickets are the machine's.
    Kerberos {
        principal: Option<String>,
        keytab: Option<Keytab>,
    },
}

#[derive(Clone)]
pub(super) struct HdfsProperties {
    identity: Identity,
    default_fs: Option<String>,
    settings: Vec<(String, String)>,
}

impl HdfsProperties {
    pub fn take(properties: &mut Properties) -> Result<Self> {
        let user = take_text(properties, &["username", "hadoop.username"]);
        // Simple authentication has no password, yet broker scripts always give one.
        properties.take(&["password"]);
        let principal = take_text(properties, &["kerberos_principal", "hadoop.kerberos.principal"]);
        let keytab = take_keytab(properties)?;
        let asks_for_kerberos = principal.is_some() || keytab.is_some();
        let identity = match take_text(properties, &[AUTHENTICATION]).map(|mode| mode.to_lowercase()).as_deref() {
            None | Some("simple") if !asks_for_kerberos => Identity::Simple { user },
            None | Some("kerberos") if keytab.is_some() && principal.is_none() => {
                return Err(Error::invalid("a keytab needs the property kerberos_principal"));
            }
            None | Some("kerberos") => Identity::Kerberos { principal, keytab },
            Some("simple") => {
                return Err(Error::invalid(format!("a principal or keytab needs {AUTHENTICATION} = kerberos")));
            }
            Some(_) => return Err(Error::invalid(format!("{AUTHENTICATION} must be simple or kerberos"))),
        };
        let mut settings =
            properties.take_matching(|key| CLIENT_SETTING_PREFIXES.iter().any(|prefix| key.starts_with(prefix)));
        for (key, value) in &mut settings {
            if key.starts_with("dfs.ha.namenodes.") || key.starts_with("dfs.namenode.rpc-address") {
                value.retain(|character| !character.is_whitespace());
            }
        }
        Ok(Self { identity, default_fs: take_text(properties, &["fs.defaultFS"]), settings })
    }

    pub fn cluster(&self, location: &Location, policy: &AccessPolicy) -> Result<HdfsCluster> {
        match self.identity {
            Identity::Kerberos { keytab: None, .. } => {
                policy.check_instance_role("Kerberos without a keytab", KERBEROS_KEYS)?
            }
            Identity::Kerberos { keytab: Some(Keytab::Path(_)), .. } => policy.check_may_borrow()?,
            _ => {}
        }
        let default = self.default_fs.as_deref().and_then(|url| Location::parse(url).ok());
        let location = [Some(location), default.as_ref()]
            .into_iter()
            .flatten()
            .find(|location| location.service == Service::Hdfs && !location.authority.is_empty())
            .ok_or_else(|| {
                Error::invalid("the path names no NameNode; write hdfs://host:port/ or give fs.defaultFS")
            })?;
        let name = location.authority;
        let namenodes = self.setting(&format!("dfs.ha.namenodes.{name}"));
        for namenode in namenodes.iter().flat_map(|list| list.split(',')) {
            let key = format!("dfs.namenode.rpc-address.{name}.{namenode}");
            self.setting(&key)
                .ok_or_else(|| Error::invalid(format!("name service {name} needs the property {key}")))?;
        }
        let is_name_service =
            self.setting("dfs.nameservices").is_some_and(|list| list.split(',').any(|it| it.trim() == name));
        if is_name_service && namenodes.is_none() {
            return Err(Error::invalid(format!("name service {name} needs the property dfs.ha.namenodes.{name}")));
        }
        let url = format!("{}://{name}", location.scheme);
        // A name that comes with its NameNodes is no host.
        let own = (namenodes.is_none() || has_port(&url)).then_some(name);
        own.into_iter().chain(self.named_addresses()).try_for_each(|address| policy.check_address(address))?;
        Ok(HdfsCluster { url, properties: self.clone() })
    }

    /// Those of the NameNodes that the settings lead to.
    fn named_addresses(&self) -> impl Iterator<Item = &str> {
        self.settings.iter().filter_map(|(key, value)| {
            let linked = value.split_once("://").map(|(_, rest)| rest.split('/').next().unwrap_or(rest));
            let linked =
                linked.filter(|name| self.setting(&format!("dfs.ha.namenodes.{name}")).is_none() || name.contains(':'));
            if key.starts_with("dfs.namenode.rpc-address") { Some(value.as_str()) } else { linked }
        })
    }

    pub fn secrets(&self) -> Vec<String> {
        match &self.identity {
            Identity::Kerberos { keytab: Some(Keytab::Content(content)), .. } => vec![BASE64_STANDARD.encode(content)],
            _ => Vec::new(),
        }
    }

    fn setting(&self, name: &str) -> Option<&str> {
        self.settings.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }
}

fn take_keytab(properties: &mut Properties) -> Result<Option<Keytab>> {
    let path = take_text(properties, &["kerberos_keytab", "hadoop.kerberos.keytab"]);
    match (path, take_text(properties, &["kerberos_keytab_content"])) {
        (Some(_), Some(_)) => Err(Error::invalid("give kerberos_keytab or kerberos_keytab_content, not both")),
        (path, None) => Ok(path.map(Keytab::Path)),
        (None, Some(mut text)) => {
            // The `base64` command wraps its lines.
            text.retain(|character| !character.is_whitespace());
            let content = BASE64_STANDARD.decode(text);
            Ok(Some(Keytab::Content(
                content.map_err(|_| Error::invalid("kerberos_keytab_content is not valid Base64"))?,
            )))
        }
    }
}

pub(super) struct HdfsCluster {
    pub url: String,
    properties: HdfsProperties,
}

impl HdfsCluster {
    /// Makes no request. The keytab must be kept for as long as the client.
    pub fn connect(&self, io: &Handle) -> Result<(Client, Option<OpenKeytab>)> {
        let keytab = match &self.properties.identity {
            Identity::Kerberos { keytab: Some(keytab), .. } => Some(keytab.open()?),
            _ => None,
        };
        let build = |url: &str| self.builder(url, keytab.as_ref()).with_io_runtime(io.clone()).build();
        let client = match build(&self.url) {
            // The client takes a host without a port for a name service, which it may not be.
            Err(HdfsError::InvalidArgument(_)) if self.url.starts_with("hdfs:") && !has_port(&self.url) => {
                build(&format!("{}:{DEFAULT_PORT}", self.url))
            }
            other => other,
        };
        Ok((client.map_err(|error| self.explain(&error))?, keytab))
    }

    fn builder(&self, url: &str, keytab: Option<&OpenKeytab>) -> ClientBuilder {
        let builder = ClientBuilder::new().with_url(url);
        let (mode, builder) = match &self.properties.identity {
            Identity::Simple { user } => ("simple", user.iter().fold(builder, ClientBuilder::with_user)),
            // A user name as well would be taken for impersonation.
            Identity::Kerberos { principal, .. } => {
                let builder = principal.iter().fold(builder, ClientBuilder::with_kerberos_principal);
                ("kerberos", keytab.iter().fold(builder, |builder, keytab| builder.with_kerberos_keytab(&keytab.name)))
            }
        };
        // Hadoop's defaults take minutes to report a refused connection. A name service gets
        // longer than a lone NameNode, to see a failover through.
        let (attempts, max_sleep_ms) = if has_port(url) { ("4", "1000") } else { ("12", "3000") };
        let defaults = [
            ("dfs.client.failover.max.attempts", attempts),
            ("dfs.client.failover.sleep.base.millis", "100"),
            ("dfs.client.failover.sleep.max.millis", max_sleep_ms),
            (AUTHENTICATION, mode),
        ];
        let given = self.properties.settings.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        builder.with_config(defaults.into_iter().chain(given))
    }

    pub fn explain(&self, error: &HdfsError) -> Error {
        let cause = match error {
            // A Java stack trace follows the first line.
            HdfsError::RPCError(_, message) | HdfsError::FatalRPCError(_, message) => {
                message.lines().next().unwrap_or_default().to_owned()
            }
            HdfsError::IOError(error) => error.to_string(),
            HdfsError::GSSAPIError(_, _, message) => format!("Kerberos: {message}"),
            other => other.to_string(),
        };
        let failed_sign_in =
            matches!(error, HdfsError::SASLError(_) | HdfsError::GSSAPIError(..) | HdfsError::NoSASLMechanism);
        // A NameNode that wants Kerberos may hang up without saying so.
        let hung_up = cause.contains("disconnected") || cause.contains("SIMPLE authentication is not enabled");
        let hint = match &self.properties.identity {
            Identity::Kerberos { principal, .. } if failed_sign_in || hung_up => format!(
                "; check that the keytab holds the current key of {} and that krb5.conf names its KDC",
                principal.as_deref().unwrap_or("the principal")
            ),
            Identity::Simple { .. } if failed_sign_in || hung_up => {
                format!("; if the cluster uses Kerberos, give {AUTHENTICATION} = kerberos and {KERBEROS_KEYS}")
            }
            _ => String::new(),
        };
        Error::unreadable(format!("the request to {} failed: {cause}{hint}", self.url))
    }
}

fn has_port(url: &str) -> bool {
    url::Url::parse(url).is_ok_and(|url| url.port().is_some())
}
