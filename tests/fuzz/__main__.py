"""Runs each fuzz target in turn, and prints a line for each."""
import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from fuzz.seeds import FINDINGS, TARGETS, write_seeds
from support.paths import ROOT
from support.runner import Runner

FOLDER = ROOT / "build/fuzz"
LIMITS = ["-timeout=10", "-rss_limit_mb=2048", "-malloc_limit_mb=1100", "-max_len=65536"]


def fuzz(target, seconds, devprof):
    inputs, log = FOLDER / "inputs" / target, FOLDER / f"{target}.log"
    write_seeds(target, devprof, inputs)
    command = [FOLDER / "fuzzer", *LIMITS, f"-max_total_time={seconds}", "-print_final_stats=1",
               f"-artifact_prefix={FOLDER}/{target}-", inputs, *FINDINGS.glob(target)]
    with log.open("w") as output:
        status = subprocess.run(command, stdout=output, stderr=output, check=False,
                                env=devprof.env | {"FUZZ_TARGET": target}).returncode
    text = log.read_text(errors="replace")
    runs = re.findall(r"number_of_executed_units: (\d+)", text) or [0]
    edges = re.findall(r" cov: (\d+)", text) or [0]
    print(f"{target:10} {int(runs[-1]):>11,} inputs {int(edges[-1]):>6,} edges  "
          + (f"FAILED, see {os.path.relpath(log, ROOT)}" if status else "ok"), flush=True)
    return status == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", help="a regular expression for targets")
    parser.add_argument("--seconds", type=int, default=300, help="for each target")
    options = parser.parse_args()
    targets = [target for target in TARGETS if re.search(options.only, target)]
    if not targets:
        parser.error(f"no target matches; there are {', '.join(TARGETS)}")
    # Several targets sync files, which a disk would slow a hundredfold.
    with tempfile.TemporaryDirectory() as work, \
            tempfile.TemporaryDirectory(dir="/dev/shm") as fast, \
            Runner(Path(work), Path(fast)) as devprof:
        return not all([fuzz(target, options.seconds, devprof) for target in targets])


sys.exit(main())
