//! Where tests can inject faults.

use std::io;
use std::path::Path;
use std::sync::Arc;

/// A step in the life of a spill file, at which a test can inject a fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SpillStep {
    /// Making a file.
    Create,
    /// Writing an extent.
    Write,
    /// Reading part of an extent.
    Read,
    /// Mapping part of an extent.
    Map,
}

/// Called before each [`SpillStep`]; its error stands in for the system's.
pub(crate) type SpillHook = Arc<dyn Fn(SpillStep) -> io::Result<()> + Send + Sync>;

/// Called before a file or folder is synced; its error stands in for the system's.
pub(crate) type SyncHook = Arc<dyn Fn(&Path) -> io::Result<()> + Send + Sync>;
