"""Targets, events, control and loss, on this machine."""
import json
import os
import re
import shutil
import signal
import stat

import pytest

from support.process import Job
from support.reports import assert_split, samples_by
from support.throttle import slow_link


@pytest.fixture
def shapes(workload):
    return workload("shapes", flags="-pthread")


def threads_of(job):
    job.wait_for("running")
    return sorted(int(tid) for tid in os.listdir(f"/proc/{job.process.pid}/task"))


@pytest.mark.parametrize("flags", [[], ["--call-graph", "fp"], ["--raw-stacks"], ["--per-thread"],
                                   ["--threads"], ["--call-graph", "dwarf,8192", "-m", "4M"]],
                         ids=" ".join)
def test_stacks_reach_main(devprof, workload, flags):
    devprof.record("--local", *flags, "--", workload("split"), "0.15")
    folded = devprof("report", "--format", "folded").stdout
    assert ";main;three_parts " in folded and ";main;one_part " in folded


def test_perf_unwinds_our_stacks(devprof, each_perf, workload):
    devprof.record("--local", "--symfs", "symfs", "--",
                   workload("split", flags="-fomit-frame-pointer"), "0.15")
    script = each_perf("script", "--symfs", "symfs", "--no-inline", "-F", "ip,sym").stdout
    stacks = [stack for stack in script.split("\n\n") if "three_parts" in stack]
    assert stacks and all(" main" in stack and "_start" in stack for stack in stacks)


def test_children_and_their_threads_are_followed(devprof, shapes):
    devprof.record("--local", "--", "sh", "-c", f"{shapes} threads 3 0.05; true")
    report = devprof.report("--sort", "tid,symbol")
    rows = report["events"][0]["rows"]
    assert len({row["tid"] for row in rows if row["symbol"] == "in_thread"}) == 3
    assert samples_by(report, "symbol")["in_late_thread"] > 10


def test_process_by_name_with_old_and_new_threads(devprof, shapes, tmp_path):
    name = f"shapes-{tmp_path.stat().st_ino}-with-a-long-name"
    shutil.copy(shapes, tmp_path / name)
    with Job([tmp_path / name, "threads", "2", "0.7"]) as target:
        tids = threads_of(target)
        devprof.record("--local", "--no-pull", "-e", "cpu-clock:u", "-p", name)
    rows = devprof.report("--sort", "tid,symbol")["events"][0]["rows"]
    assert {row["tid"] for row in rows if row["symbol"] == "in_thread"} == set(tids[1:])
    # Once, and not once more for being both inherited and attached.
    late = sum(row["samples"] for row in rows if row["symbol"] == "in_late_thread")
    assert 300 < late < 1000


def test_one_thread_for_a_duration(devprof, shapes):
    with Job([shapes, "threads", "2", "100"]) as target:
        tid = threads_of(target)[1]
        summary = devprof.record("--local", "-t", tid, "--duration", "0.3")
        assert target.running and summary["elapsed_seconds"] >= 0.3
    assert set(samples_by(devprof.report("--sort", "tid"), "tid")) == {tid}


def test_missing_targets(devprof):
    assert "no process 'no-such-name'" in devprof("--local", "record", "-p", "no-such-name",
                                                  status=4).stderr
    assert "cannot run '/no/such'" in devprof("--local", "record", "/no/such", status=7).stderr
    assert not list(devprof.folder.glob("perf.data*"))


def test_host_command_ends_the_recording(devprof, workload):
    command = ["--", workload("split"), "100"]
    assert devprof.record("--local", "--host-cmd", "sleep 0.3", *command)["samples"]
    failed = devprof("--local", "record", "--host-cmd", "sleep 0.1; exit 3", *command, status=7)
    assert "--host-cmd exited with status 3" in failed.stderr


def test_size_limit(devprof, workload, tmp_path):
    summary = devprof.record("--local", "--size-limit", "200K", "--", workload("split"), "100")
    assert 150_000 < (tmp_path / "perf.data").stat().st_size < 210_000
    assert not summary["partial"] and devprof.report()["samples"] == summary["samples"]


def test_first_interrupt_finishes_cleanly(devprof, workload, tmp_path):
    (tmp_path / "perf.data").write_text("earlier")
    split = workload("split")
    job = devprof.start("--local", "record", "--", "sh", "-c", f"{split} 0.1; echo on; {split} 99")
    job.wait_for("on\n")
    job.send_signal(signal.SIGINT)
    assert "three_parts" in job.wait(0).stdout
    assert (tmp_path / "perf.data.old").read_text() == "earlier"
    assert stat.S_IMODE((tmp_path / "perf.data").stat().st_mode) == 0o600


def test_workload_has_its_streams_and_status(devprof):
    text = "a line of input\n" * 20000
    result = devprof("--local", "record", "--json", "--", "sh", "-c",
                     "wc -c; echo warned >&2; printf unfinished; exit 3", input=text, status=7)
    count, unfinished, summary = result.stdout.splitlines()
    assert (int(count), unfinished) == (len(text), "unfinished")
    assert not json.loads(summary)["partial"]
    assert "warned\n" in result.stderr and "sh exited with status 3" in result.stderr


def test_several_events_in_a_group(devprof, each_perf, shapes):
    summary = devprof.record("--local", "-e", "{cpu-clock,software/config=2,period=1/}:u",
                             "-e", "task-clock:u", "--call-graph", "fp",
                             "--", shapes, "faults", "9000")
    clock, faults, task = summary["events"]
    assert [clock["name"], task["name"]] == ["cpu-clock:u", "task-clock:u"]
    assert faults["samples"] + summary["lost"] >= faults["count"] >= 9000
    assert clock["samples"] and task["samples"]
    listed = each_perf("script", "-G", "-F", "event").stdout.split()
    assert listed.count(faults["name"] + ":") == faults["samples"]


@pytest.mark.parametrize("flags, status, message", [
    (["-e", "no-such-event"], 4, "no event called 'no-such-event'"),
    (["-e", "nopmu/x=1/"], 4, "no PMU called 'nopmu'"),
    (["-e", "{cpu-clock"], 2, "cannot read the group"),
    (["-e", "software/config=x/"], 2, "takes a number"),
    (["-F", "10", "-c", "10"], 2, "-F or -c"),
    (["-C", "900"], 2, "no CPU that is on line"),
    (["-D", "-1"], 2, "together with --control"),
    (["-m", "1"], 2, "for two samples"),
    (["--call-graph", "dwarf,1M"], 2, "up to 65528"),
], ids=str)
def test_refusals(devprof, flags, status, message):
    assert message in devprof("--local", "record", *flags, "true", status=status).stderr


def test_workload_brackets_its_own_region(devprof, shapes, tmp_path):
    fifos = [tmp_path / "ctl", tmp_path / "ack"]
    devprof.record("--local", "-D", "-1", "--control", "fifo:%s,%s" % tuple(fifos), "--", shapes,
                   "region", *fifos)
    counts = samples_by(devprof.report(), "symbol")
    assert counts["inside"] > 50 and counts["outside"] == 0
    assert not any(fifo.exists() for fifo in fifos)


def test_a_number_after_threads_is_no_command(devprof, workload):
    summary = devprof.record("--local", "--threads", "1", "--", workload("split"), "0.1")
    assert len(summary["readers"]) == 1


def test_control_stops(devprof, workload):
    split = workload("split")
    devprof.record("--local", "--control", "fifo:ctl", "--", "sh", "-c",
                   f"{split} 0.05; echo stop >ctl; sleep 1000")


def test_delay_outlasts_the_workload(devprof, workload):
    result = devprof("--local", "record", "-D", "60000", "--", workload("split"), "0.05", status=6)
    assert "no samples" in result.stderr


def test_reader_statistics(devprof, workload):
    result = devprof("--local", "record", "--threads=2", "--thread-stats", "--json", "--",
                     workload("split"), "1.1")
    readers = json.loads(result.stdout)["readers"]
    assert result.stderr.count("skipped polls") == 1
    rows = [[int(field) for field in row] for row in
            re.findall(r"^ *(\d+) +(\d+) +(\d+) +(\d+)$", result.stderr, re.M)]
    assert len(rows) >= 2 * len(readers) and sum(reader["bytes"] for reader in readers) > 0
    assert rows[-len(readers):] == [list(reader.values()) for reader in readers]
    assert_split(devprof.report())


def test_ring_overflow_is_counted_everywhere(devprof, shapes):
    """The workload stops the agent, which is its parent, while it faults."""
    result = devprof("--local", "record", "-e", "page-faults:u", "-c", "1", "-m", "256K", "--json",
                     "--max-lost", "1", "--", "sh", "-c",
                     f"kill -STOP $PPID; {shapes} faults 2000; kill -CONT $PPID; sleep 0.3; env",
                     status=6)
    summary = json.loads(result.stdout.splitlines()[-1])
    assert "--max-lost" in result.stderr and summary["lost"] > 1900
    assert devprof.report()["lost"] == summary["lost"]
    assert f"{summary['lost']} lost" in devprof("report").stdout
    devprof("report", "--max-lost", "1", status=6)


def test_slow_link_shortens_then_drops_and_counts(devprof, shapes, tmp_path):
    done = tmp_path / "done"
    summary = devprof.record(*slow_link(100_000, until=done), "--no-pull", "--raw-stacks",
                             "-m", "32M",
                             "--call-graph", "dwarf,16384", "-e", "page-faults:u", "-c", "1", "--",
                             "sh", "-c", f"{shapes} faults 20000; sleep 0.3; touch {done}")
    quality = summary["quality"]
    assert quality["shortened_stacks"] > 0 and quality["lost_on_link"] > 0
    assert summary["samples"] + summary["lost"] == summary["events"][0]["count"]
    assert quality["lost_process_records"] == 0 and summary["wire_bytes"] < 4 << 20


def test_short_lived_children_earn_a_notice(devprof, shapes, workload):
    short = devprof("--local", "record", "-F", "200", "--", shapes, "children", "700", "1.5",
                    status=(0, 6))
    assert re.search(r"cover only \d+% of [\d.]+ CPU-seconds.*-a", short.stderr)
    assert "cover only" not in devprof("--local", "record", workload("split"), "0.15").stderr


def test_stat_repeats(devprof, shapes):
    command = ["--local", "stat", "-r", "3", "-e", "task-clock,faults:u"]
    counts = json.loads(devprof(*command, "--json", "--", shapes, "faults", "1000").stdout)
    clock, faults = counts["events"]
    assert counts["runs"] == len(faults["values"]) == 3 and clock["mean"] > 0
    assert all(1000 <= value < 1200 for value in faults["values"])
    assert faults["mean"] == pytest.approx(sum(faults["values"]) / 3)
    text = devprof(*command, "--", shapes, "faults", "1000").stdout
    assert re.search(r"1[01]\d\d +faults:u .*\+- [\d.]+%", text) and "mean of 3 runs" in text
    assert "task-clock" in devprof("--local", "stat", "false", status=7).stdout


def test_listed_events_open(devprof):
    listed = json.loads(devprof("--local", "list", "--json", "software").stdout)["events"]
    names = [event["name"] for event in listed]
    assert "cpu-clock" in names and "cycles" not in names
    counts = devprof("--local", "stat", "--json", "-e", "page-faults,cpu-clock", "true").stdout
    assert all(event["mean"] > 0 for event in json.loads(counts)["events"])
