"""What a recording of tests/workloads/split.c must show, over any link."""
from collections import Counter

from support.perf import VERSIONS, Perf
from support.reports import assert_split, samples_by

# So many put 5 points at four standard deviations.
ENOUGH_SAMPLES = 1200
FIRST_SECONDS, MOST_SECONDS = 2, 40
FLAT = ("--no-children", "--call-graph", "none")


def check_split(devprof, flags, program):
    """Records and reports with the default settings."""
    seconds, pulled_bytes = FIRST_SECONDS, 0
    # A guest counts the time in which a busy host does not run it, but takes no samples then.
    while True:
        summary = devprof.record(*flags, "--", program, seconds)
        pulled_bytes += summary["pulled_bytes"]
        report = devprof.report(*FLAT)
        found = sum(samples_by(report, "symbol")[name] for name in ("three_parts", "one_part"))
        if found >= ENOUGH_SAMPLES:
            break
        assert found and seconds < MOST_SECONDS, samples_by(report, "symbol").most_common(8)
        seconds = min(MOST_SECONDS, seconds * 1.3 * ENOUGH_SAMPLES / found)
    assert_split(report)
    assert report["samples"] == summary["samples"]
    assert (report["lost"], report["partial"]) == (summary["lost"], False)
    assert pulled_bytes > 0
    assert_called_from_main(devprof)


def check_nothing_is_pulled_twice(devprof, flags, program):
    summary = devprof.record(*flags, "--", program, "0.2")
    assert (summary["pulled_bytes"], summary["uploaded_bytes"]) == (0, 0)


def assert_called_from_main(devprof):
    callers = Counter()
    for line in devprof("report", "--format", "folded", "--no-inline").stdout.splitlines():
        stack, samples = line.rsplit(" ", 1)
        if stack.endswith((";three_parts", ";one_part")):
            callers[stack.split(";")[-2]] += int(samples)
    assert callers["main"] >= 0.95 * callers.total() > 0, callers


def assert_perf_agrees(devprof, symfs):
    """Both versions of stock perf count what we count, for each function that we name."""
    report = devprof.report("--symfs", symfs, "--no-inline", *FLAT)
    ours = samples_by(report, "symbol")
    for version in VERSIONS:
        theirs = Perf(devprof, version).samples_by_symbol(
            "--symfs", symfs, "--kallsyms", symfs / "kallsyms", "--no-inline")
        assert theirs.total() == ours.total(), version
        named = _named(ours)
        assert {name: theirs[name] for name in named} == named, version
        # perf also names the odd address that lies in no function.
        assert sum(_named(theirs).values()) - sum(named.values()) <= 2 + ours.total() / 100, version


def _named(counts):
    """perf 6.1 takes PLT stubs for part of `_init`, or gives them each other's names."""
    return {name: samples for name, samples in counts.items()
            if "0x" not in name and name not in ("_init", ".plt") and not name.endswith("@plt")}
