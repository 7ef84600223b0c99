//! The properties of every store that speaks S3, folded into one endpoint, region and key.

use object_store::aws::{AmazonS3, AmazonS3Builder};
use url::Url;

use super::AccessPolicy;
use super::credentials::{refuse, take_text};
use super::http::{Connect, Transport, parse_endpoint, without_last_slash};
use super::location::{Location, Vendor, is_name};
use super::s3_address::{Address, DEFAULT_REGION};
use crate::error::{Error, Result};
use crate::properties::Properties;

/// One vendor's property names. Messages suggest the first of each list.
struct Family {
    vendor: Vendor,
    access_key: &'static [&'static str],
    secret_key: &'static [&'static str],
    token: &'static [&'static str],
    endpoint: &'static [&'static str],
    region: &'static [&'static str],
    secure: &'static [&'static str],
    path_style: &'static [&'static str],
}

/// Amazon's names come first. They serve any scheme.
static FAMILIES: [Family; 7] = [
    Family {
        vendor: Vendor::Amazon,
        access_key: &[
            "aws.s3.access_key",
            "s3.access_key",
            "AWS_ACCESS_KEY",
            "fs.s3a.access.key",
            "fs.s3n.awsAccessKeyId",
            "minio.access_key",
        ],
        secret_key: &[
            "aws.s3.secret_key",
            "s3.secret_key",
            "AWS_SECRET_KEY",
            "fs.s3a.secret.key",
            "fs.s3n.awsSecretAccessKey",
            "minio.secret_key",
        ],
        token: &["aws.s3.session_token", "s3.session_token", "AWS_TOKEN", "fs.s3a.session.token"],
        endpoint: &["aws.s3.endpoint", "s3.endpoint", "AWS_ENDPOINT", "fs.s3a.endpoint", "minio.endpoint"],
        region: &["aws.s3.region", "s3.region", "AWS_REGION", "fs.s3a.endpoint.region", "minio.region"],
        secure: &["aws.s3.enable_ssl", "fs.s3a.connection.ssl.enabled"],
        path_style: &[
            "aws.s3.enable_path_style_access",
            "use_path_style",
            "s3.use_path_style",
            "fs.s3a.path.style.access",
        ],
    },
    Family {
        vendor: Vendor::Alibaba,
        access_key: &["fs.oss.accessKeyId", "oss.access_key", "aliyun.oss.access_key"],
        secret_key: &["fs.oss.accessKeySecret", "oss.secret_key", "aliyun.oss.secret_key"],
        token: &["fs.oss.securityToken", "oss.session_token"],
        endpoint: &["fs.oss.endpoint", "oss.endpoint", "aliyun.oss.endpoint"],
        region: &["fs.oss.region", "oss.region"],
        secure: &["fs.oss.connection.secure.enabled"],
        path_style: &["oss.use_path_style"],
    },
    Family {
        vendor: Vendor::Tencent,
        access_key: &["fs.cosn.userinfo.secretId", "cos.access_key"],
        secret_key: &["fs.cosn.userinfo.secretKey", "cos.secret_key"],
        token: &["fs.cosn.userinfo.sessionToken", "cos.session_token"],
        endpoint: &["fs.cosn.bucket.endpoint_suffix", "cos.endpoint"],
        region: &["fs.cosn.bucket.region", "cos.region"],
        secure: &["fs.cosn.useHttps"],
        path_style: &["cos.use_path_style"],
    },
    Family {
        vendor: Vendor::Huawei,
        access_key: &["fs.obs.access.key", "fs.obs.access_key", "obs.access_key"],
        secret_key: &["fs.obs.secret.key", "fs.obs.secret_key", "obs.secret_key"],
        token: &["fs.obs.session.token", "obs.session_token"],
        endpoint: &["fs.obs.endpoint", "obs.endpoint"],
        region: &["obs.region"],
        secure: &["fs.obs.connection.ssl.enabled"],
        path_style: &["obs.use_path_style"],
    },
    Family {
        vendor: Vendor::Volcengine,
        access_key: &["fs.tos.access.key"],
        secret_key: &["fs.tos.secret.key"],
        token: &[],
        endpoint: &["fs.tos.endpoint"],
        region: &["fs.tos.region"],
        secure: &["fs.tos.connection.ssl.enabled"],
        path_style: &[],
    },
    Family {
        vendor: Vendor::Kingsoft,
        access_key: &["fs.ks3.AccessKey"],
        secret_key: &["fs.ks3.AccessSecret"],
        token: &[],
        endpoint: &["fs.ks3.endpoint"],
        region: &["fs.ks3.region"],
        secure: &["fs.ks3.connection.ssl.enabled"],
        path_style: &[],
    },
    Family {
        vendor: Vendor::Baidu,
        access_key: &["bos_accesskey"],
        secret_key: &["bos_secret_accesskey"],
        token: &[],
        endpoint: &["bos_endpoint"],
        region: &[],
        secure: &[],
        path_style: &[],
    },
];

const PROVIDERS: [&str; 10] = ["S3", "AWS", "OSS", "COS", "OBS", "TOS", "KS3", "BOS", "GCP", "MINIO"];
const INSTANCE_PROFILE: &str = "aws.s3.use_instance_profile";
const CREDENTIALS_PROVIDER: &str = "fs.s3a.aws.credentials.provider";
const GOOGLE_ENDPOINT: &str = "storage.googleapis.com";

#[derive(Clone)]
enum Identity {
    Keys { access_key: String, secret_key: String, token: Option<String> },
    InstanceRole,
    Anonymous,
}

/// What a statement said in one family's names.
#[derive(Clone)]
struct Settings {
    family: &'static Family,
    identity: Option<Identity>,
    endpoint: Option<String>,
    region: Option<String>,
    secure: Option<bool>,
    path_style: Option<bool>,
}

impl Settings {
    fn take(family: &'static Family, properties: &mut Properties) -> Result<Self> {
        let [access_key, secret_key, token, endpoint, region] =
            [family.access_key, family.secret_key, family.token, family.endpoint, family.region]
                .map(|names| take_text(properties, names));
        // These two travel in headers.
        if access_key.iter().chain(&token).any(|text| !text.bytes().all(|byte| matches!(byte, b' '..=b'~'))) {
            return Err(Error::invalid("an access key or session token must be one line of ASCII text"));
        }
        if region.as_deref().is_some_and(|region| !is_name(region)) {
            return Err(Error::invalid(format!("the region must be a name such as {DEFAULT_REGION}")));
        }
        let identity = match (access_key, secret_key) {
            (Some(access_key), Some(secret_key)) => Some(Identity::Keys { access_key, secret_key, token }),
            (None, None) => None,
            (access_key, _) => {
                let missing = if access_key.is_some() { family.secret_key[0] } else { family.access_key[0] };
                return Err(Error::invalid(format!("an access key and its secret go together; give {missing}")));
            }
        };
        let (secure, path_style) = (properties.take_bool(family.secure)?, properties.take_bool(family.path_style)?);
        Ok(Self { family, identity, endpoint, region, secure, path_style })
    }

    fn or(&self, other: &Self) -> Self {
        Self {
            family: self.family,
            identity: self.identity.clone().or_else(|| other.identity.clone()),
            endpoint: self.endpoint.clone().or_else(|| other.endpoint.clone()),
            region: self.region.clone().or_else(|| other.region.clone()),
            secure: self.secure.or(other.secure),
            path_style: self.path_style.or(other.path_style),
        }
    }

    fn bucket(self, location: &Location, policy: &AccessPolicy) -> Result<S3Bucket> {
        let Self { family, identity, endpoint, region, secure, path_style } = self;
        let keys = format!("{} and {}", family.access_key[0], family.secret_key[0]);
        let needs = |what: &str| Error::invalid(format!("{} needs the properties {what}", location.root()));
        let identity = identity.ok_or_else(|| needs(&keys))?;
        if matches!(identity, Identity::InstanceRole) {
            policy.check_instance_role(INSTANCE_PROFILE, &keys)?;
        }
        let endpoint = match (endpoint, family.vendor, region.as_deref()) {
            (Some(endpoint), ..) => endpoint,
            (None, Vendor::Amazon, Some(region)) if region.starts_with("cn-") => {
                format!("s3.{region}.amazonaws.com.cn")
            }
            (None, Vendor::Amazon, region) => format!("s3.{}.amazonaws.com", region.unwrap_or(DEFAULT_REGION)),
            (None, Vendor::Tencent, Some(region)) => format!("cos.{region}.myqcloud.com"),
            (None, ..) => return Err(needs(&format!("{}, {keys}", family.endpoint[0]))),
        };
        let endpoint = parse_endpoint("the endpoint", &endpoint, secure.unwrap_or(true))?;
        let address = Address::new(family.vendor, location.authority, endpoint, region, path_style)?;
        policy.check_endpoint(&address.endpoint)?;
        Ok(S3Bucket { address, identity })
    }
}

#[derive(Clone)]
pub(super) struct S3Properties {
    amazon: Settings,
    others: Vec<Settings>,
}

impl S3Properties {
    pub fn take(properties: &mut Properties) -> Result<Self> {
        let roles = ["aws.s3.iam_role_arn", "aws.s3.external_id", "s3.role_arn", "s3.external_id"];
        refuse(properties, &roles, "give the role's temporary keys, with aws.s3.session_token")?;
        refuse(properties, &["aws.s3.use_aws_sdk_default_behavior"], &format!("give keys or {INSTANCE_PROFILE}"))?;
        let mut amazon = Settings::take(&FAMILIES[0], properties)?;
        let others = FAMILIES[1..].iter().map(|family| Settings::take(family, properties)).collect::<Result<_>>()?;

        if let Some(provider) = take_text(properties, &["provider"]) {
            if !PROVIDERS.iter().any(|known| known.eq_ignore_ascii_case(&provider)) {
                let known = PROVIDERS.join(", ");
                return Err(Error::unsupported(format!("provider {provider} is not supported; use one of {known}")));
            }
            if provider.eq_ignore_ascii_case("GCP") {
                amazon.endpoint.get_or_insert_with(|| GOOGLE_ENDPOINT.to_owned());
            }
        }
        if let Some(class) = take_text(properties, &[CREDENTIALS_PROVIDER]) {
            match class.rsplit('.').next() {
                Some("SimpleAWSCredentialsProvider" | "TemporaryAWSCredentialsProvider") => {}
                Some("AnonymousAWSCredentialsProvider") => amazon.identity = Some(Identity::Anonymous),
                _ => {
                    return Err(Error::unsupported(format!(
                        "{CREDENTIALS_PROVIDER} {class} is not supported; give keys or {INSTANCE_PROFILE}"
                    )));
                }
            }
        }
        if properties.take_bool(&[INSTANCE_PROFILE])? == Some(true) {
            amazon.identity = Some(Identity::InstanceRole);
        }
        Ok(Self { amazon, others })
    }

    pub fn has_keys(&self) -> bool {
        matches!(self.amazon.identity, Some(Identity::Keys { .. }))
    }

    pub fn bucket(&self, vendor: Vendor, location: &Location, policy: &AccessPolicy) -> Result<S3Bucket> {
        // Doris writes `s3://` for every vendor.
        let lends_keys = |other: &Settings| self.amazon.identity.is_none() && other.identity.is_some();
        let serves = |other: &&Settings| other.family.vendor == vendor || vendor == Vendor::Amazon && lends_keys(other);
        self.others.iter().find(serves).unwrap_or(&self.amazon).or(&self.amazon).bucket(location, policy)
    }

    /// GCS takes HMAC keys over the S3 protocol.
    pub fn google_bucket(&self, location: &Location, policy: &AccessPolicy) -> Result<S3Bucket> {
        let mut settings = self.amazon.clone();
        settings.endpoint.get_or_insert_with(|| GOOGLE_ENDPOINT.to_owned());
        settings.bucket(location, policy)
    }

    pub fn secrets(&self) -> Vec<String> {
        let mut secrets = Vec::new();
        for settings in self.others.iter().chain([&self.amazon]) {
            if let Some(Identity::Keys { secret_key, token, .. }) = &settings.identity {
                secrets.extend(token.iter().chain([secret_key]).cloned());
            }
        }
        secrets
    }
}

pub(super) struct S3Bucket {
    pub address: Address,
    identity: Identity,
}

impl Connect for S3Bucket {
    type Store = AmazonS3;

    fn endpoint(&self) -> &Url {
        &self.address.endpoint
    }

    fn connect(&self, transport: Transport) -> object_store::Result<AmazonS3> {
        // Never `from_env`: the server's own keys are not for statements.
        let builder = AmazonS3Builder::new()
            .with_bucket_name(&self.address.bucket)
            .with_endpoint(without_last_slash(&self.address.endpoint))
            .with_virtual_hosted_style_request(self.address.virtual_hosted)
            .with_region(&self.address.region)
            .with_client_options(transport.options)
            .with_retry(transport.retry)
            .with_http_connector(transport.connector);
        match &self.identity {
            Identity::Keys { access_key, secret_key, token } => token
                .iter()
                .fold(builder, AmazonS3Builder::with_token)
                .with_access_key_id(access_key)
                .with_secret_access_key(secret_key),
            Identity::Anonymous => builder.with_skip_signature(true),
            // A builder without keys asks the instance metadata service.
            Identity::InstanceRole => builder,
        }
        .build()
    }
}
