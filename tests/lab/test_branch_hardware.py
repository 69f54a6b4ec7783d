"""No guest has LBR or CoreSight, so each must say so. Tracing a whole system needs a guest."""
import pytest

from support.coresight import StandIn


@pytest.mark.parametrize("flags, reason", [
    (["-e", "cs_etm//"], "CoreSight: no driver: the kernel has no cs_etm PMU"),
    (["-b"], "cannot record branches"),
    (["--call-graph", "lbr"], "cannot record branches"),
])
def test_board_lacks_the_hardware(devprof, board_arm64, flags, reason):
    assert reason in devprof(*board_arm64.flags, "record", *flags, "--", "true", status=4).stderr


def test_whole_system_with_a_stand_in(phones_devprof, tmp_path):
    device = StandIn(tmp_path / "sys", cpus=2)
    result = phones_devprof(*device.flags, "record", "-a", "-e", "cs_etm//u", "--duration", "0.1",
                            status=6)
    assert [(event["pid"], event["cpu"]) for event in device.opened()] == [(-1, 0), (-1, 1)]
    assert device.log[3:5] == ["enable"] * 2 and device.log[-2:] == ["disable"] * 2
    assert "no trace" in result.stderr
