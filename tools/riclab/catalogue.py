"""What is installed: apps and built-in scenarios."""

import inspect

from e2sim.scenario_files import BUILT_IN, load_scenario
from ric.sdk.loading import installed_apps
from ric_schemas.model import Model


class AppListing(Model):
    name: str
    description: str
    controls: dict[str, object]
    """With their defaults."""


class ScenarioListing(Model):
    name: str
    description: str


def list_apps() -> list[AppListing]:
    return [_describe(name) for name in sorted(installed_apps())]


def list_scenarios() -> list[ScenarioListing]:
    return [ScenarioListing(name=name, description=load_scenario(name).description) for name in BUILT_IN]


def _describe(name: str) -> AppListing:
    try:
        cls = installed_apps()[name].load()
        fields = cls.Controls.model_fields
    except Exception as error:
        return AppListing(name=name, description=f"cannot be loaded: {error}", controls={})
    return AppListing(
        name=name,
        description=inspect.cleandoc(cls.__doc__ or "").partition("\n")[0],
        controls={
            key: None if field.is_required() else field.get_default(call_default_factory=True)
            for key, field in fields.items()
        },
    )
