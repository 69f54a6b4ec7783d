"""Builds the programs in tests/workloads, once for each set of sources and flags."""
import hashlib
import os
import shlex
from pathlib import Path

from support.paths import ROOT
from support.process import run

SOURCES = ROOT / "tests/workloads"
BUILT = ROOT / "build/workloads"
TRIPLETS = {"x86_64": "x86_64-linux-gnu", "aarch64": "aarch64-linux-gnu",
            "armv7": "arm-linux-gnueabihf"}
DEFAULT_FLAGS = ["-O2", "-g", "-fno-omit-frame-pointer", "-pthread", "-D_GNU_SOURCE", f"-I{ROOT}"]


def build_workload(source, arch="x86_64", flags=(), name=None):
    """Compiles tests/workloads/SOURCE (.c unless it has a suffix) and returns the program's path.
    `flags`, a string or a list, follow the defaults and so override them. The file is shared:
    copy it before changing it."""
    path = SOURCES / (source if Path(source).suffix else f"{source}.c")
    compiler = f"{TRIPLETS[arch]}-{'g++' if path.suffix in ('.cc', '.cpp') else 'gcc'}"
    words = shlex.split(flags) if isinstance(flags, str) else [str(flag) for flag in flags]
    command = [compiler, *DEFAULT_FLAGS, str(path), *words]

    key = hashlib.sha256(repr(command).encode())
    for file in [path, *sorted(SOURCES.rglob("*.h")), *filter(os.path.isfile, words)]:
        key.update(Path(file).read_bytes())
    program = BUILT / key.hexdigest()[:16] / (name or path.stem)
    if not program.exists():
        program.parent.mkdir(parents=True, exist_ok=True)
        unfinished = program.with_name(f"{program.name}.{os.getpid()}")
        run([*command, "-o", unfinished])
        unfinished.rename(program)
    return program
