"""An emulated machine that runs Debian's kernel, with dropbear as the way in.

Boards and the phones' guest differ only in what they add to the file system and to QEMU's options.
"""
import os
import shlex
import signal
import subprocess
import tempfile
from pathlib import Path

from support import debian
from support.initramfs import Initramfs
from support.paths import ROOT
from support.process import TIMEOUT_SECONDS, Job, run, wait_until
from support.ssh import Endpoint, convert_for_dropbear

SCRIPTS = ROOT / "tests/lab/guest"
BOOT_TIMEOUT_SECONDS = 600
SSH_FAILED = 255
READY = "lab: ready"
KERNELS = {"amd64": "linux-image-amd64+", "arm64": "linux-image-arm64+",
           "armhf": "linux-image-armmp+"}
# Name, id and home. Android's adbd runs as `shell` on a phone that is not rooted.
ACCOUNTS = [("root", 0, "/root"), ("user", 1000, "/home/user"), ("shell", 2000, "/home/shell")]
# tests/workloads/kernel_hash.c spends its time in wp512.
LOADED_MODULES = ["virtio-rng", "virtio_net", "algif_hash", "wp512"]
SPARE_MODULES = ["dummy", "loop", "crc-itu-t"]


class Shell:
    """Something that runs shell lines: a guest, or a phone inside one."""

    scratch = "/tmp"

    def command(self, line, user="root"):
        """The words that run a line there."""
        raise NotImplementedError

    def run(self, line, user="root", status=0, **options):
        # When a command ends, dropbear 2022.83 closes any channel whose own has yet to start.
        expected = status if isinstance(status, tuple) else (status,)
        if status is not None and SSH_FAILED not in expected:
            result = run(self.command(line, user), status=(*expected, SSH_FAILED), **options)
            if result.returncode != SSH_FAILED:
                return result
            assert not result.stdout and not result.stderr, result
        return run(self.command(line, user), status=status, **options)

    def sh(self, line, **options):
        """Runs a line, asserts its status and returns its output without the last newline."""
        return self.run(line, **options).stdout.removesuffix("\n")

    def push(self, source, destination=None):
        """Copies a file in, executable by everyone, and returns its path there."""
        destination = destination or f"{self.scratch}/{Path(source).name}"
        path, folder = shlex.quote(destination), shlex.quote(os.path.dirname(destination))
        self.run(f"mkdir -p {folder} && rm -f {path} && cat >{path} && chmod 755 {path}",
                 input=Path(source).read_bytes())
        return destination

    def start(self, line, user="root", **options):
        """Runs a line in the background. `exec` the command, for signals to reach it."""
        return RemoteJob(self, line, user, **options)


class RemoteJob(Job):
    """A Job whose signals go to the command in the guest. Death by a signal reads as status 255."""

    def __init__(self, shell, line, user, **options):
        self._shell = shell
        self._pid_file = f"/tmp/.job-{os.urandom(8).hex()}"
        # dropbear gives a command no process group of its own, which kill() needs.
        line = shlex.quote(f"echo $$ >{self._pid_file}; {line}")
        super().__init__(shell.command(f"exec setsid sh -c {line}", user), **options)

    def _kill(self, number, prefix, **options):
        self._shell.run(f"until [ -s {self._pid_file} ]; do sleep 0.05; done; "
                        f"kill -{int(number)} {prefix}$(cat {self._pid_file})", **options)

    def send_signal(self, number):
        self._kill(number, "")

    def kill(self):
        try:
            if self.running:
                self._kill(signal.SIGKILL, "-", status=None, timeout=TIMEOUT_SECONDS / 4)
        finally:
            super().kill()


class Guest(Shell):
    """Boots on entering a `with` block. QEMU dies with this process, however that ends."""

    def __init__(self, debian_arch):
        self.debian_arch = debian_arch
        self._qemu = self._connection = None
        self._kernel = debian.unpack(f"kernel-{debian_arch}",
                                     debian.packages(KERNELS[debian_arch], debian_arch))
        # Under /tmp, because a control socket's path must be short and $LAB_SH free of spaces.
        self.folder = Path(tempfile.mkdtemp(prefix="devprof-lab-", dir="/tmp"))
        # Its input ends when this process does, even by SIGKILL.
        self._janitor = subprocess.Popen(["sh", "-c", 'read -r _; rm -rf "$0"', self.folder],
                                         stdin=subprocess.PIPE, start_new_session=True)
        self.endpoint = Endpoint(self.folder)
        self._host_key = convert_for_dropbear(self.endpoint.host_keys[0])
        (self.folder / "config").write_text("\n".join([
            "HostName=127.0.0.1", f"Port={self.endpoint.port}", "User=root", "BatchMode=yes",
            "LogLevel=ERROR", "KexAlgorithms=curve25519-sha256", "ConnectTimeout=60",
            f"ControlPath={self.folder}/control-%r", *self.endpoint.options, ""]))
        self.ssh = ["ssh", "-F", str(self.folder / "config")]

    def __enter__(self):
        try:
            self.boot()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.power_cut()
        self.endpoint.close()
        self._janitor.communicate()

    def command(self, line, user="root"):
        return [*self.ssh, f"{user}@lab", line]

    @property
    def running(self):
        """False once the guest has rebooted, powered off or panicked."""
        return self._qemu is not None and self._qemu.running

    @property
    def console(self):
        return self._qemu.stdout

    def boot(self):
        """Starts from power off, with the same keys and port as before, and waits for a shell."""
        self.power_cut()
        image = self.folder / "initramfs"
        self._file_system().write(image)
        self._qemu = Job([
            *self._qemu_options(), "-accel", "tcg", "-smp", "2", "-nodefaults", "-no-reboot",
            "-display", "none", "-serial", "stdio", "-initrd", image,
            "-kernel", next(self._kernel.glob("boot/vmlinuz-*")),
            "-append", f"console={self.console_device} quiet panic=-1 mitigations=off "
                       "cryptomgr.notests",
            "-netdev", f"user,id=net,restrict=on,hostfwd=tcp:127.0.0.1:{self.endpoint.port}-:22",
            "-device", f"virtio-net-{self.virtio_bus},netdev=net",
            "-device", f"virtio-rng-{self.virtio_bus}"])
        self._qemu.wait_for(READY, BOOT_TIMEOUT_SECONDS)
        image.unlink()
        self._share_connection()

    def power_cut(self):
        for job in (self._connection, self._qemu):
            if job:
                job.kill()

    def reboot(self):
        self.sh("sync")
        self.boot()

    def _share_connection(self):
        """Commands then cost milliseconds instead of an emulated key exchange."""
        control = self.folder / "control-root"
        control.unlink(missing_ok=True)
        self._connection = Job([*self.ssh, "-M", "-N", "lab"])
        wait_until(lambda: control.exists() or not self._connection.running, "an SSH login")
        assert control.exists(), f"{self._connection.describe()}\n{self.console}"

    def _file_system(self):
        files = Initramfs()
        for folder in ("/dev", "/proc", "/sys", "/run", "/tmp", "/usr", "/data", "/var/log"):
            files.add_folder(folder)
        for _, number, home in ACCOUNTS:
            files.add_folder(home, owner=number)
            files.add_file(f"{home}/.ssh/authorized_keys", self.endpoint.public_key, 0o600, number)
        files.add_file("/etc/passwd", "".join(
            f"{name}:*:{number}:{number}::{home}:/bin/sh\n" for name, number, home in ACCOUNTS))
        files.add_file("/etc/group", "".join(f"{name}:*:{n}:\n" for name, n, _ in ACCOUNTS))
        files.add_file("/etc/hosts", "127.0.0.1 localhost\n")
        files.add_file("/etc/inittab", "::shutdown:/sbin/sync\n")
        files.copy(self._host_key, "/etc/host_key")
        files.copy(SCRIPTS / "init", "/init")
        modules = [*self._modules(), *LOADED_MODULES]
        files.add_file("/etc/modules", "\n".join(modules))
        files.add_modules(next(self._kernel.glob("lib/modules/*")), modules + SPARE_MODULES)
        self._add_userland(files)
        return files

    def _modules(self):
        """Modules to load at boot, the virtio bus first."""
        raise NotImplementedError

    def _add_userland(self, files):
        """Adds /sbin/busybox, /sbin/dropbear, and /etc/setup for init to run."""
        raise NotImplementedError

    def _qemu_options(self):
        raise NotImplementedError


def qemu_path(path):
    """A path as the value of a QEMU option."""
    return str(path).replace(",", ",,")
