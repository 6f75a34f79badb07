//! What an [`Output`] can say about Parquet's columns.

use crate::io::Output;

/// The most digits that Spark, DuckDB and Polars have in a decimal.
const MAX_PRECISION: u8 = 38;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct ColumnOptions {
    pub(super) decimals: Vec<(String, Digits)>,
    pub(super) rounds: bool,
    pub(super) has_nanoseconds: bool,
}

/// The type of a decimal column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Digits {
    pub precision: u8,
    pub scale: u8,
}

impl Digits {
    pub const OF_DECIMALS: Self = Self { precision: MAX_PRECISION, scale: 18 };
    pub const OF_INTEGERS: Self = Self { precision: MAX_PRECISION, scale: 0 };
}

impl ColumnOptions {
    pub(super) fn check(&self) -> Result<(), String> {
        let is_bad =
            |digits: &Digits| !(1..=MAX_PRECISION).contains(&digits.precision) || digits.scale > digits.precision;
        match self.decimals.iter().find(|(_, digits)| is_bad(digits)) {
            Some((column, _)) => Err(format!(
                "the decimal `{column}` needs a precision from 1 to {MAX_PRECISION}, and no larger a scale"
            )),
            None => Ok(()),
        }
    }

    pub(super) fn digits_of(&self, path: &str) -> Option<Digits> {
        self.decimals.iter().rev().find(|(column, _)| column == path).map(|&(_, digits)| digits)
    }
}

/// Options for [`save_as_parquet`](crate::Rdd::save_as_parquet). They need the feature `parquet`.
impl Output {
    /// Saves a column of decimals with `precision` digits, of which `scale` come after the point. Without this, it is
    /// `DECIMAL(38, 18)`. A field of a nested struct is named as in `"order.net"`, also inside a list or a map.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// let output = Output::dir("sales").decimal("net", 18, 2);
    /// ```
    pub fn decimal(mut self, column: &str, precision: u8, scale: u8) -> Self {
        self.columns.decimals.push((column.to_owned(), Digits { precision, scale }));
        self
    }

    /// Rounds values that have finer digits than their column, which are otherwise an error. A decimal goes to the
    /// nearest, with halves away from zero, and a time or a timestamp goes down.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// let output = Output::dir("sales").decimal("net", 18, 2).round();
    /// ```
    pub fn round(mut self) -> Self {
        self.columns.rounds = true;
        self
    }

    /// Saves times and timestamps in nanoseconds, and not in microseconds. The years must then be from 1678 to 2261,
    /// and Spark cannot read them.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// let output = Output::dir("ticks").nanoseconds();
    /// ```
    pub fn nanoseconds(mut self) -> Self {
        self.columns.has_nanoseconds = true;
        self
    }
}
