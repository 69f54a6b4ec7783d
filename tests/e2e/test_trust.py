"""What a device, a recording or a binary names cannot reach this machine's other files."""
import os
import struct
import zipfile

import pytest

from support import made_up, perfdata
from support.binaries import build_plugin, offset_of, put
from support.meddler import meddled
from support.process import run
from support.workloads import SOURCES

SECRET = "do-not-show"
BASE = made_up.BASE


def this_machine():
    """The features by which a recording claims to be from here."""
    def text(value):
        return struct.pack("<I", len(perfdata.padded(value))) + perfdata.padded(value)
    return {3: text(os.uname().nodename), 4: text(os.uname().release)}


def record_library(folder, library, path="/a.so"):
    (folder / "perf.data").write_bytes(perfdata.recording(
        [perfdata.mmap(1, BASE, 0x10000, path),
         perfdata.sample(1, 1, BASE + offset_of(library, "plugin_spin"))]))


@pytest.mark.parametrize("place, is_shown", [
    ("work/src/main.c", True), ("outside/main.c", False), ("work/../outside/main.c", False),
    ("work/id_rsa", False), ("work/.private/main.c", False), ("work/link.c", False)])
def test_annotate_shows_only_sources_below_the_current_folder(devprof, tmp_path, place, is_shown):
    work = tmp_path / "work"
    for name in ("work/src/main.c", "outside/main.c", "work/id_rsa", "work/.private/main.c"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(SECRET)
    (work / "link.c").symlink_to(tmp_path / "outside/main.c")
    run(["gcc", "-g", "-shared", "-xc", "-", "-o", work / "a.so"],
        input=f'#line 1 "{tmp_path / place}"\nvoid plugin_spin(void) {{}}')
    record_library(work, work / "a.so")
    for folders in ([], ["--source-dir", work / "src"]):
        shown = devprof("annotate", "--symfs", ".", *folders, cwd=work).stdout
        found_by_name = bool(folders) and place.endswith("main.c")
        assert (SECRET in shown) == (is_shown or found_by_name)


@pytest.mark.parametrize("path", ["pipe", "/dev/zero"])
def test_a_mapping_of_a_fifo_or_a_device_is_not_read(devprof, tmp_path, path):
    os.mkfifo(tmp_path / "pipe")
    record_library(tmp_path, build_plugin(), str(tmp_path / path))
    assert devprof.report("--symfs", "/")["events"][0]["samples"] == 1
    devprof("archive", "--symfs", "/")


def test_split_dwarf_in_a_fifo_is_not_waited_for(devprof, tmp_path):
    run(["gcc", "-g", "-gsplit-dwarf", "-shared", "-fPIC", "-DSPIN=plugin_spin", "-D_GNU_SOURCE",
         f"-I{SOURCES.parents[1]}", SOURCES / "plugin.c", "-o", "a.so"], cwd=tmp_path)
    (split,) = tmp_path.glob("*.dwo")
    split.unlink()
    os.mkfifo(split)
    record_library(tmp_path, tmp_path / "a.so")
    assert "plugin.c:" in devprof("report", "--symfs", ".", "--sort", "srcline").stdout


def test_shared_dwarf_in_a_fifo_is_not_waited_for(devprof, tmp_path):
    for name in ("a.so", "b.so"):
        put(build_plugin(flags="-gdwarf-4"), tmp_path / name)
    shared = tmp_path / "shared.debug"
    run(["dwz", "-m", shared, "a.so", "b.so"], cwd=tmp_path)
    shared.unlink()
    os.mkfifo(shared)
    record_library(tmp_path, tmp_path / "a.so")
    assert "plugin_spin" in devprof("annotate", "--symfs", ".").stdout


def assert_secret_stays(devprof):
    assert SECRET not in devprof("report").stdout
    devprof("archive")
    with zipfile.ZipFile(devprof.folder / "perf.data.zip") as archive:
        assert not any(SECRET.encode() in archive.read(name) for name in archive.namelist())


def test_a_recording_cannot_call_a_private_file_a_list_of_jit_names(devprof, tmp_path):
    (tmp_path / "private").write_text(f"0 ffffff {SECRET}\n")
    path = str(tmp_path / "private")
    symbol_map = path.encode() + b"\0" + struct.pack("<IQI", 4, 0, 0)
    (tmp_path / "perf.data").write_bytes(perfdata.recording(
        [perfdata.mmap(1, BASE, 0x10000, path), perfdata.sample(1, 1, BASE + 8)],
        features=this_machine() | {perfdata.FEATURE_SIMPLEPERF_FILES:
                                   struct.pack("<I", len(symbol_map)) + symbol_map}))
    assert_secret_stays(devprof)


def test_a_link_in_place_of_a_perf_map_is_not_followed(devprof, tmp_path):
    (tmp_path / "private").write_text(f"0 ffffff {SECRET}\n")
    pid = 10**9 + os.getpid()  # no process has it
    os.symlink(tmp_path / "private", f"/tmp/perf-{pid}.map")
    try:
        (tmp_path / "perf.data").write_bytes(perfdata.recording(
            [perfdata.mmap(pid, BASE, 0x10000, "//anon"), perfdata.sample(pid, 1, BASE + 8)],
            features=this_machine()))
        assert_secret_stays(devprof)
    finally:
        os.unlink(f"/tmp/perf-{pid}.map")


def test_a_recording_cannot_ask_where_this_machines_kernel_lies(devprof, tmp_path):
    with open("/proc/kallsyms", encoding="ascii") as kallsyms:
        address = next(line for line in kallsyms if line.endswith(" _stext\n")).split()[0]
    start = 0xffff800000000000
    (tmp_path / "perf.data").write_bytes(perfdata.recording(
        [perfdata.mmap(-1, start, 0x1000, "[kernel.kallsyms]_stext", pgoff=start,
                       mode=perfdata.KERNEL),
         perfdata.sample(1, 1, start + 8, mode=perfdata.KERNEL)], features=this_machine()))
    shown = devprof("report").stdout
    assert "/proc/kallsyms" in shown and address not in shown


def record_app(devprof, program, *flags):
    summary = devprof.record(*flags, "-e", "cpu-clock:u", "--", program, "0.05")
    assert summary["samples"] > 0


def test_a_devices_path_cannot_lead_out_of_the_symfs(devprof, workload, tmp_path):
    program = put(workload("split"), tmp_path / ("up/" * 40) / "app")
    (tmp_path / "symfs").mkdir()
    # The real path's own start takes the climb no higher than tmp_path.
    climb = "../" * len(tmp_path.parts)
    record_app(devprof, program, "--symfs", "symfs",
               *meddled("rename", f"{tmp_path}/{'up/' * len(tmp_path.parts)}={tmp_path}/{climb}"))
    assert "three_parts" in devprof("report", "--symfs", "symfs").stdout
    assert list(tmp_path.rglob("app")) == [program]


def test_a_link_in_the_symfs_is_not_written_through(devprof, workload, tmp_path):
    program = put(workload("split"), tmp_path / "app")
    (tmp_path / "symfs").mkdir()
    (tmp_path / "outside").mkdir()
    (tmp_path / "symfs" / tmp_path.parts[1]).symlink_to(tmp_path / "outside")
    record_app(devprof, program, "--local", "--symfs", "symfs")
    assert not list((tmp_path / "outside").iterdir())


def test_a_device_names_no_file_in_the_home_folder(devprof, workload):
    record_app(devprof, workload("split"), "--local", "--symfs", devprof.home)
    assert "three_parts" in devprof("report", "--symfs", devprof.home).stdout
    assert {path.name for path in devprof.home.iterdir()} <= {".devprof", "kallsyms"}
