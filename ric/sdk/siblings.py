"""The modules beside app files: importable, and forgotten between runs so that no run inherits their state."""

import os
import sys
from pathlib import Path

OWN_PACKAGES = frozenset({"ric", "ric_schemas", "ric_apps", "riclab", "e2sim", "a1"})

_folders: list[Path] = []
_added_to_path: list[str] = []
_kept: set[str] = set()
"""Modules that are not an app's: those of libraries, and those that were there before any app of their folder."""


def start_afresh(folder: Path) -> None:
    """Call before an app's file is run."""
    for name in sys.modules.keys() - _kept:
        if any(_lives_in(name, earlier) for earlier in _folders):
            del sys.modules[name]
        else:
            _kept.add(name)
    if folder not in _folders:
        _folders.append(folder)

    # Last on the path, so that a file there cannot hide a library, but ahead of the folders of earlier apps.
    if str(folder) not in sys.path or str(folder) in _added_to_path:
        others = [entry for entry in sys.path if entry not in _added_to_path]
        _added_to_path[:] = [str(folder), *(entry for entry in _added_to_path if entry != str(folder))]
        sys.path[:] = others + _added_to_path


def inherited_path() -> dict[str, str]:
    """The environment in which another process can import what this one could before any app was loaded."""
    return {"PYTHONPATH": os.pathsep.join(str(entry) for entry in sys.path if entry not in _added_to_path)}


def _lives_in(module_name: str, folder: Path) -> bool:
    package = module_name.partition(".")[0]
    file = getattr(sys.modules[module_name], "__dict__", {}).get("__file__") or ""
    if package in OWN_PACKAGES or not str(file).startswith(str(folder)):
        return False
    return Path(file) == folder / f"{package}.py" or Path(file).is_relative_to(folder / package)
