//! The one error type.

use std::borrow::Cow;
use std::error::Error as StdError;
use std::path::Path;
use std::{fmt, io};

use serde::{Deserialize, Serialize};

use super::{Origin, Site};

/// The result of an action.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What a fallible closure, such as that of [`try_map`](crate::Rdd::try_map), may fail with.
pub type BoxError = Box<dyn StdError + Send + Sync>;

/// Why a job failed, and where: the operator with its source line, the partition, and the input
/// file and line if they are known.
///
/// An error of the operating system is the [`source`](StdError::source), as an [`io::Error`]. A closure's
/// own error is quoted in the message, and [`downcast_ref`](Self::downcast_ref) gives it back. So a
/// reporter such as `anyhow` prints each cause once.
///
/// `{:#}` adds the sources to the message. So does `Debug`, so an error returned from `main` reads well.
///
/// # Examples
/// ```
/// # use rdd_runtime::prelude::*;
/// # let cx = RddContext::new()?;
/// # let temporary = tempfile::tempdir().unwrap();
/// # let path = temporary.path().join("numbers.txt");
/// std::fs::write(&path, "1\nx\n")?;
/// let error = pipeline!(cx.text_file(&path).partitions(1).try_map(str::parse::<u8>).sum()).unwrap_err();
/// assert_eq!((error.operator(), error.partition()), (Some("try_map"), Some(0)));
/// assert_eq!((error.file(), error.line()), (Some(path.as_path()), Some(2)));
/// assert!(error.downcast_ref::<std::num::ParseIntError>().is_some());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Error(Box<Details>);

struct Details {
    kind: ErrorKind,
    message: String,
    cause: Option<Cause>,
    places: Places,
}

enum Cause {
    /// An error of the operating system, whose text the message leaves out.
    System(io::Error),
    /// Any other error, whose text the message has.
    Quoted(BoxError),
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Places {
    call: Option<Call>,
    partition: Option<usize>,
    origin: Option<Origin>,
}

/// A [`Site`] that can be sent to another process.
#[derive(Clone, Serialize, Deserialize)]
struct Call {
    operator: Cow<'static, str>,
    file: Cow<'static, str>,
    line: u32,
}

/// An error as it travels between processes. A closure's own error travels only as text.
#[derive(Serialize, Deserialize)]
pub(crate) struct RemoteError {
    kind: ErrorKind,
    message: String,
    system_code: Option<i32>,
    places: Places,
}

/// The broad cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting of the context has a bad value.
    Setting,
    /// An operator was given a bad argument, or used where it cannot work.
    Usage,
    /// An input is missing, unreadable or malformed.
    Input,
    /// A save could not be written, or its format cannot hold a row.
    Output,
    /// The program of [`pipe`](crate::Rdd::pipe) could not start, or failed.
    Program,
    /// A spill file could not be made, written or read.
    Spill,
    /// A row could not be serialized or deserialized.
    Codec,
    /// A closure returned an error.
    Closure,
    /// A closure, or a trait method of a row, panicked.
    Panic,
    /// The action needs a row and there is none.
    Empty,
    /// An integer sum does not fit its type.
    Overflow,
    /// The action was stopped through a [`Canceller`](crate::Canceller).
    Cancelled,
    /// A process of the cluster is lost, missing, or differs from the others.
    Cluster,
    /// Not a failure: whoever reads the rows wants no more. It never leaves an action.
    #[doc(hidden)]
    Enough,
}

impl Error {
    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The name of the operator that failed, such as `try_map`.
    pub fn operator(&self) -> Option<&str> {
        Some(&self.0.places.call.as_ref()?.operator)
    }

    /// The source file and line at which the program calls that operator.
    pub fn call_site(&self) -> Option<(&str, u32)> {
        let call = self.0.places.call.as_ref().filter(|call| !call.file.is_empty())?;
        Some((&call.file, call.line))
    }

    /// The partition whose task failed.
    pub fn partition(&self) -> Option<usize> {
        self.0.places.partition
    }

    /// The input file that has the row to blame.
    pub fn file(&self) -> Option<&Path> {
        Some(Path::new(&self.0.places.origin.as_ref()?.path))
    }

    /// The line of [`file`](Self::file) that has the row to blame, from 1. In Parquet, the row's number.
    pub fn line(&self) -> Option<u64> {
        Some(self.0.places.origin.as_ref()?.line)
    }

    /// The cause, if it is an `E`: a closure's own error, a [`BadRecord`](crate::BadRecord) or an [`io::Error`].
    ///
    /// On a cluster, only the process where it happened has a closure's error or a bad record.
    pub fn downcast_ref<E: StdError + 'static>(&self) -> Option<&E> {
        match self.0.cause.as_ref()? {
            Cause::System(cause) => (cause as &dyn StdError).downcast_ref(),
            Cause::Quoted(cause) => cause.downcast_ref(),
        }
    }

    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details { kind, message: message.into(), cause: None, places: Places::default() }))
    }

    /// An error that reads "`what_failed`: `cause`".
    #[cold]
    pub(crate) fn because(kind: ErrorKind, what_failed: &dyn fmt::Display, cause: BoxError) -> Self {
        // A reader or a writer that has waited in vain says so as an `io::Error`.
        let inner = cause.downcast_ref::<io::Error>().and_then(|cause| cause.get_ref()?.downcast_ref::<Self>());
        if inner.is_some_and(|inner| inner.kind() == ErrorKind::Cancelled) {
            return Self::cancelled();
        }
        let system_code = cause.downcast_ref::<io::Error>().and_then(io::Error::raw_os_error);
        let Some(code) = system_code else {
            return Self::new(kind, format!("{what_failed}: {cause}")).quoting(cause);
        };
        let mut error = Self::new(kind, format!("{what_failed}: {}", in_plain_words(code)));
        error.0.cause = Some(Cause::System(io::Error::from_raw_os_error(code)));
        error
    }

    pub(crate) fn usage(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    #[cold]
    pub(crate) fn cancelled() -> Self {
        Self::new(ErrorKind::Cancelled, "the action was cancelled")
    }

    #[cold]
    pub(crate) fn enough() -> Self {
        Self::new(ErrorKind::Enough, "no more rows are wanted")
    }

    /// Wraps the error that a user's closure returned.
    #[cold]
    pub(crate) fn from_closure(error: impl Into<BoxError>) -> Self {
        let error = error.into();
        Self::new(ErrorKind::Closure, error.to_string()).quoting(error)
    }

    /// Keeps `cause`, whose text the message already has.
    pub(crate) fn quoting(mut self, cause: BoxError) -> Self {
        self.0.cause = Some(Cause::Quoted(cause));
        self
    }

    /// Adds what the user can do about it.
    pub(crate) fn advising(mut self, advice: &str) -> Self {
        self.0.message = format!("{}; {advice}", self.0.message);
        self
    }

    /// Names the operator. As with the other places, the first one given is the most exact, and stays.
    pub(crate) fn at(mut self, Site { operator, file, line }: Site) -> Self {
        self.0.places.call.get_or_insert(Call { operator: operator.into(), file: file.into(), line });
        self
    }

    pub(crate) fn in_partition(mut self, partition: usize) -> Self {
        self.0.places.partition.get_or_insert(partition);
        self
    }

    pub(crate) fn reading(mut self, origin: Option<Origin>) -> Self {
        self.0.places.origin = self.0.places.origin.or(origin);
        self
    }

    pub(crate) fn to_remote(&self) -> RemoteError {
        let Details { kind, message, cause, places } = &*self.0;
        let system_code = if let Some(Cause::System(cause)) = cause { cause.raw_os_error() } else { None };
        RemoteError { kind: *kind, message: message.clone(), system_code, places: places.clone() }
    }

    pub(crate) fn from_remote(RemoteError { kind, message, system_code, places }: RemoteError) -> Self {
        let cause = system_code.map(|code| Cause::System(io::Error::from_raw_os_error(code)));
        Self(Box::new(Details { kind, message, cause, places }))
    }
}

/// Keeps a message useful to a program that does not print the sources.
fn in_plain_words(system_code: i32) -> String {
    match io::Error::from_raw_os_error(system_code).kind() {
        io::ErrorKind::NotFound => "it does not exist".to_owned(),
        io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => "that is not allowed".to_owned(),
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "the disk is full".to_owned(),
        io::ErrorKind::NotADirectory => "a part of its path is no folder".to_owned(),
        io::ErrorKind::IsADirectory => "it is a folder".to_owned(),
        _ => format!("the system reports error {system_code}"),
    }
}

/// Treats a reader's wish to stop as success.
pub(crate) fn unless_enough(outcome: Result<()>) -> Result<()> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::Enough => Ok(()),
        outcome => outcome,
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut places = Vec::new();
        if let Some(operator) = self.operator() {
            places.push(match self.call_site() {
                Some((file, line)) => format!("{operator} at {file}:{line}"),
                None => operator.to_owned(),
            });
        }
        if let Some(partition) = self.partition() {
            places.push(format!("partition {partition}"));
        }
        if let Some(Origin { path, line }) = &self.0.places.origin {
            places.push(format!("{} line {line}", path.display()));
        }
        if !places.is_empty() {
            write!(f, "{}: ", places.join(", "))?;
        }
        f.write_str(&self.0.message)?;
        if f.alternate() {
            for source in std::iter::successors(self.source(), |source| (*source).source()) {
                write!(f, ": {source}")?;
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:#}")
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        match self.0.cause.as_ref()? {
            Cause::System(cause) => Some(cause),
            Cause::Quoted(cause) if self.kind() == ErrorKind::Closure => cause.source(),
            // The libraries that read and write files put the text of their sources in their own.
            Cause::Quoted(_) => None,
        }
    }
}
