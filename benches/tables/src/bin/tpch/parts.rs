//! Queries about parts.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use rdd_runtime::prelude::*;
use rust_decimal::{Decimal, dec};
use serde::Deserialize;
use tables::{Answer, Input, date};

use crate::lookups::{discounted, has_in_order, nations, parts_of_type, suppliers_in};

/// Important stock.
pub fn q11(input: &Input) -> Answer {
    #[derive(Deserialize)]
    struct Offer {
        ps_partkey: i64,
        ps_suppkey: i64,
        ps_availqty: i32,
        ps_supplycost: Decimal,
    }
    let suppliers = suppliers_in(input, &nations(input, |name| name == "GERMANY")?)?;
    let values = scan!(input, "partsupp" as Offer =>
        .filter(|offer| suppliers.contains_key(&offer.ps_suppkey))
        .map(|offer| (offer.ps_partkey, offer.ps_supplycost * Decimal::from(offer.ps_availqty)))
        .reduce_by_key(|a, b| a + b));
    let least = pipeline!(values.values().fold(Decimal::ZERO, |a, b| a + b))? * dec!(0.0001);
    let important = pipeline!(values.filter(|(_, value)| *value > least).top_by(usize::MAX, |(_, value)| *value))?;
    Ok(important.iter().map(|(part, value)| format!("{part}|{value}")).collect())
}

/// Promotion effect.
pub fn q14(input: &Input) -> Answer {
    #[derive(Deserialize)]
    struct Line {
        l_partkey: i64,
        l_extendedprice: Decimal,
        l_discount: Decimal,
    }
    let (promoted, month) =
        (parts_of_type(input, |kind| kind.starts_with("PROMO"))?, date(1995, 9, 1)..date(1995, 10, 1));
    let (share, all) = scan!(input, "lineitem" as Line =>
        .within("l_shipdate", month)
        .map(|line| {
            let revenue = discounted(line.l_extendedprice, line.l_discount);
            (if promoted.contains(&line.l_partkey) { revenue } else { Decimal::ZERO }, revenue)
        })
        .reduce(|a, b| (a.0 + b.0, a.1 + b.1)))?;
    Ok(vec![(dec!(100) * share / all).to_string()])
}

/// Parts and their suppliers.
pub fn q16(input: &Input) -> Answer {
    #[derive(Deserialize)]
    struct Part<'r> {
        p_partkey: i64,
        p_brand: &'r str,
        p_type: &'r str,
        p_size: i32,
    }
    #[derive(Deserialize)]
    struct Supplier<'r> {
        s_suppkey: i64,
        s_comment: &'r str,
    }
    #[derive(Deserialize)]
    struct Offer {
        ps_partkey: i64,
        ps_suppkey: i64,
    }
    let blamed = HashSet::from_iter(scan!(input, "supplier" as Supplier<'_> =>
        .filter(|supplier| has_in_order(supplier.s_comment, "Customer", "Complaints"))
        .map(|supplier| supplier.s_suppkey)
        .collect())?);
    let parts = HashMap::from_iter(scan!(input, "part" as Part<'_> =>
        .filter(|part| [49, 14, 23, 45, 19, 3, 36, 9].contains(&part.p_size))
        .filter(|part| part.p_brand != "Brand#45" && !part.p_type.starts_with("MEDIUM POLISHED"))
        .map(|part| (part.p_partkey, (part.p_brand, part.p_type, part.p_size)))
        .collect())?);
    let counts = scan!(input, "partsupp" as Offer =>
        .filter(|offer| !blamed.contains(&offer.ps_suppkey))
        .filter_map(|offer| Some((parts.get(&offer.ps_partkey)?, offer.ps_suppkey)))
        .group_by_key()
        .map(|(kind, suppliers)| (Reverse(HashSet::from_iter(suppliers.iter()).len()), kind))
        .take_ordered(usize::MAX))?;
    Ok(counts.iter().map(|(Reverse(count), (brand, kind, size))| format!("{brand}|{kind}|{size}|{count}")).collect())
}

/// Revenue from small orders.
pub fn q17(input: &Input) -> Answer {
    #[derive(Deserialize)]
    struct Part<'r> {
        p_partkey: i64,
        p_brand: &'r str,
        p_container: &'r str,
    }
    #[derive(Deserialize)]
    struct Line {
        l_partkey: i64,
        l_quantity: Decimal,
        l_extendedprice: Decimal,
    }
    let parts = HashSet::from_iter(scan!(input, "part" as Part<'_> =>
        .filter(|part| part.p_brand == "Brand#23" && part.p_container == "MED BOX")
        .map(|part| part.p_partkey)
        .collect())?);
    let revenue = scan!(input, "lineitem" as Line =>
        .filter(|line| parts.contains(&line.l_partkey))
        .map(|line| (line.l_partkey, (line.l_quantity, line.l_extendedprice)))
        .group_by_key()
        .map(|(_, lines)| {
            let mean = lines.iter().map(|(quantity, _)| quantity).sum::<Decimal>() / Decimal::from(lines.len());
            lines.iter().filter(|(quantity, _)| *quantity < dec!(0.2) * mean).map(|(_, price)| price).sum::<Decimal>()
        })
        .fold(Decimal::ZERO, |a, b| a + b))?;
    Ok(vec![(revenue / dec!(7)).to_string()])
}

/// Discounted revenue.
pub fn q19(input: &Input) -> Answer {
    #[derive(Deserialize)]
    struct Part<'r> {
        p_partkey: i64,
        p_brand: &'r str,
        p_size: i32,
        p_container: &'r str,
    }
    #[derive(Deserialize)]
    struct Line<'r> {
        l_partkey: i64,
        l_quantity: Decimal,
        l_extendedprice: Decimal,
        l_discount: Decimal,
        l_shipinstruct: &'r str,
        l_shipmode: &'r str,
    }
    let quantities = HashMap::from_iter(scan!(input, "part" as Part<'_> =>
        .filter_map(|part| {
            let least = match (part.p_brand, part.p_container, part.p_size) {
                ("Brand#12", "SM CASE" | "SM BOX" | "SM PACK" | "SM PKG", 1..=5) => dec!(1),
                ("Brand#23", "MED BAG" | "MED BOX" | "MED PKG" | "MED PACK", 1..=10) => dec!(10),
                ("Brand#34", "LG CASE" | "LG BOX" | "LG PACK" | "LG PKG", 1..=15) => dec!(20),
                _ => return None,
            };
            Some((part.p_partkey, least..=least + dec!(10)))
        })
        .collect())?);
    let revenue = scan!(input, "lineitem" as Line<'_> =>
        .filter(|line| quantities.get(&line.l_partkey).is_some_and(|range| range.contains(&line.l_quantity)))
        .filter(|line| matches!(line.l_shipmode, "AIR" | "AIR REG") && line.l_shipinstruct == "DELIVER IN PERSON")
        .map(|line| discounted(line.l_extendedprice, line.l_discount))
        .fold(Decimal::ZERO, |a, b| a + b))?;
    Ok(vec![revenue.to_string()])
}
