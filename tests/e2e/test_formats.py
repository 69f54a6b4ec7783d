"""Files of each stored format still open, and those of a newer one are refused.

The examples came from `record -e cpu-clock:u -F 300 --call-graph fp` of a two-function program,
and `archive`. When a format changes, its example stays, and one of the new format joins it."""
import shutil
import zipfile

import pytest

from support.paths import ROOT

EXAMPLES = ROOT / "tests/examples"
RECORDING = EXAMPLES / "recording-1.data"
FOLDED = ";_start;spin "


@pytest.fixture
def cache(devprof):
    shutil.copytree(EXAMPLES / "cache-1", devprof.cache)
    return devprof.cache


def folded(devprof, path):
    return devprof("report", "--format", "folded", "-i", path).stdout


def test_a_recording_of_format_1(devprof):
    assert "Device: local" in devprof("report", "--header", "-i", RECORDING).stdout
    assert "spin" not in folded(devprof, RECORDING)


def test_a_cache_of_format_1(devprof, cache):
    assert FOLDED in folded(devprof, RECORDING)
    devprof("cache", "verify")


def test_an_archive_of_format_1(devprof):
    assert FOLDED in folded(devprof, EXAMPLES / "archive-1.zip")


@pytest.mark.parametrize("verb", ["report", "script", "archive", "buildid-list"])
def test_a_newer_recording_is_refused(devprof, tmp_path, verb):
    (tmp_path / "perf.data").write_bytes(
        RECORDING.read_bytes().replace(b'"format":1', b'"format":2'))
    assert "recording format 2, and this devprof reads up to 1; upgrade devprof" \
        in devprof(verb, status=1).stderr


@pytest.mark.parametrize("words", [["report", "-i", RECORDING], ["record", "--local", "true"],
                                   ["cache", "gc", "--max-size", "1"], ["cache", "verify"]],
                         ids=["report", "record", "gc", "verify"])
def test_a_newer_cache_is_refused_and_left_alone(devprof, cache, words):
    (cache / "store/version").write_text("2\n")
    before = sorted(cache.rglob("*"))
    assert "has format 2, and this devprof reads up to 1; upgrade devprof" \
        in devprof(*words, status=1).stderr
    assert sorted(cache.rglob("*")) == before


def test_a_newer_archive_is_refused(devprof, tmp_path):
    with zipfile.ZipFile(EXAMPLES / "archive-1.zip") as old, \
            zipfile.ZipFile(tmp_path / "new.zip", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'"format": 1', b'"format": 2'))
    assert "archive has format 2, and this devprof reads up to 1; upgrade devprof" \
        in devprof("report", "-i", "new.zip", status=1).stderr
