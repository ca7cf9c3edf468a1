"""Policy transfer (section IV-A): the ranking that the rApp gives the xApp, and its form as an A1 policy."""

import base64
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np

from ric_apps.ahc.mode_classification import MODES
from ric_apps.ahc.utility import Weights
from ric_schemas.columns import Float32Array, Float64Array, Int64Array
from ric_schemas.identifiers import NO_CELL

POLICY_TYPE = "AhcRanking_1.0.0"
POLICY_ID = "ranking"
CANDIDATES = 6
MAX_UES = 10_000
"""So many fit in the 4 MB of one policy."""
MAX_WEIGHT = 1e5
MAX_PRIORITY = 1000
UNKNOWN_MODE = len(MODES)
MODE_NAMES = (*MODES, "unknown")

FORECAST_STEPS = 8
FORECAST_STEP_MS = 200
FORECAST_SHAPE = CANDIDATES, 2, FORECAST_STEPS
FORECAST_BYTES_PER_DB = -8
FORECAST_CHARACTERS = 128
"""Of a UE's forecast in base64. Its bytes are a multiple of three, so the UEs' texts can be joined and split."""
NO_FORECAST = np.empty((0, *FORECAST_SHAPE), np.float32)


class Preferences(NamedTuple):
    """The weights of the utility, and the two constants of the site that the xApp needs to reckon with them."""

    throughput_weight: float
    handover_weight: float
    ping_pong_weight: float
    outage_weight: float
    others_weight: float
    interfering_load: float
    filter_lag_ms: float

    def weights(self) -> Weights:
        return Weights(
            throughput=self.throughput_weight,
            handover=self.handover_weight,
            ping_pong=self.ping_pong_weight,
            outage=self.outage_weight,
            others=self.others_weight,
        )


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
    """The utility of being on each cell from now on, in Mbit. Only differences matter."""
    forecast_db: Float32Array = field(default_factory=NO_FORECAST.copy)
    """(ues, candidates, 2, steps) the map's shares along the path: as expected, and in the worst pixel around."""
    map_error_db: float = 0.0

    def to_policy(self) -> dict[str, Any]:
        """The policy lists each UE's cells best first."""
        is_listed = self.cell != NO_CELL
        order = np.argsort(-np.where(is_listed, self.score, -np.inf), axis=1, kind="stable")
        rows = zip(
            self.ue_id.tolist(),
            self.mode.tolist(),
            self.priority.round(3).tolist(),
            self.speed_m_s.round(1).tolist(),
            self.height_m.round(1).tolist(),
            np.take_along_axis(self.cell, order, axis=1).tolist(),
            np.take_along_axis(self.score, order, axis=1).astype(float).round(1).tolist(),
            is_listed.sum(axis=1).tolist(),
            strict=True,
        )
        ues = [
            {
                "ue_id": ue_id,
                "mode": MODE_NAMES[mode],
                "priority": priority,
                "speed_m_s": speed_m_s,
                "height_m": height_m,
                "cells": cells[:count],
                "scores": scores[:count],
            }
            for ue_id, mode, priority, speed_m_s, height_m, cells, scores, count in rows
        ]
        if len(self.forecast_db):
            best_first_db = self.forecast_db[np.arange(len(order))[:, None], order]
            for ue, text in zip(ues, _forecasts_as_text(best_first_db), strict=True):
                ue["forecast"] = text
        return {
            "issued_ms": self.issued_ms,
            "expires_ms": self.expires_ms,
            "preferences": self.preferences._asdict(),
            "ues": ues,
            "monitoring": {"map_error_db": round(self.map_error_db, 2)},
        }

    @classmethod
    def from_policy(cls, body: dict[str, Any]) -> Self:
        """Raises ValueError for what the schema cannot rule out."""
        ues = sorted(body["ues"], key=lambda ue: ue["ue_id"])
        counts = [len(ue["cells"]) for ue in ues]
        if counts != [len(ue["scores"]) for ue in ues]:
            raise ValueError("each cell needs one score")
        map_error_db = body.get("monitoring", {}).get("map_error_db", 0)
        if not (isinstance(map_error_db, int | float) and 0 <= map_error_db <= MAX_WEIGHT):
            raise ValueError("map_error_db must be a number of dB, and not below 0")
        forecasts = [ue["forecast"] for ue in ues if "forecast" in ue]
        is_listed = np.arange(CANDIDATES) < np.array(counts, int)[:, None]
        cell = np.full(is_listed.shape, NO_CELL)
        cell[is_listed] = np.fromiter(chain.from_iterable(ue["cells"] for ue in ues), np.int64)
        score = np.full(is_listed.shape, np.inf, np.float32)
        score[is_listed] = np.fromiter(chain.from_iterable(ue["scores"] for ue in ues), np.float32)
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
            score=np.where(is_listed, score, score.min(axis=1, keepdims=True)),
            forecast_db=_forecasts_from_text(forecasts) if len(forecasts) == len(ues) else NO_FORECAST,
            map_error_db=float(map_error_db),
        )


def _forecasts_as_text(forecast_db: Float32Array) -> list[str]:
    content = np.rint(forecast_db * FORECAST_BYTES_PER_DB).clip(0, 255).astype(np.uint8).tobytes()
    text = base64.b64encode(content).decode()
    return [text[start : start + FORECAST_CHARACTERS] for start in range(0, len(text), FORECAST_CHARACTERS)]


def _forecasts_from_text(texts: list[str]) -> Float32Array:
    content = base64.b64decode("".join(texts), validate=True)
    steps = np.frombuffer(content, np.uint8).reshape(len(texts), *FORECAST_SHAPE)
    forecast_db: Float32Array = np.divide(steps, FORECAST_BYTES_PER_DB, dtype=np.float32)
    return forecast_db


def _number(lowest: float, highest: float, kind: str = "number") -> dict[str, Any]:
    return {"type": kind, "minimum": lowest, "maximum": highest}


def _object(required: dict[str, Any], **optional: Any) -> dict[str, Any]:
    properties = required | optional
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


def _list(item: dict[str, Any], fewest: int, most: int) -> dict[str, Any]:
    return {"type": "array", "items": item, "minItems": fewest, "maxItems": most}


_WHOLE = _number(0, 2**53, "integer")
_UE = _object(
    {
        "ue_id": _WHOLE,
        "mode": {"enum": list(MODE_NAMES)},
        "cells": _list(_number(0, 2**36 - 1, "integer"), 1, CANDIDATES),
        "scores": _list(_number(-1e9, 1e9), 1, CANDIDATES),
    },
    priority=_number(0, MAX_PRIORITY),
    speed_m_s=_number(0, 1e4),
    height_m=_number(-1e5, 1e5),
    forecast={"type": "string", "minLength": FORECAST_CHARACTERS, "maxLength": FORECAST_CHARACTERS},
)
_PREFERENCES = dict.fromkeys(Preferences._fields, _number(0, MAX_WEIGHT)) | {"interfering_load": _number(0.001, 1)}
SCHEMA = _object(
    {"issued_ms": _WHOLE, "expires_ms": _WHOLE, "preferences": _object(_PREFERENCES), "ues": _list(_UE, 0, MAX_UES)},
    monitoring={"type": "object"},
)
