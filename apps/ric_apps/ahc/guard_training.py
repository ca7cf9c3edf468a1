"""Teaches the xApp's QoS guard the chance of outage, from runs whose true outcome is known on every link."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from ric.sdk import UeMeasurements
from ric.sdk.observation import NO_HANDOVERS, Handovers
from ric_apps.ahc.controls import AhcControls
from ric_apps.ahc.handover_decision import SAFE_DB
from ric_apps.ahc.link_networks import GUARD_FEATURES
from ric_apps.ahc.links import LINKS, REPORT_MS
from ric_apps.ahc.training_runs import BothApps, Player, World, draw_seed
from ric_apps.ahc.utility import QOUT_DB, linear, sinr
from ric_apps.learning.reports import all_cells
from ric_apps.learning.training import Training
from ric_schemas.columns import BoolArray, Float32Array, Int64Array

RUNS_PER_WORLD = 3
CROWD = {"ues.count": 300, "ues.pedestrian.share": 0.5, "duration_s": 20}
EXACT_MEASUREMENTS = {"measurement.error_db": 0, "measurement.filter_k": 0}
WITHOUT_CLASSIFIER_EVERY = 11
WITHOUT_FORECASTS_EVERY = 5
"""One run in so many goes without that part, as users may and as `ahc-paper` does."""
STRONGEST_DB = SAFE_DB + 2
"""Stronger links teach nothing."""
WIDTH = 48
EPOCHS = 8
BATCH = 1024


class OutageGuard(nn.Module):
    """From what the xApp knows of a link to the chance that it is in outage at the next report."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(GUARD_FEATURES, WIDTH),
            nn.ReLU(),
            nn.Linear(WIDTH, WIDTH),
            nn.ReLU(),
            nn.Linear(WIDTH, 1),
            nn.Hardtanh(-8, 8),
        )

    def logit(self, features: Tensor) -> Tensor:
        # The fixed slope on SINR keeps links far weaker or stronger than any in training on the right side.
        from_sinr = -3 * (features[:, 0] + features[:, 1]) - 6
        logit: Tensor = self.layers(features)[:, 0] + from_sinr
        return logit

    def forward(self, features: Tensor) -> Tensor:
        return self.logit(features).sigmoid()


class TrueLinks(Player):
    """Records which cells each UE could use at each report, in a run without measurement error.

    It repeats the handovers of another run, so that the cells' loads are the same too.
    """

    def __init__(self, world: World, leader: Player) -> None:
        super().__init__()
        self.usable_cells: dict[int, Int64Array] = {}
        """(ues, links) by time. A link in outage has -1, and a UE that was not reported has -2 throughout."""
        self._leader = leader
        self._ues = world.site.ue_count
        self._interfering_load = float(world.model["interfering_load"])

    def decide(self, report: UeMeasurements) -> Handovers:
        cell, level_dbm = all_cells(report)
        total = 1 + linear(-report.serving_sinr_db[:, None]) / self._interfering_load
        share = linear(level_dbm - level_dbm[:, :1]) / total
        is_usable = sinr(share, self._interfering_load, 0) >= linear(QOUT_DB)
        usable_cells = self.usable_cells.setdefault(report.time_ms, np.full((self._ues, LINKS), -2))
        usable_cells[report.ue_id] = np.where(is_usable, cell, -1)
        return self._leader.handovers.get((report.time_ms, report.node), NO_HANDOVERS)


def guard_examples(world: World, controls: AhcControls, seed: int) -> tuple[Float32Array, BoolArray]:
    """Features from a noisy run, and labels from the same run without measurement error.

    That tells the outcome on every link, and not only on the serving one.
    """
    noisy = BothApps(world, controls, lambda features: (features[:, 0] < -0.6).astype(np.float32), None, None)
    noisy.play(world.site, seed)
    truth = TrueLinks(world, noisy)
    truth.play(world.site.variant(EXACT_MEASUREMENTS), seed)

    features = []
    in_outage = []
    for options, is_judged, judgement in noisy.reports:
        if (usable_next := truth.usable_cells.get(options.time_ms + REPORT_MS)) is not None:
            ue, link = is_judged.nonzero()
            usable = usable_next[options.ue_id[ue]]
            was_reported = usable[:, 0] != -2
            is_example = was_reported & (options.sinr_db[ue, link] < STRONGEST_DB)
            features.append(judgement.guard_features[is_example])
            in_outage.append(np.all(usable != options.cell[ue, link, None], axis=1)[is_example])
    return np.concatenate(features), np.concatenate(in_outage)


def teach_guard(worlds: Sequence[World], training: Training) -> OutageGuard:
    examples: list[tuple[Float32Array, BoolArray]] = []
    for run, (site, model) in enumerate(list(worlds) * RUNS_PER_WORLD, start=1):
        controls = AhcControls(
            classifier=run % WITHOUT_CLASSIFIER_EVERY != 0, forecasts=run % WITHOUT_FORECASTS_EVERY != 0
        )
        examples.append(guard_examples(World(site.variant(CROWD), model), controls, draw_seed(training.rng)))
    features, in_outage = (torch.from_numpy(np.concatenate(column)) for column in zip(*examples, strict=True))

    guard = OutageGuard()
    optimiser = torch.optim.AdamW(guard.parameters(), weight_decay=0.02, fused=True)
    batches = -(-len(features) // BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-2, total_steps=EPOCHS * batches)
    for epoch in range(1, EPOCHS + 1):
        losses = []
        for rows in torch.split(torch.from_numpy(training.rng.permutation(len(features))), BATCH):
            loss = nn.functional.binary_cross_entropy_with_logits(guard.logit(features[rows]), in_outage[rows].float())
            optimiser.zero_grad()
            torch.autograd.backward(loss)
            optimiser.step()
            schedule.step()
            losses.append(loss.item())
        training.log(epoch, **{"guard loss": float(np.mean(losses))})
    return guard
