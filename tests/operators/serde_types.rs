//! A row comes back from the store as it went in, or the action says which type does not.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Debug;
use std::hash::{Hash, Hasher};

use rdd_runtime::ErrorKind::{Codec, Output as OutputError};
use rdd_runtime::Result;
use rdd_runtime::prelude::*;
use serde::ser::SerializeStruct;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::common::{Folder, LARGE, assert_fails, context};

/// A row as text, whose type is the same for all tests, so that the operators are compiled once.
fn shown(rows: Vec<impl Debug>) -> String {
    format!("{rows:?}")
}

/// Asserts that `rows` come back from a shuffle as `expected`.
#[track_caller]
fn assert_stored_as<T: Data + Clone + Debug + Sync>(rows: Vec<T>, expected: Vec<T>) {
    let stored = context(LARGE).parallelize_with(1, rows).repartition(1).collect().unwrap();
    assert_eq!(shown(stored), shown(expected));
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Sale {
    id: u32,
    #[serde(rename(deserialize = "Unit Price"))]
    price: Option<f64>,
}

#[test]
fn a_field_that_is_renamed_one_way_keeps_its_value_wherever_it_is_stored() -> Result<()> {
    // The first price comes long after the rows that are always checked.
    let sale = |id: u32| Sale { id, price: (id % 3_000 == 2_999).then_some(12.5) };
    let sales = context(LARGE).range(0..6_000).map(|id| (id, sale(id as u32)));
    let stored = [
        sales.cache(),
        sales.repartition(3),
        sales.reduce_by_key(|first, _| first),
        sales.group_by_key().flat_map_values(|group| group),
        sales.broadcast_join(&sales).map_values(|(_, sale)| sale),
    ];
    for rows in stored {
        assert!(rows.sort_by_key().values().collect()?.into_iter().eq((0..6_000).map(sale)), "{rows:?}");
    }
    Ok(())
}

#[test]
fn one_way_renames_hold_at_any_depth_and_beside_aliases_and_skips() {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    #[serde(rename_all(deserialize = "PascalCase"))]
    struct Required {
        first_name: String,
        is_member: bool,
    }
    #[derive(Clone, Debug, Serialize, Deserialize)]
    enum Event {
        Paid {
            #[serde(rename(serialize = "cents"), default)]
            amount: u32,
            by: Vec<Required>,
        },
    }
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Mixed {
        #[serde(skip_deserializing)]
        computed: Option<u32>,
        #[serde(rename(deserialize = "Price"), alias = "Cost")]
        price: Option<u32>,
        #[serde(skip_serializing)]
        secret: Option<u32>,
        #[serde(rename(deserialize = "Note"), skip_serializing_if = "Option::is_none")]
        note: Option<String>,
    }
    let member = |is_member| Required { first_name: "Ada".to_owned(), is_member };
    let events = Vec::from_iter((0..3).map(|amount| Event::Paid { amount, by: vec![member(amount > 1)] }));
    assert_stored_as(events.clone(), events);

    let mixed =
        |computed, price: Option<u32>, secret| Mixed { computed, price, secret, note: price.map(|n| n.to_string()) };
    let prices = [None, Some(1), None, Some(2)];
    assert_stored_as(
        prices.iter().zip([None, None, Some(7), Some(8)]).map(|(&price, lost)| mixed(lost, price, lost)).collect(),
        prices.iter().map(|&price| mixed(None, price, None)).collect(),
    );
}

#[test]
fn fields_that_are_skipped_one_way_shift_no_value() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Apart {
        #[serde(skip_serializing, default)]
        unwritten: u32,
        kept: u32,
        #[serde(skip_deserializing)]
        unread: u32,
    }
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Adjacent<T: Default> {
        #[serde(skip_serializing, default)]
        unwritten: T,
        #[serde(skip_deserializing)]
        unread: u32,
        #[serde(skip)]
        neither: u32,
        kept: u32,
    }
    assert_stored_as(
        vec![Apart { unwritten: 1, kept: 2, unread: 3 }],
        vec![Apart { unwritten: 0, kept: 2, unread: 0 }],
    );
    let adjacent = |lost| Adjacent { unwritten: lost, unread: lost, neither: lost, kept: 4 };
    assert_stored_as(vec![adjacent(0), adjacent(3)], vec![adjacent(0), adjacent(0)]);
    let of_text = |text: &str, unread| Adjacent { unwritten: text.to_owned(), unread, neither: 0, kept: 4 };
    assert_stored_as(vec![of_text("a", 3)], vec![of_text("", 0)]);
}

#[test]
fn a_hand_written_serialize_may_pick_other_fields_for_every_row() {
    const NAMES: [&str; 10] = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"];
    #[derive(Clone, Debug, Deserialize)]
    struct Flags(BTreeMap<String, bool>);
    impl Serialize for Flags {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            let mut fields = serializer.serialize_struct("Flags", self.0.len())?;
            NAMES
                .iter()
                .filter(|name| self.0.contains_key(**name))
                .try_for_each(|name| fields.serialize_field(name, &true))?;
            fields.end()
        }
    }
    let flags = |bits: u32| {
        Flags((0..10).filter(|bit| bits >> bit & 1 == 1).map(|bit| (NAMES[bit].to_owned(), true)).collect())
    };
    assert_stored_as((0..1024).map(flags).collect(), (0..1024).map(flags).collect());
}

fn cents<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    Ok(Option::<f64>::deserialize(deserializer)?.map(|cents| cents / 100.0))
}

#[test]
fn a_type_that_does_not_read_what_it_writes_is_named() {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Scaled {
        #[serde(deserialize_with = "cents")]
        price: Option<f64>,
    }
    let cx = context(LARGE);
    let rows = cx.range(0..9).map(|n| (n, Scaled { price: Some(12.5) }));
    let outcomes = [
        rows.cache().count(),
        rows.repartition(2).count(),
        rows.group_by_key().count(),
        rows.reduce_by_key(|first, _| first).count(),
        rows.sort_by_key().count(),
        rows.broadcast_join(&rows).count(),
        rows.sliding(2).count(),
        rows.scan((0, Scaled { price: None }), |_, row| row).count(),
        cx.from_iter([Scaled { price: Some(12.5) }]).count(),
        // Only a sample of the later rows is checked.
        rows.flat_map(|row| (0..9_000).map(move |n| Scaled { price: row.1.price.filter(|_| n > 5_000) }))
            .cache()
            .count(),
    ];
    for outcome in outcomes {
        assert_fails(outcome, Codec, &["Scaled", "`serialize_with`"]);
    }
}

#[test]
fn a_one_way_rename_does_not_hide_a_conversion() {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Scaled {
        #[serde(rename(deserialize = "Cents"), deserialize_with = "cents", default)]
        price: Option<f64>,
    }
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Flattened {
        #[serde(flatten)]
        sale: Sale,
    }
    let cx = context(LARGE);
    assert_fails(cx.parallelize([Scaled { price: Some(12.5) }]).cache().count(), Codec, &["Scaled"]);
    let flattened = Flattened { sale: Sale { id: 1, price: Some(1.0) } };
    assert_fails(cx.parallelize([flattened]).cache().count(), Codec, &["Flattened", "`flatten`"]);
}

#[test]
fn maps_and_sets_may_come_back_in_another_order() -> Result<()> {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Index {
        words: HashMap<String, HashSet<u64>>,
    }
    let index = Index { words: (0..50).map(|n| (n.to_string(), (0..n).map(|n| n << 30).collect())).collect() };
    assert_eq!(context(LARGE).parallelize([index.clone()]).repartition(2).collect()?, [index]);
    Ok(())
}

#[test]
fn a_key_that_serde_does_not_keep_whole_is_named() {
    /// `Eq` looks at both parts, and `Hash` at as many as it is told.
    #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
    struct Moment {
        hashes_nanos: bool,
        #[serde(skip)]
        nanos: u64,
    }
    impl Hash for Moment {
        fn hash<H: Hasher>(&self, state: &mut H) {
            self.hashes_nanos.then_some(self.nanos).hash(state);
        }
    }
    for hashes_nanos in [true, false] {
        let pairs = context(LARGE).range(0..1_000).map(move |nanos| (Moment { hashes_nanos, nanos }, ()));
        let outcomes = [
            pairs.count_by_key().map(|counts| counts.into_values().sum()),
            pipeline!(pairs.group_by_key().count()),
            pairs.sort_by_key().count(),
            pairs.broadcast_join(&pairs).count(),
        ];
        for outcome in outcomes {
            assert_fails(outcome, Codec, &["a key of type", "Moment", "`Hash` and `Eq`"]);
        }
    }
}

#[test]
fn a_sum_of_f32s_does_not_stall() -> Result<()> {
    let ones = context(LARGE).range_with(1, 0..20_000_000);
    assert_eq!(pipeline!(ones.map(|_| 1.0f32).sum())?, 2e7);
    assert_eq!(pipeline!(ones.map(|_| OrderedFloat(1.0f32)).sum())?, OrderedFloat(2e7));
    Ok(())
}

#[test]
fn nan_in_a_group_is_refused_as_json() {
    let (cx, folder) = (context(LARGE), Folder::new());
    let groups = cx.parallelize([(1, 1.0), (1, f64::NAN)]).group_by_key();
    assert_fails(groups.save_as_json_lines(folder.join("out")), OutputError, &["NaN"]);
}

/// Asserts that storing 5,000 rows fails, although only one is unusual, and no sample has it.
#[track_caller]
fn assert_one_row_is_refused<T: Data>(row: fn(u64) -> T, parts: &[&str]) {
    let rows = context(LARGE).range_with(1, 0..5_000).map(move |n| row(if n == 4_777 { n } else { 0 }));
    assert_fails(rows.cache().count(), Codec, parts);
}

#[test]
fn a_rarely_set_field_that_serde_would_lose_or_move_is_an_error() {
    #[derive(Serialize, Deserialize)]
    struct Flattening {
        #[serde(rename(serialize = "N"))]
        n: Option<u64>,
        #[serde(flatten)]
        rest: Rest,
    }
    #[derive(Serialize, Deserialize)]
    struct Rest {
        id: u64,
    }
    #[derive(Serialize, Deserialize)]
    #[serde(tag = "type")]
    enum Tagged {
        Only {
            #[serde(rename(serialize = "N"), default)]
            n: u64,
        },
    }
    #[derive(Serialize, Deserialize)]
    struct Swapped {
        #[serde(rename(serialize = "b"))]
        a: u64,
        #[serde(rename(serialize = "a"))]
        b: u64,
    }
    #[derive(Serialize, Deserialize)]
    struct Gaps(
        #[serde(default, skip_serializing_if = "Option::is_none")] Option<u64>,
        #[serde(default, skip_serializing_if = "Option::is_none")] Option<u64>,
    );
    assert_one_row_is_refused(
        |n| Flattening { n: (n > 0).then_some(n), rest: Rest { id: 1 } },
        &["Flattening` changes"],
    );
    assert_one_row_is_refused(|n| Tagged::Only { n }, &["Tagged` changes"]);
    assert_one_row_is_refused(|a| Swapped { a, b: 0 }, &["Swapped` changes"]);
    assert_one_row_is_refused(|n| Gaps((n == 0).then_some(1), Some(7)), &["skipped a field", "Gaps"]);
}

#[test]
fn a_rare_variant_that_is_read_under_another_name_never_becomes_the_other() {
    #[derive(Debug, Serialize, Deserialize)]
    enum Level {
        Usual,
        #[serde(rename(deserialize = "SEVERE"))]
        Severe,
        #[serde(other)]
        Other,
    }
    let levels = context(LARGE).range(0..50_000).map(|n| if n == 20_011 { Level::Severe } else { Level::Usual });
    assert_fails(levels.repartition(2).count(), Codec, &["`Severe`", "two-way"]);
}

#[test]
fn a_some_that_is_written_bare_comes_back() -> Result<()> {
    fn bare<S: Serializer>(value: &Option<f64>, serializer: S) -> Result<S::Ok, S::Error> {
        match value {
            Some(value) => serializer.serialize_f64(*value),
            None => serializer.serialize_none(),
        }
    }
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Weight(#[serde(serialize_with = "bare")] Option<f64>);
    let weights = [Weight(Some(1.5)), Weight(None)];
    assert_eq!(context(LARGE).parallelize_with(1, weights.clone()).repartition(1).collect()?, weights);
    Ok(())
}
