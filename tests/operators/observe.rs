//! What people see of a job: its plan, its report and its spans.

use std::fs::read_to_string;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use rdd_runtime::Result;
use rdd_runtime::prelude::*;

use crate::common::{Folder, LARGE, TINY, context};

const HOSTILE: &str = "</script><b>x";

/// Line numbers are left out, so that the expected plans survive edits to this file.
fn without_lines(plan: String) -> String {
    let mut parts = plan.split("tests/operators/observe.rs:");
    let first = parts.next().unwrap().to_owned();
    parts.fold(first, |all, part| all + "…" + part.trim_start_matches(|c: char| c.is_ascii_digit()))
}

fn sample_plan(cx: &RddContext) -> Rdd<'static, ((u64, (u64, u64)), u64)> {
    let sums =
        pipeline!(cx.range(0..9).map(|n| (n % 3, n)).filter(|(_, n)| *n > 0).reduce_by_key(|a, b| a + b).name("sums"));
    pipeline!(cx.parallelize_with(3, [(1u64, 2u64)]).join(&sums).sort_by_key_with(1).zip_with_index())
}

#[test]
fn explain_shows_stages_loops_and_shuffles() -> Result<()> {
    let rdd = sample_plan(&context(LARGE));
    let expected = "\
Stage 1: 3 partitions
  parallelize (…)
  => shuffle for join, by fast_hash(2)
Stage 2: 2 partitions
  range (…)
  map + filter, one loop (…)
  => shuffle for reduce_by_key, by fast_hash(2)
Stage 3: 2 partitions
  reduce_by_key, from stage 2 (…)
  name \"sums\" (…)
  => no shuffle for join: already placed by fast_hash(2)
Stage 4: 2 partitions
  join, from stage 1 and stage 3 (…)
  => shuffle for sort_by_key, into 1 partition
Stage 5: 1 partition
  sort_by_key, from stage 4 (…)
  zip_with_index, which first learns of the other partitions (…)
";
    assert_eq!(without_lines(rdd.explain()?), expected);
    rdd.count()?;
    assert!(
        without_lines(rdd.explain()?)
            .starts_with("Stage 1: 1 partition\n  sort_by_key, from what an earlier action stored (…)")
    );
    Ok(())
}

#[test]
fn explain_draws_the_same_in_mermaid() -> Result<()> {
    let expected = "\
flowchart TD
  subgraph s0[\"Stage 1: 2 partitions\"]
    s0_0[\"range<br>…\"]
    s0_1[\"name #34;#60;/script#62;#60;b#62;x#34;<br>…\"]
  end
  subgraph s1[\"Stage 2: 3 partitions\"]
    s1_0[\"repartition<br>…\"]
  end
  s0_0 --> s0_1
  s0_1 ==>|\"shuffle for repartition, into 3 partitions\"| s1_0
";
    assert_eq!(without_lines(context(LARGE).range(0..9).name(HOSTILE).repartition(3).explain_mermaid()?), expected);
    Ok(())
}

/// The report of `job`. It is kept in the folder that `REPORTS` names, for a browser to check.
fn report_of(name: &str, memory: usize, job: impl FnOnce(&RddContext)) -> String {
    let folder = Folder::new();
    let path =
        std::env::var_os("REPORTS").map_or(folder.to_path_buf(), PathBuf::from).join(name).with_extension("html");
    job(&RddContext::builder().threads(2).memory(memory).report(&path).build().unwrap());
    let page = read_to_string(Path::new(&path)).unwrap();
    assert!(page.ends_with("</html>\n") && !page.contains("<script") && !page.contains("NaN"));
    page
}

#[track_caller]
fn assert_has(page: &str, parts: &[&str]) {
    parts.iter().for_each(|part| {
        assert!(page.contains(part), "{part:?} is not in {}", &page[page.find("<body>").unwrap()..][..900])
    });
}

#[test]
fn the_report_of_a_spilling_job_shows_its_plan_and_its_spill() {
    let page = report_of("spilling", 8 * TINY, |cx| {
        let names = cx.range(0..50_000).map(|n| (n, n.to_string())).name("customers");
        let orders = pipeline!(cx.range_with(6, 0..2_000_000).map(|n| (n * 7 % 50_000, n)).filter(|(_, n)| n % 5 > 0));
        pipeline!(orders.join(&names).map(|(_, (n, name))| (name, n)).reduce_by_key(u64::max).top(3)).unwrap();
    });
    assert_has(
        &page,
        &[
            "Most time, ",
            "map + filter",
            "customers",
            "class=edge",
            "Spill files",
            "of a budget of 8.0 MiB",
            "<td>1,600,000<td>15.3 MiB",
        ],
    );
}

#[test]
fn the_report_of_a_skewed_job_names_the_partition() {
    let page = report_of("skewed", LARGE, |cx| {
        let groups = cx.range(0..1_000).group_by_with(4, |n| if n % 10 > 0 { 3 } else { n / 10 });
        groups.for_each(|(_, group)| std::thread::sleep(Duration::from_millis(group.len() as u64))).unwrap();
    });
    assert_has(
        &page,
        &[
            "the stage that ends in for_each at tests/operators/observe.rs:",
            "partition 3 takes",
            "hot key",
            "<td class=bad>",
        ],
    );
}

#[test]
fn the_report_of_a_failed_job_keeps_text_as_text() {
    let page = report_of("failed", LARGE, |cx| {
        let rows = cx.range(0..200_000).name(HOSTILE).distinct();
        rows.try_map(|n| if n == 7 { Err(format!("'\"><img src=a>{HOSTILE}")) } else { Ok(n) }).count().unwrap_err();
    });
    assert_has(
        &page,
        &[
            "<b>Failed.</b> try_map at",
            "&lt;img src=a&gt;",
            "name &quot;&lt;/script&gt;&lt;b&gt;x&quot;",
            "fill:var(--bad)",
        ],
    );
    assert!(!page.contains(HOSTILE) && !page.contains("<img"));
}

#[test]
fn the_report_of_a_thousand_stages_has_them_all_and_stays_small() {
    let page = report_of("long", LARGE, |cx| {
        let mut pairs = cx.range(0..2_000).map(|n| (n, n));
        for _ in 0..500 {
            pairs = pipeline!(pairs.map(|(key, n)| (key + 1, n)).reduce_by_key(u64::max));
            pairs.count().unwrap();
        }
    });
    assert_has(&page, &["<dt>stages</dt><dd>1000</dd>", "The 40 slowest of 1000", "the 500 stages that end in"]);
    assert!(page.len() < 1 << 20);
}

#[test]
fn jobs_stages_and_spills_are_nested_spans() -> Result<()> {
    use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
    use tracing_subscriber::registry::Registry;

    static PATHS: Mutex<Vec<String>> = Mutex::new(Vec::new());
    struct Paths;
    impl Layer<Registry> for Paths {
        fn on_new_span(&self, _: &tracing::span::Attributes<'_>, id: &tracing::Id, context: Context<'_, Registry>) {
            let names = context.span(id).unwrap().scope().from_root().map(|span| span.name());
            PATHS.lock().unwrap().push(Vec::from_iter(names).join("/"));
        }
    }

    tracing::subscriber::set_global_default(Registry::default().with(Paths)).unwrap();
    tracing::info_span!("test").in_scope(|| context(TINY).range(0..200_000).repartition(2).count())?;
    let mut paths = PATHS.lock().unwrap().clone();
    paths.retain(|path| path.starts_with("test/"));
    paths.dedup();
    assert_eq!(paths, ["test/job", "test/job/stage", "test/job/stage/spill", "test/job/stage"]);
    Ok(())
}
