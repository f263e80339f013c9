"""Runs a command that the kernel kills when its parent dies: `tether.py PARENT_PID COMMAND...`."""

import ctypes
import os
import signal
import sys

_PR_SET_PDEATHSIG = 1

if __name__ == "__main__":
    parent, *command = sys.argv[1:]
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # The supervisor answers it for the whole run.
    if os.getppid() == int(parent):
        os.execv(command[0], command)
