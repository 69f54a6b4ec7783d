"""Recording over links that are slower than the samples."""
import os

from bench.harness import MIB, TIMEOUT_SECONDS
from support.programs import REAL_PROGRAMS
from support.throttle import slow_link


def record_every_cpu(bench, rate, *flags):
    program = next(iter(REAL_PROGRAMS.values()))
    script = f'for i in $(seq {os.cpu_count()}); do "$@" >/dev/null & done; wait'
    summary = bench.devprof.record(*slow_link(rate), "--no-pull", "-e", "cpu-clock", "-F", "10000",
                                   *flags, "--", "sh", "-c", script, "sh", *program,
                                   timeout=TIMEOUT_SECONDS)
    due = 10000 * summary["events"][0]["running_seconds"]
    print(f"  {rate / 1e6:g} MB/s: {summary['samples']:,} kept, {summary['lost']:,} lost, "
          f"{summary['quality']['shortened_stacks']:,} shortened, {due:,.0f} due from CPU time; "
          f"the agent peaked at {summary['agent_peak_rss_bytes'] / MIB:.0f} MiB")
    bench.missed |= summary["partial"] or abs(summary["samples"] + summary["lost"] - due) > due / 20
    return summary


def bench_every_cpu(bench):
    """every CPU busy at 10 kHz with DWARF stacks: no loss at 10 MB/s, counted loss at 100 KB/s"""
    bench.missed |= record_every_cpu(bench, 10_000_000)["lost"] > 0
    record_every_cpu(bench, 100_000)
    record_every_cpu(bench, 100_000, "--raw-stacks")
