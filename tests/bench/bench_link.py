"""Reading a large file through a link, against the link's usual client."""
import shlex
import time

from bench.harness import SECONDS, TIMEOUT_SECONDS
from support.board import Board
from support.links import DRIVER
from support.phones import Phones

BLOCK_BYTES, BLOCKS = 1_000_000, 100
LARGE = "/tmp/large"


def make_large_file(device):
    device.sh(f"head -c {BLOCK_BYTES} /dev/urandom >{LARGE}.block; "
              f"for i in $(seq {BLOCKS}); do cat {LARGE}.block; done >{LARGE}")


def bench_usb(bench):
    """100 MB over the lab's USB link"""
    with Phones(1) as phones:
        make_large_file(phones[0])

        def in_guest(line, server):
            def contender():
                phones.sh("adb wait-for-device" if server else "phone reset")
                started = time.perf_counter()
                size = phones.sh(f"{line} </dev/null && stat -c %s /tmp/copy && rm /tmp/copy",
                                 timeout=TIMEOUT_SECONDS)
                return {SECONDS: time.perf_counter() - started, "work": int(size)}
            return contender

        ours = f"{shlex.quote(str(DRIVER))} run 'cat {LARGE}' >/tmp/copy"
        # Compression would only slow adb down on these bytes.
        bench.compare({"devprof": in_guest(ours, server=False),
                       "adb pull": in_guest(f"adb pull -Z {LARGE} /tmp/copy >&2", server=True),
                       "via server": in_guest(ours, server=True)},
                      {"adb pull": 1}, work="bytes")


def bench_ssh(bench):
    """100 MB from the arm64 board"""
    def size(output):
        return output.stat().st_size

    with Board("arm64") as board:
        make_large_file(board)
        options = [f"-o{option}" for option in board.endpoint.options]
        ssh = ["ssh", "-F", "none", *options, "-p", board.endpoint.port, "root@127.0.0.1"]
        bench.compare({"devprof": bench.timed([DRIVER, *board.flags, "run", f"cat {LARGE}"], size),
                       "ssh cat": bench.timed([*ssh, f"cat {LARGE}"], size)},
                      {"ssh cat": 1}, work="bytes")
