"""Unwinding of real programs without frame pointers, against perf's on the same file."""
from support.perf import Perf
from support.process import run
from support.programs import INPUTS, REAL_PROGRAMS
from support.stacks import compare_with_perf


def compiler_alone(bench):
    """perf cannot unwind cc1plus once it has unwound a sample of the g++ that started it."""
    source = bench.folder / "compiler.ii"
    run(["g++", "-std=c++20", "-E", INPUTS / "compiler.cc", "-o", source])
    return [run(["g++", "-print-prog-name=cc1plus"]).stdout.strip(), "-quiet", "-fpreprocessed",
            "-std=c++20", "-O2", source, "-o", "/dev/null"]


def bench_like_perf(bench):
    """stacks that reach _start: no fewer than perf's, and 99% of those the same"""
    for label, workload in (REAL_PROGRAMS | {"compiler": compiler_alone(bench)}).items():
        counts = compare_with_perf(bench.devprof, Perf(bench.devprof, "6.1"), workload)
        print(f"  {label}: of {counts['samples']:,}, we complete {counts['ours']:,} and perf "
              f"{counts['perf']:,}, of which {counts['same']:,} are the same")
        bench.missed |= not 0 < 0.99 * counts["perf"] <= counts["same"]
        bench.missed |= counts["ours"] < counts["perf"]
