//! URLs and properties. No client is built here, so nothing can reach the hosts that are named.

use super::{assert_fails, credentials, policy};
use crate::error::{Error, Result};
use crate::remote::credentials::Target;
use crate::remote::http::Connect;
use crate::remote::keytab::Keytab;
use crate::remote::location::Location;

const S3: &str = "aws.s3.access_key=id aws.s3.secret_key=secret";
const OSS: &str = "fs.oss.accessKeyId=id fs.oss.accessKeySecret=secret";

fn address(url: &str, properties: &str) -> Result<String> {
    Ok(match credentials(properties)?.target(&Location::parse(url)?, &policy(false))? {
        Target::S3(bucket) => {
            let style = if bucket.address.virtual_hosted { "" } else { &bucket.address.bucket };
            format!("{}{style} {}", bucket.endpoint(), bucket.address.region)
        }
        Target::Gcs(bucket) => bucket.endpoint().to_string(),
        Target::Azure(container) => container.endpoint().to_string(),
        Target::Hdfs(cluster) => cluster.url,
        Target::Local => String::new(),
    })
}

#[test]
fn a_path_keeps_its_special_characters() {
    let location = Location::parse("S3A://lake/a b/100%25?#.csv").unwrap();
    assert_eq!((location.root().as_str(), location.path), ("s3a://lake/", "a b/100%25?#.csv"));
    for url in ["file:///a/b", "file:/a/b", "file://localhost/a/b"] {
        let location = Location::parse(url).unwrap();
        assert_eq!((location.root().as_str(), location.path), ("file:///", "a/b"));
    }
}

#[test]
fn an_endpoint_settles_the_style_and_the_region() {
    for (endpoint, expected) in [
        ("s3.eu-west-1.amazonaws.com", "https://lake.s3.eu-west-1.amazonaws.com/ eu-west-1"),
        ("s3-eu-west-1.amazonaws.com", "https://lake.s3-eu-west-1.amazonaws.com/ eu-west-1"),
        ("s3.amazonaws.com", "https://lake.s3.amazonaws.com/ us-east-1"),
        ("oss-cn-beijing-internal.aliyuncs.com", "https://lake.oss-cn-beijing-internal.aliyuncs.com/ cn-beijing"),
        ("http://lake.oss-cn-beijing.aliyuncs.com/", "http://lake.oss-cn-beijing.aliyuncs.com/ cn-beijing"),
        ("tos-cn-beijing.volces.com", "https://lake.tos-s3-cn-beijing.volces.com/ cn-beijing"),
        ("http://127.0.0.1:9000", "http://127.0.0.1:9000/lake us-east-1"),
        ("minio:9000 aws.s3.enable_ssl=false", "http://minio:9000/lake us-east-1"),
        ("[::1]:9000 use_path_style=false", "https://[::1]:9000/lake us-east-1"),
        ("lake.example.com", "https://lake.example.com/lake us-east-1"),
        ("store.example.com use_path_style=false s3.region=here", "https://lake.store.example.com/ here"),
        ("s3.amazonaws.com fs.s3a.path.style.access=true", "https://s3.amazonaws.com/lake us-east-1"),
    ] {
        assert_eq!(address("s3://lake/a", &format!("{S3} aws.s3.endpoint={endpoint}")).unwrap(), expected);
    }
}

#[test]
fn every_family_finds_its_store() {
    let oss = format!("{OSS} fs.oss.endpoint=oss-cn-beijing.aliyuncs.com");
    let at_oss = "https://lake.oss-cn-beijing.aliyuncs.com/ cn-beijing";
    for (url, properties, expected) in [
        ("oss://lake/a", oss.as_str(), at_oss),
        ("oss://lake.oss-cn-beijing.aliyuncs.com/a", &oss, at_oss),
        ("s3://lake/a", &oss, at_oss),
        ("oss://lake/a", "AWS_ACCESS_KEY=i AWS_SECRET_KEY=s AWS_ENDPOINT=oss-cn-beijing.aliyuncs.com", at_oss),
        ("s3://lake/a", &format!("{oss} {S3}"), "https://lake.s3.us-east-1.amazonaws.com/ us-east-1"),
        (
            "s3n://my.lake/a",
            &format!("{S3} aws.s3.region=eu-west-1"),
            "https://s3.eu-west-1.amazonaws.com/my.lake eu-west-1",
        ),
        (
            "cosn://lake-1/a",
            "fs.cosn.userinfo.secretId=i fs.cosn.userinfo.secretKey=s fs.cosn.bucket.region=ap-beijing",
            "https://lake-1.cos.ap-beijing.myqcloud.com/ ap-beijing",
        ),
        (
            "obs://lake/a",
            "fs.obs.access_key=i fs.obs.secret_key=s fs.obs.endpoint=obs.cn-east-3.myhuaweicloud.com",
            "https://lake.obs.cn-east-3.myhuaweicloud.com/ cn-east-3",
        ),
        (
            "ks3://lake/a",
            "fs.ks3.AccessKey=i fs.ks3.AccessSecret=s fs.ks3.endpoint=ks3.example.com",
            "https://lake.ks3.example.com/ us-east-1",
        ),
        (
            "bos://lake/a",
            "bos_accesskey=i bos_secret_accesskey=s bos_endpoint=http://bj.bcebos.com",
            "http://lake.s3.bj.bcebos.com/ bj",
        ),
        ("gs://lake/a", S3, "https://storage.googleapis.com/lake us-east-1"),
        ("abfss://c@me.dfs.core.windows.net/a", "azure.adls2.shared_key=a2V5", "https://me.blob.core.windows.net/"),
        (
            "wasb://c@me.blob.core.windows.net/a",
            "fs.azure.account.key.me.blob.core.windows.net=a2V5",
            "https://me.blob.core.windows.net/",
        ),
        (
            "hdfs:///a",
            "fs.defaultFS=hdfs://nn:9000 username=u password= fs.hdfs.impl.disable.cache=true",
            "hdfs://nn:9000",
        ),
    ] {
        assert_eq!(address(url, properties).unwrap(), expected, "{url} {properties}");
    }
}

#[test]
fn a_refusal_names_the_way_out() {
    let azure = "wasbs://c@me.blob.core.windows.net/a";
    for (url, properties, expected) in [
        ("/data/a.csv", "", "has no scheme"),
        ("adl://lake/a", "", "adl:// is not supported"),
        ("file://data/a.csv", "", "three slashes"),
        ("s3://lake-*/a", S3, "wildcards only after"),
        ("s3://lake/[a", S3, "not closed"),
        ("s3://lake/a", "", "aws.s3.access_key and aws.s3.secret_key"),
        ("oss://lake/a", "", "fs.oss.accessKeyId and fs.oss.accessKeySecret"),
        ("oss://lake/a", OSS, "fs.oss.endpoint"),
        ("oss://lake/a", "fs.oss.accessKeyId=id", "give fs.oss.accessKeySecret"),
        ("oss://lake/a", "fs.oss.endpiont=x", "did you mean fs.oss.endpoint"),
        ("oss://lake/a", &format!("{OSS} fs.oss.endpoint=ftp://host"), "must be a host name"),
        ("s3://lake/a", "s3.access_key=a\nb s3.secret_key=s", "one line"),
        ("s3://lake/a", "aws.s3.iam_role_arn=arn", "aws.s3.iam_role_arn is not supported"),
        ("gs://lake/a", "", "gcp.gcs.service_account_private_key"),
        (azure, "", "azure.blob.shared_key"),
        (azure, "azure.blob.shared_key=!", "Base64"),
        (azure, "azure.blob.storage_account=other", "names me"),
        ("hdfs:///a", "", "fs.defaultFS"),
        ("hdfs://ns/a", "dfs.nameservices=ns", "dfs.ha.namenodes.ns"),
        ("hdfs://ns/a", "dfs.ha.namenodes.ns=a", "dfs.namenode.rpc-address.ns.a"),
        ("hdfs://nn:1/a", "kerberos_keytab=/k", "kerberos_principal"),
        ("hdfs://nn:1/a", "kerberos_principal=p kerberos_keytab_content=!", "Base64"),
    ] {
        assert_fails(credentials(properties).and_then(|it| it.check(url, &policy(false))), expected);
    }
}

#[test]
fn the_machines_identity_must_be_asked_for_and_allowed() {
    for (url, properties) in [
        ("s3://lake/a", "aws.s3.use_instance_profile=true"),
        ("gs://lake/a", "gcp.gcs.use_compute_engine_service_account=true"),
        ("wasbs://c@me.blob.core.windows.net/a", "azure.blob.oauth2_use_managed_identity=true"),
        ("hdfs://nn:1/a", "hadoop.security.authentication=kerberos"),
    ] {
        let credentials = credentials(properties).unwrap();
        assert_fails(credentials.check(url, &policy(false)), "--allow-instance-role");
        assert_eq!(credentials.check(url, &policy(true)), Ok(()));
    }
    assert_fails(credentials("").unwrap().check("s3://lake/a", &policy(true)), "aws.s3.access_key");
}

#[test]
fn secrets_are_removed_in_every_spelling() {
    let credentials = credentials(
        "AWS_ACCESS_KEY=id AWS_SECRET_KEY=top/secret AWS_TOKEN=top/secret+token \
         azure.blob.sas_token=?sv=1&sig=ab%2Bcd%3D kerberos_principal=p kerberos_keytab_content=a2V5dGFi",
    )
    .unwrap();
    let error = Error::unreadable("top/secret top%2Fsecret top/secret+token sig=ab%2Bcd%3D ab+cd= a2V5dGFi stays");
    assert_eq!(credentials.scrub(error), Error::unreadable("*** *** *** sig=*** *** *** stays"));
    assert_eq!(format!("{credentials:?}"), "Credentials { .. }");
    assert!(!Location::parse("s3a://id:hunter2@lake/a").unwrap_err().to_string().contains("hunter2"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_keytab_from_a_statement_stays_in_memory() {
    let keytab = Keytab::Content(b"keys".to_vec()).open().unwrap();
    let path = keytab.name.strip_prefix("FILE:").unwrap();
    assert_eq!(std::fs::read(path).unwrap(), b"keys");
    assert!(std::fs::read_link(path).unwrap().to_string_lossy().starts_with("/memfd:"));
}

#[test]
fn a_missing_keytab_is_named() {
    assert_fails(Keytab::Path("absent.keytab".to_owned()).open(), "cannot read kerberos_keytab absent.keytab");
}
