"""Builds a guest's root file system in memory, so that it needs neither root nor cpio."""
import os
import re
import stat
from pathlib import Path, PurePosixPath


class Initramfs:
    def __init__(self):
        self._entries = {}

    def _add(self, path, mode, data=b"", owner=0):
        path = PurePosixPath(path)
        if path.parent.name and path.parent not in self._entries:
            self.add_folder(path.parent)
        self._entries[path] = (mode, data, owner)

    def add_folder(self, path, mode=0o755, owner=0):
        self._add(path, stat.S_IFDIR | mode, owner=owner)

    def add_file(self, path, data, mode=0o644, owner=0):
        self._add(path, stat.S_IFREG | mode, os.fsencode(data), owner)

    def add_link(self, path, target):
        self._add(path, stat.S_IFLNK | 0o777, os.fsencode(target))

    def copy(self, source, path):
        if source.is_symlink():
            self.add_link(path, os.readlink(source))
        else:
            self.add_file(path, source.read_bytes(), stat.S_IMODE(source.stat().st_mode))

    def add_modules(self, folder, names):
        """Adds the named modules of /lib/modules/VERSION, what they need, and their index."""
        paths = {Path(line).stem.replace("-", "_"): line
                 for line in (folder / "modules.order").read_text().split()}
        needs = {}

        def add(name):
            # A name with no file is built into this kernel.
            if (path := paths.get(name.replace("-", "_"))) is None:
                return []
            if path not in needs:
                data = (folder / path).read_bytes()
                self.add_file(f"/lib/modules/{folder.name}/{path}", data)
                direct = re.search(rb"\0depends=(.*?)\0", data)[1].decode().split(",")
                needs[path] = list(dict.fromkeys(p for other in direct for p in add(other)))
            return [path, *needs[path]]

        for name in names:
            add(name)
        self.add_file(f"/lib/modules/{folder.name}/modules.dep",
                      "".join(f"{path}: {' '.join(deps)}\n" for path, deps in needs.items()))

    def write(self, path):
        """Writes cpio's "newc" format, uncompressed: inflating is slow under emulation."""
        entries = [*self._entries.items(), ("TRAILER!!!", (0, b"", 0))]
        with open(path, "wb") as file:
            for inode, (name, (mode, data, owner)) in enumerate(entries, 1):
                name = os.fsencode(name).lstrip(b"/") + b"\0"
                fields = (inode, mode, owner, owner, 1, 0, len(data), 0, 0, 0, 0, len(name), 0)
                for part in (b"070701" + b"%08x" * len(fields) % fields + name, data):
                    file.write(part + bytes(-len(part) % 4))
