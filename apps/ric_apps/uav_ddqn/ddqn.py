"""Double DQN (van Hasselt et al., 2016) over candidate cells, and the averaging of its weights."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ric_schemas.columns import BoolArray, Float32Array, Int64Array

MASKED = -1e4
"""The value of an action that is not allowed."""
HEAD_START = 0.1
"""In handovers: how much better than the prior's choice another action has to seem. Less may be the network's error."""


@dataclass(frozen=True)
class Hyperparameters:
    discount: float = 0.99
    batch: int = 256
    replay: int = 200_000
    target_every: int = 25
    """Updates between copies to the target network."""
    exploration: float = 0.001
    """The chance of a random action. At ten decisions a second, more would swamp the handovers that are needed."""
    huber_delta: float = 4.0
    """Large, since a loss that discounts rare large errors would overlook outages."""
    max_gradient: float = 5.0
    prior_weight: float = 0.0005
    """Holds the actions that are seldom taken near the values of the network's prior."""


class QNetwork(nn.Module):
    """Values each candidate by itself, the serving cell, and the best of the others. So their order does not matter.

    With a `prior`, which gives rough values from the features, it learns only what to add to those, starting from 0.
    """

    def __init__(self, features: int, width: int = 48, prior: Callable[[Tensor], Tensor] | None = None) -> None:
        super().__init__()
        self.features = features
        self.prior = prior
        self.encode = nn.Sequential(nn.Linear(features, width), nn.ReLU())
        self.own = nn.Linear(width, width)
        self.context = nn.Linear(2 * width, width)
        self.advantage = nn.Linear(width, 1)
        self.value = nn.Linear(width, 1)
        if prior:
            nn.init.zeros_(self.advantage.weight)
            nn.init.zeros_(self.value.weight)

    def forward(self, features: Tensor, allowed: Tensor) -> Tensor:
        """What to choose by: the values, with a head start for the action that the prior would take."""
        values = self.values(features, allowed)
        if not self.prior:
            return values
        prior_choice = torch.where(allowed, self.prior(features), MASKED).argmax(dim=1, keepdim=True)
        is_prior_choice = torch.arange(allowed.shape[1]) == prior_choice
        return values + HEAD_START * is_prior_choice

    def values(self, features: Tensor, allowed: Tensor) -> Tensor:
        """From (UAVs, candidates, features) and (UAVs, candidates). Candidate 0 is the serving cell."""
        cells = self.encode(features[..., : self.features])
        others = (cells[:, 1:] * allowed[:, 1:, None]).amax(dim=1)
        context = self.context(torch.cat([cells[:, 0], others], dim=1))
        advantages = self.advantage(torch.relu(self.own(cells) + context[:, None]))[..., 0]
        values = self.value(context.relu()) + advantages
        if self.prior:
            values = values + self.prior(features)
        return torch.where(allowed, values, MASKED)


Valuer = Callable[[Tensor, Tensor], Tensor]
"""From the features and the allowed actions to a number for each action."""


class Transitions(NamedTuple):
    features: Tensor
    allowed: Tensor
    action: Tensor
    reward: Tensor
    next_features: Tensor
    next_allowed: Tensor


class Replay:
    """The newest transitions, in a ring."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._added = 0
        self._columns: list[Tensor] = []

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def add(self, new: Transitions) -> None:
        self._columns = self._columns or [column.new_empty((self._capacity, *column.shape[1:])) for column in new]
        rows = (self._added + torch.arange(len(new.action))) % self._capacity
        for column, values in zip(self._columns, new, strict=True):
            column[rows] = values
        self._added += len(rows)

    def sample(self, count: int, rng: np.random.Generator) -> Transitions:
        rows = torch.from_numpy(rng.integers(len(self), size=count))
        return Transitions(*(column.index_select(0, rows) for column in self._columns))


def double_dqn_target(online: Valuer, target: Valuer, batch: Transitions, discount: float) -> Tensor:
    """The online network chooses the next action, and the target network values it. A flight has no terminal state."""
    with torch.no_grad():
        chosen = online(batch.next_features, batch.next_allowed).argmax(dim=1, keepdim=True)
        value = target(batch.next_features, batch.next_allowed).gather(1, chosen)[:, 0]
    return batch.reward + discount * value


class Learner:
    def __init__(self, start: QNetwork, rng: np.random.Generator, settings: Hyperparameters) -> None:
        self.online = copy.deepcopy(start)
        self.target = copy.deepcopy(start)
        self.replay = Replay(settings.replay)
        self.settings = settings
        self.updates = 0
        self._optimiser = torch.optim.Adam(self.online.parameters(), fused=True)
        self._rng = rng

    def adopt(self, network: QNetwork) -> None:
        self.online.load_state_dict(network.state_dict())
        self.target.load_state_dict(network.state_dict())

    def act(self, features: Float32Array, allowed: BoolArray) -> Int64Array:
        """Epsilon-greedy, among the allowed actions."""
        with torch.no_grad():
            best = self.online(torch.from_numpy(features), torch.from_numpy(allowed)).argmax(dim=1).numpy()
        any_allowed = (self._rng.random(allowed.shape) + allowed).argmax(axis=1)
        exploring = self._rng.random(len(best)) < self.settings.exploration
        actions: Int64Array = np.where(exploring, any_allowed, best)
        return actions

    def update(self, learning_rate: float) -> float:
        """One step of gradient descent. Returns the loss."""
        settings = self.settings
        batch = self.replay.sample(settings.batch, self._rng)
        wanted = double_dqn_target(self.online, self.target.values, batch, settings.discount)
        values = self.online.values(batch.features, batch.allowed)
        valued = values.gather(1, batch.action[:, None])[:, 0]
        loss = nn.functional.huber_loss(valued, wanted, delta=settings.huber_delta)
        if self.online.prior:
            learned = values - self.online.prior(batch.features)
            departure = (learned - learned.gather(1, batch.action[:, None])) * batch.allowed
            loss = loss + settings.prior_weight * departure.square().sum(dim=1).mean()

        self._optimiser.param_groups[0]["lr"] = learning_rate
        self._optimiser.zero_grad()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(self.online.parameters(), settings.max_gradient)
        self._optimiser.step()
        self.updates += 1
        if self.updates % settings.target_every == 0:
            self.target.load_state_dict(self.online.state_dict())
        return loss.item()


def average(networks: Sequence[QNetwork]) -> QNetwork:
    """The mean of each weight. It makes sense only of networks that set out from the same weights not long ago."""
    merged = copy.deepcopy(networks[0])
    states = [network.state_dict() for network in networks]
    merged.load_state_dict({name: torch.stack([state[name] for state in states]).mean(dim=0) for name in states[0]})
    return merged
