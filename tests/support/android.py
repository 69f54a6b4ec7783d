"""Makes a lab phone look like Android, with the stand-ins of tests/lab/guest/android."""
import shlex

from support.guest import SCRIPTS

STATE = "/run/android"
TOOLS = "getprop setprop run-as pm cmd am simpleperf simpleperf_app_runner su"
KINDS = ("debuggable", "profileable", "release")
APPS = " ".join(f"com.lab.{kind}" for kind in KINDS)
SYSCTLS = "perf_event_paranoid perf_event_mlock_kb kptr_restrict"


class Android:
    """Inside `with`, the phone has the tools and an app com.lab.KIND of each kind, which runs
    `program`. Its simpleperf delivers the bytes `recording`."""

    def __init__(self, guest, phone, program, recording):
        self._guest, self.phone = guest, phone
        self._program, self._recording = program, recording
        self.flags = phone.flags

    def __enter__(self):
        self._sysctls = self._guest.sh(
            f"cd /proc/sys/kernel; for s in {SYSCTLS}; do echo \"echo $(cat $s) >$PWD/$s\"; done")
        self.phone.sh(f"""set -e
            mount -t tmpfs -o mode=755 tools /usr/sbin
            cp {SCRIPTS}/android /usr/sbin/android
            for tool in {TOOLS}; do ln -s android /usr/sbin/$tool; done
            install -m 4755 /usr/bin/setpriv /usr/sbin/become
            mkdir -m 777 {STATE}; mkfifo -m 666 {STATE}/events
            mkdir /data/app /data/data
            cat >/data/simpleperf.data
            for kind in {' '.join(KINDS)}; do
                install {self._program} /data/app/com.lab.$kind
                install -d -o 10123 /data/data/com.lab.$kind
            done""", input=self._recording)
        self._init = self._guest.start(f"exec {SCRIPTS}/android init")
        return self

    def __exit__(self, *_):
        self._init.kill()
        self.phone.sh(f"""umount -l /usr/sbin
            rm -rf {STATE} /data/app /data/data /data/simpleperf.data /data/local/tmp/*
            {self._sysctls}""")

    def boot(self, api=34, paranoid=3, kptr=2, **lab):
        """Sets the state after a boot, and remembers it. `lab` steers the stand-ins."""
        properties = {"ro.build.version.sdk": api, "security.perf_harden": 1, "log": "",
                      **{f"lab.{name}": value for name, value in lab.items()}}
        self.booted = self._state(f"""cd {STATE}; rm -f *.* log; umask 0
            {'; '.join(f'echo {value} >{name}' for name, value in properties.items())}
            cd /proc/sys/kernel; echo {paranoid} >perf_event_paranoid
            echo 516 >perf_event_mlock_kb; echo {kptr} >kptr_restrict""")

    def _state(self, first=":"):
        """Static busybox starts much faster than the programs of the shared /usr."""
        return self.phone.sh(f"""PATH=/sbin; {first}
            cd /proc/sys/kernel; grep -s . {SYSCTLS} {STATE}/security.* {STATE}/debug.*
            find /data/data /data/local/tmp /dev/devprof* /run/devprof* -name 'devprof*' \\
                ! -path '/data/local/tmp/devprof-agent-*' 2>/dev/null; :""")

    @property
    def state(self):
        """Sysctls, properties, and every file of devprof's but the shell's cached agent."""
        return self._state()

    def calls(self, tool):
        lines = self._guest.sh(f"/sbin/cat {STATE}/log").splitlines()
        return [line.removeprefix(f"{tool} ") for line in lines if line.startswith(f"{tool} ")]

    def end_apps(self):
        """Returns the state."""
        return self._state(f"killall -q -KILL {APPS}")

    def start_app(self, package):
        self.phone.sh(f"am start {shlex.quote(package)}/.Main; "
                      f"until /sbin/pidof {package}; do :; done")
