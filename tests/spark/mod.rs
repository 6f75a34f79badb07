//! Every operator against the answers of real Spark. `README.md` beside this file describes the cases.

mod case;
mod compare;
mod operators;

use std::path::PathBuf;

use rdd_runtime::prelude::*;

use self::case::Case;
use self::operators::Run;
use crate::common::{LARGE, TINY};

#[test]
fn every_case_gives_sparks_answer() {
    let own = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/spark/cases.jsonl");
    let text = std::fs::read_to_string(std::env::var_os("RDD_SPARK_CASES").map_or(own, PathBuf::from)).unwrap();
    let cases: Vec<Case> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(!cases.is_empty());

    let mut failures = Vec::new();
    for memory in [LARGE, TINY] {
        let cx = RddContext::builder().partitions(1).memory(memory).build().unwrap();
        for (case, fused) in cases.iter().flat_map(|case| [(case, true), (case, false)]) {
            if let Err(problem) = check(&cx, case, fused) {
                failures.push(format!("{} (fused: {fused}, budget: {memory}): {problem}", case.id));
            }
        }
    }
    assert!(failures.is_empty(), "{} runs failed:\n{}", failures.len(), failures.join("\n"));
}

fn check(cx: &RddContext, case: &Case, fused: bool) -> Result<(), String> {
    let answer = |partitions| Run { cx, case, fused, partitions }.answer();
    let named = case.step.count();
    // With no count named, keys are placed by our own hash, and the twin is what must match Spark.
    if case.compare == "per_partition_set" && named.is_none() && operators::is_keyed_shuffle(&case.step.op) {
        compare::check(case, "pooled", answer(None))?;
        return compare::check(case, "per_partition_set", answer(case.expected.as_array().map(Vec::len)));
    }
    compare::check(case, &case.compare, answer(named))
}
