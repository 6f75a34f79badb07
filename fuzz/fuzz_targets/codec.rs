//! Any value of serde's data model comes back from a shuffle as it was, as a key and as a value.
#![no_main]

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use arbitrary::Arbitrary;
use rdd_runtime::prelude::*;
use serde::{Deserialize, Serialize};

static CONTEXT: LazyLock<RddContext> =
    LazyLock::new(|| RddContext::builder().threads(1).partitions(1).build().unwrap());

#[derive(Arbitrary, Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
enum Tree {
    Unit,
    Numbers(u8, i16, u32, i64, u64, i128, bool, char),
    Text(String),
    Run(Vec<u64>),
    Array([i64; 9]),
    Maybe(Option<Option<Box<Tree>>>),
    List(Vec<Tree>),
    Set(BTreeSet<Option<i8>>),
    Map(BTreeMap<Tree, Tree>),
    Sparse {
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        first: Vec<Tree>,
        #[serde(rename(deserialize = "other"))]
        second: u16,
    },
    Known(Known),
    Tagged(Tagged),
}

#[derive(Arbitrary, Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
struct Known {
    day: chrono::NaiveDate,
    at: Option<chrono::NaiveDateTime>,
    nets: Vec<rust_decimal::Decimal>,
    id: Box<uuid::Uuid>,
}

#[derive(Arbitrary, Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(tag = "kind")]
enum Tagged {
    Empty,
    Flat {
        name: String,
        #[serde(flatten)]
        known: Known,
    },
}

libfuzzer_sys::fuzz_target!(|pairs: Vec<(Tree, Tree)>| {
    let sorted = CONTEXT.parallelize(pairs.clone()).sort_by_key().collect();
    let mut expected = pairs;
    expected.sort_by(|a, b| a.0.cmp(&b.0));
    match sorted {
        Ok(sorted) => assert_eq!(sorted, expected),
        Err(error) => assert!(error.to_string().contains("nested more than"), "{error}"),
    }
});
