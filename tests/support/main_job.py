"""What a recording of tests/workloads/split.c must show, over any link."""
from collections import Counter

from support.perf import VERSIONS, Perf
from support.reports import assert_split, samples_by

# About 1,500 samples, which puts 5 points at more than four standard deviations.
SPLIT_SECONDS = "1.5"
FLAT = ("--no-children", "--call-graph", "none")


def check_split(devprof, flags, program):
    """Records and reports with the default settings."""
    first = devprof.record(*flags, "--", program, SPLIT_SECONDS)
    report = devprof.report(*FLAT)
    assert_split(report)
    assert report["samples"] == first["samples"]
    assert (report["lost"], report["partial"]) == (0, False)
    assert first["pulled_bytes"] > 0
    assert_called_from_main(devprof)


def assert_called_from_main(devprof):
    callers = Counter()
    for line in devprof("report", "--format", "folded", "--no-inline").stdout.splitlines():
        stack, samples = line.rsplit(" ", 1)
        if stack.endswith((";three_parts", ";one_part")):
            callers[stack.split(";")[-2]] += int(samples)
    assert callers["main"] >= 0.95 * callers.total() > 0, callers


def assert_perf_agrees(devprof, symfs):
    """Both versions of stock perf count what we count, for each function that we name."""
    ours = samples_by(devprof.report("--symfs", symfs, "--no-inline", *FLAT), "symbol")
    for version in VERSIONS:
        theirs = Perf(devprof, version).samples_by_symbol(
            "--symfs", symfs, "--kallsyms", symfs / "kallsyms", "--no-inline")
        assert theirs.total() == ours.total(), version
        assert _named(theirs) == _named(ours), version


def _named(counts):
    return {name: samples for name, samples in counts.items() if "0x" not in name}
