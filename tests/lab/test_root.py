"""--root on a Linux device, through Debian's real sudo and su."""
import json

import pytest

from support import debian

PAM = "auth required pam_{}.so\naccount required pam_permit.so\nsession required pam_permit.so\n"


@pytest.fixture
def device(phones, phones_devprof):
    """An adbd that is not root, with folders of its own for sudo's files."""
    phone = phones[1]
    phone.plug("shell")
    phone.sh("for d in /usr/sbin /usr/libexec; do mount -t tmpfs -o mode=755 sudo $d; done; "
             "mkdir /etc/pam.d")
    phones_devprof.env["ANDROID_SERIAL"] = phone.serial
    yield phone
    phone.sh("umount -l /usr/sbin /usr/libexec; rm -rf /etc/pam.d /etc/sudoers /data/local/tmp/*")


def test_sudo(phones_devprof, device):
    sudo = debian.unpack("sudo", debian.packages("sudo"))
    device.sh(f"install -m 4755 {sudo}/usr/bin/sudo /usr/sbin; cp -r {sudo}/usr/libexec/* "
              "/usr/libexec; cat >/etc/pam.d/sudo; echo 'shell ALL=(ALL) ALL' >/etc/sudoers",
              input=PAM.format("deny"))
    refusal = phones_devprof("--root", "cleanup", status=4).stderr
    assert "a password is required" in refusal and "su -c" not in refusal

    device.sh("echo 'shell ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers")
    result = phones_devprof("--root", "record", "-a", "-e", "cpu-clock:u", "--no-pull", "--",
                            "id", "-u", status=(0, 6))
    assert result.stdout.splitlines()[0] == "0"


def test_su_where_there_is_no_sudo(phones_devprof, device):
    device.sh("cat >/etc/pam.d/su", input=PAM.format("permit"))
    found = json.loads(phones_devprof("--root", "doctor", "--json").stdout)
    assert (found["uid"], found["android_api"]) == (0, None)
    assert [found["checks"][name]["allowed"] for name in ("whole_system", "tracepoints")] \
        == ["yes", "yes"]
    assert device.sh("ls -A /data/local/tmp") == ""
