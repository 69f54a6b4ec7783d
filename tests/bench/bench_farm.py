"""Many devices in one job. perf has no such job, so these compare devprof with itself."""
import json
import shutil
import tempfile
from pathlib import Path

from bench.harness import KIB, MIB, TIMEOUT_SECONDS
from support.board import Board
from support.farm import record_with_one_unplugged
from support.paths import DEVPROF
from support.phones import Phones, PhonesRunner
from support.workloads import build_workload

CPU, WALL, PEAK = "CPU s / device", "s / device", "MiB / process"
WORKLOAD_SECONDS = 0.1
FLAT = 0.8


def bench_scaling(bench):
    """time and memory for each of 64 and of 8 simultaneous --via devices, from a cold cache"""
    def farm(count):
        def contender():
            shutil.rmtree(bench.devprof.cache, ignore_errors=True)
            result = bench.devprof(
                "-f", "%e %U %S %M", "-o", "usage", DEVPROF, "record", *["--via", "sh -c"] * count,
                "-o", f"out-{count}", "--json", "--", build_workload("split"),
                str(WORKLOAD_SECONDS), program="/usr/bin/time", timeout=TIMEOUT_SECONDS)
            wall, user, system, peak = map(float, (bench.folder / "usage").read_text().split())
            samples = sum(row["samples"] for row in json.loads(result.stdout)["devices"])
            return {CPU: (user + system) / count, WALL: wall / count, PEAK: peak * KIB / MIB,
                    "work": samples / count}
        return contender
    bench.compare({"64 devices": farm(64), "8 devices": farm(8)},
                  {("8 devices", figure): FLAT for figure in (CPU, WALL, PEAK)}, tolerance=0.3)


def bench_eight_phones(bench):
    """eight USB phones and a board in one job, with one phone unplugged midway"""
    with tempfile.TemporaryDirectory(dir=bench.folder) as private, Phones(8) as phones, \
            Board("arm64") as board, PhonesRunner(phones, bench.folder, Path(private)) as devprof:
        for name, row in record_with_one_unplugged(devprof, phones, board).items():
            print(f"  {name:<8}{row['outcome']:<10}{row['samples']:>8} samples"
                  f"{row['pulled_bytes']:>12,} bytes pulled{row['seconds']:>8.1f} s")


def bench_gate(bench):
    """`diff --fail-above 10` on five real runs a side, of 5,000 samples each"""
    def record(folder, slowdown):
        bench.devprof("--local", "record", "--repeat", "5", "-o", folder, "-e", "cpu-clock:u", "-F",
                      "10000", "--call-graph", "fp", "--", build_workload("regress"), 50, slowdown)

    def alarms(folder):
        return bench.devprof("diff", "before", folder, "--fail-above", "10",
                             status=(0, 6)).returncode == 6

    false_alarms = caught = 0
    for _ in range(bench.rounds):
        for folder, slowdown in (("before", 0), ("equal", 0), ("slower", 25)):
            record(folder, slowdown)
        false_alarms += alarms("equal")
        caught += alarms("slower")
    print(f"  of {bench.rounds}: {false_alarms} alarms for equal builds, and {caught} where a "
          "fifth of the work became 25% slower")
    assert (false_alarms, caught) == (0, bench.rounds), "the gate misjudged"
