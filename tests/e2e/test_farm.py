"""Many devices at once, repeats and leases. Each --via device here is this machine."""
import json
import signal
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support.process import wait_until

SHELL = "sh -c"
# The lease is the machine's, so a test that is not about it must not wait for another run's.
UNLEASED = ["--lease", "off"]


def devices_of(folder):
    return {row["device"]: row
            for row in json.loads((folder / "summary.json").read_text())["devices"]}


def listing(tmp_path, **vias):
    (tmp_path / "devices").write_text(
        "".join(f"--name {name} --via '{via}'\n" for name, via in vias.items()))
    return ["--devices", "devices", "-o", "out"]


def test_devices_that_ask_together_pull_each_file_once(devprof, workload, tmp_path):
    result = devprof("record", *["--via", SHELL] * 8, "-o", "out", "--", workload("split"), "0.03")

    rows = devices_of(tmp_path / "out")
    assert len(rows) == 8 and result.stdout.count(" ok\n") == 8
    stored = json.loads(devprof("cache", "list", "--json").stdout)["bytes"]
    assert sum(row["pulled_bytes"] for row in rows.values()) == stored > 0
    for name, row in rows.items():
        assert devprof.report("-i", f"out/{name}/perf.data")["samples"] == row["samples"] > 0


def test_a_bad_device_costs_only_itself_and_a_bad_build_outranks_it(devprof, workload, tmp_path):
    line = f"{workload('split')} 0.03; echo $HEALTH; test $HEALTH = well"
    devices = {"good": "env HEALTH=well sh -c", "missing": "false"}
    result = devprof("record", *listing(tmp_path, **devices), *UNLEASED, "--", "sh", "-c", line,
                     status=3)
    assert "failed on 1 of 2 devices:\n  missing: " in result.stderr
    assert "well\n" in (tmp_path / "out/good/output.log").read_text()

    devprof("record", *listing(tmp_path, **devices, ill="env HEALTH=ill sh -c"), *UNLEASED, "--",
            "sh", "-c", line, status=7)
    assert {name: (row["status"], row["fault"]) for name, row in
            devices_of(tmp_path / "out").items()} == \
        {"good": (0, None), "missing": (3, "device"), "ill": (7, "build")}
    cases = ElementTree.parse(tmp_path / "out/junit.xml").iter("testcase")
    assert {case.get("name"): case[0].tag for case in cases} == \
        {"good": "system-out", "missing": "error", "ill": "failure"}
    notices = devprof("diff", "out", "out", status=5).stderr
    assert "ill is left out" in notices and "missing is left out" in notices

    devprof("record", *listing(tmp_path, good=devices["good"]), *UNLEASED, "--", "sh", "-c", line)
    assert "left out" not in devprof("diff", "out", "out").stderr


def test_a_device_that_hangs_is_stopped_at_its_deadline(devprof, tmp_path):
    flags = listing(tmp_path, hung='sh -c "echo $$ >pid; exec sleep 600"')
    assert "deadline" in devprof("record", *flags, "--timeout", "1", "--", "true", status=3).stderr
    command = Path("/proc", (tmp_path / "pid").read_text().strip(), "cwd")
    wait_until(lambda: not command.exists(), "the link's command to end")


def test_jobs_limits_the_devices_at_once_and_host_commands_know_theirs(devprof, workload, tmp_path):
    note = "echo start $DEVPROF_DEVICE >>order; sleep 0.1; echo end $DEVPROF_DEVICE >>order"
    devprof("record", *listing(tmp_path, a=SHELL, b=SHELL), *UNLEASED, "--jobs", "1", "--host-cmd",
            note, "--", workload("split"), "100", status=(0, 6))
    assert (tmp_path / "order").read_text() == "start a\nend a\nstart b\nend b\n"


def test_an_interrupt_keeps_the_recordings_and_says_so(devprof, tmp_path):
    job = devprof.start("record", *listing(tmp_path, a=SHELL, b=SHELL), *UNLEASED, "--jobs", "1",
                        "--", "sh", "-c", f"touch {tmp_path}/started; while :; do :; done")
    wait_until((tmp_path / "started").exists, "the workload")
    job.send_signal(signal.SIGTERM)
    job.wait(status=1)
    rows = devices_of(tmp_path / "out")
    assert rows["a"]["status"] == 5 and "interrupted" in rows["a"]["message"]
    assert "never started" in rows["b"]["message"]
    assert (tmp_path / "out/a/perf.data").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_device_file_as_people_save_it(devprof, tmp_path, encoding):
    text = ("List of devices attached\r\nA1\tdevice usb:1-1\r\n\r\n  # the rack\r\n"
            "B2\u00a0 # by the door\r\n-s A1\r\n../up --name summary.json\r\n../../up")
    (tmp_path / "devices").write_bytes(text.encode(encoding))
    devprof("record", "--devices", "devices", "-o", "out", "--", "true", status=3)
    assert list(devices_of(tmp_path / "out")) == ["A1", "B2", "summary.json-2", "up"]


def test_mistakes_are_refused_before_any_work(devprof, tmp_path):
    for text, cause in (("A\n\nB C", "line 3: a line names one device"), ("--via 'sh", "quote"),
                        ("--shh box", "--shh"), ("# none", "names no device")):
        (tmp_path / "devices").write_text(text)
        assert cause in devprof("record", "--devices", "devices", "-o", "out", "-a",
                                status=2).stderr
    for flags in (["--devices", "nowhere", "-o", "out"], ["--via", SHELL, "--local"],
                  ["--local", "--repeat", "2"], ["--local", "--lease", "maybe"],
                  ["--local", "--repeat", "2", "-o", "devices"]):
        devprof("record", *flags, "--", "true", status=2)
    assert not (tmp_path / "out").exists()


def test_a_lease_turns_away_or_holds_up_other_jobs_until_its_job_dies(devprof, workload):
    holder = devprof.start("--local", "record", "--lease", "wait", "-o", "held.data", "--", "sh",
                           "-c", "echo holding; exec sleep 600")
    holder.wait_for("holding")
    work = ["--local", "record", "--", workload("split"), "0.03"]
    assert "leased to another job" in \
        devprof(*work[:2], "--lease", "fail", *work[2:], status=3).stderr
    devprof(*work)
    waiter = devprof.start(*work[:2], "--lease", "wait", *work[2:])
    waiter.wait_for("waiting")
    assert waiter.running
    holder.send_signal(signal.SIGKILL)
    waiter.wait()


def test_repeats_gate_a_real_workload(devprof, workload, tmp_path):
    def record(folder, slowdown):
        devprof("--local", "record", "--repeat", "3", "-o", folder, "-e", "cpu-clock:u", "-F",
                "4000", "--call-graph", "fp", "--", workload("regress"), "12", slowdown)

    gate = ["diff", "before", "after", "--fail-above", "10"]
    record("before", "0")
    record("after", "300")
    assert "changed (regress)" in devprof(*gate, status=6).stderr

    (tmp_path / "after/run-03.data").rename(tmp_path / "after/run-04.data")
    record("after", "0")
    assert json.loads(devprof(*gate, "--format", "json").stdout)["after"]["runs"] == 3
    assert (tmp_path / "after/run-04.data.old").exists()
