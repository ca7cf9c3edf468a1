"""The control utility (section II-D): from a cell's share of the received power to SINR, rate and worth.

These are NumPy functions, which kernels can also call with single numbers.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ric_schemas.kernels import inlined

Reals = NDArray[Any]
Values = Reals | float

QOUT_DB = -8
"""Below this SINR a link is in outage, and a handover to it fails."""
USUAL_BANDWIDTH_MHZ = 20
"""Of a cell that does not tell its own."""
USED_BANDWIDTH = 0.954
"""The share of a carrier that its PRBs take: this much at 20 MHz, and from 0.90 to 0.98 at other widths."""
# The attenuated Shannon bound of TR 36.942 annex A.
ATTENUATION = 0.6
HIGHEST_BIT_HZ = 4.4
LOWEST_INTERFERING_SHARE = 0.003
_NEPER_PER_DB = 0.230258509


class Weights(NamedTuple):
    """The terms of the utility, as `AhcControls` describes them."""

    throughput: float
    handover: float
    ping_pong: float
    outage: float
    others: float

    @property
    def unit(self) -> float:
        """The networks work in handover costs, so that they serve weights of any scale."""
        return max(self.handover, 1.0)


@inlined
def linear(level_db: Values) -> Any:
    return np.exp(level_db * _NEPER_PER_DB)


@inlined
def decibels(power: Values) -> Any:
    return np.log(power) / _NEPER_PER_DB


@inlined
def sinr(share: Values, interfering_load: float, noise_share: Values) -> Any:
    """The linear SINR of a cell that brings `share` of all the power that a UE receives on its carrier."""
    return share / (interfering_load * np.maximum(1 - share, LOWEST_INTERFERING_SHARE) + noise_share)


@inlined
def rate_mbps(linear_sinr: Values, bandwidth_mhz: Values) -> Any:
    """The rate of a UE that has the cell to itself."""
    bit_hz = np.minimum(ATTENUATION * np.log2(1 + linear_sinr), HIGHEST_BIT_HZ)
    return bit_hz * USED_BANDWIDTH * bandwidth_mhz


@inlined
def gain_per_s(rate: Values, others: Values, others_rate: Values, weights: Weights) -> Any:
    """The utility of a second on a cell that serves so many `others`, whose rates sum to `others_rate`.

    The UE gets an equal share of the cell. If `weights.others` is 1, this is what it adds to the network's throughput.
    """
    own_mbps = rate / (others + 1)
    taken_mbps = others_rate / np.maximum(others, 1) / (others + 1)
    return weights.throughput * (own_mbps - weights.others * taken_mbps)
