"""Conditional handovers for UEs on weak links. They belong to `ahc`, and are not in the paper.

The xApp keeps a UE in its cell for as long as it dares. If the link then collapses, the command of an ordinary handover
is lost. A UE with a conditional handover needs no command, and leaves by itself.
"""

from typing import NamedTuple

import numpy as np

from ric.sdk import UeMeasurements
from ric.sdk.observation import Handovers
from ric_apps.ahc.handover_decision import Options
from ric_apps.ahc.links import REPORT_MS

REVIEW_MS = 200
"""Conditions are sent together, this often."""
WEAK_DB = -5
WEAK_DB_PER_M_S = 0.15
"""A link is weak below `WEAK_DB` of SINR, and so much earlier for the UE's speed."""
RECOVERY_DB = 3
"""Once a link is this far above weak, its condition is cancelled, which frees the UE's places in other cells."""
COLLAPSED_DB_BY_MAP_ERROR_DB = ((2.3, 2.8), (-8, -6.5))
"""A UE is to leave by itself at about this SINR. With a poor map, the xApp foresees fewer collapses."""
LEAD_PER_SINR = 1.15
"""The strongest neighbour's lead grows by about so many dB for each dB that the SINR falls."""
DOUBTFUL_DB = -7
DOUBTFUL_RISK = 0.05
"""Below this SINR, or above this risk of outage, the command of an ordinary handover might be lost."""
TARGETS = 3
LOWEST_OFFSET_DB = 2
HIGHEST_OFFSET_DB = 9
STALE_OFFSET_DB = 1.5
"""A condition is sent again once its offset is this wrong."""
AT_ONCE_DB = -15
"""An offset that any usable target meets."""


class Condition(NamedTuple):
    """A conditional handover: the UE leaves its serving cell once a target leads that by the offset."""

    serving_cell: int
    targets: tuple[int, ...]
    offset_db: float


class Orders(NamedTuple):
    """By UE, the targets of ordinary handovers, and the conditions to send. A condition without targets cancels."""

    handovers: dict[int, int]
    conditions: dict[int, Condition]


class SafetyNet:
    """Keeps the books on the UEs' conditions."""

    def __init__(self) -> None:
        self._sent: dict[int, Condition] = {}

    def orders(self, report: UeMeasurements, options: Options, handovers: Handovers, map_error_db: float) -> Orders:
        """What to send for one report, given the handovers that the xApp has chosen."""
        orders = Orders({}, {})
        ue_id, target_cell = handovers
        for ue, target in zip(ue_id.tolist(), target_cell.tolist(), strict=True):
            self._release(ue, target, options, orders)
        if report.time_ms % REVIEW_MS < REPORT_MS:
            collapsed_db = float(np.interp(map_error_db, *COLLAPSED_DB_BY_MAP_ERROR_DB))
            self._review(report, options, collapsed_db, orders)
        self._sent.update(orders.conditions)
        return orders

    def _release(self, ue: int, target: int, options: Options, orders: Orders) -> None:
        """Choose how a UE leaves: by an ordinary handover, or by a condition that it already meets."""
        row = int(np.argmax(options.ue_id == ue))
        serving_cell = options.cell.item(row, 0)
        old = self._in_force(ue, serving_cell)
        is_unreachable = old and old.offset_db == AT_ONCE_DB
        is_doubtful = options.sinr_db[row, 0] < DOUBTFUL_DB or options.risk[row, 0] > DOUBTFUL_RISK
        if is_doubtful or is_unreachable:
            # While this cannot reach the UE, the condition that it has still holds.
            orders.conditions[ue] = Condition(serving_cell, (target,), AT_ONCE_DB)
        else:
            orders.handovers[ue] = target
            self._sent.pop(ue, None)

    def _review(self, report: UeMeasurements, options: Options, collapsed_db: float, orders: Orders) -> None:
        """Order the conditions of the UEs that stay, where they are new, stale or no longer needed."""
        weak_db = WEAK_DB + WEAK_DB_PER_M_S * options.speed_m_s
        lead_db = report.neighbour_rsrp_dbm[:, 0] - report.serving_rsrp_dbm
        lead_at_collapse_db = lead_db + LEAD_PER_SINR * (report.serving_sinr_db - collapsed_db)
        rows = zip(
            report.ue_id.tolist(),
            report.serving_cell.tolist(),
            (options.sinr_db[:, 0] - weak_db).tolist(),
            np.fmax(lead_at_collapse_db, LOWEST_OFFSET_DB).clip(max=HIGHEST_OFFSET_DB).tolist(),
            strict=True,
        )
        for row, (ue, serving_cell, above_weak_db, offset_db) in enumerate(rows):
            if above_weak_db >= 0 and ue not in self._sent:
                continue
            if ue in orders.handovers or ue in orders.conditions:
                continue
            old = self._in_force(ue, serving_cell)
            is_weak = above_weak_db < (RECOVERY_DB if old else 0)
            targets = _strongest_allowed(options, row) if is_weak else ()
            if targets:
                is_good_enough = old and targets[0] in old.targets and abs(offset_db - old.offset_db) < STALE_OFFSET_DB
                if not is_good_enough:
                    orders.conditions[ue] = Condition(serving_cell, targets, round(offset_db, 1))
            elif old:
                orders.conditions[ue] = Condition(serving_cell, (), 0)

    def _in_force(self, ue: int, serving_cell: int) -> Condition | None:
        """The UE's condition, unless it was cancelled or a change of cell has ended it."""
        condition = self._sent.get(ue)
        if condition and condition.targets and condition.serving_cell == serving_cell:
            return condition
        self._sent.pop(ue, None)
        return None


def _strongest_allowed(options: Options, row: int) -> tuple[int, ...]:
    """A UE's strongest neighbours, without those that are too weak, full or forbidden."""
    cells = options.cell[row, 1:][options.utility[row, 1:] > -np.inf]
    return tuple(cells[:TARGETS].tolist())
