//! Adding numbers.

use ordered_float::OrderedFloat;

use crate::fusion::shape::Owns;
use crate::fusion::{Loop, Push, Sink};
use crate::{Data, Error, ErrorKind, Rdd, Result};

/// A row that [`sum`](Rdd::sum), [`stats`](Rdd::stats) and [`histogram`](Rdd::histogram) work on:
/// a primitive integer or float, or an `OrderedFloat`.
#[diagnostic::on_unimplemented(
    message = "this action needs rows that are numbers, but these rows are `{Self}`",
    note = "`map` the rows to numbers first, or use `fold`"
)]
pub trait Number: Data + Copy {
    /// A running sum, which no rows can overflow.
    #[doc(hidden)]
    type Total: Data + Copy + Default;

    #[doc(hidden)]
    fn total(self) -> Self::Total;

    #[doc(hidden)]
    fn add(a: Self::Total, b: Self::Total) -> Self::Total;

    #[doc(hidden)]
    fn from_total(total: Self::Total) -> Option<Self>;

    #[doc(hidden)]
    fn to_f64(self) -> f64;
}

macro_rules! numbers {
    ($($($type:ty),+ => $total:ty: |$n:ident| $widen:expr, $add:expr, $narrow:expr, $float:expr;)*) => {$($(
        impl Number for $type {
            type Total = $total;

            #[inline(always)]
            fn total(self) -> $total {
                let $n = self;
                $widen
            }

            #[inline(always)]
            fn add(a: $total, b: $total) -> $total {
                $add(a, b)
            }

            fn from_total($n: $total) -> Option<Self> {
                $narrow
            }

            #[inline(always)]
            fn to_f64(self) -> f64 {
                let $n = self;
                $float
            }
        }
    )+)*};
}

numbers! {
    u8, u16, u32, u64, usize, i8, i16, i32, i64, isize => i128:
        |n| n as i128, i128::wrapping_add, n.try_into().ok(), n as f64;
    u128 => (u128, i64): |n| (n, 0), add_wide, (n.1 == 0).then_some(n.0), n as f64;
    i128 => (u128, i64):
        |n| (n as u128, (n >> 127) as i64), add_wide, (n.1 == (n.0 as i128 >> 127) as i64).then_some(n.0 as i128), n as f64;
    f32, f64 => Self: |n| n, std::ops::Add::add, Some(n), n.into();
    OrderedFloat<f32>, OrderedFloat<f64> => Self: |n| n, std::ops::Add::add, Some(n), n.0.into();
}

/// Adds numbers of 192 bits, each given as its low and its high part.
#[inline(always)]
fn add_wide(a: (u128, i64), b: (u128, i64)) -> (u128, i64) {
    let (low, carry) = a.0.overflowing_add(b.0);
    (low, a.1 + b.1 + i64::from(carry))
}

impl<T: Number> Rdd<'_, T> {
    /// The sum of the rows, or zero if there are none.
    ///
    /// An integer sum that does not fit the rows' type is an error. Floats are added in order within
    /// each partition, so the same partitions always give the same bits.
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

impl<T, W> Loop<'_, T, Sum<W>> {
    pub fn sum(self) -> Result<T>
    where
        T: Number<Total = W>,
        W: Data + Default,
    {
        self.action(
            || Sum(W::default()),
            |sink| sink.0,
            |totals| {
                T::from_total(totals.into_iter().fold(W::default(), T::add)).ok_or_else(|| {
                    let message = format!(
                        "the sum does not fit in `{}`; map the rows to a wider type",
                        std::any::type_name::<T>()
                    );
                    Error::new(ErrorKind::Overflow, message)
                })
            },
        )
    }
}

pub struct Sum<W>(W);

impl<W> Sink for Sum<W> {}

impl<Sh: Owns<R, Owned: Number<Total = W>>, R, W: Copy> Push<Sh, R> for Sum<W> {
    #[inline(always)]
    fn push(&mut self, row: R) -> Result<()> {
        self.0 = <Sh::Owned>::add(self.0, Sh::own(row).total());
        Ok(())
    }
}
