"""The ADB link against AOSP's adbd and adb, over a real USB stack."""
import json
import subprocess

import pytest

from support.faults import one_cpu
from support.links import DRIVER, check_back_pressure, check_link, drive, noise, scripted_adbd
from support.process import wait_until

WHO = ("capture", "uname -n")


@pytest.fixture(scope="module", autouse=True)
def light_guest(phones):
    with one_cpu(phones):
        yield


def adb(runner, *args, **options):
    return runner(*args, program="adb", **options).stdout


def listed(runner):
    return {device["name"]: device
            for device in json.loads(runner("devices", "--json").stdout)["devices"]}


def start_server(runner):
    adb(runner, "start-server")
    wait_until(lambda: adb(runner, "devices").count("\tdevice") == 2, "the server's devices")


def start_echo(runner, phone):
    job = runner.start(*phone.flags, "run", "echo ready; cat", program=DRIVER,
                       stdin=subprocess.PIPE)
    job.wait_for("ready")
    return job


def test_usb_and_tcp(phones_devprof, phones):
    check_link(phones_devprof, phones[0].flags, phones[0].scratch)
    check_link(phones_devprof, ["--serial", phones[1].tcp_address], phones[1].scratch)
    check_back_pressure(phones_devprof, phones[0].flags, phones[0].scratch)


def test_uploads(phones_devprof, phones):
    """Some of these sizes end a USB transfer exactly on a packet."""
    actions = []
    for size in range(960, 1024):
        (phones_devprof.folder / f"{size}").write_bytes(noise(size))
        actions += ["upload", f"{size}", "/tmp/file"]
    result = drive(phones_devprof, *phones[0].flags, *actions,
                   "capture", "stat -c '%s %a' /tmp/file; rm /tmp/file",
                   "upload", "960", "/usr/file", status=4)
    assert result.stdout == "1023 555\nstatus 0\n"
    assert "Read-only" in result.stderr


def test_connections_in_a_row(phones_devprof, phones):
    result = drive(phones_devprof, *phones[0].flags, "--repeat", "10", "capture", "echo x")
    assert result.stdout == "x\nstatus 0\n" * 10


def test_reconnects_past_what_was_queued_for_a_killed_host(phones_devprof, phones):
    # The host dies while it is quiet. A kill between a header and its payload makes adbd start its
    # USB side anew, which this one does not survive.
    flood = ("echo up; until [ -e /tmp/go ]; do sleep 0.02; done; "
             "head -c 300000 /dev/zero; touch /tmp/sent; exec yes")
    job = phones_devprof.start(*phones[0].flags, "run", flood, program=DRIVER,
                               stdin=subprocess.PIPE)
    job.wait_for("up")
    job.kill()
    phones[0].sh("touch /tmp/go; until [ -e /tmp/sent ]; do sleep 0.02; done; rm /tmp/go /tmp/sent")
    assert drive(phones_devprof, *phones[0].flags, *WHO).stdout == "LAB0\nstatus 0\n"


def test_a_device_in_use_is_not_disturbed_until_it_is_unplugged(phones_devprof, phones):
    job = start_echo(phones_devprof, phones[0])
    assert drive(phones_devprof, *phones[1].flags, *WHO).stdout == "LAB1\nstatus 0\n"
    assert {name: (device["state"], device["link"])
            for name, device in listed(phones_devprof).items()} \
        == {"LAB0": ("busy", "usb"), "LAB1": ("device", "usb")}
    job.process.stdin.write(b"alive\n")
    job.process.stdin.flush()
    job.wait_for("alive")
    phones[0].unplug()
    assert "link was lost" in job.wait().stderr
    assert drive(phones_devprof, *WHO).stdout == "LAB1\nstatus 0\n"


def test_missing_rights(phones_devprof, phones):
    phones_devprof.drop_root()
    refusal = drive(phones_devprof, *phones[0].flags, cwd="/", status=3)
    assert 'ATTR{idVendor}=="18d1"' in refusal.stderr
    assert "LAB0    no permissions" in phones_devprof("devices", cwd="/").stdout


def test_goes_through_a_server_and_leaves_it_running(phones_devprof, phones):
    start_server(phones_devprof)
    server = phones.sh("pidof adb")
    check_link(phones_devprof, phones[0].flags, phones[0].scratch)
    assert listed(phones_devprof)["LAB1"]["link"] == "server"
    job = start_echo(phones_devprof, phones[0])
    phones[0].unplug()
    assert "link was lost" in job.wait().stderr
    assert phones.sh("pidof adb") == server


@pytest.fixture
def twins(phones, phones_devprof):
    """LAB1 calls itself LAB0, in its descriptor and in the copy that sysfs took of it."""
    descriptor = "/sys/kernel/config/usb_gadget/lab1/strings/0x409/serialnumber"
    copy = phones.sh("grep -lx LAB1 /sys/bus/usb/devices/*/serial")
    phones.sh(f"echo LAB0 | tee /tmp/serial >{descriptor} && mount --bind /tmp/serial {copy}")
    yield
    phones.sh(f"umount -l {copy} && rm /tmp/serial && echo LAB1 >{descriptor}")


@pytest.mark.usefixtures("twins")
def test_two_devices_share_a_serial(phones_devprof):
    def check(selectors_of):
        devices = listed(phones_devprof)
        complaint = drive(phones_devprof, "--serial", "LAB0", status=3).stderr
        assert len(devices) == 2 and all(name in complaint for name in devices)
        hosts = set()
        for name, selector in zip(devices, selectors_of(*devices.values())):
            result = drive(phones_devprof, "--serial", selector, "name", *WHO)
            shown, host = result.stdout.split()[:2]
            assert shown == name
            hosts.add(host)
        assert hosts == {"LAB0", "LAB1"}

    check(lambda first, second: [first["name"], second["usb_path"]])
    start_server(phones_devprof)
    check(lambda first, second: [f"transport:{first['transport_id']}", second["usb_path"]])


def test_the_real_adb_passes_the_scripted_adbd_with_our_key(phones_devprof):
    runner = phones_devprof
    key = runner.home / ".android/adbkey"
    with scripted_adbd(runner, "--auth", "--accept-when=/", "--root=restart", "--max-payload=4096",
                       "--no-shell-v2") as adbd:
        drive(runner, "--serial", adbd.address)
        ours = key.with_suffix(".pub").read_text()
        assert adb(runner, "pubkey", key).split()[0] == ours.split()[0]
        adb(runner, "connect", adbd.address)
        device = ["-s", adbd.address, "wait-for-device"]
        (runner.folder / "sent").write_bytes(noise(20_000))
        adb(runner, *device, "push", "sent", runner.folder / "kept")
        assert adb(runner, *device, "exec-out", "cat", "kept", text=False) == noise(20_000)
        assert adbd.stdout.count("prompt shown") == 1 and "signature accepted" in adbd.stdout
        assert drive(runner, "--serial", adbd.address, "--root", "capture", "echo x").stdout \
            == "x\nstatus -1\n"
        assert "restarted as root" in adbd.stdout
        assert "already running as root" in adb(runner, *device, "root")
