"""`top` in a terminal, against a board over SSH."""
import re

from support.process import wait_until
from support.terminal import LEAVE_SCREEN, Terminal

SETTING = "/proc/sys/kernel/kptr_restrict"


def test_top_names_what_starts_while_it_runs_and_leaves_the_board_as_found(devprof, workload,
                                                                           board_arm64):
    board = board_arm64
    program = board.push(workload("split", board.arch))
    found = board.sh(f"cat {SETTING}; echo 2 >{SETTING}").strip()
    try:
        with Terminal(devprof, *board.flags, "top", "-e", "cpu-clock", "-F", "200", "-d", "0.2",
                      "--window", "1", rows=40) as terminal:
            terminal.wait_for(lambda text: re.search(r"\[kernel.kallsyms\] +\[k\] [a-z_]+\n", text))
            with board.start(f"exec {program} 100"):
                terminal.wait_for(lambda text: re.search(
                    r"split +\[\.\] three_parts\n(.*\n)*.* one_part\n", text))
                terminal.press("q")
                terminal.finish()
        assert b"three_parts" in terminal.output.split(LEAVE_SCREEN)[1]
        assert board.sh(f"cat {SETTING}").strip() == "2"
        wait_until(lambda: "devprof" not in board.sh("ls -l /proc/[0-9]*/exe 2>&1 || true"),
                   "the agents to end")
    finally:
        board.sh(f"echo {found} >{SETTING}")
