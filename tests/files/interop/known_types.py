"""Checks that other programs read our dates, times, decimals and UUIDs as such, and has them write theirs."""

import os
import time
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from uuid import UUID

import duckdb
import pandas
import polars
import pyarrow.csv
import pyarrow.parquet


def known(n):
    instant = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=(n - 100) * 987_654_321_012)
    times = {"day": instant.date(), "time": instant.time(), "local": instant.replace(tzinfo=None), "instant": instant}
    net = Decimal(n * n - 500).scaleb(-2) if n % 5 else None
    return times | {f"jiff_{name}": value for name, value in times.items()} | {"net": net, "id": UUID(int=n << 118)}


ROWS = [known(n) for n in range(1000)]


def check(who, rows, expected=ROWS):
    """No value of one of these types equals a text, or a value of another."""
    assert rows == expected, f"{who}: {rows[:2]}"


def exchange(folder):
    duckdb.sql("SET TimeZone = 'Asia/Kolkata'")
    for ours in [f"{folder}/ours/*.parquet", f"{folder}/ours.parquet"]:
        found = duckdb.sql(f"FROM '{ours}'")
        assert [str(kind) for kind in found.types[:4]] == ["DATE", "TIME", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE"]
        assert str(found.types[-1]) == "UUID"
        check("DuckDB", [row | {"id": UUID(row["id"])} for row in found.to_arrow_table().to_pylist()])
        # These go by the statistics.
        for value in [f"day < '{ROWS[3]['day']}'", "net < -4.85", f"id > '{ROWS[996]['id']}'"]:
            assert found.filter(value).count("*").fetchall() == [(3,)], value
        # Polars has no type for a UUID.
        check("Polars", [row | {"id": UUID(bytes=row["id"])} for row in polars.read_parquet(ours).to_dicts()])
    for ours in ["ours", "ours.parquet"]:
        check("pyarrow", pyarrow.parquet.read_table(folder / ours).to_pylist())
    duckdb.sql(f"CREATE TABLE known AS FROM '{folder}/ours.parquet'")
    types = {name: kind for name, kind, *_ in duckdb.sql("DESCRIBE known").fetchall()}
    for source in [f"read_csv('{folder}/ours-csv/*.csv'", f"read_json('{folder}/ours-json/*.jsonl'"]:
        assert duckdb.sql(f"FROM known EXCEPT FROM {source}, columns = {types})").fetchall() == [], source

    for kind in ["parquet", "csv", "jsonl"]:
        duckdb.sql(f"COPY known TO '{folder}/duckdb.{kind}' (FORMAT {kind.replace('jsonl', 'json')})")
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS), folder / "pyarrow.parquet")
    with_text_ids = [row | {"id": str(row["id"])} for row in ROWS]
    pyarrow.csv.write_csv(pyarrow.Table.from_pylist(with_text_ids), folder / "pyarrow.csv")
    frame = polars.DataFrame(with_text_ids)
    frame.write_parquet(folder / "polars.parquet")
    frame.write_csv(folder / "polars.csv")
    frame.write_ndjson(folder / "polars.jsonl")
    pandas.DataFrame(ROWS).to_csv(folder / "pandas.csv")


def exchange_with_spark(folder):
    os.environ |= {"TZ": "UTC", "SPARK_LOCAL_IP": "127.0.0.1"}
    time.tzset()
    from pyspark.sql import SparkSession

    spark = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false").getOrCreate()
    # Spark has no UUID, and cannot infer the schema of a file with one.
    times = {"day": "date", "local": "timestamp_ntz", "instant": "timestamp"}
    types = times | {f"jiff_{name}": kind for name, kind in times.items()}
    expected = [{name: row[name] for name in [*types, "net"]} for row in ROWS]
    for ours, net in [("ours", "decimal(38,18)"), ("ours.parquet", "decimal(9,2)")]:
        schema = ", ".join(f"{name} {kind}" for name, kind in (types | {"net": net}).items())
        rows = [row.asDict() for row in spark.read.schema(schema).parquet(str(folder / ours)).sort("local").collect()]
        zoned = [row | {name: row[name].replace(tzinfo=UTC) for name in ["instant", "jiff_instant"]} for row in rows]
        check("Spark", zoned, expected)

    texts = ["time", "jiff_time", "id"]
    schema = ", ".join(f"{name} {types.get(name, 'decimal(9,2)' if name == 'net' else 'string')}" for name in ROWS[0])
    frame = spark.createDataFrame([row | {name: str(row[name]) for name in texts} for row in ROWS], schema).coalesce(1)
    # Spark's own formats keep only milliseconds.
    exact = {"timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX", "timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS"}
    frame.write.parquet(str(folder / "spark.parquet"))
    frame.write.options(header=True, **exact).csv(str(folder / "spark.csv"))
    frame.write.options(**exact).json(str(folder / "spark.jsonl"))
