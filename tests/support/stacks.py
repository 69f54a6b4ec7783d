"""Reads call stacks from devprof's and perf's output, and checks those of workloads/stacks.c."""
import re
from collections import Counter, namedtuple

Frame = namedtuple("Frame", "address symbol dso")
CALLERS = "main;outer;plugin_call;inner"
PLACES = {
    "deep": rf"{CALLERS};in_deep;(descend;){{21}}plugin_run;plugin_spin$",
    "signal": rf"{CALLERS};in_signal;await_signal;[^;]+;(handle_with_info;)?handle;plugin_run;",
    "thread": r"^[^;]+;[^;]+;[^;]+;in_thread;plugin_run;",
    "plt": rf"{CALLERS};in_plt;call_often;plugin_nothing@plt$",
    "vdso": rf"{CALLERS};in_vdso;read_clock;[^;]*clock_gettime.*;[^;]*(vdso|__kernel_)",
}


def folded_stacks(devprof, *args):
    """Counts the samples of each `comm;root;...;leaf`."""
    lines = devprof("report", "--format", "folded", *args).stdout.splitlines()
    return Counter({stack: int(count) for stack, count in (line.rsplit(" ", 1) for line in lines)})


def script_stacks(tool, *args):
    """The frames of each sample, leaf first. `tool` is devprof or perf."""
    text = tool("script", "-F", "tid,time,ip,sym,dso", "--no-inline", *args).stdout
    return [[Frame(int(address, 16), symbol, dso)
             for address, symbol, dso in re.findall(r"^\t *(\w+) (.*) \((.*)\)$", block, re.M)]
            for block in text.split("\n\n") if block.strip()]


def _reaches_start(stack):
    """_start has no name in a stripped program, but what it calls does."""
    return len(stack) > 1 and stack[-2].symbol.startswith("__libc_start_main")


def compare_with_perf(devprof, perf, workload):
    """Has perf record. Counts the samples, the stacks that each tool takes to _start, and those of
    perf's that are the same in ours, frame for frame."""
    perf("record", "-N", "-e", "cpu-clock:u", "-F", "1000", "--call-graph", "dwarf,32768", "--",
         *workload)
    ours, theirs = script_stacks(devprof, "--symfs", "/"), script_stacks(perf)
    assert len(ours) == len(theirs)
    counts = Counter(samples=len(ours))
    for mine, stack in zip(ours, theirs):
        counts["ours"] += _reaches_start(mine)
        if _reaches_start(stack):
            counts["perf"] += 1
            counts["same"] += ([(frame.address, frame.dso) for frame in mine]
                               == [(frame.address, frame.dso) for frame in stack])
    return counts


def assert_stacks_are_whole(devprof, *args, places=tuple(PLACES)):
    """`places` must have been sampled. A stack in any place must be whole, and count as such."""
    stacks = folded_stacks(devprof, *args)
    for place in places:
        assert any(re.search(PLACES[place], stack) for stack in stacks), (place, stacks)
    checked = {stack: count for stack, count in stacks.items()
               if re.search(r"plugin_spin$|plugin_nothing@plt$|read_clock;", stack)}
    for stack in checked:
        assert (any(re.search(whole, stack) for whole in PLACES.values())
                or f"{CALLERS};in_vdso;read_clock;" in stack), stack
    complete = devprof.report(*args)["quality"]["complete_stacks_percent"]
    assert complete + 0.1 >= 100 * sum(checked.values()) / stacks.total(), stacks
