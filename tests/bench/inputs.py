"""Recordings of real programs, made by perf so that every peer reads them, and the peers.

They are kept in the downloads folder, beside the programs that they name."""
import resource
import shlex
import shutil

from bench.harness import TIMEOUT_SECONDS
from support import debian
from support.paths import DOWNLOADS
from support.process import run
from support.programs import REAL_PROGRAMS

KEPT = DOWNLOADS / "bench"
DUMP_BYTES = 16384
# Go's linker writes the build id that it is given.
GO_BUILD_ID = "0x" + "60" * 20
GO_PACKAGES = ["net/http", "go/types", "text/template", "encoding/xml", "database/sql"]
GO_SWAP = """#!/bin/sh
case $1 in */compile) shift; exec "${0%/*}/compile" "$@" ;; esac
exec "$@"
"""


def kept(name, make):
    """The path of an input, which make(path) writes the first time."""
    path = KEPT / name
    if not path.exists():
        print(f"  making {name}")
        KEPT.mkdir(parents=True, exist_ok=True)
        unfinished = KEPT / f"unfinished-{name}"
        make(unfinished)
        unfinished.rename(path)
    return path


def go_build(bench, packages=GO_PACKAGES):
    """A large program with frame pointers and deep stacks: the Go compiler, compiling Go's library.
    Debian's is stripped, so one with symbols is built from its source and swapped in."""
    root = debian.unpack("go", debian.packages("golang-1.19-go golang-1.19-src"))
    build = ["env", "CGO_ENABLED=0", "GOPROXY=off", root / "usr/lib/go-1.19/bin/go", "build"]

    def build_compiler(folder):
        folder.mkdir(exist_ok=True)
        execute(bench, [*build, f"-ldflags=-B {GO_BUILD_ID}", "-o", folder, "cmd/compile"])
        (folder / "swap").write_text(GO_SWAP)
        (folder / "swap").chmod(0o755)

    return [*build, "-a", "-toolexec", kept("go", build_compiler) / "swap", *packages]


def execute(bench, argv):
    return bench.devprof(*argv[1:], program=argv[0], timeout=TIMEOUT_SECONDS)


def _children_cpu_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def record_with_perf(bench, path, workload, samples, call_graph, event="cpu-clock:u"):
    """Times the workload first, to find the period that gives about that many samples."""
    before = _children_cpu_seconds()
    execute(bench, workload)
    period_ns = int((_children_cpu_seconds() - before) * 1e9 / samples)
    execute(bench, ["perf", "record", "-e", event, "-c", period_ns, "-m", "16M", "-N",
                    "--call-graph", call_graph, "-o", path, "--", *workload])


def kept_recording(bench, name, *how):
    return kept(f"{name}.data", lambda path: record_with_perf(bench, path, *how))


def fp_recording(bench):
    """400,000 samples with frame-pointer stacks."""
    return kept_recording(bench, "fp", go_build(bench), 400_000, "fp")


def dwarf_recording(bench):
    """40,000 samples with stack dumps, from an interpreter, a C++ compiler and a database."""
    workload = ["sh", "-ec", "; ".join(shlex.join(argv) for argv in REAL_PROGRAMS.values())]
    return kept_recording(bench, "dwarf", workload, 40_000, f"dwarf,{DUMP_BYTES}")


def samply():
    """samply's path, or None. Debian has no package of it, so it comes from conda-forge."""
    program = DOWNLOADS / "samply/bin/samply"
    if not program.exists() and shutil.which("micromamba"):
        run(["micromamba", "create", "--yes", "--quiet", "--prefix", program.parents[1],
             "--channel", "conda-forge", "samply"], timeout=TIMEOUT_SECONDS)
    return program if program.exists() else None
