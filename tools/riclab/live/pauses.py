"""Keeps memory management from stalling a process that keeps real time."""

import ctypes
import gc
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def avoid_pauses() -> None:
    """Call when the process has built its lasting objects."""
    # Searching them for garbage would now and then take tens of milliseconds.
    gc.freeze()
    # By default the memory of each large message goes back to the system, and costs its page faults again.
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(_M_TRIM_THRESHOLD, 128 * 2**20)
