import numpy as np
import pytest
from pytest import approx

torch = pytest.importorskip("torch")

from ric_apps.uav_ddqn.ddqn import (  # noqa: E402
    HEAD_START,
    MASKED,
    Hyperparameters,
    Learner,
    QNetwork,
    Replay,
    Transitions,
    average,
    double_dqn_target,
)


@pytest.fixture(autouse=True)
def _repeatable():
    torch.set_num_threads(1)
    torch.manual_seed(0)


def table(values):
    return lambda features, allowed: torch.where(allowed, torch.tensor(values), MASKED)


def test_the_online_network_chooses_and_the_target_network_values():
    online, target = table([[1.0, 5, 2], [9.0, 0, 3]]), table([[10.0, 20, 30], [7.0, 8, -4]])
    allowed = torch.tensor([[True, True, True], [False, True, True]])
    batch = Transitions(None, None, None, torch.tensor([-1.0, 2]), None, allowed)
    # Actions 1 and 2. Plain DQN would give 14 and 6, and no mask 5.5 for the second.
    assert double_dqn_target(online, target, batch, 0.5).tolist() == [-1 + 0.5 * 20, 2 + 0.5 * -4]


def test_averaging_takes_the_mean_of_every_weight_and_changes_no_agent():
    networks = [QNetwork(3) for _ in range(3)]
    for network, value in zip(networks, [1, 2, 6], strict=True):
        for weights in network.parameters():
            torch.nn.init.constant_(weights, value)
    assert all((weights == 3).all() for weights in average(networks).parameters())
    assert all((weights == 1).all() for weights in networks[0].parameters())


def test_values_follow_their_cells_and_a_masked_cell_counts_for_nothing():
    network, features = QNetwork(3), torch.randn(1, 4, 3)
    allowed = torch.tensor([[True, True, True, False]])
    values = network(features, allowed)[0].tolist()
    features[0, 3] = 100
    assert values[3] == MASKED
    assert network(features[:, [0, 2, 1, 3]], allowed)[0].tolist() == approx([values[i] for i in (0, 2, 1, 3)])


@pytest.mark.parametrize(("lead", "choice"), [(HEAD_START / 2, 0), (2 * HEAD_START, 1)])
def test_the_network_overrules_its_prior_only_for_a_clear_gain(lead, choice):
    network = QNetwork(1, prior=lambda features: features[..., 0])
    network.values = table([[0, lead, 9.0]])
    # The prior would take the last cell if that were allowed.
    features, allowed = torch.tensor([[[1.0], [0], [2]]]), torch.tensor([[True, True, False]])
    assert network(features, allowed).argmax().item() == choice


def test_the_replay_buffer_forgets_the_oldest():
    replay = Replay(4)
    for first in 0, 3:
        replay.add(Transitions(*[torch.arange(first, first + 3)] * 6))
    assert set(replay.sample(100, np.random.default_rng(0)).reward.tolist()) == {2, 3, 4, 5}


def test_exploration_keeps_to_allowed_actions():
    learner = Learner(QNetwork(1), np.random.default_rng(0), Hyperparameters(exploration=1))
    actions = learner.act(np.zeros((100, 3, 1), np.float32), np.tile([True, False, True], (100, 1)))
    assert set(actions.tolist()) == {0, 2}


def test_the_agent_learns_to_pay_for_a_handover_that_only_pays_off_later():
    """Of two cells, one costs 0.6 a step. A handover costs 1, so a myopic agent would stay on it."""
    rng = np.random.default_rng(0)
    learner = Learner(QNetwork(2, width=16), rng, Hyperparameters(discount=0.8, batch=32, target_every=10))
    allowed = np.ones((64, 2), bool)

    def seen(on_bad):
        return np.array([[[bad, 1], [not bad, 0]] for bad in on_bad], np.float32)

    on_bad, moves = rng.random((2, 64)) < 0.5
    reward = np.where(moves, -1, -0.6 * on_bad).astype(np.float32)
    columns = seen(on_bad), allowed, moves.astype(np.int64), reward, seen(on_bad ^ moves), allowed
    learner.replay.add(Transitions(*map(torch.from_numpy, columns)))
    for _ in range(400):
        learner.update(0.005)

    values = learner.online(torch.from_numpy(seen([False, True])), torch.ones(2, 2, dtype=torch.bool))
    assert values.detach().numpy() == approx(np.array([[0, -1 - 0.8], [-0.6 - 0.8, -1]]), abs=0.05)
