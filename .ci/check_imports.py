#!/usr/bin/env python3
"""Fails if a module of rdd-runtime uses one above it, or asks about the cluster where it should not."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "rdd-runtime" / "src"

# From the bottom up. Each module may use only itself and those before it.
MODULES = [
    "base",
    "codec",
    "store",
    "observe",
    "cluster",
    "schedule",
    "storage",
    "plan",
    "fusion",
    "shuffle",
    "io",
    "context",
    "rdd",
]

MAY_ASK_ABOUT_THE_CLUSTER = {"cluster", "schedule", "plan"}
CLUSTER_QUESTION = re.compile(r"\bcrate::cluster\b|\bTeam\b|\.team\(\)|\.history\(\)|\.owns\(|feature = \"cluster\"")
# This file only reads the variables that describe a cluster.
MEMBERSHIP = Path("base/settings/membership.rs")


def faults(path: Path, text: str) -> Iterator[str]:
    """`path` is relative to the crate's source folder."""
    module = path.parts[0].removesuffix(".rs")
    if module not in MODULES:
        yield f"{path}: `{module}` has no place among the modules in {Path(__file__).name}"
        return
    allowed = MODULES[: MODULES.index(module) + 1]
    depth = len(path.parts) - (path.name == "mod.rs")
    for number, line in enumerate(text.splitlines(), start=1):
        code = line.split("//")[0]
        # A name that lib.rs exports, or a list in braces, could come from any module.
        for used in re.findall(r"\bcrate::(\w+|\{|\*)", code):
            if used not in allowed:
                yield f"{path}:{number}: `{module}` may use only {', '.join(allowed)}, but has `crate::{used}`"
        if re.search(rf"\b(super::){{{depth}}}", code):
            yield f"{path}:{number}: `super` leaves `{module}`; write `crate::` and the other module's name"
        if module not in MAY_ASK_ABOUT_THE_CLUSTER and path != MEMBERSHIP and CLUSTER_QUESTION.search(code):
            yield f"{path}:{number}: `{module}` must work alike on one process and on many"


def check_the_check() -> None:
    wrong = [
        ("store/run.rs", "use crate::plan::Plan;"),
        ("store/run.rs", "use crate::{Error, Result};"),
        ("store/run.rs", "fn f() -> crate::Rdd {}"),
        ("store/run.rs", "use super::super::plan::Plan;"),
        ("store/mod.rs", "use super::plan::Plan;"),
        ("io/listing.rs", "if job.team().is_some() {}"),
        ("attic/mod.rs", ""),
    ]
    for path, text in wrong:
        if not list(faults(Path(path), text)):
            sys.exit(f"the check passes `{text}` in {path}")


def main() -> None:
    check_the_check()
    paths = sorted(path.relative_to(SOURCE) for path in SOURCE.rglob("*.rs") if path != SOURCE / "lib.rs")
    found = [fault for path in paths for fault in faults(path, (SOURCE / path).read_text())]
    if found or not paths:
        sys.exit("\n".join(found) or f"{SOURCE} has no modules")
    print(f"imports point one way in {len(paths)} files")


if __name__ == "__main__":
    main()
