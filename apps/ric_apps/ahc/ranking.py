"""What the rApp tells the xApp, and its form as an A1 policy."""

import base64
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np

from ric_apps.ahc.modes import MODES
from ric_schemas.columns import Float32Array, Float64Array, Int64Array
from ric_schemas.identifiers import NO_CELL

POLICY_TYPE, POLICY_ID = "AhcRanking_1.0.0", "ranking"
CANDIDATES = 6
MAX_UES = 10_000
"""More would not fit in the 4 MB of one policy."""
MAX_WEIGHT = 1e5
SLOTS, SLOT_MS = 8, 200
STEPS_PER_DB = -8
UNKNOWN_MODE = len(MODES)
MODE_NAMES = (*MODES, "unknown")


class Preferences(NamedTuple):
    """The weights of the utility, and the two constants that the xApp needs to reckon with them."""

    throughput_weight: float
    handover_weight: float
    ping_pong_weight: float
    outage_weight: float
    others_weight: float
    interfering_load: float
    filter_lag_ms: float


@dataclass(frozen=True)
class Ranking:
    """Shapes are (ues,) and (ues, candidates). UEs are sorted by id."""

    issued_ms: int
    expires_ms: int
    preferences: Preferences
    ue_id: Int64Array
    mode: Int64Array
    priority: Float64Array
    speed_m_s: Float64Array
    height_m: Float64Array
    cell: Int64Array
    """Padded with `NO_CELL`."""
    score: Float32Array
    """The utility of being on each cell from now on. Only differences matter."""
    forecast_db: Float32Array | None
    """(ues, candidates, 2, slots) each cell's share of the received power: expected, and the lowest near the path."""

    def to_policy(self) -> dict[str, Any]:
        order = np.argsort(-np.where(self.cell == NO_CELL, -np.inf, self.score), axis=1, kind="stable")
        ranked = np.arange(len(order))[:, None], order
        counts = (self.cell != NO_CELL).sum(axis=1)
        columns: dict[str, list[Any]] = {
            "ue_id": self.ue_id.tolist(),
            "mode": [MODE_NAMES[mode] for mode in self.mode.tolist()],
            "priority": self.priority.tolist(),
            "speed_m_s": self.speed_m_s.round(1).tolist(),
            "height_m": self.height_m.round(1).tolist(),
        }
        for name, values in ("cells", self.cell), ("scores", self.score.astype(float).round(1)):
            columns[name] = rows = values[ranked].tolist()
            for row in np.flatnonzero(counts < CANDIDATES).tolist():
                del rows[row][counts[row] :]
        if self.forecast_db is not None:
            steps = np.rint(np.clip(self.forecast_db[ranked] * STEPS_PER_DB, 0, 255)).astype(np.uint8)
            # A UE's bytes are a multiple of three, so its part of the text stands alone.
            text, size = base64.b64encode(steps.tobytes()).decode(), _FORECAST_CHARACTERS
            columns["forecast"] = [text[start : start + size] for start in range(0, len(text), size)]
        return {
            "issued_ms": self.issued_ms,
            "expires_ms": self.expires_ms,
            "preferences": self.preferences._asdict(),
            "ues": [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)],
        }

    @classmethod
    def from_policy(cls, body: dict[str, Any]) -> Self:
        """Raises ValueError for what the schema cannot rule out."""
        ues = sorted(body["ues"], key=lambda ue: ue["ue_id"])
        if any(len(ue["cells"]) != len(ue["scores"]) for ue in ues):
            raise ValueError("each cell needs one score")
        forecast_db = None
        if ues and all("forecast" in ue for ue in ues):
            steps = np.frombuffer(base64.b64decode("".join(ue["forecast"] for ue in ues)), np.uint8)
            forecast_db = np.divide(steps.reshape(len(ues), CANDIDATES, 2, SLOTS), STEPS_PER_DB, dtype=np.float32)

        listed = np.arange(CANDIDATES) < np.array([len(ue["cells"]) for ue in ues], int)[:, None]
        cell, score = np.full(listed.shape, NO_CELL), np.full(listed.shape, np.inf, np.float32)
        cell[listed] = np.fromiter(chain.from_iterable(ue["cells"] for ue in ues), np.int64)
        score[listed] = np.fromiter(chain.from_iterable(ue["scores"] for ue in ues), np.float32)
        return cls(
            issued_ms=body["issued_ms"],
            expires_ms=body["expires_ms"],
            preferences=Preferences(*(float(body["preferences"][name]) for name in Preferences._fields)),
            ue_id=np.array([ue["ue_id"] for ue in ues], np.int64),
            mode=np.array([MODE_NAMES.index(ue["mode"]) for ue in ues], np.int64),
            priority=np.array([ue.get("priority", 1) for ue in ues], float),
            speed_m_s=np.array([ue.get("speed_m_s", 0) for ue in ues], float),
            height_m=np.array([ue.get("height_m", 0) for ue in ues], float),
            cell=cell,
            score=np.where(listed, score, score.min(axis=1, keepdims=True)),
            forecast_db=forecast_db,
        )


def _number(lowest: float, highest: float, kind: str = "number") -> dict[str, Any]:
    return {"type": kind, "minimum": lowest, "maximum": highest}


def _object(required: dict[str, Any], **optional: Any) -> dict[str, Any]:
    properties = required | optional
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


def _list(item: dict[str, Any], fewest: int, most: int) -> dict[str, Any]:
    return {"type": "array", "items": item, "minItems": fewest, "maxItems": most}


_WHOLE = _number(0, 2**53, "integer")
_FORECAST_CHARACTERS = CANDIDATES * 2 * SLOTS * 4 // 3
_UE = _object(
    {
        "ue_id": _WHOLE,
        "mode": {"enum": list(MODE_NAMES)},
        "cells": _list(_number(0, 2**36 - 1, "integer"), 1, CANDIDATES),
        "scores": _list(_number(-1e9, 1e9), 1, CANDIDATES),
    },
    priority=_number(0, 1000),
    speed_m_s=_number(0, 1e4),
    height_m=_number(-1e5, 1e5),
    forecast={"type": "string", "minLength": _FORECAST_CHARACTERS, "maxLength": _FORECAST_CHARACTERS},
)
_PREFERENCES = dict.fromkeys(Preferences._fields, _number(0, MAX_WEIGHT)) | {"interfering_load": _number(0.001, 1)}
SCHEMA = _object(
    {"issued_ms": _WHOLE, "expires_ms": _WHOLE, "preferences": _object(_PREFERENCES), "ues": _list(_UE, 0, MAX_UES)},
    monitoring={"type": "object"},
)
