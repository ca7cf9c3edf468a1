"""The base of the REST views' bodies."""

from pydantic import ConfigDict
from pydantic.alias_generators import to_camel

from ric_schemas.model import Model


class View(Model):
    """Its JSON keys are in camel case, as O-RAN SC spells them."""

    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, defer_build=False)
