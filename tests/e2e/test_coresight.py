"""Decoding CoreSight trace: generated from a real run, with perf as the reference, and real."""
import random
import re
import shutil
from collections import Counter

import pytest

from support import etm
from support.execution import (CALL, KERNEL_BASE, RETURN, Exception_, Execution, Image,
                               run_under_qemu)
from support.reports import samples_by
from support.workloads import build_workload

PID = 70
# A trace unit that might use its return stack sends devprof through OpenCSD's own decoder.
DECODERS = pytest.mark.parametrize("config", [0, etm.RETURN_STACK], ids=["follower", "full"])


@pytest.fixture(scope="module")
def program():
    return Image(build_workload("traced", "aarch64", "-static"))


@pytest.fixture(scope="module")
def addresses(program):
    return run_under_qemu(program.path)


@pytest.fixture(scope="module")
def run(program, addresses):
    return Execution(program, addresses)


def recording(run, **options):
    return etm.TraceRecording(run, **options).process(PID, "traced")


def write_whole(devprof, run, traces_kernel=True, is_raw=False, **options):
    trace = etm.Encoder(traces_kernel, not options.get("is_timeless")).trace(run, PID).out
    data = trace if is_raw else etm.framed((etm.trace_id(0), trace))
    recording(run, **options).fragment(data, PID, flags=etm.RAW * is_raw) \
        .write(devprof.folder / "perf.data")


def symbols(run):
    return ["--symfs", "/", "--vmlinux", run.kernel.path]


def script(devprof, run, itrace, fields, *flags):
    """Each sample's lines."""
    text = devprof("script", *symbols(run), f"--itrace={itrace}", "-F", fields, *flags).stdout
    return [sample.strip().split("\n") for sample in text.split("\n\n")[:-1]]


def chains(devprof, run, *flags, itrace="i1ig64"):
    """script shows a place in a file by its offset."""
    bias = run.program.code.address - run.program.code.offset
    return [tuple(address + bias * (address < KERNEL_BASE)
                  for address in (int(line, 16) for line in lines))
            for lines in script(devprof, run, itrace, "ip", *flags)]


def index_of(run, symbol):
    return run.steps.index(run.program.symbols[symbol])


def test_chain_grows_into_the_kernel_and_shrinks(devprof, run):
    write_whole(devprof, run)
    path = ["main", "caller", "callee", "wrapper", "el0_sync", "el0_svc", "invoke_syscall"]
    seen = []
    for lines in script(devprof, run, "g16i3il64", "ip,sym"):
        names = [line.split()[1] for line in reversed(lines)]
        if "caller" in names and names[names.index("main"):] not in seen[-1:]:
            seen.append(names[names.index("main"):])
    assert seen == [path[:depth] for depth in (2, 3, 4, 5, 6, 7, 6, 5, 4, 3, 2)]


@DECODERS
@pytest.mark.parametrize("is_raw", [False, True], ids=["framed", "raw"])
@pytest.mark.parametrize("traces_kernel", [True, False], ids=["kernel", "user"])
def test_every_instruction_has_its_chain(devprof, program, addresses, config, is_raw,
                                         traces_kernel):
    run = Execution(program, addresses, interrupt_every=37)
    write_whole(devprof, run, traces_kernel, is_raw, config=config)
    assert chains(devprof, run) == [chain for chain in run.chains()
                                    if traces_kernel or chain[0] < KERNEL_BASE]


@pytest.mark.parametrize("is_timeless", [False, True], ids=["per-cpu", "per-thread"])
def test_samples_and_last_branches_are_perfs(devprof, each_perf, run, is_timeless):
    write_whole(devprof, run, is_timeless=is_timeless)
    flags = ["script", "--vmlinux", run.kernel.path, "--itrace=g16i3il64", "-G", "-F",
             "comm,tid,period,ip,sym,brstack"]

    def parse(text):
        return [(*line.split()[:5], re.findall(r"0x(\w+)/0x(\w+)/", line))
                for line in text.splitlines() if line.split()[2] != "0"]
    ours, theirs = parse(devprof(*flags, "--symfs", "/").stdout), parse(each_perf(*flags).stdout)
    assert len(ours) == -(-len(list(run.chains())) // 3)
    # The two pick different aliases for some of libc's functions.
    assert [(*sample[:4], sample[5]) for sample in ours] == \
        [(*sample[:4], sample[5]) for sample in theirs]
    assert Counter(sample[4] for sample in ours)["descend"] == \
        Counter(sample[4] for sample in theirs)["descend"] > 0


def test_user_frames_are_the_calls_that_perf_finds(devprof, perf, run):
    """These versions of perf accept g but make no chains of CoreSight trace. So this builds them
    from the calls and returns that perf finds before each of its samples."""
    write_whole(devprof, run)

    def decode(itrace, fields):
        result = perf("script", "--vmlinux", run.kernel.path, f"--itrace={itrace}", "-F", fields)
        return [line.split() for line in result.stdout.splitlines()]
    kinds = {int(words[-1], 16): words[0] for words in decode("b", "flags,ip")}
    every = [int(address, 16) for address, in decode("i1i", "ip")]
    theirs, returns = [], ()
    for address, following in zip(every, [*every[1:], None]):
        theirs.append((address, *returns)[:16])
        if kinds.get(address) in ("call", "syscall"):
            returns = (address + 4, *returns)
        elif kinds.get(address) in ("return", "sysret") and returns[:1] == (following,):
            returns = returns[1:]  # perf calls every indirect jump a return
    sampled = [int(address, 16) for period, address in decode("g16i3il64", "period,ip")
               if period == "3"]
    ours = chains(devprof, run, itrace="g16i3il64")[:len(sampled)]
    assert [chain[0] for chain in ours] == sampled
    assert ours == theirs[2::3]


def test_depth_is_limited(devprof, run):
    write_whole(devprof, run)
    assert chains(devprof, run, itrace="i1ig4") == [chain[:4] for chain in run.chains()]
    assert "raise the number after g" in devprof("report", *symbols(run), "--itrace=i1ig4",
                                                 "-g").stdout


@DECODERS
@pytest.mark.parametrize("gap", ["fragment", "overflow", "trace on"])
def test_chains_start_again_after_a_gap(devprof, run, config, gap):
    stop, resume = index_of(run, "caller"), index_of(run, "descend")
    before = etm.Encoder().trace(run, PID, end=stop)
    data = recording(run, config=config)
    if gap == "trace on":
        data.fragment(before.trace(run, PID, resume).out, PID, flags=etm.RAW)
    elif gap == "overflow":
        data.fragment(before.out + etm.OVERFLOW + etm.Encoder().trace(run, PID, resume).out, PID,
                      flags=etm.RAW)
    else:
        data.fragment(before.out, PID, flags=etm.RAW | etm.TRUNCATED)
        data.fragment(etm.Encoder().trace(run, PID, resume).out, PID, flags=etm.RAW)
    data.write(devprof.folder / "perf.data")

    def count(steps):
        return sum(not isinstance(step, Exception_) for step in steps)
    truth, found = list(run.chains()), chains(devprof, run)
    first = count(run.steps[:stop])
    assert found[:first] == truth[:first]
    after = list(zip(found[first:], truth[count(run.steps[:resume]):], strict=True))
    assert after[0][0] == (run.program.symbols["descend"],)
    assert all(chain == whole[:len(chain)] for chain, whole in after)
    assert max(len(chain) for chain, _ in after) == 21
    text = devprof("report", *symbols(run), "-g").stdout
    assert "before a gap in the trace" in text
    assert ("a full AUX buffer 1 times" in text) == (gap == "fragment")
    assert ("overflowed 1 times" in text) == (gap == "overflow")


@DECODERS
def test_threads_keep_their_chains_across_cpus(devprof, run, config):
    """Two processes take turns on two CPUs, whose ids the kernel chose, into one sink."""
    ids, cut = (0x22, 0x24), index_of(run, "callee")
    units, pieces = [etm.Encoder(), etm.Encoder()], []
    for cpu, pid, start, end in [(0, PID, 0, cut), (1, PID + 1, 0, cut),
                                 (1, PID, cut, None), (0, PID + 1, cut, None)]:
        done = len(units[cpu].out)
        unit = units[cpu].trace(run, pid, start, end)
        unit.put(etm.TRACE_ON)
        pieces.append((ids[cpu], unit.out[done:]))
    recording(run, config=config).process(PID + 1, "other").announce_trace_id(0, ids[0]) \
        .announce_trace_id(1, ids[1]).fragment(etm.framed(*pieces), PID) \
        .write(devprof.folder / "perf.data")
    for name in ("traced", "other"):
        assert chains(devprof, run, "--comms", name) == list(run.chains())


@DECODERS
def test_user_chains_survive_a_kernel_without_its_code(devprof, run, config):
    write_whole(devprof, run, config=config)
    result = devprof("script", "--symfs", "/", "--itrace=i1ig64", "-F", "ip,sym")
    assert "[kernel.kallsyms] was skipped for want of its code; pass --vmlinux" in result.stderr
    assert result.stdout.count("\n\n") == sum(chain[0] < KERNEL_BASE for chain in run.chains())
    assert all(" main\n" in sample for sample in result.stdout.split("\n\n")
               if " descend\n" in sample)


@DECODERS
def test_every_branch_is_counted(devprof, run, config):
    write_whole(devprof, run, config=config)
    rows = devprof.report("-b", *symbols(run))["events"][0]["rows"]
    counts = {(row["symbol_from"], row["symbol_to"]): row["samples"] for row in rows}
    assert counts["caller", "callee"] == 1
    assert counts["el0_svc", "invoke_syscall"] == run.steps.count(run.kernel.symbols["el0_svc"])

    text = devprof("report", *symbols(run), "--format", "autofdo", "--binary", "traced$").stdout
    ran, base = Counter(), run.program.code.address - run.program.code.offset
    for first, last, count in re.findall(r"^(\w+)-(\w+):(\d+)$", text, re.MULTILINE):
        ran.update(dict.fromkeys(range(int(first, 16), int(last, 16) + 4, 4), int(count)))
    assert base and ran == Counter(chain[0] - base for chain in run.chains()
                                   if chain[0] < KERNEL_BASE)
    for place in ran:
        kind, target = run.instruction(base + place)
        if kind in (CALL, RETURN):
            assert f"\n{place:x}->{(target or base) - base:x}:{ran[place]}\n" in text
    assert text.endswith(f"// build_id: 0x{run.program.build_id.hex()}\n// {run.program.path}\n\n")


def test_default_report(devprof, run):
    write_whole(devprof, run)
    report = devprof.report(*symbols(run), "--children")
    assert report["samples"] == len(list(run.chains())) // 101
    assert report["quality"]["complete_stacks_percent"] == 100
    assert samples_by(report, "symbol")["descend"] > 0


@DECODERS
def test_damaged_trace(devprof, run, config):
    trace = etm.Encoder().trace(run, PID).out
    data, generator = recording(run, config=config), random.Random(1)
    for number in range(200):
        damaged = bytearray(etm.framed((etm.trace_id(0), trace)) if number % 2 else trace)
        for _ in range(1 + number % 7):
            damaged[generator.randrange(len(damaged))] = generator.randrange(256)
        data.fragment(damaged, PID, flags=0 if number % 2 else etm.RAW)
    data.write(devprof.folder / "perf.data")
    assert "the trace is damaged" in devprof("report", *symbols(run), "--itrace=i7igl").stdout


@pytest.mark.parametrize("itrace, message", [
    ("i10us", "period in instructions"), ("b", "report -b"), ("g0", "from 1 to 1024"),
    ("l5000", "from 1 to 1024")])
def test_bad_itrace(devprof, run, itrace, message):
    write_whole(devprof, run)
    assert message in devprof("report", f"--itrace={itrace}", status=2).stderr


def test_real_trace_gives_its_autofdo(devprof, corpus):
    (devprof.folder / "out").mkdir()
    shutil.copy(build_workload("etm_stand_in.S", "aarch64", [
        "-nostdlib", "-static",
        "-Wl,-e,start,-Ttext=0x1000,-z,max-page-size=4096,-z,separate-code,"
        "--build-id=0x0c9a20bf9c009d0e4e8bbf9fad0300ae"]), devprof.folder / "out")
    real = corpus / "simpleperf/etm_perf_with_unformatted_trace.data"
    assert devprof("report", "-i", real, "--symdir", "out", "--format", "autofdo").stdout == \
        real.with_suffix(".autofdo.txt").read_text()


def test_real_recording_without_its_trace(devprof, corpus):
    result = devprof("report", "-i", corpus / "simpleperf/etm_perf_with_missing_aux_data.data",
                     status=6)
    assert "1535344 of the 1535344 bytes of trace" in result.stderr


def test_real_kernel_trace_without_its_code(devprof, corpus):
    result = devprof("report", "-i", corpus / "simpleperf/etm_perf_kernel.data", status=6)
    assert "[kernel.kallsyms] was skipped for want of its code; pass --vmlinux" in result.stderr
    assert "a full AUX buffer 2 times" in result.stdout
