import numpy as np
import pytest

from ric.sdk import ModelKind
from ric_apps.learning.networks import Network, load_weights, to_onnx
from ric_schemas.errors import InputError

torch = pytest.importorskip("torch")
KIND = ModelKind("scorer")


class Scorer(torch.nn.Module):
    def __init__(self, hidden=4):
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.Linear(3, hidden), torch.nn.Tanh(), torch.nn.Linear(hidden, 1))
        self.critic = torch.nn.Linear(3, 1)

    def forward(self, cells):
        return self.layers(cells)[..., 0]


@pytest.fixture
def exported(tmp_path):
    module, path = Scorer(), tmp_path / "scorer.onnx"
    free_axes = {"cells": [0, 1], "scores": [0, 1]}
    path.write_bytes(to_onnx(module, KIND, {"cells": np.ones((1, 2, 3), np.float32)}, ["scores"], free_axes))
    return module, path


def test_onnxruntime_agrees_with_torch_at_other_sizes(exported):
    module, path = exported
    cells = torch.randn(5, 7, 3)
    assert Network(path, KIND)(cells=cells.numpy())[0] == pytest.approx(module(cells).detach().numpy(), abs=1e-6)


def test_all_weights_come_back_even_those_that_forward_leaves_out(exported):
    module, path = exported
    load_weights(again := Scorer(), path, KIND)
    torch.testing.assert_close(again.state_dict(), module.state_dict())


def test_a_network_that_does_not_fit_is_refused(exported):
    _, path = exported
    with pytest.raises(InputError, match=r"no weights layers.0.weight of shape \(5, 3\)"):
        load_weights(Scorer(5), path, KIND)
    with pytest.raises(InputError, match="version 1 is older"):
        Network(path, ModelKind("scorer", 2))
    path.write_bytes(b"something else")
    with pytest.raises(InputError, match="not a readable ONNX"):
        Network(path, KIND)
