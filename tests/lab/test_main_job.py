"""The main job against real peers: adbd over USB, and dropbear on ARM kernels."""
import contextlib

import pytest

from support.board import Board
from support.main_job import FLAT, assert_perf_agrees, check_nothing_is_pulled_twice, check_split
from support.paths import ROOT
from support.reports import samples_by

KPTR_RESTRICT = "/proc/sys/kernel/kptr_restrict"


@contextlib.contextmanager
def full_sample_rate(device):
    """The kernel finds emulated interrupts slow, and would lower its limit to 250 Hz."""
    device.sh("sysctl -w kernel.perf_event_max_sample_rate=100000 "
              "kernel.perf_cpu_time_max_percent=0")
    try:
        yield
    finally:
        device.sh("sysctl -w kernel.perf_cpu_time_max_percent=25")


def agents_on(device):
    """Each copy of the agent, with what an upload would change."""
    size = (ROOT / f"build/agent-{device.arch}").stat().st_size
    return device.sh(f"find /data /tmp /var /run /dev/shm /root -type f -size {size}c "
                     "-exec stat -c '%n %i %y' {} +")


def check_main_job(devprof, device, workload):
    program = device.push(workload("split", device.arch))
    with full_sample_rate(device):
        check_split(devprof, device.flags, program)

    agents = agents_on(device)
    assert agents
    check_nothing_is_pulled_twice(devprof, device.flags, program)
    assert agents_on(device) == agents


def test_over_ssh(devprof, each_board, workload):
    check_main_job(devprof, each_board, workload)


def test_over_usb(phones_devprof, phones, workload):
    check_main_job(phones_devprof, phones[0], workload)


def test_symbols_can_be_pulled_afterwards_into_a_folder(phones_devprof, devprof, phones, workload):
    phone = phones[1]
    phones_devprof.record(*phone.flags, "--no-pull", "--", phone.push(workload("split")), "0.5")
    assert "three_parts" not in samples_by(devprof.report(*FLAT), "symbol")
    phones_devprof(*phone.flags, "pull-symbols", "-i", "perf.data", "--symfs", "symfs")
    assert "three_parts" in samples_by(devprof.report("--symfs", "symfs", *FLAT), "symbol")


def test_an_unknown_serial_is_a_missing_device(phones_devprof):
    result = phones_devprof("--serial", "ABSENT", "record", "--", "true", status=3)
    assert "ABSENT" in result.stderr
    assert result.stderr.count("devprof: ") == 1


@pytest.mark.parametrize("call_graph", ["fp", "dwarf"])
def test_stock_perf_gives_the_same_counts(devprof, board_arm64, workload, call_graph):
    split, kernel_hash = (board_arm64.push(workload(name, board_arm64.arch))
                          for name in ("split", "kernel_hash"))
    symfs = devprof.folder / "symfs"
    devprof.record(*board_arm64.flags, "--call-graph", call_graph, "--symfs", symfs,
                   "--", "sh", "-c", f"{split} 0.2 && {kernel_hash} 0.2")
    assert_perf_agrees(devprof, symfs)


def assert_kernel_and_module_are_named(devprof, recording):
    report = devprof.report("-i", recording, *FLAT)
    (dso, symbol), _ = samples_by(report, "dso", "symbol").most_common(1)[0]
    assert symbol == "wp512_process_buffer" and "wp512" in dso
    stacks = devprof("report", "-i", recording, "--format", "folded").stdout.splitlines()
    assert any("vfs_write" in stack and "hash_sendmsg" in stack and symbol in stack
               for stack in stacks)


def test_hidden_kernel_names_resolve_for_each_boot(devprof, workload):
    def record(board, recording):
        """Returns where this boot's kernel starts."""
        start = board.sh("grep -m1 -w _stext /proc/kallsyms")
        board.sh(f"echo 2 >{KPTR_RESTRICT}")
        program = board.push(workload("kernel_hash", board.arch))
        devprof.record(*board.flags, "-o", recording, "--", program, "1")
        assert board.sh(f"cat {KPTR_RESTRICT}") == "2"
        return start

    with Board("arm64") as board:
        old_start = record(board, "old.data")
        board.reboot()
        assert record(board, "new.data") != old_start
    for recording in ("old.data", "new.data"):
        assert_kernel_and_module_are_named(devprof, recording)
