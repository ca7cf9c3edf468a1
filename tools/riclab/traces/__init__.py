"""Reads recordings from the field."""

from functools import lru_cache
from pathlib import Path

from e2sim.recording import Recording
from ric_schemas.errors import InputError
from riclab.traces.sources import TraceFile, open_trace

__all__ = ["TraceFile", "open_trace", "read_recording"]


def read_recording(source: Path | TraceFile) -> Recording:
    """The levels in a file, which is read again only when it has changed."""
    path = TraceFile.model_validate(source).path
    try:
        status = path.stat()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    return _read(path, (status.st_ino, status.st_mtime_ns, status.st_size))


@lru_cache(maxsize=1)
def _read(path: Path, _version: object) -> Recording:
    from riclab.traces.gnettrack import read_gnettrack

    return read_gnettrack(path)
