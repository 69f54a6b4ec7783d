"""What the tests of faults share: a guest's settings and processes, and a recording's records."""
import contextlib
import json
import struct
from collections import namedtuple
from pathlib import Path

from support.process import wait_until

CPUFREQ = "/sys/devices/system/cpu/cpufreq"
SECOND_CPU = "/sys/devices/system/cpu/cpu1/online"
KPTR_RESTRICT = "/proc/sys/kernel/kptr_restrict"
GOVERNORS = [f"{CPUFREQ}/policy{number}/scaling_governor" for number in range(2)]
AS_FOUND = ["2", "ondemand", "ondemand"]
HELD = ["2", "performance", "performance"]
AGENT, GUARDIAN = "devprof-agent", "devprof-guard"
STARTED = "workload started"
KERNEL_THREAD_FLAG = 0x200000
RECORD_SAMPLE = 9

Process = namedtuple("Process", "pid name parent session")


def endless(program):
    """A command that never ends by itself, and has a child."""
    return ["sh", "-c", f'sleep 100000 & echo {STARTED}; exec "$0" 100000', program]


@contextlib.contextmanager
def one_cpu(guest):
    """On a busy machine, a second emulated CPU doubles the time that everything takes."""
    guest.sh(f"echo 0 >{SECOND_CPU}")
    try:
        yield guest
    finally:
        guest.sh(f"echo 1 >{SECOND_CPU}")


def parse_processes(stats):
    """The living programs among lines of /proc/PID/stat."""
    found = []
    for line in stats.splitlines():
        head, _, tail = line.rpartition(") ")
        pid, _, name = head.partition(" (")
        fields = tail.split()
        if head and fields[0] not in "ZX" and not int(fields[6]) & KERNEL_THREAD_FLAG:
            found.append(Process(int(pid), name, int(fields[1]), int(fields[3])))
    return found


class Watched:
    """A guest with settings that devprof must change: a hidden kernel, and governors. No guest has
    cpufreq, so a tmpfs stands in for it. `shell` is the board, or the phone."""

    SERVERS = ("adbd", "dropbear")

    def __init__(self, shell):
        self.shell = shell

    def __enter__(self):
        self._kptr_restrict = self.shell.sh(f"""set -e
            cat {KPTR_RESTRICT}; echo 2 >{KPTR_RESTRICT}
            mount -t tmpfs -o mode=755 cpufreq {CPUFREQ}
            for file in {' '.join(GOVERNORS)}; do
                mkdir ${{file%/*}}; echo ondemand >$file
                echo ondemand performance powersave >${{file%/*}}/scaling_available_governors
            done""")
        self._residents = {process.pid for process in self.processes()}
        return self

    def __exit__(self, *_):
        self.shell.sh(f"umount {CPUFREQ}; echo {self._kptr_restrict} >{KPTR_RESTRICT}")

    def processes(self):
        answer = self.shell.sh("echo $$; /sbin/busybox cat /proc/[0-9]*/stat; true")
        own, stats = answer.split("\n", 1)
        found = parse_processes(stats)
        session = next(process.session for process in found if process.pid == int(own))
        return [process for process in found if process.session != session]

    def strays(self):
        return [process for process in self.processes()
                if process.pid not in self._residents and process.name not in self.SERVERS]

    def settings(self):
        return self.shell.sh(f"cat {KPTR_RESTRICT} {' '.join(GOVERNORS)}").split("\n")

    def journals(self):
        return self.shell.sh("ls -d /run/devprof-journal-* /tmp/devprof-journal-*; true").split()

    def kill(self, *names):
        """Stops them all before it kills any, so that none can tidy up after another. Returns
        whether there were any."""
        return bool(self.shell.sh(f"pids=$(/sbin/busybox pidof {' '.join(names)}) && "
                                  "kill -STOP $pids && kill -KILL $pids && echo $pids; true"))

    def await_no_strays(self, timeout=60):
        try:
            wait_until(lambda: not self.strays(), "processes to end", timeout)
        except TimeoutError:
            raise AssertionError(f"stray processes: {self.strays()}") from None

    def assert_as_found(self):
        self.await_no_strays()
        assert self.settings() == AS_FOUND
        assert not self.journals()


def count_whole_samples(path):
    """Walks a recording without devprof's reader. One with no features runs to its end."""
    data = Path(path).read_bytes()
    at, size, _, _, features = struct.unpack_from("<4Q32s", data, 40)
    end = at + size if any(features) else len(data)
    samples = 0
    while at + 8 <= end:
        kind, _, length = struct.unpack_from("<IHH", data, at)
        if length < 8 or at + length > end:
            break
        samples += kind == RECORD_SAMPLE
        at += length
    return samples


def assert_reports_all(devprof, path, **options):
    """Checks that every whole sample in the file reports, and returns the report."""
    expected = count_whole_samples(devprof.folder / path)
    result = devprof("report", "--format", "json", "-i", path, status=(0, 5, 6), **options)
    if not expected:
        assert result.returncode != 0
        return None
    report = json.loads(result.stdout)
    assert report["samples"] == expected
    assert result.returncode == (5 if report["partial"] else 0)
    return report
