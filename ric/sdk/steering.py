"""Makes a handover app follow the operator's traffic steering policies. docs/policies.md gives the rules."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from ric.sdk.policies import Policy, PolicyRejected
from ric.sdk.reports import UeMeasurement, UeMeasurements
from ric.sdk.xapp import XApp
from ric_schemas.a1 import TRAFFIC_STEERING_PREFERENCE_ID, TRAFFIC_STEERING_THRESHOLD_ID
from ric_schemas.identifiers import NO_CELL

RANK_DB = 15.0
"""What one rank of preference is worth. It outweighs the difference between any two cells that are not at risk."""
AT_RISK_RSRQ_DB = -17.0
"""About -5 dB of SINR."""
AT_RISK_BELOW_BEST_DB = 6.0
"""The test where RSRQ is unknown."""
SLICE_TYPE = 1
"""Every UE is in this slice."""


@dataclass(frozen=True)
class _Statement:
    """One resource of a policy. A scope of None is any UE, or any serving cell."""

    ue: int | None
    serving_cell: int | None
    preference: str
    cells: tuple[int, ...]


@dataclass
class _Preferences:
    shall: list[int] | None = None
    forbid: set[int] = field(default_factory=set)
    rank: dict[int, int] = field(default_factory=dict)
    """Above 0 is preferred, below is avoided."""

    def add(self, statement: _Statement) -> None:
        cells = statement.cells
        if statement.preference == "SHALL":
            self.shall = list(cells)
        elif statement.preference == "FORBID":
            self.forbid.update(cells)
        else:
            sign = 1 if statement.preference == "PREFER" else -1
            self.rank |= {cell: sign * (len(cells) - place) for place, cell in enumerate(cells)}

    def allows(self, cell: int) -> bool:
        return cell not in self.forbid and (self.shall is None or cell in self.shall)


class Steering:
    """Subscribes to both built-in policy types. Pass each report through `apply` before deciding on it."""

    def __init__(self, app: XApp) -> None:
        self._app = app
        self._thresholds: dict[str, float] = {}
        self._policies: dict[str, list[_Statement]] = {}
        self._by_ue: dict[int | None, list[_Statement]] | None = {}
        app.a1.subscribe_policies(self._take_preference, TRAFFIC_STEERING_PREFERENCE_ID)
        app.a1.subscribe_policies(self._take_threshold, TRAFFIC_STEERING_THRESHOLD_ID)

    @property
    def margin_db(self) -> float:
        """From the newest threshold policy."""
        return 10 * math.log10(1 + next(reversed(self._thresholds.values()), 0) / 100)

    def before(self, decide: Callable[[UeMeasurements], object]) -> Callable[[UeMeasurements], object]:
        """A handler that applies the policies, then calls `decide`."""
        return lambda report: decide(self.apply(report))

    def apply(self, report: UeMeasurements) -> UeMeasurements:
        """The report as the policies would have the app see it.

        UEs on a cell that they may not use are handed over here and left out. Cells that a UE may not use are no longer
        its neighbours. RSRP is shifted by the preferences, and the serving cell's by the margin.
        """
        if not (self._policies or self._thresholds):
            return report
        columns: dict[str, Any] = {each.name: getattr(report, each.name).copy() for each in fields(report)[2:]}
        columns["serving_rsrp_dbm"] += self.margin_db
        by_ue = self._index()
        covered = np.full(len(report), None in by_ue) | np.isin(report.ue_id, [ue for ue in by_ue if ue is not None])
        forced: dict[int, int] = {}
        for row, ue in zip(np.flatnonzero(covered).tolist(), report.rows(covered), strict=True):
            preferences = _Preferences()
            for statement in (*by_ue.get(None, ()), *by_ue.get(ue.ue_id, ())):
                if statement.serving_cell in (None, ue.serving_cell):
                    preferences.add(statement)
            if (target := _steer(ue, preferences, columns, row)) is not None:
                forced[row] = target

        self._app.rc.handover(report.ue_id[list(forced)], list(forced.values()))
        steered = UeMeasurements(report.node, report.time_ms, **columns)
        return steered.rows(np.isin(np.arange(len(report)), list(forced), invert=True))

    def _index(self) -> dict[int | None, list[_Statement]]:
        if self._by_ue is None:
            self._by_ue = {}
            for statements in self._policies.values():
                for statement in statements:
                    self._by_ue.setdefault(statement.ue, []).append(statement)
        return self._by_ue

    def _take_threshold(self, policy: Policy) -> None:
        self._thresholds.pop(policy.id, None)
        if not policy.deleted:
            self._thresholds[policy.id] = policy.body.get("threshold", 0)

    def _take_preference(self, policy: Policy) -> None:
        self._policies.pop(policy.id, None)
        self._by_ue = None
        if policy.deleted:
            return
        scope = policy.body["scope"]
        if "ueId" not in scope and scope["sliceId"]["sst"] != SLICE_TYPE:
            raise PolicyRejected(f"every UE is in the slice with sst {SLICE_TYPE}", "SCOPE_NOT_APPLICABLE")
        ue = int(scope["ueId"], 16) if "ueId" in scope else None
        serving_cell = _cell(scope["cellId"]) if "cellId" in scope else None
        nodes = self._app.nodes.values()

        statements = []
        for resource in policy.body["tspResources"]:
            listed = map(_cell, resource["cellIdList"])
            cells = tuple(cell for cell in listed if any(cell in node.cells for node in nodes))
            if cells and resource.get("primary", True):
                statements.append(_Statement(ue, serving_cell, resource["preference"], cells))
        if not statements:
            raise PolicyRejected("it names no known cell as a primary cell", "STATEMENT_NOT_APPLICABLE")
        self._policies[policy.id] = statements


def _cell(cell_id: dict[str, Any]) -> int:
    (identity,) = cell_id["cId"].values()
    return int(identity)


def _steer(ue: UeMeasurement, preferences: _Preferences, columns: dict[str, Any], row: int) -> int | None:
    """Rewrite one row. Returns the cell that the UE has to move to, if there is one."""
    best_dbm = max([ue.serving_rsrp_dbm, *ue.neighbour_rsrp_dbm])
    lowest_rank = min([0, *preferences.rank.values()])

    def bonus_db(cell: int, rsrp_dbm: float, rsrq_db: float) -> float:
        at_risk = rsrp_dbm < best_dbm - AT_RISK_BELOW_BEST_DB if math.isnan(rsrq_db) else rsrq_db < AT_RISK_RSRQ_DB
        return RANK_DB * (lowest_rank if at_risk else preferences.rank.get(cell, 0))

    allowed = sorted(
        (
            (each.rsrp_dbm + bonus_db(*each), each.cell, each.rsrq_db)
            for each in ue.neighbours
            if preferences.allows(each.cell)
        ),
        key=lambda neighbour: -neighbour[0],
    )
    columns["serving_rsrp_dbm"][row] += bonus_db(ue.serving_cell, ue.serving_rsrp_dbm, ue.serving_rsrq_db)
    padding = [(math.nan, NO_CELL, math.nan)] * (columns["neighbour_cell"].shape[1] - len(allowed))
    names = "neighbour_rsrp_dbm", "neighbour_cell", "neighbour_rsrq_db"
    for name, values in zip(names, zip(*allowed, *padding, strict=True), strict=True):
        columns[name][row] = values

    if preferences.allows(ue.serving_cell):
        return None
    return allowed[0][1] if allowed else next(filter(preferences.allows, preferences.shall or ()), None)
