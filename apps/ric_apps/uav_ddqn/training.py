"""Trains the network: one agent for each flight scenario, averaged in rounds, or one agent that fine-tunes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
import torch

from ric.sdk import O1Data
from ric.sdk.preparation import Site
from ric_apps.learning.networks import load_weights, to_onnx
from ric_apps.learning.training import Training
from ric_apps.uav_ddqn.briefing import briefing
from ric_apps.uav_ddqn.ddqn import Hyperparameters, Learner, QNetwork, Transitions, average
from ric_apps.uav_ddqn.observer import CANDIDATES, FEATURES, OWED, RISK, FlightObserver
from ric_apps.uav_ddqn.policy import NETWORK, NETWORK_FILE
from ric_apps.uav_ddqn.radio_map import RadioMap
from ric_apps.uav_ddqn.survey import survey_map
from ric_apps.uav_ddqn.watch import Watch
from ric_schemas.columns import BoolArray, Float32Array, Float64Array, Int64Array
from ric_schemas.o1 import O1Feedback

FLIGHT_SCENARIOS: dict[str, Mapping[str, object]] = {
    "low": {"site_seed": 9001, "ues.uav.height_m": [60, 90]},
    "high": {"site_seed": 9002, "ues.uav.height_m": [110, 150]},
    "climbing": {"site_seed": 9003},
    "straying": {"site_seed": 9004, "flights.error_m": 10, "flights.speed_error": 0.1},
}
"""Changes to the training scenario, one set for each agent."""
SURVEY_FLIGHTS = 1200
"""At most. A rougher map than the app's is quicker to fit, and shows the agent more surprises."""
UAVS = 64
OUTAGE_WEIGHTS = np.geomspace(5, 150, UAVS)
"""One for each UAV. The network is told it, so one network serves the whole range."""
QUIET_SHARE = 0.15
"""Of the steps that stay on a safe cell, those that go into the replay buffer."""
LONGEST_GAP = 6
"""In steps. A failed handover keeps a UAV out of the reports for less than this."""


@dataclass(frozen=True)
class Schedule:
    rounds: int
    steps: int = 200
    """Of each agent in a round. A step is 100 ms of all its UAVs, and one update."""
    first_rate: float = 3e-3
    last_rate: float = 1e-4

    def learning_rate(self, done: int) -> float:
        return self.first_rate + (self.last_rate - self.first_rate) * done / max(self.rounds - 1, 1)


FROM_SCRATCH = Schedule(rounds=8)
FINE_TUNING = Schedule(rounds=5, first_rate=5e-4)


class BriefedObserver(FlightObserver):
    """The environment has no A1, so this does the rApp's work too."""

    def on_o1(self, data: O1Data) -> None:
        self.watch.brief(briefing(data))


def reward(step: O1Feedback) -> Float64Array:
    return -(step.handovers + step.reestablishments + OUTAGE_WEIGHTS * step.outage_ms / 1000)


class Agent:
    """A learner, and the flights that it learns from."""

    def __init__(self, site: Site, radio_map: RadioMap, start: QNetwork, rng: np.random.Generator) -> None:
        self._rng = rng
        self.learner = Learner(start, rng, Hyperparameters())
        flown = site.variant({"ues.count": UAVS, "ues.modes": ["uav"], "handover.max_ues_per_cell": UAVS})
        self._env = flown.environment(lambda: BriefedObserver(Watch(radio_map, OUTAGE_WEIGHTS)), reward)
        self._experience = self._fly(int(rng.integers(2**62)))

    def learn(self, steps: int, learning_rate: float) -> dict[str, float]:
        """Returns the mean loss, and the mean reward of a UAV's minute."""
        rewards, losses = [], [0.0]
        for _ in range(steps):
            rewards.append(next(self._experience))
            if len(self.learner.replay) >= self.learner.settings.batch:
                losses.append(self.learner.update(learning_rate))
        return {"reward": 600 * fmean(rewards), "loss": fmean(losses)}

    def _fly(self, seed: int) -> Iterator[float]:
        """Fills the replay buffer. A transition runs from one of a UAV's decisions to its next."""
        features, info = self._env.reset(seed=seed)
        last_features, last_allowed = features.copy(), info["action_mask"].copy()
        last_action, earned, gap = np.zeros(UAVS, np.int64), np.zeros(UAVS), np.full(UAVS, LONGEST_GAP)
        while True:
            deciding, allowed = info["deciding"], info["action_mask"]
            # What the discount cuts off the future is made up from the look-ahead's estimate of it.
            owed = (1 - self.learner.settings.discount) * features[:, 0, OWED]
            columns = last_features, last_allowed, last_action, (earned - owed).astype(np.float32), features, allowed
            ended = deciding & (gap < LONGEST_GAP) & self._worth_keeping(last_features, last_action)
            self.learner.replay.add(Transitions(*(torch.from_numpy(column[ended]) for column in columns)))

            action = self.learner.act(features, allowed)
            last_features[deciding], last_allowed[deciding] = features[deciding], allowed[deciding]
            last_action[deciding], earned[deciding], gap[deciding] = action[deciding], 0, 0
            features, rewards, _, truncated, info = self._env.step(action)
            earned += rewards
            gap += np.where(truncated, LONGEST_GAP, 1)
            yield float(rewards.mean())

    def _worth_keeping(self, features: Float32Array, action: Int64Array) -> BoolArray:
        """Most steps stay on a safe cell. Thinning them by what was known beforehand biases no value."""
        telling: BoolArray = (action != 0) | (features[:, 0, RISK] > 0.15)
        return telling | (self._rng.random(UAVS) < QUIET_SHARE)


def rounds(
    agents: Sequence[Agent], network: QNetwork, schedule: Schedule, first: int = 0
) -> Iterator[dict[str, float]]:
    """In each round all agents set out from `network`, which then becomes their average. Yields their mean figures."""
    for done in range(first, schedule.rounds):
        figures = []
        for agent in agents:
            agent.learner.adopt(network)
            figures.append(agent.learn(schedule.steps, schedule.learning_rate(done)))
        network.load_state_dict(average([agent.learner.online for agent in agents]).state_dict())
        yield {name: fmean(each[name] for each in figures) for name in figures[0]}


def export(network: QNetwork) -> bytes:
    inputs = {"features": np.zeros((2, CANDIDATES, FEATURES), np.float32), "allowed": np.ones((2, CANDIDATES), bool)}
    return to_onnx(network, NETWORK, inputs, ["values"])


def train(site: Site, training: Training, survey_flights: int) -> None:
    network = QNetwork(FEATURES)
    if training.start_from:
        load_weights(network, training.start_from, NETWORK)
        sites, schedule = [site], FINE_TUNING
    else:
        sites, schedule = [site.variant(changes) for changes in FLIGHT_SCENARIOS.values()], FROM_SCRATCH
    first = training.restore(network=network)
    agents = [
        Agent(each, survey_map(each, min(survey_flights, SURVEY_FLIGHTS)), network, training.rng) for each in sites
    ]

    for done, figures in enumerate(rounds(agents, network, schedule, first), start=first + 1):
        training.log(done * schedule.steps, **figures)
        training.checkpoint(done, network=network)
        site.progress(done, schedule.rounds)
    training.save(NETWORK_FILE, export(network))
