"""The main job on this machine: record, pull symbols, report."""
import json

import pytest

from support.main_job import assert_perf_agrees, check_nothing_is_pulled_twice, check_split
from support.process import ReservedPort
from support.reports import samples_by


def test_the_split_is_reported_and_a_second_recording_pulls_nothing(devprof, workload):
    check_split(devprof, ["--local"], workload("split"))
    check_nothing_is_pulled_twice(devprof, ["--local"], workload("split"))


def test_record_ends_with_the_hottest_rows_and_the_next_command(devprof, workload):
    result = devprof("--local", "record", "--", workload("split"), "0.3")
    shown = result.stdout + result.stderr
    assert shown.index("three_parts") < shown.index("one_part")
    assert "devprof report" in shown
    assert (devprof.folder / "perf.data").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("call_graph", ["fp", "dwarf"])
def test_stock_perf_gives_the_same_counts(devprof, workload, call_graph):
    symfs = devprof.folder / "symfs"
    devprof.record("--local", "--call-graph", call_graph, "--symfs", symfs,
                   "--", workload("split"), "0.2")
    assert_perf_agrees(devprof, symfs)


@pytest.mark.parametrize("flags", [[], ["--no-buildid"]], ids=["build-ids", "paths"])
def test_binaries_of_perfs_recording_are_pulled_once(devprof, perf, workload, flags):
    perf("record", "-N", *flags, "-e", "cpu-clock:u", "--", workload("split"), "0.2")
    first, second = (json.loads(devprof("--local", "pull-symbols", "--symfs", "symfs", "--json")
                                .stdout)["pulled_bytes"] for _ in range(2))
    assert first >= workload("split").stat().st_size and second == 0
    assert samples_by(devprof.report("--symfs", "symfs"), "symbol")["three_parts"]


def assert_one_message(result, cause):
    assert result.stdout == ""
    assert cause in result.stderr
    assert result.stderr.count("devprof: ") == 1, result.stderr


def test_a_board_that_does_not_answer_is_a_missing_device(devprof):
    with ReservedPort() as port:
        result = devprof("--ssh", f"root@127.0.0.1:{port.number}", "record", "--", "true", status=3)
    assert_one_message(result, "127.0.0.1")
    assert not list(devprof.folder.iterdir())


@pytest.mark.parametrize("verb", [[], ["record"], ["report"], ["pull-symbols"]])
def test_a_bad_flag_is_a_usage_error(devprof, verb):
    assert_one_message(devprof(*verb, "--no-such-flag", status=2), "--no-such-flag")


# Not even root can create a file in /sys.
@pytest.mark.parametrize("output, status", [("no/such/folder/out", 2), ("/sys/out", 1)])
def test_an_unwritable_output_is_refused_before_the_workload_starts(devprof, output, status):
    started = devprof.folder / "started"
    result = devprof("--local", "record", "-o", output, "--", "touch", started, status=status)
    assert_one_message(result, output)
    assert not started.exists()


@pytest.mark.parametrize("content", [b"", b"just some notes\n" * 100], ids=["empty", "text"])
def test_a_file_that_is_not_a_recording_is_named(devprof, content):
    (devprof.folder / "notes.txt").write_bytes(content)
    assert_one_message(devprof("report", "-i", "notes.txt", status=1), "notes.txt")


def test_a_missing_recording_is_a_usage_error(devprof):
    assert_one_message(devprof("report", status=2), "perf.data")
