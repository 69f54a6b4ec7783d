"""Names in recordings of programs whose code moves, hides or is replaced."""
import os
import shutil
from pathlib import Path

import pytest

from support.binaries import (build_id, build_plugin, functions, make_apk, offset_of, put,
                              put_stripped)
from support.process import Job
from support.reports import samples_by

RECORD = ("--local", "-e", "cpu-clock:u", "-F", "2000")
SECONDS = "0.05"
NO_BUILD_ID = "-Wl,--build-id=none"


def hot(devprof, *args, keys=("symbol",)):
    """What has at least a tenth of the samples."""
    counts = samples_by(devprof.report(*args), *keys)
    return {key for key, count in counts.items() if count >= counts.total() / 10}


def spins(devprof, *args):
    return {name for name in samples_by(devprof.report(*args), "symbol") if "_spin" in name}


def report_text(devprof, *args):
    result = devprof("report", *args)
    return " ".join((result.stdout + result.stderr).split())


@pytest.mark.parametrize("flags", ["", NO_BUILD_ID])
@pytest.mark.parametrize("change", ["mv new.so lib.so", "rm lib.so"])
def test_a_library_changed_while_recording_keeps_its_names(devprof, workload, tmp_path, flags,
                                                           change):
    put(build_plugin("old_spin", flags), tmp_path / "lib.so")
    put(build_plugin("new_spin", flags), tmp_path / "new.so")
    devprof.record(*RECORD, "--", workload("loader"), "0.15", "load", "./lib.so", "run", "shell",
                   change, "run")
    assert spins(devprof) == {"old_spin"}


@pytest.mark.parametrize("flags", ["", NO_BUILD_ID])
def test_a_library_replaced_before_attaching_keeps_its_names(devprof, workload, tmp_path, flags):
    library = put(build_plugin("old_spin", flags), tmp_path / "lib.so")
    with Job([workload("loader"), "60", "load", library, "ready", "run"]) as job:
        job.wait_for("ready")
        put(build_plugin("new_spin", flags), tmp_path / "new.so").rename(library)
        devprof.record(*RECORD, "-p", job.process.pid, "--duration", "0.2")
    # Only root may open a mapped file that has lost its path.
    assert spins(devprof) == {"old_spin"} or (os.geteuid() != 0 and not spins(devprof))


def test_one_path_in_two_mount_namespaces_is_two_files(devprof, workload, tmp_path):
    put(build_plugin("outside_spin"), tmp_path / "lib/plugin.so")
    put(build_plugin("inside_spin"), tmp_path / "other/plugin.so")
    run = f"{workload('loader')} 0.2 load {tmp_path}/lib/plugin.so run"
    devprof.record(*RECORD, "--", "sh", "-c",
                   f"{run} && unshare -rm sh -c 'mount --bind other lib && {run}'")
    assert hot(devprof, keys=("dso", "symbol")) == {
        (f"{tmp_path}/lib/plugin.so", name) for name in ("outside_spin", "inside_spin")}


def test_a_build_tree_names_a_stripped_device(devprof, workload, tmp_path):
    library = build_plugin()
    on_device = put_stripped(library, tmp_path / "device/lib.so")
    devprof.record(*RECORD, "--", workload("loader"), SECONDS, "load", on_device, "run")
    assert not spins(devprof)
    assert "stripped" in report_text(devprof)
    put(library, tmp_path / "out/obj/deep/another.name")
    put(build_plugin("stale_spin"), tmp_path / "out/lib.so")
    assert hot(devprof, "--symdir", "out") == {"plugin_spin"}


def test_a_rebuilt_binary_is_refused_in_the_report(devprof, workload, tmp_path):
    library = put(build_plugin(), tmp_path / "lib.so")
    devprof.record(*RECORD, "--no-pull", "--", workload("loader"), SECONDS, "load", library, "run")
    rebuilt = build_plugin("new_spin")
    put(rebuilt, library)
    put(rebuilt, tmp_path / f"root{library}")
    for args in ([], ["--symfs", "root"]):
        assert not spins(devprof, *args)
        text = report_text(devprof, *args)
        assert build_id(rebuilt) in text and build_id(build_plugin()) in text


def test_two_libraries_in_one_apk(devprof, workload, tmp_path):
    libraries = {f"lib/x86_64/lib{name}.so": build_plugin(f"{name}_spin") for name in "ab"}
    starts = make_apk(tmp_path / "base.apk", libraries)
    steps = [word for name, library in libraries.items()
             for word in ("map", "base.apk", starts[name], offset_of(library, "plugin_run"), "run")]
    devprof.record(*RECORD, "--", workload("loader"), "0.1", *steps)
    (tmp_path / "base.apk").unlink()
    assert hot(devprof, keys=("dso", "symbol")) == {
        (f"{tmp_path}/base.apk!/lib/x86_64/lib{name}.so", f"{name}_spin") for name in "ab"}


@pytest.mark.parametrize("recorder", ["devprof", "perf"])
@pytest.mark.parametrize("announce", ["perf-map", "jitdump"])
def test_generated_code_is_named(devprof, perf, workload, tmp_path, recorder, announce):
    library = build_plugin()
    command = ["--", workload("loader"), SECONDS, "map", library, "0",
               offset_of(library, "plugin_spin"), "copy", functions(library)["plugin_spin"].size,
               announce, "JS:*hot a.js", "shell", "echo $PPID >pid", "run"]
    try:
        if recorder == "perf":
            perf("record", *RECORD[1:], *command)
        else:
            devprof.record(*RECORD, *command)
        assert hot(devprof) == {"JS:*hot a.js"}
    finally:
        Path(f"/tmp/perf-{int((tmp_path / 'pid').read_text())}.map").unlink(missing_ok=True)


def test_perfs_recording_without_build_ids_takes_only_the_file_that_ran(devprof, perf, workload,
                                                                        tmp_path):
    library = put(build_plugin(), tmp_path / "lib.so")
    with open(tmp_path / "perf.data", "wb") as pipe:
        perf("record", *RECORD[1:], "-o", "-", "--", workload("loader"), SECONDS, "load", library,
             "run", stdout=pipe)
    assert hot(devprof) == {"plugin_spin"}
    # A file's times move in ticks, so this waits for one that is after the recording's.
    while library.stat().st_ctime_ns <= (tmp_path / "perf.data").stat().st_mtime_ns + 1000:
        shutil.copyfile(build_plugin("new_spin"), library)
    assert not spins(devprof)
    assert "may not be the file that ran" in report_text(devprof)
