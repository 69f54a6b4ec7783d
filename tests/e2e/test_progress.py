"""Progress shows on a terminal, leaves nothing behind there, and stays out of logs."""
import os
import re
import select
import signal

import pyte

from support.process import wait_until

RECORDING = rb"recording [\d.]+ s, [1-9]\d* samples, \d+ a second, \d+ lost"


def test_recording_and_pulling_show_progress_only_on_a_terminal(devprof, workload):
    master, slave = os.openpty()
    shown = bytearray()

    def has_shown(pattern):
        while select.select([master], [], [], 0)[0]:
            shown.extend(os.read(master, 1 << 16))
        return re.search(pattern, shown)

    record = ["--local", "record", "-e", "cpu-clock:u", "--", workload("split")]
    with open(master), open(slave):
        job = devprof.start(*record, "100", stderr=slave)
        wait_until(lambda: has_shown(RECORDING), "the recording's progress")
        job.send_signal(signal.SIGINT)
        wait_until(lambda: has_shown(b"") and not job.running, "the end")
        job.wait()
        assert has_shown(rb"pulling file \d+, [\d.]+ MB in all: /")
    screen = pyte.Screen(40, 24)
    pyte.ByteStream(screen).feed(bytes(shown))
    assert not re.search("a second|pulling file", "".join(screen.display))
    assert not set(devprof(*record, "0.3").stderr) & set("\r\x1b")
