"""The collector on a board that keeps a disk, across boots that each move the kernel."""
import json
import re
from collections import defaultdict

from support.board import Board
from support.process import wait_until
from support.reports import samples_by

STORE = "/var/lib/devprof-collect"
SCRIPT = "/etc/init.d/S20devprof-collect"
# Puts /var/lib and /etc/init.d on the disk, and runs the scripts there as Buildroot's rcS does.
SETUP = """set -e
mount -t ext4 /dev/vda /data
for folder in /var/lib /etc/init.d; do
    mkdir -p /data$folder $folder
    mount -o bind /data$folder $folder
done
for script in /etc/init.d/S??*; do
    [ ! -f $script ] || $script start
done
"""


class BoardWithInit(Board):
    def _add_userland(self, files):
        super()._add_userland(files)
        files.add_file("/etc/setup", SETUP)


def await_runs(board, *tags):
    """Gives the boot's part in the names of its traces."""
    boot = board.sh("cut -c-8 /proc/sys/kernel/random/boot_id")
    wait_until(lambda: all(f"_{tag}_{boot}" in board.sh(f"ls {STORE}") for tag in tags), str(tags))
    return boot


def check_a_bare_board_with_little_room(collect, board):
    """The new /var hides the disk, and has no lib."""
    board.sh("mount -t tmpfs -o size=400k none /var")
    collect("start", "-F", "100", "--duration", "0.1")
    assert "half of the disk's free space" in collect("once", "full", status=4).stderr
    collect("stop")
    board.sh("umount /var")


def check_other_init_systems(collect, board):
    assert "outlast a reboot" in collect("start", "--provider", "logging", "--install", "busybox",
                                         "--store", "/tmp/store", status=4).stderr
    board.sh("mkdir -m 1777 /data/tmp")
    assert "could swap" in collect("start", "--provider", "logging", "--install", "busybox",
                                   "--store", "/data/tmp/store", status=4).stderr
    board.sh("mkdir -p /etc/systemd/system/multi-user.target.wants")
    collect("start", "--provider", "logging", "--install", "systemd")
    assert f"ExecStart={STORE}/agent collect {STORE} boot" in board.sh(
        "cat /etc/systemd/system/multi-user.target.wants/devprof-collect.service")
    collect("stop")
    assert not board.sh(f"find /etc/systemd ! -type d; ls -d {STORE} /tmp/store /data/tmp/*; true")


def test_two_boots_without_a_host(devprof, workload, tmp_path):
    with BoardWithInit("arm64", disk=tmp_path / "disk") as board:
        def collect(*args, flags=board.flags, **options):
            return devprof(*flags, "collect", *args, **options)

        check_other_init_systems(collect, board)
        check_a_bare_board_with_little_room(collect, board)
        board.push(workload("kernel_hash", board.arch), "/data/kernel_hash")
        board.sh("printf '#!/bin/sh\\n/data/kernel_hash 600 >/dev/null 2>&1 &\\n' >/etc/init.d/S10a"
                 "; chmod +x /etc/init.d/S10a")
        collect("start", "--install", "busybox", "--interval", "1", "-F", "200")
        refusal = collect("stop", "--store", STORE, flags=board.user_flags, status=4)
        assert "belongs to user 0" in refusal.stderr

        board.reboot()
        boots = {await_runs(board, "boot", "periodic"): board.sh("grep -m1 _stext /proc/kallsyms")}
        # Frozen in the middle of a trace, so that the cut finds it there.
        finished = board.sh(
            f"cd {STORE}; until [ -e trace.part ] && killall -q -STOP devprof-agent && "
            "[ -e trace.part ]; do killall -q -CONT devprof-agent; sleep 0.1; done; "
            "ls *.trace").split()
        board.boot()
        boots[await_runs(board, "boot", "periodic")] = board.sh("grep -m1 _stext /proc/kallsyms")
        assert len(set(boots.values())) == 2

        status = json.loads(collect("status", "--json").stdout)
        assert status["running"] and status["init_file"] == SCRIPT
        peak = board.sh(f"grep VmHWM /proc/{status['pid']}/status")
        assert int(re.search(r"\d+", peak)[0]) < 2000
        board.sh(f"{SCRIPT} stop")
        wait_until(lambda: not board.sh(f"ls /proc/{status['pid']}/exe -L; true"), "its end")
        board.sh("killall kernel_hash")
        collect("stop")
        collect("process")
        assert not board.sh(f"ls -d {STORE} {SCRIPT}; true")

    fetched = tmp_path / "collected"
    assert all((fetched / name).with_suffix(".data").exists() for name in finished)
    hottest = defaultdict(set)
    for path in fetched.glob("*.data"):
        _, tag, boot = re.split("_", path.stem.rpartition("-")[0])
        if boot in boots:
            report = devprof.report("-i", path, "--comms", "kernel_hash")
            hottest[boot, tag].add(samples_by(report, "symbol").most_common(1)[0][0])
    assert hottest == {(boot, tag): {"wp512_process_buffer"}
                       for boot in boots for tag in ("boot", "periodic")}
    assert "el0_svc" in devprof("report", "-i", fetched, "--format", "folded").stdout
