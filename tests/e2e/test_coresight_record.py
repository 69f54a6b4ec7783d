"""Recording CoreSight trace: the real agent and host, with a stand-in for sysfs and the driver."""
import json
import re
import shutil
import subprocess

import pytest

from support import etm
from support.coresight import SINK_ID, StandIn
from support.execution import KERNEL_BASE, Execution, Image, run_under_qemu
from support.process import wait_until
from support.workloads import build_workload

FAST = ["--etm-flush-interval", "10"]


@pytest.fixture
def device(tmp_path):
    return StandIn(tmp_path / "sys")


@pytest.fixture(scope="module")
def run():
    program = Image(build_workload("traced", "aarch64", "-static"))
    return Execution(program, run_under_qemu(program.path))


def start(devprof, device, run, *flags):
    """Gives the job, and the pid of a process that has the traced program mapped."""
    code = run.program.code
    job = devprof.start(*device.flags, "record", "--json", *flags, "--", build_workload("mapper"),
                        run.program.path, code.address, code.size, stdin=subprocess.PIPE)
    job.wait_for(".\n")
    return job, int(re.search(r"pid (\d+)", job.stdout)[1])


def finish(job, status=0):
    job.process.stdin.close()
    return job.wait(status)


def user_trace(run, pid):
    return etm.framed((etm.trace_id(0), etm.Encoder(traces_kernel=False).trace(run, pid).out))


def addresses(tool, *flags):
    return [int(line, 16) for line in
            tool("script", "--itrace=i1i", "-F", "ip", *flags).stdout.splitlines()]


def doctors_line(devprof, device):
    return re.search("CoreSight trace +(.*)", devprof(*device.flags, "doctor").stdout)[1]


@pytest.mark.parametrize("change, reason", [
    ({"cpu0/trcidr/trcidr1": "0x4100f322"}, "CPU 0 is older than version 4"),
    ({"cpu0/trcidr/trcidr0": None, "cpu0/mgmt/etmcr": "0x1"}, "CPU 0 is older than version 4"),
    ({"cpu0/trcidr/trcidr0": None}, "CPU 0 has not appeared"),
    ({"cpu0/trcidr/trcidr2": "0x20001008"}, "no context id"),
    ({"cpu0/trcidr/trcidr2": "0x488", "format/contextid": "config:15"}, "no context id"),
    ({"cpu0/mgmt/trcauthstatus": "0x88"}, "disabled by firmware (TRCAUTHSTATUS is 0x88)"),
    ({"sinks/tmc_etr0": None, "sinks/tmc_etr1": None}, "no ETR or TRBE sink"),
])
def test_device_that_is_not_ready(devprof, device, change, reason):
    device.write(change)
    refusal = devprof(*device.flags, "record", "-e", "cs_etm//", "--", "true", status=4).stderr
    listed = json.loads(devprof(*device.flags, "list", "--json", "trace").stdout.splitlines()[-1])
    for text in (refusal, "\n".join(listed["notes"]), doctors_line(devprof, device)):
        assert "driver present, device not ready" in text and reason in text
    assert not device.log and not (devprof.folder / "perf.data").exists()


def test_list_and_doctor(devprof, device):
    assert re.fullmatch(r"cs_etm// +trace\n", devprof(*device.flags, "list", "cs_etm").stdout)
    assert re.fullmatch(f"yes +{device.cpus} trace units, into tmc_etr0",
                        doctors_line(devprof, device))
    shutil.rmtree(device.pmu)
    assert re.match("no +no driver: ", doctors_line(devprof, device))
    assert "CoreSight: no driver" in devprof(*device.flags, "list", "cs_etm").stderr


@pytest.mark.parametrize("flags", [[], ["--per-thread"]], ids=["per-cpu", "per-thread"])
def test_trace_arrives_whole(devprof, perf, new_perf, device, run, flags):
    """The third fragment wraps around the end of the AUX area."""
    job, pid = start(devprof, device, run, "-e", "cs-etm:u", "-m", ",1", *FAST, *flags)
    fragment = user_trace(run, pid)
    assert 2 * len(fragment) < 4096 < 3 * len(fragment)
    device.offer([fragment] * 3)
    device.wait_for_trace(3)
    finish(job)

    truth = [chain[0] for chain in run.chains() if chain[0] < KERNEL_BASE]
    assert addresses(devprof) == addresses(perf) == addresses(new_perf) == 3 * truth
    rows = devprof.report("--children")["events"][0]["rows"]
    assert {"main", "descend"} <= {row["symbol"] for row in rows}
    assert device.opened() == [
        {"pid": pid, "cpu": cpu, "config": etm.ATTR_CONTEXT_ID | etm.ATTR_TIMESTAMPS,
         "sink": SINK_ID, "period": 1, "kernel": 0, "exec": 1}
        for cpu in ([-1] if flags else range(device.cpus))]
    name, nanoseconds = (device.root / "power/wake_lock").read_text().split()[:2]
    assert (device.root / "power/wake_unlock").read_text() == f"{name}\n" and int(nanoseconds) > 0


def test_truncated_trace(devprof, device, run):
    job, pid = start(devprof, device, run, "-e", "cs_etm//u", "--aux-buffer-size", "100K", *FAST)
    fragment = user_trace(run, pid)
    device.offer([fragment, fragment * 100])
    device.wait_for_trace(2)
    summary = json.loads(finish(job).stdout.splitlines()[-1])
    assert "trace 1 aux=131072" in device.log
    assert "a full AUX buffer 1 times" in summary["quality"]["notes"][0]
    whole = sum(chain[0] < KERNEL_BASE for chain in run.chains())
    assert devprof.report("--itrace=i1i")["samples"] // whole == 1 + 131072 // len(fragment)


def test_size_limit_leaves_a_whole_file(devprof, device, run):
    job, pid = start(devprof, device, run, "-e", "cs_etm//u", "--size-limit", "50K", *FAST)
    device.offer([user_trace(run, pid), user_trace(run, pid) * 100])
    assert "stopped at the size limit" in job.wait().stderr
    assert not devprof.report()["partial"]


def test_control_starts_and_stops_the_trace(devprof, device, run):
    job, pid = start(devprof, device, run, "-e", "cs_etm//u", "-D", "-1", "--control",
                     f"fifo:{devprof.folder}/control", "--etm-flush-interval", "100000")
    device.offer([user_trace(run, pid)])
    assert "enable" not in device.log and not device.opened()[0]["exec"]
    (devprof.folder / "control").write_text("enable\n")
    wait_until(lambda: "enable" in device.log, "the trace to start")
    (devprof.folder / "control").write_text("disable\n")
    device.wait_for_trace(1)
    finish(job)
    assert device.log.count("enable") == device.cpus


def test_trbe_is_never_stopped_to_flush(devprof, device, run):
    device.write({"sinks/trbe0": "0x3", "format/contextid": "config:15"})
    job, _ = start(devprof, device, run, "-e", "cs_etm/cycacc/u", *FAST)
    wait_until(lambda: device.log.count("enable") > 2 * device.cpus, "some flushes")
    assert "disable" not in device.log
    finish(job, status=6)
    assert (device.opened()[0]["sink"], device.opened()[0]["config"]) == \
        (0, etm.ATTR_TIMESTAMPS | 1 << 15 | 1 << 12)


def test_filters_and_sink(devprof, device):
    devprof(*device.flags, "record", "-e", "cs_etm/@tmc_etr1/u", "--filter",
            "filter /bin/app, filter 0x10 / 32 @ /bin/lib,start 0xffff0000", "--", "true", status=6)
    assert device.opened()[0]["sink"] == 2
    assert device.log.count("filter 0/0x7fffffff@/bin/app,filter 0x10/32@/bin/lib,"
                            "start 0xffff0000") == device.cpus


@pytest.mark.parametrize("flags, status, message", [
    (["--filter", "filter main @ /bin/app"], 2, "cannot read the filter"),
    (["--filter", "filter 0x10@/bin/app"], 2, "cannot read the filter"),
    (["--filter", ",".join(["filter /a"] * 4)], 4, "only 3 address filters"),
    (["--aux-buffer-size", "2G"], 2, "at most 1 GiB"),
    (["-e", "cpu-clock"], 2, "must be the only event"),
    (["-e", "cs_etm/@none/"], 4, "no sink 'none'"),
])
def test_bad_options(devprof, device, flags, status, message):
    assert message in devprof(*device.flags, "record", "-e", "cs_etm//", *flags, "--", "true",
                              status=status).stderr
