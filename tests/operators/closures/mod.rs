//! Closures in `pipeline!` mean what they mean in Rust, and rows may borrow.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rdd_runtime::Result;
use rdd_runtime::prelude::*;

fn cx() -> RddContext {
    RddContext::builder().threads(2).build().unwrap()
}

/// Asserts that a chain gives `expected` both with and without the macro.
macro_rules! both_ways {
    ($expected:expr, $($chain:tt)*) => {
        assert_eq!(pipeline!($($chain)*)?, $expected, "fused");
        assert_eq!($($chain)*?, $expected, "plain");
    };
}

mod drops;

#[test]
fn a_parameter_does_not_shadow_the_callers_name_below_it() -> Result<()> {
    let (cx, n) = (cx(), 100);
    both_ways!([100, 102], cx.range(0..2).map(|n| n * 2).map(|x| x + n).collect());
    both_ways!(["1 100"], cx.range(0..1).map(|n| n + 1).map(|x| format!("{x} {n}")).collect());
    both_ways!([101, 100], cx.range(0..2).map(|n| (n, 100)).map(|(n, m)| n + m).sort_by(|x| n + 1 - x).collect());
    both_ways!([101], cx.range(0..3).filter(|n| *n == 1).flat_map(|x| [x + n]).map(|n| n).collect());
    Ok(())
}

#[test]
fn a_format_strings_width_is_the_callers_variable() -> Result<()> {
    let (cx, n) = (cx(), 4);
    both_ways!(["0001"], cx.parallelize([0usize]).map(|n| n + 1).map(|id| format!("{id:0n$}")).collect());
    both_ways!(["0001"], cx.parallelize([1usize]).map(|n| n.pow(2)).map(|id| format!("{id:0n$}")).collect());
    both_ways!(["4"], cx.parallelize([1usize]).map(|n| n.pow(2)).map(|_| format!("{\u{6e}}")).collect());
    Ok(())
}

#[test]
fn a_loop_inside_a_closure_may_be_left() -> Result<()> {
    let lines = cx().parallelize(["a b".to_owned()]);
    let last = pipeline!(
        lines
            .map(|line| 'found: {
                for word in line.split(' ') {
                    if word == "a" {
                        continue;
                    }
                    break 'found word;
                }
                ""
            })
            .collect()
    )?;
    assert_eq!(last, ["b"]);
    Ok(())
}

#[test]
fn the_loops_own_variables_are_invisible() -> Result<()> {
    let (row, out, key, value, args, reader, guard, made, index, state0) = (1, 2, 3, 4, 5, 6, 7, 8, 9, 10);
    let cx = cx();
    both_ways!(
        [(0, 55)],
        cx.range(0..1)
            .flat_map(|n| [(n, 0)])
            .sample(1.0, 0)
            .map_values(|n| n + row + out + key + value + args + reader + guard + made + index + state0)
            .collect()
    );
    Ok(())
}

#[test]
fn question_mark_and_return_leave_only_the_closure() -> Result<()> {
    macro_rules! unless_zero {
        ($n:expr) => {
            if $n == 0 {
                return 99;
            }
        };
    }
    let cx = cx();
    let texts = cx.parallelize(["1", "x", "3"]);
    both_ways!([2, 4], texts.filter_map(|text| Some(text.parse::<u8>().ok()? + 1)).collect());
    both_ways!([Some(1), None, Some(3)], texts.map(|text| text.parse::<u8>().ok()?.checked_div(1)).collect());
    both_ways!(
        [1, 0, 1],
        texts.map(|text| Some(vec![text.parse::<u8>().ok()?; 2])).map(|v| v.iter().count()).collect()
    );
    both_ways!(
        [99, 1],
        cx.range(0..2)
            .map(|n| {
                unless_zero!(n);
                n
            })
            .collect()
    );
    both_ways!(
        [0, 2],
        cx.range(0..3)
            .filter(|n| {
                if *n == 1 {
                    return false;
                }
                *n < 5
            })
            .collect()
    );
    both_ways!([0.0, 1.0], cx.range(0..2).map(|n| -> f64 { (n as u32).into() }).collect());
    Ok(())
}

#[test]
fn guards_are_released_where_their_closure_ends() -> Result<()> {
    let (cx, shared) = (RddContext::builder().threads(1).build()?, Mutex::new(vec![10u64]));
    // `try_lock` fails where `lock` would hang.
    let peek = || shared.try_lock().unwrap()[0];
    both_ways!([21], cx.range(1..2).map(|n| n + shared.lock().unwrap()[0]).map(|n| n + peek()).collect());
    both_ways!([11], cx.range(1..2).filter(|n| shared.lock().unwrap()[0] > *n).map(|n| n + peek()).collect());
    both_ways!([20], cx.range(1..2).flat_map(|_| shared.lock().unwrap().clone()).map(|n| n + peek()).collect());
    both_ways!(
        [20],
        cx.range(1..2).filter_map(|_| shared.lock().unwrap().first().copied()).map(|n| n + peek()).collect()
    );
    both_ways!(
        [21],
        cx.range(1..2)
            .map(|n| {
                let guard = shared.lock().unwrap();
                n + guard[0]
            })
            .map(|n| n + peek())
            .collect()
    );
    Ok(())
}

#[test]
fn move_closures_let_an_rdd_outlive_its_function() -> Result<()> {
    fn labelled(
        cx: &RddContext,
        label: String,
        f: impl Fn(u64) -> u64 + Send + Sync + 'static,
    ) -> Rdd<'static, String> {
        pipeline!(cx.range(0..2).map(f).map(move |n| format!("{label}{n}")))
    }
    assert_eq!(labelled(&cx(), "n".to_owned(), |n| n + 1).collect()?, ["n1", "n2"]);

    let table = vec![5, 6];
    let by_reference = &table;
    both_ways!([5, 6], cx().range(0..2).map(move |n| n as usize).map(|i| by_reference[i]).collect());
    assert_eq!(table.len(), 2);
    Ok(())
}

#[test]
fn other_arguments_are_evaluated_once_and_in_order() -> Result<()> {
    let order = Mutex::new(Vec::new());
    let noted = |n: u64| {
        order.lock().unwrap().push(n);
        n
    };
    let adder = |by: u64| move |n: u64| n + by;
    let rows = pipeline!(cx().range(0..noted(3)).map(adder(noted(10))).sample(1.0, noted(7)).take(noted(2) as usize))?;
    assert_eq!((rows, order.into_inner().unwrap()), (vec![10, 11], vec![3, 10, 7, 2]));
    Ok(())
}

#[test]
fn references_become_owned_where_the_loop_ends() -> Result<()> {
    let cx = cx();
    let lines = cx.parallelize(["a b", "a b"].map(String::from));
    let counts: Vec<((String, String), u64)> = pipeline!(
        lines.filter_map(|line| line.split_once(' ')).map(|pair| (pair, 1)).reduce_by_key(|a, b| a + b).collect()
    )?;
    assert_eq!(counts, [(("a".to_owned(), "b".to_owned()), 2)]);

    let twice: Vec<String> =
        pipeline!(lines.map(|l| Vec::from_iter(l.split(' '))).flat_map(|words| words.iter()).take(2))?;
    assert_eq!(twice, ["a", "b"]);

    let nested: (u8, (Vec<u8>, (String, u8))) = pipeline!(lines.map(|l| (1, (l.as_bytes(), (&l[2..], 2)))).first())?;
    assert_eq!(nested, (1, (b"a b".to_vec(), ("b".to_owned(), 2))));

    let pairs = vec![("k".to_owned(), 1), ("k".to_owned(), 2)];
    assert_eq!(pipeline!(cx.parallelize(&pairs).reduce_by_key(|a, b| a + b).collect())?, [("k".to_owned(), 3)]);
    assert_eq!(
        pipeline!(cx.parallelize([("a", 1), ("a", 1)]).reduce_by_key(|a, b| a + b).collect())?,
        [("a".to_owned(), 2)]
    );
    Ok(())
}

#[test]
fn keys_of_sorts_and_groups_may_borrow_from_the_row() -> Result<()> {
    let lines = cx().parallelize(["xb", "ya", "za"].map(String::from));
    assert_eq!(pipeline!(lines.sort_by(|line| &line[1..]).collect())?, ["ya", "za", "xb"]);
    let groups: HashMap<String, Vec<String>> =
        pipeline!(lines.group_by(|l| &l[1..]).map_values(Group::into_vec).collect_as_map())?;
    assert_eq!(groups["a"], ["ya", "za"]);
    Ok(())
}

#[test]
fn functions_stand_in_for_closures() -> Result<()> {
    let cx = cx();
    let lines = cx.parallelize(["1 2".to_owned()]);
    let words = pipeline!(
        lines.map(|line| line.as_str()).flat_map(str::split_whitespace).map(String::from).map(Some).collect()
    )?;
    assert_eq!(words, [Some("1".to_owned()), Some("2".to_owned())]);
    both_ways!(3, cx.parallelize(["1", "2"]).try_map(str::parse::<u8>).sum());
    Ok(())
}

#[test]
fn map_init_makes_state_once_per_task() -> Result<()> {
    let made = AtomicUsize::new(0);
    let start = || {
        made.fetch_add(1, Relaxed);
        0
    };
    both_ways!(
        [1, 2, 1, 2],
        cx().range_with(2, 0..4)
            .map_init(start, |seen, _| {
                *seen += 1;
                *seen
            })
            .collect()
    );
    assert_eq!(made.load(Relaxed), 4);
    Ok(())
}

#[test]
fn a_chain_goes_on_past_results() -> Result<()> {
    let cx = cx();
    assert_eq!(
        pipeline!(
            cx.range(0..3).map(|n| n + 1).materialize()?.map(|n| n * 2).collect()?.iter().map(|n| n + 1).sum::<u64>()
        ),
        15
    );
    Ok(())
}

/// An operator from outside the crate.
trait Deltas<'a> {
    fn deltas(&self) -> Rdd<'a, u64>;
}

impl<'a> Deltas<'a> for Rdd<'a, u64> {
    fn deltas(&self) -> Rdd<'a, u64> {
        pipeline!(self.sliding(2).map(|pair| pair[1] - pair[0]))
    }
}

#[test]
fn an_extension_trait_works_in_the_middle_of_a_pipeline() -> Result<()> {
    both_ways!([30, 50], cx().range(0..4).map(|n| n * n).deltas().filter(|d| *d > 1).map(|d| d * 10).collect());
    Ok(())
}

#[test]
fn a_closure_at_the_end_of_a_block_knows_its_parameters_type() -> Result<()> {
    let (cx, tail) = (cx(), "!".to_owned());
    let words = cx.parallelize(["bb".to_owned(), "a".to_owned()]);
    both_ways!(
        [3, 2],
        words
            .filter(|word| !word.is_empty())
            .map({
                let tail = tail.clone();
                move |word| word.len() + tail.len()
            })
            .sort_by({
                let most = 9;
                move |len| len.abs_diff(most)
            })
            .collect()
    );
    Ok(())
}

#[test]
#[expect(unused_parens, clippy::double_parens, reason = "the case under test")]
fn a_closure_in_parentheses_is_the_same_closure() -> Result<()> {
    let words = cx().parallelize(["a b".to_owned(), "cc".to_owned()]);
    both_ways!([3, 2], words.map((|word| word.len())).collect());
    assert_eq!(pipeline!(words.flat_map((|line| line.split(' '))).collect())?, ["a", "b", "cc"]);
    Ok(())
}
