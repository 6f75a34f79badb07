"""The jobs in DuckDB. Prints the digest, and `seconds=` (imports excluded) on standard error."""

import argparse
import os
import sys
import tempfile
import time
from itertools import pairwise

import duckdb

MACROS = """
CREATE MACRO square(x) AS x * x % 1000000007;
CREATE MACRO scatter(a, b) AS (a::BIGINT * 48271 + b::BIGINT) & 2147483647;
CREATE MACRO mix(a, b) AS square(scatter(a, b));
CREATE MACRO pairs(path) AS TABLE
    FROM read_csv(path, columns = {k: 'INTEGER', v: 'INTEGER'}, auto_detect = false, header = false);
CREATE MACRO lines(path) AS TABLE
    FROM read_csv(path, columns = {line: 'VARCHAR'}, auto_detect = false, header = false,
                  delim = '\t', quote = '', escape = '', buffer_size = 4194304);
"""


def narrow(db: duckdb.DuckDBPyConnection, args: argparse.Namespace) -> str:
    with open("narrow.txt") as file:
        n = int(file.read())
    # One range() runs on one thread, so take the union of a range per thread.
    cuts = [n * t // args.threads for t in range(args.threads + 1)]
    source = " UNION ALL ".join(f"FROM range({a}, {b})" for a, b in pairwise(cuts))
    return f"""
        WITH mapped AS (SELECT (range * 48271 + 11) & 2147483647 AS x FROM ({source})),
             flat AS (SELECT xor(x, mask) AS y FROM mapped, (VALUES (0::BIGINT), (1431655765)) masks(mask)
                      WHERE x % 3 != 0)
        SELECT sum(square(y)) FROM flat"""


def wordcount(db: duckdb.DuckDBPyConnection, args: argparse.Namespace) -> str:
    return """
        WITH words AS (SELECT unnest(string_split(line, ' ')) AS word FROM lines('words.txt'))
        SELECT sum(mix(strlen(word), n))
        FROM (SELECT word, count(*) AS n FROM words WHERE word != '' GROUP BY word)"""


def reduce(db: duckdb.DuckDBPyConnection, args: argparse.Namespace) -> str:
    return "SELECT sum(mix(k, s)) FROM (SELECT k, sum(v) AS s FROM pairs('reduce.csv') GROUP BY k)"


def group(db: duckdb.DuckDBPyConnection, args: argparse.Namespace) -> str:
    if args.memory:  # quantile_disc runs out of memory; windows spill
        return """
            SELECT sum(mix(k, v))
            FROM (FROM pairs('group.csv')
                  WINDOW w AS (PARTITION BY k ORDER BY v ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
                  QUALIFY row_number() OVER w = (count(*) OVER w + 1) // 2)"""
    return """
        SELECT sum(mix(k, m))
        FROM (SELECT k, quantile_disc(v, 0.5) AS m FROM pairs('group.csv') GROUP BY k)"""


def join(db: duckdb.DuckDBPyConnection, args: argparse.Namespace) -> str:
    return """
        SELECT sum(mix(k::BIGINT + l.v, r.v)) FROM pairs('left.csv') l JOIN pairs('right.csv') r USING (k)"""


def sort(db: duckdb.DuckDBPyConnection, args: argparse.Namespace) -> str:
    ranked = "SELECT line, row_number() OVER (ORDER BY line[:10]) - 1 AS i FROM lines('sort.txt')"
    if args.memory:  # a plain sort needs less; keys are distinct and come first, so whole lines sort the same way
        ranked = "SELECT line, row_number() OVER () - 1 AS i FROM (FROM lines('sort.txt') ORDER BY line)"
    return f"SELECT sum(mix(i, ascii(line[i % 99 + 1]))) FROM ({ranked})"


def pagerank(db: duckdb.DuckDBPyConnection, args: argparse.Namespace) -> str:
    db.execute("""
        CREATE TABLE edges AS SELECT k AS src, v AS dst FROM pairs('edges.csv');
        CREATE TABLE degrees AS SELECT src AS node, count(*) AS degree FROM edges GROUP BY src;
        CREATE TABLE ranks AS SELECT node, 1000000::BIGINT AS rank FROM degrees""")
    for _ in range(10):
        db.execute("""
            CREATE OR REPLACE TABLE ranks AS
            WITH shares AS (SELECT node AS src, rank // degree AS share FROM ranks JOIN degrees USING (node))
            SELECT dst AS node, 150000 + sum(share)::BIGINT * 85 // 100 AS rank
            FROM edges JOIN shares USING (src) GROUP BY dst""")
    return "SELECT sum(mix(node, rank)) FROM ranks"


def main() -> None:
    jobs = {job.__name__: job for job in (narrow, wordcount, reduce, group, join, sort, pagerank)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("data_dir")
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--memory")
    args = parser.parse_args()
    os.chdir(args.data_dir)
    with tempfile.TemporaryDirectory() as spill:
        config = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "preserve_insertion_order": False,
            "temp_directory": spill,
            "threads": args.threads,
        }
        if args.memory:
            config["memory_limit"] = args.memory + "iB"
        db = duckdb.connect(config=config)
        db.execute("SET enable_progress_bar = false;" + MACROS)
        start = time.perf_counter()
        print(db.execute(jobs[args.job](db, args)).fetchall()[0][0])
        print(f"seconds={time.perf_counter() - start}", file=sys.stderr)
        db.close()


if __name__ == "__main__":
    main()
