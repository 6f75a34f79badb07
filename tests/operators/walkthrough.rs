//! The results of the tour's thirteen lessons, which are real Spark's, fused and plain.

use rdd_runtime::prelude::*;
use rdd_runtime::{ErrorKind, Result};

use crate::common::{LARGE, TINY, context, sorted};

fn both_ways(lesson: impl Fn(&RddContext, bool) -> Result<()>) -> Result<()> {
    [true, false].into_iter().try_for_each(|fused| lesson(&context(LARGE), fused))
}

fn partitions<T: Data>(rdd: Rdd<T>) -> Vec<Vec<T>> {
    rdd.glom().collect().unwrap()
}

fn sets<T: Data + Ord>(rdd: Rdd<T>) -> Vec<Vec<T>> {
    partitions(rdd).into_iter().map(sorted).collect()
}

fn named<V>(rows: impl IntoIterator<Item = (&'static str, V)>) -> Vec<(String, V)> {
    rows.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}

#[test]
fn lessons_1_to_5_on_rows_and_partitions() -> Result<()> {
    both_ways(|cx, fused| {
        let (nums, per_row, per_partition) = (cx.parallelize(1..=5), cx.counter("rows"), cx.counter("partitions"));
        let doubled = [vec![2, 4], vec![6, 8, 10]];
        assert_eq!(
            partitions(chain!(
                fused,
                nums.map(|n| {
                    per_row.add(1);
                    n * 2
                })
            )),
            doubled
        );
        assert_eq!(
            partitions(chain!(
                fused,
                nums.map_partitions(|rows| {
                    per_partition.add(1);
                    rows.map(|n| n * 2)
                })
            )),
            doubled
        );
        assert_eq!((per_row.get(), per_partition.get()), (5, 2));

        let seen =
            chain!(fused, nums.map_partitions_with_index(|index, rows| [(index, Vec::from_iter(rows))]).collect())?;
        assert_eq!(seen, [(0, vec![1, 2]), (1, vec![3, 4, 5])]);
        let ages = cx.parallelize(named([("aa", 30), ("bb", 18)]));
        assert_eq!(chain!(fused, ages.map_values(|age| age + 1).collect())?, named([("aa", 31), ("bb", 19)]));

        let lists = cx.parallelize([[1, 2], [3, 4]]);
        assert_eq!(chain!(fused, lists.map(|list| list.map(|n| n * 2)).collect())?, [[2, 4], [6, 8]]);
        assert_eq!(chain!(fused, lists.flat_map(|list| list.map(|n| n * 2)).collect())?, [2, 4, 6, 8]);

        let sample = partitions(chain!(fused, cx.parallelize(1..=30).sample_with_replacement(0.4, 2)));
        assert_eq!(sample, [vec![1, 2, 2, 6, 6, 10, 11, 11, 15], vec![24, 28, 29, 30]]);
        assert_eq!(chain!(fused, cx.parallelize(1..=30).filter(|n| *n > 20).collect())?, Vec::from_iter(21..=30));
        Ok(())
    })
}

#[test]
fn lessons_6_to_8_on_shuffles() -> Result<()> {
    both_ways(|cx, fused| {
        assert_eq!(
            sets(chain!(fused, cx.parallelize(1..=5).distinct_with(4))),
            [vec![4], vec![1, 5], vec![2], vec![3]]
        );
        let long_form = chain!(
            fused,
            cx.parallelize([3, 4, 5, 6, 7, 8, 8]).map(|n| (n, ())).reduce_by_key_with(2, |_, _| ()).keys()
        );
        assert_eq!(sets(long_form), [[4, 6, 8], [3, 5, 7]]);

        let pairs = cx.parallelize(named([("a", 1), ("b", 2), ("c", 3), ("a", 99)]));
        assert_eq!(
            sets(chain!(fused, pairs.reduce_by_key_with(2, |a, b| a + b))),
            [named([("b", 2)]), named([("a", 100), ("c", 3)])]
        );
        let groups = sets(chain!(fused, pairs.group_by_key_with(2).map_values(Group::into_vec)));
        assert_eq!(groups, [named([("b", vec![2])]), named([("a", vec![1, 99]), ("c", vec![3])])]);
        let small = context(TINY);
        let (_, huge) = chain!(fused, small.range(0..400_000).key_by(|_| 'k').group_by_key().first())?;
        assert!(huge.iter().eq(0..400_000) && small.metrics().bytes_spilled > 0);

        let letters = cx.parallelize("aaabbc".chars().map(String::from));
        let sizes = sets(chain!(fused, letters.group_by_with(2, |s| s.clone()).map_values(|group| group.len())));
        assert_eq!(sizes, [named([("b", 2)]), named([("a", 3), ("c", 1)])]);
        let people = cx.parallelize(named([("ruoze", 30), ("J哥", 18), ("星星", 60)]));
        assert_eq!(chain!(fused, people.sort_by(|(_, age)| *age).keys().collect())?, ["J哥", "ruoze", "星星"]);
        Ok(())
    })
}

#[test]
fn lesson_9_on_joins() -> Result<()> {
    both_ways(|cx, fused| {
        let table =
            |rows: [(&'static str, &str); 3]| cx.parallelize(named(rows.map(|(key, value)| (key, value.to_owned()))));
        let cities = table([("若泽", "北京"), ("J哥", "上海"), ("仓老师", "杭州")]);
        let ages = table([("若泽", "30"), ("J哥", "18"), ("星星", "60")]);
        let row = |key: &str, city: Option<&str>, age: Option<&str>| {
            (key.to_owned(), (city.map(String::from), age.map(String::from)))
        };
        let inner = [row("J哥", Some("上海"), Some("18")), row("若泽", Some("北京"), Some("30"))];
        let (left, right) = ([row("仓老师", Some("杭州"), None)], [row("星星", None, Some("60"))]);

        let found = chain!(fused, cities.join_with(2, &ages).map_values(|(v, w)| (Some(v), Some(w))).take_ordered(9))?;
        assert_eq!(found, inner);
        let found =
            chain!(fused, cities.left_outer_join_with(2, &ages).map_values(|(v, w)| (Some(v), w)).take_ordered(9))?;
        assert_eq!(found, sorted([&inner[..], &left].concat()));
        let found =
            chain!(fused, cities.right_outer_join_with(2, &ages).map_values(|(v, w)| (v, Some(w))).take_ordered(9))?;
        assert_eq!(found, sorted([&inner[..], &right].concat()));
        let all = sorted([&inner[..], &left, &right].concat());
        assert_eq!(chain!(fused, cities.full_outer_join_with(2, &ages).take_ordered(9))?, all);
        let found = chain!(
            fused,
            cities.cogroup_with(2, &ages).map_values(|(v, w)| (v.iter().next(), w.iter().next())).take_ordered(9)
        )?;
        assert_eq!(found, all);
        Ok(())
    })
}

#[test]
fn lessons_10_to_13_on_positions() -> Result<()> {
    both_ways(|cx, fused| {
        let nums = cx.parallelize(1..=5);
        assert_eq!(chain!(fused, nums.zip_with_index().collect())?, [(1, 0), (2, 1), (3, 2), (4, 3), (5, 4)]);
        assert_eq!((chain!(fused, nums.first())?, chain!(fused, nums.take(2))?), (1, vec![1, 2]));
        assert_eq!(chain!(fused, nums.filter(|n| *n > 5).first()).unwrap_err().kind(), ErrorKind::Empty);
        assert_eq!((chain!(fused, nums.top(2))?, chain!(fused, nums.take_ordered(2))?), (vec![5, 4], vec![1, 2]));

        let five = chain!(fused, cx.parallelize_with(8, 1..=5).repartition(5));
        let counts = [&five, &five.coalesce(6), &five.coalesce(6).coalesce(3), &chain!(fused, nums.repartition(5))];
        assert_eq!(counts.map(|rdd| rdd.num_partitions().unwrap()), [5, 5, 3, 5]);
        Ok(())
    })
}
