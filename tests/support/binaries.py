"""What binutils say of a binary, and what devprof's own code says through tools/name_offsets.c."""
import json
import re
import shutil
import zipfile
from collections import namedtuple

from support.process import run
from support.workloads import TRIPLETS, build_workload

Segment = namedtuple("Segment", "offset address size")
Function = namedtuple("Function", "address size")
PAGE_SIZE = 4096


def binutil(name, *args, arch="x86_64", **options):
    return run([f"{TRIPLETS[arch]}-{name}", *map(str, args)], **options).stdout


def build_plugin(spin="plugin_spin", flags="", arch="x86_64"):
    """workloads/plugin.c as a library, whose hot function is `spin`."""
    return build_workload("plugin", arch, f"-shared -fPIC -DSPIN={spin} {flags}", "libplugin.so")


def put(source, destination):
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, destination)
    return destination


def put_stripped(source, destination, *options, arch="x86_64"):
    binutil("objcopy", *(options or ["--strip-all"]), put(source, destination), arch=arch)
    return destination


def build_id(path):
    return re.search(r"Build ID: (\w+)", binutil("readelf", "-n", path))[1]


def code_segment(path):
    found = re.search(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E", binutil("readelf", "-lW", path))
    return Segment(*(int(number, 16) for number in found.groups()))


def functions(path, arch="x86_64"):
    found = re.findall(r"^(\w+) (\w+) [tTW] (.*)$", binutil("nm", "-S", path, arch=arch), re.M)
    return {name: Function(int(address, 16) & ~(arch == "armv7"), int(size, 16))
            for address, size, name in found}


def offsets_of(path, addresses):
    segment = code_segment(path)
    return [address - segment.address + segment.offset for address in addresses]


def offset_of(path, function):
    return offsets_of(path, [functions(path)[function].address])[0]


def mapping_of(path, page_size=PAGE_SIZE):
    """The --mapping that the loader would make of the code."""
    segment = code_segment(path)
    lead = segment.address % page_size
    length = -(-(lead + segment.size) // page_size) * page_size
    return f"0,{length:x},{segment.offset - lead:x}"


def make_apk(path, libraries):
    """Stores {name: file} on page boundaries, as zipalign does, and returns {name: offset}."""
    header_size, offsets = 30, {}
    with zipfile.ZipFile(path, "w") as apk:
        apk.writestr("classes.dex", "dex" * 1000, zipfile.ZIP_DEFLATED)
        for name, library in libraries.items():
            entry = zipfile.ZipInfo(name)
            start = apk.fp.tell() + header_size + len(name)
            entry.extra = bytes(-start % PAGE_SIZE)
            offsets[name] = start + len(entry.extra)
            apk.writestr(entry, library.read_bytes())
    return offsets


class Names:
    """The answer for some offsets: `.symbols`, `.sources`, `.name` and `.problem`."""

    def __init__(self, devprof, path, offsets, *args, **options):
        answer = json.loads(devprof.tool("name_offsets", *args, path, **options, input="".join(
            f"{offset:x}\n" for offset in offsets)).stdout)
        self.symbols = [place["symbol"] for place in answer["places"]]
        self.sources = [[tuple(frame) for frame in place["source"]] for place in answer["places"]]
        self.name, self.problem = answer["name"], answer["problem"]
