"""Keeps `riclab serve` processes running, and ends them."""

import logging
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from time import monotonic

log = logging.getLogger("riclab")

SUPERVISED = "RICLAB_SUPERVISED"
STOP_TIMEOUT_S = 4.0
MAX_RESTARTS, RESTART_WINDOW_S = 5, 60.0
_POLL_S = 0.05


class Component:
    def __init__(self, name: str, arguments: Sequence[str], environment: Mapping[str, str]) -> None:
        self.name = name
        self._command = [sys.executable, "-P", "-m", "riclab", "serve", *arguments]
        self._environment = {**os.environ, **environment, SUPERVISED: "1", "PYTHONUNBUFFERED": "1"}
        self._restarts_s: list[float] = []
        self.process = self._start()

    def restart(self) -> bool:
        """False if that is no use: its input is bad, as when its port is taken, or it keeps ending."""
        self.kill()
        self._restarts_s = [at_s for at_s in self._restarts_s if monotonic() - at_s < RESTART_WINDOW_S]
        if self.process.returncode == 2 or len(self._restarts_s) >= MAX_RESTARTS:
            return False
        self._restarts_s.append(monotonic())
        self.process = self._start()
        return True

    def kill(self) -> None:
        """The process, and whatever it started."""
        with suppress(OSError):
            os.killpg(self.process.pid, signal.SIGKILL) if os.name == "posix" else self.process.kill()
        self.process.wait()
        assert self.process.stdin
        self.process.stdin.close()

    def _start(self) -> subprocess.Popen[bytes]:
        # In a session of its own, it leaves Ctrl-C to the supervisor. What an app prints goes to standard error.
        return subprocess.Popen(
            self._command, stdin=subprocess.PIPE, stdout=2, env=self._environment, start_new_session=True
        )


class Supervisor:
    def __init__(self) -> None:
        self.components: list[Component] = []
        self._stopping = threading.Event()
        self._watcher = threading.Thread(target=self._watch, name="riclab supervisor", daemon=True)

    def keep_running(self) -> None:
        """From now on, start a component again when it ends."""
        self._watcher.start()

    def stop(self, *first: Sequence[Component]) -> None:
        """End the groups in `first` one by one, while the others still serve them, and then the others."""
        self._stopping.set()
        if self._watcher.is_alive():
            self._watcher.join()
        try:
            for group in *first, self.components:
                deadline_s = monotonic() + STOP_TIMEOUT_S
                for component in group:
                    component.process.terminate()
                for component in group:
                    with suppress(subprocess.TimeoutExpired):
                        component.process.wait(deadline_s - monotonic())
                    component.process.kill()
        finally:
            for component in self.components:
                component.kill()

    def _watch(self) -> None:
        watched = list(self.components)
        while not self._stopping.wait(_POLL_S):
            for component in [each for each in watched if each.process.poll() is not None]:
                ending = f"{component.name} ended with status {component.process.returncode}"
                if component.restart():
                    log.warning("%s, and was started again as process %d", ending, component.process.pid)
                else:
                    log.error("%s, and is not started again", ending)
                    watched.remove(component)


def end_with_supervisor() -> None:
    """In a supervised process: stop when the supervisor is gone, even if it was killed."""
    if not os.environ.pop(SUPERVISED, None):
        return
    lifeline = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def wait() -> None:
        os.read(lifeline, 1)
        signal.raise_signal(signal.SIGTERM)
        threading.Event().wait(STOP_TIMEOUT_S)
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()
