"""The SSH link, against OpenSSH and dropbear on loopback."""
import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from support.links import DRIVER, Terminal, check_back_pressure, check_link, drive
from support.process import run, wait_until
from support.ssh import OpenSsh, make_key

HELLO = ("capture", "echo hello")
GREETED = "hello\nstatus 0\n"


@pytest.fixture(scope="module")
def rsa_key(tmp_path_factory):
    key = tmp_path_factory.mktemp("rsa") / "id_rsa"
    run(["ssh-keygen", "-q", "-t", "rsa", "-b", "2048", "-N", "", "-f", key])
    return key


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    with OpenSsh(tmp_path_factory.mktemp("openssh"), ["ed25519", "ecdsa"]) as server:
        yield server


class User:
    """The server as its user has set it up in ~/.ssh, with a record of each run of ssh."""

    def __init__(self, runner, server):
        self.runner, self.server = runner, server
        self.flags = ["--ssh", f"lab@127.0.0.1:{server.port}"]
        self.folder = runner.home / ".ssh"
        self.folder.mkdir()
        self.key = self.folder / "id_ed25519"
        shutil.copy(server.key, self.key)
        self.known_hosts = self.folder / "known_hosts"
        self.known_hosts.write_text(server.known_hosts.read_text())
        self.config = self.folder / "config"
        self.config.write_text("")
        self._log = runner.home / "ssh.log"
        self._log.touch()
        self.spy = runner.home / "bin/ssh"
        self.spy.parent.mkdir()
        self.spy.write_text(f'#!/bin/sh\necho "$1" >>{self._log}\nexec /usr/bin/ssh "$@"\n')
        self.spy.chmod(0o755)
        runner.env["PATH"] = f"{self.spy.parent}:{runner.env['PATH']}"

    @property
    def used_system_ssh(self):
        return set(self._log.read_text().split()) - {"-G"} != set()

    def uninstall_ssh(self):
        self.spy.unlink()
        self.runner.env["PATH"] = str(self.spy.parent)

    def authorize(self, key):
        with self.server.authorized_keys.open("a") as file:
            file.write(Path(f"{key}.pub").read_text())

    def switch_to(self, key):
        self.key.unlink()
        self.authorize(key)
        self.config.write_text(f"IdentityFile {key}\n")

    def connect(self, *options, status=0, **rest):
        words = [word for option in options for word in ("--ssh-option", option)]
        result = drive(self.runner, *self.flags, *words, *HELLO, status=status, **rest)
        assert result.stdout == (GREETED if status == 0 else "")
        return result


@pytest.fixture
def user(devprof, shared_server):
    return User(devprof, shared_server)


def test_carries_commands_with_back_pressure(devprof, user):
    check_link(devprof, user.flags, devprof.folder)
    check_back_pressure(devprof, user.flags, devprof.folder)
    assert not user.used_system_ssh


def test_carries_commands_while_the_server_changes_keys(devprof, tmp_path_factory):
    # libssh2 1.10 leaks its copy of the host key at each exchange.
    devprof.env["ASAN_OPTIONS"] += ":detect_leaks=0"
    with OpenSsh(tmp_path_factory.mktemp("openssh"), arguments=["-oRekeyLimit=2M"]) as server:
        check_link(devprof, server.flags, devprof.folder)


def test_dropbear_with_no_ssh_installed(devprof, dropbear):
    User(devprof, dropbear).uninstall_ssh()
    check_link(devprof, dropbear.flags, devprof.folder)


def test_an_algorithm_that_libssh2_lacks(user):
    user.connect("MACs=umac-64@openssh.com")
    assert user.used_system_ssh


def test_a_signal_is_no_success(devprof, user):
    assert drive(devprof, *user.flags, "capture", "kill -9 $$").stdout == "status 137\n"


def test_alias_from_the_config(devprof, user):
    user.config.write_text(
        f"Host board\n HostName 127.0.0.1\n Port {user.server.port}\n User lab\n")
    result = drive(devprof, "--ssh", "board", "name", *HELLO)
    assert result.stdout == f"lab@board:{user.server.port}\n{GREETED}"
    assert not user.used_system_ssh


def test_rsa_key_goes_through_one_login_of_the_system_ssh(devprof, user, rsa_key):
    user.switch_to(rsa_key)
    logins = user.server.job.stderr.count("Accepted publickey")
    check_link(devprof, user.flags, devprof.folder)
    assert user.server.job.stderr.count("Accepted publickey") == logins + 1


def test_rsa_host_key(devprof, tmp_path_factory, rsa_key):
    with OpenSsh(tmp_path_factory.mktemp("openssh"), arguments=["-h", rsa_key]) as server:
        user = User(devprof, server)
        user.known_hosts.write_text(
            f"[127.0.0.1]:{server.port} {Path(f'{rsa_key}.pub').read_text()}")
        user.connect()


def test_proxy_jump(user):
    user.config.write_text(
        f"Host jump\n HostName 127.0.0.1\n Port {user.server.port}\n User lab\n"
        f" IdentityFile {user.key}\n UserKnownHostsFile {user.known_hosts}\n")
    user.connect("ProxyJump=jump")
    user.uninstall_ssh()
    assert "ssh installed" in user.connect("ProxyJump=jump", status=3).stderr


@pytest.mark.parametrize("form", ["hashed", "ecdsa", "wildcard", "untidy"])
def test_known_hosts_forms(user, form):
    ed25519, ecdsa = user.known_hosts.read_text().splitlines()
    user.known_hosts.write_text({
        "hashed": f"{ed25519}\n",
        "ecdsa": f"{ecdsa}\n",
        "wildcard": f"other,[127.0.0.?]:* {ed25519.split(maxsplit=1)[1]}\n",
        "untidy": f"# note\r\n\r\nbroken\r\n|1|x y z\r\n  {ed25519.replace(' ', chr(9))}",
    }[form])
    if form == "hashed":
        run(["ssh-keygen", "-H", "-f", user.known_hosts])
    user.connect()
    assert not user.used_system_ssh


@pytest.mark.parametrize("proxied", [False, True])
def test_a_changed_host_key_is_always_refused(devprof, user, proxied):
    other = make_key(devprof.folder / "other")
    user.known_hosts.write_text(f"[127.0.0.1]:{user.server.port} {other}")
    options = ["StrictHostKeyChecking=no", *["BindAddress=127.0.0.1"] * proxied]
    assert "has changed" in user.connect(*options, status=3).stderr
    assert user.used_system_ssh == proxied


def test_a_revoked_host_key_is_refused(user):
    known = user.known_hosts.read_text()
    user.known_hosts.write_text(f"{known}@revoked * {known.splitlines()[0].split(maxsplit=1)[1]}\n")
    assert "revoked" in user.connect(status=3).stderr
    assert not user.used_system_ssh


def test_an_unknown_host_needs_a_terminal_and_a_yes(devprof, user):
    user.known_hosts.write_text("# no newline")
    user.config.write_text("HashKnownHosts yes\n")
    fingerprint = run(["ssh-keygen", "-lf", user.server.host_keys[0]]).stdout.split()[1]
    assert f"({fingerprint}) is not known" in user.connect(status=3).stderr
    for answer, status in (("no", 3), ("yes", 0)):
        with Terminal(devprof, *user.flags, *HELLO) as terminal:
            terminal.answer("(yes/no)? ", answer)
            terminal.job.wait(status)
    assert not user.used_system_ssh
    run(["ssh-keygen", "-F", f"[127.0.0.1]:{user.server.port}", "-f", user.known_hosts])
    assert "127.0.0.1" not in user.known_hosts.read_text()
    user.connect()


def lock(key):
    run(["ssh-keygen", "-p", "-a", "1", "-N", "open sesame", "-f", key])


def test_passphrase(devprof, user):
    lock(user.key)
    with Terminal(devprof, *user.flags, *HELLO) as terminal:
        terminal.answer("Passphrase for", "wrong")
        terminal.answer("Passphrase for", "open sesame")
        assert terminal.job.wait().stdout == GREETED
        assert "wrong" not in terminal.screen
    assert not user.used_system_ssh


def test_password(devprof, dropbear):
    user = User(devprof, dropbear)
    user.key.unlink()
    with Terminal(devprof, *user.flags, *HELLO) as terminal:
        terminal.answer("Password: ", dropbear.password)
        assert terminal.job.wait().stdout == GREETED
    assert not user.used_system_ssh
    user.uninstall_ssh()
    assert "refused the login" in user.connect(status=3).stderr


def test_system_ssh_prompts_but_is_spared_ctrl_c(devprof, user):
    lock(user.key)
    with Terminal(devprof, "--survive-ctrl-c", *user.flags, "--ssh-option", "BindAddress=127.0.0.1",
                  "run", "echo ready; head -n 1") as terminal:
        terminal.answer("passphrase", "open sesame")
        terminal.job.wait_for("ready")
        terminal.type("\x03still here\n")
        assert terminal.job.wait().stdout == "ready\nstill here\n"
    assert user.used_system_ssh


@pytest.mark.parametrize("stuck_at", ["listing", "signing"])
def test_a_stuck_agent_meets_a_deadline(devprof, user, stuck_at):
    address = devprof.tmp / "agent"
    asker = devprof.folder / "never-answers"
    asker.write_text("#!/bin/sh\nexec sleep 600\n")
    asker.chmod(0o755)
    agent = devprof.start("-D", "-a", address, program="ssh-agent",
                          env={"SSH_ASKPASS": asker, "SSH_ASKPASS_REQUIRE": "force"})
    agent.wait_for("SSH_AUTH_SOCK")
    devprof.env["SSH_AUTH_SOCK"] = address
    devprof("-c", user.key, program="ssh-add")
    if stuck_at == "listing":
        agent.send_signal(signal.SIGSTOP)
        user.connect("ConnectTimeout=2")  # with the key's file
    user.key.unlink()
    assert "ssh-agent does not answer" in user.connect("ConnectTimeout=2", status=3).stderr


def test_agent(devprof, user):
    address = devprof.tmp / "agent"
    devprof.start("-D", "-a", address, program="ssh-agent").wait_for("SSH_AUTH_SOCK")
    devprof.env["SSH_AUTH_SOCK"] = address
    devprof(user.key, program="ssh-add")
    user.key.unlink()
    user.connect()
    assert not user.used_system_ssh


@pytest.mark.parametrize("options", [[], ["--ssh-option", "BindAddress=127.0.0.1"]],
                         ids=["libssh2", "system"])
def test_command_reads_end_of_file_when_the_host_is_killed(devprof, user, options):
    ended = devprof.folder / "ended"
    job = devprof.start(*user.flags, *options, "run", f"echo ready; cat; touch {ended}",
                        program=DRIVER, stdin=subprocess.PIPE)
    job.wait_for("ready")
    job.send_signal(signal.SIGKILL)
    wait_until(ended.exists, "the end of the command's input")


def test_a_lost_connection_ends_the_channel_with_a_reason(devprof, user):
    job = devprof.start(*user.flags, "run", "echo $PPID ready; cat", program=DRIVER,
                        stdin=subprocess.PIPE)
    job.wait_for("ready")
    os.kill(int(job.stdout.split()[0]), signal.SIGKILL)
    assert "connection was lost" in job.wait().stderr


def test_a_closed_or_silent_port(devprof):
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        flags = ["--ssh", f"127.0.0.1:{listener.getsockname()[1]}", "--ssh-option",
                 "ConnectTimeout=1"]
        assert "refused" in drive(devprof, *flags, status=3).stderr
        listener.listen()
        assert "no SSH server answered" in drive(devprof, *flags, status=3).stderr


@pytest.mark.parametrize("flags", [
    ["--ssh", "127.0.0.1:port"], ["--ssh", "lab@"], ["--ssh=-v"],
    ["--ssh", "127.0.0.1:1", "--ssh-option", "Compression"],
    ["--ssh", "127.0.0.1:1", "--ssh-option", "NoSuchOption=1"]], ids=" ".join)
def test_bad_usage(devprof, flags):
    drive(devprof, *flags, status=2)
