"""Finding a binary's files and reading names from them, with binutils as the reference."""
import functools
import http.server
import lzma
import re
import shutil
import threading

import pytest

from support.binaries import (Names, binutil, build_id, build_plugin, functions, make_apk,
                              mapping_of, offset_of, offsets_of, put, put_stripped)

DEVICE_PATH = "/vendor/lib/libplugin.so"
NO_BUILD_ID = "-Wl,--build-id=none"


def name_spin(devprof, library, *args, ran=None, **options):
    """Names the hot function of `library`; `ran` is the file on the device, if that differs."""
    return Names(devprof, DEVICE_PATH, [offset_of(library, "plugin_spin")], "--identity-of",
                 ran or library, "--mapping", mapping_of(library), *args, **options)


def name_addresses(devprof, program, addresses):
    return Names(devprof, program, offsets_of(program, addresses), "--identity-of", program)


def ask_addr2line(program, addresses, arch="x86_64"):
    """For each address, (function, line) from the innermost frame out."""
    text = binutil("addr2line", "-afi", "-e", program, *map(hex, addresses), arch=arch)
    return [[(name, int(line.replace("?", "0")))
             for name, line in re.findall(r"^(.*)\n.*:(\d+|\?)", block, re.M)]
            for block in re.split(r"^0x\w+\n", text, flags=re.M)[1:]]


@pytest.mark.parametrize("arch, flags", [
    ("x86_64", "-no-pie"),
    ("x86_64", "-pie -gdwarf-4 -gz"),
    ("x86_64", "-pie -Wl,-z,max-page-size=16384,-Ttext-segment=0x40000"),
    ("x86_64", "-pie -fuse-ld=lld"),
    ("x86_64", "-no-pie -fuse-ld=lld -Wl,-z,max-page-size=16384"),
    ("aarch64", "-pie"),
    ("armv7", "-no-pie"),
])
def test_every_layout_gets_the_names_and_lines_of_addr2line(devprof, workload, arch, flags):
    program = workload("split", arch, flags)
    wanted = [(name, address) for name, function in functions(program, arch).items()
              if name in ("main", "three_parts", "one_part")
              for address in range(function.address, function.address + function.size, 2)]
    addresses = [address for _, address in wanted]
    names = name_addresses(devprof, program, addresses)
    assert names.symbols == [name for name, _ in wanted]
    assert ([[(name, line) for name, _, line in frames] for frames in names.sources]
            == ask_addr2line(program, addresses, arch))
    assert any(frames[0][0] == "spin" for frames in names.sources)
    assert all(frames[-1][1].endswith("/tests/workloads/split.c") for frames in names.sources)


def test_cxx_is_demangled_and_its_inlined_calls_have_the_lines_of_addr2line(devprof, workload):
    program = workload("mangled.cc")
    addresses = [address for name, function in functions(program).items() if name.startswith("_Z")
                 for address in range(function.address, function.address + function.size, 5)]
    names = name_addresses(devprof, program, addresses)
    assert "shapes::Sorter<long>::sort" in names.symbols
    assert not any(symbol.startswith("_Z") for symbol in names.symbols)
    assert ([[line for _, _, line in frames] for frames in names.sources]
            == [[line for _, line in frames] for frames in ask_addr2line(program, addresses)])
    assert max(map(len, names.sources)) >= 4


@pytest.mark.parametrize("arch, flags", [
    ("x86_64", ""),
    ("x86_64", "-fcf-protection -Wl,-z,ibtplt"),
    ("x86_64", "-fuse-ld=lld"),
    ("aarch64", ""),
    ("aarch64", "-no-pie -mbranch-protection=standard -Wl,-z,force-bti,-z,pac-plt"),
    ("armv7", ""),
])
def test_plt_stubs_have_the_names_that_objdump_gives(devprof, workload, arch, flags):
    program = workload("split", arch, flags)
    stubs = re.findall(r"^(\w+) <(\w+@plt)>:", binutil("objdump", "-d", program, arch=arch), re.M)
    assert "random@plt" in [name for _, name in stubs]
    for step in (0, 4):
        names = name_addresses(devprof, program, [int(start, 16) + step for start, _ in stubs])
        assert names.symbols == [name for _, name in stubs]


def test_a_stripped_file_names_only_what_it_exports_and_says_so(devprof, tmp_path):
    library = build_plugin()
    stripped = put_stripped(library, tmp_path / "libplugin.so")
    names = Names(devprof, stripped, [offset_of(library, "plugin_spin"),
                                      offset_of(library, "plugin_run")], "--identity-of", stripped)
    assert names.symbols == [None, "plugin_run"]
    assert "stripped" in names.problem and "--symdir" in names.problem


@pytest.mark.parametrize("place", ["usr/lib/debug/.build-id/{id}.debug", "vendor/lib/link.dbg",
                                   "vendor/lib/.debug/link.dbg",
                                   "usr/lib/debug/vendor/lib/link.dbg"])
def test_a_debug_file_in_the_symfs_complements_the_stripped_one(devprof, tmp_path, place):
    library = build_plugin(flags="" if "{id}" in place else NO_BUILD_ID)
    if "{id}" in place:
        place = place.format(id=f"{build_id(library)[:2]}/{build_id(library)[2:]}")
    debug = put_stripped(library, tmp_path / "root" / place, "--only-keep-debug")
    stripped = put_stripped(library, tmp_path / f"root{DEVICE_PATH}", "--strip-all",
                            f"--add-gnu-debuglink={debug}")
    names = name_spin(devprof, library, "--symfs", "root", ran=stripped)
    assert (names.symbols, names.problem) == (["plugin_spin"], None)
    assert names.sources[0][-1][0] == "plugin_spin"

    other = build_plugin("other_spin", "" if ".build-id" in place else NO_BUILD_ID)
    put_stripped(other, debug, "--only-keep-debug")
    assert name_spin(devprof, library, "--symfs", "root", ran=stripped).symbols == [None]


@pytest.mark.parametrize("flags, page_size", [
    ("", 4096), ("-fuse-ld=lld", 4096), ("-Wl,-z,noseparate-code", 4096),
    ("-fuse-ld=lld -Wl,-z,max-page-size=16384", 16384),
])
def test_a_debug_file_alone_is_enough(devprof, tmp_path, flags, page_size):
    library = build_plugin(flags=flags)
    put_stripped(library, tmp_path / "out/any.name", "--only-keep-debug")
    names = name_spin(devprof, library, "--symdir", "out", "--mapping",
                      mapping_of(library, page_size))
    assert names.symbols == ["plugin_spin"]


def test_symbols_come_from_gnu_debugdata(devprof, tmp_path):
    library = build_plugin()
    mini = put_stripped(library, tmp_path / "mini", "--only-keep-debug")
    binutil("objcopy", "--strip-all", "--keep-symbol=plugin_spin", mini)
    mini.write_bytes(lzma.compress(mini.read_bytes()))
    put_stripped(library, tmp_path / f"root{DEVICE_PATH}", "--strip-all", "--add-section",
                 f".gnu_debugdata={mini}")
    names = Names(devprof, DEVICE_PATH, [offset_of(library, "plugin_spin"),
                                         offset_of(library, "plugin_run")],
                  "--identity-of", library, "--symfs", "root")
    assert (names.symbols, names.problem) == (["plugin_spin", "plugin_run"], None)


@pytest.mark.parametrize("option, place", [("--symfs", DEVICE_PATH), ("--symdir", "/libplugin.so")])
@pytest.mark.parametrize("flags", ["", NO_BUILD_ID])
def test_a_rebuilt_file_is_refused_with_both_identities(devprof, tmp_path, option, place, flags):
    library, rebuilt = build_plugin(flags=flags), build_plugin("other_spin", flags)
    put(rebuilt, tmp_path / f"root{place}")
    names = name_spin(devprof, library, option, "root")
    assert names.symbols == [None]
    shown = re.findall(r"[0-9a-f]{32,}", names.problem)
    assert len(set(shown)) == 2, names.problem
    if not flags:
        assert shown == [build_id(rebuilt), build_id(library)]


def test_this_machines_file_serves_only_its_own_identity(devprof, tmp_path):
    library = build_plugin()
    here = put(library, tmp_path / "libplugin.so")
    offsets = [offset_of(library, "plugin_spin")]
    assert Names(devprof, here, offsets, "--identity-of", library).symbols == ["plugin_spin"]
    assert Names(devprof, here, offsets, "--symfs", "/").symbols == ["plugin_spin"]
    for args in (["--identity-of", build_plugin("other_spin")], [],
                 ["--identity-of", "gone", "--symfs", "/"],
                 ["--identity-of", library, "--symfs", devprof.home]):
        names = Names(devprof, here, offsets, *args)
        assert names.symbols == [None] and names.problem


def test_a_path_cannot_lead_out_of_the_symfs(devprof, tmp_path):
    library = put(build_plugin(), tmp_path / "outside.so")
    (tmp_path / "root").mkdir()
    offsets = [offset_of(library, "plugin_spin")]
    assert Names(devprof, "/../outside.so", offsets, "--symfs", "root").symbols == [None]


def test_simpleperfs_name_for_a_library_in_an_apk_is_understood(devprof, tmp_path):
    library = build_plugin()
    make_apk(tmp_path / "base.apk", {"lib/x86_64/libplugin.so": library})
    names = Names(devprof, "/base.apk!/lib/x86_64/libplugin.so",
                  [offset_of(library, "plugin_spin")], "--identity-of", library, "--symfs", ".")
    assert names.symbols == ["plugin_spin"]


def test_debuginfod_is_asked_and_its_answer_is_checked(devprof, tmp_path):
    library = build_plugin()
    served = tmp_path / "served/buildid" / build_id(library)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            for build, expected in ((library, "plugin_spin"), (build_plugin("other_spin"), None)):
                put_stripped(build, served / "executable")
                put_stripped(build, served / "debuginfo", "--only-keep-debug")
                assert name_spin(devprof, library, env={
                    "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
                    "DEBUGINFOD_CACHE_PATH": str(tmp_path / "downloads")}).symbols == [expected]
                shutil.rmtree(tmp_path / "downloads")
        finally:
            server.shutdown()


def test_a_file_cut_short_gives_its_name_or_none(devprof, tmp_path):
    library = build_plugin()
    content, offsets = library.read_bytes(), [offset_of(library, "plugin_spin")]
    for size in [0, 3, 63, *range(700, len(content), len(content) // 8), len(content) - 1]:
        (tmp_path / "cut.so").write_bytes(content[:size])
        names = Names(devprof, "/cut.so", offsets, "--symfs", ".")
        assert names.symbols == ["plugin_spin"] or (names.symbols == [None] and names.problem)
