"""The jobs in Polars. Prints the digest, and `seconds=` (imports excluded) on standard error."""

import argparse
import os
import sys
import tempfile
import time
from typing import Any

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("job")
parser.add_argument("data_dir")
parser.add_argument("--threads", type=int, required=True)
parser.add_argument("--memory")
args = parser.parse_args()

# Polars reads its settings from the environment when it is imported.
os.environ["POLARS_MAX_THREADS"] = str(args.threads)
if args.memory:
    megabytes = int(args.memory[:-1]) * {"M": 1, "G": 1024}[args.memory[-1]]
    os.environ["POLARS_OOC_MEMORY_BUDGET_MB"] = str(megabytes)
    os.environ["POLARS_OOC_SPILL_DIR"] = os.path.join(tempfile.gettempdir(), "polars-spill")

import polars as pl
from polars import col

ENGINE: Any = os.environ.get("ENGINE", "streaming")


def square(x: pl.Expr) -> pl.Expr:
    return x * x % 1_000_000_007


def mix(a: pl.Expr, b: pl.Expr) -> pl.Expr:
    return square((a.cast(pl.UInt64) * 48271 + b.cast(pl.UInt64)) & 0x7FFFFFFF)


def pairs(name: str, a: str = "k", b: str = "v") -> pl.LazyFrame:
    return pl.scan_csv(name, has_header=False, quote_char=None, schema={a: pl.UInt32, b: pl.UInt32})


def total(frame: pl.LazyFrame, term: pl.Expr) -> int:
    return int(frame.select(term.sum()).collect(engine=ENGINE).item())


def narrow() -> int:
    with open("narrow.txt") as file:
        n = int(file.read())
    x = col("x")
    rows = (
        pl.LazyFrame()
        .select(x=(pl.int_range(n, dtype=pl.UInt64) * 48271 + 11) & 0x7FFFFFFF)
        .filter(x % 3 != 0)
        .select(pl.concat_arr(x, x ^ 0x55555555))
        .explode("x")
    )
    return total(rows, square(x))


def wordcount() -> int:
    words = pl.scan_lines("words.txt").select(word=col("line").str.split(" ")).explode("word")
    counts = words.filter(col("word") != "").group_by("word").len()
    return total(counts, mix(col("word").str.len_bytes(), col("len")))


def reduce() -> int:
    sums = pairs("reduce.csv").group_by("k").agg(col("v").cast(pl.UInt64).sum())
    return total(sums, mix(col("k"), col("v")))


def group() -> int:
    medians = pairs("group.csv").group_by("k").agg(col("v").quantile(0.5, "lower"))
    return total(medians, mix(col("k"), col("v")))


def join() -> int:
    joined = pairs("left.csv").join(pairs("right.csv", b="w"), on="k")
    return total(joined, mix(col("k").cast(pl.UInt64) + col("v"), col("w")))


def sort() -> int:
    records = pl.scan_lines("sort.txt").select(col("line").cast(pl.Binary))
    ordered = records.sort(col("line").bin.head(10)).with_row_index("i")
    return total(ordered, mix(col("i"), col("line").bin.get(col("i") % 99)))


def pagerank() -> int:
    edges = pairs("edges.csv", "src", "dst").collect(engine=ENGINE).lazy()
    degrees = edges.group_by("src").len().collect(engine=ENGINE).lazy()
    ranks = degrees.select("src", rank=pl.lit(1_000_000, pl.UInt64))
    for _ in range(10):
        shares = ranks.join(degrees, on="src").select("src", share=col("rank") // col("len"))
        received = edges.join(shares, on="src").group_by("dst").agg(col("share").sum())
        ranks = received.select(src="dst", rank=150_000 + col("share") * 85 // 100).collect(engine=ENGINE).lazy()
    return total(ranks, mix(col("src"), col("rank")))


jobs = {job.__name__: job for job in (narrow, wordcount, reduce, group, join, sort, pagerank)}
os.chdir(args.data_dir)
start = time.perf_counter()
print(jobs[args.job]())
print(f"seconds={time.perf_counter() - start}", file=sys.stderr)
