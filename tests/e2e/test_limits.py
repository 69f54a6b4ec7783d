"""Input past the limits of docs/limits.md is refused, under caps on memory and time."""
import os
import struct
import zipfile
import zlib

import pytest

from support import made_up, perfdata
from support.binaries import binutil, build_plugin, offset_of, put, put_stripped
from support.caps import capped
from support.meddler import meddled
from support.paths import DEVPROF
from support.process import run

MEGABYTE = 1 << 20


def zstd(data):
    return run(["zstd"], input=data, text=False).stdout


@pytest.mark.parametrize("verb", [["report"], ["script"], ["report", "-D", "-o", os.devnull]])
def test_a_recording_that_unpacks_to_gigabytes(devprof, tmp_path, verb):
    names = zstd(perfdata.comm(1, "x" * 60000) * 200)
    (tmp_path / "perf.data").write_bytes(perfdata.recording([perfdata.record(81, names)] * 300))
    assert "more than 200 times its size" in capped(devprof, *verb, status=1).stderr


def test_a_recording_of_too_many_events(devprof, tmp_path):
    (tmp_path / "perf.data").write_bytes(
        perfdata.recording([perfdata.record(64, perfdata.attr(size=64))] * 70000))
    assert "more than 65536 events" in capped(devprof, "report", status=1).stderr


def test_the_deepest_stack_that_a_record_holds_is_reported(devprof, tmp_path):
    chain = [made_up.LEAF] + [made_up.WALK] * 8000
    (tmp_path / "perf.data").write_bytes(made_up.app([perfdata.sample(7, 1, *chain)]))
    assert capped(devprof, "report", "--format", "folded").stdout.count(";walk") == 8000
    for arguments in (["-g"], ["--format", "html"], ["--format", "svg"]):
        capped(devprof, "report", *arguments, "-o", "out")


def test_scripts_memory_does_not_follow_the_length(devprof, tmp_path):
    def peak_kib(samples):
        # No stack shares a frame with the one before.
        pair = [perfdata.sample(1, 1, *range(1, 100), root) for root in (1, 2)]
        (tmp_path / "perf.data").write_bytes(perfdata.recording(pair * (samples // 2)))
        # A sanitizer would hold on to what is freed.
        devprof("-f", "%M", "-o", "peak", DEVPROF, "script", "-F", "ip", "--threads", "1", "-o",
                os.devnull, program="/usr/bin/time",
                env={"ASAN_OPTIONS": devprof.env["ASAN_OPTIONS"] + ":quarantine_size_mb=1"})
        return int((tmp_path / "peak").read_text())
    assert peak_kib(120_000) < 1.5 * peak_kib(30_000)


def test_input_without_end(devprof):
    assert "not a recording" in capped(devprof, "report", "-i", "/dev/zero", status=1).stderr


@pytest.mark.parametrize("members, message", [
    ({"zeros": 48 * MEGABYTE}, "more than 500 times its size"),
    ({"a/" * 65 + "b": 0}, "more than 64 nested folders"),
    (dict.fromkeys(map(str, range(100000)), 0), "more than 100000 members"),
], ids=["size", "depth", "members"])
def test_an_archive_past_a_limit(devprof, tmp_path, members, message):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("devprof-archive.json", '{"format": 1}')
        for name, size in members.items():
            archive.writestr(name, bytes(size), zipfile.ZIP_DEFLATED if size else None)
    assert message in capped(devprof, "report", "-i", "a.zip", status=1).stderr
    assert not list(devprof.tmp.iterdir())


def report_on_plugin(devprof, *arguments):
    (devprof.folder / "perf.data").write_bytes(perfdata.recording(
        [perfdata.mmap(1, made_up.BASE, 0x10000, "/a.so"),
         perfdata.sample(1, 1, made_up.BASE + offset_of(build_plugin(), "plugin_spin"))]))
    return capped(devprof, "report", "--symfs", ".", *arguments).stdout


def test_packed_symbols_out_of_proportion_are_passed_over(devprof, tmp_path):
    symbols = build_plugin(spin="hidden_name").read_bytes()
    for size, is_used in [(MEGABYTE, True), (32 * MEGABYTE, False)]:
        (tmp_path / "packed").write_bytes(zstd(symbols + bytes(size)))
        put_stripped(build_plugin(), tmp_path / "a.so", "--strip-all",
                     f"--add-section=.gnu_debugdata={tmp_path}/packed")
        assert ("hidden_name" in report_on_plugin(devprof)) == is_used


def test_compressed_dwarf_out_of_proportion_is_passed_over(devprof, tmp_path):
    for size, is_used in [(MEGABYTE, True), (32 * MEGABYTE, False)]:
        (tmp_path / "packed").write_bytes(
            b"ZLIB" + struct.pack(">Q", size) + zlib.compress(bytes(size)))
        binutil("objcopy", f"--add-section=.zdebug_types={tmp_path}/packed",
                put(build_plugin(), tmp_path / "a.so"))
        assert ("plugin.c:" in report_on_plugin(devprof, "--sort", "srcline")) == is_used


def test_an_endless_file_of_sysfs(devprof):
    result = capped(devprof, "record", *meddled("endless_file"), "--", "true", status=3)
    assert "more than 16 MiB" in result.stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root gets kallsyms")
def test_an_endless_kallsyms(devprof):
    result = capped(devprof, "record", *meddled("endless_file", " _stext\n"), "-e", "cpu-clock",
                    "--", "true", megabytes=700, status=3)
    assert "larger than 256 MiB" in result.stderr
    assert not list(devprof.cache.rglob("kallsyms"))


@pytest.mark.parametrize("how", ["flipped", "not packed"])
def test_a_binary_that_is_damaged_on_the_way_is_not_kept(devprof, workload, how):
    result = devprof("record", *meddled("damage_binaries", how), "-e", "cpu-clock:u", "--",
                     workload("split"), "0.1", status=5)
    assert "changed on the way" in result.stderr
    assert not list(devprof.cache.glob("store/binaries/*"))


@pytest.mark.parametrize("fault", ["large frame", "inflates too far", "unasked stream",
                                   "unasked trace"])
def test_records_past_a_limit_end_the_recording(devprof, fault):
    result = capped(devprof, "record", *meddled("bad_records", fault), "-e", "cpu-clock:u",
                    "--no-pull", "--", "sleep", "1000", status=5)
    assert ("changed on the way" if fault == "large frame" else "damaged records") in result.stderr
