"""An ARM board: busybox, glibc and dropbear, reached over SSH."""
from pathlib import Path

from support import debian
from support.guest import SCRIPTS, Guest, qemu_path
from support.process import run
from support.ssh import DROPBEAR_PACKAGES

# Debian architecture, workload architecture, emulator and CPU.
MODELS = {
    "arm64": ("arm64", "aarch64", "qemu-system-aarch64", "cortex-a57"),
    "arm64-pauth": ("arm64", "aarch64", "qemu-system-aarch64", "max,pauth-impdef=on,sve=off"),
    "armhf": ("armhf", "armv7", "qemu-system-arm", "cortex-a15"),
}
USERLAND = f"busybox-static {DROPBEAR_PACKAGES} libc6 libcrypt1 libgcc-s1 zlib1g"
DISK_SIZE = "256M"


def userland(debian_arch):
    """The folder with the very files that a board runs, for tests that need its libraries."""
    return debian.unpack(f"userland-{debian_arch}", debian.packages(USERLAND, debian_arch))


class Board(Guest):
    """`disk` is an image, made if missing, that shows at /data and outlasts reboots."""

    console_device = "ttyAMA0"
    virtio_bus = "device"

    def __init__(self, model, disk=None):
        debian_arch, self.arch, self._emulator, self._cpu = MODELS[model]
        self._disk = disk
        if disk and not Path(disk).exists():
            run(["/sbin/mke2fs", "-q", "-t", "ext4", disk, DISK_SIZE])
        super().__init__(debian_arch)
        self.flags = self.endpoint.flags_for("root")
        self.user_flags = self.endpoint.flags_for("user")

    def _modules(self):
        return ["virtio_mmio", *(["virtio_blk", "crc32c_generic", "ext4"] if self._disk else [])]

    def _add_userland(self, files):
        # arm64 boards also run 32-bit programs.
        for debian_arch in dict.fromkeys([self.debian_arch, "armhf"]):
            folder, triplet = userland(debian_arch), debian.TRIPLETS[debian_arch]
            for pattern in ("lib/ld-*", f"lib/{triplet}/*.so*", f"usr/lib/{triplet}/*.so*"):
                for library in sorted(folder.glob(pattern)):
                    files.copy(library, f"/{library.relative_to(folder)}")
        folder = userland(self.debian_arch)
        files.copy(folder / "bin/busybox", "/bin/busybox")
        files.copy(folder / "usr/sbin/dropbear", "/bin/dropbear")
        files.add_link("/sbin", "bin")
        files.copy(SCRIPTS / "setup-board", "/etc/setup")

    def _qemu_options(self):
        options = [self._emulator, "-M", "virt", "-cpu", self._cpu, "-m", "768"]
        if self._disk:
            options += ["-drive", f"if=none,id=disk,format=raw,file={qemu_path(self._disk)}",
                        "-device", "virtio-blk-device,drive=disk"]
        return options
