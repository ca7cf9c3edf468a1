"""Carries out a handover control, and says in E2's terms why any row was refused."""

import numpy as np

from e2sim.ran import procedures
from e2sim.ran.network import Network
from ric_schemas.e2ap import ControlAcknowledge, ControlFailure, Refusal, control_outcome
from ric_schemas.errors import unknown
from ric_schemas.identifiers import Cause
from ric_schemas.rc import HandoverControl


def carry_out(network: Network, gnb: int, control: HandoverControl) -> tuple[int, ControlAcknowledge | ControlFailure]:
    """The answer's message type and payload."""
    verdicts = network.hand_over(gnb, control.ue_id, control.target_cell)
    return control_outcome(len(control.ue_id), _explain(network, gnb, control, verdicts) if verdicts else ())


def _explain(network: Network, gnb: int, control: HandoverControl, verdicts: dict[int, int]) -> tuple[Refusal, ...]:
    own_ues, all_cells = network.ues_of(gnb), np.sort(network.cells.id)
    refusals = []
    for row, verdict in verdicts.items():
        ue, cell = int(control.ue_id[row]), int(control.target_cell[row])
        match verdict:
            case procedures.UNKNOWN_UE:
                cause, detail = Cause.CONTROL_MESSAGE_INVALID, f"gNB {gnb}: {unknown('UE', ue, own_ues)}"
            case procedures.UNKNOWN_CELL:
                cause, detail = Cause.CONTROL_MESSAGE_INVALID, unknown("cell", cell, all_cells)
            case procedures.ALREADY_SERVING:
                cause, detail = Cause.CONTROL_MESSAGE_INVALID, f"cell {cell} already serves UE {ue}"
            case procedures.BUSY:
                cause, detail = Cause.WRONG_STATE, f"UE {ue} is in a handover or re-establishing"
            case _:
                cause, detail = Cause.FUNCTION_RESOURCE_LIMIT, f"cell {cell} is full ({network.max_ues_per_cell} UEs)"
        refusals.append(Refusal(row=row, ue_id=ue, cause=cause, detail=detail))
    return tuple(refusals)
