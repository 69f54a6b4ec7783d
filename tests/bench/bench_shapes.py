"""`report -g` for programs of other shapes, against perf and samply on the same file."""
from bench import inputs
from bench.harness import TIMEOUT_SECONDS
from bench.reports import DWARF_TARGETS, FP_TARGETS, compare_call_graphs
from support.board import Board
from support.programs import INPUTS, REAL_PROGRAMS, build_sqlite

# Each level passes through map and sum, and so takes the interpreter's C stack.
DEEP_PYTHON = """
def descend(depth):
    return sum(map(descend, [depth - 1])) if depth else len(sorted(map(str, range(2000))))
for turn in range(8000):
    descend(10 + turn % 30)
"""
THREADED_PYTHON = """
import json, re, threading
def work():
    for _ in range(20):
        re.findall(r"\\d+", json.dumps(sorted(map(str, range(1000)))))
threads = [threading.Thread(target=work) for _ in range(500)]
for thread in threads:
    thread.start()
"""
PYTHON = ["/usr/bin/python3", "-c"]


def bench_deep_interpreter(bench):
    """Python, up to 200 frames deep, with DWARF stacks"""
    recording = inputs.kept_recording(bench, "deep", [*PYTHON, DEEP_PYTHON], 10_000, "dwarf,32768")
    compare_call_graphs(bench, recording, DWARF_TARGETS)


def bench_large_program(bench):
    """clang, whose libraries take 160 MB, with DWARF stacks"""
    workload = ["clang++", *REAL_PROGRAMS["compiler"][1:]]
    recording = inputs.kept_recording(bench, "clang", workload, 20_000, "dwarf,16384")
    compare_call_graphs(bench, recording, DWARF_TARGETS)


def bench_threads(bench):
    """500 threads of Python, with DWARF stacks"""
    recording = inputs.kept_recording(bench, "threads", [*PYTHON, THREADED_PYTHON], 30_000, "dwarf")
    compare_call_graphs(bench, recording, DWARF_TARGETS)


def bench_processes(bench):
    """4,000 short processes, with DWARF stacks"""
    workload = ["sh", "-c", "for i in $(seq 2000); do seq 3000 | sort -r >/dev/null; done"]
    recording = inputs.kept_recording(bench, "processes", workload, 30_000, "dwarf")
    compare_call_graphs(bench, recording, DWARF_TARGETS)


def bench_kernel(bench):
    """mostly the kernel, which is searching folders, with frame pointers"""
    workload = ["sh", "-c", "for i in $(seq 20); do du -s /usr/include /usr/lib /usr/share; done"]
    recording = inputs.kept_recording(bench, "kernel", workload, 200_000, "fp", "cpu-clock")
    compare_call_graphs(bench, recording, FP_TARGETS)


def bench_arm64(bench):
    """SQLite on the arm64 board, as devprof recorded it, with frame pointers"""
    def record(folder):
        folder.mkdir(exist_ok=True)
        with Board("arm64") as board:
            bench.devprof(*board.flags, "record", "-e", "cpu-clock", "-F", "4000", "--call-graph",
                          "fp", "--duration", "15", "--symfs", folder / "symfs", "-o",
                          folder / "perf.data", "--", board.push(build_sqlite()),
                          board.push(INPUTS / "database.sql"), timeout=TIMEOUT_SECONDS)
    folder = inputs.kept("arm64", record)
    compare_call_graphs(bench, folder / "perf.data", FP_TARGETS,
                        ["--symfs", folder / "symfs", "--kallsyms", folder / "symfs/kallsyms"])
