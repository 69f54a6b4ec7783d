"""--root on a Linux device, through Debian's real sudo and su."""
import json

import pytest

from support import debian
from support.faults import one_cpu
from support.phones import PhonesRunner

PAM = "auth required pam_{}.so\naccount required pam_permit.so\nsession required pam_permit.so\n"


@pytest.fixture(scope="module")
def device(phones):
    """An adbd that is not root, with folders of its own for sudo's files."""
    phone = phones[1]
    with one_cpu(phones):
        phone.plug("shell")
        phone.sh("for d in /usr/sbin /usr/libexec; do mount -t tmpfs -o mode=755 sudo $d; done; "
                 "mkdir /etc/pam.d")
        yield phone
        phone.sh("umount -l /usr/sbin /usr/libexec; rm -r /etc/pam.d")
        phones.reset()


@pytest.fixture
def devprof(phones, device, tmp_path, tmp_path_factory):
    with PhonesRunner(phones, tmp_path, tmp_path_factory.mktemp("user")) as runner:
        runner.env["ANDROID_SERIAL"] = device.serial
        yield runner
    device.sh("rm -rf /usr/sbin/sudo /etc/sudoers /etc/pam.d/* /data/local/tmp/*")


def test_sudo(devprof, device):
    sudo = debian.unpack("sudo", debian.packages("sudo"))
    device.sh(f"install -m 4755 {sudo}/usr/bin/sudo /usr/sbin; cp -r {sudo}/usr/libexec/* "
              "/usr/libexec; cat >/etc/pam.d/sudo; echo 'shell ALL=(ALL) ALL' >/etc/sudoers",
              input=PAM.format("deny"))
    refusal = devprof("--root", "cleanup", status=4).stderr
    assert "a password is required" in refusal and "su -c" not in refusal

    device.sh("echo 'shell ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers")
    result = devprof("--root", "record", "-a", "-e", "cpu-clock:u", "--no-pull", "--",
                     "id", "-u", status=(0, 6))
    assert result.stdout.splitlines()[0] == "0"


def test_su_where_there_is_no_sudo(devprof, device):
    device.sh("cat >/etc/pam.d/su", input=PAM.format("permit"))
    found = json.loads(devprof("--root", "doctor", "--json").stdout)
    assert (found["uid"], found["android_api"]) == (0, None)
    assert [found["checks"][name]["allowed"] for name in ("whole_system", "tracepoints")] \
        == ["yes", "yes"]
    assert device.sh("ls -A /data/local/tmp") == ""
