//! Rows come back as they went in, wherever they have been.

use std::collections::{BTreeMap, HashMap};
use std::hash::{Hash, Hasher};
use std::net::IpAddr;

use rdd_runtime::prelude::*;
use rdd_runtime::{ErrorKind, Result};
use serde::{Deserialize, Serialize};

use crate::common::{LARGE, TINY, assert_fails, assert_nothing_left, at_both_budgets, context, sorted};

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Awkward {
    #[serde(flatten)]
    flat: Flat,
    untagged: Vec<Untagged>,
    tagged: Vec<Tagged>,
    plain: Vec<Plain>,
    #[serde(skip_serializing_if = "Option::is_none", default)]
    skipped: Option<u8>,
    json: serde_json::Value,
    options: (Option<Option<u8>>, Option<Option<u8>>, Option<()>, Option<()>),
    floats: [f64; 9],
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Flat {
    address: IpAddr,
    by_number: BTreeMap<i8, char>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
enum Untagged {
    Number(u32),
    Text(String),
    Point { x: i16 },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind")]
enum Tagged {
    Unit,
    Fields { text: String },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Plain {
    Unit,
    Newtype(Option<Box<Plain>>),
    Tuple(u8, bool),
    Fields { nothing: () },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Nothing;

fn awkward(n: u64) -> (Awkward, u128, i128) {
    let row = Awkward {
        flat: Flat { address: IpAddr::from([10, 0, 0, n as u8]), by_number: [(-1, 'é')].into() },
        untagged: vec![
            Untagged::Number(n as u32),
            Untagged::Text("x".repeat(n as usize % 300)),
            Untagged::Point { x: -3 },
        ],
        tagged: vec![Tagged::Unit, Tagged::Fields { text: String::new() }],
        plain: vec![
            Plain::Unit,
            Plain::Newtype(Some(Box::new(Plain::Newtype(None)))),
            Plain::Tuple(1, true),
            Plain::Fields { nothing: () },
        ],
        skipped: n.is_multiple_of(2).then_some(1),
        json: serde_json::json!({ "list": [1, -2, 0.5, null, "text", {}], "n": n }),
        options: (Some(None), None, Some(()), None),
        floats: [f64::NAN, -0.0, f64::INFINITY, f64::MIN_POSITIVE, 1.0, 2.0, 3.0, 4.0, 5.0],
    };
    (row, u128::MAX - u128::from(n), i128::MIN)
}

/// The rows after each kind of shuffle, and after a cache.
fn round_trips<T: Data>(rows: &Rdd<(u64, T)>) -> Result<Vec<Vec<(u64, T)>>> {
    let trips = [
        rows.repartition(3),
        rows.group_by_key().flat_map_values(|group| group),
        rows.reduce_by_key(|a, _| a),
        rows.join(&rows.map_values(|_| ())).map_values(|(row, ())| row),
        rows.cache(),
    ];
    trips.iter().map(|trip| trip.sort_by_key().collect()).collect()
}

#[test]
fn all_of_serdes_data_model_survives_every_shuffle() -> Result<()> {
    at_both_budgets(|cx| {
        let expected = format!("{:?}", Vec::from_iter((0..1_500).map(|n| (n, awkward(n)))));
        for rows in round_trips(&cx.range(0..1_500).map(|n| (n, awkward(n))))? {
            assert!(format!("{rows:?}") == expected);
        }
        Ok(())
    })
}

#[test]
fn rows_without_content_are_as_many_after_a_shuffle() -> Result<()> {
    at_both_budgets(|cx| {
        let nothings = cx.range(0..600_000).map(|_| Nothing);
        assert_eq!(nothings.repartition(3).count()?, 600_000);
        assert_eq!(nothings.group_by(|_| ()).map(|((), all)| all.iter().count()).collect()?, [600_000]);
        assert_eq!(cx.range(0..9).map(|_| [0u8; 0]).sort_by(|_| ()).count()?, 9);
        Ok(())
    })
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct AnyCase(String);

impl PartialEq for AnyCase {
    fn eq(&self, other: &Self) -> bool {
        self.0.eq_ignore_ascii_case(&other.0)
    }
}

impl Eq for AnyCase {}

impl Hash for AnyCase {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.to_ascii_lowercase().hash(state);
    }
}

#[test]
fn keys_are_grouped_by_their_own_eq() -> Result<()> {
    at_both_budgets(|cx| {
        let pairs = cx
            .range(0..60_000)
            .map(|n| (AnyCase(format!("{}{}", ["key", "KEY", "Key"][n as usize / 20_000], n % 20_000)), 1));
        assert_eq!(pairs.reduce_by_key(|a, b| a + b).filter(|(_, n)| *n == 3).count()?, 20_000);
        assert_eq!(pairs.group_by_key_with(3).filter(|(_, group)| group.len() == 3).count()?, 20_000);
        assert_eq!(pairs.join(&pairs).count()?, 180_000);

        let floats =
            cx.range(0..100_000).map(|n| (OrderedFloat([f64::NAN, -f64::NAN, 0.0, -0.0, 1.0][n as usize % 5]), n));
        assert_eq!(floats.group_by_key().map(|(_, group)| group.len()).take_ordered(9)?, [20_000, 40_000, 40_000]);
        assert_eq!(floats.keys().distinct().count()?, 3);
        Ok(())
    })
}

#[test]
fn the_parts_of_a_split_after_a_shuffle_cover_the_input_once() -> Result<()> {
    at_both_budgets(|cx| {
        let parts = cx.range(0..150_000).distinct().random_split(&[0.1, 0.2, 0.0, 0.7], 5);
        let rows = parts.iter().map(Rdd::collect).collect::<Result<Vec<_>>>()?;
        assert!((14_000..16_000).contains(&rows[0].len()) && rows[2].is_empty());
        assert!(sorted(rows.concat()).into_iter().eq(0..150_000));
        Ok(())
    })
}

#[test]
fn float_sums_have_the_same_bits_in_every_run() -> Result<()> {
    let run = || {
        let cx = RddContext::builder().threads(4).partitions(7).memory(2 * TINY).build()?;
        let pairs = cx.range(0..90_000).map(|n| (n * n % 40_009, (n as f64).sin() * 10f64.powi(n as i32 % 12)));
        let sums = pairs.reduce_by_key(|a, b| a + b);
        let bits =
            (pairs.values().sum()?.to_bits(), sums.values().sum()?.to_bits(), sums.map_values(f64::to_bits).collect()?);
        assert!(cx.metrics().bytes_spilled > 0);
        Ok::<_, rdd_runtime::Error>(bits)
    };
    let first = run()?;
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..5).for_each(|_| assert!(run().unwrap() == first)));
        }
    });
    Ok(())
}

#[test]
fn borrowed_keys_meet_owned_ones() -> Result<()> {
    at_both_budgets(|cx| {
        let word = |n: u64| format!("{n:0width$}", width = n as usize % 30);
        let words = cx.range(0..30_000).map(word);
        for by in [Partitioner::hash(3), Partitioner::fast_hash(3), Partitioner::range([word(500)])] {
            let owned = words.map(|word| (word, ()));
            assert_eq!(pipeline!(words.map(|word| (word.as_str(), 1)).join_with(&by, &owned).count())?, 30_000);
            let combined = pipeline!(words.map(|word| (word.as_str(), 1)).reduce_by_key_with(&by, |a, b| a + b));
            assert_eq!(combined.join(&owned).count()?, 30_000);
        }
        let owned = words.map(|word| ((word, 7u32), ()));
        assert_eq!(pipeline!(words.map(|word| ((word.as_str(), 7u32), 1)).join(&owned).count())?, 30_000);
        assert_eq!(
            pipeline!(words.map(|word| ((&word, 7u32), 1)).reduce_by_key_with(4, |a, b| a + b).join(&owned).count())?,
            30_000
        );
        Ok(())
    })
}

#[test]
fn keys_with_a_common_factor_are_spread_evenly() -> Result<()> {
    let cx = RddContext::builder().partitions(8).build()?;
    let sizes = cx.range(0..40_000).map(|n| n * 1024).distinct().glom().map(|rows| rows.len()).collect()?;
    assert!(sizes.len() == 8 && sizes.iter().all(|size| (4_500..5_500).contains(size)), "{sizes:?}");
    Ok(())
}

#[test]
fn a_group_of_groups_is_shuffled_by_reference_and_outlives_its_context() -> Result<()> {
    let cx = context(TINY);
    let groups = cx.range(0..300_000).group_by(|n| n % 2).cache();
    groups.count()?;
    let spilled = cx.metrics().bytes_spilled;
    let nested = groups.group_by(|_| ()).join_with(3, &cx.parallelize([((), 'x')])).values().keys().first()?;
    assert!(spilled > 0 && cx.metrics().bytes_spilled < spilled + 500_000, "the values are not written again");
    drop((groups, cx));
    assert_eq!(nested.len(), 2);
    assert!(nested.iter().all(|(key, group)| group.iter().eq((key..300_000).step_by(2))));
    Ok(())
}

#[test]
fn other_serializers_see_a_group_as_a_sequence() -> Result<()> {
    let (_, group) = context(LARGE).range(1..4).group_by(|_| 0).first()?;
    assert_eq!(serde_json::to_string(&group).unwrap(), "[1,2,3]");
    assert_eq!(serde_json::from_str::<Group<u64>>("[1,2,3]").unwrap(), group);
    Ok(())
}

#[test]
fn sums_are_exact_or_an_error() -> Result<()> {
    let cx = context(LARGE);
    assert_eq!(cx.parallelize([i64::MAX, i64::MAX, -i64::MAX]).sum()?, i64::MAX);
    assert_eq!(cx.parallelize([i128::MIN, -1, 2]).sum()?, i128::MIN + 1);
    assert_fails(cx.parallelize([i128::MIN, -1]).sum(), ErrorKind::Overflow, &["sum at", "`i128`"]);
    assert_fails(cx.parallelize([u128::MAX, 1]).sum(), ErrorKind::Overflow, &["`u128`"]);
    assert_fails(pipeline!(cx.range(0..300).map(|_| 1u8).sum()), ErrorKind::Overflow, &["`u8`"]);
    Ok(())
}

#[test]
fn the_smaller_operators_agree_fused_and_plain() -> Result<()> {
    let cx = context(LARGE);
    for fused in [true, false] {
        let pairs = cx.range(0..6).map(|n| (n % 2, n));
        assert_eq!(
            chain!(fused, pairs.map_values_with_key(|k, v| k + v).try_map_values(u8::try_from).values().collect())?,
            [0, 2, 2, 4, 4, 6]
        );
        assert_eq!(chain!(fused, pairs.values().try_filter(|n| u8::try_from(*n).map(|n| n > 3)).collect())?, [4, 5]);
        assert_eq!(chain!(fused, pairs.values().try_flat_map(|n| u8::try_from(n).map(|n| 4..n)).collect())?, [4]);
        assert_eq!(
            chain!(fused, pairs.combine_by_key(|v| v.to_string(), |s, v| format!("{s}{v}"), |a, b| a + &b).lookup(&1))?,
            ["135"]
        );
        assert_eq!(chain!(fused, pairs.keys().count_by_value())?, HashMap::from([(0, 3), (1, 3)]));
        assert_eq!(
            chain!(fused, pairs.values().aggregate(String::new(), |s, n| format!("{s}{n}"), |a, b| a + &b))?,
            "012345"
        );
        assert_eq!((chain!(fused, pairs.max_by(|row| row.0))?, chain!(fused, pairs.min())?), ((1, 1), (0, 0)));
        assert!(chain!(fused, pairs.filter(|row| row.1 > 5).is_empty())? && !chain!(fused, pairs.is_empty())?);
    }
    let keyed = cx.range(0..40_000).key_by(|n| n % 2);
    let sample = pipeline!(keyed.sample_by_key(|key| [0.1, 0.5][*key as usize], 3).collect())?;
    assert_eq!(sample, keyed.sample_by_key(|key| [0.1, 0.5][*key as usize], 3).collect()?);
    assert!(
        (1_800..2_200).contains(&sample.iter().filter(|row| row.0 == 0).count())
            && (11_500..12_500).contains(&sample.len())
    );
    assert!((59_000..61_000).contains(&pipeline!(keyed.sample_with_replacement(1.5, 3).count())?));
    assert!((19_000..21_000).contains(&cx.range(0..40_000).take_sample(2_000, 1)?.iter().sum::<u64>().div_ceil(2_000)));
    assert!((38_000..42_000).contains(&pipeline!(keyed.map(|(_, n)| n.to_string()).count_approx_distinct(0.02))?));
    drop(keyed);
    assert_nothing_left(&cx);
    Ok(())
}

#[test]
fn a_spilled_group_survives_inside_an_untagged_enum() -> Result<()> {
    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Held {
        Values { values: Group<u64> },
    }
    let groups = context(TINY).range(0..300_000).group_by(|_| ());
    let Held::Values { values } = groups.map(|(_, values)| Held::Values { values }).repartition(1).first()?;
    assert!(values.into_iter().eq(0..300_000));
    Ok(())
}

#[test]
fn top_by_key_keeps_the_earliest_among_equals() -> Result<()> {
    let value = |n: u64| Rated { rating: n * 7 % 5, id: n };
    for (partitions, n) in [1, 4].into_iter().flat_map(|partitions| [0, 1, 2, 4, 9, 20, 40].map(|n| (partitions, n))) {
        let mut expected = Vec::from_iter((0..30).map(value));
        expected.sort_by(|a, b| b.cmp(a));
        let found = context(LARGE).range_with(partitions, 0..30).map(|n| ((), value(n))).top_by_key(n).first()?.1;
        assert!(found.iter().map(|v| v.id).eq(expected.iter().take(n).map(|v| v.id)), "{n}: {found:?}");
    }
    Ok(())
}

#[test]
fn large_accumulators_are_combined_even_if_few_rows_share_a_key() -> Result<()> {
    const KEYS: u64 = 20_000;
    let cx = context(LARGE);
    let pairs = cx.range_with(1, 0..4 * KEYS).map(|n| (n.pow(3) / 7 % 1_000_003 % KEYS, 'x'));
    let texts = pairs.aggregate_by_key("-".repeat(1_000), |text, x| format!("{text}{x}"), |a, b| a + &b[1_000..]);
    assert_eq!(texts.map(|(_, text)| text.len() as u64 - 1_000).sum()?, 4 * KEYS);
    assert!(cx.metrics().bytes_shuffled < 1_100 * KEYS, "{} bytes", cx.metrics().bytes_shuffled);
    Ok(())
}

#[test]
fn keys_that_come_in_streaks_need_no_large_table_unless_they_come_again() -> Result<()> {
    let sums = |keys: u64, rounds: u64| -> Result<_> {
        let cx = context(LARGE);
        let pairs = cx.range_with(1, 0..3 * keys * rounds).map(|n| (n / 3 % keys, 1u64));
        assert_eq!(pairs.reduce_by_key(|a, b| a + b).filter(|(_, sum)| *sum == 3 * rounds).count()?, keys);
        Ok(cx.metrics().stages[0].clone())
    };
    let once = sums(200_000, 1)?;
    assert!(once.peak_memory < 8 << 20, "{} bytes", once.peak_memory);
    let (few, many) = (sums(20_000, 12)?.bytes_shuffled, sums(20_000, 24)?.bytes_shuffled);
    assert!(many < few + few / 10, "{many} bytes after {few}");
    Ok(())
}

/// Compared by its rating alone.
#[derive(Debug, Eq, Serialize, Deserialize)]
struct Rated {
    id: u64,
    rating: u64,
}

impl Ord for Rated {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.rating.cmp(&other.rating)
    }
}

impl PartialOrd for Rated {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Rated {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

#[test]
fn numbers_of_any_size_and_any_text_survive() -> Result<()> {
    let cx = context(LARGE);
    let edges = [7, 31, 32, 63].into_iter().flat_map(|bit| [(1u64 << bit) - 1, 1 << bit, (1 << bit) + 1]);
    let row = |n: u64| {
        let signed = [n.cast_signed(), n.cast_signed().wrapping_neg()];
        (n, signed, vec![1, n, 2], vec![None, Some(n)], serde_json::json!([n, "and", signed[0], signed[1]]))
    };
    let numbers = Vec::from_iter(edges.map(row));
    assert_eq!(cx.parallelize(numbers.clone()).materialize()?.collect()?, numbers);
    let texts =
        Vec::from_iter((0..20).flat_map(|before| (0..20).map(move |after| format!("{:before$}é{:after$}", "", ""))));
    assert_eq!(cx.parallelize(texts.clone()).materialize()?.collect()?, texts);
    Ok(())
}

#[test]
fn a_map_may_have_keys_of_any_type() -> Result<()> {
    #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
    enum Colour {
        Red,
        Grey(u8),
    }
    #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
    struct Wrapped<T>(T);

    fn check<K: Data + Ord + Clone + Sync + std::fmt::Debug>(keys: [K; 2]) -> Result<()> {
        let map = BTreeMap::from_iter(keys.into_iter().zip([1, 2]));
        assert_eq!(context(LARGE).parallelize([map.clone()]).materialize()?.first()?, map);
        Ok(())
    }
    check([Colour::Red, Colour::Grey(3)])?;
    check([Wrapped(Colour::Red), Wrapped(Colour::Grey(3))])?;
    check([Wrapped("é".to_owned()), Wrapped("long".repeat(100))])?;
    check([None, Some("a".to_owned())])?;
    check([IpAddr::from([10, 0, 0, 1]), IpAddr::from([1; 16])])?;
    check(['a', 'é'])
}
