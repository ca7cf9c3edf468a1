"""The payloads of E2AP's procedures. Request and transaction ids travel in the message header."""

from collections.abc import Hashable
from typing import Literal, Self

from pydantic import ConfigDict, Field

from ric_schemas import ccc, rc
from ric_schemas.columns import Int64Array, IntColumn
from ric_schemas.controls import Control
from ric_schemas.identifiers import Cause, CellId, PeriodMs, Plmn, RanFunctionId, Service
from ric_schemas.kpm import KpmDefinition, KpmMessage
from ric_schemas.message_types import RIC_CONTROL_ACK, RIC_CONTROL_FAILURE
from ric_schemas.model import Model
from ric_schemas.slices import Slice


class Opaque(Model):
    """A service model's payload that riclab does not decode. Real E2 nodes take these; the simulator refuses them."""

    model_config = ConfigDict(ser_json_bytes="base64")

    kind: Literal["opaque"] = "opaque"
    header: bytes
    """Of an action, its subscription's event trigger."""
    data: bytes
    call_process: bytes | None = None
    """The call process id of an insert, or of the control that answers it."""


class OpaqueControl(Opaque, Control):
    function = ""
    style = 0
    scope = "ue"
    conflict_group = "mobility"
    wording = "An undecoded control"

    ue_id: IntColumn
    """The UE that the header names, if that is known."""

    @property
    def row_count(self) -> int:
        """One, so that a control that names no UE can be refused too."""
        return 1

    @property
    def ues(self) -> Int64Array | None:
        return self.ue_id if len(self.ue_id) else None

    def targets(self) -> list[Hashable]:
        """An unknown target equals no other, and so never conflicts."""
        return self.ue_id[:1].tolist() or [object()]

    def describe(self) -> list[str]:
        return [self.wording]

    def name_target(self, target: Hashable) -> str:
        return super().name_target(target) if len(self.ue_id) else "the node"


ActionDefinition = KpmDefinition | rc.ActionDefinition | ccc.CellStateDefinition | Opaque
IndicationMessage = KpmMessage | rc.IndicationMessage | ccc.CellStateMessage | Opaque
ControlMessage = rc.ControlMessage | ccc.SleepControl | OpaqueControl


class Style(Model):
    service: Service
    style: int
    name: str
    measurements: tuple[str, ...] = ()


class RanFunction(Model):
    id: RanFunctionId
    short_name: str
    oid: str
    revision: int = Field(default=1, ge=0, le=4095)
    styles: tuple[Style, ...]


class OpaqueFunction(RanFunction):
    """A real node's function whose service model riclab does not decode, or only in the styles that it has."""

    model_config = ConfigDict(ser_json_bytes="base64")

    definition: bytes


class Cell(Model):
    id: CellId
    pci: int = Field(ge=0, le=1007)
    max_ues: int | None = None
    """The admission limit, if the cell has one."""
    carrier_ghz: float | None = None
    """The centre frequency, if the node tells it. Only cells on one carrier interfere with each other."""
    bandwidth_mhz: int | None = None


class SetupRequest(Model):
    plmn: Plmn
    gnb_id: int = Field(ge=0, lt=2**32)
    ran_functions: tuple[RanFunction | OpaqueFunction, ...] = Field(min_length=1, max_length=256)
    cells: tuple[Cell, ...] = ()
    slices: tuple[Slice, ...] = Field(default=(), max_length=1024, exclude_if=lambda slices: not slices)
    """Those that all its cells serve."""


class SetupResponse(Model):
    ran_functions_accepted: tuple[RanFunctionId, ...]


class Failure(Model):
    """Setup, Subscription and Subscription Delete Failure, Error Indication, and the reason for a Reset."""

    cause: Cause
    detail: str = ""


RUN_ENDED = Failure(cause=Cause.SYSTEM_NOT_READY, detail="the run has ended")
"""A node's answer to the controls that were still on their way at the end. Results do not count these as refused."""


def is_after_the_end(failure: Failure) -> bool:
    """Whether a control failed only because the run was over when it arrived."""
    return (failure.cause, failure.detail) == (RUN_ENDED.cause, RUN_ENDED.detail)


class Action(Model):
    id: int = Field(default=1, ge=0, le=255)
    type: Literal["report", "insert", "policy"] = "report"
    definition: ActionDefinition = Field(discriminator="kind")


class SubscriptionRequest(Model):
    ran_function_id: RanFunctionId
    reporting_period_ms: PeriodMs | None = None
    """The event trigger. When absent, the node reports as soon as it has something new."""
    actions: tuple[Action, ...] = Field(min_length=1, max_length=16)


class ActionNotAdmitted(Failure):
    id: int


class SubscriptionResponse(Model):
    actions_admitted: tuple[int, ...]
    actions_not_admitted: tuple[ActionNotAdmitted, ...] = ()


class Indication(Model):
    action_id: int = Field(ge=0, le=255)
    sequence_number: int = Field(ge=0, le=65535)
    type: Literal["report", "insert"] = "report"
    message: IndicationMessage = Field(discriminator="kind")


class ControlRequest(Model):
    ran_function_id: RanFunctionId
    message: ControlMessage = Field(discriminator="kind")


class Refusal(Failure):
    """Why one row of a control was not carried out.

    Attributes:
        row: The row's index in the control.
        cause: The E2AP cause.
        detail: The reason in words.

    Example:
        reasons = {refusal.ue_id: refusal.detail for refusal in outcome.refusals}
    """

    row: int = Field(ge=0)
    ue_id: int | None = None
    """Absent if the control acts on cells or slices."""

    @classmethod
    def of(cls, control: Control, row: int, cause: Cause, detail: str) -> Self:
        """Build the refusal of a control's row, with that row's UE. For the SDK's own use."""
        ues = control.ues
        return cls(row=row, ue_id=None if ues is None else int(ues[row]), cause=cause, detail=detail)


class ControlAcknowledge(Model):
    """Every row that is not listed was admitted."""

    refusals: tuple[Refusal, ...] = ()


class OpaqueAcknowledge(ControlAcknowledge):
    """The acknowledgement of an opaque control, with the encoded outcome if the node gave one."""

    model_config = ConfigDict(ser_json_bytes="base64")

    outcome: bytes = b""


class ControlFailure(Failure):
    """No row was admitted. Rows that are not listed failed for the message's own cause."""

    refusals: tuple[Refusal, ...] = ()


ALL_ADMITTED = ControlAcknowledge()


def control_outcome(rows: int, refusals: tuple[Refusal, ...]) -> tuple[int, ControlAcknowledge | ControlFailure]:
    """Return the message type and payload that answer a control with these refusals."""
    if not refusals:
        return RIC_CONTROL_ACK, ALL_ADMITTED
    if len(refusals) < rows:
        return RIC_CONTROL_ACK, ControlAcknowledge(refusals=refusals)
    return RIC_CONTROL_FAILURE, ControlFailure(cause=refusals[0].cause, detail=refusals[0].detail, refusals=refusals)
