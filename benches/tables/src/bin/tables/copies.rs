//! Copies of `lineitem`.

use chrono::NaiveDate;
use rdd_runtime::prelude::*;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use tables::{Answer, Input, scan};

#[derive(Serialize, Deserialize)]
struct Line<Text> {
    l_orderkey: i64,
    l_partkey: i64,
    l_suppkey: i64,
    l_linenumber: i32,
    l_quantity: Decimal,
    l_extendedprice: Decimal,
    l_discount: Decimal,
    l_tax: Decimal,
    l_returnflag: Text,
    l_linestatus: Text,
    l_shipdate: NaiveDate,
    l_commitdate: NaiveDate,
    l_receiptdate: NaiveDate,
    l_shipinstruct: Text,
    l_shipmode: Text,
    l_comment: Text,
}

pub fn to_csv(input: &Input, output: &str) -> Answer {
    scan!(input, "lineitem" as Line<&str> => .save_as_csv(output)).map(|()| Vec::new())
}

pub fn to_json_lines(input: &Input, output: &str) -> Answer {
    scan!(input, "lineitem" as Line<&str> => .save_as_json_lines(output)).map(|()| Vec::new())
}

pub fn to_parquet(input: &Input, output: &str) -> Answer {
    scan!(input, "lineitem" as Line<&str> => .save_as_parquet(with_decimals(output))).map(|()| Vec::new())
}

pub fn sorted_to_parquet(input: &Input, output: &str) -> Answer {
    let sorted = scan!(input, "lineitem" as Line<String> => .sort_by(|line| (line.l_shipdate, line.l_partkey)));
    pipeline!(sorted.borrow_as::<Line<&str>>().save_as_parquet(with_decimals(output))).map(|()| Vec::new())
}

/// Two million rows, into a folder for each day of the year.
pub fn days_to_parquet(input: &Input, output: &str) -> Answer {
    #[derive(Serialize, Deserialize)]
    struct Shipment<'r> {
        day: u32,
        order: i64,
        part: i64,
        price: Decimal,
        comment: &'r str,
    }
    let output = Output::dir(output).partition_by(["day"]).decimal("price", 15, 2);
    scan!(input, "shipments" as Shipment<'_> => .save_as_parquet(output)).map(|()| Vec::new())
}

/// With decimals as TPC-H has them, and as the peers save them.
fn with_decimals(folder: &str) -> Output {
    let decimals = ["l_quantity", "l_extendedprice", "l_discount", "l_tax"];
    decimals.iter().fold(Output::dir(folder), |output, column| output.decimal(column, 15, 2))
}
