//! Rows that borrow from a shuffle or a cache, and keys that borrow in a broadcast join.

use rdd_runtime::prelude::*;
use rdd_runtime::{ErrorKind, Result};
use serde::{Deserialize, Serialize};

use crate::common::{LARGE, assert_fails, at_both_budgets, context};

#[derive(Clone, Serialize, Deserialize)]
struct Order {
    id: u64,
    item: String,
    note: Option<String>,
}

fn pairs(cx: &RddContext) -> Rdd<'static, (String, u64)> {
    cx.range(0..30_000).map(|n| (format!("key {} of a shuffle", n * n % 20_011), n))
}

#[test]
fn borrowed_rows_are_the_owned_ones() -> Result<()> {
    at_both_budgets(|cx| {
        let (pairs, few) = (pairs(cx), pairs(cx).filter(|(_, n)| n % 1000 == 0));
        let sums = pairs.reduce_by_key(|a, b| a + b);
        let stored = [pairs.cache(), pairs.repartition(3), pairs.partition_by(3), pairs.sort_by(|(_, n)| n % 7)];
        for rows in stored.iter().chain([&sums, &pairs.sort_by_key(), &pairs.subtract_by_key(&few), &pairs]) {
            assert_eq!(pipeline!(rows.borrow_as::<(&str, u64)>().collect())?, rows.collect()?);
        }
        for keys in [pairs.keys().distinct(), pairs.keys().intersection(&few.keys())] {
            assert_eq!(pipeline!(keys.borrow_as::<&str>().collect())?, keys.collect()?);
        }
        let joined = few.map_values(|n| (n % 3000 > 0).then_some(n)).full_outer_join(&sums.filter(|(_, n)| n % 2 == 0));
        let borrowed = pipeline!(joined.borrow_as::<(&str, (Option<Option<u64>>, Option<u64>))>().collect())?;
        assert_eq!(borrowed, joined.collect()?);
        let sizes =
            pipeline!(pairs.group_by_key().borrow_as::<(&str, Group<u64>)>().map_values(|group| group.len()).collect());
        assert_eq!(sizes?, pairs.group_by_key().map_values(|group| group.len()).collect()?);
        Ok(())
    })
}

#[test]
fn a_borrowed_struct_takes_its_fields_by_name() -> Result<()> {
    #[derive(Deserialize)]
    struct Reordered<'r> {
        note: Option<&'r str>,
        item: &'r str,
    }
    #[derive(Deserialize)]
    struct Misspelt<'r> {
        #[serde(borrow)]
        notes: Option<&'r str>,
    }
    let order = Order { id: 1, item: "tea".into(), note: Some("green".into()) };
    let orders = context(LARGE).parallelize([order]).cache();
    let texts =
        pipeline!(orders.borrow_as::<Reordered<'_>>().map(|row| format!("{:?} {}", row.note, row.item)).collect());
    assert_eq!(texts?, ["Some(\"green\") tea"]);

    let outcome = pipeline!(orders.borrow_as::<Misspelt<'_>>().filter(|row| row.notes.is_none()).count());
    assert_fails(outcome, ErrorKind::Codec, &["borrow_as", "`Order` has no field `notes`"]);
    assert_fails(
        pipeline!(orders.borrow_as::<(u64, &str)>().count()),
        ErrorKind::Codec,
        &["cannot be read as `(u64, &str)`"],
    );
    let tuples = orders.map(|order| (order.item.clone(), order.item)).cache();
    assert_fails(pipeline!(tuples.borrow_as::<Reordered<'_>>().count()), ErrorKind::Codec, &["cannot be read as"]);
    assert_eq!(orders.map(|order| order.id).collect()?, [1]);
    Ok(())
}

#[test]
fn keys_of_another_type_are_shuffled_again() -> Result<()> {
    let cx = context(LARGE);
    let narrow = cx.range(0..100).map(|n| (-(n as i32), ())).partition_by(Partitioner::fast_hash(4));
    let wide = cx.range(0..100).map(|n| (-(n as i64), ())).partition_by(Partitioner::fast_hash(4));
    assert_eq!(pipeline!(narrow.borrow_as::<(i64, ())>().join(&wide).count())?, 100);
    Ok(())
}

#[test]
fn broadcast_joins_share_a_loop_and_give_what_joins_give() -> Result<()> {
    let cx = context(LARGE);
    let lines = pairs(&cx).map(|(key, n)| format!("{key}={n}"));
    let (small, tiny) = (pairs(&cx).filter(|(_, n)| n % 3 > 0), pairs(&cx).filter(|(_, n)| n % 100 == 0));
    let fused = pipeline!(
        lines.filter_map(|line| line.split_once('=')).broadcast_join(&small).broadcast_left_outer_join(&tiny)
    );
    let shuffled = pairs(&cx).map_values(|n| n.to_string()).join(&small).left_outer_join(&tiny);
    assert_eq!(fused.take_ordered(usize::MAX)?, shuffled.take_ordered(usize::MAX)?);
    assert!(fused.explain()?.contains("filter_map + broadcast_join"));
    Ok(())
}

#[test]
fn a_number_is_not_rounded_to_another_type() -> Result<()> {
    let rows = context(LARGE).parallelize([(u64::MAX - 1, 0.1f64)]).cache();
    assert_fails(pipeline!(rows.borrow_as::<(f64, f64)>().collect()), ErrorKind::Codec, &["cannot be read as"]);
    assert_fails(pipeline!(rows.borrow_as::<(u64, f32)>().collect()), ErrorKind::Codec, &["cannot be read as"]);
    assert_eq!(pipeline!(rows.borrow_as::<(u128, f64)>().collect())?, [(u128::from(u64::MAX - 1), 0.1)]);
    Ok(())
}
