//! Object stores, through the `object_store` crate.
//!
//! A [`Place`] makes requests, as futures. They run on a private runtime, and a task waits for a [`Pending`] one only
//! when it needs the answer. So it can ask ahead of a [download], and go on while its [`Uploads`] are sent.

mod connect;
mod download;
mod errors;
mod list;
mod pending;
mod place;
mod read_ahead;
mod upload;
pub(super) mod whole;

pub(crate) use download::OpenObject;
pub(crate) use list::{Depth, Object, Page};
pub(crate) use pending::{Pending, each_at_once, run, spawn};
pub(crate) use place::Place;
pub(crate) use upload::{SentUpload, Uploads, clear_folder};
#[cfg(feature = "parquet")]
pub(crate) use {download::Download, read_ahead::Stretch};
