"""The lab's own promises, on which the other tests rest."""
import signal
from pathlib import Path

import pytest

from support.paths import ROOT
from support.process import Job, run, wait_until

RUN = ROOT / "tests/lab/run"


def children_of(pid):
    return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


def is_alive(pid):
    try:
        return "zombie" not in Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_run_passes_input_output_and_status_and_leaves_nothing_running():
    script = 'sleep 600 & echo $!; $LAB_SH "uname -m; cat; echo trouble >&2; exit 42"'
    result = run([RUN, "board=arm64", "sh", "-c", script], input="given", status=42)
    straggler, *output = result.stdout.split()
    assert output == ["aarch64", "given"]
    assert result.stderr.endswith("trouble\n")
    assert not is_alive(straggler)


def test_killing_run_ends_the_emulator():
    with Job([RUN, "board=arm64", "true"]) as job:
        def emulators():
            return [pid for pid in children_of(job.process.pid)
                    if "qemu" in run(["cat", f"/proc/{pid}/comm"], status=None).stdout]
        emulator, = wait_until(emulators, "QEMU to start")
        job.send_signal(signal.SIGKILL)
        wait_until(lambda: not is_alive(emulator), "QEMU to end")


def test_a_phone_has_files_that_only_it_can_see(phones, phones_devprof, workload):
    program = phones[0].push(workload("split"), "/data/local/tmp/only-here")
    phones[0].run(f"{program} 0.01")
    phones[1].run(f"test -e {program}", status=1)
    phones_devprof("-e", program, program="test", status=1)


def test_a_signal_reaches_a_command_in_the_guest(phones_devprof):
    job = phones_devprof.start("-c", "trap 'exit 9' INT; echo up; while sleep 0.1; do :; done",
                               program="sh")
    job.wait_for("up")
    job.send_signal(signal.SIGINT)
    job.wait(status=9)


def test_the_arm64_board_runs_32_bit_programs_for_its_unprivileged_user(board_arm64, workload):
    program = board_arm64.push(workload("split", "armv7"), "/tmp/split32")
    assert board_arm64.sh(f"{program} 0.01 && id -u", user="user") == "1000"


@pytest.mark.parametrize("name", ["openssh", "dropbear"])
def test_a_loopback_server_lets_the_real_client_in(request, name):
    server = request.getfixturevalue(name)
    options = [f"-o{option}" for option in server.options]
    result = run(["ssh", "-F", "none", *options, "-p", server.port, f"{server.user}@127.0.0.1",
                  "echo $HOME"])
    assert result.stdout == f"{server.home}\n"
