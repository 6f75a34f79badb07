//! What several queries look up in the small tables.

use foldhash::{HashMap, HashSet};
use rdd_runtime::Result;
use rdd_runtime::prelude::*;
use rust_decimal::Decimal;
use serde::Deserialize;
use tables::Input;

/// The names of nations, by their keys.
pub type Nations = HashMap<i64, String>;

#[derive(Deserialize)]
struct Nation<'r> {
    n_nationkey: i64,
    n_name: &'r str,
    n_regionkey: i64,
}

pub fn nations(input: &Input, is_wanted: fn(&str) -> bool) -> Result<Nations> {
    let nations = scan!(input, "nation" as Nation<'_> =>
        .filter(|nation| is_wanted(nation.n_name))
        .map(|nation| (nation.n_nationkey, nation.n_name))
        .collect());
    nations.map(HashMap::from_iter)
}

pub fn nations_in(input: &Input, name: &str) -> Result<Nations> {
    #[derive(Deserialize)]
    struct Region<'r> {
        r_regionkey: i64,
        r_name: &'r str,
    }
    let wanted = scan!(input, "region" as Region<'_> =>
        .filter(|region| region.r_name == name)
        .map(|region| region.r_regionkey)
        .collect())?;
    let nations = scan!(input, "nation" as Nation<'_> =>
        .filter(|nation| wanted.contains(&nation.n_regionkey))
        .map(|nation| (nation.n_nationkey, nation.n_name))
        .collect());
    nations.map(HashMap::from_iter)
}

/// The nation of each supplier that is in one of `nations`.
pub fn suppliers_in(input: &Input, nations: &Nations) -> Result<HashMap<i64, i64>> {
    #[derive(Deserialize)]
    struct Supplier {
        s_suppkey: i64,
        s_nationkey: i64,
    }
    let suppliers = scan!(input, "supplier" as Supplier =>
        .filter(|supplier| nations.contains_key(&supplier.s_nationkey))
        .map(|supplier| (supplier.s_suppkey, supplier.s_nationkey))
        .collect());
    suppliers.map(HashMap::from_iter)
}

/// The nation of each customer who is in one of `nations`.
pub fn customers_in(input: &Input, nations: &Nations) -> Result<HashMap<i64, i64>> {
    #[derive(Deserialize)]
    struct Customer {
        c_custkey: i64,
        c_nationkey: i64,
    }
    let customers = scan!(input, "customer" as Customer =>
        .filter(|customer| nations.contains_key(&customer.c_nationkey))
        .map(|customer| (customer.c_custkey, customer.c_nationkey))
        .collect());
    customers.map(HashMap::from_iter)
}

pub fn parts_named(input: &Input, is_wanted: fn(&str) -> bool) -> Result<HashSet<i64>> {
    #[derive(Deserialize)]
    struct Part<'r> {
        p_partkey: i64,
        p_name: &'r str,
    }
    let parts =
        scan!(input, "part" as Part<'_> => .filter(|part| is_wanted(part.p_name)).map(|part| part.p_partkey).collect());
    parts.map(HashSet::from_iter)
}

pub fn parts_of_type(input: &Input, is_wanted: fn(&str) -> bool) -> Result<HashSet<i64>> {
    #[derive(Deserialize)]
    struct Part<'r> {
        p_partkey: i64,
        p_type: &'r str,
    }
    let parts =
        scan!(input, "part" as Part<'_> => .filter(|part| is_wanted(part.p_type)).map(|part| part.p_partkey).collect());
    parts.map(HashSet::from_iter)
}

pub fn discounted(price: Decimal, discount: Decimal) -> Decimal {
    price * (Decimal::ONE - discount)
}

/// SQL's `text LIKE '%first%second%'`.
pub fn has_in_order(text: &str, first: &str, second: &str) -> bool {
    text.contains(first) && text.split_once(first).is_some_and(|(_, rest)| rest.contains(second))
}
