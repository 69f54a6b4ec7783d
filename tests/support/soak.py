"""Recordings that each meet one fault at a random moment, and the checks that follow.

A seed fixes the faults and where in each run they fall; the machine's pace still moves them a
little. The phone has the cable. Its host is emulated too, and slow, so the board takes most runs.
"""
import contextlib
import hashlib
import random
import shutil
import signal
import struct
import time
from collections import Counter, namedtuple
from pathlib import Path

from support.faults import AGENT, GUARDIAN, STARTED, Watched, assert_reports_all
from support.workloads import build_workload

MOSTLY_BOARD = ["board"] * 7 + ["phone"]
RIGS_OF_FAULT = {"unplug": ["phone"], "kill the host": ["board"] * 2 + ["phone"],
                 "kill the agent": MOSTLY_BOARD, "stall the link": MOSTLY_BOARD,
                 "reboot": ["board"], "fill the disk": ["board"]}
STATUSES = {"unplug": (0, 3, 5), "kill the host": (0, -signal.SIGKILL, 255),
            "kill the agent": (0, 3, 5), "stall the link": (0, 3, 5), "reboot": (0, 3, 5),
            "fill the disk": (0, 1, 5)}
# It stops the recording itself, and then lives on, with a child, unless devprof ends it.
STOPPING = "workload stopping"
WORKLOAD = (f'sleep 100000 & echo {STARTED}; "$0" 0.5; echo {STOPPING}; echo stop >/tmp/control; '
            "wait")
# Each phase of a run, and the output that ends it. The last restores settings and pulls symbols.
PHASES = {"starting": STARTED, "recording": STOPPING, "finishing": None}
# A run may well get over these. If it succeeds after another fault, that came too late.
SURVIVABLE = ("kill the agent", "stall the link")
HANG_SECONDS = 150  # past every deadline of devprof's
LONGEST_BRIEF_STALL_SECONDS = 5

# A cold run finds no agent on the device. Every run finds an empty cache. `moment` is a share of
# the phase's time. `chance` varies the fault.
Run = namedtuple("Run", "number fault rig cold phase moment chance")


def plan(seed, count):
    """Every six runs hold all six faults."""
    dice = random.Random(seed)
    faults = []
    while len(faults) < count:
        faults += dice.sample(list(RIGS_OF_FAULT), len(RIGS_OF_FAULT))
    return [Run(number, fault, dice.choice(RIGS_OF_FAULT[fault]), dice.random() < 0.2,
                dice.choice(list(PHASES)), dice.random(), dice.random())
            for number, fault in enumerate(faults[:count], 1)]


def plan_without_faults(count):
    return [Run(number, None, "phone", False, None, 0, 0) for number in range(1, count + 1)]


def is_whole_elf(data):
    """Linkers put the section table last."""
    table, size, count = struct.unpack_from("<Q10x2H", data, 40)
    return data.startswith(b"\x7fELF") and table + size * count == len(data)


class Rig:
    """`recorder` runs devprof where the device's cable ends, and `reader` on this machine."""

    def __init__(self, device, recorder, reader, disk):
        self.device, self.recorder, self.reader = device, recorder, reader
        self.watched = Watched(device)
        self.tally = Counter()
        self.slowest_tidying = 0
        self._disk = disk
        self._environment = {"DEVPROF_CACHE": self._disk / "cache"}
        self._seconds = {}  # by (cold, phase)
        self._contents = {}

    def __enter__(self):
        self._prepare()
        return self

    def __exit__(self, *_):
        self.watched.__exit__()

    def _prepare(self):
        self.watched.__enter__()
        self._program = self.device.push(build_workload("split", self.device.arch, "-static"))

    def run(self, run):
        """Repeats a run, with the fault ever earlier, until the fault comes before its end.
        The first of each kind is preceded by one with no fault, which sets the pace."""
        if run.fault and (run.cold, run.phase) not in self._seconds:
            self._attempt(run._replace(fault=None))
        while not (outcome := self._attempt(run)):
            run = run._replace(moment=run.moment * 0.7,
                               phase="recording" if run.phase == "finishing" else "starting")
        self.tally[run.fault or "no fault", outcome] += 1
        return outcome

    def _attempt(self, run):
        self._clear(run.cold)
        with self.recorder.start(
                *self.device.flags, "record", "-o", self._disk / "perf.data", *self._sampling(run),
                "-F", "250", "--governor", "performance", "--control", "fifo:/tmp/control",
                "sh", "-c", WORKLOAD, self._program, env=self._environment) as job:
            struck = self._await_moment(job, run)
            missed = struck and getattr(self, run.fault.replace(" ", "_"))(job, run) is False
            status = job.wait(STATUSES[run.fault] if struck else 0, HANG_SECONDS).returncode
        try:
            state = self._check(status)
            if struck:
                self._recover(run)
        except AssertionError as failure:
            raise AssertionError(f"{failure}\n{job.describe()}") from failure
        felt = struck and not missed and (status != 0 or run.fault in SURVIVABLE)
        return (felt or not run.fault) and f"status {status}, {state}"

    def _clear(self, cold):
        (self._disk / "perf.data").unlink(missing_ok=True)
        shutil.rmtree(self._disk / "cache", ignore_errors=True)
        if cold:
            self.device.sh("rm -f /tmp/devprof-agent-* /data/local/tmp/devprof-agent-*")

    def _sampling(self, run):
        """Reading kallsyms lowers kptr_restrict, and takes long under emulation."""
        return ["-e", "cpu-clock" if run.cold else "cpu-clock:u"]

    def _await_moment(self, job, run):
        """False if the run ends first. Runs teach how long each part takes."""
        for phase, last_words in PHASES.items():
            began, key = time.monotonic(), (run.cold, phase)
            due = run.fault and phase == run.phase and began + run.moment * self._seconds[key]
            while job.running and not (last_words and last_words in job.stdout):
                if due and time.monotonic() >= due:
                    return True
                assert time.monotonic() < began + HANG_SECONDS, f"hangs: {job.describe()}"
                time.sleep(0.005)
            self._seconds[key] = time.monotonic() - began
            if due:
                break
        return bool(run.fault) and job.running

    def _check(self, status):
        ended = time.monotonic()
        self.watched.await_no_strays()
        self.slowest_tidying = max(self.slowest_tidying, time.monotonic() - ended)
        self.watched.assert_as_found()
        self._check_cache(self._disk / "cache/store")
        path = self._disk / "perf.data"
        if not path.exists():
            assert status not in (0, 5), "no recording"
            return "no recording"
        report = assert_reports_all(self.reader, path, env=self._environment)
        assert status != 0 or (report and not report["partial"])
        return "no samples" if not report else "partial" if report["partial"] else "whole"

    def _check_cache(self, store):
        """Each entry is whole, and the same as in the first run, which met no fault."""
        for path in store.glob("binaries/*"):
            if path.suffix != ".part":
                data = path.read_bytes()
                digest = hashlib.sha256(data).digest()
                assert is_whole_elf(data) and self._contents.setdefault(path.name, digest) == digest
        for path in store.glob("kernels/*/kallsyms"):
            lines = path.read_bytes().count(b"\n")
            assert self._contents.setdefault(path.name, lines) == lines, f"{path} is damaged"
        for path in store.glob("kernels/*/layout"):
            assert path.with_name("kallsyms").exists() and path.read_text().endswith("\n")

    def _recover(self, run):
        """Mends the lab for the next run."""

    def kill_the_host(self, job, run):
        """job.kill() would also cut its SSH channel, and dropbear may then lose our next one."""
        with contextlib.suppress(AssertionError):  # it has just ended
            job.send_signal(signal.SIGKILL)

    def kill_the_agent(self, job, run):
        """False if there was none left to kill."""
        victims = [AGENT, *[GUARDIAN] * (run.chance < 0.5)]
        while job.running:
            if self.watched.kill(*victims):
                return True
        return False

    def stall_the_link(self, job, run):
        """Freezes the device's server, for a moment or until the host gives up."""
        servers = self.device.sh(
            f"for pid in $(/sbin/busybox pidof {self.SERVER}); do "
            "[ $pid = $PPID ] || { kill -STOP $pid && echo $pid; }; done; true").split()
        brief = run.chance < 0.75
        try:
            ended = job.ends_within(
                run.chance / 0.75 * LONGEST_BRIEF_STALL_SECONDS if brief else HANG_SECONDS)
            assert ended or brief, f"hangs: {job.describe()}"
        finally:
            self.device.sh(f"kill -CONT {' '.join(servers)}; true")


class BoardRig(Rig):
    """The host's disk is a small tmpfs, in a mount namespace that a sleeping process holds."""

    SERVER = "dropbear"

    def __init__(self, board, runner):
        holder = runner.start("-rm", "sh", "-c", "mount -t tmpfs -o size=24M disk . && "
                              "echo mounted && exec sleep infinity", program="unshare")
        holder.wait_for("mounted")
        super().__init__(board, runner, runner,
                         Path(f"/proc/{holder.process.pid}/root{runner.folder}"))

    def reboot(self, job, run):
        self.device.boot()
        self._prepare()

    def fill_the_disk(self, job, run):
        with open(self._disk / "filler", "wb", buffering=0) as filler, \
                contextlib.suppress(OSError):
            while True:
                filler.write(bytes(1 << 20))

    def _recover(self, run):
        (self._disk / "filler").unlink(missing_ok=True)


class PhoneRig(Rig):
    SERVER = "adbd"

    def __init__(self, phone, recorder, reader):
        super().__init__(phone, recorder, reader, recorder.folder)

    def _sampling(self, run):
        return ["-e", "cpu-clock:u", "--call-graph", "fp"]

    def unplug(self, job, run):
        self.device.unplug()

    def _is_reachable(self):
        return self.recorder(*self.device.flags, "list", "cpu-clock", status=(0, 3)).returncode == 0

    def _recover(self, run):
        """This adbd, unlike a phone's, never gets over a host that left in mid-message."""
        if run.fault == "unplug":
            self.device.plug()
        elif run.fault in ("kill the host", "stall the link") and not self._is_reachable():
            self.tally["replugs", f"after '{run.fault}', {'cold' if run.cold else 'warm'}"] += 1
            self.device.plug()
