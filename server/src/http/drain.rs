//! A reply may come before the request's body has been read: a redirect, or a refusal.
//!
//! A client that sends its body without waiting reads no reply until it has, and closing the socket
//! would reset the connection and lose the reply. So the rest is read and dropped. That starts only
//! once the reply is on its way, or a client that does wait would be told to continue.

use std::io;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use axum::body::{Body, BodyDataStream, HttpBody};
use axum::extract::Request;
use axum::http::{HeaderValue, header};
use axum::middleware::Next;
use axum::response::Response;
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::time::timeout;

use super::connection::InProgress;

const LONGEST_SILENCE: Duration = Duration::from_secs(10);
const LONGEST_DRAIN: Duration = Duration::from_secs(600);

enum Unread {
    Rest(BodyDataStream),
    Nothing,
    TakenBack,
}

pub(super) async fn after_early_reply(request: Request, next: Next) -> Response {
    if request.body().is_end_stream() {
        return next.run(request).await;
    }
    let (head, body) = request.into_parts();
    let in_progress = head.extensions.get::<InProgress>().cloned();
    let unread = Arc::new(Mutex::new(Unread::Rest(body.into_data_stream())));
    let response = next.run(Request::from_parts(head, lend(unread.clone()))).await;
    let Unread::Rest(rest) = std::mem::replace(&mut *unread.lock(), Unread::TakenBack) else { return response };

    let (mut head, body) = response.into_parts();
    head.headers.insert(header::CONNECTION, HeaderValue::from_static("close"));
    head.headers.extend(body.size_hint().exact().map(|length| (header::CONTENT_LENGTH, length.into())));
    let drain = DrainWhenDropped(Some((rest, in_progress)));
    Response::from_parts(
        head,
        Body::from_stream(body.into_data_stream().inspect(move |_| {
            let _keep = &drain;
        })),
    )
}

fn lend(unread: Arc<Mutex<Unread>>) -> Body {
    Body::from_stream(stream::poll_fn(move |context| {
        let mut unread = unread.lock();
        let next = match &mut *unread {
            Unread::Rest(rest) => rest.poll_next_unpin(context).map_err(io::Error::other),
            Unread::Nothing => Poll::Ready(None),
            // It must never look like the end of a whole body.
            Unread::TakenBack => Poll::Ready(Some(Err(io::ErrorKind::ConnectionAborted.into()))),
        };
        if let Poll::Ready(None) = next {
            *unread = Unread::Nothing;
        }
        next
    }))
}

struct DrainWhenDropped(Option<(BodyDataStream, Option<InProgress>)>);

impl Drop for DrainWhenDropped {
    fn drop(&mut self) {
        let (Some((mut rest, in_progress)), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current())
        else {
            return;
        };
        runtime.spawn(async move {
            let drain = async { while let Ok(Some(Ok(_))) = timeout(LONGEST_SILENCE, rest.next()).await {} };
            _ = timeout(LONGEST_DRAIN, drain).await;
            drop(in_progress);
        });
    }
}
