"""What the tests of links share. They drive tools/link_driver.c."""
import contextlib
import os
import pty
import random
import select
import subprocess
from pathlib import Path

from support.paths import TOOLS
from support.process import TIMEOUT_SECONDS

DRIVER = TOOLS / "link_driver"
SCRIPTED_ADBD = Path(__file__).with_name("scripted_adbd.py")


def drive(runner, *args, **options):
    return runner.tool(DRIVER.name, *args, **options)


def noise(size):
    return random.Random(size).randbytes(size)


def check_link(runner, flags, folder, size=3 << 20):
    """What every link with a full shell protocol must do. `folder` is on the device."""
    data = noise(size)
    (runner.folder / "script").write_bytes(b"#!/bin/sh\necho ran; exit\n" + data[:200_000])
    target = f"{folder}/it's here"
    output = drive(
        runner, *flags,
        "capture", "echo 'a  b' \"$((1 + 1))\"; echo oops >&2; exit 3",
        "capture", "cat",
        "upload", "script", target, "capture", f'"{target}"; wc -c <"{target}"; rm -f "{target}"',
        # A channel that nobody reads holds up no other, and neither does a flood on stderr.
        "hold", "exec cat /dev/zero",
        "run", "head -c 300000 /dev/zero >&2; exec cat",
        "drop", "capture", "echo after",
        input=data, text=False).stdout
    assert output == (b"a  b 2\nstatus 3 oops\nstatus 0\nran\n200025\nstatus 0\n"
                      + data + b"after\nstatus 0\n")


def check_back_pressure(runner, flags, folder):
    """An unread channel stops its command, while three times as much passes on another."""
    result = drive(
        runner, *flags, "hold", f"head -c 12M /dev/zero && touch {folder}/overrun",
        "run", "head -c 36M /dev/zero", "run", f"ls {folder}/overrun >&2",
        stdout=subprocess.DEVNULL)
    assert "No such file" in result.stderr


@contextlib.contextmanager
def scripted_adbd(runner, *arguments):
    """Gives a Job with an `address`, and fails if a client broke the protocol."""
    with runner.start("-IS", SCRIPTED_ADBD, *arguments, program="/usr/bin/python3") as job:
        job.wait_for(" listens")
        job.address = job.stdout.split()[0]
        yield job
        assert "BREACH" not in job.stdout and "Traceback" not in job.stderr, job.describe()


class Terminal:
    """The driver, with a controlling terminal to type on. Its stdin is that terminal too."""

    def __init__(self, runner, *args):
        self._master, self._slave = pty.openpty()
        self.screen = ""
        self._seen = 0
        # A session's leader gains a controlling terminal by opening one.
        self.job = runner.start("-c", f'exec "$0" "$@" <{os.ttyname(self._slave)}', DRIVER, *args,
                                program="sh")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.job.kill()
        os.close(self._master)
        os.close(self._slave)

    def type(self, text):
        os.write(self._master, text.encode())

    def answer(self, prompt, text):
        while prompt not in self.screen[self._seen:]:
            with open(os.pidfd_open(self.job.process.pid)) as ended:
                ready, _, _ = select.select([self._master, ended], [], [], TIMEOUT_SECONDS)
            assert self._master in ready, f"no {prompt!r} in {self.screen!r}: {self.job.describe()}"
            self.screen += os.read(self._master, 4096).decode()
        self._seen = len(self.screen)
        self.type(text + "\n")
