"""Public recordings by perf and simpleperf give the figures that their own tools give."""
import json
import re
from collections import Counter

import pytest


def totals(report, key):
    counts = Counter()
    for event in report["events"]:
        for row in event["rows"]:
            counts[key(row)] += row["samples"]
    return counts


def module_or_path(dso):
    """perf calls a module by its path in some files, and "[name]" in others."""
    return re.sub(r"^/.*/([^/]+)\.ko$", r"[\1]", dso)


def differences(expected, report):
    by_dso = Counter()
    for dso, samples in (expected.get("by_dso") or {}).items():
        by_dso[module_or_path(dso)] += samples
    symbols = {(top["dso"], top["symbol"]): top["samples"] for top in expected["top_symbols"] or []}
    named = totals(report, lambda row: (row["dso"], row["symbol"]))
    by_event = Counter({event["name"]: event["samples"] for event in report["events"]})
    by_comm = totals(report, lambda row: row["comm"])
    # simpleperf's own report leaves out each thread's last sample of an off-CPU recording.
    dropped = len(by_comm) if "off-cpu" in expected["tags"] else 0
    for ours, theirs in (
            (by_event, expected.get("by_event")),
            (by_comm, expected.get("by_comm_report") or expected.get("by_comm")),
            (totals(report, lambda row: module_or_path(row["dso"])), by_dso),
            (Counter({key: named[key] for key in symbols}), symbols)):
        if theirs and (Counter(theirs) - ours or (ours - Counter(theirs)).total() > dropped):
            yield dict(ours), theirs
    if report["samples"] != expected["walker_samples"] or report["partial"]:
        yield report["samples"], expected["walker_samples"]


def test_every_file_matches(devprof, corpus, tmp_path):
    (tmp_path / "empty").mkdir()
    wrong = {}
    for expected in json.loads((corpus / "expected.json").read_text())["files"]:
        report = devprof.report("-i", corpus / expected["file"], "--symfs", "empty",
                                status=0 if expected["walker_samples"] else 6)
        if found := list(differences(expected, report)):
            wrong[expected["file"]] = found
    assert not wrong


@pytest.mark.parametrize("name, text", [
    ("perf_with_tracepoint_event", "sched:sched_switch: prev_comm=sleep prev_pid="),
    ("perf_with_tracepoint_event_dynamic_field", " name=/"),
    ("perf_with_interpreter_frames", "android.os.Looper.loop"),
])
def test_script_shows_what_simpleperf_embeds(devprof, corpus, name, text):
    assert text in devprof("script", "-i", corpus / f"simpleperf/{name}.data").stdout


@pytest.mark.parametrize("name, text", [
    ("simpleperf/perf_with_callchain_record.data", "CALLCHAIN events:         40"),
    ("simpleperf/perf_with_big_trace_data.data", "asoc:snd_soc_bias_level_done"),
    ("simpleperf/perf_test_max_stack_and_percent_limit.data", "KALLSYMS events:          1"),
    ("perf/perf.data.branch-4.14", "branch stack: nr:32"),
    ("perf/perf.data.intel_pt-4.14", "payload: size"),
])
def test_dump(devprof, corpus, name, text):
    assert text in devprof("report", "-D", "-i", corpus / name).stdout


def test_simpleperf_off_cpu_time_fits_the_recording(devprof, corpus):
    path = corpus / "simpleperf/perf_with_trace_offcpu_v2.data"
    duration = re.search(r"Duration: (\S+) ms", devprof("report", "--header-only", path).stdout)
    running, blocked = devprof.report("-i", path, "--sort", "tid")["events"]
    assert (running["name"], blocked["name"], blocked["unit"]) == ("cpu-clock:u", "off-cpu", "ns")
    longest = max(row["period"] for row in blocked["rows"]) / 1e6
    assert 0.5 < longest / float(duration[1]) < 1.05


def test_proguard_mapping_of_a_real_app(devprof, corpus, tmp_path):
    script = ["script", "-i", corpus / "simpleperf/perf_need_proguard_mapping.data"]
    (tmp_path / "mapping.txt").write_text("app.Plain -> b.a.a.b.c.b:\n")
    text = devprof(*script, "--proguard-mapping", "mapping.txt").stdout
    assert " app.Plain.onItemClick+" in text
