"""Measures devprof and its peers side by side.

A contender is a function that does the job once and returns its figures, as a dict. The figure
named "work" counts what it did, and must agree between contenders. Less is better for the rest."""
import time
from statistics import median

SECONDS, PEAK = "seconds", "peak MiB"
KIB, MIB = 1 << 10, 1 << 20
TIMEOUT_SECONDS = 1800
# A peer that takes this long runs only once.
SLOW_SECONDS = 8


class Bench:
    """`devprof` is a Runner in an empty folder, as in the tests."""

    def __init__(self, runner, rounds):
        self.devprof = runner
        self.folder = runner.folder
        self.rounds = rounds
        self.missed = False

    def timed(self, argv, work=None, output=None, runs_once_if_slow=False):
        """A contender that runs a command. `work` is given the path of the command's stdout, which
        is a file in the folder unless `output` names another."""
        output, peak = output or self.folder / "stdout", self.folder / "peak"
        figures = {}

        def contender():
            if runs_once_if_slow and figures.get(SECONDS, 0) > SLOW_SECONDS:
                return figures
            # A child of Python would count Python's memory in its own peak.
            with open(output, "wb") as stdout:
                job = self.devprof.start("-f", "%M", "-o", peak, *argv, program="/usr/bin/time",
                                         stdout=stdout)
                started = time.perf_counter()
                job.ends_within(TIMEOUT_SECONDS)
                seconds = time.perf_counter() - started
            job.wait(timeout=0)
            figures.update({SECONDS: seconds, PEAK: int(peak.read_text()) * KIB / MIB},
                           **({"work": work(output)} if work else {}))
            return dict(figures)
        return contender

    def measure(self, contenders, work="samples", label=""):
        """Runs the contenders in turn, and prints and returns their medians."""
        runs = {name: [] for name in contenders}
        for _ in range(self.rounds):
            for name, contender in contenders.items():
                runs[name].append(contender())
        medians = {name: {figure: median(run[figure] for run in found) for figure in found[0]}
                   for name, found in runs.items()}
        _print_table(label, medians, work)
        return medians

    def at_most(self, what, figure, limit):
        self._judge(f"{what} = {_number(figure)}, limit {limit:g}", figure <= limit)

    def _judge(self, text, is_met):
        self.missed |= not is_met
        print(f"  {text}: {'met' if is_met else 'MISSED'}")

    def compare(self, contenders, targets, work="samples", tolerance=0.0, label=""):
        """Measures the contenders, of which ours is the first.

        `targets` maps a peer, or (peer, figure), to the least ratio of its figure to ours. The
        figure is seconds unless named. `tolerance` is the share by which work may differ."""
        medians = self.measure(contenders, work, label)
        ours = next(iter(medians.values()))
        for name, theirs in medians.items():
            if "work" in theirs:
                assert abs(theirs["work"] - ours["work"]) <= tolerance * ours["work"], \
                    f"{name} did other work than we did: {theirs['work']} {work}"
        for key, target in targets.items():
            peer, figure = key if isinstance(key, tuple) else (key, SECONDS)
            ratio = medians[peer][figure] / ours[figure]
            self._judge(f"{figure}: {peer} / ours = {ratio:.2f}, target {target:g}",
                        ratio >= target)
        return medians


def _print_table(label, medians, work):
    figures = list(dict.fromkeys(figure for found in medians.values() for figure in found))
    rows = [[label, *(work if figure == "work" else figure for figure in figures)]]
    rows += [[name, *(_number(found.get(figure)) for figure in figures)]
             for name, found in medians.items()]
    for name, *cells in rows:
        print(f"  {name:<14}" + "".join(f"{cell:>16}" for cell in cells))


def _number(value):
    if value is None:
        return "-"
    return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"
