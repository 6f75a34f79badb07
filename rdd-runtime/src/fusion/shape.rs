//! How a row that holds references becomes an owned one.
//!
//! A shape is a type without data that mirrors a row: `(&str, u64)` has the shape `(Lent, Own)`.
//! The macro finds it by method lookup on a [`Probe`], part by part. A trait with one impl per row
//! type would do the same in principle, but it stops `(word, 1)` from inferring its integer.
//!
//! A row hashes and serializes exactly as its owned form does, since references and tuples add
//! nothing to either. So sinks need the shape only to compare a row or to keep it.

use std::borrow::Borrow;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::ops::Deref;

use serde::{Serialize, Serializer};

use crate::base::{Equivalent, IntoKey};

/// A row of type `R` stands for an `Owned`.
pub trait Shape<R> {
    type Owned;
}

/// A row can become what it stands for.
pub trait Owns<R>: Shape<R> {
    /// Whether any part of the row is a reference, so that owning it may allocate.
    const LENDS: bool;

    fn own(row: R) -> Self::Owned;

    /// Like `*target = own(row)`, in the memory that `target` has.
    fn own_into(row: R, target: &mut Self::Owned);
}

/// A row can be compared with an owned one.
pub trait Compares<R>: Owns<R> {
    fn same(row: &R, owned: &Self::Owned) -> bool;
}

/// The row is its own owned form.
#[derive(Clone, Copy, Default)]
pub struct Own;

/// The row is a reference, and becomes owned by `ToOwned`.
#[derive(Clone, Copy, Default)]
pub struct Lent;

/// The row is a reference to a reference.
#[derive(Clone, Copy, Default)]
pub struct LentTwice;

/// The row is a reference to one of shape `Sh`, which the sink will only encode.
#[derive(Clone, Copy, Default)]
pub struct Shown<Sh>(pub Sh);

impl<R> Shape<R> for Own {
    type Owned = R;
}

impl<R> Owns<R> for Own {
    const LENDS: bool = false;

    #[inline(always)]
    fn own(row: R) -> R {
        row
    }

    #[inline(always)]
    fn own_into(row: R, target: &mut R) {
        *target = row;
    }
}

impl<R: PartialEq> Compares<R> for Own {
    #[inline(always)]
    fn same(row: &R, owned: &R) -> bool {
        row == owned
    }
}

macro_rules! references {
    ($($shape:ident: $row:ty),*) => {$(
        impl<B: ToOwned + ?Sized> Shape<$row> for $shape {
            type Owned = B::Owned;
        }

        impl<B: ToOwned + ?Sized> Owns<$row> for $shape {
            const LENDS: bool = true;

            #[inline(always)]
            fn own(row: $row) -> B::Owned {
                B::to_owned(row)
            }

            #[inline(always)]
            fn own_into(row: $row, target: &mut B::Owned) {
                B::clone_into(row, target);
            }
        }

        impl<B: ToOwned + PartialEq + ?Sized> Compares<$row> for $shape {
            #[inline(always)]
            fn same(row: &$row, owned: &B::Owned) -> bool {
                B::eq(row, owned.borrow())
            }
        }
    )*};
}

references!(Lent: &B, LentTwice: &&B);

impl<R, Sh: Shape<R>> Shape<&R> for Shown<Sh> {
    type Owned = Sh::Owned;
}

/// A key with its shape, which can search a table of owned keys.
pub(crate) struct Shaped<Sh, R>(R, PhantomData<Sh>);

impl<Sh, R> Shaped<Sh, R> {
    #[inline(always)]
    pub fn new(key: R) -> Self {
        Self(key, PhantomData)
    }
}

impl<Sh: Compares<R>, R: Hash> Equivalent<Sh::Owned> for Shaped<Sh, R> {
    #[inline(always)]
    fn is(&self, key: &Sh::Owned) -> bool {
        Sh::same(&self.0, key)
    }
}

impl<Sh: Compares<R>, R: Hash> IntoKey<Sh::Owned> for Shaped<Sh, R> {
    #[inline(always)]
    fn into_key(self) -> Sh::Owned {
        Sh::own(self.0)
    }
}

impl<Sh, R: Hash> Hash for Shaped<Sh, R> {
    #[inline(always)]
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl<Sh, R: Serialize> Serialize for Shaped<Sh, R> {
    #[inline(always)]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // This way the codec sees the key's type, which may be a known one.
        serializer.serialize_newtype_struct("Shaped", &self.0)
    }
}

/// The shape that `find` works out for `row`. It is only type-checked, never called.
#[inline(always)]
pub fn shape_of<R, Sh: Default>(_row: &R, _find: impl FnOnce(Probe<R, 0>) -> Sh) -> Sh {
    Sh::default()
}

/// Asks what `R` is. `split` is looked up at one `LEVEL` after another, through `Deref`, and gives
/// something that can `join` the shapes of the parts, followed by a probe for each of six parts.
pub struct Probe<R, const LEVEL: u8>(PhantomData<R>);

type Part<R = ()> = Probe<R, 0>;
type Whole<Sh> = (Sh, Part, Part, Part, Part, Part, Part);

/// Tried first. A type that is still unknown then waits to be inferred, instead of being taken for
/// a reference.
#[diagnostic::on_unimplemented(
    message = "the type of these rows must be known where the loop ends",
    label = "`{Self}` is only inferred later; name it here, as in `parse::<u32>()`"
)]
pub trait Plain {}

macro_rules! plain {
    ($($type:ty)*) => {$(impl Plain for $type {})*};
}

plain!(() bool char String u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64);

macro_rules! probes {
    ($([$($bounds:tt)*] $row:ty, $level:literal => $split:ty;)*) => {$(
        impl<$($bounds)*> Probe<$row, $level> {
            pub fn split(&self) -> $split {
                unreachable!()
            }
        }
    )*};
}

probes! {
    [R: Plain] R, 0 => Whole<Own>;
    [B: ToOwned + ?Sized] &&B, 1 => Whole<LentTwice>;
    [B: ToOwned + ?Sized] &B, 2 => Whole<Lent>;
    [A, B] (A, B), 2 => (Tuple<2>, Part<A>, Part<B>, Part, Part, Part, Part);
    [A, B, C] (A, B, C), 2 => (Tuple<3>, Part<A>, Part<B>, Part<C>, Part, Part, Part);
    [A, B, C, D] (A, B, C, D), 2 => (Tuple<4>, Part<A>, Part<B>, Part<C>, Part<D>, Part, Part);
    [A, B, C, D, E] (A, B, C, D, E), 2 => (Tuple<5>, Part<A>, Part<B>, Part<C>, Part<D>, Part<E>, Part);
    [A, B, C, D, E, F] (A, B, C, D, E, F), 2 => (Tuple<6>, Part<A>, Part<B>, Part<C>, Part<D>, Part<E>, Part<F>);
    [R] R, 3 => Whole<Own>;
}

macro_rules! levels {
    ($($level:literal => $next:literal),*) => {$(
        impl<R> Deref for Probe<R, $level> {
            type Target = Probe<R, $next>;

            fn deref(&self) -> &Self::Target {
                &Probe(PhantomData)
            }
        }
    )*};
}

levels!(0 => 1, 1 => 2, 2 => 3);

/// Joins the shapes of a tuple of `N` parts. Where the macro looks no deeper, it is `Own`.
pub struct Tuple<const N: usize>;

macro_rules! joins {
    ($($joiner:ty => $joined:ty, $leaf:ty;)*) => {$(
        impl $joiner {
            /// The shape of a row with these parts.
            pub fn join<A, B, C, D, E, F>(self, _parts: (A, B, C, D, E, F)) -> $joined {
                unreachable!()
            }

            /// The shape of a row whose parts are not looked at.
            pub fn leaf(self) -> $leaf {
                unreachable!()
            }
        }
    )*};
}

joins! {
    Own => Own, Own;
    Lent => Lent, Lent;
    LentTwice => LentTwice, LentTwice;
    Tuple<2> => (A, B), Own;
    Tuple<3> => (A, B, C), Own;
    Tuple<4> => (A, B, C, D), Own;
    Tuple<5> => (A, B, C, D, E), Own;
    Tuple<6> => (A, B, C, D, E, F), Own;
}

macro_rules! tuples {
    ($(($($index:tt $shape:ident $part:ident),*))*) => {$(
        impl<$($shape: Shape<$part>, $part),*> Shape<($($part,)*)> for ($($shape,)*) {
            type Owned = ($($shape::Owned,)*);
        }

        impl<$($shape: Owns<$part>, $part),*> Owns<($($part,)*)> for ($($shape,)*) {
            const LENDS: bool = $($shape::LENDS)||*;

            #[inline(always)]
            fn own(row: ($($part,)*)) -> Self::Owned {
                ($($shape::own(row.$index),)*)
            }

            #[inline(always)]
            fn own_into(row: ($($part,)*), target: &mut Self::Owned) {
                $($shape::own_into(row.$index, &mut target.$index);)*
            }
        }

        impl<$($shape: Compares<$part>, $part),*> Compares<($($part,)*)> for ($($shape,)*) {
            #[inline(always)]
            fn same(row: &($($part,)*), owned: &Self::Owned) -> bool {
                $($shape::same(&row.$index, &owned.$index))&&*
            }
        }
    )*};
}

tuples! {
    (0 SA A, 1 SB B)
    (0 SA A, 1 SB B, 2 SC C)
    (0 SA A, 1 SB B, 2 SC C, 3 SD D)
    (0 SA A, 1 SB B, 2 SC C, 3 SD D, 4 SE E)
    (0 SA A, 1 SB B, 2 SC C, 3 SD D, 4 SE E, 5 SF F)
}
