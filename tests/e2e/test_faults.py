"""Faults that need no guest. All sample user space only, and so change no setting here."""
import contextlib
import os
import resource
import select
import signal
from pathlib import Path

import pytest

from support.faults import assert_reports_all, count_whole_samples
from support.links import scripted_adbd
from support.process import wait_until
from support.reports import samples_by

RECORD = ["record", "-e", "cpu-clock:u"]
PROMISED_SECONDS = 5
# Prints the ids of the agent, itself, a child, and a child in a process group of its own.
FAMILY = 'sleep 1000 & a=$!; set -m; sleep 1000 & echo $PPID $$ $a $! ready; exec "$0" 1000'


class Running:
    """A recording with samples in its file, and a pidfd for each process on the device."""

    def __init__(self, devprof, workload):
        self.job = devprof.start("--local", *RECORD, "bash", "-c", FAMILY, workload("split"))
        self.job.wait_for("ready")
        agent, *family = map(int, self.job.stdout.split()[:4])
        children = Path(f"/proc/{agent}/task/{agent}/children").read_text().split()
        guardian, = set(map(int, children)) - set(family)
        self.processes = dict(zip(["agent", "guardian", "workload", "child", "other group"],
                                  map(os.pidfd_open, [agent, guardian, *family])))
        self.file = devprof.folder / "perf.data"
        wait_until(lambda: self.file.exists() and count_whole_samples(self.file) >= 20, "samples")

    def signal(self, number, *names):
        for name in names:
            signal.pidfd_send_signal(self.processes[name], number)

    def living(self):
        return [name for name, fd in self.processes.items()
                if not select.select([fd], [], [], 0)[0]]

    def assert_all_end(self, but=()):
        wait_until(lambda: set(self.living()) <= set(but), "the end of all", PROMISED_SECONDS)


@pytest.fixture
def running(devprof, workload):
    recording = Running(devprof, workload)
    yield recording
    recording.job.kill()
    for fd in recording.processes.values():
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(fd, signal.SIGKILL)
        os.close(fd)


def test_ctrl_c_finishes_the_recording_and_the_family(devprof, running):
    running.job.send_signal(signal.SIGINT)
    running.job.wait(0)
    running.assert_all_end()
    assert not assert_reports_all(devprof, running.file)["partial"]


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGHUP])
def test_a_killed_host_leaves_a_partial_recording_and_no_process(devprof, running, fate):
    running.job.send_signal(fate)
    running.job.wait(-fate)
    running.assert_all_end()
    assert assert_reports_all(devprof, running.file)["partial"]


def test_a_silent_host_counts_as_dead(devprof, running):
    running.job.send_signal(signal.SIGSTOP)
    running.assert_all_end()
    running.job.send_signal(signal.SIGCONT)
    assert "is partial" in running.job.wait(5).stderr
    assert assert_reports_all(devprof, running.file)["partial"]


@pytest.mark.parametrize("victims, survivors", [(["agent"], []),
                                                (["guardian", "agent"], ["other group"])])
def test_a_killed_agent_takes_the_workload_along(devprof, running, victims, survivors):
    running.signal(signal.SIGKILL, *victims)
    assert "lost the agent" in running.job.wait(5).stderr
    running.assert_all_end(but=survivors)
    report = assert_reports_all(devprof, running.file)
    # A second agent has pulled the symbols.
    assert report["partial"] and samples_by(report, "symbol")["three_parts"]


def test_a_file_that_cannot_grow_ends_the_recording(devprof, running):
    limit = running.file.stat().st_size + 20001
    resource.prlimit(running.job.process.pid, resource.RLIMIT_FSIZE, (limit, limit))
    assert "make room" in running.job.wait(5).stderr
    running.assert_all_end()
    assert assert_reports_all(devprof, running.file)["partial"]


def test_a_command_that_ends_by_itself_keeps_what_it_started(devprof):
    line = "(until [ -e go ]; do sleep 0.02; done; touch lived) >/dev/null 2>&1 &"
    devprof("--local", *RECORD, "--no-pull", "timeout", "60", "sh", "-c", line, status=(0, 6))
    (devprof.folder / "go").touch()
    wait_until((devprof.folder / "lived").exists, "the child")


def test_arguments_arrive_exactly(devprof, dropbear):
    words = [b"", b" a  b ", b"it's", b'"$HOME"', b"`id`;*", b"a\\\nb\r", b"\xff\xfe\x01",
             b"--json", b"--", b"-o", b"~", b"%s", "é".encode(), b"x" * 100_000]
    output = devprof.folder / "arguments"
    for device in (["--local"], dropbear.flags):
        output.unlink(missing_ok=True)
        devprof(*device, *RECORD, "--no-pull", "--", "sh", "-c", 'printf "%s\\0" "$@" >"$0"',
                output, *words, status=(0, 6))
        assert output.read_bytes().split(b"\0")[:-1] == words


def via(devprof, line):
    """Flags for a link that is a shell line, which finds the device's command in $1."""
    (devprof.folder / "link").write_text(line)
    return ["--via", "sh link"]


def assert_records(devprof, device, workload):
    line = 'echo out; echo complaint >&2; exec "$0" 0.1'
    result = devprof(*device, *RECORD, "sh", "-c", line, workload("split"))
    assert result.stdout.startswith("out\n") and "complaint\n" in result.stderr
    assert samples_by(assert_reports_all(devprof, "perf.data"), "symbol")["three_parts"]


def test_a_banner_and_merged_stderr_leave_the_stream_intact(devprof, workload):
    link = r'''exec 2>&1; printf 'Welcome\r\n\033[1m\177\0$ '; echo "no mail" >&2; sh -c "$1"
               echo logout'''
    assert_records(devprof, via(devprof, link), workload)


def test_an_old_adbd_that_merges_stderr_and_drops_the_status(devprof, workload):
    with scripted_adbd(devprof, "--max-payload=4096", "--no-shell-v2") as adbd:
        assert_records(devprof, ["--serial", adbd.address], workload)
        assert "status 3" in devprof("--serial", adbd.address, *RECORD, "sh", "-c", "exit 3",
                                     status=7).stderr


def test_a_link_that_rewrites_bytes_fails_loudly(devprof):
    result = devprof(*via(devprof, r'''sh -c "$1" | stdbuf -o0 tr '\r' '\n' '''), *RECORD, "true",
                     status=3)
    assert "bytes were changed" in result.stderr
    assert not (devprof.folder / "perf.data").exists()


def test_chatter_in_the_stream_ends_the_recording_loudly(devprof, workload):
    link = '''(until [ -e chatter ]; do kill -0 $$ || exit; sleep 0.02; done
               rm chatter; echo "You have new mail, and a long line about it.") &
              exec sh -c "$1"'''
    job = devprof.start(*via(devprof, link), *RECORD, workload("split"), "1000")
    file = devprof.folder / "perf.data"
    wait_until(lambda: file.exists() and count_whole_samples(file), "samples")
    (devprof.folder / "chatter").touch()
    assert "bytes were changed" in job.wait(5).stderr
    assert assert_reports_all(devprof, file)["partial"]


def test_linux_4_4_records_without_the_later_features(devprof, workload):
    assert_records(devprof, ["--via", f"{workload('old_kernel')} sh -c"], workload)
    assert (devprof.folder / "refusals").read_text().split()[-2:] == ["read_format", "flags"]


@pytest.mark.parametrize("arguments", [
    [*RECORD, "--call-graph", "fp", "--per-thread"], [*RECORD, "--threads=2", "-D", "1"],
    ["stat", "-e", "task-clock:u"], ["top", "-e", "cpu-clock:u"]], ids=" ".join)
def test_linux_4_4_serves_the_other_ways_to_measure(devprof, workload, arguments):
    result = devprof("--via", f"{workload('old_kernel')} sh -c", *arguments, "--",
                     workload("split"), "0.2")
    assert ("task-clock" if "stat" in arguments else "three_parts") in result.stdout + result.stderr


def test_linux_4_4_is_asked_for_lbr_stacks_in_its_own_terms(devprof, workload):
    """A software event has no branches, but that refusal comes only for flags that 4.4 knows."""
    result = devprof("--via", f"{workload('old_kernel')} sh -c", *RECORD, "--call-graph", "lbr",
                     "true", status=4)
    assert "branch_sample_type" in (devprof.folder / "refusals").read_text()
    assert "cannot record branches" in result.stderr
