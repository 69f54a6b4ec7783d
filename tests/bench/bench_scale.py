"""How the time and memory of `report -g` grow with the input."""
import struct

from bench import inputs
from bench.harness import MIB, PEAK, SECONDS
from bench.reports import counting_samples
from support import perfdata as pd
from support.process import run

BASE, FUNCTION_BYTES = 0x400000, 16
DATA_SECTION_AT, FEATURE_BITS_AT = 40, 72
SECTION = struct.Struct("<QQ")


def repeat_records(source, times, path):
    """Writes a recording that has all the records of `source`, many times over."""
    whole = source.read_bytes()
    start, size = SECTION.unpack_from(whole, DATA_SECTION_AT)
    front, records, back = bytearray(whole[:start]), whole[start:start + size], whole[start + size:]
    SECTION.pack_into(front, DATA_SECTION_AT, start, size * times)
    table_size = SECTION.size * int.from_bytes(front[FEATURE_BITS_AT:pd.HEADER_SIZE],
                                               "little").bit_count()
    table = [SECTION.pack(offset + size * (times - 1), length)
             for offset, length in SECTION.iter_unpack(back[:table_size])]
    with open(path, "wb") as file:
        file.writelines([front, *[records] * times, *table, back[table_size:]])
    return path


def compare_tenfold(bench, small, large, *flags):
    once, tenfold = bench.measure({"once": counting_samples(bench, small, *flags),
                                   "tenfold": counting_samples(bench, large, *flags)}).values()
    assert tenfold["work"] == 10 * once["work"], "samples are missing"
    bench.at_most("seconds: tenfold / once", tenfold[SECONDS] / once[SECONDS], 11)
    return tenfold[PEAK] / once[PEAK]


def compare_made_up(bench, make, count, *flags):
    """make(count) gives a recording."""
    paths = [bench.folder / name for name in ("small.data", "large.data")]
    for path, size in zip(paths, (count, 10 * count)):
        path.write_bytes(make(size))
    compare_tenfold(bench, *paths, *flags)


def bench_samples(bench):
    """the Go compiler's recording, with each record ten times"""
    small = inputs.fp_recording(bench)
    growth = compare_tenfold(bench, small, repeat_records(small, 10, bench.folder / "large.data"))
    bench.at_most("peak: tenfold / once", growth, 2)


def bench_threads(bench):
    """20,000 and 200,000 threads, each with a row of its own"""
    def make(count):
        records = [pd.comm(1, "app"), pd.mmap(1, BASE, 0x1000, "/none/app")]
        for tid in range(2, 2 + count):
            records += [pd.fork(1, 1, tid, tid), pd.sample(1, tid, BASE + tid % 64, tid=tid)]
        return pd.recording(records)
    compare_made_up(bench, make, 20_000, "--sort", "tid,symbol")


def bench_processes(bench):
    """10,000 and 100,000 short processes"""
    compare_made_up(bench, pd.short_lived_processes, 10_000)


def bench_mappings(bench):
    """20,000 and 200,000 mappings in one process, each of them hit"""
    def make(count):
        records = [pd.comm(1, "app")]
        for time in range(1, 1 + count):
            start = BASE + time * 7919 % count * 0x1000
            records += [pd.mmap(1, start, 0x1000, f"/none/lib{time % 100}.so", time),
                        pd.sample(1, time, start)]
        return pd.recording(records)
    compare_made_up(bench, make, 20_000)


def bench_symbols(bench):
    """20,000 and 200,000 functions in one library, each of them hit"""
    def make(count):
        library = bench.folder / f"lib{count}.so"
        source = "".join(f".type f{number},@function; f{number}: .skip {FUNCTION_BYTES}\n"
                         for number in range(count))
        run(["gcc", "-shared", "-nostdlib", "-x", "assembler", "-", "-o", library], input=source)
        text = BASE + 0x1000
        return pd.recording([
            pd.comm(1, "app"), pd.mmap(1, BASE, library.stat().st_size, str(library)),
            *(pd.sample(1, time, text + time * 7919 % count * FUNCTION_BYTES)
              for time in range(1, 1 + count))])
    compare_made_up(bench, make, 20_000)


def bench_ten_gigabytes(bench):
    """the Go compiler's recording, repeated to 10 GB"""
    source = inputs.fp_recording(bench)
    times = 10**10 // source.stat().st_size + 1
    large = repeat_records(source, times, bench.folder / "large.data")
    figures = counting_samples(bench, large)()
    assert figures["work"] == times * counting_samples(bench, source)()["work"]
    print(f"  {figures['work']:,} samples in {figures[SECONDS]:.1f} seconds")
    bench.at_most(PEAK, figures[PEAK], 10**9 // MIB)
