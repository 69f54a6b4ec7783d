"""What recording costs the device, against perf with the same workload and settings."""
import contextlib
import re
import shlex
import time
from pathlib import Path

from bench import inputs
from bench.harness import KIB, MIB, PEAK, TIMEOUT_SECONDS
from support.paths import DEVPROF
from support.perf import Perf
from support.programs import REAL_PROGRAMS

CPU, STREAM, WORKLOAD = "recorder CPU s", "stream KiB", "workload s"
SETTINGS = ["-e", "cpu-clock:u", "-F", "4000", "-m", "1024"]
# The number of samples follows the workload's CPU time, which varies from run to run.
SAMPLE_TOLERANCE = 0.2
POLL_SECONDS = 0.05


def own_cpu_seconds(pid):
    """Of all the threads of an unreaped process, without its children: clock_getcpuclockid."""
    return time.clock_gettime((~pid << 3) | 2)


def watch_peak_bytes(job):
    """rusage would count the workload too, so follow the process's own high-water mark."""
    peak, deadline = 0, time.monotonic() + TIMEOUT_SECONDS
    while not job.ends_within(POLL_SECONDS) and time.monotonic() < deadline:
        # An ending process has no such line.
        with contextlib.suppress(TypeError):
            status = Path(f"/proc/{job.process.pid}/status").read_text()
            peak = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * KIB
    return peak


def compare_recorders(bench, label, workload, call_graph, targets):
    elapsed, recording = bench.folder / "elapsed", bench.folder / "perf.data"
    workload = ["/usr/bin/time", "-f", "%e", "-o", elapsed, *workload]
    flags = [*SETTINGS, "--call-graph", call_graph, "-o", recording, "--", *workload]

    def ours():
        summary = bench.devprof.record("--local", "--no-pull", *flags, timeout=TIMEOUT_SECONDS)
        return {CPU: summary["agent_cpu_seconds"], PEAK: summary["agent_peak_rss_bytes"] / MIB,
                STREAM: summary["wire_bytes"] / KIB, WORKLOAD: float(elapsed.read_text()),
                "work": summary["samples"]}

    def perf():
        job = bench.devprof.start("record", "-z", *flags, program="perf")
        peak = watch_peak_bytes(job)
        cpu = own_cpu_seconds(job.process.pid)
        job.wait(timeout=0)
        stats = Perf(bench.devprof, "6.1")("report", "--stats", "-i", recording).stdout
        return {CPU: cpu, PEAK: peak / MIB, STREAM: recording.stat().st_size / KIB,
                WORKLOAD: float(elapsed.read_text()),
                "work": int(re.search(r"SAMPLE events: *(\d+)", stats)[1])}

    def unrecorded():
        inputs.execute(bench, workload)
        return {WORKLOAD: float(elapsed.read_text())}

    medians = bench.compare({"devprof": ours, "perf -z": perf, "no recorder": unrecorded},
                            {("perf -z", figure): ratio for figure, ratio in targets.items()},
                            tolerance=SAMPLE_TOLERANCE, label=label)
    print("  workload's slowdown: " + ", ".join(
        f"{name} {medians[name][WORKLOAD] / medians['no recorder'][WORKLOAD] - 1:+.1%}"
        for name in ("devprof", "perf -z")))


def bench_dwarf(bench):
    """the recorder's CPU time, memory and bytes, with DWARF stacks"""
    for label, workload in REAL_PROGRAMS.items():
        compare_recorders(bench, label, workload, f"dwarf,{inputs.DUMP_BYTES}",
                          {CPU: 3, PEAK: 1, STREAM: 5})


def bench_fp(bench):
    """the same with frame pointers"""
    compare_recorders(bench, "Go compiler", inputs.go_build(bench, ["text/template"]), "fp",
                      {CPU: 3, PEAK: 1})


def bench_start_up(bench):
    """`record -- true` and its report, with the agent already in place"""
    def record_and_report(program, device):
        program = shlex.quote(str(program))
        # So short a run may have no samples, for which both tools' reports may fail.
        return bench.timed(["sh", "-c", f"rm -f perf.data; {program} record {device} -- true; "
                                        f"{program} report --stdio; test -s perf.data"])
    contenders = {"devprof": record_and_report(DEVPROF, "--local"),
                  "perf": record_and_report("perf", "")}
    for warm_up in contenders.values():
        warm_up()
    bench.compare(contenders, {"perf": 2})
