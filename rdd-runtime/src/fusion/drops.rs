//! Whether a closure's parameter may outlive its closure, so that later rows can borrow from it.
//!
//! That is harmless for data, but not for a lock's guard, a writer or a transaction. The macro asks
//! `type_of(&parameter).kind()`, and method lookup answers [`Inert`] for the types that it knows as
//! data, and [`Resource`] for all others. The macro's module `inline` shows the code around this.

use std::convert::Infallible;
use std::marker::PhantomData;
use std::ops::{ControlFlow, Deref};
use std::rc::Rc;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// The kind of a value whose drop only frees memory.
#[derive(Clone, Copy)]
pub struct Inert;

/// The kind of a value that must be dropped exactly where Rust drops it.
#[derive(Clone, Copy)]
pub struct Resource;

impl Inert {
    /// The kind of two values together.
    #[inline(always)]
    pub fn and<Kind>(self, other: Kind) -> Kind {
        other
    }

    /// Lets the closure's result go on to the next operator, with the parameters alive.
    #[inline(always)]
    pub fn route<R>(self, made: R) -> ControlFlow<Infallible, R> {
        ControlFlow::Continue(made)
    }
}

impl Resource {
    /// The kind of two values together.
    #[inline(always)]
    pub fn and<Kind>(self, _other: Kind) -> Self {
        self
    }

    /// Parks the closure's result until the parameters have been dropped.
    #[inline(always)]
    pub fn route<R>(self, made: R) -> ControlFlow<Parked<R>, R> {
        ControlFlow::Break(Parked(made))
    }
}

/// What the code of an inlined closure does next.
pub enum Turn<Arguments, Waiting> {
    /// Runs the closure's body.
    Call(Arguments),
    /// Passes on a parked result.
    Resume(Waiting),
}

/// A closure's result, while its parameters are dropped.
pub struct Parked<R>(R);

/// Gives back what `route` has parked. Where nothing is ever parked, the type says so, and the
/// borrow checker then lets the result borrow from the parameters.
pub trait Resume<R> {
    /// The closure's result.
    fn resume(self) -> R;
}

impl<R> Resume<R> for Parked<R> {
    #[inline(always)]
    fn resume(self) -> R {
        self.0
    }
}

impl<R> Resume<R> for Infallible {
    #[inline(always)]
    fn resume(self) -> R {
        match self {}
    }
}

/// Takes the kind of the parameters that the result may borrow from, and that of the parts which
/// Rust would drop after those. The loop drops them before, so they cannot both be resources.
#[inline(always)]
pub fn in_order(_kinds: impl InOrder) {}

#[diagnostic::on_unimplemented(
    message = "`pipeline!` cannot drop the parts of this parameter in Rust's order",
    label = "several parts may own a resource, and the result may borrow from one",
    note = "give the closure a return type, as in `|(a, b)| -> u64 {{ … }}`, which keeps it a real closure"
)]
pub trait InOrder {}

#[diagnostic::do_not_recommend]
impl<Others> InOrder for (Inert, Others) {}

#[diagnostic::do_not_recommend]
impl InOrder for (Resource, Inert) {}

/// Stands for the type of `value`, which can then be moved.
#[inline(always)]
pub fn type_of<T>(_value: &T) -> TypeOf<T, 0> {
    TypeOf(PhantomData)
}

/// `kind` is looked up at one `LEVEL` after another, through `Deref`.
pub struct TypeOf<T, const LEVEL: u8>(PhantomData<fn() -> T>);

/// `Serialize`, with a better message. It is tried first, so a type that is still unknown must have it.
#[diagnostic::on_unimplemented(
    message = "the type of this parameter must be known inside its closure",
    label = "`{Self}` is only inferred later; name it here, or give the closure a return type"
)]
pub trait Serializes {}

#[diagnostic::do_not_recommend]
impl<T: Serialize> Serializes for T {}

macro_rules! kinds {
    ($($level:literal: [$($bounds:tt)*] $type:ty => $kind:ident;)*) => {$(
        impl<$($bounds)*> TypeOf<$type, $level> {
            #[inline(always)]
            pub fn kind(&self) -> $kind {
                $kind
            }
        }
    )*};
}

kinds! {
    0: [T: Serializes] T => Inert;
    1: [T: Copy] T => Inert;
    2: ['de, T: Deserialize<'de>] T => Inert;
    3: [T: ?Sized] &mut T => Inert;
    3: [T: Copy] Vec<T> => Inert;
    3: [T: Serialize + ?Sized] Arc<T> => Inert;
    3: [T: Serialize + ?Sized] Rc<T> => Inert;
    4: [T] T => Resource;
}

macro_rules! levels {
    ($($level:literal => $next:literal),*) => {$(
        impl<T> Deref for TypeOf<T, $level> {
            type Target = TypeOf<T, $next>;

            #[inline(always)]
            fn deref(&self) -> &Self::Target {
                &TypeOf(PhantomData)
            }
        }
    )*};
}

levels!(0 => 1, 1 => 2, 2 => 3, 3 => 4);
