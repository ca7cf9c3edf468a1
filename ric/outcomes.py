"""Reads the answer to part of a control, for whoever split the control up."""

from collections.abc import Sequence

from ric_schemas import message_types as mt
from ric_schemas.columns import Int64Array
from ric_schemas.e2ap import ControlAcknowledge, ControlFailure, Refusal
from ric_schemas.message import Message, ProtocolError


def refusals_in(answer: Message, ue_id: Int64Array, rows: Sequence[int]) -> list[Refusal]:
    """One for each row that was not admitted. `rows` are the rows of `ue_id` that the part consisted of."""
    result: ControlAcknowledge | ControlFailure
    try:
        acknowledged = answer.type == mt.RIC_CONTROL_ACK
        result = answer.read(ControlAcknowledge) if acknowledged else answer.read(ControlFailure)
    except ProtocolError as error:
        result = ControlFailure(cause=error.cause, detail=f"the node's answer is unreadable: {error.detail}")
    whole = result if isinstance(result, ControlFailure) else None
    if whole is None and not result.refusals:
        return []
    listed = {refusal.row: refusal for refusal in result.refusals}
    return [
        Refusal(row=row, ue_id=int(ue_id[row]), cause=why.cause, detail=why.detail)
        for own_row, row in enumerate(rows)
        if (why := listed.get(own_row, whole))
    ]
