"""DWARF call graphs on this machine."""
import os
import re
import sys

import pytest

from support.binaries import binutil, build_plugin, functions, offsets_of, put_stripped
from support.stacks import assert_stacks_are_whole, compare_with_perf, folded_stacks

OMIT = "-fomit-frame-pointer"
NO_TABLES = "-g0 -fno-asynchronous-unwind-tables"
RECORD = ("--local", "-e", "cpu-clock:u", "-F", "4000")
STACK_TEXT = b"text that must stay on the device"


def build_stacks(workload, flags=OMIT, plugin_flags=OMIT):
    plugin = build_plugin(flags=plugin_flags)
    return workload("stacks", flags=[*flags.split(), plugin])


@pytest.mark.parametrize("flags, plugin_flags", [
    (OMIT, OMIT),
    (f"{OMIT} -fuse-ld=lld", f"{OMIT} -fno-asynchronous-unwind-tables -gz"),
    (f"{OMIT} -fuse-ld=gold", f"{OMIT} -fuse-ld=gold"),
], ids=["eh_frame", "lld and debug_frame", "gold"])
def test_stacks_reach_main_from_everywhere(devprof, workload, flags, plugin_flags):
    devprof.record(*RECORD, "--", build_stacks(workload, flags, plugin_flags), "0.1")
    assert_stacks_are_whole(devprof)


def test_frame_pointers_lead_through_code_without_tables(devprof, workload):
    devprof.record(*RECORD, "--", build_stacks(workload, OMIT, f"-O0 {NO_TABLES}"), "0.04")
    stacks = folded_stacks(devprof)
    assert any(re.search(r"_start;.*main;outer;plugin_call;inner;in_deep;(descend;){21}"
                         r"plugin_run;plugin_spin$", stack) for stack in stacks), stacks


def test_text_on_the_stack_is_recorded_only_on_request(devprof, workload, tmp_path):
    for options in ([], ["--raw-stacks"]):
        devprof.record("--local", *options, "--", build_stacks(workload), "0.03")
        recording = (tmp_path / "perf.data").read_bytes()
        words = [STACK_TEXT[start:start + 8] for start in range(0, 32, 8)]
        assert [word in recording for word in words] == [bool(options)] * len(words)


@pytest.mark.parametrize("options, plugin_flags, cause, fix", [
    (["--call-graph", "dwarf,4096"], OMIT, "copy of the stack ended", "--call-graph dwarf,"),
    ([], f"{OMIT} {NO_TABLES}", "no unwind tables", "-fasynchronous-unwind-tables"),
])
def test_stacks_that_stop_early_are_summed_up_with_the_fix(devprof, workload, options,
                                                           plugin_flags, cause, fix):
    devprof.record(*RECORD, *options, "--", build_stacks(workload, OMIT, plugin_flags), "0.03")
    assert devprof.report()["quality"]["complete_stacks_percent"] < 90
    result = devprof("report")
    text = " ".join((result.stdout + result.stderr).split())
    assert text.count(cause) == 1 and fix in text


def test_an_interpreters_stacks_are_those_of_perf(devprof, perf):
    counts = compare_with_perf(devprof, perf, [
        sys.executable, "-c", "import json, re\nfor n in range(300): "
        "re.compile(f'(a|b{n})+c' * 9); sorted(json.loads(json.dumps([*range(1000)])), key=str)"])
    assert counts["ours"] >= counts["perf"] > counts["samples"] / 2 > 25
    assert counts["same"] >= 0.99 * counts["perf"]


def rules_at(devprof, program, addresses):
    offsets = "".join(f"{offset:x}\n" for offset in offsets_of(program, addresses))
    return devprof.tool("print_rules", program, input=offsets).stdout.splitlines()


def test_every_row_of_a_real_table_gives_readelfs_rule_in_any_order(devprof):
    """Rows are kept with their ranges, and libdw misplaces the start of a restored one."""
    program = os.path.realpath(sys.executable)
    listing = binutil("readelf", "--debug-dump=frames-interp,no-follow-links", program)
    rows = [(int(address, 16), {"rsp": "r7", "rbp": "r6"}[base] + f"{offset} cfa-8")
            for address, base, offset in re.findall(r"^(0+[1-9a-f]\w+) (r[sb]p)(\+\d+) .* c-8 *$",
                                                    listing, re.M)][:10_000]
    assert len(rows) > 100
    for ordered in rows, rows[::-1]:
        addresses, expected = zip(*ordered)
        assert tuple(rules_at(devprof, program, addresses)) == expected


@pytest.mark.parametrize("arch, rule", [("armv7", "r13+0"), ("aarch64", "r31+0")])
def test_an_arm_plt_stub_returns_through_the_link_register(devprof, workload, arch, rule):
    program = workload("split", arch)
    start = int(re.search(r"^(\w+) <random@plt>:", binutil("objdump", "-d", program, arch=arch),
                          re.M)[1], 16)
    assert rules_at(devprof, program, [start, start + 4, start + 8]) == [rule] * 3


@pytest.mark.parametrize("arch, flags", [
    ("armv7", "-mthumb"), ("armv7", "-marm"), ("armv7", "-mthumb -funwind-tables"),
    ("armv7", "-marm -funwind-tables"), ("armv7", "-mthumb -O0 -funwind-tables"),
    ("armv7", "-marm -O0 -funwind-tables -fno-omit-frame-pointer"),
    ("aarch64", ""), ("aarch64", "-fno-omit-frame-pointer -mbranch-protection=standard"),
])
def test_without_dwarf_arm_code_gets_its_rule_at_every_instruction(devprof, workload, tmp_path,
                                                                   arch, flags):
    """The reference is the compiler's own .debug_frame."""
    program = workload("stacks", arch, [OMIT, "-fno-asynchronous-unwind-tables",
                                        "-fno-unwind-tables", *flags.split(),
                                        build_plugin(arch=arch)])
    stripped = put_stripped(program, tmp_path / "stripped", arch=arch)
    ours = [function for name, function in functions(program, arch).items()
            if name.startswith(("in_", "descend", "handle", "read_", "call_often", "inner"))]
    listing = binutil("objdump", "-d", program, arch=arch)
    addresses = [address for address in (int(text, 16) for text in re.findall(
        r"^ +(\w+):\t[^\t]*\t(?!\.|nop)", listing, re.M))
        if any(0 <= address - function.address < function.size for function in ours)]
    expected, found = (rules_at(devprof, file, addresses) for file in (program, stripped))
    assert "none" not in expected + found
    # Where a frame pointer and sp can both give the frame, the two may choose differently.
    pairs = [pair for pair in zip(expected, found) if len({rule[:3] for rule in pair}) == 1]
    assert len(pairs) > 0.9 * len(addresses) > 150
    assert sum(wanted.split()[0] == got.split()[0] for wanted, got in pairs) >= 0.98 * len(pairs)
    # Just after a save and before a return, the return address is both on the stack and in lr.
    assert sum(wanted == got for wanted, got in pairs) >= 0.85 * len(pairs)
