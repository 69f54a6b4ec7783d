"""Runs each function named bench_* in tests/bench/bench_*.py, and gives it a Bench."""
import argparse
import importlib
import re
import sys
import tempfile
from pathlib import Path

from bench.harness import Bench
from support.paths import BUILD
from support.runner import Runner


def find_rows(pattern):
    for file in sorted(Path(__file__).parent.glob("bench_*.py")):
        for name, row in vars(importlib.import_module(f"bench.{file.stem}")).items():
            title = f"{file.stem.removeprefix('bench_')}.{name.removeprefix('bench_')}"
            if name.startswith("bench_") and re.search(pattern, title):
                yield title, row


def meets_targets(row, rounds):
    with tempfile.TemporaryDirectory(dir=BUILD) as folder, \
            tempfile.TemporaryDirectory() as private, \
            Runner(Path(folder), Path(private)) as runner:
        bench = Bench(runner, rounds)
        try:
            row(bench)
        except AssertionError as failure:
            print(f"  FAILED: {failure}")
            return False
        return not bench.missed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)

    rows = dict(find_rows(options.pattern))
    if not rows:
        sys.exit(f"No row matches {options.pattern}. There are: {', '.join(dict(find_rows('')))}")
    short = []
    for title, row in rows.items():
        print(f"\n{title}: {row.__doc__}")
        if not meets_targets(row, options.rounds):
            short.append(title)
    if short:
        sys.exit(f"\nFailed, or short of a target: {', '.join(short)}")


main()
