"""Runs the jobs on tables beside DuckDB and Polars, checks that the answers agree, and prints the times."""

import argparse
import math
import os
import re
import shutil
import statistics
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import data
import duckdb
import tpch
from peers import duckdb_source

HERE = Path(__file__).resolve().parent
OURS = HERE / "target/release/tables"
OUR_QUERIES = HERE / "target/release/tpch"
FORMATS = ["csv", "jsonl", "parquet"]
PEERS = ["duckdb", "polars"]
SCANS = ["aggregate", "filter", "search"]
# Polars rounds each product of decimals to the scale of its factors.
TOLERANCE = 1e-6


@dataclass
class Runs:
    """What one engine has done with one job."""

    command: list[str]
    seconds: list[float] = field(default_factory=list)
    answer: list[str] = field(default_factory=list)
    saved_bytes: int = 0


def is_same(a: list[str], b: list[str]) -> bool:
    def is_same_value(x: str, y: str) -> bool:
        try:
            return math.isclose(float(x), float(y), rel_tol=TOLERANCE)
        except ValueError:
            return x == y

    values = ["|".join(answer).split("|") for answer in (a, b)]
    return len(values[0]) == len(values[1]) and all(map(is_same_value, *values))


def digest_of_copy(output: Path, kind: str) -> list[str]:
    source = duckdb_source(data.LINEITEM, kind, output / f"**/*.{kind}")
    return [
        f"#{value}" for value in duckdb.execute(f"SELECT count(*), sum(hash(line)) FROM {source} line").fetchall()[0]
    ]


def measure(engines: dict[str, list[str]], kind: str, args: argparse.Namespace) -> dict[str, Runs]:
    """Runs the engines in turn, several times. Each command is followed by the format, the data and the output."""
    output = args.data / "output"
    threads = dict.fromkeys(["RDD_THREADS", "POLARS_MAX_THREADS"], str(args.threads))
    all_runs = {name: Runs([*command, kind, str(args.data), str(output)]) for name, command in engines.items()}
    for _ in range(args.runs):
        for runs in all_runs.values():
            shutil.rmtree(output, ignore_errors=True)
            *answer, seconds = subprocess.check_output(runs.command, env=os.environ | threads, text=True).splitlines()
            if not runs.seconds:
                saved = [path for path in output.rglob("*.*")]
                runs.answer = digest_of_copy(output, saved[0].suffix[1:]) if saved else answer
                runs.saved_bytes = sum(path.stat().st_size for path in saved)
            runs.seconds.append(float(seconds))
    shutil.rmtree(output, ignore_errors=True)
    first, *others = all_runs.values()
    for other in others:
        if not is_same(first.answer, other.answer):
            sys.exit(f"{other.command} gives {other.answer}, and not {first.answer}")
    return all_runs


def report(title: str, all_runs: dict[str, Runs], against: list[str]) -> float:
    """Prints the least time of each engine and its median. Returns the first's over the best of `against`."""
    ratio = min(next(iter(all_runs.values())).seconds) / min(min(all_runs[name].seconds) for name in against)
    cells = [
        f"{name} {min(runs.seconds):.3f} ({statistics.median(runs.seconds):.3f})"
        + (f" {runs.saved_bytes / 1e6:.0f} MB" if runs.saved_bytes else "")
        for name, runs in all_runs.items()
    ]
    print(f"{title:26}{ratio:5.2f}x   " + "   ".join(cells), flush=True)
    return ratio


def beside_peers(job: str, kind: str, args: argparse.Namespace) -> float:
    engines = {"rdd": [str(OURS), job], **peers_on(job.removesuffix("-plain"))}
    against = ["duckdb"] if kind == "parquet" and "-to-" not in job else PEERS
    return report(f"{job} {kind}", measure(engines, kind, args), against)


def peers_on(job: str) -> dict[str, list[str]]:
    return {peer: [sys.executable, str(HERE / "peers.py"), peer, job] for peer in PEERS}


def query_beside_peers(query: int, kind: str, args: argparse.Namespace) -> float:
    ours = {1: [str(OURS), "aggregate"], 6: [str(OURS), "filter"]}.get(query, [str(OUR_QUERIES), f"q{query}"])
    all_runs = measure({"rdd": ours, **peers_on(f"q{query}")}, kind, args)
    if args.scale == 1 and not tpch.is_official(query, all_runs["rdd"].answer):
        sys.exit(f"query {query} does not give the official answer")
    return report(f"q{query} {kind}", all_runs, ["duckdb"] if kind == "parquet" else PEERS)


def report_mean(ratios: list[float], jobs: int) -> None:
    if len(ratios) == jobs:
        print(f"{'geometric mean':26}{statistics.geometric_mean(ratios):5.2f}x")


def beside_ours(title: str, jobs: list[str], kind: str, args: argparse.Namespace, launcher: list[str]) -> None:
    report(title, measure({job: [*launcher, str(OURS), job] for job in jobs}, kind, args), jobs[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder for the tables, which are made once: 7 GB at scale 1")
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--only", default="", help="a pattern for the jobs to run, such as 'filter|copy.*csv'")
    parser.add_argument("--launcher", help="the path of rdd-launch, to time the shuffles on two processes too")
    args = parser.parse_args()
    subprocess.run(["cargo", "build", "--release", "--quiet"], cwd=HERE, check=True)
    duckdb.sql("SET enable_progress_bar = false")
    data.make(args.data, args.scale)

    def is_wanted(job: str, kind: str) -> bool:
        return re.search(args.only, f"{job} {kind}") is not None and (job, kind) != ("nested", "csv")

    for kind in FORMATS:
        report_mean([beside_peers(job, kind, args) for job in SCANS if is_wanted(job, kind)], len(SCANS))
        for job in ["wide", "nested", "aggregate-plain"]:
            if is_wanted(job, kind):
                beside_peers(job, kind, args)
        for job in ["date-column", "decimal-column"]:
            if is_wanted(job, kind):
                beside_ours(f"{job} {kind}", [job, "integer-column"], kind, args, [])
    for job in [f"copy-to-{kind}" for kind in FORMATS]:
        if is_wanted(job, "csv"):
            beside_peers(job, "csv", args)
    for job in ["sort-to-parquet", "days-to-parquet"]:
        if is_wanted(job, "parquet"):
            beside_peers(job, "parquet", args)
    for kind in ["parquet", "csv"]:
        queries = [query for query in tpch.PARAMETERS if is_wanted(f"q{query}", kind)]
        report_mean([query_beside_peers(query, kind, args) for query in queries], len(tpch.PARAMETERS))
    if is_wanted("shuffle", ""):
        shuffles = ["shuffle-structs", "shuffle-tuples"]
        beside_ours("shuffle", shuffles, "csv", args, [])
        if args.launcher:
            args.threads = max(1, args.threads // 2)
            beside_ours("shuffle on a cluster", shuffles, "csv", args, [args.launcher, "-n", "2", "--"])


if __name__ == "__main__":
    main()
