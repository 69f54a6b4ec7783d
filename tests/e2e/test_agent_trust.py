"""Where the agent runs from, and what it reads as root for another user's process."""
import os
import re
import tempfile
from pathlib import Path

import pytest

from support.binaries import put
from support.paths import ROOT
from support.process import wait_until
from support.reports import samples_by

NOBODY = 65534
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
SECRET = b"do-not-hand-over"

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="it takes a second user")


@pytest.fixture
def folder():
    """Unlike tmp_path, another user can enter it."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        yield Path(name)


def pulled(devprof):
    return b"".join(path.read_bytes() for path in devprof.cache.rglob("*") if path.is_file())


@pytest.mark.parametrize("mode, owner, is_used", [
    (0o755, -1, True), (0o1777, -1, True), (0o777, -1, False), (0o775, -1, False),
    pytest.param(0o755, NOBODY, False, marks=needs_root),
    pytest.param(0o1777, NOBODY, False, marks=needs_root)])
def test_the_agent_runs_only_where_nobody_else_can_swap_it(devprof, folder, mode, owner, is_used):
    line = devprof("list", "--via", "printf %s >&2", status=3).stderr
    name = f"devprof-agent-{re.search(' sh ([0-9a-f]{16}) ', line)[1]}-{os.geteuid()}"
    agent = put(ROOT / "build/agent-x86_64", devprof.tmp / name)
    (folder / name).write_text(f'#!/bin/sh\n: >{devprof.folder}/ran; exec {agent} "$@"')
    (folder / name).chmod(0o700)
    os.chown(folder, owner, -1)
    folder.chmod(mode)
    # A later place has the real agent, so nothing is installed elsewhere.
    devprof("list", "--local", env={"TMPDIR": folder, "XDG_RUNTIME_DIR": devprof.tmp})
    assert (devprof.folder / "ran").exists() == is_used


def test_a_link_is_no_control_fifo(devprof, tmp_path):
    os.mkfifo(tmp_path / "service")
    (tmp_path / "control").symlink_to("service")
    result = devprof("record", "--local", "-e", "cpu-clock:u", "--control",
                     f"fifo:{tmp_path}/control", "--", "true", status=4)
    assert "not a FIFO" in result.stderr


@needs_root
@pytest.mark.parametrize("swap", ["symbolic link", "hard link"])
def test_root_sends_the_file_that_ran_and_not_a_private_twin(devprof, workload, folder, swap):
    """The twin has the same build id, and is larger, as one with more symbols would be."""
    app, twin = put(workload("split"), folder / "app"), folder / "twin"
    twin.write_bytes(app.read_bytes() + SECRET)
    twin.chmod(0o600 if swap == "hard link" else 0o644)
    (os.link if swap == "hard link" else os.symlink)(twin, folder / "swapped")
    devprof.record("--local", "-e", "cpu-clock:u", "--", "sh", "-c",
                   f"cd {folder}; exec 3<app; mv swapped app; "
                   f"exec {' '.join(AS_NOBODY)} /proc/self/fd/3 0.3")
    assert "three_parts" in samples_by(devprof.report(), "symbol")
    assert SECRET not in pulled(devprof)


@needs_root
@pytest.mark.parametrize("owner, mode, is_sent", [
    (NOBODY, 0o600, True), (0, 0o644, True), (0, 0o600, False), (1, 0o644, False)])
def test_root_sends_only_a_perf_map_of_the_process(devprof, owner, mode, is_sent):
    spin = ("import ctypes, mmap; code = mmap.mmap(-1, 4096, flags=mmap.MAP_PRIVATE, prot=7);"
            "code.write(b'\\xeb\\xfe'); print('ready', flush=True);"
            "ctypes.CFUNCTYPE(None)(ctypes.addressof(ctypes.c_char.from_buffer(code)))()")
    job = devprof.start(*AS_NOBODY[1:], "/usr/bin/python3", "-c", spin, program="setpriv", cwd="/")
    wait_until(lambda: "ready" in job.stdout, "the process")
    perf_map = Path(f"/tmp/perf-{job.process.pid}.map")
    try:
        perf_map.write_bytes(b"1 1 " + SECRET)
        os.chown(perf_map, owner, -1)
        perf_map.chmod(mode)
        devprof.record("--local", "-e", "cpu-clock:u", "-p", job.process.pid, "--duration", "0.2",
                       "--call-graph", "fp")
    finally:
        perf_map.unlink()
    assert (SECRET in pulled(devprof)) == is_sent
