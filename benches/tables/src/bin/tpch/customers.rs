//! Queries about customers.

use rdd_runtime::prelude::*;
use rust_decimal::Decimal;
use serde::Deserialize;
use tables::{Answer, Input, date};

use crate::lookups::{discounted, has_in_order, nations};

/// Returned items.
pub fn q10(input: &Input) -> Answer {
    #[derive(Deserialize)]
    struct Customer<'r> {
        c_custkey: i64,
        c_name: &'r str,
        c_address: &'r str,
        c_nationkey: i64,
        c_phone: &'r str,
        c_acctbal: Decimal,
        c_comment: &'r str,
    }
    #[derive(Deserialize)]
    struct Order {
        o_orderkey: i64,
        o_custkey: i64,
    }
    #[derive(Deserialize)]
    struct Line<'r> {
        l_orderkey: i64,
        l_extendedprice: Decimal,
        l_discount: Decimal,
        l_returnflag: &'r str,
    }
    let (nations, quarter) = (nations(input, |_| true)?, date(1993, 10, 1)..date(1994, 1, 1));
    let orders = scan!(input, "orders" as Order =>
        .within("o_orderdate", quarter)
        .map(|order| (order.o_orderkey, order.o_custkey)));
    let top = scan!(input, "lineitem" as Line<'_> =>
        .filter(|line| line.l_returnflag == "R")
        .map(|line| (line.l_orderkey, (line.l_extendedprice, line.l_discount)))
        .join(&orders)
        .map(|(_, ((price, discount), customer))| (customer, discounted(price, discount)))
        .reduce_by_key(|a, b| a + b)
        .top_by(20, |(_, revenue)| *revenue))?;
    let rows = scan!(input, "customer" as Customer<'_> =>
        .filter_map(|customer| {
            let Customer { c_custkey, c_name, c_address, c_nationkey, c_phone, c_acctbal, c_comment } = customer;
            let place = top.iter().position(|(key, _)| *key == c_custkey)?;
            let (revenue, nation) = (top[place].1, &nations[&c_nationkey]);
            Some((place, format!("{c_custkey}|{c_name}|{revenue}|{c_acctbal}|{nation}|{c_address}|{c_phone}|{c_comment}")))
        })
        .take_ordered(20))?;
    Ok(rows.into_iter().map(|(_, row)| row).collect())
}

/// Customer distribution.
pub fn q13(input: &Input) -> Answer {
    #[derive(Deserialize)]
    struct Customer {
        c_custkey: i64,
    }
    #[derive(Deserialize)]
    struct Order<'r> {
        o_custkey: i64,
        o_comment: &'r str,
    }
    let orders = scan!(input, "orders" as Order<'_> =>
        .filter(|order| !has_in_order(order.o_comment, "special", "requests"))
        .map(|order| (order.o_custkey, 1u64))
        .reduce_by_key(|a, b| a + b));
    let counts = scan!(input, "customer" as Customer =>
        .map(|customer| (customer.c_custkey, ()))
        .left_outer_join(&orders)
        .map(|(_, ((), orders))| (orders.unwrap_or(0), 1u64))
        .reduce_by_key(|a, b| a + b)
        .top_by(usize::MAX, |&(orders, customers)| (customers, orders)))?;
    Ok(counts.iter().map(|(orders, customers)| format!("{orders}|{customers}")).collect())
}

/// Global sales opportunity.
pub fn q22(input: &Input) -> Answer {
    #[derive(Deserialize)]
    struct Customer<'r> {
        c_custkey: i64,
        c_phone: &'r str,
        c_acctbal: Decimal,
    }
    #[derive(Deserialize)]
    struct Order {
        o_custkey: i64,
    }
    let codes = ["13", "31", "23", "29", "30", "18", "17"];
    let customers = scan!(input, "customer" as Customer<'_> =>
        .filter(|customer| customer.c_acctbal > Decimal::ZERO && codes.iter().any(|code| customer.c_phone.starts_with(code)))
        .map(|customer| (customer.c_custkey, (&customer.c_phone[..2], customer.c_acctbal)))
        .cache());
    let (count, sum) =
        pipeline!(customers.map(|(_, (_, balance))| (1u64, balance)).reduce(|a, b| (a.0 + b.0, a.1 + b.1)))?;
    let mean = sum / Decimal::from(count);
    let rich = customers.filter(|(_, (_, balance))| *balance > mean);
    let ordering = scan!(input, "orders" as Order => .map(|order| (order.o_custkey, ())).semi_join(&rich));
    let totals = pipeline!(
        rich.subtract_by_key(&ordering)
            .map(|(_, (code, balance))| (code, (1u64, balance)))
            .reduce_by_key(|a, b| (a.0 + b.0, a.1 + b.1))
            .take_ordered(usize::MAX)
    )?;
    Ok(totals.iter().map(|(code, (count, balance))| format!("{code}|{count}|{balance}")).collect())
}
