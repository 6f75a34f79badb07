//! Bytes that outlive a job, on a file system or in an object store.
//!
//! A path is local unless it [is a URL](is_url). The functions of [`files`] take either. Sources and saves need more
//! than whole files, so `io` uses [`objects`] itself.

pub(crate) mod files;
#[cfg(feature = "object-store")]
pub(crate) mod objects;
mod url;

pub(crate) use url::{is_url, looks_like_url, shown};
