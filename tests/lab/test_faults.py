"""The device is left as found, whatever happens. docs/device-safety.md makes these promises."""
import contextlib
import shlex
import signal

import pytest

from support import debian
from support.faults import (AGENT, AS_FOUND, CPUFREQ, GOVERNORS, GUARDIAN, HELD, STARTED, Watched,
                            assert_reports_all, count_whole_samples, endless, one_cpu)
from support.process import wait_until
from support.runner import Runner
from support.soak import BoardRig, Run

RECORD = ["record", "-e", "cpu-clock:u", "-F", "250"]
PLACES = ["/tmp", "/var/tmp", "/dev/shm", "/run", "/root"]
IDLE = ["sh", "-c", f"sleep 100000 & echo {STARTED}; wait"]


@pytest.fixture(scope="module", autouse=True)
def stuck_jobs(module_devprof, workload):
    """Links that stop for good, on this machine. They wait out their deadlines beside the other
    tests. Each lets through only so many bytes of what its device says."""
    def start(name, byte_count):
        (module_devprof.folder / name).write_text(
            f'sh -c "$1" | {{ stdbuf -o0 head -c {byte_count}; cat >/dev/null; }}\n'
            'exec sleep 600')
        return module_devprof.start("--via", f"sh {name}", *RECORD, "-o", f"{name}.data",
                                    workload("split"), "1000")

    module_devprof("--local", *RECORD, "--no-pull", "true", status=(0, 6))
    return {"login": start("login", 0), "shell": start("shell", 25),
            "recording": start("recording", 6000)}


@pytest.fixture(scope="module")
def board_arm64(board_arm64):
    with one_cpu(board_arm64):
        yield board_arm64


@pytest.fixture(scope="module")
def quick_ssh(board_arm64, module_devprof):
    """Through an open connection, which saves an emulated key exchange each time. Not the lab's
    own: dropbear can lose a command that starts just as another on that connection is killed."""
    control = board_arm64.folder / "control-devprof"
    ssh = [*board_arm64.ssh, f"-oControlPath={control}"]
    with module_devprof.start(*ssh[1:], "-M", "-N", "lab", program=ssh[0]):
        wait_until(control.exists, "an SSH login")
        yield shlex.join([*ssh, "lab"])


@pytest.fixture
def board(board_arm64, quick_ssh):
    with Watched(board_arm64) as watched:
        watched.flags = ["--via", quick_ssh]
        yield watched


def hold(devprof, device, output="perf.data", command=IDLE):
    job = devprof.start(*device.flags, *RECORD, "-o", output, "--governor", "performance",
                        *command)
    job.wait_for(STARTED)
    assert device.settings() == HELD
    return job


def leave_a_dead_run(devprof, device):
    job = hold(devprof, device)
    device.shell.sh(f"kill -STOP $(pidof {AGENT})")
    job.kill()
    device.kill(AGENT, GUARDIAN)
    device.await_no_strays()
    assert device.settings() == HELD


@contextlib.contextmanager
def mounted(device, how, places):
    device.sh(f"for d in {' '.join(places)}; do [ -e $d ] || mkdir -p $d; "
              f"mount {how} $d || exit; done")
    try:
        yield
    finally:
        device.sh(f"umount -l {' '.join(places)}")


def test_settings_come_back_after_success(devprof, board):
    result = devprof(*board.flags, *RECORD, "--governor", "performance", "--no-pull", "cat",
                     *GOVERNORS, status=(0, 6))
    assert result.stdout.startswith("performance\nperformance\n")
    assert board.settings() == AS_FOUND
    board.assert_as_found()


@pytest.mark.parametrize("number, statuses", [(signal.SIGINT, (0, 6)), (signal.SIGKILL, -9)])
def test_settings_come_back_after_a_signal_to_the_host(devprof, board, number, statuses):
    job = hold(devprof, board)
    job.send_signal(number)
    job.wait(statuses)
    board.assert_as_found()


@pytest.mark.parametrize("victims", [[AGENT], [AGENT, GUARDIAN]])
def test_settings_come_back_after_a_killed_agent(devprof, board, victims):
    job = hold(devprof, board)
    board.kill(*victims)
    job.wait(5)
    board.assert_as_found()


@pytest.mark.parametrize("victims", [[], [AGENT, GUARDIAN]])
def test_kptr_restrict_comes_back_after_a_death_in_mid_read(devprof, board, victims):
    # Opening this kallsyms never returns.
    board.shell.sh("rm -f /tmp/endless; mkfifo /tmp/endless")
    board.shell.sh("mount -o bind /tmp/endless /proc/kallsyms")
    try:
        job = devprof.start(*board.flags, "pull-symbols")
        wait_until(lambda: board.settings()[0] == "1", "kptr_restrict to be lowered")
        board.kill(*victims) if victims else job.kill()
        job.wait(3 if victims else -9)
    finally:
        board.shell.sh("umount -l /proc/kallsyms")
    board.assert_as_found()


def test_overlapping_jobs_share_a_setting_until_the_last_ends(devprof, board):
    first, second = hold(devprof, board, "first.data"), hold(devprof, board, "second.data")
    refusal = devprof(*board.flags, *RECORD, "--governor", "powersave", "true", status=4)
    assert "another devprof job holds" in refusal.stderr
    first.send_signal(signal.SIGINT)
    first.wait((0, 6))
    assert board.settings() == HELD
    second.kill()
    board.assert_as_found()


def test_a_setting_that_we_did_not_change_is_left_to_others(devprof, board):
    devprof(*board.flags, *RECORD, "--governor", "ondemand", "--no-pull", "sh", "-c",
            f"echo powersave >{GOVERNORS[0]}", status=(0, 6))
    assert board.settings() == ["2", "powersave", "ondemand"]


def test_the_next_run_undoes_a_dead_one(devprof, board):
    leave_a_dead_run(devprof, board)
    result = devprof(*board.flags, *RECORD, "--no-pull", "true", status=(0, 6))
    assert f"{GOVERNORS[0]} to ondemand" in result.stderr
    board.assert_as_found()


def test_cleanup_undoes_a_dead_run_and_removes_our_files(devprof, board):
    leave_a_dead_run(devprof, board)
    board.shell.sh("touch /tmp/devprof-upload-12345678 /tmp/devprof-notes")
    assert "Removed /tmp/devprof-agent-" in devprof(*board.flags, "cleanup").stdout
    board.assert_as_found()
    assert board.shell.sh("ls -d /tmp/devprof-*; rm /tmp/devprof-notes") == "/tmp/devprof-notes"


def test_a_setting_that_cannot_be_restored_gives_status_8(devprof, board):
    line = f"mount -o remount,ro {CPUFREQ}; exit 1"
    result = devprof(*board.flags, *RECORD, "--governor", "performance", "sh", "-c", line, status=8)
    assert "scaling_governor back to ondemand" in result.stderr
    result = devprof(*board.flags, *RECORD, "--no-pull", "true", status=(0, 6))
    assert "an earlier run left a setting changed" in result.stderr
    devprof(*board.flags, "cleanup", status=8)
    board.shell.sh(f"mount -o remount,rw {CPUFREQ}")
    devprof(*board.flags, "cleanup")
    board.assert_as_found()


def test_a_host_that_gives_up_at_the_start_ends_the_agent(devprof, board):
    (devprof.folder / "perf.data").write_text("earlier")
    (devprof.folder / "perf.data.old").mkdir()
    result = devprof(*board.flags, *RECORD, "--governor", "performance", *IDLE, status=1)
    assert "perf.data.old" in result.stderr
    assert (devprof.folder / "perf.data").read_text() == "earlier"
    board.assert_as_found()


@pytest.mark.parametrize("options", ["noexec", "ro", "size=16k"])
def test_an_unfit_tmp_is_passed_over(devprof, board_arm64, quick_ssh, options):
    with mounted(board_arm64, f"-t tmpfs -o {options} tmp", ["/tmp"]):
        result = devprof("--via", quick_ssh, *RECORD, "--no-pull", "sh", "-c",
                         "readlink /proc/$PPID/exe; rm $(readlink /proc/$PPID/exe)", status=(0, 6))
        assert result.stdout.startswith(("/var/tmp/devprof-agent-", "/dev/shm/devprof-agent-"))
        assert board_arm64.sh("ls /tmp") == ""


def test_with_no_fit_place_all_are_listed(devprof, board_arm64, quick_ssh):
    # Logging in needs /root, so it stays, as a read-only view.
    with mounted(board_arm64, "-t tmpfs -o noexec tmp", PLACES[:-1]), \
            mounted(board_arm64, "-o bind /root", ["/root"]):
        board_arm64.sh("mount -o remount,bind,ro /root")
        error = devprof("--via", quick_ssh, *RECORD, "true", status=4).stderr
        assert board_arm64.sh(f"find {' '.join(PLACES)} -name 'devprof-*'") == ""
    assert all(f"{place}: " in error for place in PLACES), error
    assert "TMPDIR" in error and "Permission denied" in error and "Read-only" in error


@pytest.fixture
def bare(devprof, board_arm64, quick_ssh):
    """Flags for a board whose only programs are those that a test puts in /tmp/bare."""
    (devprof.folder / "link").write_text(
        f'exec {quick_ssh} "PATH=/tmp/bare exec /tmp/bare/sh -c ${{1@Q}}"')
    with mounted(board_arm64, "-t tmpfs tmp", ["/tmp"]):
        yield ["--via", "bash link"]


def push_from_debian(board, debian_arch, package, program, name):
    folder = debian.unpack(f"{package}-{debian_arch}", debian.packages(package, debian_arch))
    board.push(folder / program, f"/tmp/bare/{name}")


@pytest.mark.parametrize("debian_arch", ["arm64", "armhf"])
def test_a_device_with_only_sh_and_cat(devprof, board_arm64, bare, debian_arch):
    push_from_debian(board_arm64, debian_arch, "dash", "bin/dash", "sh")
    push_from_debian(board_arm64, debian_arch, "coreutils", "bin/cat", "cat")
    result = devprof(*bare, *RECORD, "--no-pull", "cat", "/proc/self/comm", status=(0, 6))
    assert result.stdout.startswith("cat\n")


def test_only_sh_and_cat_and_no_dynamic_loader(devprof, board_arm64, bare):
    push_from_debian(board_arm64, "arm64", "bash-static", "bin/bash-static", "sh")
    board_arm64.sh("ln -s /bin/busybox /tmp/bare/cat")
    with mounted(board_arm64, "-o bind /dev/null", ["/lib/ld-*"]):
        assert "Removed /tmp/devprof-agent-" in devprof(*bare, "cleanup").stdout


@pytest.fixture
def reader(tmp_path, tmp_path_factory):
    with Runner(tmp_path, tmp_path_factory.mktemp("reader")) as runner:
        yield runner


def test_a_pulled_cable_leaves_a_partial_recording(phones_devprof, reader, phones, workload):
    file = reader.folder / "perf.data"
    with one_cpu(phones), Watched(phones[0]) as phone:
        phone.flags = phones[0].flags
        job = hold(phones_devprof, phone, command=endless(phones[0].push(workload("split"))))
        wait_until(lambda: file.exists() and count_whole_samples(file), "samples")
        phones[0].unplug()
        assert "is partial" in job.wait(5).stderr
        phone.assert_as_found()
    assert assert_reports_all(reader, file)["partial"]


def test_short_soak(devprof, board_arm64):
    """The one fault that it lacks is the pulled cable, above."""
    faults = [("kill the host", "finishing"), ("kill the agent", "starting"),
              ("stall the link", "recording"), ("fill the disk", "recording"),
              ("reboot", "recording")]
    with BoardRig(board_arm64, devprof) as rig:
        for number, (fault, phase) in enumerate(faults, 1):
            rig.run(Run(number, fault, "board", False, phase, 0.5, 0.1))


@pytest.mark.parametrize("stage, status, message", [
    ("login", 3, "no shell started in time"), ("shell", 3, "does not answer"),
    ("recording", 5, "nothing has arrived")])
def test_a_link_that_stops_for_good_meets_a_deadline(stuck_jobs, stage, status, message):
    assert message in stuck_jobs[stage].wait(status).stderr
