//! Scans of `lineitem` that aggregate, filter and search text. The first two are TPC-H's queries 1 and 6.

use chrono::NaiveDate;
use rdd_runtime::prelude::*;
use rust_decimal::{Decimal, dec};
use serde::{Deserialize, Serialize};
use tables::{Answer, Format, Input, date, scan};

#[derive(Deserialize)]
struct Priced<Text> {
    l_returnflag: Text,
    l_linestatus: Text,
    l_quantity: Decimal,
    l_extendedprice: Decimal,
    l_discount: Decimal,
    l_tax: Decimal,
    l_shipdate: NaiveDate,
}

#[derive(Serialize, Deserialize)]
struct Totals {
    quantity: Decimal,
    price: Decimal,
    discounted: Decimal,
    charged: Decimal,
    discount: Decimal,
    count: u64,
}

impl Totals {
    fn of<Text>(line: &Priced<Text>) -> Self {
        let discounted = line.l_extendedprice * (Decimal::ONE - line.l_discount);
        let charged = discounted * (Decimal::ONE + line.l_tax);
        Self {
            quantity: line.l_quantity,
            price: line.l_extendedprice,
            discounted,
            charged,
            discount: line.l_discount,
            count: 1,
        }
    }

    fn add(self, other: Self) -> Self {
        Self {
            quantity: self.quantity + other.quantity,
            price: self.price + other.price,
            discounted: self.discounted + other.discounted,
            charged: self.charged + other.charged,
            discount: self.discount + other.discount,
            count: self.count + other.count,
        }
    }
}

const LAST_SHIPPED: NaiveDate = date(1998, 9, 2);

pub fn aggregate(input: &Input) -> Answer {
    let totals = scan!(input, "lineitem" as Priced<&str> =>
        .filter(|line| line.l_shipdate <= LAST_SHIPPED)
        .map(|line| ((line.l_returnflag, line.l_linestatus), Totals::of(&line)))
        .reduce_by_key(Totals::add)
        .collect());
    totals.map(summary)
}

/// The same without `pipeline!`, and so with rows that own their text.
pub fn aggregate_with_plain_methods(input: &Input) -> Answer {
    let (cx, path) = (&input.cx, input.folder.join("lineitem"));
    let lines: Rdd<Priced<String>> = match input.format {
        Format::Csv => cx.csv_file(path.with_extension("csv")).into(),
        Format::JsonLines => cx.json_lines(path.with_extension("jsonl")).into(),
        Format::Parquet => cx.parquet_file(path.with_extension("parquet")).into(),
    };
    let totals = lines.filter(|line| line.l_shipdate <= LAST_SHIPPED).map(|line| {
        let totals = Totals::of(&line);
        ((line.l_returnflag, line.l_linestatus), totals)
    });
    totals.reduce_by_key(Totals::add).collect().map(summary)
}

fn summary(mut groups: Vec<((String, String), Totals)>) -> Vec<String> {
    groups.sort_by(|a, b| a.0.cmp(&b.0));
    let rows =
        groups.iter().map(|((flag, status), Totals { quantity, price, discounted, charged, discount, count })| {
            let [a, b, c] = [quantity, price, discount].map(|sum| sum / Decimal::from(*count));
            format!("{flag}|{status}|{quantity}|{price}|{discounted}|{charged}|{a}|{b}|{c}|{count}")
        });
    rows.collect()
}

pub fn filter(input: &Input) -> Answer {
    #[derive(Deserialize)]
    struct Line {
        l_extendedprice: Decimal,
        l_discount: Decimal,
    }
    let revenue = scan!(input, "lineitem" as Line =>
        .within("l_shipdate", date(1994, 1, 1)..date(1995, 1, 1))
        .within("l_discount", dec!(0.05)..=dec!(0.07))
        .within("l_quantity", ..dec!(24))
        .map(|line| line.l_extendedprice * line.l_discount)
        .fold(Decimal::ZERO, |a, b| a + b))?;
    Ok(vec![revenue.to_string()])
}

pub fn search(input: &Input) -> Answer {
    #[derive(Deserialize)]
    struct Line<'r> {
        l_shipmode: &'r str,
        l_comment: &'r str,
    }
    let counts = scan!(input, "lineitem" as Line<'_> =>
        .filter(|line| line.l_comment.contains("special"))
        .map(|line| (line.l_shipmode, 1u64))
        .reduce_by_key(|a, b| a + b)
        .take_ordered(100))?;
    Ok(counts.iter().map(|(mode, count)| format!("{mode}|{count}")).collect())
}
