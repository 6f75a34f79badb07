//! Lineage can be thousands of operators long, so whatever recurses over it grows the stack.

use std::ops::Deref;

/// Runs `body`, on a fresh stack segment if little of this one is left.
#[inline]
pub(crate) fn grow_stack<R>(body: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(512 << 10, 8 << 20, body)
}

/// A link in a long chain, which is dropped under [`grow_stack`].
pub(crate) struct Deep<T>(Option<T>);

impl<T> Deep<T> {
    pub fn new(value: T) -> Self {
        Self(Some(value))
    }
}

impl<T> Deref for Deep<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("only `drop` takes the value")
    }
}

impl<T> Drop for Deep<T> {
    fn drop(&mut self) {
        fn run(drop: &mut dyn FnMut()) {
            grow_stack(drop);
        }
        run(&mut || self.0 = None);
    }
}
