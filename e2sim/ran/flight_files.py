"""Reads the flight plans that a scenario's `flights.file` names."""

import json
from pathlib import Path
from typing import Any, Literal

from e2sim.scenario import FlyablePlans
from ric_schemas.errors import InputError
from ric_schemas.model import Model

VERSION = 1
MAX_FILE_BYTES = 16 * 2**20


class PlanFile(Model):
    version: Literal[1] = 1
    plans: FlyablePlans


def with_plans_read(values: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A scenario's values with `flights.plans` in place of `flights.file`, so that a run needs no file but its own."""
    flights = values.get("flights")
    if not (isinstance(flights, dict) and "file" in flights):
        return values
    others = {key: value for key, value in flights.items() if key != "file"}
    return values | {"flights": others | {"plans": _read(folder / str(flights["file"])).plans}}


def _read(path: Path) -> PlanFile:
    try:
        if not path.is_file():
            raise ValueError("no such file of flight plans")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"larger than {MAX_FILE_BYTES >> 20} MB")
        values = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None
    version = values.get("version") if isinstance(values, dict) else None
    if isinstance(version, int) and version > VERSION:
        raise InputError(f"{path}: flight plan version {version} is newer than this riclab, which reads {VERSION}")
    return PlanFile.from_user(values, str(path))
