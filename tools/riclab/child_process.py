"""Starts riclab's own child processes, and ends them together with whatever they started."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NoReturn

import psutil


class ChildProcess(subprocess.Popen[bytes]):
    """`python -m MODULE ARGUMENTS`, with pipes for its standard input and output.

    The module must end when its standard input closes, so that it goes even if this process is killed. It has a session
    of its own, which leaves Ctrl-C to this process, and on Linux gives it its own share of CPU time.
    """

    def __init__(self, module: str, *arguments: str, environment: Mapping[str, str] | None = None) -> None:
        self._descendants: list[psutil.Process] = []
        command = [sys.executable, "-P", "-m", module, *arguments]
        super().__init__(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, start_new_session=True
        )

    def ask_to_stop(self) -> None:
        """Send SIGTERM, which also reaches a process that is paused."""
        self._note_descendants()
        self.terminate()
        if os.name == "posix":
            self.send_signal(signal.SIGCONT)

    def stop(self) -> None:
        """Kill it and all that it started, and wait for its end. Its output is left for its reader to close."""
        self._note_descendants()
        with suppress(OSError):
            if os.name == "posix":
                os.killpg(self.pid, signal.SIGKILL)
            else:
                self.kill()
        kill_all(self._descendants)
        self.wait()
        assert self.stdin
        with suppress(OSError):
            self.stdin.close()

    def _note_descendants(self) -> None:
        """Those that have left its process group can be found only while it lives."""
        if self.poll() is None:
            self._descendants += descendants(self.pid)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def descendants(pid: int) -> list[psutil.Process]:
    """The children of a process, their children, and so on."""
    try:
        return list(psutil.Process(pid).children(recursive=True))
    except psutil.Error:
        return []


def kill_all(processes: Iterable[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()


def exit_with_descendants() -> NoReturn:
    """In a `ChildProcess` whose parent is gone: end at once, and leave no process behind."""
    kill_all(descendants(os.getpid()))
    if os.name == "posix" and os.getpgrp() == os.getpid():
        os.killpg(os.getpid(), signal.SIGKILL)
    os._exit(1)
