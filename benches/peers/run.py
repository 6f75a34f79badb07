#!/usr/bin/env python3
"""Runs the same jobs in each peer, checks that their digests agree and prints a table."""

import argparse
import importlib.util
import json
import os
import re
import shlex
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

Run = dict[str, Any]

HERE = Path(__file__).resolve().parent
INPUTS = {
    "narrow": ["narrow.txt"],
    "wordcount": ["words.txt"],
    "reduce": ["reduce.csv"],
    "group": ["group.csv"],
    "join": ["left.csv", "right.csv"],
    "sort": ["sort.txt"],
    "pagerank": ["edges.csv"],
}
JOBS = [*INPUTS, "group-ooc", "sort-ooc"]
RUST_PEERS = ["hand", "rayon", "renoir"]
SELF_TIMED = ["duckdb", "polars", "spark"]
PEERS = [*RUST_PEERS, *SELF_TIMED, "gnusort"]
OOC_SCALE = 2  # the out-of-core jobs read inputs this many times larger
SPARK_HEAP_MIB = 6144
SPARK_SMALLEST_HEAP_MIB = 512  # Spark refuses to start with under 450 MiB usable


def mebibytes(size: str) -> int:
    return int(size[:-1]) * {"M": 1, "G": 1024}[size[-1]]


def parse_args() -> argparse.Namespace:
    def subset(known: list[str]) -> dict[str, Any]:
        def parse(text: str) -> list[str]:
            names = [name for name in text.split(",") if name]
            if unknown := set(names) - set(known):
                raise argparse.ArgumentTypeError(f"{','.join(unknown)} is not among {','.join(known)}")
            return names

        return {"type": parse, "default": ",".join(known)}

    def size(text: str) -> str:
        if not re.fullmatch(r"\d+[MG]", text):
            raise argparse.ArgumentTypeError("expected a size such as 256M or 1G")
        return text

    def limits(text: str) -> list[list[str]]:
        terms = [term.strip() for term in text.split(",")]
        for term in terms:
            if not re.fullmatch(rf"rss<=\d+[MG]|(best|{'|'.join(PEERS)})<=\d*\.?\d+", term):
                raise argparse.ArgumentTypeError(f"{term!r} is not PEER<=RATIO, best<=RATIO or rss<=SIZE")
        return [term.split("<=") for term in terms]

    temp = Path(tempfile.gettempdir())
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    add = parser.add_argument
    add("--peers", **subset(PEERS), help="comma-separated")
    add("--jobs", **subset(JOBS), help="comma-separated")
    add("--candidate", metavar="COMMAND", help="a further program that follows the contract in README.md")
    add("--require", type=limits, metavar="LIMITS", help="for the candidate, such as 'hand<=1.3,best<=1,rss<=352M'")
    add("--scale", type=float, default=1, help="multiplies every input size")
    add("--threads", type=int, default=2, help="threads for each program")
    add("--runs", type=int, default=5, help="runs of each program on each job")
    add("--once-over", type=float, default=10, metavar="SECONDS", help="do not repeat a peer slower than this")
    add("--timeout", type=float, default=600, metavar="SECONDS", help="end a run after this long")
    add("--memory", type=size, default="256M", help="the limit for the -ooc jobs")
    add("--json", type=Path, metavar="FILE", help="also write every run here")
    add("--data", type=Path, default=temp / "yardstick-data", help="where inputs are kept")
    add("--target", type=Path, default=temp / "yardstick-target", help="where peers are built")
    add("--gcide", type=Path, default="/usr/share/dictd/gcide.dict.dz", help="from Debian's dict-gcide")
    args = parser.parse_args()
    args.data, args.target = args.data.resolve(), args.target.resolve()
    if args.require and not args.candidate:
        parser.error("--require needs --candidate")
    for name, _ in args.require or []:
        if name in PEERS and name not in args.peers:
            parser.error(f"--require names {name}, which is not in --peers")
    if args.candidate is not None and not shutil.which((shlex.split(args.candidate) or [""])[0]):
        parser.error(f"--candidate {args.candidate!r} does not start with a program that can be run")
    for peer in set(args.peers) & set(SELF_TIMED):
        if not importlib.util.find_spec("pyspark" if peer == "spark" else peer):
            parser.error(f"{peer} is not installed for this Python: see README.md, or leave it out of --peers")
    return args


def spark_home() -> Path:
    spec = importlib.util.find_spec("pyspark")
    assert spec and spec.origin
    return Path(spec.origin).parent


def build(args: argparse.Namespace) -> None:
    """Builds from a copy of the sources, so that this folder stays clean and may be read-only."""

    def refresh(source: Path) -> Path:
        copy: Path = args.target / "source" / source.relative_to(HERE / "rust" if source.suffix != ".scala" else HERE)
        if not copy.exists() or copy.read_bytes() != source.read_bytes():
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(source.read_bytes())
        return copy

    for source in (HERE / "rust").rglob("*.*"):
        refresh(source)
    packages = [f"--package=yardstick-{name}" for name in ["common", *RUST_PEERS] if name in ["common", *args.peers]]
    cargo = ["cargo", "build", "--quiet", "--release", "--target-dir", args.target, *packages]
    subprocess.run(cargo, cwd=args.target / "source", check=True)
    if "spark" in args.peers:
        source, jar = refresh(HERE / "PeerSpark.scala"), args.target / "spark.jar"
        if not jar.exists() or jar.stat().st_mtime < source.stat().st_mtime:
            scalac: list[str | Path] = ["java", "-cp", spark_home() / "jars/*", "scala.tools.nsc.Main", "-usejavacp"]
            subprocess.run([*scalac, "-d", jar, source], check=True)


def prepare(args: argparse.Namespace, job: str) -> Path:
    """Generates the job's missing inputs, reads them into the page cache and returns their folder."""
    scale = args.scale * (OOC_SCALE if job.endswith("-ooc") else 1)
    folder: Path = args.data / f"scale-{scale:g}"
    folder.mkdir(parents=True, exist_ok=True)
    for name in INPUTS[job.removesuffix("-ooc")]:
        if not (folder / name).exists():
            print(f"generating {folder / name}", file=sys.stderr)
            command = shlex.join([str(args.target / "release/yardstick-gen"), name, str(scale)])
            if name == "words.txt":
                command = f"gzip -dc < {shlex.quote(str(args.gcide))} | {command}"
            with open(folder / f"{name}.partial", "wb") as file:
                subprocess.run(["bash", "-o", "pipefail", "-c", command], stdout=file, check=True)
                os.fsync(file.fileno())
            os.rename(file.name, folder / name)
        subprocess.run(["cat", folder / name], stdout=subprocess.DEVNULL, check=True)
    return folder


def supports(peer: str, job: str) -> bool:
    if peer == "gnusort":
        return job.startswith("sort")
    return not (peer in RUST_PEERS and job.endswith("-ooc"))


def command_for(
    args: argparse.Namespace, peer: str, job: str, folder: Path, scratch: str
) -> tuple[list[Any], dict[str, str]]:
    """Returns the command line, and the environment variables to add."""
    limited = job.endswith("-ooc")
    common = [job.removesuffix("-ooc"), folder, "--threads", str(args.threads)]
    memory = ["--memory", args.memory] if limited else []
    if peer == "candidate":
        return [*shlex.split(args.candidate), *common, *memory], {}
    if peer in RUST_PEERS:
        return [args.target / f"release/yardstick-{peer}", *common], {}
    if peer == "gnusort":  # keys are distinct and come first, so whole lines sort the same way
        script = 'sort --parallel="$1" -S "$2" "$3" | "$4"'
        values = [str(args.threads), args.memory if limited else "50%", folder / "sort.txt"]
        digest = args.target / "release/yardstick-digest"
        return ["bash", "-o", "pipefail", "-c", script, "gnusort", *values, digest], {"LC_ALL": "C"}
    if peer == "spark":
        heap = max(mebibytes(args.memory), SPARK_SMALLEST_HEAP_MIB) if limited else SPARK_HEAP_MIB
        java = f"-Xms{heap}m -XX:+UseParallelGC -XX:+ExitOnOutOfMemoryError -Djava.io.tmpdir={scratch}"
        submit = [spark_home() / "bin/spark-submit", "--driver-memory", f"{heap}m", "--driver-java-options", java]
        env = {"SPARK_HOME": str(spark_home()), "SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost"}
        return [*submit, "--class", "PeerSpark", args.target / "spark.jar", *common], env
    return [sys.executable, HERE / f"peer_{peer}.py", *common, *memory], {}


def measure(args: argparse.Namespace, peer: str, job: str, folder: Path) -> Run:
    with (
        tempfile.TemporaryDirectory(dir=args.data, prefix="spill-") as scratch,
        tempfile.TemporaryFile("w+", errors="replace") as out,
        tempfile.TemporaryFile("w+", errors="replace") as err,
    ):
        command, env = command_for(args, peer, job, folder, scratch)
        env = os.environ | env | {"TMPDIR": scratch}
        start = time.perf_counter()
        child = subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=out, stderr=err, process_group=0)
        timer = threading.Timer(args.timeout, os.killpg, [child.pid, signal.SIGKILL])
        timer.start()
        try:
            _, status, usage = os.wait4(child.pid, 0)
        except KeyboardInterrupt:
            os.killpg(child.pid, signal.SIGKILL)
            raise
        finally:
            timer.cancel()
        wall = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        stdout, stderr = out.read().strip(), err.read().strip()

    run: Run = {"job": job, "peer": peer, "wall": wall, "cpu": usage.ru_utime + usage.ru_stime}
    run["rss_mib"] = usage.ru_maxrss / 1024
    if child.returncode != 0:
        last_line = (stderr + "\n" + stdout).strip().rpartition("\n")[2]
        explanation = re.search(r".*(out ?of ?memory|panicked).*", stderr + "\n" + stdout, re.IGNORECASE)
        reason = f"exit {child.returncode}: {explanation[0] if explanation else last_line}"
        return run | {"error": "timed out" if wall >= args.timeout else reason[:200]}
    if not re.fullmatch(r"[0-9]+", stdout):
        return run | {"error": f"printed {stdout[:80]!r}, not one integer"}
    seconds = float(re.findall(r"^seconds=(.+)", stderr, re.MULTILINE)[0]) if peer in SELF_TIMED else wall
    return run | {"digest": int(stdout), "seconds": seconds}


def run_job(args: argparse.Namespace, job: str, peers: list[str]) -> list[Run]:
    """Runs the peers in turn, round after round, so that drift in the machine hits them alike."""
    folder, runs = prepare(args, job), []
    for _ in range(args.runs):
        for peer in list(peers):
            run = measure(args, peer, job, folder)
            runs.append(run)
            print(f"{job} {peer}: {run.get('error') or format(run['seconds'], '.2f')}", file=sys.stderr)
            if "error" in run or (peer != "candidate" and run["seconds"] > args.once_over):
                peers = [other for other in peers if other != peer]
    return runs


def select(runs: list[Run], job: str, peer: str) -> list[Run]:
    return [run for run in runs if (run["job"], run["peer"]) == (job, peer)]


def times(runs: list[Run], job: str, peer: str) -> list[float]:
    """The seconds of each run, or nothing if any of them failed."""
    chosen = select(runs, job, peer)
    return [] if any("error" in run for run in chosen) else [float(run["seconds"]) for run in chosen]


def least(runs: list[Run], job: str, peer: str) -> float | None:
    """What is compared, since cold memory can double a run."""
    return min(times(runs, job, peer), default=None)


def peak_rss(runs: list[Run], job: str, peer: str) -> float:
    return max(float(run["rss_mib"]) for run in select(runs, job, peer))


def print_table(runs: list[Run], jobs: list[str], peers: list[str]) -> None:
    base = "candidate" if "candidate" in peers else "hand"

    def cell(job: str, peer: str) -> str:
        if not select(runs, job, peer):
            return "-"
        seconds, baseline = least(runs, job, peer), least(runs, job, base)
        text = f"{seconds:.2f}s ({statistics.median(times(runs, job, peer)):.2f})" if seconds else "FAILED"
        text += f" {peak_rss(runs, job, peer):.0f}M"
        return text + (f" {seconds / baseline:.2f}x" if seconds and baseline and peer != base else "")

    rows = [["job", *peers], ["-"] * (len(peers) + 1), *([job, *(cell(job, p) for p in peers)] for job in jobs)]
    widths = [max(map(len, column)) for column in zip(*rows)]
    print(f"Least seconds (median), peak RSS in MiB, and the least as a multiple of {base}'s.\n")
    for row in rows:
        print("| " + " | ".join(text.ljust(width) for text, width in zip(row, widths)) + " |")
    print()


def check_limit(args: argparse.Namespace, runs: list[Run], name: str, limit: str) -> tuple[bool, str]:
    """Returns whether the candidate keeps one limit of --require on every job, and its worst figure in words."""
    rivals = [peer for peer in args.peers if peer != "hand"] if name == "best" else [name]
    figures = []
    for job in args.jobs:
        if not (own := least(runs, job, "candidate")):
            continue
        if name == "rss":
            figures.append((peak_rss(runs, job, "candidate"), job))
        elif theirs := [seconds for peer in rivals if (seconds := least(runs, job, peer))]:
            figures.append((own / min(theirs), job))
    if not figures:
        return False, f"{name} not measured"
    worst, job = max(figures)
    kept = worst <= (mebibytes(limit) if name == "rss" else float(limit))
    shown = f"{worst:.0f}M" if name == "rss" else f"{worst:.2f}"
    return kept, f"{name} {shown} {'<=' if kept else '>'} {limit} ({job})"


def main() -> None:
    args = parse_args()
    build(args)
    peers = (["candidate"] if args.candidate else []) + args.peers
    runs = []
    for job in args.jobs:
        if able := [peer for peer in peers if supports(peer, job)]:
            runs += run_job(args, job, able)
        if args.json:
            args.json.write_text(json.dumps({"options": vars(args), "runs": runs}, indent=1, default=str) + "\n")

    print_table(runs, args.jobs, peers)
    ok = True
    for job in args.jobs:
        digests = {(run["peer"], run["digest"]) for run in runs if run["job"] == job and "digest" in run}
        if len({digest for _, digest in digests}) > 1:
            ok = False
            print(f"{job}: DIGESTS DIFFER: {sorted(digests)}")
        elif len(digests) == 1:
            ok &= not args.require
            print(f"{job}: only one program finished, so its digest is unchecked")
    for run in runs:
        if "error" in run:
            print(f"{run['job']} {run['peer']}: {run['error']}")
            # A peer that fails under a memory limit is a finding, not a fault of the yardstick.
            ok &= run["job"].endswith("-ooc") and run["peer"] != "candidate"
    if args.require:
        checks = [check_limit(args, runs, name, limit) for name, limit in args.require]
        checks.append((ok, "digests agree" if ok else "a run failed or a digest is wrong or unchecked"))
        ok = all(kept for kept, _ in checks)
        print(f"{'PASS' if ok else 'FAIL'}: {'; '.join(words for _, words in checks)}")
    sys.exit(0 if ok else 1)


if __name__ == "__main__":
    main()
