"""Real programs that Debian builds without frame pointers, each with a few seconds of work."""
from support import debian
from support.workloads import SOURCES, build_workload

INPUTS = SOURCES / "real"
REAL_PROGRAMS = {
    "interpreter": ["/usr/bin/python3", "-B", str(INPUTS / "interpreter.py")],
    "compiler": ["g++", "-std=c++20", "-O2", "-S", "-o", "/dev/null", str(INPUTS / "compiler.cc")],
    "database": ["sqlite3", ":memory:", f".read '{INPUTS / 'database.sql'}'"],
}


def build_sqlite():
    """Debian's static library, unlike its shared one, has the names of all its functions."""
    folder = debian.unpack("sqlite-arm64", debian.packages("libsqlite3-dev", "arm64"))
    return build_workload("real/sqlite", "aarch64", [
        f"-I{folder}/usr/include", folder / "usr/lib/aarch64-linux-gnu/libsqlite3.a", "-lm"])
