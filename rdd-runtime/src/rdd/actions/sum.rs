//! Adding numbers.

use std::marker::PhantomData;

use ordered_float::OrderedFloat;
use serde::{Deserialize, Serialize};

use crate::base::{Data, Error, ErrorKind, Result};
use crate::fusion::shape::{Own, Owns};
use crate::fusion::{Loop, Push, Replay, Sink, push_each};
use crate::rdd::Rdd;

/// A row that [`sum`](Rdd::sum), [`stats`](Rdd::stats) and [`histogram`](Rdd::histogram) work on:
/// a primitive integer or float, or an `OrderedFloat`.
#[diagnostic::on_unimplemented(
    message = "this action needs rows that are numbers, but these rows are `{Self}`",
    note = "`map` the rows to numbers first, or use `fold`"
)]
pub trait Number: Data + Copy {
    /// A running sum.
    #[doc(hidden)]
    type Total: Total<Self>;

    #[doc(hidden)]
    fn to_f64(self) -> f64;
}

pub trait Total<T>: Data + Default {
    fn add(&mut self, row: T);

    /// Must be called before 2³² rows have been added since the last time.
    #[inline(always)]
    fn carry(&mut self) {}

    fn merge(self, later: Self) -> Self;

    /// Returns `None` if the sum does not fit.
    fn finish(self) -> Option<T>;
}

/// The sum of integers of up to 64 bits. Their halves are added apart, so that no row needs a check
/// for overflow, and the loop can be vectorised.
#[derive(Default, Serialize, Deserialize)]
pub struct Halves {
    low: u64,
    high: i64,
    carried: i128,
}

impl<T: Copy + TryFrom<i128> + TryInto<i128>> Total<T> for Halves {
    #[inline(always)]
    fn add(&mut self, row: T) {
        let row: i128 = row.try_into().unwrap_or_default();
        self.low += u64::from(row as u32);
        self.high += (row >> 32) as i64;
    }

    #[inline(always)]
    fn carry(&mut self) {
        *self = Self { low: 0, high: 0, carried: self.sum() };
    }

    fn merge(self, later: Self) -> Self {
        Self { low: 0, high: 0, carried: self.sum() + later.sum() }
    }

    fn finish(self) -> Option<T> {
        self.sum().try_into().ok()
    }
}

impl Halves {
    #[inline(always)]
    fn sum(&self) -> i128 {
        self.carried + (i128::from(self.high) << 32) + i128::from(self.low)
    }
}

/// The sum of integers of 128 bits: what is left after wrapping around, and how often it has.
#[derive(Default, Serialize, Deserialize)]
pub struct Wrapped<T>(T, i64);

/// The sum of floats, in order. It is an `f64` for `f32`s too, in which adding 1 to 2²⁴ changes nothing.
#[derive(Default, Serialize, Deserialize)]
pub struct Floats(f64);

macro_rules! floats {
    ($($type:ty => $primitive:ty),*) => {$(
        impl Total<$type> for Floats {
            #[inline(always)]
            fn add(&mut self, row: $type) {
                self.0 += row.to_f64();
            }

            fn merge(self, later: Self) -> Self {
                Self(self.0 + later.0)
            }

            fn finish(self) -> Option<$type> {
                Some((self.0 as $primitive).into())
            }
        }
    )*};
}

floats!(f32 => f32, f64 => f64, OrderedFloat<f32> => f32, OrderedFloat<f64> => f64);

macro_rules! wrapped {
    ($($type:ty),*) => {$(
        impl Total<$type> for Wrapped<$type> {
            #[inline(always)]
            fn add(&mut self, row: $type) {
                let (sum, wrapped) = self.0.overflowing_add(row);
                *self = Self(sum, self.1 + i64::from(wrapped) * if row > 0 { 1 } else { -1 });
            }

            fn merge(mut self, later: Self) -> Self {
                self.add(later.0);
                Self(self.0, self.1 + later.1)
            }

            fn finish(self) -> Option<$type> {
                (self.1 == 0).then_some(self.0)
            }
        }
    )*};
}

wrapped!(u128, i128);

macro_rules! numbers {
    ($($($type:ty),+ => $total:ty, |$n:ident| $float:expr;)*) => {$($(
        impl Number for $type {
            type Total = $total;

            #[inline(always)]
            fn to_f64(self) -> f64 {
                let $n = self;
                $float
            }
        }
    )+)*};
}

numbers! {
    u8, u16, u32, u64, usize, i8, i16, i32, i64, isize => Halves, |n| n as f64;
    u128, i128 => Wrapped<Self>, |n| n as f64;
    f32, f64 => Floats, |n| n as f64;
    OrderedFloat<f32>, OrderedFloat<f64> => Floats, |n| n.into_inner().to_f64();
}

impl<T: Number> Rdd<'_, T> {
    /// The sum of the rows, or zero if there are none.
    ///
    /// An integer sum that does not fit the rows' type is an error. Floats are added as `f64`s, in order
    /// within each partition, so the same partitions always give the same bits.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// assert_eq!(cx.parallelize([1.5, 2.0]).sum()?, 3.5);
    /// assert!(cx.parallelize([200u8, 100]).sum().is_err());
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn sum(&self) -> Result<T> {
        self.to("sum").sum()
    }
}

impl<T, W: Total<T>> Loop<'_, T, Sum<T, W>> {
    pub fn sum(self) -> Result<T>
    where
        T: Number<Total = W>,
    {
        let overflow = || {
            let name = std::any::type_name::<T>();
            Error::new(ErrorKind::Overflow, format!("the sum does not fit in `{name}`; map the rows to a wider type"))
        };
        let start = || Sum(W::default(), PhantomData);
        self.action(start, |sink| sink.0, W::merge, |total| total.finish().ok_or_else(overflow))
    }
}

pub struct Sum<T, W>(W, PhantomData<fn(T)>);

impl<T, W: Total<T>> Sink for Sum<T, W> {
    type Recording = Vec<T>;

    #[inline(always)]
    fn pause(&mut self) -> Result<()> {
        self.0.carry();
        Ok(())
    }
}

impl<T: Send, W: Total<T>> Replay for Sum<T, W> {
    fn blank(&self) -> Option<Self::Recording> {
        Some(Vec::new())
    }

    fn replay(&mut self, rows: Self::Recording) -> Result<()> {
        push_each::<Own, _>(self, rows)
    }
}

impl<Sh: Owns<R>, R, W: Total<Sh::Owned>> Push<Sh, R> for Sum<Sh::Owned, W> {
    #[inline(always)]
    fn push(&mut self, row: R) -> Result<()> {
        self.0.add(Sh::own(row));
        Ok(())
    }

    fn record(rows: &mut Self::Recording, row: R) -> Result<()> {
        rows.push(Sh::own(row));
        Ok(())
    }
}
