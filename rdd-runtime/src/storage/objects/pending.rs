//! Running requests beside the tasks that wait for them.

use std::io;
use std::sync::LazyLock;

use crossbeam::channel::{Receiver, RecvTimeoutError, bounded};
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::runtime::{Builder, Runtime};
use tokio::task::AbortHandle;

use crate::schedule::{POLL_INTERVAL, Waiter};

/// How many of one batch of small requests are made at once.
const AT_ONCE: usize = 64;

/// Our own, so that a program needs none and may have any. Its threads only decrypt and copy.
static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
    let threads = std::thread::available_parallelism().map_or(2, |cores| (cores.get() / 4).clamp(2, 16));
    Builder::new_multi_thread().worker_threads(threads).thread_name("rdd-store").enable_all().build()
});

/// The answer to a request, which is given up when this is dropped.
#[must_use]
pub(crate) struct Pending<T> {
    answer: Receiver<io::Result<T>>,
    request: Option<AbortHandle>,
}

pub(crate) fn spawn<T: Send + 'static>(request: impl Future<Output = io::Result<T>> + Send + 'static) -> Pending<T> {
    let (sender, answer) = bounded(1);
    let request = match &*RUNTIME {
        Ok(runtime) => Some(runtime.spawn(async move { _ = sender.send(request.await) }).abort_handle()),
        Err(error) => sender.send(Err(io::Error::other(error.to_string()))).ok().and(None),
    };
    Pending { answer, request }
}

/// Waits for a request even if the job has stopped, as cleaning up must.
pub(crate) fn run<T: Send + 'static>(request: impl Future<Output = io::Result<T>> + Send + 'static) -> io::Result<T> {
    spawn(request).wait(&Waiter::default())
}

/// Makes many requests, some at a time, and returns their answers in order.
pub(crate) async fn each_at_once<T>(requests: Vec<impl Future<Output = io::Result<T>>>) -> io::Result<Vec<T>> {
    stream::iter(requests).buffered(AT_ONCE).try_collect().await
}

impl<T> Pending<T> {
    /// Fails if the job stops meanwhile.
    pub fn wait(self, waiter: &Waiter) -> io::Result<T> {
        loop {
            match self.answer.recv_timeout(POLL_INTERVAL) {
                Ok(answer) => return answer,
                Err(RecvTimeoutError::Timeout) => waiter.poll().map_err(io::Error::other)?,
                Err(RecvTimeoutError::Disconnected) => return Err(io::Error::other("the store's client has panicked")),
            }
        }
    }

    /// Lets the request run to its end unwatched.
    pub(super) fn detach(mut self) {
        self.request = None;
    }
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        self.request.iter().for_each(AbortHandle::abort);
    }
}
