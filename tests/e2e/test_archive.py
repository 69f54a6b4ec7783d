"""`archive`, and reading one where nothing else is left."""
import json
import os
import shutil
import stat
import zipfile

import pytest

from support import made_up
from support.binaries import binutil, build_plugin, make_apk, offset_of, put, put_stripped
from support.paths import DEVPROF
from support.reports import samples_by

MANIFEST = "devprof-archive.json"
DETAILED = ["--sort", "dso,symbol,srcline", "--children", "--inline"]


def pack_and_forget(devprof, *args, gone=()):
    """Checks that the archive alone gives the same report, and returns that."""
    before = devprof.report(*DETAILED, *args)
    devprof("archive", *args)
    devprof("-rf", "perf.data", devprof.cache, devprof.home / ".debug", *gone, program="rm")
    after = devprof.report(*DETAILED, "-i", "perf.data.zip")
    assert after["events"] == before["events"]
    assert not list(devprof.tmp.glob("devprof-archive*")) and not devprof.cache.exists()
    return after


def write_zip(path, members, version=1):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        manifest = {MANIFEST: json.dumps({"format": version})} if version else {}
        for name, content in {**manifest, "perf.data": made_up.recursive_app(), **members}.items():
            archive.writestr(name, content)


@pytest.mark.parametrize("flags", ["", "-Wl,--build-id=none"])
def test_it_holds_the_binary_its_debug_file_and_the_kernels_names(devprof, workload, tmp_path,
                                                                  flags):
    (tmp_path / "out").mkdir()
    binutil("objcopy", "--only-keep-debug", workload("split", flags=flags),
            tmp_path / "out/app.debug")
    app = put_stripped(workload("split", flags=flags), tmp_path / "app")
    binutil("objcopy", f"--add-gnu-debuglink={tmp_path}/out/app.debug", app)
    devprof.record("--local", "-e", "cpu-clock", "--", "sh", "-c",
                   "./app 0.1; dd if=/dev/zero of=/dev/null bs=1M count=500")
    report = pack_and_forget(devprof, "--symdir", "out", gone=["out", "app"])
    assert any(line.startswith("split.c:") for line in samples_by(report, "srcline"))
    assert stat.S_IMODE((tmp_path / "perf.data.zip").stat().st_mode) == 0o600
    assert zipfile.ZipFile(tmp_path / "perf.data.zip").testzip() is None
    assert "three_parts" in devprof("script", "-i", "perf.data.zip").stdout
    assert "imul" in devprof("annotate", "-i", "perf.data.zip", "three_parts").stdout
    devprof("archive", "perf.data.zip", "-o", "again.zip")
    assert devprof.report(*DETAILED, "-i", "again.zip")["events"] == report["events"]


@pytest.mark.parametrize("recorder", ["devprof", "perf"])
def test_it_holds_apks_and_the_names_of_generated_code(devprof, perf, workload, tmp_path, recorder):
    plugin = build_plugin()
    (start,) = make_apk(tmp_path / "base.apk", {"lib/x86_64/libgame.so": plugin}).values()
    command = [workload("loader"), "0.05", "map", "base.apk", start,
               offset_of(plugin, "plugin_spin"), "run",
               "copy", "256", "perf-map", "compiled", "run"]
    if recorder == "perf":
        perf("record", "-e", "cpu-clock:u", "-g", "--", *command)
    else:
        devprof.record("--local", "-e", "cpu-clock:u", "--", *command)
    (perf_map,) = (name for name in samples_by(devprof.report(), "dso") if name.endswith(".map"))
    report = pack_and_forget(devprof, gone=["base.apk", perf_map])
    assert {"plugin_spin", "compiled"} <= samples_by(report, "symbol").keys()


@pytest.mark.parametrize("options", [["-B"], ["--threads"]])
def test_perfs_recordings_without_build_ids_or_in_a_folder(devprof, perf, workload, tmp_path,
                                                           options):
    # Static, since a file without a build id is known by its ctime, and other runs of perf move
    # libc's.
    app = put(workload("split", flags="-static"), tmp_path / "app")
    perf("record", "-e", "cpu-clock", "-g", *options, "--", app, "0.1")
    report = pack_and_forget(devprof, gone=[app])
    assert "three_parts" in samples_by(report, "symbol")


def test_one_path_is_not_packed_for_two_files(devprof, perf, workload, tmp_path):
    shutil.copy(workload("split"), tmp_path / "app")
    shutil.copy(workload("split", flags="-Dthree_parts=newer_parts"), tmp_path / "newer")
    perf("record", "-e", "cpu-clock:u", "-B", "--", "sh", "-c",
         "./app 0.05; mv newer app; ./app 0.05")
    assert "left out" in devprof("archive").stderr
    assert "newer_parts" not in samples_by(devprof.report("-i", "perf.data.zip"), "symbol")


@pytest.mark.parametrize("members, version, message", [
    ({}, 2, "upgrade devprof"), ({}, None, "did not make"), ({}, "x", "damaged"),
    ({"../escaped": "x"}, 1, "leads outside"), ({"symfs/../../escaped": "x"}, 1, "leads outside"),
    ({"ROOT/escaped": "x"}, 1, "leads outside"), ({"perf.data/below": "x"}, 1, "damaged")])
def test_a_bad_archive_is_refused_and_leaves_nothing(devprof, tmp_path, members, version, message):
    members = {name.replace("ROOT", str(devprof.tmp)): text for name, text in members.items()}
    write_zip(tmp_path / "bad.zip", members, version)
    assert message in devprof("report", "-i", "bad.zip", status=1).stderr
    assert not list(devprof.tmp.iterdir())


def test_a_link_in_an_archive_leads_nowhere(devprof, tmp_path):
    link = zipfile.ZipInfo("symfs")
    link.create_system, link.external_attr = 3, (stat.S_IFLNK | 0o777) << 16
    write_zip(tmp_path / "bad.zip", {link: str(tmp_path), "symfs/escaped": "x"})
    devprof("report", "-i", "bad.zip", status=1)
    assert not (tmp_path / "escaped").exists()


def test_damage_is_noticed(devprof, tmp_path):
    write_zip(tmp_path / "good.zip", {})
    good = (tmp_path / "good.zip").read_bytes()
    middle = good.index(b"perf.data") + 60
    for bad in (good[:-30], good[:middle] + bytes([good[middle] ^ 1]) + good[middle + 1:]):
        (tmp_path / "bad.zip").write_bytes(bad)
        assert "damaged" in devprof("report", "-i", "bad.zip", status=1).stderr


def test_the_folder_of_a_killed_report_is_removed_by_the_next(devprof, tmp_path):
    write_zip(tmp_path / "good.zip", {})
    left = put(tmp_path / "good.zip", devprof.tmp / "devprof-archive-abcdef.unpacked/file").parent
    os.utime(left, (0, 0))
    assert devprof.report("-i", "good.zip")["samples"] == 4
    assert not list(devprof.tmp.iterdir())


def test_a_failure_keeps_the_recording_and_the_earlier_archive(devprof, tmp_path):
    (tmp_path / "perf.data").write_bytes(made_up.recursive_app())
    (tmp_path / "perf.data.zip").write_text("earlier")
    devprof("archive", "-o", "perf.data", status=2)
    devprof("archive", "-o", "/dev/null", status=2)
    devprof("archive", "--symfs", "nowhere", status=2)
    result = devprof("--fsize=200", DEVPROF, "archive", program="prlimit", status=1)
    assert "File too large" in result.stderr
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {
        "perf.data": made_up.recursive_app(), "perf.data.zip": b"earlier"}
