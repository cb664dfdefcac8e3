"""Run as a script, this leads the process group of `up`'s children, and kills the group when `up` is gone.

Its standard input is a pipe that only `up` holds, and the system closes that however `up` ends.
"""

import os
import signal
import sys

if __name__ == "__main__":
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    sys.stdin.buffer.read()
    os.killpg(os.getpid(), signal.SIGKILL)
