"""Each way to read a recording, against perf and samply on the same file."""
import os
import shutil

from bench import inputs, reports
from bench.harness import SECONDS
from bench.reports import FLAT, GRAPHS, HERE
from support.paths import DEVPROF
from support.programs import REAL_PROGRAMS

FORMATS = ["html", "svg", "pprof", "folded", "json", "csv"]


def bench_fp_call_graph(bench):
    """`report -g` of the Go compiler, with frame pointers"""
    reports.compare_call_graphs(bench, inputs.fp_recording(bench), reports.FP_TARGETS)


def bench_flat(bench):
    """the flat report of the same recording"""
    bench.compare(reports.text_reports(bench, inputs.fp_recording(bench), FLAT), {"perf": 5})


def bench_script(bench):
    """`script` of the same recording, without the file system's share and then into a file"""
    def lines(output):
        with open(output, "rb") as text:
            return sum(block.count(b"\n") for block in iter(lambda: text.read(1 << 20), b""))
    # perf prints no frames at all for the odd sample, so the counts may differ a little.
    words = ["script", "-i", inputs.fp_recording(bench), *HERE, "--no-inline"]
    ours, theirs = [DEVPROF, *words], ["perf", *words]
    bench.compare({"devprof": bench.timed(ours, output=os.devnull),
                   "perf": bench.timed(theirs, output=os.devnull)},
                  {"perf": 15}, label="to /dev/null")
    bench.timed(ours)()
    size = (bench.folder / "stdout").stat().st_size
    zeros = ["dd", "if=/dev/zero", "bs=256K", f"count={size}", "iflag=count_bytes"]
    bench.compare({"devprof": bench.timed(ours, lines), "perf": bench.timed(theirs, lines),
                   "as many zeros": bench.timed(zeros)},
                  {"perf": 15}, work="lines", tolerance=0.0001, label="to a file")


def bench_formats(bench):
    """every other format and `diff` of the same recording, against our own `report -g`"""
    recording = inputs.fp_recording(bench)
    report = [DEVPROF, "report", "-i", recording, *HERE]
    commands = {"text": [*report, *GRAPHS],
                **{name: [*report, "--children", "--format", name] for name in FORMATS},
                "diff": [DEVPROF, "diff", *HERE, recording, recording]}
    medians = bench.measure({name: bench.timed(argv, lambda output: output.stat().st_size)
                             for name, argv in commands.items()}, work="bytes")
    text = medians.pop("text")
    for name, figures in medians.items():
        bench.at_most(f"seconds: {name} / text", figures[SECONDS] / text[SECONDS], 2)


def bench_dwarf_call_graph(bench):
    """`report -g` of an interpreter, a C++ compiler and a database, with DWARF stacks"""
    reports.compare_call_graphs(bench, inputs.dwarf_recording(bench), reports.DWARF_TARGETS)


def bench_srcline(bench):
    """`--sort srcline` for 5,000 samples of the Go compiler"""
    recording = inputs.kept_recording(bench, "fp-short", inputs.go_build(bench, ["strconv"]), 5000,
                                      "fp")
    bench.compare(reports.text_reports(bench, recording, [*FLAT, "--sort", "srcline"]),
                  {"perf": 20})


def bench_inline(bench):
    """`report -g --inline` for 5,000 DWARF samples of devprof itself"""
    # perf finds no inlined functions in the Go compiler, and the other programs are stripped.
    program = inputs.kept("devprof", lambda path: shutil.copy(DEVPROF, path))
    workload = [program, "report", "-i", inputs.dwarf_recording(bench), *HERE, *GRAPHS]
    recording = inputs.kept_recording(bench, "devprof", workload, 5000, "dwarf,16384")
    bench.compare(reports.text_reports(bench, recording, [*GRAPHS, "--inline"], shows="(inlined)"),
                  {"perf": 20})


def bench_small(bench):
    """`report -g` of 100 DWARF samples of the interpreter, from start to exit"""
    recording = inputs.kept_recording(bench, "small", REAL_PROGRAMS["interpreter"], 100, "dwarf")
    medians = bench.compare(reports.text_reports(bench, recording, GRAPHS), {"perf": 2})
    bench.at_most("milliseconds", medians["devprof"][SECONDS] * 1000, 20)
