"""For a RAN that offers only A3's settings: a ranking as RC mobility rules (the paper's section II-C)."""

from collections.abc import Mapping

import numpy as np

from ric.sdk import NO_CELL, MobilityRule
from ric_apps.ahc.controls import AhcControls
from ric_apps.ahc.ranking import MODE_NAMES, Ranking

SCALINGS = {
    "pedestrian": (1.3, 2.0),
    "cyclist": (1.1, 0.6),
    "car": (1.0, 0.0),
    "bus": (1.0, 0.6),
    "train": (0.9, 0.0),
    "drone": (0.7, 0.0),
    "uav": (0.6, 0.0),
    "unknown": (1.0, 1.0),
}
"""Factors on the margin and on the time-to-trigger. Fast UEs cannot wait, and those aloft have no SINR to spare."""
OFFSET_PER_MARGIN = 0.5
"""The cell offset for a score one handover cost below the best, as a share of the margin."""
MAX_OFFSET_DB, MAX_HYSTERESIS_DB, MAX_TTT_MS = 24, 15, 5120


def fallback_rule(controls: AhcControls) -> MobilityRule:
    return MobilityRule(**controls.model_dump(include={"offset_db", "hysteresis_db", "ttt_ms", "cell_offsets_db"}))


def ranked_rules(
    ranking: Ranking, controls: AhcControls, bias_db: Mapping[int, Mapping[int, float]]
) -> list[MobilityRule]:
    """One for each UE in `bias_db`, which holds the operator's bias by UE and cell."""
    cost = max(ranking.preferences.handover_weight, 1)
    # Unranked cells have no offset, so they count as the worst ranked one.
    merit = np.minimum(ranking.score - ranking.score.min(axis=1, keepdims=True), 2 * cost) / cost
    rules = []
    for ue, mode, cells, merits in zip(
        *(each.tolist() for each in (ranking.ue_id, ranking.mode, ranking.cell, merit)), strict=True
    ):
        if ue not in bias_db:
            continue
        margin_factor, ttt_factor = SCALINGS[MODE_NAMES[mode]]
        margin_db = min(max(controls.offset_db + controls.hysteresis_db, 0) * margin_factor, MAX_HYSTERESIS_DB)
        offsets_db = dict(bias_db[ue])
        for cell, each in zip(cells, merits, strict=True):
            offsets_db[cell] = offsets_db.get(cell, 0) + OFFSET_PER_MARGIN * margin_db * each
        offsets_db.pop(NO_CELL, None)
        rule = MobilityRule(
            ue_ids=(ue,),
            offset_db=0,
            hysteresis_db=margin_db,
            ttt_ms=min(round(controls.ttt_ms * ttt_factor), MAX_TTT_MS),
            cell_offsets_db=tuple(
                (cell, min(max(db, -MAX_OFFSET_DB), MAX_OFFSET_DB)) for cell, db in offsets_db.items()
            ),
        )
        rules.append(rule)
    return rules
