"""A worker process: takes requests as JSON lines on standard input, and lives only as long as that stays open."""

import gc
import io
import json
import os
import sys
import threading
import traceback
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

from riclab.child_process import exit_with_descendants


class _CallersInput(io.TextIOBase):
    """Standard input for a debugger in an app. Each line is asked of the process that started this one."""

    def __init__(self, reply: Callable[[bytes], None], requests: SimpleQueue[bytes]) -> None:
        self._reply = reply
        self._requests = requests

    def readline(self, size: int = -1) -> str:  # type: ignore[override]
        self._reply(json.dumps(["stdin", None]).encode())
        line: str = json.loads(self._requests.get())
        return line

    def read(self, size: int | None = -1) -> str:
        return ""


class _Printed(io.RawIOBase):
    """One of the worker's two text streams. What an app prints there comes out of the parent's stream of that name."""

    def __init__(self, name: str, reply: Callable[[bytes], None]) -> None:
        self._name = name
        self._reply = reply

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 2

    def write(self, data: Any) -> int:
        self._reply(json.dumps([self._name, bytes(data).decode(errors="replace")]).encode())
        return len(data)


def main() -> None:
    # The two pipes belong to the protocol. What native code and child processes print goes to standard error.
    incoming = os.fdopen(os.dup(0), "rb")
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def reply(line: bytes) -> None:
        replies.write(line + b"\n")
        replies.flush()

    sys.stdout, sys.stderr = (
        io.TextIOWrapper(io.BufferedWriter(_Printed(name, reply)), "utf-8", "backslashreplace", line_buffering=True)
        for name in ("stdout", "stderr")
    )
    requests: SimpleQueue[bytes] = SimpleQueue()
    sys.stdin = _CallersInput(reply, requests)

    def read() -> None:
        for line in incoming:
            requests.put(line)
        exit_with_descendants()

    threading.Thread(target=read, daemon=True).start()

    # Imports make objects that last, so searching those for garbage would be wasted time.
    gc.disable()
    from pydantic_core import to_json

    from ric_schemas.errors import RiclabError
    from riclab.logs import configure_logging
    from riclab.worker_commands import WorkerCommands

    gc.freeze()
    gc.enable()
    configure_logging("warning", once=True)
    commands = WorkerCommands()
    while True:
        command, arguments = json.loads(requests.get())
        try:
            outcome = [None, getattr(commands, command)(**arguments)]
        except RiclabError as error:
            outcome = [type(error).__name__, str(error)]
        except Exception:
            outcome = ["RunError", traceback.format_exc()]
        sys.stdout.flush()
        sys.stderr.flush()
        reply(to_json(outcome))


if __name__ == "__main__":
    main()
