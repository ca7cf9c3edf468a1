"""Trains the network: a global model that is the average of several agents', or transfer learning from such a model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np
import torch

from ric.sdk import O1Data, UeMeasurements
from ric.sdk.observation import Observation
from ric.sdk.preparation import Site
from ric_apps.learning.networks import Network, load_weights, to_onnx
from ric_apps.learning.training import Training
from ric_apps.uav_ddqn.ddqn import Hyperparameters, Learner, QNetwork, Transitions, average
from ric_apps.uav_ddqn.flight_plans import briefing
from ric_apps.uav_ddqn.live_maps import MendedMap
from ric_apps.uav_ddqn.lookahead import STEP_MS, Carrier, Lookahead
from ric_apps.uav_ddqn.policy import NETWORK, NETWORK_FILE, allowed_actions, fixed_rule_values, step_throughput_cost
from ric_apps.uav_ddqn.radio_map import RadioMap
from ric_apps.uav_ddqn.state import CANDIDATES, Feature, FlightObserver
from ric_apps.uav_ddqn.survey import survey_map
from ric_schemas.columns import BoolArray, Float32Array, Float64Array, Int64Array
from ric_schemas.o1 import O1Feedback

FLIGHT_SCENARIOS: dict[str, Mapping[str, object]] = {
    "usual": {"site_seed": 9001},
    "low, small survey": {"site_seed": 9002, "ues.uav.height_m": [60, 110], "o1.survey_share": 0.1},
    "high, poor positions": {"site_seed": 9003, "ues.uav.height_m": [90, 150], "o1.position_error_m": 10},
    "redrawn": {"site_seed": 9004, "channel.change_since_survey": 1},
    "straying": {
        "site_seed": 9005,
        "channel.change_since_survey": 0.3,
        "flights.error_m": 10,
        "flights.speed_error": 0.1,
    },
}
"""Changes to the training scenario, one set for each agent."""
UAVS_PER_NETWORK = 20
UAVS = 3 * UAVS_PER_NETWORK
OUTAGE_WEIGHTS = np.geomspace(5, 150, UAVS_PER_NETWORK)
"""One for each UAV of a network. It is part of the state, so one model serves the whole range."""
QUIET_RISK = 0.05
QUIET_SHARE = 0.15
"""Of the steps that stay on a cell whose risk is below `QUIET_RISK`, those that go into the replay buffer."""
LONGEST_GAP = 6
"""In steps. A failed handover keeps a UAV out of the reports for less than this."""


@dataclass(frozen=True)
class Schedule:
    rounds: int
    steps: int = 200
    """Of each agent in a round. A step is 100 ms of all its UAVs, and one update."""
    first_rate: float = 1e-3
    last_rate: float = 2e-5

    def learning_rate(self, done: int) -> float:
        return self.first_rate + (self.last_rate - self.first_rate) * done / max(self.rounds - 1, 1)


GLOBAL_MODEL = Schedule(rounds=80)
TRANSFER = Schedule(rounds=5, first_rate=3e-5, last_rate=1e-5)
"""So few flights would undo more than they teach at a higher rate."""


class BriefedObserver(FlightObserver):
    """The environment has no A1 and no policies, so this does the rApp's work too, and notes each report as it is."""

    def on_o1(self, data: O1Data) -> None:
        self.brief(briefing(data))

    def observe(self, report: UeMeasurements) -> Observation:
        self.note(report)
        return super().observe(report)


def reward(step: O1Feedback) -> Float64Array:
    """The paper's trade-off between handover frequency and outage."""
    return -(step.handovers + step.reestablishments + OUTAGE_WEIGHTS * step.outage_ms / 1000)


class Agent:
    """A learner, and the flights that it learns from."""

    def __init__(
        self, site: Site, radio_map: RadioMap, throughput_weight: float, start: QNetwork, rng: np.random.Generator
    ) -> None:
        self._rng = rng
        self.learner = Learner(start, rng, Hyperparameters())
        cells = site.cells
        assert cells.carrier_ghz is not None and cells.bandwidth_mhz is not None
        carriers = map(Carrier, cells.carrier_ghz.tolist(), cells.bandwidth_mhz.tolist())
        lookahead = Lookahead.of(
            radio_map.cell_id, dict(zip(cells.id.tolist(), carriers, strict=True)), throughput_weight
        )

        def observer() -> BriefedObserver:
            return BriefedObserver(MendedMap(radio_map), lookahead, OUTAGE_WEIGHTS)

        flown = site.variant({"ues.count": UAVS_PER_NETWORK, "ues.modes": ["uav"], "ues.tracks": []})
        self._env = flown.environment(observer, reward, num_envs=UAVS)
        self._experience = self._fly(int(rng.integers(2**62)))

    def learn(self, steps: int, learning_rate: float) -> dict[str, float]:
        """Returns the mean loss, and the mean reward of a UAV's minute."""
        rewards = []
        losses = [0.0]
        for _ in range(steps):
            rewards.append(next(self._experience))
            if len(self.learner.replay) >= self.learner.settings.batch:
                losses.append(self.learner.update(learning_rate))
        return {"reward": 60_000 / STEP_MS * fmean(rewards), "loss": fmean(losses)}

    def _fly(self, seed: int) -> Iterator[float]:
        """Fills the replay buffer. A transition runs from one of a UAV's decisions to its next."""
        features, info = self._env.reset(seed=seed)
        last_features = features.copy()
        last_allowed = info["action_mask"].copy()
        last_action = np.zeros(UAVS, np.int64)
        earned = np.zeros(UAVS)
        gap = np.full(UAVS, LONGEST_GAP)
        while True:
            deciding = info["deciding"]
            allowed = allowed_actions(features, info["action_mask"])
            shaped = self._shaped(earned, last_features, last_action, features)
            columns = last_features, last_allowed, last_action, shaped, features, allowed
            ended = deciding & (gap < LONGEST_GAP) & self._worth_keeping(last_features, last_action)
            self.learner.replay.add(Transitions(*(torch.from_numpy(column[ended]) for column in columns)))

            action = self.learner.act(features, allowed)
            last_features[deciding] = features[deciding]
            last_allowed[deciding] = allowed[deciding]
            last_action[deciding] = action[deciding]
            earned[deciding] = 0
            gap[deciding] = 0
            features, rewards, _, truncated, info = self._env.step(action)
            earned += rewards
            gap += np.where(truncated, LONGEST_GAP, 1)
            yield float(rewards.mean())

    def _shaped(
        self, earned: Float64Array, features: Float32Array, action: Int64Array, next_features: Float32Array
    ) -> Float32Array:
        """The reward, less the look-ahead's estimates of two costs that a UAV's own feedback cannot show.

        One is the throughput that it and others in its cell lose. The other is the future that the discount cuts off.
        """
        throughput = step_throughput_cost(features)[np.arange(UAVS), action]
        cut_off = (1 - self.learner.settings.discount) * next_features[:, 0, Feature.OWED]
        shaped: Float32Array = (earned - throughput - cut_off).astype(np.float32)
        return shaped

    def _worth_keeping(self, features: Float32Array, action: Int64Array) -> BoolArray:
        """Most steps stay on a safe cell. Thinning them by what was known beforehand biases no value."""
        telling: BoolArray = (action != 0) | (features[:, 0, Feature.RISK_3] > QUIET_RISK)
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


def new_network() -> QNetwork:
    """An untrained network, which decides as the fixed rule does."""
    return QNetwork(len(Feature), prior=fixed_rule_values)


def stored_network(path: Path) -> QNetwork:
    """A network from its file. One of version 1 reads fewer features, and has no prior."""
    features = Network(path, NETWORK).shape_of("features")[-1]
    is_version_1 = features == Feature.THROUGHPUT_COST
    network = QNetwork(features, prior=None if is_version_1 else fixed_rule_values)
    load_weights(network, path, NETWORK)
    return network


def export(network: QNetwork) -> bytes:
    features = np.zeros((2, CANDIDATES, network.features), np.float32)
    return to_onnx(network, NETWORK, {"features": features, "allowed": np.ones((2, CANDIDATES), bool)}, ["values"])


def train(site: Site, training: Training, survey_flights: int, throughput_weight: float) -> None:
    """Make the global model, or with `training.start_from` adapt that network to the site."""
    if training.start_from:
        network = stored_network(training.start_from)
        sites = [site]
        schedule = TRANSFER
    else:
        network = new_network()
        # One gNB has the same radio as several, and a third of the reports.
        sites = [site.variant({"layout.gnbs": 1, **changes}) for changes in FLIGHT_SCENARIOS.values()]
        schedule = GLOBAL_MODEL
    first = training.restore(network=network)
    agents = [Agent(each, survey_map(each, survey_flights), throughput_weight, network, training.rng) for each in sites]

    for done, figures in enumerate(rounds(agents, network, schedule, first), start=first + 1):
        training.log(done * schedule.steps, **figures)
        training.checkpoint(done, network=network)
        site.progress(done, schedule.rounds)
    training.save(NETWORK_FILE, export(network))
