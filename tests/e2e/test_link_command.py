"""--local and --via."""
import signal

import pytest

from support.links import DRIVER, Terminal, check_link, drive
from support.process import wait_until

each_link = pytest.mark.parametrize("flags", [["--local"], ["--via", "env sh -c"]], ids=" ".join)


@each_link
def test_carries_commands(devprof, flags):
    check_link(devprof, flags, devprof.folder)


@each_link
def test_ctrl_c_does_not_reach_the_command(devprof, flags):
    with Terminal(devprof, "--survive-ctrl-c", *flags, "run", "echo ready; head -n 1") as terminal:
        terminal.job.wait_for("ready")
        terminal.type("\x03still here\n")
        assert terminal.job.wait().stdout == "ready\nstill here\n"


@each_link
def test_command_reads_end_of_file_when_the_host_is_killed(devprof, flags):
    job = devprof.start(*flags, "hold", "cat; touch ended",
                        "run", "while echo ready; do sleep 0.1; done", program=DRIVER)
    job.wait_for("ready")
    job.send_signal(signal.SIGKILL)
    wait_until((devprof.folder / "ended").exists, "the end of the command's input")


def test_via_may_prompt_and_then_leaves_the_terminal(devprof):
    via = "printf 'code? ' >/dev/tty; read code </dev/tty; code=$code sh -c"
    with Terminal(devprof, "--via", via, "run", "echo got $code; head -n 1") as terminal:
        terminal.answer("code? ", "42")
        terminal.job.wait_for("got 42")
        terminal.type("for the host\n")
        assert terminal.job.wait().stdout == "got 42\nfor the host\n"


def test_a_login_banner_is_dropped(devprof):
    result = drive(devprof, "--via", "printf 'Welcome\\nlast line'; sh -c", "capture", "echo x")
    assert result.stdout == "x\nstatus 0\n"


@pytest.mark.parametrize("via, status, message", [
    ("no-such-program", 3, "not found"),
    ("true", 3, "without running the shell line"),
    ("sh 'open", 2, "balanced quotes"),
    ("", 2, "--via needs a command"),
])
def test_bad_via(devprof, via, status, message):
    assert message in drive(devprof, "--via", via, "capture", "true", status=status).stderr


def test_upload_failures_are_explained(devprof):
    no_input = drive(devprof, "--via", "</dev/null sh -c", "upload", "/bin/sh", "copy", status=4)
    assert "passes no input" in no_input.stderr
    no_folder = drive(devprof, "--local", "upload", "/bin/sh", "missing/copy", status=4)
    assert "cannot write missing/copy" in no_folder.stderr


def test_a_stuck_command_meets_its_deadline(devprof):
    result = drive(devprof, "--local", "--timeout", "0", "capture", "exec sleep 1000", status=3)
    assert "did not finish" in result.stderr
