"""The SVG and pprof reports."""
import ast
import gzip
import itertools
import json
import os
import re
import zlib
from collections import Counter, defaultdict
from xml.etree import ElementTree

import pytest

from support import made_up, perfdata
from support.binaries import binutil, build_id
from support.paths import ROOT
from support.reports import samples_by

SVG = "{http://www.w3.org/2000/svg}"


def boxes(path):
    """Each frame's tooltip, and its row, start and width."""
    root = ElementTree.parse(path).getroot()
    assert {node.tag[len(SVG):] for node in root.iter()} == {
        "svg", "style", "rect", "text", "circle", "g", "title"}
    found = [(group.findtext(f"{SVG}title"), group.find(f"{SVG}rect").attrib)
             for group in root.iter(f"{SVG}g")]
    rows = sorted({float(box["y"]) for _, box in found})
    left, whole = float(found[0][1]["x"]), float(root.get("width")) - 2 * float(found[0][1]["x"])
    return [(title, rows.index(float(box["y"])), round((float(box["x"]) - left) / whole, 2),
             round(float(box["width"]) / whole, 2)) for title, box in found]


def decode(devprof, path):
    """A pprof file as protoc reads it: each message maps its fields to lists of values."""
    text = devprof("--decode=pprof.Profile", f"-I{ROOT}/host/report", "pprof.proto",
                   program="protoc", input=gzip.decompress(path.read_bytes())).stdout
    messages = [defaultdict(list)]
    for line in map(str.strip, text.splitlines()):
        if line == "}":
            messages.pop()
        elif line.endswith("{"):
            messages[-1][line[:-2]].append(defaultdict(list))
            messages.append(messages[-1][line[:-2]][-1])
        else:
            name, value = line.split(": ", 1)
            messages[-1][name].append(ast.literal_eval(f"b{value}").decode() if value[0] == '"'
                                      else value == "true" or int(value))
    return messages[0]


class Pprof:
    def __init__(self, devprof, *args):
        devprof("report", "-o", "profile.pb.gz", *args)
        self.message = decode(devprof, devprof.folder / "profile.pb.gz")
        assert self.message["strings"][0] == ""
        self.mappings, self.locations, self.functions = (
            {item["id"][0]: item for item in self.message[name]}
            for name in ("mappings", "locations", "functions"))

    def text(self, message, field):
        return self.message["strings"][sum(message[field])]

    def names(self, location):
        return [self.text(self.functions[line["function"][0]], "name")
                for line in self.locations[location]["lines"]]

    def stacks(self, column):
        sums = Counter()
        for sample in self.message["samples"]:
            stack = tuple(name for location in sample["locations"] for name in self.names(location))
            sums[stack] += sample["values"][column]
        return +sums


def test_svg_boxes_are_as_wide_as_their_weight(devprof, tmp_path):
    (tmp_path / "perf.data").write_bytes(made_up.recursive_app())
    assert "--event context-switches" in devprof("report", "-o", "FLAME.SVG").stderr
    assert [(title.split()[0], *place) for title, *place in boxes(tmp_path / "FLAME.SVG")] == [
        ("app", 0, 0, 0.8), ("helper", 0, 0.8, 0.2), ("main", 1, 0, 0.8), ("main", 1, 0.8, 0.2),
        ("walk", 2, 0, 0.8), ("leaf", 2, 0.8, 0.2), ("walk", 3, 0, 0.8), ("leaf", 4, 0, 0.5)]


def test_pprof_has_two_columns_for_each_event(devprof, tmp_path):
    (tmp_path / "perf.data").write_bytes(made_up.recursive_app())
    pprof = Pprof(devprof)
    assert [f"{pprof.text(kind, 'name')}/{pprof.text(kind, 'unit')}"
            for kind in pprof.message["sample_types"]] == [
        "samples/count", "cpu/nanoseconds", "context-switches_samples/count",
        "context-switches/count"]
    assert pprof.stacks(1) == {("leaf", "walk", "walk", "main"): 500, ("walk", "walk", "main"): 300,
                               ("leaf", "main"): 200}
    assert pprof.stacks(3) == {("main",): 1}


@pytest.mark.parametrize("flags", [[], ["--inline"]])
def test_pprof_has_the_reports_totals_with_build_ids_and_lines(devprof, workload, flags):
    program = workload("split")
    devprof.record("--local", "-e", "cpu-clock:u", "--", program, "0.15")
    pprof = Pprof(devprof, *flags)
    leaves = Counter()
    for stack, samples in pprof.stacks(0).items():
        leaves[stack[0]] += samples
    assert leaves == samples_by(devprof.report(*flags), "symbol")
    mapping = pprof.message["mappings"][0]
    assert (pprof.text(mapping, "path"), pprof.text(mapping, "build_id")) == (
        str(program), build_id(program))
    hottest = max(pprof.message["samples"], key=lambda sample: sample["values"][0])["locations"][0]
    location = pprof.locations[hottest]
    assert mapping["start"] <= location["address"] < mapping["end"]
    offset = location["address"][0] - mapping["start"][0] + sum(mapping["file_offset"])
    expected = re.findall(r"(\w+)\n(.*):(\d+)", binutil("addr2line", "-fie", program, hex(offset)))
    lines = [(name, pprof.text(pprof.functions[line["function"][0]], "file"), str(line["line"][0]))
             for name, line in zip(pprof.names(hottest), location["lines"])]
    assert len(expected) == 2
    assert lines == (expected if flags else [(expected[1][0], *expected[0][1:])])


def test_names_stay_text(devprof, tmp_path):
    (tmp_path / "perf.data").write_bytes(made_up.hostile_app())
    shown = made_up.HOSTILE_SHOWN
    devprof("report", "-o", "flame.svg")
    titles = [title for title, *_ in boxes(tmp_path / "flame.svg")]
    assert [title.split(" (")[0] for title in titles] == [
        name.replace("\uffff", r"\uffff") for name in (shown, r"\xff", shown)]
    assert Pprof(devprof).stacks(0) == {(shown, r"\xff"): 2}


def test_names_stay_text_in_annotations(devprof, tmp_path):
    (tmp_path / "perf.data").write_bytes(made_up.hostile_app())
    result = devprof("annotate")
    assert made_up.HOSTILE_SHOWN in result.stdout and "\x1b" not in result.stdout + result.stderr
    function, = json.loads(devprof("annotate", "--format", "json").stdout)["functions"]
    assert function["symbol"] == made_up.HOSTILE


@pytest.mark.parametrize("words", [
    *(["report", "--format", name] for name in ("text", "json", "csv", "folded", "autofdo")),
    ["script"], ["annotate"], ["buildid-list"], ["diff", "perf.data", "perf.data"]], ids=" ".join)
def test_a_mistyped_symfs_is_refused(devprof, tmp_path, words):
    (tmp_path / "perf.data").write_bytes(made_up.recursive_app())
    assert "nowhere" in devprof(*words, "--symfs", "nowhere", status=2).stderr


@pytest.mark.parametrize("name", ["page.html", "flame.svg", "profile.pprof"])
def test_a_mistyped_symfs_or_a_full_disk_is_an_error(devprof, tmp_path, name):
    (tmp_path / "perf.data").write_bytes(made_up.recursive_app())
    devprof("report", "--symfs", "nowhere", "-o", name, status=2)
    assert not (tmp_path / name).exists()
    (tmp_path / name).symlink_to("/dev/full")
    assert "No space left" in devprof("report", "-o", name, status=1).stderr


def test_pprof_is_not_written_to_a_terminal(devprof, tmp_path):
    (tmp_path / "perf.data").write_bytes(made_up.recursive_app())
    master, slave = os.openpty()
    with open(master), open(slave):
        assert "-o" in devprof("report", "--format", "pprof", stdout=slave, status=2).stderr


def test_a_long_pprof_is_one_gzip_member_whatever_the_threads(devprof, tmp_path):
    places = {made_up.MAIN: "main", made_up.WALK: "walk", made_up.LEAF: "leaf"}
    chains = list(itertools.product(places, repeat=8))
    (tmp_path / "perf.data").write_bytes(
        made_up.app([perfdata.sample(7, 1, *chain) for chain in chains] * 2))
    assert Pprof(devprof).stacks(0) == {tuple(map(places.get, chain)): 2 for chain in chains}
    packed = (tmp_path / "profile.pb.gz").read_bytes()
    assert zlib.decompress(packed, zlib.MAX_WBITS + 16) == gzip.decompress(packed)
    assert devprof("report", "--format", "pprof", "--threads", "1", text=False).stdout == packed
