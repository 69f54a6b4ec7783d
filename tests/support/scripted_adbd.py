"""An adbd on TCP that shows what the lab's real one cannot: authentication, `adb root`, small
payloads and the lack of shell_v2. It prints each event, and each breach of the protocol.

Commands really run, as the caller. lab/test_adb.py checks it against the real adb client."""
import argparse
import base64
import contextlib
import itertools
import os
import socket
import struct
import subprocess
import sys
import threading
from pathlib import Path

HEADER = struct.Struct("<4s5I")
FRAME = struct.Struct("<BI")
SYNC = struct.Struct("<4sI")
OLD_VERSION, HANDSHAKE_PAYLOAD = 0x01000000, 4096
TOKEN, SIGNATURE, PUBLIC_KEY = 1, 2, 3
STDIN, STDOUT, STDERR, EXIT, CLOSE_STDIN = range(5)
SHA1_DIGEST_INFO = bytes.fromhex("3021300906052b0e03021a05000414")
KEY_BYTES = 256


def log(text):
    os.write(sys.stdout.fileno(), f"{text}\n".encode())


def require(condition, rule):
    if not condition:
        log(f"BREACH: {rule}")
        raise ConnectionError(rule)


def spawn(function, *arguments):
    def guarded():
        with contextlib.suppress(OSError, EOFError):
            function(*arguments)
    thread = threading.Thread(target=guarded, daemon=True)
    thread.start()
    return thread


def read_exactly(file, size):
    data = file.read(size)
    if len(data) < size:
        raise EOFError
    return data


def parse_public_key(text):
    blob = base64.b64decode(text.split()[0])
    words, inverse, modulus, r_squared, exponent = struct.unpack("<II256s256sI", blob)
    modulus = int.from_bytes(modulus, "little")
    require(words == 64 and (inverse * modulus + 1) % 2**32 == 0
            and int.from_bytes(r_squared, "little") == pow(2, 4096, modulus), "a sound public key")
    return modulus, exponent


def is_signed(token, signature, key):
    modulus, exponent = key
    padded = b"\0\1" + (b"\0" + SHA1_DIGEST_INFO + token).rjust(KEY_BYTES - 2, b"\xff")
    return pow(int.from_bytes(signature, "big"), exponent, modulus) == int.from_bytes(padded, "big")


class Stream:
    def __init__(self, connection, local_id, remote_id):
        self.connection, self.ids = connection, (local_id, remote_id)
        self.may_write = threading.Semaphore(1)
        self.awaits_okay = False
        self._lock = threading.Lock()
        self.feed, inner = socket.socketpair()
        self.input = inner.makefile("rb")

    def accept(self, payload):
        self.feed.sendall(payload)
        self.awaits_okay = False
        self.connection.send(b"OKAY", *self.ids)

    def write(self, data):
        limit = self.connection.options.max_payload
        with self._lock:
            for start in range(0, len(data), limit):
                self.may_write.acquire()
                self.connection.send(b"WRTE", *self.ids, data[start:start + limit])

    def close(self):
        self.may_write.acquire()
        self.connection.send(b"CLSE", *self.ids)


def serve_exec(stream, command):
    ours, theirs = socket.socketpair()
    with theirs:
        child = subprocess.Popen(["sh", "-c", command], stdin=theirs, stdout=theirs, stderr=theirs)

    def copy_input():
        while data := stream.input.read1():
            ours.sendall(data)
        child.kill()
    spawn(copy_input)
    with contextlib.suppress(ConnectionResetError):
        while data := ours.recv(1 << 16):
            stream.write(data)


def serve_shell(stream, command):
    child = subprocess.Popen(["sh", "-c", command], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                             stderr=subprocess.PIPE)

    def copy_input():
        with child.stdin:
            while (frame := FRAME.unpack(read_exactly(stream.input, FRAME.size)))[0] != CLOSE_STDIN:
                child.stdin.write(read_exactly(stream.input, frame[1]))
                child.stdin.flush()

    def copy_output(kind, pipe):
        while data := pipe.read1():
            stream.write(FRAME.pack(kind, len(data)) + data)
    spawn(copy_input)
    errors = spawn(copy_output, STDERR, child.stderr)
    copy_output(STDOUT, child.stdout)
    errors.join()
    stream.write(FRAME.pack(EXIT, 1) + bytes([child.wait() % 256]))


def serve_sync(stream):
    while (request := SYNC.unpack(read_exactly(stream.input, SYNC.size)))[0] != b"QUIT":
        kind, number = request
        data = b"" if kind == b"DONE" else read_exactly(stream.input, number)
        if kind == b"STAT":
            stream.write(b"STAT" + bytes(12))
        elif kind == b"SEND":
            path, mode = data.decode().rsplit(",", 1)
            content = b""
        elif kind == b"DATA":
            require(number <= 1 << 16, "sync data within 64 KiB")
            content += data
        else:
            Path(path).write_bytes(content)
            Path(path).chmod(int(mode) & 0o777)
            stream.write(SYNC.pack(b"OKAY", 0))


class Connection:
    def __init__(self, peer, options):
        self.peer, self.options = peer, options
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._file = peer.makefile("rb")
        self._lock = threading.Lock()
        self._streams = {}
        self._ids = itertools.count(1)

    def send(self, command, arg0, arg1, payload=b""):
        magic = int.from_bytes(command, "little") ^ 0xffffffff
        with self._lock:
            self.peer.sendall(HEADER.pack(command, arg0, arg1, len(payload), sum(payload), magic)
                              + payload)

    def receive(self, limit=HANDSHAKE_PAYLOAD):
        command, arg0, arg1, size, checksum, magic = HEADER.unpack(
            read_exactly(self._file, HEADER.size))
        require(magic == int.from_bytes(command, "little") ^ 0xffffffff, "the magic word")
        require(size <= limit, "the payload limit")
        payload = read_exactly(self._file, size)
        require(checksum == sum(payload), "checksums at the old version")
        return command, arg0, arg1, payload

    def authenticate(self):
        while True:
            token = os.urandom(20)
            self.send(b"AUTH", TOKEN, 0, token)
            command, kind, _, payload = self.receive()
            require(command == b"AUTH", "nothing before authentication")
            if kind == PUBLIC_KEY:
                return self.prompt(payload)
            if any(is_signed(token, payload, key) for key in self.options.keys):
                return log("signature accepted")

    def prompt(self, payload):
        """The user accepts by creating a file."""
        require(payload.endswith(b"\0"), "a terminated public key")
        key = parse_public_key(payload[:-1])
        log("prompt shown")
        while not (self.options.accept_when and self.options.accept_when.exists()):
            threading.Event().wait(0.02)
        self.options.keys.append(key)

    def serve_root(self, stream):
        if self.options.root == "refuse":
            stream.write(b"adbd cannot run as root in production builds\n")
        elif self.options.root == "held":
            stream.write(b"adbd is already running as root\n")
        else:
            stream.write(b"restarting adbd as root\n")
            stream.close()
            self.options.root = "held"
            log("restarted as root")
            self.peer.shutdown(socket.SHUT_RDWR)

    def serve_stream(self, stream, name, argument):
        if name == "root":
            self.serve_root(stream)
        elif name == "sync":
            serve_sync(stream)
        else:
            (serve_shell if ",v2" in name else serve_exec)(stream, argument)
        stream.close()

    def open(self, remote_id, window, service):
        require(remote_id != 0 and window == 0, "an id, and no window without delayed_ack")
        name, _, argument = service.rstrip(b"\0").decode().partition(":")
        if ",v2" in name and self.options.no_shell_v2:
            return self.send(b"CLSE", 0, remote_id)
        stream = Stream(self, next(self._ids), remote_id)
        self._streams[stream.ids[0]] = stream
        self.send(b"OKAY", *stream.ids)
        spawn(self.serve_stream, stream, name, argument)

    def serve(self):
        require(self.receive()[0] == b"CNXN", "CNXN first")
        if self.options.reply:
            return self.peer.sendall(bytes.fromhex(self.options.reply))
        if self.options.auth:
            self.authenticate()
        features = "" if self.options.no_shell_v2 else "features=shell_v2"
        self.send(b"CNXN", OLD_VERSION, self.options.max_payload,
                  f"device::ro.product.model=Scripted;{features}".encode())
        while True:
            command, arg0, arg1, payload = self.receive(self.options.max_payload)
            stream = self._streams.get(arg1)
            if command == b"OPEN":
                self.open(arg0, arg1, payload)
            elif stream and command == b"OKAY":
                stream.may_write.release()
            elif stream and command == b"WRTE":
                require(not stream.awaits_okay, "one WRTE at a time")
                stream.awaits_okay = True
                spawn(stream.accept, payload)
            elif stream and command == b"CLSE":
                self._streams.pop(arg1).feed.shutdown(socket.SHUT_WR)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--auth", action="store_true")
    parser.add_argument("--trust", type=Path, action="append", default=[], metavar="KEY.pub")
    parser.add_argument("--accept-when", type=Path, metavar="FILE")
    parser.add_argument("--root", choices=["refuse", "restart", "held"], default="refuse")
    parser.add_argument("--max-payload", type=int, default=256 << 10)
    parser.add_argument("--no-shell-v2", action="store_true")
    parser.add_argument("--reply", metavar="HEX", help="the whole answer to CNXN")
    options = parser.parse_args()
    options.keys = [parse_public_key(path.read_bytes()) for path in options.trust]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        log(f"127.0.0.1:{listener.getsockname()[1]} listens")
        while True:
            spawn(Connection(listener.accept()[0], options).serve)


if __name__ == "__main__":
    main()
