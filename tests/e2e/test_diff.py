"""`diff` on generated recordings. tests/unit/diff_test.c measures the gate's error rates."""
import json
from xml.etree import ElementTree

import pytest

from support import perfdata

MILLISECOND = 1000000
BASELINE = {"parse": 1000, "render": 3000, "idle": 1000}


def write(path, samples, binary="/none/app", period=MILLISECOND, more=(), **options):
    """`samples` maps each function to its count."""
    records = [perfdata.comm(1, "app"), perfdata.mmap(1, 0x10000, 0x10000, binary), *more]
    for number, count in enumerate(samples.values(), 1):
        records += [perfdata.sample(1, 10, 0x10000 + number * 0x100, period=period)] * count
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(perfdata.recording(
        records, features=perfdata.embedded_symbols(binary, list(samples)), **options))


@pytest.fixture
def compare(devprof, tmp_path):
    def run(after, *args, status=0, **options):
        write(tmp_path / "before.data", BASELINE)
        write(tmp_path / "after.data", after, **options)
        result = json.loads(devprof("diff", "before.data", "after.data", "--fail-above", "10",
                                    "--format", "json", *args, status=status).stdout)
        assert result["failed"] == (status == 6)
        return result["total"], {row["symbol"]: row for row in result["functions"]}
    return run


def test_a_uniform_slowdown_shows(compare):
    total, _ = compare({name: count * 5 // 4 for name, count in BASELINE.items()}, status=6)
    assert (total["before"], total["change_percent"], total["verdict"]) == (5e9, 25, "failed")
    assert 15 < total["low_percent"] < 25 < total["high_percent"] < 35


def test_one_function_fails_while_the_total_holds(compare):
    total, rows = compare({"parse": 1500, "render": 2500, "idle": 1000}, status=6)
    assert total["verdict"] == "unclear"
    assert {name: row["verdict"] for name, row in rows.items()} == \
        {"parse": "failed", "render": "faster", "idle": "unclear"}
    compare({"parse": 1500, "render": 2500, "idle": 1000}, "--min-share", "40")


def test_time_counts_and_not_samples(compare):
    doubled = {name: 2 * count for name, count in BASELINE.items()}
    assert compare(doubled, period=MILLISECOND // 2)[0]["change_percent"] == 0
    assert compare(BASELINE, more=[perfdata.lost(2500)], status=6)[0]["change_percent"] == 50


def test_functions_match_across_builds(compare):
    _, rows = compare({"idle": 1000, "parse.isra.0": 900, "parse.cold": 100, "render": 3000},
                      binary="/other/app-2")
    assert {name: row["change_percent"] for name, row in rows.items()} == dict.fromkeys(BASELINE, 0)


def test_renaming_and_inlining_pass_but_new_work_fails(compare):
    assert compare({"read": 1000, "render": 3000, "idle": 1000})[1]["read"]["verdict"] == "moved"
    assert compare({"render": 4000, "idle": 1000})[1]["render"]["verdict"] == "moved"
    assert compare(BASELINE | {"log": 300}, status=6)[1]["log"]["change_percent"] is None


def test_repeats_tell_noise_from_a_slowdown(devprof, tmp_path):
    for side, counts in {"before": (1000, 1010, 990), "steady": (1400, 1410, 1390),
                         "noisy": (900, 1400, 1900)}.items():
        for run, count in enumerate(counts):
            write(tmp_path / side / f"{run}.data", {"work": count})
    devprof("diff", "before", "noisy", "--fail-above", "10")
    assert "slower" in devprof("diff", "before", "steady").stdout
    assert "work (app): +40.0%" in \
        devprof("diff", "before", "steady", "--fail-above", "10", status=6).stderr


def test_names_stay_text(devprof, tmp_path):
    name = 'a<b>&"\x1b[2J\uffff'
    write(tmp_path / "before.data", {name: 1000, "other": 9000})
    write(tmp_path / "after.data", {name: 1500, "other": 9000})
    gate = ["diff", "before.data", "after.data", "--fail-above", "10"]
    result = devprof(*gate, status=6)
    assert "\x1b" not in result.stdout + result.stderr
    devprof(*gate, "-o", "diff.xml", status=6)
    suite = ElementTree.parse(tmp_path / "diff.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("3", "1")
    assert suite.find("testcase[failure]").get("name") == 'a<b>&"\\x1b[2J? (app)'


def test_farms_are_compared_device_by_device(devprof, tmp_path):
    for path, count in {"before/slow": 4000, "after/slow": 4000, "before/fast": 1000,
                        "after/fast": 1500, "before/gone": 1000}.items():
        write(tmp_path / path / "perf.data", {"work": count})
    result = devprof("diff", "before", "after", "--fail-above", "10", "--format", "json", status=6)
    assert {found["device"]: found["failed"] for found in json.loads(result.stdout)["devices"]} == \
        {"fast": True, "slow": False}
    assert "gone is left out" in devprof("diff", "before", "after", status=5).stderr


def test_what_cannot_be_compared_is_refused(devprof, tmp_path):
    write(tmp_path / "a.data", BASELINE)
    write(tmp_path / "switches.data", BASELINE, attrs=[perfdata.attr(perfdata.CONTEXT_SWITCHES)])
    write(tmp_path / "idle.data", {})
    (tmp_path / "cut.data").write_bytes((tmp_path / "a.data").read_bytes()[:100000])
    (tmp_path / "empty").mkdir()
    for other, status, cause in (("switches.data", 2, "it measures context-switches"),
                                 ("idle.data", 6, "no samples"), ("cut.data", 5, "partial"),
                                 ("empty", 2, "holds no"), ("nowhere", 2, "nowhere")):
        assert cause in devprof("diff", "a.data", other, status=status).stderr
    devprof("diff", "a.data", status=2)
    assert "overwrite" in devprof("diff", "a.data", "a.data", "-o", "a.data", status=2).stderr
