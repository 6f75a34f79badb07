//! Queries about orders.

use std::cmp::Reverse;

use chrono::NaiveDate;
use foldhash::{HashMap, HashSet};
use rdd_runtime::prelude::*;
use rust_decimal::{Decimal, dec};
use serde::Deserialize;
use tables::{Answer, Input, date};

use crate::lookups::discounted;

/// Shipping priority.
pub fn q3(input: &Input) -> Answer {
    #[derive(Deserialize)]
    struct Customer<'r> {
        c_custkey: i64,
        c_mktsegment: &'r str,
    }
    #[derive(Deserialize)]
    struct Order {
        o_orderkey: i64,
        o_custkey: i64,
        o_orderdate: NaiveDate,
        o_shippriority: i32,
    }
    #[derive(Deserialize)]
    struct Line {
        l_orderkey: i64,
        l_extendedprice: Decimal,
        l_discount: Decimal,
    }
    const DAY: NaiveDate = date(1995, 3, 15);
    let customers = HashSet::from_iter(scan!(input, "customer" as Customer<'_> =>
        .filter(|customer| customer.c_mktsegment == "BUILDING")
        .map(|customer| customer.c_custkey)
        .collect())?);
    let orders = scan!(input, "orders" as Order =>
        .within("o_orderdate", ..DAY)
        .filter(|order| customers.contains(&order.o_custkey))
        .map(|order| (order.o_orderkey, (order.o_orderdate, order.o_shippriority))));
    let top = scan!(input, "lineitem" as Line =>
        .within("l_shipdate", date(1995, 3, 16)..)
        .map(|line| (line.l_orderkey, (line.l_extendedprice, line.l_discount)))
        .join(&orders)
        .map_values(|((price, discount), order)| (discounted(price, discount), order))
        .reduce_by_key(|a, b| (a.0 + b.0, a.1))
        .top_by(10, |(_, (revenue, (day, _)))| (*revenue, Reverse(*day))))?;
    Ok(top.iter().map(|(order, (revenue, (day, priority)))| format!("{order}|{revenue}|{day}|{priority}")).collect())
}

/// Order priority checking.
pub fn q4(input: &Input) -> Answer {
    #[derive(Deserialize)]
    struct Order<'r> {
        o_orderkey: i64,
        o_orderpriority: &'r str,
    }
    #[derive(Deserialize)]
    struct Line {
        l_orderkey: i64,
        l_commitdate: NaiveDate,
        l_receiptdate: NaiveDate,
    }
    let quarter = date(1993, 7, 1)..date(1993, 10, 1);
    let orders = scan!(input, "orders" as Order<'_> =>
        .within("o_orderdate", quarter)
        .map(|order| (order.o_orderkey, order.o_orderpriority)));
    let counts = scan!(input, "lineitem" as Line =>
        .filter(|line| line.l_commitdate < line.l_receiptdate)
        .map(|line| (line.l_orderkey, ()))
        .join(&orders)
        .reduce_by_key(|first, _| first)
        .map(|(_, ((), priority))| (priority, 1u64))
        .reduce_by_key(|a, b| a + b)
        .take_ordered(usize::MAX))?;
    Ok(counts.iter().map(|(priority, count)| format!("{priority}|{count}")).collect())
}

/// Shipping modes and order priority.
pub fn q12(input: &Input) -> Answer {
    #[derive(Deserialize)]
    struct Order<'r> {
        o_orderkey: i64,
        o_orderpriority: &'r str,
    }
    #[derive(Deserialize)]
    struct Line<'r> {
        l_orderkey: i64,
        l_shipdate: NaiveDate,
        l_commitdate: NaiveDate,
        l_receiptdate: NaiveDate,
        l_shipmode: &'r str,
    }
    let year = date(1994, 1, 1)..date(1995, 1, 1);
    let lines = scan!(input, "lineitem" as Line<'_> =>
        .within("l_receiptdate", year)
        .filter(|line| matches!(line.l_shipmode, "MAIL" | "SHIP"))
        .filter(|line| line.l_shipdate < line.l_commitdate && line.l_commitdate < line.l_receiptdate)
        .map(|line| (line.l_orderkey, line.l_shipmode)));
    let counts = scan!(input, "orders" as Order<'_> =>
        .map(|order| (order.o_orderkey, matches!(order.o_orderpriority, "1-URGENT" | "2-HIGH")))
        .join(&lines)
        .map(|(_, (is_high, mode))| (mode, (u64::from(is_high), u64::from(!is_high))))
        .reduce_by_key(|a, b| (a.0 + b.0, a.1 + b.1))
        .take_ordered(usize::MAX))?;
    Ok(counts.iter().map(|(mode, (high, low))| format!("{mode}|{high}|{low}")).collect())
}

/// Large volume customers.
pub fn q18(input: &Input) -> Answer {
    #[derive(Deserialize)]
    struct Customer<'r> {
        c_custkey: i64,
        c_name: &'r str,
    }
    #[derive(Deserialize)]
    struct Order {
        o_orderkey: i64,
        o_custkey: i64,
        o_totalprice: Decimal,
        o_orderdate: NaiveDate,
    }
    #[derive(Deserialize)]
    struct Line {
        l_orderkey: i64,
        l_quantity: Decimal,
    }
    let large = HashMap::from_iter(scan!(input, "lineitem" as Line =>
        .map(|line| (line.l_orderkey, line.l_quantity))
        .reduce_by_key(|a, b| a + b)
        .filter(|(_, quantity)| *quantity > dec!(300))
        .collect())?);
    let orders = scan!(input, "orders" as Order =>
        .filter(|order| large.contains_key(&order.o_orderkey))
        .map(|order| (order.o_custkey, (order.o_orderkey, order.o_orderdate, order.o_totalprice))));
    let top = scan!(input, "customer" as Customer<'_> =>
        .map(|customer| (customer.c_custkey, customer.c_name))
        .join(&orders)
        .top_by(100, |(_, (_, (_, day, price)))| (*price, Reverse(*day))))?;
    let rows = top
        .iter()
        .map(|(key, (name, (order, day, price)))| format!("{name}|{key}|{order}|{day}|{price}|{}", large[order]));
    Ok(rows.collect())
}
