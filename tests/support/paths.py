"""Where things are. make passes its own settings in the environment."""
import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("DEVPROF_BUILD", "build")
DOWNLOADS = (ROOT / os.environ.get("DEVPROF_DOWNLOADS", "build/downloads")).resolve()
CORPUS = (ROOT / os.environ.get("DEVPROF_CORPUS", "../shared/corpus")).resolve()
DEVPROF = BUILD / "devprof"
TOOLS = BUILD / "tests/tools"
