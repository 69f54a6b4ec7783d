"""An x86-64 guest in which AOSP's adbd serves USB devices LAB0, LAB1, ... over dummy_hcd.

devprof runs in the same guest, from this machine's /usr and checkout."""
import shlex
from pathlib import Path

from support import debian
from support.guest import SCRIPTS, Guest, Shell, qemu_path
from support.paths import DOWNLOADS, ROOT
from support.runner import Runner
from support.ssh import servers_folder

MOST_PHONES = 32
# Clear of 5555 to 5585, where an adb server looks for emulators.
FIRST_TCP_PORT = 5600
GUEST_PATH = "/sbin/lab:/usr/sbin:/usr/bin:/sbin"
ADB_PACKAGES = ("adbd adb android-libbase android-libboringssl android-libcutils android-liblog "
                "android-libziparchive")


def adb_folder():
    return debian.unpack("adb", debian.packages(ADB_PACKAGES, suite="bookworm-backports")
                         + debian.packages("libprotobuf32"))


class Phone(Shell):
    """One adbd, with a /data and a /tmp of its own. All phones share the guest's kernel."""

    arch = "x86_64"
    scratch = "/data/local/tmp"

    def __init__(self, guest, number):
        self._guest, self._number = guest, number
        self.serial = f"LAB{number}"
        self.flags = ["--serial", self.serial]
        self.tcp_address = f"127.0.0.1:{FIRST_TCP_PORT + number}"

    def command(self, line, user="root"):
        assert user == "root", "use su inside the line"
        return self._guest.command(f"exec phone sh {self._number} {shlex.quote(line)}")

    def unplug(self):
        self._guest.sh(f"phone unplug {self._number}")

    def plug(self, user="root"):
        """Restarts adbd as `root` or `shell`, and waits for the USB device."""
        self._guest.sh(f"phone plug {self._number} {user}")


class Phones(Guest):
    """A sequence of Phone. `shared` names further folders to show at the same path, writable."""

    console_device = "ttyS0"
    virtio_bus = "pci"

    def __init__(self, count, shared=()):
        super().__init__("amd64")
        self._phones = [Phone(self, number) for number in range(count)]
        # Only what does not change under the guest may be cached there.
        self._shares = sorted({**{Path(path): "rw,cache=mmap" for path in (ROOT, *shared)},
                               DOWNLOADS: "ro,cache=loose", Path("/usr"): "ro,cache=loose"}.items())

    def __getitem__(self, number):
        return self._phones[number]

    def __len__(self):
        return len(self._phones)

    def command(self, line, user="root"):
        return super().command(f"export PATH={GUEST_PATH}; {line}", user)

    def reset(self):
        """Ends any adb server in the guest, and plugs in what a test left unplugged or unrooted."""
        self.sh("phone reset")

    def _modules(self):
        return ["virtio_pci", "9pnet_virtio", "9p", "usb_f_fs", "usb_f_ss_lb", "dummy_hcd"]

    def _add_userland(self, files):
        busybox = debian.unpack("userland-amd64", debian.packages("busybox-static"))
        files.copy(busybox / "bin/busybox", "/sbin/busybox")
        # The rest of the userland is this machine's.
        for link in ("bin", "lib64", f"lib/{debian.TRIPLETS['amd64']}"):
            files.add_link(f"/{link}", f"/usr/{link}")
        files.copy(Path("/etc/ld.so.cache"), "/etc/ld.so.cache")
        for alternative in Path("/etc/alternatives").iterdir():
            files.copy(alternative, str(alternative))
        for folder, program, path in ((servers_folder(), "usr/sbin/dropbear", "/sbin/dropbear"),
                                      (adb_folder(), "usr/sbin/adbd", "/sbin/lab/adbd"),
                                      (adb_folder(), "usr/bin/adb", "/sbin/lab/adb")):
            files.add_file(path, f"#!/bin/sh\n"
                           f"export LD_LIBRARY_PATH={shlex.quote(debian.library_path(folder))}\n"
                           f'exec {shlex.quote(str(folder / program))} "$@"\n', 0o755)
        files.copy(SCRIPTS / "phone", "/sbin/lab/phone")
        files.copy(SCRIPTS / "setup-phones", "/etc/setup")
        files.add_file("/etc/phones", f"count={len(self)}\nfirst_port={FIRST_TCP_PORT}\n")
        files.add_file("/etc/modprobe.d/lab.conf",
                       f"options dummy_hcd num={len(self)} is_super_speed=1\n")
        files.add_file("/etc/shares", "".join(
            f"share{index} {options} {path}\n"
            for index, (path, options) in enumerate(self._shares)))

    def _qemu_options(self):
        options = ["qemu-system-x86_64", "-cpu", "qemu64", "-m", "3072"]
        for index, (path, mount_options) in enumerate(self._shares):
            read_only = "on" if mount_options.startswith("ro") else "off"
            options += ["-virtfs", f"local,path={qemu_path(path)},mount_tag=share{index},"
                                   f"security_model=none,multidevs=remap,readonly={read_only}"]
        return options


class PhonesRunner(Runner):
    """The `devprof` fixture, run in the guest. Its folders must lie in a shared one."""

    def __init__(self, phones, folder, private):
        super().__init__(folder, private)
        self._phones = phones
        self._user = "root"
        # Loopback is the guest's own, and sockets need a local file system.
        del self.env["ADB_SERVER_SOCKET"]
        self.env |= {"PATH": GUEST_PATH, "TMPDIR": "/tmp"}

    def drop_root(self):
        """Runs later commands as the guest's unprivileged user."""
        self._user = "user"
        for folder in (self.folder, self.home, self.home.parent):
            folder.chmod(0o777)
        self.folder.parent.chmod(0o755)

    def _launch(self, argv, env, cwd, **options):
        words = shlex.join(["env", "-i", *map("=".join, env.items()), *map(str, argv)])
        return self._phones.start(f"cd {shlex.quote(str(cwd))} && exec {words}", self._user,
                                  **options)
