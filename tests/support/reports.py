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
    """Checks a recording of tests/workloads/split.c: 75% and 25%, within 5 points. The rest of the
    samples are start-up and system calls, which an emulator makes dear."""
    counts = samples_by(report, "symbol")
    both = counts["three_parts"] + counts["one_part"]
    assert both > counts.total() / 2, counts.most_common(8)
    assert abs(100 * counts["three_parts"] / both - 75) <= 5, counts.most_common(8)
