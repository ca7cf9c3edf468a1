"""Carries out a PRB quota control, and says in E2's terms why any row was refused."""

from e2sim.ran.network import Network
from ric_schemas.e2ap import ControlAcknowledge, ControlFailure, Refusal, control_outcome
from ric_schemas.errors import unknown
from ric_schemas.identifiers import Cause
from ric_schemas.rc import PrbQuotaControl


def set_quotas(network: Network, gnb: int, control: PrbQuotaControl) -> tuple[int, ControlAcknowledge | ControlFailure]:
    """The answer's message type and payload."""
    own_ues = dict.fromkeys(network.ues_of(gnb).tolist())
    refusals = []
    columns = control.ue_id.tolist(), control.min_pct.tolist(), control.max_pct.tolist()
    for row, (ue, min_pct, max_pct) in enumerate(zip(*columns, strict=True)):
        if ue not in own_ues:
            detail = f"gNB {gnb}: {unknown('UE', ue, own_ues)}"
        elif not 0 <= min_pct <= max_pct <= 100:
            detail = f"a PRB quota needs 0 <= minimum <= maximum <= 100, got {min_pct} and {max_pct}"
        else:
            network.set_quota(ue, min_pct / 100, max_pct / 100)
            continue
        refusals.append(Refusal(row=row, ue_id=ue, cause=Cause.CONTROL_MESSAGE_INVALID, detail=detail))
    return control_outcome(len(control.ue_id), tuple(refusals))
