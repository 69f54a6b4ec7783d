"""The main job on this machine: record, pull symbols, report."""


def test_the_reference_profiler_sees_the_split(each_perf, workload):
    each_perf("record", "-e", "cpu-clock:u", "-F", "1000", "-g", "--", workload("split"), "1")
    counts = each_perf.samples_by_symbol()
    assert 0.70 <= counts["three_parts"] / counts.total() <= 0.80, counts


def test_a_bad_flag_is_a_usage_error(devprof):
    assert "--no-such-flag" in devprof("--no-such-flag", status=2).stderr
