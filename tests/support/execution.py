"""Every instruction that an arm64 program ran under qemu-user, with a small kernel's spliced in."""
import functools
import re
import struct
import subprocess
from collections import namedtuple

from support.process import run
from support.workloads import build_workload

KERNEL_BASE = 0xffff800008000000
SYSTEM_CALL, INTERRUPT = 2, 14  # exception numbers in a trace
JUMP, CALL, RETURN, EXCEPTION_RETURN, BARRIER, SVC = range(1, 7)
PT_LOAD, PF_X = 1, 1

Segment = namedtuple("Segment", "address offset size")
Instruction = namedtuple("Instruction", "kind target")  # an indirect branch has no target
Exception_ = namedtuple("Exception_", "number return_address")


class Image:
    """An ELF file's code, at its link address."""

    def __init__(self, path):
        self.path = path
        self.data = path.read_bytes()
        table, = struct.unpack_from("<Q", self.data, 32)
        size, count = struct.unpack_from("<HH", self.data, 54)
        headers = [struct.unpack_from("<IIQQQQ", self.data, table + size * i) for i in range(count)]
        self.code = next(Segment(address, offset, length)
                         for kind, flags, offset, address, _, length in headers
                         if kind == PT_LOAD and flags & PF_X)
        self.build_id = bytes.fromhex(
            re.search(r"Build ID: (\w+)", run(["readelf", "-n", path]).stdout)[1])

    @functools.cached_property
    def symbols(self):
        lines = run(["aarch64-linux-gnu-nm", self.path]).stdout
        return {name: int(address, 16) for address, name in re.findall(r"(\w+) [tT] (\S+)", lines)}

    @functools.cache
    def instruction(self, address):
        word, = struct.unpack_from("<I", self.data, address - self.code.address + self.code.offset)

        def relative(low, bits):
            field = word >> low & (1 << bits) - 1
            return address + 4 * (field - (field >> bits - 1 << bits))
        if word >> 26 & 0x1f == 0b00101:
            return Instruction(CALL if word >> 31 else JUMP, relative(0, 26))
        if word >> 24 == 0x54 or word >> 25 & 0x3f == 0b011010:
            return Instruction(JUMP, relative(5, 19))
        if word >> 25 & 0x3f == 0b011011:
            return Instruction(JUMP, relative(5, 14))
        if word >> 25 == 0b1101011:
            return Instruction({0: JUMP, 1: CALL, 2: RETURN, 4: EXCEPTION_RETURN}[word >> 21 & 7],
                               None)
        if word == 0xd5033fdf:
            return Instruction(BARRIER, address + 4)
        return Instruction(SVC if word & 0xffe0001f == 0xd4000001 else None, None)


def kernel_image():
    return Image(build_workload("traced_kernel.S", "aarch64", name="vmlinux", flags=[
        "-nostdlib", "-static", f"-Wl,-e,_text,-Ttext={KERNEL_BASE:#x},--build-id"]))


def run_under_qemu(program, *arguments, limit=None):
    """The address of each instruction, or of the first `limit`."""
    command = ["qemu-aarch64", "-cpu", "cortex-a57", "-singlestep", "-d", "exec,nochain",
               program, *arguments]
    addresses = []
    with subprocess.Popen(command, env={}, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                          stderr=subprocess.PIPE) as qemu:
        for line in qemu.stderr:
            addresses.append(int(line.split(b"/", 2)[1], 16))
            if len(addresses) == limit:
                qemu.kill()
                return addresses
    assert qemu.returncode == 0
    return addresses


class Execution:
    """`steps` holds an address for each instruction, and an Exception_ wherever one was taken."""

    def __init__(self, program, addresses, interrupt_every=None):
        self.program, self.kernel = program, kernel_image()
        self.steps = []
        for count, address in enumerate(addresses, 1):
            if interrupt_every and count % interrupt_every == 0:
                self.steps += [Exception_(INTERRUPT, address), *self._handler("el0_irq")]
            self.steps.append(address)
            if program.instruction(address).kind == SVC:
                self.steps.append(Exception_(SYSTEM_CALL, address + 4))
                self.steps += self._handler("el0_sync") if count < len(addresses) else []

    def instruction(self, address):
        return (self.kernel if address >= KERNEL_BASE else self.program).instruction(address)

    def _handler(self, name):
        address, returns = self.kernel.symbols[name], []
        while True:
            yield address
            kind, target = self.instruction(address)
            if kind == EXCEPTION_RETURN:
                return
            if kind == CALL:
                returns.append(address + 4)
            address = returns.pop() if kind == RETURN else target or address + 4

    def chains(self):
        """Each instruction's address and then its return addresses."""
        returns = ()
        for step in self.steps:
            if isinstance(step, Exception_):
                returns = (step.return_address, *returns)
                continue
            yield (step, *returns)
            kind = self.instruction(step).kind
            if kind == CALL:
                returns = (step + 4, *returns)
            elif kind in (RETURN, EXCEPTION_RETURN):
                returns = returns[1:]
