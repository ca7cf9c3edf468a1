"""Runs apps' preparation steps, and keeps what they return for the next time."""

import hashlib
import io
import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import chdir, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError
from pydantic_core import to_json

from e2sim.scenario import RADIO_MODEL_VERSION, Scenario
from ric.sdk.app_imports import AppImports
from ric.sdk.app_link import restoring_globals
from ric.sdk.loading import AppSpec, ConfiguredApp, is_built_in
from ric.sdk.preparation import Header, ModelKind
from ric_apps.learning.files import file_stamp, replacing
from ric_schemas.errors import InputError, os_errors_as_input
from ric_schemas.model import Model
from riclab.dependencies import Inputs, installation_digest, is_content, observing
from riclab.learning.app_steps import app_step
from riclab.runs.hash_seed import needs_worker, standby_worker
from riclab.runs.job import Job
from riclab.runs.kept_workers import keeping_workers

log = logging.getLogger("riclab")

# A site sets the length of its own runs, and runs one app without policies.
_IRRELEVANT = {"name", "description", "notes", "duration_s", "conflict_guard_ms", "policies"}
_SHAPING_THE_MAP = {"site_seed", "layout", "antenna", "radio", "channel"}
_ALWAYS_DIGESTED = _SHAPING_THE_MAP | {
    *("kind", "sites", "sectors", "radius_m", "spacing_m", "gnbs", "plmn", "node_names", "cells"),
    *("id", "x_m", "y_m", "azimuth_deg", "gnb", "pattern", "height_m", "elements", "downtilt_deg"),
    *("carrier_ghz", "bandwidth_mhz", "tx_power_dbm", "noise_figure_db", "interfering_load"),
    *("model", "ground_los", "shadowing_db", "aerial_shadowing_db", "decorrelation_m", "site_correlation"),
}
"""The keys of the first release. Others count only away from their defaults, so that stored models still match."""
_RADIO_MODEL = "radio model"


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("RICLAB_CACHE_DIR") or user_cache_path("riclab")).absolute()


class Fit(Model):
    """A fitted model, and what was read to fit it. It is kept in the cache, beside the model."""

    format_version: Literal[1] = 1
    model: str
    """The file's name."""
    inputs: Inputs


def prepared(job: Job, fits: dict[str, Fit] | None = None) -> Job:
    """The planned job with a `model` for each app that needs one. Those that the user gave are checked.

    Jobs that are given the same `fits` also share the models that cannot be cached.
    """
    specs = list(job.apps)
    models = {}
    fitted_from: dict[str, str] = {}
    for planned in job.planned:
        if planned.place or not planned.has_model:
            continue
        if fit := _fit_if_needed(job, planned.index, {} if fits is None else fits):
            spec = specs[planned.index]
            models[planned.index] = _models_folder() / fit.model
            specs[planned.index] = AppSpec(spec.source, {**spec.controls, "model": str(models[planned.index])})
            fitted_from |= {path: state for path, state in fit.inputs.files.items() if is_content(state)}
    with_models = tuple(
        app.model_copy(update={"paths": app.paths | {"model": models[app.index]}}) if app.index in models else app
        for app in job.planned
    )
    return job.model_copy(update={"apps": tuple(specs), "planned": with_models, "fitted_from": fitted_from})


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


def _fit_if_needed(job: Job, index: int, fits: dict[str, Fit]) -> Fit | None:
    app = job.load_app(index)
    kind = kind_of(app)
    assert kind
    if job.recording:
        require_model(app, job.recording.cell_ids.tolist())
        return None
    if given := dict(app.controls)["model"]:
        _check_site(kind, Path(given), job.scenario)
        return None
    key = _key(app, kind, job.scenario)
    if key not in fits:
        fits[key] = _cached_or_new_fit(job, index, kind, key)
    return fits[key]


def _check_site(kind: ModelKind, path: Path, scenario: Scenario) -> None:
    header = _header(kind, path)
    differing = [key for key, digest in _site_digests(scenario).items() if header.site.get(key) != digest]
    if differing and kind.fits == "one site":
        raise InputError(
            f"{path}: the model was fitted to a site that differs from {scenario.name} in {', '.join(differing)}; "
            "leave out model= to fit one"
        )
    if kind.fits == "one site" and header.site.get(_RADIO_MODEL) != str(RADIO_MODEL_VERSION):
        log.warning("%s: the radio model has changed since this model was fitted; leave out model= to fit one", path)


def _cached_or_new_fit(job: Job, index: int, kind: ModelKind, key: str) -> Fit:
    from filelock import FileLock

    record = _models_folder() / f"{_file_stem(kind)}-{key}.json"
    if fit := _cached_fit(record, kind, job):
        return fit
    with _naming_the_cache():
        record.parent.mkdir(parents=True, exist_ok=True)
        # Whoever comes second waits here, and then finds the model.
        with FileLock(record.with_suffix(".lock")):
            if fit := _cached_fit(record, kind, job):
                return fit
            if needs_worker(job.model_copy(update={"apps": (job.apps[index],)})):
                with standby_worker() as worker:
                    fit = Fit.model_validate(worker.call("fit", job=job, index=index))
            else:
                fit = fit_here(job, index)
            with replacing(record) as file:
                file.write(fit.model_dump_json().encode())
    return fit


def _cached_fit(record: Path, kind: ModelKind, job: Job) -> Fit | None:
    try:
        fit = Fit.model_validate_json(record.read_bytes())
    except (OSError, ValidationError):
        return None
    return fit if fit.inputs.still_hold(job.sources) and _usable(kind, record.with_name(fit.model)) else None


def fit_here(job: Job, index: int) -> Fit:
    """Run the preparation step of one of the job's apps in this process, and put its model in the cache."""
    from riclab.learning.site import SimulatedSite

    spec = job.apps[index]
    content = io.BytesIO()
    with keeping_workers(), observing() as observer, restoring_globals(), chdir(Path.cwd()):
        # One model serves the runs of every seed.
        app = job.model_copy(update={"seed": 0, "apps": (spec,)}).load_app(0)
        cls: Any = app.cls
        if isinstance(app.imports, AppImports):
            observer.apps.append(app.imports)
            app.imports.activate()
        elif not is_built_in(spec):
            observer.doubt = "is given as a class"
        assert app.random_state
        app.random_state.restore()
        with app_step(f"Fitting {app.name} to {job.scenario.name}") as on_progress:
            site = SimulatedSite(job.scenario, spec, on_progress)
            arrays = dict(cls.prepare(site, app.controls))
            fitted_to = _site_digests(job.scenario) | {_RADIO_MODEL: str(RADIO_MODEL_VERSION)}
            cls.model_kind.write(content, arrays, cells=site.cells.id.tolist(), site=fitted_to)
    inputs = observer.inputs()
    if inputs.doubt:
        log.warning("the model of %s will be fitted again next time, since the app %s", app.name, inputs.doubt)

    # Named for its content, so that a new fit never changes the model under a study that is using the old one.
    name = f"{_file_stem(cls.model_kind)}-{hashlib.sha256(content.getbuffer()).hexdigest()[:20]}.npz"
    with _naming_the_cache(), replacing(_models_folder() / name) as file:
        file.write(content.getbuffer())
    return Fit(model=name, inputs=inputs)


def _models_folder() -> Path:
    return cache_folder() / "models"


def _file_stem(kind: ModelKind) -> str:
    return "".join(letter if letter.isalnum() else "-" for letter in kind.name[:40])


def _usable(kind: ModelKind, path: Path) -> bool:
    with suppress(InputError):
        return bool(_header(kind, path))
    return False


def _header(kind: ModelKind, path: Path) -> Header:
    """The header of a model file. Raises InputError if the file is damaged."""
    return _header_once(kind, path, file_stamp(path))


@lru_cache(maxsize=64)
def _header_once(kind: ModelKind, path: Path, stamp: object) -> Header:
    """Cached, since finding damage takes reading the whole file, which would be a tenth of a run."""
    return kind.open(path)[0]


def _key(app: ConfiguredApp, kind: ModelKind, scenario: Scenario) -> str:
    """The cache key: a digest of all that is known before the fit. What `prepare` goes on to read is in its `Fit`."""
    cls: Any = app.cls
    controls = [getattr(app.controls, name) for name in kind.controls]
    inputs = [_content(value) if isinstance(value, Path) else value for value in controls]
    code: list[object] = [installation_digest(), cls.prepare.__module__, cls.prepare.__qualname__]
    if isinstance(app.imports, AppImports):
        code += [cls.__qualname__, app.imports.sources]
    elif app.imports:
        code += [cls.__qualname__, id(cls)]
    values = _by_content(scenario).model_dump(exclude=_IRRELEVANT)
    del values["objective"]["rank_by"]
    if kind.whole_runs:
        values["duration_s"] = scenario.duration_s
    for table, _, key in (each.partition(".") for each in kind.ignores):
        (values.get(table, {}) if key else values).pop(key or table, None)
    return _digest([kind.name, kind.version, code, inputs, values])


def _content(path: Path) -> str:
    with os_errors_as_input(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _site_digests(scenario: Scenario) -> dict[str, str]:
    scenario = _by_content(scenario)
    values = scenario.model_dump(include=_SHAPING_THE_MAP)
    changed = scenario.model_dump(include=_SHAPING_THE_MAP, exclude_defaults=True)
    return {key: _digest(value) for key, value in _digested(values, changed).items()}


def _digested(values: Any, changed: Any) -> Any:
    """The part of `values` that identifies a site. `changed` is the same without the keys at their defaults."""
    if isinstance(values, dict):
        changed = changed or {}
        keys = [key for key in values if key in _ALWAYS_DIGESTED or key in changed]
        return {key: _digested(values[key], changed.get(key)) for key in keys}
    if isinstance(values, tuple) and changed:
        return [_digested(*pair) for pair in zip(values, changed, strict=True)]
    return values


def _by_content(scenario: Scenario) -> Scenario:
    """Without the paths of its files, so that a model still fits when they are moved."""
    return scenario.with_files_moved(lambda _: Path())


def _digest(value: object) -> str:
    return hashlib.sha256(to_json(value, fallback=repr)).hexdigest()[:20]


@contextmanager
def _naming_the_cache() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{cache_folder()}: {error.strerror}; set RICLAB_CACHE_DIR to another folder") from None
