"""A slow link for --via: runs a shell line, and holds its output to a rate.

Usage: throttle.py BYTES-A-SECOND UNTIL-FILE LINE. The link is fast once UNTIL-FILE exists.
"""
import os
import shlex
import subprocess
import sys
import time


def slow_link(rate, until="/nonexistent"):
    return ["--via", shlex.join([sys.executable, __file__, str(rate), str(until)])]


def main(rate, until, line):
    command = subprocess.Popen(["sh", "-c", line], stdout=subprocess.PIPE, bufsize=0)
    while chunk := command.stdout.read(max(rate // 50, 1)):
        sys.stdout.buffer.write(chunk)
        sys.stdout.buffer.flush()
        if not os.path.exists(until):
            time.sleep(len(chunk) / rate)
    return command.wait()


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), *sys.argv[2:]))
