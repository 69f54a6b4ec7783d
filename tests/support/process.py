"""Child processes that cannot hang a test or outlive it."""
import contextlib
import ctypes
import os
import selectors
import shlex
import signal
import socket
import subprocess
import tempfile
import time

TIMEOUT_SECONDS = 120
PR_SET_PDEATHSIG = 1
prctl = ctypes.CDLL(None).prctl


def die_with_parent():
    """A preexec_fn. The parent is the starting thread, so start long-lived children from main."""
    prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def wait_until(condition, what, timeout=TIMEOUT_SECONDS):
    """Polls until condition() is true, and returns its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(0.02)
    return value


class ReservedPort:
    """A loopback port that refuses connections and is given to nobody else. A server that sets
    SO_REUSEADDR can listen on it."""

    def __init__(self):
        self._socket = socket.socket()
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._socket.bind(("127.0.0.1", 0))
        self.number = self._socket.getsockname()[1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._socket.close()


def _content(file):
    return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0)


def _text(data):
    return data.decode(errors="surrogateescape")


class Job:
    """A running command, in a session of its own and so with no terminal. Its output goes to
    files, so it never blocks on a pipe. Leaving a `with` block kills it."""

    def __init__(self, argv, *, input=None, stdin=subprocess.DEVNULL, **popen):
        self.argv = [os.fsdecode(word) if isinstance(word, bytes) else str(word) for word in argv]
        self._stdout, self._stderr = tempfile.TemporaryFile(), tempfile.TemporaryFile()
        with tempfile.TemporaryFile() as given:
            if input is not None:
                given.write(os.fsencode(input))
                given.seek(0)
                stdin = given
            streams = {"stdin": stdin, "stdout": self._stdout, "stderr": self._stderr}
            self.process = subprocess.Popen(self.argv, start_new_session=True,
                                            preexec_fn=die_with_parent, **streams | popen)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    @property
    def stdout(self):
        return _text(_content(self._stdout))

    @property
    def stderr(self):
        return _text(_content(self._stderr))

    @property
    def running(self):
        return self.process.poll() is None

    def describe(self):
        return (f"{shlex.join(self.argv)}\n--- stdout\n{self.stdout[-2000:]}\n"
                f"--- stderr\n{self.stderr[-6000:]}")

    def send_signal(self, number):
        self.process.send_signal(number)

    def kill(self):
        """Ends the command and the rest of its process group."""
        if self.running:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def wait_for(self, text, timeout=TIMEOUT_SECONDS):
        """Waits until `text` shows in stdout or stderr."""
        def shown():
            running = self.running
            found = text in self.stdout or text in self.stderr
            assert found or running, f"ended without printing {text!r}: {self.describe()}"
            return found
        wait_until(shown, repr(text), timeout)

    def ends_within(self, seconds):
        """Unlike Popen.wait, wakes at once, and leaves the process unreaped."""
        if self.process.returncode is not None:
            return True
        with open(os.pidfd_open(self.process.pid)) as process, selectors.PollSelector() as selector:
            selector.register(process, selectors.EVENT_READ)
            return bool(selector.select(seconds))

    def wait(self, status=0, timeout=TIMEOUT_SECONDS, text=True):
        """Returns a CompletedProcess. `status` is the expected one, a tuple, or None for any."""
        if not self.ends_within(timeout):
            self.kill()
            raise AssertionError(f"still running after {timeout} s: {self.describe()}")
        found = self.process.wait()
        expected = status if isinstance(status, tuple) else (status,)
        assert status is None or found in expected, \
            f"exit status {found}, expected {status}: {self.describe()}"
        stdout = self.stdout if text else _content(self._stdout)
        return subprocess.CompletedProcess(self.argv, found, stdout, self.stderr)


def run(argv, *, status=0, timeout=TIMEOUT_SECONDS, text=True, **options):
    """Runs a command to its end; the options are those of Job and Job.wait."""
    with Job(argv, **options) as job:
        return job.wait(status, timeout, text)
