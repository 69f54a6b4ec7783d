"""`annotate`, against objdump and addr2line on each CPU, and on a real recording."""
import json
import re
import shutil

import pytest

from support import perfdata
from support.process import run
from support.workloads import SOURCES, TRIPLETS

BASE = 0x10000000
BUILDS = {"x86-64": ("x86_64", ""), "arm64": ("aarch64", ""), "arm": ("armv7", "-marm"),
          "thumb": ("armv7", "-mthumb")}


def objdump(program, arch, function):
    """The address, mnemonic and operands of each instruction."""
    text = run([f"{TRIPLETS[arch]}-objdump", f"--disassemble={function}", "--no-show-raw-insn",
                program]).stdout
    return [(int(address, 16), mnemonic, rest) for address, mnemonic, rest
            in re.findall(r"^ +([0-9a-f]+):\t(\S+)(.*)$", text, re.MULTILINE)]


def record_addresses(folder, program, addresses):
    """These programs' file offsets equal their addresses."""
    shutil.copy(program, folder / "app")
    (folder / "perf.data").write_bytes(perfdata.recording(
        [perfdata.comm(1, "app"), perfdata.mmap(1, BASE, 0x10000, "/app"),
         *(perfdata.sample(1, 10, BASE + address) for address in addresses)]))


def annotate(devprof, *args):
    return json.loads(devprof("annotate", "--format", "json", *args).stdout)["functions"]


@pytest.mark.parametrize("build", BUILDS)
def test_instructions_and_lines_match_binutils(devprof, workload, tmp_path, build):
    arch, flags = BUILDS[build]
    program = workload("split", arch, flags)
    expected = objdump(program, arch, "main")
    hot, warm = expected[7][0], expected[2][0]
    record_addresses(tmp_path, program, [hot] * 3 + [warm])

    function, = annotate(devprof, "main", "--symfs", ".", "--source-dir", SOURCES)

    rows = {int(row["address"], 16): row for row in function["instructions"]}
    assert list(rows) == [address for address, _, _ in expected]
    assert {address: row["percent"] for address, row in rows.items() if row["samples"]} == \
        {hot: 75, warm: 25}
    for address, mnemonic, operands in expected:
        text = rows[address]["text"]
        assert text.startswith(".data") == (mnemonic == ".word")
        assert not text.startswith(".inst")
        if target := re.fullmatch(r"\s+[0-9a-f]+ (<\S+>)", operands):
            assert text.endswith(target[1])
    assert any(row["text"].endswith("<three_parts>") for row in rows.values())
    place = run([f"{TRIPLETS[arch]}-addr2line", "-e", program, hex(hot)]).stdout.split()[0]
    hottest = function["lines"][0]
    assert f"{hottest['file']}:{hottest['line']}" == place
    with open(hottest["file"], encoding="utf-8") as source:
        assert hottest["text"] == source.read().split("\n")[hottest["line"] - 1].strip()


def test_stripped_thumb_code_is_told_by_its_dynamic_symbol(devprof, workload, tmp_path):
    expected = objdump(workload("split", "armv7", "-mthumb -rdynamic"), "armv7", "one_part")
    record_addresses(tmp_path, workload("split", "armv7", "-mthumb -rdynamic -s"), [expected[1][0]])
    result = devprof("annotate", "--symfs", ".")
    assert re.findall(r" ([0-9a-f]+):  ", result.stdout) == [f"{row[0]:x}" for row in expected]
    assert "no line tables" in result.stderr


def test_a_real_recording_points_at_the_loop(devprof, perf, workload):
    perf("record", "-e", "cpu-clock:u", "-F", "2000", workload("split"), "0.15")
    function, = annotate(devprof, "--source-dir", SOURCES)
    assert function["symbol"] == "three_parts"
    assert function["samples"] == perf.samples_by_symbol()["three_parts"]
    in_loop = [line["percent"] for line in function["lines"]
               if line["text"] in ("while (iterations--) {", "value *= value;")]
    assert sum(in_loop) > 95
    assert [found["symbol"] for found in annotate(devprof, "spin")] == ["three_parts", "one_part"]
    assert "%eax" in devprof("annotate").stdout
    assert "%eax" not in devprof("annotate", "-M", "intel").stdout
    assert "try three_parts, one_part" in devprof("annotate", "Part", status=6).stderr


def test_moved_sources_are_found_and_stay_text(devprof, workload, tmp_path):
    program = workload("split", flags=f"-fdebug-prefix-map={SOURCES}=/elsewhere/src")
    (tmp_path / "tree").mkdir()
    (tmp_path / "tree/split.c").write_bytes(b"moved \x1b[2J\r\n" * 60)
    record_addresses(tmp_path, program, [objdump(program, "x86_64", "one_part")[0][0]])
    assert "--source-dir" in devprof("annotate", "--symfs", ".").stderr
    assert "moved \\x1b[2J\n" in devprof("annotate", "--symfs", ".", "--source-dir", "tree").stdout
    devprof("annotate", "--source-dir", "nowhere", status=2)


def test_without_code_the_sampled_addresses_remain(devprof, tmp_path):
    (tmp_path / "perf.data").write_bytes(perfdata.recording(
        [perfdata.mmap(1, BASE, 0x1000, "/none/a.dex"),
         *(perfdata.sample(1, 10, BASE + offset) for offset in (0x104, 0x104, 0x120))],
        features=perfdata.embedded_symbols("/none/a.dex", ["App.run"])))
    result = devprof("annotate", "App.run")
    assert re.findall(r"(\d+) +\w+:  (\S+)", result.stdout) == [("2", "+0x4"), ("1", "+0x20")]
    assert "not on this machine" in result.stderr
