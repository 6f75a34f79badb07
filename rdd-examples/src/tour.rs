//! A tour of the operators. Each step prints its own source and what that computes.

use std::io::Write;

use rdd_runtime::prelude::*;

use crate::settings::Settings;

/// Prints a chain, and then the partitions of its RDD with `|` between them, or its action's result.
macro_rules! show {
    ($out:ident, rows: $($chain:tt)*) => {{
        let partitions = pipeline!($($chain)*).map(|row| format!("{row:?}")).glom().collect()?;
        let partitions: Vec<String> = partitions.iter().map(|rows| rows.join(" ")).collect();
        print($out, stringify!($($chain)*), &partitions.join(" | "))?;
    }};
    ($out:ident, $($chain:tt)*) => {
        print($out, stringify!($($chain)*), &format!("{:?}", pipeline!($($chain)*)?))?;
    };
}

/// Prints a `let` statement, and runs it.
macro_rules! given {
    ($out:ident, $name:ident = $value:expr) => {
        let $name = $value;
        writeln!($out, "    let {} = {};", stringify!($name), one_line(stringify!($value)))?;
    };
}

fn print(out: &mut impl Write, chain: &str, result: &str) -> std::io::Result<()> {
    writeln!(out, "    pipeline!({})\n    => {result}", one_line(chain))
}

fn one_line(code: &str) -> String {
    code.split_whitespace().collect::<Vec<_>>().join(" ").replace(" .", ".")
}

pub fn run(settings: &Settings, out: &mut impl Write) -> crate::Result {
    let cx = settings.builder().partitions(2).build()?;
    writeln!(out, "Inputs have two partitions, and `|` separates partitions in a result.")?;
    given!(out, nums = cx.parallelize(1..=5));
    rows_and_partitions(&cx, &nums, out)?;
    shuffles(&cx, &nums, out)?;
    positions(&cx, &nums, out)
}

fn rows_and_partitions(cx: &RddContext, nums: &Rdd<i32>, out: &mut impl Write) -> crate::Result {
    writeln!(out, "\n1. `map` runs per row and `map_partitions` per partition, which suits a database connection")?;
    let (per_row, per_partition) = (cx.counter("per row"), cx.counter("per partition"));
    show!(out, rows: nums.map(|n| { per_row.add(1); n * 2 }));
    show!(out, rows: nums.map_partitions(|rows| { per_partition.add(1); rows.map(|n| n * 2) }));
    writeln!(out, "    {} calls, and {} calls", per_row.get(), per_partition.get())?;

    writeln!(out, "\n2. Seeing partitions, and changing only values")?;
    show!(out, rows: nums.map_partitions_with_index(|index, rows| rows.map(move |n| (index, n))));
    show!(out, cx.parallelize([("aa", 30), ("bb", 18)]).map_values(|age| age + 1).collect());

    writeln!(out, "\n3. `flat_map` is `map`, and then flatten")?;
    given!(out, lists = cx.parallelize([[1, 2], [3, 4]]));
    show!(out, lists.map(|list| list.map(|n| n * 2)).collect());
    show!(out, lists.flat_map(|list| list.map(|n| n * 2)).collect());

    writeln!(out, "\n4. A fraction is an expectation, not a size")?;
    show!(out, rows: cx.parallelize(1..=30).sample_with_replacement(0.4, 2));

    writeln!(out, "\n5. `filter` keeps some rows")?;
    show!(out, cx.parallelize(1..=30).filter(|n| *n > 20).collect());
    Ok(())
}

fn shuffles(cx: &RddContext, nums: &Rdd<i32>, out: &mut impl Write) -> crate::Result {
    writeln!(out, "\n6. `distinct` is `reduce_by_key` on `(x, ())`, and a number lands in partition x mod n")?;
    show!(out, rows: nums.distinct_with(4));
    show!(out, rows: cx.parallelize([3, 4, 5, 6, 7, 8, 8]).map(|n| (n, ())).reduce_by_key_with(2, |_, _| ()).keys());

    writeln!(out, "\n7. `reduce_by_key` combines before the shuffle, and `group_by_key` moves every value")?;
    given!(out, pairs = cx.parallelize([("a", 1), ("b", 2), ("c", 3), ("a", 99)]));
    show!(out, rows: pairs.reduce_by_key_with(2, |a, b| a + b));
    show!(out, rows: pairs.group_by_key_with(2));
    writeln!(out, "   One key may be far larger than memory")?;
    given!(out, small = RddContext::builder().memory(1 << 20).build()?);
    show!(
        out,
        small.range(0..2_000_000).key_by(|_| 'k').group_by_key().map_values(|all| all.iter().sum::<u64>()).first()
    );
    writeln!(out, "    {} MiB spilled, with a budget of 1 MiB", small.metrics().bytes_spilled >> 20)?;

    writeln!(out, "\n8. Grouping and sorting by a computed key")?;
    show!(out, rows: cx.parallelize("aaabbc".chars()).group_by_with(2, |c| *c).map_values(|group| group.len()));
    show!(out, cx.parallelize([("ruoze", 30), ("J哥", 18), ("星星", 60)]).sort_by(|(_, age)| *age).keys().collect());

    writeln!(out, "\n9. Joins are views of `cogroup`")?;
    given!(out, cities = pipeline!(cx.parallelize([("若泽", "北京"), ("J哥", "上海"), ("仓老师", "杭州")])));
    given!(out, ages = pipeline!(cx.parallelize([("若泽", "30"), ("J哥", "18"), ("星星", "60")])));
    show!(out, rows: cities.join_with(2, &ages));
    show!(out, rows: cities.left_outer_join_with(2, &ages));
    show!(out, rows: cities.right_outer_join_with(2, &ages));
    show!(out, rows: cities.full_outer_join_with(2, &ages));
    show!(out, rows: cities.cogroup_with(2, &ages));
    Ok(())
}

fn positions(cx: &RddContext, nums: &Rdd<i32>, out: &mut impl Write) -> crate::Result {
    writeln!(out, "\n10. `zip_with_index` counts across partitions")?;
    show!(out, rows: nums.zip_with_index());

    writeln!(out, "\n11. `first` is `take(1)`, and fails on nothing")?;
    show!(out, nums.first());
    show!(out, nums.take(2));
    let nothing = pipeline!(nums.filter(|n| *n > 5).first()).map_err(|error| error.kind());
    print(out, "nums.filter(|n| *n > 5).first()", &format!("{nothing:?}"))?;

    writeln!(out, "\n12. `top` is `take_ordered` reversed")?;
    show!(out, nums.top(2));
    show!(out, nums.take_ordered(2));

    writeln!(out, "\n13. `coalesce` only merges, and `repartition` shuffles")?;
    given!(out, five = cx.parallelize_with(8, 1..=5).repartition(5));
    show!(out, five.num_partitions());
    show!(out, five.coalesce(6).num_partitions());
    show!(out, five.coalesce(6).coalesce(3).num_partitions());
    show!(out, nums.repartition(5).num_partitions());
    Ok(())
}
