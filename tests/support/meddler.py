"""A faulty device for --via: the real agent on this machine, with its frames changed on the way.

Usage: meddler.py FAULT ARGUMENT LINE. A fault is a generator below, from frames to frames.
"""
import ctypes
import os
import shlex
import struct
import subprocess
import sys
import zlib

MARKER = b"\x7fdevprof-agent\x7f"
HELLO, PONG, DATA, DONE, ERROR, NOTICE, STARTED, RECORDS = range(64, 72)
PACKED_DATA, MAX_DATA = 76, 1 << 20
HEADER = struct.Struct("<IIII")

_xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
_xxh3.argtypes, _xxh3.restype = [ctypes.c_char_p, ctypes.c_size_t], ctypes.c_uint32
_unpack = ctypes.CDLL("liblz4.so.1").LZ4_decompress_safe


def meddled(fault, argument=""):
    return ["--via", shlex.join([sys.executable, __file__, fault, str(argument)])]


def pack_frame(kind, payload):
    start = struct.pack("<III", kind, len(payload), _xxh3(payload, len(payload)))
    return start + struct.pack("<I", _xxh3(start, len(start))) + payload


def read_frames(stream):
    while len(header := stream.read(HEADER.size)) == HEADER.size:
        kind, size, _, _ = HEADER.unpack(header)
        payload = stream.read(size)
        if kind == PACKED_DATA:
            plain = ctypes.create_string_buffer(MAX_DATA)
            kind, payload = DATA, ctypes.string_at(plain, _unpack(payload, plain, size, MAX_DATA))
        yield kind, payload


def inflated(frames):
    """The same frames, with each RECORDS payload as a stream number and encoded records."""
    streams = {}
    for kind, payload in frames:
        if kind == RECORDS:
            stream = streams.setdefault(payload[:4], zlib.decompressobj(-zlib.MAX_WBITS))
            payload = payload[:4] + stream.decompress(payload[4:])
        yield kind, payload


def transcribe(frames, path):
    """No fault: it keeps a copy."""
    with open(path, "wb", buffering=0) as copy:
        for frame in frames:
            copy.write(pack_frame(*frame))
            yield frame


def rename(frames, argument):
    """OLD=NEW, of one length, in everything that the agent says."""
    old, new = argument.encode().split(b"=")
    streams = {}
    for kind, payload in inflated(frames):
        payload = payload.replace(old, new)
        if kind == RECORDS:
            stream = streams.setdefault(payload[:4], zlib.compressobj(wbits=-zlib.MAX_WBITS))
            payload = payload[:4] + stream.compress(payload[4:]) + stream.flush(zlib.Z_SYNC_FLUSH)
        yield kind, payload


def endless_file(frames, text):
    """The first file that holds `text` never ends."""
    for kind, payload in frames:
        while kind == DATA and text.encode() in payload:
            yield DATA, bytes(1 << 20)
        yield kind, payload


def damage_binaries(frames, how):
    """Changes a byte that no build id covers, or sends what is no LZ4 block."""
    for kind, payload in frames:
        if kind == DATA and payload.startswith(b"\x7fELF"):
            kind, payload = {"flipped": (DATA, payload[:-1] + bytes([payload[-1] ^ 1])),
                             "not packed": (PACKED_DATA, payload)}[how]
        yield kind, payload


def bad_records(frames, name):
    """Stands in for all records."""
    def deflated(stream, data):
        packer = zlib.compressobj(wbits=-zlib.MAX_WBITS)
        return RECORDS, (struct.pack("<I", stream) + packer.compress(data)
                         + packer.flush(zlib.Z_SYNC_FLUSH))
    trace_piece = struct.pack("<xIHHQ40x", 1 << 16, 0, 56, 1 << 30)
    bad = {"large frame": lambda: (RECORDS, bytes(5 << 20)),
           "inflates too far": lambda: deflated(1, bytes(20 << 20)),
           "unasked stream": lambda: deflated(200, struct.pack("<xIHH", 14, 0, 8)),
           "unasked trace": lambda: deflated(1, trace_piece)}[name]()
    for frame in frames:
        if frame[0] != RECORDS:
            yield frame
        if frame[0] == STARTED:
            yield bad


def main(fault, argument, line):
    shell = subprocess.Popen(["sh", "-c", line], stdout=subprocess.PIPE)
    out = sys.stdout.buffer
    preamble = b""
    while not preamble.endswith(MARKER) and (byte := shell.stdout.read(1)):
        preamble += byte
        os.write(out.fileno(), byte)
    if preamble.endswith(MARKER):
        for frame in globals()[fault](read_frames(shell.stdout), argument):
            out.write(pack_frame(*frame))
            out.flush()
    return shell.wait()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
