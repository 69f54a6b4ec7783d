"""pull-symbols on 100 MB of real binaries, against copying them with the link's usual client."""
import shlex
import time

from bench.harness import SECONDS, TIMEOUT_SECONDS
from support import perfdata
from support.board import Board
from support.paths import DEVPROF
from support.phones import Phones
from support.process import run

# A pull does not mind which CPU they are for.
COMPILERS = ["cc1", "cc1plus", "lto1"]
MAPPING_BYTES = 1 << 28


def install_binaries(device, recording):
    """Writes a recording with a sample in each, and returns their paths on the device."""
    paths = [device.push(run(["g++", f"-print-prog-name={name}"]).stdout.strip())
             for name in COMPILERS]
    records = []
    for pid, path in enumerate(paths, 1):
        records += [perfdata.mmap(pid, MAPPING_BYTES, MAPPING_BYTES, path),
                    perfdata.sample(pid, 1, MAPPING_BYTES + (1 << 23))]
    recording.write_bytes(perfdata.recording(records))
    return " ".join(paths)


def copier(shell, line, folder, links="", prepare="true"):
    """A contender whose line fills `folder`, and may link to its files from the folder `links`.
    `shell` runs a line on the host, and gives stdout."""
    def contender():
        shell(f"{prepare} && mkdir -p {folder}")
        started = time.perf_counter()
        shell(line)
        seconds = time.perf_counter() - started
        sizes = shell(f"stat -c %s {folder}/* && rm -r {folder} {links}")
        return {SECONDS: seconds, "work": sum(map(int, sizes.split()))}
    return contender


def pull_symbols(shell, command, recording, cache):
    """Pulls kallsyms once, so that the rounds move only binaries. Gives a line and its folders."""
    line = shlex.join(["env", f"DEVPROF_CACHE={cache}", *map(str, command), "pull-symbols"])
    shell(f"cd / && {line}")
    return f"{line} -i {shlex.quote(str(recording))}", f"{cache}/store/binaries", \
        f"{cache}/devices"


def bench_usb(bench):
    """pulling 100 MB of binaries over the lab's USB link"""
    with Phones(1) as phones:
        def shell(line):
            return phones.sh(f"exec </dev/null; {line}", timeout=TIMEOUT_SECONDS)

        recording = bench.folder / "compilers.data"
        paths = install_binaries(phones[0], recording)
        # The guest caches adb's files, but would read the checkout's anew at each start.
        shell(f"cp {shlex.quote(str(DEVPROF))} /tmp/devprof")
        ours = pull_symbols(shell, ["/tmp/devprof"], recording, "/tmp/cache")
        server = "adb wait-for-device"
        bench.compare(
            {"devprof": copier(shell, *ours, prepare="phone reset"),
             "adb pull": copier(shell, f"adb pull {paths} /tmp/copy", "/tmp/copy",
                                prepare=server),
             "with lz4": copier(shell, f"adb pull -z lz4 {paths} /tmp/copy", "/tmp/copy",
                                prepare=server),
             "via server": copier(shell, *ours, prepare=server)},
            {"adb pull": 1, "with lz4": 1}, work="bytes")


def bench_ssh(bench):
    """pulling 100 MB of binaries from the arm64 board"""
    def shell(line):
        return bench.devprof("-c", line, program="sh", timeout=TIMEOUT_SECONDS).stdout

    with Board("arm64") as board:
        recording = bench.folder / "compilers.data"
        paths = install_binaries(board, recording)
        options = [f"-o{option}" for option in board.endpoint.options]
        cat = shlex.join(["ssh", "-F", "none", *options, "-p", str(board.endpoint.port),
                          "root@127.0.0.1", f"cat {paths}"])
        ours = pull_symbols(shell, [DEVPROF, *board.flags], recording, bench.devprof.cache)
        bench.compare({"devprof": copier(shell, *ours),
                       "ssh cat": copier(shell, f"{cat} >copy/all", "copy")},
                      {"ssh cat": 1}, work="bytes")
