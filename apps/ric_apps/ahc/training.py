"""`riclab train ahc`: the outage guard, and then each entry's ranker by PPO."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from ric.sdk import Site
from ric.sdk.preparation import Arrays
from ric_apps.ahc import guard_training, ranker_training
from ric_apps.ahc.advisor import FEATURES
from ric_apps.ahc.controls import AhcControls, PaperControls
from ric_apps.ahc.guard import GUARD_FEATURES, Guard
from ric_apps.ahc.links import REPORT_MS
from ric_apps.ahc.modules import Actor, Critic, OutageGuard
from ric_apps.ahc.networks import GUARD, kind_of, load_network, ranker_name
from ric_apps.ahc.ranking import CANDIDATES
from ric_apps.ahc.rollout import roll_out
from ric_apps.ahc.site_model import SiteModel, fit_site
from ric_apps.learning.networks import load_weights, to_onnx
from ric_apps.learning.training import Training
from ric_schemas.columns import Float32Array

FIRST_SITE_SEED = 2**40
"""Far from any site that a user would name, so that no network has seen the site that it is judged on."""
SCENARIOS = (None, None, "hex-macro")
"""The training sites. None is the scenario that was asked for."""
RUN = {"warmup_s": 0, "duration_s": 30, "tick_ms": REPORT_MS, "ran_a3.enabled": False}
GUARD_RUNS = 24
GUARD_CROWD = {"ues.count": 400, "ues.pedestrian.share": 0.3, "ues.drone.share": 2, "ues.uav.share": 1.5}
"""Load plays no part in outage, and UEs aloft have the most of it."""
UPDATES = {"plan": 32, "paper": 8}
PAIRS_PER_UPDATE = 4
TRIAL_EVERY, TRIAL_RUNS = 4, 5
"""Rewards differ far more between runs than between rankers, so progress is measured on the same few runs each time."""
ACTOR_RATE, CRITIC_RATE = 1e-3, 3e-3


class _Place(NamedTuple):
    site: Site
    model: Arrays


def train(site: Site, controls: AhcControls, training: Training) -> None:
    """`controls` set the utility of the entry that was named. The other entry keeps its defaults."""
    entries = {each.state: each for each in (AhcControls(), PaperControls(), controls)}
    learners = {state: _Learner(each) for state, each in entries.items()}
    if training.start_from:
        load_weights(learners[controls.state].actor, training.start_from, kind_of(ranker_name(controls.state)))
    parts = {f"{state} {name}": part for state in learners for name, part in learners[state].parts.items()}
    done = training.restore(**parts)

    places = list(_places(site))
    stages: list[Callable[[], object]] = [partial(_teach_guard, places, entries["plan"], training)]
    for state, learner in learners.items():
        stages += [partial(learner.update, update, places, training) for update in range(UPDATES[state])]
    for index, stage in enumerate(stages[done:], start=done + 1):
        stage()
        training.checkpoint(index, **parts)
        site.progress(index, len(stages))

    for state, learner in learners.items():
        _save(training, ranker_name(state), learner.actor, (CANDIDATES, FEATURES[state]))


class _Learner:
    def __init__(self, controls: AhcControls) -> None:
        self._controls = controls
        self.actor, self._critic = Actor(FEATURES[controls.state]), Critic(FEATURES[controls.state])
        self._optimiser = torch.optim.Adam([{"params": each.parameters()} for each in (self.actor, self._critic)])
        self.parts = {"actor": self.actor, "critic": self._critic, "optimiser": self._optimiser}

    def update(self, index: int, places: Sequence[_Place], training: Training) -> None:
        controls = self._controls
        rng = np.random.default_rng([training.seed, list(FEATURES).index(controls.state), index])
        choose = partial(ranker_training.sample, controls=controls, rng=rng)
        guard, runs, kpis = load_network(GUARD, training.folder), [], []
        if not index:
            self._try(0, places, guard, training)
        for pair in range(PAIRS_PER_UPDATE):
            turn, seed = _turn(places, controls, index + pair), _draw_seed(rng)
            for _ in range(2):
                periods, run_kpis = roll_out(*turn, seed, guard, _running(self.actor), choose)
                runs.append(ranker_training.trajectory(periods, controls))
                kpis.append(run_kpis)

        left = 1 - index / UPDATES[controls.state]
        for group, rate in zip(self._optimiser.param_groups, (ACTOR_RATE * left, CRITIC_RATE), strict=True):
            group["lr"] = rate
        figures = ranker_training.improve(self.actor, self._critic, self._optimiser, runs, rng)
        figures["episode_reward"] *= controls.score_unit
        for name in "handovers_per_ue_min", "throughput_mbps", "outage_pct", "ping_pong_pct":
            figures[name] = float(np.mean([getattr(each, name) or 0 for each in kpis]))
        episodes = (index + 1) * len(runs)
        training.log(episodes, **{f"{controls.state} {name}": value for name, value in figures.items()})
        if (index + 1) % TRIAL_EVERY == 0:
            self._try(episodes, places, guard, training)

    def _try(self, episodes: int, places: Sequence[_Place], guard: Guard, training: Training) -> None:
        """Without exploring, on runs that are not learned from."""
        controls, rewards = self._controls, []
        for run in range(TRIAL_RUNS):
            periods, _ = roll_out(*_turn(places, controls, run), run, guard, _running(self.actor))
            rewards.append(ranker_training.episode_reward(periods, controls))
        training.log(episodes, **{f"{controls.state} held_out_reward": float(np.mean(rewards))})


def _places(site: Site) -> Iterator[_Place]:
    for index, scenario in enumerate(SCENARIOS):
        variant = site.variant(RUN | {"site_seed": FIRST_SITE_SEED + index}, scenario)
        yield _Place(variant, fit_site(variant))


def _teach_guard(places: Sequence[_Place], controls: AhcControls, training: Training) -> None:
    crowded = [_Place(site.variant(GUARD_CROWD), model) for site, model in places]
    guard = OutageGuard()
    parts = [_guard_examples(*_turn(crowded, controls, run), training.rng) for run in range(GUARD_RUNS)]
    guard_training.fit_guard(guard, parts, training)
    _save(training, GUARD, guard, (GUARD_FEATURES,))


def _guard_examples(
    site: Site, model: Arrays, controls: AhcControls, rng: np.random.Generator
) -> guard_training.Examples:
    seed = _draw_seed(rng)
    periods, _ = roll_out(site, model, controls, seed, _unguarded, None)
    truth = guard_training.TrueLinks(site, SiteModel(model).interfering_load).record(seed)
    return guard_training.examples(periods, truth, rng)


def _unguarded(features: Float32Array) -> Float32Array:
    return np.zeros(len(features), np.float32)


def _turn(places: Sequence[_Place], controls: AhcControls, run: int) -> tuple[Site, Arrays, AhcControls]:
    """One run in eight is at the last site. Two go without the classifier or the forecasts, as users may."""
    turn = run % 8
    place = places[-1 if turn == 7 else turn % max(len(places) - 1, 1)]
    return *place, controls.model_copy(update={5: {"classifier": False}, 6: {"forecasts": False}}.get(turn, {}))


def _draw_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**62))


def _running(module: torch.nn.Module) -> Callable[[Float32Array], Float32Array]:
    @torch.inference_mode()
    def run(features: Float32Array) -> Float32Array:
        result: Float32Array = module(torch.from_numpy(features)).numpy()
        return result

    return run


def _save(training: Training, name: str, module: torch.nn.Module, shape: tuple[int, ...]) -> None:
    example = {"features": np.zeros((2, *shape), np.float32)}
    training.save(f"{name}.onnx", to_onnx(module, kind_of(name), example, ["output"]))
