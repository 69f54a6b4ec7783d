"""`script` writes while it reads, yet in order of time, on made-up recordings."""
import random

import pytest

from support import perfdata as pd

RING_SAMPLES = 30_000  # more than the megabyte that is read at once


def two_rings(rounds):
    """Two CPUs' rings, flushed in turn. Both have a sample at each time, whose ip is its number."""
    return [pd.sample(1 + cpu, time, 2 * time + cpu, cpu=cpu)
            for start in range(1, rounds * RING_SAMPLES, RING_SAMPLES) for cpu in (0, 1)
            for time in range(start, start + RING_SAMPLES)]


def addresses(devprof, *arguments):
    text = devprof("script", "-G", "-F", "ip", *arguments).stdout
    return [int(word, 16) for word in text.split()]


@pytest.mark.parametrize("threads", ["1", "2", "7"])
def test_rings_are_merged_and_equal_times_keep_the_order_of_the_file(devprof, tmp_path, threads):
    records = [*two_rings(3), pd.sample(1, 0, 1)]
    (tmp_path / "perf.data").write_bytes(pd.recording(records))
    assert addresses(devprof, "--threads", threads) == list(range(1, len(records) + 1))
    (tmp_path / "perf.data").write_bytes(pd.recording(records[:-1]))
    assert addresses(devprof, "--threads", threads, "--pids", "2") == list(
        range(3, len(records) + 1, 2))


def test_the_runs_of_a_folder_are_merged(devprof, tmp_path):
    (tmp_path / "runs").mkdir()
    for run in range(3):
        (tmp_path / f"runs/run-0{run}.data").write_bytes(
            pd.recording([pd.sample(1, time, time) for time in range(1 + run, 3000, 3)]))
    assert addresses(devprof, "-i", "runs") == list(range(1, 3000))


def test_each_sample_has_its_own_stack_in_order(devprof, tmp_path):
    """Stacks that share callers, some so deep that the first pass reads only their heads."""
    rng = random.Random(1)
    records, expected, chain = [pd.comm(1, "early"), pd.comm(1, "late", time=1000)], {}, []
    for index, time in enumerate(rng.sample(range(1, 2000), 1999)):
        depth = 1100 if index % 500 < 200 else rng.randrange(1, 9)
        callers = chain[rng.randrange(4):][1 - depth:] if depth > 1 else []
        chain = [rng.randrange(1, 4) for _ in range(depth - len(callers))] + callers
        records += [pd.sample(1, time, *chain), *[pd.switch(1, time)] * (index % 700 == 0)]
        expected[time] = ["early" if time < 1000 else "late", *map(str, chain)]
    (tmp_path / "perf.data").write_bytes(pd.recording(records))
    for threads in "1", "3":
        blocks = devprof("script", "-F", "comm,ip", "--threads", threads).stdout.split("\n\n")
        assert [block.split() for block in blocks[:-1]] == [expected[t] for t in sorted(expected)]
