//! The client for a bucket, which is set up from the environment.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, LazyLock, Mutex};

use object_store::ObjectStore;
use object_store::list::PaginatedListStore;
use object_store::multipart::MultipartStore;

use super::errors::describe;
use crate::base::lock;
use crate::codec::hash;
use crate::storage::url::Url;

pub(super) trait Client: ObjectStore + MultipartStore + PaginatedListStore {}

impl<C: ObjectStore + MultipartStore + PaginatedListStore> Client for C {}

pub(super) struct Bucket {
    /// Such as `s3://sales`.
    pub url: String,
    pub client: Box<dyn Client>,
}

/// A client keeps its connections and its tokens, so it is used again until the environment changes.
pub(super) fn connect(url: &Url<'_>) -> io::Result<Arc<Bucket>> {
    type Known = HashMap<String, (u64, Arc<Bucket>)>;
    static BUCKETS: LazyLock<Mutex<Known>> = LazyLock::new(Mutex::default);

    let (name, environment) = (format!("{}://{}", url.scheme, url.bucket), hash(Vec::from_iter(std::env::vars_os())));
    let mut buckets = lock(&BUCKETS);
    if let Some((_, bucket)) = buckets.get(&name).filter(|(known, _)| *known == environment) {
        return Ok(bucket.clone());
    }
    let bucket = Arc::new(Bucket { client: client(url, &name).map_err(describe)?, url: name.clone() });
    buckets.insert(name, (environment, bucket.clone()));
    Ok(bucket)
}

fn client(url: &Url<'_>, bucket: &str) -> object_store::Result<Box<dyn Client>> {
    Ok(match url.feature() {
        #[cfg(feature = "s3")]
        Some(("s3", _)) => {
            use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey::*};
            let mut builder = AmazonS3Builder::from_env().with_url(bucket);
            // To Amazon's own tools, too, an endpoint of `http:` is consent enough.
            let endpoint = builder.get_config_value(&S3Endpoint).or(builder.get_config_value(&Endpoint));
            if endpoint.is_some_and(|endpoint| endpoint.starts_with("http://")) {
                builder = builder.with_allow_http(true);
            }
            Box::new(builder.build()?)
        }
        #[cfg(feature = "gcs")]
        Some(("gcs", _)) => {
            Box::new(object_store::gcp::GoogleCloudStorageBuilder::from_env().with_url(bucket).build()?)
        }
        #[cfg(feature = "azure")]
        Some(("azure", _)) => {
            Box::new(object_store::azure::MicrosoftAzureBuilder::from_env().with_url(bucket).build()?)
        }
        _ => unreachable!("`is_url` has refused {bucket}"),
    })
}
