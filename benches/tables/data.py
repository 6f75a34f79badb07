"""Makes the tables, in CSV, JSON Lines and Parquet, and says which types their columns have."""

import subprocess
from pathlib import Path

import duckdb

MONEY = "DECIMAL(15,2)"
LINEITEM = {
    "l_orderkey": "BIGINT",
    "l_partkey": "BIGINT",
    "l_suppkey": "BIGINT",
    "l_linenumber": "INTEGER",
    **dict.fromkeys(["l_quantity", "l_extendedprice", "l_discount", "l_tax"], MONEY),
    **dict.fromkeys(["l_returnflag", "l_linestatus"], "VARCHAR"),
    **dict.fromkeys(["l_shipdate", "l_commitdate", "l_receiptdate"], "DATE"),
    **dict.fromkeys(["l_shipinstruct", "l_shipmode", "l_comment"], "VARCHAR"),
}

# Each column of the wide table: its type, and its value in row `n`.
WIDE_COLUMNS = {"at": ("TIMESTAMPTZ", "to_timestamp(1700000000 + 37 * n)")}
for number in range(40):
    noise = f"hash(n * 40 + {number})"
    WIDE_COLUMNS[f"count_{number}"] = ("BIGINT", f"nullif({noise} % 1000, 7)")
    WIDE_COLUMNS[f"level_{number}"] = ("DOUBLE", f"{noise} // 1000 % 1000000 / 1000")
    if number > 0:
        WIDE_COLUMNS[f"label_{number}"] = ("VARCHAR", f"'site ' || {noise} // 7 % 50")

NESTED_COLUMNS = {
    "id": ("BIGINT", "n"),
    "buyer": (
        "STRUCT(name VARCHAR, country VARCHAR, age INTEGER)",
        "{name: 'buyer \"' || hash(n) % 99991 || '\"', country: 'land ' || hash(n) % 40, age: n % 80}",
    ),
    "items": (
        "STRUCT(sku VARCHAR, count BIGINT, price DOUBLE)[]",
        (
            "[{sku: 'sku-' || hash(n + i) % 5000, count: 1 + i, price: hash(n * 9 + i) % 10000 / 100}"
            " for i in range(1 + n % 6)]"
        ),
    ),
    "tags": ("VARCHAR[]", "['tag ' || i for i in range(n % 4)]"),
}

SHIPMENTS = """
    SELECT dayofyear(l_shipdate) AS day, l_orderkey AS "order", l_partkey AS part, l_extendedprice AS price,
        l_comment AS comment
    FROM '{}/lineitem.parquet' WHERE l_partkey % 3 = 0"""

TYPES = {
    "lineitem": LINEITEM,
    "wide": {name: kind for name, (kind, _) in WIDE_COLUMNS.items()},
    "nested": {name: kind for name, (kind, _) in NESTED_COLUMNS.items()},
}


def make(folder: Path, scale: float) -> None:
    done = folder / "done"
    if done.exists():
        return
    for kind in ["csv", "parquet"]:
        subprocess.run(["tpchgen-cli", kind, "-s", str(scale), "-o", folder], check=True)
    duckdb.sql("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    duckdb.sql(f"COPY (FROM '{folder}/lineitem.parquet') TO '{folder}/lineitem.jsonl' (FORMAT json)")
    for table, columns, rows, kinds in [
        ("wide", WIDE_COLUMNS, 500_000, ["csv", "jsonl", "parquet"]),
        ("nested", NESTED_COLUMNS, 2_000_000, ["jsonl", "parquet"]),
    ]:
        values = ", ".join(f'({value})::{kind} AS "{name}"' for name, (kind, value) in columns.items())
        duckdb.sql(f"CREATE TABLE {table} AS SELECT {values} FROM range({int(rows * scale)}) AS numbers(n)")
        for kind in kinds:
            duckdb.sql(f"COPY {table} TO '{folder}/{table}.{kind}' (FORMAT {kind.replace('jsonl', 'json')})")
    duckdb.sql(f"COPY ({SHIPMENTS.format(folder)}) TO '{folder}/shipments.parquet'")
    done.touch()
