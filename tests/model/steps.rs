//! The steps of a random plan. Each turns pairs into pairs, on an RDD and on a vector.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;

use rand::RngExt;
use rand::rngs::StdRng;
use rdd_runtime::prelude::*;

use crate::common::sorted;

pub const STEPS: usize = 30;

pub trait TestKey: Key + Ord + Clone + Sync + Debug {
    fn of(n: u64) -> Self;
}

impl TestKey for u32 {
    fn of(n: u64) -> Self {
        n as u32
    }
}

impl TestKey for String {
    /// Some are short enough to be held in a table's entry, and some are not.
    fn of(n: u64) -> Self {
        format!("{n:é>width$}", width = (n % 13) as usize)
    }
}

/// A value is the function `x -> a * x + b`, so that merging is associative but shows any change of order.
pub fn compose(f: u64, g: u64) -> u64 {
    let [fa, fb, ga, gb] = [f >> 32 | 1, f, g >> 32 | 1, g].map(|half| half as u32);
    u64::from(ga.wrapping_mul(fa)) << 32 | u64::from(ga.wrapping_mul(fb).wrapping_add(gb))
}

pub const IDENTITY: u64 = 1 << 32;

fn compose_all(values: impl IntoIterator<Item = u64>) -> u64 {
    values.into_iter().fold(IDENTITY, compose)
}

/// How much of the rows' order is promised.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Order {
    None,
    PerKey,
    Total,
}

type Rows<K> = Vec<(K, u64)>;

pub struct State<K> {
    pub rdd: Rdd<'static, (K, u64)>,
    pub model: Rows<K>,
    pub order: Order,
}

fn groups<K: TestKey>(rows: &Rows<K>) -> BTreeMap<K, Vec<u64>> {
    let mut groups = BTreeMap::<K, Vec<u64>>::new();
    rows.iter().for_each(|(key, value)| groups.entry(key.clone()).or_default().push(*value));
    groups
}

fn per_key<K: TestKey>(rows: &Rows<K>, f: impl Fn(Vec<u64>) -> u64) -> Rows<K> {
    groups(rows).into_iter().map(|(key, values)| (key, f(values))).collect()
}

fn paired(v: Option<u64>, w: Option<u64>) -> u64 {
    compose(v.unwrap_or(3), w.unwrap_or(5))
}

fn joined<K: TestKey>(left: &Rows<K>, right: &Rows<K>, outer: [bool; 2]) -> Rows<K> {
    let (keys, right_groups) = (groups(left), groups(right));
    let mut rows = Vec::new();
    for (key, v) in left {
        match right_groups.get(key) {
            Some(ws) => rows.extend(ws.iter().map(|w| (key.clone(), paired(Some(*v), Some(*w))))),
            None => rows.extend(outer[0].then(|| (key.clone(), paired(Some(*v), None)))),
        }
    }
    rows.extend(
        right
            .iter()
            .filter(|(k, _)| outer[1] && !keys.contains_key(k))
            .map(|(k, w)| (k.clone(), paired(None, Some(*w)))),
    );
    rows
}

impl<K: TestKey> State<K> {
    /// Keys are all different, few, Zipf-like, or mostly one.
    pub fn source(cx: &RddContext, random: &mut StdRng, len: u64) -> Self {
        let skew = random.random_range(0..4);
        let key = |index, random: &mut StdRng| match skew {
            0 => index,
            1 => random.random_range(0..50),
            2 => (len as f64).powf(random.random()) as u64,
            _ => index * u64::from(random.random_ratio(1, 5)),
        };
        let model: Rows<K> =
            (0..len).map(|index| (K::of(key(index, random)), random.random::<u64>() | IDENTITY)).collect();
        let partitions = random.random_range(1..=6);
        let rdd = if random.random() {
            cx.parallelize_with(partitions, model.clone())
        } else {
            cx.from_iter_with(partitions, model.clone())
        };
        Self { rdd, model, order: Order::Total }
    }

    /// A second input, with at most two rows for a key so that joins stay small.
    fn other(&self, random: &mut StdRng) -> (Rdd<'static, (K, u64)>, Rows<K>) {
        let len = [self.model.len() as u64 / 4 + 3, 2 * self.model.len() as u64][random.random_range(0..2)].min(50_000);
        let rows: Rows<K> = (0..len).map(|index| (K::of(index * 2 / 3 * 2), index | IDENTITY)).collect();
        let rdd = self.rdd.context().parallelize_with(random.random_range(1..=4), rows.clone());
        (if random.random() { rdd.partition_by(3) } else { rdd }, rows)
    }

    /// Sorts the rows if less of their order is promised than `needed`.
    fn ordered(self, needed: Order) -> Self {
        if self.order >= needed {
            self
        } else {
            Self { rdd: self.rdd.sort_by(Clone::clone), model: sorted(self.model), order: Order::Total }
        }
    }

    pub fn then(self, step: usize, random: &mut StdRng, fused: bool) -> Self {
        let (other, others) = self.other(random);
        let n = random.random_range(1..=5);
        let by = match random.random_range(0..4) {
            0 => Partitioner::hash(3),
            1 => Partitioner::fast_hash(n),
            2 => Partitioner::range([K::of(7), K::of(3000)]),
            _ => Partitioner::custom(n, move |key| format!("{key:?}").len() % n),
        };
        let needed = match step {
            3..=6 | 8 | 9 => Order::PerKey,
            22..=28 => Order::Total,
            _ => Order::None,
        };
        let Self { rdd, mut model, order } = self.ordered(needed);
        let keep = |model: &Rows<K>, keep: &dyn Fn(&(K, u64)) -> bool| {
            Vec::from_iter(model.iter().filter(|row| keep(row)).cloned())
        };
        let other_keys = groups(&others);
        let at_most_per_key = if order == Order::None { Order::None } else { Order::PerKey };

        let (rdd, model, order) = match step {
            0 => (
                chain!(fused, rdd.filter(|(_, v)| v % 3 != 0).flat_map_values(|v| [v, v ^ 4]).map_values(|v| v ^ 1)),
                keep(&model, &|(_, v)| v % 3 != 0)
                    .into_iter()
                    .flat_map(|(k, v)| [(k.clone(), v ^ 1), (k, v ^ 5)])
                    .collect(),
                order,
            ),
            1 => (
                chain!(fused, rdd.values().try_map(|v| u32::try_from(v % 4000).map(|_| v)).key_by(|v| K::of(v % 4000))),
                model.iter().map(|&(_, v)| (K::of(v % 4000), v)).collect(),
                if order == Order::Total { order } else { Order::None },
            ),
            2 => (
                chain!(
                    fused,
                    rdd.map(|row| vec![row])
                        .flatten()
                        .filter_map(|(k, v)| (v % 7 > 0).then_some((k, v)))
                        .cache()
                        .coalesce(n)
                ),
                keep(&model, &|(_, v)| v % 7 > 0),
                order,
            ),
            3 => (chain!(fused, rdd.reduce_by_key(compose)), per_key(&model, compose_all), Order::PerKey),
            4 => (
                chain!(fused, rdd.filter(|(_, v)| v % 5 > 0).fold_by_key_with(by, IDENTITY, compose)),
                per_key(&keep(&model, &|(_, v)| v % 5 > 0), compose_all),
                Order::PerKey,
            ),
            5 => {
                let push = |mut all: Vec<u64>, v| {
                    all.push(v);
                    all
                };
                let lists = chain!(fused, rdd.aggregate_by_key(Vec::new(), push, |a, b| [a, b].concat()));
                (lists.map_values(compose_all), per_key(&model, compose_all), Order::PerKey)
            }
            6 => {
                (chain!(fused, rdd.group_by_key().map_values(compose_all)), per_key(&model, compose_all), Order::PerKey)
            }
            7 => (
                chain!(fused, rdd.top_by_key(3).map_values(compose_all)),
                per_key(&model, |values| compose_all(sorted(values).into_iter().rev().take(3))),
                Order::PerKey,
            ),
            8 => (
                chain!(fused, rdd.group_by_key_sorted_by_with(by, |v| v % 100).map_values(compose_all)),
                per_key(&model, |mut values| {
                    values.sort_by_key(|v| v % 100);
                    compose_all(values)
                }),
                Order::PerKey,
            ),
            9 => (
                chain!(fused, rdd.cogroup(&other).map_values(|(v, w)| compose_all(v.iter().chain(w)))),
                per_key(&[model, others].concat(), compose_all),
                Order::PerKey,
            ),
            10 => (
                chain!(fused, rdd.join(&other).map_values(|(v, w)| compose(v, w))),
                joined(&model, &others, [false, false]),
                Order::None,
            ),
            11 => (
                chain!(fused, rdd.left_outer_join_with(by, &other).map_values(|(v, w)| paired(Some(v), w))),
                joined(&model, &others, [true, false]),
                Order::None,
            ),
            12 => (
                chain!(fused, rdd.right_outer_join(&other).map_values(|(v, w)| paired(v, Some(w)))),
                joined(&model, &others, [false, true]),
                Order::None,
            ),
            13 => (
                chain!(fused, rdd.full_outer_join(&other).map_values(|(v, w)| paired(v, w))),
                joined(&model, &others, [true, true]),
                Order::None,
            ),
            14 => (
                chain!(fused, rdd.semi_join(&other)),
                keep(&model, &|(k, _)| other_keys.contains_key(k)),
                at_most_per_key,
            ),
            15 => (
                chain!(fused, rdd.subtract_by_key(&other)),
                keep(&model, &|(k, _)| !other_keys.contains_key(k)),
                at_most_per_key,
            ),
            16 => (
                chain!(fused, rdd.map_values(|v| (v % 2) | IDENTITY).distinct()),
                BTreeSet::from_iter(model.into_iter().map(|(k, v)| (k, (v % 2) | IDENTITY))).into_iter().collect(),
                Order::None,
            ),
            17 => {
                let (thirds, fifths) = (rdd.filter(|(_, v)| v % 3 == 0), rdd.filter(|(_, v)| v % 5 == 0));
                let both = BTreeSet::from_iter(keep(&model, &|(_, v)| v % 15 == 0));
                let rows = [keep(&model, &|(_, v)| v % 3 != 0), both.into_iter().collect()].concat();
                (chain!(fused, rdd.subtract(&thirds).union(&thirds.intersection(&fifths))), rows, Order::None)
            }
            18 => (chain!(fused, rdd.repartition(n)), model, Order::None),
            19 => (chain!(fused, rdd.partition_by(by)), model, at_most_per_key),
            20 => {
                let sorted = chain!(fused, rdd.repartition_and_sort_within_partitions(by));
                assert!(sorted.glom().filter(|rows| !rows.is_sorted_by_key(|row| &row.0)).is_empty().unwrap());
                (sorted, model, at_most_per_key)
            }
            21 => {
                model.sort_by(|a, b| b.0.cmp(&a.0));
                (
                    chain!(fused, rdd.sort_by_key_desc_with(n)),
                    model,
                    if order == Order::None { order } else { Order::Total },
                )
            }
            22 => {
                model.sort_by_key(|(_, v)| v % 300);
                let rows = model.into_iter().zip(0..).map(|((k, v), index)| (k, v ^ index)).collect();
                (
                    chain!(fused, rdd.sort_by(|(_, v)| v % 300).zip_with_index().map(|((k, v), index)| (k, v ^ index))),
                    rows,
                    order,
                )
            }
            23 => {
                let mut seen = BTreeSet::new();
                model.retain(|(_, v)| seen.insert(v % 5000));
                (chain!(fused, rdd.distinct_by(|(_, v)| v % 5000)), model, Order::None)
            }
            24 => (
                chain!(
                    fused,
                    rdd.sliding(n).map(|rows| (rows[0].0.clone(), compose_all(rows.iter().map(|row| row.1))))
                ),
                model.windows(n).map(|rows| (rows[0].0.clone(), compose_all(rows.iter().map(|row| row.1)))).collect(),
                order,
            ),
            25 => {
                let mut total = IDENTITY;
                for (_, value) in &mut model {
                    total = compose(total, *value);
                    *value = total;
                }
                (chain!(fused, rdd.keys().zip(&rdd.values().scan(IDENTITY, compose))), model, order)
            }
            26 => (
                chain!(
                    fused,
                    rdd.broadcast_left_outer_join(&other.filter(|(_, w)| w % IDENTITY < 5000).sort_by(|row| row.1))
                        .map_values(|(v, w)| paired(Some(v), w))
                ),
                joined(&model, &keep(&others, &|(_, w)| w % IDENTITY < 5000), [true, false]),
                order,
            ),
            27 => (
                chain!(
                    fused,
                    rdd.group_by(|(_, v)| K::of(v % 20)).map_values(|rows| compose_all(rows.iter().map(|row| row.1)))
                ),
                per_key(&model.iter().map(|&(_, v)| (K::of(v % 20), v)).collect(), compose_all),
                Order::PerKey,
            ),
            28 => (
                chain!(
                    fused,
                    rdd.chunks(n)
                        .map_partitions(Iterator::flatten)
                        .zip_with_index()
                        .map(|((k, v), index)| (k, v ^ index))
                ),
                model.into_iter().zip(0..).map(|((k, v), index)| (k, v ^ index)).collect(),
                order,
            ),
            29 => (
                chain!(fused, rdd.cartesian(&rdd.context().range(0..2)).map(|((k, v), bit)| (k, v ^ bit))),
                model.into_iter().flat_map(|(k, v)| [(k.clone(), v), (k, v ^ 1)]).collect(),
                Order::None,
            ),
            _ => unreachable!(),
        };
        // Merging keeps this bit set, so a lone value must have it too.
        let model = model.into_iter().map(|(key, value)| (key, value | IDENTITY)).collect();
        Self { rdd: rdd.map_values(|value| value | IDENTITY), model, order }
    }
}
