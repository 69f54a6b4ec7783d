"""Guests boot once, for the first test that asks, and are shared: put back what you change."""
import pytest

from support.board import Board
from support.phones import Phones, PhonesRunner

PHONE_COUNT = 2


def board_fixture(model):
    @pytest.fixture(scope="session")
    def booted():
        with Board(model) as board:
            yield board
    return booted


board_arm64 = board_fixture("arm64")
board_armhf = board_fixture("armhf")
board_pauth = board_fixture("arm64-pauth")


@pytest.fixture(params=["arm64", "armhf"])
def each_board(request):
    return request.getfixturevalue(f"board_{request.param}")


@pytest.fixture(scope="session")
def phones(tmp_path_factory):
    with Phones(PHONE_COUNT, shared=[tmp_path_factory.getbasetemp()]) as guest:
        yield guest


@pytest.fixture
def phones_devprof(phones, tmp_path, tmp_path_factory):
    with PhonesRunner(phones, tmp_path, tmp_path_factory.mktemp("user")) as runner:
        yield runner
    phones.reset()
