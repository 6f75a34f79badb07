//! A key in a bucket, and the requests about its object. The client tries each again after a fault that may pass.

use std::fmt;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::path::Path as Key;
use object_store::{GetOptions, ObjectStoreExt, PutMode, PutPayload};
use tokio::sync::Semaphore;

use super::Object;
use super::connect::{Bucket, Client, connect};
use super::errors::{describe, is_broken_answer};
use crate::storage::files::if_found;
use crate::storage::url::Url;

/// Enough to hide the delay of thousands of small files.
const MOST_REQUESTS: u64 = 192;
/// The client tries a request again only if it fails before its answer has begun, or if it reads an object.
const TRIES_FOR_A_WHOLE_ANSWER: u32 = 4;

/// Each request of the process has a connection, and so takes one of the files that may be open.
static REQUESTS: LazyLock<Semaphore> = LazyLock::new(|| {
    #[cfg(target_os = "linux")]
    let open_files = rustix::process::getrlimit(rustix::process::Resource::Nofile).current.unwrap_or(u64::MAX);
    #[cfg(not(target_os = "linux"))]
    let open_files = 256;
    Semaphore::new((open_files / 4).clamp(2, MOST_REQUESTS) as usize)
});

/// An object's key, or a folder's, which is what the keys of its objects start with. It has no slash at either end.
#[derive(Clone)]
pub(crate) struct Place {
    bucket: Arc<Bucket>,
    pub key: String,
}

impl Place {
    /// `path` must [be a URL](crate::storage::is_url).
    pub fn of(path: &std::path::Path) -> io::Result<Self> {
        let url = Url::of(path).ok_or_else(|| io::Error::other("it is no URL"))?;
        let names = Vec::from_iter(url.key.split('/').filter(|name| !name.is_empty()));
        Ok(Self { bucket: connect(&url)?, key: names.join("/") })
    }

    /// Another place in the same bucket.
    pub fn with_key(&self, key: impl Into<String>) -> Self {
        Self { bucket: self.bucket.clone(), key: key.into() }
    }

    /// The key of the folder, with the slash that comes before a name in it.
    pub fn prefix(&self) -> String {
        if self.key.is_empty() { String::new() } else { format!("{}/", self.key) }
    }

    pub fn join(&self, name: &str) -> Self {
        self.with_key(self.prefix() + name)
    }

    /// The folder that it is in, and its name.
    pub fn split(&self) -> (Self, &str) {
        let (folder, name) = self.key.rsplit_once('/').unwrap_or(("", &self.key));
        (self.with_key(folder), name)
    }

    /// Makes one request, when its turn has come.
    pub(super) async fn request<'p, T, Answer: Future<Output = object_store::Result<T>>>(
        &'p self,
        request: impl Fn(&'p dyn Client, Key) -> Answer,
    ) -> io::Result<T> {
        let key = Key::parse(&self.key).map_err(|error| describe(error.into()))?;
        let (_turn, mut tries) = (REQUESTS.acquire().await, 1);
        loop {
            match request(&*self.bucket.client, key.clone()).await {
                Err(error) if tries < TRIES_FOR_A_WHOLE_ANSWER && is_broken_answer(&error) => tries += 1,
                outcome => return outcome.map_err(describe),
            }
        }
    }

    /// The object, if there is one.
    pub async fn head(self) -> io::Result<Option<Object>> {
        let found = self.request(|client, key| async move { client.head(&key).await }).await;
        if_found(found.map(Object::from))
    }

    /// A part of the object, as long as it still has this tag.
    pub(super) async fn read_range(self, range: Range<u64>, tag: Option<String>) -> io::Result<Vec<u8>> {
        let len = (range.end - range.start) as usize;
        let options = &GetOptions { range: Some(range.into()), if_match: tag, ..GetOptions::default() };
        self.request(|client, key| async move {
            let (mut body, mut bytes) =
                (client.get_opts(&key, options.clone()).await?.into_stream(), Vec::with_capacity(len));
            while let Some(more) = body.try_next().await? {
                bytes.extend_from_slice(&more);
            }
            Ok(bytes)
        })
        .await
    }

    /// All of a small object, if there is one.
    pub async fn read(self) -> io::Result<Option<Vec<u8>>> {
        if_found(self.request(|client, key| async move { client.get(&key).await?.bytes().await.map(Vec::from) }).await)
    }

    pub async fn put(self, bytes: Vec<u8>) -> io::Result<()> {
        let bytes = &PutPayload::from(bytes);
        self.request(|client, key| async move { client.put(&key, bytes.clone()).await.map(drop) }).await
    }

    /// Returns false if there is an object already.
    pub async fn put_if_new(self, bytes: Vec<u8>) -> io::Result<bool> {
        let bytes = &PutPayload::from(bytes);
        let put = self
            .request(|client, key| async move { client.put_opts(&key, bytes.clone(), PutMode::Create.into()).await });
        match put.await {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            outcome => outcome.map(|_| true),
        }
    }

    pub async fn delete(self) -> io::Result<()> {
        let key = self.key.clone();
        self.delete_all(vec![key]).await
    }

    /// Deletes those of the bucket's objects with these keys that exist.
    pub async fn delete_all(self, keys: Vec<String>) -> io::Result<()> {
        let keys = || stream::iter(keys.clone()).map(|key| Ok(Key::parse(key)?)).boxed();
        let is_done =
            |outcome: &object_store::Result<Key>| matches!(outcome, Ok(_) | Err(object_store::Error::NotFound { .. }));
        self.request(|client, _| {
            let failures = client.delete_stream(keys()).filter(move |outcome| std::future::ready(!is_done(outcome)));
            failures.try_for_each(|_| std::future::ready(Ok(())))
        })
        .await
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.bucket.url, self.key)
    }
}
