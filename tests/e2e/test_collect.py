"""The collector on this machine, where it samples only a process that the test started."""
import json
import os
import re
import shutil
import signal
import subprocess
import zipfile
from pathlib import Path

import pytest

from support import etm
from support.coresight import SINK_ID, StandIn
from support.execution import Execution, Image, run_under_qemu
from support.paths import ROOT
from support.process import Job, wait_until
from support.reports import assert_split, samples_by
from support.throttle import slow_link


class Collector:
    def __init__(self, devprof, store):
        self.devprof, self.store, self.flags = devprof, store, ["--local"]
        self.fetched = devprof.folder / "collected"

    def __call__(self, *args, **options):
        return self.devprof(*self.flags, "collect", "--store", self.store, *args, **options)

    def start(self, *args):
        return json.loads(self("start", "--json", *args).stdout)

    def status(self):
        return json.loads(self("status", "--json").stdout)

    def traces(self):
        return sorted(self.store.glob("*.trace"))


@pytest.fixture
def collect(devprof):
    collector = Collector(devprof, devprof.tmp / "store")
    yield collector
    collector.flags = ["--local"]
    collector("stop", status=None)


@pytest.fixture
def target(workload):
    with Job([workload("split"), "600"]) as job:
        yield ["-p", job.process.pid]


def test_from_start_to_bundle(devprof, collect, target):
    status = collect.start(*target, "--duration", "0.2", "--binary", "split")
    assert status["running"] and status["ready"] and 0 < status["next_run_in_seconds"] <= 600
    assert status["config"]["provider"] == "sampling"
    assert status["config"]["storage_limit"] == 512 << 20
    assert collect.store.stat().st_mode & 0o777 == 0o700
    assert collect("once", "first").stdout == "first: recorded\n"
    collect("once", "second")
    assert "stay for 'collect process': 2" in collect("stop").stdout
    assert {path.suffix for path in collect.store.iterdir()} <= {".trace", ".kernel", ""}
    assert not (collect.store / "agent").exists() and not collect.status()["running"]

    assert "Fetched 2 recordings" in collect("process").stdout
    assert not collect.store.exists()
    recordings = sorted(collect.fetched.glob("*.data"))
    merged = devprof.report("-i", "collected")
    assert merged["samples"] == sum(devprof.report("-i", path)["samples"] for path in recordings)
    assert merged["events"][0]["rows"][0]["symbol"] in ("three_parts", "one_part")
    assert "Collected as: first" in devprof("report", "--header-only", recordings[0]).stdout

    names = [devprof("collect", "report").stdout.strip() for _ in range(2)]
    assert names[0] != names[1]
    with zipfile.ZipFile(devprof.folder / names[0]) as bundle:
        assert json.loads(bundle.read("report.json"))["id"] + ".zip" == names[0]
        assert json.loads(bundle.read("config.json"))["binary"] == "split"
        profiles = [bundle.read(f"{path.stem}.folded") for path in recordings]
    assert b";main;three_parts " in b"".join(profiles)


def test_periodic_runs_add_up_to_the_right_profile(devprof, collect, target, perf):
    collect.start(*target, "--interval", "0.3", "--duration", "0.3", "-F", "10000")
    wait_until(lambda: len(collect.traces()) >= 3, "three runs")
    collect("stop")
    collect("process")
    assert_split(devprof.report("-i", "collected"))
    assert "split" in perf("script", "-F", "comm", "-i", min(collect.fetched.glob("*.data"))).stdout


def test_idle_collector_is_small_and_asleep(collect, target):
    process = Path(f"/proc/{collect.start(*target, '--duration', '0.05')['pid']}")

    def field(name):
        return re.search(rf"^{name}:\s+(\w+)", (process / "status").read_text(), re.M)[1]

    wait_until(lambda: "nanosleep" in (process / "wchan").read_text(), "the collector to sleep")
    switches = field("voluntary_ctxt_switches")
    collect("once", "other")
    collect.status()
    assert field("voluntary_ctxt_switches") == switches
    assert int(field("VmHWM")) < 2000 and field("Threads") == "1"


def test_logging_provider_and_a_second_start(collect):
    first = collect.start("--provider", "logging")["pid"]
    second = collect.start("--provider", "logging", "--interval", "0.05", "--duration", "0.01")
    assert second["pid"] != first
    collect("once", "by-hand")
    wait_until(lambda: collect("status").stdout.count("periodic: requested") >= 2, "two requests")
    assert any(line.endswith("by-hand: requested") for line in collect.status()["log"])
    assert not collect.traces()
    collect("stop")
    assert not collect.store.exists()
    assert "run 'collect start' first" in collect("once", "late", status=4).stderr


def test_storage_limit(collect, target):
    collect.start(*target, "--duration", "0.05")
    collect("once", "kept")
    used = collect.status()["used_bytes"]
    for limit in (used, used + 100):
        collect.start(*target, "--duration", "0.05", "--storage-limit", limit)
        assert "skipped at the storage limit" in collect("once", "more", status=4).stderr
        status = collect.status()
        assert (status["used_bytes"], status["recordings"]) == (used, 1)
        assert "skipped at the storage limit" in status["log"][-1]


def test_killed_fetch_and_damaged_trace_lose_nothing(devprof, collect, target):
    collect.start(*target, "--duration", "0.05")
    for tag in "abc":
        collect("once", tag)
    names = [path.stem for path in collect.traces()]
    # The link lets the trace through, and is then far too slow for the binaries.
    devprof("--local", "pull-symbols", status=None)
    job = devprof.start(*slow_link(20000), "collect", "process", "--store", collect.store)
    wait_until(lambda: list(collect.fetched.glob("*.data")), "the first recording")
    job.send_signal(signal.SIGKILL)
    job.wait(None)
    assert names[-1] in [path.stem for path in collect.traces()]

    last = collect.traces()[-1]
    whole = last.read_bytes()
    last.write_bytes(whole[:-1])
    assert f"{last.name}: it is damaged" in collect("process", status=5).stderr
    assert collect.traces() == [last]
    last.write_bytes(whole)
    collect("process")
    assert sorted(path.name for path in collect.fetched.iterdir()) == sorted(
        ["config.json", *(name + suffix for name in names for suffix in (".data", ".folded"))])
    assert not devprof.report("-i", "collected")["partial"]


def test_stores_that_are_refused(collect):
    collect.store.mkdir()
    (collect.store / "config").write_text("mine")
    for action in (["start", "--provider", "logging"], ["stop"]):
        assert "holds other files" in collect(*action, status=4).stderr
    assert (collect.store / "config").read_text() == "mine"

    open_to_all = collect.store / "open"
    open_to_all.mkdir()
    open_to_all.chmod(0o777)
    (collect.store / "link").symlink_to("open")
    refusal = collect("start", "--provider", "logging", "--store", collect.store / "link/store/",
                      status=4)
    assert f"another user can write to {open_to_all}," in refusal.stderr
    assert not list(open_to_all.iterdir())


def test_a_store_of_format_1_opens_and_a_newer_one_is_refused(devprof, collect):
    """The example came from `collect start -p PID -F 200 --duration 0.1` and `once example`."""
    shutil.copytree(ROOT / "tests/examples/collector-store-1", collect.store)
    files = sorted(collect.store.iterdir())
    (collect.store / "format").write_text("2\n")
    for action in (["status"], ["process"], ["stop"], ["start", "--provider", "logging"]):
        assert "store format 2, and this devprof reads 1; upgrade devprof" in collect(
            *action, status=4).stderr
    assert sorted(collect.store.iterdir()) == files

    (collect.store / "format").write_text("1\n")
    status = collect.status()
    assert status["recordings"] == 1 and status["config"]["duration_seconds"] == 0.1
    collect("process")
    assert samples_by(devprof.report("-i", "collected"), "comm", "dso") == {
        ("split", "/opt/example/split"): 6}


@pytest.mark.parametrize("words, complaint", [
    ([], "takes start, stop"),
    (["once"], "needs a TAG"),
    (["once", "../up"], "needs a TAG"),
    (["stop", "--interval", "5"], "not 'collect stop'"),
    (["start", "--interval", "0"], "at most --interval"),
    (["start", "--binary", "("], "regular expression"),
    (["start", "--provider", "x"], "etm, sampling or logging"),
    (["start", "--install", "x"], "systemd, busybox or android"),
    (["start", "--install", "busybox", "-p", "77"], "give -p a name"),
    (["report"], "holds no profiles"),
])
def test_usage(collect, words, complaint):
    assert complaint in collect(*words, status=2).stderr
    assert not collect.store.exists()


def test_etm_becomes_ready_and_gives_autofdo(devprof, collect, workload, tmp_path):
    assert "no cs_etm PMU" in collect("start", "--provider", "etm", "-p", "x", status=4).stderr
    assert not collect.store.exists()
    program = Image(workload("traced", "aarch64", "-static"))
    run = Execution(program, run_under_qemu(program.path))
    device = StandIn(tmp_path / "sys")
    collect.flags = device.flags
    with Job([workload("mapper"), program.path, program.code.address, program.code.size],
             stdin=subprocess.PIPE) as mapper:
        mapper.wait_for(".\n")
        pid = mapper.process.pid
        device.write({"cpu0/mgmt/trcauthstatus": "0x88"})
        status = collect.start("-p", pid, "--binary", "traced")
        os.kill(status["pid"], signal.SIGKILL)  # it cannot outlive the stand-in that started it
        assert status["config"]["provider"] == "etm" and not status["ready"]
        assert "disabled by firmware" in status["reason"]
        assert "disabled by firmware" in collect("once", "early", status=4).stderr

        device.write({"cpu0/mgmt/trcauthstatus": "0xcc"})
        device.offer([etm.framed(
            (etm.trace_id(0), etm.Encoder(traces_kernel=False).trace(run, pid).out))])
        collect("once", "ready")
        collect("process")
    assert {(event["sink"], event["kernel"]) for event in device.opened()} == {(SINK_ID, 0)}
    text = next(collect.fetched.glob("*_ready_*.autofdo")).read_text()
    assert int(text.split()[0]) > 10 and "->" in text and f"// {program.path}\n" in text


def test_record_waits_for_the_device_and_for_coresight(devprof, tmp_path):
    device = StandIn(tmp_path / "sys")
    device.write({"cpu0/mgmt/trcauthstatus": "0x88"})
    link = tmp_path / "link"
    link.write_text(f'#!/bin/sh\n[ -e {tmp_path}/up ] && exec {device.flags[1]} "$1"\n')
    link.chmod(0o700)
    job = devprof.start("--via", link, "record", "--wait-for-device", "--wait-ready",
                        "-e", "cs_etm//u", "--", "echo", "began")
    job.wait_for("waiting for the device")
    (tmp_path / "up").touch()
    job.wait_for("device not ready")
    device.write({"cpu0/mgmt/trcauthstatus": "0xcc"})
    assert "began" in job.wait(6).stdout


def test_waiting_does_not_repeat_a_refused_login(devprof, dropbear):
    dropbear.authorized_keys.write_text("")
    result = devprof(*dropbear.flags, "record", "--wait-for-device", "--", "true", status=3)
    assert "waiting" not in result.stderr
