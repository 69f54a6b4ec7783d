"""devprof in an emulated terminal, which is its controlling one."""
import fcntl
import os
import select
import struct
import termios

import pyte

from support.paths import DEVPROF
from support.process import wait_until

ENTER_SCREEN, LEAVE_SCREEN = b"\x1b[?1049h", b"\x1b[?1049l"


class Terminal:
    """`job` is devprof, and `output` every byte that it has shown."""

    def __init__(self, runner, *args, program=DEVPROF, columns=100, rows=24):
        self._master, self._slave = os.openpty()
        self._screen = pyte.Screen(columns, rows)
        self._stream = pyte.ByteStream(self._screen)
        self.output = b""
        self.resize(columns, rows)
        self._modes = termios.tcgetattr(self._slave)
        self.job = runner.start("-c", f'exec "$@" <>{os.ttyname(self._slave)} >&0', "sh", program,
                                *args, program="sh", env={"TERM": "xterm"})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.job.kill()
        os.close(self._master)
        os.close(self._slave)

    def resize(self, columns, rows):
        self._screen.resize(rows, columns)
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def press(self, keys):
        os.write(self._master, keys.encode())

    @property
    def lines(self):
        while select.select([self._master], [], [], 0)[0]:
            data = os.read(self._master, 1 << 16)
            self.output += data
            self._stream.feed(data)
        return [line.rstrip() for line in self._screen.display]

    def wait_for(self, condition):
        """Waits for a text, or for a function of the screen's text to hold. Returns the screen."""
        def shown():
            running = self.job.running
            text = "\n".join(self.lines)
            holds = condition(text) if callable(condition) else condition in text
            assert holds or running, f"ended with {text}\n{self.job.describe()}"
            return holds and text
        return wait_until(shown, f"{condition} on the screen")

    def finish(self, status=0):
        """Waits for the end, and checks that the terminal is as it was."""
        wait_until(lambda: self.lines and not self.job.running, "the end")
        result = self.job.wait(status)
        assert self.lines and termios.tcgetattr(self._slave) == self._modes
        assert self.output.count(ENTER_SCREEN) == self.output.count(LEAVE_SCREEN) == 1
        assert not self._screen.cursor.hidden and pyte.modes.DECAWM in self._screen.mode
        return result
