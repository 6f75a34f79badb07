//! Copies of `lineitem`.

use chrono::NaiveDate;
use rdd_runtime::prelude::*;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::Answer;
use crate::input::Input;

#[derive(Serialize, Deserialize)]
struct Line<'r> {
    l_orderkey: i64,
    l_partkey: i64,
    l_suppkey: i64,
    l_linenumber: i32,
    l_quantity: Decimal,
    l_extendedprice: Decimal,
    l_discount: Decimal,
    l_tax: Decimal,
    l_returnflag: &'r str,
    l_linestatus: &'r str,
    l_shipdate: NaiveDate,
    l_commitdate: NaiveDate,
    l_receiptdate: NaiveDate,
    l_shipinstruct: &'r str,
    l_shipmode: &'r str,
    l_comment: &'r str,
}

pub fn to_csv(input: &Input, output: &str) -> Answer {
    scan!(input, "lineitem" as Line<'_> => .save_as_csv(output)).map(|()| Vec::new())
}

pub fn to_json_lines(input: &Input, output: &str) -> Answer {
    scan!(input, "lineitem" as Line<'_> => .save_as_json_lines(output)).map(|()| Vec::new())
}

pub fn to_parquet(input: &Input, output: &str) -> Answer {
    // As TPC-H has them, and as the peers save them.
    let decimals = ["l_quantity", "l_extendedprice", "l_discount", "l_tax"];
    let output = decimals.iter().fold(Output::dir(output), |output, column| output.decimal(column, 15, 2));
    scan!(input, "lineitem" as Line<'_> => .save_as_parquet(output)).map(|()| Vec::new())
}
