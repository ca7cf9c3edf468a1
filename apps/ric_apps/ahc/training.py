"""`riclab train ahc`: teaches the xApp's QoS guard, and then each entry's actors by PPO.

The networks train in several *worlds*, in which the map deserves more or less trust, so that they learn to tell.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import torch
from torch import nn

from ric.sdk import Site
from ric.sdk.preparation import ModelKind
from ric_apps.ahc import ppo
from ric_apps.ahc.cell_ranker import FEATURES, actor_kind
from ric_apps.ahc.controls import AhcControls, PaperControls
from ric_apps.ahc.guard_training import teach_guard
from ric_apps.ahc.link_networks import GUARD_FEATURES, GUARD_KIND, TIMING_FEATURES, TIMING_KIND, load_guard
from ric_apps.ahc.links import REPORT_MS
from ric_apps.ahc.ranking import CANDIDATES
from ric_apps.ahc.site_model import fit_site
from ric_apps.ahc.training_runs import BothApps, World, draw_seed, recorded_run
from ric_apps.learning.networks import load_weights, to_onnx
from ric_apps.learning.training import Training
from ric_schemas.columns import Float32Array

FIRST_SITE_SEED = 2**40
"""Far from any site that a user would name, so that no network has seen the site that it is judged on."""
RUN = {"warmup_s": 0, "duration_s": 40, "tick_ms": REPORT_MS, "ran_a3.enabled": False}
SITES: Sequence[tuple[str | None, Mapping[str, object], Sequence[float]]] = (
    (None, {}, (0.1, 1)),
    (None, {}, (0.1, 0.3)),
    (None, {"o1.survey_share": 0.1}, (0.1,)),
    (None, {"o1.position_error_m": 10, "o1.survey_share": 0.5}, (0.1,)),
    ("hex-macro", {}, (0.1,)),
    (
        "hex-macro",
        {"traffic.model": "ftp", "traffic.files_per_s": 0.8, "traffic.file_mb": 0.5, "duration_s": 20},
        (0.1,),
    ),
)
"""Each site's scenario, where None is the one that was asked for; its settings; and its changes since the survey."""

UPDATES = {"plan": 44, "paper": 8}
LEARNING_RATE = 2e-3
THROUGHPUT_WEIGHTS = (0.1, 0.15, 0.2, 0.4)
CAUTIONS = (0.1, 0.3, 1, 1, 2)
ABLATED_SHARE = 0.06
"""Of the runs, this share goes without the classifier, and as many without forecasts, as users may."""


def train(site: Site, controls: AhcControls, training: Training) -> None:
    """`controls` set the utility of the entry that was named. The other entry keeps its defaults."""
    entries = {each.state: each for each in (AhcControls(), PaperControls(), controls)}
    learners = {state: Learner(each) for state, each in entries.items()}
    if training.start_from:
        load_weights(learners[controls.state].actor, training.start_from, actor_kind(controls.state))
    parts = {f"{state} {name}": part for state in learners for name, part in learners[state].parts.items()}
    done = training.restore(**parts)

    worlds = list(_worlds(site))
    stages: list[Callable[[], object]] = [
        lambda: _save(training, "guard", GUARD_KIND, teach_guard(worlds, training), (GUARD_FEATURES,))
    ]
    for state, learner in learners.items():
        stages += [partial(learner.update, index, worlds, training) for index in range(UPDATES[state])]
    for step, stage in enumerate(stages[done:], start=done + 1):
        stage()
        training.checkpoint(step, **parts)
        site.progress(step, len(stages))

    for state, learner in learners.items():
        _save(training, f"ranker-{state}", actor_kind(state), learner.actor, (CANDIDATES, FEATURES[state]))
    _save(training, "timing", TIMING_KIND, learners["plan"].timing, (TIMING_FEATURES,))


def _worlds(site: Site) -> Iterator[World]:
    for index, (scenario, settings, changes) in enumerate(SITES):
        variant = site.variant({**RUN, **settings, "site_seed": FIRST_SITE_SEED + index}, scenario)
        model = fit_site(variant)
        for change in changes:
            yield World(variant.variant({"channel.change_since_survey": change}), model)


def _save(training: Training, name: str, kind: ModelKind, module: nn.Module, shape: tuple[int, ...]) -> None:
    example = {"features": np.zeros((2, *shape), np.float32)}
    training.save(f"{name}.onnx", to_onnx(module, kind, example, ["output"]))


class Learner:
    """The networks that PPO trains for one entry. The timing actor of `ahc-paper` stays at 0."""

    def __init__(self, controls: AhcControls) -> None:
        self.actor = ppo.CandidateScorer(FEATURES[controls.state])
        self.timing = ppo.LinkScorer(TIMING_FEATURES)
        self._critic = ppo.CandidateScorer(FEATURES[controls.state])
        networks: dict[str, nn.Module] = {"actor": self.actor, "critic": self._critic, "timing": self.timing}
        self._optimiser = torch.optim.Adam(nn.ModuleDict(networks).parameters(), fused=True)
        self._controls = controls
        self.parts = {**networks, "optimiser": self._optimiser}

    def update(self, index: int, worlds: Sequence[World], training: Training) -> None:
        """Play every world with the present actors, and make one PPO update."""
        state = self._controls.state
        rng = training.rng
        guard = load_guard(self._controls.model_copy(update={"networks": training.folder}))
        samples = []
        kpis = []
        for world in worlds:
            apps = BothApps(world, self._drawn_controls(rng), guard, _on_arrays(self.actor), _on_arrays(self.timing))
            kpis.append(apps.play(world.site, draw_seed(rng)))
            samples.append(ppo.samples_of(recorded_run(apps, world), self._critic))
        for_ranker, for_timing = map(ppo.joined, zip(*samples, strict=True))

        self._optimiser.param_groups[0]["lr"] = LEARNING_RATE * (1 - index / UPDATES[state])
        figures = {
            "surrogate": ppo.improve_actor(self.actor, self._optimiser, for_ranker, rng),
            "value_loss": ppo.fit_critic(self._critic, self._optimiser, for_ranker, rng),
        }
        if state == "plan":
            figures["timing surrogate"] = ppo.improve_actor(self.timing, self._optimiser, for_timing, rng)
        for name in "handovers_per_ue_min", "throughput_mbps", "outage_pct":
            figures[name] = float(np.mean([getattr(run, name) or 0 for run in kpis]))
        episodes = (index + 1) * len(samples)
        training.log(episodes, **{f"{state} {name}": value for name, value in figures.items()})

    def _drawn_controls(self, rng: np.random.Generator) -> AhcControls:
        """A weight that is left to each site has to be met at all its values."""
        controls = self._controls
        changes: dict[str, object] = {
            part: False for part in ("classifier", "forecasts") if rng.random() < ABLATED_SHARE
        }
        if controls.throughput_weight is None:
            changes["throughput_weight"] = rng.choice(THROUGHPUT_WEIGHTS)
        if controls.caution is None:
            changes["caution"] = rng.choice(CAUTIONS)
        return controls.model_copy(update=changes)


def _on_arrays(network: nn.Module) -> Callable[[Float32Array], Float32Array]:
    @torch.inference_mode()
    def act(state: Float32Array) -> Float32Array:
        score: Float32Array = network(torch.from_numpy(state)).numpy()
        return score

    return act
