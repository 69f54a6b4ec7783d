"""Decoding CoreSight trace, against perf on the same generated file."""
import re

from support import etm
from support.execution import Execution, Image, run_under_qemu
from support.paths import DEVPROF
from support.workloads import build_workload

PID = 70
INSTRUCTIONS, REPEATS = 1_000_000, 150


def trace_recording(bench):
    """The start of a real run, over and over."""
    program = Image(build_workload("traced", "aarch64", "-static"))
    run = Execution(program, run_under_qemu(program.path, "100000", limit=INSTRUCTIONS),
                    interrupt_every=20011)
    trace = etm.Encoder().trace(run, PID, end=len(run.steps) - 1).out
    fragment = etm.framed((etm.trace_id(0), trace))
    recording = etm.TraceRecording(run).process(PID, "traced")
    for _ in range(REPEATS):
        recording.fragment(fragment, PID)
    return recording.write(bench.folder / "trace.data"), run.kernel.path


def bench_coresight(bench):
    """`report` of 150 million traced instructions, sampling every 1000th"""
    recording, kernel = trace_recording(bench)
    flags = ["report", "-i", recording, "--vmlinux", kernel, "--itrace=i1000i", "--stdio", "-n"]

    def samples(output):
        return sum(map(int, re.findall(r"^ *\d+\.\d+% +(\d+)", output.read_text(), re.MULTILINE)))
    bench.compare({"devprof": bench.timed([DEVPROF, *flags, "--symfs", "/"], samples),
                   "perf": bench.timed(["perf", *flags], samples)}, {"perf": 2}, tolerance=0.001)
