"""A stand-in for a device with CoreSight: its sysfs, and tools/coresight_stand_in.c."""
import os
import shlex

from support import etm
from support.paths import DEVPROF
from support.process import wait_until

PMU_TYPE, SINK_ID = 4242, 0x5eed
REGISTER_FILES = ["trcidr/trcidr0", "trcidr/trcidr1", "trcidr/trcidr2", "trcidr/trcidr8",
                  "mgmt/trcauthstatus"]


class StandIn:
    """It starts ready, with an ETR. `flags` are devprof's."""

    def __init__(self, root, cpus=os.cpu_count()):
        self.root, self.cpus = root, cpus
        self.pmu = root / "bus/event_source/devices/cs_etm"
        self.flags = ["--via", shlex.join([str(DEVPROF.parent / "tests/tools/coresight_stand_in"),
                                           str(root), "sh", "-c"])]
        files = {"type": PMU_TYPE, "format/contextid": "config:14", "format/cycacc": "config:12",
                 "sinks/tmc_etf0": "0x1", "sinks/tmc_etr0": hex(SINK_ID), "sinks/tmc_etr1": "0x2"}
        for cpu in range(cpus):
            files[f"cpu{cpu}/trcidr/trcidr4"] = "0x11170004"
            files |= {f"cpu{cpu}/{name}": hex(value)
                      for name, value in zip(REGISTER_FILES, etm.ID_REGISTERS)}
        self.write(files)
        self.write({"devices/system/cpu/online": f"0-{cpus - 1}", "power/wake_lock": "",
                    "power/wake_unlock": "", "log": ""}, root)

    def write(self, files, folder=None):
        """None removes a file."""
        for name, content in files.items():
            path = (folder or self.pmu) / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                path.write_text(f"{content}\n".lstrip())

    @property
    def log(self):
        return (self.root / "log").read_text().splitlines()

    def opened(self):
        """The events of the recording itself, without those that were only tried."""
        events = [{key: int(value) for key, value in (pair.split("=") for pair in line.split()[1:])}
                  for line in self.log if line.startswith("open")]
        return events[1:]

    def offer(self, fragments):
        for number, fragment in enumerate(fragments):
            (self.root / "new").write_bytes(fragment)
            (self.root / "new").rename(self.root / f"trace.{number}")

    def wait_for_trace(self, count):
        wait_until(lambda: sum(line.startswith("trace") for line in self.log) == count,
                   f"{count} fragments of trace")
