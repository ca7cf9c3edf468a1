"""One PPO update of the ranker.

A step lasts one ranking. Its action is the target cell at each report under that ranking, drawn from a softmax over
the xApp's utilities. Scores are a term of those, so the gradient reaches the ranker through the xApp's own rule.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ric_apps.ahc import ppo
from ric_apps.ahc.controls import AhcControls
from ric_apps.ahc.links import LINKS, REPORT_MS
from ric_apps.ahc.modules import Actor, Critic
from ric_apps.ahc.ranking import CANDIDATES
from ric_apps.ahc.rollout import Period, Step
from ric_apps.ahc.selector import Options
from ric_schemas.columns import Float64Array, Int64Array
from ric_schemas.o1 import PERIOD_MS

TEMPERATURE = 0.06
"""Of the softmax, in handover costs."""
SETTINGS = ppo.Hyperparameters(discount=0.97, gae_lambda=0.9, epochs=3)
MOST_HARM = 0.03
_RULED_OUT = -100
_REPORTS = PERIOD_MS // REPORT_MS
_RELUCTANCE = TEMPERATURE * np.log(_REPORTS) * (np.arange(LINKS) > 0)
"""Exploring has a chance to move at every report, and so moves sooner than the xApp would. This makes up for it, or the
ranker would learn to cling."""


class Trajectory(NamedTuple):
    """Shapes start with (periods, ues). Utilities and rewards are in handover costs."""

    state: Tensor
    utility: Tensor
    """(..., reports, links)"""
    candidate: Tensor
    choice: Tensor
    """(..., reports)"""
    reward: Tensor


def sample(options: Options, controls: AhcControls, rng: np.random.Generator) -> Int64Array:
    noise = controls.score_unit * (TEMPERATURE * rng.gumbel(size=options.utility.shape) - _RELUCTANCE)
    choice: Int64Array = (options.utility + noise).argmax(axis=1)
    return choice


def reward(step: Step, controls: AhcControls) -> Float64Array:
    """The paper's utility for each UE, less a part of what it took from the others in its cell, and less its risk.

    Lost links are so rare and dear that their noise would drown all else, so the harm that the guard expects counts,
    beyond that on the safest link.
    """
    feedback, caution = step.feedback, 1 if controls.caution is None else controls.caution
    volume_mbit = feedback.volume_mbit.copy()
    for ue, priority in controls.priorities.items():
        volume_mbit[ue : ue + 1] *= priority
    harm = np.zeros_like(volume_mbit)
    for options, choice in step.decisions:
        least = options.harm.min(axis=1, where=options.utility > -np.inf, initial=1)
        harm[options.ue_id] = np.minimum(options.harm[np.arange(len(choice)), choice] - least, MOST_HARM)
        _, cell, count = np.unique(options.cell[:, 0], return_inverse=True, return_counts=True)
        own_mbit = volume_mbit[options.ue_id]
        taken_mbit = (np.bincount(cell, own_mbit)[cell] - own_mbit) / np.maximum(count[cell] - 1, 1)
        volume_mbit[options.ue_id] -= controls.others_weight * taken_mbit
    return (
        controls.throughput_weight * volume_mbit
        - controls.handover_weight * (feedback.handovers + feedback.reestablishments)
        - caution * controls.ping_pong_weight * feedback.ping_pongs
        - caution * controls.outage_weight * harm
    )


def episode_reward(periods: Sequence[Period], controls: AhcControls) -> float:
    """Per UE."""
    return float(sum(reward(step, controls).mean() for period in periods for step in period.steps))


def trajectory(periods: Sequence[Period], controls: AhcControls) -> Trajectory:
    """A UE that had no choice at a report counts as certain to stay."""
    shape = len(periods), len(periods[0].state), _REPORTS, LINKS
    utility, candidate = np.full(shape, _RULED_OUT, np.float32), np.zeros(shape, np.int64)
    utility[..., 0] = 0
    choice, rewards = np.zeros(shape[:3], np.int64), np.zeros(shape[:2], np.float32)
    for index, period in enumerate(periods):
        for report, step in enumerate(period.steps[:_REPORTS]):
            rewards[index] += reward(step, controls) / controls.score_unit
            for options, chosen in step.decisions:
                place = index, options.ue_id, report
                lead = (options.utility - options.utility[:, :1]) / controls.score_unit
                utility[place] = np.maximum(lead - _RELUCTANCE, _RULED_OUT)
                candidate[place], choice[place] = options.rank, chosen
    worst = np.array([period.ranking.score.argmin(axis=1) for period in periods])
    candidate = np.where(candidate < CANDIDATES, candidate, worst[..., None, None])
    state = np.array([period.state for period in periods])
    return Trajectory(*map(torch.from_numpy, (state, utility, candidate, choice, rewards)))


def improve(
    actor: Actor, critic: Critic, optimiser: torch.optim.Optimizer, runs: Sequence[Trajectory], rng: np.random.Generator
) -> dict[str, float]:
    """`runs` come in pairs on one seed. Most of a reward is the luck of the UE's path, which its twin shares, so each
    is judged by its lead over the twin's. That is a baseline, as it does not depend on the UE's own actions."""
    lead = torch.cat([run.reward - runs[index ^ 1].reward for index, run in enumerate(runs)], dim=1)
    joined = Trajectory(*(torch.cat(each, dim=1) for each in zip(*runs, strict=True)))
    # A run is cut off, not ended, so its last period serves only to value what would have followed.
    state, utility, candidate, choice, _ = (each[:-1].flatten(end_dim=1) for each in joined)

    def scored(rows: Tensor | slice) -> Tensor:
        score: Tensor = actor(state[rows]).gather(1, candidate[rows].flatten(1))
        return score.view(-1, *candidate.shape[1:])

    with torch.no_grad():
        without_ranker, last_value = utility - scored(slice(None)), critic(joined.state[-1])

    def judge(rows: Tensor) -> ppo.Judgement:
        # The floor spares the processor denormal numbers, which are slow.
        logits = (without_ranker[rows] + scored(rows)) / TEMPERATURE
        log_chance = (logits - logits.amax(dim=2, keepdim=True).detach()).clamp(min=-30).log_softmax(dim=2)
        taken = log_chance.gather(2, choice[rows, :, None]).sum(dim=(1, 2))
        return ppo.Judgement(taken, -(log_chance.exp() * log_chance).sum(dim=(1, 2)), critic(state[rows]))

    figures = ppo.update(judge, lead[:-1], last_value, optimiser, rng, SETTINGS)
    return figures | {"episode_reward": joined.reward.sum(dim=0).mean().item()}
