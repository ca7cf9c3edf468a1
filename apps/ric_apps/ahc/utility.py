"""What a link is worth: from a cell's share of the received power to SINR, rate and utility, in Mbit.

These are NumPy functions, which kernels can also call with single numbers.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

Reals = NDArray[Any]
Values = Reals | float

# The attenuated Shannon bound of TR 36.942 annex A, on the 106 PRBs of a 20 MHz carrier.
_MBPS_PER_BIT, _HIGHEST_MBPS = 0.6 * 19.08, 4.4 * 19.08
_NEPER_PER_DB = 0.230258509


@register_jitable
def linear(level_db: Values) -> Any:
    return np.exp(level_db * _NEPER_PER_DB)


@register_jitable
def decibels(power: Values) -> Any:
    return np.log(power) / _NEPER_PER_DB


@register_jitable
def sinr(share: Values, load: float, noise_share: Values) -> Any:
    """Linear, for a cell that brings `share` of all the power that a UE receives."""
    return share / (load * np.maximum(1 - share, 0.003) + noise_share)


@register_jitable
def rate_mbps(linear_sinr: Values) -> Any:
    """With the cell to itself."""
    return np.minimum(_MBPS_PER_BIT * np.log2(1 + linear_sinr), _HIGHEST_MBPS)


@register_jitable
def gain_mbps(rate: Values, others: Values, others_rate: Values, others_weight: float) -> Any:
    """A UE's equal share of a cell, less a part of what that takes from the `others`, whose rates sum to `others_rate`.

    With a weight of 1 this is what the UE adds to the throughput of the network.
    """
    return (rate - others_weight * others_rate / np.maximum(others, 1)) / (others + 1)
