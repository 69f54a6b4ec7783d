"""A farm of USB phones and a board. `make bench ONLY=farm` does the same with eight phones."""
from support.farm import record_with_one_unplugged


def test_an_unplugged_phone_costs_only_itself(phones_devprof, phones, board_arm64):
    rows = record_with_one_unplugged(phones_devprof, phones, board_arm64)
    assert {name: row["outcome"] for name, row in rows.items()} == \
        {"board": "ok", "LAB0": "ok", "LAB1": "partial"}


def test_a_lease_holds_across_links(phones_devprof, phones):
    phone = phones[0]
    quick = ["-e", "cpu-clock:u", "-F", "100", "--no-pull", "--", "sh", "-c"]
    holder = phones_devprof.start(*phone.flags, "record", "--lease", "fail", "-o", "held.data",
                                  *quick, "echo holding; exec sleep 600")
    holder.wait_for("holding")
    assert "leased to another job" in phones_devprof(
        "-s", phone.tcp_address, "record", "--lease", "fail", *quick, "true", status=3).stderr
    waiter = phones_devprof.start(*phone.flags, "record", "--lease", "wait", *quick, "echo my turn")
    waiter.wait_for("waiting")
    holder.kill()
    assert "my turn" in waiter.wait(status=(0, 6)).stdout
