"""The settings that the rApp and the xApp share. `ahc-paper` differs from `ahc` in its defaults alone."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from ric_apps.baselines import A3

State = Literal["plan", "paper"]


class AhcControls(A3.Controls):
    """The A3 settings are those of the fallback."""

    model: Path | None = None
    """The site model. Without one there are no rankings, and the fallback decides."""
    networks: Path | None = None
    """A folder that `riclab train` wrote, in place of the shipped networks."""

    state: State = "plan"
    """What the ranker sees: a plan over ten seconds, or the paper's mode, next position and next RSRP."""
    classifier: bool = True
    forecasts: bool = True
    ppo: bool = True
    actuation: Literal["control", "policy"] = "control"
    """Order each handover, or set the RAN's own A3 by mode and ranking."""
    validity_ms: int = Field(default=2500, ge=100, le=60_000)
    refresh: bool = True
    """Whether KPI feedback may correct the radio map during a run."""

    throughput_weight: float = Field(default=1, ge=0, le=1000)
    handover_weight: float = Field(default=30, ge=0, le=10_000)
    ping_pong_weight: float = Field(default=500, ge=0, le=10_000)
    outage_weight: float = Field(default=4500, ge=0, le=100_000)
    """The cost of losing a link. One report in outage costs a tenth of it."""
    caution: float | None = Field(default=None, ge=0, le=10)
    """A factor on the two weights above. The site model has one that suits the site."""
    others_weight: float = Field(default=0.31, ge=0, le=1)
    """How much of the throughput that a UE takes from the others in its cell counts against it."""
    priorities: dict[int, Annotated[float, Field(ge=0, le=1000)]] = Field(default_factory=dict)
    """Factors on throughput, by UE. Others have 1."""

    interfering_load: float | None = Field(default=None, ge=0.001, le=1)
    noise_dbm: float | None = Field(default=None, ge=-174, le=-50)
    """Per resource element. The site model has an estimate of this and of the load."""

    @property
    def score_unit(self) -> float:
        """The ranker works in handover costs, so that one network serves weights of any scale."""
        return max(self.handover_weight, 1)


class PaperControls(AhcControls):
    state: State = "paper"
    handover_weight: float = Field(default=5, ge=0, le=10_000)
    ping_pong_weight: float = Field(default=10, ge=0, le=10_000)
    outage_weight: float = Field(default=30, ge=0, le=100_000)
    others_weight: float = Field(default=0.25, ge=0, le=1)
    caution: float | None = Field(default=1, ge=0, le=10)
