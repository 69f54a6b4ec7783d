"""Debian packages that are unpacked under the downloads folder instead of being installed."""
import subprocess

from support.paths import DOWNLOADS, ROOT

TRIPLETS = {"amd64": "x86_64-linux-gnu", "arm64": "aarch64-linux-gnu",
            "armhf": "arm-linux-gnueabihf"}


def packages(names, arch="amd64", suite="bookworm"):
    """Spells out space-separated names for unpack(). NAME+ is a metapackage."""
    return [f"{name.rstrip('+')}:{arch}/{suite}{'+' * name.endswith('+')}"
            for name in names.split()]


def unpack(name, wanted):
    """Returns the folder that holds these packages, fetching them the first time."""
    folder = DOWNLOADS / name
    subprocess.run([ROOT / "host/packaging/fetch-debs", folder, *wanted], check=True,
                   stdin=subprocess.DEVNULL, timeout=1800)
    return folder


def library_path(folder):
    """LD_LIBRARY_PATH for this machine's programs in an unpacked folder."""
    triplet = TRIPLETS["amd64"]
    places = [f"lib/{triplet}", f"usr/lib/{triplet}", f"usr/lib/{triplet}/android"]
    return ":".join(str(folder / place) for place in places if (folder / place).is_dir())
