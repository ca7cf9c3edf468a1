"""Output files: none replaces another unasked, and none has its name before it is whole."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ric_schemas.errors import InputError, RunError


def check_output(path: Path, overwrite: bool = False) -> None:
    """Refuse a path that cannot be written, before any work is spent on it."""
    try:
        if not path.parent.is_dir():
            raise InputError(f"{path}: there is no folder {path.parent}")
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a folder or a device; name a file")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if os.path.lexists(path) and not overwrite:
        raise InputError(f"{path} exists; choose another name, or replace it with --overwrite")


def publish(draft: Path, path: Path, overwrite: bool = False) -> None:
    """Give a finished file its name."""
    check_output(path, overwrite)
    with draft.open("r+b") as file:
        os.fsync(file.fileno())
    draft.replace(path)


@contextmanager
def output_file(path: Path, overwrite: bool = False) -> Iterator[Path]:
    """An empty file to write, with the same suffix. It becomes `path` when the block ends well, and else is removed."""
    check_output(path, overwrite)
    draft = path.with_name(f".riclab-{secrets.token_hex(4)}{path.suffix}")
    try:
        draft.touch(exist_ok=False)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    try:
        yield draft
        publish(draft, path, overwrite)
    except OSError as error:
        raise RunError(f"{path} was not written: {error.strerror or error}") from None
    finally:
        draft.unlink(missing_ok=True)
