import numpy as np
import pytest

import riclab
from e2sim.scenario_files import load_scenario
from ric_apps.ahc.controls import AhcControls
from ric_apps.ahc.site_model import SITE_MODEL
from ric_apps.ahc.utility import Weights
from riclab.learning.site import SimulatedSite

torch = pytest.importorskip("torch")

from ric_apps.ahc import guard_training, ppo, training  # noqa: E402


def test_the_objective_gives_no_credit_beyond_the_clip_and_all_the_blame():
    ratio = torch.tensor([1.5, 1.5, 0.5, 0.5])
    objective = ppo.clipped_objective(ratio, torch.tensor([1.0, -1, 1, -1]), 0.2)
    assert objective.tolist() == pytest.approx([1.2, -1.5, 0.5, -0.8])


def test_a_cell_that_will_have_to_be_left_returns_one_handover_less():
    """One UE has two equal cells for a second. In the next, only cell 0 is of use."""
    links = np.zeros((20, 1, 2))
    risk = links.copy()
    risk[10:, :, 1] = 1
    run = ppo.Run(
        weights=Weights(throughput=1, handover=30, ping_pong=0, outage=1000, others=0),
        state=None,
        candidate=np.array([[[0, 1]]] * 2),
        planned=None,
        is_reported=np.ones((20, 1), bool),
        cell=np.array([[[0, 1]]] * 20),
        gain_per_s=links,
        score=links,
        correction=links,
        risk=risk,
        is_usable=risk == 0,
        timing_row=None,
        timing_state=None,
    )
    returns, availability, link_returns = ppo.replay(run, critic_value=np.array([[[0, -1.0]]] * 2))
    # The handover is up to a second away, so it is discounted by up to 3%.
    assert returns[0, 0] == pytest.approx([0, -1], abs=0.03)
    assert availability[1, 0] == pytest.approx([1, 0], abs=0.03)
    assert link_returns[9, 0] == pytest.approx([0, -1], abs=0.01)


@pytest.mark.parametrize("scorer", [ppo.CandidateScorer, ppo.LinkScorer])
def test_ppo_learns_to_rank_first_the_cell_with_the_best_return(scorer):
    """The features say which of three cells returns the most. The plan prefers another."""
    torch.manual_seed(0)
    torch.set_num_threads(1)
    actor = scorer(2)
    optimiser = torch.optim.Adam(actor.parameters(), 0.005)
    state = torch.eye(3)[torch.rand(256, 3).argsort()][..., :2]
    samples = ppo.Samples(state, planned=0.3 * state[..., 0], returns=state[..., 1], availability=torch.ones(256, 3))
    for _ in range(10):
        ppo.improve_actor(actor, optimiser, samples, np.random.default_rng(0))
    assert torch.equal((samples.planned + actor(state)).argmax(dim=1), samples.returns.argmax(dim=1))


def test_the_guards_labels_follow_the_sinr_that_it_sees(village, village_model):
    site = SimulatedSite(load_scenario(village, training.RUN | {"duration_s": 4}))
    world = training.World(site, SITE_MODEL.read(village_model))
    features, in_outage = guard_training.guard_examples(world, AhcControls(), seed=1)
    sinr_db = 4 * (features[:, 0] - 1)
    assert in_outage[sinr_db < -10].mean() > 0.9
    assert in_outage[sinr_db > -4].mean() < 0.02


def test_a_resumed_training_ends_as_an_unbroken_one_and_its_networks_run(village, village_model, monkeypatch, tmp_path):
    small = {"SITES": [(None, {}, (0.1,))]}
    small |= {"UPDATES": {"plan": 2, "paper": 1}, "RUN": training.RUN | {"duration_s": 5}, "FIRST_SITE_SEED": 77}
    for name, value in (small | {"fit_site": lambda site: SITE_MODEL.read(village_model)}).items():
        monkeypatch.setattr(training, name, value)
    monkeypatch.setattr(guard_training, "RUNS_PER_WORLD", 1)
    monkeypatch.setattr(guard_training, "CROWD", {})
    whole = riclab.train("ahc", village, out=tmp_path / "whole")

    update = training.Learner.update
    with monkeypatch.context() as patch, pytest.raises(Exception, match="ZeroDivisionError"):
        patch.setattr(training.Learner, "update", lambda self, index, *rest: 1 / 0 if index else update(self, 0, *rest))
        riclab.train("ahc", village, out=tmp_path / "broken")
    resumed = riclab.train("ahc", village, out=tmp_path / "broken", resume=True)

    assert resumed.curves == whole.curves
    for name in "guard", "ranker-plan", "ranker-paper", "timing":
        assert (resumed.folder / f"{name}.onnx").read_bytes() == (whole.folder / f"{name}.onnx").read_bytes()
    result = riclab.run(village, f"ahc:model={village_model},networks={whole.folder}", settings={"duration_s": 1})
    assert result.fallback_pct < 20
