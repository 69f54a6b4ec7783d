"""Android's properties, apps and su, and doctor: real adbd and kernel, with stand-in tools."""
import json
import signal

import pytest

from support import perfdata
from support.android import Android
from support.faults import one_cpu
from support.phones import PhonesRunner
from support.process import wait_until
from support.reports import samples_by

DEBUGGABLE, PROFILEABLE, RELEASE = (f"com.lab.{kind}"
                                    for kind in ("debuggable", "profileable", "release"))
MANIFEST_CHANGE = '<profileable android:shell="true"/>'
JAVA_METHOD = "com.lab.Main.onCreate"
LAUNCH = ["--launch", "--duration", "1"]
LIFTED_ONCE = ["security.perf_harden 0", "security.perf_harden 1"]
USER_SPACE = ["-e", "cpu-clock:u", "--no-pull"]


@pytest.fixture(scope="module")
def installed(phones, workload):
    recording = perfdata.recording(
        [perfdata.comm(7, "app"), perfdata.mmap(7, 0, 0x1000, "/data/app/base.vdex"),
         *(perfdata.sample(7, time, 0x110) for time in range(1, 6))],
        features=perfdata.embedded_symbols("/data/app/base.vdex", [JAVA_METHOD]))
    program = workload("split", flags="-static")
    with one_cpu(phones):
        phones[0].plug("shell")
        with Android(phones, phones[0], program, recording) as android:
            yield android
    phones.reset()


@pytest.fixture
def android(installed):
    """Every test must leave the phone as it booted."""
    yield installed
    assert installed.end_apps() == installed.booted


@pytest.fixture
def devprof(phones, android, tmp_path, tmp_path_factory):
    """Unlike phones_devprof, this leaves adbd unrooted from one test to the next."""
    with PhonesRunner(phones, tmp_path, tmp_path_factory.mktemp("user")) as runner:
        runner.env["ANDROID_SERIAL"] = android.phone.serial
        yield runner


def verdicts(result):
    checks = json.loads(result.stdout)["checks"]
    assert all(check["next_step"] for check in checks.values() if check["allowed"] == "no")
    return {name: check["allowed"] for name, check in checks.items()}


def test_doctor_says_what_an_unrooted_phone_allows_and_leaves_no_agent(devprof, android):
    android.boot()
    android.phone.sh("rm -f /data/local/tmp/*")
    assert verdicts(devprof("doctor", "--json")).items() >= {
        "own_programs": "on demand", "whole_system": "no", "kernel_names": "no",
        "debuggable_apps": "yes", "profileable_apps": "yes", "release_apps": "no"}.items()
    assert android.phone.sh("ls -A /data/local/tmp") == ""
    assert android.calls("setprop") == []


def test_debuggable_app_is_launched_and_recorded_through_run_as(devprof, android):
    android.boot()
    result = devprof("record", "--app", DEBUGGABLE, *LAUNCH)
    assert "three_parts" in result.stdout
    assert "Android lets only root read /proc/kallsyms" in result.stderr
    assert android.calls("am") == [f"force-stop {DEBUGGABLE}", f"{DEBUGGABLE}/.Main$Inner"]
    assert android.calls("setprop")[:2] == ["debug.perf_event_mlock_kb 33792",
                                            "security.perf_harden 0"]


@pytest.mark.parametrize("verb, shown", [
    (["list", "cpu-clock"], "cpu-clock"),
    (["stat", "-e", "task-clock", "true"], "task-clock"),
    (["top", *USER_SPACE[:2], f"/data/app/{RELEASE}", "0.2"], "samples")])
def test_every_verb_that_opens_events_lifts_perf_harden(devprof, android, verb, shown):
    android.boot(api=28)
    result = devprof(*verb)
    assert shown in result.stdout + result.stderr
    assert android.calls("setprop") == LIFTED_ONCE


def test_a_collector_lifts_perf_harden_only_for_a_trace(devprof, android):
    android.boot(api=28)
    store = ["--store", "/tmp/store"]
    target = android.phone.start("exec setpriv --reuid shell --regid shell --clear-groups "
                                 "/sbin/usleep 600000000")
    try:
        devprof("collect", "start", *store, "-p", "usleep", "--duration", "0.1")
        assert "recorded" in devprof("collect", "once", "test", *store).stdout
        assert android.calls("setprop") == 2 * LIFTED_ONCE
    finally:
        target.kill()
        devprof("collect", "stop", *store)
        android.phone.sh("rm -rf /tmp/store")


def test_no_property_changes_where_selinux_decides(devprof, android):
    android.boot(paranoid=-1)
    assert devprof.record(*USER_SPACE, "--", f"/data/app/{RELEASE}", "0.1")["samples"]
    assert android.calls("setprop") == []


def test_whole_system_is_refused_in_androids_terms(devprof, android):
    android.boot(api=28)
    assert "Android lets only root record the whole" in devprof("record", "-a", status=4).stderr
    assert android.calls("setprop") == LIFTED_ONCE


def test_profileable_app_is_recorded_by_simpleperf(devprof, android):
    android.boot(app="idle")
    (devprof.folder / "perf.data").write_text("earlier")
    devprof.record("--app", PROFILEABLE, "--launch", "-F", "500", "--host-cmd", "true")
    assert samples_by(devprof.report(), "symbol") == {JAVA_METHOD: 5}
    assert android.calls("simpleperf")[0].startswith(
        f"record --app {PROFILEABLE} -f 500 -e cpu-clock:u -g ")
    assert (devprof.folder / "perf.data.old").read_text() == "earlier"


def test_killed_host_leaves_nothing_of_simpleperf(devprof, android):
    android.boot(app="idle")
    android.start_app(DEBUGGABLE)
    job = devprof.start("record", "--app", DEBUGGABLE, "--simpleperf")
    job.wait_for("Ctrl-C")
    assert "devprof-simpleperf" in android.state
    job.send_signal(signal.SIGKILL)
    wait_until(lambda: android.state == android.booted, "the properties to come back")
    wait_until(lambda: not android.phone.sh("/sbin/pidof simpleperf", status=None),
               "simpleperf to be reaped")


@pytest.mark.parametrize("api", [34, 30])
def test_release_app_gets_the_manifest_change(devprof, android, api):
    android.boot(api=api, paranoid=-1)
    result = devprof("record", "--app", RELEASE, "--launch", status=4)
    assert MANIFEST_CHANGE in result.stderr


@pytest.mark.parametrize("arguments, message", [
    (["com.lab.absent"], "is not installed"),
    ([DEBUGGABLE], "is not running; start it, or add --launch"),
    ([DEBUGGABLE, "--launch"], "Error: Activity not started"),
])
def test_app_that_cannot_be_had(devprof, android, arguments, message):
    android.boot(paranoid=-1, app="broken")
    assert message in devprof("record", *USER_SPACE, "--app", *arguments, status=4).stderr


def test_doctor_tells_of_what_a_dead_run_left_and_cleanup_restores_it(devprof, android):
    android.boot()
    job = devprof.start("record", *USER_SPACE, "--", "sleep", "100")
    wait_until((devprof.folder / "perf.data").exists, "the recording")
    android.phone.sh("/sbin/killall -KILL devprof-guard")
    job.send_signal(signal.SIGKILL)
    job.wait(255)
    android.phone.sh("/sbin/killall -KILL devprof-agent", status=None)
    left = android.state
    assert "perf_event_paranoid:1" in left
    assert "run 'devprof cleanup'" in devprof("doctor").stdout
    assert android.state == left
    assert "security.perf_harden to 1" in devprof("cleanup").stderr


@pytest.mark.parametrize("su, calls", [("aosp", ["-c", "0"]), ("terminal", ["-c"])])
def test_root_by_su(devprof, android, su, calls):
    android.boot(su=su)
    result = devprof("--root", "record", "-e", "cpu-clock:u", "--app", RELEASE, *LAUNCH)
    assert "three_parts" in result.stdout
    assert android.calls("su") == calls
    assert android.calls("setprop") == []


@pytest.mark.parametrize("su, status, message", [("denying", 4, "su -c: Permission denied"),
                                                 ("rewriting", 3, "bytes were changed")])
def test_bad_su_fails_loudly_after_one_attempt(devprof, android, su, status, message):
    android.boot(su=su)
    assert message in devprof("--root", "record", "-a", status=status).stderr
    assert android.calls("su") == ["-c"]


def test_init_lowers_kptr_restrict_where_root_may_not(devprof, android):
    android.boot(su="magisk")
    setting = "/proc/sys/kernel/kptr_restrict"
    android.phone.sh(f"mount --bind -o ro {setting} {setting}")
    try:
        devprof("--root", "pull-symbols", "--symfs", "symbols")
    finally:
        android.phone.sh(f"umount {setting}")
    assert android.calls("setprop") == [f"security.lower_kptr_restrict {value}"
                                        for value in ("1", "0", "")]
    assert "ffffffff" in (devprof.folder / "symbols/kallsyms").read_text()
