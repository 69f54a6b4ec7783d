"""`report` and `script` on made-up recordings, where every figure is known."""
import csv
import io
import os
import pty
import random
import struct
import subprocess

import pytest

from support import perfdata as pd
from support.reports import samples_by

BASE = 0x10000
MAIN, WALK, LEAF = BASE + 0x110, BASE + 0x210, BASE + 0x310


@pytest.fixture
def write(tmp_path):
    return (tmp_path / "perf.data").write_bytes


def app(samples, names=("main", "walk", "leaf"), path="/none/app", name="app"):
    return pd.recording([pd.comm(7, name), pd.comm(7, "helper", tid=8),
                         pd.mmap(7, BASE, 0x10000, path), *samples],
                        features=pd.embedded_symbols(path, names))


@pytest.fixture
def recursive(write):
    second = 10**9
    write(app([pd.sample(7, 1 * second, LEAF, WALK, WALK, MAIN, period=500),
               pd.sample(7, 2 * second, WALK, WALK, MAIN, period=300, cpu=1),
               pd.sample(7, 3 * second, LEAF, MAIN, period=200, tid=8, cpu=2)]))


def column(report, key):
    return {row["symbol"]: row[key] for row in report["events"][0]["rows"]}


def places(devprof):
    """Each sample's thread name and binary, in order of time."""
    lines = devprof("script", "-G", "-F", "comm,ip,dso").stdout.splitlines()
    return [f"{line.split()[0]} {line.split()[2][1:-1]}" for line in lines]


@pytest.mark.usefixtures("recursive")
class TestOptions:
    def test_children_count_recursion_once(self, devprof):
        report = devprof.report("--children", "--sort", "symbol")
        assert column(report, "children_percent") == {"main": 100, "walk": 80, "leaf": 70}
        assert column(report, "self_percent") == {"main": 0, "walk": 30, "leaf": 70}

    def test_callee_graph(self, devprof):
        assert ("    70.00%  [.] leaf\n"
                "            |\n"
                "            ---leaf\n"
                "               |          \n"
                "               |--50.00%--walk\n"
                "               |          walk\n"
                "               |          main\n"
                "               |          \n"
                "                --20.00%--main\n") in devprof("report", "-g", "-s", "sym").stdout

    def test_caller_graph(self, devprof):
        assert ("            ---main\n"
                "               |          \n"
                "               |--50.00%--walk\n"
                "               |          walk\n"
                "               |          leaf\n"
                "               |          \n"
                "                --20.00%--leaf\n") in devprof("report", "-g", "caller", "-s",
                                                               "sym").stdout

    def test_graph_of_a_recursive_function_adds_up(self, devprof):
        text = devprof("report", "--children", "-g", "callee", "-S", "walk", "-s", "sym").stdout
        assert text.endswith("[.] walk\n            |\n            ---walk\n"
                             "               walk\n               main\n\n\n")

    @pytest.mark.parametrize("flags, expected", [
        ("--comms helper,other", {"leaf": 20}),
        ("--tids 7", {"leaf": 50, "walk": 30}),
        ("--tids 7 --percentage relative", {"leaf": 62.5, "walk": 37.5}),
        ("--pids 7 --dsos app --symbols walk", {"walk": 30}),
        ("--cpu 1-2", {"walk": 60, "leaf": 40}),
        ("--time 1.5,2.5", {"walk": 100}),
        ("--time 2.000000001,", {"leaf": 100}),
        ("--time 0%-10%", {"leaf": 100}),
        ("--percent-limit 31", {"leaf": 70}),
    ])
    def test_filters(self, devprof, flags, expected):
        assert column(devprof.report("--sort", "sym", *flags.split()), "self_percent") == expected

    def test_script_filters_and_fields(self, devprof):
        assert devprof("script", "-S", "walk", "-F", "-event,-dso").stdout == (
            "app     7 [001]     2.000000:        300 \n"
            "\t             210 walk+0x10\n\t             210 walk+0x10\n"
            "\t             110 main+0x10\n\n")

    def test_sort_keys(self, devprof):
        assert samples_by(devprof.report("--sort", "pid,tid,cpu"), "pid", "tid", "cpu") == {
            (7, 7, 0): 1, (7, 7, 1): 1, (7, 8, 2): 1}

    def test_the_extension_picks_the_format(self, devprof, tmp_path):
        devprof("report", "-o", "out.folded")
        assert sorted((tmp_path / "out.folded").read_text().splitlines()) == [
            "app;main;walk;walk 1", "app;main;walk;walk;leaf 1", "helper;main;leaf 1"]

    @pytest.mark.parametrize("flags, status, message", [
        ("report --sort size", 2, "the keys are"),
        ("report --format doc", 2, "unknown format"),
        ("report -g sideways", 2, "caller, callee or none"),
        ("report --time soon", 2, "START,STOP"),
        ("report --cpu a", 2, "0,2-3"),
        ("report --pids me", 2, "takes numbers"),
        ("report --event cycles", 2, "it has cpu-clock"),
        ("report --max-lost 200", 2, "at most 100"),
        ("report --symfs typo", 2, "typo"),
        ("report --proguard-mapping typo", 2, "typo"),
        ("report --proguard-mapping /etc/passwd", 2, "lists no class"),
        ("report -i typo", 2, "typo"),
        ("report -i /usr", 2, "holds no *.data"),
        ("report -i /etc/passwd", 1, "not a recording"),
        ("report -i /dev/zero", 1, "not a recording"),
        ("report -o perf.data", 2, "overwrite"),
        ("report -i - -o perf.data", 2, "overwrite"),
        ("report -i typo perf.data", 2, "name one"),
        ("report -o typo/out", 2, "cannot write"),
        ("report -o /dev/full", 1, "No space"),
        ("script -o /dev/full", 1, "No space"),
        ("script -F colour", 2, "the fields are"),
        ("report --comms nobody", 6, "filters"),
        ("script --symbols nothing", 6, "filters"),
    ])
    def test_one_clear_message(self, devprof, flags, status, message):
        (line,) = devprof(*flags.split(), status=status).stderr.splitlines()
        assert message in line

    def test_pager_on_a_terminal(self, devprof, tmp_path):
        master, terminal = pty.openpty()
        devprof("report", stdout=terminal, env={"PAGER": "dd of=paged status=none"})
        os.close(terminal)
        os.close(master)
        assert (tmp_path / "paged").read_text() == devprof("report").stdout


def test_process_model(devprof, write):
    records = [
        pd.comm(1, "sh"), pd.mmap(1, 0x1000, 0x3000, "/none/sh"),
        pd.fork(2, 1, 10), pd.sample(2, 11, 0x1000),
        pd.mmap(1, 0x2000, 0x1000, "/none/patch", 12),
        pd.sample(2, 13, 0x2000), pd.sample(1, 14, 0x2000), pd.sample(1, 15, 0x3000),
        pd.comm(2, "cc", 20, is_exec=True), pd.mmap(2, 0x8000, 0x1000, "/none/cc", 21),
        pd.sample(2, 22, 0x8000), pd.sample(2, 23, 0x1000),
        pd.fork(2, 2, 24, tid=3), pd.sample(2, 25, 0x8000, tid=3),
        pd.task_exit(2, 30), pd.fork(2, 1, 40), pd.sample(2, 41, 0x8000), pd.sample(2, 42, 0x2000),
        pd.sample(9, 50, 0x1000)]
    random.Random(1).shuffle(records)
    write(pd.recording(records))
    assert places(devprof) == [
        "sh /none/sh", "sh /none/sh", "sh /none/patch", "sh /none/sh", "cc /none/cc",
        "cc [unknown]", "cc /none/cc", "sh [unknown]", "sh /none/patch", ":9 [unknown]"]


def test_a_chain_keeps_its_context_between_markers(devprof, write):
    write(pd.recording([
        pd.mmap(-1, 0x1000, 0x1000, "[mod]", mode=pd.KERNEL), pd.mmap(1, 0x1000, 0x1000, "/none/a"),
        pd.sample(1, 1, pd.CONTEXT_GUEST_KERNEL, 0x1010, 0x1020, pd.CONTEXT_GUEST_USER, 0x1030,
                  pd.CONTEXT_KERNEL, 0x1040, 0x1050, pd.CONTEXT_USER, 0x1060, 0x1070,
                  mode=pd.GUEST_KERNEL)]))
    assert devprof("script", "-F", "ip,dso").stdout.split()[1::2] == [
        *["([guest.kernel.kallsyms])"] * 2, "([guest])", *["([mod])"] * 2, *["(/none/a)"] * 2]


@pytest.mark.parametrize("entry, before", [
    ("asm_sysvec_apic_timer_interrupt", "other"), ("el1h_64_irq", "other"), ("__irq_svc", "other"),
    ("unknown_entry", "__cfi_stopped")])
def test_an_interrupt_at_the_first_byte_of_a_kernel_function(devprof, write, tmp_path, entry,
                                                             before):
    names = [entry, before, "stopped", "never_returns", "after"]
    (tmp_path / "kallsyms").write_text(
        "".join(f"{0x1000 + 0x10 * index:016x} T {name}\n" for index, name in enumerate(names)))
    write(pd.recording([
        pd.mmap(-1, 0x1000, 0x1000, "[kernel.kallsyms]", mode=pd.KERNEL),
        pd.sample(1, 1, pd.CONTEXT_KERNEL, 0x1004, 0x1020, 0x1040, mode=pd.KERNEL)]))
    assert devprof("script", "--kallsyms", "kallsyms", "-F", "ip,sym,symoff").stdout.split() == [
        "1004", f"{entry}+0x4", "1020", "stopped+0x0", "1040", "never_returns+0x10"]
    folded = devprof("report", "--kallsyms", "kallsyms", "--format", "folded").stdout
    assert folded.replace("_[k]", "").endswith(f";never_returns;stopped;{entry} 1\n")


def test_large_samples_are_found_among_words_that_look_like_them(devprof, write):
    """The first pass guesses where such samples start, far ahead in the file."""
    decoy = int.from_bytes(pd.record(9, bytes(20000))[:8], "little")
    records = []
    for time in range(1, 5001):
        records += [pd.comm(1, f"name{time}", time)] * (time % 97 == 1)
        records.append(pd.record(9, pd.sample(1, time, 1)[8:] + struct.pack("<Q", decoy) * 2000))
    write(pd.recording(records))
    report = devprof.report("--sort", "comm")
    assert not report["partial"] and samples_by(report, "comm") == {
        f"name{time}": min(97, 5001 - time) for time in range(1, 5001, 97)}


def test_thousands_of_rows_are_in_order(devprof, write):
    write(pd.recording([pd.sample(1, number, number, period=1 + number * 7919 % 100)
                        for number in range(1, 9000)]))
    rows = devprof.report("--sort", "symbol")["events"][0]["rows"]
    order = [(-row["period"], row["symbol"]) for row in rows]
    assert len(order) == 8999 and order == sorted(order)


def test_a_bpf_program_is_named_while_it_is_loaded(devprof, write):
    write(pd.recording([pd.kernel_symbol(0x1000, 0x100, "bpf_prog", 2),
                        pd.kernel_symbol(0x1000, 0x100, "bpf_prog", 4, is_gone=True),
                        *(pd.sample(1, time, 0x1010, mode=pd.KERNEL) for time in (1, 3, 5))]))
    assert devprof("script", "-G", "-F", "ip,sym").stdout.split()[1::2] == [
        "[unknown]", "bpf_prog", "[unknown]"]


def test_many_short_lived_processes(devprof, write):
    write(pd.short_lived_processes(35000))
    assert samples_by(devprof.report(), "comm", "symbol") == {
        (f"tool{index}", "lib0.so+0x10"): 5000 for index in range(7)}


@pytest.mark.parametrize("size", [64, 96, 136, 256])
def test_attrs_of_any_size(devprof, write, size):
    write(pd.recording([pd.sample(1, 1, 1, event=1)],
                       attrs=[pd.attr(size=size), pd.attr(pd.CONTEXT_SWITCHES, size)]))
    assert [event["name"] for event in devprof.report()["events"]] == ["context-switches"]


@pytest.mark.parametrize("kind", [81, 83])
def test_compressed_records_that_straddle(devprof, write, kind):
    plain = b"".join(pd.sample(1, time, 1) for time in range(1, 40001))
    stream = subprocess.run(["zstd", "-c"], input=plain, capture_output=True, check=True).stdout
    pieces = [stream[start:start + 9999] for start in range(0, len(stream), 9999)]
    if kind == 83:
        pieces = [struct.pack("<Q", len(piece)) + pd.padded(piece) for piece in pieces]
    write(pd.recording([pd.record(kind, piece) + pd.record(68) for piece in pieces]))
    assert devprof.report()["samples"] == 40000


def test_unknown_records_are_skipped_and_named(devprof, write):
    write(pd.recording([pd.record(200, bytes(16)), pd.sample(1, 1, 1)]))
    assert "1 records of unknown types were skipped, the first of type 200" in devprof(
        "report").stdout


@pytest.mark.parametrize("records_counted", [0, 1])
def test_an_unfinished_recording_is_read_to_its_end(devprof, write, records_counted):
    samples = [pd.sample(1, time, 1) for time in (1, 2, 3)]
    write(pd.recording(samples, notes={}, data_size=records_counted * len(samples[0]))[:-1])
    report = devprof.report(status=5)
    assert (report["samples"], report["partial"]) == (2, True)


def test_loss_and_gates(devprof, write):
    samples = [pd.sample(7, 1, LEAF, MAIN)] * 6 + [pd.sample(7, 2, BASE + 0x900)] * 2
    write(app([*samples, pd.lost(2)]))
    report = devprof.report("--max-lost", "20", "--min-symbolized", "75",
                            "--min-complete-stacks", "75")
    assert report["lost"] == 2
    assert [(gap["in"], gap["dso"], gap["percent"]) for gap in report["quality"]["gaps"]] == [
        ("names", "/none/app", 25), ("stacks", "/none/app", 25)]
    assert "75.0% named, 75.0% of stacks complete, 2 lost (20.0%)" in devprof("report").stdout
    for gate in ("--max-lost=19", "--min-symbolized=76", "--min-complete-stacks=76"):
        assert gate.replace("=", " ") in devprof("report", gate, status=6).stderr


def test_perf_repeats_its_losses_at_the_end(devprof, write):
    write(pd.recording([pd.sample(1, 1, 1), pd.lost(5), pd.lost_samples(2, 1),
                        pd.lost_samples(5, 0)]))
    assert devprof.report()["lost"] == 7


def test_off_cpu_time(devprof, write):
    ms = 10**6
    write(pd.recording(
        [pd.comm(1, "app"), pd.mmap(1, 0, 0x1000, "/none/a"),
         pd.switch(1, 31 * ms), pd.sample(1, 1 * ms, 0x10, event=1), pd.switch(1, 2 * ms, out=True),
         pd.sample(1, 32 * ms, 0x30, period=ms), pd.sample(1, 40 * ms, 0x20, event=1),
         pd.task_exit(2, 5 * ms), pd.sample(2, 6 * ms, 0x20, event=1), pd.switch(3, 50 * ms)],
        attrs=[pd.attr(), pd.attr(pd.CONTEXT_SWITCHES)], notes={"off_cpu_event": 1}))
    text = devprof("report").stdout
    assert "Time running: 1.000 ms" in text and "Time blocked: 40.000 ms" in text
    assert "---a+0x10" in text and "---a+0x30" not in text
    assert "---" not in devprof("report", "-g", "none").stdout
    folded = devprof("report", "--format", "folded", "--event", "off-cpu").stdout
    assert folded.splitlines() == ["app;a+0x10 30000", "app;a+0x20 10000"]


def test_simpleperf_off_cpu_without_switch_records(devprof, write):
    """A thread is then off the CPU until its next sample, of either event."""
    ms = 10**6
    write(pd.recording(
        [pd.comm(1, "app"), pd.mmap(1, 0, 0x1000, "/none/a"),
         pd.sample(1, 1 * ms, 0x10, event=1), pd.sample(2, 2 * ms, 0x30, period=ms),
         pd.sample(1, 31 * ms, 0x20, event=1), pd.sample(1, 41 * ms, 0x30, period=ms),
         pd.sample(2, 90 * ms, 0x30, period=ms)],
        attrs=[pd.attr(), pd.attr(kind=pd.TRACEPOINT)],
        features={pd.FEATURE_SIMPLEPERF_META: b"trace_offcpu\0true\0"}))
    folded = devprof("report", "--format", "folded", "--event", "off-cpu").stdout
    assert folded.splitlines() == ["app;a+0x10 30000", "app;a+0x20 10000"]


MAPPING = """# compiler: R8
com.app.Main -> a.a:
    int count -> a
    1:3:void inlined():10:12 -> b
    1:3:void run(int):20 -> b
    void open() -> c
    void open(int) -> c
    void close() -> c

com.app.Kept -> a.b:
"""


@pytest.mark.parametrize("saved", [
    MAPPING.encode(), MAPPING.replace("\n", " \r\n").encode("utf-8-sig"), MAPPING.encode("utf-16")],
    ids=["plain", "windows", "utf-16"])
def test_proguard_mapping(devprof, write, tmp_path, saved):
    names = {"a.a.b": "com.app.Main.run", "a.a.c": "com.app.Main.open|com.app.Main.close",
             "a.b.draw": "com.app.Kept.draw", "void a.a.b(int)": "void com.app.Main.run(int)",
             "x.y.z": "x.y.z"}
    write(app([pd.sample(7, 1, BASE + 0x100 * (index + 1)) for index in range(len(names))], names))
    (tmp_path / "mapping.txt").write_bytes(saved)
    report = devprof.report("--proguard-mapping", "mapping.txt")
    assert set(samples_by(report, "symbol")) == set(names.values())


def test_hostile_names_stay_text(devprof, write):
    name = '=a;b,"c"\n\x1b[2J\x9b</script>'
    write(app([pd.sample(7, 1, MAIN, WALK)], [name, b"\xff"], path="/none/" + name, name=name))
    (row,) = devprof.report()["events"][0]["rows"]
    assert (row["comm"], row["dso"], row["symbol"]) == (name, "/none/" + name, name)
    shown = name.replace("\n", r"\x0a").replace("\x1b", r"\x1b").replace("\x9b", r"\xc2\x9b")
    (cells,) = csv.DictReader(io.StringIO(devprof("report", "--format", "csv").stdout))
    assert cells["comm"] == cells["symbol"] == "'" + shown
    frame = shown.replace(";", ":")
    assert devprof("report", "--format", "folded").stdout == f"{frame};\\xff;{frame} 1\n"
    for verb in (["report", "--children", "-g"], ["report", "-D"], ["script"],
                 ["buildid-list", "-v"]):
        text = devprof(*verb).stdout
        assert shown in text and not set(text) & set("\x1b\x9b")
