"""Keeps workers from one batch of runs to the next, as from one trial of a fit to another and on to the study.

Starting a worker, loading its kernels and drawing its channel take as long as thirty short runs.
"""

import os
from collections import defaultdict
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import chain
from pathlib import Path

from ric.sdk.app_imports import inherited_path
from riclab.runs.worker_group import WorkerGroup

_idle: ContextVar[dict[Hashable, list[WorkerGroup]] | None] = ContextVar("idle workers", default=None)
"""By what they inherited when they started."""


@contextmanager
def keeping_workers() -> Iterator[None]:
    """Until the outermost such block ends, a group that `borrowed_group` has lent is kept for its next caller."""
    if _idle.get() is not None:
        yield
        return
    idle: dict[Hashable, list[WorkerGroup]] = defaultdict(list)
    token = _idle.set(idle)
    try:
        yield
    finally:
        _idle.reset(token)
        for group in chain.from_iterable(idle.values()):
            group.stop()


@contextmanager
def borrowed_group() -> Iterator[WorkerGroup]:
    """Workers with this process's present folder, environment and search path. An exception stops them."""
    with keeping_workers():
        idle = _idle.get()
        assert idle is not None
        alike = idle[Path.cwd(), frozenset((os.environ | inherited_path()).items())]
        group = alike.pop() if alike else WorkerGroup()
        try:
            yield group
        except BaseException:
            group.stop()
            raise
        alike.append(group)
