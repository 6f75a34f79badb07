"""The peers' side of the jobs: `peers.py duckdb|polars JOB FORMAT DATA OUTPUT`. It prints what `tables` does.

Both peers are told the types of the columns, as our structs tell us.
"""

import os
import sys
import time
from collections.abc import Callable, Sequence
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import polars as pl
import tpch
from data import TYPES

Rows = Sequence[Sequence[Any]]

SORT_KEY = ["l_shipdate", "l_partkey"]

SQL = {
    "aggregate": """
        SELECT l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice),
            sum(l_extendedprice * (1 - l_discount)), sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)),
            avg(l_quantity), avg(l_extendedprice), avg(l_discount), count(*)
        FROM {} WHERE l_shipdate <= DATE '1998-09-02' GROUP BY 1, 2 ORDER BY 1, 2""",
    "filter": """
        SELECT sum(l_extendedprice * l_discount) FROM {}
        WHERE l_shipdate >= DATE '1994-01-01' AND l_shipdate < DATE '1995-01-01'
            AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24""",
    "search": "SELECT l_shipmode, count(*) FROM {} WHERE contains(l_comment, 'special') GROUP BY 1 ORDER BY 1",
    "wide": """SELECT label_7, sum(count_21), sum(level_38) FROM {} WHERE hour("at") < 12 GROUP BY 1 ORDER BY 1""",
    "nested": """
        SELECT buyer.country, sum(list_sum([item.count * item.price for item in items]))
        FROM {} GROUP BY 1 ORDER BY 1""",
}


def duckdb_source(types: dict[str, str], kind: str, path: Path) -> str:
    if kind == "csv":
        return f"read_csv('{path}', header = true, auto_detect = false, columns = {types})"
    if kind == "jsonl":
        return f"read_json('{path}', format = 'newline_delimited', columns = {types})"
    return f"read_parquet('{path}')"


def run_duckdb(job: str, source: str, output: Path) -> Rows:
    if job in SQL:
        return duckdb.execute(SQL[job].format(source)).fetchall()
    if job == "days-to-parquet":
        duckdb.sql(f"COPY (FROM {source}) TO '{output}' (FORMAT parquet, PARTITION_BY day)")
        return []
    verb, kind = job.split("-to-")
    order = f"ORDER BY {', '.join(SORT_KEY)}" if verb == "sort" else ""
    duckdb.sql(f"COPY (FROM {source} {order}) TO '{output}/all.{kind}' (FORMAT {kind.replace('jsonl', 'json')})")
    return []


def polars_source(kind: str, path: Path, schema: pl.Schema) -> pl.LazyFrame:
    if kind == "csv":
        return pl.scan_csv(path, schema=schema)
    if kind == "jsonl":
        # Polars reads a number in JSON as a decimal only by way of a float.
        decimals = {name: dtype for name, dtype in schema.items() if dtype.is_decimal()}
        rows = pl.scan_ndjson(path, schema={**schema, **dict.fromkeys(decimals, pl.Float64())})
        return rows.with_columns(pl.col(name).cast(dtype) for name, dtype in decimals.items())
    return pl.scan_parquet(path)


def run_polars(job: str, rows: pl.LazyFrame, output: Path) -> Rows:
    price, discount, shipped = pl.col("l_extendedprice"), pl.col("l_discount"), pl.col("l_shipdate")
    match job:
        case "copy-to-csv":
            rows.sink_csv(output / "all.csv")
        case "copy-to-jsonl":
            rows.sink_ndjson(output / "all.jsonl")
        case "copy-to-parquet":
            rows.sink_parquet(output / "all.parquet", compression="snappy")
        case "sort-to-parquet":
            rows.sort(SORT_KEY).sink_parquet(output / "all.parquet", compression="snappy")
        case "days-to-parquet":
            rows.sink_parquet(pl.PartitionBy(output, key="day", include_key=False), compression="snappy")
        case "aggregate":
            discounted, quantity = price * (1 - discount), pl.col("l_quantity")
            sums = [quantity, price, discounted, discounted * (1 + pl.col("l_tax"))]
            values = [value.sum() for value in sums] + [value.mean() for value in [quantity, price, discount]]
            groups = rows.filter(shipped <= date(1998, 9, 2)).group_by("l_returnflag", "l_linestatus")
            rows = groups.agg(*(value.alias(str(n)) for n, value in enumerate(values)), pl.len())
        case "filter":
            rows = rows.filter(
                shipped.is_between(date(1994, 1, 1), date(1995, 1, 1), closed="left"),
                discount.is_between(Decimal("0.05"), Decimal("0.07")),
                pl.col("l_quantity") < 24,
            ).select((price * discount).sum())
        case "search":
            rows = rows.filter(pl.col("l_comment").str.contains("special", literal=True)).group_by("l_shipmode").len()
        case "wide":
            groups = rows.filter(pl.col("at").dt.hour() < 12).group_by("label_7")
            rows = groups.agg(pl.col("count_21").sum(), pl.col("level_38").sum())
        case "nested":
            item = pl.element().struct
            total = pl.col("items").list.eval(item.field("count") * item.field("price")).list.sum()
            rows = rows.group_by(pl.col("buyer").struct.field("country")).agg(total.sum())
    return [] if "-to-" in job else sorted(rows.collect(engine="streaming").rows())


def prepare(peer: str, job: str, kind: str, folder: Path, output: Path) -> Callable[[], Rows]:
    """Does what is not timed, and returns the rest."""
    query = tpch.sql(int(job[1:])) if job[1:].isdigit() else None
    tables = tpch.TABLES if query else [job if job in TYPES else "shipments" if job.startswith("days") else "lineitem"]
    if peer == "duckdb":
        for table in tables:
            columns = duckdb.execute(f"DESCRIBE FROM '{folder}/{table}.parquet'").fetchall()
            source = duckdb_source({name: sql for name, sql, *_ in columns}, kind, folder / f"{table}.{kind}")
            duckdb.sql(f"CREATE VIEW {table} AS FROM {source}")
        return lambda: duckdb.execute(query).fetchall() if query else run_duckdb(job, tables[0], output)
    frames = {
        table: polars_source(
            kind, folder / f"{table}.{kind}", pl.scan_parquet(folder / f"{table}.parquet").collect_schema()
        )
        for table in tables
    }
    if query:
        return lambda: pl.SQLContext(frames).execute(query, eager=False).collect(engine="streaming").rows()
    return lambda: run_polars(job, frames[tables[0]], output)


def main() -> None:
    peer, job, kind, folder, output = sys.argv[1:]
    Path(output).mkdir()
    duckdb.sql(f"SET threads = {os.environ['POLARS_MAX_THREADS']}")
    duckdb.sql("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    run = prepare(peer, job, kind, Path(folder), Path(output))
    start = time.perf_counter()
    answer = run()
    # Our saves are on the disk when they return.
    for saved in Path(output).rglob("*.*"):
        with saved.open("rb") as file:
            os.fsync(file)
    seconds = time.perf_counter() - start
    for row in answer:
        print("|".join(map(str, row)))
    print(seconds)


if __name__ == "__main__":
    main()
