"""Writes ETMv4 trace of an execution, and recordings that hold it, as the hardware and perf do."""
import struct

from support import perfdata
from support.execution import BARRIER, EXCEPTION_RETURN, KERNEL_BASE, SVC, Exception_

SYNC = bytes(11) + b"\x80" + b"\x01\x00"  # alignment, then trace info
TRACE_ON, OVERFLOW = b"\x04", b"\x00\x05"
SYNC_PERIOD = 4096
PMU_TYPE = 8
CONTEXT_ID, TIMESTAMPS, RETURN_STACK = 1 << 6, 1 << 11, 1 << 12  # in TRCCONFIGR
ATTR_CONTEXT_ID, ATTR_TIMESTAMPS = 1 << 14, 1 << 28
TRUNCATED, RAW = 1, 0x100
# TRCIDR0, 1, 2 and 8, and TRCAUTHSTATUS, of an ETMv4.2.
ID_REGISTERS = (0x28000ea1, 0x4100f422, 0x20001088, 0, 0xcc)
FEATURE_BUILD_ID, FEATURE_ARCH, FEATURE_AUXTRACE = 2, 6, 18
SAMPLE_IP, SAMPLE_TID, SAMPLE_TIME, SAMPLE_CPU, SAMPLE_IDENTIFIER = 1, 2, 4, 128, 65536
ENABLE_ON_EXEC = 1 << 12


class Encoder:
    """One CPU's trace unit. `out` grows."""

    def __init__(self, traces_kernel=True, has_timestamps=True):
        self.traces_kernel, self.has_timestamps = traces_kernel, has_timestamps
        self.out = bytearray()
        self._atoms = []
        self._address = self._next_sync = self._clock = 0

    def _flush(self):
        atoms, self._atoms = self._atoms, []
        at = 0
        while at < len(atoms):
            window = atoms[at:at + 24]
            taken = (window[:-1] + [False]).index(False)
            if taken >= 3:
                self.out.append(0xc0 | (not window[taken]) << 5 | taken - 3)
                at += taken + 1
            else:
                bits = sum(atom << place for place, atom in enumerate(window[:3]))
                self.out.append((0xf6, 0xd8, 0xf8)[len(window[:3]) - 1] | bits)
                at += 3

    def put(self, packet):
        self._flush()
        self.out += packet

    def _put_address(self, address, tid=None):
        whole = bytes([address >> 2 & 0x7f, address >> 9 & 0x7f]) + struct.pack("<Q", address)[2:]
        if tid is not None:
            self.put(b"\x85" + whole + struct.pack("<BI", 0xb0 | (address >= KERNEL_BASE), tid))
        elif address >> 17 == self._address >> 17:
            self.put(bytes([0x95, 0x80 | address >> 2 & 0x7f, address >> 9 & 0xff]))
        else:
            self.put(b"\x9a" + whole[:4] if address >> 32 == self._address >> 32
                     else b"\x9d" + whole)
        self._address = address

    def _put_timestamp(self):
        self._clock += 100000
        if self.has_timestamps:
            self.put(b"\x02" + bytes(0x80 | self._clock >> 7 * i & 0x7f for i in range(7)) + b"\0")

    def _begin(self, address, tid, packets):
        if len(self.out) >= self._next_sync:
            packets = SYNC + packets
            self._next_sync = len(self.out) + SYNC_PERIOD
        self.put(packets)
        self._put_address(address, tid)
        self._put_timestamp()

    def trace(self, execution, tid, start=0, end=None):
        """Adds steps[start:end]. A part that ends early is cut off by an interrupt."""
        steps = execution.steps[start:end]
        if end is not None:
            steps.append(Exception_(14, execution.steps[end]))
        if not self.traces_kernel:
            steps = [step for step in steps if isinstance(step, Exception_) or step < KERNEL_BASE]
        self._begin(steps[0], tid, TRACE_ON)
        for step, following in zip(steps, [*steps[1:], None]):
            if isinstance(step, Exception_):
                self._put_exception(step, following, tid)
            elif following is not None:
                self._put_instruction(execution.instruction(step), following, tid)
        self._put_timestamp()
        self.put(b"")
        return self

    def _put_exception(self, exception, following, tid):
        self.put(bytes([0x06, exception.number << 1 | 1]))
        self._put_address(exception.return_address)
        if following is not None:
            address = following.return_address if isinstance(following, Exception_) else following
            self._begin(address, tid, b"" if self.traces_kernel else TRACE_ON)

    def _put_instruction(self, instruction, following, tid):
        kind, target = instruction
        if kind in (None, SVC):
            return
        address = following.return_address if isinstance(following, Exception_) else following
        self._atoms.append(target in (None, address) or kind == BARRIER)
        if kind == EXCEPTION_RETURN:
            self.put(b"\x07")
            self._put_address(address, tid)
        elif target is None and len(self.out) >= self._next_sync:
            self._put_address(address)
            self._begin(address, tid, b"")
        elif target is None:
            self._put_address(address)


def trace_id(cpu):
    return 0x10 + 2 * cpu


def framed(*pieces):
    """Interleaves (trace id, bytes) pieces as a sink's formatter does."""
    items = [(source, byte) for source, data in pieces for byte in data]
    count, at, current, out = len(items), 0, None, bytearray()
    items += [(0, 0)] * 16
    while at < count:
        frame = bytearray(16)
        for slot in range(0, 15, 2):
            (source, byte), (later, later_byte) = items[at:at + 2]
            is_last = slot == 14
            if source != current:
                frame[slot], odd, current, used = source << 1 | 1, byte, source, 1
            elif later != current and not is_last:
                frame[slot], odd, current, used = later << 1 | 1, byte, later, 1
                frame[15] |= 1 << slot // 2  # the new id applies one byte late
            else:
                frame[slot], odd, used = byte & 0xfe, later_byte, 2
                frame[15] |= (byte & 1) << slot // 2
            if not is_last:
                frame[slot + 1] = odd
            at += used - is_last
        out += frame
    return bytes(out)


class TraceRecording:
    """A perf.data file. A timeless one is like perf's with --per-thread."""

    def __init__(self, execution, is_timeless=False, config=0, cpus=2):
        self._execution, self._is_timeless = execution, is_timeless
        self._records, self._offsets, self._time = [], {}, 0
        config |= CONTEXT_ID | (0 if is_timeless else TIMESTAMPS)
        words = [3, 1, PMU_TYPE << 32 | cpus, 0]
        for cpu in range(cpus):
            words += [0x4040404040404040, cpu, 7, config, trace_id(cpu), *ID_REGISTERS]
        self._records.append(perfdata.record(70, struct.pack(f"<{len(words)}Q", *words)))
        self._map(-1, KERNEL_BASE, 0x1000, KERNEL_BASE, "[kernel.kallsyms]_text", perfdata.KERNEL)

    def _side(self, kind, body, tid, cpu=0, misc=0):
        self._time += 1000
        trailer = (struct.pack("<iiQ", tid, tid, 1) if self._is_timeless
                   else struct.pack("<iiQQQ", tid, tid, self._time, cpu, 1))
        self._records.append(perfdata.record(kind, body + trailer, misc))

    def _map(self, pid, address, size, offset, path, mode):
        self._side(1, struct.pack("<iiQQQ", pid, pid, address, size, offset)
                   + perfdata.padded(path), pid, misc=mode)

    def process(self, pid, name):
        program = self._execution.program
        self._side(3, struct.pack("<ii", pid, pid) + perfdata.padded(name), pid,
                   misc=perfdata.COMM_EXEC)
        self._map(pid, program.code.address, program.code.size, program.code.offset,
                  str(program.path), perfdata.USER)
        return self

    def announce_trace_id(self, cpu, number):
        self._side(21, struct.pack("<Q", number), 0, cpu)
        return self

    def fragment(self, data, tid, cpu=0, flags=0):
        offset = self._offsets.get(cpu, 0)
        padded = bytes(data) + bytes(-len(data) % 8)
        self._offsets[cpu] = offset + len(padded)
        self._side(12, struct.pack("<ii", tid, tid), tid, cpu)
        self._side(11, struct.pack("<QQQ", offset, len(data), flags), tid, cpu)
        owner = (0, tid, -1) if self._is_timeless else (cpu, -1, cpu)
        body = struct.pack("<QQQIiiI", len(padded), offset, 0, *owner, 0)
        self._records.append(perfdata.record(71, body) + padded)
        return self

    def _features(self, start):
        index = []
        for record in self._records:
            if record[0] == 71:
                index += [start, 48]
            start += len(record)
        build_ids = b""
        for image, path, mode in [(self._execution.kernel, "[kernel.kallsyms]", perfdata.KERNEL),
                                  (self._execution.program, None, perfdata.USER)]:
            build_ids += perfdata.record(0, struct.pack("<i24s", -1, image.build_id)
                                         + perfdata.padded(path or str(image.path)), mode)
        return {FEATURE_BUILD_ID: build_ids,
                FEATURE_ARCH: struct.pack("<I", 8) + perfdata.padded("aarch64"),
                FEATURE_AUXTRACE: struct.pack(f"<{len(index) + 1}Q", len(index) // 2, *index)}

    def write(self, path):
        fields = SAMPLE_IP | SAMPLE_TID | SAMPLE_IDENTIFIER
        fields |= 0 if self._is_timeless else SAMPLE_TIME | SAMPLE_CPU
        config = ATTR_CONTEXT_ID | (0 if self._is_timeless else ATTR_TIMESTAMPS)
        attr = struct.pack("<IIQQQQQ", PMU_TYPE, 128, config, 1, fields, 0,
                           perfdata.SAMPLE_ID_ALL | ENABLE_ON_EXEC).ljust(128, b"\0")
        start, = struct.unpack_from("<Q", perfdata.recording([], [attr]), 40)
        path.write_bytes(perfdata.recording(self._records, [attr], self._features(start)))
        return path
