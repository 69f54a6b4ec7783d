"""Names for the kernel, its modules and JIT code, from text files and ELF files."""
import gzip
import lzma

import pytest

from support.binaries import Names, build_id, functions, put
from support.process import run

TEXT = 0xffffffff81000000
MODULE = 0xffffffffc0000000
KALLSYMS = """\
0000000000000000 A fixed_percpu_data
ffffffff81000000 T _stext
ffffffff81000000 T _text
ffffffff81000000 T start_kernel
ffffffff81000100 t $x
ffffffff81000100 T schedule
ffffffff81000100 t $d
ffffffff81000200 W weak_idle
ffffffff81001000 T _etext
ffffffff81002000 D jiffies
ffffffffc0000080 t snd_mix\t[snd_hda]
ffffffffc0000000 t snd_open\t[snd_hda]
ffffffffc0004000 d snd_table\t[snd_hda]
ffffffffc0008000 t loop_read\t[loop]
"""
PLACES = [TEXT + 8, TEXT + 0x100, TEXT + 0x2ff, TEXT + 0x1000, MODULE]
SYMBOLS = ["start_kernel", "schedule", "weak_idle", None, None]
MAPPING = f"{TEXT:x},1000,{TEXT:x}"
SAVED_FORMS = {
    "plain": str.encode,
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "through an old adb shell": lambda text: text.replace("\n", "\r\r\n").encode(),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "blank lines": lambda text: text.replace("\n", " \n\n").encode(),
    "tabs as spaces": lambda text: text.replace("\t", "   ").strip().encode(),
    "with a prompt": lambda text: f"# cat /proc/kallsyms\n{text}# exit\n".encode(),
    "unsorted": lambda text: "".join(sorted(text.splitlines(True),
                                            key=lambda line: line[:16], reverse=True)).encode(),
}


def name_kernel(devprof, *args, mapping=MAPPING, places=PLACES):
    return Names(devprof, "[kernel.kallsyms]", places, "--kind", "kernel", "--reference", "_text",
                 "--mapping", mapping, *args)


def name_module(devprof, path, start, places, *args):
    return Names(devprof, path, [start + place for place in places], "--kind", "module",
                 "--reference", "_text", "--kernel-mapping", MAPPING,
                 "--mapping", f"{start:x},8000,0", *args)


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_kallsyms_reads_however_it_was_saved(devprof, tmp_path, form):
    (tmp_path / "saved").write_bytes(SAVED_FORMS[form](KALLSYMS))
    names = name_kernel(devprof, "--kallsyms", "saved")
    assert (names.symbols, names.problem) == (SYMBOLS, None)
    names = name_module(devprof, "[snd_hda]", MODULE, [0, 0x90], "--kallsyms", "saved")
    assert names.symbols == ["snd_open", "snd_mix"]


def test_a_32_bit_kallsyms_reads(devprof, tmp_path):
    (tmp_path / "kallsyms").write_text(KALLSYMS.replace("ffffffff", ""))
    names = name_kernel(devprof, "--symfs", ".", mapping=MAPPING.replace("ffffffff", ""),
                        places=[place & 0xffffffff for place in PLACES])
    assert names.symbols == SYMBOLS


@pytest.mark.parametrize("text, explanation", [
    ("".join("0" * 16 + line[16:] for line in KALLSYMS.splitlines(True)), "kptr_restrict"),
    (KALLSYMS.replace("ffffffff81", "ffffffff80"), "another boot"),
    (KALLSYMS.replace("81001000 T _etext", "81001800 T _etext"), "another build"),
    (KALLSYMS.replace("81001000 T _etext", "81000f00 T _etext"), "another build"),
    (KALLSYMS[:KALLSYMS.index("ffffffff81000200")], "cut short"),
    ("cat: /proc/kallsyms: Permission denied\n", "no kernel symbols"),
    ("", "no kernel symbols"),
], ids=["zeros", "other boot", "longer", "shorter", "cut", "an error", "empty"])
def test_a_kallsyms_that_does_not_fit_is_refused_and_explained(devprof, tmp_path, text,
                                                               explanation):
    (tmp_path / "kallsyms").write_text(text)
    for args in (["--kallsyms", "kallsyms"], ["--symfs", "."]):
        for names in (name_kernel(devprof, *args),
                      name_module(devprof, "[snd_hda]", MODULE, [0], *args)):
            assert set(names.symbols) == {None}
            assert explanation in names.problem


def test_a_module_gets_only_its_own_symbols_at_its_own_address(devprof, tmp_path):
    (tmp_path / "kallsyms").write_text(KALLSYMS)
    for path, start, symbol in [("/lib/modules/6.1/snd-hda.ko.xz", MODULE, "snd_open"),
                                ("[snd-hda]", MODULE, "snd_open"),
                                ("[loop]", MODULE, None),
                                ("[snd_hda]", MODULE - 0x1000, None)]:
        names = name_module(devprof, path, start, [MODULE - start], "--kallsyms", "kallsyms")
        assert names.symbols == [symbol]
        assert bool(names.problem) == (not symbol)


def build_vmlinux(workload, spin):
    return workload("plugin", name="vmlinux", flags=(
        f"-DSPIN={spin} -nostdlib -static -mcmodel=kernel -fno-pie -Wl,-e,plugin_run "
        f"-Wl,-Ttext={TEXT:#x},--defsym=_text=ADDR(.text)"))


@pytest.mark.parametrize("slide", [0, 0x1e200000])
def test_one_vmlinux_serves_every_boot_of_its_build(devprof, workload, slide):
    vmlinux, other = build_vmlinux(workload, "plugin_spin"), build_vmlinux(workload, "other_spin")
    boot = {"mapping": f"{TEXT + slide:x},1000,{TEXT + slide:x}",
            "places": [functions(vmlinux)["plugin_call"].address + slide]}
    for args in (["--vmlinux", vmlinux], ["--symdir", vmlinux.parent]):
        names = name_kernel(devprof, "--identity-of", vmlinux, *args, **boot)
        assert (names.symbols, names.problem) == (["plugin_call"], None)
        assert names.sources[0][0][1].endswith("plugin.c")
    names = name_kernel(devprof, "--identity-of", vmlinux, "--vmlinux", other, **boot)
    assert names.symbols == [None]
    assert build_id(vmlinux) in names.problem and build_id(other) in names.problem


@pytest.mark.parametrize("suffix, compress", [
    ("", bytes), (".gz", gzip.compress), (".xz", lzma.compress),
    (".zst", lambda content: run(["zstd"], input=content, text=False).stdout),
])
def test_a_modules_file_names_it_without_kallsyms(devprof, workload, tmp_path, suffix, compress):
    module = workload("plugin", flags="-r -nostdlib -Wl,--build-id", name="my-plugin.ko")
    file = put(module, tmp_path / f"lib/modules/6.1/extra/my-plugin.ko{suffix}")
    file.write_bytes(compress(module.read_bytes()))
    places = {name: function.address for name, function in functions(module).items()}
    for option in ("--symfs", "--symdir"):
        names = name_module(devprof, "[my_plugin]", MODULE, places.values(), "--identity-of",
                            module, option, ".")
        assert (names.symbols, names.problem) == (list(places), None)
        assert [frames[-1][0] for frames in names.sources] == list(places)


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_perf_map_names_what_has_had_one_name(devprof, tmp_path, form):
    (tmp_path / "perf-7.map").write_bytes(SAVED_FORMS[form](
        "1000 100 JS:*first /a b.js:1\n0x0000000000002000 0x100 void A.old(int)\n"
        "2080 100 newer\n3000 10 twice\n3000 10 twice\n"))
    names = Names(devprof, "/perf-7.map", [0x10ff, 0x1100, 0x2000, 0x2080, 0x2100, 0x3000],
                  "--kind", "jit", "--symfs", ".")
    assert names.symbols == ["JS:*first /a b.js:1", None, "void A.old(int)", None, "newer", "twice"]
    assert "same addresses" in names.problem
