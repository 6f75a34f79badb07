//! Each operator, and its twin with std's iterators, `HashMap` or `sort`. Both clone each row from a
//! vector, and show each result to `black_box`.

use std::collections::{BinaryHeap, HashMap, HashSet};
use std::hash::Hash;
use std::hint::black_box;
use std::iter::repeat_n;
use std::num::TryFromIntError;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use rdd_runtime::prelude::*;

use crate::Bench;
use crate::rows::Kind;

/// Prints a line for each `name: chain => twin;`. In the twin, `$rows` is an iterator over the rows.
macro_rules! lines {
    ($bench:ident, $rows:ident, $see:ident, $end:tt; $($name:ident: [$($chain:tt)*] => $twin:expr;)*) => {$(
        lines!(@one $bench, $rows, $see, $name, [$($chain)*] $end, $twin);
    )*};
    (@one $bench:ident, $rows:ident, $see:ident, $name:ident, [$($chain:tt)*] [$($end:tt)*], $twin:expr) => {{
        let (cx, all) = ($bench.cx, &$bench.rows[..]);
        $bench.line(stringify!($name), [
            &|| {
                let $rows = (0..all.len() as u64).map(|index| all[index as usize].clone());
                $see($twin)
            },
            &|| see(pipeline!(cx.range(0..all.len() as u64).map(|index| all[index as usize].clone()) $($chain)* $($end)*).unwrap()),
            &|| see(cx.range(0..all.len() as u64).map(|index| all[index as usize].clone()) $($chain)* $($end)*.unwrap()),
        ]);
    }};
}

#[inline(always)]
fn see<T>(value: T) {
    black_box(&value);
}

#[inline(always)]
fn see_all(rows: impl IntoIterator) {
    rows.into_iter().for_each(see);
}

fn narrow(n: u64) -> Result<u32, TryFromIntError> {
    n.try_into()
}

fn groups<K: Hash + Eq, V>(rows: impl Iterator<Item = (K, V)>) -> HashMap<K, Vec<V>> {
    let mut groups = HashMap::<K, Vec<V>>::new();
    rows.for_each(|(key, value)| groups.entry(key).or_default().push(value));
    groups
}

fn folded<K: Hash + Eq, V, A: Default>(rows: impl Iterator<Item = (K, V)>, add: impl Fn(A, V) -> A) -> HashMap<K, A> {
    let mut all = HashMap::<K, A>::new();
    for (key, value) in rows {
        let slot = all.entry(key).or_default();
        *slot = add(std::mem::take(slot), value);
    }
    all
}

fn sorted<T>(rows: impl IntoIterator<Item = T>, order: impl Fn(&T, &T) -> std::cmp::Ordering) -> Vec<T> {
    let mut rows = Vec::from_iter(rows);
    rows.sort_by(order);
    rows
}

fn least<T: Ord>(rows: impl Iterator<Item = T>, n: usize) -> Vec<T> {
    let mut heap = BinaryHeap::new();
    for row in rows {
        if heap.len() < n {
            heap.push(row);
        } else if let Some(mut worst) = heap.peek_mut().filter(|worst| row < **worst) {
            *worst = row;
        }
    }
    heap.into_sorted_vec()
}

pub fn row_wise<R: Kind>(bench: &Bench<R>) {
    let chance = |fraction| {
        let mut random = SmallRng::seed_from_u64(1);
        move || random.random::<f64>() < fraction
    };
    lines! { bench, rows, see_all, [.for_each(see)];
        map: [.map(|(k, v)| (R::number(&v) + 1, k))] => rows.map(|(k, v)| (R::number(&v) + 1, k));
        filter: [.filter(|(_, v)| R::number(v) % 3 > 0)] => rows.filter(|(_, v)| R::number(v) % 3 > 0);
        flat_map: [.flat_map(|row| [row.clone(), row])] => rows.flat_map(|row| [row.clone(), row]);
        filter_map: [.filter_map(|(_, v)| (R::number(&v) % 3 > 0).then_some(v))] => rows.filter_map(|(_, v)| (R::number(&v) % 3 > 0).then_some(v));
        flatten: [.map(|row| [row]).flatten()] => rows.flat_map(|row| [row]);
        inspect: [.inspect(|row| see(&row.1))] => rows.inspect(|row| see(&row.1));
        key_by: [.key_by(|(_, v)| R::number(v))] => rows.map(|row| (R::number(&row.1), row));
        keys: [.keys()] => rows.map(|(k, _)| k);
        values: [.values()] => rows.map(|(_, v)| v);
        map_values: [.map_values(|v| R::number(&v))] => rows.map(|(k, v)| (k, R::number(&v)));
        map_values_with_key: [.map_values_with_key(|k, v| (k.clone(), v))] => rows.map(|(k, v)| (k.clone(), (k, v)));
        flat_map_values: [.flat_map_values(|v| [R::number(&v), 1])] => rows.flat_map(|(k, v)| [R::number(&v), 1].map(|n| (k.clone(), n)));
        map_init: [.map_init(|| 0, |sum, (k, v)| { *sum += R::number(&v); (k, *sum) })] => rows.scan(0, |sum, (k, v)| { *sum += R::number(&v); Some((k, *sum)) });
        zip_with_unique_id: [.zip_with_unique_id()] => rows.zip(0u64..);
        try_map: [.try_map(|(_, v)| narrow(R::number(&v)))] => rows.map(|(_, v)| narrow(R::number(&v)).unwrap());
        try_map_values: [.try_map_values(|v| narrow(R::number(&v)))] => rows.map(|(k, v)| (k, narrow(R::number(&v)).unwrap()));
        try_filter: [.try_filter(|(_, v)| narrow(R::number(v)).map(|n| n % 3 > 0))] => rows.filter(|(_, v)| !narrow(R::number(v)).unwrap().is_multiple_of(3));
        try_flat_map: [.try_flat_map(|(_, v)| narrow(R::number(&v)).map(|n| [n, 1]))] => rows.flat_map(|(_, v)| [narrow(R::number(&v)).unwrap(), 1]);
        sample: [.sample(0.5, 1)] => { let mut takes = chance(0.5); rows.filter(move |_| takes()) };
        sample_by_key: [.sample_by_key(|_| 0.5, 1)] => { let mut takes = chance(0.5); rows.filter(move |_| takes()) };
        sample_with_replacement: [.sample_with_replacement(0.5, 1)] => {
            let (mut random, copies) = (SmallRng::seed_from_u64(1), rand_distr::Poisson::new(0.5).unwrap());
            rows.flat_map(move |row| repeat_n(row, random.sample::<f64, _>(copies) as usize))
        };
    }
}

pub fn partition_wise<R: Kind>(bench: &Bench<R>) {
    let (numbers, two) = (bench.cx.range(0..bench.rows.len() as u64), bench.cx.range(0..2));
    lines! { bench, rows, see_all, [.for_each(see)];
        map_partitions: [.map_partitions(|rows| rows)] => rows;
        map_partitions_with_index: [.map_partitions_with_index(|index, rows| rows.skip(index))] => rows;
        try_map_partitions: [.try_map_partitions(|rows| narrow(0).map(|_| rows))] => rows;
        zip_with_index: [.zip_with_index()] => rows.zip(0u64..);
        coalesce: [.coalesce(1)] => rows;
        union: [.union(&bench.cx.empty())] => rows;
        name: [.name("rows")] => rows;
        glom: [.glom()] => [Vec::from_iter(rows)];
        chunks: [.chunks(100)] => { let mut rows = rows; std::iter::from_fn(move || Some(Vec::from_iter(rows.by_ref().take(100))).filter(|chunk| !chunk.is_empty())) };
        sliding: [.sliding(2)] => rows.scan(None, |last, row| Some(last.replace(row.clone()).map(|last| vec![last, row]))).flatten();
        scan: [.map(|(_, v)| R::number(&v)).scan(0, |a, b| a + b)] => rows.scan(0, |sum, (_, v)| { *sum += R::number(&v); Some(*sum) });
        zip: [.zip(&numbers)] => rows.zip(0u64..);
        zip_partitions: [.zip_partitions(&numbers, Iterator::zip)] => rows.zip(0u64..);
        cartesian: [.cartesian(&two)] => rows.flat_map(|row| (0..2u64).map(move |n| (row.clone(), n)));
        random_split: [.random_split(&[1.0], 1).remove(0)] => rows;
        cache: [.cache()] => Vec::from_iter(rows);
        checkpoint: [.checkpoint("unused")] => Vec::from_iter(rows);
        materialize: [.materialize().unwrap()] => Vec::from_iter(rows);
        from_iter: [.context().from_iter(bench.rows.iter().cloned())] => Vec::from_iter(rows);
        pipe: [.map(|(_, v)| R::number(&v)).pipe("cat", &[])] => rows.map(|(_, v)| R::number(&v).to_string());
    }
}

pub fn shuffles<R: Kind>(bench: &Bench<R>) {
    let add = |sum: u64, v: R::Value| sum + R::number(&v);
    lines! { bench, rows, see_all, [.for_each(see)];
        reduce_by_key: [.reduce_by_key(Ord::max)] => folded(rows, Ord::max);
        fold_by_key: [.fold_by_key(R::Value::default(), Ord::max)] => folded(rows, Ord::max);
        aggregate_by_key: [.aggregate_by_key(0, add, |a, b| a + b)] => folded(rows, add);
        combine_by_key: [.combine_by_key(|v| R::number(&v), add, |a, b| a + b)] => folded(rows, add);
        top_by_key: [.top_by_key(2)] => folded(rows, |mut best: Vec<_>, v| { best.push(v); best.sort_by(|a, b| b.cmp(a)); best.truncate(2); best });
        distinct: [.keys().distinct()] => HashSet::<_>::from_iter(rows.map(|(k, _)| k));
        distinct_by: [.distinct_by(|(k, _)| k.clone())] => folded(rows.map(|row| (row.0.clone(), row)), |first: Option<_>, row| first.or(Some(row)));
        group_by_key: [.group_by_key().values().flatten()] => groups(rows).into_values().flatten();
        group_by: [.group_by(|(k, _)| k.clone()).values().flatten()] => groups(rows.map(|row| (row.0.clone(), row))).into_values().flatten();
        group_by_key_sorted_by: [.group_by_key_sorted_by(R::number).values().flatten()] =>
            groups(rows).into_values().flat_map(|group| sorted(group, |a, b| R::number(a).cmp(&R::number(b))));
        sort_by: [.sort_by(|(_, v)| R::number(v))] => sorted(rows, |a, b| R::number(&a.1).cmp(&R::number(&b.1)));
        sort_by_desc: [.sort_by_desc(|(_, v)| R::number(v))] => sorted(rows, |a, b| R::number(&b.1).cmp(&R::number(&a.1)));
        sort_by_key: [.sort_by_key()] => sorted(rows, |a, b| a.0.cmp(&b.0));
        sort_by_key_desc: [.sort_by_key_desc()] => sorted(rows, |a, b| b.0.cmp(&a.0));
        repartition: [.repartition(8)] => groups(rows.enumerate().map(|(index, row)| (index % 8, row))).into_values().flatten();
        partition_by: [.partition_by(Partitioner::fast_hash(8))] => groups(rows.map(|row| (shard(&row.0), row))).into_values().flatten();
        repartition_and_sort_within_partitions: [.repartition_and_sort_within_partitions(Partitioner::fast_hash(8))] =>
            groups(rows.map(|row| (shard(&row.0), row))).into_values().flat_map(|part| sorted(part, |a, b| a.0.cmp(&b.0)));
    }
}

fn shard(key: &impl Hash) -> u64 {
    std::hash::BuildHasher::hash_one(&foldhash::fast::FixedState::default(), key) % 8
}

pub fn joins<R: Kind>(bench: &Bench<R>) {
    // A fresh RDD each time, since one keeps its blocks for the next join.
    let other =
        || pipeline!(bench.cx.range(0..bench.others.len() as u64).map(|index| bench.others[index as usize].clone()));
    let table = || groups(bench.others.iter().cloned());
    let keys = || HashSet::<R::Key>::from_iter(bench.others.iter().map(|(key, _)| key.clone()));
    let join = |rows: &mut dyn Iterator<Item = (R::Key, R::Value)>, outer: bool| {
        let table = table();
        rows.for_each(|row| match table.get(&row.0) {
            Some(found) => see_all(repeat_n(row, found.len()).zip(found)),
            None => see_all(outer.then_some(row)),
        });
        [()]
    };
    lines! { bench, rows, see_all, [.for_each(see)];
        join: [.join(&other())] => join(&mut { rows }, false);
        left_outer_join: [.left_outer_join(&other())] => join(&mut { rows }, true);
        right_outer_join: [.right_outer_join(&other())] => join(&mut { rows }, false);
        full_outer_join: [.full_outer_join(&other())] => join(&mut { rows }, true);
        broadcast_join: [.broadcast_join(&other())] => join(&mut { rows }, false);
        broadcast_left_outer_join: [.broadcast_left_outer_join(&other())] => join(&mut { rows }, true);
        cogroup: [.cogroup(&other())] => { let table = table(); groups(rows).into_iter().map(move |(k, vs)| (table.get(&k).cloned(), k, vs)) };
        cogroup3: [.cogroup3(&other(), &other())] =>
            { let tables = [table(), table()]; groups(rows).into_iter().map(move |(k, vs)| (tables.each_ref().map(|t| t.get(&k).cloned()), k, vs)) };
        semi_join: [.semi_join(&other())] => { let keys = keys(); rows.filter(move |(k, _)| keys.contains(k)) };
        subtract_by_key: [.subtract_by_key(&other())] => { let keys = keys(); rows.filter(move |(k, _)| !keys.contains(k)) };
        subtract: [.keys().subtract(&other().keys())] => { let keys = keys(); rows.map(|(k, _)| k).filter(move |k| !keys.contains(k)) };
        intersection: [.keys().intersection(&other().keys())] => { let mut keys = keys(); rows.filter_map(move |(k, _)| keys.take(&k)) };
    }
}

pub fn actions<R: Kind>(bench: &Bench<R>) {
    let number = |(_, v): (R::Key, R::Value)| R::number(&v);
    let (key, edges) = (R::key(3), [0.0, 1e9, 2e9, 5e9]);
    let bucket = |n: u64| edges.partition_point(|edge| *edge <= n as f64);
    let tally = |mut counts: [u64; 5], n| {
        counts[bucket(n)] += 1;
        counts
    };
    lines! { bench, rows, see, [];
        collect: [.collect()] => Vec::from_iter(rows);
        collect_as_map: [.collect_as_map()] => HashMap::<_, _>::from_iter(rows);
        count: [.inspect(|row| see(row)).count()] => rows.inspect(|row| see(row)).count();
        take: [.take(usize::MAX)] => Vec::from_iter(rows);
        first: [.filter(|(k, _)| black_box(k) > k).union(&bench.cx.parallelize([(R::key(0), R::value(0))])).first()] => { rows }.find(|(k, _)| black_box(k) > k);
        is_empty: [.filter(|(k, _)| black_box(k) > k).is_empty()] => { rows }.any(|(k, _)| black_box(&k) > &k);
        lookup: [.lookup(&key)] => Vec::from_iter(rows.filter(|(k, _)| *k == key));
        with_iter: [.with_iter(see_all)] => see_all(rows);
        for_each_partition: [.for_each_partition(see_all)] => see_all(rows);
        try_for_each_partition: [.try_for_each_partition(|rows| narrow(0).map(|_| see_all(rows)))] => see_all(rows);
        top: [.top(10)] => least(rows.map(Reverse), 10);
        top_by: [.top_by(10, |(_, v)| R::number(v))] => least(rows.map(|row| Reverse((R::number(&row.1), row))), 10);
        take_ordered: [.take_ordered(10)] => least(rows, 10);
        take_ordered_by: [.take_ordered_by(10, |(_, v)| R::number(v))] => least(rows.map(|row| (R::number(&row.1), row)), 10);
        take_sample: [.take_sample(10, 1)] => { let mut random = SmallRng::seed_from_u64(1); least(rows.map(|row| (random.random::<u64>(), row)), 10) };
        min: [.min()] => rows.min();
        max: [.max()] => rows.max();
        min_by: [.min_by(|(_, v)| R::number(v))] => rows.min_by_key(|(_, v)| R::number(v));
        max_by: [.max_by(|(_, v)| R::number(v))] => rows.max_by_key(|(_, v)| R::number(v));
        reduce: [.reduce(Ord::max)] => rows.reduce(Ord::max);
        fold: [.map(number).fold(0, u64::wrapping_add)] => rows.map(number).fold(0, u64::wrapping_add);
        aggregate: [.aggregate(0, |sum, row| sum + number(row), |a, b| a + b)] => rows.map(number).sum::<u64>();
        sum: [.map(number).sum()] => rows.map(number).sum::<u64>();
        stats: [.map(number).stats()] => rows.map(|row| number(row) as f64).fold((0.0, 0.0, 0.0), |(n, mean, squares): (f64, f64, f64), x| {
            let moved = mean + (x - mean) / (n + 1.0);
            (n + 1.0, moved, squares + (x - mean) * (x - moved))
        });
        histogram: [.map(number).histogram(3)] => (rows.clone().map(number).min(), rows.clone().map(number).max(), rows.map(number).fold([0; 5], tally));
        histogram_between: [.map(number).histogram_between(&edges)] => rows.map(number).fold([0; 5], tally);
        count_by_key: [.count_by_key()] => folded(rows, |count: u64, _| count + 1);
        count_by_value: [.keys().count_by_value()] => folded(rows, |count: u64, _| count + 1);
        count_approx_distinct: [.keys().count_approx_distinct(0.01)] => HashSet::<_>::from_iter(rows.map(|(k, _)| k)).len();
    }
}
