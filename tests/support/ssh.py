"""SSH keys, and real SSH servers on this machine's loopback."""
import os
import secrets
import socket

from support import debian
from support.process import Job, ReservedPort, run, wait_until

DROPBEAR_PACKAGES = "dropbear-bin libtomcrypt1 libtommath1 libgmp10"


def servers_folder():
    return debian.unpack("ssh-servers", debian.packages(
        f"{DROPBEAR_PACKAGES} openssh-server libwrap0 libnss-wrapper"))


def make_key(path, kind="ed25519", passphrase=""):
    """Writes a key pair, and returns the public half as a line."""
    run(["ssh-keygen", "-q", "-t", kind, "-N", passphrase, "-C", "lab", "-f", path])
    return path.with_name(f"{path.name}.pub").read_text()


def convert_for_dropbear(key):
    converted = key.with_name(f"{key.name}.dropbear")
    folder = servers_folder()
    run([folder / "usr/bin/dropbearconvert", "openssh", "dropbear", key, converted],
        env={"LD_LIBRARY_PATH": debian.library_path(folder)})
    return converted


class Endpoint:
    """A loopback port with fresh keys for both sides, and the client options that use them."""

    def __init__(self, folder, host_key_kinds=("ed25519",)):
        self.folder = folder
        self._port = ReservedPort()
        self.port = self._port.number
        self.key = folder / "id_ed25519"
        self.public_key = make_key(self.key)
        self.host_keys = [folder / f"host_{kind}" for kind in host_key_kinds]
        self.known_hosts = folder / "known_hosts"
        self.known_hosts.write_text("".join(
            f"[127.0.0.1]:{self.port} {make_key(key, kind)}"
            for key, kind in zip(self.host_keys, host_key_kinds)))
        self.options = [f"IdentityFile={self.key}", "IdentitiesOnly=yes",
                        f"UserKnownHostsFile={self.known_hosts}"]

    def flags_for(self, user):
        """devprof's device flags."""
        return ["--ssh", f"{user}@127.0.0.1:{self.port}",
                *(word for option in self.options for word in ("--ssh-option", option))]

    def close(self):
        self._port.close()


class LoopbackServer(Endpoint):
    """Serves one account, `lab`, which has the caller's ids and a home of its own."""

    user = "lab"

    def __init__(self, folder, host_key_kinds=("ed25519",), arguments=()):
        super().__init__(folder, host_key_kinds)
        self.flags = self.flags_for(self.user)
        self.password = secrets.token_hex()
        self.home = folder / "home"
        self.home.mkdir(0o700)
        (self.home / ".ssh").mkdir(0o700)
        self.authorized_keys = self.home / ".ssh/authorized_keys"
        self.authorized_keys.touch(0o600)
        self.authorized_keys.write_text(self.public_key)
        self.job = Job([*self._command(servers_folder()), *arguments], env=self._environment())

    def __enter__(self):
        wait_until(self._listens, "the SSH server")
        return self

    def __exit__(self, *_):
        self.job.kill()
        self.close()

    def _command(self, unpacked):
        raise NotImplementedError

    def _environment(self):
        """nss_wrapper gives the server its accounts, so the machine's stay as they are."""
        hashed = run(["openssl", "passwd", "-5", "-stdin"], input=self.password).stdout.strip()
        (self.folder / "passwd").write_text(
            f"{self.user}:{hashed}:{os.getuid()}:{os.getgid()}::{self.home}:/bin/sh\n"
            "sshd:*:65534:65534::/run/sshd:/bin/false\n")
        (self.folder / "group").write_text(f"{self.user}:*:{os.getgid()}:\n")
        return {"LD_LIBRARY_PATH": debian.library_path(servers_folder()),
                "LD_PRELOAD": "libnss_wrapper.so",
                "NSS_WRAPPER_PASSWD": self.folder / "passwd",
                "NSS_WRAPPER_GROUP": self.folder / "group"}

    def _listens(self):
        assert self.job.running, self.job.describe()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class OpenSsh(LoopbackServer):
    def _command(self, unpacked):
        if os.getuid() == 0:
            # Its privilege-separation folder is compiled in.
            os.makedirs("/run/sshd", 0o755, exist_ok=True)
        config = self.folder / "sshd_config"
        config.write_text(f"ListenAddress 127.0.0.1:{self.port}\nPidFile none\nStrictModes no\n"
                          "PermitRootLogin yes\nMaxStartups 100\n"
                          + "".join(f"HostKey {key}\n" for key in self.host_keys))
        return [unpacked / "usr/sbin/sshd", "-D", "-e", "-f", config]


class Dropbear(LoopbackServer):
    def _command(self, unpacked):
        return [unpacked / "usr/sbin/dropbear", "-F", "-E", "-p", f"127.0.0.1:{self.port}",
                "-P", self.folder / "pid",
                *(word for key in self.host_keys for word in ("-r", convert_for_dropbear(key)))]
