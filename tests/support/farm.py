"""One `record` over USB phones and an ARM board, with the last phone unplugged midway."""
import json
import shlex
import shutil

from support.process import run, wait_until
from support.workloads import build_workload

PROGRAM = "/tmp/farm-split"
BOOT_SECONDS = 600


def reach_board(devprof, phones, board):
    """Guests cannot see each other, so the board's port is forwarded into the phones' guest.
    Returns the board's line for a device file."""
    port = board.endpoint.port
    run([*phones.ssh, "-O", "forward", "-R", f"{port}:127.0.0.1:{port}", "lab"])
    key = shutil.copy(board.endpoint.key, devprof.folder)
    known_hosts = shutil.copy(board.endpoint.known_hosts, devprof.folder)
    # The guest's root does not own what this machine's user shares.
    phones.sh(f"cp {shlex.quote(key)} /tmp/board-key && chmod 600 /tmp/board-key")
    return shlex.join(["--name", "board", "--ssh", f"root@127.0.0.1:{port}", "--ssh-option",
                       "IdentityFile=/tmp/board-key", "--ssh-option",
                       f"UserKnownHostsFile={known_hosts}"])


def record_with_one_unplugged(devprof, phones, board):
    """Checks the outcome, and returns the summary's rows by device."""
    for device in (*phones, board):
        device.push(build_workload("split", device.arch), PROGRAM)
    doomed = phones[len(phones) - 1]
    doomed.sh("touch /tmp/doomed")
    (devprof.folder / "devices").write_text(reach_board(devprof, phones, board))
    line = f"{PROGRAM} 0.5; test ! -e /tmp/doomed || {{ echo midway; exec {PROGRAM} 600; }}"

    job = devprof.start("record", "--all", "--devices", "devices", "-o", "out", "-e", "cpu-clock:u",
                        "-F", "100", "--", "sh", "-c", line)
    log = devprof.folder / "out" / doomed.serial / "output.log"
    wait_until(lambda: not job.running or log.exists() and "midway" in log.read_text(),
               "the recording", BOOT_SECONDS)
    doomed.sh("rm /tmp/doomed")
    doomed.unplug()
    result = job.wait(status=5, timeout=BOOT_SECONDS)

    summary = json.loads((devprof.folder / "out/summary.json").read_text())
    rows = {row["device"]: row for row in summary["devices"]}
    assert f"failed on 1 of {len(phones) + 1} devices:\n  {doomed.serial}: " in result.stderr, \
        result.stderr
    assert summary["fault"] == "device", summary
    for name, row in rows.items():
        recording, = row["runs"]
        assert recording["partial"] == (name == doomed.serial), row
        assert name == doomed.serial or row["outcome"] == "ok" and row["samples"], row
    stored = sum(path.stat().st_size for path in (devprof.cache / "store/binaries").iterdir())
    assert sum(row["pulled_bytes"] for row in rows.values()) == stored, (result.stdout, stored)
    return rows
