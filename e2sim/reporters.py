"""What a subscription makes a node report: RC measurements, mobility events and the states of cells."""

from abc import ABC, abstractmethod

import numpy as np

from e2sim.ran.network import Network
from ric_schemas.ccc import CellStateDefinition, CellStateMessage
from ric_schemas.columns import Int64Array
from ric_schemas.e2ap import IndicationMessage
from ric_schemas.identifiers import NO_CELL
from ric_schemas.model import unchecked
from ric_schemas.rc import EventDefinition, EventMessage, MeasurementDefinition, MeasurementMessage


class Period:
    """A reporting period. It ends at each multiple of its length, rounded up to a tick, or else at every tick."""

    def __init__(self, length_ms: int | None, now_ms: int) -> None:
        self._length_ms = length_ms or 1
        self._count = now_ms // self._length_ms

    def ended(self, now_ms: int) -> bool:
        before = self._count
        self._count = now_ms // self._length_ms
        return self._count > before


class Reporter(ABC):
    def __init__(self, network: Network, gnb: int, period_ms: int | None) -> None:
        self._network = network
        self._gnb = gnb
        self._period = Period(period_ms, network.now_ms)

    @abstractmethod
    def report(self) -> IndicationMessage | None:
        """Called at every tick."""


class MeasurementReporter(Reporter):
    def __init__(self, network: Network, gnb: int, period_ms: int | None, definition: MeasurementDefinition) -> None:
        super().__init__(network, gnb, period_ms)
        self._neighbours = definition.neighbours

    def report(self) -> MeasurementMessage | None:
        network = self._network
        if not self._period.ended(network.now_ms) or network.ended:
            return None
        ue_id = network.ues_of(self._gnb, connected=True)
        levels = network.measure(ue_id, self._neighbours)
        for column in ue_id, *levels:
            column.setflags(False)  # type: ignore[call-arg]  # Read-only, since apps share it.
        return unchecked(MeasurementMessage, kind="rc-measurements", ue_id=ue_id, **levels._asdict())


class EventReporter(Reporter):
    def __init__(self, network: Network, gnb: int, period_ms: int | None, definition: EventDefinition) -> None:
        super().__init__(network, gnb, period_ms)
        self._unreported: list[Int64Array] = []
        self._cell_id = np.append(network.cells.id, NO_CELL)
        """By index, where -1 is none."""

    def report(self) -> EventMessage | None:
        network = self._network
        self._unreported += network.events
        if not (self._period.ended(network.now_ms) and self._unreported):
            return None
        events = np.concatenate(self._unreported, axis=1)
        self._unreported = []
        if len(network.gnbs) > 1:
            events = events.compress(network.cells.gnb[events[3]] == self._gnb, axis=1)
        event_ms, ue_id, event, source, target, cause = events
        if not len(ue_id):
            return None
        return EventMessage(
            event_ms=event_ms,
            ue_id=ue_id,
            event=event,
            source_cell=network.cells.id[source],
            target_cell=self._cell_id[target],
            cause=cause,
        )


class CellStateReporter(Reporter):
    """Without a period, it reports at its first tick and then whenever a cell's state has changed."""

    def __init__(self, network: Network, gnb: int, period_ms: int | None, definition: CellStateDefinition) -> None:
        super().__init__(network, gnb, period_ms)
        self._cells = np.flatnonzero(network.cells.gnb == gnb)
        self._is_periodic = period_ms is not None
        self._reported = b""

    def report(self) -> CellStateMessage | None:
        states = self._network.cell_states
        cells = self._cells
        present = states.state[cells].tobytes()
        if not (self._period.ended(self._network.now_ms) if self._is_periodic else present != self._reported):
            return None
        self._reported = present
        return CellStateMessage(
            cell=self._network.cells.id[cells],
            can_sleep=states.can_sleep[cells].astype(np.int64),
            told_to_sleep=states.told_to_sleep[cells].astype(np.int64),
            asleep=states.asleep[cells].astype(np.int64),
        )
