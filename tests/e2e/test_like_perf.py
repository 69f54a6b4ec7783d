"""On fresh recordings by perf, `script` and `report` say what perf's do."""
import re
from collections import Counter

import pytest

from support.paths import DEVPROF
from support.reports import assert_split, samples_by

CLOCK = ["-e", "cpu-clock", "-F", "2000"]
# Without build ids, devprof refuses a file whose ctime is after the recording. Any other run of
# perf may move libc's, since perf's cache holds hard links.
TRUSTED = ["--symfs", "/"]
KINDS = {
    "flat": CLOCK,
    "fp": [*CLOCK, "-g"],
    "dwarf": [*CLOCK, "--call-graph", "dwarf"],
    "compressed": [*CLOCK, "-z", "--call-graph", "dwarf", "-m", "256"],
    "events": ["-e", "cpu-clock,task-clock,page-faults", "-F", "2000", "-g", "--sample-cpu"],
    "group": ["-e", "{cpu-clock,task-clock}:S", "-F", "2000", "-g"],
    "directory": [*CLOCK, "-g", "--threads"],
    "untimed": [*CLOCK, "-g", "--per-thread", "--no-timestamp"],
}


def parse_script(text):
    """Each sample's heading, and its frames' addresses and binaries, with names in the workload.
    Elsewhere the two tools may choose different aliases."""
    samples = []
    for line in text.splitlines():
        frame = re.search(r"([0-9a-f]+) (\S+) \(([^()]*)\)$", line)
        if line and not line.startswith("\t"):
            samples.append([line[:frame.start() if frame else None].split()])
        if frame:
            samples[-1].append((frame[1], frame[3], frame[2] if "split" in frame[3] else ""))
    return samples


def percentages(text):
    rows = re.findall(r"^ +((?:[\d.]+% +)+)split +split +\[\.\] (main|three_parts|one_part) *$",
                      text, re.MULTILINE)
    return Counter((*shares.split(), symbol) for shares, symbol in rows)


def assert_same(devprof, perf, *symfs):
    ours = parse_script(devprof("script", *symfs).stdout)
    theirs = parse_script(perf("script", "--no-inline").stdout)
    assert len(ours) == len(theirs) > 20
    # perf loses its way in PLT stubs and while a program starts, and then adds a frame of -1.
    different = [(a, b) for a, b in zip(ours, theirs) if a != b]
    assert len(different) <= 2 + len(ours) // 50, different[:3]
    assert [sample[0] for sample in ours] == [sample[0] for sample in theirs]
    flags = ["--stdio", "--no-children", "-g", "none"]
    shares = percentages(devprof("report", *flags, *symfs).stdout)
    assert shares and shares == percentages(perf("report", "--no-group", *flags).stdout)


@pytest.mark.parametrize("kind", KINDS)
def test_same_as_perf(devprof, perf, workload, kind):
    perf("record", *KINDS[kind], "--", workload("split", name="split"), "0.15")
    assert_same(devprof, perf, *TRUSTED * (kind == "compressed"))


def test_pipe(devprof, perf, workload, tmp_path):
    stream = perf("record", *KINDS["fp"], "-o", "-", "--", workload("split", name="split"), "0.15",
                  text=False).stdout
    (tmp_path / "perf.data").write_bytes(stream)
    assert_same(devprof, perf, *TRUSTED)
    piped = devprof("-c", 'cat perf.data | "$0" script -i - "$@"', DEVPROF, *TRUSTED,
                    program="/bin/sh")
    assert piped.stdout == devprof("script", *TRUSTED).stdout


def graph_of(text, symbol):
    return re.search(rf"\[\.\] {symbol} *\n(.*?)\n\n", text, re.DOTALL)[1]


def test_reports_of_one_recording(devprof, perf, workload):
    program = workload("split", name="split")
    perf("record", "-e", "cpu-clock:u", "-F", "4000", "--call-graph", "dwarf", "-D", "30", "--",
         program, "0.4")
    assert_split(devprof.report())

    # Only the workload's own functions are compared, so the graphs stop at a limit.
    flags = ["--stdio", "--children", "--no-inline", "-g", "graph,5,caller"]
    ours, theirs = devprof("report", *flags).stdout, perf("report", *flags).stdout
    assert graph_of(ours, "main") == graph_of(theirs, "main")
    hot = set(percentages(theirs))
    assert len(hot) == 3 and hot <= set(percentages(ours))

    lines = samples_by(devprof.report("--sort", "symbol,srcline"), "symbol", "srcline")
    assert re.fullmatch(r"three_parts split\.c:\d+", " ".join(lines.most_common(1)[0][0]))
    assert ";main;three_parts;spin " in devprof("report", "--inline", "--format", "folded").stdout
    assert "[.] spin (inlined)" in devprof("report", "--inline").stdout

    listed = devprof("buildid-list", "--with-hits", "-v").stdout
    build_id = perf("buildid-list", "-i", program).stdout.strip()
    assert f"{build_id} {program}\n    file: " in listed

    for verb in (["script"], ["report", "--children", "-g"], ["report", "--format", "folded"]):
        assert devprof(*verb, "--threads", "1").stdout == devprof(*verb, "--threads", "5").stdout
