"""`tether.py PARENT NETWORK COMMAND...` runs a command that the kernel kills when PARENT dies.

NETWORK is a process whose private network it joins, or 0. This runs without the package.
"""

import ctypes
import os
import signal
import sys

_PR_SET_PDEATHSIG = 1

if __name__ == "__main__":
    parent, network, *command = sys.argv[1:]
    libc = ctypes.CDLL(None, use_errno=True)
    for kind in ("user", "net") if int(network) else ():
        theirs = f"/proc/{network}/ns/{kind}"
        is_new = os.readlink(theirs) != os.readlink(f"/proc/self/ns/{kind}")
        if is_new and libc.setns(os.open(theirs, os.O_RDONLY), 0):
            sys.exit(f"Cannot join the private network: {os.strerror(ctypes.get_errno())}")
    libc.prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # The supervisor answers it for the whole run.
    if os.getppid() == int(parent):
        os.execv(command[0], command)
