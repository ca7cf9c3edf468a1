"""The test harness's E2 node, and the reports that it sends on a test's behalf."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from ric.transport.endpoint import Endpoint
from ric_schemas import e2ap, kpm, rc
from ric_schemas import message_types as mt
from ric_schemas.identifiers import NO_CELL, Cause
from ric_schemas.message import Message

NODE = "gnb_001_001_00000001"
_KPM = e2ap.RanFunction(
    id=2,
    short_name=kpm.SHORT_NAME,
    oid=kpm.OID,
    styles=tuple(e2ap.Style(service="report", style=style, name=name) for style, name in kpm.STYLE_NAMES.items()),
)

Definition = TypeVar("Definition", bound=e2ap.ActionDefinition)
Report = e2ap.IndicationMessage | None


@dataclass(frozen=True)
class Ue:
    """One row of a measurement report. `rsrp_dbm` maps cells to levels, the serving cell among them."""

    ue_id: int
    serving: int
    rsrp_dbm: Mapping[int, float]
    sinr_db: float = np.nan


class Handover(NamedTuple):
    ue_id: int
    target_cell: int


class ScriptedNode(Endpoint):
    """Admits every subscription, and every control for a UE that is not in `refuse`."""

    def __init__(self, cells: Iterable[int]) -> None:
        super().__init__(NODE)
        self.handovers: list[Handover] = []
        self.quotas: dict[int, tuple[int, int]] = {}
        self.refuse: dict[int, Cause] = {}
        self._cells = tuple(e2ap.Cell(id=cell, pci=cell % 1008, max_ues=16) for cell in cells)
        self._actions: dict[int, e2ap.Action] = {}

    def report(self, kind: type[Definition], content: Callable[[Definition], Report]) -> None:
        for subscription_id, action in self._actions.items():
            if isinstance(action.definition, kind) and (message := content(action.definition)):
                indication = e2ap.Indication(action_id=action.id, sequence_number=0, message=message)
                self.send(Message(mt.RIC_INDICATION, indication, NODE, subscription_id))

    def receive(self, message: Message) -> None:
        match message.type:
            case mt.RICLAB_WELCOME:
                functions = _KPM, e2ap.RC_FUNCTION
                setup = e2ap.SetupRequest(plmn="00101", gnb_id=1, ran_functions=functions, cells=self._cells)
                self.send(Message(mt.RIC_E2_SETUP_REQ, setup, NODE))
            case mt.RIC_SUB_REQ:
                action = self._actions[message.subscription_id] = message.read(e2ap.SubscriptionRequest).actions[0]
                self.send(message.reply(mt.RIC_SUB_RESP, e2ap.SubscriptionResponse(actions_admitted=(action.id,))))
            case mt.RIC_SUB_DEL_REQ:
                self._actions.pop(message.subscription_id, None)
                self.send(message.reply(mt.RIC_SUB_DEL_RESP))
            case mt.RIC_E2_RESET_REQ:
                self._actions.clear()
                self.send(message.reply(mt.RIC_E2_RESET_RESP))
            case mt.RIC_CONTROL_REQ:
                self._take_control(message)

    def _take_control(self, request: Message) -> None:
        control = request.read(e2ap.ControlRequest).message
        ues = control.ue_id.tolist()
        if isinstance(control, rc.HandoverControl):
            self.handovers += map(Handover, ues, control.target_cell.tolist())
        elif isinstance(control, rc.PrbQuotaControl):
            limits = zip(control.min_pct.tolist(), control.max_pct.tolist(), strict=True)
            self.quotas.update(zip(ues, limits, strict=True))
        refusals = tuple(
            e2ap.Refusal(row=row, ue_id=ue, cause=self.refuse[ue], detail="the test refuses this UE")
            for row, ue in enumerate(ues)
            if ue in self.refuse
        )
        self.send(request.reply(*e2ap.control_outcome(len(ues), refusals)))


def measurement_report(ues: Sequence[Ue], wanted: rc.MeasurementDefinition) -> rc.MeasurementMessage:
    cells = np.full((len(ues), wanted.neighbours), NO_CELL, np.int64)
    levels = np.full(cells.shape, np.nan, np.float32)
    for row, ue in enumerate(ues):
        heard = [(cell, level) for cell, level in ue.rsrp_dbm.items() if cell != ue.serving and not np.isnan(level)]
        for rank, (cell, level) in enumerate(sorted(heard, key=lambda pair: -pair[1])[: wanted.neighbours]):
            cells[row, rank], levels[row, rank] = cell, level
    return rc.MeasurementMessage(
        ue_id=np.array([ue.ue_id for ue in ues], np.int64),
        serving_cell=np.array([ue.serving for ue in ues], np.int64),
        serving_rsrp_dbm=np.array([ue.rsrp_dbm.get(ue.serving, np.nan) for ue in ues], np.float32),
        serving_rsrq_db=np.full(len(ues), np.nan, np.float32),
        serving_sinr_db=np.array([ue.sinr_db for ue in ues], np.float32),
        neighbour_cell=cells,
        neighbour_rsrp_dbm=levels,
        neighbour_rsrq_db=np.full_like(levels, np.nan),
    )


def kpm_report(
    rows: Mapping[int, Mapping[str, float]], wanted: kpm.KpmDefinition, cell: int | None = None
) -> kpm.KpmMessage | None:
    """The rows are cells, or with `cell` its UEs. Style 1 is the one that reports on cells."""
    if (wanted.style == 1) != (cell is None):
        return None
    ids = np.array(list(rows), np.int64)
    names = [measurement.name for measurement in wanted.measurements]
    return kpm.KpmMessage(
        collect_start_ms=np.zeros_like(ids),
        cell=ids if cell is None else np.full_like(ids, cell),
        ue_id=None if cell is None else ids,
        values={name: np.array([row.get(name, np.nan) for row in rows.values()], float) for name in names},
    )
