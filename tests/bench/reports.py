"""Contenders that report on a recording, and the checks that they did the same work."""
import json
import re

from bench import inputs
from bench.harness import PEAK, TIMEOUT_SECONDS
from support.paths import DEVPROF
from support.perf import Perf
from support.reports import samples_by

FLAT = ["--no-children", "--call-graph", "none"]
GRAPHS = ["--children", "--call-graph", "caller"]
FP_TARGETS = {"perf": 50, "samply": 8, ("samply", PEAK): 1}
DWARF_TARGETS = {"perf": 40, "samply": 4, ("samply", PEAK): 1}
HERE = ("--symfs", "/")
COMPARED_SYMBOLS = 20


def agreed_samples(bench, recording, symbols=HERE):
    """Text reports round their counts. So check once, untimed, that both tools find the same
    samples in the same hottest functions, and return how many samples there are."""
    report = bench.devprof.report("-i", recording, *symbols, *FLAT, timeout=TIMEOUT_SECONDS)
    ours = samples_by(report, "symbol")
    theirs = Perf(bench.devprof, "6.1").samples_by_symbol("-i", recording, *symbols, "--no-inline")
    assert report["samples"] == theirs.total(), (report["samples"], theirs.total())
    # The two demanglers print C++ differently, and perf names nothing by its address.
    plain = [name for name, _ in theirs.most_common() if re.fullmatch(r"\w+\.\w+|[a-z]\w+", name)]
    differing = {name: (ours[name], theirs[name]) for name in plain[:COMPARED_SYMBOLS]
                 if ours[name] != theirs[name]}
    assert not differing, f"counts differ from perf's: {differing}"
    return report["samples"]


def text_reports(bench, recording, flags, symbols=HERE, shows=""):
    """devprof and perf, given the same flags. `shows` is text that both reports must have."""
    samples = agreed_samples(bench, recording, symbols)

    def work(output):
        text = output.read_text(errors="replace")
        assert re.search(r"^ *\d+\.\d+%", text, re.MULTILINE), "the report has no rows"
        assert shows in text, f"the report lacks {shows}"
        return samples
    words = ["report", "-i", recording, *symbols, "--stdio", "--no-inline", *flags]
    return {"devprof": bench.timed([DEVPROF, *words], work),
            "perf": bench.timed(["perf", *words], work, runs_once_if_slow=True)}


def compare_call_graphs(bench, recording, targets, symbols=HERE):
    """samply only converts the file: it names nothing, and prints no report."""
    contenders = text_reports(bench, recording, GRAPHS, symbols)
    profile = bench.folder / "profile.json"

    def samples(_):
        return sum(thread["samples"]["length"]
                   for thread in json.loads(profile.read_text())["threads"])
    if samply := inputs.samply():
        contenders["samply"] = bench.timed(
            [samply, "import", "--save-only", "-o", profile, recording], samples)
    else:
        print("  samply is left out: it comes from conda-forge, and micromamba is not installed")
        targets = {"perf": targets["perf"]}
    bench.compare(contenders, targets, tolerance=0.001)


def counting_samples(bench, recording, *flags):
    """devprof's report with call graphs. Its work is the count in its heading."""
    def samples(output):
        with open(output, errors="replace") as text:
            return int(re.match(r"# Quality: ([\d,]+)", next(text))[1].replace(",", ""))
    return bench.timed([DEVPROF, "report", "-i", recording, *HERE, *GRAPHS, *flags], samples)
