"""Reading a recording, against perf and samply on the same file."""
import json
import os
import re

from bench import inputs
from bench.harness import TIMEOUT_SECONDS
from support.paths import DEVPROF
from support.perf import Perf
from support.reports import samples_by

PERF_REPORT = ["perf", "report", "--stdio", "--no-inline"]
FLAT = ["--no-children", "--call-graph", "none"]
COMPARED_SYMBOLS = 20


def agreed_samples(bench, recording):
    """Text reports round their counts. So check once, untimed, that both tools find the same
    samples in the same hottest functions, and return how many samples there are."""
    report = bench.devprof.report("-i", recording, "--symfs", "/", *FLAT, timeout=TIMEOUT_SECONDS)
    ours = samples_by(report, "symbol")
    theirs = Perf(bench.devprof, "6.1").samples_by_symbol("-i", recording, "--no-inline")
    assert report["samples"] == theirs.total(), (report["samples"], theirs.total())
    # The two demanglers print C++ differently, and perf names nothing by its address.
    plain = [name for name, _ in theirs.most_common() if re.fullmatch(r"\w+\.\w+|[a-z]\w+", name)]
    differing = {name: (ours[name], theirs[name]) for name in plain[:COMPARED_SYMBOLS]
                 if ours[name] != theirs[name]}
    assert not differing, f"counts differ from perf's: {differing}"
    return report["samples"]


def report_contenders(bench, recording, our_flags, perf_flags):
    samples = agreed_samples(bench, recording)

    def work(output):
        with open(output, errors="replace") as text:
            assert any(re.match(r" *\d+\.\d+%", line) for line in text), "the report has no rows"
        return samples
    return {
        "devprof": bench.timed([DEVPROF, "report", "-i", recording, "--symfs", "/", "--stdio",
                                "--no-inline", *our_flags], work),
        "perf": bench.timed([*PERF_REPORT, "-i", recording, *perf_flags], work),
    }


def bench_fp_call_graph(bench):
    """`report -g` of the Go compiler, with frame pointers"""
    bench.compare(report_contenders(bench, inputs.fp_recording(bench), ["--children", "-g"], []),
                  {"perf": 5})


def bench_flat(bench):
    """the flat report of the same recording"""
    bench.compare(report_contenders(bench, inputs.fp_recording(bench), FLAT, FLAT), {"perf": 2})


def bench_script(bench):
    """`script` of the same recording, into a file and then without the file system's share"""
    def lines(output):
        with open(output, "rb") as text:
            return sum(1 for _ in text)
    flags = ["script", "-i", inputs.fp_recording(bench), "--no-inline"]
    commands = {"devprof": [DEVPROF, *flags, "--symfs", "/"], "perf": ["perf", *flags]}
    bench.compare({name: bench.timed(argv, lines) for name, argv in commands.items()},
                  {"perf": 10}, work="lines", label="to a file")
    bench.compare({name: bench.timed(argv, output=os.devnull) for name, argv in commands.items()},
                  {"perf": 10}, label="to /dev/null")


def bench_dwarf_call_graph(bench):
    """`report -g` of an interpreter, a C++ compiler and a database, with DWARF stacks"""
    recording = inputs.dwarf_recording(bench)
    contenders = report_contenders(bench, recording, ["--children", "-g"], [])
    targets = {"perf": 25}
    if samply := inputs.samply():
        profile = bench.folder / "profile.json"

        def samples(_):
            return sum(thread["samples"]["length"]
                       for thread in json.loads(profile.read_text())["threads"])
        contenders["samply"] = bench.timed(
            [samply, "import", "--save-only", "-o", profile, recording], samples)
        targets["samply"] = 2
    else:
        print("  samply is left out: it comes from conda-forge, and micromamba is not installed")
    bench.compare(contenders, targets, tolerance=0.001)
