//! Queries about suppliers.

use std::cmp::Reverse;

use chrono::NaiveDate;
use foldhash::{HashMap, HashSet};
use rdd_runtime::prelude::*;
use rust_decimal::{Decimal, dec};
use serde::{Deserialize, Serialize};
use tables::{Answer, Input, date};

use crate::lookups::{discounted, nations, nations_in, parts_named};

#[derive(Deserialize)]
struct NamedSupplier<'r> {
    s_suppkey: i64,
    s_name: &'r str,
    s_address: &'r str,
    s_nationkey: i64,
}

/// Minimum cost supplier.
pub fn q2(input: &Input) -> Answer {
    #[derive(Deserialize)]
    struct Part<'r> {
        p_partkey: i64,
        p_mfgr: &'r str,
        p_type: &'r str,
        p_size: i32,
    }
    #[derive(Serialize, Deserialize)]
    struct Supplier {
        s_suppkey: i64,
        s_name: String,
        s_address: String,
        s_nationkey: i64,
        s_phone: String,
        s_acctbal: Decimal,
        s_comment: String,
    }
    #[derive(Deserialize)]
    struct Offer {
        ps_partkey: i64,
        ps_suppkey: i64,
        ps_supplycost: Decimal,
    }
    let nations = nations_in(input, "EUROPE")?;
    let makers = HashMap::from_iter(scan!(input, "part" as Part<'_> =>
        .filter(|part| part.p_size == 15 && part.p_type.ends_with("BRASS"))
        .map(|part| (part.p_partkey, part.p_mfgr))
        .collect())?);
    let suppliers = HashMap::from_iter(scan!(input, "supplier" as Supplier =>
        .filter(|supplier| nations.contains_key(&supplier.s_nationkey))
        .key_by(|supplier| supplier.s_suppkey)
        .collect())?);
    let top = scan!(input, "partsupp" as Offer =>
    .filter(|offer| makers.contains_key(&offer.ps_partkey) && suppliers.contains_key(&offer.ps_suppkey))
    .map(|offer| (offer.ps_partkey, (offer.ps_supplycost, offer.ps_suppkey)))
    .group_by_key()
    .flat_map_values(|offers| {
        let least = offers.iter().map(|(cost, _)| cost).min();
        Vec::from_iter(offers.iter().filter(|(cost, _)| Some(*cost) == least).map(|(_, supplier)| supplier))
    })
    .take_ordered_by(100, |(part, supplier)| {
        let supplier = &suppliers[supplier];
        (Reverse(supplier.s_acctbal), &nations[&supplier.s_nationkey], &supplier.s_name, *part)
    }))?;
    let rows = top.iter().map(|(part, supplier)| {
        let Supplier { s_name, s_address, s_nationkey, s_phone, s_acctbal, s_comment, .. } = &suppliers[supplier];
        let (nation, maker) = (&nations[s_nationkey], &makers[part]);
        format!("{s_acctbal}|{s_name}|{nation}|{part}|{maker}|{s_address}|{s_phone}|{s_comment}")
    });
    Ok(rows.collect())
}

/// Top supplier.
pub fn q15(input: &Input) -> Answer {
    #[derive(Deserialize)]
    struct Supplier<'r> {
        s_suppkey: i64,
        s_name: &'r str,
        s_address: &'r str,
        s_phone: &'r str,
    }
    #[derive(Deserialize)]
    struct Line {
        l_suppkey: i64,
        l_extendedprice: Decimal,
        l_discount: Decimal,
    }
    let quarter = date(1996, 1, 1)..date(1996, 4, 1);
    let revenues = scan!(input, "lineitem" as Line =>
        .within("l_shipdate", quarter)
        .map(|line| (line.l_suppkey, discounted(line.l_extendedprice, line.l_discount)))
        .reduce_by_key(|a, b| a + b));
    let most = pipeline!(revenues.values().max())?;
    let best = revenues.filter(|(_, revenue)| *revenue == most);
    let top = scan!(input, "supplier" as Supplier<'_> =>
        .map(|supplier| (supplier.s_suppkey, (supplier.s_name, supplier.s_address, supplier.s_phone)))
        .join(&best)
        .take_ordered(usize::MAX))?;
    let rows =
        top.iter().map(|(key, ((name, address, phone), revenue))| format!("{key}|{name}|{address}|{phone}|{revenue}"));
    Ok(rows.collect())
}

/// Potential part promotion.
pub fn q20(input: &Input) -> Answer {
    #[derive(Deserialize)]
    struct Offer {
        ps_partkey: i64,
        ps_suppkey: i64,
        ps_availqty: i32,
    }
    #[derive(Deserialize)]
    struct Line {
        l_partkey: i64,
        l_suppkey: i64,
        l_quantity: Decimal,
    }
    let (nations, year) = (nations(input, |name| name == "CANADA")?, date(1994, 1, 1)..date(1995, 1, 1));
    let parts = parts_named(input, |name| name.starts_with("forest"))?;
    let shipped = scan!(input, "lineitem" as Line =>
        .within("l_shipdate", year)
        .filter(|line| parts.contains(&line.l_partkey))
        .map(|line| ((line.l_partkey, line.l_suppkey), line.l_quantity))
        .reduce_by_key(|a, b| a + b));
    let overstocked = HashSet::from_iter(scan!(input, "partsupp" as Offer =>
        .map(|offer| ((offer.ps_partkey, offer.ps_suppkey), offer.ps_availqty))
        .join(&shipped)
        .filter(|(_, (available, shipped))| Decimal::from(*available) > dec!(0.5) * shipped)
        .map(|((_, supplier), _)| supplier)
        .collect())?);
    let suppliers = scan!(input, "supplier" as NamedSupplier<'_> =>
        .filter(|supplier| nations.contains_key(&supplier.s_nationkey) && overstocked.contains(&supplier.s_suppkey))
        .map(|supplier| (supplier.s_name, supplier.s_address))
        .take_ordered(usize::MAX))?;
    Ok(suppliers.iter().map(|(name, address)| format!("{name}|{address}")).collect())
}

/// Suppliers who kept orders waiting.
pub fn q21(input: &Input) -> Answer {
    #[derive(Deserialize)]
    struct Order<'r> {
        o_orderkey: i64,
        o_orderstatus: &'r str,
    }
    #[derive(Deserialize)]
    struct Line {
        l_orderkey: i64,
        l_suppkey: i64,
        l_commitdate: NaiveDate,
        l_receiptdate: NaiveDate,
    }
    let nations = nations(input, |name| name == "SAUDI ARABIA")?;
    let names = HashMap::from_iter(scan!(input, "supplier" as NamedSupplier<'_> =>
        .filter(|supplier| nations.contains_key(&supplier.s_nationkey))
        .map(|supplier| (supplier.s_suppkey, supplier.s_name))
        .collect())?);
    let late = scan!(input, "lineitem" as Line =>
        .filter(|line| names.contains_key(&line.l_suppkey) && line.l_receiptdate > line.l_commitdate)
        .map(|line| (line.l_orderkey, ())));
    let orders = scan!(input, "orders" as Order<'_> =>
        .filter(|order| order.o_orderstatus == "F")
        .map(|order| (order.o_orderkey, ()))
        .semi_join(&late));
    let top = scan!(input, "lineitem" as Line =>
        .map(|line| (line.l_orderkey, (line.l_suppkey, line.l_receiptdate > line.l_commitdate)))
        .semi_join(&orders)
        .group_by_key()
        .filter_map(|(_, lines)| {
            // Some supplier of the nation was late with each of these orders, so one who alone was late is such.
            let (culprit, _) = lines.iter().find(|(_, is_late)| *is_late)?;
            let others = || lines.iter().filter(|(supplier, _)| *supplier != culprit);
            let is_alone = others().next().is_some() && others().all(|(_, is_late)| !is_late);
            is_alone.then(|| (culprit, lines.iter().filter(|(_, is_late)| *is_late).count()))
        })
        .reduce_by_key(|a, b| a + b)
        .take_ordered_by(100, |(supplier, count)| (Reverse(*count), &names[supplier])))?;
    Ok(top.iter().map(|(supplier, count)| format!("{}|{count}", names[supplier])).collect())
}
