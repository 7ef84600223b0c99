//! Lets the stages of one stream of work run on several cores at once, and take turns on one.

use std::task::Context;
use std::time::{Duration, Instant};

use datafusion::common::runtime::SpawnedTask;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};
use tokio::runtime::Handle;
use tokio::sync::mpsc;

use crate::error::Result;

pub(crate) const TURN: Duration = Duration::from_millis(10);

/// Work that never waits gives up its thread by the clock, so that it can be stopped before it has taken much memory.
pub(crate) struct Turn(Instant);

impl Default for Turn {
    fn default() -> Self {
        Self(Instant::now())
    }
}

impl Turn {
    pub async fn yield_if_over(&mut self) {
        if self.0.elapsed() >= TURN {
            tokio::task::yield_now().await;
            *self = Self::default();
        }
    }
}

/// Tokio keeps the task that was last spawned or woken for the thread that did so, where it waits until the
/// present task does. An empty task takes that place, which frees the other for any idle thread.
pub(crate) fn offer_to_idle_threads() {
    drop(tokio::spawn(async {}));
}

/// The same items, made by a task of its own that stays at most `depth` ahead. They are made on demand
/// until `has_spare_core`, and so are the first few, because a short stream would only wait for the hand-over.
pub(crate) fn ahead<T: Send + 'static>(
    items: BoxStream<'static, Result<T>>,
    depth: usize,
    runtime: Handle,
    has_spare_core: impl Fn() -> bool + Send + 'static,
) -> BoxStream<'static, Result<T>> {
    let (mut items, mut made, mut is_ahead) = (items, 0, false);
    let next = move |context: &mut Context| {
        if !is_ahead && made >= depth && has_spare_core() {
            (items, is_ahead) =
                (in_task(std::mem::replace(&mut items, stream::empty().boxed()), depth, &runtime), true);
        }
        let item = items.poll_next_unpin(context);
        made += usize::from(item.is_ready());
        item
    };
    stream::poll_fn(next).fuse().boxed()
}

fn in_task<T: Send + 'static>(
    mut items: BoxStream<'static, Result<T>>,
    depth: usize,
    runtime: &Handle,
) -> BoxStream<'static, Result<T>> {
    let (sender, mut receiver) = mpsc::channel(depth);
    // A task that another runtime wakes is free for any thread as it is.
    let offer = if runtime.id() == Handle::current().id() { offer_to_idle_threads } else { || {} };
    let _entered = runtime.enter();
    let task = SpawnedTask::spawn(async move {
        while let Some(item) = items.next().await {
            let failed = item.is_err();
            if sender.send(item).await.is_err() || failed {
                break;
            }
            offer();
        }
    });
    let made = stream::poll_fn(move |context| receiver.poll_recv(context)).inspect(move |_| offer());
    // A task that was cut short must not pass for the end of the items.
    let failure = task.join().map(|ended| stream::iter(ended.err().map(|error| Err(error.into()))));
    made.chain(failure.flatten_stream()).boxed()
}

#[cfg(test)]
mod tests {
    use futures::TryStreamExt;

    use super::*;

    #[tokio::test(flavor = "multi_thread")]
    async fn items_keep_their_order_and_a_panic_is_no_end() {
        for count in 0..10 {
            let items = ahead(stream::iter((0..count).map(Ok)).boxed(), 3, Handle::current(), || true);
            assert_eq!(items.try_collect::<Vec<_>>().await.unwrap(), Vec::from_iter(0..count));
        }
        let broken = stream::iter(0..10).map(|number| if number < 7 { Ok(number) } else { panic!("on purpose") });
        assert!(ahead(broken.boxed(), 3, Handle::current(), || true).try_collect::<Vec<_>>().await.is_err());
    }
}
