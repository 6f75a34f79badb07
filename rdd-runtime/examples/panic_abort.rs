//! What a program gets when it is built with `panic = "abort"`, where nothing can unwind.
//!
//! ```sh
//! CARGO_PROFILE_DEV_PANIC=abort cargo run -p rdd-runtime --example panic_abort
//! ```
//!
//! It prints `stopped early`, and then aborts with the error `bad row`.

use rdd_runtime::prelude::*;

fn main() -> rdd_runtime::Result<()> {
    let cx = RddContext::builder().threads(2).build()?;
    let endless = cx.range_with(4, 0..4).flat_map(|n| (n..).take_while(move |_| n > 0)).map_partitions(|rows| rows);
    assert_eq!(endless.take(1)?, [1]);
    assert_eq!(endless.map_partitions(|rows| rows.skip(5)).first()?, 6);
    assert_eq!(endless.with_iter(|mut rows| rows.nth(9))?, Some(10));

    // The library's own readers pass an error on, and a closure's partition is never cut short.
    let failing = cx.range(0..100_000).try_map(|n| if n == 7 { Err("bad row") } else { Ok(n) });
    assert!(cx.range(0..100_000).zip(&failing).count().is_err());
    let sizes = cx.range(0..1_000_000).map_partitions_with_index(|index, rows| {
        let size = if index == 0 { 0 } else { rows.count() };
        assert!(index == 0 || size == 500_000);
        [size]
    });
    assert!(sizes.try_map(|size| if size == 0 { Err("empty") } else { Ok(size) }).count().is_err());
    println!("stopped early");

    failing.for_each_partition(|rows| println!("a whole partition of {} rows", rows.count()))
}
