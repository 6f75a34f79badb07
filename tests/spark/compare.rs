//! The ways in which an answer may be held to Spark's.

use serde_json::Value;

use super::case::{Any, Case};

pub fn check(case: &Case, way: &str, answer: rdd_runtime::Result<Value>) -> Result<(), String> {
    let found = match answer {
        Err(error) if way == "error" && error.kind() != rdd_runtime::ErrorKind::Panic => return Ok(()),
        Err(error) => return Err(error.to_string()),
        Ok(found) => found,
    };
    let same = |form: &dyn Fn(&Value) -> Vec<Vec<Any>>| form(&found) == form(&case.expected);
    let partitions = |answer: &Value| -> Vec<Vec<Any>> {
        let rows = |partition: Any| partition.items().into_iter().map(|row| with_sorted_groups(case, row)).collect();
        Any::of(answer).items().into_iter().map(rows).collect()
    };
    let set = |mut rows: Vec<Any>| {
        rows.sort();
        rows
    };
    let agrees = match way {
        "error" => false,
        "exact" => found == case.expected,
        "per_partition_set" => same(&|answer| partitions(answer).into_iter().map(set).collect()),
        "pooled" => same(&|answer| vec![vec![Any::of(&partitions(answer).len())], set(partitions(answer).concat())]),
        "concatenated" => same(&|answer| vec![partitions(answer).concat()]),
        "multiset" => set(collected(case, &found)) == set(Any::of(&case.expected).items()),
        "sorted_runs" => {
            let rows = partitions(&found).concat();
            let runs: Vec<Vec<Any>> =
                rows.chunk_by(|a, b| sort_key(case, a) == sort_key(case, b)).map(Vec::from).collect();
            runs.into_iter().map(set).eq(partitions(&case.expected).into_iter().map(set))
        }
        "approx" => case.expected.as_object().unwrap().iter().all(|(name, expected)| is_close(&found[name], expected)),
        _ => panic!("unknown comparison {way}"),
    };
    if agrees { Ok(()) } else { Err(format!("as {way}: found {found}, expected {}", case.expected)) }
}

/// The rows of an action's answer, or of all partitions of an RDD.
fn collected(case: &Case, answer: &Value) -> Vec<Any> {
    let items = Any::of(answer).items();
    if ["countByKey", "lookup"].contains(&&*case.step.op) {
        items
    } else {
        items.into_iter().flat_map(Any::items).collect()
    }
}

fn with_sorted_groups(case: &Case, row: Any) -> Any {
    let sorted = |group: Any| Any::List(crate::common::sorted(group.items()));
    match (&*case.step.op, &row) {
        ("groupBy" | "groupByKey", Any::List(pair)) => Any::of(&(&pair[0], sorted(pair[1].clone()))),
        ("cogroup", Any::List(pair)) => {
            Any::of(&(&pair[0], Vec::from_iter(pair[1].clone().items().into_iter().map(sorted))))
        }
        _ => row,
    }
}

fn sort_key(case: &Case, row: &Any) -> Any {
    if case.step.op == "sortByKey" {
        row.clone().items().swap_remove(0)
    } else {
        row.clone().apply(&case.step.arg::<String>("f"))
    }
}

fn is_close(found: &Value, expected: &Value) -> bool {
    match (found.as_f64(), expected.as_f64()) {
        (Some(found), Some(expected)) => (found - expected).abs() <= 1e-10 * expected.abs().max(1.0),
        _ => found == expected,
    }
}
