//! Calling users' closures, and taking what they return. The traits are here for their messages.

use crate::base::{BoxError, Error, Result};

/// Calls a closure where it is written. The row comes first, so that its type is known inside.
#[inline(always)]
pub fn call<A, R>(row: A, closure: impl Fn(A) -> R) -> R {
    closure(row)
}

/// [`call`] for a closure of two parameters.
#[inline(always)]
pub fn call2<A, B, R>(first: A, second: B, closure: impl Fn(A, B) -> R) -> R {
    closure(first, second)
}

/// What the closure of `filter_map` has returned.
#[inline(always)]
pub fn kept<R>(row: impl Optional<R>) -> Option<R> {
    row.into_option()
}

/// The rows that one row expands into, for `Out::expanded`.
#[inline(always)]
pub fn numbered<I: Iterator>(rows: impl Many<I>) -> std::iter::Enumerate<I> {
    rows.into_rows().enumerate()
}

/// Makes the error of a `try_` operator's closure the job's.
#[inline(always)]
pub fn attempt<U, E: Into<BoxError>>(outcome: impl Fallible<U, E>) -> Result<U> {
    outcome.into_result().map_err(Error::from_closure)
}

#[diagnostic::on_unimplemented(
    message = "the closure of `filter_map` must return an `Option`, but this is `{Self}`",
    label = "not an `Option`",
    note = "to drop the rows that fail, add `.ok()`; to fail the job, use `try_map`"
)]
pub trait Optional<R> {
    fn into_option(self) -> Option<R>;
}

#[diagnostic::do_not_recommend]
impl<R> Optional<R> for Option<R> {
    #[inline(always)]
    fn into_option(self) -> Self {
        self
    }
}

#[diagnostic::on_unimplemented(
    message = "this operator needs any number of rows for each, but gets one `{Self}`",
    label = "cannot be iterated",
    note = "return a `Vec`, an array, an `Option` or an iterator; for one row each, use `map`"
)]
pub trait Many<I> {
    fn into_rows(self) -> I;
}

#[diagnostic::do_not_recommend]
impl<T: IntoIterator> Many<T::IntoIter> for T {
    #[inline(always)]
    fn into_rows(self) -> T::IntoIter {
        self.into_iter()
    }
}

#[diagnostic::on_unimplemented(
    message = "the closure of a `try_` operator must return a `Result`, but this is `{Self}`",
    label = "not a `Result`",
    note = "for an `Option`, add `.ok_or(\"why\")`; if nothing can fail, use the operator without `try_`"
)]
pub trait Fallible<U, E> {
    fn into_result(self) -> Result<U, E>;
}

#[diagnostic::do_not_recommend]
impl<U, E> Fallible<U, E> for Result<U, E> {
    #[inline(always)]
    fn into_result(self) -> Self {
        self
    }
}
