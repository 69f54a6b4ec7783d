"""Usage: check_includes.py FILE...

Checks that includes run one way: a part includes only itself and the layers below it."""
import re
import sys
from pathlib import Path

LAYERS = [
    ["proto"],
    ["symfs"],
    ["host/base"],
    ["host/link", "host/perfdata", "host/object"],
    ["host/unwind", "host/branch", "host/profile", "host/device"],
    ["host/analyze", "host/report"],
    ["host/capture"],
    ["host/fleet"],
    ["host/cli"],
]
ALLOWED = {part: {part}.union(*LAYERS[:height])
           for height, layer in enumerate(LAYERS) for part in layer}
ALLOWED["agent"] = {"agent", "proto"}
OURS = ("agent", "host", "proto", "symfs", "tests")


def part_of(path):
    folders = Path(path).parts
    return "/".join(folders[:2]) if folders[0] == "host" else folders[0]


def faults(file):
    part = part_of(file)
    if part == "tests":
        return
    if part not in ALLOWED:
        yield f"{file}: {part} has no layer; give it one in tests/lint/check_includes.py"
        return
    for number, line in enumerate(Path(file).read_text().splitlines(), 1):
        if not (match := re.match(r'\s*#\s*include\s*["<](.+?)[">]', line)):
            continue
        header = match[1]
        if ".." in Path(header).parts:
            yield f"{file}:{number}: name {header} from the top of the tree"
        elif header.split("/")[0] in OURS and part_of(header) not in ALLOWED[part]:
            yield f"{file}:{number}: {part} may not include {header}"


if __name__ == "__main__":
    sys.exit("\n".join(fault for file in sys.argv[1:] for fault in faults(file)) or None)
