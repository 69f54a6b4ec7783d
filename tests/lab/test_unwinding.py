"""Stacks and kernel names on ARM boards."""
import lzma
from collections import Counter

import pytest

from support.binaries import binutil, build_plugin, put_stripped
from support.paths import DOWNLOADS
from support.reports import samples_by
from support.stacks import assert_stacks_are_whole

OMIT = "-fomit-frame-pointer"
SIGNED = f"{OMIT} -march=armv8.3-a -mbranch-protection=pac-ret+leaf"
EXIDX_ONLY = f"{OMIT} -g0 -funwind-tables"
NO_TABLES = f"{OMIT} -g0"
DEBUG_FRAME_ONLY = f"{OMIT} -marm"
RECORD = ("-e", "cpu-clock:u", "-F", "400")
# The emulator seldom stops in a PLT stub, and arm64 gives 32-bit programs no vdso.
PLACES = ("deep", "signal", "thread", "vdso")
PLACES_32 = PLACES[:-1]


def record_stacks(devprof, board, program, plugin, *options):
    folder = board.sh("mktemp -d").strip()
    board.push(plugin, f"{folder}/libplugin.so")
    devprof.record(*board.flags, *RECORD, *options, "--", board.push(program, f"{folder}/stacks"),
                   "0.2")


def build_stacks(workload, arch, flags, plugin_flags):
    plugin = build_plugin(flags=f"{plugin_flags} -Wl,-soname,libplugin.so", arch=arch)
    return workload("stacks", arch, [*flags.split(), plugin, "-Wl,-rpath,$ORIGIN"]), plugin


def test_arm64_stacks_reach_main(devprof, workload, board_arm64):
    record_stacks(devprof, board_arm64, *build_stacks(workload, "aarch64", OMIT, OMIT))
    assert_stacks_are_whole(devprof, places=PLACES)


@pytest.mark.parametrize("options", [[], ["--raw-stacks"]])
def test_signed_return_addresses_reach_main(devprof, workload, board_pauth, options):
    assert "paca" in board_pauth.sh("cat /proc/cpuinfo")
    record_stacks(devprof, board_pauth, *build_stacks(workload, "aarch64", SIGNED, SIGNED),
                  *options)
    assert_stacks_are_whole(devprof, places=PLACES)


def test_arm_and_thumb_with_exidx_and_debug_frame_reach_main(devprof, workload, each_board,
                                                             tmp_path):
    program, plugin = build_stacks(workload, "armv7", EXIDX_ONLY, DEBUG_FRAME_ONLY)
    assert ".debug_frame" not in binutil("readelf", "-S", program)
    assert "plugin_call" not in binutil("readelf", "-u", plugin)
    stripped = put_stripped(plugin, tmp_path / "libplugin.so", arch="armv7")
    record_stacks(devprof, each_board, program, stripped)
    assert_stacks_are_whole(devprof, "--symdir", plugin.parent, places=PLACES_32)


def test_arm_code_without_any_table_reaches_main(devprof, workload, board_armhf):
    record_stacks(devprof, board_armhf, *build_stacks(workload, "armv7", NO_TABLES, NO_TABLES))
    assert_stacks_are_whole(devprof, places=PLACES)


def test_a_modules_own_file_gives_the_names_of_kallsyms(devprof, workload, each_board, tmp_path):
    program = each_board.push(workload("kernel_hash", each_board.arch))
    devprof.record(*each_board.flags, "-e", "cpu-clock", "-F", "200", "--call-graph", "none", "--",
                   program, "0.6")
    module = next((DOWNLOADS / f"kernel-{each_board.debian_arch}").glob("**/wp512.ko"))
    (tmp_path / "out").mkdir()
    (tmp_path / "out/wp512.ko.xz").write_bytes(lzma.compress(module.read_bytes()))
    (tmp_path / "empty").write_text("")
    named, from_file = (
        Counter({symbol: count for (dso, symbol), count
                 in samples_by(devprof.report(*args), "dso", "symbol").items() if dso == "[wp512]"})
        for args in ([], ["--kallsyms", "empty", "--symdir", "out"]))
    assert max(named, key=named.get) == "wp512_process_buffer"
    # Only the running kernel knows where it put the call stubs.
    stubs = named - from_file
    assert set(stubs) <= {".plt"}
    assert all("+0x" in symbol for symbol in from_file - named)
    assert from_file.total() == named.total()


def test_a_modules_call_stubs_end_its_last_function(devprof, board_arm64):
    devprof(*board_arm64.flags, "pull-symbols", "--symfs", "symfs")
    start = board_arm64.sh("cat /sys/module/wp512/sections/.plt").removeprefix("0x")
    assert f"{start} t .plt\t[wp512]\n" in (devprof.folder / "symfs/kallsyms").read_text()
