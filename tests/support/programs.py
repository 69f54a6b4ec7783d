"""Real programs that Debian builds without frame pointers, each with a few seconds of work."""
from support.workloads import SOURCES

INPUTS = SOURCES / "real"
REAL_PROGRAMS = {
    "interpreter": ["/usr/bin/python3", "-B", str(INPUTS / "interpreter.py")],
    "compiler": ["g++", "-std=c++20", "-O2", "-S", "-o", "/dev/null", str(INPUTS / "compiler.cc")],
    "database": ["sqlite3", ":memory:", f".read '{INPUTS / 'database.sql'}'"],
}
