//! Panics become errors, and errors can cross a user's closure as panics.

use std::any::Any;
use std::cell::Cell;

use super::{Error, ErrorKind, Result};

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

impl Error {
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
        if CAN_UNWIND && is_catching() { std::panic::resume_unwind(Box::new(self)) } else { panic!("{self:#}") }
    }
}
