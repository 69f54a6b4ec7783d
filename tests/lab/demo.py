"""`make demo`: profiles SQLite on the emulated arm64 board, over SSH."""
import os
import shlex
import subprocess
import sys

from support.board import Board
from support.paths import BUILD, DEVPROF, ROOT
from support.programs import INPUTS, build_sqlite

FOLDER = BUILD / "demo"
RECORDING = (FOLDER / "perf.data").relative_to(ROOT)
PAGE = RECORDING.with_name("profile.html")
# Few enough for an emulator.
ORDERS = 25000


def devprof(*args):
    words = [str(word) for word in (DEVPROF.relative_to(ROOT), *args)]
    print(f"\n$ {shlex.join(words)}", flush=True)
    if status := subprocess.call(words, cwd=ROOT):
        sys.exit(status)


def main():
    FOLDER.mkdir(parents=True, exist_ok=True)
    os.environ["DEVPROF_CACHE"] = str(FOLDER / "cache")
    script = FOLDER / "orders.sql"
    script.write_text((INPUTS / "database.sql").read_text().replace("700000", str(ORDERS)))
    program = build_sqlite()

    print("Booting an arm64 board under QEMU", flush=True)
    with Board("arm64") as board:
        devprof(*board.flags, "record", "-e", "cpu-clock", "-o", RECORDING, "--",
                board.push(program), board.push(script))
    print("\nThe board is off. Reports need only the recording and the cache.")
    devprof("report", "-i", RECORDING, "--stdio", "--children", "--call-graph", "none",
            "--percent-limit", "3")
    devprof("report", "-i", RECORDING, "-o", PAGE)
    print(f"\nOpen {PAGE} in a browser, for the flame graph and the timeline.")
    print(f"For more: DEVPROF_CACHE={RECORDING.parent}/cache {DEVPROF.relative_to(ROOT)} "
          f"report -i {RECORDING} -g")


main()
