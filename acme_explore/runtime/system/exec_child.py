"""Runs a command that the kernel kills when its parent dies.

Usage: `exec_child.py PARENT NETWORK COMMAND...`. PARENT is the parent's process ID. NETWORK is the
ID of a process whose private network the command joins, or 0. The script is run by file name, and
cannot import the package.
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
        namespace = f"/proc/{network}/ns/{kind}"
        is_new = os.readlink(namespace) != os.readlink(f"/proc/self/ns/{kind}")
        if is_new and libc.setns(os.open(namespace, os.O_RDONLY), 0):
            sys.exit(f"Cannot join the private network: {os.strerror(ctypes.get_errno())}")
    libc.prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
    # The parent handles the first two for the whole run. The last asks a node for its stack.
    for number in signal.SIGTERM, signal.SIGHUP, signal.SIGUSR2:
        signal.signal(number, signal.SIG_IGN)
    if os.getppid() == int(parent):
        os.execv(command[0], command)
