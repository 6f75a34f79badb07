//! The one error type, and the places that it names.

use std::any::Any;
use std::cell::Cell;
use std::fmt;
use std::panic::Location;
use std::path::PathBuf;

/// The result of an action.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What a fallible closure, such as that of [`try_map`](crate::Rdd::try_map), may fail with.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Why a job failed, and where: the operator with its source line, the partition, and the input
/// file and line if they are known.
///
/// `Debug` prints the same sentence as `Display`, so an error returned from `main` reads well.
/// A closure's own error comes back from [`source`](std::error::Error::source).
pub struct Error(Box<Details>);

struct Details {
    kind: ErrorKind,
    message: String,
    source: Option<BoxError>,
    site: Option<Site>,
    partition: Option<usize>,
    origin: Option<Origin>,
    /// It came from another process, so the message has the places already.
    is_retold: bool,
}

/// An error as it travels between processes.
pub(crate) type Told = (ErrorKind, String);

/// The broad cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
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

    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Box::new(Details {
            kind,
            message,
            source: None,
            site: None,
            partition: None,
            origin: None,
            is_retold: false,
        }))
    }

    pub(crate) fn told(&self) -> Told {
        (self.kind(), self.to_string())
    }

    pub(crate) fn retold((kind, text): Told) -> Self {
        let mut error = Self::new(kind, text);
        error.0.is_retold = true;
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
        Self::new(ErrorKind::Closure, error.to_string()).caused_by(error)
    }

    /// Undoes [`Error::unwind_or_panic`], or describes a real panic.
    pub(crate) fn from_panic(payload: Box<dyn Any + Send>) -> Self {
        match payload.downcast::<Self>() {
            Ok(error) => *error,
            Err(payload) => {
                let formatted = payload.downcast_ref::<String>().map(String::as_str);
                let text = formatted.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
                Self::new(ErrorKind::Panic, format!("panicked: {text}"))
            }
        }
    }

    /// Carries this error out through a user's closure, silently if an action is there to catch it. A
    /// program that cannot unwind prints it and aborts.
    #[cold]
    pub(crate) fn unwind_or_panic(self) -> ! {
        if CAN_UNWIND && is_catching() { std::panic::resume_unwind(Box::new(self)) } else { panic!("{self}") }
    }

    pub(crate) fn caused_by(mut self, source: impl Into<BoxError>) -> Self {
        self.0.source = Some(source.into());
        self
    }

    /// Names the operator. As with the other places, the first one given is the most exact, and stays.
    pub(crate) fn at(mut self, site: Site) -> Self {
        self.0.site.get_or_insert(site);
        self
    }

    pub(crate) fn in_partition(mut self, partition: usize) -> Self {
        self.0.partition.get_or_insert(partition);
        self
    }

    pub(crate) fn reading(mut self, origin: Option<Origin>) -> Self {
        self.0.origin = self.0.origin.or(origin);
        self
    }
}

/// False under `panic = "abort"`.
pub(crate) const CAN_UNWIND: bool = cfg!(panic = "unwind");

thread_local! {
    static CATCHING: Cell<bool> = const { Cell::new(false) };
}

/// Runs `body`, turning a panic into an error. All of an action's work runs inside this.
pub(crate) fn catch<R>(body: impl FnOnce() -> Result<R>) -> Result<R> {
    let was_catching = CATCHING.replace(true);
    // Whatever `body` left half-done is thrown away with the task or the action that it ran in.
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(body));
    CATCHING.set(was_catching);
    outcome.unwrap_or_else(|panic| Err(Error::from_panic(panic)))
}

/// Whether this thread is inside [`catch`], and so working for an action.
pub(crate) fn is_catching() -> bool {
    CATCHING.get()
}

/// Treats a reader's wish to stop as success.
pub(crate) fn unless_enough(outcome: Result<()>) -> Result<()> {
    outcome.or_else(|error| if error.kind() == ErrorKind::Enough { Ok(()) } else { Err(error) })
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { message, site, partition, origin, .. } = &*self.0;
        let places = [
            site.map(|site| site.to_string()),
            partition.map(|partition| format!("partition {partition}")),
            origin.as_ref().map(Origin::to_string),
        ];
        let places: Vec<String> = places.into_iter().flatten().collect();
        if places.is_empty() || self.0.is_retold {
            f.write_str(message)
        } else {
            write!(f, "{}: {message}", places.join(", "))
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.0.source.as_deref()?)
    }
}

/// An operator, and where the program calls it.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Site {
    pub(crate) operator: &'static str,
    pub(crate) file: &'static str,
    pub(crate) line: u32,
}

impl Site {
    /// The operator of this name at this line.
    pub const fn new(operator: &'static str, file: &'static str, line: u32) -> Self {
        Self { operator, file, line }
    }

    #[track_caller]
    pub(crate) fn caller(operator: &'static str) -> Self {
        let caller = Location::caller();
        Self::new(operator, caller.file(), caller.line())
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.operator)?;
        if self.file.is_empty() { Ok(()) } else { write!(f, " at {}:{}", self.file, self.line) }
    }
}

/// A line of an input file, counted from 1.
pub(crate) struct Origin {
    pub path: PathBuf,
    pub line: u64,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} line {}", self.path.display(), self.line)
    }
}
