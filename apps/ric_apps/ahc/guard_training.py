"""Teaches the outage guard: given what the xApp knew of a link, would a UE on it have lost it at the next report?

The answer for every link, served or not, comes from playing the same run again without measurement error.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from ric.sdk import Observation, Site, UeMeasurements
from ric_apps.ahc.guard import SERVES
from ric_apps.ahc.links import LINKS, LOWEST_TARGET_DB, REPORT_MS
from ric_apps.ahc.modules import OutageGuard
from ric_apps.ahc.rollout import Margin, Period, play
from ric_apps.ahc.utility import linear, sinr
from ric_apps.learning.reports import all_cells
from ric_apps.learning.training import Training
from ric_schemas.columns import Float32Array, Float64Array, Int64Array

EXACT = {"measurement.error_db": 0, "measurement.filter_k": 0}
KEPT_SHARE = 0.4
"""Of the links. Those that looked safe and were not are rare, and all are kept."""
LOOKED_SAFE = -0.5
"""The first feature at -6 dB."""
EPOCHS, BATCH = 12, 2048


class Examples(NamedTuple):
    features: Float32Array
    outcome: Float32Array
    """(links, 2) whether a handover would then have failed, and whether there was outage."""
    weight: Float32Array


class TrueLinks(Margin):
    """Records the linear SINR of each UE's strongest cells in a run, which has to be without measurement error."""

    def __init__(self, site: Site, interfering_load: float) -> None:
        # A UE is reported only while it has a link, so each keeps close to the strongest cell.
        super().__init__(1)
        self._site, self._load = site, interfering_load
        self._by_time: dict[int, tuple[Int64Array, Float64Array]] = {}

    def record(self, seed: int) -> "TrueLinks":
        play(self._site.variant(EXACT), self, seed)
        return self

    def observe(self, report: UeMeasurements) -> Observation:
        shape = self._site.ue_count, LINKS
        cells, ratios = self._by_time.setdefault(report.time_ms, (np.zeros(shape, np.int64), np.full(shape, np.nan)))
        cell, level_dbm = all_cells(report)
        total = 1 + linear(-report.serving_sinr_db[:, None]) / self._load
        share = np.nan_to_num(linear(level_dbm - level_dbm[:, :1]) / total)
        cells[report.ue_id], ratios[report.ue_id] = cell, sinr(share, self._load, 0)
        return super().observe(report)

    def sinr(self, time_ms: int, ue_id: Int64Array, cell: Int64Array) -> Float64Array:
        """0 for a cell too weak to be reported, and NaN for a UE that was not."""
        if time_ms not in self._by_time:
            return np.full(len(cell), np.nan)
        cells, ratios = self._by_time[time_ms]
        found: Float64Array = np.einsum("ij,ij->i", ratios[ue_id], cells[ue_id] == cell[:, None])
        return found


def examples(periods: Sequence[Period], truth: TrueLinks, rng: np.random.Generator) -> Examples:
    """Each link is cast as the serving one or as a target, at random.

    By TR 36.839 a handover fails when the last 200 ms of the serving link were below Qout, or when the target is.
    """
    parts, qout = [], linear(LOWEST_TARGET_DB)
    for options, _ in (decision for period in periods for step in period.steps for decision in step.decisions):
        row, link = np.divmod(options.asked, LINKS)
        ue_id, cell = options.ue_id[row], options.cell[row, link]
        now, soon = (truth.sinr(options.time_ms + ahead_ms, ue_id, cell) for ahead_ms in (0, REPORT_MS))
        features = options.features.copy()
        features[:, SERVES] = serves = rng.random(len(row)) < 0.7
        outcome = np.column_stack([np.where(serves, (now + soon) / 2, np.minimum(now, soon)) < qout, soon < qout])
        chance = np.where(outcome.any(axis=1) & (features[:, 0] > LOOKED_SAFE), 1, KEPT_SHARE)
        kept = (rng.random(len(row)) < chance) & np.isfinite(now + soon)
        parts.append((features[kept], outcome[kept], 1 / chance[kept, None]))
    return Examples(*(np.concatenate(each, dtype=np.float32) for each in zip(*parts, strict=True)))


def fit_guard(guard: OutageGuard, parts: Sequence[Examples], training: Training) -> None:
    features, outcome, weight = (torch.from_numpy(np.concatenate(each)) for each in zip(*parts, strict=True))
    optimiser = torch.optim.AdamW(guard.parameters(), weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-2, total_steps=EPOCHS * -(-len(weight) // BATCH))
    for epoch in range(1, EPOCHS + 1):
        losses = []
        for rows in torch.split(torch.from_numpy(training.rng.permutation(len(weight))), BATCH):
            loss = binary_cross_entropy_with_logits(guard.logits(features[rows]), outcome[rows], weight[rows])
            optimiser.zero_grad()
            torch.autograd.backward(loss)
            optimiser.step()
            schedule.step()
            losses.append(loss.item())
        training.log(epoch, **{"guard loss": float(np.mean(losses))})
