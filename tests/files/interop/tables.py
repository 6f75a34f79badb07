"""Partitioned tables to and from other programs, and archives."""

import bz2
import lzma
import os
import tarfile
import zipfile

import duckdb
import polars
import pyarrow
import pyarrow.dataset
import pyarrow.parquet

AWKWARD = [
    None,
    "../x",
    "a/b",
    "..",
    "50% = half",
    "%2F",
    "two\nlines",
    "*[?]{a,b}\\",
    " a+b ",
    "若泽",
    "007",
    "_.hidden",
]
ROWS = [
    {"id": n, "city": AWKWARD[n % 12], "year": n % 5 - 1, "note": f"note {n}" if n % 3 else None} for n in range(600)
]


def check(who, rows):
    rows = sorted(rows, key=lambda row: row["id"])
    assert rows == ROWS, f"{who}: {[(a, b) for a, b in zip(rows, ROWS, strict=False) if a != b][:3]}"


def exchange(folder):
    for kind, reader in [("csv", "read_csv"), ("jsonl", "read_json"), ("parquet", "read_parquet")]:
        found = duckdb.sql(f"FROM {reader}('{folder}/ours/{kind}/*/*/*.{kind}', hive_partitioning = true)")
        check(f"DuckDB's {reader}", found.to_arrow_table().to_pylist())
    check(
        "Polars",
        polars.scan_parquet(f"{folder}/ours/parquet/**/*.parquet", hive_partitioning=True).collect().to_dicts(),
    )
    check("pyarrow", pyarrow.parquet.read_table(folder / "ours/parquet", partitioning=hive()).to_pylist())

    (folder / "duckdb").mkdir()
    duckdb.register("visits", pyarrow.Table.from_pylist(ROWS))
    for kind in ["csv", "parquet"]:
        duckdb.sql(f"COPY visits TO '{folder}/duckdb/{kind}' (FORMAT {kind}, PARTITION_BY (city, year))")
    polars.DataFrame(ROWS).write_parquet(folder / "polars/parquet", partition_by=["city", "year"], mkdir=True)
    pyarrow.parquet.write_to_dataset(pyarrow.Table.from_pylist(ROWS), folder / "pyarrow/parquet", ["city", "year"])

    sorted_rows = pyarrow.table({"id": range(100_000), "half": [n // 2 for n in range(100_000)]})
    options = {"row_group_size": 50_000, "write_page_index": True, "max_rows_per_page": 1000, "use_dictionary": False}
    pyarrow.parquet.write_table(sorted_rows, folder / "pages.parquet", **options)


def hive():
    return pyarrow.dataset.partitioning(
        pyarrow.schema({"city": pyarrow.string(), "year": pyarrow.int32()}), flavor="hive"
    )


def exchange_with_spark(folder):
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    from pyspark.sql import SparkSession

    spark = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false").getOrCreate()
    schema = "id long, city string, year int, note string"
    frame = spark.createDataFrame(ROWS, schema).coalesce(1)
    for kind in ["csv", "jsonl", "parquet"]:
        spark_kind = kind.removesuffix("l")
        reader = spark.read.options(header=True, inferSchema=True).format(spark_kind)
        check(f"Spark's {kind}", [row.asDict() for row in reader.load(str(folder / "ours" / kind)).collect()])
        frame.write.options(header=True).format(spark_kind).partitionBy("city", "year").save(
            str(folder / "spark" / kind)
        )


def write_archives(folder):
    halves = ["".join(f"{n}\n" for n in range(start, start + 30_000)).encode() for start in [0, 30_000]]
    codecs = {"bz2": bz2.compress, "xz": lzma.compress, "lz4": lambda text: pyarrow.compress(text, "lz4", asbytes=True)}
    for name, compress in codecs.items():
        (folder / f"two.{name}").write_bytes(b"".join(map(compress, halves)))

    table = folder / "t"
    for name in ["year=2023/a.csv", "year=2024/a.csv", "year=2025/b.csv", "__MACOSX/year=2024/._a.csv"]:
        (table / name).parent.mkdir(parents=True)
        (table / name).write_text("id\n" + "".join(f"{n}\n" for n in range(20_000)))
    pyarrow.parquet.write_table(
        pyarrow.table({"id": [7], "at": [pyarrow.scalar(0, "timestamp[us]")]}), table / "year=2023/c.parquet"
    )
    for name, method in [("t.zip", zipfile.ZIP_DEFLATED), ("stored.zip", zipfile.ZIP_STORED)]:
        with zipfile.ZipFile(folder / name, "w", method) as archive:
            for path in sorted(table.rglob("*"), reverse=True):
                archive.write(path, path.relative_to(table))
    for name, mode in [("t.tar", "w"), ("t.tar.gz", "w:gz"), ("t.tbz2", "w:bz2"), ("t.tar.xz", "w:xz")]:
        with tarfile.open(folder / name, mode) as archive:
            archive.add(table, ".")
    with zipfile.ZipFile(folder / "long.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a", "first\n")
        archive.writestr("b", "later\n" * 500_000)
    with tarfile.open(folder / "linked.tar", "w") as archive:
        link = tarfile.TarInfo("b")
        link.type, link.linkname = tarfile.LNKTYPE, "a"
        archive.addfile(link)
