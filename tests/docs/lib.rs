//! Has `cargo test` compile the Rust in the manual.
#![cfg(doctest)]

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[doc = include_str!(concat!("../../", $path))]
        mod $name {}
    )*};
}

pages! {
    readme: "README.md",
    contributing: "CONTRIBUTING.md",
    architecture: "docs/architecture.md",
    cluster: "docs/cluster.md",
    files: "docs/files.md",
    from_spark: "docs/from-spark.md",
    guide: "docs/guide.md",
    lakes: "docs/lakes.md",
    memory: "docs/memory.md",
    performance: "docs/performance.md",
    types: "docs/types.md",
}
