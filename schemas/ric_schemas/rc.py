"""E2SM-RC: radio measurements, mobility events and handover control."""

from enum import IntEnum
from typing import Literal, Self

from pydantic import Field, model_validator

from ric_schemas.columns import IntColumn, IntMatrix, LevelColumn, LevelMatrix, require_same_length
from ric_schemas.model import Model

SHORT_NAME = "ORAN-E2SM-RC"
OID = "1.3.6.1.4.1.53148.1.1.2.3"

CALL_PROCESS_OUTCOME_STYLE = 2
UE_INFORMATION_STYLE = 4
MOBILITY_STYLE = 3
HANDOVER_ACTION = 1


class MeasurementDefinition(Model):
    """Report style 4: serving and neighbour measurements of every connected UE."""

    kind: Literal["rc-measurements"] = "rc-measurements"
    neighbours: int = Field(default=8, ge=1, le=64)


class MeasurementMessage(Model):
    """One row per UE. Neighbours come strongest first, padded with cell -1 and NaN levels."""

    kind: Literal["rc-measurements"] = "rc-measurements"
    ue_id: IntColumn
    serving_cell: IntColumn
    serving_rsrp_dbm: LevelColumn
    serving_rsrq_db: LevelColumn
    serving_sinr_db: LevelColumn
    neighbour_cell: IntMatrix
    neighbour_rsrp_dbm: LevelMatrix
    neighbour_rsrq_db: LevelMatrix

    @model_validator(mode="after")
    def _rows_agree(self) -> Self:
        serving = (self.serving_cell, self.serving_rsrp_dbm, self.serving_rsrq_db, self.serving_sinr_db)
        require_same_length((self.ue_id, self.neighbour_cell, *serving))
        if not self.neighbour_cell.shape == self.neighbour_rsrp_dbm.shape == self.neighbour_rsrq_db.shape:
            raise ValueError("the neighbour columns differ in shape")
        return self


class MobilityEvent(IntEnum):
    HANDOVER_COMPLETED = 0
    HANDOVER_FAILED = 1
    RADIO_LINK_FAILURE = 2
    REESTABLISHED = 3


class EventDefinition(Model):
    """Report style 2: how handovers ended, and radio link failures."""

    kind: Literal["rc-events"] = "rc-events"


class EventMessage(Model):
    """One row per event, oldest first, from the node of the source cell."""

    kind: Literal["rc-events"] = "rc-events"
    event_ms: IntColumn
    ue_id: IntColumn
    event: IntColumn
    """0 handover completed, 1 handover failed, 2 radio link failure, 3 re-established."""
    source_cell: IntColumn
    target_cell: IntColumn
    """-1 for a radio link failure."""

    @model_validator(mode="after")
    def _rows_agree(self) -> Self:
        require_same_length((self.event_ms, self.ue_id, self.event, self.source_cell, self.target_cell))
        return self


class HandoverControl(Model):
    """Control style 3, action 1, for any number of UEs."""

    kind: Literal["handover"] = "handover"
    ue_id: IntColumn
    target_cell: IntColumn

    @model_validator(mode="after")
    def _rows_agree(self) -> Self:
        require_same_length((self.ue_id, self.target_cell))
        return self
