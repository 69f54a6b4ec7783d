"""Debian lets only root profile. Tests leave this machine's settings alone, and say so instead."""
import functools
import os

import pytest

from support.process import run


@functools.cache
def may_profile():
    return run(["perf", "record", "-e", "cpu-clock:u", "-g", "-N", "-o", "-", "true"],
               status=None).returncode == 0


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if report.failed and call.excinfo and "perf_event_paranoid" in str(call.excinfo.value) \
            and not os.environ.get("CI") and not may_profile():
        report.outcome = "skipped"
        report.longrepr = (str(item.path), 0, "this user may not profile on this machine: run as "
                           "root, or lower kernel.perf_event_paranoid")
