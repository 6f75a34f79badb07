"""TPC-H's queries and official answers, which the `tpchgen` crate has."""

import re
import subprocess
from pathlib import Path

OFFICIAL = Path(__file__).resolve().parent / "target/release/official"
TABLES = ["customer", "lineitem", "nation", "orders", "part", "partsupp", "region", "supplier"]

# The specification's values for validation, by query.
PARAMETERS = {
    1: "90",
    2: "15, BRASS, EUROPE",
    3: "BUILDING, 1995-03-15",
    4: "1993-07-01",
    5: "ASIA, 1994-01-01",
    6: "1994-01-01, 0.06, 24",
    7: "FRANCE, GERMANY",
    8: "BRAZIL, AMERICA, ECONOMY ANODIZED STEEL",
    9: "green",
    10: "1993-10-01",
    11: "GERMANY, 0.0001",
    12: "MAIL, SHIP, 1994-01-01",
    13: "special, requests",
    14: "1995-09-01",
    15: "1996-01-01",
    16: "Brand#45, MEDIUM POLISHED, 49, 14, 23, 45, 19, 3, 36, 9",
    17: "Brand#23, MED BOX",
    18: "300",
    19: "Brand#12, Brand#23, Brand#34, 1, 10, 20",
    20: "forest, 1994-01-01, CANADA",
    21: "SAUDI ARABIA",
    22: "13, 31, 23, 29, 30, 18, 17",
}
LIMITS = {2: 100, 3: 10, 10: 20, 18: 100, 21: 100}


def official(query: int) -> list[str]:
    return subprocess.check_output([OFFICIAL, str(query)], text=True).split("\f")


def sql(query: int) -> str:
    """One statement, in a form that both peers take."""
    values = PARAMETERS[query].split(", ")
    text = re.sub(r":(\d+)", lambda mark: values[int(mark[1]) - 1], " ".join(official(query)[0].split()))
    text = re.sub(r"interval '(\d+)' (\w+)( \(3\))?", r"interval '\1 \2'", text)
    text = re.sub(r"create view (\S+ \(.*?\)) as (.*?);(.*?);.*", r"with \1 as (\2) \3", text.replace(":s", ""))
    return text.rstrip(";") + (f" limit {LIMITS[query]}" if query in LIMITS else "")


def is_official(query: int, answer: list[str]) -> bool:
    """Whether `answer` is the one for scale factor 1, which has two digits after each point."""

    def is_same(found: str, expected: str, column: int) -> bool:
        if (query, column) == (11, 0):  # The crate lacks the last two digits of these keys.
            return found[:-2] == expected
        if re.fullmatch(r"-?\d*\.\d\d", expected):
            # The official mean of query 17 is 0.03 below the exact one.
            return abs(float(found) - float(expected)) <= (0.04 if query == 17 else 0.0051)
        return found == expected

    rows = official(query)[1].strip().splitlines()[1:]
    return len(rows) == len(answer) and all(
        is_same(found.strip(), expected.strip(), column)
        for ours, theirs in zip(answer, rows, strict=True)
        for column, (found, expected) in enumerate(zip(ours.split("|"), theirs.split("|"), strict=True))
    )
