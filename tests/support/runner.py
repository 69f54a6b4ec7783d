"""Runs devprof, or any other program, cut off from the user's files and servers."""
import json
import os
import re

from support.paths import DEVPROF, ROOT, TOOLS
from support.process import TIMEOUT_SECONDS, Job, ReservedPort

KNOWN_LEAKS = ROOT / "tests/support/known-leaks.txt"
SANITIZER_STATUS = 99
SANITIZER_REPORT = re.compile(r"ERROR: \w+Sanitizer|:\d+: runtime error: |-CRITICAL \*\*")


class Runner:
    """`folder` is the working directory. `env` is the whole environment, and may be changed."""

    def __init__(self, folder, private):
        self.folder = folder
        self.home, self.cache, self.tmp = (private / name for name in ("home", "cache", "tmp"))
        self.home.mkdir()
        self.tmp.mkdir()
        self._adb_port = ReservedPort()
        self._jobs = []
        self.env = {
            "PATH": os.defpath + ":/usr/sbin",
            "LANG": "C.UTF-8",
            "HOME": str(self.home),
            "TMPDIR": str(self.tmp),
            "DEVPROF_CACHE": str(self.cache),
            "ADB_SERVER_SOCKET": f"tcp:127.0.0.1:{self._adb_port.number}",
            "ASAN_OPTIONS": f"exitcode={SANITIZER_STATUS}",
            "LSAN_OPTIONS": f"suppressions={KNOWN_LEAKS}:print_suppressions=0",
            "UBSAN_OPTIONS": f"exitcode={SANITIZER_STATUS}:print_stacktrace=1",
            # GLib's slice allocator would hide leaks and overflows from ASan.
            "G_SLICE": "always-malloc",
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for job in self._jobs:
            job.kill()
        self._adb_port.close()
        for job in self._jobs:
            _check_sanitizers(job)

    def _launch(self, argv, **options):
        return Job(argv, **options)

    def start(self, *args, program=DEVPROF, env=None, cwd=None, **options):
        """Starts a Job. `env` adds variables, or removes those whose value is None."""
        merged = {name: str(value) for name, value in (self.env | (env or {})).items()
                  if value is not None}
        job = self._launch([program, *args], env=merged, cwd=cwd or self.folder, **options)
        self._jobs.append(job)
        return job

    def run(self, *args, status=0, timeout=TIMEOUT_SECONDS, text=True, **options):
        """Runs to the end, asserts the exit status and returns a CompletedProcess."""
        job = self.start(*args, **options)
        result = job.wait(status, timeout, text)
        self._jobs.remove(job)
        _check_sanitizers(job)
        return result

    __call__ = run

    def tool(self, name, *args, **options):
        """Runs the program built from tests/tools/NAME.c."""
        return self.run(*args, program=TOOLS / name, **options)

    def record(self, *args, **options):
        """Runs `record --json ARGS` and returns its summary."""
        return json.loads(self.run("record", "--json", *args, **options).stdout.splitlines()[-1])

    def report(self, *args, **options):
        """Runs `report --format json ARGS` and returns the document."""
        return json.loads(self.run("report", "--format", "json", *args, **options).stdout)


def _check_sanitizers(job):
    assert job.process.returncode != SANITIZER_STATUS and not SANITIZER_REPORT.search(job.stderr), \
        f"sanitizer report: {job.describe()}"
