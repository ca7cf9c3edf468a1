"""Trains the rApp's and the xApp's actors by proximal policy optimisation (section III-C; arXiv 1707.06347).

The action is a UE's target cell, and the policy is a softmax over the candidates' scores. PPO usually draws one action
and waits for its reward. Here, where a UE goes and what it measures do not depend on its cell, so a recorded run can be
replayed from every candidate under the xApp's own rule. That gives the return of each action, not only of one.

Scores and returns are in handover costs. Only training imports this module, which needs torch.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from ric_apps.ahc.handover_decision import LIVE_S, OUTAGE_PER_FAILURE
from ric_apps.ahc.links import REPORT_MS
from ric_apps.ahc.utility import Reals, Weights
from ric_schemas.columns import BoolArray, Float32Array, Int64Array
from ric_schemas.o1 import PERIOD_MS

WIDTH = 48
DISCOUNT_PER_S = 0.97
LAMBDA_PER_S = 0.7
"""Of a return, the share that comes from the replay of the next second. The rest is the critic's estimate."""
TEMPERATURE = 0.12
"""Of the softmax, and also the weight of the entropy bonus. Then the best scores are the expected returns."""
CLIP = 0.4
EPOCHS = 3
MINIBATCH = 1024
MAX_GRADIENT_NORM = 1.0
LEAST_AVAILABILITY = 0.02
UNFINISHED_PERIODS = 3
"""The last rankings of a run are not learned from, since little but the critic's word follows them."""
REPORTS_PER_PERIOD = PERIOD_MS // REPORT_MS
TIMING_WIDTH = 48
TIMING_CHOICES = 3
"""The timing actor learns from so many of a UE's best links."""
CLOSE_CALL = 0.6
"""It learns only from choices in which the second best is no further than this behind the best."""


class CandidateScorer(nn.Module):
    """The cell ranker's actor, and also its critic. It starts at 0, which leaves the plan's values as they are.

    It scores each candidate with the same weights, beside a summary of all of them, so any number of cells will do.
    """

    def __init__(self, features: int) -> None:
        super().__init__()
        self.encode = nn.Sequential(nn.Linear(features, WIDTH), nn.ReLU())
        self.own = nn.Linear(WIDTH, WIDTH)
        self.context = nn.Linear(WIDTH, WIDTH, bias=False)
        self.score = nn.Linear(WIDTH, 1, bias=False)
        nn.init.zeros_(self.score.weight)

    def forward(self, state: Tensor) -> Tensor:
        encoded = self.encode(state)
        hidden = torch.relu(self.own(encoded) + self.context(encoded.mean(dim=1, keepdim=True)))
        score: Tensor = self.score(hidden)[..., 0]
        return score


class LinkScorer(nn.Module):
    """The timing actor. It too starts at 0."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.encode = nn.Sequential(
            nn.Linear(features, TIMING_WIDTH), nn.ReLU(), nn.Linear(TIMING_WIDTH, TIMING_WIDTH), nn.ReLU()
        )
        self.score = nn.Linear(TIMING_WIDTH, 1, bias=False)
        nn.init.zeros_(self.score.weight)

    def forward(self, state: Tensor) -> Tensor:
        score: Tensor = self.score(self.encode(state)).squeeze(-1)
        return score


class Run(NamedTuple):
    """What the rApp and the xApp saw in one run. Cells are indices, and utilities are in Mbit."""

    weights: Weights
    state: Float32Array
    """(periods, ues, candidates, features)"""
    candidate: Int64Array
    planned: Reals
    """(periods, ues, candidates) the plan's values."""
    is_reported: BoolArray
    """(reports, ues)"""
    cell: Int64Array
    """(reports, ues, links), as are the following."""
    gain_per_s: Reals
    score: Reals
    correction: Reals
    risk: Reals
    is_usable: BoolArray
    timing_row: Int64Array
    """Each link's row in `timing_state`, or -1 if it was too weak to be judged."""
    timing_state: Float32Array
    """(judged links, features)"""


class Samples(NamedTuple):
    """A row for each choice of one UE's cell. Shapes start with (rows, candidates)."""

    state: Tensor
    planned: Tensor
    """The scores before the actor corrects them."""
    returns: Tensor
    availability: Tensor
    """The share of the time in which the xApp could have used the cell."""


class Replay(NamedTuple):
    """Returns are relative to the UE's best cell."""

    returns: Reals
    """(periods, ues, candidates) of being on each candidate, and its availability."""
    availability: Reals
    link_returns: Reals
    """(reports, ues, links) of choosing each link, without the costs of that choice itself."""


def replay(run: Run, critic_value: Reals) -> Replay:
    """Work out the return of every cell that the rApp could have ranked first, or the xApp could have chosen.

    Going backwards through the reports, `value` is the return of a UE that is on each cell from that report on. The
    load of the cells is taken as it was, and the risk that the guard saw stands in for outage, which is far noisier.
    """
    weights = run.weights
    unit = weights.unit
    worth = run.score + LIVE_S * run.gain_per_s + run.correction
    staying_cost = OUTAGE_PER_FAILURE * weights.outage * run.risk
    moving_cost = weights.handover + weights.outage * run.risk
    moving_utility = np.where(run.is_usable, worth - moving_cost, -np.inf)
    best_link = moving_utility.argmax(axis=2)
    moves = moving_utility.max(axis=2, keepdims=True) > worth - staying_cost
    gain = run.gain_per_s * REPORT_MS / 1000
    discount = DISCOUNT_PER_S ** (REPORT_MS / 1000)

    ue = np.arange(run.cell.shape[1])
    row = ue[:, None]
    value = np.full((len(ue), max(run.cell.max(), run.candidate.max()) + 1), -1.0)
    value[row, run.candidate[-1]] = critic_value[-1]
    returns = np.zeros(run.candidate.shape)
    availability = np.zeros(run.candidate.shape)
    link_returns = np.zeros(run.cell.shape)
    for report in reversed(range(len(run.cell))):
        period, phase = divmod(report, REPORTS_PER_PERIOD)
        cell = run.cell[report]
        candidate = run.candidate[period]
        value -= value.max(axis=1, keepdims=True)

        is_same_cell = candidate[..., None] == cell[:, None]
        is_available = np.any(is_same_cell & run.is_usable[report, :, None], axis=2)
        weight = (is_available + LEAST_AVAILABILITY) / REPORTS_PER_PERIOD
        returns[period] += weight * value[row, candidate]
        availability[period] += weight
        if phase == REPORTS_PER_PERIOD // 2:
            value[row, candidate] += is_available * (1 - LAMBDA_PER_S) * (critic_value[period] - value[row, candidate])

        link_returns[report] = gain[report] / unit + discount * value[row, cell]
        target = best_link[report]
        if_staying = link_returns[report] - staying_cost[report] / unit
        if_moving = link_returns[report, ue, target] - moving_cost[report, ue, target] / unit
        earlier = np.repeat(if_moving[:, None], value.shape[1], axis=1)
        earlier[row, cell] = np.where(moves[report], if_moving[:, None], if_staying)
        value = np.where(run.is_reported[report, :, None], earlier, value)
    return Replay(returns / availability, availability, link_returns)


def samples_of(run: Run, critic: CandidateScorer) -> tuple[Samples, Samples]:
    """Replay a run, and return the samples for the cell ranker and those for the timing actor."""
    planned = (run.planned / run.weights.unit).astype(np.float32)
    with torch.no_grad():
        correction = critic(torch.from_numpy(run.state).flatten(end_dim=1)).numpy().reshape(planned.shape)
    replayed = replay(run, planned + correction)
    periods = max(len(planned) - UNFINISHED_PERIODS, 1)
    columns = run.state, planned, replayed.returns, replayed.availability
    for_ranker = Samples(*(torch.from_numpy(column[:periods]).float().flatten(end_dim=1) for column in columns))
    return for_ranker, _timing_samples(run, replayed.link_returns, periods * REPORTS_PER_PERIOD)


def _timing_samples(run: Run, link_returns: Reals, reports: int) -> Samples:
    """The close calls in a run's first reports. A score here is a link's whole utility, with its costs."""
    weights = run.weights
    cost = weights.handover + weights.outage * run.risk
    cost[..., 0] = OUTAGE_PER_FAILURE * weights.outage * run.risk[..., 0]
    planned = (run.score + LIVE_S * run.gain_per_s - cost) / weights.unit
    returns = link_returns - cost / weights.unit

    is_open = run.is_usable.copy()
    is_open[..., 0] = True
    is_open &= run.timing_row >= 0
    utility = np.where(is_open, planned + run.correction / weights.unit, -np.inf)[:reports]
    best_first = np.argsort(-utility, axis=2)[..., :TIMING_CHOICES]
    best_utility = np.take_along_axis(utility, best_first, axis=2)
    report, ue = np.nonzero(best_utility[..., 1] > best_utility[..., 0] - CLOSE_CALL)
    chosen = report[:, None], ue[:, None], best_first[report, ue]
    columns = run.timing_state[run.timing_row[chosen]], planned[chosen], returns[chosen], is_open[chosen]
    return Samples(*(torch.from_numpy(column).float() for column in columns))


def clipped_objective(ratio: Tensor, advantage: Tensor, clip: float) -> Tensor:
    """The paper's L_PPO, for each action."""
    return torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage)


def joined(runs: Sequence[Samples]) -> Samples:
    return Samples(*map(torch.cat, zip(*runs, strict=True)))


def improve_actor(actor: nn.Module, optimiser: Optimizer, samples: Samples, rng: np.random.Generator) -> float:
    """Make one PPO update, and return the mean of its objective."""
    state, planned, returns, availability = samples

    def policy(score: Tensor, rows: Tensor | slice) -> Tensor:
        return torch.softmax(score / TEMPERATURE + availability[rows].log(), dim=1)

    with torch.no_grad():
        old_score = planned + torch.cat([actor(part) for part in torch.split(state, MINIBATCH)])
        old_policy = policy(old_score, slice(None))
        # The entropy bonus of an action is its score with a minus sign, up to a constant.
        soft_returns = returns - old_score
        advantage = soft_returns - (old_policy * soft_returns).sum(dim=1, keepdim=True)

    def loss(rows: Tensor) -> Tensor:
        ratio = policy(planned[rows] + actor(state[rows]), rows) / old_policy[rows].clamp(min=1e-12)
        return -(old_policy[rows] * clipped_objective(ratio, advantage[rows], CLIP)).sum(dim=1).mean()

    return -_descend(loss, len(state), actor, optimiser, rng)


def fit_critic(critic: nn.Module, optimiser: Optimizer, samples: Samples, rng: np.random.Generator) -> float:
    """Move the critic towards the returns, and return its mean squared error."""
    state, planned, returns, availability = samples

    def loss(rows: Tensor) -> Tensor:
        error: Tensor = planned[rows] + critic(state[rows]) - returns[rows]
        return (availability[rows] * error.square()).mean()

    return _descend(loss, len(state), critic, optimiser, rng)


def _descend(
    loss_of: Callable[[Tensor], Tensor], rows: int, network: nn.Module, optimiser: Optimizer, rng: np.random.Generator
) -> float:
    """Take a step for each minibatch of each epoch, and return the mean loss."""
    losses = []
    for _ in range(EPOCHS):
        for minibatch in torch.split(torch.from_numpy(rng.permutation(rows)), MINIBATCH):
            loss = loss_of(minibatch)
            optimiser.zero_grad()
            torch.autograd.backward(loss)
            nn.utils.clip_grad_norm_(network.parameters(), MAX_GRADIENT_NORM)
            optimiser.step()
            losses.append(loss.item())
    return float(np.mean(losses))
