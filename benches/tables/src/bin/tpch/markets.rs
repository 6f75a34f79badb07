//! Queries about trade within and between nations.

use std::cmp::Reverse;

use chrono::{Datelike, NaiveDate};
use foldhash::HashMap;
use rdd_runtime::prelude::*;
use rust_decimal::Decimal;
use serde::Deserialize;
use tables::{Answer, Input, date};

use crate::lookups::{customers_in, discounted, nations, nations_in, parts_named, parts_of_type, suppliers_in};

#[derive(Deserialize)]
struct DatedOrder {
    o_orderkey: i64,
    o_custkey: i64,
    o_orderdate: NaiveDate,
}

/// Local supplier volume.
pub fn q5(input: &Input) -> Answer {
    #[derive(Deserialize)]
    struct Line {
        l_orderkey: i64,
        l_suppkey: i64,
        l_extendedprice: Decimal,
        l_discount: Decimal,
    }
    let (nations, year) = (nations_in(input, "ASIA")?, date(1994, 1, 1)..date(1995, 1, 1));
    let (suppliers, customers) = (suppliers_in(input, &nations)?, customers_in(input, &nations)?);
    let orders = scan!(input, "orders" as DatedOrder =>
        .within("o_orderdate", year)
        .filter_map(|order| Some((order.o_orderkey, *customers.get(&order.o_custkey)?))));
    let revenues = scan!(input, "lineitem" as Line =>
        .filter_map(|line| {
            Some((line.l_orderkey, (*suppliers.get(&line.l_suppkey)?, line.l_extendedprice, line.l_discount)))
        })
        .join(&orders)
        .filter(|(_, ((seller, _, _), buyer))| seller == buyer)
        .map(|(_, ((nation, price, discount), _))| (nation, discounted(price, discount)))
        .reduce_by_key(|a, b| a + b)
        .top_by(usize::MAX, |(_, revenue)| *revenue))?;
    Ok(revenues.iter().map(|(nation, revenue)| format!("{}|{revenue}", nations[nation])).collect())
}

/// Volume shipping.
pub fn q7(input: &Input) -> Answer {
    #[derive(Deserialize)]
    struct Order {
        o_orderkey: i64,
        o_custkey: i64,
    }
    #[derive(Deserialize)]
    struct Line {
        l_orderkey: i64,
        l_suppkey: i64,
        l_extendedprice: Decimal,
        l_discount: Decimal,
        l_shipdate: NaiveDate,
    }
    let (nations, years) =
        (nations(input, |name| matches!(name, "FRANCE" | "GERMANY"))?, date(1995, 1, 1)..date(1997, 1, 1));
    let (suppliers, customers) = (suppliers_in(input, &nations)?, customers_in(input, &nations)?);
    let orders = scan!(input, "orders" as Order =>
        .filter_map(|order| Some((order.o_orderkey, *customers.get(&order.o_custkey)?))));
    let volumes = scan!(input, "lineitem" as Line =>
        .within("l_shipdate", years)
        .filter_map(|line| {
            let seller = *suppliers.get(&line.l_suppkey)?;
            Some((line.l_orderkey, (seller, line.l_shipdate.year(), discounted(line.l_extendedprice, line.l_discount))))
        })
        .join(&orders)
        .filter(|(_, ((seller, _, _), buyer))| seller != buyer)
        .map(|(_, ((seller, year, volume), buyer))| ((&nations[&seller], &nations[&buyer], year), volume))
        .reduce_by_key(|a, b| a + b)
        .take_ordered(usize::MAX))?;
    Ok(volumes.iter().map(|((seller, buyer, year), volume)| format!("{seller}|{buyer}|{year}|{volume}")).collect())
}

/// National market share.
pub fn q8(input: &Input) -> Answer {
    #[derive(Deserialize)]
    struct Line {
        l_orderkey: i64,
        l_partkey: i64,
        l_suppkey: i64,
        l_extendedprice: Decimal,
        l_discount: Decimal,
    }
    let (parts, years) =
        (parts_of_type(input, |kind| kind == "ECONOMY ANODIZED STEEL")?, date(1995, 1, 1)..date(1997, 1, 1));
    let customers = customers_in(input, &nations_in(input, "AMERICA")?)?;
    let brazilian = suppliers_in(input, &nations(input, |name| name == "BRAZIL")?)?;
    let lines = scan!(input, "lineitem" as Line =>
        .filter(|line| parts.contains(&line.l_partkey))
        .map(|line| (line.l_orderkey, (line.l_suppkey, discounted(line.l_extendedprice, line.l_discount)))));
    let volumes = scan!(input, "orders" as DatedOrder =>
        .within("o_orderdate", years)
        .filter(|order| customers.contains_key(&order.o_custkey))
        .map(|order| (order.o_orderkey, order.o_orderdate.year()))
        .join(&lines)
        .map(|(_, (year, (supplier, volume)))| {
            (year, (if brazilian.contains_key(&supplier) { volume } else { Decimal::ZERO }, volume))
        })
        .reduce_by_key(|a, b| (a.0 + b.0, a.1 + b.1))
        .take_ordered(usize::MAX))?;
    Ok(volumes.iter().map(|(year, (share, all))| format!("{year}|{}", share / all)).collect())
}

/// Product type profit.
pub fn q9(input: &Input) -> Answer {
    #[derive(Deserialize)]
    struct Offer {
        ps_partkey: i64,
        ps_suppkey: i64,
        ps_supplycost: Decimal,
    }
    #[derive(Deserialize)]
    struct Order {
        o_orderkey: i64,
        o_orderdate: NaiveDate,
    }
    #[derive(Deserialize)]
    struct Line {
        l_orderkey: i64,
        l_partkey: i64,
        l_suppkey: i64,
        l_quantity: Decimal,
        l_extendedprice: Decimal,
        l_discount: Decimal,
    }
    let (nations, parts) = (nations(input, |_| true)?, parts_named(input, |name| name.contains("green"))?);
    let suppliers = suppliers_in(input, &nations)?;
    let costs = HashMap::from_iter(scan!(input, "partsupp" as Offer =>
        .filter(|offer| parts.contains(&offer.ps_partkey))
        .map(|offer| ((offer.ps_partkey, offer.ps_suppkey), offer.ps_supplycost))
        .collect())?);
    let lines = scan!(input, "lineitem" as Line =>
    .filter(|line| parts.contains(&line.l_partkey))
    .filter_map(|line| {
        let cost = costs.get(&(line.l_partkey, line.l_suppkey))? * line.l_quantity;
        let profit = discounted(line.l_extendedprice, line.l_discount) - cost;
        Some((line.l_orderkey, (*suppliers.get(&line.l_suppkey)?, profit)))
    }));
    let profits = scan!(input, "orders" as Order =>
        .map(|order| (order.o_orderkey, order.o_orderdate.year()))
        .join(&lines)
        .map(|(_, (year, (nation, profit)))| ((nation, year), profit))
        .reduce_by_key(|a, b| a + b)
        .take_ordered_by(usize::MAX, |((nation, year), _)| (&nations[nation], Reverse(*year))))?;
    Ok(profits.iter().map(|((nation, year), profit)| format!("{}|{year}|{profit}", nations[nation])).collect())
}
