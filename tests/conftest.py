"""The fixtures that every test may use; README.md describes them."""
import os

import pytest

pytest.register_assert_rewrite("support")

from support import paths  # noqa: E402
from support.perf import VERSIONS, Perf  # noqa: E402
from support.runner import Runner  # noqa: E402
from support.ssh import Dropbear, OpenSsh  # noqa: E402
from support.workloads import build_workload  # noqa: E402

# Debian's login scripts set it, and binutils and perf would then go to the network.
os.environ.pop("DEBUGINFOD_URLS", None)


@pytest.fixture
def devprof(tmp_path, tmp_path_factory):
    with Runner(tmp_path, tmp_path_factory.mktemp("user")) as runner:
        yield runner


@pytest.fixture(scope="module")
def module_devprof(tmp_path_factory):
    with Runner(tmp_path_factory.mktemp("module"), tmp_path_factory.mktemp("user")) as runner:
        yield runner


@pytest.fixture(scope="session")
def workload():
    return build_workload


@pytest.fixture
def perf(devprof):
    return Perf(devprof, "6.1")


@pytest.fixture
def new_perf(devprof):
    return Perf(devprof, "6.12")


@pytest.fixture(params=VERSIONS)
def each_perf(request, devprof):
    return Perf(devprof, request.param)


@pytest.fixture(scope="session")
def corpus():
    if not paths.CORPUS.is_dir():
        pytest.skip(f"no public recordings in {paths.CORPUS}; set DEVPROF_CORPUS")
    return paths.CORPUS


@pytest.fixture
def openssh(tmp_path_factory):
    with OpenSsh(tmp_path_factory.mktemp("openssh")) as server:
        yield server


@pytest.fixture
def dropbear(tmp_path_factory):
    with Dropbear(tmp_path_factory.mktemp("dropbear")) as server:
        yield server
