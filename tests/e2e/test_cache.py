"""`cache path`, `list`, `verify` and `gc`, and a stock debuginfod that serves the cache."""
import hashlib
import json
import os
import shutil

import pytest

from support import debian
from support.paths import DEVPROF
from support.process import wait_until
from support.reports import samples_by


def cache(devprof, *args, **options):
    return json.loads(devprof("cache", "--json", *args, **options).stdout)


def item_of(listed, program):
    return next((item for item in listed if any(path.endswith(f"/{program}")
                                                for path in item["paths"])), None)


def record(devprof, workload, name):
    """Only the cache keeps the program, so that names can come from nowhere else."""
    build_id = hashlib.sha1(name.encode()).hexdigest()
    program = shutil.copy(workload("split", flags=f"-Wl,--build-id=0x{build_id}"),
                          devprof.folder / name)
    summary = devprof.record("--local", "-e", "cpu-clock:u", "-o", f"{name}.data", "--", program,
                             "0.05")
    program.unlink()
    return summary


def is_named(devprof, name):
    return "three_parts" in samples_by(devprof.report("-i", f"{name}.data"), "symbol")


def age(devprof):
    for path in (devprof.cache / "store").rglob("*"):
        os.utime(path, (1e9, 1e9))


def test_an_empty_cache(devprof):
    assert devprof("cache", "path").stdout == f"{devprof.cache}\n"
    for action in (["list"], ["verify"], ["gc", "--max-size", "1G"]):
        assert "in 0 items" in devprof("cache", *action).stdout
    for mistake in ([], ["clean"], ["gc"], ["gc", "--max-size", "lots"]):
        devprof("cache", *mistake, status=2)


def test_gc_drops_the_oldest_and_names_the_recordings(devprof, workload, tmp_path):
    record(devprof, workload, "old-program")
    age(devprof)
    record(devprof, workload, "new-program")
    listed = cache(devprof, "list")
    unused = [item for item in listed["items"] if item["used_at"] == 1e9]
    limit = str(listed["bytes"] - sum(item["bytes"] for item in unused))

    said = devprof("cache", "gc", "--max-size", limit, "--dry-run").stdout
    assert f"{tmp_path}/old-program.data" in said and "new-program" not in said
    assert cache(devprof, "list") == listed

    assert cache(devprof, "gc", "--max-size", limit)["affected_recordings"] == \
        [f"{tmp_path}/old-program.data"]
    assert not list(devprof.cache.rglob("old-program"))
    assert is_named(devprof, "new-program") and not is_named(devprof, "old-program")


def test_gc_spares_what_a_running_job_uses(devprof, workload, tmp_path):
    record(devprof, workload, "old-program")
    age(devprof)
    line = (f"{workload('split')} 0.05; cd {tmp_path}; if test -e first; then echo second run; "
            "until test -e go; do sleep 0.02; done; fi; touch first")
    job = devprof.start("--local", "record", "--repeat", "2", "-o", "out", "--", "sh", "-c", line)
    job.wait_for("second run")
    result = cache(devprof, "gc", "--max-size", "0")
    assert item_of(result["dropped"], "old-program") and item_of(result["items"], "split")
    (tmp_path / "go").touch()
    job.wait()

    (devprof.cache / "store/binaries/dead.part").write_text("left by a killed job")
    assert cache(devprof, "gc", "--max-size", "0")["bytes"] == 0
    assert [path.name for path in devprof.cache.rglob("*")
            if path.is_file() and path.parent.name != "recordings"] == ["version"]


@pytest.mark.parametrize("damage", ["replaced", "one byte"])
def test_verify_drops_what_is_damaged(devprof, workload, damage):
    record(devprof, workload, "the-program")
    stored = devprof.cache / "store" / item_of(cache(devprof, "verify")["items"],
                                               "the-program")["name"]
    if damage == "replaced":
        stored.unlink()
        shutil.copy(workload("split"), stored)
    elif not os.listxattr(stored):
        pytest.skip("this file system has no extended attributes")
    else:
        stored.write_bytes(stored.read_bytes().replace(b"three_parts", b"three_pants"))
    assert len(cache(devprof, "verify", status=1)["dropped"]) == 1
    assert record(devprof, workload, "the-program")["pulled_bytes"] >= stored.stat().st_size
    devprof("cache", "verify")


def test_debuginfod_serves_the_cache_to_a_machine_that_has_nothing(devprof, workload, tmp_path):
    record(devprof, workload, "the-program")
    debuginfod = debian.unpack("debuginfod", debian.packages("debuginfod")) / "usr/bin/debuginfod"
    busybox = debian.unpack("userland-amd64", debian.packages("busybox-static")) / "bin/busybox"
    # It listens on every interface, so it gets a network of its own.
    server = devprof.start("-rn", "sh", "-c", f'{busybox} ip link set lo up && exec "$@"', "sh",
                           debuginfod, "-d", ":memory:", "-F", "--disable-source-scan", "-X",
                           r"\.part$", devprof.cache / "store/binaries", program="unshare")
    server.wait_for("started http server")

    def second_machine(*args, urls="http://127.0.0.1:8002"):
        downloads = tmp_path / "downloads"
        shutil.rmtree(downloads, ignore_errors=True)
        return devprof("-t", str(server.process.pid), "-U", "-n", "--preserve-credentials", DEVPROF,
                       *args, "-i", "the-program.data", program="nsenter",
                       env={"DEVPROF_CACHE": tmp_path / "empty", "DEBUGINFOD_URLS": urls,
                            "DEBUGINFOD_CACHE_PATH": downloads}).stdout

    assert "three_parts" not in second_machine("report", urls=None)
    expected = devprof("report", "--format", "folded", "-i", "the-program.data").stdout
    assert ";main;three_parts " in expected
    wait_until(lambda: second_machine("report", "--format", "folded") == expected, "the scan")
    assert "split.c:" in second_machine("annotate", "three_parts")
