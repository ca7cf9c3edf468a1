"""Starts the `riclab` command, and waits for things to become true."""

import socket
import subprocess
import sys
import time
from contextlib import suppress

import psutil

COMMAND = [sys.executable, "-P", "-m", "riclab"]


def riclab_command(*arguments, cwd=None):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, cwd=cwd)


def eventually(probe, timeout_s=60, ignoring=()):
    """The first true value of `probe`."""
    deadline_s = time.monotonic() + timeout_s
    while time.monotonic() < deadline_s:
        with suppress(*ignoring):
            if value := probe():
                return value
        time.sleep(0.05)
    raise AssertionError(f"still false after {timeout_s} s: {probe()!r}")


def alive(processes):
    living = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.status() != psutil.STATUS_ZOMBIE:
                living.append(process)
    return living


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
