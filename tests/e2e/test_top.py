"""`top` on this machine. tests/lab/test_top.py watches a board."""
import re
import signal

import pytest

from support.binaries import put
from support.process import wait_until
from support.terminal import Terminal

FAST = ["--local", "top", "-e", "cpu-clock:u", "--interval", "0.1"]


@pytest.mark.parametrize("ending, status", [
    ("\x03", 0), (signal.SIGTERM, 0), (signal.SIGHUP, -signal.SIGHUP)])
def test_the_terminal_is_restored(devprof, workload, ending, status):
    with Terminal(devprof, *FAST, "--", workload("split"), "100") as terminal:
        terminal.wait_for("three_parts")
        if isinstance(ending, str):
            terminal.press(ending)
        else:
            terminal.job.send_signal(ending)
        terminal.finish(status)
    assert not list(devprof.tmp.glob("devprof-top*"))


def test_keys_and_resizing_change_the_view_and_names_stay_text(devprof, workload, tmp_path):
    program = put(workload("split"), tmp_path / "\x1b[2J\n漢字")
    with Terminal(devprof, *FAST, "-g", "--", program, "100") as terminal:
        terminal.wait_for(lambda text: re.search(r"\d% +0\.\d\d% .* main\n", text))
        terminal.press("c ")
        screen = terminal.wait_for(lambda text: "(paused)" in text and "Total" not in text)
        assert re.search(r"%  \\x1b\[2J\\x0a漢字  .* \[\.\] three_parts\n", screen)
        terminal.press("s")
        terminal.wait_for(lambda text: "Shared Object" in text and "Symbol" not in text)
        terminal.resize(30, 8)
        terminal.wait_for(lambda text: text.startswith("local") and "\nq quit" in text)
        terminal.press("q")
        terminal.finish()


def test_old_samples_leave_but_a_daemon_keeps_its_dead_parents_mappings(devprof, workload):
    """The shell's first child spins, and the daemon is a fork of one that has long exited."""
    daemon = "while kill -0 $$; do :; done"
    line = f"{workload('split')} 0.2; ( ({daemon}) & ); exec sleep 100"
    job = devprof.start(*FAST, "--window", "0.3", "--", "sh", "-c", line)

    def tables_since_the_program():
        return job.stdout.rpartition("three_parts")[2].split("local: ")[1:-1]
    job.wait_for("three_parts")
    # More steps than the two seconds for which an ended process is kept.
    wait_until(lambda: sum(" dash " in table for table in tables_since_the_program()) > 22,
               "the daemon alone")
    assert not any("[unknown]" in table for table in tables_since_the_program())
    job.send_signal(signal.SIGINT)
    job.wait()


def test_a_short_command_gets_one_table_and_its_failure_is_told(devprof, workload):
    result = devprof("--local", "top", "-d", "60", "--", "sh", "-c",
                     f"{workload('split')} 0.05; exit 3", status=7)
    assert result.stdout.count("three_parts") == 1 and "\x1b" not in result.stdout


@pytest.mark.parametrize("flags", [["-d", "0"], ["--window", "1e9"], ["--sort", "srcline"]])
def test_bad_options(devprof, flags):
    devprof("--local", "top", *flags, "--", "true", status=2)
