"""The trained networks, as they run without torch: a ranker for each state, and the xApp's outage guard."""

from collections.abc import Callable
from pathlib import Path

from ric.sdk import ModelKind
from ric_apps.learning.networks import Network
from ric_schemas.columns import Float32Array

SHIPPED = Path(__file__).with_name("weights")
GUARD = "guard"


def kind_of(name: str) -> ModelKind:
    return ModelKind(f"ahc-{name}", version=2 if name == GUARD else 1, oldest_version=1, fits="any site")


def ranker_name(state: str) -> str:
    return f"ranker-{state}"


def load_network(name: str, folder: Path | None = None) -> Callable[[Float32Array], Float32Array]:
    network = Network((folder or SHIPPED) / f"{name}.onnx", kind_of(name))
    # An older version was trained on fewer features, which come first.
    width = network.shape_of("features")[-1]
    return lambda features: network(features=features[..., :width])[0]
