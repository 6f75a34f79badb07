//! Every operator that the macro knows. The row-wise ones have their part of the table in `row_wise`.

use Input::{Any, Pairs};

use crate::row_wise::{ROW_WISE, RowWise};

pub struct Operator {
    pub name: &'static str,
    /// The names of its arguments. Those of closures are written with their parameters.
    pub args: &'static [&'static str],
    pub input: Input,
    pub kind: Kind,
    pub twin: Twin,
    /// The operator returns a `Result`, not an RDD.
    pub is_action: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Input {
    Any,
    Pairs,
}

#[derive(Clone, Copy)]
pub enum Kind {
    /// Starts a loop, from the context.
    Source,
    /// Starts a loop, from an RDD whose rows it reads as another type.
    Borrow,
    /// Is a part of a loop.
    RowWise(RowWise),
    /// Takes the rows of a loop without a buffer.
    Sink(Takes),
    /// Is called on an RDD as it is written.
    Plain,
}

/// What a sink wants for each row.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Takes {
    Row,
    /// The row, which it only looks at, so that the row may borrow in any way.
    View,
    /// `()`.
    Nothing,
    /// `(row, ())`.
    RowAsKey,
    /// `(key, ())` of a pair.
    KeyAlone,
    /// `(key, row)`, with the key from the operator's closure.
    KeyAndRow,
    /// Like `KeyAndRow`, but the row is only encoded, so the key may borrow from it.
    KeyAndView,
}

/// The first argument of the operator's `_with` twin, if it has one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Twin {
    None,
    Count,
    Partitioner,
}

pub type Args = &'static [&'static str];

pub const fn plain(name: &'static str, args: Args) -> Operator {
    Operator { name, args, input: Any, kind: Kind::Plain, twin: Twin::None, is_action: false }
}

const fn source(name: &'static str, args: Args) -> Operator {
    Operator { kind: Kind::Source, twin: Twin::Count, ..plain(name, args) }
}

const fn sink(name: &'static str, args: Args, input: Input, takes: Takes) -> Operator {
    Operator { input, kind: Kind::Sink(takes), ..plain(name, args) }
}

const fn shuffle(name: &'static str, args: Args, input: Input, takes: Takes) -> Operator {
    Operator { twin: Twin::Partitioner, ..sink(name, args, input, takes) }
}

const fn by_key(name: &'static str, args: Args) -> Operator {
    shuffle(name, args, Pairs, Takes::Row)
}

const fn sort(name: &'static str, args: Args, input: Input, takes: Takes) -> Operator {
    Operator { twin: Twin::Count, ..sink(name, args, input, takes) }
}

const fn action(operator: Operator) -> Operator {
    Operator { is_action: true, ..operator }
}

const fn of_rows(name: &'static str, args: Args) -> Operator {
    action(sink(name, args, Any, Takes::Row))
}

const fn of_views(name: &'static str, args: Args) -> Operator {
    action(sink(name, args, Any, Takes::View))
}

const fn of_pairs(operator: Operator) -> Operator {
    Operator { input: Pairs, ..operator }
}

const OTHERS: &[Operator] = &[
    source("parallelize", &["rows"]),
    source("range", &["start..end"]),
    Operator { kind: Kind::Borrow, ..plain("borrow_as", &[]) },
    //
    by_key("reduce_by_key", &["|a, b|"]),
    by_key("fold_by_key", &["zero", "|a, b|"]),
    by_key("aggregate_by_key", &["zero", "|accumulator, value|", "|a, b|"]),
    by_key("combine_by_key", &["|value|", "|accumulator, value|", "|a, b|"]),
    by_key("top_by_key", &["n"]),
    by_key("group_by_key", &[]),
    by_key("group_by_key_sorted_by", &["|value|"]),
    by_key("cogroup", &["&other"]),
    by_key("cogroup3", &["&second", "&third"]),
    by_key("join", &["&other"]),
    by_key("left_outer_join", &["&other"]),
    by_key("right_outer_join", &["&other"]),
    by_key("full_outer_join", &["&other"]),
    by_key("semi_join", &["&other"]),
    by_key("subtract_by_key", &["&other"]),
    shuffle("distinct", &[], Any, Takes::RowAsKey),
    shuffle("intersection", &["&other"], Any, Takes::RowAsKey),
    shuffle("subtract", &["&other"], Any, Takes::RowAsKey),
    shuffle("distinct_by", &["|row|"], Any, Takes::KeyAndRow),
    shuffle("group_by", &["|row|"], Any, Takes::KeyAndView),
    sort("sort_by", &["|row|"], Any, Takes::KeyAndView),
    sort("sort_by_desc", &["|row|"], Any, Takes::KeyAndView),
    sort("sort_by_key", &[], Pairs, Takes::Row),
    sort("sort_by_key_desc", &[], Pairs, Takes::Row),
    sink("repartition", &["partitions"], Any, Takes::Row),
    sink("partition_by", &["partitioner"], Pairs, Takes::Row),
    sink("repartition_and_sort_within_partitions", &["partitioner"], Pairs, Takes::Row),
    //
    of_rows("collect", &[]),
    of_views("count", &[]),
    of_rows("first", &[]),
    of_rows("take", &["n"]),
    of_rows("top", &["n"]),
    of_rows("top_by", &["n", "|row|"]),
    of_rows("take_ordered", &["n"]),
    of_rows("take_ordered_by", &["n", "|row|"]),
    of_rows("min", &[]),
    of_rows("max", &[]),
    of_rows("min_by", &["|row|"]),
    of_rows("max_by", &["|row|"]),
    of_rows("reduce", &["|a, b|"]),
    of_rows("fold", &["zero", "|a, b|"]),
    of_rows("aggregate", &["zero", "|accumulator, row|", "|a, b|"]),
    of_rows("sum", &[]),
    of_rows("stats", &[]),
    of_rows("for_each", &["|row|"]),
    of_rows("count_approx_distinct", &["relative_error"]),
    of_views("save_as_text_file", &["output"]),
    of_views("save_as_json_lines", &["output"]),
    of_views("save_as_csv", &["output"]),
    of_views("save_as_csv_file", &["output", "For::…"]),
    of_views("save_as_parquet", &["output"]),
    of_pairs(of_rows("collect_as_map", &[])),
    action(sink("is_empty", &[], Any, Takes::Nothing)),
    action(sink("count_by_value", &[], Any, Takes::RowAsKey)),
    action(sink("count_by_key", &[], Pairs, Takes::KeyAlone)),
    //
    plain("text_file", &["paths"]),
    plain("whole_text_files", &["paths"]),
    plain("binary_files", &["paths"]),
    plain("map_partitions", &["|rows|"]),
    plain("map_partitions_with_index", &["|index, rows|"]),
    plain("try_map_partitions", &["|rows|"]),
    plain("zip_with_index", &[]),
    plain("coalesce", &["partitions"]),
    plain("glom", &[]),
    plain("chunks", &["size"]),
    plain("sliding", &["size"]),
    plain("scan", &["zero", "|a, b|"]),
    plain("union", &["&other"]),
    plain("zip", &["&other"]),
    plain("zip_partitions", &["&other", "|left, right|"]),
    plain("cartesian", &["&other"]),
    plain("pipe", &["program", "&[args]"]),
    plain("cache", &[]),
    plain("name", &["name"]),
    plain("materialize", &[]),
    plain("checkpoint", &["dir"]),
    plain("random_split", &["&[weights]", "seed"]),
    action(of_pairs(plain("lookup", &["&key"]))),
    action(plain("for_each_partition", &["|rows|"])),
    action(plain("try_for_each_partition", &["|rows|"])),
    action(plain("with_iter", &["|rows|"])),
    action(plain("take_sample", &["n", "seed"])),
    action(plain("histogram", &["buckets"])),
    action(plain("histogram_between", &["&[edges]"])),
    action(plain("num_partitions", &[])),
    action(plain("explain", &[])),
    action(plain("explain_mermaid", &[])),
];

/// Spark's names that differ from ours in more than their case.
const RENAMED: &[(&str, &str)] = &[
    ("getNumPartitions", "num_partitions"),
    ("toDebugString", "explain"),
    ("toLocalIterator", "with_iter"),
    ("setName", "name"),
    ("groupWith", "cogroup"),
    ("treeReduce", "reduce"),
    ("treeAggregate", "aggregate"),
    ("foreach", "for_each"),
];

fn all() -> impl Iterator<Item = &'static Operator> {
    ROW_WISE.iter().chain(OTHERS)
}

/// The operator with this name, and whether the name is that of its `_with` twin.
pub fn find(name: &str) -> Option<(&'static Operator, bool)> {
    let named = |name: &str| all().find(|operator| operator.name == name);
    let twin = || named(name.strip_suffix("_with")?).filter(|operator| operator.twin != Twin::None);
    named(name).map(|operator| (operator, false)).or_else(|| Some((twin()?, true)))
}

/// Our name for a method that is spelled as in Spark.
pub fn from_spark(name: &str) -> Option<&'static str> {
    let letters = |name: &str| name.replace('_', "").to_lowercase();
    let renamed = RENAMED.iter().find(|(spark, _)| *spark == name).map(|(_, ours)| *ours);
    let respelled = || all().map(|operator| operator.name).find(|ours| letters(ours) == letters(name));
    renamed.or_else(|| respelled().filter(|_| name.contains(char::is_uppercase)))
}
