"""Branch stacks: generated LBR call stacks against perf, and real recordings of branches."""
import random
import re
import struct
from collections import Counter

import pytest

from support import perfdata
from support.process import run

# No process has this id. perf would look for files in the mount namespace of one that did.
PID, BASE, KERNEL = 5_000_000, 0x550000000000, 0xffffffff81000000
SAMPLE_BRANCH_STACK = 1 << 11
USER_CALL_STACK = 1 | 1 << 11 | 1 << 14 | 1 << 15  # and no flags or cycles
HW_INDEX = 1 << 17
BRANCH_SAMPLE_TYPE_OFFSET, SAMPLE_TYPE_OFFSET = 72, 24
LBR_DEPTH = 32
KERNEL_FUNCTIONS = {KERNEL + 0x100 * index: name for index, name in enumerate(
    ["_text", "entry_SYSCALL_64", "do_syscall_64", "ksys_read", "_etext"])}


def call_stack_sample(generator, functions, time, has_index):
    """The frame pointers' chain is wrong past its first user frame, as in code without them."""
    path = generator.choices(functions, k=generator.choice([2, 3, 9, LBR_DEPTH + 1]))
    kernel = [address + 9 for address in list(KERNEL_FUNCTIONS)[generator.randrange(4):0:-1]]
    chain = [perfdata.CONTEXT_KERNEL, *kernel] if kernel else []
    chain += [perfdata.CONTEXT_USER, path[0] + 2, generator.choice(functions) + 1, 0x1234]
    calls = b"".join(struct.pack("<QQQ", caller + 3, callee, 0)
                     for callee, caller in zip(path, path[1:]))
    head = perfdata.sample(PID, time, *chain)[8:] + struct.pack("<Q", len(path) - 1)
    return perfdata.record(9, head + bytes(8 * has_index) + calls,
                           perfdata.KERNEL if kernel else perfdata.USER)


@pytest.fixture(params=[False, True], ids=["plain", "hw-index"])
def call_stacks(request, devprof, workload):
    program = workload("traced")
    functions = [BASE + int(address, 16) for address, size, _ in re.findall(
        r"(\w+) (\w+) t (\S+)", run(["nm", "-S", program]).stdout) if int(size, 16) > 4]
    assert len(functions) > 3
    attr = bytearray(perfdata.attr())
    struct.pack_into("<Q", attr, SAMPLE_TYPE_OFFSET, perfdata.SAMPLE_TYPE | SAMPLE_BRANCH_STACK)
    struct.pack_into("<Q", attr, BRANCH_SAMPLE_TYPE_OFFSET,
                     USER_CALL_STACK | HW_INDEX * request.param)
    generator = random.Random(7)
    records = [perfdata.mmap(-1, KERNEL, 0x1000, "[kernel.kallsyms]_text", pgoff=KERNEL,
                             mode=perfdata.KERNEL),
               perfdata.comm(PID, "traced"), perfdata.mmap(PID, BASE, 0x10000, str(program))]
    records += [call_stack_sample(generator, functions, time, request.param)
                for time in range(1, 301)]
    (devprof.folder / "perf.data").write_bytes(perfdata.recording(records, [bytes(attr)]))
    (devprof.folder / "kallsyms").write_text(
        "".join(f"{address:x} T {name}\n" for address, name in KERNEL_FUNCTIONS.items()))


def test_call_stacks_are_perfs(devprof, each_perf, call_stacks):
    flags = ["script", "--kallsyms", "kallsyms", "--no-inline", "-F", "ip,sym"]

    def parse(text):
        stacks = [re.findall(r"(\w+) (\S+)\n", sample + "\n") for sample in text.split("\n\n")[:-1]]
        # For a leaf in user space perf shows its function's entry, and we the sampled address.
        # perf 6.12 shows the address of a user frame, and 6.1 its offset in the file.
        return [[stack[0][1], *((int(address, 16) % BASE, name) for address, name in stack[1:])]
                for stack in stacks]
    ours = parse(devprof(*flags, "--symfs", "/").stdout)
    assert ours == parse(each_perf(*flags).stdout)
    assert len(ours) == 300 and "ksys_read" in {stack[0] for stack in ours}
    assert max(map(len, ours)) == 3 + 1 + LBR_DEPTH


def test_full_lbr_is_reported(devprof, call_stacks):
    assert "LBR holds no more calls" in devprof("report", "--symfs", "/", "-g").stdout


def test_dump_shows_both_chains(devprof, call_stacks):
    text = devprof("report", "-D").stdout
    assert text.count("... FP chain: nr:") == text.count("... LBR call chain: nr:") == 300


def test_real_branches_give_their_autofdo(devprof, corpus):
    real = corpus / "simpleperf/perf_lbr.data"
    flags = ["report", "-i", real, "--format", "autofdo", "--binary"]
    assert devprof(*flags, "lbr_test_loop").stdout == real.with_suffix(".autofdo.txt").read_text()
    assert "no binary that ran matches" in devprof(*flags, "^other", status=6).stderr
    assert "regular expression" in devprof(*flags, "(", status=2).stderr


@pytest.mark.parametrize("name", ["branch-4.14", "branch_stack_hw_index"])
def test_real_branches_are_perfs(devprof, perf, corpus, name):
    (devprof.folder / "empty").mkdir()
    flags = ["-i", corpus / f"perf/perf.data.{name}", "--symfs", "empty"]

    def branches(tool):
        return re.findall(r"0x\w+/0x\w+/./././\d+", tool("script", *flags, "-f", "-F",
                                                         "brstack").stdout)
    assert branches(devprof) == branches(perf) != []

    keys = ["-b", "--sort", "dso_from,dso_to", "-n", "--stdio", "-f"]

    def rows(tool):
        found = re.findall(r"% +(\d+) +(\S+) +(\S+)", tool("report", *flags, *keys).stdout)
        return Counter({(source, target): int(count) for count, source, target in found})
    theirs = rows(perf)
    del theirs["[unknown]", "[unknown]"]  # perf counts the unused entries of a stack too
    assert rows(devprof) == theirs != Counter()


def test_recording_without_branches(devprof):
    (devprof.folder / "perf.data").write_bytes(perfdata.recording([perfdata.sample(1, 1, 0x10)]))
    for flags in (["-b"], ["--format", "autofdo"]):
        assert "record with -b" in devprof("report", *flags, status=2).stderr
