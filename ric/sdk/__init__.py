"""All that an app's author imports. docs/sdk.md is the guide; test aids are in `ric.sdk.testing`."""

from ric import events
from ric.sdk import rmr
from ric.sdk.nodes import Node
from ric.sdk.promises import Promise
from ric.sdk.rc import Outcome
from ric.sdk.reports import KpmReport, KpmRow, Neighbour, UeEvent, UeEvents, UeMeasurement, UeMeasurements
from ric.sdk.subscriptions import Subscription, SubscriptionError
from ric.sdk.xapp import XApp
from ric.transport.clock import Timer
from ric_schemas import message_types
from ric_schemas.e2ap import Refusal
from ric_schemas.identifiers import NO_CELL, Cause
from ric_schemas.kpm import Condition, KpmDefinition
from ric_schemas.message import Message, Refused
from ric_schemas.rc import MobilityEvent

__all__ = [
    "NO_CELL",
    "Cause",
    "Condition",
    "KpmDefinition",
    "KpmReport",
    "KpmRow",
    "Message",
    "MobilityEvent",
    "Neighbour",
    "Node",
    "Outcome",
    "Promise",
    "Refusal",
    "Refused",
    "Subscription",
    "SubscriptionError",
    "Timer",
    "UeEvent",
    "UeEvents",
    "UeMeasurement",
    "UeMeasurements",
    "XApp",
    "events",
    "message_types",
    "rmr",
]
