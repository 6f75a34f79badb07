"""The other programs' side of the tests of files: `peer.py COMMAND FOLDER`."""

import sys
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path

import duckdb
import known_types
import pyarrow
import pyarrow.csv
import pyarrow.parquet
import tables

ROWS = 5000
TEXTS = [None, "", "a,b", 'say "hi"', "two\nlines", "若泽"]


def flat(n):
    return {"id": n, "text": TEXTS[n % 6], "weight": n / 7 if n % 4 else None, "flag": n % 2 == 0}


def nested(n):
    return {"id": n, "tags": [None if tag == 1 else tag for tag in range(n % 4)], "inner": flat(n) if n % 5 else None}


def typed(n):
    at = datetime.fromisoformat(f"2020-01-01T00:00:{n % 60:02}")
    kind = ["red", "green", "blue"][n % 3]
    return {"at": at, "at_micros": at, "day": date(2020, 2, 1 + n % 28), "price": Decimal(n).scaleb(-2), "kind": kind}


def read(folder):
    def check(source, row):
        found = duckdb.sql(f"SELECT * FROM {source}")
        rows = [dict(zip(found.columns, values, strict=True)) for values in found.fetchall()]
        assert rows == [row(n) for n in range(ROWS)], f"{source}: {rows[:7]}"

    for packing in ["plain", "gzip", "zstd"]:
        parts = f"{folder}/{packing}/{{}}/part-*".format
        check(
            f"read_csv('{parts('text')}', columns={{line: 'TEXT'}}, auto_detect=false)", lambda n: {"line": f"line {n}"}
        )
        check(f"read_csv('{parts('csv')}', allow_quoted_nulls=false)", flat)
        check(f"read_json('{parts('json')}')", nested)
        check(f"read_parquet('{parts('parquet')}')", nested)
    check(f"read_csv('{folder}/one.csv.gz', allow_quoted_nulls=false)", flat)
    check(f"'{folder}/one.parquet'", nested)
    assert pyarrow.parquet.read_table(folder / "zstd/parquet").to_pylist() == [nested(n) for n in range(ROWS)]


def write(folder):
    flats = pyarrow.Table.from_pylist([flat(n) for n in range(ROWS)])
    wide = pyarrow.Table.from_pylist([nested(n) | typed(n) for n in range(ROWS)])
    wide = wide.set_column(wide.column_names.index("kind"), "kind", wide["kind"].dictionary_encode())
    duckdb.register("flats", flats)
    duckdb.register("wide", wide)
    pyarrow.csv.write_csv(flats, folder / "pyarrow.csv")
    for name in ["duckdb.csv", "duckdb.csv.gz", "duckdb.csv.zst"]:
        duckdb.sql(f"COPY flats TO '{folder / name}'")
    duckdb.sql(f"COPY wide TO '{folder}/duckdb.jsonl' (FORMAT json)")
    # From a table of its own, DuckDB keeps to the size of row group that it is asked for.
    duckdb.sql("CREATE TABLE stored AS FROM wide")
    for codec in ["snappy", "zstd"]:
        pyarrow.parquet.write_table(wide, folder / f"pyarrow-{codec}.parquet", compression=codec, row_group_size=700)
        duckdb.sql(f"COPY stored TO '{folder}/duckdb-{codec}.parquet' (COMPRESSION {codec}, ROW_GROUP_SIZE 2048)")


def write_hard(folder):
    """Files of one column, `x`, with the types and faults that readers get wrong."""

    def save(name, values, kind=None, **options):
        path = folder / f"{name}.parquet"
        path.parent.mkdir(exist_ok=True)
        pyarrow.parquet.write_table(pyarrow.table({"x": pyarrow.array(values, kind)}), path, **options)
        return path

    def damage(path, old, new):
        content = path.read_bytes()
        assert old in content
        path.write_bytes(content.replace(old, new, 1))

    noon = datetime(2020, 1, 1, 12, tzinfo=UTC)
    last_day = datetime(9999, 12, 31, tzinfo=UTC)
    save("int96", [last_day, noon], pyarrow.timestamp("us"), use_deprecated_int96_timestamps=True, store_schema=False)
    save("zone", [noon], pyarrow.timestamp("us", "America/New_York"))
    for unit in ["ms", "us", "ns"]:
        save(f"units/{unit}", [noon], pyarrow.timestamp(unit, "UTC"))
    save("durations/a", [1], pyarrow.duration("s"))
    save("durations/b", [-1500], pyarrow.duration("ms"))
    save("wide", [Decimal(-5), Decimal("0.5")], pyarrow.decimal256(50, 10))
    pyarrow.parquet.write_table(pyarrow.table([[1], [2]], names=["x", "x"]), folder / "twins.parquet")
    save("time", [time(6, 7, 8, 500000)])
    save("struct", [{"A": 1, "Note Text": "x"}, None])
    save("map", [[("a", 1)], None], pyarrow.map_(pyarrow.string(), pyarrow.int64()))
    save("binary", ["é".encode(), b"\xff"])
    save("integers", [3, 2**53 + 1])
    save("decimals", [Decimal("1234567890123456.78"), Decimal("0.10"), Decimal("-7.00")], pyarrow.decimal128(38, 2))
    duckdb.sql(f"COPY (SELECT 'infinity'::date AS x) TO '{folder}/infinity.parquet'")
    duckdb.sql(f"COPY (SELECT '123e4567-e89b-12d3-a456-426614174000'::uuid AS x) TO '{folder}/uuid.parquet'")

    plain = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    path = save("flipped", [1111, 1112], write_page_checksum=True, **plain)
    damage(path, (1112).to_bytes(8, "little"), (1113).to_bytes(8, "little"))
    # In Thrift: the file's count of rows, 3, and then its list of one row group.
    damage(save("uncounted", [1, 2, 3], **plain), b"\x16\x06\x19\x1c", b"\x16\x00\x19\x1c")


if __name__ == "__main__":
    commands = {"read": read, "write": write, "write-hard": write_hard}
    commands |= {"exchange": known_types.exchange, "exchange-with-spark": known_types.exchange_with_spark}
    commands |= {"exchange-tables": tables.exchange, "exchange-tables-with-spark": tables.exchange_with_spark}
    commands["write-archives"] = tables.write_archives
    commands[sys.argv[1]](Path(sys.argv[2]))
