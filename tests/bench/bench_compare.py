"""`annotate` and `diff`, against perf's on the same file."""
import json

from bench import inputs
from support.paths import DEVPROF


def bench_annotate(bench):
    """`annotate` of the Go compiler's hottest function"""
    recording = inputs.fp_recording(bench)
    ours = ["annotate", "-i", recording, "--symfs", "/"]
    hottest = json.loads(bench.devprof(*ours, "--format", "json").stdout)["functions"][0]

    def work(output):
        text = output.read_text(errors="replace")
        return sum(f" {row['address'].removeprefix('0x')}:" in text
                   for row in hottest["instructions"])
    bench.compare({
        "devprof": bench.timed([DEVPROF, *ours, hottest["symbol"]], work),
        "perf": bench.timed(["perf", "annotate", "--stdio", "-i", recording, hottest["symbol"]],
                            work)}, {"perf": 2}, work="instructions")


def bench_diff(bench):
    """`diff` of that recording with itself"""
    recording = inputs.fp_recording(bench)
    bench.compare({"devprof": bench.timed([DEVPROF, "diff", "--symfs", "/", recording, recording]),
                   "perf": bench.timed(["perf", "diff", recording, recording])}, {"perf": 2})
