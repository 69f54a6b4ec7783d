"""Recording over links that are slower than the samples."""
import os

from bench.harness import MIB, TIMEOUT_SECONDS
from support.programs import REAL_PROGRAMS
from support.throttle import slow_link

FAST, SLOW = 10_000_000, 100_000


def record_every_cpu(bench, rate, event, *flags):
    program = next(iter(REAL_PROGRAMS.values()))
    script = f'for i in $(seq {os.cpu_count()}); do "$@" >/dev/null & done; wait'
    summary = bench.devprof.record(*slow_link(rate), "--no-pull", "-e", event, "-F", "10000",
                                   *flags, "--", "sh", "-c", script, "sh", *program,
                                   timeout=TIMEOUT_SECONDS)
    due = 10000 * summary["events"][0]["running_seconds"]
    print(f"  {rate / 1e6:g} MB/s, {' '.join([event, *flags])}: {summary['samples']:,} kept, "
          f"{summary['lost']:,} lost ({summary['quality']['lost_on_link']:,} on the link), "
          f"{summary['quality']['shortened_stacks']:,} shortened, {due:,.0f} due from CPU time; "
          f"the agent peaked at {summary['agent_peak_rss_bytes'] / MIB:.0f} MiB")
    bench.missed |= summary["partial"]
    return summary, (summary["samples"] + summary["lost"]) / due


def bench_every_cpu(bench):
    """every CPU busy at 10 kHz with DWARF stacks: no loss at 10 MB/s, counted loss at 100 KB/s"""
    # With kernel samples, Linux 6.18 counts a few records as lost from rings that never fill. It
    # does so under perf too.
    summary, _ = record_every_cpu(bench, FAST, "cpu-clock:u")
    bench.missed |= summary["lost"] > 0
    for rate, flags in ((FAST, []), (SLOW, []), (SLOW, ["--raw-stacks"])):
        _, accounted_for = record_every_cpu(bench, rate, "cpu-clock", *flags)
        bench.missed |= abs(accounted_for - 1) > 0.05
