//! What one column costs to read, by its type. Each job does as little as it can with the values.

use std::hint::black_box;

use chrono::NaiveDate;
use rdd_runtime::prelude::*;
use rust_decimal::Decimal;
use serde::Deserialize;
use tables::{Answer, Input, scan};

macro_rules! column_jobs {
    ($($job:ident: $column:ident as $type:ty;)*) => {$(
        pub fn $job(input: &Input) -> Answer {
            #[derive(Deserialize)]
            struct Line {
                $column: $type,
            }
            let count = scan!(input, "lineitem" as Line => .map(|line| _ = black_box(line.$column)).count())?;
            Ok(vec![count.to_string()])
        }
    )*};
}

// Parquet has a dictionary for each of these columns.
column_jobs! {
    integer: l_suppkey as i64;
    date: l_shipdate as NaiveDate;
    decimal: l_quantity as Decimal;
}
