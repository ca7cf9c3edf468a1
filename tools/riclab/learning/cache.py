"""Runs apps' preparation steps, and keeps what they return for the next time."""

import hashlib
import linecache
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from e2sim.scenario import Scenario
from ric.sdk.loading import AppSpec, ConfiguredApp, configure
from ric.sdk.preparation import Header, ModelKind
from ric_apps.learning.files import file_stamp, replacing
from ric_schemas.errors import InputError
from riclab.learning.app_steps import app_step
from riclab.runs.job import Job

# A site sets the length of its own runs, and runs one app without policies.
_IRRELEVANT = {"name", "description", "notes", "duration_s", "conflict_guard_ms", "policies"}
_SHAPING_THE_MAP = {"site_seed", "layout", "antenna", "radio", "channel"}


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("RICLAB_CACHE_DIR") or user_cache_path("riclab")).absolute()


def prepared(job: Job) -> Job:
    """The job with a `model` for each app that needs one. Those that the user gave are checked against the network."""
    return job.model_copy(update={"apps": tuple(_with_model(spec, job) for spec in job.apps)})


def kind_of(app: ConfiguredApp) -> ModelKind | None:
    """None for an app without a preparation step."""
    if not hasattr(app.cls, "model_kind"):
        return None
    kind = app.cls.model_kind
    if not (isinstance(kind, ModelKind) and hasattr(app.cls, "prepare")):
        raise InputError(f"app {app.name}: model_kind must be a ModelKind, beside a classmethod `prepare`")
    for control in {"model", *kind.controls}.difference(type(app.controls).model_fields):
        raise InputError(f"app {app.name}: its preparation step needs a control named {control!r}")
    return kind


def require_model(app: ConfiguredApp, cells: Iterable[int] = ()) -> None:
    """Where there is no scenario to fit to, an app with a preparation step needs a `model` from the user."""
    if kind := kind_of(app):
        given = dict(app.controls)["model"]
        if given or not kind.optional:
            kind.read(Path(given) if given else None, cells)


def _with_model(spec: AppSpec, job: Job) -> AppSpec:
    app = configure(spec)
    if (kind := kind_of(app)) is None:
        return spec
    given = dict(app.controls)["model"]
    if recording := job.recording:
        require_model(app, recording.cell_ids.tolist())
    elif given:
        _check_site(kind, Path(given), job.scenario)
    else:
        return AppSpec(spec.source, {**spec.controls, "model": str(_fitted(spec, app, kind, job.scenario))})
    return spec


def _check_site(kind: ModelKind, path: Path, scenario: Scenario) -> None:
    header = _header(kind, path)
    differing = [key for key, digest in _site_digests(scenario).items() if header.site.get(key) != digest]
    if differing and kind.fits == "one site":
        raise InputError(
            f"{path}: the model was fitted to a site that differs from {scenario.name} in {', '.join(differing)}; "
            "leave out model= to fit one"
        )


def _fitted(spec: AppSpec, app: ConfiguredApp, kind: ModelKind, scenario: Scenario) -> Path:
    from filelock import FileLock

    from riclab.learning.site import SimulatedSite

    cls: Any = app.cls
    name = "".join(letter if letter.isalnum() else "-" for letter in kind.name[:40])
    path = cache_folder() / "models" / f"{name}-{_key(app, kind, scenario)}.npz"
    if _usable(kind, path):
        return path
    with _naming_the_cache():
        path.parent.mkdir(parents=True, exist_ok=True)
        # Whoever comes second waits here, and then finds the model.
        with FileLock(path.with_suffix(".lock")):
            if not _usable(kind, path):
                with app_step(f"Fitting {app.name} to {scenario.name}") as on_progress:
                    site = SimulatedSite(scenario, spec, on_progress)
                    arrays = dict(cls.prepare(site, app.controls))
                    with replacing(path) as file:
                        kind.write(file, arrays, cells=site.cells.id.tolist(), site=_site_digests(scenario))
    return path


def _usable(kind: ModelKind, path: Path) -> bool:
    with suppress(InputError):
        return bool(_header(kind, path))
    return False


def _header(kind: ModelKind, path: Path) -> Header:
    """Of a file that is sound."""
    return _header_once(kind, path, file_stamp(path))


@lru_cache(maxsize=64)
def _header_once(kind: ModelKind, path: Path, stamp: object) -> Header:
    """Kept, since finding damage takes reading the whole file, which would be a tenth of a run."""
    return kind.open(path)[0]


def _key(app: ConfiguredApp, kind: ModelKind, scenario: Scenario) -> str:
    """It covers the file or notebook cell that `prepare` is written in, so that an edit leaves no stale model."""
    cls: Any = app.cls
    source = Path(cls.prepare.__code__.co_filename)
    controls = [getattr(app.controls, name) for name in kind.controls]
    inputs = [_content(value) if isinstance(value, Path) else value for value in controls]
    code = (
        version("riclab"),
        cls.prepare.__qualname__,
        _content(source) if source.is_file() else linecache.getlines(str(source)),
    )
    values = scenario.model_dump(exclude=_IRRELEVANT)
    for table, _, key in (each.partition(".") for each in kind.ignores):
        (values.get(table, {}) if key else values).pop(key or table, None)
    return _digest([kind.name, kind.version, code, inputs, values])


def _content(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _site_digests(scenario: Scenario) -> dict[str, str]:
    return {key: _digest(value) for key, value in scenario.model_dump(include=_SHAPING_THE_MAP).items()}


def _digest(value: object) -> str:
    return hashlib.sha256(to_json(value, fallback=repr)).hexdigest()[:20]


@contextmanager
def _naming_the_cache() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{cache_folder()}: {error.strerror}; set RICLAB_CACHE_DIR to another folder") from None
