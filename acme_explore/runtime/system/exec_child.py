"""Runs a command that the kernel kills when its parent dies.

Usage: `exec_child.py PARENT OFFLINE COMMAND...`. PARENT is the parent's process ID. If OFFLINE is
1, the command gets a network namespace of its own. The script is run by file name and does not
import the package, because only a process with one thread may create a user namespace.
"""

import ctypes
import fcntl
import os
import signal
import socket
import struct
import sys

_PR_SET_PDEATHSIG = 1
_NEW_USER, _NEW_NETWORK = 0x10000000, 0x40000000
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


def _go_offline(libc: ctypes.CDLL) -> None:
    """Moves this process into a new network namespace, and brings up its loopback interface."""
    user, group = os.geteuid(), os.getegid()
    if libc.unshare(_NEW_NETWORK | (_NEW_USER if user else 0)):
        sys.exit(os.strerror(ctypes.get_errno()))
    # Maps the user to itself, so that files keep their owner.
    maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, text in maps.items() if user else ():
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)
    with socket.socket() as control:
        fcntl.ioctl(control, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))


if __name__ == "__main__":
    parent, offline, *command = sys.argv[1:]
    libc = ctypes.CDLL(None, use_errno=True)
    if int(offline):
        _go_offline(libc)
    libc.prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
    # The parent handles the first two for the whole run. The last asks a node for its stack.
    for number in signal.SIGTERM, signal.SIGHUP, signal.SIGUSR2:
        signal.signal(number, signal.SIG_IGN)
    if os.getppid() == int(parent):
        os.execv(command[0], command)
