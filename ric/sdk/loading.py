"""Finds an app by file or by entry point, and settles its name and controls."""

import sys
import traceback
from collections.abc import Mapping, Sequence
from contextlib import chdir
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType

from pydantic import PydanticUndefinedAnnotation, PydanticUserError

from ric.sdk import siblings
from ric.sdk.app import App
from ric.sdk.descriptor import FILE_NAME, Descriptor
from ric.sdk.rapp import RApp
from ric.sdk.xapp import XApp
from ric_schemas.errors import AppError, InputError, unknown
from ric_schemas.model import Model

ENTRY_POINT_GROUP = "riclab.apps"


@dataclass(frozen=True)
class AppSpec:
    """An app as a user names it: an installed name, `FILE.py`, `FILE.py::Class` or a class."""

    source: str | type[App]
    controls: Mapping[str, object] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # An app that is named may move to another process, as JSON.
        if not isinstance(self.source, type):
            object.__setattr__(self, "source", str(self.source))
            object.__setattr__(self, "controls", _without_numpy(self.controls))


@dataclass(frozen=True)
class ConfiguredApp:
    cls: type[App]
    name: str
    version: str
    priority: int
    controls: Model
    receives: tuple[int, ...] = ()
    policy_types: tuple[int, ...] = ()
    unknown_messages: tuple[str, ...] = ()
    working_folder: Path | None = None
    """Where the app's file went with `os.chdir` as it was loaded. That takes effect when the app starts."""

    def __post_init__(self) -> None:
        period_s = getattr(self.cls, "period_s", 1) if self.is_rapp else 1
        if not (isinstance(period_s, int) and 1 <= period_s <= 3600):
            raise InputError(f"app {self.name}: period_s must be a whole number from 1 to 3600, got {period_s!r}")

    @property
    def is_rapp(self) -> bool:
        return issubclass(self.cls, RApp)

    def with_companions(self) -> list["ConfiguredApp"]:
        companions = (
            ConfiguredApp(cls, f"{self.name}.{cls.__name__}", self.version, self.priority, self.controls)
            for cls in _companions(self.cls)
        )
        return [self, *companions]


@cache
def installed_apps() -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group=ENTRY_POINT_GROUP)}


def configure(spec: AppSpec) -> ConfiguredApp:
    """Controls given in `spec` win over the descriptor's, and those over the class's defaults."""
    working_folder = None
    if isinstance(spec.source, str):
        with chdir(home := Path.cwd()):
            cls, name, file = _find(spec.source)
            working_folder = None if Path.cwd() == home else Path.cwd()
    else:
        cls, name = spec.source, spec.source.__name__
        file = _file_of(cls)
    descriptor = (file and _descriptor_of(file)) or Descriptor()
    name = descriptor.name or name
    _check_class(cls, name)
    given_in = f"app {name} or its {FILE_NAME}" if descriptor.controls else f"app {name}"
    return ConfiguredApp(
        cls=cls,
        name=name,
        version=descriptor.version or cls.version,
        priority=cls.priority if descriptor.priority is None else descriptor.priority,
        controls=cls.Controls.from_user({**descriptor.controls, **spec.controls}, given_in, "control"),
        receives=descriptor.receives,
        policy_types=descriptor.policy_types,
        unknown_messages=descriptor.unknown_messages,
        working_folder=working_folder,
    )


def _check_class(cls: type[App], name: str) -> None:
    for attribute, kind in ("priority", int), ("version", str):
        if not isinstance(value := getattr(cls, attribute), kind):
            raise InputError(f"app {name}: {attribute} must be of type {kind.__name__}, got {value!r}")
    if not (isinstance(cls.Controls, type) and issubclass(cls.Controls, XApp.Controls)):
        raise InputError(f"app {name}: its Controls class must extend XApp.Controls")
    try:
        cls.Controls.model_rebuild()
    except (PydanticUserError, PydanticUndefinedAnnotation) as error:
        cause = error.message.split(". ")[0]
        raise InputError(f"app {name}: a control has a type that cannot be used: {cause}") from None


def _companions(cls: type[App]) -> Sequence[type[App]]:
    given = cls.companions
    if not (isinstance(given, Sequence) and all(isinstance(app, type) and issubclass(app, App) for app in given)):
        raise InputError(f"app {cls.__name__}: companions must be a tuple of app classes, such as (Other,)")
    return given


def _find(source: str) -> tuple[type[App], str, Path | None]:
    if source in installed_apps():
        cls = installed_apps()[source].load()
        if not (isinstance(cls, type) and issubclass(cls, XApp | RApp)):
            raise InputError(f"the entry point of app {source} does not name an XApp or RApp class")
        return cls, source, _file_of(cls)

    file, _, class_name = source.partition("::")
    path = Path(file)
    if path.is_dir() and (path / FILE_NAME).is_file():
        path /= f"{path.resolve().name.replace('-', '_')}.py"
    if path.suffix != ".py":
        raise InputError(unknown("app", source, [*installed_apps(), *_app_files(Path())]))
    if not path.is_file():
        raise InputError(f"{path.parent}: {unknown('app file', path.name, _app_files(path.parent))}")
    return _choose_class(_execute(path), class_name, path), class_name or path.stem, path


def _without_numpy(value: object) -> object:
    if isinstance(value, Mapping):
        return {_without_numpy(key): _without_numpy(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_numpy(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


def _app_files(folder: Path) -> list[str]:
    return sorted(path.name for path in folder.glob("*.py"))


def _file_of(cls: type[App]) -> Path | None:
    file = getattr(sys.modules.get(cls.__module__), "__file__", None)
    return Path(file) if file else None


def _descriptor_of(file: Path) -> Descriptor | None:
    """The descriptor beside a file, unless it is named for another file there."""
    path = file.with_name(FILE_NAME)
    if not path.is_file():
        return None
    descriptor = Descriptor.read(path)
    named_file = f"{descriptor.name}.py".replace("-", "_")
    others = {name.replace("-", "_") for name in _app_files(file.parent) if name != file.name}
    return None if named_file in others else descriptor


def _execute(path: Path) -> ModuleType:
    """Run the file, and the modules beside it, afresh: no run may inherit state from the one before."""
    siblings.start_afresh(path.resolve().parent)
    module = ModuleType(f"riclab_app_{path.stem}")
    module.__file__ = str(path.resolve())
    sys.modules[module.__name__] = module
    try:
        code = compile(path.read_bytes(), module.__file__, "exec", dont_inherit=True)
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"{path}: {error}") from None
    try:
        exec(code, vars(module))
    except (Exception, SystemExit) as error:
        frames = error.__traceback__ and error.__traceback__.tb_next
        text = "".join(traceback.format_exception(type(error), error, frames)).rstrip()
        raise AppError(f"{path} raised while it was loaded:\n{text}") from None
    return module


def _choose_class(module: ModuleType, wanted: str, path: Path) -> type[App]:
    classes = {
        value.__name__: value
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, XApp | RApp) and value.__module__ == module.__name__
    }
    if wanted:
        if wanted not in classes:
            raise InputError(f"{path}: {unknown('app class', wanted, classes)}")
        return classes[wanted]
    companions = {companion for cls in classes.values() for companion in _companions(cls)}
    leaves = [cls for cls in classes.values() if not cls.__subclasses__() and cls not in companions]
    if not leaves:
        raise InputError(f"{path} defines no class that extends XApp or RApp")
    if len(leaves) > 1:
        names = ", ".join(cls.__name__ for cls in leaves)
        raise InputError(f"{path} defines several apps ({names}); choose one as {path}::{leaves[0].__name__}")
    return leaves[0]
