"""Writes perf.data files record by record, for cases that no recorder makes on demand."""
import json
import struct

KERNEL, USER, GUEST_KERNEL = 1, 2, 4
CONTEXT_KERNEL, CONTEXT_USER = 2**64 - 128, 2**64 - 512
CONTEXT_GUEST_KERNEL, CONTEXT_GUEST_USER = 2**64 - 2176, 2**64 - 2560
SOFTWARE, TRACEPOINT, CPU_CLOCK, CONTEXT_SWITCHES = 1, 2, 0, 3
# IP, TID, TIME, CALLCHAIN, CPU, PERIOD and IDENTIFIER
SAMPLE_TYPE = 1 | 2 | 4 | 32 | 128 | 256 | 65536
SAMPLE_ID_ALL, EXCLUDE_GUEST = 1 << 18, 1 << 20
COMM_EXEC = SWITCH_OUT = 1 << 13
HEADER_SIZE = 104
FEATURE_HOSTNAME, FEATURE_NOTES = 3, 250
FEATURE_SIMPLEPERF_FILES, FEATURE_SIMPLEPERF_META = 128, 129


def padded(text):
    data = text if isinstance(text, bytes) else text.encode()
    return data + bytes(8 - len(data) % 8)


def record(kind, body=b"", misc=0):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def _side(kind, body, pid, tid, time, misc=0):
    return record(kind, body + struct.pack("<iiQIIQ", pid, tid, time, 0, 0, 1), misc)


def comm(pid, name, time=0, tid=None, is_exec=False):
    tid = tid or pid
    return _side(3, struct.pack("<ii", pid, tid) + padded(name), pid, tid, time,
                 COMM_EXEC if is_exec else 0)


def mmap(pid, start, length, path, time=0, pgoff=0, mode=USER):
    return _side(1, struct.pack("<iiQQQ", pid, pid, start, length, pgoff) + padded(path),
                 pid, pid, time, mode)


def fork(pid, parent, time, tid=None):
    return _side(7, struct.pack("<iiiiQ", pid, parent, tid or pid, parent, time), pid, pid, time)


def task_exit(pid, time):
    return _side(4, struct.pack("<iiiiQ", pid, 1, pid, 1, time), pid, pid, time)


def switch(pid, time, out=False):
    return _side(14, b"", pid, pid, time, SWITCH_OUT if out else 0)


def kernel_symbol(start, length, name, time, is_gone=False):
    return _side(17, struct.pack("<QIHH", start, length, 1, is_gone) + padded(name), 0, 0, time)


def lost(count, time=1):
    return _side(2, struct.pack("<QQ", 1, count), 0, 0, time)


def lost_samples(count, time):
    return _side(13, struct.pack("<Q", count), 0, 0, time)


def sample(pid, time, *chain, tid=None, mode=USER, period=1000, cpu=0, event=0):
    """`chain` is leaf first, and may hold context markers."""
    ip = next(address for address in chain if address < CONTEXT_GUEST_USER)
    return record(9, struct.pack(f"<QQiiQIIQQ{len(chain)}Q", event + 1, ip, pid, tid or pid, time,
                                 cpu, 0, period, len(chain), *chain), mode)


def attr(config=CPU_CLOCK, size=128, kind=SOFTWARE):
    return struct.pack("<IIQQQQQ", kind, size, config, 1000, SAMPLE_TYPE, 0,
                       SAMPLE_ID_ALL | EXCLUDE_GUEST).ljust(size, b"\0")


def embedded_symbols(path, names):
    """simpleperf's feature for a dex file, in which function N covers N * 0x100 and on."""
    entry = path.encode() + b"\0" + struct.pack("<IQI", 3, 0, len(names))
    for number, name in enumerate(names, 1):
        name = name if isinstance(name, bytes) else name.encode()
        entry += struct.pack("<QI", number * 0x100, 0x100) + name + b"\0"
    return {FEATURE_SIMPLEPERF_FILES: struct.pack("<I", len(entry) + 4) + entry + bytes(4)}


def recording(records, attrs=None, features=None, notes=None, data_size=None):
    """With `notes` it is devprof's. With `data_size` it is one that was never finished."""
    attrs = attrs or [attr()]
    data = b"".join(records)
    features = dict(features or {FEATURE_HOSTNAME: struct.pack("<I", 8) + padded("box")})
    ids = struct.pack(f"<{len(attrs)}Q", *range(1, len(attrs) + 1))
    table = b"".join(entry + struct.pack("<QQ", HEADER_SIZE + 8 * index, 8)
                     for index, entry in enumerate(attrs))
    front = ids + table
    if notes is not None:
        text = features[FEATURE_NOTES] = json.dumps({"format": 1, **notes}).encode()
        front += text + struct.pack("<Q8s", len(text), b"DEVPROF")
    if data_size is not None:
        features = {}
    offset = HEADER_SIZE + len(front) + len(data) + 16 * len(features)
    sections = contents = b""
    for _, content in sorted(features.items()):
        sections += struct.pack("<QQ", offset + len(contents), len(content))
        contents += content
    header = struct.pack("<8s8Q", b"PERFILE2", HEADER_SIZE, len(attrs[0]) + 16,
                         HEADER_SIZE + len(ids), len(table), HEADER_SIZE + len(front),
                         len(data) if data_size is None else data_size, 0, 0)
    bits = sum(1 << feature for feature in features).to_bytes(32, "little")
    return header + bits + front + data + sections + contents


def short_lived_processes(count):
    """Each is forked, execs, maps three files, is sampled and exits. Their ids wrap around."""
    records = [comm(1, "make"), mmap(1, 0x1000, 0x1000, "/none/make")]
    for index in range(count):
        pid, time, base = 2 + index % 30000, 10 * (index + 1), 0x100000 * (index + 1)
        records += [fork(pid, 1, time), comm(pid, f"tool{index % 7}", time + 1, is_exec=True)]
        records += [mmap(pid, base + 0x1000 * part, 0x1000, f"/none/lib{part}.so", time + 2 + part)
                    for part in range(3)]
        records += [sample(pid, time + 6, base + 0x10, base + 0x1020, base + 0x2030),
                    task_exit(pid, time + 7)]
    return recording(records)
