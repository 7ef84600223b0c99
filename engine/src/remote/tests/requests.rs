//! Faults and odd answers, from a scripted server on loopback.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpSocket};

use super::{assert_fails, remote};
use crate::remote::Remote;

/// Gives each answer in turn, and records each request's first line.
async fn scripted_s3(answers: Vec<(u16, String)>) -> (Remote, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let requests = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&requests);
    tokio::spawn(async move {
        for (status, body) in answers {
            let (mut socket, _) = listener.accept().await.unwrap();
            let mut lines = BufReader::new(&mut socket).lines();
            let request = lines.next_line().await.unwrap().unwrap();
            seen.lock().push(request);
            while lines.next_line().await.unwrap().is_some_and(|line| !line.is_empty()) {}
            let head = format!("HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}", body.len());
            socket.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).await.unwrap();
        }
    });
    (remote(&format!("s3.access_key=id s3.secret_key=hunter2 s3.endpoint=http://{address}")), requests)
}

fn page(objects: &[(&str, u64)], next: &str) -> (u16, String) {
    let modified = "<LastModified>2024-01-01T00:00:00Z</LastModified>";
    let object =
        |(key, size): &(&str, u64)| format!("<Contents><Key>{key}</Key><Size>{size}</Size>{modified}</Contents>");
    let contents: String = objects.iter().map(object).collect();
    (
        200,
        format!("<ListBucketResult>{contents}<NextContinuationToken>{next}</NextContinuationToken></ListBucketResult>"),
    )
}

fn refusal(status: u16, code: &str) -> (u16, String) {
    (status, format!("<Error><Code>{code}</Code><Message>not with hunter2</Message></Error>"))
}

async fn urls(remote: &Remote, url: &str) -> Vec<String> {
    remote.list(url).await.unwrap().into_iter().map(|file| file.url).collect()
}

#[tokio::test]
async fn a_listing_survives_a_fault_and_follows_its_pages() {
    let answers = vec![page(&[("d/p2", 1)], "more"), refusal(503, "SlowDown"), page(&[("d/p1", 1)], "")];
    let (remote, requests) = scripted_s3(answers).await;
    assert_eq!(urls(&remote, "s3://lake/d/p*").await, ["s3://lake/d/p1", "s3://lake/d/p2"]);
    let last = requests.lock()[2].clone();
    assert!(last.contains("prefix=d%2Fp") && last.contains("continuation-token=more"), "{last}");
}

#[tokio::test]
async fn a_whole_tree_is_one_listing_without_its_markers() {
    let (remote, _) = scripted_s3(vec![page(&[("d/", 0), ("d/_tmp/a", 1), ("d/e/a", 1)], "")]).await;
    assert_eq!(urls(&remote, "s3://lake").await, ["s3://lake/d/e/a"]);
}

#[tokio::test]
async fn a_named_file_needs_no_right_to_list() {
    let (remote, _) = scripted_s3(vec![refusal(403, "AccessDenied"), (200, "rows".to_owned())]).await;
    assert_eq!(urls(&remote, "s3://lake/a.csv").await, ["s3://lake/a.csv"]);
}

#[tokio::test]
async fn a_refusal_is_explained_and_not_retried() {
    let (remote, requests) =
        scripted_s3(vec![refusal(403, "SignatureDoesNotMatch"), refusal(404, "NoSuchBucket")]).await;
    assert_fails(remote.list("s3://lake/*").await, "(403: SignatureDoesNotMatch: not with ***)");
    assert_fails(remote.list("s3://lake/a").await, "has no such bucket");
    assert_eq!(requests.lock().len(), 2);
}

#[tokio::test]
async fn a_dead_address_is_named() {
    // Bound and not listening, so the port stays ours and refuses connections.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap();
    let remote = remote(&format!(
        "s3.access_key=id s3.secret_key=secret s3.endpoint=http://{address} \
         azure.blob.sas_token=sig=signed azure.blob.endpoint=http://{address}"
    ));
    let urls = ["s3://lake/a".to_owned(), "wasb://c@me/a".to_owned(), format!("hdfs://{address}/a")];
    for outcome in futures::future::join_all(urls.iter().map(|url| remote.list(url))).await {
        assert_fails(outcome, &format!("{address} failed: Connection refused"));
    }
}
