"""Stock perf, the reference: 6.1 as installed, and 6.12 unpacked from backports."""
import functools
import re
from collections import Counter

from support import debian

VERSIONS = ("6.1", "6.12")


@functools.cache
def perf_command(version):
    """The words that start this version of perf."""
    if version == "6.1":
        return ["/usr/bin/perf"]
    folder = debian.unpack("perf-6.12", debian.packages("linux-perf", suite="bookworm-backports")
                           + debian.packages("libtraceevent1"))
    # Unlike LD_LIBRARY_PATH, the loader's option does not reach the workload.
    return ["/lib64/ld-linux-x86-64.so.2", "--library-path", debian.library_path(folder),
            str(folder / "usr/bin/perf")]


class Perf:
    """perf in a Runner's folder and environment, with the same options."""

    def __init__(self, runner, version):
        self._runner = runner
        self.version = version

    def run(self, *args, **options):
        program, *words = perf_command(self.version)
        return self._runner.run(*words, *args, program=program, **options)

    __call__ = run

    def samples_by_symbol(self, *args):
        """Self samples as `perf report ARGS` counts them. perf shows a bare address for no name."""
        text = self.run("report", "--stdio", "--no-children", "-g", "none", "--fields",
                        "sample,symbol", *args).stdout
        counts = Counter()
        for samples, symbol in re.findall(r"^ *(\d+) +\[.\] (.*?) *$", text, re.MULTILINE):
            counts[symbol] += int(samples)
        return counts
