"""Why the mediator refuses an operation."""

from ric_schemas.errors import InputError
from ric_schemas.identifiers import Cause


class A1Error(InputError):
    cause = Cause.UNSPECIFIED
    """What an app is told over the RIC."""


class Invalid(A1Error):
    """A body, schema or id breaks the rules."""

    cause = Cause.SEMANTIC_ERROR


class NotFound(A1Error):
    cause = Cause.INFORMATION_UNAVAILABLE


class Conflict(A1Error):
    """The operation is at odds with what is stored."""

    cause = Cause.WRONG_STATE


class Full(A1Error):
    cause = Cause.RIC_RESOURCE_LIMIT


class Unavailable(A1Error):
    """The machine failed, as when the store cannot be written. Nothing was changed."""

    cause = Cause.SYSTEM_NOT_READY
