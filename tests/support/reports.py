"""Reads `report --format json`."""
from collections import Counter


def samples_by(report, *keys):
    """Counts the first event's samples by one key of its rows, or by a tuple of several."""
    counts = Counter()
    for row in report["events"][0]["rows"]:
        key = tuple(row[name] for name in keys)
        counts[key if len(keys) > 1 else key[0]] += row["samples"]
    return counts


def assert_split(report):
    """Checks a recording of tests/workloads/split.c: 75% and 25%, within 5 points."""
    counts = samples_by(report, "symbol")
    for symbol, percent in (("three_parts", 75), ("one_part", 25)):
        assert abs(100 * counts[symbol] / counts.total() - percent) <= 5, counts.most_common(8)
