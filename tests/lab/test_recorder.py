"""What needs root or a kernel's settings: the whole system, tracepoints, limits, clusters."""
import contextlib
import json
import re

import pytest

from support.reports import samples_by

PMUS = "/sys/bus/event_source/devices"
CPUFREQ = "/sys/devices/system/cpu/cpufreq"
# Copying stacks is slow under emulation.
LIGHTLY = ["--call-graph", "none", "-F", "200"]


@contextlib.contextmanager
def changed(board, change, undo):
    board.sh(change)
    try:
        yield
    finally:
        board.sh(undo)


def sysctl(board, name, value):
    path = f"/proc/sys/kernel/{name}"
    return changed(board, f"echo {value} >{path}", f"echo {board.sh(f'cat {path}')} >{path}")


def paranoid(board, level):
    return sysctl(board, "perf_event_paranoid", level)


def stand_in(board, folder, files):
    writes = "".join(f"; mkdir -p $(dirname {name}); echo '{text}' >{name}"
                     for name, text in files.items())
    return changed(board, f"set -e; mount -t tmpfs none {folder}; cd {folder}{writes}",
                   f"umount {folder}")


@pytest.fixture
def devprof(module_devprof):
    """One cache, so that kallsyms is captured once."""
    return module_devprof


@pytest.fixture
def board(board_arm64):
    return board_arm64


@pytest.fixture
def shapes(board, workload):
    return board.push(workload("shapes", board.arch, flags="-pthread"))


def cpus_of(devprof, symbol):
    counts = samples_by(devprof.report("--sort", "cpu,symbol"), "cpu", "symbol")
    return {int(cpu) for cpu, name in counts if name == symbol}


def test_whole_system_with_a_cpu_that_comes_back(devprof, board, shapes):
    online = "/sys/devices/system/cpu/cpu1/online"
    with changed(board, "true", f"echo 1 >{online}"):
        devprof.record(*board.flags, "-a", "-e", "cpu-clock", *LIGHTLY, "--", "sh", "-c",
                       f"echo 0 >{online}; echo 1 >{online}; taskset 2 {shapes} threads 1 0.5")
    assert cpus_of(devprof, "in_late_thread") == {1}
    assert "swapper" in samples_by(devprof.report(), "comm")


def test_chosen_cpus_and_every_cluster(devprof, board, shapes):
    """Two stand-in PMUs of one CPU each, whose events are really the software clock."""
    both = ["--", "sh", "-c", f"taskset 1 {shapes} threads 1 0.1 & "
                              f"taskset 2 {shapes} threads 1 0.1; wait"]
    files = {f"{pmu}/{name}": text for cpu, pmu in enumerate(["cpu_core", "cpu_atom"])
             for name, text in {"type": 1, "cpus": cpu, "events/ticks": "event=0",
                                "format/event": "config:0-7"}.items()}
    with stand_in(board, PMUS, files):
        for flags, cpus in ((["-e", "ticks"], {0, 1}), (["-e", "r0"], {0, 1}),
                            (["-e", "cpu_atom/ticks/"], {1}), (["-e", "ticks", "-C", "0"], {0})):
            devprof.record(*board.flags, *flags, *LIGHTLY, *both)
            assert cpus_of(devprof, "in_thread") == cpus, flags


def test_more_events_than_counters(devprof, board, shapes):
    pmu = board.sh(f"ls {PMUS} | grep armv8").strip()
    events = ["-e", ",".join(f"{pmu}/event=0x11,name=c{i}/" for i in range(10))]
    command = ["--", shapes, "threads", "1", "0.3"]
    counts = json.loads(devprof(*board.flags, "stat", "--json", *events, *command)
                        .stdout.splitlines()[-1])["events"]
    # On a busy machine the guest rotates seldom, and one event may keep its counter throughout.
    assert 0 < min(event["running_percent"] for event in counts) < 99
    assert max(event["mean"] for event in counts) < 1.5 * min(event["mean"] for event in counts)
    shown = devprof(*board.flags, "record", "-c", "20000000", "--call-graph", "none", *events,
                    *command).stdout
    shares = [int(share) for share in re.findall(r"Running time of c\d: .*\((\d+)%", shown)]
    assert len(shares) == 10 and min(shares) < 99 and max(shares) > 0


def test_tracepoints_open_in_perf(devprof, perf, new_perf, board):
    devprof.record(*board.flags, "-e", "sched:sched_process_ex*", "--call-graph", "fp", "--",
                   "sh", "-c", "/bin/true; /bin/true; :")
    for tool in (devprof, perf, new_perf):
        shown = tool("script", "-i", devprof.folder / "perf.data").stdout
        assert shown.count("filename=/bin/true") == 2


def test_time_blocked_beside_time_running(devprof, board, shapes):
    devprof.record(*board.flags, "--off-cpu", "-F", "200", "--", shapes, "naps", "20")
    running, blocked = devprof.report("--children")["events"]
    assert (running["name"], blocked["name"]) == ("cpu-clock", "off-cpu")
    [row] = [row for row in blocked["rows"] if row["symbol"] == "napping"]
    assert row["children_percent"] > 50


def test_a_wait_ends_when_sampling_pauses(devprof, board, shapes):
    """The shell sleeps across `disable`, and its waking is never seen."""
    line = "echo disable >/tmp/ctl & sleep 3"
    devprof.record(*board.flags, "--off-cpu", "--control", "fifo:/tmp/ctl", "-F", "200", "--",
                   "sh", "-c", f"({shapes} naps 1; {line}); :")
    times = [float(time) for time in devprof("script", "-G", "-F", "time").stdout.split(":")[:-1]]
    longest = max(map(int, devprof("script", "-G", "-F", "period", "-e", "off-cpu").stdout.split()))
    assert 0 < longest / 1e9 < max(times) - min(times) + 1


def test_a_vmlinux_of_another_build_is_told_of(devprof, board, shapes):
    devprof.record(*board.flags, *LIGHTLY, "--", shapes, "faults", "2000")
    assert "--vmlinux is not used" in devprof("report", "--vmlinux", "/bin/ls").stdout


def test_governor_and_conditions(devprof, board, shapes):
    policy = {"policy0/scaling_governor": "powersave", "policy0/scaling_cur_freq": 1800000,
              "policy0/scaling_available_governors": "powersave performance"}
    zones = {"thermal_zone0/type": "battery", "thermal_zone0/temp": 90000,
             "thermal_zone1/type": "cpu-thermal", "thermal_zone1/temp": 41500}
    governor = f"cat {CPUFREQ}/policy0/scaling_governor"
    with stand_in(board, CPUFREQ, policy), stand_in(board, "/sys/class/thermal", zones):
        assert "powersave performance" in devprof(*board.flags, "record", "--governor", "turbo",
                                                  "true", status=4).stderr
        result = devprof(*board.flags, "record", "--governor", "performance", *LIGHTLY, "--", "sh",
                         "-c", f"{governor}; {shapes} threads 1 0.05")
        assert result.stdout.startswith("performance\n") and board.sh(governor) == "powersave"
    header = devprof("report", "--header").stdout
    assert re.search(r"frequency at end *: policy0 1800 MHz \(performance\)", header)
    assert re.search(r"Temperature at start *: 41.5 C", header)


def test_no_pmu(devprof, board_armhf):
    """The default falls back, and an event that was asked for does not."""
    result = devprof(*board_armhf.flags, "record", "--no-pull", "--", "sh", "-c", "ls -R /lib | wc")
    assert "sampling cpu-clock instead" in result.stderr
    refused = devprof(*board_armhf.flags, "record", "-e", "cycles", "true", status=4)
    assert "no PMU" in refused.stderr


def test_limits_of_an_ordinary_user(devprof, board, shapes):
    record = [*board.user_flags, "record", "-e", "cpu-clock"]
    command = ["--", shapes, "threads", "2", "0.3"]
    with paranoid(board, 3):
        assert "paranoid is 3, and this needs 2" in devprof(*record, *command, status=4).stderr
    with paranoid(board, 2):
        assert "paranoid is 2, and this needs 0" in devprof(*record, "-a", status=4).stderr
        refused = devprof(*record, "-m", "64M", *command, status=4).stderr
        assert re.search(r"locked-memory limit is \d+ KiB.*mlock_kb is 516", refused)
        result = devprof(*record, "--json", "-F", "200", *command)
    summary = json.loads(result.stdout.splitlines()[-1])
    assert "user space only" in result.stderr and summary["lost"] == 0
    assert re.search(r"start_thread;in_thread|libc.*;in_thread",
                     devprof("report", "--format", "folded").stdout)


def test_a_hidden_kallsyms_is_explained_and_never_stored(devprof, board, shapes, tmp_path):
    with paranoid(board, 1), sysctl(board, "kptr_restrict", 2):
        result = devprof(*board.user_flags, "record", *LIGHTLY, "--", shapes, "faults", "2000",
                         env={"DEVPROF_CACHE": str(tmp_path)})
    assert "kernel.kptr_restrict is 2); use --root" in result.stderr
    assert list(tmp_path.glob("store/binaries/*")) and not list(tmp_path.glob("**/kallsyms"))
