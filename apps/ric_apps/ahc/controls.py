"""The settings that the rApp and the xApp share. `ahc-paper` differs from `ahc` in its defaults alone."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from ric_apps.baselines import A3

SHIPPED_NETWORKS = Path(__file__).with_name("weights")

State = Literal["plan", "paper"]


class AhcControls(A3.Controls):
    """The A3 settings are those of the fallback. The weights are in Mbit."""

    model: Path | None = None
    """The site model. Without one there are no rankings, and the fallback decides."""
    networks: Path | None = None
    """A folder that `riclab train` wrote, in place of the shipped networks."""

    state: State = "plan"
    """What the ranker sees: a plan of the next seconds, or the paper's mode, next position and next RSRP."""
    classifier: bool = True
    forecasts: bool = True
    ppo: bool = True
    refresh: bool = True
    """Whether live reports mend the radio map during a run."""
    conditional: bool = True
    """Whether a UE on a weak link gets a conditional handover, in case the link collapses."""
    actuation: Literal["control", "policy"] = "control"
    """Order each handover, or set the RAN's own A3 by mode and ranking."""
    validity_ms: int = Field(default=2500, ge=100, le=60_000)

    throughput_weight: float | None = Field(default=None, ge=0, le=1000)
    """The paper's alpha. The site model has the one that keeps the scenario's floor on throughput."""
    handover_weight: float = Field(default=30, ge=0, le=10_000)
    """The paper's beta."""
    ping_pong_weight: float = Field(default=40, ge=0, le=10_000)
    """The paper's gamma."""
    outage_weight: float = Field(default=2800, ge=0, le=100_000)
    """The cost of a failed handover. One report in outage costs a tenth of it."""
    caution: float | None = Field(default=None, ge=0, le=10)
    """A factor on the two weights above. The site model has the one that keeps the scenario's limits."""
    others_weight: float = Field(default=1, ge=0, le=1)
    """How much of the throughput that a UE takes from the others in its cell counts against it."""
    fairness_weight: float = Field(default=0.032, ge=0, le=1000)
    """What a Mbit is worth on top for a UE with the mean throughput. It is far more for one that has had less."""
    priorities: dict[int, Annotated[float, Field(ge=0, le=1000)]] = Field(default_factory=dict)
    """The paper's w: factors on throughput, by UE. Others have 1."""

    interfering_load: float | None = Field(default=None, ge=0.001, le=1)
    noise_dbm: float | None = Field(default=None, ge=-174, le=-50)
    """Per resource element. The site model has an estimate of this and of the load."""

    def network_file(self, name: str) -> Path:
        return (self.networks or SHIPPED_NETWORKS) / f"{name}.onnx"


class PaperControls(AhcControls):
    state: State = "paper"
    conditional: bool = False
    throughput_weight: float | None = Field(default=1, ge=0, le=1000)
    handover_weight: float = Field(default=5, ge=0, le=10_000)
    ping_pong_weight: float = Field(default=10, ge=0, le=10_000)
    outage_weight: float = Field(default=300, ge=0, le=100_000)
    caution: float | None = Field(default=1, ge=0, le=10)
    others_weight: float = Field(default=0.25, ge=0, le=1)
    fairness_weight: float = Field(default=0, ge=0, le=1000)
