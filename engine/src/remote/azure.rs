//! Azure Blob Storage and Data Lake Storage Gen2, both through the Blob protocol.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use object_store::azure::{AzureConfigKey, MicrosoftAzure, MicrosoftAzureBuilder};
use url::Url;

use super::AccessPolicy;
use super::credentials::take_text;
use super::http::{Connect, Transport, parse_endpoint, without_last_slash};
use super::location::{Location, is_name};
use crate::error::{Error, Result};
use crate::properties::Properties;

const KEYS: &str = "azure.blob.shared_key or azure.blob.sas_token, or azure.blob.oauth2_client_id \
                    with oauth2_client_secret and oauth2_tenant_id";
/// Hadoop's name for a shared key. The account's host name follows.
const HADOOP_KEY_PREFIX: &str = "fs.azure.account.key.";

type Options = Vec<(AzureConfigKey, String)>;

#[derive(Clone)]
pub(super) struct AzureProperties {
    account: Option<String>,
    container: Option<String>,
    endpoint: Option<Url>,
    shared_key: Option<String>,
    hadoop_keys: Vec<(String, String)>,
    sas_token: Option<String>,
    client_id: Option<String>,
    client_secret: Option<String>,
    tenant_id: Option<String>,
    /// `https://login.microsoftonline.com/<tenant>/oauth2/token`
    token_endpoint: Option<Url>,
    use_managed_identity: bool,
}

impl AzureProperties {
    pub fn take(properties: &mut Properties) -> Result<Self> {
        if let Some((key, _)) = properties.take_matching(|key| key.to_lowercase().starts_with("azure.adls1.")).first() {
            return Err(Error::unsupported(format!("{key}: Data Lake Storage Gen1 is not supported; use Gen2")));
        }
        let hadoop_keys = properties.take_matching(|key| key.to_lowercase().starts_with(HADOOP_KEY_PREFIX));
        let use_managed_identity = properties
            .take_bool(&["azure.blob.oauth2_use_managed_identity", "azure.adls2.oauth2_use_managed_identity"])?
            .unwrap_or(false);
        let mut take = |name| take_text(properties, &[&format!("azure.blob.{name}"), &format!("azure.adls2.{name}")]);
        let address = |name, text: Option<String>| text.map(|text| parse_endpoint(name, &text, true)).transpose();
        Ok(Self {
            account: take("storage_account"),
            container: take("container"),
            endpoint: address("azure.blob.endpoint", take("endpoint"))?,
            shared_key: take("shared_key"),
            hadoop_keys,
            sas_token: take("sas_token"),
            client_id: take("oauth2_client_id"),
            client_secret: take("oauth2_client_secret"),
            tenant_id: take("oauth2_tenant_id"),
            token_endpoint: address("oauth2_client_endpoint", take("oauth2_client_endpoint"))?,
            use_managed_identity,
        })
    }

    pub fn container(&self, location: &Location, policy: &AccessPolicy) -> Result<AzureContainer> {
        let root = location.root();
        let (name, host) = match (location.authority.split_once('@'), &self.account) {
            (Some(parts), _) => parts,
            (None, Some(account)) if is_name(account) => (location.authority, account.as_str()),
            (None, _) => {
                return Err(Error::invalid(format!(
                    "{root} names no account; write container@account.blob.core.windows.net"
                )));
            }
        };
        let (account, domain) = host.split_once('.').unwrap_or((host, "blob.core.windows.net"));
        for (property, given, in_path) in
            [("storage_account", &self.account, account), ("container", &self.container, name)]
        {
            if let Some(given) = given.as_deref().filter(|given| !given.eq_ignore_ascii_case(in_path)) {
                return Err(Error::invalid(format!("the {property} property is {given}, but {root} names {in_path}")));
            }
        }
        let endpoint = match &self.endpoint {
            Some(endpoint) => endpoint.clone(),
            None => parse_endpoint("the account", &format!("{account}.{domain}").replacen(".dfs.", ".blob.", 1), true)?,
        };
        [&endpoint].into_iter().chain(&self.token_endpoint).try_for_each(|url| policy.check_endpoint(url))?;
        let mut options = self.identity(account, &root, policy)?;
        options.push((AzureConfigKey::AccountName, account.to_owned()));
        options.push((AzureConfigKey::ContainerName, name.to_owned()));
        Ok(AzureContainer { endpoint, options })
    }

    fn identity(&self, account: &str, root: &str, policy: &AccessPolicy) -> Result<Options> {
        if self.use_managed_identity {
            policy.check_instance_role("oauth2_use_managed_identity", KEYS)?;
            // A builder without keys asks the instance metadata service.
            return Ok(self.client_id.iter().map(|id| (AzureConfigKey::ClientId, id.clone())).collect());
        }
        let is_for_account = |key: &str| key.split('.').nth(4).is_some_and(|name| name.eq_ignore_ascii_case(account));
        let hadoop_key = self.hadoop_keys.iter().rfind(|(key, _)| is_for_account(key)).map(|(_, value)| value.trim());
        if let Some(key) = hadoop_key.or(self.shared_key.as_deref()) {
            BASE64_STANDARD.decode(key).map_err(|_| Error::invalid("the Azure shared key is not valid Base64"))?;
            return Ok(vec![(AzureConfigKey::AccessKey, key.to_owned())]);
        }
        if let Some(token) = &self.sas_token {
            return Ok(vec![(AzureConfigKey::SasKey, token.clone())]);
        }
        let tenant = self.tenant_id.as_deref().or_else(|| self.token_endpoint.as_ref()?.path_segments()?.next());
        let (Some(id), Some(secret), Some(tenant)) =
            (&self.client_id, &self.client_secret, tenant.filter(|id| is_name(id)))
        else {
            return Err(Error::invalid(format!("{root} needs the property {KEYS}")));
        };
        let mut options = vec![
            (AzureConfigKey::ClientId, id.clone()),
            (AzureConfigKey::ClientSecret, secret.clone()),
            (AzureConfigKey::AuthorityId, tenant.to_owned()),
        ];
        let authority = self.token_endpoint.as_ref().map(|url| url.origin().ascii_serialization());
        options.extend(authority.map(|host| (AzureConfigKey::AuthorityHost, host)));
        Ok(options)
    }

    pub fn secrets(&self) -> Vec<String> {
        let mut secrets: Vec<_> =
            [&self.shared_key, &self.sas_token, &self.client_secret].into_iter().flatten().cloned().collect();
        secrets.extend(self.hadoop_keys.iter().map(|(_, key)| key.trim().to_owned()));
        // A request spells the token anew, so its signature is hidden by itself too.
        let fields = self.sas_token.iter().flat_map(|token| token.split(['?', '&']));
        for field in fields.filter(|field| field.starts_with("sig=")) {
            let field = field.replace('+', "%2B");
            secrets.extend(url::form_urlencoded::parse(field.as_bytes()).map(|(_, value)| value.into_owned()));
        }
        secrets
    }
}

pub(super) struct AzureContainer {
    endpoint: Url,
    options: Options,
}

impl Connect for AzureContainer {
    type Store = MicrosoftAzure;

    const OMITS_EXACT_MATCH: bool = true;

    fn endpoint(&self) -> &Url {
        &self.endpoint
    }

    fn connect(&self, transport: Transport) -> object_store::Result<MicrosoftAzure> {
        let builder = MicrosoftAzureBuilder::new()
            .with_endpoint(without_last_slash(&self.endpoint).to_owned())
            .with_client_options(transport.options)
            .with_retry(transport.retry)
            .with_http_connector(transport.connector);
        self.options.iter().fold(builder, |builder, (key, value)| builder.with_config(*key, value)).build()
    }
}
