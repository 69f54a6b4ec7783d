"""What of ADB the lab's adbd and adb cannot show, against stand-ins."""
import contextlib
import json
import socketserver
import struct
import subprocess
import threading

import pytest

from support.links import DRIVER, check_back_pressure, check_link, drive, noise, scripted_adbd

HELLO = ("capture", "echo hello")
GREETED = "hello\nstatus 0\n"


def test_4_kib_payloads(devprof):
    with scripted_adbd(devprof, "--max-payload=4096") as adbd:
        check_link(devprof, ["--serial", adbd.address], devprof.folder, size=300_000)
        long_line = drive(devprof, "--serial", adbd.address, "capture", ":" * 5000, status=4)
        assert "4096 bytes" in long_line.stderr


def test_back_pressure(devprof):
    with scripted_adbd(devprof) as adbd:
        check_back_pressure(devprof, ["--serial", adbd.address], devprof.folder)


def test_without_shell_v2(devprof):
    data = noise(100_000)
    with scripted_adbd(devprof, "--max-payload=4096", "--no-shell-v2") as adbd:
        result = drive(devprof, "capture", "echo merged >&2; exit 3", "run", f"head -c {len(data)}",
                       input=data, text=False, env={"ANDROID_SERIAL": adbd.address})
    assert result.stdout == b"merged\nstatus -1\n" + data


def test_keys_and_the_prompt(devprof):
    key = devprof.home / ".android/adbkey"
    with scripted_adbd(devprof, "--auth", "--accept-when=accepted") as adbd:
        flags = ["--serial", adbd.address, *HELLO]
        job = devprof.start(*flags, program=DRIVER)
        job.wait_for("Allow USB debugging")
        assert job.running and key.stat().st_mode & 0o777 == 0o600
        (devprof.folder / "accepted").touch()
        assert job.wait().stdout == GREETED
        assert drive(devprof, *flags).stderr == ""

        vendor = devprof.folder / "vendor"
        vendor.mkdir()
        key.rename(vendor / "board.adb_key")
        for place in (vendor, vendor / "board.adb_key"):
            assert drive(devprof, *flags, env={"ADB_VENDOR_KEYS": f"missing:{place}"}).stderr == ""
        assert adbd.stdout.count("prompt shown") == 1

        key.write_text("damaged")
        assert str(key) in drive(devprof, *flags, status=1).stderr
        assert key.read_text() == "damaged"


@pytest.mark.parametrize("policy, restarts", [("restart", 1), ("held", 0)])
def test_root(devprof, policy, restarts):
    with scripted_adbd(devprof, f"--root={policy}") as adbd:
        assert drive(devprof, "--serial", adbd.address, "--root", *HELLO).stdout == GREETED
        assert adbd.stdout.count("restarted as root") == restarts


def test_root_refused(devprof):
    with scripted_adbd(devprof) as adbd:
        refusal = drive(devprof, "--serial", adbd.address, "--root", status=4)
    assert "production builds" in refusal.stderr


def header(command, arg0, arg1, size):
    word = int.from_bytes(command, "little")
    return struct.pack("<6I", word, arg0, arg1, size, 0, word ^ 0xffffffff)


@pytest.mark.parametrize("reply, message", [
    (header(b"STLS", 0x01000000, 0, 0), "adb pair"),
    (header(b"CNXN", 0x01000000, 4096, 1 << 30), "not the ADB protocol"),
    (header(b"CNXN", 0x01000000, 3, 0), "only 3 bytes"),
    (b"HTTP/1.1 400 Bad Request\r\n\r\n", "not the ADB protocol"),
], ids=["wireless", "huge", "tiny", "other"])
def test_peers_that_cannot_be_used(devprof, reply, message):
    with scripted_adbd(devprof, f"--reply={reply.hex()}") as adbd:
        assert message in drive(devprof, "--serial", adbd.address, status=3).stderr


def test_a_lost_link_ends_the_channel_with_a_reason(devprof):
    with scripted_adbd(devprof) as adbd:
        job = devprof.start("--serial", adbd.address, "run", "echo ready; cat", program=DRIVER,
                            stdin=subprocess.PIPE)
        job.wait_for("ready")
    assert "link was lost" in job.wait().stderr


OLD_LISTING = (
    "GOOD                   device usb:1-1 product:p model:Pixel_\x1b[2J device:d\n"
    "LOCKED                 unauthorized usb:1-2\n"
    "adb-R5 (2)._adb-tls-connect._tcp offline\n"
    "SHUT                   no permissions (user in plugdev group; are your udev rules wrong?); "
    "see [http://developer.android.com/tools/device.html] usb:1-3\n")


class OldServer(socketserver.StreamRequestHandler):
    """From before transport ids, features and shell_v2."""

    def handle(self):
        while length := self.rfile.read(4):
            request = self.rfile.read(int(length, 16)).decode()
            if request == "host:transport:usb:1-1":
                self.wfile.write(b"OKAY")
                continue
            replies = {"host:devices-l": f"OKAY{len(OLD_LISTING):04x}{OLD_LISTING}",
                       "exec:echo hello": "OKAYhello\n"}
            self.wfile.write(replies.get(request, "FAIL0007unknown").encode())
            break


@contextlib.contextmanager
def old_server(kind, address):
    with kind(address, OldServer) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server.server_address
        server.shutdown()


@pytest.fixture
def server_port(devprof):
    with old_server(socketserver.TCPServer, ("127.0.0.1", 0)) as (_, port):
        devprof.env["ADB_SERVER_SOCKET"] = f"tcp:{port}"
        yield port


def test_an_old_server_by_each_kind_of_address(devprof, server_port):
    with old_server(socketserver.UnixStreamServer, str(devprof.tmp / "s")) as path:
        for env in ({}, {"ADB_SERVER_SOCKET": f"tcp:localhost:{server_port}"},
                    {"ADB_SERVER_SOCKET": f"localfilesystem:{path}"},
                    {"ADB_SERVER_SOCKET": None, "ANDROID_ADB_SERVER_ADDRESS": "127.0.0.1",
                     "ANDROID_ADB_SERVER_PORT": server_port}):
            result = drive(devprof, "--serial", "GOOD", *HELLO, env=env)
            assert result.stdout == "hello\nstatus -1\n"
    assert "ADB_SERVER_SOCKET" in devprof("devices", env={"ADB_SERVER_SOCKET": "5037"},
                                          status=2).stderr


@pytest.mark.usefixtures("server_port")
def test_devices_explains_each_state(devprof):
    devices = {device["name"]: device
               for device in json.loads(devprof("devices", "--json").stdout)["devices"]}
    text = devprof("devices").stdout
    assert devices["GOOD"]["advice"] is None and devices["GOOD"]["link"] == "server"
    assert "Pixel_" in text and "\x1b" not in text
    for name, state, advice in (("LOCKED", "unauthorized", "Allow USB debugging"),
                                ("adb-R5 (2)._adb-tls-connect._tcp", "offline", "does not answer"),
                                ("SHUT", "no permissions", "/etc/udev/rules.d")):
        assert devices[name]["state"] == state and advice in devices[name]["advice"]
        assert advice in text
        assert advice in drive(devprof, "--serial", name, status=3).stderr
    assert "--serial GOOD" in drive(devprof, status=3).stderr
    assert "no device 'TYPO'" in drive(devprof, "--serial", "TYPO", status=3).stderr
