"""Teaches the outage guard from KPI feedback: given what the xApp knew of a link, did the UE then lose it?"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from ric_apps.ahc.modules import OutageGuard
from ric_apps.ahc.rollout import Period
from ric_apps.ahc.selector import Options
from ric_apps.learning.training import Training
from ric_schemas.columns import Float32Array, Int64Array

BRIEF_OUTAGE_HARM = 0.3
"""Of a failed handover's."""
HARMLESS_SHARE = 0.1
"""Of the links that came to no harm, only this share is kept, each weighing as much as those it stands for."""
EPOCHS, BATCH = 8, 1024
CLINGING_DB = (-7.5, -6.5, -5.5)


class Examples(NamedTuple):
    features: Float32Array
    harm: Float32Array


def cling(options: Options) -> Int64Array:
    """Each UE keeps its cell down to a limit of its own, so that there are lost links to learn from."""
    moving = options.sinr_db[:, 0] < np.take(CLINGING_DB, options.ue_id, mode="wrap")
    choice: Int64Array = moving * np.where(options.utility > -np.inf, options.sinr_db, -np.inf).argmax(axis=1)
    return choice


def examples(periods: Sequence[Period], rng: np.random.Generator) -> Examples:
    """From the UEs that stayed. A link that is lost shows as outage at the next report, and soon as a failure."""
    steps = [step for period in periods for step in period.steps]
    features, labels = [], []
    for step, following, third in zip(steps, steps[1:], steps[2:], strict=False):
        outage = following.feedback.outage_ms > 0
        failure = following.feedback.handover_failures + third.feedback.handover_failures > 0
        suffered = outage * np.where(failure, 1, BRIEF_OUTAGE_HARM)
        for options, choice in step.decisions:
            label = suffered[options.ue_id]
            kept = (choice == 0) & ((label > 0) | (rng.random(len(label)) < HARMLESS_SHARE))
            features.append(options.features[kept])
            labels.append(label[kept])
    return Examples(np.concatenate(features), np.concatenate(labels, dtype=np.float32))


def fit_guard(guard: OutageGuard, parts: Sequence[Examples], training: Training) -> None:
    features, label = (torch.from_numpy(np.concatenate(each)) for each in zip(*parts, strict=True))
    weight = torch.where(label > 0, 1, 1 / HARMLESS_SHARE)
    optimiser = torch.optim.AdamW(guard.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, total_steps=EPOCHS * -(-len(label) // BATCH))
    for epoch in range(1, EPOCHS + 1):
        losses = []
        for rows in torch.split(torch.from_numpy(training.rng.permutation(len(label))), BATCH):
            loss = binary_cross_entropy_with_logits(guard.logit(features[rows]), label[rows], weight[rows])
            optimiser.zero_grad()
            torch.autograd.backward(loss)
            optimiser.step()
            schedule.step()
            losses.append(loss.item())
        training.log(epoch, **{"guard loss": float(np.mean(losses))})
