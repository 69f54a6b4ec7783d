"""First inputs for each target. A function named after a target yields them."""
import functools
import io
import struct
import zipfile

from support import etm, made_up, meddler, perfdata
from support.binaries import binutil, build_plugin, make_apk
from support.execution import Execution, Image, run_under_qemu
from support.paths import ROOT
from support.workloads import build_workload

TARGETS = sorted(path.stem for path in (ROOT / "tests/fuzz/targets").glob("*.c"))
FINDINGS = ROOT / "tests/fuzz/findings"
REPORT_WAYS = 11
SMALL = "-nostdlib -Wl,-z,max-page-size=16,-z,noseparate-code,-z,norelro"


def write_seeds(target, devprof, folder):
    """`devprof` is a Runner. Returns the files."""
    folder.mkdir(parents=True, exist_ok=True)
    files = {folder / f"seed-{number}": content
             for number, content in enumerate(globals()[target](devprof))}
    for path, content in files.items():
        path.write_bytes(content)
    return list(files)


@functools.cache
def _conversation(devprof):
    """A real recording's frames: the host's, and the agent's."""
    agent, host = devprof.folder / "agent-said", devprof.folder / "host-said"
    flag, via = meddler.meddled("transcribe", agent)
    devprof("record", flag, f"bash -c 'exec \"$@\" < <(tee {host})' bash {via}", "-e", "cpu-clock",
            "--symfs", devprof.folder, "-o", "real.data", "--", build_workload("split"), "0.004",
            status=(0, 6))
    return [list(meddler.inflated(meddler.read_frames(io.BytesIO(path.read_bytes()))))
            for path in (host, agent)]


def session(devprof):
    """Files are cut to their first bytes, which hold their build ids."""
    seed, last_kind = b"", None
    for kind, payload in _conversation(devprof)[1]:
        if kind != meddler.PONG and not kind == last_kind == meddler.DATA:
            payload = payload[:1024 if kind == meddler.DATA else 60000]
            seed += struct.pack("<BH", kind, len(payload)) + payload
            last_kind = kind
    yield seed


def request(devprof):
    frames = _conversation(devprof)[0]
    yield b"".join(meddler.pack_frame(*frame) for frame in frames)
    record = max((payload for _, payload in frames), key=len)
    yield record
    yield (struct.pack("<QQQ", 1, 1, 1) + b"etm\0\0cycles\0" + struct.pack("<I", len(record))
           + record)


def codec(devprof):
    yield bytes(range(256)) * 4
    for kind, payload in _conversation(devprof)[1]:
        if kind == meddler.RECORDS:
            yield payload[4:4100]


def _trace(devprof):
    program = Image(build_workload("traced", "aarch64", "-static"))
    run = Execution(program, run_under_qemu(program.path, limit=300))
    trace = etm.framed((etm.trace_id(0), etm.Encoder(True, True).trace(run, 70).out))
    recording = etm.TraceRecording(run).process(70, "traced").fragment(trace, 70)
    return recording.write(devprof.folder / "trace.data").read_bytes()


def perf_data(devprof):
    for way in range(REPORT_WAYS):
        yield made_up.recursive_app() + bytes([way])
    _conversation(devprof)
    yield (devprof.folder / "real.data").read_bytes() + b"\0"
    yield made_up.hostile_app() + b"\4"
    yield perfdata.short_lived_processes(3) + b"\0"
    yield made_up.app([perfdata.sample(7, 1, made_up.MAIN), perfdata.switch(7, 2, out=True),
                       perfdata.kernel_symbol(1 << 63, 16, "bpf", 3), perfdata.lost(1),
                       perfdata.switch(7, 9)], notes={"off_cpu_event": 0}) + b"\x09"
    yield _trace(devprof) + b"\0"
    for options in (["-z", "-g"], ["-e", "{cpu-clock,page-faults}:S"], ["--call-graph=dwarf,256"]):
        yield devprof("record", "-e", "cpu-clock:u", "-c", "100000", "-N", *options, "-o", "-",
                      "true", program="perf", text=False).stdout + b"\0"


def archive(_):
    members = {"devprof-archive.json": b'{"format": 1}', "perf.data": made_up.recursive_app(),
               "symfs/none/app": b"\x7fELF", "symfs/.devprof/version": b"1\n", "debug/1/": b"",
               "kallsyms": b"ffffffff81000000 T _text\n", "vmlinux": b"\x1f\x8b\x08"}
    yield b"".join(name.encode() + struct.pack("<xH", len(content)) + content
                   for name, content in members.items())
    for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        with zipfile.ZipFile(packed := io.BytesIO(), "w", method) as file:
            for name, content in members.items():
                file.writestr(name, content)
        yield packed.getvalue()


def adb(_):
    def message(command, first, second, payload=b""):
        number = int.from_bytes(command, "little")
        return struct.pack("<6I", number, first, second, len(payload), 0,
                           number ^ 0xffffffff) + payload
    banner = message(b"CNXN", 0x1000001, 4096, b"device::ro.product.model=M;features=shell_v2")
    yield b"\0" + banner
    yield b"\0" + message(b"AUTH", 1, 0, bytes(20)) * 2 + banner
    listing = b"A b device usb:1-2 model:M transport_id:3\nC no permissions (x) usb:1-3\n"
    yield b"\1OKAY%04x" % len(listing) + listing
    yield b"\1FAIL0002no"
    shell = b"".join(struct.pack("<BI", kind, 1) + b"x" for kind in (1, 2, 3))
    for choice in (2, 6, 10, 14):
        yield (bytes([choice]) + message(b"OKAY", 5, 0, struct.pack("<I", 99))
               + message(b"WRTE", 5, 0, shell) + message(b"CLSE", 5, 0))


def kallsyms(_):
    names = ["_text", "_stext", "schedule", *(f"function{n}" for n in range(70)), "_etext"]
    yield "".join(f"{0xffffffff81000000 + 64 * n:x} T {name}\n"
                  for n, name in enumerate(names)).encode()
    yield b"c0008000 T _text\nc0008010 t $a\nbf000000 t lo_open\t[loop]\nbf000040 T f\t[loop]\n"


def mapping(_):
    text = ("x.View -> a.b:\n  1:2:void draw(int):4:5 -> c\n  1:2:int x.Y.go():9 -> c\n"
            "  int n -> a\n")
    yield text.encode()
    yield text.replace("\n", "\r").encode("utf-16")
    yield b"100 80 first\n0x140 80 second\n"
    load = struct.pack("<IIQQQQ", 1, 1, 0, 0x100, 4, 7) + b"f\0code"
    move = struct.pack("<IIQQQQQ", 1, 1, 0, 0x100, 0x200, 4, 7)
    yield struct.pack("<4sII", b"DTiJ", 1, 12) + b"".join(
        struct.pack("<IIQ", kind, 16 + len(body), 0) + body
        for kind, body in enumerate([load, move]))


def unwind(devprof):
    table = b"".join(struct.pack("<II", 64, program) for program in [
        0x80a8b0b0, 0x80028400, 0x80978408, 1, 0x80b20100, 0x80c904a8, 0x8100b108, 0x14])
    for arch, flags in [("armv7", "-marm"), ("armv7", "-mthumb"), ("aarch64", "")]:
        code = devprof.folder / "code"
        binutil("objcopy", "-Obinary", "-j.text", build_plugin(flags=f"{SMALL} {flags}", arch=arch),
                code, arch=arch)
        yield table + code.read_bytes()[:512]
    yield bytes([0x77, 8, 0x70, 0, 0x3f, 0, 0x1a, 0, 0x28, 3, 0x06, 0, 0x23, 8])


def binary(devprof):
    for arch, flags in [("x86_64", ""), ("x86_64", "-gz"), ("aarch64", "-gdwarf-4"),
                        ("armv7", "-funwind-tables")]:
        yield build_plugin(flags=f"{SMALL} {flags}", arch=arch).read_bytes()
    yield build_workload("plugin", flags="-c -DSPIN=spin").read_bytes()
    make_apk(devprof.folder / "a.apk", {"lib/a.so": build_plugin(flags=SMALL)})
    yield (devprof.folder / "a.apk").read_bytes()
