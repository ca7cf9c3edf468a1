"""The files that a job's result depends on. They decide what can be reused, and what a cluster has to be sent."""

import ast
import hashlib
import secrets
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from pydantic_core import to_json

from ric.sdk.descriptor import FILE_NAME
from ric.sdk.loading import AppSpec, configure, installed_apps
from ric.sdk.siblings import OWN_PACKAGES
from riclab.runs.job import Job


def input_files(job: Job) -> list[Path]:
    """The user's files: the recording, files named by controls, and each app's file with what it draws on beside it."""
    named = [path for path in (job.trace.path, job.trace.columns) if path] if job.trace else []
    for spec in job.apps:
        named += _control_paths(spec).values()
        if file := app_file(spec):
            named += [file.with_name(FILE_NAME), *_drawn_on(file, file.parent, set())]
    return sorted({file.resolve() for path in named for file in _files_in(path)})


def with_paths(job: Job, moved: Callable[[Path], Path]) -> Job:
    """The job with each of the user's paths, made absolute, passed through `moved`."""

    def move(spec: AppSpec) -> AppSpec:
        paths = {key: str(moved(path.resolve())) for key, path in _control_paths(spec).items()}
        source = spec.source
        if (file := app_file(spec)) and isinstance(source, str):
            source = "".join([str(moved(file.resolve())), *source.partition("::")[1:]])
        return AppSpec(source, {**spec.controls, **paths})

    trace = job.trace and job.trace.model_copy(
        update={key: moved(path.resolve()) for key, path in job.trace if isinstance(path, Path)}
    )
    return job.model_copy(update={"apps": tuple(map(move, job.apps)), "trace": trace})


def app_file(spec: AppSpec) -> Path | None:
    """None for an installed app or a class."""
    if not isinstance(spec.source, str) or _package(spec):
        return None
    return Path(sys.modules[configure(spec).cls.__module__].__file__ or "")


def shipped_controls(spec: AppSpec) -> set[str]:
    """Those whose default names a file in an installed app's package, which every installation has in its own place."""
    if not (package := _package(spec)):
        return set()
    paths = {key: _existing(value) for key, value in configure(spec).controls if key not in spec.controls}
    return {key for key, path in paths.items() if path and any(map(path.is_relative_to, _roots(package)))}


def fingerprint(job: Job) -> str:
    """Changes with anything, other than the seed, that could change the result."""
    if any(not isinstance(spec.source, str) for spec in job.apps):
        # A class can be redefined without a trace, so its results are never reused.
        return secrets.token_hex(16)
    packages = OWN_PACKAGES.union(filter(None, map(_package, job.apps)))
    parts = [
        job.model_dump(mode="json", exclude={"seed", "transport", "app_timeout_s", "watch"}, fallback=repr),
        [digest(file) for file in input_files(job)],
        [package_digest(name) for name in sorted(packages)],
    ]
    return hashlib.sha256(to_json(parts)).hexdigest()[:32]


def digest(file: Path) -> str:
    status = file.stat()
    return _digest(file, status.st_mtime_ns, status.st_size)


@cache
def package_digest(name: str) -> str:
    """Of a package's code and data, as this process first saw them."""
    digests = (digest(file) for root in _roots(name) for file in _files_in(root))
    return hashlib.sha256("".join(digests).encode()).hexdigest()


def _package(spec: AppSpec) -> str | None:
    """That of an installed app."""
    entry = installed_apps().get(spec.source) if isinstance(spec.source, str) else None
    return entry.module.partition(".")[0] if entry else None


def _roots(package: str) -> list[Path]:
    spec = find_spec(package)
    return list(map(Path, spec.submodule_search_locations or [spec.origin or ""])) if spec else []


def _control_paths(spec: AppSpec) -> dict[str, Path]:
    shipped = shipped_controls(spec)
    return {key: path for key, value in configure(spec).controls if key not in shipped and (path := _existing(value))}


@cache
def _digest(file: Path, _modified_ns: int, _size: int) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def _existing(value: object) -> Path | None:
    """The file that a value names, or the folder if it is typed as a path."""
    with suppress(OSError, ValueError):
        if isinstance(value, Path) and value.exists():
            return value
        if isinstance(value, str) and Path(value).is_file():
            return Path(value)
    return None


def _files_in(path: Path) -> list[Path]:
    found = sorted(path.rglob("*")) if path.is_dir() else [path]
    return [file for file in found if file.is_file() and "__pycache__" not in file.parts]


def _drawn_on(file: Path, folder: Path, seen: set[Path]) -> Iterator[Path]:
    """A source file, the modules in `folder` that it imports anywhere, and the files there that it names."""
    if file in seen:
        return
    seen.add(file)
    yield file
    try:
        nodes = list(ast.walk(ast.parse(file.read_bytes()))) if file.suffix == ".py" else []
    except (SyntaxError, ValueError):
        return
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module]
    for package in {module.partition(".")[0] for module in modules} - OWN_PACKAGES:
        for other in (*_files_in(folder / f"{package}.py"), *_files_in(folder / package)):
            yield from _drawn_on(other, folder, seen)
    for text in {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}:
        if ".." not in text and not Path(text).is_absolute() and (named := _existing(str(folder / text))):
            yield named
