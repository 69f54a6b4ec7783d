"""What --app refuses before it needs a phone, and the agents' fit for large pages."""
import pytest

from support.paths import ROOT
from support.process import run


@pytest.mark.parametrize("arguments, status, message", [
    (["--app", "com.x; reboot"], 2, "takes a package name"),
    (["--app", "com.x\n"], 2, "takes a package name"),
    (["--app", "com.x", "-p", "1"], 2, "the whole target"),
    (["--launch", "-p", "1"], 2, "need --app"),
    (["--app", "com.x"], 4, "needs Android"),
])
def test_bad_app(devprof, arguments, status, message):
    assert message in devprof("--local", "record", *arguments, status=status).stderr


@pytest.mark.parametrize("arch", ["x86_64", "aarch64", "armv7"])
def test_agent_loads_with_16_kib_pages(arch):
    page = 16 << 10
    headers = run(["readelf", "-lW", ROOT / f"build/agent-{arch}"]).stdout.splitlines()
    segments = [line.split() for line in headers if line.strip().startswith("LOAD")]
    assert segments
    previous_end = 0
    for fields in segments:
        offset, address, size, alignment = (int(fields[index], 16) for index in (1, 2, 5, -1))
        assert alignment % page == 0 and (address - offset) % page == 0
        assert address // page * page >= previous_end
        previous_end = address + size
